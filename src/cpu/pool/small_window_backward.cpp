#include <algorithm>

#include "cpu/pool/small_window_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/small_window_backward.cpp"
#include <hwy/foreach_target.h>

#include "cpu/pool/small_window-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

/// The backward pass of a maximum with a stride of 2, for the two vectors of target columns from `column` on.
/// `parity` is that of the column counted from the start of the padding.
///
/// Lane `i` holds two cells, which the windows `first + i` and perhaps `first + i + 1` read.
template <class D, int kernel, int parity, bool one_slice, Checks checks>
class BackStrip {
 public:
  static HWY_NOINLINE void run(const SmallWindowArguments& arguments, std::int64_t column, std::int64_t strips,
                               Ahead& progress) {
    const std::int64_t first = (column + arguments.columns.before - reach) / 2;
    BackStrip strip(arguments, first, progress);
    const Range windows = windows_of(arguments);
    const std::int64_t top = arguments.rows.start(windows.begin) - arguments.target_rows.begin;
    const std::int64_t present = one_slice || !arguments.slices.empty() ? arguments.rows.output - windows.begin : 0;
    const Range middle =
        intersect({ceil_divide(-top, 2), floor_divide(arguments.target_rows.size() - top, 2)}, {0, present});
    const Level outer = arguments.outer;
    const Level inner = arguments.inner;
    const std::int64_t source = arguments.source_start + windows.begin * arguments.columns.output + first;
    const std::int64_t target =
        arguments.target_start + arguments.rows.start(windows.begin) * arguments.columns.input + column;
    for (std::int64_t i = 0; i < outer.count; ++i) {
      for (std::int64_t j = 0; j < inner.count; ++j) {
        for (std::int64_t k = 0; k < (checks == Checks::none ? strips : 1) * lanes_of<D>; k += lanes_of<D>) {
          strip.pool_columns(source + i * outer.source + j * inner.source + k,
                             target + i * outer.target + j * inner.target + 2 * k, top, present, windows.size(),
                             middle);
        }
      }
    }
    progress = strip.ahead_;
  }

  /// The rows of windows, present or not, whose first two rows of cells cover the target's, and one above them.
  static Range windows_of(const SmallWindowArguments& arguments) {
    return {
        std::max<std::int64_t>(0, floor_divide(arguments.target_rows.begin + arguments.rows.before - (kernel - 2), 2)),
        (arguments.target_rows.end - 1 + arguments.rows.before) / 2 + 1};
  }

 private:
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  using Sums = V[kernel][2];  ///< By the row within the window, and the cell within the lane.
  static constexpr int reach = parity == 0 && kernel == 3 ? 2 : parity;  ///< The first cell's tap in the first window.
  static constexpr int shifts = reach == 0 ? 1 : 2;

  HWY_INLINE BackStrip(const SmallWindowArguments& arguments, std::int64_t first, const Ahead& ahead)
      : source_(static_cast<const T*>(arguments.source)),
        places_(arguments.places),
        target_(static_cast<T*>(arguments.target)),
        source_size_(arguments.source_size),
        source_width_(arguments.columns.output),
        target_width_(arguments.columns.input),
        wanted_rows_{0, arguments.target_rows.size()},
        slices_(arguments.slices),
        ahead_(ahead) {
    for (int shift = 0; shift < shifts; ++shift)
      inside_[shift] = lanes_within<D>(multiples<D>(1), first + shift, {0, source_width_});
  }

  template <bool is_first>
  HWY_INLINE void add_line(std::int64_t at, std::int64_t code, Sums& sums) const {
    T copy[lanes_of<D> + shifts - 1];
    std::uint8_t copy_of_places[lanes_of<D> + shifts - 1];
    const T* const from = elements_at<checks>(source_, source_size_, at, copy);
    const std::uint8_t* const places = elements_at<checks>(places_, source_size_, at, copy_of_places);
#pragma GCC unroll 2
    for (int shift = 0; shift < shifts; ++shift) {
      V gradient = hn::LoadU(D(), from + shift);
      if (checks != Checks::none) gradient = hn::IfThenElseZero(inside_[shift], gradient);
      Codes<D> codes = load_codes<D>(places + shift);
      if (!one_slice) codes = hn::Sub(codes, broadcast_code<D>(code));
#pragma GCC unroll 8
      for (int slot = 0; slot < 2 * kernel; ++slot) {
        const int tap = reach + slot % 2 - 2 * shift;
        if (tap < 0 || tap >= kernel) continue;
        const V share = hn::IfThenElseZero(has_code<D>(codes, slot / 2 * kernel + tap), gradient);
        V& sum = sums[slot / 2][slot % 2];
        // Row 0 of a window of 3 starts from the last row of the window above.
        const bool starts = is_first && (shift == 0 || tap + 2 >= kernel) && (kernel == 2 || slot >= 2);
        sum = starts ? share : hn::Add(sum, share);
      }
    }
  }

