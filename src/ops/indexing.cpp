#include "ops/indexing.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <span>

#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran::ops {
namespace {

void require_axis(Value x, std::size_t axis) {
  if (axis >= x.rank()) invalid("an array of the shape ", x.shape(), " has too few axes");
}

Size length_of(Value x, std::size_t axis) {
  require_axis(x, axis);
  return x.shape()[axis].size();
}

/// The type of `x`, with `count` axes from `axis` on replaced by `others`.
TensorType with_axes(Value x, std::size_t axis, const Shape& others, std::size_t count = 1) {
  return {x.type(), join(join(axes_of(x.shape(), 0, axis), others), axes_of(x.shape(), axis + count))};
}

struct Part {
  Value value;
  Interval place;
};

/// The ascending `parts`, and zeros in the rest of `whole`.
Value assemble(std::span<const Part> parts, std::size_t axis, Interval whole) {
  if (parts.size() == 1 && parts[0].place == whole) return parts[0].value;
  const std::size_t group_size = (parts.size() - 1) / Concatenate::max_parts + 1;
  Values operands;
  std::vector<Interval> places;
  for (std::size_t first = 0; first < parts.size(); first += group_size) {
    const auto group = parts.subspan(first, std::min(group_size, parts.size() - first));
    const Interval covered{group.front().place.begin, group.back().place.end};
    operands.push_back(assemble(group, axis, covered));
    places.emplace_back(covered.begin - whole.begin, covered.end - whole.begin);
  }
  return make_node<Concatenate>(operands, axis, places, whole.size());
}

/// The slice that `indices` name, if they are known to count upwards within an axis of the length `extent`.
std::optional<Range> as_range(Value indices, Size extent) {
  std::int64_t one = 0;
  std::span<const std::int64_t> numbers;
  if (const auto* scalar = made_by<Constant>(indices)) numbers = {&(one = Size(scalar->value).fixed()), 1};
  if (const auto* known = made_by<Literal>(indices)) {
    const ConstView view = known->array->view();
    numbers = {static_cast<const std::int64_t*>(view.data()), static_cast<std::size_t>(view.size())};
  }
  if (numbers.empty() || !extent.is_number() || !Range{-extent.fixed(), extent.fixed()}.contains(numbers[0])) return {};
  const std::int64_t first = numbers[0] < 0 ? numbers[0] + extent.fixed() : numbers[0];
  for (std::int64_t next = numbers[0]; const std::int64_t number : numbers) {
    if (number != next++) return {};
  }
  const Range range{first, first + std::ssize(numbers)};
  return range.end <= extent.fixed() ? std::optional(range) : std::nullopt;
}

struct ElementIndices {
  Value indices;
  bool is_batched;
};

/// The smallest indices that do the work of those for each element of an array of the shape `entries`. They point into
/// an axis of the length `extent`, which must not mix the samples.
ElementIndices element_indices(Value indices, const Shape& entries, std::size_t axis, Extent extent) {
  if (!shared_shape(indices.shape(), entries))
    invalid("the indices must have the shape ", entries, ", but have ", indices.shape());
  auto [source, added] = repetition_of(indices);
  source = cast(source, DataType::int64);
  const Extent count = entries[axis];
  const auto is_shared = [&, repeats = added](std::size_t i) { return i == axis || repeats[i] || entries[i] == 1; };
  std::size_t rank = entries.size();
  while (rank > axis + 1 && is_shared(rank - 1)) --rank;
  bool is_batched = rank > axis + 1;
  for (std::size_t i = 0; i < axis; ++i) is_batched = is_batched || !is_shared(i);
  // An axis of samples, nodes or edges takes only indices that belong to another of the three.
  if (is_batched || !extent.has_rows() || !count.has_rows() || extent.rows() == count.rows())
    static_cast<void>(extent.size());
  const Shape shape = axes_of(entries, is_batched ? 0 : axis, rank);
  added >>= rank - shape.size();
  Shape own;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (!added[i]) own.push_back(shape[i]);
  }
  return {repeated({reshape(source, own), added}, shape), is_batched};
}

Value gathered_back(const Scatter& op, Value whole, Value indices) {
  return op.is_batched ? make_node<Gather>({whole, indices}, op.axis, true) : gather(whole, op.axis, indices);
}

