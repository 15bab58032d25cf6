#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/data_type.hpp"
#include "base/pooling_rule.hpp"
#include "base/team.hpp"
#include "cpu/pool/field.hpp"

namespace neurtran::cpu {

/// How the places of maxima are kept.
enum class PlaceFormat : std::uint8_t {
  none,         ///< The backward pass then finds them in the input.
  taps,         ///< Tap numbers, of the rule's `place_type`.
  positions32,  ///< Positions in the whole input. Only the forward pass writes these.
  positions64,
};

/// Whether the cells have a mask or weights, and the type of the weights. With only a mask, that is float32.
enum class Weighting : std::uint8_t { none, float32, float64 };

/// One pass of one pooling, for any number of `outer` arrays.
struct PoolJob {
  PoolingRule rule;
  PoolPass pass;
  DataType type;
  std::int64_t inner;
  PlaceFormat places = PlaceFormat::none;
  Weighting weighting = Weighting::none;
  bool is_dense = true;     ///< The source, the target and the places have no gaps.
  bool is_uniform = false;  ///< Each cell must take its taps in one order, wherever it lies and whatever the extents.

  [[nodiscard]] bool has_positions() const { return places >= PlaceFormat::positions32; }
  [[nodiscard]] bool is_global() const { return std::ranges::all_of(rule.placement, &PlacedAxis::is_global); }

  [[nodiscard]] bool needs_staging() const { return !is_real(type) || needs_more_than_converting(); }

  /// Whether it is channels first and needs no staging.
  [[nodiscard]] bool has_plain_planes() const { return inner == 1 && !needs_staging(); }

  [[nodiscard]] bool needs_more_than_converting() const {
    const bool lacks_places = rule.mode == PoolMode::max && pass == PoolPass::backward && places == PlaceFormat::none;
    return !is_dense || rule.power != 0 || weighting != Weighting::none || lacks_places ||
           (rule.column_major && has_positions());
  }
};

/// Calls `body` with a zero of the rule's `place_type`.
template <class Body>
decltype(auto) with_place_type(const PoolingRule& rule, const Body& body) {
  return rule.place_type() == DataType::uint8 ? body(std::uint8_t{}) : body(std::int32_t{});
}

struct PoolArrays {
  Field source;
  Field target;
  Field places;  ///< Shaped like the pooling's output. Only the forward pass writes it.
  std::int64_t outer = 0;
  std::int64_t origin = 0;        ///< The position of the source's first element.
  std::int64_t no_position = -1;  ///< That of the maximum of a window with no valid cell.
  Field input;                    ///< For the backward pass of a power, and of a maximum without places.
  Field mask;
  Field weights;
  double fill = 0;
};

class PoolKernel {
 public:
  PoolKernel() = default;
  PoolKernel(const PoolKernel&) = delete;
  PoolKernel& operator=(const PoolKernel&) = delete;
  virtual ~PoolKernel() = default;

  /// What each thread needs, starting on a cache line.
  [[nodiscard]] virtual std::int64_t scratch_bytes() const = 0;

  /// What the threads need in common.
  [[nodiscard]] virtual std::int64_t shared_bytes() const { return 0; }

  /// All the threads of a team must call it, since they may wait for each other.
  virtual void run(const PoolArrays& arrays, Share share, Scratch scratch) const = 0;

  std::string_view name;  ///< That of its row.
};

/// A row of the table of kernels.
struct PoolKernelRow {
  std::string_view name;
  bool (*takes)(const PoolJob&);                        ///< Whether it gives the right result.
  std::unique_ptr<PoolKernel> (*make)(const PoolJob&);  ///< It gives null if it finds out only now that it does not.
  bool (*gains)(const PoolJob&) = nullptr;              ///< Whether it beats the later rows. Null stands for always.
  bool keeps_axes = false;  ///< It goes by the fields of its arrays, so no axis may be turned into channels.
};

/// A new `Kernel`, unless that says that it cannot run.
template <class Kernel, class... Arguments>
std::unique_ptr<PoolKernel> make_pool_kernel(const PoolJob& job, Arguments... arguments) {
  auto kernel = std::make_unique<Kernel>(job, arguments...);
  if constexpr (requires { kernel->can_run(); }) {
    if (!kernel->can_run()) return nullptr;
  }
  return kernel;
}

std::span<const PoolKernelRow> pool_kernels();

/// The kernel of the first row that takes the job and gains on it.
std::unique_ptr<const PoolKernel> pool_kernel(PoolJob job);

/// The work for one `outer` array.
std::int64_t pool_work(const PoolJob& job);

}  // namespace neurtran::cpu
