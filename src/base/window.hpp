#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/range.hpp"
#include "base/shape.hpp"

namespace neurtran {

inline constexpr std::size_t max_spatial_rank = 3;

/// Along one axis, window `i` reads the cells `i * stride - before + j * dilation`, for `j` below `kernel`.
struct WindowAxis {
  std::int64_t kernel = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;

  [[nodiscard]] constexpr std::int64_t span() const { return (kernel - 1) * dilation + 1; }
};

enum class Padding : std::uint8_t { given, valid, same_upper, same_lower };

/// The sliding window of a pooling or a convolution, before it meets an input.
struct Window {
  ShortList<WindowAxis, max_spatial_rank> axes;
  Padding padding = Padding::given;
  bool ceil_mode = false;
};

/// An axis of a window on an input, with its pads worked out.
struct PlacedAxis : WindowAxis {
  std::int64_t input = 1;
  std::int64_t output = 1;

  [[nodiscard]] constexpr std::int64_t start(std::int64_t window) const { return window * stride - before; }

  /// The taps of a window that fall on `cells`.
  [[nodiscard]] constexpr Range taps_on(std::int64_t window, Range cells) const {
    const auto first_from = [&](std::int64_t cell) {
      return std::clamp<std::int64_t>(ceil_divide(cell - start(window), dilation), 0, kernel);
    };
    return {first_from(cells.begin), first_from(cells.end)};
  }

  /// The cells that an average counts. The overhang of a ceil-mode window is never among them.
  [[nodiscard]] constexpr Range counted(bool count_padding) const {
    return count_padding ? Range{-before, input + after} : Range{0, input};
  }

  [[nodiscard]] constexpr std::int64_t divisor(std::int64_t window, bool count_padding) const {
    return taps_on(window, counted(count_padding)).size();
  }

  /// Whether one window reads the whole axis, and nothing else.
  [[nodiscard]] constexpr bool is_global() const {
    return output == 1 && kernel == input && span() == input && before == 0;
  }
};

using Placement = ShortList<PlacedAxis, max_spatial_rank>;

/// Places `window` on the axes of `input` that start at `first_axis`. Fails if not even one window fits.
Placement place(const Window& window, const Shape& input, std::size_t first_axis);

/// Fails if a window reads only padding, which pooling cannot give a meaning. `input` serves the message.
void require_cell_in_every_window(const Placement& placement, const Shape& input, std::size_t first_axis);

/// The list of one member of each axis: `each(placement, &PlacedAxis::output)`.
template <class Axes, class Member>
Extents each(const Axes& axes, Member member) {
  Extents list;
  for (const auto& axis : axes) list.push_back(axis.*member);
  return list;
}

std::int64_t tap_count(const Placement& placement);

Text& operator<<(Text& text, const Placement& placement);

}  // namespace neurtran
