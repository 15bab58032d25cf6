#pragma once

#include <array>

#include "base/lazy.hpp"
#include "runtime/standalone_pooling.hpp"

namespace neurtran {

/// A pooling outside any graph, on the CPU.
class HostPooling final : public StandalonePooling {
 public:
  HostPooling(const PlacedPooling& pooling, DataType type, const Extents& input)
      : StandalonePooling(pooling, type, input, nullptr) {}

 private:
  void run(PoolPass pass, const Arrays& views) const override;
  void scatter(ScatterPass pass, const ConstView& pooled, const ConstView& unpooled,
               const ConstView& indices) const override;

  /// By pass, place format, weighting and density.
  std::array<std::array<std::array<std::array<Lazy<cpu::PoolKernel>, 2>, 3>, 4>, 2> kernels_;
};

}  // namespace neurtran
