#include "codegen/lowering.hpp"

namespace neurtran::codegen {
namespace {

void nest_windows(Writer& writer, const Placement& placement, const Indices& outer,
                  const std::function<void(const Indices&)>& body) {
  if (outer.size() == placement.size()) return body(outer);
  writer.loop(placement[outer.size()].output, [&](const Index& i) {
    Indices window = outer;
    window.push_back(i);
    nest_windows(writer, placement, window, body);
  });
}

/// For each window and tap of an axis with edges or uneven windows, its cell, or -1.
Tensor cells_of_taps(const PlacedAxis& axis) {
  std::vector<std::int32_t> cells;
  for (std::int64_t window = 0; window < axis.output; ++window) {
    const Range taps = axis.taps_on(window, axis.counted(false));
    for (std::int64_t tap = 0; tap < axis.kernel; ++tap)
      cells.push_back(taps.contains(tap) ? static_cast<std::int32_t>(axis.cell_of(window, tap)) : -1);
  }
  return Tensor::known({cells.data(), {axis.output, axis.kernel}});
}

void nest_taps(Writer& writer, const Placement& placement, const Indices& window, const Indices& outer,
               const Index& number, const std::function<void(const Indices&, const Index&)>& body) {
  if (outer.size() == placement.size()) return body(outer, number);
  const PlacedAxis& axis = placement[outer.size()];
  const Index& own = window[outer.size()];
  writer.loop(axis.kernel, [&](const Index& tap) {
    Indices cell = outer;
    const auto go_on = [&] { nest_taps(writer, placement, window, cell, number * axis.kernel + tap, body); };
    cell.push_back(own * axis.stride + tap * axis.dilation + -axis.before);
    if (axis.is_plain() && axis.before <= 0 && axis.start(axis.output - 1) + axis.span() <= axis.input) return go_on();
    cell.back() =
        writer.shared_index(axis.is_plain() ? cell.back().text() : writer.read(cells_of_taps(axis).at(own).at(tap)));
    const std::string name = cell.back().text();
    writer.when(writer.language.logic(Language::Logic::both, spell(name, " >= 0"), spell(name, " < ", axis.input)),
                go_on);
  });
}

}  // namespace

void for_each_window(Writer& writer, const Placement& placement, const std::function<void(const Indices&)>& body) {
  nest_windows(writer, placement, {}, body);
}

void for_each_tap(Writer& writer, const Placement& placement, const Indices& window,
                  const std::function<void(const Indices&, const Index&)>& body) {
  nest_taps(writer, placement, window, {}, 0, body);
}

}  // namespace neurtran::codegen
