#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/error.hpp"
#include "base/half.hpp"
#include "base/range.hpp"
#include "neurtran/view.hpp"

namespace neurtran {

/// Calls `body` with a zero of the C++ type that `type` stands for.
template <class Body>
decltype(auto) with_type(DataType type, const Body& body) {
  switch (type) {
    case DataType::float32: return body(float{});
    case DataType::float64: return body(double{});
    case DataType::int32: return body(std::int32_t{});
    case DataType::int64: return body(std::int64_t{});
    case DataType::uint8: return body(std::uint8_t{});
    case DataType::int8: return body(std::int8_t{});
    case DataType::float16: return body(Float16{});
    case DataType::bfloat16: return body(BFloat16{});
  }
  invalid("there is no element type number ", static_cast<int>(type));
}

/// As `with_type`, for a type that is known to be real.
template <class Body>
decltype(auto) with_real_type(DataType type, const Body& body) {
  return type == DataType::float32 ? body(float{}) : body(double{});
}

/// Whether kernels compute in this type. The other floating-point types only store.
constexpr bool is_real(DataType type) { return type == DataType::float32 || type == DataType::float64; }
constexpr bool is_half(DataType type) { return type == DataType::float16 || type == DataType::bfloat16; }
constexpr bool is_quantized(DataType type) { return type == DataType::uint8 || type == DataType::int8; }
constexpr bool is_index(DataType type) { return type == DataType::int32 || type == DataType::int64; }
constexpr bool is_integer(DataType type) { return is_quantized(type) || is_index(type); }

/// The values of uint8 or int8.
constexpr Range range_of(DataType type) { return type == DataType::uint8 ? Range{0, 256} : Range{-128, 128}; }

/// As `with_type`, for a type that is known to be int32 or int64.
template <class Body>
decltype(auto) with_index_type(DataType type, const Body& body) {
  return type == DataType::int32 ? body(std::int32_t{}) : body(std::int64_t{});
}

inline std::int64_t size_of(DataType type) {
  return with_type(type, [](auto zero) { return static_cast<std::int64_t>(sizeof zero); });
}

std::string_view name_of(DataType type);

/// The type with this `name_of`, or in Fortran's words "real32" or "real64".
DataType parse_type(std::string_view name);

inline Text& operator<<(Text& text, DataType type) { return text << name_of(type); }

/// The address `count` elements of `size` bytes past `base`.
inline const void* advance(const void* base, std::int64_t count, std::int64_t size) {
  return static_cast<const std::byte*>(base) + count * size;
}

inline void* advance(void* base, std::int64_t count, std::int64_t size) {
  return static_cast<std::byte*>(base) + count * size;
}

}  // namespace neurtran
