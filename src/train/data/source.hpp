#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include "base/array.hpp"
#include "neurtran/outline.hpp"

namespace neurtran {

/// What a source of integers gives for a missing value. One of reals gives a NaN.
inline constexpr std::int64_t missing_integer = std::numeric_limits<std::int64_t>::min();

template <class T>
bool is_gap(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value == missing_integer;
  } else {
    return std::isnan(value);
  }
}

/// An array that need not fit in memory, with the samples on its first axis.
class Source {
 public:
  struct Form {
    DataType type = DataType::float32;  ///< Or float64, or int64.
    Extents extents;
    std::int64_t chunk = 1;  ///< How many samples in a row cost little more to read than one.
    bool has_gaps = false;   ///< Values may be missing.
    std::string title;       ///< For messages.

    /// Reading calls a library that is not thread-safe, so the host's own functions must not run meanwhile.
    bool needs_host_idle = false;
    Provenance provenance{};  // NOLINT(readability-redundant-member-init): it has no ranges.
  };

  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  [[nodiscard]] virtual const Form& form() const = 0;

  /// `to` is dense and has the source's type. Any thread may call this, but only one at a time.
  virtual void read(Range samples, const View& to) const = 0;

  /// Where an element of a sample comes from, for a message.
  [[nodiscard]] virtual Text place_of(std::int64_t sample, std::int64_t /*element*/) const {
    return Text::of(form().title, ", in sample ", Position{sample});
  }
};

}  // namespace neurtran
