#include "cpu/indexing.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/data_type.hpp"
#include "base/memory.hpp"

namespace neurtran::cpu {
namespace {

/// A single element is worth no call.
void copy_bytes(const void* from, void* to, std::int64_t bytes) {
  if (bytes == sizeof(float)) {
    std::memcpy(to, from, sizeof(float));
  } else if (bytes == sizeof(double)) {
    std::memcpy(to, from, sizeof(double));
  } else {
    std::memcpy(to, from, static_cast<std::size_t>(bytes));
  }
}

/// Negative if `index` names none.
std::int64_t position_of(std::int64_t index, std::int64_t extent) {
  return index >= extent ? -1 : index < 0 ? index + extent : index;
}

template <class T>
void clear(const Indexing& job, Share share) {
  const Range mine = share.of(job.outer * job.extent);
  std::fill_n(static_cast<T*>(job.target) + mine.begin * job.inner, mine.size() * job.inner, T{0});
}

/// Calls `join(target, source)` for each element that goes to this thread's part of the target, in the order of the
/// indices. Gives an index that names no position, if there is one.
template <class T, class Join>
std::optional<std::int64_t> visit_entries(const Indexing& job, Share share, const Join& join) {
  std::optional<std::int64_t> wrong;
  const Range mine = share.of(job.outer * job.extent);
  if (mine.empty()) return wrong;
  for (std::int64_t outer = mine.begin / job.extent; outer * job.extent < mine.end; ++outer) {
    for (std::int64_t i = 0; i < job.count; ++i) {
      const std::int64_t position = position_of(job.indices[i], job.extent);
      if (position < 0) wrong = wrong.value_or(job.indices[i]);
      if (position < 0 || !mine.contains(outer * job.extent + position)) continue;
      const T* const from = static_cast<const T*>(job.source) + (outer * job.count + i) * job.pitch;
      T* const to = static_cast<T*>(job.target) + (outer * job.extent + position) * job.inner;
      for (std::int64_t k = 0; k < job.inner; ++k) join(to[k], from[k]);
    }
  }
  return wrong;
}

}  // namespace

void copy_rows(const Rows& rows, const void* source, void* target, Share share) {
  const bool by_rows = rows.count >= 4 * share.count;
  const Range mine = by_rows ? share.of(rows.count) : Range{0, rows.count};
  const Range bytes = by_rows ? Range{0, rows.bytes} : share.of(rows.bytes, cache_line);
  for (std::int64_t row = mine.begin; row < mine.end; ++row) {
    void* const to = advance(target, row * rows.target_pitch + bytes.begin, 1);
    if (source == nullptr) {
      std::memset(to, 0, static_cast<std::size_t>(bytes.size()));
    } else {
      copy_bytes(advance(source, row * rows.source_pitch + bytes.begin, 1), to, bytes.size());
    }
  }
}

std::optional<std::int64_t> gather(const Indexing& job, Share share) {
  std::optional<std::int64_t> wrong;
  const std::int64_t bytes = job.inner * size_of(job.type);
  const std::int64_t pitch = job.pitch * size_of(job.type);
  const Range mine = share.of(job.outer * job.count);
  for (std::int64_t row = mine.begin; row < mine.end;) {
    const std::int64_t outer = row / job.count;
    for (const std::int64_t end = std::min(mine.end, (outer + 1) * job.count); row < end; ++row) {
      const std::int64_t index = job.indices[row - outer * job.count];
      void* const to = advance(job.target, row, pitch);
      if (const std::int64_t position = position_of(index, job.extent); position >= 0) {
        copy_bytes(advance(job.source, outer * job.extent + position, bytes), to, bytes);
      } else {
        std::memset(to, 0, static_cast<std::size_t>(bytes));
        wrong = wrong.value_or(index);
      }
    }
  }
  return wrong;
}

std::optional<std::int64_t> scatter_add(const Indexing& job, Share share) {
  return with_real_type(job.type, [&]<class T>(T) {
    clear<T>(job, share);
    return visit_entries<T>(job, share, [](T& total, T entry) { total += entry; });
  });
}

std::optional<std::int64_t> scatter_max(const Indexing& job, Share share) {
  return with_real_type(job.type, [&]<class T>(T) {
    clear<T>(job, share);
    visit_entries<T>(job, share, [](T& peak, T entry) { peak = entry; });
    return visit_entries<T>(job, share,
                            [](T& peak, T entry) { peak = entry > peak || std::isnan(entry) ? entry : peak; });
  });
}

}  // namespace neurtran::cpu
