// The choice of a step's length along a direction of descent.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace neurtran {

/// A point of the line, where everything is finite.
struct LinePoint {
  double length;
  double value;
  double slope;
  std::vector<double> gradient;
};

/// Gives the point at a length, or nothing if it is not finite.
using Line = std::function<std::optional<LinePoint>(double length)>;

/// The point at `length` or, for as long as that is not finite, halfway back to `safe`.
LinePoint finite_point(const Line& line, double safe, double length);

struct SearchLimits {
  std::int64_t trials;  ///< The first is made in any case.
  double resolution;    ///< Lengths that lie closer are not told apart.
  bool must_descend;    ///< Allows a few more trials while no point lies below the start.
};

struct SearchResult {
  LinePoint point;  ///< At worst the start.
  std::int64_t trials;
};

/// Looks, from `length` on, for a point that meets the strong Wolfe conditions. These are algorithms 3.5 and 3.6 of
/// Nocedal and Wright's Numerical Optimization, with the constants of PyTorch, so that both try the same points.
SearchResult strong_wolfe(const Line& line, const LinePoint& start, double length, const SearchLimits& limits);

}  // namespace neurtran
