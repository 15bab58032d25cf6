#include "gpu/rows/row_form.hpp"

#include <algorithm>

#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran::gpu {
namespace {

using RowRole = RowForm::Role;

/// What the node computes, if it is a dense layer or a 1 × 1 convolution, in any direction.
std::optional<ops::Convolution::Result> dense_result(const Node& node) {
  const auto of = [](const auto* op) {
    const bool is_dense =
        op != nullptr && op->groups == 1 && std::ranges::all_of(op->placement, &PlacedAxis::is_identity);
    return is_dense ? std::optional(op->result) : std::nullopt;
  };
  const auto* const plain = operator_of<ops::Convolution>(node);
  return plain != nullptr ? of(plain) : of(operator_of<ops::FusedConvolution>(node));
}

bool starts_columns(const Shape& shape, std::size_t axis, Extent rows) {
  return is_as_long(product(shape, 0, axis), rows);
}

/// For an operand that is repeated along the `lacking` axes of `shape`.
std::optional<RowForm::Use> use_of(const Shape& shape, AxisSet lacking, Extent rows) {
  const auto lacks = [&](std::size_t first, std::size_t last, bool wanted) {
    for (std::size_t axis = first; axis < last; ++axis) {
      if (shape[axis] != 1 && lacking[axis] != wanted) return false;
    }
    return true;
  };
  const std::size_t rank = shape.size();
  if (lacks(0, rank, false)) return {{true, true}};
  if (lacks(0, rank, true)) return {{false, false}};
  for (std::size_t axis = 1; axis < rank; ++axis) {
    if (!starts_columns(shape, axis, rows)) continue;
    if (lacks(0, axis, true) && lacks(axis, rank, false)) return {{false, true}};
    if (lacks(0, axis, false) && lacks(axis, rank, true)) return {{true, false}};
  }
  return std::nullopt;
}

std::optional<RowForm> repeating_form(RowRole role, const Shape& shape, std::span<const AxisSet> lacking, Extent rows) {
  RowForm form{role, {}};
  for (const AxisSet axes : lacking) {
    const std::optional<RowForm::Use> use = use_of(shape, axes, rows);
    if (!use) return std::nullopt;
    form.operands.push_back(*use);
  }
  return form;
}

}  // namespace

std::int64_t width_of(const Shape& shape, Extent rows) {
  const Extent size = product(shape);
  return size.symbol == rows.symbol && rows.factor > 0 && size.factor % rows.factor == 0 ? size.factor / rows.factor
                                                                                         : 0;
}

std::optional<Extent> rows_of_product(const Node& node, std::span<const TensorType> types) {
  const std::optional<ops::Convolution::Result> result = dense_result(node);
  if (!result || *result == ops::Convolution::Result::weights) return std::nullopt;
  const Shape& shape = types[node.inputs[0]].shape;
  return product(shape, 0, shape.size() - 1);
}

std::optional<RowForm> row_form_of(const Node& node, std::span<const TensorType> types, Extent rows) {
  if (node.inputs.empty()) return std::nullopt;
  const auto& [type, shape] = types[node.outputs[0]];
  const Shape& source = types[node.inputs[0]].shape;
  const auto is_usable = [&](ValueId value) { return !product(types[value].shape).is_empty(); };
  if ((type != DataType::float32 && type != DataType::float64) || !std::ranges::all_of(node.inputs, is_usable))
    return std::nullopt;
  const auto whole = [&](RowRole role, bool suits) {
    return suits ? std::optional(RowForm{role, std::vector<RowForm::Use>(node.inputs.size())}) : std::nullopt;
  };
  if (const std::optional<ops::Convolution::Result> result = dense_result(node)) {
    const bool suits = starts_columns(source, source.size() - 1, rows);
    if (*result == ops::Convolution::Result::weights || !suits) return whole(RowRole::weight_gradient, suits);
    RowForm form{RowRole::product, std::vector<RowForm::Use>(node.inputs.size(), {false, true})};
    form.operands[0] = {};
    return form;
  }
  if (const auto* const op = operator_of<ops::Sum>(node)) {
    return whole(RowRole::sum, width_of(source, rows) > 0 && product(source, 0, op->first) == 1 &&
                                   (starts_columns(source, op->last, rows) || product(shape) == 1));
  }
  if (width_of(shape, rows) == 0) return std::nullopt;
  if (const auto* const op = operator_of<ops::FusedElementwise>(node))
    return repeating_form(RowRole::formula, shape, op->program.inputs, rows);
  if (const auto* const op = operator_of<ops::Broadcast>(node)) {
    const AxisSet added = AxisSet((1U << op->added.size()) - 1) << op->first;
    return repeating_form(RowRole::broadcast, shape, {&added, 1}, rows);
  }
  if (const auto* const op = operator_of<ops::Slice>(node))
    return whole(RowRole::slice, starts_columns(shape, op->axis, rows));
  if (const auto* const op = operator_of<ops::Concatenate>(node))
    return whole(RowRole::concatenate, starts_columns(shape, op->axis, rows));
  return whole(RowRole::reshape, operator_of<ops::Reshape>(node) != nullptr);
}

}  // namespace neurtran::gpu
