// The numbers and attributes of a variable, whichever library reads them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace neurtran::io {

/// Holds every number of 64 bits, whole or not.
using Exact = long double;

struct NumberType {
  bool is_real = false;
  bool is_signed = false;
  int bits = 0;
};

/// It holds text, or else numbers.
struct StoredAttribute {
  std::optional<std::string> text;  ///< Several have blanks between.
  std::vector<Exact> values;
  NumberType type;
};

/// Gives nothing for an attribute that is absent.
using AttributeFinder = std::function<std::optional<StoredAttribute>(const char* name)>;

}  // namespace neurtran::io
