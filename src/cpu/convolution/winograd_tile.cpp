#include "cpu/convolution/winograd_tile.hpp"

#include <algorithm>
#include <limits>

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

/// The transpose of `gather`.
template <std::size_t outputs, class D>
HWY_INLINE void scatter(D d, const hn::Vec<D>* y, hn::TFromD<D>* to, std::int64_t pitch) {
  hn::StoreU(y[0], d, to);
#pragma GCC unroll 2
  for (std::size_t i = 1; i < winograd_points.size(); i += 2) {
    const auto point = constant(d, winograd_points[i]);
    const auto even = outputs == 2 ? y[0] : hn::MulAdd(hn::Mul(point, point), y[outputs - 2], y[0]);
    const auto odd = outputs == 2 ? y[1] : hn::MulAdd(hn::Mul(point, point), y[outputs - 1], y[1]);
    hn::StoreU(hn::MulAdd(point, odd, even), d, to + static_cast<std::int64_t>(i) * pitch);
    hn::StoreU(hn::NegMulAdd(point, odd, even), d, to + static_cast<std::int64_t>(i + 1) * pitch);
  }
  hn::StoreU(y[outputs - 1], d, to + (tile_side - 1) * pitch);
}

template <class D, std::size_t count>
HWY_INLINE TileTransforms::Energy energy_of(D d, hn::Vec<D> total, const hn::Vec<D> (&central)[count],
                                            const std::array<bool, count>& is_padding) {
  auto least = hn::Set(d, std::numeric_limits<hn::TFromD<D>>::infinity());
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) {
    total = hn::Add(total, central[i]);
    if (!is_padding[i]) least = hn::Min(least, hn::SumOfLanes(d, central[i]));
  }
  return {hn::GetLane(hn::SumOfLanes(d, total)), hn::GetLane(least)};
}

// In the transforms of pixels, the last vector of channels overlaps the one before it.
template <class T>
TileTransforms::Energy transform_line(const TilePixels<const void*>& pixels, const void* zeros, std::int64_t channels,
                                      std::int64_t /*ahead*/, void* to, std::int64_t pitch) {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  const D d;
  V total = hn::Zero(d);
  V central[2] = {total, total};
  for (std::int64_t next = 0; next < channels; next += lanes_of<D>) {
    const std::int64_t channel = std::min(next, channels - lanes_of<D>);
    V x[tile_side];
    V squares = hn::Zero(d);
#pragma GCC unroll 8
    for (std::size_t i = 0; i < tile_side; ++i) {
      x[i] = hn::LoadU(d, static_cast<const T*>(pixels[i]) + channel);
      V& sum = i / 2 == 1 ? central[i % 2] : squares;
      sum = hn::MulAdd(x[i], x[i], sum);
    }
    total = hn::Add(total, squares);
    spread(d, x, static_cast<T*>(to) + channel, pitch);
  }
  return energy_of(d, total, central, {pixels[2] == zeros, pixels[3] == zeros});
}

template <class T>
TileTransforms::Energy transform_square(const TilePixels<const void*>& pixels, const void* zeros, std::int64_t channels,
                                        std::int64_t ahead, void* to, std::int64_t pitch) {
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
#pragma GCC unroll 4
      for (std::size_t i = 2; i < tile_side; ++i)  // An earlier tile has read the first two columns.
        prefetch<Cache::second>(static_cast<const T*>(pixels[row * tile_side + i]), channel + ahead);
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
  return energy_of(d, total, central,
                   {pixels[14] == zeros, pixels[15] == zeros, pixels[20] == zeros, pixels[21] == zeros});
}

template <class T, int axes, std::size_t outputs>
void transform_output(const void* from, std::int64_t pitch, std::int64_t channels, const void* bias, bool rectify,
                      const TilePixels<void*>& pixels) {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  constexpr std::int64_t lanes = lanes_of<D>;
  const D d;
  for (std::int64_t next = 0; next < channels; next += lanes) {
    const std::int64_t channel = std::max<std::int64_t>(0, std::min(next, channels - lanes));
    const std::int64_t count = channels - channel;
    const T* const points = static_cast<const T*>(from) + channel;
    HWY_ALIGN T rows[outputs * tile_side * lanes];
    V y[outputs];
#pragma GCC unroll 1
    for (std::int64_t column = 0; column < tile_side && axes == 2; ++column) {
      gather<outputs>(d, points + column * tile_side * pitch, pitch, y);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < outputs; ++i) hn::Store(y[i], d, rows + i * tile_side * lanes + column * lanes);
    }
    const V addend = load_bias(d, bias, channel, count);
#pragma GCC unroll 4
    for (std::size_t row = 0; row < (axes == 2 ? outputs : 1); ++row) {
      gather<outputs>(d, axes == 2 ? rows + row * tile_side * lanes : points, axes == 2 ? lanes : pitch, y);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < outputs; ++i) {
        const V sum = hn::Add(y[i], addend);
        store_up_to(rectify ? relu(d, sum) : sum, d, static_cast<T*>(pixels[row * outputs + i]) + channel, count);
      }
    }
  }
}

