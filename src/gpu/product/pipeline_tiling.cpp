#include <algorithm>
#include <limits>

#include "gpu/product/tiling.hpp"

namespace neurtran::gpu {
namespace {

constexpr std::int64_t stage_terms = 64;

/// The clock cycles of a tiling, in a model that is fitted to Hopper. There a stage waits for its copies, and not for
/// its arithmetic.
double pipeline_cycles(const Product& product, const Tiling& tiling, const Driver::Traits& traits,
                       const SymbolValues& symbols) {
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const double area = real(tiling.rows * tiling.columns);
  const double stages = real(ceil_divide(ceil_divide(product.terms.at(symbols), tiling.parts), stage_terms));
  const double groups = real(ceil_divide(group_count(product, tiling, symbols), traits.units));
  const double waves = std::max(1.0, groups / real(Pipeline(product, tiling, traits).resident_groups));
  const double copying = 3.4 * real(tiling.rows) + 2.4 * real(tiling.columns);
  const double stage = std::max(copying, traits.has_warp_groups ? 0 : area / 16);
  const double busy = groups * (stages * stage + 0.25 * area + 200);
  const double waiting = waves * (2500 + stages * (300 + stage / 2) + 0.25 * area);
  const double joining = 4000 + real(product.outputs(symbols) * tiling.parts) / real(3 * traits.units);
  return std::max(busy, waiting) + std::min(busy, waiting) / 4 + (tiling.parts > 1 ? joining : 0);
}

}  // namespace

Pipeline::Pipeline(const Product& product, const Tiling& tiling, const Driver::Traits& traits)
    : stage_elements(stage_terms * (tiling.rows + round_up(tiling.columns, product.b.lies_along_terms ? 8 : 64))) {
  constexpr std::int64_t most_stages = 3;
  constexpr std::int64_t for_alignment = 1024;
  constexpr std::int64_t kept_for_group = 1024;
  constexpr std::int64_t registers_of_unit = 65536;
  const std::int64_t stages =
      product.terms.is_fixed() ? std::min(most_stages, ceil_divide(product.terms.factor, stage_terms)) : most_stages;
  room_bytes = for_alignment + std::max(2 * stage_elements * stages, 4 * tiling.rows * (tiling.columns + 8));
  const std::int64_t registers = tiling.columns > 64 ? 128 : 96;
  resident_groups = std::min((traits.room_bytes + kept_for_group) / (room_bytes + kept_for_group),
                             registers_of_unit / (registers * tiling.threads()));
}

Tiling Pipeline::choose(const Product& product, const Driver::Traits& traits, const SymbolValues& symbols) {
  const std::int64_t most_parts = product.column_sums > 0
                                      ? 1
                                      : std::min(room_for_parts(product, traits) / product.outputs(symbols),
                                                 ceil_divide(product.terms.at(symbols), stage_terms));
  Tiling best;
  double least = std::numeric_limits<double>::infinity();
  for (const std::int64_t rows : {summed_rows, summed_rows / 2}) {
    for (const std::int64_t columns : {16, 32, 48, 64, 96, 128}) {
      Tiling tiling{rows, columns, stage_terms, 2, columns / 4};
      const std::int64_t resident = Pipeline(product, tiling, traits).resident_groups;
      const std::int64_t tiles = group_count(product, tiling, symbols);
      if (resident == 0 || (product.column_sums > 0 && rows != summed_rows)) continue;
      for (std::int64_t per_unit = 0; per_unit <= resident; ++per_unit) {
        tiling.parts = std::max<std::int64_t>(1, std::min(traits.units * per_unit / tiles, most_parts));
        const double cycles = pipeline_cycles(product, tiling, traits, symbols);
        if (cycles < least) best = tiling;
        least = std::min(least, cycles);
      }
    }
  }
  return best;
}

}  // namespace neurtran::gpu
