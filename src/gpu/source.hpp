// The text of a kernel, in the dialect that both NVRTC and OpenCL C 1.2 compile: C with no templates, references or
// overloads of its own, and with the words that dialect.cpp defines.
#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/replaced.hpp"
#include "base/shape.hpp"
#include "neurtran/view.hpp"

namespace neurtran::gpu {

/// The dialect's name for an element as it lies in memory: f32, f64, i32, i64, u8, i8, and u16 for both halves.
std::string_view type_name(DataType type);

/// `value` rounded to float32, float64 or int64, exactly, as an expression. It may be infinite or NaN.
std::string literal(double value, DataType type);

inline std::string spelled(std::string_view text) { return std::string(text); }
std::string spelled(std::integral auto number) { return std::to_string(+number); }
inline std::string spelled(DataType type) { return std::string(type_name(type)); }

/// An `i64` in terms of the symbols, which each kernel of a plan has.
std::string spelled(Extent extent);

/// Joins text, integers, types and extents. No user's text may be among them.
template <class... Parts>
std::string cat(const Parts&... parts) {
  return (std::string() + ... + spelled(parts));
}

struct Source {
  /// A `GLOBAL` pointer of this name.
  struct Buffer {
    std::string name;
    DataType type;
    bool is_written = false;
    bool is_wide = false;    ///< `load16` or `store16` uses it, at multiples of 16 bytes from its start.
    bool is_probed = false;  ///< The macro `<name>_IS_ALIGNED` says whether it starts on a multiple of 16 bytes.
  };

  template <class... Parts>
  void define(std::string_view name, const Parts&... value) {
    head += cat("#define ", name, " ", value..., "\n");
  }

  /// Adds definitions to the head, unless it has them.
  void include(std::string_view definitions) {
    if (head.find(definitions) == std::string::npos) head += definitions;
  }

  /// What the text knows of the buffers' addresses.
  struct Alignment {
    friend auto operator<=>(const Alignment&, const Alignment&) = default;

    std::int64_t of_wide = 16;     ///< The wide buffers start on multiples of so many bytes: 16, 4 or 1.
    std::uint64_t misaligned = 0;  ///< A bit for each probed buffer, by its number modulo 64.
  };

  [[nodiscard]] Alignment alignment_of(std::span<void* const> addresses) const;

  /// The whole program.
  [[nodiscard]] std::string text(DeviceKind kind, Alignment alignment) const;

  std::vector<Buffer> buffers;
  std::vector<std::string> numbers;  ///< The `i64` arguments.
  std::int64_t group_size = 256;     ///< Also the macro `GROUP_SIZE`.
  std::int64_t room_bytes = 0;       ///< Of the shared memory that `DECLARE_ROOM` declares.
  std::int64_t resident_groups = 0;  ///< If it is given, CUDA leaves a unit the registers for so many.
  std::string head;                  ///< Macros and `FUNCTION`s.
  std::string body;                  ///< The kernel's statements.

  /// No buffer that it writes is one that it reads, which lets the compiler move loads.
  bool has_distinct_buffers = true;
};

/// What comes before each kernel.
std::string_view dialect(DeviceKind kind);

}  // namespace neurtran::gpu
