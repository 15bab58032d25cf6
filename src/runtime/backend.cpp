#include "runtime/backend.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "control/simplify_loops.hpp"
#include "ops/collective.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/matmul.hpp"
#include "ops/shaping.hpp"
#include "runtime/loop_kernels.hpp"
#include "transform/factor_fourier.hpp"
#include "transform/fuse.hpp"

namespace neurtran {
namespace {

/// The type of the buffer that stands for an empty array, so that every buffer has an address of its own.
TensorType placeholder() { return {DataType::uint8, {}}; }

void emit_nothing(ValueId buffer, Lowering& lowering) {
  lowering.emit({[](const Call& /*call*/) {}}, {}, {buffer});
}

bool keeps_bytes(const Node& node, const Lowering& lowering) {
  const auto* permute = dynamic_cast<const ops::Permute*>(node.op.get());
  if (permute == nullptr) return dynamic_cast<const ops::Reshape*>(node.op.get()) != nullptr;
  const Shape shape = lowering.type_of(node.inputs[0]).shape;
  ops::AxisOrder long_axes;
  std::ranges::copy_if(permute->order, std::back_inserter(long_axes), [&](std::size_t i) { return shape[i] != 1; });
  return std::ranges::is_sorted(long_axes);
}

void call_host(const ops::HostCall& op, const Node& node, Lowering& lowering) {
  const auto run = [task = op.task, type = lowering.type_of(node.inputs[0])](const Call& call) {
    const Extents extents = extents_for(type.shape, call.symbols);
    (*call.host)(task, {call.operands[0], type.type, span_of(extents)},
                 {call.operands[1], type.type, span_of(extents)});
  };
  lowering.emit({.run = run, .calls_host = true}, node.inputs, node.outputs);
}

/// Whether a node adds up no terms at all. Its result is then zeros, and no kernel need take an empty operand.
bool sums_nothing(const Graph& graph, const Node& node) {
  const auto is_empty = [&](ValueId value) { return product(graph.types[value].shape).is_empty(); };
  return (operator_of<ops::Sum>(node) != nullptr || operator_of<ops::Matmul>(node) != nullptr ||
          operator_of<ops::Convolution>(node) != nullptr || operator_of<ops::Scatter>(node) != nullptr ||
          operator_of<ops::Fourier>(node) != nullptr) &&
         std::ranges::any_of(node.inputs, is_empty);
}

bool needs_factoring(const Graph& graph, const Node& node) {
  const auto* const op = operator_of<ops::Fourier>(node);
  return op != nullptr && !has_fourier_kernel(op->form, graph.types[node.inputs[0]].type);
}

/// After all differentiation, such a node only hands on its operand.
bool detaches(const Node& node) {
  const auto* const op = operator_of<ops::Elementwise>(node);
  return op != nullptr && op->function == Function::detach;
}

/// A definition may start by undoing the permutation of an operand.
Values join_permutations(const Node& node, const Values& inputs) {
  const auto* const op = operator_of<ops::Permute>(node);
  return op != nullptr ? Values{ops::permute(inputs[0], op->order)} : Values{};
}

}  // namespace

void KernelFault::raise() const {
  if (extent_ < 0) invalid("the condition of a loop still holds after ", ops::While::max_steps, " steps");
  invalid("the index ", index_, " lies outside an axis of the extent ", extent_, ", which counts from 0");
}

Graph Backend::optimized(const Graph& graph, const std::vector<bool>& has_steady_input) const {
  return rewrite(expanded(graph, [&](const ops::Composite& op) { return has_kernel(op); }), has_steady_input);
}

Graph expanded(const Graph& graph, const std::function<bool(const ops::Composite&)>& has_kernel) {
  const auto needs_definition = [&](const Node& node) {
    const auto* const op = operator_of<ops::Composite>(node);
    return op != nullptr && !has_kernel(*op);
  };
  const auto changes = [&](const Node& node) {
    return needs_definition(node) || sums_nothing(graph, node) || needs_factoring(graph, node) || detaches(node);
  };
  if (std::ranges::none_of(graph.nodes, changes)) return simplify_loops(graph);
  const Graph plainer = rewritten(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (!changes(node)) return {};
    Builder& builder = inputs[0].builder();
    if (needs_definition(node)) return builder.include(*node.op->body(), inputs, join_permutations);
    if (detaches(node)) return inputs;
    if (!sums_nothing(graph, node))
      return ops::parts_of(factor_fourier(ops::complex_of(inputs), operator_of<ops::Fourier>(node)->form));
    const TensorType& type = graph.types[node.outputs[0]];
    Values zeros(node.outputs.size(), ops::broadcast(ops::constant(builder, type.type, 0), 0, type.shape));
    return zeros;
  });
  return expanded(plainer, has_kernel);
}

