#include "base/window.hpp"

#include <algorithm>
#include <string>
#include <vector>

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
  if (!axis.free && axis.input < needed)
    invalid("these edges need at least ", needed, " cells to repeat ", describe(axis, number, input));
}

}  // namespace

void PlacedAxis::set_sizes(const AxisSizes& sizes) {
  const auto number = [](Size size) { return size.is_number() ? size.fixed() : 0; };
  input = number(sizes.input);
  output = number(sizes.output);
  before = number(sizes.before);
  after = number(sizes.after);
  free = sizes.input.is_number() && sizes.output.is_number() ? std::nullopt : std::optional(sizes);
}

Placement place(const Window& window, const Shape& input, std::size_t first_axis) {
  Placement placement;
  for (const WindowAxis& given : window.axes) {
    const std::size_t number = first_axis + placement.size();
    AxisSizes sizes{input[number].size(), 0, given.before, given.after};
    if (window.padding == Padding::same_upper || window.padding == Padding::same_lower) {
      sizes.output = ceil_divide(sizes.input, given.stride);
      const Size total = larger(0, (sizes.output - 1) * given.stride + given.span() - sizes.input);
      sizes.before = window.padding == Padding::same_upper ? floor_divide(total, 2) : ceil_divide(total, 2);
      sizes.after = total - sizes.before;
    } else {
      const bool ceil_mode = window.ceil_mode && window.padding != Padding::valid;
      const Size room = sizes.input + sizes.before + sizes.after - given.span();
      sizes.output = (ceil_mode ? ceil_divide(room, given.stride) : floor_divide(room, given.stride)) + 1;
      // A last window that would start beyond the input is dropped.
      if (ceil_mode && given.after + given.stride > given.span())
        sizes.output = sizes.output -
                       evaluate(Function::less_equal, sizes.input, (sizes.output - 1) * given.stride - sizes.before);
    }
    PlacedAxis axis{given};
    axis.set_sizes(sizes);
    if (sizes.output.most() < 1) {
      invalid("the window does not fit: it spans ", axis.span(), " cells, but only ",
              axis.input + axis.before + axis.after, " are there ", describe(axis, number, input));
    }
    if (sizes.before + sizes.after == 0) axis.edge = Edge::none;
    if (axis.edge != Edge::none) check_edge(axis, number, input);
    placement.push_back(axis);
  }
  return placement;
}

Placement place_adaptive(std::span<const std::int64_t> output, const Shape& input, std::size_t first_axis) {
  Placement placement;
  for (const std::int64_t windows : output) {
    const Size size = input[first_axis + placement.size()].size();
    if (size == 0 || windows < 1) invalid("cannot pool the shape ", input, " to the spatial extents ", output);
    if (!size.is_number()) {
      placement.emplace_back(PlacedAxis{{}, 0, 0, true}).set_sizes({size, windows, 0, 0});
      continue;
    }
    const std::int64_t cells = size.fixed();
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
    if (axis.free) continue;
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

Shape cells_of(const Placement& placement, Size AxisSizes::* side) {
  Shape cells;
  for (const PlacedAxis& axis : placement) cells.emplace_back(axis.sizes().*side);
  return cells;
}

std::int64_t tap_count(const Placement& placement) {
  return checked_product(span_of(each(placement, &PlacedAxis::kernel)));
}

Text& operator<<(Text& text, const Placement& placement) {
  const auto list = [&](Size AxisSizes::* member) {
    std::vector<std::string> entries;
    for (const PlacedAxis& axis : placement) entries.push_back(text_of(axis.sizes().*member));
    return Text().add_per_axis(entries);
  };
  return text << "kernel " << each(placement, &PlacedAxis::kernel) << " stride " << each(placement, &PlacedAxis::stride)
              << " dilation " << each(placement, &PlacedAxis::dilation) << " pads " << list(&AxisSizes::before)
              << list(&AxisSizes::after) << " from " << list(&AxisSizes::input) << " to " << list(&AxisSizes::output)
              << " edges " << each(placement, &PlacedAxis::edge) << " adaptive "
              << each(placement, &PlacedAxis::is_adaptive);
}

}  // namespace neurtran
