#pragma once

#include <cstdint>
#include <memory>

#include "base/random.hpp"
#include "base/range.hpp"
#include "distributed/ranks.hpp"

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
  [[nodiscard]] std::int64_t position_of(std::int64_t place) const;
  [[nodiscard]] std::int64_t sample_at(std::int64_t place) const;

  /// The positions, or places, of the window that holds `position`.
  [[nodiscard]] Range window_of(std::int64_t position) const;

  Range samples;  ///< Of all the ranks.
  Grouping grouping;
  bool is_shuffled = false;
  RandomStream random{0, RandomStream::Use::shuffling, 0};
};

/// Tells which ranks hold the samples of a batch.
struct Holders {
  struct Run {
    int rank;
    std::int64_t count;
  };

  /// The rank that holds the first of these places of the batch, and how many in a row it is known to hold.
  [[nodiscard]] Run at(Range places) const;

  Order order;
  std::int64_t first_position = 0;
  std::shared_ptr<const Ranks::Census> census;
};

}  // namespace neurtran
