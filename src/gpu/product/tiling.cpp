#include "gpu/product/tiling.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "base/data_type.hpp"

namespace neurtran::gpu {
namespace {

constexpr std::int64_t part_elements_per_unit = 1 << 15;

double real(std::int64_t count) { return static_cast<double>(count); }

/// A product has at most one symbol, whichever that is.
SymbolValues with_rows(std::int64_t count) {
  SymbolValues symbols;
  symbols.fill(count);
  symbols[index_of(Symbol::one)] = 1;
  return symbols;
}

/// Estimates the clock cycles of a tiling, on multiprocessors that each issue four instructions of 32 threads in one.
class Model {
 public:
  Model(const Product& product, const Driver::Traits& traits, std::int64_t samples)
      : product_(product),
        traits_(traits),
        symbols_(with_rows(samples)),
        words_(real(size_of(product.type) / 4)),
        terms_(product.terms.at(symbols_)),
        outputs_(product.outputs(symbols_)),
        most_parts_(std::max<std::int64_t>(1, room_for_parts(product, traits) / outputs_)) {}

  [[nodiscard]] Tiling direct() const {
    constexpr std::int64_t threads_per_unit = 1024;
    constexpr std::int64_t fewest_terms = 32;
    Tiling tiling{.columns = std::min<std::int64_t>(128, traits_.max_group_size)};
    tiling.rows = tiling.thread_rows = product_.rows.at(symbols_) >= 4 && traits_.is_gpu ? 4 : 1;
    const std::int64_t wanted = traits_.units * threads_per_unit * tiling.rows / outputs_;
    if (terms_ >= 8 * fewest_terms && wanted > 1) tiling.parts = std::min({wanted, terms_ / fewest_terms, most_parts_});
    return tiling;
  }

  /// All the tilings that fit the device, and are not plainly too large.
  [[nodiscard]] std::vector<Tiling> candidates() const {
    constexpr std::array<std::pair<std::int64_t, std::int64_t>, 5> thread_tiles{
        {{2, 2}, {4, 4}, {8, 4}, {4, 8}, {8, 8}}};
    const auto sides = [&](std::int64_t extent) {
      std::vector<std::int64_t> all{4};
      while (all.back() < std::min<std::int64_t>(extent, 256)) all.push_back(2 * all.back());
      return all;
    };
    std::vector<Tiling> all;
    for (const std::int64_t rows : sides(product_.rows.at(symbols_))) {
      for (const std::int64_t columns : sides(product_.columns.at(symbols_))) {
        for (const auto& [thread_rows, thread_columns] : thread_tiles) {
          const bool is_light = traits_.is_gpu || thread_rows * thread_columns <= 16;
          if (is_light && thread_rows <= rows && thread_columns <= columns)
            add_depths({rows, columns, 0, thread_rows, thread_columns}, all);
        }
      }
    }
    return all;
  }

  [[nodiscard]] double cycles(const Tiling& tiling) const {
    constexpr double latency = 600;
    constexpr double launch = 3000;
    const double warps = real(tiling.threads()) / 32;
    const double sums = real(tiling.thread_rows * tiling.thread_columns);
    const double reads = real(tiling.thread_rows + tiling.thread_columns) * words_;
    const double steps = real(tiling.depth / tiling.slices);
    const double arithmetic = sums * words_ + reads / 4;
    const Load a = load(product_.a, tiling.rows, tiling);
    const Load b = load(product_.b, tiling.columns, tiling);

    // One warp's cycles in a stage, at its scheduler and at the memory that four schedulers share.
    const double issue = steps * (arithmetic + 1) + a.issue + b.issue + 20;
    const double memory = 4 * (steps * reads / 2 + a.memory + b.memory);
    const double busy = std::max(issue, memory) + std::min(issue, memory) / 4;
    const double ending = sums * (tiling.slices > 1 || product_.c.run % pack_width(product_.type) == 0 ? 6 : 20) + 100;

    const double groups = std::ceil(real(group_count(product_, tiling, symbols_)) / real(traits_.units));
    const double fitting = std::min(65536 / (registers(tiling) * warps * 32),
                                    real(2 * traits_.shared_bytes) / real(stage_bytes(product_, tiling)));
    const double resident = std::clamp(std::floor(fitting), 1.0, groups);
    const double sharing = std::max(1.0, resident * warps / 4);
    const double stages = real(ceil_divide(ceil_divide(terms_, tiling.parts), tiling.depth));
    const double stage = std::max(busy * (sharing + 0.3), latency + a.issue + b.issue);
    const double wave =
        latency + std::max(0.0, stages - 1) * stage + (busy + ending) * (sharing + 1) + 8 * real(tiling.slices);
    const double joining = launch + real(outputs_ * tiling.parts) * words_ / real(4 * traits_.units);
    return groups / resident * wave + (tiling.parts > 1 ? joining : 0);
  }

 private:
  struct Load {
    double issue;
    double memory;
  };

  [[nodiscard]] Load load(const Product::Matrix& matrix, std::int64_t side, const Tiling& tiling) const {
    const Staging staging(matrix, product_.type, side, tiling);
    const double loads = real(staging.side_rounds * staging.term_rounds);
    const double axes = real(matrix.axes);
    const double stores = matrix.lies_along_terms ? real(staging.width) : 1;
    const double lines = matrix.is_scattered ? 12 : staging.width > 1 ? 12 : 4;
    return {loads * (5 + 2 * axes + stores) + real(staging.term_rounds) * 8 * axes, loads * lines};
  }

