#include "nn/model/plain_windows.hpp"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "nn/build/evaluator.hpp"
#include "nn/layers/array_functions.hpp"
#include "nn/layers/repeats.hpp"
#include "nn/layers/weighted_pooling.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"
#include "split/field_axes.hpp"
#include "split/fixed_sums.hpp"

namespace neurtran {
namespace {

Graph without_composites(const Graph& graph) {
  const auto is_composite = [](const Node& node) { return operator_of<ops::Composite>(node) != nullptr; };
  if (std::ranges::none_of(graph.nodes, is_composite)) return graph;
  return without_composites(rewritten(graph, [&](const Node& node, const Values& inputs) {
    return is_composite(node) ? inputs[0].builder().include(*node.op->body(), inputs) : Values{};
  }));
}

/// The axis that the same windows have on an input which is already padded.
PlacedAxis on_padded(const PlacedAxis& axis) {
  return {{axis.kernel, axis.stride, axis.dilation}, axis.before + axis.input + axis.after, axis.output};
}

/// Pads `x` where the windows have edges, which `placement` then loses.
Value with_edges_as_cells(Value x, Placement& placement, std::size_t first_axis) {
  for (std::size_t axis = first_axis; PlacedAxis& placed : placement) {
    if (placed.edge != Edge::none && placed.before >= 0 && placed.after >= 0) {
      x = padded_axis(x, axis, placed.before, placed.after, placed.edge, {});
      placed = on_padded(placed);
    }
    ++axis;
  }
  return x;
}

/// A transposed convolution adds what falls beyond one end of a periodic axis to the other.
Value transposed_with_edges(const ops::Convolution& op, const Values& inputs) {
  const auto wraps = [](const PlacedAxis& axis) {
    return axis.edge == Edge::periodic && std::min(axis.before, axis.after) >= 0 &&
           std::max(axis.before, axis.after) <= axis.input;
  };
  Placement placement = op.placement;
  for (PlacedAxis& axis : placement) axis = wraps(axis) ? on_padded(axis) : axis;
  Value y = ops::convolve_transposed(inputs[0], inputs[1], placement, op.groups);
  for (std::size_t axis = 1; axis <= placement.size(); ++axis) {
    const PlacedAxis& placed = op.placement[axis - 1];
    if (!wraps(placed)) continue;
    const std::int64_t extent = placed.input;
    const auto moved = [&](std::int64_t from, std::int64_t count, std::int64_t to) {
      return ops::padded(ops::slice(y, axis, {from, from + count}), axis, {to, to + count}, extent);
    };
    Values terms{moved(placed.before, extent, 0)};
    if (placed.before > 0) terms.push_back(moved(0, placed.before, extent - placed.before));
    if (placed.after > 0) terms.push_back(moved(placed.before + extent, placed.after, 0));
    y = ops::add_up(terms);
  }
  return y;
}

/// A pooling whose places are used stays as it is.
bool is_replaceable_pooling(const Node& node, const Values& inputs, std::span<const std::size_t> uses) {
  const auto* const op = operator_of<ops::Pool>(node);
  return op != nullptr && op->pass == PoolPass::forward && is_real(inputs[0].type()) &&
         (node.outputs.size() == 1 || uses[node.outputs[1]] == 0);
}

/// Also without composites.
Graph without_edges(const Graph& graph) {
  const Graph plain = without_composites(graph);
  const std::vector<std::size_t> uses = plain.use_counts();
  return rewritten(plain, [&](const Node& node, Values inputs) -> Values {
    if (const auto* const op = operator_of<ops::Convolution>(node);
        op != nullptr && op->result != ops::Convolution::Result::weights) {
      if (op->result == ops::Convolution::Result::input) return {transposed_with_edges(*op, inputs)};
      Placement placement = op->placement;
      const Value x = with_edges_as_cells(inputs[0], placement, 1);
      return {ops::convolve(x, inputs[1], placement, op->groups)};
    }
    if (!is_replaceable_pooling(node, inputs, uses)) return {};
    const auto* const op = operator_of<ops::Pool>(node);
    PlacedPooling pooling = *op;
    for (Value& input : inputs) {
      pooling.rule.placement = op->rule.placement;
      input = with_edges_as_cells(input, pooling.rule.placement, op->first_axis);
    }
    return inputs[0].builder().apply(std::make_shared<ops::Pool>(pooling, op->pass, op->fill, op->gives_positions),
                                     inputs);
  });
}

/// Along the middle axis of three. It is a sum that leaves out all but the first largest cell, or the last NaN, so that
/// the derivative goes there.
Value first_maximum(Value x, Value positions) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto is_largest = [](Value values) {
    return ops::apply(Function::equal, values, ops::broadcast_to(ops::largest_along(values, 1), values.shape()));
  };
  const auto number = [&](double value) { return ops::constant(x.builder(), DataType::float64, value); };
  const Value cells = ops::cast(ops::apply(Function::detach, x), DataType::float64);
  const Value is_number = ops::apply(Function::equal, cells, cells);
  const Value ranks =
      ops::select(is_largest(ops::select(is_number, cells, number(infinity))), -positions, number(-infinity));
  const Value wins = is_largest(ops::select(is_number, ranks, positions + 1));
  return ops::sum(ops::apply(Function::gate, x, ops::cast(wins, x.type())), 1, 2);
}

/// Over the axes from `first` up to `last`, which keep the extent 1.
Value reduced_globally(Value x, std::size_t first, std::size_t last, PoolMode mode) {
  const Shape& shape = x.shape();
  const Shape cells = axes_of(shape, first, last);
  const Shape result = join(join(axes_of(shape, 0, first), Shape(last - first, 1)), axes_of(shape, last));
  if (mode != PoolMode::max)
    return ops::reshape(divided_by(ops::sum(x, first, last), mode == PoolMode::average ? product(cells) : 1), result);
  const Shape lines{product(shape, 0, first), product(cells), product(shape, last)};
  Value positions = ops::constant(x.builder(), DataType::float64, 0);
  for (std::size_t axis = first; axis < last; ++axis) {
    const Value own = ops::cast(ops::iota(x.builder(), shape[axis]), DataType::float64);
    positions =
        positions +
        ops::broadcast_to(along(static_cast<double>(product(shape, axis + 1, last).fixed()) * own, x, axis), shape);
  }
  return ops::reshape(first_maximum(ops::reshape(x, lines), ops::reshape(positions, lines)), result);
}

Value plainly_pooled(Value x, const PlacedPooling& pooling, PoolMode mode) {
  const PoolingRule rule{mode, pooling.rule.count_padding, pooling.rule.placement};
  const Placement& axes = rule.placement;
  const auto first = std::ranges::find_if_not(axes, &PlacedAxis::is_identity);
  auto last = axes.end();
  while (last != first && (last - 1)->is_identity()) --last;
  if (first != last && std::all_of(first, last, std::mem_fn(&PlacedAxis::is_global)) &&
      tap_count(axes) > ops::most_ordered_terms) {
    return reduced_globally(x, pooling.first_axis + static_cast<std::size_t>(first - axes.begin()),
                            pooling.first_axis + static_cast<std::size_t>(last - axes.begin()), mode);
  }
  return ops::pool(x, rule, pooling.first_axis);
}

/// A power of a cell may leave the range of float32 where the result does not.
Values plain_pooling(const ops::Pool& op, const Values& inputs) {
  const DataType type = op.rule.power == 0 ? inputs[0].type() : DataType::float64;
  const Value weights = inputs.size() == 2 ? ops::cast(inputs[1], type) : Value();
  const Value y =
      ops::cast(pooled_with(plainly_pooled, ops::cast(inputs[0], type), op, weights, op.fill), inputs[0].type());
  return op.rule.mode == PoolMode::max ? Values{y, y} : Values{y};
}

const Placement* placement_of(const Node& node) {
  const auto* const convolution = operator_of<ops::Convolution>(node);
  const auto* const pool = operator_of<ops::Pool>(node);
  return convolution != nullptr ? &convolution->placement : pool != nullptr ? &pool->rule.placement : nullptr;
}

bool pads_with_nothing(const PlacedAxis& axis) {
  return axis.edge == Edge::none && (axis.before > 0 || axis.after > 0);
}

bool has_padded_windows(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    const Placement* const placement = placement_of(node);
    return placement != nullptr ? std::ranges::any_of(*placement, pads_with_nothing)
                                : node.op->body() != nullptr && has_padded_windows(*node.op->body());
  });
}

