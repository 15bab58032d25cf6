// The views from which all others are made. Each says how to read its base, and how to write to that.
#include <algorithm>
#include <array>
#include <utility>

#include "nn/script/operators.hpp"

namespace neurtran::script {
namespace {

std::function<Data(const Data&)> for_both_parts(std::function<Value(Value)> read) {
  return [read = std::move(read)](const Data& base) { return base.map(read); };
}

/// A view that treats both parts of a complex number alike.
template <class Read, class Write>
Object linear_view(const Call& call, const Read& read, const Write& write, std::optional<Sizes> strides) {
  const auto write_parts = [write](const Data& base, const Data& view) {
    const Value real = write(base.real, ops::cast(view.real, base.real.type()));
    return Data{real, base.imag || view.imag ? write(base.imaginary(), view.imaginary()) : Value(), base.type};
  };
  return call.tracer.view(call.tensor(), {for_both_parts(read), write_parts}, std::move(strides));
}

Shape inferred_shape(const Call& call) {
  const LayerContext& context = call.tracer.context();
  const Value x = call.tensor().read().real;
  Sizes sizes = call.tracer.sizes_of(call[1]);
  // A shape without the samples may have been written for the declared batch.
  if (context.declared_samples() && has_rows(x.shape()))
    return context
        .apply({"Reshape", {{"allowzero", std::int64_t{1}}}}, {{x}, {context.list(sizes), ElementKind::int64}})[0]
        .value.shape();
  if (const auto open = std::ranges::find(sizes, Size(-1)); open != sizes.end()) {
    Size known = *open = 1;
    for (const Size size : sizes) known = known * size;
    const Size total = context.size_of(product(x.shape()));
    if (known.most() <= 0) invalid("cannot reshape ", x.shape(), " to a shape with an open extent and an empty one");
    *open = exact_quotient(total, known).value_or(floor_divide(total, known));
  }
  return call.tracer.shape_of(call.tracer.list_of(sizes));
}

/// The strides after a reshape that only adds or drops axes of the extent 1, or that of a contiguous tensor.
std::optional<Sizes> reshaped_strides(const Tracer& tracer, const Tensor& x, const Shape& shape) {
  if (tracer.is_contiguous(x) == true) return tracer.contiguous_strides(shape);
  if (!x.strides) return std::nullopt;
  Sizes strides;
  std::size_t axis = 0;
  for (const Extent extent : shape) {
    while (axis < x.shape().size() && x.shape()[axis] == 1) ++axis;
    if (extent != 1 && (axis == x.shape().size() || !is_as_long(x.shape()[axis], extent))) return std::nullopt;
    strides.push_back(extent == 1 ? 1 : (*x.strides)[axis++]);
  }
  return strides;
}

/// Whether PyTorch makes this reshape a view. It does unless that joins two axes which are no neighbours in memory.
std::optional<bool> is_viewable(const Tracer& tracer, const Tensor& x, const Shape& shape) {
  const Sizes from = tracer.sizes_of(x.shape());
  Sizes ends{1};
  for (const Size extent : tracer.sizes_of(shape)) ends.push_back(ends.back() * extent);
  Size before = 1;
  for (std::size_t axis = 0, outer = 0; axis < from.size(); before = before * from[axis++]) {
    if (from[axis] == 1) continue;
    if (std::ranges::count(ends, before) == 0) {
      if (!x.strides) return std::nullopt;
      if ((*x.strides)[outer] != (*x.strides)[axis] * from[axis]) return false;
    }
    outer = axis;
  }
  return true;
}

/// A copy, if PyTorch makes one or may do so.
Object copy_unless_shared(const Call& call, const Data& data, std::optional<bool> is_shared) {
  const Object copy = call.give(data);
  if (!is_shared) copy.tensor().may_share_with(call.tensor());
  return copy;
}

Object reshaped_view(const Call& call) {
  if (!call[1].is<List*>()) unsupported("it cannot take the bytes of a tensor for those of another type");
  const Shape shape = inferred_shape(call);
  const auto read = [shape](Value x) { return ops::reshape(x, shape); };
  const std::optional<bool> is_view = call.name == "reshape" ? is_viewable(call.tracer, call.tensor(), shape) : true;
  if (is_view != true) return copy_unless_shared(call, call.tensor().read().map(read), is_view);
  return linear_view(
      call, read, [](Value base, Value view) { return ops::reshape(view, base.shape()); },
      reshaped_strides(call.tracer, call.tensor(), shape));
}

Object permuted_view(const Call& call) {
  const Tensor& x = call.tensor();
  if (call.items(1).size() != x.shape().size()) invalid("it needs a dimension for each axis of ", x.shape());
  ops::AxisOrder order;
  std::optional<Sizes> strides = x.strides;
  for (const Object& dim : call.items(1)) {
    order.push_back(call.tracer.axis_of(dim, x.shape().size()));
    if (strides && x.strides) (*strides)[order.size() - 1] = (*x.strides)[order.back()];
  }
  return linear_view(
      call, [order](Value base) { return ops::permute(base, order); },
      [order](Value /*base*/, Value view) { return ops::permute(view, ops::inverse(order)); }, strides);
}

/// The entries at distinct int64 `places` along an axis.
Object taken_view(const Call& call, std::size_t axis, Value places, std::optional<Sizes> strides) {
  const LayerContext& context = call.tracer.context();
  const auto write = [&context, axis, places](Value base, Value view) {
    const auto kind = is_index(base.type()) ? ElementKind::int64 : ElementKind::reals;
    const Value all = context
                          .apply({"ScatterND"}, {{ops::move_axis(base, axis, 0), kind},
                                                 {with_unit_axes(places, 1), ElementKind::int64},
                                                 {ops::move_axis(view, axis, 0), kind}})[0]
                          .value;
    return ops::move_axis(all, 0, axis);
  };
  require_no_rows(call.tensor().shape()[axis]);
  return linear_view(
      call, [axis, places](Value base) { return ops::gather(base, axis, places); }, write, std::move(strides));
}

Object sliced_view(const Call& call) {
  const Shape shape = call.tensor().shape();
  if (shape.empty()) invalid("a scalar cannot be sliced");
  const std::size_t axis = call.axis(1, shape.size());
  const Size extent = call.tracer.context().size_of(shape[axis]);
  const auto place = [&](Size given) {
    if (given.is_number() && given.number() >= static_cast<double>(max_elements)) return extent;
    return smaller(larger(given + extent * evaluate(Function::less, given, 0), 0), extent);
  };
  const Size begin = place(call.size(2, 0));
  const Size end = larger(begin, place(call.size(3, extent)));
  const std::int64_t step = std::min(call.size(4, 1).fixed(), max_elements);
  if (step < 1) invalid("a step must be positive, but is ", step);
  if (begin == 0 && end == extent && step == 1) return call[0];
  require_no_rows(shape[axis]);
  std::optional<Sizes> strides = call.tensor().strides;
  if (strides) (*strides)[axis] = (*strides)[axis] * step;
  if (step == 1) {
    return linear_view(
        call, [=](Value base) { return part_of(base, axis, begin, end); },
        [=](Value base, Value view) { return with_part(base, axis, begin, view); }, strides);
  }
  Builder& builder = call.tracer.context().builder();
  const Value steps = static_cast<double>(step) * ops::iota(builder, ceil_divide(end - begin, step));
  return taken_view(call, axis, folded(steps + scalar_of(builder, begin, DataType::int64)), strides);
}

/// The one entry at an index, which keeps its axis.
Object entry_view(const Call& call) {
  const Shape shape = call.tensor().shape();
  if (shape.empty()) invalid("a scalar has no entries");
  const std::size_t axis = call.axis(1, shape.size());
  require_no_rows(shape[axis]);
  if (call[2].is<Tensor*>() || shape[axis].has_length())
    return taken_view(call, axis, ops::reshape(call.tracer.data_of(call[2], Type::int64).real, {1}),
                      call.tensor().strides);
  const Size extent = shape[axis].size();
  const Size place = call.size(2) + extent * evaluate(Function::less, call.size(2), 0);
  if (place.most() < 0 || (place - extent).least() >= 0)
    invalid("the index ", text_of(call.size(2)), " lies outside dimension ", axis, " of the shape ", shape);
  return linear_view(
      call, [=](Value base) { return part_of(base, axis, place, place + 1); },
      [=](Value base, Value view) { return with_part(base, axis, place, view); }, call.tensor().strides);
}

Object expanded_view(const Call& call) {
  const Shape from = call.tensor().shape();
  Sizes sizes = call.tracer.sizes_of(call[1]);
  if (sizes.size() < from.size()) invalid("the shape ", from, " cannot be expanded to fewer axes");
  const std::size_t added = sizes.size() - from.size();
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (sizes[added + axis] == -1) sizes[added + axis] = call.tracer.context().size_of(from[axis]);
  }
  Shape shape = call.tracer.shape_of(call.tracer.list_of(sizes));
  std::optional<Sizes> strides = call.tensor().strides;
  if (strides) strides->insert(strides->begin(), added, 0);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    Extent& extent = shape[added + axis];
    const bool is_batch = from[axis] == sample_count && extent == call.tracer.context().declared_samples();
    if (is_batch || is_as_long(from[axis], extent)) extent = from[axis];
    if (strides && extent != from[axis]) (*strides)[added + axis] = 0;
  }
  const auto read = [shape](Value base) { return ops::broadcast_to(base, shape); };
  if (call.tracer.context().size_of(product(shape)) == call.tracer.context().size_of(product(from)))
    return linear_view(call, read, [](Value base, Value view) { return ops::reshape(view, base.shape()); }, strides);
  return call.tracer.view(call.tensor(), {for_both_parts(read), {}}, strides);
}

