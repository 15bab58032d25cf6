// What ONNX does with the sequence that SplitToSequence makes. These layers take the array and its split in its place,
// since only the array's shape tells how long the sequence is.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <vector>

#include "nn/build/layer_context.hpp"
#include "nn/layers/axis_indices.hpp"
#include "nn/layers/operands.hpp"

namespace neurtran::layers {
namespace {

/// The stretches into which the operand `split` cuts an axis.
class Cuts {
 public:
  Cuts(const LayerContext& context, Size extent) : extent_(extent) {
    const Sizes given = context.sizes(1);
    if (std::ranges::any_of(given, [](Size size) { return size.most() < 0; }))
      invalid("the sizes of its parts cannot be negative");
    if (!context.inputs[1] || context.inputs[1].rank() == 0) {
      step_ = given.empty() ? 1 : given[0];
      if (step_ == 0) invalid("the size of its parts must be at least 1");
      return;
    }
    ends_.emplace_back(0);
    for (const Size size : given) ends_.push_back(ends_.back() + size);
    if (!may_be_equal(ends_.back(), extent)) invalid("the sizes of its parts must add up to ", text_of(extent));
  }

  [[nodiscard]] Size count() const { return ends_.empty() ? ceil_divide(extent_, step_) : Size(ends_.size() - 1); }

  /// A negative `position` counts from the end.
  [[nodiscard]] ops::Interval at(std::int64_t position) const {
    const Size place =
        count().is_number() ? place_within(position, count().fixed()) : position + (position < 0 ? count() : 0);
    if (ends_.empty()) return {place * step_, smaller((place + 1) * step_, extent_)};
    const auto index = static_cast<std::size_t>(place.fixed());
    return {ends_[index], ends_[index + 1]};
  }

 private:
  Size extent_;
  Size step_;
  Sizes ends_;  ///< Empty if the parts have one size.
};

}  // namespace

Value SequenceLength::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  context.element_kind = ElementKind::int64;
  return scalar_of(x.builder(), Cuts(context, context.size_of(x.shape()[axis_of(x, split_axis)])).count(),
                   DataType::int64);
}

Value SequenceAt::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const std::size_t along = axis_of(x, split_axis);
  const Size extent = x.shape()[along].size();
  if (context.inputs[1]) return ops::slice(x, along, Cuts(context, extent).at(only_size(context, 2).fixed()));
  const Value position = ops::reshape(index_operand(context, 2), Shape(keepdims ? 1 : 0, 1));
  return ops::gather(x, along, places_within(position, extent));
}

Value ConcatFromSequence::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const std::size_t along = axis_of(x, split_axis);
  if (context.inputs[1]) {
    const Cuts cuts(context, x.shape()[along].size());
    Values parts;
    for (std::int64_t i = 0; i < cuts.count().fixed(); ++i) parts.push_back(ops::slice(x, along, cuts.at(i)));
    return new_axis ? stacked(parts, axis_of(x, axis, 1)) : ops::concatenate(parts, axis_of(x, axis));
  }
  const Value list = ops::move_axis(keepdims ? with_unit_axes(x, along + 1) : x, along, 0);
  const auto rank = static_cast<std::int64_t>(list.rank()) - (new_axis ? 0 : 1);
  if (!Range{-rank, rank}.contains(axis)) invalid("its result has no axis ", axis);
  const auto place = static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
  const Value y = ops::move_axis(list, 0, place);
  if (new_axis) return y;
  const Shape& shape = y.shape();
  return ops::reshape(
      y, join(join(axes_of(shape, 0, place), {shape[place] * shape[place + 1]}), axes_of(shape, place + 2)));
}

}  // namespace neurtran::layers
