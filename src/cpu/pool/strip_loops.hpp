// Channels first, a strip of columns goes down the rows. It meets each row once, and what overlapping windows share
// stays in registers.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "cpu/lattice.hpp"
#include "cpu/pool/pool.hpp"

namespace neurtran::cpu {

/// A strip that pools along the rows too, by shuffling the lanes of each.
struct ShuffledStrip {
  static constexpr std::int64_t most_taps = 7;
  using Lanes = std::array<std::uint8_t, 32>;

  Range source;  ///< The columns that it reads.
  Range target;
  Lanes firsts{};    ///< Each column of the target gathers neighbouring lanes of the source, from this one on,
  Lanes counts{};    ///< and so many.
  Lanes divisors{};  ///< By window, along the row.
};

struct Strips {
  const void* source;  ///< The first column of the first of `source_rows`.
  void* target;        ///< The same for `target_rows`.
  Level planes;
  std::int64_t source_pitch;
  std::int64_t target_pitch;
  Range source_rows;  ///< Other rows count as padding.
  Range target_rows;
  WindowAxis window;

  /// For plain strips.
  std::int64_t columns = 0;
  Range upcoming;  ///< Forward, these elements, counted from `source`, are asked for meanwhile.

  /// The rest is for shuffled strips.
  std::span<const ShuffledStrip> shuffled;
  const double* row_divisors = nullptr;  ///< By row of windows.
  Range even_rows{0, max_elements};      ///< Those that have one divisor. There is at least one.
  std::int64_t ahead = 0;                ///< Memory is asked for so far beyond each cell,
  std::int64_t windows_ahead = 0;        ///< and unless it is zero, so far beyond each window.
};

/// Gives whether a maximum may have lost a NaN.
using StripLoop = bool (*)(const Strips& strips);

// Each gives null unless it has code for the windows along `rows`.

/// These only add up or compare rows, of at least `columns` columns.
StripLoop plain_strip_loop(const PoolJob& job, const PlacedAxis& rows, std::int64_t columns);

/// The same, always forward, for a stride of 1 and at least `tall_block` rows. So many windows are done at once.
StripLoop tall_strip_loop(const PoolJob& job, const PlacedAxis& rows, std::int64_t columns);
inline constexpr std::int64_t tall_block = 8;

/// These take AVX-512, whose vectors are wide enough for several windows and have masks for the edges. A strip reads up
/// to 16 `sources`, or forward in float32 up to 32.
StripLoop shuffled_strip_loop(const PoolJob& job, const PlacedAxis& rows, std::int64_t sources);

}  // namespace neurtran::cpu
