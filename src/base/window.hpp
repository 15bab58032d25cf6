#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/range.hpp"
#include "base/shape.hpp"

namespace neurtran {

inline constexpr std::size_t max_spatial_rank = 3;

// These limits keep setting a window up quick.
inline constexpr std::int64_t max_window_reach = 1 << 20;  ///< Of a span, a stride or a pad.
inline constexpr std::int64_t max_window_taps = 1 << 24;
inline constexpr std::int64_t max_edge_pad = 1 << 10;
inline constexpr std::int64_t max_uneven_extent = 1 << 16;  ///< Of an adaptive axis that does not divide evenly.

/// What lies in the padding.
enum class Edge : std::uint8_t {
  none,       ///< Nothing, or for a convolution zeros.
  periodic,   ///< The cells at the other end.
  reflect,    ///< The mirror image, in which the last cell is not repeated.
  replicate,  ///< The last cell.
};

/// Along one axis, window `i` reads the cells `i * stride - before + j * dilation`, for `j` below `kernel`.
struct WindowAxis {
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
  Edge edge = Edge::none;

  [[nodiscard]] constexpr std::int64_t span() const { return (kernel - 1) * dilation + 1; }
};

enum class Padding : std::uint8_t { given, valid, same_upper, same_lower };

/// The sliding window of a pooling or a convolution, before it meets an input.
struct Window {
  ShortList<WindowAxis, max_spatial_rank> axes;
  Padding padding = Padding::given;
  bool ceil_mode = false;
};

/// The extents and the pads of one axis of a window.
struct AxisSizes {
  Size input;
  Size output;
  Size before;
  Size after;
};

/// An axis of a window on an input, with its pads worked out.
struct PlacedAxis : WindowAxis {
  std::int64_t input = 1;
  std::int64_t output = 1;

  /// The windows divide the input as evenly as they can, and `kernel` is the length of the longest.
  bool is_adaptive = false;

  /// Where the axis is free, these replace the numbers above. No kernel meets such an axis.
  std::optional<AxisSizes> free = std::nullopt;

  [[nodiscard]] AxisSizes sizes() const { return free.value_or(AxisSizes{input, output, before, after}); }
  void set_sizes(const AxisSizes& sizes);

  /// Whether all the windows are alike, and read nothing in the padding.
  [[nodiscard]] constexpr bool is_plain() const { return edge == Edge::none && !is_adaptive; }

  [[nodiscard]] constexpr std::int64_t start(std::int64_t window) const {
    return is_adaptive ? window * input / output : window * stride - before;
  }

  /// The taps of a window that fall on `cells`.
  [[nodiscard]] constexpr Range taps_on(std::int64_t window, Range cells) const {
    const std::int64_t taps = is_adaptive ? ceil_divide((window + 1) * input, output) - start(window) : kernel;
    const auto first_from = [&](std::int64_t cell) {
      return std::clamp<std::int64_t>(ceil_divide(cell - start(window), dilation), 0, taps);
    };
    return {first_from(cells.begin), first_from(cells.end)};
  }

  /// The cells that an average counts. The overhang of a ceil-mode window is never among them.
  [[nodiscard]] constexpr Range counted(bool count_padding) const {
    return count_padding || edge != Edge::none ? Range{-before, input + after} : Range{0, input};
  }

  [[nodiscard]] constexpr std::int64_t divisor(std::int64_t window, bool count_padding) const {
    return taps_on(window, counted(count_padding)).size();
  }

  /// The input cell that stands at `cell`, which lies in the padding.
  [[nodiscard]] constexpr std::int64_t image_of(std::int64_t cell) const {
    if (edge == Edge::periodic) return cell < 0 ? cell + input : cell - input;
    if (edge == Edge::reflect) return cell < 0 ? -cell : 2 * (input - 1) - cell;
    return cell < 0 ? 0 : input - 1;
  }

  /// Whether each window reads its own cell, and nothing else.
  [[nodiscard]] constexpr bool is_identity() const {
    return kernel == 1 && stride == 1 && before == 0 && input == output;
  }

  /// The input cell that a tap reads, unless it falls on empty padding.
  [[nodiscard]] constexpr std::int64_t cell_of(std::int64_t window, std::int64_t tap) const {
    const std::int64_t cell = start(window) + tap * dilation;
    return Range{0, input}.contains(cell) ? cell : image_of(cell);
  }

  /// Whether one window reads the whole axis, and nothing else.
  [[nodiscard]] constexpr bool is_global() const {
    if (free) return is_adaptive && free->output == 1;
    return output == 1 && kernel == input && span() == input && before == 0;
  }
};

using Placement = ShortList<PlacedAxis, max_spatial_rank>;

/// Places `window` on the axes of `input` that start at `first_axis`. Fails if not even one window fits.
Placement place(const Window& window, const Shape& input, std::size_t first_axis);

/// The windows that take the axes of `input` from `first_axis` on to the extents `output`.
Placement place_adaptive(std::span<const std::int64_t> output, const Shape& input, std::size_t first_axis);

/// Fails if a window reads only padding, which pooling cannot give a meaning. `input` serves the message.
void require_cell_in_every_window(const Placement& placement, const Shape& input, std::size_t first_axis);

/// The list of one member of each axis: `each(placement, &PlacedAxis::output)`.
template <class Axes, class Member>
Extents each(const Axes& axes, Member member) {
  Extents list;
  for (const auto& axis : axes) list.push_back(static_cast<std::int64_t>(axis.*member));
  return list;
}

/// The extents of the input or of the output: `cells_of(placement, &AxisSizes::output)`.
Shape cells_of(const Placement& placement, Size AxisSizes::* side);

std::int64_t tap_count(const Placement& placement);

Text& operator<<(Text& text, const Placement& placement);

}  // namespace neurtran
