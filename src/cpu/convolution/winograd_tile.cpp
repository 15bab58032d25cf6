#include "cpu/convolution/winograd_tile.hpp"

#include <algorithm>

#include "base/memory.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/convolution/winograd_tile.cpp"
#include <hwy/foreach_target.h>

#include "cpu/product/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

constexpr double near = winograd_points[1];
constexpr double far = winograd_points[3];

template <class D>
HWY_INLINE hn::Vec<D> constant(D d, double value) {
  return hn::Set(d, static_cast<hn::TFromD<D>>(value));
}

/// Along one axis. Each result takes its coefficients from the polynomial whose roots are the other finite points.
template <class D>
HWY_INLINE void spread(D d, const hn::Vec<D>* x, hn::TFromD<D>* to, std::int64_t pitch) {
  const auto near_squared = constant(d, near * near);
  const auto far_squared = constant(d, far * far);
  const auto near_even = hn::NegMulAdd(far_squared, x[2], x[4]);
  const auto near_odd = hn::NegMulAdd(far_squared, x[1], x[3]);
  const auto far_even = hn::NegMulAdd(near_squared, x[2], x[4]);
  const auto far_odd = hn::NegMulAdd(near_squared, x[1], x[3]);
  hn::StoreU(hn::NegMulAdd(near_squared, hn::NegMulAdd(far_squared, x[0], x[2]), near_even), d, to);
  hn::StoreU(hn::MulAdd(constant(d, near), near_odd, near_even), d, to + pitch);
  hn::StoreU(hn::NegMulAdd(constant(d, near), near_odd, near_even), d, to + 2 * pitch);
  hn::StoreU(hn::MulAdd(constant(d, far), far_odd, far_even), d, to + 3 * pitch);
  hn::StoreU(hn::NegMulAdd(constant(d, far), far_odd, far_even), d, to + 4 * pitch);
  hn::StoreU(hn::NegMulAdd(near_squared, near_odd, hn::NegMulAdd(far_squared, x[3], x[5])), d, to + 5 * pitch);
}

/// Along one axis. Output `i` weighs each point by its `i`-th power, and the last also takes the one at infinity.
template <std::size_t outputs, class D>
HWY_INLINE void gather(D d, const hn::TFromD<D>* from, std::int64_t pitch, hn::Vec<D>* y) {
  hn::Vec<D> x[tile_side];
#pragma GCC unroll 8
  for (int i = 0; i < tile_side; ++i) x[i] = hn::LoadU(d, from + i * pitch);
  const auto near_even = hn::Add(x[1], x[2]);
  const auto near_odd = hn::Sub(x[1], x[2]);
  const auto far_even = hn::Add(x[3], x[4]);
  const auto far_odd = hn::Sub(x[3], x[4]);
  y[0] = hn::Add(hn::Add(near_even, far_even), x[0]);
  if constexpr (outputs == 2) {
    y[1] = hn::MulAdd(constant(d, near), near_odd, hn::MulAdd(constant(d, far), far_odd, x[5]));
  } else {
    y[1] = hn::MulAdd(constant(d, near), near_odd, hn::Mul(constant(d, far), far_odd));
    y[2] = hn::MulAdd(constant(d, near * near), near_even, hn::Mul(constant(d, far * far), far_even));
    y[3] =
        hn::MulAdd(constant(d, near * near * near), near_odd, hn::MulAdd(constant(d, far * far * far), far_odd, x[5]));
  }
}

