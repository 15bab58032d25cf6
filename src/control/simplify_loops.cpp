#include "control/simplify_loops.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <ranges>

#include "control/loop.hpp"

namespace neurtran {
namespace {

using ops::Scan;

const Scan* scan_of(const Node& node) { return dynamic_cast<const Scan*>(node.op.get()); }

/// The bodies of scans with the same operands and the same carries, in one builder.
class JoinedScan {
 public:
  explicit JoinedScan(const Node& node)
      : first_(node), form_(scan_of(node)->form), arguments_(builder_.inputs_like(*node.op->body())) {
    results_ = part_of(builder_.include(*node.op->body(), arguments_), 0, form_.carries);
  }

  /// For each output of `node`, its place among those of the joined scan. There are none if `node` does not belong.
  std::vector<std::size_t> add(const Node& node) {
    if (node.inputs != first_.inputs || scan_of(node)->form != form_) return {};
    const Values own = builder_.include(*node.op->body(), arguments_);
    if (part_of(own, 0, form_.carries) != part_of(results_, 0, form_.carries)) return {};
    std::vector<std::size_t> places;
    for (const Value value : own) {
      auto found = results_.begin() + std::ssize(places);
      if (places.size() >= form_.carries)
        found = std::find(results_.begin() + static_cast<std::ptrdiff_t>(form_.carries), results_.end(), value);
      places.push_back(static_cast<std::size_t>(found - results_.begin()));
      if (found == results_.end()) results_.push_back(value);
    }
    return places;
  }

  [[nodiscard]] std::shared_ptr<const Scan> op() const {
    return std::make_shared<Scan>(form_, builder_.finish(arguments_, results_));
  }

 private:
  const Node& first_;
  Scan::Form form_;
  Builder builder_;
  Values arguments_;
  Values results_;
};

Graph with_scans_joined(const Graph& graph) {
  std::deque<JoinedScan> groups;
  std::map<const Node*, std::pair<const JoinedScan*, std::vector<std::size_t>>> members;
  for (const Node& node : graph.nodes) {
    if (scan_of(node) == nullptr) continue;
    auto& [group, places] = members[&node];
    for (std::size_t i = 0; places.empty(); ++i) {
      JoinedScan& other = i < groups.size() ? groups[i] : groups.emplace_back(node);
      group = &other;
      places = other.add(node);
    }
  }
  Builder builder;
  const Values arguments = builder.inputs_like(graph);
  return builder.finish(arguments, builder.include(graph, arguments, [&](const Node& node, const Values& inputs) {
    Values outputs;
    if (scan_of(node) == nullptr) return outputs;
    const auto& [group, places] = members.at(&node);
    const Values all = builder.apply(group->op(), inputs);
    for (const std::size_t place : places) outputs.push_back(all[place]);
    return outputs;
  }));
}

/// Adds to the `wanted` outputs of a scan the carries that they depend on.
void add_needed_carries(const Scan& scan, std::vector<bool>& wanted) {
  const Graph& body = *scan.body();
  std::vector<bool> is_needed(body.types.size());
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i]) is_needed[body.outputs[i]] = true;
    }
    for (const Node& node : std::views::reverse(body.nodes)) {
      if (std::ranges::none_of(node.outputs, [&](ValueId output) -> bool { return is_needed[output]; })) continue;
      for (const ValueId input : node.inputs) is_needed[input] = true;
    }
    for (std::size_t carry = 0; carry < scan.form.carries; ++carry) {
      if (!wanted[carry] && is_needed[body.inputs[scan.form.constants + carry]]) wanted[carry] = has_grown = true;
    }
  }
}

/// The `wanted` outputs of `scan`, and empty values for the others.
Values only_wanted(const Scan& scan, Builder& builder, const Values& inputs, const std::vector<bool>& wanted) {
  const Scan::Form& form = scan.form;
  Loop loop(builder, form);
  Values arguments = inputs;
  for (std::size_t i = form.constants; i < inputs.size(); ++i) {
    if (i >= form.first_sequence()) {
      arguments[i] = loop.entry_of(inputs[i]);
    } else if (wanted[i - form.constants]) {
      arguments[i] = loop.carry(inputs[i]);
    }
  }
  Values results = builder.include(*scan.body(), arguments);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!wanted[i]) results[i] = {};
  }
  const Values all =
      loop.finish(without_zeros(part_of(results, 0, form.carries)), without_zeros(part_of(results, form.carries)))
          .all();
  return spread_over(results, all);
}

}  // namespace

Graph simplify_loops(Graph graph) {
  if (std::ranges::none_of(graph.nodes, scan_of)) return graph;
  graph = with_scans_joined(graph);
  // A scan that shrinks may need less of the scans before it.
  for (bool has_shrunk = true; std::exchange(has_shrunk, false);) {
    const std::vector<std::size_t> uses = graph.use_counts();
    Builder builder;
    const Values arguments = builder.inputs_like(graph);
    const Values outputs = builder.include(graph, arguments, [&](const Node& node, const Values& inputs) -> Values {
      const Scan* const scan = scan_of(node);
      if (scan == nullptr) return {};
      std::vector<bool> wanted;
      for (const ValueId output : node.outputs) wanted.push_back(uses[output] > 0);
      add_needed_carries(*scan, wanted);
      if (std::ranges::all_of(wanted, std::identity())) return {};
      has_shrunk = true;
      return only_wanted(*scan, builder, inputs, wanted);
    });
    graph = builder.finish(arguments, outputs);
  }
  return graph;
}

}  // namespace neurtran