Object part_view(const Call& call) {
  const bool is_real_part = call.name == "real";
  if (!is_complex(call.tensor().type())) return is_real_part ? call[0] : call.give(call.data().map(ops::zeros_like));
  const auto read = [=](const Data& base) {
    return Data{is_real_part ? base.real : base.imaginary(), {}, real_type(base.type)};
  };
  const auto write = [=](const Data& base, const Data& view) {
    return is_real_part ? Data{view.real, base.imag, base.type} : Data{base.real, view.real, base.type};
  };
  return call.tracer.view(call.tensor(), {read, write}, std::nullopt);
}

Object pairs_view(const Call& call) {
  const bool joins = call.name == "view_as_complex";
  if (category_of(call.tensor().type()) != (joins ? Category::real : Category::complex))
    invalid("it needs ", joins ? "real" : "complex", " numbers");
  const auto write = [=](const Data& /*base*/, const Data& view) { return joins ? as_pairs(view) : as_complex(view); };
  Tensor* const view = call.tracer.view(call.tensor(), {joins ? as_complex : as_pairs, write}, std::nullopt);
  if (call.tracer.is_contiguous(call.tensor()) == true) view->strides = call.tracer.contiguous_strides(view->shape());
  return view;
}

// A batch of 1 would lose its axis, so a graph that keeps the axis serves only larger ones.
Object is_squeezed(const Call& call) {
  const LayerContext& context = call.tracer.context();
  const Size extent = call.size(0);
  if (extent.least() > 1) return truth(false);
  if (!extent.has_symbol() || context.declared_samples() == 1 || context.extent_of(extent) != sample_count)
    return truth(extent.number() == 1);
  context.limit_samples({2, max_elements + 1});
  return truth(false);
}