// In both transforms, the last vector of channels overlaps the one before it.
template <class T>
TileTransforms::Energy transform_input(const TilePixels<const void*>& pixels, std::int64_t channels, void* to,
                                       std::int64_t pitch) {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  constexpr std::int64_t lanes = lanes_of<D>;
  const D d;
  V total = hn::Zero(d);
  V central[4] = {total, total, total, total};
  for (std::int64_t next = 0; next < channels; next += lanes) {
    const std::int64_t channel = std::min(next, channels - lanes);
    HWY_ALIGN T columns[tile_pixels * lanes];
    V x[tile_side];
#pragma GCC unroll 8
    for (std::size_t row = 0; row < tile_side; ++row) {
      V squares = hn::Zero(d);
#pragma GCC unroll 8
      for (std::size_t i = 0; i < tile_side; ++i) {
        x[i] = hn::LoadU(d, static_cast<const T*>(pixels[row * tile_side + i]) + channel);
        V& sum = row / 2 == 1 && i / 2 == 1 ? central[row % 2 * 2 + i % 2] : squares;
        sum = hn::MulAdd(x[i], x[i], sum);
      }
#pragma GCC unroll 2
      for (std::size_t i = tile_side - 2; i < tile_side; ++i)  // The next tile reads two more columns, or four.
        prefetch<Cache::second>(static_cast<const T*>(pixels[row * tile_side + i]), channel + 2 * channels);
      total = hn::Add(total, squares);
      spread(d, x, columns + row * lanes, tile_side * lanes);
    }
#pragma GCC unroll 1
    for (std::int64_t column = 0; column < tile_side; ++column) {
#pragma GCC unroll 8
      for (int i = 0; i < tile_side; ++i) {
        x[i] = hn::Load(d, columns + (column * tile_side + i) * lanes);
        // The points are more streams than the hardware follows.
        prefetch(static_cast<T*>(to),
                 (column * tile_side + i) * pitch + channel + cache_line / std::int64_t{sizeof(T)});
      }
      spread(d, x, static_cast<T*>(to) + column * tile_side * pitch + channel, pitch);
    }
  }
  TileTransforms::Energy energy{hn::GetLane(hn::SumOfLanes(d, total)), {}};
#pragma GCC unroll 4
  for (std::size_t i = 0; i < energy.central.size(); ++i) {
    energy.central[i] = hn::GetLane(hn::SumOfLanes(d, central[i]));
    energy.total += energy.central[i];
  }
  return energy;
}

template <class T, std::size_t outputs>
void transform_output(const void* from, std::int64_t pitch, std::int64_t channels, const void* bias, bool rectify,
                      const TilePixels<void*>& pixels) {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  constexpr std::int64_t lanes = lanes_of<D>;
  const D d;
  for (std::int64_t next = 0; next < channels; next += lanes) {
    const std::int64_t channel = std::min(next, channels - lanes);
    HWY_ALIGN T rows[outputs * tile_side * lanes];
    V y[outputs];
#pragma GCC unroll 1
    for (std::int64_t column = 0; column < tile_side; ++column) {
      gather<outputs>(d, static_cast<const T*>(from) + column * tile_side * pitch + channel, pitch, y);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < outputs; ++i) hn::Store(y[i], d, rows + i * tile_side * lanes + column * lanes);
    }
    const V addend = load_bias(d, bias, channel, lanes);
#pragma GCC unroll 4
    for (std::size_t row = 0; row < outputs; ++row) {
      gather<outputs>(d, rows + row * tile_side * lanes, lanes, y);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < outputs; ++i) {
        const V sum = hn::Add(y[i], addend);
        hn::StoreU(rectify ? relu(d, sum) : sum, d, static_cast<T*>(pixels[row * outputs + i]) + channel);
      }
    }
  }
}

template <class T>
TileTransforms transforms(std::int64_t outputs) {
  return {transform_input<T>, outputs == 2 ? transform_output<T, 2> : transform_output<T, 4>};
}

TileTransforms choose_transforms(DataType type, std::int64_t outputs) {
  return type == DataType::float32 ? transforms<float>(outputs) : transforms<double>(outputs);
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose_transforms);
TileTransforms tile_transforms(DataType type, std::int64_t outputs) {
  return HWY_DYNAMIC_DISPATCH(choose_transforms)(type, outputs);
}

}  // namespace neurtran::cpu
#endif
