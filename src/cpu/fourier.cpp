// Stockham's transform, which goes back and forth between two buffers and needs no reordering. A buffer holds a vector
// of real parts and one of imaginary parts for each position.
#include "cpu/fourier.hpp"

#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/fourier.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

template <class T>
struct ComplexVector {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr std::int64_t lanes = lanes_of<D>;

  // GCC gives a defaulted constructor no instruction set, which NEON's vectors need.
  HWY_INLINE ComplexVector() {}  // NOLINT(modernize-use-equals-default)
  HWY_INLINE ComplexVector(V x, V y) : real(x), imag(y) {}

  static HWY_INLINE ComplexVector at(const T* buffer, std::int64_t position) {
    return {hn::Load(D(), buffer + 2 * position * lanes), hn::Load(D(), buffer + (2 * position + 1) * lanes)};
  }

  HWY_INLINE void store(T* buffer, std::int64_t position) const {
    hn::Store(real, D(), buffer + 2 * position * lanes);
    hn::Store(imag, D(), buffer + (2 * position + 1) * lanes);
  }

  HWY_INLINE ComplexVector operator+(ComplexVector b) const { return {hn::Add(real, b.real), hn::Add(imag, b.imag)}; }
  HWY_INLINE ComplexVector operator-(ComplexVector b) const { return {hn::Sub(real, b.real), hn::Sub(imag, b.imag)}; }
  HWY_INLINE ComplexVector operator*(T b) const {
    return {hn::Mul(real, hn::Set(D(), b)), hn::Mul(imag, hn::Set(D(), b))};
  }

  [[nodiscard]] HWY_INLINE ComplexVector conjugate() const { return {real, hn::Neg(imag)}; }

  /// These two add and subtract `i * b`.
  [[nodiscard]] HWY_INLINE ComplexVector plus_i(ComplexVector b) const {
    return {hn::Sub(real, b.imag), hn::Add(imag, b.real)};
  }
  [[nodiscard]] HWY_INLINE ComplexVector minus_i(ComplexVector b) const {
    return {hn::Add(real, b.imag), hn::Sub(imag, b.real)};
  }

  [[nodiscard]] HWY_INLINE ComplexVector plus_times(ComplexVector b, T factor) const {
    return {hn::MulAdd(b.real, hn::Set(D(), factor), real), hn::MulAdd(b.imag, hn::Set(D(), factor), imag)};
  }

  [[nodiscard]] HWY_INLINE ComplexVector times_root(const T* roots, std::int64_t power) const {
    const V cosine = hn::Set(D(), roots[2 * power]);
    const V sine = hn::Set(D(), roots[2 * power + 1]);
    return {hn::NegMulAdd(imag, sine, hn::Mul(real, cosine)), hn::MulAdd(real, sine, hn::Mul(imag, cosine))};
  }

  V real;
  V imag;
};

/// Joins each `radix` transforms of the length `done` into one, among `length` positions.
template <class T, int radix>
HWY_NOINLINE void run_pass(const FourierJob& job, const T* from, T* to, std::int64_t length, std::int64_t done) {
  using C = ComplexVector<T>;
  const T* const roots = static_cast<const T*>(job.roots);
  const std::int64_t apart = length / radix;
  const std::int64_t root_step = job.length / (done * radix);
  const std::int64_t quarter = job.is_inverse ? 3 * done : done;
  T own_roots[2 * radix];
  for (int i = 0; i < 2 * radix; ++i) own_roots[i] = roots[job.length / radix * (i / 2) * 2 + i % 2];
  for (std::int64_t first = 0; first < apart; first += done) {
    for (std::int64_t k = 0; k < done; ++k) {
      C x[radix];
#pragma GCC unroll 7
      for (int r = 0; r < radix; ++r) {
        x[r] = C::at(from, first + k + r * apart);
        if (r > 0 && k > 0) x[r] = x[r].times_root(roots, r * k * root_step);
      }
      const std::int64_t at = first * radix + k;
      if constexpr (radix == 2) {
        (x[0] + x[1]).store(to, at);
        (x[0] - x[1]).store(to, at + done);
      } else if constexpr (radix == 4) {
        ((x[0] + x[2]) + (x[1] + x[3])).store(to, at);
        ((x[0] + x[2]) - (x[1] + x[3])).store(to, at + 2 * done);
        (x[0] - x[2]).minus_i(x[1] - x[3]).store(to, at + quarter);
        (x[0] - x[2]).plus_i(x[1] - x[3]).store(to, at + 4 * done - quarter);
      } else {
        // The terms r and radix - r have conjugate roots, and so have those two results.
        C total = x[0];
#pragma GCC unroll 3
        for (int q = 1; q <= radix / 2; ++q) {
          total = total + (x[q] + x[radix - q]);
          C even = x[0].plus_times(x[1] + x[radix - 1], own_roots[2 * q]);
          C odd = (x[1] - x[radix - 1]) * own_roots[2 * q + 1];
#pragma GCC unroll 3
          for (int r = 2; r <= radix / 2; ++r) {
            even = even.plus_times(x[r] + x[radix - r], own_roots[q * r % radix * 2]);
            odd = odd.plus_times(x[r] - x[radix - r], own_roots[q * r % radix * 2 + 1]);
          }
          even.plus_i(odd).store(to, at + q * done);
          even.minus_i(odd).store(to, at + (radix - q) * done);
        }
        total.store(to, at);
      }
    }
  }
}

