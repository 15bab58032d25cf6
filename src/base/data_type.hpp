#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/error.hpp"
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
  }
  invalid("there is no element type number ", static_cast<int>(type));
}

/// As `with_type`, for a type that is known to be real.
template <class Body>
decltype(auto) with_real_type(DataType type, const Body& body) {
  return type == DataType::float32 ? body(float{}) : body(double{});
}

constexpr bool is_real(DataType type) { return type == DataType::float32 || type == DataType::float64; }

inline std::int64_t size_of(DataType type) {
  return with_type(type, [](auto zero) { return static_cast<std::int64_t>(sizeof zero); });
}

std::string_view name_of(DataType type);

/// The type named "float32" or "float64", or in Fortran's words "real32" or "real64".
DataType parse_real_type(std::string_view name);

inline Text& operator<<(Text& text, DataType type) { return text << name_of(type); }

/// The address `count` elements of `size` bytes past `base`.
inline const void* advance(const void* base, std::int64_t count, std::int64_t size) {
  return static_cast<const std::byte*>(base) + count * size;
}

inline void* advance(void* base, std::int64_t count, std::int64_t size) {
  return static_cast<std::byte*>(base) + count * size;
}

}  // namespace neurtran
