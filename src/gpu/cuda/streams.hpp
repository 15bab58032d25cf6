#pragma once

#include <functional>
#include <optional>

#include "gpu/cuda/calls.hpp"

namespace neurtran::gpu::cuda {

using OwnedGraph = Owned<CUgraph, cuGraphDestroy>;

/// Keeps a device's work in one order, whichever streams it goes to. The device's context is current in each call.
class Streams {
 public:
  /// Sends the work from now on to the host's `stream`, or with none to the driver's own.
  void begin(std::optional<void*> stream) noexcept;
  void end() noexcept;

  /// Where work goes now, also while it is being captured. A caller that never asks for it pays nothing.
  [[nodiscard]] CUstream current() {
    if (!has_joined_) join();
    return current_;
  }

  OwnedGraph capture(const std::function<void()>& enqueue);

 private:
  void join();

  OwnedStream own_ = make_stream();
  OwnedStream capturing_ = make_stream();
  OwnedEvent latest_ = make_event();  ///< After the latest work, unless that is in the driver's own stream.
  CUstream current_ = nullptr;
  bool has_joined_ = false;

  /// The host's stream with the latest work, by a number that is not used again, as a handle is.
  std::optional<unsigned long long> latest_stream_;
};

}  // namespace neurtran::gpu::cuda
