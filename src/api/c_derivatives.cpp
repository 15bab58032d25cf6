#include "api/c_boundary.hpp"
#include "api/network_state.hpp"
#include "base/float_mode.hpp"

using namespace neurtran;
using c::guarded;
using c::on_stream;
using c::pointee;
using c::view_of;

namespace {

template <class AnyView>
class List {
 public:
  List(const neurtran_view* given, size_t count, std::string_view name, void* stream)
      : views_(c::views_of<AnyView>(given, count, name, stream)) {}

  std::span<const AnyView> operator*() const { return {views_.data(), views_.size()}; }

 private:
  ShortList<AnyView, max_inputs_and_outputs> views_;
};

}  // namespace

neurtran_status neurtran_network_tangent(neurtran_network network, const neurtran_view* x, const neurtran_view* dx,
                                         const neurtran_view* dy, void* stream) {
  return c::guarded_on_field(network, [&] {
    on_stream(network, stream).tangent(view_of(x, "x", stream), view_of(dx, "dx", stream), view_of(dy, "dy", stream));
  });
}

neurtran_status neurtran_network_adjoint(neurtran_network network, const neurtran_view* x, const neurtran_view* dy,
                                         const neurtran_view* dx, void* stream) {
  return c::guarded_on_field(network, [&] {
    on_stream(network, stream).adjoint(view_of(x, "x", stream), view_of(dy, "dy", stream), view_of(dx, "dx", stream));
  });
}

neurtran_status neurtran_network_tangent_many(neurtran_network network, const neurtran_view* x, size_t x_count,
                                              const neurtran_view* dx, size_t dx_count, const neurtran_view* dy,
                                              size_t dy_count, void* stream) {
  return c::guarded_on_field(network, [&] {
    const List<ConstView> x_list(x, x_count, "x", stream);
    const List<ConstView> dx_list(dx, dx_count, "dx", stream);
    const List<View> dy_list(dy, dy_count, "dy", stream);
    on_stream(network, stream).tangent(*x_list, *dx_list, *dy_list);
  });
}

neurtran_status neurtran_network_adjoint_many(neurtran_network network, const neurtran_view* x, size_t x_count,
                                              const neurtran_view* dy, size_t dy_count, const neurtran_view* dx,
                                              size_t dx_count, void* stream) {
  return c::guarded_on_field(network, [&] {
    const List<ConstView> x_list(x, x_count, "x", stream);
    const List<ConstView> dy_list(dy, dy_count, "dy", stream);
    const List<View> dx_list(dx, dx_count, "dx", stream);
    on_stream(network, stream).adjoint(*x_list, *dy_list, *dx_list);
  });
}

neurtran_status neurtran_network_accumulate_gradients(neurtran_network network, const neurtran_view* x, size_t x_count,
                                                      const neurtran_view* dy, size_t dy_count, const neurtran_view* dx,
                                                      size_t dx_count, void* stream) {
  return c::guarded_on_field(network, [&] {
    const List<ConstView> x_list(x, x_count, "x", stream);
    const List<ConstView> dy_list(dy, dy_count, "dy", stream);
    const List<View> dx_list(dx, dx_count, "dx", stream);
    on_stream(network, stream).accumulate_gradients(*x_list, *dy_list, *dx_list);
  });
}

neurtran_status neurtran_network_sample(neurtran_network network, const neurtran_view* x, size_t x_count,
                                        const neurtran_view* y, size_t y_count, int64_t step,
                                        const neurtran_view* columns, const int64_t* seed, void* stream) {
  return c::guarded_on_field(network, [&] {
    const List<ConstView> x_list(x, x_count, "x", stream);
    const List<View> y_list(y, y_count, "y", stream);
    on_stream(network, stream)
        .sample(*x_list, *y_list,
                {step, c::view_of(columns, "columns", stream), seed != nullptr ? std::optional(*seed) : std::nullopt});
  });
}

neurtran_status neurtran_network_extrapolation(neurtran_network network, const neurtran_view* x, size_t x_count,
                                               const neurtran_view* distances, void* stream) {
  return guarded([&] {
    on_stream(network, stream)
        .extrapolation(*List<ConstView>(x, x_count, "x", stream), c::view_of(distances, "distances", stream));
  });
}

