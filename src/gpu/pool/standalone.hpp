#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <list>
#include <vector>

#include "gpu/context.hpp"
#include "gpu/pool/job.hpp"
#include "runtime/standalone_pooling.hpp"

namespace neurtran::gpu::pool {

/// A pooling outside any graph, on a device. Its kernels are compiled when a call first needs them.
class DevicePooling final : public StandalonePooling {
 public:
  DevicePooling(const PlacedPooling& pooling, DataType type, const Extents& input, Context& context);

 private:
  /// The arrays of a call by slot, where the kernels find them.
  using Views = std::array<std::optional<ConstView>, Slot::stray>;

  /// A recipe for the calls with one pass, and the same types and strides.
  struct Compiled {
    std::vector<std::int64_t> key;
    Recipe recipe;
    std::list<Program> programs;
  };

  void run(PoolPass pass, const Arrays& arrays) const override;
  void scatter(ScatterPass pass, const ConstView& pooled, const ConstView& unpooled,
               const ConstView& indices) const override;

  /// Puts the host's arrays on the device, calls `work` with the result, and brings back those that it has written.
  template <class Work>
  void on_device(const Views& given, bool writes_places, const Work& work) const;

  [[nodiscard]] Job job_for(PoolPass pass, const Views& views, bool has_positions) const;
  [[nodiscard]] Scatter scatter_for(ScatterPass pass, const Views& views) const;

  /// Has the device look at each weight once, without waiting for that.
  void check_weights(const Views& views) const;

  /// `kind` tells apart the recipes that `make` may give for the same views.
  template <class Make>
  void launch(int kind, const Make& make, const Views& views, std::int64_t outer, std::int64_t fill_bits = 0) const;

  Context& context_;

  // The device's lock guards these.
  mutable std::list<Compiled> compiled_;  ///< The one used last comes first.
  mutable std::vector<std::int64_t> key_;
  mutable std::array<DeviceMemory, Slot::stray> copies_;
  mutable DeviceMemory stray_;
  mutable DeviceMemory scratch_;
};

/// Refuses a pooling that the device cannot compute, whatever its cells.
void require_arithmetic(const PoolingRule& rule, DataType type, const Driver::Traits& traits);

}  // namespace neurtran::gpu::pool