template <class T, int axes, std::size_t outputs>
void transform_output_gradient(const TilePixels<void*>& pixels, std::int64_t channels, void* to, std::int64_t pitch) {
  using D = hn::ScalableTag<T>;
  constexpr std::int64_t lanes = lanes_of<D>;
  constexpr auto column_size = static_cast<std::int64_t>(outputs) * lanes;
  const D d;
  for (std::int64_t next = 0; next < channels; next += lanes) {
    const std::int64_t channel = std::min(next, channels - lanes);
    T* const points = static_cast<T*>(to) + channel;
    HWY_ALIGN T columns[tile_side * column_size];
    hn::Vec<D> y[outputs];
#pragma GCC unroll 4
    for (std::size_t row = 0; row < (axes == 2 ? outputs : 1); ++row) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < outputs; ++i)
        y[i] = hn::LoadU(d, static_cast<T*>(pixels[row * outputs + i]) + channel);
      scatter<outputs>(d, y, axes == 2 ? columns + row * lanes : points, axes == 2 ? column_size : pitch);
    }
#pragma GCC unroll 1
    for (std::int64_t column = 0; column < tile_side && axes == 2; ++column) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < outputs; ++i) y[i] = hn::Load(d, columns + column * column_size + i * lanes);
      scatter<outputs>(d, y, points + column * tile_side * pitch, pitch);
    }
  }
}

/// The weight of each tap at each point, which is that of each point at each tap if `is_transposed`.
template <class T, std::size_t kernel, bool is_transposed>
constexpr auto tap_weights() {
  std::array<std::array<T, tile_side>, tile_side> weights{};
  for (std::size_t i = 0; i < winograd_points.size(); ++i) {
    double divisor = 1;
    for (std::size_t other = 0; other < winograd_points.size(); ++other)
      divisor *= other == i ? 1 : winograd_points[i] - winograd_points[other];
    double power = 1;
    for (std::size_t tap = 0; tap < kernel; ++tap, power *= winograd_points[i])
      (is_transposed ? weights[tap][i] : weights[i][tap]) = static_cast<T>(power / divisor);
  }
  (is_transposed ? weights[kernel - 1].back() : weights.back()[kernel - 1]) = 1;
  return weights;
}

/// Applies those weights along each axis. The result has its axes the other way round.
template <class T, int axes, std::size_t kernel, bool is_transposed>
void transform_weights(const void* source, std::int64_t source_pitch, void* target, std::int64_t target_pitch,
                       std::int64_t count) {
  using D = hn::ScalableTag<T>;
  static constexpr auto weights = tap_weights<T, kernel, is_transposed>();
  constexpr std::size_t before = is_transposed ? tile_side : kernel;
  constexpr std::size_t after = is_transposed ? kernel : tile_side;
  const D d;
  const auto combined = [&](const hn::Vec<D>* terms, std::size_t which) HWY_ATTR __attribute__((always_inline)) {
    auto sum = hn::Mul(hn::Set(d, weights[which][0]), terms[0]);
#pragma GCC unroll 8
    for (std::size_t i = 1; i < before; ++i) sum = hn::MulAdd(hn::Set(d, weights[which][i]), terms[i], sum);
    return sum;
  };
  for (std::int64_t at = 0; at < count; at += lanes_of<D>) {
    const T* from = static_cast<const T*>(source) + at;
    hn::Vec<D> half[after][before];
#pragma GCC unroll 1
    for (std::size_t line = 0; line < (axes == 2 ? before : 1); ++line) {
      hn::Vec<D> terms[before];
      for (auto& term : terms) term = load_up_to(d, std::exchange(from, from + source_pitch), count - at);
      for (std::size_t i = 0; i < after; ++i) half[i][line] = combined(terms, i);
    }
    T* to = static_cast<T*>(target) + at;
#pragma GCC unroll 1
    for (std::size_t line = 0; line < after; ++line) {
      for (std::size_t i = 0; i < (axes == 2 ? after : 1); ++i, to += target_pitch) {
        const auto sum = axes == 2 ? combined(half[line], i) : half[line][0];
        store_up_to(is_transposed ? hn::Add(sum, load_up_to(d, to, count - at)) : sum, d, to, count - at);
      }
    }
  }
}

template <class T, int axes, std::size_t kernel>
constexpr TileTransforms transforms{
    axes == 2 ? transform_square<T> : transform_line<T>, transform_output<T, axes, tile_side + 1 - kernel>,
    transform_output_gradient<T, axes, tile_side + 1 - kernel>, transform_weights<T, axes, kernel, false>,
    transform_weights<T, axes, kernel, true>};

template <class T>
TileTransforms transforms_for(std::int64_t axes, std::int64_t kernel) {
  if (axes == 1) return kernel == 3 ? transforms<T, 1, 3> : transforms<T, 1, 5>;
  return kernel == 3 ? transforms<T, 2, 3> : transforms<T, 2, 5>;
}

TileTransforms choose_transforms(DataType type, std::int64_t axes, std::int64_t kernel) {
  return type == DataType::float32 ? transforms_for<float>(axes, kernel) : transforms_for<double>(axes, kernel);
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose_transforms);
TileTransforms tile_transforms(DataType type, std::int64_t axes, std::int64_t kernel) {
  return HWY_DYNAMIC_DISPATCH(choose_transforms)(type, axes, kernel);
}

}  // namespace neurtran::cpu
#endif
