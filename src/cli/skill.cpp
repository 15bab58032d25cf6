#include "cli/skill.hpp"

#include <algorithm>
#include <array>
#include <iomanip>

#include "cli/command.hpp"
#include "cli/figures.hpp"

namespace neurtran::cli {
namespace {

const char* colour_of(std::size_t place) {
  constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};
  return colours.at(place % colours.size());
}

void draw_frame(std::ostream& svg, const Axis& x, const Axis& y, double finest, const std::string& across,
                const std::string& up) {
  for (const double tick : x.ticks()) {
    svg << "<path d='M" << x.pixel(tick) << " 50V410' stroke='#ddd'/><text x='" << x.pixel(tick)
        << "' y='428' text-anchor='middle'>" << tick + 0.0 << "</text>\n";
  }
  for (const double tick : y.ticks(finest))
    svg << "<text x='" << x.from - 8 << "' y='" << y.pixel(tick) + 4 << "' text-anchor='end'>" << tick + 0.0
        << "</text>\n";
  svg << "<path d='M" << x.from << " 50V410H" << x.to << "' fill='none' stroke='black'/>\n<text x='"
      << (x.from + x.to) / 2 << "' y='450' text-anchor='middle'>" << across << "</text><text transform='translate("
      << x.from - 44 << " 230) rotate(-90)' text-anchor='middle'>" << svg_text(up) << "</text>\n";
}

/// The first level is at the top. An R2 below -1 is drawn at the edge.
void draw_profiles(std::ostream& svg, const std::vector<Profile>& profiles) {
  Axis x{0.99, 1, 70, 420};
  Axis y{0, 1, 56, 404};
  std::string dimension = profiles[0].dimension;
  for (const Profile& profile : profiles) {
    for (const double r2 : profile.r2) x.least = std::isnan(r2) ? x.least : std::clamp(r2, -1.0, x.least);
    if (static_cast<double>(profile.r2.size()) - 1 <= y.most) continue;
    y.most = static_cast<double>(profile.r2.size()) - 1;
    dimension = profile.dimension;
  }
  x.least -= (1 - x.least) / 20;
  draw_frame(svg, x, y, 1, "R&#178;", dimension);
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    std::string line;
    svg << "<g fill='" << colour_of(i) << "'>";
    for (double level = -1; const double r2 : profiles[i].r2) {
      ++level;
      if (std::isnan(r2)) continue;
      const double left = x.pixel(std::max(r2, -1.0));
      line += text_of(left, ',', y.pixel(level), ' ');
      svg << "<circle cx='" << left << "' cy='" << y.pixel(level) << "' r='2.5'/>";
    }
    svg << "</g>\n<polyline fill='none' stroke-width='1.5' stroke='" << colour_of(i) << "' points='" << line << "'/>\n";
  }
}

/// A prediction beyond the range of the targets is drawn at the edge.
void draw_points(std::ostream& svg, const std::vector<Profile>& profiles) {
  Axis x{-1, 1, 520, 880};
  for (const Profile& profile : profiles) {
    for (const auto& [target, prediction] : profile.points)
      x = {std::min(x.least, target * 1.05), std::max(x.most, target * 1.05), x.from, x.to};
  }
  const Axis y{x.least, x.most, 410, 50};
  draw_frame(svg, x, y, 0, "target, in standard deviations of its element", "prediction");
  svg << "<path d='M520 410L880 50' stroke='#888'/>\n";
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    svg << "<g fill='" << colour_of(i) << "' fill-opacity='0.35'>";
    for (const auto& [target, prediction] : profiles[i].points)
      svg << "<circle cx='" << x.pixel(target) << "' cy='" << y.pixel(std::clamp(prediction, y.least, y.most))
          << "' r='1.6'/>";
    svg << "</g>\n";
  }
}

}  // namespace

std::string skill_as_text(const std::vector<Profile>& profiles) {
  std::ostringstream text;
  for (const Profile& profile : profiles) {
    const int width = static_cast<int>(std::max<std::size_t>(profile.dimension.size(), 6) + 2);
    text << '\n'
         << profile.name << (profile.units.empty() ? "" : text_of(", in ", profile.units)) << '\n'
         << std::setw(width) << profile.dimension;
    for (const char* const title : {"r2", "bias", "rmse", "mae"}) text << std::setw(12) << title;
    for (std::size_t i = 0; i < profile.r2.size(); ++i) {
      text << '\n'
           << std::setw(width) << i << std::setprecision(4) << (profile.r2[i] > -1e4 ? std::fixed : std::defaultfloat);
      for (const double value : {profile.r2[i], profile.bias[i], profile.rmse[i], profile.mae[i]}) {
        std::isnan(value) ? text << std::setw(12) << '-' : text << std::setw(12) << value;
        text << std::scientific << std::setprecision(3);
      }
    }
    text << '\n';
  }
  return text.str();
}

std::string skill_as_csv(const std::vector<Profile>& profiles) {
  std::string text(skill_csv_start);
  for (const Profile& profile : profiles) {
    for (std::size_t i = 0; i < profile.r2.size(); ++i) {
      text +=
          text_of(csv_cell(profile.name), ',', i, ',', csv_number(profile.r2[i]), ',', csv_number(profile.bias[i]), ',',
                  csv_number(profile.rmse[i]), ',', csv_number(profile.mae[i]), ',', csv_cell(profile.units), '\n');
    }
  }
  return text;
}

std::string skill_as_svg(const std::vector<Profile>& profiles) {
  std::ostringstream svg;
  svg << std::setprecision(4) << skill_svg_start
      << "<rect width='900' height='460' fill='white'/>\n<text x='70' y='26'>";
  for (std::size_t i = 0; i < profiles.size(); ++i)
    svg << "<tspan dx='" << (i > 0 ? 16 : 0) << "' fill='" << colour_of(i) << "'>" << svg_text(profiles[i].name)
        << "</tspan>";
  svg << "</text>\n";
  draw_profiles(svg, profiles);
  draw_points(svg, profiles);
  return svg.str() + "</svg>\n";
}

}  // namespace neurtran::cli
