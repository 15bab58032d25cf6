#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "base/array.hpp"

namespace neurtran {

/// What a source of integers gives for a missing value. One of reals gives a NaN.
inline constexpr std::int64_t missing_integer = std::numeric_limits<std::int64_t>::min();

/// An array that need not fit in memory, with the samples on its first axis.
class Source {
 public:
  struct Form {
    DataType type = DataType::float32;  ///< Or float64, or int64.
    Extents extents;
    std::int64_t chunk = 1;  ///< How many samples in a row cost little more to read than one.
    bool has_gaps = false;   ///< Values may be missing.
    std::string title;       ///< For messages.
  };

  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  [[nodiscard]] virtual const Form& form() const = 0;

  /// `to` is dense and has the source's type. Any thread may call this, but only one at a time.
  virtual void read(Range samples, const View& to) const = 0;
};

}  // namespace neurtran
