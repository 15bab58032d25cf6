// Gives a program's arrays their places in shared memory by their lifetimes, and finds where its threads must meet.
#include <algorithm>
#include <map>
#include <set>

#include "gpu/product/register_tile.hpp"
#include "gpu/rows/row_program.hpp"
#include "runtime/arena.hpp"

namespace neurtran::gpu {
namespace {

/// The arrays that half a stage touches in shared memory. The first half reads its factors, and the second assigns.
struct Phase {
  std::set<std::size_t> reads;
  std::set<std::size_t> writes;
  std::set<std::size_t> read_whole;  ///< Each element is read only by the thread that assigns to its place.
  std::set<std::size_t> written_whole;
};

std::vector<Phase> phases_of(const RowProgram& program) {
  using Columns = RowProgram::Columns;
  std::vector<Phase> phases;
  for (const RowProgram::Stage& stage : program.stages) {
    Phase first;
    Phase second;
    std::set<std::size_t> read_partly;
    const auto is_whole = [&](const Columns& one) { return one.has_columns && one.pitch == stage.width; };
    for (const Columns& factor : stage.factors) first.reads.insert(factor.index);
    for (std::size_t i = 0; i < stage.assignments.size(); ++i) {
      for (const Columns& operand : stage.assignments[i].operands) {
        if (operand.space != Columns::Space::chip || stage.source_of(operand, i)) continue;
        second.reads.insert(operand.index);
        (is_whole(operand) ? second.read_whole : read_partly).insert(operand.index);
      }
      const Columns& target = stage.assignments[i].target;
      if (target.space != Columns::Space::chip) continue;
      second.writes.insert(target.index);
      if (is_whole(target)) second.written_whole.insert(target.index);
    }
    for (const std::size_t array : read_partly) second.read_whole.erase(array);
    phases.insert(phases.end(), {first, second});
  }
  return phases;
}

void place_arrays(RowProgram& program, const std::vector<Phase>& phases) {
  std::map<std::size_t, std::size_t> last_reads;
  for (std::size_t p = 0; p < phases.size(); ++p) {
    for (const std::size_t array : phases[p].reads) last_reads[array] = p;
  }
  Arena arena;
  for (std::size_t p = 0; p < phases.size(); ++p) {
    std::set<std::size_t> dying;
    for (const std::size_t array : phases[p].reads) {
      if (last_reads[array] == p && !program.arrays[array].is_carry) dying.insert(array);
    }
    for (const std::size_t array : phases[p].writes) {
      RowProgram::Array& written = program.arrays[array];
      if (written.offset || !last_reads.contains(array)) continue;
      const auto in_place =
          std::ranges::find_if(dying, [&](std::size_t one) { return phases[p].read_whole.contains(one); });
      if (in_place != dying.end() && phases[p].written_whole.contains(array)) {
        written.offset = program.arrays[*in_place].offset;
        dying.erase(in_place);
      } else {
        written.offset = arena.take(shared_pitch(written.width));
      }
    }
    for (const std::size_t array : dying) arena.give_back(program.arrays[array].offset.value_or(-1));
  }
  program.room = arena.size();
}

/// The threads also meet at the start of a tile, at the start of each step, and after the last.
void find_meetings(RowProgram& program, const std::vector<Phase>& phases) {
  const auto range_of = [&](std::size_t index) {
    const RowProgram::Array& array = program.arrays[index];
    return array.offset ? Range{*array.offset, *array.offset + shared_pitch(array.width)} : Range{};
  };
  const auto overlap = [&](const std::set<std::size_t>& now, const std::set<std::size_t>& before, bool counts_itself) {
    for (const std::size_t one : now) {
      for (const std::size_t other : before) {
        if ((counts_itself || one != other) && !intersect(range_of(one), range_of(other)).empty()) return true;
      }
    }
    return false;
  };
  Phase since;
  for (std::size_t p = 0; p < phases.size(); ++p) {
    const Phase& phase = phases[p];
    const auto half = static_cast<std::int64_t>(p);
    if (program.scan && (half == 2 * program.loop.begin || half == 2 * program.loop.end)) since = {};
    if (overlap(phase.reads, since.writes, true) || overlap(phase.writes, since.reads, true) ||
        overlap(phase.writes, since.writes, false)) {
      RowProgram::Stage& stage = program.stages[p / 2];
      (p % 2 == 1 && !stage.factors.empty() ? stage.meets_after_product : stage.meets_first) = true;
      since = {};
    }
    since.reads.insert(phase.reads.begin(), phase.reads.end());
    since.writes.insert(phase.writes.begin(), phase.writes.end());
  }
}

}  // namespace

void lay_out(RowProgram& program) {
  const std::vector<Phase> phases = phases_of(program);
  place_arrays(program, phases);
  find_meetings(program, phases);
}

}  // namespace neurtran::gpu
