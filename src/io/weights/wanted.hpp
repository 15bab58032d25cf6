// The arrays that a network wants of a file, and the names by which files know them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "nn/build/architecture.hpp"

namespace neurtran::io::weights {

/// A stretch of the elements of a file's array, and its place in an array of the network.
struct Stretch {
  Array* array;
  std::int64_t to;
  std::int64_t from;
  std::int64_t count;
};

/// One array of a file.
struct Wanted {
  enum Kind : std::uint8_t {
    weight,
    variance,   ///< It holds no negative number.
    deviation,  ///< It holds positive numbers.
    kernel,     ///< It belongs to a convolution.
    table,      ///< It belongs to an embedding. Files that transpose their matrices leave these as they are.
    constant,   ///< It may hold anything.
  };

  std::vector<std::string> names;  ///< The first is the usual one.
  Extents extents;
  std::vector<Stretch> stretches;
  Kind kind = weight;
  bool is_required = true;
  bool has_torch_axes = true;  ///< PyTorch has this array with these extents, and not transposed.
};

/// One way in which a file may hold the arrays of a layer.
using Form = std::vector<Wanted>;

/// The layer's own form comes last. Its stretches point into `stored`, which has all the network's arrays.
std::vector<Form> forms_of(const Architecture& architecture, std::size_t layer, StoredWeights& stored);

/// Fails if a layer with weights takes a flattened field with its channels last, which PyTorch has in another order.
void require_torch_flattening(const Architecture& architecture);

}  // namespace neurtran::io::weights
