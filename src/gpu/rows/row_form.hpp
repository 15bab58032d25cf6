// Nodes that treat each row of their arrays on its own, as the layers of an MLP treat each sample. An array is seen as
// a matrix with a given number of rows, whatever its shape.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "graph/operator.hpp"

namespace neurtran::gpu {

struct RowForm {
  enum class Role : std::uint8_t {
    reshape,
    broadcast,
    slice,        ///< Of columns.
    concatenate,  ///< Along the columns.
    formula,
    product,          ///< A dense layer, or the transpose of one.
    weight_gradient,  ///< That of a dense layer, which adds up the rows.
    sum,              ///< Of the rows, or of all the elements.
  };

  /// What the elements of an operand differ by. Weights and scalars have no rows.
  struct Use {
    bool has_rows = true;
    bool has_columns = true;
  };

  [[nodiscard]] bool joins_rows() const { return role == Role::weight_gradient || role == Role::sum; }

  Role role;
  std::vector<Use> operands;
};

/// The columns of an array that has so many rows. It is 0 if the array does not divide so.
std::int64_t width_of(const Shape& shape, Extent rows);

/// The rows of a `product`, if the node is one.
std::optional<Extent> rows_of_product(const Node& node, std::span<const TensorType> types);

/// For a node of a graph that `fuse` has made.
std::optional<RowForm> row_form_of(const Node& node, std::span<const TensorType> types, Extent rows);

}  // namespace neurtran::gpu
