#pragma once

#include <cstddef>
#include <cstdint>

#include "base/memory.hpp"
#include "base/runs.hpp"
#include "cpu/pool/boxes.hpp"
#include "cpu/pool/pool.hpp"
#include "cpu/pool/sweep.hpp"

namespace neurtran::cpu {

/// The source cells that `targets` gather from.
CellSet footprint(const Runs& runs, const CellSet& targets);

/// What the kernels that work region by region share: the stencil of a job, and the taps of its regions.
class RegionTaps {
 public:
  /// What the source and the target hold, if they are not the whole arrays.
  struct Blocks {
    const Block& source;
    const Block& target;
  };

  /// When `sweep_box` takes two stages. A maximum then settles a tie of zeros as strips do.
  enum class Separation : std::uint8_t { if_quicker, always };

  explicit RegionTaps(const PoolJob& job, Separation separation = Separation::if_quicker);

  [[nodiscard]] const Stencil& stencil() const { return stencil_; }

  /// The scratch memory of `sweep_box`, for a box whose rows, each as long as its footprint, have so many cells.
  [[nodiscard]] std::int64_t box_bytes(std::int64_t cells) const;

  /// Gathers all the taps of each cell of the box at once; or for a large window those of each column into a buffer,
  /// and then the columns.
  void sweep_box(const PoolArrays& arrays, const Box& box, std::byte* scratch, const Blocks* blocks = nullptr) const;

 protected:
  [[nodiscard]] bool is_max() const { return job_.rule.mode == PoolMode::max; }
  [[nodiscard]] bool is_backward() const { return job_.pass == PoolPass::backward; }

  [[nodiscard]] static std::int64_t bytes_of_taps(std::int64_t taps) {
    return round_up(taps * std::int64_t{sizeof(Tap)}, cache_line);
  }

  /// What an average divides the window at `output` by, counting only its first `axes` axes.
  [[nodiscard]] double divisor(const Stencil::Triple& output, std::size_t axes) const;

  /// A sweep of the cells of `region`, but for its line. The taps go to `taps`. Those of a transposed average are
  /// weighted by the divisors of the first `axes` axes.
  [[nodiscard]] Sweep sweep_of(const PoolArrays& arrays, const Region& region, Range outer, std::size_t axes, Tap* taps,
                               const Blocks* blocks = nullptr) const;

  /// The sweep with its innermost loop as the lines.
  [[nodiscard]] Sweep with_lines(Sweep sweep) const;

  PoolJob job_;
  Stencil stencil_;
  SweepKernel sweep_;
  DataType tap_number_type_ = job_.rule.place_type();
  std::int64_t element_size_ = size_of(job_.type);

 private:
  [[nodiscard]] Combine combine() const;
  [[nodiscard]] bool separates() const;
  [[nodiscard]] std::int64_t most_taps_at_once() const;

  void sweep_separately(const PoolArrays& arrays, const Box& box, std::byte* scratch, const Blocks* blocks) const;

  Separation separation_;
};

}  // namespace neurtran::cpu
