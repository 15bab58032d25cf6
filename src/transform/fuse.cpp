#include "transform/fuse.hpp"

#include <algorithm>
#include <limits>
#include <ranges>

#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

/// `convolution + addend` or an activation of it as one node, if they have that form. The addend may have another
/// shape with the same last axis.
Value into_convolution(Function function, Value convolution, Value addend) {
  const auto* plain = made_by<ops::Convolution>(convolution);
  const auto* fused = made_by<ops::FusedConvolution>(convolution);
  if (plain != nullptr && plain->result == ops::Convolution::Result::weights) return {};
  if (plain == nullptr && (fused == nullptr || fused->activation)) return {};
  Values operands = convolution.builder().values(convolution.producer()->inputs);
  const bool is_dense = convolution.rank() == 2 && (plain != nullptr ? plain->groups : fused->groups) == 1;
  if (function == Function::relu || (is_dense && (function == Function::tanh || function == Function::sigmoid))) {
    convolution.builder().join_layer_of(convolution);
    return plain != nullptr ? make_node<ops::FusedConvolution>(operands, plain, function)
                            : make_node<ops::FusedConvolution>(operands, fused, function);
  }

  const auto* repeated = made_by<ops::Broadcast>(addend);
  if (function != Function::add || plain == nullptr || repeated == nullptr || repeated->first != 0) return {};
  const Extent channels = convolution.shape().back();
  if (addend.shape().back() != channels || product(addend.operand().shape()) != channels) return {};
  operands.push_back(addend.operand());
  convolution.builder().join_layer_of(convolution);
  return make_node<ops::FusedConvolution>(operands, plain, std::nullopt);
}

/// Writes a program whose slots are named by what they hold, since the inputs must come first and are known last.
class ProgramWriter {
 public:
  struct Slot {
    bool is_input;
    std::size_t index;

    friend bool operator==(Slot, Slot) = default;
  };

  Slot input(Value value) { return input(ops::repetition_of(value)); }

  Slot input(const ops::Repetition& operand) {
    const auto index = static_cast<std::size_t>(std::ranges::find(inputs_, operand) - inputs_.begin());
    if (index == inputs_.size()) inputs_.push_back(operand);
    return {true, index};
  }

  Slot instruction(Function function, Slot first, Slot second) {
    const Instruction step{function, first, second};
    const auto index = static_cast<std::size_t>(std::ranges::find(steps_, step) - steps_.begin());
    if (index == steps_.size()) steps_.push_back(step);
    return {false, index};
  }

  /// Copies in the program that computes `value`, if there is one and there is room; else reads the value.
  Slot absorb(Value value) {
    constexpr std::size_t kept_free = 2;  // For another operand, and the instruction that uses this one.
    const auto* fused = made_by<ops::FusedElementwise>(value);
    if (fused == nullptr ||
        inputs_.size() + steps_.size() + fused->program.slots() + kept_free > ElementProgram::max_slots) {
      return input(value);
    }
    value.builder().join_layer_of(value);
    std::vector<Slot> slots;
    for (std::size_t i = 0; i < fused->program.inputs.size(); ++i)
      slots.push_back(input({value.operand(i), fused->program.inputs[i]}));
    for (const auto& step : fused->program.instructions) {
      slots.push_back(instruction(step.function, slots[step.first], slots[step.second]));
    }
    return slots.back();
  }

  [[nodiscard]] Value finish(const Shape& shape) const {
    const auto number = [&](Slot slot) { return slot.is_input ? slot.index : inputs_.size() + slot.index; };
    ElementProgram program;
    Values operands;
    for (const ops::Repetition& input : inputs_) {
      operands.push_back(input.source);
      program.inputs.push_back(input.added);
    }
    for (const Instruction& step : steps_)
      program.instructions.push_back({step.function, number(step.first), number(step.second)});
    return make_node<ops::FusedElementwise>(operands, std::move(program), shape);
  }

 private:
  struct Instruction {
    Function function;
    Slot first;
    Slot second;

    friend bool operator==(const Instruction&, const Instruction&) = default;
  };

  std::vector<ops::Repetition> inputs_;
  std::vector<Instruction> steps_;
};

/// For each value, whether all its uses lead to one result through element-wise nodes, as both uses of `x` in
/// `x * sigmoid(x)` do. One program can then compute it on the way.
std::vector<bool> inner_values(const Graph& graph) {
  constexpr ValueId unused = std::numeric_limits<ValueId>::max();
  std::vector<ValueId> ends(graph.types.size(), unused);  // The result of the program in which a value is used.
  for (const ValueId output : graph.outputs) ends[output] = output;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const bool is_elementwise = operator_of<ops::Elementwise>(node) != nullptr;
    for (const ValueId input : node.inputs) {
      const ValueId end = ends[node.outputs[0]];
      ends[input] = is_elementwise && (ends[input] == unused || ends[input] == end) ? end : input;
    }
  }
  std::vector<bool> is_inner(ends.size());
  for (ValueId value = 0; value < ends.size(); ++value) is_inner[value] = ends[value] != value;
  return is_inner;
}

}  // namespace

Graph fuse(const Graph& graph) {
  const std::vector<bool> is_inner = inner_values(graph);
  const std::vector<std::size_t> uses = graph.use_counts();
  std::vector<bool> is_sole_reshape(uses.size());  // Whether nothing else uses what a value reshapes.
  return rewritten(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (dynamic_cast<const ops::Reshape*>(node.op.get()) != nullptr)
      is_sole_reshape[node.outputs[0]] = uses[node.inputs[0]] == 1;
    const auto* elementwise = dynamic_cast<const ops::Elementwise*>(node.op.get());
    if (elementwise == nullptr) return {};
    const auto is_only_use = [&](std::size_t which) {
      return std::cmp_equal(uses[node.inputs[which]], std::ranges::count(node.inputs, node.inputs[which]));
    };
    for (std::size_t which = 0; which < inputs.size(); ++which) {
      if (!is_only_use(which)) continue;
      Value x = inputs[which];
      if (made_by<ops::Reshape>(x) != nullptr && is_sole_reshape[node.inputs[which]]) x = x.operand();
      if (const Value fused = into_convolution(elementwise->function, x, inputs[inputs.size() - 1 - which])) {
        is_sole_reshape[node.outputs[0]] = true;
        return {ops::reshape(fused, inputs[0].shape())};
      }
    }
    ProgramWriter writer;
    const auto slot_of = [&](std::size_t which) {
      return is_inner[node.inputs[which]] ? writer.absorb(inputs[which]) : writer.input(inputs[which]);
    };
    const ProgramWriter::Slot first = slot_of(0);
    writer.instruction(elementwise->function, first, inputs.back() == inputs.front() ? first : slot_of(1));
    return {writer.finish(inputs[0].shape())};
  });
}

}  // namespace neurtran
