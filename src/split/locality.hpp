#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/element_program.hpp"
#include "graph/operator.hpp"
#include "split/region.hpp"

namespace neurtran {

/// Which parts of its operands a node reads for a part of its results, and how it computes just that part. An operator
/// without a rule here reads everything and gives everything, which is always right.
class Locality {
 public:
  /// `producers` has the node of each value, or null.
  Locality(const Graph& graph, const Node& node, std::span<const Node* const> producers);

  /// Whether it can compute a range along an axis of its results; and whether an entry there reads other positions than
  /// its own.
  [[nodiscard]] bool is_local(std::size_t axis) const { return is_local_[axis]; }
  [[nodiscard]] bool is_shifted(std::size_t axis) const { return is_shifted_[axis]; }

  /// The local axis of the results that an axis of an operand becomes.
  [[nodiscard]] std::optional<std::size_t> result_axis(std::size_t operand, std::size_t axis) const;

  /// The window along a shifted axis, if it has one.
  [[nodiscard]] const PlacedAxis* window_on(std::size_t axis) const;
  [[nodiscard]] bool is_transposed() const { return is_transposed_; }

  /// The known positions of a gather or a scatter along a shifted axis, from 0. Otherwise they are empty.
  [[nodiscard]] const std::vector<std::int64_t>& positions() const { return positions_; }

  /// The least region of its results that it can compute and that holds `wanted`.
  [[nodiscard]] Region computable(const Region& wanted) const;

  /// What such a region reads of an operand, if anything. Along the operand's axes `narrowed`, a slice or a gather
  /// reads only what it needs even if all of its result is wanted.
  [[nodiscard]] std::optional<Region> reads(const Region& result, std::size_t operand, AxisSet narrowed) const;

  /// Computes that region, from operands that hold the regions which it reads. Those that it does not read are empty.
  [[nodiscard]] Values compute(Builder& builder, const Region& result, const Values& operands,
                               std::span<const Region> regions) const;

 private:
  void link(std::size_t operand, std::size_t axis, std::size_t of_operand);
  void link_all(std::optional<std::size_t> but = std::nullopt);
  void link_windows(const Placement& placement, std::size_t first_axis, bool is_transposed, std::size_t operands);
  void link_indexing(std::size_t axis, bool is_batched, bool is_scatter, const Node* indices);
  void link_shaping();
  void link_products();

  [[nodiscard]] const Shape& shape_of_operand(std::size_t operand) const {
    return graph_.types[node_.inputs[operand]].shape;
  }
  [[nodiscard]] Range source_of(Range result, std::size_t operand, std::size_t axis) const;
  [[nodiscard]] Values compute_windows(const Region& result, const Values& operands, const Region& source) const;
  [[nodiscard]] Value compute_indexing(const Region& result, Value x, const Region& source) const;
  [[nodiscard]] Value compute_concatenation(Builder& builder, const Region& result, const Values& operands) const;

  const Graph& graph_;
  const Node& node_;
  const Shape& shape_;
  AxisSet is_local_;
  AxisSet is_shifted_;
  std::vector<ShortList<std::optional<std::size_t>>> operand_axes_;  ///< For each operand and each axis of the results.
  const Placement* placement_ = nullptr;
  std::size_t first_axis_ = 0;  ///< Of the windows, or the axis of a slice, a concatenation, a gather or a scatter.
  bool is_transposed_ = false;
  std::vector<std::int64_t> positions_;
};

/// One for each node.
std::vector<Locality> localities_of(const Graph& graph);

/// The positions that some windows read, which may lie in the padding.
Range footprint_of(const PlacedAxis& axis, Range windows);

/// An int64 vector.
Value literal_of(Builder& builder, std::span<const std::int64_t> numbers);

}  // namespace neurtran
