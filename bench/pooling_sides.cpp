// The sides of pooling.py that are timed in C++: neurtran, oneDNN and the floor.
#include <omp.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <neurtran/neurtran.hpp>
#include <string_view>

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
  layer.stride(job.stride).pads(job.pad).ceil_mode().layout(last ? "channels_last" : "channels_first");
  if (job.is_max == 0) layer.count_include_pad();
  const auto pooling = std::make_shared<nt::Pooling>(layer, x);
  if (job.backward == 0) return [=] { pooling->forward(x, y); };
  if (job.is_max == 0) return [=] { pooling->backward(dy, dx); };
  const auto bytes = std::make_shared<std::vector<std::uint8_t>>(y.size());
  const nt::View places(bytes->data(), output);
  pooling->forward(x, y, places);
  return [pooling, bytes, dy, dx, places] { pooling->backward(dy, dx, places); };
}

// The floor is built for each instruction set, as neurtran's kernels are.
#ifdef __x86_64__
#define FOR_EACH_TARGET __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define FOR_EACH_TARGET
#endif

/// Reads `reads` lines and writes `writes` lines of 64 bytes, spread evenly among each other.
FOR_EACH_TARGET void stream(const void* source, std::int64_t reads, void* target, std::int64_t writes) {
  using Half = std::int64_t __attribute__((vector_size(32), aligned(1), may_alias));
  const auto* from = static_cast<const Half*>(source);
  auto* to = static_cast<Half*>(target);
  const std::int64_t rounds = std::min(reads, writes);
  Half left{};
  Half right{};
  const auto move = [&](std::int64_t in, std::int64_t out) {
    for (; in > 0; --in, from += 2) {
      left |= from[0];
      right |= from[1];
    }
    for (; out > 0; --out, to += 2) {
      to[0] = left;
      to[1] = right;
    }
  };
  if (rounds == 0) return;
  const std::int64_t in = reads / rounds;
  const std::int64_t out = writes / rounds;
  for (std::int64_t round = 1; round < rounds; ++round) move(in, out);
  move(in + reads % rounds, out + writes % rounds);
}

/// Only reads the pass's inputs and writes its outputs. It leaves out the places of a maximum.
Pass floor_pass(const Job& job) {
  const auto lines = [&](const std::array<std::int64_t, 3>& extents) {
    return nt::ConstView(nullptr, nt::DataType::uint8, job.shape(extents, false)).size() * job.element_size / 64;
  };
  const std::int64_t reads = lines(job.backward != 0 ? job.output_extents : job.input_extents);
  const std::int64_t writes = lines(job.backward != 0 ? job.input_extents : job.output_extents);
  const auto* const source = static_cast<const std::byte*>(job.backward != 0 ? job.dy : job.x);
  auto* const target = static_cast<std::byte*>(job.backward != 0 ? job.dx : job.y);
  return [=] {
#pragma omp parallel default(none) firstprivate(reads, writes, source, target)
    {
      const std::int64_t count = omp_get_num_threads();
      const std::int64_t index = omp_get_thread_num();
      stream(source + reads / count * index * 64, reads / count, target + writes / count * index * 64, writes / count);
    }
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
