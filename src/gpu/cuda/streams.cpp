#include "gpu/cuda/streams.hpp"

#include <utility>

namespace neurtran::gpu::cuda {

void Streams::begin(std::optional<void*> stream) noexcept {
  current_ = stream ? static_cast<CUstream>(*stream) : own_.get();
  has_joined_ = false;
}

// The host may destroy its stream once the device is unlocked.
void Streams::end() noexcept {
  if (has_joined_ && latest_stream_) cuEventRecord(latest_.get(), current_);
}

void Streams::join() {
  constexpr std::string_view task = "use the stream";
  std::optional<unsigned long long> stream;
  if (current_ != own_.get()) {
    CUstreamCaptureStatus status{};
    check(cuStreamIsCapturing(current_, &status), task);
    if (status != CU_STREAM_CAPTURE_STATUS_NONE)
      refuse(Status::unsupported,
             "the CUDA stream is being captured, and a graph would outlive the memory of this call");
    check(cuStreamGetId(current_, &stream.emplace()), task);
  }
  if (stream != latest_stream_) {
    CUcontext owner = nullptr;
    check(cuStreamGetCtx(current_, &owner), task);
    if (owner != get(task, cuCtxGetCurrent))
      refuse(Status::invalid_argument, "the CUDA stream belongs to another device, or not to its primary context");
    if (!latest_stream_) check(cuEventRecord(latest_.get(), own_.get()), task);
    check(cuStreamWaitEvent(current_, latest_.get(), 0), task);
    latest_stream_ = stream;
  }
  has_joined_ = true;
}

// The relaxed mode forbids nothing to any thread, and a stream of its own can be captured whatever the host's is.
OwnedGraph Streams::capture(const std::function<void()>& enqueue) {
  constexpr std::string_view task = "record work";
  auto* const before = current();
  check(cuStreamBeginCapture(capturing_.get(), CU_STREAM_CAPTURE_MODE_RELAXED), task);
  current_ = capturing_.get();
  OwnedGraph graph;
  const auto finish = [&] {
    CUgraph made = nullptr;
    const CUresult code = cuStreamEndCapture(std::exchange(current_, before), &made);
    graph.reset(made);
    return code;
  };
  try {
    enqueue();
  } catch (...) {
    finish();
    throw;
  }
  check(finish(), task);
  return graph;
}

}  // namespace neurtran::gpu::cuda
