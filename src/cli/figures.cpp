#include "cli/figures.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "cli/command.hpp"

namespace neurtran::cli {

std::string csv_cell(const std::string& name) {
  std::string cell = name.find_first_of("=+-@\t\r") == 0 ? "'" : "";
  for (const char letter : name) cell.append(letter == '"' ? 2 : 1, letter);
  return name.find_first_of(",;\"\r\n") == std::string::npos ? cell : text_of('"', cell, '"');
}

std::string csv_number(double value) {
  std::array<char, 32> digits{};
  return {digits.data(),
          std::isnan(value) ? digits.data() : std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string svg_text(const std::string& text) {
  std::string escaped;
  for (const char letter : text)
    escaped += letter == '&'   ? "&amp;"
               : letter == '<' ? "&lt;"
               : letter == '>' ? "&gt;"
                               : std::string{static_cast<unsigned char>(letter) < ' ' ? ' ' : letter};
  return escaped;
}

std::vector<double> Axis::ticks(double finest) const {
  std::vector<double> values;
  const double span = is_logarithmic ? std::log10(most / least) : most - least;
  const double power = std::pow(10, std::floor(std::log10(span / 4)));
  const double step = std::max(is_logarithmic ? 1 : finest, power * (span > 20 * power ? 5 : span > 8 * power ? 2 : 1));
  const double first = std::ceil((is_logarithmic ? std::log10(least) : least) / step);
  for (int i = 0; i < 12; ++i) {
    const double value = is_logarithmic ? std::pow(10, (first + i) * step) : (first + i) * step;
    if (value <= most) values.push_back(value);
  }
  return values;
}

}  // namespace neurtran::cli
