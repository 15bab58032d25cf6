#include "gpu/rounding.hpp"

#include <algorithm>
#include <ranges>

#include "gpu/attention/attention_kernels.hpp"
#include "gpu/lowerings.hpp"
#include "gpu/product/shapes.hpp"
#include "gpu/product/tensor_cores.hpp"
#include "transform/element_views.hpp"

namespace neurtran::gpu {
namespace {

const ops::Composite* attention_of(const Node& node) {
  const auto* const op = operator_of<ops::Composite>(&node);
  return op != nullptr && op->meaning.op_type == "Attention" ? op : nullptr;
}

/// The queries, the keys, the values, and the result's cotangent if there is one.
std::vector<std::size_t> tokens_of(const Node& node) {
  if (attention_of(node)->pass == ops::Composite::Pass::value) return {0, 1, 2};
  return {0, 1, 2, node.inputs.size() - 1};
}

/// The operands that the node wants in bfloat16.
std::vector<std::size_t> rounded_operands(const Graph& graph, const ElementViews& views, const Node& node,
                                          Precision precision) {
  const TensorType& result = graph.types[node.outputs[0]];
  if (!uses_tensor_cores(precision, result.type) || product(result.shape).is_empty()) return {};
  if (const ops::Composite* const op = attention_of(node))
    return suits_tensor_cores(attention_shape(*op)) ? tokens_of(node) : std::vector<std::size_t>();
  if (!takes_rounded_factors(graph, views, node)) return {};
  const std::optional<ConvolutionShape> shape = convolution_shape(graph, node);
  if (shape && shape->result != ConvolutionShape::Result::weights) return {0};
  return {0, 1};
}

/// Whether only the sign of an input counts, which rounding keeps.
bool only_gates(const ElementProgram& program, std::size_t slot) {
  return program.inputs[slot].none() && std::ranges::all_of(program.instructions, [&](const auto& step) {
           return step.first != slot && (step.second != slot || step.function == Function::gate);
         });
}

class FactorWriter {
 public:
  FactorWriter(const Graph& graph, Precision precision)
      : graph_(graph),
        views_(graph),
        is_wanted_(graph.types.size()),
        rounds_operands_(graph.types.size()),
        rounded_(graph.types.size()) {
    std::vector<std::size_t> other_uses = graph.use_counts();
    const auto want = [&](ValueId value, bool only_so) {
      is_wanted_[value] = true;
      other_uses[value] -= only_so ? 1 : 0;
    };
    for (const Node& node : graph.nodes) {
      for (const std::size_t i : operands_.emplace_back(rounded_operands(graph, views_, node, precision)))
        want(node.inputs[i], true);
    }
    // A concatenation that is not needed in float32 joins its rounded parts.
    for (const Node& node : std::views::reverse(graph.nodes)) {
      const ValueId output = node.outputs[0];
      const bool only_so = other_uses[output] == 0;
      rounds_operands_[output] = is_wanted_[output] && (operator_of<ops::Reshape>(&node) != nullptr ||
                                                        (only_so && operator_of<ops::Concatenate>(&node) != nullptr));
      for (std::size_t i = 0; rounds_operands_[output] && i < node.inputs.size(); ++i) want(node.inputs[i], only_so);
    }
  }

  Graph write() {
    return rewritten(graph_, [&](const Node& node, const Values& inputs) {
      if (inputs.empty()) return Values{};
      const Values outputs = applied(node, inputs);
      if (rounds_operands_[node.outputs[0]]) {
        Values parts;
        for (const ValueId input : node.inputs) parts.push_back(rounded(input, inputs[parts.size()]));
        rounded_[node.outputs[0]] = inputs[0].builder().apply(node.op, parts)[0];
      }
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (is_wanted_[node.outputs[i]]) rounded(node.outputs[i], outputs[i]);
      }
      return outputs;
    });
  }

 private:
  Value rounded(ValueId id, Value value) {
    if (!rounded_[id]) rounded_[id] = make_node<ops::Cast>({value}, DataType::bfloat16);
    return rounded_[id];
  }

