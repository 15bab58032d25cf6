#include "gpu/rows/row_kernels.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "base/data_type.hpp"
#include "gpu/elements/formula.hpp"
#include "gpu/elements/loops.hpp"
#include "gpu/product/tensor_cores.hpp"
#include "gpu/product/tensor_tile.hpp"

namespace neurtran::gpu {
namespace {

// The rows pass the first-level cache by, where they would push out the weights.
constexpr std::string_view streaming_words = R"text(
#if __CUDA_ARCH__ >= 700
#define PREFETCH(address) asm volatile("prefetch.global.L2 [%0];" :: "l"(address))
#endif
#if __CUDA_ARCH__ >= 700 && ALIGNMENT == 16 && STREAMS
FUNCTION void pass_quad(Real* to, const Real* from) {
  UNROLLED(i, 4 / PACK) {
    Either x;
    asm("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(x.bits.x), "=r"(x.bits.y), "=r"(x.bits.z), "=r"(x.bits.w) : "l"(from + i * PACK));
    unpack(to + i * PACK, x.values);
  }
}
FUNCTION void stream_quad(Real* to, const Real* from) {
  UNROLLED(i, 4 / PACK) {
    Either x; x.values = pack(from + i * PACK);
    asm volatile("st.global.L1::no_allocate.v4.u32 [%4], {%0, %1, %2, %3};" :: "r"(x.bits.x), "r"(x.bits.y), "r"(x.bits.z), "r"(x.bits.w), "l"(to + i * PACK));
  }
}
#else
#define pass_quad load_quad
#define stream_quad store_quad
#endif
)text";

std::int64_t part_size_of(const RowProgram::Stage& stage) {
  return !stage.joins_rows() ? 0 : stage.adds_columns ? 1 : stage.depth * stage.width;
}

/// In the text, a tile has the rows from `first_row` on, of which `count` exist. The others repeat the last one.
class RowKernelWriter {
 public:
  using Columns = RowProgram::Columns;
  using Space = Columns::Space;
  using Stage = RowProgram::Stage;

  RowKernelWriter(Source source, const RowProgram& program, const RowTiling& tiling)
      : source_(std::move(source)), program_(program), tiling_(tiling) {}

  Source write(const Driver::Traits& traits) {
    source_.group_size = tiling_.occupancy.threads;
    source_.resident_groups = tiling_.occupancy.resident_groups;
    source_.room_bytes = tiling_.room_bytes;
    source_.define("ROWS", program_.rows);
    source_.define("TILE", tiling_.tile_rows);
    add_register_tiles(source_, program_.type);
    if (program_.on_tensor_cores) add_tensor_core_words(source_);
    const std::string next = cat("(first_row + ", traits.units * tiling_.occupancy.resident_groups, " * TILE)");
    source_.define("STREAMS", has_many_streams() ? 1 : 0);
    source_.head += streaming_words;
    std::string tile;
    for (std::size_t s = 0; s <= program_.stages.size(); ++s) {
      if (const std::optional<ops::Scan::Form>& scan = program_.scan) {
        if (std::cmp_equal(s, program_.loop.begin)) {
          tile +=
              cat("#pragma unroll 1\nfor (i64 step = 0; step < ", scan->steps,
                  "; ++step) {\nconst i64 entry = ", scan->is_reversed ? cat(scan->steps, " - 1 - ") : "", "step;\n",
                  prefetches(cat("step + 1 < ", scan->steps),
                             cat("((entry ", scan->is_reversed ? "-" : "+", " 1) * ROWS + first_row)"), "count"),
                  "BARRIER();\n");
        }
        if (std::cmp_equal(s, program_.loop.end)) tile += "}\nBARRIER();\n";
      }
      if (s < program_.stages.size())
        tile += cat(program_.stages[s].meets_first ? "BARRIER();\n" : "", "{\n", stage(s), "}\n");
    }
    source_.body =
        cat("DECLARE_ROOM(bytes);\nLOCAL Real* const room = (LOCAL Real*)bytes;\nDECLARE_THREAD;\n", lasting_,
            "#pragma unroll 1\nfor (i64 first_row = GROUP * TILE; first_row < ROWS; first_row += ",
            traits.units * tiling_.occupancy.resident_groups,
            " * TILE) {\nconst int count = (int)LEAST(ROWS - first_row, TILE);\n",
            program_.scan ? "" : prefetches(cat(next, " < ROWS"), next, cat("LEAST(ROWS - ", next, ", TILE)")),
            "BARRIER();\n", tile, "}\n", ending_);
    return std::move(source_);
  }

