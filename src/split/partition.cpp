#include "split/partition.hpp"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"
#include "split/gradient_tiles.hpp"
#include "split/held_parts.hpp"

namespace neurtran {
namespace {

/// A pass from the outputs finds what each rank needs of each value, and a pass from the inputs computes this rank's.
class Partitioner {
 public:
  Partitioner(const Graph& graph, const Decomposition& decomposition, std::span<const FieldPlace> inputs)
      : graph_(graph),
        decomposition_(decomposition),
        rank_(decomposition.ranks().rank()),
        field_(graph, inputs),
        localities_(field_.localities),
        axes_(field_.axes),
        inputs_(inputs),
        values_(graph.types.size()),
        tasks_(graph.nodes.size()),
        exchanges_(builder_, decomposition),
        parts_(field_, builder_, exchanges_) {
    for (std::size_t index = 0; const Node& node : graph.nodes) {
      double before = 0;
      for (const ValueId input : node.inputs) before = std::max(before, values_[input].work);
      for (const ValueId output : node.outputs)
        values_[output].work = axes_[output].empty() ? 0 : before + field_.work_of(index);
      ++index;
    }
  }

  Graph run(std::span<const FieldPlace> places) {
    std::vector<FieldAxes> wanted;
    for (std::size_t i = 0; i < graph_.outputs.size(); ++i) {
      wanted.push_back(field_axes_at(graph_.types[graph_.outputs[i]].shape, places[i]));
      for (int rank = 0; rank < ranks(); ++rank) need(graph_.outputs[i], rank, owned(wanted[i], rank));
    }
    for (std::size_t i = graph_.nodes.size(); i-- > 0;) plan(i);

    Values inputs;
    for (std::size_t i = 0; i < graph_.inputs.size(); ++i) {
      const ValueId value = graph_.inputs[i];
      inputs.push_back(
          builder_.input({graph_.types[value].type, decomposition_.own_shape(graph_.types[value].shape, inputs_[i])}));
      if (const std::optional<Region> own = owned(axes_[value], rank_)) parts_.hold(value, *own, inputs[i]);
      if (!axes_[value].empty()) exchange(value);
    }
    for (std::size_t i = 0; i < graph_.nodes.size(); ++i) compute(i);
    Values outputs;
    for (std::size_t i = 0; i < graph_.outputs.size(); ++i) {
      const TensorType& type = graph_.types[graph_.outputs[i]];
      const Value own = parts_.get(graph_.outputs[i], owned(wanted[i], rank_));
      outputs.push_back(own ? own : filled(type.type, decomposition_.own_shape(type.shape, places[i]), 0));
    }
    return builder_.finish(inputs, joined(outputs, {exchanges_.finish()}));
  }

 private:
  using Needs = std::vector<std::vector<Region>>;  ///< By rank.

  struct State {
    Needs needs;
    double work = 0;  ///< Of the whole value, from the field's inputs on.
  };

  /// How the ranks compute a node.
  enum class Way : std::uint8_t {
    not_at_all,
    as_needed,  ///< Each computes all that it needs, also beyond its box.
    exchanged,  ///< Each computes its box, and fetches the rest.
    reduced,    ///< Each reduces its box of the operand, and all join their results.
    in_tiles,
  };

  struct Task {
    Way way = Way::not_at_all;
    std::vector<Region> regions;  ///< This rank's.
  };

  [[nodiscard]] int ranks() const { return decomposition_.ranks().size(); }
  [[nodiscard]] bool is_split(ValueId value) const { return axes_[value].size() == decomposition_.long_axes(); }
  [[nodiscard]] std::optional<Region> owned(const FieldAxes& axes, int rank) const {
    return region_of(axes, owned_box(axes, decomposition_, rank));
  }

  Value filled(DataType type, const Shape& shape, double number) {
    return ops::broadcast(ops::constant(builder_, type, number), 0, shape);
  }

  void need(ValueId value, int rank, const std::optional<Region>& region) {
    if (!region) return;
    State& state = values_[value];
    state.needs.resize(static_cast<std::size_t>(ranks()));
    std::vector<Region>& regions = state.needs[static_cast<std::size_t>(rank)];
    if (std::ranges::count(regions, *region) == 0) regions.push_back(*region);
  }