  [[nodiscard]] double registers(const Tiling& tiling) const {
    const std::int64_t held = ceil_divide((tiling.rows + tiling.columns) * tiling.depth, tiling.threads());
    return 32 + real(held) / 2 +
           words_ * real(tiling.thread_rows * tiling.thread_columns + 2 * (tiling.thread_rows + tiling.thread_columns) +
                         held);
  }

  void add_depths(Tiling tiling, std::vector<Tiling>& all) const {
    constexpr double most_registers = 240;
    const std::int64_t tile_threads = tiling.threads();
    const std::int64_t most_threads = std::min<std::int64_t>(traits_.max_group_size, 256);
    for (std::int64_t threads = std::max(tile_threads, std::min<std::int64_t>(most_threads, 64));
         threads <= most_threads; threads *= 2) {
      tiling.slices = threads / tile_threads;
      const std::int64_t least = tiling.slices;
      for (tiling.depth = std::max<std::int64_t>(4, least); tiling.depth <= 32 * least; tiling.depth *= 2) {
        const bool is_filled =
            tiling.depth < 2 * terms_ || tiling.depth == 4 || (tiling.depth == least && threads <= 64);
        if (is_filled && registers(tiling) <= most_registers && stage_bytes(product_, tiling) <= traits_.shared_bytes)
          add_parts(tiling, all);
      }
    }
  }

  void add_parts(Tiling tiling, std::vector<Tiling>& all) const {
    all.push_back(tiling);
    const std::int64_t tiles = group_count(product_, tiling, symbols_);
    const std::int64_t stages = ceil_divide(terms_, tiling.depth);
    for (const std::int64_t per_unit : {1, 2, 3, 4, 6, 8}) {
      const std::int64_t parts = std::min({traits_.units * per_unit / tiles, stages, most_parts_});
      if (parts <= tiling.parts) continue;
      tiling.parts = parts;
      all.push_back(tiling);
    }
  }

  const Product& product_;
  const Driver::Traits& traits_;
  SymbolValues symbols_;
  double words_;
  std::int64_t terms_;
  std::int64_t outputs_;
  std::int64_t most_parts_;
};

}  // namespace

Staging::Staging(const Product::Matrix& matrix, DataType type, std::int64_t side, const Tiling& tiling)
    : width(matrix.run % pack_width(type) == 0 ? pack_width(type) : 1), pitch(side) {
  const std::int64_t threads = tiling.threads();
  const std::int64_t sides = matrix.lies_along_terms ? side : side / width;
  const std::int64_t terms = matrix.lies_along_terms ? tiling.depth / width : tiling.depth;

  // A thread keeps to one term if it can, which it then takes apart only once in a stage.
  if (matrix.lies_along_terms) {
    side_lanes = threads / std::min(terms, threads);
    pitch += pack_width(type) * (terms == 4 ? 2 : 1);  // The lanes of a term then store to different banks.
  } else {
    side_lanes = std::min({sides, threads, std::max(threads / terms, 128 / (width * size_of(type)))});
  }
  term_lanes = threads / side_lanes;
  side_rounds = ceil_divide(sides, side_lanes);
  term_rounds = ceil_divide(terms, term_lanes);
  room = pitch * tiling.depth;
}

std::int64_t stage_bytes(const Product& product, const Tiling& tiling) {
  return (Staging(product.a, product.type, tiling.rows, tiling).room +
          Staging(product.b, product.type, tiling.columns, tiling).room) *
         size_of(product.type);
}

std::int64_t group_count(const Product& product, const Tiling& tiling, const SymbolValues& symbols) {
  const std::int64_t bands =
      product.batches.at(symbols) * tiling.parts * ceil_divide(product.rows.at(symbols), tiling.rows);
  const std::int64_t columns = product.columns.at(symbols);
  return tiling.is_direct() ? ceil_divide(bands * columns, tiling.columns)
                            : bands * ceil_divide(columns, tiling.columns);
}

std::int64_t room_for_parts(const Product& product, const Driver::Traits& traits) {
  constexpr std::int64_t fewest_split = 256;
  const std::int64_t room = part_elements_per_unit * traits.units;
  const std::int64_t outputs = product.outputs(with_samples(1));
  return (product.terms.is_fixed() && product.terms.factor < fewest_split) || 2 * outputs > room ? 0 : room;
}

std::int64_t alike_samples(std::int64_t samples) {
  const auto floor = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(samples)));
  return std::max<std::int64_t>(1, round_up(samples, std::max<std::int64_t>(1, floor / 2)));
}

Tiling choose_tiling(const Product& product, const Driver::Traits& traits, std::int64_t samples) {
  // A CPU takes long to compile a kernel, and gains little from one for each size of batch.
  constexpr std::int64_t usual_samples = 16;
  const Model model(product, traits, traits.is_gpu ? samples : usual_samples);
  Tiling best = model.direct();
  if (product.is_rounded) {
    best = Pipeline::choose(product, traits, with_rows(samples));
  } else if (!product.has_narrow_batches) {
    double least = std::numeric_limits<double>::infinity();
    for (const Tiling& tiling : model.candidates()) {
      if (const double cycles = model.cycles(tiling); cycles < least) {
        least = cycles;
        best = tiling;
      }
    }
  }
  const SymbolValues symbols = with_rows(samples);
  const std::int64_t outputs = product.outputs(symbols);
  if (outputs * best.parts > room_for_parts(product, traits)) best.parts = 1;
  best.has_long_indices = product.has_long_indices(symbols);
  return best;
}

}  // namespace neurtran::gpu
