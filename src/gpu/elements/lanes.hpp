#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "gpu/kernel_writer.hpp"

namespace neurtran::gpu {

/// How a kernel shares out the lines along the middle axis of `[outer, count, inner]`. A group takes one part of each
/// of `width` neighbouring lines, with `lanes` threads for each. Neither depends on the number of samples, so a sample
/// keeps its bits in any batch.
struct Lanes {
  /// How many elements a thread loads at once.
  static constexpr std::int64_t run = 8;

  /// `count` is the most that a line can have. A line gets enough lanes for `share` elements each, if it can.
  Lanes(Extent outer, std::int64_t count, Extent inner_extent, const Driver::Traits& traits, std::int64_t share = run);

  /// How many parts of a line fill a large device.
  [[nodiscard]] std::int64_t parts_to_fill() const;

  [[nodiscard]] std::int64_t groups(const SymbolValues& symbols, std::int64_t parts) const {
    return ceil_divide(lines.at(symbols), width) * parts;
  }

  /// Starts a body that has the macros COUNT and PARTS. It names the thread's `lane`, `part` and `line`, whether that
  /// line `is_real` or else repeats the last, and `ELEMENT(j)`, the offset of an element of it.
  /// It has room to combine `most_values` of that type at once.
  void start(KernelWriter& step, DataType type, std::int64_t most_values = 1) const;

  /// Statements after which lane 0, or with `for_all` each lane, has in the `count` elements at `values` what the macro
  /// or function `operation` makes of those of all lanes.
  [[nodiscard]] std::string combine(std::string_view values, std::int64_t count, std::string_view operation,
                                    bool for_all) const;

  Extent lines;
  Extent inner;
  std::int64_t lanes;
  std::int64_t width;
};

}  // namespace neurtran::gpu
