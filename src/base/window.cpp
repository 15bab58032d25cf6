#include "base/window.hpp"

#include <algorithm>

namespace neurtran {
namespace {

Text describe(const PlacedAxis& axis, std::size_t number, const Shape& input) {
  return Text::of("along axis ", AxisNumber{number, input.size()}, " of an input of shape ", input, ", with kernel ",
                  axis.kernel, ", stride ", axis.stride, ", dilation ", axis.dilation, " and pads ", axis.before,
                  " and ", axis.after);
}

void check_edge(const PlacedAxis& axis, std::size_t number, const Shape& input) {
  const std::int64_t pad = std::max(axis.before, axis.after);
  if (pad > max_edge_pad)
    unsupported("with edges, a pad can be at most ", max_edge_pad, " cells ", describe(axis, number, input));
  const std::int64_t needed = axis.edge == Edge::replicate ? 1 : pad + (axis.edge == Edge::reflect ? 1 : 0);
  if (axis.input < needed)
    invalid("these edges need at least ", needed, " cells to repeat ", describe(axis, number, input));
}

}  // namespace

Placement place(const Window& window, const Shape& input, std::size_t first_axis) {
  Placement placement;
  for (const WindowAxis& given : window.axes) {
    const std::size_t number = first_axis + placement.size();
    PlacedAxis axis{given, input[number].fixed(), 0};
    if (window.padding == Padding::same_upper || window.padding == Padding::same_lower) {
      axis.output = ceil_divide(axis.input, axis.stride);
      const std::int64_t total = std::max<std::int64_t>(0, (axis.output - 1) * axis.stride + axis.span() - axis.input);
      axis.before = window.padding == Padding::same_upper ? total / 2 : total - total / 2;
      axis.after = total - axis.before;
    } else {
      const bool ceil_mode = window.ceil_mode && window.padding != Padding::valid;
      const std::int64_t room = axis.input + axis.before + axis.after - axis.span();
      axis.output = (ceil_mode ? ceil_divide(room, axis.stride) : floor_divide(room, axis.stride)) + 1;
      if (ceil_mode && axis.start(axis.output - 1) >= axis.input) --axis.output;
    }
    if (axis.output < 1) {
      invalid("the window does not fit: it spans ", axis.span(), " cells, but only ",
              axis.input + axis.before + axis.after, " are there ", describe(axis, number, input));
    }
    if (axis.before + axis.after == 0) axis.edge = Edge::none;
    if (axis.edge != Edge::none) check_edge(axis, number, input);
    placement.push_back(axis);
  }
  return placement;
}

Placement place_adaptive(std::span<const std::int64_t> output, const Shape& input, std::size_t first_axis) {
  Placement placement;
  for (const std::int64_t windows : output) {
    const std::int64_t cells = input[first_axis + placement.size()].fixed();
    if (std::min(cells, windows) < 1) invalid("cannot pool the shape ", input, " to the spatial extents ", output);
    const bool is_even = cells % windows == 0;
    PlacedAxis axis{{cells / windows, is_even ? cells / windows : 1}, cells, windows, !is_even};
    if (!is_even && std::max(cells, windows) > max_uneven_extent) {
      unsupported("an axis of more than ", max_uneven_extent, " cells must be divided evenly, which ", cells, " by ",
                  windows, " is not");
    }
    for (std::int64_t i = 0; !is_even && i < windows; ++i)
      axis.kernel = std::max(axis.kernel, axis.taps_on(i, {0, cells}).size());
    placement.push_back(axis);
  }
  return placement;
}

void require_cell_in_every_window(const Placement& placement, const Shape& input, std::size_t first_axis) {
  for (std::size_t i = 0; i < placement.size(); ++i) {
    const PlacedAxis& axis = placement[i];
    const auto check = [&](std::int64_t window) {
      if (axis.divisor(window, false) == 0) {
        invalid("window ", Position{window}, " would read only padding ", describe(axis, first_axis + i, input));
      }
    };
    // A window that starts inside the input reads its first tap, which leaves those that start in the padding.
    for (std::int64_t window = 0; window < axis.output && axis.start(window) < 0; ++window) check(window);
    check(axis.output - 1);
  }
}

std::int64_t tap_count(const Placement& placement) {
  return checked_product(span_of(each(placement, &PlacedAxis::kernel)));
}

Text& operator<<(Text& text, const Placement& placement) {
  return text << "kernel " << each(placement, &PlacedAxis::kernel) << " stride " << each(placement, &PlacedAxis::stride)
              << " dilation " << each(placement, &PlacedAxis::dilation) << " pads "
              << each(placement, &PlacedAxis::before) << each(placement, &PlacedAxis::after) << " from "
              << each(placement, &PlacedAxis::input) << " to " << each(placement, &PlacedAxis::output) << " edges "
              << each(placement, &PlacedAxis::edge) << " adaptive " << each(placement, &PlacedAxis::is_adaptive);
}

}  // namespace neurtran
