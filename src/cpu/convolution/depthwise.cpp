#include <algorithm>

#include "base/range.hpp"
#include "base/shape.hpp"
#include "cpu/product/product.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/convolution/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

// Each multiply-add needs a load of its own, so a tile is as many rows as hide the latency, by one vector.
constexpr int rows = 8;

/// Computes `columns` of the tile of rows from `row` on. Rows beyond the last repeat it, and are not stored.
template <class T, bool ragged>
HWY_NOINLINE void tiles(const Product& product, std::int64_t row, Range columns) {
  using D = hn::ScalableTag<T>;
  const D d;
  const Product p = product;  // A copy that no store can alias.
  const std::int64_t count = ragged ? columns.size() : lanes_of<D>;
  const T* a[rows];
  for (int m = 0; m < rows; ++m) a[m] = static_cast<const T*>(p.a) + p.a_rows[std::min(row + m, p.rows - 1)];

  for (std::int64_t column = columns.begin; column < columns.end; column += lanes_of<D>) {
    hn::Vec<D> sums[rows];
    for (auto& sum : sums) sum = hn::Zero(d);
    for (const Segment& segment : p.segments) {
      std::int64_t a_at = segment.a + column;
      std::int64_t b_at = segment.b + column;
      for (std::int64_t left = segment.length; left > 0; --left, a_at += p.a_step, b_at += p.b_step) {
        const auto b = load_up_to(d, static_cast<const T*>(p.b) + b_at, count);
#pragma GCC unroll 8
        for (int m = 0; m < rows; ++m) sums[m] = hn::MulAdd(load_up_to(d, a[m] + a_at, count), b, sums[m]);
      }
    }
#pragma GCC unroll 8
    for (int m = 0; m < rows; ++m) {
      if (row + m >= p.rows) break;
      T* const c = static_cast<T*>(p.c) + p.c_rows[row + m] + column;
      const T* const addend = p.accumulate ? c : p.bias != nullptr ? static_cast<const T*>(p.bias) + column : nullptr;
      const auto sum = addend == nullptr ? sums[m] : hn::Add(sums[m], load_up_to(d, addend, count));
      store_up_to(p.relu ? relu(d, sum) : sum, d, c, count);
    }
  }
}

template <class T>
void multiply(const Product& p) {
  const std::int64_t whole = p.columns - p.columns % lanes_of<hn::ScalableTag<T>>;
  for (std::int64_t row = 0; row < p.rows; row += rows) {
    tiles<T, false>(p, row, {0, whole});
    if (whole < p.columns) tiles<T, true>(p, row, {whole, p.columns});
  }
}

template <class T>
constexpr ProductKernel kernel{multiply<T>, lanes_of<hn::ScalableTag<T>>, max_elements};

ProductKernel choose_depthwise(DataType type) { return type == DataType::float32 ? kernel<float> : kernel<double>; }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose_depthwise);
ProductKernel depthwise_kernel(DataType type) { return HWY_DYNAMIC_DISPATCH(choose_depthwise)(type); }

}  // namespace neurtran::cpu
#endif
