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

std::int64_t length_of(Value x, std::size_t axis) {
  if (axis >= x.rank()) invalid("an array of the shape ", x.shape(), " has too few axes");
  return x.shape()[axis].fixed();
}

/// The type of `x`, with `count` axes from `axis` on replaced by `others`.
TensorType with_axes(Value x, std::size_t axis, const Shape& others, std::size_t count = 1) {
  return {x.type(), join(join(axes_of(x.shape(), 0, axis), others), axes_of(x.shape(), axis + count))};
}

struct Part {
  Value value;
  Range place;
};

/// The ascending `parts`, and zeros in the rest of `whole`.
Value assemble(std::span<const Part> parts, std::size_t axis, Range whole) {
  if (parts.size() == 1 && parts[0].place == whole) return parts[0].value;
  const std::size_t group_size = (parts.size() - 1) / Concatenate::max_parts + 1;
  Values operands;
  std::vector<Range> places;
  for (std::size_t first = 0; first < parts.size(); first += group_size) {
    const auto group = parts.subspan(first, std::min(group_size, parts.size() - first));
    const Range covered{group.front().place.begin, group.back().place.end};
    operands.push_back(assemble(group, axis, covered));
    places.push_back({covered.begin - whole.begin, covered.end - whole.begin});
  }
  return make_node<Concatenate>(operands, axis, places, whole.size());
}

Value padded(Value x, std::size_t axis, Range place, std::int64_t extent) {
  return assemble(std::array{Part{x, place}}, axis, {0, extent});
}

/// The slice that `indices` name, if they are known to count upwards within an axis of the length `extent`.
std::optional<Range> as_range(Value indices, std::int64_t extent) {
  std::span<const double> numbers;
  if (const auto* scalar = made_by<Constant>(indices)) numbers = {&scalar->value, 1};
  if (const auto* known = made_by<Literal>(indices)) {
    const ConstView view = known->array->view();
    numbers = {static_cast<const double*>(view.data()), static_cast<std::size_t>(view.size())};
  }
  if (numbers.empty()) return {};
  const double first = numbers[0] < 0 ? numbers[0] + static_cast<double>(extent) : numbers[0];
  const double end = first + static_cast<double>(numbers.size());
  if (numbers[0] != std::floor(numbers[0]) || first < 0 || end > static_cast<double>(extent)) return {};
  if (std::ranges::adjacent_find(numbers, [](double a, double b) { return b != a + 1; }) != numbers.end()) return {};
  return Range{static_cast<std::int64_t>(first), static_cast<std::int64_t>(end)};
}

}  // namespace

Text Slice::signature() const { return Text::of("slice ", axis, " from ", range.begin, " to ", range.end); }

std::vector<TensorType> Slice::output_types(const Values& inputs) const {
  return {with_axes(inputs[0], axis, {range.size()})};
}

Value Slice::transpose(const Values& inputs, std::size_t /*which*/, Value cotangent) const {
  return range.empty() ? Value() : padded(cotangent, axis, range, length_of(inputs[0], axis));
}

Text Concatenate::signature() const {
  Text text = Text::of("concatenate ", axis, " of ", extent, " at");
  for (const Range place : places) text << " " << place.begin;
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
  return {with_axes(inputs[0], axis, inputs[1].shape())};
}

Value Gather::linearize(const Values& inputs, const Values& outputs, std::size_t which, Value tangent) const {
  return which == 0 ? Primitive::linearize(inputs, outputs, which, tangent) : Value();
}

Value Gather::transpose(const Values& inputs, std::size_t /*which*/, Value cotangent) const {
  return make_node<ScatterAdd>({cotangent, inputs[1]}, axis, inputs[0].shape()[axis]);
}

std::vector<TensorType> ScatterAdd::output_types(const Values& inputs) const {
  return {with_axes(inputs[0], axis, {extent}, inputs[1].rank())};
}

Value ScatterAdd::linearize(const Values& inputs, const Values& outputs, std::size_t which, Value tangent) const {
  return which == 0 ? Primitive::linearize(inputs, outputs, which, tangent) : Value();
}

Value ScatterAdd::transpose(const Values& inputs, std::size_t /*which*/, Value cotangent) const {
  return gather(cotangent, axis, inputs[1]);
}

