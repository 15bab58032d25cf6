#pragma once

#include <cstdint>

#include "train/data/examples.hpp"

namespace neurtran {

/// Tells data from other data. Their values count, and not how they are stored or which rank has them.
struct DataSignature {
  [[nodiscard]] bool matches(const DataSignature& other) const {
    return probes == other.probes && (digest == 0 || other.digest == 0 || digest == other.digest);
  }

  std::int64_t probes = 0;  ///< A hash of the number of samples and of eight of them, which is cheap.
  std::int64_t digest = 0;  ///< A hash of all the values, or 0 if they have not been read for that.
};

// These give this rank's term of the sum over the ranks. It holds the samples `own`, and the hash is that of `samples`.

std::int64_t hash_of_probes(const Examples& examples, Range own, Range samples);

/// The sum of the terms counts modulo this.
inline constexpr std::int64_t digest_modulus = std::int64_t{1} << 40;

/// It reads `block` samples at a time.
std::int64_t hash_of_all(const Examples& examples, Range own, Range samples, std::int64_t block);

}  // namespace neurtran
