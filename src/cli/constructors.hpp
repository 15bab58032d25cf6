// The constructors of the layers, as data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace neurtran::cli {

// NOLINTBEGIN(readability-redundant-member-init): so that members can be left out without a warning.
struct Parameter {
  /// How a value becomes an attribute. A `mode` goes into the name of the operator.
  enum class Form : std::uint8_t { plain, mode, kernel, padding, axis, axis_count };

  std::string_view name;
  const char* attribute;
  Form form = Form::plain;
  bool is_needed = false;
  std::string_view otherwise{};       ///< Its default, if it has one.
  std::string_view otherwise_like{};  ///< Or the parameter whose value it then takes.
  std::string_view prefix{};          ///< What the attribute has in front of the value.
};
// NOLINTEND(readability-redundant-member-init)

struct Constructor {
  std::string_view name;
  std::string_view layer;
  std::size_t rank;  ///< The number of spatial axes that its name states, or 0.
  std::vector<std::pair<const char*, const char*>> attributes;
  std::vector<Parameter> parameters;
};

std::vector<Constructor> constructors();

}  // namespace neurtran::cli
