#include "base/cells.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/data_type.hpp"

namespace neurtran {
namespace {

/// `view` with an axis for each of the input's.
ConstView aligned(const ConstView& view, std::string_view name, const PlacedPooling& pooling, const Shape& input) {
  require_array(view, view.extents(), name);
  const std::size_t rank = view.extents().size();
  const std::size_t spatial_rank = pooling.rule.placement.size();
  const std::size_t end = rank == spatial_rank ? pooling.first_axis + rank : input.size();
  Extents extents(input.size(), 1);
  Extents strides(input.size(), 0);
  bool fits = rank >= spatial_rank && rank <= end;
  for (std::size_t i = 0; fits && i < rank; ++i) {
    const std::size_t axis = end - rank + i;
    extents[axis] = view.extents()[i];
    strides[axis] = view.strides()[i];
    fits = extents[axis] == 1 || may_be_equal(input[axis], Extent(extents[axis]));
  }
  if (!fits) {
    invalid(name, " must have the spatial shape ",
            axes_of(input, pooling.first_axis, pooling.first_axis + spatial_rank), " of the input ", input,
            ", or more of its axes, where an extent may be 1; but has the shape ", view.extents());
  }
  return {view.data(), view.type(), span_of(extents), span_of(strides)};
}

void check_fill(double fill, Quantization output, DataType type) {
  const auto real = [&](std::int64_t code) { return output.scale * (static_cast<double>(code) - output.zero_point); };
  const double least = real(range_of(type).begin);
  const double most = real(range_of(type).end - 1);
  if (std::isnan(fill) || fill < least - output.scale / 2 || fill > most + output.scale / 2)
    invalid("the fill value must be from ", least, " to ", most, ", which the output's ", type, " stands for, but is ",
            fill);
}

/// Calls `change(to[i], value)` for each of the `elements` of `view`.
template <class Change>
void combine(const ConstView& view, Range elements, double* to, const Change& change) {
  with_type(view.type(), [&]<class T>(T) {
    for_each_line(view, elements, [&](std::int64_t offset, std::int64_t step, std::int64_t done, std::int64_t count) {
      const T* const from = static_cast<const T*>(view.data()) + offset;
      for (std::int64_t i = 0; i < count; ++i) change(to[done + i], static_cast<double>(from[i * step]));
    });
  });
}

}  // namespace

AlignedCells::AlignedCells(const Cells& given, const PlacedPooling& pooling, DataType type, const Shape& input)
    : Cells(given), extents(input.size(), 1) {
  if (!mask && !weights) return;
  if (!pooling.rule.takes_weights()) invalid("padding has no mask or weight, so count_include_pad cannot go with them");
  if (is_quantized(type)) check_fill(fill, pooling.rule.output, type);
  if (weights) require_real(*weights, "weights");
  const auto add = [&](const ConstView& view, std::string_view name) {
    const ConstView result = aligned(view, name, pooling, input);
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (result.extents()[axis] != 1) extents[axis] = result.extents()[axis];
    }
    return result;
  };
  if (mask) mask = add(*mask, "mask");
  if (weights) weights = add(*weights, "weights");
  if (mask) mask = broadcast(*mask, span_of(extents));
  if (weights) weights = broadcast(*weights, span_of(extents));
}

void AlignedCells::read(Range elements, double* to) const {
  if (!weights) std::fill_n(to, elements.size(), 1.0);
  if (weights) combine(*weights, elements, to, [](double& weight, double value) { weight = value; });
  if (mask) combine(*mask, elements, to, [](double& weight, double value) { weight = is_set(value) ? weight : 0; });
}

std::int64_t AlignedCells::first_bad_weight(Share share) const {
  std::array<double, 1024> values;
  const Range mine = share.of(weights ? weights->size() : 0);
  for (std::int64_t at = mine.begin; at < mine.end; at += std::ssize(values)) {
    const Range part{at, std::min(mine.end, at + std::ssize(values))};
    read(part, values.data());
    const std::span found(values.begin(), values.begin() + part.size());
    const auto bad = std::ranges::find_if_not(
        found, [](double weight) { return weight >= 0 && weight <= std::numeric_limits<double>::max(); });
    if (bad != found.end()) return at + (bad - found.begin());
  }
  return -1;
}

void AlignedCells::require_good_weights() const {
  const std::int64_t at = first_bad_weight(Share{});
  if (at < 0) return;
  double weight = 0;
  read({at, at + 1}, &weight);
  invalid("a cell that is not masked needs a finite weight of at least 0, but cell ", Position{at}, " has ", weight);
}

}  // namespace neurtran
