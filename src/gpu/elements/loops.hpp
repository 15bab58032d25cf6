// The bodies of the kernels that treat each element on its own. Their indices have the type `usize`.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gpu/kernel_writer.hpp"

namespace neurtran::gpu {

inline constexpr std::int64_t elements_per_thread = 4;

/// A power of two.
std::int64_t group_size_for(const Driver::Traits& traits);

/// Unlike `spelled`, this does not widen the arithmetic around it.
std::string as_usize(Extent extent);

/// An axis of a copy: its extent, and its strides in the source and in the target.
template <class Number>
struct Axis {
  Number count;
  Number from;
  Number to;
};

using Axes = std::vector<Axis<std::string>>;

/// Gives `axes` the strides of a dense target, drops those of extent 1, and joins those that are one run in the source.
std::vector<Axis<Extent>> simplified(std::span<const Axis<Extent>> axes);

Axes as_usize(std::span<const Axis<Extent>> axes);

/// Where the element `at`, counted in row-major order, lies on one `side` of a copy.
std::string offset_along(std::span<const Axis<std::string>> axes, std::string Axis<std::string>::* side);

/// For each `at` below `count` it evaluates the `loads`, of the given type, and then runs the statement `store`, to
/// which they are `x0[k]`, `x1[k]` and so on. A thread's loads all come before its stores, and so overlap in time.
std::string for_each_element(const std::string& count, DataType type, std::span<const std::string> loads,
                             const std::string& store);

/// Emits that loop with the statement `out[at] = result`.
void emit_elements(KernelWriter& step, const Emitter& emitter, Extent count, DataType type,
                   std::span<const std::string> loads, const std::string& result, bool in_place = false);

/// A tile of a copy whose source runs along one axis, and whose target runs across it, along another.
struct Tile {
  /// None where the planes are so small that caches do as well.
  static Tile of(std::int64_t along, std::int64_t across, std::int64_t group_size);

  explicit operator bool() const { return across_bits > 0; }

  [[nodiscard]] std::int64_t count_in(std::int64_t along, std::int64_t across) const {
    return ceil_divide(along, std::int64_t{1} << along_bits) * ceil_divide(across, std::int64_t{1} << across_bits);
  }

  std::int64_t along_bits = 0;  ///< Its sides are powers of two.
  std::int64_t across_bits = 0;
};

/// Copies a tile in each group from `in` to `out`, through the group's memory. The last two axes are those along and
/// across. It needs the macros ALONG_BITS, ACROSS_BITS, FROM_START, TO_START and `CONVERTED(x)`.
std::string for_each_tile(const Axes& axes, DataType type);

}  // namespace neurtran::gpu
