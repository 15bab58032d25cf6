#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "split/exchanges.hpp"

namespace neurtran {

/// A graph on a whole field, with what is known of how its values depend on the cells.
struct FieldGraph {
  FieldGraph(const Graph& whole, std::span<const FieldPlace> inputs);

  /// What a region of a node's results reads of an operand, if anything.
  [[nodiscard]] std::optional<Region> reads(std::size_t node, const Region& result, std::size_t operand) const;

  [[nodiscard]] double elements_in(ValueId value) const {
    return static_cast<double>(product(graph.types[value].shape).factor);
  }

  /// For one sample, in the kernels' units.
  [[nodiscard]] double work_of(std::size_t node) const;

  const Graph& graph;
  std::vector<Locality> localities;  ///< By node.
  std::vector<FieldAxes> axes;       ///< By value.
};

/// What an exchange costs, in the same units: by itself, and for each element that crosses the network.
inline constexpr double work_per_exchange = 100'000;
inline constexpr double work_per_sent_element = 16;

/// The regions of a graph's values that one rank has, as values of its own graph.
///
/// While halos are under way, the nodes up to the first convolution, and the element-wise ones after it, work on the
/// rank's own cells. The convolution takes zeros for the missing ones. The rim that those have spoilt is computed again
/// once the halos are there, and patched in.
class HeldParts {
 public:
  HeldParts(const FieldGraph& field, Builder& builder, Exchanges& exchanges);

  void hold(ValueId value, const Region& region, Value part) { values_[value].held.emplace_back(region, part); }

  /// Starts to fetch what each rank wants of a value. This one has its `own` region, if any.
  void post(ValueId value, const std::optional<Region>& own, const std::vector<std::vector<CellBox>>& wanted);

  /// Computes these regions of a node's results, now or when they are asked for.
  void compute(std::size_t node, const std::vector<Region>& regions);

  /// Empty for no region.
  Value get(ValueId value, const std::optional<Region>& region) {
    return region ? find(value, *region, true) : Value();
  }

 private:
  /// What has been computed without the halos.
  struct Draft {
    Value value;
    CellBox box;
    CellBox right;  ///< The rest of `box` is spoilt.
    std::size_t wait_count;
  };

  struct Parts {
    std::vector<std::pair<Region, Value>> held;
    std::optional<Draft> draft;
    std::optional<Exchanges::Halos> halos;
    std::optional<std::size_t> node;  ///< If it is set, it computes the regions that are asked for.
  };

  [[nodiscard]] Region region_in(ValueId value, const CellBox& box) const;
  [[nodiscard]] Value held_part(ValueId value, const Region& region) const;
  Value find(ValueId value, const Region& region, bool may_patch);
  Value with_rim(ValueId value, const Draft& draft);
  Values computed(std::size_t node, const Region& region, bool may_patch);

  /// Whether it has made a draft of this region.
  bool draft(std::size_t node, const Region& region);

  /// The largest part of `box` whose operands, where they are drafts, lie in that `extent` of those. It may be empty.
  [[nodiscard]] CellBox part_within(std::size_t node, const CellBox& box, CellBox Draft::* extent) const;

  /// The draft of a value, if halos are still under way for it.
  [[nodiscard]] const Draft* pending(ValueId value) const;

  const FieldGraph& field_;
  const Graph& graph_;
  Builder& builder_;
  Exchanges& exchanges_;
  std::vector<Parts> values_;
};

}  // namespace neurtran
