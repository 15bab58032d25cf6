// What the tables and the plots that the program writes have in common.
#pragma once

#include <cmath>
#include <string>
#include <vector>

namespace neurtran::cli {

/// A spreadsheet would take some first letters for the start of a formula.
std::string csv_cell(const std::string& name);

/// With all its digits. A NaN is empty.
std::string csv_number(double value);

std::string svg_text(const std::string& text);

/// Takes values to pixels.
struct Axis {
  [[nodiscard]] double pixel(double value) const {
    const auto scaled = [&](double x) { return is_logarithmic ? std::log(x) : x; };
    return from + (to - from) * (scaled(value) - scaled(least)) / (scaled(most) - scaled(least));
  }

  /// Round values, which are at least `finest` apart.
  [[nodiscard]] std::vector<double> ticks(double finest = 0) const;

  double least;
  double most;
  double from;
  double to;
  bool is_logarithmic = false;
};

}  // namespace neurtran::cli
