#include "cpu/pool/scatter.hpp"

#include <algorithm>

#include "base/data_type.hpp"

namespace neurtran::cpu {
namespace {

template <class Body>
decltype(auto) with_positions(const Scatter& job, const Body& body) {
  return job.position_type == DataType::int32 ? body(static_cast<const std::int32_t*>(job.positions))
                                              : body(static_cast<const std::int64_t*>(job.positions));
}

}  // namespace

std::int64_t first_stray_position(const Scatter& job, Share share) {
  const Range mine = share.of(job.outer * job.source_size);
  return with_positions(job, [&](const auto* positions) -> std::int64_t {
    for (std::int64_t outer = mine.begin / job.source_size; outer * job.source_size < mine.end; ++outer) {
      const Range part = intersect(mine, {outer * job.source_size, (outer + 1) * job.source_size});
      const Range allowed{job.origin + outer * job.target_size, job.origin + (outer + 1) * job.target_size};
      for (std::int64_t i = part.begin; i < part.end; ++i) {
        if (!allowed.contains(positions[i])) return i;
      }
    }
    return -1;
  });
}

void scatter(const Scatter& job, Share share) {
  const Range mine = share.of(job.outer * job.target_size);
  with_positions(job, [&](const auto* positions) {
    with_real_type(job.type, [&]<class T>(T) {
      const auto* source = static_cast<const T*>(job.source);
      auto* target = static_cast<T*>(job.target);
      for (std::int64_t outer = mine.begin / job.target_size; outer * job.target_size < mine.end; ++outer) {
        const Range part = intersect(mine, {outer * job.target_size, (outer + 1) * job.target_size});
        std::fill_n(target + part.begin, part.size(), T{0});
        for (std::int64_t i = outer * job.source_size; i < (outer + 1) * job.source_size; ++i) {
          const std::int64_t position = positions[i] - job.origin;
          if (part.contains(position)) target[position] += source[i];
        }
      }
    });
  });
}

}  // namespace neurtran::cpu
