#pragma once

#include <cstdint>

#include "base/range.hpp"
#include "cpu/convolution/convolution.hpp"

namespace neurtran::cpu {

/// The terms of a sum that one word of a mask stands for.
inline constexpr std::int64_t word_terms = 64;

/// The widest strip whose sums can be kept `in_pairs`, in vectors.
inline constexpr int most_paired_vectors = 4;

/// The product of consecutive rows of A with B, one row at a time, without the terms in which A is zero. It has the
/// bits of `Product`.
///
/// B lies in strips of the shape `(depth, strip_width)`. Each is followed by a mask of its rows that hold an infinity
/// or a NaN, whose terms always count.
struct SparseRows {
  /// What depends only on the layer.
  struct Layout {
    std::int64_t depth = 0;
    std::int64_t words = 0;  ///< Of a mask.
    std::int64_t columns = 0;
    std::int64_t strip_width = 0;
    std::int64_t strip_size = 0;  ///< With its mask.
    /// The even and the odd terms are summed apart, which halves the wait for a few short sums. The bits are then not
    /// those of `Product`, so every row must go through this kernel.
    bool in_pairs = false;
  };

  const Layout& layout;
  const void* a = nullptr;
  const void* b = nullptr;
  const void* bias = nullptr;  ///< May be null.
  void* c = nullptr;
  std::int64_t rows = 0;
  Range strips{};
  bool relu = false;
  std::uint64_t* masks = nullptr;  ///< Scratch for a mask for each row.
  void* sums = nullptr;            ///< Scratch for `(rows, strip_width)`, on a cache line.
  bool has_masks = false;          ///< An earlier call has left them.
  std::int64_t first_strip = 0;    ///< The one with which B starts. It is 0 for sums in pairs.

  // These serve a C that is a part of a large matrix, and not sums in pairs.
  std::int64_t c_pitch = 0;  ///< From one row to the next, if that is not `columns`. The rows are then fetched ahead.
  bool accumulate = false;   ///< Add the sum to C, with no bias.
};

using ActivatedRow = void (*)(const SparseRows::Layout&, const ConvolutionArrays&);

struct SparseRowsKernel {
  void (*multiply)(const SparseRows&);

  /// The same for a single row, whose sums stay in registers.
  void (*multiply_row)(const SparseRows::Layout&, const ConvolutionArrays&, Range strips);

  /// Whether the first rows have so many zeros that `multiply` should be faster than a `Product`.
  bool (*pays)(const SparseRows&);

  /// Writes the mask that follows a strip.
  void (*mark)(const SparseRows::Layout&, void* strip);

  std::int64_t strip_width;

  /// `multiply_row` in pairs and an activation, for a layer of one strip. They are null where a strip is too wide.
  ActivatedRow tanh_row = nullptr;
  ActivatedRow sigmoid_row = nullptr;
};

SparseRowsKernel sparse_rows_kernel(DataType type, std::int64_t columns);

}  // namespace neurtran::cpu
