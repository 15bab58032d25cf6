#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "split/field_axes.hpp"
#include "split/fixed_sums.hpp"

namespace neurtran {

/// The gradient of a convolution's or a dense layer's weights on a split field. It is the exact sum of the gradients of
/// fixed tiles of the whole field, so it does not depend on the cuts. A rank computes the tiles that start in its box.
class GradientTiles {
 public:
  /// `axes` are those of the field in the node's two operands. Nothing if the node is of another kind, or if the
  /// field's axes and the window's are too many.
  static std::optional<GradientTiles> of(const Graph& graph, const Node& node, const std::array<FieldAxes, 2>& axes,
                                         const Decomposition& decomposition);

  /// What a rank reads of an operand, if anything.
  [[nodiscard]] std::optional<Region> reads(std::size_t operand, int rank) const;

  /// From this rank's regions of the operands to the gradient of the whole field.
  [[nodiscard]] Value compute(Builder& builder, const Values& operands, const decltype(SharedTerms::join)& join) const;

 private:
  struct Axis {
    PlacedAxis window;
    std::optional<FieldAxis> field;
    std::int64_t unit = 1;  ///< The windows for each cell of the field, where the rows of a dense layer hold it.
    std::int64_t tile = 1;
  };

  GradientTiles(const Graph& graph, const Node& node, const Decomposition& decomposition)
      : graph_(graph), node_(node), decomposition_(decomposition) {}

  [[nodiscard]] Range tiles_of(const Axis& axis, int rank) const;

  /// The positions that those tiles cover in an operand, of which some may lie beyond its ends.
  [[nodiscard]] Range covered(const Axis& axis, std::size_t operand, int rank) const;

  /// The shape of an operand with an axis for each of `axes_`, and a rank's region of that.
  [[nodiscard]] Shape spread_shape(std::size_t operand) const;
  [[nodiscard]] std::optional<Region> spread_region(std::size_t operand, int rank) const;

  /// From this rank's region of an operand to its tiles, on a new first axis.
  [[nodiscard]] Value in_tiles(Value x, std::size_t operand) const;

  const Graph& graph_;
  const Node& node_;
  const Decomposition& decomposition_;
  ShortList<Axis, max_spatial_rank> axes_;
  Extent rows_;  ///< What is left of the first axis.
};

}  // namespace neurtran
