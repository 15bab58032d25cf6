#include "cpu/sort.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <type_traits>

namespace neurtran::cpu {
namespace {

struct SortEntry {
  friend bool operator<(SortEntry a, SortEntry b) { return a.key != b.key ? a.key < b.key : a.position < b.position; }

  std::int64_t key;
  std::int64_t position;
};

/// An integer that is ordered as `x` is. Both zeros have one key, and all NaNs have the largest.
template <class T>
std::int64_t key_of(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
    const auto bits = std::bit_cast<Bits>(x);
    const Bits size = bits & std::numeric_limits<Bits>::max();
    if (size > std::bit_cast<Bits>(std::numeric_limits<T>::infinity())) return std::numeric_limits<Bits>::max();
    return bits < 0 ? -size : size;
  }
}

template <class T>
void sort_lines(const Sorting& job, Range lines, SortEntry* entries) {
  const std::int64_t flip = job.is_descending ? -1 : 0;
  for (std::int64_t line = lines.begin; line < lines.end; ++line) {
    const std::int64_t start = line / job.inner * job.inner;
    const T* const from = static_cast<const T*>(job.source) + start * job.extent + (line - start);
    std::int64_t* const to = job.target + start * job.count + (line - start);
    const auto entry = [&](std::int64_t i) { return SortEntry{key_of(from[i * job.inner]) ^ flip, i}; };
    if (job.count == 1) {
      SortEntry best = entry(0);
      for (std::int64_t i = 1; i < job.extent; ++i) {
        if (const SortEntry next = entry(i); next.key < best.key) best = next;
      }
      *to = best.position;
      continue;
    }
    for (std::int64_t i = 0; i < job.extent; ++i) entries[i] = entry(i);
    // A small heap turns most entries away with one comparison.
    if (16 * job.count <= job.extent) {
      std::partial_sort(entries, entries + job.count, entries + job.extent);
    } else {
      std::nth_element(entries, entries + job.count, entries + job.extent);
      std::sort(entries, entries + job.count);
    }
    for (std::int64_t i = 0; i < job.count; ++i) to[i * job.inner] = entries[i].position;
  }
}

}  // namespace

std::int64_t sorting_scratch_bytes(std::int64_t extent, std::int64_t count) {
  return count == 1 ? 0 : extent * std::int64_t{sizeof(SortEntry)};
}

void argsort(const Sorting& job, Share share, void* scratch) {
  const auto sort = job.type == DataType::float32   ? sort_lines<float>
                    : job.type == DataType::float64 ? sort_lines<double>
                                                    : sort_lines<std::int64_t>;
  sort(job, share.of(job.outer * job.inner), static_cast<SortEntry*>(scratch));
}

}  // namespace neurtran::cpu