[[noreturn]] void refuse_period(std::string_view what) {
  unsupported("the field is periodic, but ", what,
              "; give the layers periodic padding themselves, and leave periodic out");
}

/// The node's windows, with periodic edges where their input has such an axis of the field.
Placement wrapped_windows(const Node& node, const FieldAxes& axes, const Decomposition& decomposition,
                          bool depends_on_field) {
  const auto* const pool = operator_of<ops::Pool>(node);
  Placement placement = *placement_of(node);
  std::size_t periodic = 0;
  for (std::size_t dim = 0; dim < decomposition.field().size(); ++dim)
    periodic += decomposition.is_periodic(dim) && decomposition.field()[dim] > 1 ? 1U : 0U;
  const auto is_periodic = [&](const FieldAxis& axis) { return decomposition.is_periodic(axis.dim); };
  for (std::size_t axis = pool != nullptr ? pool->first_axis : 1; PlacedAxis& placed : placement) {
    const auto field = std::ranges::find(axes, axis++, &FieldAxis::axis);
    if (!pads_with_nothing(placed)) continue;
    if (field == axes.end() && depends_on_field && placed.input > 1 &&
        std::cmp_less(std::ranges::count_if(axes, is_periodic), periodic))
      refuse_period("a padded window follows a layer through which the field's axes cannot be traced");
    if (field == axes.end() || !is_periodic(*field)) continue;
    if (std::min(placed.before, placed.after) < 0 ||
        std::max(placed.before, placed.after) > std::min(placed.input, max_edge_pad))
      refuse_period("a window has pads that are negative, or longer than its input");
    placed.edge = Edge::periodic;
  }
  return placement;
}

