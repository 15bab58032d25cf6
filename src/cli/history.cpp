#include "cli/history.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cli/figures.hpp"
#include "cli/outputs.hpp"

namespace neurtran::cli {
namespace {

struct Curve {
  const char* name;
  const char* title;
  const char* colour;
};

constexpr std::string_view svg_start =
    R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 400" font-family="sans-serif" font-size="13">
<title>The loss in each epoch</title>)";

/// A figure that an epoch lacked is empty.
std::string history_as_csv(const History& history) {
  std::vector<std::string> names{"loss"};
  for (const auto& [name, values] : history) {
    if (name != "loss") names.push_back(name);
  }
  std::string text = "epoch";
  for (const std::string& name : names) text.append(",").append(csv_cell(name));
  for (std::size_t epoch = 0; history.contains("loss") && epoch < history.at("loss").size(); ++epoch) {
    text += text_of('\n', epoch + 1);
    for (const std::string& name : names) text.append(",").append(csv_number(history.at(name)[epoch]));
  }
  return text + '\n';
}

std::string history_as_svg(const History& history) {
  std::vector<Curve> curves{{"loss", "training", "#0072b2"}, {"val_loss", "validation", "#d55e00"}};
  std::erase_if(curves, [&](const Curve& curve) { return !history.contains(curve.name); });
  Axis x{1, 2, 80, 620};
  Axis y{HUGE_VAL, -HUGE_VAL, 350, 40};
  for (const Curve& curve : curves) {
    x.most = std::max(x.most, static_cast<double>(history.at(curve.name).size()));
    for (const double value : history.at(curve.name)) {
      if (std::isfinite(value)) y = {std::min(y.least, value), std::max(y.most, value), y.from, y.to};
    }
  }
  y.is_logarithmic = y.least > 0 && y.most > 100 * y.least;
  if (y.least > y.most) y.least = y.most = 0;
  if (y.least == y.most) y.most += std::max(std::abs(y.most), 1e-300) + (y.most == 0 ? 1 : 0);

  std::ostringstream svg;
  svg << svg_start << R"(<rect width="640" height="400" fill="white"/>
<text x="350" y="392" text-anchor="middle">epoch</text><text x="72" y="22" text-anchor="end">loss</text>
<path d="M80 40V350H620" fill="none" stroke="black"/>
)";
  for (const double tick : y.ticks()) {
    svg << "<path d='M80 " << y.pixel(tick) << "H620' stroke='#ddd'/><text x='72' y='" << y.pixel(tick) + 4
        << "' text-anchor='end'>" << tick << "</text>\n";
  }
  for (const double tick : x.ticks(1))
    svg << "<text x='" << x.pixel(tick) << "' y='370' text-anchor='middle'>" << tick << "</text>\n";
  for (int legend = 460; const Curve& curve : curves) {
    svg << "<text x='" << std::exchange(legend, legend + 80) << "' y='22' fill='" << curve.colour << "'>" << curve.title
        << "</text>\n<polyline fill='none' stroke-width='2' stroke-linecap='round' stroke='" << curve.colour
        << "' points='";
    double epoch = 0;
    for (const double value : history.at(curve.name)) {
      ++epoch;
      if (!std::isfinite(value)) continue;
      const std::string point = text_of(x.pixel(epoch), ',', y.pixel(value), ' ');
      svg << point << (history.at(curve.name).size() == 1 ? point : "");  // A lone point then shows as a dot.
    }
    svg << "'/>\n";
  }
  return svg.str() + "</svg>\n";
}

}  // namespace

HistoryFiles::HistoryFiles(const Arguments& arguments, std::vector<std::filesystem::path> kept) {
  const auto add = [&](const char* option, auto contents, std::initializer_list<std::string_view> starts) {
    if (!arguments.has(option)) return;
    const std::filesystem::path path = arguments.text(option);
    require_writable(path, kept);
    require_own_kind(path, text_of("a ", option), starts);
    files_.push_back({path, is_stream(path), contents});
    if (!files_.back().is_stream) kept.push_back(path);
  };
  add("history", history_as_csv, {"epoch,loss,", "epoch,loss\n"});
  add("plot", history_as_svg, {svg_start});
}

void HistoryFiles::update(const History& history) {
  if (std::chrono::steady_clock::now() < due_) return;
  for (const File& file : files_) {
    if (!file.is_stream) write_file(file.path, file.contents(history));
  }
  due_ = std::chrono::steady_clock::now() + std::chrono::seconds(2);
}

void HistoryFiles::finish(const History& history) const {
  for (const File& file : files_) write_file(file.path, file.contents(history));
}

}  // namespace neurtran::cli
