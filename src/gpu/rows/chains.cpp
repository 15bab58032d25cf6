// Finds the chains of narrow dense layers in a graph, with all that can run between and around them.
#include <algorithm>
#include <iterator>
#include <list>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "gpu/rows/fused_rows.hpp"
#include "gpu/rows/row_form.hpp"
#include "ops/shaping.hpp"

namespace neurtran::gpu {
namespace {

class ChainFinder {
 public:
  ChainFinder(const Graph& graph, const Driver::Traits& traits, Precision precision)
      : graph_(graph),
        traits_(traits),
        precision_(precision),
        // Wider layers wait for arithmetic and not for memory, so that tensor cores gain more than a chain does.
        widest_(precision == Precision::tf32 && traits.kind == DeviceKind::cuda ? 64
                : precision == Precision::bfloat16                              ? 128
                                                                                : 256),
        nodes_(graph.nodes.begin(), graph.nodes.end()),
        uses_(graph.use_counts()) {
    for (auto at = nodes_.begin(); at != nodes_.end(); ++at) producers_[at->outputs[0]] = at;
  }

  Graph fused() {
    bool has_changed = false;
    for (auto at = nodes_.begin(); at != nodes_.end();) {
      const std::optional<Position> next = fuse_from(at);
      has_changed = has_changed || next;
      at = next ? *next : std::next(at);  // A chain has taken the node at `at` with it.
    }
    if (!has_changed) return graph_;
    return rewritten({graph_.types, {nodes_.begin(), nodes_.end()}, graph_.inputs, graph_.outputs}, {});
  }

 private:
  using Position = std::list<Node>::iterator;

  struct Limits {
    std::int64_t products;
    bool takes_gradients;
  };

  struct Chain {
    Extent rows;
    std::vector<Position> members;    ///< In an order in which they can run.
    std::vector<Position> followers;  ///< Those among the members that need one, and must move behind the chain.
    Position end;
    std::int64_t products = 0;
    int depth = 0;  ///< The most products that a value has passed through.
  };

  [[nodiscard]] std::optional<RowForm> narrow_form(const Node& node, Extent rows) const {
    std::optional<RowForm> form = row_form_of(node, graph_.types, rows);
    if (!form) return std::nullopt;
    const auto is_narrow = [&](ValueId value) { return width_of(graph_.types[value].shape, rows) <= widest_; };
    const bool suits = form->joins_rows() ? std::ranges::all_of(node.inputs, is_narrow)
                                          : is_narrow(node.outputs[0]) &&
                                                (form->role != RowForm::Role::product || is_narrow(node.inputs[0]));
    return suits ? form : std::nullopt;
  }

  /// Goes on from a product, and takes each node that can run as soon as the members before it have.
  [[nodiscard]] Chain grow(Position first, Extent rows, Limits limits) {
    constexpr int longest_gap = 64;
    Chain chain{.rows = rows, .end = first};
    std::map<ValueId, int> depths;  // Of the values on the chip.
    std::set<ValueId> late;
    std::vector<Position> followers;
    int gap = 0;
    for (auto at = first; at != nodes_.end() && gap < longest_gap; ++at, ++gap) {
      const bool waits = std::ranges::any_of(at->inputs, [&](ValueId input) { return late.contains(input); });
      const bool reads = std::ranges::any_of(at->inputs, [&](ValueId input) { return depths.contains(input); });
      const std::optional<RowForm> form = waits ? std::nullopt : narrow_form(*at, rows);
      const bool is_product = form && form->role == RowForm::Role::product;
      const bool is_wanted =
          is_product ? chain.products < limits.products
                     : form && reads && (limits.takes_gradients || form->role != RowForm::Role::weight_gradient);
      const std::optional<int> depth = form && is_wanted ? depth_of(*at, *form, depths) : std::nullopt;
      if (form && depth) {
        chain.members.push_back(at);
        chain.followers.insert(chain.followers.end(), followers.begin(), followers.end());
        followers.clear();
        chain.end = std::next(at);
        chain.products += is_product ? 1 : 0;
        chain.depth = std::max(chain.depth, *depth);
        if (form->joins_rows()) late.insert(at->outputs[0]);
        depths[at->outputs[0]] = *depth;
        gap = 0;
      } else if (waits || reads) {
        followers.push_back(at);
        late.insert(at->outputs.begin(), at->outputs.end());
      }
    }
    return chain;
  }

  /// Nothing if the node takes a value on the chip for weights.
  static std::optional<int> depth_of(const Node& node, const RowForm& form, const std::map<ValueId, int>& depths) {
    int depth = 0;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const auto found = depths.find(node.inputs[i]);
      if (found == depths.end()) continue;
      if (!form.operands[i].has_rows) return std::nullopt;
      depth = std::max(depth, found->second);
    }
    return depth + (form.role == RowForm::Role::product ? 1 : 0);
  }

