// NumPy's indexing by arrays, which all of ONNX's gathers and scatters are forms of.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "graph/builder.hpp"
#include "nn/layers/axis_indices.hpp"

namespace neurtran {

class LayerContext;

/// The indices for one axis of some data.
struct Coordinate {
  /// The numbers from 0 along one axis of `shape`.
  static Coordinate counting(Builder& builder, const Shape& shape, std::size_t axis);

  Value indices;  ///< These are int64. They have the rank of the selection's shape, and broadcast to it.
  std::optional<std::size_t> counts_along = std::nullopt;  ///< The axis along which they are 0, 1, 2 and so on.
};

/// The entries `data[i, j, ...]`, with a coordinate for each of the first axes of the data. They have the axes of
/// `shape`, and then the other axes of the data.
///
/// A coordinate that counts through its whole axis moves nothing. So the samples stay apart where an exporter has
/// numbered them, and indices that are the same for a whole row move it in one piece.
class Selection {
 public:
  Selection(const LayerContext& context, Value data, std::vector<Coordinate> coordinates, Shape shape);

  [[nodiscard]] Shape shape_of_entries() const { return join(shape_, axes_of(data_.shape(), coordinates_.size())); }

  [[nodiscard]] Value gathered() const;

  /// The data, with `entries` put in.
  [[nodiscard]] Value scattered(Value entries, ScatterReduction reduction) const;

 private:
  struct Arrangement;

  void find_counting(const LayerContext& context, std::size_t axis);
  [[nodiscard]] std::optional<std::size_t> independent_axis() const;
  [[nodiscard]] AxisIndices places_on(std::size_t axis) const;
  [[nodiscard]] Selection narrowed(std::size_t axis) const;
  [[nodiscard]] Arrangement arranged() const;

  Value data_;
  std::vector<Coordinate> coordinates_;  ///< Only those that count through their whole axis have `counts_along`.
  Shape shape_;
};

/// The selection of ONNX's GatherElements, whose `indices` have the rank of the data and point along one axis.
Selection elements_along(const LayerContext& context, Value data, std::size_t axis, Value indices);

}  // namespace neurtran
