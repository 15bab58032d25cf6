#include "codegen/language.hpp"

#include <array>
#include <charconv>

#include "base/data_type.hpp"

namespace neurtran::codegen {

std::string digits_of(double value, DataType type) {
  std::array<char, 32> room{};
  char* const first = room.data();
  char* const last = first + room.size();
  const std::string text(first, type == DataType::float32 ? std::to_chars(first, last, static_cast<float>(value)).ptr
                                                          : std::to_chars(first, last, value).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string listed(std::span<const std::string> entries) {
  std::string list;
  for (const std::string& entry : entries) list += (list.empty() ? "" : ", ") + entry;
  return list;
}

Entry in_precision(Entry entry, DataType type) {
  for (Entry::Parameter& parameter : entry.parameters) {
    if (parameter.array.is_real()) parameter.array.type = type;
  }
  return entry;
}

bool needs_conversion(const Entry::Parameter& given, const Variable& wanted, std::int64_t origin) {
  return given.array.is_logical || given.array.type != wanted.type || (given.array.id_count > 0 && origin != 0);
}

}  // namespace neurtran::codegen