Graph Backend::rewrite(const Graph& graph, const std::vector<bool>& /*has_steady_input*/) const { return fuse(graph); }

std::vector<bool> steady_values(const Graph& graph, const std::vector<bool>& has_steady_input) {
  std::vector<bool> is_steady(graph.types.size());
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) is_steady[graph.inputs[i]] = has_steady_input[i];
  for (const Node& node : graph.nodes) {
    const bool inherits = std::ranges::all_of(node.inputs, [&](ValueId input) -> bool { return is_steady[input]; });
    for (const ValueId output : node.outputs)
      is_steady[output] = inherits && product(graph.types[output].shape).is_fixed();
  }
  return is_steady;
}

Lowering::Lowering(const Graph& graph, const std::vector<bool>& has_steady_input, bool has_fresh_weights)
    : graph_(graph),
      is_steady_(steady_values(graph, has_steady_input)),
      has_fresh_weights_(has_fresh_weights),
      producers_(graph.types.size()),
      first_users_(graph.types.size()),
      types_(graph.types),
      uses_(graph.use_counts()),
      roots_(types_.size()) {
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) producers_[output] = &node;
    for (const ValueId input : node.inputs) {
      if (first_users_[input] == nullptr) first_users_[input] = &node;
    }
  }
  std::iota(roots_.begin(), roots_.end(), 0);
}

std::optional<ValueId> Lowering::repeated_matrices(ValueId value) const {
  const Node* const node = producers_[value];
  const auto* const op = node == nullptr ? nullptr : operator_of<ops::Broadcast>(*node);
  if (op == nullptr || op->first != 0 || types_[node->inputs[0]].shape.size() < 2) return std::nullopt;
  return node->inputs[0];
}

ValueId Lowering::temporary(const TensorType& type) {
  types_.push_back(type);
  return roots_.emplace_back(roots_.size());
}

void Lowering::emit(Kernel kernel, std::vector<ValueId> reads, std::vector<ValueId> writes) {
  if (reads.size() + writes.size() > max_operands) fail(Status::internal_error, "a kernel has too many operands");
  emit_wide(std::move(kernel), std::move(reads), std::move(writes));
}

void Lowering::emit_wide(Kernel kernel, std::vector<ValueId> reads, std::vector<ValueId> writes) {
  for (ValueId& read : reads) read = roots_[read];
  steps_.push_back({std::move(kernel), std::move(reads), std::move(writes)});
}

void Backend::lower(const Node& node, Lowering& lowering) const {
  if (const auto* scan = dynamic_cast<const ops::Scan*>(node.op.get())) {
    lower_scan(*scan, node, *this, lowering);
  } else if (const auto* loop = operator_of<ops::While>(node)) {
    lower_while(*loop, node, *this, lowering);
  } else if (product(lowering.type_of(node.outputs[0]).shape).is_empty()) {
    for (const ValueId output : node.outputs) {
      lowering.alias(output, lowering.temporary(placeholder()));
      emit_nothing(lowering.root_of(output), lowering);
    }
  } else if (keeps_bytes(node, lowering)) {
    lowering.alias(node.outputs[0], node.inputs[0]);
  } else if (const auto* collective = operator_of<ops::Collective>(node)) {
    const auto run = [body = collective->run](const Call& call) { body(call.operands, call.symbols); };
    lowering.emit_wide({.run = run, .in_place = collective->is_in_place, .calls_host = true}, node.inputs,
                       node.outputs);
  } else if (const auto* call = dynamic_cast<const ops::HostCall*>(node.op.get())) {
    call_host(*call, node, lowering);
  } else {
    lower_work(node, lowering);
  }
}

void Backend::emit_copy(ValueId from, ValueId to, Lowering& lowering) const {
  lowering.type_of(from) == placeholder() ? emit_nothing(to, lowering) : copy_bytes(from, to, lowering);
}

}  // namespace neurtran
