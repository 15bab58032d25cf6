#include "codegen/fortran.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "base/data_type.hpp"

namespace neurtran::codegen {

std::unique_ptr<Language> make_fortran() { return std::make_unique<Fortran>(); }

std::string Fortran::kind_of(DataType type) {
  return type == DataType::float32   ? "sp"
         : type == DataType::float64 ? "dp"
         : type == DataType::int64   ? "int64"
                                     : "int32";
}

std::string Fortran::real(double value, DataType type) {
  const bool is_single = type == DataType::float32;
  if (std::isnan(value)) value = std::numeric_limits<double>::quiet_NaN();
  const auto single = static_cast<float>(value);
  if (is_single ? single == 0 || std::isnormal(single) : value == 0 || std::isnormal(value)) {
    const std::string text = spell(digits_of(value, type), "_", kind_of(type));
    return std::signbit(value) ? spell("(", text, ")") : text;
  }
  const std::int64_t bits = is_single ? std::bit_cast<std::int32_t>(single) : std::bit_cast<std::int64_t>(value);
  const std::string size = std::isinf(is_single ? single : value)
                               ? "infinity"
                               : spell("tiny_", bits & ((std::int64_t{1} << (is_single ? 23 : 52)) - 1));
  const std::string name =
      spell(std::isnan(value) ? "nan" : spell(value < 0 ? "minus_" : "", size), "_", kind_of(type));
  named_numbers_.insert(spell("real(", kind_of(type), "), parameter :: ", name, " = transfer(", bits,
                              is_single ? "_int32" : "_int64", ", 1.0_", kind_of(type), ")"));
  return name;
}

// The lowest integer lies outside the standard's model, so its neighbour stands for it. An int32 has the default kind.
std::string Fortran::integer(std::int64_t value, DataType type) const {
  const bool is_long = type == DataType::int64;
  value =
      std::max(value, is_long ? -std::numeric_limits<std::int64_t>::max() : -std::numeric_limits<std::int32_t>::max());
  return spell(value < 0 ? "(" : "", value, is_long ? "_int64" : "", value < 0 ? ")" : "");
}

std::string Fortran::call(std::string_view function, DataType /*type*/, std::string_view arguments) const {
  if (function != "power") return spell(function, "(", arguments, ")");
  const std::size_t comma = arguments.find(", ");
  return spell(arguments.substr(0, comma), "**", arguments.substr(comma + 2));
}

std::string Fortran::converted(std::string_view value, DataType to) const {
  if (to == DataType::int32) return spell("int(", value, ")");
  return spell(is_real(to) ? "real(" : "int(", value, ", ", kind_of(to), ")");
}

std::string Fortran::select(std::string_view condition, std::string_view yes, std::string_view no) const {
  return spell("merge(", yes, ", ", no, ", ", condition, ")");
}

std::string Fortran::logic(Logic operation, std::string_view a, std::string_view b) const {
  if (operation == Logic::negation) return spell("(.not. ", a, ")");
  return spell("(", a, operation == Logic::both ? " .and. " : " .or. ", b, ")");
}

std::string Fortran::element(std::string_view array, const Index& index, bool has_lanes) const {
  return spell(array, has_lanes ? "(lane, " : "(", index.text(), ")");
}

}  // namespace neurtran::codegen
