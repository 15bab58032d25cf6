#pragma once

#include <optional>
#include <string>

namespace neurtran::io::netcdf {

/// The units of a time coordinate, such as "hours since 2001-03-01 06:00:00".
struct TimeUnits {
  /// For the calendars of the CF conventions but the Julian, and for the standard one after 1582. The zone must be UTC.
  static std::optional<TimeUnits> of(const std::string& units, const std::string& calendar);

  [[nodiscard]] double in(const TimeUnits& other, double time) const {
    return (time * seconds + (start - other.start)) / other.seconds;
  }

  double seconds;  ///< Of one unit.
  double start;    ///< In seconds from a day that is fixed for each calendar.
};

}  // namespace neurtran::io::netcdf