/// An upsampling by a whole factor reads the next cell after each `factor` outputs, and repeats the cells at the ends.
/// This reads those from the other end instead. It gives nothing for any other gather.
Values wrapped_upsampling(Value x, std::size_t axis, Value indices) {
  std::vector<std::int64_t> cells = known_integers(indices).value_or(std::vector<std::int64_t>());
  const std::int64_t extent = x.shape()[axis].fixed();
  const std::int64_t factor = std::ssize(cells) / extent;
  if (indices.rank() != 1 || factor < 2 || factor * extent != std::ssize(cells)) return {};
  const std::vector middle(cells.begin() + extent / 2 * factor, cells.begin() + (extent / 2 + 1) * factor);
  for (std::int64_t i = 0; std::int64_t& cell : cells) {
    const std::int64_t unbounded = middle[static_cast<std::size_t>(i % factor)] + i / factor - extent / 2;
    if (std::exchange(cell, unbounded) != std::clamp<std::int64_t>(unbounded, 0, extent - 1)) return {};
    ++i;
  }
  const auto [least, most] = std::ranges::minmax(cells);
  const std::int64_t pad = std::max(-least, most - (extent - 1));
  if (pad <= 0) return {};
  for (std::int64_t& cell : cells) cell += pad;
  return {ops::gather(padded_axis(x, axis, pad, pad, Edge::periodic, {}), axis,
                      constant_array(x.builder(), {cells.data(), {std::ssize(cells)}}, DataType::int64))};
}

}  // namespace

Graph with_plain_windows(const Graph& graph) {
  const Graph plain = without_edges(graph);
  const std::vector<std::size_t> uses = plain.use_counts();
  return rewritten(plain, [&](const Node& node, const Values& inputs) {
    return is_replaceable_pooling(node, inputs, uses) ? plain_pooling(*operator_of<ops::Pool>(node), inputs) : Values{};
  });
}

Graph with_periodic_windows(const Graph& graph, const Decomposition& decomposition,
                            std::span<const FieldPlace> inputs) {
  const Graph plain = without_edges(graph);
  const std::vector<FieldAxes> axes = survey_field(plain, localities_of(plain), inputs).axes;
  std::vector<bool> depends_on_field(plain.types.size());
  for (const ValueId input : plain.inputs) depends_on_field[input] = !axes[input].empty();
  return rewritten(plain, [&](const Node& node, const Values& operands) -> Values {
    const bool depends =
        std::ranges::any_of(node.inputs, [&](ValueId input) -> bool { return depends_on_field[input]; });
    for (const ValueId output : node.outputs) depends_on_field[output] = depends;
    if (depends && node.op->body() != nullptr && has_padded_windows(*node.op->body()))
      refuse_period("a loop of the network has padded windows");
    const auto wraps = [&](ValueId value, std::size_t along) {
      return std::ranges::any_of(axes[value], [&](const FieldAxis& axis) {
        return axis.axis == along && decomposition.is_periodic(axis.dim);
      });
    };
    if (const auto* const gather = operator_of<ops::Gather>(node);
        gather != nullptr && !gather->is_batched && wraps(node.inputs[0], gather->axis))
      return wrapped_upsampling(operands[0], gather->axis, operands[1]);
    if (const auto* const join = operator_of<ops::Concatenate>(node);
        join != nullptr && wraps(node.outputs[0], join->axis) &&
        std::ranges::any_of(node.inputs, [&](ValueId input) { return !depends_on_field[input]; }))
      refuse_period("a layer pads it with a constant");
    if (placement_of(node) == nullptr) return {};
    const Placement placement = wrapped_windows(node, axes[node.inputs[0]], decomposition, depends);
    if (const auto* const op = operator_of<ops::Convolution>(node))
      return {make_node<ops::Convolution>(operands, op->result, placement, op->groups)};
    const auto* const op = operator_of<ops::Pool>(node);
    PlacedPooling pooling{op->rule, op->first_axis};
    pooling.rule.placement = placement;
    return operands[0].builder().apply(std::make_shared<ops::Pool>(pooling, op->pass, op->fill, op->gives_positions),
                                       operands);
  });
}

}  // namespace neurtran
