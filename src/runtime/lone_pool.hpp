#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/lazy.hpp"
#include "base/pooling_rule.hpp"
#include "cpu/pool/pool.hpp"

namespace neurtran {

/// A pooling outside any graph, for inputs of one shape and type. Any number of threads may run it at once.
class LonePool {
 public:
  LonePool(const PoolingRule& rule, std::size_t first_axis, DataType type, const Extents& input);

  [[nodiscard]] const Extents& output_extents() const { return output_; }

  /// `indices` may be null. As int32 or int64 they are positions in `x`; as uint8, tap numbers.
  void forward(const ConstView& x, const View& y, const View* indices) const;

  /// A maximum needs either `indices` or `x`; an average needs neither.
  void backward(const ConstView& dy, const View& dx, const ConstView* indices, const ConstView* x) const;

 private:
  void check(const ConstView& array, const Extents& extents, std::string_view name) const;
  [[nodiscard]] cpu::PlaceFormat format_of(const ConstView& indices) const;
  [[nodiscard]] cpu::PoolJob job(PoolPass pass, cpu::PlaceFormat places) const;
  void run(PoolPass pass, cpu::PlaceFormat places, const cpu::PoolArrays& arrays) const;
  void scatter(const ConstView& dy, const View& dx, const ConstView& indices) const;

  PoolingRule rule_;
  DataType type_;
  Extents input_;
  Extents output_;
  std::int64_t outer_;
  std::int64_t inner_;
  std::int64_t work_;
  std::array<Lazy<cpu::PoolKernel>, 4> forward_kernels_;  ///< By place format.
  Lazy<cpu::PoolKernel> backward_kernel_;
};

}  // namespace neurtran