 private:
  /// Whether it is a scan that keeps or reads what a gradient needs of each step. Fewer rows leave the weights in
  /// peace.
  [[nodiscard]] bool has_many_streams() const {
    constexpr std::size_t few = 4;
    std::set<std::pair<Space, std::size_t>> streams;
    for (const Stage& stage :
         program_.stages | std::views::take(program_.loop.end) | std::views::drop(program_.loop.begin)) {
      for (const RowProgram::Assignment& assignment : stage.assignments) {
        if (assignment.target.space == Space::output) streams.emplace(Space::output, assignment.target.index);
        for (const Columns& one : assignment.operands) {
          if (one.space == Space::input && one.has_rows) streams.emplace(one.space, one.index);
        }
      }
    }
    return streams.size() > few;
  }

  /// Has the second-level cache fetch `count` rows from `first` on, of each array that the next turn will read.
  [[nodiscard]] std::string prefetches(std::string_view condition, std::string_view first,
                                       std::string_view count) const {
    std::map<std::size_t, std::int64_t> pitches;
    for (const Stage& stage : program_.stages) {
      for (const RowProgram::Assignment& assignment : stage.assignments) {
        for (const Columns& one : assignment.operands) {
          if (one.space == Space::input && one.has_rows &&
              (!program_.scan || one.index >= program_.scan->first_sequence()))
            pitches[one.index] = one.pitch;
        }
      }
    }
    std::string text;
    for (const auto& [index, pitch] : pitches) {
      text += cat("for (int at = thread * ", 64 / size_of(program_.type), "; at < ", count, " * ", pitch,
                  "; at += GROUP_SIZE * ", 64 / size_of(program_.type), ") PREFETCH(in", index, " + ", first, " * ",
                  pitch, " + at);\n");
    }
    return cat("#ifdef PREFETCH\nif (", condition, ") {\n", text, "}\n#endif\n");
  }

  [[nodiscard]] Factor on_chip(const Columns& columns) const {
    const std::int64_t offset = program_.arrays[columns.index].offset.value_or(0) * tiling_.tile_rows + columns.first;
    return {cat("room + ", offset), shared_pitch(columns.pitch)};
  }

  /// The address of the first of `columns` in the thread's `row`.
  [[nodiscard]] std::string start_of(const Columns& columns) const {
    if (columns.space == Space::chip) return cat("(", on_chip(columns).start, " + row * ", on_chip(columns).pitch, ")");
    const bool is_input = columns.space == Space::input;
    const std::optional<ops::Scan::Form>& scan = program_.scan;
    const bool has_entries = scan && columns.index >= (is_input ? scan->first_sequence() : scan->carries);
    const std::string entry = !has_entries ? "0" : columns.has_rows ? "entry * ROWS" : "entry";
    return cat("(", buffer_of(columns), " + (", entry, columns.has_rows ? " + first_row" : "", ") * ", columns.pitch,
               " + (",
               columns.has_rows ? cat(is_input ? "LEAST(row, count - 1)" : "row", " * ", columns.pitch, " + ") : "",
               columns.first, "))");
  }

  static std::string buffer_of(const Columns& columns) {
    return cat(columns.space == Space::input ? "in" : "out", columns.index);
  }

  void widen(std::string_view name) { std::ranges::find(source_.buffers, name, &Source::Buffer::name)->is_wide = true; }

  /// Whether the quads of these `width` columns can move as a whole. Weights seldom start on a multiple of 16 bytes.
  bool moves_quads(const Columns& columns, std::int64_t width) {
    if (!columns.has_rows || !columns.has_columns || columns.first % quad != 0) return false;
    if (columns.space == Space::chip) return width % quad == 0 || columns.first + width == columns.pitch;
    if (width % quad != 0 || columns.pitch % quad != 0) return false;
    widen(buffer_of(columns));
    return true;
  }

  static std::string for_quad(std::string_view statement) {
    return cat("#pragma unroll\nfor (int k = 0; k < 4; ++k) ", statement, ";\n");
  }

