#include "cpu/product/product.hpp"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/product/narrow.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

/// Computes the rows from `row` on, while `rows` of them are left. Returns the first that is not done.
template <class T, int rows, int columns>
HWY_INLINE std::int64_t dots(const Product& p, std::int64_t row) {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  const D d;
  const T* b[columns];
  for (int n = 0; n < columns; ++n) b[n] = static_cast<const T*>(p.b) + n * p.b_panel;

  for (; row + rows <= p.rows; row += rows) {
    V sums[rows][columns];
    const T* a[rows];
#pragma GCC unroll 8
    for (int m = 0; m < rows; ++m) {
      a[m] = static_cast<const T*>(p.a) + p.a_rows[row + m];
#pragma GCC unroll 8
      for (int n = 0; n < columns; ++n) sums[m][n] = hn::Zero(d);
    }
    for (const Segment& segment : p.segments) {
      const auto add = [&](std::int64_t k, std::int64_t count) HWY_ATTR __attribute__((always_inline)) {
        V factors[rows];
#pragma GCC unroll 8
        for (int m = 0; m < rows; ++m) factors[m] = load_up_to(d, a[m] + segment.a + k, count);
#pragma GCC unroll 8
        for (int n = 0; n < columns; ++n) {
          const V weights = load_up_to(d, b[n] + segment.b + k, count);
#pragma GCC unroll 8
          for (int m = 0; m < rows; ++m) sums[m][n] = hn::MulAdd(factors[m], weights, sums[m][n]);
        }
      };
      std::int64_t k = 0;
      for (; k + lanes_of<D> <= segment.length; k += lanes_of<D>) add(k, lanes_of<D>);
      if (k < segment.length) add(k, segment.length - k);
    }
#pragma GCC unroll 8
    for (int n = 0; n < columns; ++n) {
      const V bias = hn::Set(d, p.bias == nullptr ? 0 : static_cast<const T*>(p.bias)[n]);
#pragma GCC unroll 8
      for (int m = 0; m < rows; ++m) {
        const V sum = hn::Add(hn::SumOfLanes(d, sums[m][n]), bias);
        static_cast<T*>(p.c)[p.c_rows[row + m] + n] = hn::GetLane(p.relu ? relu(d, sum) : sum);
      }
    }
  }
  return row;
}

template <class T, int columns>
void dots_of_row(const void* a, const void* b, const void* bias, void* c, std::int64_t depth, bool rectify) {
  const std::int64_t start = 0;
  const Segment segment{0, 0, depth};
  dots<T, 1, columns>({.a = a,
                       .a_rows = &start,
                       .b = b,
                       .b_panel = depth,
                       .c = c,
                       .c_rows = &start,
                       .rows = 1,
                       .segments = {&segment, 1},
                       .bias = bias,
                       .relu = rectify},
                      0);
}

constexpr int most_columns = 4;

template <class T, int columns = most_columns>
HWY_NOINLINE void multiply(const Product& p) {
  if constexpr (columns > 1) {
    if (p.columns < columns) return multiply<T, columns - 1>(p);
  }
  constexpr int rows = columns > 2 ? 3 : 4;
  const std::int64_t done = p.rows < rows ? 0 : dots<T, rows, columns>(p, 0);
  if (done < p.rows) dots<T, 1, columns>(p, done);
}

template <class T>
std::optional<ProductKernel> kernel(std::int64_t depth, std::int64_t columns) {
  constexpr std::int64_t lanes = lanes_of<hn::ScalableTag<T>>;
  if (columns > most_columns || 2 * columns > lanes || depth < 2 * lanes) return {};
  const std::array for_row{dots_of_row<T, 1>, dots_of_row<T, 2>, dots_of_row<T, 3>, dots_of_row<T, most_columns>};
  return ProductKernel{multiply<T>, 1, 1, for_row.at(static_cast<std::size_t>(columns - 1))};
}

std::optional<ProductKernel> choose_narrow(DataType type, std::int64_t depth, std::int64_t columns) {
  return type == DataType::float32 ? kernel<float>(depth, columns) : kernel<double>(depth, columns);
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose_narrow);
std::optional<ProductKernel> narrow_kernel(DataType type, std::int64_t depth, std::int64_t columns) {
  return HWY_DYNAMIC_DISPATCH(choose_narrow)(type, depth, columns);
}

}  // namespace neurtran::cpu
#endif
