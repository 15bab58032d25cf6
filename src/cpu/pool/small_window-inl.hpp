// What the forward and the backward loops of small windows share. Highway includes this file once for each instruction
// set.
#if defined(NEURTRAN_CPU_POOL_WALK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEURTRAN_CPU_POOL_WALK_INL
#undef NEURTRAN_CPU_POOL_WALK_INL
#else
#define NEURTRAN_CPU_POOL_WALK_INL
#endif

#include <algorithm>

#include "cpu/pool/places-inl.hpp"
#include "cpu/pool/small_window_loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {

/// How much a strip has to look out for. Each form does what the ones before it do.
enum class Checks : std::uint8_t {
  none,
  edges,  ///< It reads a little beyond its rows, and masks that out.
  all,    ///< That could be beyond the whole array. It also takes any slices, and keeps a maximum's NaNs.
};

/// `span` elements from `offset` on. They come from `copy` if some lie outside the array.
template <Checks checks, class T, std::size_t span>
HWY_INLINE const T* elements_at(const T* array, std::int64_t size, std::int64_t offset, T (&copy)[span]) {
  if (checks != Checks::all || HWY_LIKELY(offset >= 0 && offset + std::int64_t{span} <= size)) return array + offset;
#pragma GCC unroll 1
  for (T& element : copy) element = array[std::clamp<std::int64_t>(offset++, 0, size - 1)];
  return copy;
}

/// Whether the given rows of the source planes can be read a few elements beyond their ends.
inline bool has_margins(const SmallWindowArguments& arguments, Range rows, std::int64_t width) {
  constexpr std::int64_t margin = 4;
  const Range read{rows.begin * width, rows.end * width + (arguments.outer.count - 1) * arguments.outer.source +
                                           (arguments.inner.count - 1) * arguments.inner.source};
  return std::ranges::all_of(arguments.slices, [&](const Tap& slice) {
    const std::int64_t start = arguments.source_start + slice.offset;
    return start + read.begin >= margin && start + read.end + margin <= arguments.source_size;
  });
}

/// The lanes whose `offsets`, added to `start`, fall within `cells`.
template <class D>
HWY_INLINE hn::Mask<D> lanes_within(Codes<D> offsets, std::int64_t start, Range cells) {
  const auto bound = [&](std::int64_t cell) {
    return broadcast_code<D>(std::clamp<std::int64_t>(cell - start, -1, 1024));
  };
  return hn::RebindMask(D(), hn::And(hn::Gt(offsets, bound(cells.begin - 1)), hn::Lt(offsets, bound(cells.end))));
}

/// Strips visit memory in an order that the hardware cannot foresee, so they fetch the next box as they go, in order.
class Prefetcher {
 public:
  template <class T>
  Prefetcher(const T* array, Range elements, std::int64_t steps)
      : address_(reinterpret_cast<std::uintptr_t>(array) + static_cast<std::uintptr_t>(elements.begin) * sizeof(T)),
        step_(static_cast<std::uintptr_t>(elements.size() / steps + 1) * sizeof(T)) {}

  HWY_INLINE void step() {
    // An integer, since it may pass the end of the array.
    __builtin_prefetch(reinterpret_cast<const void*>(address_), 0, 3);  // NOLINT(performance-no-int-to-ptr)
    address_ += step_;
  }

 private:
  std::uintptr_t address_;
  std::uintptr_t step_;
};

struct Ahead {
  /// Each strip of each plane takes the given numbers of steps.
  template <class T>
  static Ahead of(const SmallWindowArguments& arguments, std::int64_t strips, std::int64_t source_steps,
                  std::int64_t target_steps) {
    const std::int64_t loops = strips * arguments.outer.count * arguments.inner.count;
    return {{static_cast<const T*>(arguments.source), arguments.next_source, loops * source_steps},
            {static_cast<const T*>(arguments.target), arguments.next_target, loops * target_steps}};
  }

  Prefetcher source;
  Prefetcher target;
};

/// Calls `step(checked)` for the numbers below `count`, with `std::false_type` for those within `middle`.
template <class Body>
HWY_INLINE void step_through(std::int64_t count, Range middle, const Body& step) {
  for (std::int64_t done = 0; done < count; ++done) {
    if (done == middle.begin) {
#pragma GCC unroll 2
      for (; done < middle.end; ++done) step(std::false_type());
      if (done == count) break;
    }
    step(std::true_type());
  }
}

/// Does `count` neighbouring strips. Only those that need no checks come several at once.
using StripKernel = void (*)(const SmallWindowArguments& arguments, std::int64_t column, std::int64_t count,
                             Ahead& ahead);

/// The vectors of a last strip that needs no more than 16 bytes of them.
template <class D>
using Narrow = hn::CappedTag<hn::TFromD<D>, 16 / sizeof(hn::TFromD<D>)>;

/// Covers the target's columns with strips of `cells` columns, or last with one of `few`, which may overlap the one
/// before it. Those within `plain` need no checks. `pick(column, checks, is_narrow)` gives the kernel.
template <class Pick>
HWY_INLINE void for_each_strip(const SmallWindowArguments& arguments, std::int64_t cells, std::int64_t few, Range plain,
                               Checks edge_care, Ahead ahead, const Pick& pick) {
  const std::int64_t end = arguments.target_columns.end;
  for (std::int64_t next = arguments.target_columns.begin; next < end;) {
    const bool is_narrow = end - next <= few;
    const std::int64_t column = std::min(next, end - (is_narrow ? few : cells));
    const std::int64_t count = is_narrow || column < plain.begin ? 0 : (std::min(end, plain.end) - column) / cells;
    pick(column, count > 0 ? Checks::none : edge_care, is_narrow)(arguments, column, std::max<std::int64_t>(count, 1),
                                                                  ahead);
    next = column + std::max<std::int64_t>(count, 1) * cells;
  }
}

/// Picks `Strips<D, kernel, stride, one_slice>::kernel_for(combine)` with the widest vectors that fit `columns`, where
/// a lane stands for `cells` of them.
template <template <class, int, int, bool> class Strips, class D, bool one_slice>
SmallWindowLoop choose_window(const SmallWindowChoice& choice, std::int64_t cells) {
  if constexpr (is_wide<D>) {
    if (choice.columns < lanes_of<D> * cells)
      return choose_window<Strips, hn::CappedTag<hn::TFromD<D>, lanes_of<D> / 2>, one_slice>(choice, cells);
    const auto is = [&](int kernel, int stride) {
      return choice.window.kernel == kernel && choice.window.stride == stride;
    };
    if (is(2, 2)) return Strips<D, 2, 2, one_slice>::kernel_for(choice.combine);
    if (is(3, 2)) return Strips<D, 3, 2, one_slice>::kernel_for(choice.combine);
    if (is(3, 1)) return Strips<D, 3, 1, one_slice>::kernel_for(choice.combine);
  }
  return nullptr;
}

template <template <class, int, int, bool> class Strips>
SmallWindowLoop choose_small_window(const SmallWindowChoice& choice, std::int64_t cells) {
  const auto for_type = [&]<class T>(T) {
    return (choice.one_slice ? choose_window<Strips, hn::ScalableTag<T>, true>
                             : choose_window<Strips, hn::ScalableTag<T>, false>)(choice, cells);
  };
  return choice.type == DataType::float32 ? for_type(float{}) : for_type(double{});
}

}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
