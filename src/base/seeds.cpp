#include "base/seeds.hpp"

#include <pthread.h>

#include <atomic>

#include "base/random.hpp"

namespace neurtran {
namespace {

std::atomic<std::int64_t> seeds_given{0};
std::atomic<std::int64_t> forks_made{0};
std::int64_t lineage = 0;  ///< It tells a forked process from its parent and its siblings.

/// The seeds are far from those that people type, and fit the 53 bits that every reader of a checkpoint keeps exactly.
std::int64_t mixed_seed(std::int64_t family, std::int64_t number) noexcept {
  return static_cast<std::int64_t>(RandomStream(family, RandomStream::Use::weights, number).bits(0) >> 11U);
}

[[maybe_unused]] const int counts_forks =
    ::pthread_atfork([] { ++forks_made; }, nullptr, [] { lineage = mixed_seed(lineage, -forks_made); });

}  // namespace

std::int64_t next_seed() {
  const std::int64_t number = seeds_given++;
  return number == 0 && lineage == 0 ? 0 : mixed_seed(lineage, number);
}

}  // namespace neurtran
