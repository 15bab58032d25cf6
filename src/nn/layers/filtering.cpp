// The layers whose shapes follow from the values of an operand, which must therefore be known before the graph runs.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "nn/build/layer_context.hpp"
#include "nn/layers/axis_indices.hpp"
#include "nn/layers/repeats.hpp"

namespace neurtran::layers {
namespace {

/// The places, in row-major order, of an operand's elements that are not zero.
std::vector<std::int64_t> true_places(const LayerContext& context, std::size_t slot) {
  std::vector<std::int64_t> places;
  for (std::int64_t place = 0; const Size element : context.sizes(slot)) {
    if (element.number() != 0) places.push_back(place);
    ++place;
  }
  return places;
}

Value index_vector(const LayerContext& context, const std::vector<std::int64_t>& numbers) {
  return integer_array(context.builder(), numbers, {std::ssize(numbers)});
}

/// Orders rows by their first difference. NaNs are equal, and come last.
struct RowOrder {
  bool operator()(const std::vector<double>& a, const std::vector<double>& b) const {
    return std::ranges::lexicographical_compare(
        a, b, [](double one, double other) { return one < other || (std::isnan(other) && !std::isnan(one)); });
  }
};

}  // namespace

Value NonZero::build(LayerContext& context) const {
  const std::vector<std::int64_t> places = true_places(context, 0);
  const Shape shape = context.inputs[0].shape();
  std::vector<std::int64_t> coordinates;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t inner = product(shape, axis + 1).fixed();
    for (const std::int64_t place : places) coordinates.push_back(place / inner % shape[axis].fixed());
  }
  context.element_kind = ElementKind::int64;
  return integer_array(context.builder(), coordinates, {std::ssize(shape), std::ssize(places)});
}

Value Compress::build(LayerContext& context) const {
  const Value x = axis ? context.inputs[0] : flattened(context.inputs[0]);
  const std::size_t along = axis_of(x, axis.value_or(0));
  if (context.need(1).rank() != 1)
    invalid("its condition must be a vector, but has the shape ", context.inputs[1].shape());
  return ops::gather(x, along, places_within(index_vector(context, true_places(context, 1)), x.shape()[along].size()));
}

Value Unique::build(LayerContext& context) const {
  const Sizes elements = context.sizes(0);
  const Value x = axis ? context.inputs[0] : flattened(context.inputs[0]);
  const std::size_t along = axis_of(x, axis.value_or(0));
  const auto inner = static_cast<std::size_t>(product(x.shape(), along + 1).fixed());
  const std::int64_t count = x.shape()[along].fixed();
  if (count > ops::max_known_elements) unsupported("it can compare at most ", ops::max_known_elements, " entries");
  std::vector<std::vector<double>> rows(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (is_index(x.type()) && std::abs(elements[i].number()) >= 0x1p53)
      unsupported("it can compare only integers below 2^53");
    rows[i / inner % rows.size()].push_back(elements[i].number());
  }
  std::map<std::vector<double>, std::vector<std::int64_t>, RowOrder> places_of_row;
  for (std::int64_t place = 0; std::vector<double>& row : rows) places_of_row[std::move(row)].push_back(place++);
  std::vector<std::vector<std::int64_t>> groups;
  for (auto& entry : places_of_row) groups.push_back(std::move(entry.second));
  if (!sorted) std::ranges::sort(groups);

  std::vector<std::int64_t> firsts;
  std::vector<std::int64_t> inverse(rows.size());
  std::vector<std::int64_t> counts;
  for (const std::vector<std::int64_t>& group : groups) {
    for (const std::int64_t place : group) inverse[static_cast<std::size_t>(place)] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  for (const std::vector<std::int64_t>* const numbers : {&firsts, &inverse, &counts})
    context.later_results.emplace_back(index_vector(context, *numbers), ElementKind::int64);
  return ops::gather(x, along, index_vector(context, firsts));
}

}  // namespace neurtran::layers
