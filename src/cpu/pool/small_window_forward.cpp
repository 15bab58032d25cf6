#include "cpu/pool/small_window_loops.hpp"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/small_window_forward.cpp"
#include <hwy/foreach_target.h>

#include "cpu/pool/small_window-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

/// Pools the vector of target columns that starts at `column`, in all the rows and planes.
///
/// With a stride of 1, each row's taps are joined first, since three windows use the result. With a stride of 2, the
/// rows are joined first, as they lie in memory, so that only the result needs shuffling.
///
/// The vector maximum loses NaNs. Products of the values notice them, on execution units that are otherwise idle, and
/// a strip that may have met one is done again with `Care::all`.
template <class D, bool is_max, int kernel, int stride, bool one_slice, Checks checks>
class Strip {
 public:
  static HWY_NOINLINE void run(const SmallWindowArguments& arguments, std::int64_t column, std::int64_t strips,
                               Ahead& progress) {
    Strip strip(arguments, column, progress);
    const std::int64_t first_row = arguments.rows.start(arguments.target_rows.begin);
    const std::int64_t count = arguments.target_rows.size();
    const Range middle = intersect(
        {ceil_divide(-first_row, stride), floor_divide(arguments.rows.input - kernel - first_row, stride) + 1},
        {0, count});
    const Level outer = arguments.outer;
    const Level inner = arguments.inner;
    const std::int64_t source =
        arguments.source_start + first_row * arguments.columns.input + arguments.columns.start(column);
    const std::int64_t target =
        arguments.target_start + arguments.target_rows.begin * arguments.columns.output + column;
    const std::int64_t end = checks == Checks::none ? strips * lanes : lanes;
    for (std::int64_t i = 0; i < outer.count; ++i) {
      for (std::int64_t j = 0; j < inner.count; ++j) {
        for (std::int64_t k = 0; k < end; k += lanes) {
          strip.pool_columns(source + i * outer.source + j * inner.source + k * stride,
                             target + i * outer.target + j * inner.target + k, first_row, count, middle);
        }
      }
    }
    if constexpr (is_max && checks != Checks::all) {
      const bool may_have_nans = !hn::AllFalse(D(), hn::IsNaN(hn::Add(strip.probes_[0], strip.probes_[1])));
      for (std::int64_t k = 0; may_have_nans && k < end; k += lanes)
        Strip<D, is_max, kernel, stride, false, Checks::all>::run(arguments, column + k, 1, progress);
    }
    progress = strip.ahead_;
  }

 private:
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  static constexpr std::int64_t lanes = lanes_of<D>;

  /// With a stride of 1, the taps. With one of 2, two whole vectors that hold the first two taps, and then the third.
  struct Row {
    V parts[kernel];
  };

  HWY_INLINE Strip(const SmallWindowArguments& arguments, std::int64_t column, const Ahead& ahead)
      : arguments_(arguments),
        source_(static_cast<const T*>(arguments.source)),
        target_(static_cast<T*>(arguments.target)),
        source_width_(arguments.columns.input),
        target_width_(arguments.columns.output),
        all_rows_{0, arguments.rows.input},
        slices_(arguments.slices),
        count_edges_(arguments.count_edges),
        ahead_(ahead) {
    const Codes<D> offsets = stride == 1 ? multiples<D>(1) : every_other_offsets<D>();
    const std::int64_t start = arguments.columns.start(column);
    V counts = hn::Zero(D());
    for (int tap = 0; tap < kernel; ++tap) {
      inside_[tap] = lanes_within<D>(offsets, start + tap, {0, source_width_});
      counts =
          hn::Add(counts, hn::IfThenElseZero(lanes_within<D>(offsets, start + tap, arguments.counted_columns), all(1)));
    }
    counts_ = hn::Mul(count_edges_ ? counts : all(1), all(static_cast<T>(arguments.divisor)));
    if constexpr (!is_max) divide_ = Divider<D>(hn::Mul(counts_, all(count_edges_ ? kernel : 1)));
  }

  static HWY_INLINE V all(T value) { return hn::Set(D(), value); }
  static HWY_INLINE V neutral() { return all(is_max ? -std::numeric_limits<T>::infinity() : 0); }

  static HWY_INLINE V join(V a, V b) {
    if (is_max && checks == Checks::all) return hn::IfThenElse(hn::Or(hn::Gt(b, a), hn::IsNaN(b)), b, a);
    return is_max ? hn::Max(b, a) : hn::Add(a, b);
  }

  static HWY_INLINE Row join(Row a, const Row& b, int parts) {
#pragma GCC unroll 4
    for (int i = 0; i < parts; ++i) a.parts[i] = join(a.parts[i], b.parts[i]);
    return a;
  }

  HWY_INLINE Row load(std::int64_t at, V& probe) {
    T copy[(lanes - 1) * stride + kernel];
    const T* const from = elements_at<checks>(source_, arguments_.source_size, at, copy);
    Row row{};
    row.parts[0] = hn::LoadU(D(), from);
    row.parts[1] = hn::LoadU(D(), from + (stride == 1 ? 1 : lanes));
    if constexpr (kernel == 3) row.parts[2] = stride == 1 ? hn::LoadU(D(), from + 2) : load_every_other(D(), from + 2);
    if constexpr (is_max && kernel == 2) probe = hn::MulAdd(row.parts[0], row.parts[1], probe);
    if constexpr (is_max && kernel == 3) {
      const V mixed = hn::MulAdd(row.parts[0], row.parts[1], row.parts[2]);
      probe = hn::MulAdd(mixed, mixed, probe);
    }
    return row;
  }

