#include <algorithm>
#include <limits>

#include "base/data_type.hpp"
#include "gpu/attention/attention_kernels.hpp"

namespace neurtran::gpu {
namespace {

/// Fills in a tiling whose blocks and threads are given. It returns the cycles for a head, if it fits.
std::optional<double> complete(AttentionTiling& tiling, const AttentionShape& shape, AttentionPass pass,
                               const Driver::Traits& traits) {
  using Form = RegisterTile::Form;
  const bool is_value = pass == AttentionPass::value;
  const bool owns_keys = pass == AttentionPass::key_adjoint;
  const std::int64_t most_sums = traits.is_gpu ? (is_value ? 256 : 128) / size_of(shape.type) : 16;
  const auto tile = [&](Form form, std::int64_t columns) {
    return RegisterTile::best(form, shape.type, tiling.own, columns, tiling.occupancy, most_sums);
  };
  const std::optional<RegisterTile> scores = tile(Form::right_transposed, tiling.other);
  const std::optional<RegisterTile> by_depth = tile(Form::shared, shape.depth);
  const std::optional<RegisterTile> by_value_depth = tile(Form::shared, shape.value_depth);
  if (!scores || !by_depth || !by_value_depth || tiling.own > tiling.occupancy.threads) return std::nullopt;
  tiling.scores = *scores;
  tiling.by_depth = *by_depth;
  tiling.by_value_depth = *by_value_depth;
  tiling.blocks = ceil_divide(owns_keys ? shape.keys : shape.queries, tiling.own);

  const std::int64_t token = shared_pitch(shape.depth) + shared_pitch(shape.value_depth);
  const std::int64_t own_row =
      (is_value ? shared_pitch(shape.depth) + 1 : token) + (owns_keys ? 2 : 1) * shared_pitch(tiling.other);
  tiling.room_bytes = (tiling.own * own_row + tiling.other * token) * size_of(shape.type);
  const std::int64_t lasting = (is_value ? 0 : by_depth->sums()) + (is_value || owns_keys ? by_value_depth->sums() : 0);
  const std::int64_t held = lasting + (is_value ? 1 : 2) * scores->sums() + scores->held_factors();
  if (tiling.room_bytes > tiling.occupancy.room_bytes(traits) || held > tiling.occupancy.held_elements(shape.type))
    return std::nullopt;

  const auto times = [&](const RegisterTile& one, std::int64_t terms) {
    return one.cycles(shape.type, tiling.occupancy, terms);
  };
  const double products = times(*scores, shape.depth + (is_value ? 0 : shape.value_depth)) +
                          (is_value ? 0 : times(*by_depth, tiling.other)) +
                          (is_value || owns_keys ? times(*by_value_depth, tiling.other) : 0);
  constexpr double cycles_of_score = 0.15;
  constexpr double cycles_of_fetch = 0.1;
  constexpr std::int64_t waits = 6;
  const double rest = static_cast<double>(tiling.other) * (static_cast<double>(tiling.own) * cycles_of_score +
                                                           static_cast<double>(token) * cycles_of_fetch);
  const std::int64_t turns = tiling.blocks * ceil_divide(owns_keys ? shape.queries : shape.keys, tiling.other);
  return static_cast<double>(turns) * (products + tiling.occupancy.cycles(rest, waits));
}

}  // namespace

std::optional<AttentionTiling> AttentionTiling::best(const AttentionShape& shape, AttentionPass pass,
                                                     const Driver::Traits& traits) {
  constexpr std::int64_t most_resident = 8;
  std::optional<AttentionTiling> best;
  double least = std::numeric_limits<double>::infinity();
  for (const std::int64_t own : {16, 32, 64, 128}) {
    for (const std::int64_t other : {16, 32, 64}) {
      for (std::int64_t threads = 64; threads <= std::min<std::int64_t>(256, traits.max_group_size); threads *= 2) {
        for (std::int64_t resident = 1; resident <= most_resident; ++resident) {
          AttentionTiling tiling{own, other, {threads, resident}};
          const double cycles = complete(tiling, shape, pass, traits).value_or(least);
          if (cycles < least) best = tiling;
          least = std::min(least, cycles);
        }
      }
    }
  }
  return best;
}

}  // namespace neurtran::gpu
