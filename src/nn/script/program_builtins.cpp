// What a program asks of its surroundings: its operands, the modes of PyTorch, and checks. Those named `neurtran` serve
// the function `main`, which the readers of files write.
#include <array>
#include <limits>
#include <utility>

#include "nn/script/operators.hpp"

namespace neurtran::script {
namespace {

std::size_t place_from(const Call& call, std::size_t place) {
  return static_cast<std::size_t>(checked_product(1, call.size(place).fixed()));
}

Object operand_of_layer(const Call& call) {
  const bool is_array = call.name == "neurtran.array";
  return call.tracer.operand(place_from(call, 0) + (is_array ? 0 : call.tracer.conventions.first_input),
                             call.has(1) ? std::optional(call.tracer.type_of(call[1])) : std::nullopt, is_array);
}

Object configured(const Call& call) {
  call.tracer.conventions = {call.type(0, Type::float32),
                             call.type(1, Type::float32),
                             call.flag(2),
                             call.size(3).fixed(),
                             place_from(call, 4),
                             call.has(5) ? std::optional(place_from(call, 5)) : std::nullopt};
  return {};
}

[[noreturn]] Object raised_exception(const Call& call) {
  invalid("the model raises the error ", Quoted{call[0].is<std::string_view>() ? call[0].text() : ""});
}

/// A condition on the data is not checked, and one on a free extent only when a call gives that.
Object checked(const Call& call) {
  if (!call[0].is<Number>()) return {};
  const Size holds = call[0].number().value;
  if (holds.has_symbol()) refuse_formula(holds);
  if (holds == 0)
    invalid("the model was exported only for inputs where ",
            Quoted{call[1].is<std::string_view>() ? call[1].text() : ""});
  return {};
}

/// An export holds for a range of each free extent.
Object limited(const Call& call) {
  const Size extent = call.size(0);
  const Range range{call.size(1).fixed(), std::min(call.size(2, max_elements).fixed(), max_elements) + 1};
  if (extent.has_symbol()) {
    if (call.tracer.context().extent_of(extent) != sample_count) refuse_formula(extent);
    call.tracer.context().limit_samples(range);
  } else if (extent.is_number() && !range.contains(extent.fixed())) {
    invalid("the model was exported for extents of ", range.begin,
            call.has(2) ? Text::of(" to ", range.end - 1) : Text::of(" or more"), ", but this call has ",
            extent.fixed());
  }
  return {};
}

/// The shape for an export's conditions. It takes every free extent to be at least 2, and a batch of 1 to be like any
/// other.
Object assumed_shape(const Call& call) {
  Sizes sizes = call.tracer.sizes_of(call.tensor().shape());
  for (Size& size : sizes) size = size.has_symbol() ? size + 1 : size;
  return call.tracer.list_of(sizes);
}

Object extremes(const Call& call) {
  const bool is_wide = is_double(call.type(0, Type::float32));
  return call.tracer.list(
      {real(is_wide ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon()),
       real(is_wide ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max())});
}

Object has_gradient(const Call& call) {
  const Data& x = call.tensor().read();
  return truth(is_inexact(x.type) && call.tracer.context().depends_on_data(x.real));
}

using Given = const Call&;

constexpr auto program_table = std::to_array<Native>({
    {"neurtran.input neurtran.array", "slot dtype", operand_of_layer},
    {"neurtran.inputs", "argument", [](Given c) -> Object { return Unknown{place_from(c, 0), false, true}; }},
    {"neurtran.configure", "file_type default_type states_mode release first_input first_draw", configured},
    {"neurtran.constants", "constants", [](Given c) { return c.tracer.constants = c[0]; }},
    {"neurtran.unreadable", "", [](Given) -> Object { return Uninitialized(); }},
    {"neurtran.is_training", "", [](Given c) { return truth(c.tracer.is_training() || c.tracer.is_sampling()); }},
    {"our_is_training", "", [](Given c) { return truth(c.tracer.is_training()); }},
    {"our_is_sampling", "", [](Given c) { return truth(c.tracer.is_sampling()); }},
    {"neurtran.limit", "extent least most", limited},
    {"assumed_shape", "self", assumed_shape, Native::takes_any},
    {"_assert _assert_scalar", "self assert_msg", checked, Native::takes_any},
    {"RaiseException", "message *", raised_exception, Native::takes_any},
    {"our_refuse", "message", [](Given c) -> Object { unsupported(c[0].text()); }},
    {"our_is_on", "training",
     [](Given c) {
       return truth(c.flag(0) &&
                    (c.tracer.is_training() || c.tracer.is_sampling() || c.tracer.conventions.states_mode));
     }},
    {"our_is_certain", "condition", [](Given c) { return truth(c.size(0).least() > 0); }},
    {"our_default_type", "", [](Given c) { return whole(c.tracer.conventions.default_type); }},
    {"our_release", "", [](Given c) { return whole(c.tracer.conventions.release); }},
    {"our_extremes", "dtype", extremes},
    {"is_grad_enabled", "", [](Given c) { return truth(c.tracer.has_gradients); }},
    {"set_grad_enabled", "mode", [](Given c) { return truth(std::exchange(c.tracer.has_gradients, c.flag(0))); }},
    {"device type", "*", [](Given) -> Object { return std::string_view("cpu"); }, Native::takes_any},
    {"layout", "*", [](Given) { return whole(0); }, Native::takes_any},
    {"requires_grad", "self", has_gradient, Native::takes_any},
    {"is_scripting is_cpu", "*", [](Given) { return truth(true); }, Native::takes_any},
    {"is_cuda is_nested is_sparse is_sparse_csr is_quantized is_mkldnn is_meta is_autocast_enabled "
     "is_autocast_cpu_enabled _get_tracing_state has_torch_function",
     "*", [](Given) { return truth(false); }, Native::takes_any},
    {"print warn _assert_async _assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size "
     "ops.profiler._record_function_enter_new ops.profiler._record_function_enter ops.profiler._record_function_exit",
     "*", [](Given) { return Object(); }, Native::takes_any},
    {"wait unchecked_unwrap_optional _unwrap_optional", "self", [](Given c) { return c[0]; }, Native::takes_any},
});

}  // namespace

Natives program_builtins() { return program_table; }

}  // namespace neurtran::script