  /// Gives the `k`th element of an operand, and adds to `text` what that needs.
  std::string element_of(const Columns& operand, std::int64_t width, std::string& text) {
    if (operand.space == Space::constant) return literal(operand.value, program_.type);
    if (operand.space == Space::sums) return "sums[at + k]";
    if (!operand.has_columns) return start_of(operand) + "[0]";
    if (!moves_quads(operand, width))
      return cat(start_of(operand), width % quad == 0 ? "[column + k]" : cat("[LEAST(column + k, ", width - 1, ")]"));
    const std::string name = cat("x", names_++);
    text += cat("Real ", name, "[4];\n", operand.space == Space::chip ? "read" : "pass", "_quad(", name, ", ",
                start_of(operand), " + column);\n");
    return name + "[k]";
  }

  std::string store(const Columns& target, std::string_view values, std::int64_t width) {
    const bool is_on_chip = target.space == Space::chip;
    if (is_on_chip && !program_.arrays[target.index].offset) return {};
    const std::string text =
        moves_quads(target, width)
            ? cat(is_on_chip ? "write" : "stream", "_quad(", start_of(target), " + column, ", values, ");\n")
            : for_quad(cat("if (column + k < ", width, ") ", start_of(target), "[column + k] = ", values, "[k]"));
    return is_on_chip ? text : cat("if (row < count) {\n", text, "}\n");
  }

  /// For the quad at `row` and `column`. It reads all before it writes, so a result may take an operand's place.
  std::string assignments(const Stage& stage) {
    std::string text;
    std::string stores;
    for (std::size_t i = 0; i < stage.assignments.size(); ++i) {
      const auto& [formula, operands, target] = stage.assignments[i];
      std::string value;
      for (const Columns& operand : operands) {
        const std::optional<std::size_t> source = stage.source_of(operand, i);
        value +=
            cat(value.empty() ? "" : ", ", source ? cat("y", *source, "[k]") : element_of(operand, stage.width, text));
      }
      if (!formula.instructions.empty()) {
        const std::string name = cat("formula", names_++);
        add_function(source_, name, formula, program_.type,
                     program_.on_tensor_cores ? Accuracy::quick : Accuracy::full);
        value = cat(name, "(", value, ")");
      }
      text += cat("Real y", i, "[4];\n", for_quad(cat("y", i, "[k] = ", value)));
      stores += store(target, cat("y", i), stage.width);
    }
    return text + stores;
  }

  /// After the last tile, `stores` put `slices` sums for each element of the stage's output into shared memory.
  void add_ending(const Stage& stage, std::string_view stores, std::int64_t slices) {
    const std::int64_t size = part_size_of(stage);
    ending_ += cat("BARRIER();\n", stores, "BARRIER();\nfor (int at = thread; at < ", size,
                   "; at += GROUP_SIZE) {\nReal total = 0;\n", "for (int slice = 0; slice < ", slices,
                   "; ++slice) total += room[slice * ", size, " + at];\nparts[GROUP * ", part_size(program_), " + ",
                   std::exchange(part_offset_, part_offset_ + size), " + at] = total;\n}\n");
  }

  std::string stage(std::size_t s) {
    const Stage& stage = program_.stages[s];
    const RegisterTile& tile = tiling_.tiles[s];
    const std::string name = cat("sums", s);
    if (stage.kind == Stage::Kind::product) {
      const Factor weights{cat("packed + ", weight_offset_), round_up(stage.width, quad)};
      weight_offset_ += program_.weight_count(stage);
      widen("packed");
      return cat(tile.declare("sums"), tile.multiply("sums", on_chip(stage.factors[0]), weights, cat(stage.depth)),
                 stage.meets_after_product ? "BARRIER();\n" : "", tile.for_each_quad(assignments(stage)));
    }
    if (stage.kind == Stage::Kind::weight_gradient) {
      lasting_ += tile.declare(name);
      add_ending(stage,
                 tile.for_each_sum(
                     cat("room[(slice * ", stage.depth, " + row) * ", stage.width, " + column] = ", name, "[at];\n")),
                 tile.slices);
      return tile.multiply(name, on_chip(stage.factors[0]), on_chip(stage.factors[1]), "count");
    }
    if (stage.kind == Stage::Kind::sum) {
      const std::int64_t slices = source_.group_size / stage.width;
      const std::string if_working = cat("if (thread < ", slices * stage.width, ") ");
      lasting_ += cat("Real ", name, " = 0;\n");
      add_ending(stage, cat(if_working, "room[thread] = ", name, ";\n"),
                 stage.adds_columns ? slices * stage.width : slices);
      return cat(if_working, "{\nReal total = 0;\nfor (int row = thread / ", stage.width,
                 "; row < count; row += ", slices, ") total += ", start_of(stage.factors[0]), "[thread % ", stage.width,
                 "];\n", name, " += total;\n}\n");
    }
    const std::int64_t quads = ceil_divide(stage.width, quad);
    const std::int64_t items = quads * tiling_.tile_rows;
    return cat("#pragma unroll 2\nfor (int turn = 0; turn < ", ceil_divide(items, source_.group_size),
               "; ++turn) {\nconst u32 item = turn * GROUP_SIZE + thread;\nconst int row = item / ", quads,
               ", column = item % ", quads, " * 4;\nif (", items, " % GROUP_SIZE == 0 || item < ", items, ") {\n",
               assignments(stage), "}\n}\n");
  }

