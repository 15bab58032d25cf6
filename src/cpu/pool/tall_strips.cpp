// Plain strips for tall windows with a stride of 1. Eight neighbouring windows share most of their rows, which are
// joined once. Nothing is subtracted, so a NaN or a huge value stays within its own windows.
#include <algorithm>

#include "cpu/pool/strip_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/tall_strips.cpp"
#include <hwy/foreach_target.h>

#include "cpu/pool/joining-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

template <class D, Join join>
bool pool_tall_strips(const Strips& given) {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  constexpr std::int64_t ahead = 256 / sizeof(T);
  const Strips strips = given;  // A copy that no store can alias.
  const std::int64_t pitch = strips.source_pitch;
  const std::int64_t kernel = strips.window.kernel;
  const Range present{0, strips.source_rows.size() * pitch};
  NanProbe<D, join> probe;
  const auto pool_block = [&](const T* source, std::int64_t top, T* target, std::int64_t count) HWY_ATTR {
    const auto read = [&](std::int64_t row) HWY_ATTR __attribute__((always_inline)) {
      const std::int64_t at = (top + row) * pitch;
      if (HWY_UNLIKELY(!present.contains(at))) return neutral<join>(D());
      prefetch(source, at + ahead);
      const V v = hn::LoadU(D(), source + at);
      probe.see(v);
      return v;
    };
    V results[tall_block];
    V shared = read(tall_block - 1);
    for (std::int64_t row = tall_block; row + 1 < kernel; row += 2)
      shared = joined<join>(shared, joined<join>(read(row), read(row + 1)));
    results[tall_block - 1] = (kernel - tall_block) % 2 == 1 ? joined<join>(shared, read(kernel - 1)) : shared;
#pragma GCC unroll 8
    for (std::int64_t i = tall_block - 2; i >= 0; --i) results[i] = joined<join>(read(i), results[i + 1]);
    V below = neutral<join>(D());
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < tall_block; ++i) {
      if (i > 0) below = joined<join>(below, read(kernel - 1 + i));
      if (i < count) hn::StoreU(joined<join>(results[i], below), D(), target + i * strips.target_pitch);
    }
  };
  for (std::int64_t plane = 0; plane < strips.planes.count; ++plane) {
    const T* const source = static_cast<const T*>(strips.source) + plane * strips.planes.source;
    T* target = static_cast<T*>(strips.target) + plane * strips.planes.target;
    for (std::int64_t row = strips.target_rows.begin; row < strips.target_rows.end; row += tall_block) {
      for (std::int64_t next = 0; next < strips.columns; next += lanes_of<D>) {
        const std::int64_t column = std::min(next, strips.columns - lanes_of<D>);
        pool_block(source + column, row - strips.window.before - strips.source_rows.begin,
                   target + (row - strips.target_rows.begin) * strips.target_pitch + column,
                   strips.target_rows.end - row);
      }
    }
  }
  return probe.has_seen_nan();
}

template <class D>
StripLoop if_wide(bool is_max, std::int64_t columns) {
  if constexpr (is_wide<D>) {
    if (columns >= lanes_of<D>) return is_max ? pool_tall_strips<D, Join::max> : pool_tall_strips<D, Join::sum>;
  }
  return nullptr;
}

StripLoop choose(const PoolJob& job, std::int64_t columns) {
  const auto pick = job.type == DataType::float32 ? if_wide<hn::ScalableTag<float>> : if_wide<hn::ScalableTag<double>>;
  return pick(job.rule.mode == PoolMode::max, columns);
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
StripLoop tall_strip_loop(const PoolJob& job, const PlacedAxis& rows, std::int64_t columns) {
  constexpr std::int64_t longest_sum = 96;  // A longer one needs compensation.
  const bool slides = rows.is_plain() && rows.stride == 1 && rows.dilation == 1;
  if (!slides || rows.kernel < tall_block || rows.kernel > longest_sum) return nullptr;
  return HWY_DYNAMIC_DISPATCH(choose)(job, columns);
}

}  // namespace neurtran::cpu
#endif
