#include "transform/layouts.hpp"

#include <algorithm>
#include <numeric>

#include "ops/elementwise.hpp"
#include "ops/fourier.hpp"
#include "ops/indexing.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"
#include "ops/sort.hpp"
#include "transform/prune_fourier.hpp"

namespace neurtran {
namespace {

using ops::AxisOrder;

template <class... Ops>
bool is_one_of(const Node& node) {
  return (... || (operator_of<Ops>(node) != nullptr));
}

/// The place of each of `keys` when they are sorted. Equal ones keep their order.
AxisOrder ranks_of(const AxisOrder& keys) {
  AxisOrder sorted(keys.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, {}, [&](std::size_t i) { return keys[i]; });
  return ops::inverse(sorted);
}

/// Whether a Fourier transform has far more outputs than inputs.
bool expands(const ops::FourierForm& form) {
  return form.is_fixed() && form.to.count().fixed() > 2 * form.from.count().fixed();
}

/// The axes whose extent is not 1.
AxisOrder long_axes_of(const Shape& shape) {
  AxisOrder axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

bool changes_only_unit_axes(Value x) {
  if (made_by<ops::Reshape>(x) == nullptr) return false;
  const Shape& from = x.operand().shape();
  return std::ranges::equal(long_axes_of(from), long_axes_of(x.shape()),
                            [&](std::size_t a, std::size_t b) { return from[a] == x.shape()[b]; });
}

/// For such a reshape, the order of its operand's axes that moves the elements as `order` does.
AxisOrder order_before_reshape(Value x, const AxisOrder& order) {
  const AxisOrder before = long_axes_of(x.operand().shape());
  const AxisOrder after = long_axes_of(x.shape());
  AxisOrder keys(x.operand().rank(), max_rank);
  for (std::size_t i = 0; i < before.size(); ++i) keys[before[i]] = ops::inverse(order)[after[i]];
  return ops::inverse(ranks_of(keys));
}

/// Whether `x` is the result of a transform that expands, perhaps after a few such reshapes, scales and biases.
bool is_expanded(Value x, int most_steps = 6) {
  if (const auto* transform = made_by<ops::Fourier>(x)) return expands(transform->form);
  if (most_steps == 0 || (made_by<ops::Elementwise>(x) == nullptr && !changes_only_unit_axes(x))) return false;
  Values operands = x.builder().values(x.producer()->inputs);
  std::erase_if(operands, made_by<ops::Broadcast>);
  return operands.size() == 1 && is_expanded(operands[0], most_steps - 1);
}

/// The transform of `operands`, whose axis is `axis`.
Values transformed_along(ops::FourierForm form, std::size_t axis, const Values& operands) {
  form.axis = axis;
  return ops::parts_of(ops::fourier(ops::complex_of(operands), form));
}

/// Permutes what lies behind the broadcasts of `x`, or behind a transform that expands. That is less work, and mostly
/// none.
Value permuted(Value x, const AxisOrder& order) {
  if (is_expanded(x)) {
    if (made_by<ops::Reshape>(x) != nullptr)
      return ops::reshape(permuted(x.operand(), order_before_reshape(x, order)), ops::permute(x, order).shape());
    const Node& node = *x.producer();
    Values operands = x.builder().values(node.inputs);
    for (Value& operand : operands) operand = permuted(operand, order);
    const auto* transform = made_by<ops::Fourier>(x);
    if (transform == nullptr) return x.builder().apply(node.op, operands)[0];
    return transformed_along(transform->form, ops::inverse(order)[transform->form.axis],
                             operands)[x.id() - node.outputs[0]];
  }
  const auto [source, added] = ops::repetition_of(x);
  AxisOrder kept;
  AxisSet moved;
  Shape shape;
  for (const std::size_t axis : order) {
    moved[shape.size()] = added[axis];
    shape.push_back(x.shape()[axis]);
    if (!added[axis]) kept.push_back(axis);
  }
  return ops::repeated({ops::permute(source, ranks_of(kept)), moved}, shape);
}

// Each of the next three takes an `x` that is yet to be permuted by `order`, and puts the permutation last.

Value sum_first(Value x, const AxisOrder& order, const ops::Sum& sum) {
  AxisSet summed;
  AxisOrder kept;
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    summed[order[axis]] = axis >= sum.first && axis < sum.last;
    if (!summed[order[axis]]) kept.push_back(order[axis]);
  }
  for (std::size_t last = order.size(); last > 0;) {
    std::size_t first = last;
    while (first > 0 && summed[first - 1]) --first;
    x = ops::sum(x, first, last);
    last = std::min(first, last - 1);
  }
  return ops::permute(x, ranks_of(kept));
}

/// Empty if the reshape joins axes that do not follow each other in `x`.
Value reshape_first(Value x, const AxisOrder& order, const Shape& to) {
  if (product(to).is_empty() || !is_as_long(product(to), product(x.shape()))) return {};
  Shape from;
  AxisOrder long_axes;
  for (const std::size_t axis : order) {
    if (x.shape()[axis] == 1) continue;
    from.push_back(x.shape()[axis]);
    long_axes.push_back(axis);
  }
  const AxisOrder places = ranks_of(long_axes);

  // The two shapes fall into groups of axes of the same size. An axis of extent 1 goes with the one before it.
  AxisOrder keys;
  std::size_t group = 0;
  std::size_t key = 0;
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] != 1) key = places[group];
    keys.push_back(key);
    for (std::size_t end = group + 1; end <= from.size(); ++end) {
      if (!is_as_long(product(from, 0, end), product(to, 0, axis + 1))) continue;
      while (++group < end) {
        if (places[group] != places[group - 1] + 1) return {};
      }
    }
  }
  const AxisOrder new_order = ranks_of(keys);
  Shape shape;
  for (const std::size_t axis : ops::inverse(new_order)) shape.push_back(to[axis]);
  return ops::permute(ops::reshape(x, shape), new_order);
}

