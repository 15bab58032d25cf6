#include "cpu/product/product.hpp"

#include <algorithm>

#include "base/memory.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/product/product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/product/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

// A tile keeps 6 x 4 sums where there are 32 vector registers, and 6 x 2 where there are 16.
constexpr int panel_vectors = HWY_MAX_BYTES >= 64 || HWY_ARCH_ARM_A64 ? 4 : 2;

// One row has too few sums in a panel to hide the latency of a multiply-add, so it takes several panels at once.
constexpr int lone_row_vectors = 8;

// The same goes for one vector, so its tile has more rows.
constexpr int tall_rows = 8;

// CPUs do not see far enough ahead by themselves where the rows of B lie apart, or come from the last-level cache.
constexpr std::int64_t prefetched_terms = 24;

/// Computes the rows from `row` to `end_row`, `rows` at a time, of `vectors` vectors of columns from `column` on.
/// With `ragged`, the last vector of a row of B may be read only in part.
template <class T, int rows, int vectors, bool ragged>
HWY_NOINLINE void tiles(const Product& product, std::int64_t row, std::int64_t end_row, std::int64_t column) {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  constexpr std::int64_t lanes = lanes_of<D>;
  constexpr std::int64_t line = cache_line / std::int64_t{sizeof(T)};
  const D d;
  const Product p = product;  // A copy that no store can alias.
  const T* const panel = static_cast<const T*>(p.b) + column / (panel_vectors * lanes) * p.b_panel;
  const std::int64_t last = std::min(lanes, p.columns - column - (vectors - 1) * lanes);
  HWY_ALIGN T bias[vectors * lanes];
  for (int v = 0; v < vectors; ++v)
    hn::Store(load_bias(d, p.bias, column + v * lanes, v == vectors - 1 ? last : lanes), d, bias + v * lanes);

  for (; row < end_row; row += rows) {
    V sums[rows][vectors];
    const T* a[rows];
#pragma GCC unroll 8
    for (int m = 0; m < rows; ++m) {
      a[m] = static_cast<const T*>(p.a) + p.a_rows[row + m];
      const T* const c = static_cast<T*>(p.c) + p.c_rows[row + m] + column;
#pragma GCC unroll 8
      for (int v = 0; v < vectors; ++v)
        sums[m][v] = p.resumes ? load_up_to(d, c + v * lanes, v == vectors - 1 ? last : lanes) : hn::Zero(d);
    }
    if (rows > 1 && p.c_is_far) {
      const bool is_last = row + rows >= p.rows;
      const std::int64_t first = is_last ? 0 : row + rows;
      for (std::int64_t m = first; m < std::min(first + rows, p.rows); ++m) {
#pragma GCC unroll 8
        for (std::int64_t at = 0; at < vectors * lanes; at += line)
          prefetch<Cache::second>(static_cast<T*>(p.c), p.c_rows[m] + column + at + (is_last ? vectors * lanes : 0));
      }
    }

    for (const Segment& segment : p.segments) {
      std::int64_t a_at = segment.a;
      const T* b_row = panel + segment.b;
      for (std::int64_t rest = segment.length; rest > 0;) {
        std::int64_t left = rest;
        if (rows > 1 && p.prefetch != nullptr && !p.prefetch->is_done()) {
          left = std::min(left, Prefetch::terms_per_step);
          p.prefetch->step();
        }
        rest -= left;
        for (const std::int64_t end = a_at + left * p.a_step; a_at != end; a_at += p.a_step, b_row += p.b_step) {
          V b[vectors];
#pragma GCC unroll 8
          for (int v = 0; v < vectors; ++v) {
            const T* from = b_row + v / panel_vectors * p.b_panel + v % panel_vectors * lanes;
            if (rows > 1 && vectors > 1 && v * lanes % line == 0) prefetch(from, prefetched_terms * p.b_step);
            b[v] = ragged && v == vectors - 1 ? load_first(d, from, last) : hn::LoadU(d, from);
          }
#pragma GCC unroll 8
          for (int m = 0; m < rows; ++m) {
            const V factor = hn::Set(d, a[m][a_at]);
#pragma GCC unroll 8
            for (int v = 0; v < vectors; ++v) sums[m][v] = hn::MulAdd(factor, b[v], sums[m][v]);
          }
        }
      }
    }

    if (!p.accumulate) {
#pragma GCC unroll 8
      for (int m = 0; m < rows; ++m) {
#pragma GCC unroll 8
        for (int v = 0; v < vectors; ++v) sums[m][v] = hn::Add(sums[m][v], hn::Load(d, bias + v * lanes));
      }
    } else {
#pragma GCC unroll 8
      for (int m = 0; m < rows; ++m) {
        const T* const c = static_cast<T*>(p.c) + p.c_rows[row + m] + column;
#pragma GCC unroll 8
        for (int v = 0; v < vectors; ++v)
          sums[m][v] = hn::Add(sums[m][v], load_up_to(d, c + v * lanes, v == vectors - 1 ? last : lanes));
      }
    }
    if (p.relu) {
#pragma GCC unroll 8
      for (int m = 0; m < rows; ++m) {
#pragma GCC unroll 8
        for (int v = 0; v < vectors; ++v) sums[m][v] = relu(d, sums[m][v]);
      }
    }
#pragma GCC unroll 8
    for (int m = 0; m < rows; ++m) {
      T* const c = static_cast<T*>(p.c) + p.c_rows[row + m] + column;
#pragma GCC unroll 8
      for (int v = 0; v < vectors - 1; ++v) hn::StoreU(sums[m][v], d, c + v * lanes);
      if (HWY_LIKELY(last == lanes)) {
        hn::StoreU(sums[m][vectors - 1], d, c + (vectors - 1) * lanes);
      } else {
        store_up_to(sums[m][vectors - 1], d, c + (vectors - 1) * lanes, last);
      }
    }
  }
}

