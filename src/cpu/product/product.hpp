#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "cpu/product/prefetch.hpp"
#include "neurtran/view.hpp"

namespace neurtran::cpu {

/// A stretch of the summed axis, with its start in A and in B.
struct Segment {
  std::int64_t a;
  std::int64_t b;
  std::int64_t length;
};

/// The matrix product under every dense layer and convolution, forward and backward:
///
///     C[c_rows[m] + n] = sum over segments s, and k < s.length, of A[a_rows[m] + s.a + k * a_step] * B(s, k, n)
///     B(s, k, n)       = B[n / panel_width * b_panel + s.b + k * b_step + n % panel_width]
///
/// Each element is summed in that order whatever tile computes it, so its bits do not depend on its neighbours.
struct Product {
  const void* a = nullptr;
  const std::int64_t* a_rows = nullptr;
  std::int64_t a_step = 1;  ///< Not 0.

  const void* b = nullptr;
  std::int64_t b_step = 0;
  std::int64_t b_panel = 0;
  bool b_is_padded = false;  ///< Whole vectors may be read from the end of a row.

  void* c = nullptr;
  const std::int64_t* c_rows = nullptr;

  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::span<const Segment> segments;

  bool resumes = false;        ///< C holds the start of the sum, which ends with the bits that it would have in one go.
  bool accumulate = false;     ///< Add the sum to C.
  const void* bias = nullptr;  ///< One number for each column, added to the sum.
  bool relu = false;
  bool c_is_far = false;  ///< Each tile fetches the C of the next.
  Prefetch* prefetch = nullptr;
};

/// The rows of one register tile.
inline constexpr std::int64_t tile_rows = 6;

struct ProductKernel {
  void (*multiply)(const Product&);
  std::int64_t lanes;
  std::int64_t panel_width;  ///< The columns of one register tile.

  /// How many terms its whole tiles sum in a product, which sets the pace of a `Prefetch`.
  [[nodiscard]] std::int64_t terms(std::int64_t rows, std::int64_t depth, std::int64_t columns) const {
    return ceil_divide(rows, tile_rows) * depth * ceil_divide(columns, panel_width);
  }

  /// Only of the narrow kernel: `multiply` for one row and one segment, with the columns of B right after each other.
  void (*multiply_row)(const void* a, const void* b, const void* bias, void* c, std::int64_t depth,
                       bool relu) = nullptr;
};

/// The microkernel for the best instruction set of this CPU.
ProductKernel product_kernel(DataType type);

/// The one for depthwise convolutions, in which column `n` reads A `n` elements further on. B is one panel.
ProductKernel depthwise_kernel(DataType type);

/// The one for so few columns that its vectors lie along the sum, if that pays with segments of at least `depth` terms.
/// Both steps are 1, and it cannot accumulate. Its order is another one, and as fixed: by lanes, and then across them.
std::optional<ProductKernel> narrow_kernel(DataType type, std::int64_t depth, std::int64_t columns);

}  // namespace neurtran::cpu