std::vector<TensorType> ScatterMax::output_types(const Values& inputs) const {
  return {with_axes(inputs[0], axis, {extent}, inputs[1].rank())};
}

Value ScatterMax::linearize(const Values& inputs, const Values& outputs, std::size_t which, Value tangent) const {
  if (which != 0) return {};
  const Value wins = apply(Function::equal, inputs[0], gather(outputs[0], axis, inputs[1]));
  const auto total = [&](Value entries) { return make_node<ScatterAdd>({entries, inputs[1]}, axis, extent); };
  return total(apply(Function::gate, tangent, wins)) /
         apply(Function::maximum, total(wins), constant(wins.builder(), wins.type(), 1));
}

Value slice(Value x, std::size_t axis, Range range) {
  if (axis < x.rank() && x.shape()[axis] == range.end && range.begin == 0) return x;
  if (range.begin < 0 || range.end < range.begin || range.end > length_of(x, axis)) {
    invalid("cannot take ", range.size(), " entries from position ", Position{range.begin}, " of axis ",
            AxisNumber{axis, x.rank()}, " of the shape ", x.shape());
  }
  const auto moved = [&](std::int64_t by) { return Range{range.begin + by, range.end + by}; };
  if (const auto* earlier = made_by<Slice>(x); earlier != nullptr && earlier->axis == axis)
    return slice(x.operand(), axis, moved(earlier->range.begin));
  if (const auto* joined = made_by<Concatenate>(x); joined != nullptr && joined->axis == axis) {
    for (std::size_t i = 0; i < joined->places.size(); ++i) {
      const Range place = joined->places[i];
      if (intersect(place, range) == range) return slice(x.operand(i), axis, moved(-place.begin));
    }
  }
  return make_node<Slice>({x}, axis, range);
}

Value concatenate(const Values& parts, std::size_t axis) {
  if (parts.empty()) invalid("a concatenation needs at least one array");
  if (parts.size() == 1 && axis < parts[0].rank()) return parts[0];
  std::vector<Part> filled;
  std::int64_t end = 0;
  for (const Value part : parts) {
    const std::int64_t length = length_of(part, axis);
    if (with_axes(part, axis, {}) != with_axes(parts[0], axis, {})) {
      invalid("cannot join ", parts[0].type(), " of shape ", parts[0].shape(), " with ", part.type(), " of shape ",
              part.shape(), " along axis ", AxisNumber{axis, part.rank()});
    }
    if (length > 0) filled.push_back({part, {end, end + length}});
    end = checked_product(end + length, 1);
  }
  return filled.empty() ? parts[0] : assemble(filled, axis, {0, end});
}

Value gather(Value x, std::size_t axis, Value indices) {
  indices = cast(indices, DataType::float64);
  if (axis < x.rank() && !x.shape()[axis].is_fixed() && !product(indices.shape()).is_fixed() &&
      product(indices.shape()).symbol != x.shape()[axis].symbol)
    return make_node<Gather>({x, indices}, axis);
  if (const std::optional<Range> range = as_range(indices, length_of(x, axis)))
    return reshape(slice(x, axis, *range), with_axes(x, axis, indices.shape()).shape);
  return make_node<Gather>({x, indices}, axis);
}

Value add_up(const Values& terms) {
  if (terms.size() == 1) return terms[0];
  Value total;
  const auto add = [&](Value term) { total = total ? total + term : term; };
  std::map<std::size_t, std::vector<Part>> parts_by_axis;
  for (const Value term : terms) {
    if (const auto* joined = made_by<Concatenate>(term); joined != nullptr && joined->places.size() == 1) {
      parts_by_axis[joined->axis].push_back({term.operand(), joined->places[0]});
    } else {
      add(term);
    }
  }
  for (auto& [axis, parts] : parts_by_axis) {
    std::ranges::stable_sort(parts, {}, [](const Part& part) { return part.place.begin; });
    std::vector<std::vector<Part>> layers;
    for (const Part& part : parts) {
      const auto free =
          std::ranges::find_if(layers, [&](const auto& layer) { return layer.back().place.end <= part.place.begin; });
      (free == layers.end() ? layers.emplace_back() : *free).push_back(part);
    }
    for (const std::vector<Part>& layer : layers) add(assemble(layer, axis, {0, length_of(terms[0], axis)}));
  }
  return total;
}

}  // namespace neurtran::ops
