#include "transform/group_writer.hpp"

#include <algorithm>
#include <unordered_map>

#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

template <class T>
std::size_t place_in(std::vector<T>& list, const T& entry) {
  const auto place = static_cast<std::size_t>(std::ranges::find(list, entry) - list.begin());
  if (place == list.size()) list.push_back(entry);
  return place;
}

/// Collects the loads and the instructions of a group. The loads come first among the slots, but their number is known
/// last, so until then they count down from -1.
class GroupSlots {
 public:
  using Slot = std::ptrdiff_t;

  GroupSlots(const Graph& graph, const ElementViews& views, const std::vector<bool>& is_recomputed)
      : graph_(graph), views_(views), is_recomputed_(is_recomputed) {}

  Slot operand(const Node& node, std::size_t which) {
    const ElementViews::Read read = operand_of_member(graph_, views_, node, which);
    if (const auto known = computed_.find(read.array); known != computed_.end()) return known->second;
    if (is_recomputed_[read.array]) return compute(*views_.producer_of(read.array));
    return -1 - static_cast<Slot>(place_in(reads_, read));
  }

  Slot compute(const Node& node) {
    if (operator_of<ops::Cast>(node) != nullptr) return operand(node, 0);
    std::vector<Slot> slots;
    while (slots.size() < node.inputs.size()) slots.push_back(operand(node, slots.size()));
    for (const ElementProgram::Instruction& step : operator_of<ops::FusedElementwise>(node)->program.instructions)
      slots.push_back(static_cast<Slot>(place_in(steps_, {step.function, slots[step.first], slots[step.second]})));
    return computed_[node.outputs[0]] = slots.back();
  }

  [[nodiscard]] std::size_t number(Slot slot) const {
    return static_cast<std::size_t>(slot < 0 ? -1 - slot : std::ssize(reads_) + slot);
  }

  void write(ElementGroup& group, std::vector<ValueId>& inputs) const {
    for (const ElementViews::Read& read : reads_) group.loads.push_back({place_in(inputs, read.array), read.view});
    for (const Step& step : steps_)
      group.instructions.push_back({step.function, number(step.first), number(step.second)});
  }

 private:
  struct Step {
    Function function;
    Slot first;
    Slot second;

    friend bool operator==(const Step&, const Step&) = default;
  };

  const Graph& graph_;
  const ElementViews& views_;
  const std::vector<bool>& is_recomputed_;
  std::vector<ElementViews::Read> reads_;
  std::vector<Step> steps_;
  std::unordered_map<ValueId, Slot> computed_;
};

}  // namespace

SumShape sum_shape_of(const Graph& graph, const Node& sum) {
  const auto& op = *operator_of<ops::Sum>(sum);
  const Shape& shape = graph.types[sum.inputs[0]].shape;
  return {product(shape, 0, op.first), product(shape, op.first, op.last), product(shape, op.last)};
}

ElementViews::Read operand_of_member(const Graph& graph, const ElementViews& views, const Node& node,
                                     std::size_t which) {
  const ValueId value = node.inputs[which];
  const auto* const fused = operator_of<ops::FusedElementwise>(node);
  return fused != nullptr ? views.read(value, fused->shape, fused->program.inputs[which])
                          : views.read(value, graph.types[value].shape);
}

WrittenGroup::WrittenGroup(const Graph& graph, const ElementViews& views, const std::vector<const Node*>& members,
                           const std::vector<bool>& is_recomputed, const std::vector<bool>& is_stored) {
  ElementGroup group{};
  const bool is_program = operator_of<ops::FusedElementwise>(*members[0]) != nullptr;
  group.size = product(graph.types[is_program ? members[0]->outputs[0] : members[0]->inputs[0]].shape);
  GroupSlots slots(graph, views, is_recomputed);
  std::vector<GroupSlots::Slot> stored;
  std::vector<GroupSlots::Slot> summed;
  std::vector<ValueId> sums;
  const auto store = [&](GroupSlots::Slot slot, ValueId array, ElementView view) {
    stored.push_back(slot);
    group.stores.push_back({0, place_in(outputs, array), std::move(view)});
  };
  for (const Node* const node : members) {
    const ValueId result = node->outputs[0];
    if (const auto* const join = operator_of<ops::Concatenate>(*node)) {
      for (std::size_t part = 0; part < node->inputs.size(); ++part) {
        store(slots.operand(*node, part), result,
              ElementViews::view_of_part(graph.types[result].shape, graph.types[node->inputs[part]].shape, join->axis,
                                         static_cast<std::int64_t>(part)));
      }
    } else if (operator_of<ops::Sum>(*node) != nullptr) {
      group.sum = sum_shape_of(graph, *node);
      summed.push_back(slots.operand(*node, 0));
      sums.push_back(result);
    } else if (operator_of<ops::Cast>(*node) != nullptr) {
      store(slots.operand(*node, 0), result, {});
    } else if (const GroupSlots::Slot slot = slots.compute(*node); is_stored[result]) {
      store(slot, result, {});
    }
  }
  slots.write(group, inputs);
  for (std::size_t i = 0; i < stored.size(); ++i) {
    group.stores[i].slot = slots.number(stored[i]);
    group.stores[i].array += inputs.size();
  }
  for (const GroupSlots::Slot slot : summed) group.summed.push_back(slots.number(slot));
  outputs.insert(outputs.end(), sums.begin(), sums.end());
  std::vector<TensorType> types(outputs.size());
  std::ranges::transform(outputs, types.begin(), [&](ValueId output) { return graph.types[output]; });
  op = std::make_shared<ops::GroupedElementwise>(std::move(group), std::move(types));
}

}  // namespace neurtran
