#include "transform/group_elements.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <ranges>
#include <tuple>

#include "base/data_type.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"
#include "transform/group_writer.hpp"

namespace neurtran {
namespace {

/// Goes through the nodes in order, and has each join the latest group of its size if it can.
class Grouping {
 public:
  Grouping(const Graph& graph, const std::vector<bool>& is_steady, Processor processor)
      : graph_(graph),
        is_for_gpu_(processor == Processor::gpu),
        views_(graph),
        is_steady_(is_steady),
        is_recomputed_(graph.types.size()),
        is_stored_(graph.types.size()),
        groups_of_(graph.types.size()) {
    choose_recomputed();
    for (const Node& node : graph.nodes) {
      if (ElementViews::moves(node) || is_recomputed_[node.outputs[0]] || joins_group(node)) continue;
      for (const ValueId input : node.inputs) note_use(input);
    }
    for (const ValueId output : graph.outputs) note_use(output);
  }

  [[nodiscard]] Graph result() const {
    Builder builder;
    const Values inputs = builder.inputs_like(graph_);
    Values here(graph_.types.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) here[graph_.inputs[i]] = inputs[i];
    for (const Node& node : graph_.nodes) {
      if (ElementViews::moves(node) || is_recomputed_[node.outputs[0]]) continue;
      const Group* const group = groups_of_[node.outputs[0]];
      if (group == nullptr) {
        copy(node, builder, here);
      } else if (group->place == &node) {
        WrittenGroup written(graph_, views_, group->members, is_recomputed_, is_stored_);
        copy({std::move(written.op), std::move(written.inputs), std::move(written.outputs), group->members[0]->layer},
             builder, here);
      }
    }
    return builder.finish(inputs, look_up(graph_.outputs, builder, here));
  }

 private:
  using Reads = std::vector<ElementViews::Read>;

  struct Group {
    const Node* place;  ///< The member at whose place it runs.
    std::vector<const Node*> members;
    std::vector<ValueId> arrays;  ///< The large ones that it reads.
    std::optional<SumShape> sum;
    bool is_used = false;  ///< By a node outside it, so far.
  };

  [[nodiscard]] Extent size_of_value(ValueId value) const { return product(graph_.types[value].shape); }

  [[nodiscard]] const ops::FusedElementwise* program_of(const Node& node) const {
    const ValueId result = node.outputs[0];
    return (is_for_gpu_ || is_real(graph_.types[result].type)) && !size_of_value(result).is_empty()
               ? operator_of<ops::FusedElementwise>(node)
               : nullptr;
  }

  static bool is_large(const ElementViews::Read& read) {
    return std::ranges::none_of(read.view.levels, [](const auto& level) { return level.step.is_empty(); });
  }

  /// A value is computed again if that is a few sums and products on one large array, and only loops like its own use
  /// it.
  void choose_recomputed() {
    const std::size_t most_instructions = is_for_gpu_ ? 16 : 6;
    std::vector<bool> is_needed(graph_.types.size());
    for (const ValueId output : graph_.outputs) is_needed[views_.origin_of(output)] = true;
    for (const Node& node : graph_.nodes) {
      for (std::size_t i = 0; i < node.inputs.size() && !ElementViews::moves(node); ++i) {
        const ValueId origin = views_.origin_of(node.inputs[i]);
        const bool is_loop = program_of(node) != nullptr || (is_for_gpu_ && has_equal_parts(node));
        if (!is_loop || is_steady_[origin] ||
            operand_of_member(graph_, views_, node, i) != ElementViews::Read{origin, {}})
          is_needed[origin] = true;
      }
    }
    std::vector<std::size_t> costs(graph_.types.size());
    for (const Node& node : graph_.nodes) {
      // A cast of a view cannot be a part of what computes its operand, so a concatenation does it on the way.
      if (is_copy(node) && !is_needed[node.outputs[0]] && !reads_of(node)[0].view.is_dense())
        is_recomputed_[node.outputs[0]] = true;
      const auto* const fused = program_of(node);
      if (fused == nullptr || is_needed[node.outputs[0]]) continue;
      const auto is_cheap = [&](const ElementProgram::Instruction& step) {
        return is_for_gpu_ || step.function <= Function::multiply || step.function == Function::negate;
      };
      std::size_t cost = fused->program.instructions.size();
      for (const ValueId input : node.inputs) cost += costs[views_.behind_reshapes(input)];
      if (cost > most_instructions || !std::ranges::all_of(fused->program.instructions, is_cheap) ||
          std::ranges::count_if(reads_of(node), is_large) != 1)
        continue;
      is_recomputed_[node.outputs[0]] = true;
      costs[node.outputs[0]] = cost;
    }
  }

  [[nodiscard]] Reads reads_of(const Node& node) const {
    Reads reads;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const ElementViews::Read read = operand_of_member(graph_, views_, node, i);
      for (const auto& one : is_recomputed_[read.array] ? reads_of(*views_.producer_of(read.array)) : Reads{read}) {
        if (std::ranges::find(reads, one) == reads.end()) reads.push_back(one);
      }
    }
    return reads;
  }

  void note_use(ValueId value) {
    const ValueId origin = views_.origin_of(value);
    is_stored_[origin] = true;
    if (groups_of_[origin] != nullptr) groups_of_[origin]->is_used = true;
  }

  /// Whether `group` has what `read` wants in a slot.
  [[nodiscard]] bool computes(const Group& group, const ElementViews::Read& read) const {
    return groups_of_[read.array] == &group && read.view.is_dense() &&
           program_of(*views_.producer_of(read.array)) != nullptr;
  }

