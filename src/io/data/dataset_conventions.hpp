// What the attributes of a variable say about its stored numbers, by the NetCDF and CF conventions.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "io/stored_numbers.hpp"
#include "neurtran/view.hpp"

namespace neurtran::io::cf {

constexpr Exact infinity = std::numeric_limits<Exact>::infinity();

struct Bounds {
  [[nodiscard]] bool holds(Exact value) const { return value >= least && value <= most; }
  [[nodiscard]] bool is_limited() const { return least > -infinity || most < infinity; }

  Exact least = -infinity;
  Exact most = infinity;
};

/// An attribute that can be read in two ways. Only a stored number on which the two disagree is an error.
struct Ambiguity {
  Bounds first;  ///< With `second`, the stored numbers that each reading accepts, or that each takes for missing.
  Bounds second;
  std::string cause;
};

struct Conventions {
  [[nodiscard]] bool marks_gaps() const { return !markers.empty() || stored.is_limited() || unpacked.is_limited(); }

  NumberType type;             ///< It is unsigned if signed integers stand for unsigned ones.
  std::vector<Exact> markers;  ///< These stored numbers mean "missing".
  Bounds stored;
  Bounds unpacked;
  std::optional<DataType> unpacked_type;  ///< It has one if it is packed.
  Exact scale = 1;
  Exact offset = 0;
  std::vector<Ambiguity> ambiguities;
};

Conventions conventions_of(const AttributeFinder& attributes, NumberType stored, bool is_netcdf);

/// Refuses the `source` of a virtual dataset if its numbers mean something else than those of the `whole`.
void require_same_conventions(const AttributeFinder& source, const AttributeFinder& whole);

}  // namespace neurtran::io::cf
