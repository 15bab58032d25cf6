#include "floor.hpp"

#include <omp.h>

#include <algorithm>
#include <cstddef>

namespace {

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
  const std::int64_t rounds = std::max<std::int64_t>(1, std::min(reads, writes));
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
  const std::int64_t in = reads / rounds;
  const std::int64_t out = writes / rounds;
  for (std::int64_t round = 1; round < rounds; ++round) move(in, out);
  move(in + reads % rounds, out + writes % rounds);
  const Half all = left | right;
  asm volatile("" : : "m"(all));  // What was read must count, even if nothing is written.
}

}  // namespace

void read_and_write(const void* source, std::int64_t source_size, void* target, std::int64_t target_size) {
#pragma omp parallel default(none) firstprivate(source, source_size, target, target_size)
  {
    const std::int64_t reads = source_size / 64 / omp_get_num_threads();
    const std::int64_t writes = target_size / 64 / omp_get_num_threads();
    const std::int64_t index = omp_get_thread_num();
    stream(static_cast<const std::byte*>(source) + reads * index * 64, reads,
           static_cast<std::byte*>(target) + writes * index * 64, writes);
  }
}
