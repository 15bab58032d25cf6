#include "gpu/rows/row_tiling.hpp"

#include <algorithm>
#include <limits>

#include "base/data_type.hpp"

namespace neurtran::gpu {
namespace {

using StageKind = RowProgram::Stage::Kind;

/// The cycles for which the assignments of a stage keep a multiprocessor busy with one row.
double assignment_cycles(const RowProgram::Stage& stage, DataType type) {
  constexpr double lanes = 128;
  double instructions = 0;
  for (const RowProgram::Assignment& assignment : stage.assignments) {
    instructions += static_cast<double>(assignment.operands.size());
    for (const auto& instruction : assignment.formula.instructions)
      instructions += instruction.function >= Function::sqrt ? 20 : 1;
  }
  return instructions * static_cast<double>(round_up(stage.width, quad) * size_of(type)) / 4 / lanes;
}

/// Gives the stages their tiles, with at most `gradient_sums` for a weight gradient that can do with them. It returns
/// the cycles for which a tile of rows holds a multiprocessor, unless the registers or the shared memory run out.
std::optional<double> add_tiles(RowTiling& tiling, const RowProgram& program, const Driver::Traits& traits,
                                std::int64_t gradient_sums) {
  using Form = RegisterTile::Form;
  const std::int64_t threads = tiling.occupancy.threads;
  const std::int64_t most_sums = traits.is_gpu ? 256 / size_of(program.type) : 16;
  std::int64_t registers = tiling.occupancy.held_elements(program.type);
  std::int64_t room = std::max(quad, program.room * tiling.tile_rows);
  double cycles = 0;
  tiling.tiles.resize(program.stages.size());
  for (std::size_t s = 0; s < program.stages.size(); ++s) {
    const RowProgram::Stage& stage = program.stages[s];
    cycles +=
        tiling.occupancy.cycles(assignment_cycles(stage, program.type) * static_cast<double>(tiling.tile_rows), 1);
    if (stage.kind == StageKind::sum) {
      if (stage.width > threads) return std::nullopt;
      --registers;
      room = std::max(room, threads);
    }
    if (stage.kind != StageKind::weight_gradient) continue;
    std::optional<RegisterTile> tile;
    for (std::int64_t sums = gradient_sums; !tile && sums <= most_sums; sums *= 2)
      tile = RegisterTile::best(Form::left_transposed, program.type, stage.depth, stage.width, tiling.occupancy, sums,
                                program.on_tensor_cores);
    if (!tile) return std::nullopt;
    tiling.tiles[s] = *tile;
    registers -= tile->sums();
    room = std::max(room, stage.depth * stage.width * tile->slices);
    cycles += tile->cycles(program.type, tiling.occupancy, tiling.tile_rows);
  }
  tiling.room_bytes = round_up(room, quad) * size_of(program.type);
  if (tiling.room_bytes > tiling.occupancy.room_bytes(traits) || registers < 8 * quad) return std::nullopt;
  for (std::size_t s = 0; s < program.stages.size(); ++s) {
    const RowProgram::Stage& stage = program.stages[s];
    if (stage.kind != StageKind::product) continue;
    std::optional<RegisterTile> tile;
    for (std::int64_t sums = most_sums; !tile || tile->sums() + tile->held_factors() > registers;
         sums = tile->sums() - 1) {
      tile = RegisterTile::best(Form::global, program.type, tiling.tile_rows, stage.width, tiling.occupancy, sums,
                                program.on_tensor_cores);
      if (!tile) return std::nullopt;
    }
    tiling.tiles[s] = *tile;
    cycles += tile->cycles(program.type, tiling.occupancy, stage.depth);
  }
  return cycles;
}

/// The cycles for a tile, with those in which it waits for weights that the first-level cache cannot keep.
double with_fetches(double working, const RowTiling& tiling, const RowProgram& program) {
  constexpr std::int64_t first_level_bytes = 256 << 10;  // Shared memory is a part of them.
  constexpr double second_level_bytes_per_cycle = 32;
  const std::int64_t weight_bytes = program.weight_count() * size_of(program.type);
  const bool is_cached = weight_bytes + tiling.room_bytes * tiling.occupancy.resident_groups <= first_level_bytes;
  const double fetching = is_cached ? 0 : static_cast<double>(weight_bytes) / second_level_bytes_per_cycle;
  return std::max(working, fetching) + std::min(working, fetching) / 2;
}

}  // namespace

std::optional<RowTiling> RowTiling::best(const RowProgram& program, const Driver::Traits& traits, std::int64_t rows) {
  // A CPU takes long to compile a kernel, and gains little from one for each size of batch.
  constexpr std::int64_t usual_rows = 16;
  // With fewer rows in a tile, a chain would wait for its weights longer than separate layers wait for their arrays.
  const std::int64_t fewest_rows = traits.is_gpu && !program.scan ? 16 : 1;
  const bool has_gradient =
      std::ranges::count(program.stages, StageKind::weight_gradient, &RowProgram::Stage::kind) > 0;
  std::optional<RowTiling> best;
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](RowTiling tiling) {
    const std::int64_t tiles =
        ceil_divide(traits.is_gpu ? ceil_divide(rows, traits.units) : usual_rows, tiling.tile_rows);
    const std::int64_t resident = tiling.occupancy.resident_groups;
    for (std::int64_t gradient_sums = 16; resident <= tiles && gradient_sums <= (has_gradient ? 64 : 16);
         gradient_sums *= 2) {
      const std::optional<double> working = add_tiles(tiling, program, traits, gradient_sums);
      if (!working) continue;
      const double cycles = static_cast<double>(round_up(tiles, resident)) * with_fetches(*working, tiling, program);
      if (cycles < least) best = tiling;
      least = std::min(least, cycles);
    }
  };
  for (const std::int64_t tile_rows : {1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256}) {
    for (const std::int64_t threads : {64, 128, 192, 256}) {
      if (tile_rows < fewest_rows || threads > traits.max_group_size) continue;
      for (std::int64_t resident = 1; resident <= most_resident; ++resident) consider({tile_rows, {threads, resident}});
    }
  }
  return best;
}

}  // namespace neurtran::gpu