Object size_of_tensor(const Call& call) {
  const Sizes sizes = call.tracer.sizes_of(call.tensor().shape());
  if (!call.has(1)) return call.tracer.list_of(sizes);
  if (sizes.empty()) invalid("a scalar has no dimensions");
  return whole(sizes[call.axis(1, sizes.size())]);
}

using Given = const Call&;

constexpr auto view_table = std::to_array<Native>({
    {"size sym_size", "self dim", size_of_tensor},
    {"dim", "self", [](Given c) { return whole(c.tensor().shape().size()); }},
    {"our_axis", "dim rank", [](Given c) { return whole(c.axis(0, static_cast<std::size_t>(c.size(1).fixed()))); }},
    {"our_is_squeezed", "extent", is_squeezed},
    {"our_strides", "self",
     [](Given c) { return c.tensor().strides ? c.tracer.list_of(c.tensor().strides.value_or(Sizes())) : Object(); }},
    {"is_contiguous", "self *", [](Given c) { return truth(c.tracer.is_contiguous(c.tensor()) == true); }},
    {"view _unsafe_view reshape", "self size", reshaped_view, Native::views},
    {"permute", "self dims", permuted_view, Native::views},
    {"slice", "self dim start end step", sliced_view, Native::views},
    {"our_entry", "self dim index", entry_view, Native::views},
    {"our_take", "self dim places",
     [](Given c) { return taken_view(c, c.axis(1, c.tensor().shape().size()), c.data(2).real, std::nullopt); },
     Native::views},
    {"expand broadcast_to", "self size implicit", expanded_view, Native::views},
    {"real imag", "self", part_view, Native::views},
    {"view_as_real view_as_complex", "self", pairs_view, Native::views},
    {"detach data", "self", [](Given c) -> Object { return c.tracer.detached(c.tensor()); }, Native::views},
    {"clone lift_fresh_copy", "self *", [](Given c) { return c.give(c.data()); }},
    {"contiguous", "self *",
     [](Given c) {
       const std::optional<bool> is_so = c.tracer.is_contiguous(c.tensor());
       return is_so == true ? c[0] : copy_unless_shared(c, c.tensor().read(), is_so);
     },
     Native::views},
    {"detach_", "self",
     [](Given c) {
       if (!c.tracer.persists(c.tensor())) c.tensor().replace(without_gradient(c.tensor().read()));
       return c[0];
     },
     Native::views},
    {"squeeze_ unsqueeze_ transpose_ t_ resize_ resize_as_ as_strided_", "*",
     [](Given) -> Object { unsupported("it changes the shape of a tensor in place"); }},
});

}  // namespace

Natives view_operators() { return view_table; }

}  // namespace neurtran::script