  /// Leaves out the reshapes that only others use. They cost nothing there, and here they would be copies.
  static void drop_reshapes(Chain& chain) {
    std::set<ValueId> needed;
    for (std::size_t i = chain.members.size(); i-- > 0;) {
      const Position member = chain.members[i];
      if (operator_of<ops::Reshape>(*member) == nullptr || needed.contains(member->outputs[0])) {
        needed.insert(member->inputs.begin(), member->inputs.end());
        continue;
      }
      chain.followers.insert(chain.followers.begin(), member);
      chain.members.erase(chain.members.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }

  /// Takes in the cheap nodes that only one member needs, such as the scaling of an input.
  void add_with_sources(Position member, Extent rows, std::set<const Node*>& taken, std::vector<Position>& all) const {
    const std::optional<RowForm> own = row_form_of(*member, graph_.types, rows);
    for (std::size_t i = 0; own && i < member->inputs.size(); ++i) {
      const auto producer = producers_.find(member->inputs[i]);
      if (!own->operands[i].has_rows || producer == producers_.end() || uses_[member->inputs[i]] != 1) continue;
      const std::optional<RowForm> form = narrow_form(*producer->second, rows);
      if (form && !form->joins_rows() && form->role != RowForm::Role::product &&
          taken.insert(&*producer->second).second)
        add_with_sources(producer->second, rows, taken, all);
    }
    all.push_back(member);
  }

  /// Whether the chain's products, as kernels of their own, would move half as much again as `node` does. On
  /// tensor cores, those are faster where they move no more.
  [[nodiscard]] bool saves_memory(const Chain& chain, const Node& node) const {
    if (precision_ != Precision::bfloat16) return true;
    const auto width = [&](ValueId value) { return width_of(graph_.types[value].shape, chain.rows); };
    std::int64_t together = 0;
    for (const ValueId value : node.inputs) together += width(value);
    for (const ValueId value : node.outputs) together += width(value);
    std::int64_t apart = 0;
    for (const auto member : chain.members) {
      const std::optional<RowForm> form = row_form_of(*member, graph_.types, chain.rows);
      if (form && form->role == RowForm::Role::product) apart += width(member->inputs[0]) + width(member->outputs[0]);
      if (form && form->role == RowForm::Role::concatenate) apart += 2 * width(member->outputs[0]);
      if (form && form->role == RowForm::Role::weight_gradient)
        apart += width(member->inputs[0]) + width(member->inputs[1]);
    }
    return 2 * apart >= 3 * together;
  }

  /// The node that does the members' work, if they fit the device and gain by it.
  [[nodiscard]] std::optional<Node> joined_node(const Chain& chain) const {
    Builder builder;
    Node node{.layer = chain.members[0]->layer};
    Values inputs;
    std::map<ValueId, Value> inside;
    std::map<ValueId, std::size_t> inner_uses;
    const auto value_of = [&](ValueId id) {
      ++inner_uses[id];
      Value& value = inside[id];
      if (value) return value;
      const auto producer = producers_.find(id);
      if (producer != producers_.end() && operator_of<ops::Constant>(*producer->second) != nullptr)
        return value = builder.apply(producer->second->op, {})[0];
      node.inputs.push_back(id);
      return value = inputs.emplace_back(builder.input(graph_.types[id]));
    };
    for (const auto member : chain.members) {
      Values operands;
      std::ranges::transform(member->inputs, std::back_inserter(operands), value_of);
      builder.set_layer(member->layer);
      inside[member->outputs[0]] = builder.apply(member->op, operands)[0];
    }
    Values outputs;
    for (const auto member : chain.members) {
      const ValueId id = member->outputs[0];
      if (inner_uses[id] == uses_[id]) continue;
      node.outputs.push_back(id);
      outputs.push_back(inside[id]);
    }
    if (!saves_memory(chain, node)) return std::nullopt;
    node.op = FusedRows::of(builder.finish(inputs, outputs), chain.rows, std::nullopt, traits_, precision_);
    return node.op ? std::optional(node) : std::nullopt;
  }

  /// Gives the position from which the search goes on.
  Position replace(const Chain& chain, Position first, Node node) {
    const auto mark = nodes_.insert(first, Node{});
    for (const ValueId input : node.inputs) ++uses_[input];
    nodes_.insert(chain.end, std::move(node));
    for (const auto follower : chain.followers) nodes_.splice(chain.end, nodes_, follower);
    for (const auto member : chain.members) {
      for (const ValueId input : member->inputs) --uses_[input];
      producers_.erase(member->outputs[0]);
      nodes_.erase(member);
    }
    return nodes_.erase(mark);
  }

  /// The longest chain from `first` that fits, with the gradients of its weights if the registers can hold those.
  std::optional<Position> fuse_from(Position first) {
    constexpr std::int64_t most_products = 32;
    const std::optional<Extent> rows = rows_of_product(*first, graph_.types);
    if (!rows || (rows->is_fixed() && rows->factor < fewest_chained_rows(traits_)) || !narrow_form(*first, *rows))
      return std::nullopt;
    for (Limits limits{most_products, true};; limits.takes_gradients = !limits.takes_gradients) {
      Chain chain = grow(first, *rows, limits);
      if (chain.depth < 2) return std::nullopt;
      drop_reshapes(chain);
      std::set<const Node*> taken;
      for (const auto member : chain.members) taken.insert(&*member);
      for (const auto member : std::exchange(chain.members, {})) add_with_sources(member, *rows, taken, chain.members);
      if (std::optional<Node> node = joined_node(chain)) return replace(chain, first, std::move(*node));
      if (!limits.takes_gradients) limits.products = chain.products * 2 / 3;
    }
  }

  const Graph& graph_;
  const Driver::Traits& traits_;
  Precision precision_;
  std::int64_t widest_;
  std::list<Node> nodes_;
  std::vector<std::size_t> uses_;
  std::map<ValueId, Position> producers_;  ///< Of the first output of each node that no chain has taken.
};

}  // namespace

Graph fuse_chains(const Graph& graph, const Driver::Traits& traits, Precision precision) {
  return ChainFinder(graph, traits, precision).fused();
}

}  // namespace neurtran::gpu