  /// Either the node moves up to the group, or the group, which nothing has used yet, moves down to the node. A steady
  /// node stays alone: it is then the same step in every plan, so that those can share what they prepare from it.
  bool joins(Group& group, const Node& node, const Reads& reads) {
    constexpr std::size_t most_arrays = 24;
    bool is_ready = true;
    bool is_related = false;
    for (const ElementViews::Read& read : reads) {
      const ValueId origin = views_.origin_of(read.array);
      const Group* const owner = groups_of_[origin];
      if (owner == &group && !computes(group, read)) return false;
      const Node* const source = owner != nullptr ? owner->place : views_.producer_of(origin);
      is_ready = is_ready && (source == nullptr || source <= group.place);
      is_related = is_related || owner == &group || std::ranges::count(group.arrays, read.array) > 0;
    }
    if (!is_related || (!is_ready && group.is_used) || group.members.size() + group.arrays.size() >= most_arrays ||
        is_steady_[node.outputs[0]] || is_steady_[group.place->outputs[0]])
      return false;
    if (!is_ready) group.place = &node;
    add(group, node, reads);
    return true;
  }

  void add(Group& group, const Node& node, const Reads& reads) {
    for (const ElementViews::Read& read : reads) {
      if (computes(group, read)) continue;
      note_use(read.array);
      if (is_large(read) && std::ranges::count(group.arrays, read.array) == 0) group.arrays.push_back(read.array);
    }
    group.members.push_back(&node);
    groups_of_[node.outputs[0]] = &group;
  }

  Group*& latest_like(ValueId value) {
    const Extent size = size_of_value(value);
    return latest_[{ops::computed_type(graph_.types[value].type), size.factor, size.symbol}];
  }

  [[nodiscard]] bool has_equal_parts(const Node& node) const {
    const auto* const join = operator_of<ops::Concatenate>(node);
    if (join == nullptr) return false;
    const Shape& part = graph_.types[node.inputs[0]].shape;
    // A CPU's loop must stop at the end of each line, so those must be long, or whole vectors.
    const std::int64_t line = product(part, join->axis).factor;
    return (is_for_gpu_ ? is_loop_type(node.outputs[0]) : line >= 256 || line % 32 == 0) &&
           part[join->axis].fixed() * std::ssize(node.inputs) == join->extent.fixed() &&
           std::ranges::all_of(node.inputs, [&](ValueId input) { return graph_.types[input].shape == part; });
  }

  [[nodiscard]] bool is_loop_type(ValueId value) const {
    return is_real(ops::computed_type(graph_.types[value].type)) && !size_of_value(value).is_empty();
  }

  [[nodiscard]] bool is_copy(const Node& node) const {
    const auto* const cast = operator_of<ops::Cast>(node);
    return is_for_gpu_ && cast != nullptr && is_loop_type(node.inputs[0]) &&
           ops::computed_type(cast->type) == graph_.types[node.inputs[0]].type;
  }

  bool joins_group(const Node& node) {
    const bool is_program = program_of(node) != nullptr;
    if (is_program || is_copy(node) || has_equal_parts(node)) {
      const Reads reads = reads_of(node);
      Group*& latest = latest_like(is_program ? node.outputs[0] : node.inputs[0]);
      if (latest != nullptr && joins(*latest, node, reads)) return true;
      if (!is_program && !is_for_gpu_) return false;
      latest = &groups_.emplace_back(Group{&node, {}, {}, {}});
      add(*latest, node, reads);
      return true;
    }
    if (operator_of<ops::Sum>(node) == nullptr) return false;
    const SumShape shape = sum_shape_of(graph_, node);
    const Reads reads = reads_of(node);
    if (is_for_gpu_ && is_loop_type(node.inputs[0])) {
      Group*& latest = latest_like(node.inputs[0]);
      if (latest == nullptr || latest->sum.value_or(shape) != shape || !joins(*latest, node, reads)) {
        latest = &groups_.emplace_back(Group{&node, {}, {}, {}});
        add(*latest, node, reads);
      }
      latest->sum = shape;
      return true;
    }
    Group* const group = groups_of_[reads[0].array];
    if (group == nullptr || !shape.inner.is_fixed() || shape.inner.factor > widest_grouped_sum ||
        group->sum.value_or(shape) != shape || !joins(*group, node, reads))
      return false;
    group->sum = shape;
    return true;
  }

  /// The nodes that only move elements are copied when something first needs them.
  Values look_up(const std::vector<ValueId>& ids, Builder& builder, Values& here) const {
    Values found;
    for (const ValueId id : ids) {
      std::vector<const Node*> missing;
      for (ValueId value = id; !here[value]; value = missing.back()->inputs[0])
        missing.push_back(views_.producer_of(value));
      for (const Node* const node : std::views::reverse(missing)) copy(*node, builder, here);
      found.push_back(here[id]);
    }
    return found;
  }

  void copy(const Node& node, Builder& builder, Values& here) const {
    const Values inputs = look_up(node.inputs, builder, here);
    builder.set_layer(node.layer);
    const Values outputs = builder.apply(node.op, inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) here[node.outputs[i]] = outputs[i];
  }

  const Graph& graph_;
  bool is_for_gpu_;
  ElementViews views_;
  const std::vector<bool>& is_steady_;
  std::vector<bool> is_recomputed_;
  std::vector<bool> is_stored_;
  std::deque<Group> groups_;
  std::vector<Group*> groups_of_;
  std::map<std::tuple<DataType, std::int64_t, Symbol>, Group*> latest_;
};

}  // namespace

Graph group_elements(const Graph& graph, const std::vector<bool>& is_steady, Processor processor) {
  return Grouping(graph, is_steady, processor).result();
}

}  // namespace neurtran
