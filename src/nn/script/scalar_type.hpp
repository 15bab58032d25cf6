#pragma once

#include <cstdint>

namespace neurtran::script {

/// PyTorch's element types, by the numbers that TorchScript gives them.
enum class Type : std::uint8_t {
  uint8 = 0,
  int8 = 1,
  int16 = 2,
  int32 = 3,
  int64 = 4,
  float16 = 5,
  float32 = 6,
  float64 = 7,
  complex32 = 8,
  complex64 = 9,
  complex128 = 10,
  boolean = 11,
  bfloat16 = 15,
};

/// A promotion never leads to an earlier one of these.
enum class Category : std::uint8_t { truth, integer, real, complex };

constexpr Category category_of(Type type) {
  return type == Type::boolean                             ? Category::truth
         : type <= Type::int64                             ? Category::integer
         : type <= Type::float64 || type == Type::bfloat16 ? Category::real
                                                           : Category::complex;
}

constexpr bool is_complex(Type type) { return category_of(type) == Category::complex; }
constexpr bool is_inexact(Type type) { return category_of(type) >= Category::real; }
constexpr bool is_double(Type type) { return type == Type::float64 || type == Type::complex128; }

/// The type of the parts of a complex number. Any other type stays as it is.
constexpr Type real_type(Type type) {
  return !is_complex(type) ? type : is_double(type) ? Type::float64 : Type::float32;
}
constexpr Type complex_type(Type type) { return is_double(type) ? Type::complex128 : Type::complex64; }

}  // namespace neurtran::script
