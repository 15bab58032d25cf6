// The loops that take a strip of columns down the rows. Highway includes this file once for each instruction set.
#if defined(NEURTRAN_CPU_POOL_STRIPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NEURTRAN_CPU_POOL_STRIPS_INL
#undef NEURTRAN_CPU_POOL_STRIPS_INL
#else
#define NEURTRAN_CPU_POOL_STRIPS_INL
#endif

#include <algorithm>

#include "cpu/pool/joining-inl.hpp"
#include "cpu/pool/strip_loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {

/// The rows come in groups of a stride. A window is `groups` whole ones, and the first rows of the next, its head.
/// A `fixed_stride` of 0 stands for any, and the head is then not fixed either.
template <int whole_groups, int fixed_stride, int fixed_head>
struct Rows {
  static constexpr int groups = whole_groups;

  explicit Rows(const WindowAxis& window)
      : stride(fixed_stride == 0 ? window.stride : fixed_stride),
        head(fixed_stride == 0 ? window.kernel - groups * stride : fixed_head) {}

  std::int64_t stride;
  std::int64_t head;
};

/// Calls `step(number, checked)` for each of `numbers`, with `std::false_type` for those within `middle`.
template <class Body>
HWY_INLINE void step_through(Range numbers, Range middle, const Body& step) {
  for (std::int64_t number = numbers.begin; number < numbers.end; ++number) {
    if (number == middle.begin) {
      for (; number < middle.end; ++number) step(number, std::false_type());
      if (number == numbers.end) break;
    }
    step(number, std::true_type());
  }
}

/// `Columns` says what a strip is. It reads `vectors` vectors from a row of cells, and writes a row of windows.
template <class Columns, Join join, class Window>
bool pool_strips(const Strips& strips) {
  using D = typename Columns::Tag;
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  constexpr int vectors = Columns::vectors;
  constexpr int groups = Window::groups;
  const Window rows(strips.window);
  const std::int64_t read = groups == 0 ? rows.head : rows.stride;
  const std::int64_t source_pitch = strips.source_pitch;  // Copies that no store can alias.
  const std::int64_t target_pitch = strips.target_pitch;
  const Range wanted = strips.target_rows;
  const Range present{0, strips.source_rows.size() * source_pitch};
  // Step `i` reads the head of window `i`, whose first row is `i * stride + lead`.
  const std::int64_t lead = groups * rows.stride - strips.window.before - strips.source_rows.begin;
  const Range inside{ceil_divide(-lead, rows.stride),
                     floor_divide(strips.source_rows.size() - lead - read, rows.stride) + 1};
  const Range middle = intersect(intersect(wanted, strips.even_rows), inside);
  NanProbe<D, join> probe;
  Columns::for_each(
      strips, [&](const Columns& columns, const T* source, T* target) HWY_ATTR __attribute__((always_inline)) {
        V sums[groups + 1][vectors];  // Of the last group, of the last two, and so on.
#pragma GCC unroll 16
        for (int i = 0; i < groups * vectors; ++i) sums[i / vectors][i % vectors] = neutral<join>(D());
        std::int64_t from = ((wanted.begin - groups) * rows.stride + lead) * source_pitch;
        step_through({wanted.begin - groups, wanted.end}, middle,
                     [&](std::int64_t window, auto checked) HWY_ATTR __attribute__((always_inline)) {
                       V group[vectors];
                       V fronts[vectors];
                       const auto add_row = [&](std::int64_t row) HWY_ATTR __attribute__((always_inline)) {
                         const std::int64_t at = from + row * source_pitch;
                         V cells[vectors];
                         for (V& v : cells) v = neutral<join>(D());
                         if (!checked || HWY_LIKELY(present.contains(at))) {
                           columns.read_cells(source + at, cells);
                           probe.see(cells[0], cells[vectors - 1]);
                         }
#pragma GCC unroll 2
                         for (int v = 0; v < vectors; ++v) {
                           group[v] = row == 0 ? cells[v] : joined<join>(group[v], cells[v]);
                           if (row == 0 || groups == 0 || row < rows.head) fronts[v] = group[v];
                         }
                       };
                       add_row(0);
#pragma GCC unroll 2
                       for (std::int64_t row = 1; row < read; ++row) add_row(row);
                       from += rows.stride * source_pitch;
                       if constexpr (groups > 0) {
#pragma GCC unroll 2
                         for (int v = 0; v < vectors; ++v) {
                           fronts[v] = joined<join>(sums[groups - 1][v], fronts[v]);
#pragma GCC unroll 8
                           for (int i = groups - 1; i > 0; --i) sums[i][v] = joined<join>(sums[i - 1][v], group[v]);
                           sums[0][v] = group[v];
                         }
                       }
                       if (checked && window < wanted.begin) return;
                       columns.write_windows(fronts, checked ? window : Columns::even_row, target);
                       target += target_pitch;
                     });
      });
  return probe.has_seen_nan();
}