  [[nodiscard]] std::optional<GradientTiles> tiles_of(const Node& node) const {
    if (node.inputs.size() != 2) return std::nullopt;
    return GradientTiles::of(graph_, node, {axes_[node.inputs[0]], axes_[node.inputs[1]]}, decomposition_);
  }

  /// Whether it is a long sum or maximum over all the axes of the field.
  [[nodiscard]] bool reduces_field(const Node& node) const {
    if (node.inputs.size() != 1 || !is_split(node.inputs[0])) return false;
    const TensorType& type = graph_.types[node.inputs[0]];
    const auto covers = [&](std::size_t first, std::size_t last) {
      const FieldAxes& axes = axes_[node.inputs[0]];
      return axes.front().axis >= first && axes.back().axis < last &&
             is_exact_sum(type.type, product(type.shape, first, last));
    };
    if (const auto* const sum = operator_of<ops::Sum>(node)) return covers(sum->first, sum->last);
    const auto* const pool = operator_of<ops::Pool>(node);
    return pool != nullptr && node.outputs.size() == 2 && values_[node.outputs[1]].needs.empty() &&
           pool->rule.placement.size() == 1 && pool->rule.placement[0].is_global() &&
           covers(pool->first_axis, pool->first_axis + 1);
  }

  /// Whether fetching the halos of a result costs the slowest rank less than computing them from the inputs. What only
  /// moves elements is never fetched, since its operand will do.
  [[nodiscard]] bool pays_to_exchange(std::size_t index, const Needs& needs) const {
    const Node& node = graph_.nodes[index];
    const ValueId result = node.outputs[0];
    const bool computes = operator_of<ops::Elementwise>(node) != nullptr ||
                          operator_of<ops::Convolution>(node) != nullptr || operator_of<ops::Pool>(node) != nullptr ||
                          operator_of<ops::Sum>(node) != nullptr;
    const auto is_local = [&](const FieldAxis& axis) { return localities_[index].is_local(axis.axis); };
    if (!computes || !is_split(result) || !std::ranges::all_of(axes_[result], is_local)) return false;
    double foreign = 0;
    double copied = 0;
    for (int rank = 0; rank < ranks(); ++rank) {
      double all = 0;
      for (const Region& region : needs[static_cast<std::size_t>(rank)]) all += region.fraction();
      const std::optional<Region> own = owned(axes_[result], rank);
      foreign = std::max(foreign, all - (own ? own->fraction() : 0));
      copied = std::max(copied, all);
    }
    return foreign * values_[result].work >
           work_per_exchange + (foreign * work_per_sent_element + 2 * copied) * field_.elements_in(result);
  }

  [[nodiscard]] Needs computable_needs(std::size_t index) const {
    Needs needs(static_cast<std::size_t>(ranks()));
    for (const ValueId output : graph_.nodes[index].outputs) {
      for (std::size_t rank = 0; rank < values_[output].needs.size(); ++rank) {
        for (const Region& region : values_[output].needs[rank])
          add_region(needs[rank], localities_[index].computable(region));
      }
    }
    return needs;
  }

  void plan(std::size_t index) {
    const Node& node = graph_.nodes[index];
    Task& task = tasks_[index];
    if (std::ranges::all_of(node.outputs, [&](ValueId output) { return values_[output].needs.empty(); })) return;
    Needs needs = computable_needs(index);
    const std::optional<GradientTiles> tiles = tiles_of(node);
    task.way = tiles                            ? Way::in_tiles
               : reduces_field(node)            ? Way::reduced
               : pays_to_exchange(index, needs) ? Way::exchanged
                                                : Way::as_needed;
    for (int rank = 0; rank < ranks(); ++rank) {
      std::vector<Region>& regions = needs[static_cast<std::size_t>(rank)];
      if (task.way != Way::as_needed) regions.clear();
      if (const auto own = owned(axes_[node.outputs[0]], rank); own && task.way == Way::exchanged)
        regions = {localities_[index].computable(*own)};
      for (std::size_t operand = 0; operand < node.inputs.size(); ++operand) {
        const ValueId input = node.inputs[operand];
        if (tiles) need(input, rank, tiles->reads(operand, rank));
        if (task.way == Way::reduced) need(input, rank, owned(axes_[input], rank));
        for (const Region& region : regions) need(input, rank, field_.reads(index, region, operand));
      }
    }
    task.regions = std::move(needs[static_cast<std::size_t>(rank_)]);
    for (const ValueId output : node.outputs) {
      if (task.way != Way::exchanged) values_[output].needs = {};
    }
  }

