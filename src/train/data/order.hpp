#pragma once

#include <cstdint>

#include "base/random.hpp"
#include "base/range.hpp"

namespace neurtran {

/// Where `index` goes in a random permutation of `count` things. It keeps no table, so any index costs the same.
std::int64_t permuted(std::int64_t index, std::int64_t count, const RandomStream& random);

/// How samples are grouped, so that a file need not be read at random. Without a file, both are all the samples.
struct Grouping {
  std::int64_t block = 1;   ///< So many in a row are read at once.
  std::int64_t window = 1;  ///< So many, in whole blocks, are in memory at once.

  friend bool operator==(Grouping, Grouping) = default;
};

/// The order of the samples in one pass. Shuffling lays the whole blocks out at random, with a last short one behind
/// them, and then mixes the samples within each window.
struct Order {
  /// The place in the layout of the sample that comes at `position`. Both lie in the same window.
  [[nodiscard]] std::int64_t place_at(std::int64_t position) const;
  [[nodiscard]] std::int64_t sample_at(std::int64_t place) const;

  /// The positions, or places, of the window that holds `position`.
  [[nodiscard]] Range window_of(std::int64_t position) const;

  Range samples;  ///< Of all the ranks.
  Grouping grouping;
  bool is_shuffled = false;
  RandomStream random{0, RandomStream::Use::shuffling, 0};
};

}  // namespace neurtran