/// From the transform of the pairs of a real line to the wanted modes of the line itself.
template <class T>
void separate_pairs(const FourierJob& job, const T* from, T* to) {
  using C = ComplexVector<T>;
  const std::int64_t half = job.length / 2;
  for (const Range place : job.to.places) {
    for (std::int64_t k = place.begin; k < place.end; ++k) {
      const std::int64_t own = k < half ? k : k - half;
      const C a = C::at(from, own);
      const C b = C::at(from, own == 0 ? 0 : half - own).conjugate();
      ((a + b).minus_i((a - b).times_root(static_cast<const T*>(job.roots), k)) * T{0.5}).store(to, k);
    }
  }
}

/// From any modes to those whose transform is the pairs of the real part of theirs.
template <class T>
void join_pairs(const FourierJob& job, const T* from, T* to) {
  using C = ComplexVector<T>;
  const std::int64_t half = job.length / 2;
  for (std::int64_t k = 0; k < half; ++k) {
    const C a = C::at(from, k) + C::at(from, k == 0 ? 0 : job.length - k).conjugate();
    const C b = C::at(from, half + k) + C::at(from, half - k).conjugate();
    ((a + b).plus_i((a - b).times_root(static_cast<const T*>(job.roots), k)) * T{0.5}).store(to, k);
  }
}

/// The lines in the lanes of a vector: `columns` neighbours in each of `planes` entries of the outer axis.
struct LineBlock {
  std::int64_t plane;
  std::int64_t planes;
  std::int64_t column;
  std::int64_t columns;
};

/// In the buffer, one position lies `pitch` elements from the next.
template <class T>
void double_twins(const FourierJob& job, const FourierJob::Side& side, T* buffer, std::int64_t pitch) {
  const hn::ScalableTag<T> d;
  for (const Range place : side.places) {
    for (std::int64_t k = std::max<std::int64_t>(1, place.begin); k < place.end; ++k) {
      for (std::int64_t i = k * pitch; i < (k + 1) * pitch && 2 * k != job.length; i += lanes_of<decltype(d)>)
        hn::Store(hn::Add(hn::Load(d, buffer + i), hn::Load(d, buffer + i)), d, buffer + i);
    }
  }
}

/// Copies `count` positions of a block's lines between an array and a buffer.
template <class T, bool is_load>
void copy_lines(const FourierJob& job, const LineBlock& block, T* array, std::int64_t plane_pitch, T* buffer,
                std::int64_t pitch, std::int64_t count) {
  const hn::ScalableTag<T> d;
  if (block.planes == 1 && job.inner > 1) {
    for (std::int64_t i = 0; i < count; ++i) {
      // The next block lies right beside this one, in more streams than the hardware follows.
      prefetch<Cache::second>(array, i * job.inner + lanes_of<decltype(d)>);
      if constexpr (is_load) {
        hn::Store(load_up_to(d, array + i * job.inner, block.columns), d, buffer + i * pitch);
      } else {
        store_up_to(hn::Load(d, buffer + i * pitch), d, array + i * job.inner, block.columns);
      }
    }
    return;
  }
  const Level columns{job.inner, 1, 1};
  const std::array<Level, 3> levels =
      is_load ? std::array{Level{count, job.inner, pitch}, Level{block.planes, plane_pitch, job.inner}, columns}
              : std::array{Level{block.planes, job.inner, plane_pitch}, Level{count, pitch, job.inner}, columns};
  job.rearrange({levels.data(), job.inner == 1 ? 2U : 3U}, is_load ? array : buffer, is_load ? buffer : array, {});
}

