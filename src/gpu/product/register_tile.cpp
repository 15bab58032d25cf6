#include "gpu/product/register_tile.hpp"

#include <algorithm>
#include <limits>

#include "base/data_type.hpp"
#include "gpu/product/packs.hpp"
#include "gpu/product/tensor_cores.hpp"
#include "gpu/product/tensor_tile.hpp"

namespace neurtran::gpu {
namespace {

constexpr std::int64_t modelled_schedulers = 4;

// A thread's rows and columns lie `downs` and `acrosses` apart, singly or in quads. Where they pass the end of a factor
// they repeat its last, and nobody reads those sums.
//
// PoCL 3.1 miscompiles two branches on a thread's number that follow each other, if it can see that one implies the
// other.
constexpr std::string_view tile_functions = R"(
#ifdef POCL_DEVICE_ADDRESS_BITS
#define DECLARE_THREAD volatile int thread = THREAD
#else
#define DECLARE_THREAD const int thread = THREAD
#endif
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define WITHIN(index, count, covered) ((covered) > (count) ? LEAST(index, (count) - 1) : (index))
FUNCTION void read_quad(Real* to, LOCAL const Real* from) {
  read_shared(to, from, PACK);
  if (PACK == 2) read_shared(to + 2, from + 2, PACK);
}
FUNCTION void write_quad(LOCAL Real* to, const Real* from) {
  write_shared(to, from, PACK);
  if (PACK == 2) write_shared(to + 2, from + 2, PACK);
}
FUNCTION void load_quad(Real* to, GLOBAL const Real* from) {
  read_global(to, from, PACK);
  if (PACK == 2) read_global(to + 2, from + 2, PACK);
}
FUNCTION void store_quad(GLOBAL Real* to, const Real* from) {
  write_global(to, from, PACK);
  if (PACK == 2) write_global(to + 2, from + 2, PACK);
}
#define OWN_ROW(i) WITHIN(down + (i) * downs, rows, own_rows * downs)
#define OWN_COLUMN(j) WITHIN(across + (j) * acrosses, columns, own_columns * acrosses)
#define OWN_ROW_QUAD(i) (4 * WITHIN(down + (i) / 4 * downs, (rows + 3) / 4, own_rows / 4 * downs))
#define OWN_COLUMN_QUAD(j) (4 * WITHIN(across + (j) / 4 * acrosses, (columns + 3) / 4, own_columns / 4 * acrosses))
)";

// These are no functions, since Clang unrolls the loops of one before it knows their lengths. The first two take
// `terms` from `term` on, which are at most a quad.
constexpr std::string_view plain_terms = R"(
Real x[4 * own_rows], y[own_columns];
#pragma unroll
for (int i = 0; i < own_rows; ++i) read_quad(x + 4 * i, $A + OWN_ROW(i) * a_pitch + term);
#pragma unroll
for (int k = 0; k < terms; ++k) {
#pragma unroll
  for (int j = 0; j < own_columns; j += 4) $FETCH(y + j, $B + (term + k) * b_pitch + OWN_COLUMN_QUAD(j));
#pragma unroll
  for (int i = 0; i < own_rows; ++i) {
#pragma unroll
    for (int j = 0; j < own_columns; ++j) $C[i * own_columns + j] = fma(x[4 * i + k], y[j], $C[i * own_columns + j]);
  }
}
)";

constexpr std::string_view right_transposed_terms = R"(
Real x[4 * own_rows], y[4];
#pragma unroll
for (int i = 0; i < own_rows; ++i) read_quad(x + 4 * i, $A + OWN_ROW(i) * a_pitch + term);
#pragma unroll
for (int j = 0; j < own_columns; ++j) {
  read_quad(y, $B + OWN_COLUMN(j) * b_pitch + term);
#pragma unroll
  for (int k = 0; k < terms; ++k) {
#pragma unroll
    for (int i = 0; i < own_rows; ++i) $C[i * own_columns + j] = fma(x[4 * i + k], y[k], $C[i * own_columns + j]);
  }
}
)";

constexpr std::string_view left_transposed_term = R"(
Real x[own_rows], y[own_columns];
#pragma unroll
for (int i = 0; i < own_rows; i += 4) read_quad(x + i, $A + term * a_pitch + OWN_ROW_QUAD(i));
#pragma unroll
for (int j = 0; j < own_columns; j += 4) read_quad(y + j, $B + term * b_pitch + OWN_COLUMN_QUAD(j));
#pragma unroll
for (int i = 0; i < own_rows; ++i) {
#pragma unroll
  for (int j = 0; j < own_columns; ++j) $C[i * own_columns + j] = fma(x[i], y[j], $C[i * own_columns + j]);
}
)";

