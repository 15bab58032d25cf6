#pragma once

#include <algorithm>
#include <cstdint>

namespace neurtran {

/// Division that rounds down, also below zero. The divisor is positive.
constexpr std::int64_t floor_divide(std::int64_t a, std::int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr std::int64_t ceil_divide(std::int64_t a, std::int64_t b) { return -floor_divide(-a, b); }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) { return ceil_divide(a, multiple) * multiple; }

/// The integers from `begin` up to, but without, `end`.
struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] constexpr std::int64_t size() const { return end - begin; }
  [[nodiscard]] constexpr bool empty() const { return end <= begin; }

  /// One comparison, which no value can overflow. The range must not be reversed.
  [[nodiscard]] constexpr bool contains(std::int64_t value) const {
    return static_cast<std::uint64_t>(value) - static_cast<std::uint64_t>(begin) < static_cast<std::uint64_t>(size());
  }

  friend bool operator==(Range, Range) = default;
};

constexpr Range intersect(Range a, Range b) { return {std::max(a.begin, b.begin), std::min(a.end, b.end)}; }

/// One of `count` nearly equal parts of a job.
struct Share {
  std::int64_t index = 0;
  std::int64_t count = 1;

  /// This part of `items` items, which are handed out in whole `grain`s.
  [[nodiscard]] constexpr Range of(std::int64_t items, std::int64_t grain = 1) const {
    if (count == 1) return {0, items};
    const std::int64_t grains = ceil_divide(items, grain);
    const auto start = [&](std::int64_t part) {
      return std::min(items, (grains / count * part + grains % count * part / count) * grain);
    };
    return {start(index), start(index + 1)};
  }

  /// One of `parts` parts of this part.
  [[nodiscard]] constexpr Share divided(std::int64_t part, std::int64_t parts) const {
    return {index * parts + part, count * parts};
  }
};

}  // namespace neurtran