  HWY_INLINE void pool_columns(std::int64_t from, std::int64_t to, std::int64_t row, std::int64_t present,
                               std::int64_t count, Range middle) {
    Sums sums;
    sums[kernel - 1][0] = sums[kernel - 1][1] = hn::Zero(D());
    step_through(count, middle, [&](auto checked) HWY_ATTR __attribute__((always_inline)) {
      if (kernel == 3) sums[0][0] = sums[kernel - 1][0], sums[0][1] = sums[kernel - 1][1];
      if (!checked || present > 0) {
        ahead_.source.step();
        add_line<true>(from, one_slice ? 0 : slices_[0].code, sums);
        if constexpr (!one_slice) {
          for (const Tap& slice : slices_.subspan(1)) add_line<false>(from + slice.offset, slice.code, sums);
        }
      } else {
#pragma GCC unroll 4
        for (int k = kernel - 2; k < kernel; ++k) sums[k][0] = sums[k][1] = hn::Zero(D());
      }
#pragma GCC unroll 2
      for (int k = 0; k < 2; ++k, ++row, to += target_width_) {
        ahead_.target.step();
        if (!checked || wanted_rows_.contains(row)) hn::StoreInterleaved2(sums[k][0], sums[k][1], D(), target_ + to);
      }
      from += source_width_;
      --present;
    });
  }

  const T* source_;
  const std::uint8_t* places_;
  T* target_;
  std::int64_t source_size_;
  std::int64_t source_width_;
  std::int64_t target_width_;
  Range wanted_rows_;
  std::span<const Tap> slices_;
  Ahead ahead_;
  hn::Mask<D> inside_[shifts];
};

template <class D, int kernel, int stride, bool one_slice>
struct BackStrips {
  template <class Lanes, int parity>
  static StripKernel at_edge(Checks checks) {
    return checks == Checks::edges ? BackStrip<Lanes, kernel, parity, one_slice, Checks::edges>::run
                                   : BackStrip<Lanes, kernel, parity, false, Checks::all>::run;
  }

  template <int parity>
  static StripKernel pick(Checks checks, bool is_narrow) {
    if (checks == Checks::none) return BackStrip<D, kernel, parity, one_slice, Checks::none>::run;
    return is_narrow ? at_edge<Narrow<D>, parity>(checks) : at_edge<D, parity>(checks);
  }

  static void run(const SmallWindowArguments& arguments) {
    constexpr std::int64_t cells = 2 * lanes_of<D>;
    const std::int64_t rows = arguments.target_rows.size();
    const Range windows =
        intersect(BackStrip<D, kernel, 0, false, Checks::all>::windows_of(arguments), {0, arguments.rows.output});
    const Checks edge_care = has_margins(arguments, windows, arguments.columns.output) ? Checks::edges : Checks::all;
    const std::int64_t before = arguments.columns.before;
    for_each_strip(
        arguments, cells, 2 * lanes_of<Narrow<D>>, {kernel - 2 - before, 2 * arguments.columns.output - before},
        edge_care,
        Ahead::of<hn::TFromD<D>>(arguments, ceil_divide(arguments.target_columns.size(), cells), (rows + 1) / 2, rows),
        [=](std::int64_t column, Checks checks, bool is_narrow) {
          return (column + before) % 2 == 0 ? pick<0>(checks, is_narrow) : pick<1>(checks, is_narrow);
        });
  }

  static SmallWindowLoop kernel_for(Combine /*combine*/) {
    if constexpr (stride == 2) return run;
    return nullptr;
  }
};

SmallWindowLoop choose(const SmallWindowChoice& choice) { return choose_small_window<BackStrips>(choice, 2); }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
SmallWindowLoop small_window_backward(const SmallWindowChoice& choice) { return HWY_DYNAMIC_DISPATCH(choose)(choice); }

}  // namespace neurtran::cpu
#endif