/// Runs the tile of `wanted_rows` by `wanted_vectors`, which are at most `rows` and `vectors`.
template <class T, int rows, int vectors>
void tiles_of(std::int64_t wanted_rows, std::int64_t wanted_vectors, bool ragged, const Product& p, std::int64_t row,
              std::int64_t end_row, std::int64_t column) {
  if constexpr (rows > 1) {
    if (wanted_rows < rows)
      return tiles_of<T, rows - 1, vectors>(wanted_rows, wanted_vectors, ragged, p, row, end_row, column);
  }
  if constexpr (vectors > 1) {
    if (wanted_vectors < vectors)
      return tiles_of<T, rows, vectors - 1>(rows, wanted_vectors, ragged, p, row, end_row, column);
  }
  (ragged ? tiles<T, rows, vectors, true> : tiles<T, rows, vectors, false>)(p, row, end_row, column);
}

template <class T>
void multiply(const Product& p) {
  constexpr std::int64_t lanes = lanes_of<hn::ScalableTag<T>>;
  constexpr std::int64_t width = panel_vectors * lanes;
  std::int64_t column = 0;
  if (p.rows == 1) {
    for (; column + lone_row_vectors * lanes <= p.columns; column += lone_row_vectors * lanes) {
      tiles<T, 1, lone_row_vectors, false>(p, 0, 1, column);
    }
  }
  for (; column < p.columns; column += width) {
    const std::int64_t columns = std::min(width, p.columns - column);
    const std::int64_t vectors = (columns + lanes - 1) / lanes;
    const bool ragged = !p.b_is_padded && columns % lanes != 0;
    std::int64_t done = 0;
    if constexpr (is_wide<hn::ScalableTag<T>>) {
      done = vectors == 1 ? p.rows / tall_rows * tall_rows : 0;
      if (done > 0) (ragged ? tiles<T, tall_rows, 1, true> : tiles<T, tall_rows, 1, false>)(p, 0, done, column);
    }
    const std::int64_t whole_rows = p.rows - (p.rows - done) % tile_rows;
    if (whole_rows > done)
      tiles_of<T, tile_rows, panel_vectors>(tile_rows, vectors, ragged, p, done, whole_rows, column);
    if (whole_rows < p.rows) {
      tiles_of<T, tile_rows, panel_vectors>(p.rows - whole_rows, vectors, ragged, p, whole_rows, p.rows, column);
    }
  }
}

template <class T>
constexpr ProductKernel kernel{multiply<T>, lanes_of<hn::ScalableTag<T>>, panel_vectors* lanes_of<hn::ScalableTag<T>>};

ProductKernel choose(DataType type) { return type == DataType::float32 ? kernel<float> : kernel<double>; }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
ProductKernel product_kernel(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

}  // namespace neurtran::cpu
#endif
