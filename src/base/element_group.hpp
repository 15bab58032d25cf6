#pragma once

#include <cstddef>
#include <vector>

#include "base/element_program.hpp"
#include "base/shape.hpp"

namespace neurtran {

/// Where the elements of a loop lie in an array: a slice, a broadcast or a permutation of it, or all of it in order.
struct ElementView {
  struct Level {
    Extent count;
    Extent step;  ///< It is 0 where the array repeats.

    friend bool operator==(const Level&, const Level&) = default;
  };

  [[nodiscard]] bool is_dense() const { return levels.empty(); }

  friend bool operator==(const ElementView&, const ElementView&) = default;

  ShortList<Level> levels;      ///< The innermost comes first. There are none for a whole array in order.
  std::vector<Extent> offsets;  ///< Their sum is the place of the first element.
};

/// A sum over the middle axis of `[outer, count, inner]`.
struct SumShape {
  Extent outer;
  Extent count;
  Extent inner;

  friend bool operator==(const SumShape&, const SumShape&) = default;
};

/// Element-wise functions that run as one loop, with any number of results. The slots are the loads, and then the
/// result of each instruction. The arrays are the inputs, then those that the loop stores, and then the sums.
struct ElementGroup {
  struct Load {
    std::size_t array;
    ElementView view;
  };

  /// Several may each fill a part of one array.
  struct Store {
    std::size_t slot;
    std::size_t array;
    ElementView view;
  };

  Extent size;
  std::vector<Load> loads;
  std::vector<ElementProgram::Instruction> instructions;
  std::vector<Store> stores;
  std::vector<std::size_t> summed;  ///< The slots that are added up.
  SumShape sum;
};

}  // namespace neurtran