neurtran_status neurtran_network_hessian_product(neurtran_network network, const neurtran_view* x, size_t x_count,
                                                 const neurtran_view* dy, size_t dy_count, const neurtran_view* dx,
                                                 size_t dx_count, const neurtran_view* product, size_t product_count,
                                                 void* stream) {
  return c::guarded_on_field(network, [&] {
    const List<ConstView> x_list(x, x_count, "x", stream);
    const List<ConstView> dy_list(dy, dy_count, "dy", stream);
    const List<ConstView> dx_list(dx, dx_count, "dx", stream);
    const List<View> product_list(product, product_count, "product", stream);
    on_stream(network, stream).hessian_product(*x_list, *dy_list, *dx_list, *product_list);
  });
}

neurtran_status neurtran_network_jacobian(neurtran_network network, const neurtran_view* x, size_t x_count,
                                          const neurtran_view* matrices, const char* output, const char* input,
                                          int32_t by_columns, void* stream) {
  return guarded([&] {
    const List<ConstView> x_list(x, x_count, "x", stream);
    NetworkInternals::jacobian(on_stream(network, stream), *x_list, view_of(matrices, "the Jacobian", stream),
                               {output == nullptr ? "" : output, input == nullptr ? "" : input}, by_columns != 0);
  });
}

neurtran_status neurtran_network_linearize(neurtran_network network, const neurtran_view* x, size_t x_count,
                                           const neurtran_view* y, size_t y_count, int32_t with_parameters,
                                           neurtran_linearization* created, void* stream) {
  return guarded([&] {
    const List<ConstView> x_list(x, x_count, "x", stream);
    const List<View> y_list(y, y_count, "y", stream);
    neurtran_linearization& handle = pointee(created, "the place for the handle");
    handle = handles::add(on_stream(network, stream).linearize(*x_list, *y_list, with_parameters != 0));
  });
}

neurtran_status neurtran_network_tangent_at(neurtran_network network, neurtran_linearization point,
                                            const neurtran_view* dx, size_t dx_count, const neurtran_view* dy,
                                            size_t dy_count, void* stream) {
  return guarded([&] {
    const List<ConstView> dx_list(dx, dx_count, "dx", stream);
    const List<View> dy_list(dy, dy_count, "dy", stream);
    on_stream(network, stream).tangent(handles::linearization(point), *dx_list, *dy_list);
  });
}

neurtran_status neurtran_network_adjoint_at(neurtran_network network, neurtran_linearization point,
                                            const neurtran_view* dy, size_t dy_count, const neurtran_view* dx,
                                            size_t dx_count, void* stream) {
  return guarded([&] {
    const List<ConstView> dy_list(dy, dy_count, "dy", stream);
    const List<View> dx_list(dx, dx_count, "dx", stream);
    on_stream(network, stream).adjoint(handles::linearization(point), *dy_list, *dx_list);
  });
}

neurtran_status neurtran_linearization_copy(neurtran_linearization point, neurtran_linearization* created) {
  return guarded([&] {
    neurtran_linearization& handle = pointee(created, "the place for the handle");
    handle = handles::add(handles::linearization(point));
  });
}

neurtran_status neurtran_network_optimize_input(neurtran_network network, const neurtran_view* x,
                                                const neurtran_view* y, size_t y_count, const neurtran_view* fixed,
                                                size_t fixed_count, const char* loss,
                                                const neurtran_description* optimizer, int64_t steps,
                                                double* final_loss, void* stream) {
  return guarded([&] {
    const List<ConstView> y_list(y, y_count, "y", stream);
    const List<ConstView> fixed_list(fixed, fixed_count, "fixed", stream);
    const OwnFloatMode mode;
    const Layer rule = c::layer_of(optimizer);
    const double found = on_stream(network, stream)
                             .optimize_input(view_of(x, "x", stream), *y_list, &pointee(loss, "the loss"),
                                             {rule.op_type, rule.attributes}, steps, *fixed_list);
    if (final_loss != nullptr) *final_loss = found;
  });
}

void neurtran_linearization_destroy(neurtran_linearization point) { handles::remove(point); }
