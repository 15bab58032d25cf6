// The scores of `evaluate`, for people to read.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace neurtran::cli {

/// The scores of one variable, or of one output, with an entry for each element or level.
struct Profile {
  std::string name;
  std::string units;
  std::string dimension;  ///< What its entries count.
  std::vector<double> r2;
  std::vector<double> bias;
  std::vector<double> rmse;
  std::vector<double> mae;

  /// Pairs of a target and its prediction, each less the mean of its element's targets and over their deviation.
  std::vector<std::pair<double, double>> points;
};

std::string skill_as_text(const std::vector<Profile>& profiles);
std::string skill_as_csv(const std::vector<Profile>& profiles);

/// The profiles of R2, beside the predictions against the targets.
std::string skill_as_svg(const std::vector<Profile>& profiles);

inline constexpr std::string_view skill_csv_start = "variable,index,r2,bias,rmse,mae,units\n";
inline constexpr std::string_view skill_svg_start =
    R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 460" font-family="sans-serif" font-size="13">
<title>The skill of a network</title>)";

}  // namespace neurtran::cli