  /// Fetches whatever a rank needs of a value beyond its box.
  void exchange(ValueId value) {
    const FieldAxes& axes = axes_[value];
    const State& state = values_[value];
    std::vector<std::vector<CellBox>> wanted(state.needs.size());
    for (std::size_t rank = 0; rank < wanted.size(); ++rank) {
      const std::optional<Region> own = owned(axes, static_cast<int>(rank));
      std::vector<Region> regions;
      for (const Region& region : state.needs[rank]) {
        if (!own || !own->contains(region))
          add_region(regions, region_of(axes, box_around(axes, region)).value_or(Region()));
      }
      for (const Region& region : regions) wanted[rank].push_back(box_around(axes, region));
    }
    if (std::ranges::all_of(wanted, [](const auto& boxes) { return boxes.empty(); })) return;
    parts_.post(value, owned(axes, rank_), wanted);
  }

  /// A rank without cells brings one that changes nothing.
  Value reduced(const Node& node, const decltype(SharedTerms::join)& join) {
    const ValueId input = node.inputs[0];
    const TensorType& type = graph_.types[input];
    const auto* const sum = operator_of<ops::Sum>(node);
    Value own = parts_.get(input, owned(axes_[input], rank_));
    if (!own) {
      const Region cell = region_of(axes_[input], CellBox(axes_[input].size(), Range{0, 1})).value_or(Region());
      own = filled(type.type, cell.shape_in(type.shape), sum != nullptr ? 0 : -std::numeric_limits<double>::infinity());
    }
    if (sum != nullptr)
      return shared_sum(own, sum->first, sum->last, {product(type.shape, sum->first, sum->last).factor, join});
    return join(ops::largest_along(own, operator_of<ops::Pool>(node)->first_axis), Communicator::Reduction::maximum);
  }

  void compute(std::size_t index) {
    const Node& node = graph_.nodes[index];
    const Task& task = tasks_[index];
    builder_.set_layer(node.layer);
    const auto join = [&](Value x, Communicator::Reduction reduction) { return exchanges_.reduce(x, reduction); };
    if (task.way == Way::reduced) parts_.hold(node.outputs[0], Region(), reduced(node, join));
    if (const std::optional<GradientTiles> tiles = task.way == Way::in_tiles ? tiles_of(node) : std::nullopt) {
      const Values operands{parts_.get(node.inputs[0], tiles->reads(0, rank_)),
                            parts_.get(node.inputs[1], tiles->reads(1, rank_))};
      parts_.hold(node.outputs[0], Region(), tiles->compute(builder_, operands, join));
    }
    parts_.compute(index, task.regions);
    for (const ValueId output : node.outputs) {
      if (task.way == Way::exchanged) exchange(output);
    }
  }

  const Graph& graph_;
  const Decomposition& decomposition_;
  int rank_;
  FieldGraph field_;
  const std::vector<Locality>& localities_;
  const std::vector<FieldAxes>& axes_;
  std::span<const FieldPlace> inputs_;
  std::vector<State> values_;
  std::vector<Task> tasks_;
  Builder builder_;
  Exchanges exchanges_;
  HeldParts parts_;
};

}  // namespace

Graph partition(const Graph& graph, const Decomposition& decomposition, std::span<const FieldPlace> inputs,
                std::span<const FieldPlace> outputs) {
  return Partitioner(graph, decomposition, inputs).run(outputs);
}

}  // namespace neurtran
