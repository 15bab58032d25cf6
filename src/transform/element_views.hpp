#pragma once

#include <vector>

#include "base/element_group.hpp"
#include "graph/graph.hpp"

namespace neurtran {

/// Finds the arrays behind the reshapes, slices, broadcasts and permutations of a graph, so that a loop can read them
/// where they lie.
class ElementViews {
 public:
  struct Read {
    ValueId array;
    ElementView view;

    friend bool operator==(const Read&, const Read&) = default;
  };

  explicit ElementViews(const Graph& graph);

  /// Whether a node only moves or repeats the elements of its one operand.
  static bool moves(const Node& node);

  /// The place of part `part` in an array of `whole`, which has equal parts of the shape `shape` along `axis`.
  static ElementView view_of_part(const Shape& whole, const Shape& shape, std::size_t axis, std::int64_t part);

  [[nodiscard]] const Node* producer_of(ValueId value) const { return producers_[value]; }
  [[nodiscard]] ValueId behind_reshapes(ValueId value) const { return reshaped_[value]; }

  /// The value behind all the nodes that only move elements.
  [[nodiscard]] ValueId origin_of(ValueId value) const { return origins_[value]; }

  /// How a loop over `shape` reads `value`, which lacks some of its axes.
  [[nodiscard]] Read read(ValueId value, const Shape& shape, const AxisSet& lacking = {}) const;

 private:
  /// An array, with a step for each axis of a value that lies in it.
  struct Strided {
    ValueId array;
    Shape steps;
    std::vector<Extent> offsets;
  };

  [[nodiscard]] Strided strided(ValueId value, int depth = 0) const;

  const Graph& graph_;
  std::vector<const Node*> producers_;
  std::vector<ValueId> reshaped_;
  std::vector<ValueId> origins_;
};

}  // namespace neurtran