template <class Op>
Value scatter_elements(Value updates, std::size_t axis, Value indices, Extent length) {
  require_axis(updates, axis);
  const ElementIndices least = element_indices(indices, updates.shape(), axis, length);
  if (!length.has_rows()) static_cast<void>(updates.shape()[axis].size());
  return make_node<Op>({updates, least.indices}, axis, length, least.is_batched);
}

}  // namespace

Value padded(Value x, std::size_t axis, Interval place, Size extent) {
  return assemble(std::array{Part{x, place}}, axis, {0, extent});
}

Text Slice::signature() const {
  return Text::of("slice ", axis, " from ", text_of(range.begin), " to ", text_of(range.end));
}

std::vector<TensorType> Slice::output_types(const Values& inputs) const {
  return {with_axes(inputs[0], axis, {range.size()})};
}

Value Slice::transpose(const Values& inputs, std::size_t /*which*/, Value cotangent) const {
  return range.size() == 0 ? Value() : padded(cotangent, axis, range, length_of(inputs[0], axis));
}

Text Concatenate::signature() const {
  Text text = Text::of("concatenate ", axis, " of ", text_of(extent), " at");
  for (const Interval& place : places) text << " " << text_of(place.begin);
  return text;
}

std::vector<TensorType> Concatenate::output_types(const Values& inputs) const {
  return {with_axes(inputs[0], axis, {extent})};
}

Value Concatenate::linearize(const Values& /*inputs*/, const Values& /*outputs*/, std::size_t which,
                             Value tangent) const {
  return padded(tangent, axis, places[which], extent);
}

Value Concatenate::transpose(const Values& /*inputs*/, std::size_t which, Value cotangent) const {
  return slice(cotangent, axis, places[which]);
}

std::vector<TensorType> Gather::output_types(const Values& inputs) const {
  return {with_axes(inputs[0], axis, is_batched ? Shape{inputs[1].shape()[axis]} : inputs[1].shape())};
}

Value Gather::linearize(const Values& inputs, const Values& outputs, std::size_t which, Value tangent) const {
  return which == 0 ? Primitive::linearize(inputs, outputs, which, tangent) : Value();
}

Value Gather::transpose(const Values& inputs, std::size_t /*which*/, Value cotangent) const {
  return make_node<ScatterAdd>({cotangent, inputs[1]}, axis, inputs[0].shape()[axis], is_batched);
}

std::vector<TensorType> Scatter::output_types(const Values& inputs) const {
  return {with_axes(inputs[0], axis, {extent}, is_batched ? 1 : inputs[1].rank())};
}

Text ScatterAdd::signature() const {
  return Text::of(is_batched ? "batched " : "", "scatter ", axis, " of ", Shape{extent});
}

Value ScatterAdd::linearize(const Values& inputs, const Values& outputs, std::size_t which, Value tangent) const {
  return which == 0 ? Primitive::linearize(inputs, outputs, which, tangent) : Value();
}

Value ScatterAdd::transpose(const Values& inputs, std::size_t /*which*/, Value cotangent) const {
  return gathered_back(*this, cotangent, inputs[1]);
}

Text ScatterMax::signature() const {
  return Text::of(is_batched ? "batched " : "", "scatter max ", axis, " of ", Shape{extent});
}

Value ScatterMax::linearize(const Values& inputs, const Values& outputs, std::size_t which, Value tangent) const {
  if (which != 0) return {};
  const Value wins = apply(Function::equal, inputs[0], gathered_back(*this, outputs[0], inputs[1]));
  const auto total = [&](Value entries) {
    return make_node<ScatterAdd>({entries, inputs[1]}, axis, extent, is_batched);
  };
  return total(apply(Function::gate, tangent, wins)) /
         apply(Function::maximum, total(wins), constant(wins.builder(), wins.type(), 1));
}

Value slice(Value x, std::size_t axis, Interval range) {
  if (axis < x.rank() && range.begin == 0 && x.shape()[axis] == range.end) return x;
  if (range.begin.has_symbol()) refuse_formula(range.begin);
  if (range.begin.most() < 0 || range.size().most() < 0 || (range.end - length_of(x, axis)).least() > 0) {
    invalid("cannot take ", text_of(range.size()), " entries from position ", Position{range.begin.fixed()},
            " of axis ", AxisNumber{axis, x.rank()}, " of the shape ", x.shape());
  }
  const auto moved = [&](Size by) { return Interval{range.begin + by, range.end + by}; };
  if (const auto* earlier = made_by<Slice>(x); earlier != nullptr && earlier->axis == axis)
    return slice(x.operand(), axis, moved(earlier->range.begin));
  if (const auto* joined = made_by<Concatenate>(x); joined != nullptr && joined->axis == axis) {
    for (std::size_t i = 0; i < joined->places.size(); ++i) {
      const Interval place = joined->places[i];
      if ((range.begin - place.begin).least() >= 0 && (place.end - range.end).least() >= 0)
        return slice(x.operand(i), axis, moved(-place.begin));
    }
  }
  return make_node<Slice>({x}, axis, range);
}