/// Opens a block for the threads that have a tile, with their `slice`, `down` and `across`. Four threads in a row take
/// two by two tiles where they can, as those of the tiled kernel do.
std::string own_block(const RegisterTile& tile) {
  const std::string opening = cat("if (", tile.threads(), " == GROUP_SIZE || thread < ", tile.threads(), ") {\n");
  if (tile.on_tensor_cores) return opening + tensor_lanes(tile);
  const std::int64_t across = tile.across();
  const std::string position = tile.down() % 2 == 0 && across % 2 == 0
                                   ? cat("across = lane % 2 + lane / 4 % ", across / 2,
                                         " * 2, down = lane / 2 % 2 + lane / ", 2 * across, " * 2")
                                   : cat("across = lane % ", across, ", down = lane / ", across);
  const std::int64_t lanes = tile.down() * across;
  return cat(opening, "const u32 lane = (u32)thread % ", lanes,
             ";\nconst int slice = ", tile.slices == 1 ? "0" : cat("(u32)thread / ", lanes), ", ", position, ";\n");
}

std::string for_each_own(const RegisterTile& tile, std::int64_t step, std::string_view statements) {
  const auto index = [](std::string_view own, std::string_view lane, std::int64_t lanes, bool in_quads) {
    return in_quads ? cat("4 * (", lane, " + ", own, " / 4 * ", lanes, ") + ", own, " % 4")
                    : cat(lane, " + ", own, " * ", lanes);
  };
  const std::string place =
      tile.on_tensor_cores
          ? tensor_place(tile)
          : cat("row = ", index("i", "down", tile.down(), tile.form == RegisterTile::Form::left_transposed),
                ", column = ", index("j", "across", tile.across(), tile.form != RegisterTile::Form::right_transposed));
  const bool rows_fit = tile.rows == tile.down() * tile.thread_rows;
  const bool columns_fit = tile.columns == tile.across() * tile.thread_columns;
  return cat(own_block(tile), "#pragma unroll\nfor (int i = 0; i < ", tile.thread_rows,
             "; ++i) {\n#pragma unroll\nfor (int j = 0; j < ", tile.thread_columns, "; j += ", step,
             ") {\nconst int at = i * ", tile.thread_columns, " + j, ", place, ";\nif (",
             rows_fit ? "1" : cat("row < ", tile.rows), " && ", columns_fit ? "1" : cat("column < ", tile.columns),
             ") {\n", statements, "}\n}\n}\n}\n");
}

}  // namespace

void add_register_tiles(Source& source, DataType type) {
  source.head += cat("typedef ", type, " Real;\n");
  add_packs(source, type);
  source.head += tile_functions;
}

std::optional<RegisterTile> RegisterTile::best(Form form, DataType type, std::int64_t rows, std::int64_t columns,
                                               Occupancy occupancy, std::int64_t most_sums, bool on_tensor_cores) {
  const std::int64_t threads = occupancy.threads;
  std::optional<RegisterTile> best;
  double least = std::numeric_limits<double>::infinity();
  for (const std::int64_t thread_rows : {1, 2, 3, 4, 6, 8, 12, 16}) {
    for (const std::int64_t thread_columns : {4, 8, 12, 16}) {
      RegisterTile tile{form, rows, columns, thread_rows, thread_columns, 1, on_tensor_cores};
      if (tile.sums() > most_sums || tile.threads() > threads) continue;
      if (thread_rows % (on_tensor_cores ? 2 : form == Form::left_transposed ? quad : 1) != 0) continue;
      if (form == Form::left_transposed) tile.slices = threads / tile.threads();
      if (const double cycles =
              tile.cycles(type, occupancy, block_side * tile.slices) / static_cast<double>(tile.slices);
          cycles < least) {
        least = cycles;
        best = tile;
      }
    }
  }
  return best;
}

std::int64_t RegisterTile::held_factors() const {
  if (on_tensor_cores) return quad * thread_rows + thread_columns + 2 * quad;
  return form == Form::left_transposed ? 2 * (thread_rows + thread_columns) : quad * thread_rows + 2 * thread_columns;
}

