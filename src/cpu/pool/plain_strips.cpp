#include "base/data_type.hpp"
#include "cpu/pool/strip_loops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/plain_strips.cpp"
#include <hwy/foreach_target.h>

#include "cpu/pool/strips-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

/// A strip is two vectors, which may lie in different planes. The last of a plane overlaps the one before it.
template <class D>
struct Plain {
  using Tag = D;
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  static constexpr int vectors = 2;
  static constexpr int cell_vectors = 2;
  static constexpr std::int64_t even_row = -1;

  struct Lookahead {
    const T* array;
    std::int64_t element;
    std::int64_t gap;
  };

  template <class Visitor>
  static HWY_INLINE void for_each(const Strips& strips, const Visitor& visit) {
    const std::int64_t last = strips.columns - lanes_of<D>;
    std::int64_t plane = 0;
    std::int64_t column = 0;
    const auto next = [&] {
      const std::int64_t start = std::min(column, last);
      const Plain offsets{plane * strips.planes.source + start, plane * strips.planes.target + start};
      plane += column >= last ? 1 : 0;
      column = column >= last ? 0 : column + lanes_of<D>;
      return offsets;
    };
    const std::int64_t reads = ceil_divide(strips.planes.count * ceil_divide(strips.columns, lanes_of<D>), 2) *
                               strips.target_rows.size() * std::min(strips.window.stride, strips.window.kernel);
    Lookahead ahead{static_cast<const T*>(strips.source), strips.upcoming.begin, strips.upcoming.size() / reads};
    while (plane < strips.planes.count) {
      const Plain first = next();
      const Plain second = plane < strips.planes.count ? next() : first;
      visit(Plain{second.source - first.source, second.target - first.target, &ahead},
            static_cast<const T*>(strips.source) + first.source, static_cast<T*>(strips.target) + first.target);
    }
  }

  HWY_INLINE void read_cells(const T* from, V* values) const {
    prefetch(lookahead->array, lookahead->element);
    lookahead->element += lookahead->gap;
    read_windows(from, even_row, values);
  }

  HWY_INLINE void read_windows(const T* from, std::int64_t /*row*/, V* values) const {
    values[0] = hn::LoadU(D(), from);
    values[1] = hn::LoadU(D(), from + source);
  }

  HWY_INLINE void write_cells(const V* values, T* to) const {
    hn::StoreU(values[0], D(), to);
    hn::StoreU(values[1], D(), to + target);
  }

  HWY_INLINE void write_windows(const V* values, std::int64_t /*row*/, T* to) const { write_cells(values, to); }

  std::int64_t source;  ///< From the first vector to the second.
  std::int64_t target;
  Lookahead* lookahead = nullptr;
};

// With AVX-512, shuffled strips take nearly all the windows that these would.
template <class D>
StripLoop if_wide(const PoolJob& job, const PlacedAxis& rows, std::int64_t columns) {
  if constexpr (is_wide<D> && HWY_TARGET != HWY_AVX3) {
    if (columns < lanes_of<D> || !rows.is_plain() || rows.dilation != 1) return nullptr;
    if (job.rule.mode == PoolMode::max) return pooling_loop<Plain<D>, Join::max>(rows);
    return job.pass == PoolPass::forward ? pooling_loop<Plain<D>, Join::sum>(rows) : spreading_loop<Plain<D>>(rows);
  }
  return nullptr;
}

StripLoop choose(const PoolJob& job, const PlacedAxis& rows, std::int64_t columns) {
  return (job.type == DataType::float32 ? if_wide<hn::ScalableTag<float>> : if_wide<hn::ScalableTag<double>>)(job, rows,
                                                                                                              columns);
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
StripLoop plain_strip_loop(const PoolJob& job, const PlacedAxis& rows, std::int64_t columns) {
  return HWY_DYNAMIC_DISPATCH(choose)(job, rows, columns);
}

}  // namespace neurtran::cpu
#endif
