#include "cpu/pool/max_gather_loops.hpp"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/max_gather_loops.cpp"
#include <hwy/foreach_target.h>

#include "cpu/pool/places-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

/// The windows that read a vector of cells, where some lie outside the array.
template <class D>
struct OuterWindows {
  static constexpr std::int64_t size = lanes_of<D> + most_gathered_columns - 1;

  HWY_NOINLINE void copy(const MaxGather& job, std::int64_t at) {
    for (std::int64_t i = 0; i < size; ++i) {
      const std::int64_t inside = std::clamp<std::int64_t>(at + i, 0, job.source_size - 1);
      gradient[i] = static_cast<const hn::TFromD<D>*>(job.source)[inside];
      places[i] = job.places[inside];
    }
  }

  hn::TFromD<D> gradient[size];
  std::uint8_t places[size];
};

/// The last strip overlaps the one before it.
template <class D, int kernel, int stride>
void gather(const MaxGather& job) {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  constexpr std::int64_t lanes = lanes_of<D>;
  constexpr int kept = std::max(kernel, stride);
  const PlacedAxis& rows = *job.rows;
  const std::int64_t source_pitch = job.columns->output;  // Copies that no store can alias.
  const std::int64_t target_pitch = job.columns->input;
  const std::int64_t span = job.columns->span();
  const std::int64_t gap = job.columns->dilation;
  const auto* const source = static_cast<const T*>(job.source);
  const std::uint8_t* const all_places = job.places;
  const Range whole{0, std::max<std::int64_t>(0, job.source_size - OuterWindows<D>::size + 1)};
  const Range cells{job.target_rows.begin + rows.before, job.target_rows.end + rows.before};
  const std::int64_t first_row = std::max<std::int64_t>(0, cells.begin / stride - (kernel - 1) / stride);
  const Range wanted{0, cells.size() * target_pitch};
  const std::int64_t cells_ahead = job.planes.size() * wanted.end;
  const std::int64_t windows_ahead = job.planes.size() * cells.size() * rows.output / rows.input * source_pitch;
  Codes<D> row_codes[kernel];  // A row between the taps of a dilated window has one that no place matches.
#pragma GCC unroll 8
  for (int row = 0; row < kernel; ++row)
    row_codes[row] = broadcast_code<D>(row % rows.dilation == 0 ? row / rows.dilation * job.columns->kernel : 1 << 10);
  const Codes<D> last_tap = broadcast_code<D>(job.columns->kernel - 1);
  OuterWindows<D> outer;  // NOLINT(*-member-init): a buffer.

  for (std::int64_t next = 0; next < target_pitch; next += lanes) {
    const std::int64_t column = std::max<std::int64_t>(0, std::min(next, target_pitch - lanes));
    const std::int64_t window = column + job.columns->before - (span - 1);
    const bool meets_edge = window < 0 || window + span - 1 + lanes > source_pitch;
    T is_window[OuterWindows<D>::size];  // All bits, or none.
    for (std::int64_t i = 0; i < std::ssize(is_window); ++i)
      is_window[i] = std::bit_cast<T>(hwy::MakeSigned<T>{Range{0, source_pitch}.contains(window + i) ? -1 : 0});
    for (std::int64_t plane = job.planes.begin; plane < job.planes.end; ++plane) {
      T* const target =
          static_cast<T*>(job.target) + (plane * rows.input + job.target_rows.begin) * target_pitch + column;
      std::int64_t from = (plane * rows.output + first_row) * source_pitch + window;
      const std::int64_t end = (plane + 1) * rows.output * source_pitch + window;
      V sums[kept];  // By the row within the latest window.
#pragma GCC unroll 8
      for (V& sum : sums) sum = hn::Zero(D());
      for (std::int64_t to = (first_row * stride - cells.begin) * target_pitch; to < wanted.end; from += source_pitch) {
        const bool is_whole = whole.contains(from);
        if (HWY_UNLIKELY(!is_whole)) outer.copy(job, from);
        const T* const gradient = is_whole ? source + from : outer.gradient;
        const std::uint8_t* const places = is_whole ? all_places + from : outer.places;
        prefetch(source, from + windows_ahead);
        Codes<D> tap = last_tap;
#pragma GCC unroll 1
        for (std::int64_t i = from < end ? 0 : span; i < span; i += gap, tap = hn::Sub(tap, broadcast_code<D>(1))) {
          V share = hn::LoadU(D(), gradient + i);
          if (meets_edge) share = hn::And(share, hn::LoadU(D(), is_window + i));
          const Codes<D> code = hn::Sub(load_codes<D>(places + i), tap);
#pragma GCC unroll 8
          for (int row = 0; row < kernel; ++row) {
            const auto is_place = hn::RebindMask(D(), hn::Eq(code, row_codes[row]));
            sums[row] = HWY_TARGET == HWY_AVX3 ? hn::IfThenElse(is_place, hn::Add(sums[row], share), sums[row])
                                               : hn::Add(sums[row], hn::IfThenElseZero(is_place, share));
          }
        }
#pragma GCC unroll 3
        for (int row = 0; row < stride; ++row, to += target_pitch) {
          if (HWY_UNLIKELY(!wanted.contains(to))) continue;
          prefetch(target, to + cells_ahead);
          store_up_to(sums[row], D(), target + to, target_pitch);
        }
#pragma GCC unroll 8
        for (int row = 0; row < kept; ++row)
          sums[row] = row + stride < kept ? sums[(row + stride) % kept] : hn::Zero(D());
      }
    }
  }
}

template <class D, int stride = 1, int kernel = 2>
MaxGatherLoop choose_rows(const WindowAxis& rows) {
  if constexpr (stride > 3 || !is_wide<D>) {
    return {};
  } else if constexpr (kernel > 7) {
    return choose_rows<D, stride + 1>(rows);
  } else {
    if (rows.stride == stride && rows.span() == kernel) return {gather<D, kernel, stride>, lanes_of<D>};
    return choose_rows<D, stride, kernel + 1>(rows);
  }
}

MaxGatherLoop choose(DataType type, const WindowAxis& rows) {
  return (type == DataType::float32 ? choose_rows<hn::ScalableTag<float>> : choose_rows<hn::ScalableTag<double>>)(rows);
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
MaxGatherLoop max_gather_loop(DataType type, const WindowAxis& rows) {
  return HWY_DYNAMIC_DISPATCH(choose)(type, rows);
}

}  // namespace neurtran::cpu
#endif
