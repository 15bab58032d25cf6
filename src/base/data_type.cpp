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
    case DataType::int8: return "int8";
    case DataType::float16: return "float16";
    case DataType::bfloat16: return "bfloat16";
  }
  return "unknown";
}

DataType parse_type(std::string_view name) {
  if (is_one_of(name, {"real32"})) return DataType::float32;
  if (is_one_of(name, {"real64"})) return DataType::float64;
  using enum DataType;
  for (const DataType type : {float32, float64, int32, int64, uint8, int8, float16, bfloat16}) {
    if (is_one_of(name, {name_of(type)})) return type;
  }
  invalid("dtype must be float32 or float64, or for pooling float16, bfloat16, uint8 or int8, but is ", Quoted{name});
}

}  // namespace neurtran