template <class T, bool is_load>
void copy_side(const FourierJob& job, const LineBlock& block, T* buffer, std::int64_t pitch) {
  const FourierJob::Side& side = is_load ? job.from : job.to;
  const std::int64_t plane_pitch = side.count * job.inner;
  if (side.has_twins && !is_load) double_twins(job, side, buffer, pitch);
  for (T* start = buffer; void* const part : side.parts) {
    if (part == nullptr) break;
    for (std::int64_t at = block.plane * plane_pitch + block.column; const Range place : side.places) {
      copy_lines<T, is_load>(job, block, static_cast<T*>(part) + at, plane_pitch, start + place.begin * pitch, pitch,
                             place.size());
      at += place.size() * job.inner;
    }
    start += ComplexVector<T>::lanes;
  }
  if (side.has_twins && is_load) double_twins(job, side, buffer, pitch);
}

template <class T>
void transform_block(const FourierJob& job, const LineBlock& block, T* buffer, T* other) {
  constexpr std::int64_t lanes = ComplexVector<T>::lanes;
  const bool is_real_input = job.from.parts[1] == nullptr;
  const bool reads_pairs = job.is_halved && is_real_input;
  const bool writes_pairs = job.is_halved && !is_real_input;
  const std::int64_t pitch = reads_pairs ? lanes : 2 * lanes;
  if (job.from.count < job.length || block.planes * block.columns < lanes || is_real_input != reads_pairs)
    std::fill_n(buffer, job.length * pitch, T{0});
  copy_side<T, true>(job, block, buffer, pitch);
  if (writes_pairs) {
    join_pairs(job, buffer, other);
    std::swap(buffer, other);
  }
  for (std::int64_t done = 1; const std::int64_t radix : job.radices) {
    const auto pass = radix == 4   ? run_pass<T, 4>
                      : radix == 2 ? run_pass<T, 2>
                      : radix == 3 ? run_pass<T, 3>
                      : radix == 5 ? run_pass<T, 5>
                                   : run_pass<T, 7>;
    pass(job, buffer, other, job.is_halved ? job.length / 2 : job.length, done);
    std::swap(buffer, other);
    done *= radix;
  }
  if (reads_pairs) separate_pairs(job, buffer, other);
  copy_side<T, false>(job, block, reads_pairs ? other : buffer, writes_pairs ? lanes : 2 * lanes);
}

template <class T>
void transform(const FourierJob& job, Share share, void* scratch) {
  constexpr std::int64_t lanes = ComplexVector<T>::lanes;
  if (job.inner == 0) return;
  const std::int64_t planes = 4 * job.inner <= lanes || job.inner == 1 ? lanes / job.inner : 1;
  const std::int64_t strips = ceil_divide(job.inner, lanes);
  const Range mine = share.of(ceil_divide(job.outer, planes) * strips);
  T* const buffer = static_cast<T*>(scratch);
  for (std::int64_t task = mine.begin; task < mine.end; ++task) {
    const std::int64_t plane = task / strips * planes;
    const std::int64_t column = task % strips * lanes;
    transform_block(job, {plane, std::min(planes, job.outer - plane), column, std::min(lanes, job.inner - column)},
                    buffer, buffer + 2 * lanes * job.length);
  }
}

template <class T>
constexpr FourierKernel kernel_of{transform<T>, 4 * ComplexVector<T>::lanes* std::int64_t{sizeof(T)}};

FourierKernel choose(DataType type) { return type == DataType::float32 ? kernel_of<float> : kernel_of<double>; }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
FourierKernel fourier_kernel(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

}  // namespace neurtran::cpu
#endif
