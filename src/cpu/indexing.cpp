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
  const std::int64_t size = job.middle * job.inner;
  std::fill_n(static_cast<T*>(job.target) + mine.begin * size, mine.size() * size, T{0});
}

/// Those of one entry of the outer axis.
const std::int64_t* indices_of(const Indexing& job, std::int64_t outer) {
  return job.indices + (job.is_batched ? outer * job.count * job.middle : 0);
}

/// Calls `join(target, source)` for each element that goes to this thread's part of the target, in the order of the
/// indices. Gives an index that names no position, if there is one.
template <class T, class Join>
std::optional<std::int64_t> visit_entries(const Indexing job, Share share, const Join& join) {
  std::optional<std::int64_t> wrong;
  const Range mine = share.of(job.outer * job.extent);
  if (mine.empty()) return wrong;
  const std::int64_t rows = job.count * job.middle;
  for (std::int64_t outer = mine.begin / job.extent; outer * job.extent < mine.end; ++outer) {
    const std::int64_t* const indices = indices_of(job, outer);
    for (std::int64_t i = 0, m = 0; i < rows; ++i, m = m + 1 == job.middle ? 0 : m + 1) {
      const std::int64_t position = position_of(indices[i], job.extent);
      if (position < 0) wrong = wrong.value_or(indices[i]);
      if (position < 0 || !mine.contains(outer * job.extent + position)) continue;
      const T* const from = static_cast<const T*>(job.source) + (outer * rows + i) * job.pitch;
      T* const to = static_cast<T*>(job.target) + ((outer * job.extent + position) * job.middle + m) * job.inner;
      for (std::int64_t k = 0; k < job.inner; ++k) join(to[k], from[k]);
    }
  }
  return wrong;
}

/// Calls `body` with a zero of a real type, or else of `Integer`.
template <class Integer, class Body>
std::optional<std::int64_t> with_entry_type(DataType type, const Body& body) {
  return is_real(type) ? with_real_type(type, body) : body(Integer{});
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
  const std::int64_t rows = job.count * job.middle;
  const Range mine = share.of(job.outer * rows);
  for (std::int64_t row = mine.begin; row < mine.end;) {
    const std::int64_t outer = row / rows;
    const std::int64_t* const indices = indices_of(job, outer);
    const std::int64_t end = std::min(mine.end, (outer + 1) * rows);
    for (std::int64_t m = row % job.middle; row < end; ++row, m = m + 1 == job.middle ? 0 : m + 1) {
      const std::int64_t index = indices[row - outer * rows];
      void* const to = advance(job.target, row, pitch);
      if (const std::int64_t position = position_of(index, job.extent); position >= 0) {
        copy_bytes(advance(job.source, (outer * job.extent + position) * job.middle + m, bytes), to, bytes);
      } else {
        std::memset(to, 0, static_cast<std::size_t>(bytes));
        wrong = wrong.value_or(index);
      }
    }
  }
  return wrong;
}

std::optional<std::int64_t> scatter_add(const Indexing& job, Share share) {
  // Unsigned sums wrap round.
  return with_entry_type<std::uint64_t>(job.type, [&]<class T>(T) {
    clear<T>(job, share);
    return visit_entries<T>(job, share, [](T& total, T entry) { total += entry; });
  });
}

std::optional<std::int64_t> scatter_max(const Indexing& job, Share share) {
  return with_entry_type<std::int64_t>(job.type, [&]<class T>(T) {
    clear<T>(job, share);
    visit_entries<T>(job, share, [](T& peak, T entry) { peak = entry; });
    return visit_entries<T>(job, share,
                            [](T& peak, T entry) { peak = entry > peak || std::isnan(entry) ? entry : peak; });
  });
}

}  // namespace neurtran::cpu