/// Empty if the spatial axes do not follow each other in `x`.
Values pool_first(Value x, const AxisOrder& order, const ops::Pool& pool) {
  const std::size_t first = order[pool.first_axis];
  const std::size_t rank = pool.rule.placement.size();
  for (std::size_t i = 1; i < rank; ++i) {
    if (order[pool.first_axis + i] != first + i) return {};
  }
  if (pool.gives_positions || product(x.shape(), first + rank).symbol != Symbol::one) return {};
  Values results =
      x.builder().apply(std::make_shared<ops::Pool>(PlacedPooling{pool.rule, first}, pool.pass, pool.fill), {x});
  for (Value& result : results) result = ops::permute(result, order);
  return results;
}

/// Sinks a permutation of the first operand, where the others need none.
Values sink_through_one(const Node& node, const Values& inputs, bool may_cancel) {
  const auto* permutation = made_by<ops::Permute>(inputs[0]);
  if (permutation == nullptr) return {};
  const AxisOrder& order = permutation->order;
  const Value x = inputs[0].operand();
  if (const auto* pool = operator_of<ops::Pool>(node))
    return inputs.size() == 1 ? pool_first(x, order, *pool) : Values{};
  if (const auto* sum = operator_of<ops::Sum>(node)) return {sum_first(x, order, *sum)};
  if (const auto* reshape = operator_of<ops::Reshape>(node)) {
    const Value y = reshape_first(x, order, reshape->shape);
    return y && (may_cancel || made_by<ops::Permute>(y) == nullptr) ? Values{y} : Values{};
  }
  Value y;
  if (const auto* cast = operator_of<ops::Cast>(node)) y = ops::cast(x, cast->type);
  if (const auto* softmax = operator_of<ops::Softmax>(node))
    y = ops::softmax(x, order[softmax->axis], softmax->logarithm);
  if (const auto* sort = operator_of<ops::ArgSort>(node))
    y = ops::argsort(x, order[sort->axis], sort->is_descending, sort->count);
  if (const auto* slice = operator_of<ops::Slice>(node)) y = ops::slice(x, order[slice->axis], slice->range);
  if (const auto* gather = operator_of<ops::Gather>(node); gather != nullptr && inputs[1].rank() == 1)
    y = ops::gather(x, order[gather->axis], inputs[1]);
  return y ? Values{ops::permute(y, order)} : Values{};
}

/// Sinks the permutation of one operand of an element-wise node, a concatenation or a Fourier transform. To permute
/// another operand of the full size for that is worth it only if the permutation may cancel later.
Values sink_through_all(const Node& node, const Values& inputs, bool may_cancel) {
  const auto leader = std::ranges::find_if(inputs, made_by<ops::Permute>);
  const auto* transform = operator_of<ops::Fourier>(node);
  if (leader == inputs.end() || (transform != nullptr && expands(transform->form))) return {};
  const AxisOrder& order = made_by<ops::Permute>(*leader)->order;
  Values operands;
  for (const Value input : inputs) {
    operands.push_back(permuted(input, ops::inverse(order)));
    if (made_by<ops::Permute>(operands.back()) != nullptr && !may_cancel) return {};
  }
  if (transform != nullptr) {
    Values results = transformed_along(transform->form, order[transform->form.axis], operands);
    for (Value& result : results) result = ops::permute(result, order);
    return results;
  }
  const auto* join = operator_of<ops::Concatenate>(node);
  const Value y = join != nullptr ? make_node<ops::Concatenate>(operands, order[join->axis], join->places, join->extent)
                                  : leader->builder().apply(node.op, operands)[0];
  return {ops::permute(y, order)};
}

/// For each value, whether it reaches a permutation, a sum or a Fourier transform through nodes that another could sink
/// through.
std::vector<bool> values_before_permutations(const Graph& graph) {
  std::vector<bool> marks(graph.types.size());
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    const bool passes = is_one_of<ops::Elementwise, ops::Concatenate, ops::Cast, ops::Softmax, ops::Slice, ops::Gather,
                                  ops::Pool, ops::Reshape, ops::ArgSort>(node);
    if (is_one_of<ops::Permute, ops::Sum, ops::Fourier>(node) || (passes && marks[node.outputs[0]])) {
      for (const ValueId input : node.inputs) marks[input] = true;
    }
  }
  return marks;
}

}  // namespace

Graph choose_layouts(const Graph& given) {
  const Graph graph = prune_fourier(given);
  const std::vector<bool> may_cancel = values_before_permutations(graph);
  return rewritten(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (inputs.empty()) return {};
    if (const auto* permute = operator_of<ops::Permute>(node)) return {permuted(inputs[0], permute->order)};
    return (is_one_of<ops::Elementwise, ops::Concatenate, ops::Fourier>(node) ? sink_through_all : sink_through_one)(
        node, inputs, may_cancel[node.outputs[0]]);
  });
}

}  // namespace neurtran
