// A pass of a pooling as kernels, for plans and for the operator on its own alike.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/pooling_rule.hpp"
#include "gpu/source.hpp"
#include "runtime/driver.hpp"

namespace neurtran::gpu::pool {

/// The numbers of the arrays that a recipe works on. Its scratch arrays follow these.
struct Slot {
  static constexpr std::size_t source = 0;
  static constexpr std::size_t target = 1;
  static constexpr std::size_t places = 2;
  static constexpr std::size_t input = 3;
  static constexpr std::size_t mask = 4;
  static constexpr std::size_t weights = 5;
  static constexpr std::size_t stray = 6;  ///< An int32 that is zero until a position is met outside its window.
  static constexpr std::size_t fault = 7;  ///< The int32 of `Device::late_fault_cell`.
  static constexpr std::size_t scratch = 8;
};

/// Where the elements of an array of the form `[outer, depth, height, width, inner]` lie.
struct Strides {
  struct Level {
    Extent count;
    std::int64_t stride;
  };

  /// At most one axis follows the spatial ones.
  Strides(const Shape& shape, std::span<const std::int64_t> strides, std::size_t first_axis, std::size_t spatial_rank);

  ShortList<Level> outer;  ///< From the outermost to the innermost.
  std::array<std::int64_t, max_spatial_rank + 1> rest{};
};

struct Operand {
  std::size_t slot = 0;
  DataType type = DataType::float32;
  std::optional<Strides> strides = std::nullopt;  ///< None if it is dense.
};

/// An array that the pass at hand always has.
template <class T>
const T& needed(const std::optional<T>& array) {
  if (!array) fail(Status::internal_error, "a pass of a pooling lacks one of its arrays");
  return *array;
}

struct Job {
  [[nodiscard]] bool is_max() const { return rule.mode == PoolMode::max; }
  [[nodiscard]] bool is_backward() const { return pass == PoolPass::backward; }
  [[nodiscard]] bool is_weighted() const { return mask || weights; }
  [[nodiscard]] bool is_dense() const { return !source.strides && !target.strides && !(places && places->strides); }

  /// The elements of one outer array, before and after pooling.
  [[nodiscard]] std::int64_t inputs() const;
  [[nodiscard]] std::int64_t outputs() const;

  /// The type of its arithmetic, which is the CPU's.
  [[nodiscard]] DataType computed() const;

  PoolingRule rule;
  PoolPass pass;
  std::int64_t inner;
  Operand source;
  Operand target;
  std::optional<Operand> places = std::nullopt;
  bool has_positions = false;                   ///< The places are positions in the whole input, and not tap numbers.
  std::optional<Operand> input = std::nullopt;  ///< For the backward pass of a power, and of a maximum without places.
  std::optional<Operand> mask = std::nullopt;
  std::optional<Operand> weights = std::nullopt;

  /// With this, a forward pass writes what each window hands back to its cells, in place of its result.
  std::optional<Operand> gradient = std::nullopt;
};

/// Moves values between the elements of `pooled` and their `positions` in `unpooled`. Each position must lie in its
/// own outer array, or be `no_position`. The strides of the operands have only outer levels.
struct Scatter {
  ScatterPass pass;
  Operand pooled;
  Operand positions;
  Operand unpooled;
  std::int64_t pooled_size;  ///< Of one outer array.
  std::int64_t unpooled_size;
  Quantization pooled_scale = {};
  Quantization unpooled_scale = {};
  bool checks_positions = false;  ///< It tells of any other position in `Slot::fault`.
};

struct Grid {
  [[nodiscard]] std::int64_t groups(std::int64_t outer) const {
    return std::min(most_groups, ceil_divide(outer * items, items_per_group));
  }

  std::int64_t items = 1;  ///< For each outer array.
  std::int64_t items_per_group = 1;
  std::int64_t most_groups = max_elements;
};

/// One kernel. Its body needs the numbers `outer_count`, `origin` (the position of the first element), `no_position`
/// and `fill_bits`. If it writes a pass's result, it also needs the macro `FINISH(value, index)`.
struct Launch {
  Source source;
  std::vector<std::size_t> slots;  ///< Of the source's buffers.
  Grid grid;
};

struct Recipe {
  struct Scratch {
    DataType type;
    std::int64_t size;  ///< For each outer array, up to `most_outer` of them.
    std::int64_t most_outer;
  };

  Operand add_scratch(DataType type, std::int64_t size, std::int64_t most_outer = max_elements) {
    scratch.push_back({type, size, most_outer});
    return {Slot::scratch + scratch.size() - 1, type};
  }

  std::vector<Launch> launches;
  std::vector<Scratch> scratch;
};

/// A backward pass from positions serves only those within their windows, and tells of others in `Slot::stray`.
Recipe recipe_for(Job job, const Driver::Traits& traits);

/// `ScatterPass::add` does nothing unless `Slot::stray` is set.
Recipe recipe_for(const Scatter& job, const Driver::Traits& traits);

/// Tells in `Slot::fault` of a weight that is negative or not finite where the mask is set. An outer array is one cell.
Recipe check_of_weights(const Operand& weights, const std::optional<Operand>& mask, const Driver::Traits& traits);

/// Refuses a type that the device cannot compute in.
void require_arithmetic(DataType computed, const Driver::Traits& traits);

/// `fill_bits` for a window with no cell left that is to give `fill`.
std::int64_t fill_bits(const Job& job, double fill);

}  // namespace neurtran::gpu::pool
