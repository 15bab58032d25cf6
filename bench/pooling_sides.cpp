// The sides of pooling.py that are timed in C++: neurtran, oneDNN and the floor.
#include <omp.h>

#include <chrono>
#include <memory>
#include <neurtran/neurtran.hpp>
#include <string_view>

#include "floor.hpp"
#include "pooling_job.hpp"

namespace {

namespace nt = neurtran;

Pass neurtran_pass(const Job& job) {
  const bool last = job.channels_last != 0;
  const nt::DataType type = job.element_size == 4 ? nt::DataType::float32 : nt::DataType::float64;
  const std::vector<std::int64_t> input = job.shape(job.input_extents, last);
  const std::vector<std::int64_t> output = job.shape(job.output_extents, last);
  const nt::View x(job.x, type, input);
  const nt::View y(job.y, type, output);
  const nt::View dy(job.dy, type, output);
  const nt::View dx(job.dx, type, input);

  nt::Layer layer{job.is_max != 0 ? "MaxPool" : "AveragePool", {{"kernel_shape", job.per_axis(job.kernel)}}};
  layer.stride(job.per_axis(job.stride))
      .padding(job.per_axis(job.pad))
      .layout(last ? "channels_last" : "channels_first");
  if (job.is_max == 0) layer.count_include_pad(job.counts_padding != 0);
  const auto pooling = std::make_shared<nt::Pooling>(layer, x);
  if (job.backward == 0) return [=] { pooling->forward(x, y); };
  if (job.is_max == 0) return [=] { pooling->backward(dy, dx); };
  const auto bytes = std::make_shared<std::vector<std::uint8_t>>(y.size());
  const nt::View places(bytes->data(), output);
  pooling->forward(x, y, places);
  return [pooling, bytes, dy, dx, places] { pooling->backward(dy, dx, places); };
}

/// Only reads the pass's inputs and writes its outputs. It leaves out the places of a maximum.
Pass floor_pass(const Job& job) {
  const auto bytes = [&](const std::array<std::int64_t, 3>& extents) {
    return nt::ConstView(nullptr, nt::DataType::uint8, job.shape(extents, false)).size() * job.element_size;
  };
  return [job, input = bytes(job.input_extents), output = bytes(job.output_extents)] {
    job.backward != 0 ? read_and_write(job.dy, output, job.dx, input) : read_and_write(job.x, input, job.y, output);
  };
}

}  // namespace

/// Null if the side cannot do the job.
extern "C" Pass* make_pass(const Job* job, const char* name, int threads) {
  const std::string_view side = name;
  omp_set_num_threads(threads);
  Pass pass = side == "neurtran" ? neurtran_pass(*job)
              : side == "floor"  ? floor_pass(*job)
                                 : onednn_pass(*job, side == "oneDNN blocked");
  return pass ? new Pass(std::move(pass)) : nullptr;
}

/// The seconds that one of `repeats` calls takes.
extern "C" double time_pass(const Pass* pass, int repeats) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) (*pass)();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

extern "C" void free_pass(const Pass* pass) { delete pass; }