// In a cycle, each scheduler issues one instruction of a warp, and shared memory serves two words to each of its
// threads. The first-level cache serves one.
double RegisterTile::cycles(DataType type, Occupancy occupancy, std::int64_t terms) const {
  const double words = static_cast<double>(size_of(type)) / 4;
  const double left = static_cast<double>(thread_rows) * words;
  const double right = static_cast<double>(thread_columns) * words;
  double issue = static_cast<double>(sums()) * words + (left + right) / 4 + 0.5;
  double memory = left / 2 + (form == Form::global ? right : right / 2);
  if (on_tensor_cores) {  // These are for a block of terms, in which a thread has four sums for each three cycles.
    issue = 0.75 * left * right + (form == Form::global ? 3 * left + right / 4 : 4 * left + 2 * right) + 4;
    memory = 4 * left + (form == Form::global ? right : 2 * right);
  }
  issue /= modelled_schedulers;
  const std::int64_t turns = ceil_divide(terms, slices * (on_tensor_cores ? block_side : 1));
  const double busy = (std::max(issue, memory) + std::min(issue, memory) / 4) *
                      static_cast<double>(ceil_divide(threads(), warp_size) * turns);
  return Occupancy{round_up(threads(), warp_size), occupancy.resident_groups}.cycles(busy, 0);
}

std::string RegisterTile::declare(std::string_view name) const {
  return cat("Real ", name, "[", sums(), "];\n#pragma unroll\nfor (int at = 0; at < ", sums(), "; ++at) ", name,
             "[at] = 0;\n");
}

std::string RegisterTile::multiply(std::string_view name, const Factor& left, const Factor& right,
                                   std::string_view terms) const {
  std::string loops;
  if (on_tensor_cores) {
    loops = tensor_loop(*this, terms);
  } else if (form == Form::left_transposed) {
    loops = cat("#pragma unroll 4\nfor (int term = slice; term < ", terms, "; term += ", slices, ") {",
                left_transposed_term, "}\n");
  } else {
    const std::string_view text = form == Form::right_transposed ? right_transposed_terms : plain_terms;
    loops = cat("#pragma unroll 2\nfor (int term = 0; term + 4 <= ", terms, "; term += 4) {\nenum { terms = 4 };", text,
                "}\n#if ", terms, " % 4 != 0\nenum { term = ", terms, " / 4 * 4, terms = ", terms, " % 4 };", text,
                "#endif\n");
  }
  loops = replaced(replaced(replaced(loops, "$A", left.start), "$B", right.start), "$C", name);
  return cat(own_block(*this), "enum { downs = ", down(), ", rows = ", rows, ", own_rows = ", thread_rows,
             ", acrosses = ", across(), ", columns = ", columns, ", own_columns = ", thread_columns,
             ", a_pitch = ", left.pitch, ", b_pitch = ", right.pitch, " };\n",
             replaced(loops, "$FETCH", form == Form::global ? "load_quad" : "read_quad"), "}\n");
}

std::string RegisterTile::for_each_sum(std::string_view statements) const { return for_each_own(*this, 1, statements); }
std::string RegisterTile::for_each_quad(std::string_view statements) const {
  return for_each_own(*this, quad, statements);
}

std::int64_t Occupancy::held_elements(DataType type) const {
  constexpr std::int64_t registers_of_unit = 65536;
  constexpr std::int64_t most_registers = 255;
  constexpr std::int64_t for_indices = 40;
  const std::int64_t registers = std::min(most_registers, registers_of_unit / (threads * resident_groups) / 8 * 8);
  return (registers - for_indices) * 4 / size_of(type);
}

std::int64_t Occupancy::room_bytes(const Driver::Traits& traits) const {
  constexpr std::int64_t of_unit = 228 << 10;
  constexpr std::int64_t kept_for_group = 1 << 10;
  // OpenCL tells what a group may have, and a unit has room for at least two of those.
  const std::int64_t all =
      traits.kind == DeviceKind::cuda ? traits.room_bytes + kept_for_group : std::min(of_unit, 2 * traits.room_bytes);
  return std::min(traits.room_bytes, all / resident_groups - kept_for_group);
}

double Occupancy::cycles(double busy, std::int64_t waits) const {
  constexpr double wait = 200;
  const auto groups = static_cast<double>(resident_groups);
  const double warps = groups * static_cast<double>(threads) / (warp_size * modelled_schedulers);  // Of a scheduler.
  return busy * (std::max(1.0, warps) + 1) / warps + static_cast<double>(waits) * wait / groups;
}

}  // namespace neurtran::gpu
