#include "io/netcdf/times.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <locale>
#include <sstream>

#include "base/attributes.hpp"

namespace neurtran::io::netcdf {
namespace {

std::optional<int> day_number(int year, unsigned month, int day, const std::string& calendar) {
  const auto in_year = [&](int which) {
    const std::chrono::sys_days first = std::chrono::year(which) / std::chrono::month(month) / 1;
    return static_cast<int>(first.time_since_epoch().count()) + day;
  };
  if (is_one_of(calendar, {"proleptic_gregorian"}) ||
      (year > 1582 && is_one_of(calendar, {"", "standard", "gregorian"})))
    return in_year(year);
  if (is_one_of(calendar, {"noleap", "365_day"})) return 365 * year + in_year(2001);
  if (is_one_of(calendar, {"all_leap", "366_day"})) return 366 * year + in_year(2000);
  if (is_one_of(calendar, {"julian"}) && year > 0)
    return 365 * year + (year - 1) / 4 + (year % 4 == 0 ? in_year(2000) + 366 : in_year(2001));
  if (is_one_of(calendar, {"360_day"})) return 360 * year + 30 * static_cast<int>(month) + day;
  return std::nullopt;
}

}  // namespace

std::optional<TimeUnits> TimeUnits::of(const std::string& units, const std::string& calendar) {
  constexpr std::array<std::pair<std::string_view, double>, 7> lengths{{{"day", 86400},
                                                                        {"hour", 3600},
                                                                        {"minute", 60},
                                                                        {"second", 1},
                                                                        {"millisecond", 1e-3},
                                                                        {"microsecond", 1e-6},
                                                                        {"nanosecond", 1e-9}}};
  std::string text = units;
  if (text.find('+') != std::string::npos && !text.ends_with("+00:00")) return std::nullopt;
  text.erase(std::min(text.size(), text.find_first_of("+ZU")));
  if (std::ranges::count(text, '-') != 2) return std::nullopt;
  std::ranges::replace_if(text, [](char letter) { return letter == '-' || letter == ':' || letter == 'T'; }, ' ');
  std::istringstream words(text);
  words.imbue(std::locale::classic());
  std::string unit;
  std::string since;
  int year = 0;
  unsigned month = 0;
  int day = 0;
  if (!(words >> unit >> since >> year >> month >> day) || since != "since" || year > 32767 || month < 1 ||
      month > 12 || day > 31)
    return std::nullopt;
  if (unit.ends_with('s')) unit.pop_back();
  const auto* const length = std::ranges::find(lengths, unit, &std::pair<std::string_view, double>::first);
  const std::optional<int> days = day_number(year, month, day, calendar);
  if (length == lengths.end() || !days) return std::nullopt;
  TimeUnits found{length->second, 86400.0 * *days};
  for (const double seconds : {3600, 60, 1}) {
    if (double count = 0; words >> count) found.start += count * seconds;
  }
  return words.eof() || (words >> std::ws).eof() ? std::optional(found) : std::nullopt;
}

}  // namespace neurtran::io::netcdf