  Source source_;
  const RowProgram& program_;
  const RowTiling& tiling_;
  std::string lasting_;  ///< The sums over all of a group's tiles.
  std::string ending_;
  std::int64_t weight_offset_ = 0;
  std::int64_t part_offset_ = 0;
  int names_ = 0;
};

}  // namespace

Source weight_packing_kernel(Source source, const RowProgram& program) {
  constexpr std::string_view target = "packed[GROUP * GROUP_SIZE + THREAD]";
  if (program.on_tensor_cores) add_tensor_core_words(source);
  source.body = "int at = (int)GROUP * GROUP_SIZE + THREAD;\n";
  for (const RowProgram::Stage& stage : program.stages) {
    const std::int64_t count = program.weight_count(stage);
    if (count == 0) continue;
    const std::int64_t pitch = round_up(stage.width, quad);
    const std::string place = stage.transposes_weights ? cat("(column) * ", stage.depth, " + (term)")
                                                       : cat("(term) * ", stage.width, " + (column)");
    source.body += cat("#define WEIGHT(term, column) ((term) < ", stage.depth, " && (column) < ", stage.width, " ? in",
                       stage.array, "[", place, "] : 0)\nif (at >= 0 && at < ", count, ") {\n",
                       program.on_tensor_cores ? pack_for_tensor_cores(target, stage.width)
                                               : cat(target, " = WEIGHT(at / ", pitch, ", at % ", pitch, ");\n"),
                       "}\nat -= ", count, ";\n#undef WEIGHT\n");
  }
  return source;
}

Source row_kernel(Source source, const RowProgram& program, const RowTiling& tiling, const Driver::Traits& traits) {
  std::ranges::find(source.buffers, "packed", &Source::Buffer::name)->is_written = false;
  return RowKernelWriter(std::move(source), program, tiling).write(traits);
}

std::int64_t part_size(const RowProgram& program) {
  std::int64_t size = 0;
  for (const RowProgram::Stage& stage : program.stages) size += part_size_of(stage);
  return size;
}

Source part_joining_kernel(Source source, const RowProgram& program, const RowTiling& tiling,
                           const Driver::Traits& traits) {
  source.group_size = group_size_for(traits);
  source.define("SIZE", part_size(program));
  source.define("SHARE", part_elements_by_group);
  source.body = cat("const i64 tiles = (", program.rows, " + ", tiling.tile_rows - 1, ") / ", tiling.tile_rows,
                    ", most = ", traits.units * tiling.occupancy.resident_groups, ";\nSHARED ", program.type,
                    " totals[GROUP_SIZE];\n", program.type, R"( total = 0;
int at = (int)GROUP * SHARE + THREAD % SHARE;
#pragma unroll 4
for (i64 part = THREAD / SHARE; at < SIZE && part < (tiles < most ? tiles : most); part += GROUP_SIZE / SHARE) total += parts[part * SIZE + at];
totals[THREAD] = total;
BARRIER();
if (THREAD >= SHARE) return;
for (int other = SHARE; other < GROUP_SIZE; other += SHARE) total += totals[other + THREAD];
)");
  for (const RowProgram::Stage& stage : program.stages) {
    const std::int64_t size = part_size_of(stage);
    if (size > 0)
      source.body += cat("if (at >= 0 && at < ", size, ") out", stage.array, "[at] = total;\nat -= ", size, ";\n");
  }
  return source;
}

}  // namespace neurtran::gpu