Value concatenate(const Values& parts, std::size_t axis) {
  if (parts.empty()) invalid("a concatenation needs at least one array");
  if (parts.size() == 1 && axis < parts[0].rank()) return parts[0];
  Shape others = with_axes(parts[0], axis, {1}).shape;
  for (const Value part : parts) {
    static_cast<void>(length_of(part, axis));
    const std::optional<Shape> shared = shared_shape(others, with_axes(part, axis, {1}).shape);
    if (!shared || part.type() != parts[0].type()) {
      invalid("cannot join ", parts[0].type(), " of shape ", parts[0].shape(), " with ", part.type(), " of shape ",
              part.shape(), " along axis ", AxisNumber{axis, part.rank()});
    }
    others = *shared;
  }
  std::vector<Part> filled;
  Size end;
  for (const Value part : parts) {
    const Size length = (others[axis] = part.shape()[axis]).size();
    if (length != 0) filled.push_back({part.shape() == others ? part : reshape(part, others), {end, end + length}});
    end = end + length;
  }
  return filled.empty() ? parts[0] : assemble(filled, axis, {0, end});
}

Value gather(Value x, std::size_t axis, Value indices) {
  indices = cast(indices, DataType::int64);
  // An axis of samples, nodes or edges takes only indices that belong to another of the three.
  const Symbol along = axis < x.rank() ? x.shape()[axis].symbol : Symbol::one;
  const Symbol rows = product(indices.shape()).rows();
  if (along == Symbol::length || (along != Symbol::one && rows != Symbol::one && rows != x.shape()[axis].rows()))
    return make_node<Gather>({x, indices}, axis);
  if (const std::optional<Range> range = as_range(indices, length_of(x, axis)))
    return reshape(slice(x, axis, *range), with_axes(x, axis, indices.shape()).shape);
  return make_node<Gather>({x, indices}, axis);
}

Value gather_elements(Value x, std::size_t axis, Value indices) {
  require_axis(x, axis);
  require_axis(indices, axis);
  const ElementIndices least =
      element_indices(indices, with_axes(x, axis, {indices.shape()[axis]}).shape, axis, x.shape()[axis]);
  return least.is_batched ? make_node<Gather>({x, least.indices}, axis, true) : gather(x, axis, least.indices);
}

Value scatter_add_elements(Value updates, std::size_t axis, Value indices, Extent length) {
  return scatter_elements<ScatterAdd>(updates, axis, indices, length);
}

Value scatter_max_elements(Value updates, std::size_t axis, Value indices, Extent length) {
  return scatter_elements<ScatterMax>(updates, axis, indices, length);
}

Value add_up(const Values& terms) {
  if (terms.size() == 1) return terms[0];
  Value total;
  const auto add = [&](Value term) { total = total ? total + term : term; };
  std::map<std::size_t, std::vector<Part>> parts_by_axis;
  for (const Value term : terms) {
    if (const auto* joined = made_by<Concatenate>(term);
        joined != nullptr && joined->places.size() == 1 && joined->places[0].is_fixed()) {
      parts_by_axis[joined->axis].push_back({term.operand(), joined->places[0]});
    } else {
      add(term);
    }
  }
  for (auto& [axis, parts] : parts_by_axis) {
    std::ranges::stable_sort(parts, {}, [](const Part& part) { return part.place.begin.number(); });
    std::vector<std::vector<Part>> layers;
    for (const Part& part : parts) {
      const auto free = std::ranges::find_if(
          layers, [&](const auto& layer) { return layer.back().place.end.number() <= part.place.begin.number(); });
      (free == layers.end() ? layers.emplace_back() : *free).push_back(part);
    }
    for (const std::vector<Part>& layer : layers) add(assemble(layer, axis, {0, length_of(terms[0], axis)}));
  }
  return total;
}

}  // namespace neurtran::ops