/// The transpose of a sum: the head of a group is read by one window more than the rest of it. `Columns` reads a row
/// of windows into `cell_vectors` vectors.
template <class Columns, class Window>
bool spread_strips(const Strips& strips) {
  using D = typename Columns::Tag;
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  constexpr int vectors = Columns::cell_vectors;
  constexpr int groups = Window::groups;
  const Window rows(strips.window);
  const std::int64_t source_pitch = strips.source_pitch;
  const std::int64_t target_pitch = strips.target_pitch;
  const Range present = strips.source_rows;
  const Range wanted{0, strips.target_rows.size() * target_pitch};
  // Step `i` writes the first group of window `i`.
  const Range cells{strips.target_rows.begin + strips.window.before, strips.target_rows.end + strips.window.before};
  const std::int64_t first = cells.begin / rows.stride;
  const Range steps{std::min(first, std::max(first - groups, present.begin)), ceil_divide(cells.end, rows.stride)};
  const Range middle =
      intersect(intersect(present, strips.even_rows), {ceil_divide(cells.begin, rows.stride), cells.end / rows.stride});
  Columns::for_each(
      strips, [&](const Columns& columns, const T* source, T* target) HWY_ATTR __attribute__((always_inline)) {
        V sums[groups + 1][vectors];  // Of no windows, of the last one, and so on.
#pragma GCC unroll 16
        for (int i = 0; i < (groups + 1) * vectors; ++i) sums[i / vectors][i % vectors] = hn::Zero(D());
        std::int64_t from = (steps.begin - present.begin) * source_pitch;
        std::int64_t to = (steps.begin * rows.stride - cells.begin) * target_pitch;
        step_through(steps, middle, [&](std::int64_t window, auto checked) HWY_ATTR __attribute__((always_inline)) {
          V fronts[vectors];
          for (V& v : fronts) v = hn::Zero(D());
          if (!checked || present.contains(window))
            columns.read_windows(source + from, checked ? window : Columns::even_row, fronts);
          from += source_pitch;
#pragma GCC unroll 2
          for (int v = 0; v < vectors && groups > 0; ++v) {
            const V newest = fronts[v];
            fronts[v] = hn::Add(sums[groups][v], newest);
#pragma GCC unroll 8
            for (int i = groups; i > 0; --i) sums[i][v] = i == 1 ? newest : hn::Add(sums[i - 1][v], newest);
          }
          const auto write = [&](const V* values) HWY_ATTR __attribute__((always_inline)) {
            if (!checked || wanted.contains(to)) columns.write_cells(values, target + to);
            to += target_pitch;
          };
#pragma GCC unroll 3
          for (std::int64_t row = 0; row < rows.head; ++row) write(fronts);
#pragma GCC unroll 2
          for (std::int64_t row = rows.head; row < rows.stride; ++row) write(sums[groups]);
        });
      });
  return false;
}

/// Gives `pick<Rows>()`. There is code for windows of 2 to 7 rows with a stride of up to 3, and for any that span up to
/// two strides.
template <int stride = 1, int kernel = 2, class Pick>
StripLoop with_rows(const PlacedAxis& rows, const Pick& pick) {
  if constexpr (stride > 3) {
    if (rows.kernel > 2 * rows.stride) return nullptr;
    return rows.kernel > rows.stride ? pick.template operator()<Rows<1, 0, 0>>()
                                     : pick.template operator()<Rows<0, 0, 0>>();
  } else if constexpr (kernel > 7) {
    return with_rows<stride + 1>(rows, pick);
  } else {
    if (rows.stride != stride || rows.kernel != kernel) return with_rows<stride, kernel + 1>(rows, pick);
    return pick.template operator()<Rows<(kernel - 1) / stride, stride, (kernel - 1) % stride + 1>>();
  }
}

template <class Columns, Join join>
StripLoop pooling_loop(const PlacedAxis& rows) {
  return with_rows(rows, []<class Window>() -> StripLoop { return pool_strips<Columns, join, Window>; });
}

template <class Columns>
StripLoop spreading_loop(const PlacedAxis& rows) {
  return with_rows(rows, []<class Window>() -> StripLoop { return spread_strips<Columns, Window>; });
}

}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
