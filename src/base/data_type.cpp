#include "base/data_type.hpp"

#include "base/attributes.hpp"

namespace neurtran {

std::string_view name_of(DataType type) {
  switch (type) {
    case DataType::float32: return "float32";
    case DataType::float64: return "float64";
    case DataType::int32: return "int32";
    case DataType::int64: return "int64";
    case DataType::uint8: return "uint8";
  }
  return "unknown";
}

DataType parse_real_type(std::string_view name) {
  if (is_one_of(name, {"float32", "real32"})) return DataType::float32;
  if (is_one_of(name, {"float64", "real64"})) return DataType::float64;
  invalid("dtype must be float32 or float64, but is ", Quoted{name});
}

}  // namespace neurtran