  [[nodiscard]] HWY_INLINE V join_taps(Row row) const {
    if constexpr (stride == 2) {
      const V low = row.parts[0];
      row.parts[0] = hn::OddEven(hn::Reverse2(D(), row.parts[1]), low);
      row.parts[1] = hn::OddEven(row.parts[1], hn::Reverse2(D(), low));
    }
    V result = neutral();
#pragma GCC unroll 4
    for (int tap = 0; tap < kernel; ++tap) {
      V v = row.parts[tap];
      if (checks != Checks::none)
        v = is_max ? hn::IfThenElse(inside_[tap], v, neutral()) : hn::IfThenElseZero(inside_[tap], v);
      result = tap == 0 ? v : join(result, v);
    }
    return result;
  }

  /// A row of all the slices. With a stride of 1, only its first part counts.
  template <bool checked>
  HWY_INLINE Row read(std::int64_t number, std::int64_t at, V& probe) {
    Row row{};
    if (checked && !all_rows_.contains(number)) {
#pragma GCC unroll 4
      for (V& part : row.parts) part = neutral();
      return row;
    }
    ahead_.source.step();
    row = load(at, probe);
    if constexpr (!one_slice) {
      if (std::ssize(slices_) == kernel) {
#pragma GCC unroll 4
        for (std::size_t i = 1; i < std::size_t{kernel}; ++i)
          row = join(row, load(at + slices_[i].offset, probe), kernel);
      } else {
#pragma GCC unroll 1
        for (const Tap& slice : slices_.subspan(1)) row = join(row, load(at + slice.offset, probe), kernel);
      }
      if (stride == 2) ahead_.source.step();
    }
    if constexpr (stride == 1) row.parts[0] = join_taps(row);
    return row;
  }

  HWY_INLINE void pool_columns(std::int64_t from, std::int64_t to, std::int64_t row, std::int64_t count, Range middle) {
    constexpr int shared = kernel - stride;
    Row rows[kernel]{};
#pragma GCC unroll 4
    for (int k = 0; k < shared; ++k, from += source_width_) rows[k] = read<true>(row++, from, probes_[k]);
    step_through(count, middle, [&](auto checked) HWY_ATTR __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (int k = shared; k < kernel; ++k, from += source_width_)
        rows[k] = read<checked>(row++, from, probes_[k - shared]);
      Row joined = rows[0];
#pragma GCC unroll 4
      for (int k = 1; k < kernel; ++k) joined = join(joined, rows[k], stride == 1 ? 1 : kernel);
#pragma GCC unroll 4
      for (int k = 0; k < shared; ++k) rows[k] = rows[k + stride];
      V result = stride == 1 ? joined.parts[0] : join_taps(joined);
      if (!is_max && checked && count_edges_) {
        result = hn::Div(
            result,
            hn::Mul(counts_, all(static_cast<T>(intersect({row - kernel, row}, arguments_.counted_rows).size()))));
      } else if (!is_max) {
        result = divide_(result);
      }
      ahead_.target.step();
      hn::StoreU(stride == 1 ? result : every_other_in_order(D(), result), D(), target_ + to);
      to += target_width_;
    });
  }

  const SmallWindowArguments& arguments_;  // What the loops need of it is copied, since a store could alias it.
  const T* source_;
  T* target_;
  std::int64_t source_width_;
  std::int64_t target_width_;
  Range all_rows_;
  std::span<const Tap> slices_;
  bool count_edges_;
  Ahead ahead_;
  hn::Mask<D> inside_[kernel];
  V counts_;
  Divider<D> divide_{};
  V probes_[2]{all(1), all(1)};
};

template <class D, int kernel, int stride, bool one_slice>
struct Strips {
  template <bool is_max>
  static void run(const SmallWindowArguments& arguments) {
    constexpr std::int64_t lanes = lanes_of<D>;
    const std::int64_t rows = arguments.target_rows.size();
    const Range read{arguments.target_rows.begin * stride - arguments.rows.before,
                     (arguments.target_rows.end - 1) * stride - arguments.rows.before + kernel};
    const Range present = intersect(read, {0, arguments.rows.input});
    const Range plain{ceil_divide(arguments.columns.before, stride),
                      floor_divide(arguments.columns.input + arguments.columns.before - kernel, stride) + 1};
    for_each_strip(arguments, lanes, lanes_of<Narrow<D>>, plain,
                   has_margins(arguments, present, arguments.columns.input) ? Checks::edges : Checks::all,
                   Ahead::of<hn::TFromD<D>>(arguments, ceil_divide(arguments.target_columns.size(), lanes),
                                            present.size() * (one_slice ? 1 : stride), rows),
                   [](std::int64_t /*column*/, Checks checks, bool is_narrow) -> StripKernel {
                     if (checks == Checks::none) return Strip<D, is_max, kernel, stride, one_slice, Checks::none>::run;
                     return is_narrow ? at_edge<Narrow<D>, is_max>(checks) : at_edge<D, is_max>(checks);
                   });
  }

  template <class Lanes, bool is_max>
  static StripKernel at_edge(Checks checks) {
    return checks == Checks::edges ? Strip<Lanes, is_max, kernel, stride, one_slice, Checks::edges>::run
                                   : Strip<Lanes, is_max, kernel, stride, false, Checks::all>::run;
  }

  static SmallWindowLoop kernel_for(Combine combine) { return combine == Combine::max ? run<true> : run<false>; }
};

SmallWindowLoop choose(const SmallWindowChoice& choice) { return choose_small_window<Strips>(choice, 1); }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
SmallWindowLoop small_window_forward(const SmallWindowChoice& choice) { return HWY_DYNAMIC_DISPATCH(choose)(choice); }

}  // namespace neurtran::cpu
#endif