  Values applied(const Node& node, Values inputs) {
    Builder& builder = inputs[0].builder();
    const std::vector<std::size_t>& factors = operands_[static_cast<std::size_t>(&node - graph_.nodes.data())];
    for (const std::size_t i : factors) inputs[i] = rounded(node.inputs[i], inputs[i]);
    if (factors.empty() && (attention_of(node) != nullptr || operator_of<FusedRows>(&node) != nullptr)) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const ValueId input = node.inputs[i];
        const Shape& shape = inputs[i].shape();
        if (!product(shape).is_fixed() && !views_.read(input, shape).view.is_dense())
          inputs[i] = make_node<ops::Cast>({inputs[i]}, inputs[i].type());
      }
    }
    if (const auto* const op = operator_of<ops::FusedElementwise>(&node)) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const Value twin = rounded_[views_.behind_reshapes(node.inputs[i])];
        if (twin && only_gates(op->program, i)) inputs[i] = ops::reshape(twin, inputs[i].shape());
      }
    }
    if (factors.empty() || attention_of(node) != nullptr) return builder.apply(node.op, inputs);
    return {make_node<RoundedProduct>(inputs, node.op, graph_.types[node.outputs[0]])};
  }

  const Graph& graph_;
  ElementViews views_;
  std::vector<std::vector<std::size_t>> operands_;  ///< For each node, those that it wants rounded.
  std::vector<bool> is_wanted_;
  std::vector<bool> rounds_operands_;  ///< The rounded value comes from the same operator on rounded operands.
  Values rounded_;
};

bool has_any(std::span<const ValueId> values, const std::vector<bool>& is_marked) {
  return std::ranges::any_of(values, [&](ValueId value) -> bool { return is_marked[value]; });
}

/// The arrays that follow from the caller's own without a product, such as the targets of a loss.
std::vector<bool> data_values(const Graph& graph, const std::vector<bool>& is_steady) {
  std::vector<bool> is_data(graph.types.size());
  std::vector<bool> follows_product(graph.types.size());
  for (const ValueId input : graph.inputs) is_data[input] = !is_steady[input] && product(graph.types[input].shape) != 1;
  for (const Node& node : graph.nodes) {
    const bool follows = operator_of<RoundedProduct>(&node) != nullptr || has_any(node.inputs, follows_product);
    for (const ValueId output : node.outputs) {
      follows_product[output] = follows;
      is_data[output] = !follows && has_any(node.inputs, is_data);
    }
  }
  return is_data;
}

/// Those that must stay float32: they reach an output or meet the data with no product or sum between, or something
/// other than a loop reads them.
std::vector<bool> exact_values(const Graph& graph, const std::vector<bool>& is_data) {
  std::vector<bool> needs_digits(graph.types.size());
  for (const ValueId output : graph.outputs) needs_digits[output] = true;
  std::vector<bool> is_exact = needs_digits;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const auto* const loop = operator_of<ops::GroupedElementwise>(&node);
    const auto stored =
        std::span(node.outputs).first(node.outputs.size() - (loop != nullptr ? loop->group.summed.size() : 0));
    const bool passes = operator_of<RoundedProduct>(&node) == nullptr &&
                        (has_any(stored, needs_digits) || has_any(node.inputs, is_data));
    for (const ValueId input : node.inputs) {
      needs_digits[input] = needs_digits[input] || (passes && graph.types[input].type != DataType::bfloat16);
      is_exact[input] = is_exact[input] || needs_digits[input] || loop == nullptr;
    }
  }
  return is_exact;
}

}  // namespace

Graph pad_channels(const Graph& graph) {
  constexpr std::int64_t fewest_taps = 9;
  return rewritten(graph, [&](const Node& node, const Values& inputs) -> Values {
    const auto* const op = operator_of<ops::Convolution>(&node);
    if (op == nullptr || op->result == ops::Convolution::Result::input || op->groups > 1 ||
        inputs[0].type() != DataType::float32 || tap_count(op->placement) < fewest_taps)
      return {};
    const std::int64_t channels = inputs[0].shape().back().fixed();
    if (channels % 4 == 0 || channels < 3) return {};
    const auto filled = [&](Value x, std::size_t axis) {
      return ops::padded(x, axis, {0, channels}, round_up(channels, 4));
    };
    const Value result = inputs[0].builder().apply(
        node.op, {filled(inputs[0], inputs[0].rank() - 1),
                  op->result == ops::Convolution::Result::output ? filled(inputs[1], 1) : inputs[1]})[0];
    return {op->result == ops::Convolution::Result::output ? result : ops::slice(result, 1, {0, channels})};
  });
}

Graph prepare_factors(const Graph& graph, Precision precision) { return FactorWriter(graph, precision).write(); }

Graph round_results(const Graph& graph, const std::vector<bool>& is_steady) {
  const std::vector<bool> is_exact = exact_values(graph, data_values(graph, is_steady));
  return rewritten(graph, [&](const Node& node, const Values& inputs) -> Values {
    const auto* const op = operator_of<RoundedProduct>(&node);
    if (op == nullptr || is_exact[node.outputs[0]]) return {};
    const std::optional<ConvolutionShape> shape = convolution_shape(graph, node);
    if (shape && shape->result == ConvolutionShape::Result::weights) return {};
    return {make_node<RoundedProduct>(inputs, op->product, TensorType{DataType::bfloat16, op->result.shape})};
  });
}

}  // namespace neurtran::gpu
