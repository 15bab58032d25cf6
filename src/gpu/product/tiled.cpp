#include <algorithm>

#include "base/data_type.hpp"
#include "gpu/product/kernels.hpp"

namespace neurtran::gpu {
namespace {

// For each operand, whose name takes the place of the dollar.
constexpr std::string_view staging_text = R"(
#define $_SIDE(j) ((($_ALONG_TERMS ? thread / $_TERM_LANES : thread % $_SIDE_LANES) + (j) * $_SIDE_LANES) * ($_ALONG_TERMS ? 1 : $_WIDTH))
#define $_TERM(i) ((($_ALONG_TERMS ? thread % $_TERM_LANES : thread / $_SIDE_LANES) + (i) * $_TERM_LANES) * ($_ALONG_TERMS ? $_WIDTH : 1))
#define $_IS_MINE ($_HAS_WORK_FOR_ALL || ($_SIDE(0) < $_TILE && $_TERM(0) < DEPTH))
#define $_HELD ($_TERM_ROUNDS * $_SIDE_ROUNDS * $_WIDTH)
FUNCTION void fetch_$(Real* held, GLOBAL const Real* from, u32 thread, usize batch, usize first_side, usize sides,
                      usize first_term, usize end) {
#pragma unroll
  for (int i = 0; i < $_HELD; ++i) held[i] = 0;
#pragma unroll
  for (int i = 0; i < $_TERM_ROUNDS; ++i) {
#pragma unroll
    for (int j = 0; j < $_SIDE_ROUNDS; ++j) {
      const usize side = first_side + $_SIDE(j), term = first_term + $_TERM(i);
      usize at;
      if (locate_$(batch, side, term, &at) & $_IS_MINE & ($_FITS || side < sides) & (TERMS_FIT || term < end))
        read_global(held + (i * $_SIDE_ROUNDS + j) * $_WIDTH, from + at, $_WIDTH);
    }
  }
}
FUNCTION void stash_$(LOCAL Real* tile, const Real* held, u32 thread) {
  if (!$_IS_MINE) return;
#pragma unroll
  for (int i = 0; i < $_TERM_ROUNDS; ++i) {
#pragma unroll
    for (int j = 0; j < $_SIDE_ROUNDS; ++j) {
      const Real* const values = held + (i * $_SIDE_ROUNDS + j) * $_WIDTH;
#if $_ALONG_TERMS
#pragma unroll
      for (int k = 0; k < $_WIDTH; ++k) tile[(LINE_OF($_TERM(i)) + LINE_OF(k)) * $_PITCH + $_SIDE(j)] = values[k];
#else
      write_shared(tile + LINE_OF($_TERM(i)) * $_PITCH + $_SIDE(j), values, $_WIDTH);
#endif
    }
  }
}
)";

// A thread's rows and columns come in runs of a pack, between which lie those of the other threads. Four threads in a
// row take two by two tiles, which lets shared memory serve a warp's packs in half the time.
//
// The sums end in shared memory too, a few rows of each thread at a time. There the slices are joined, and the threads
// line up along the output.
constexpr std::string_view tiled_body = R"(
#define DOWN (a_TILE / THREAD_ROWS)
#define ACROSS (b_TILE / THREAD_COLUMNS)
#define ROW_RUN (THREAD_ROWS < PACK ? THREAD_ROWS : PACK)
#define COLUMN_RUN (THREAD_COLUMNS < PACK ? THREAD_COLUMNS : PACK)
#define STAGE (a_ROOM + b_ROOM)
SHARED Pack room[ROOM / PACK];
LOCAL Real* const tiles = (LOCAL Real*)room;
const u32 thread = THREAD;
const u32 slice = SLICES == 1 ? 0 : thread / (DOWN * ACROSS), lane = thread % (DOWN * ACROSS);
#if DOWN > 1 && ACROSS > 1
const u32 across = lane % 2 + lane / 4 % (ACROSS / 2) * 2, down = lane / 2 % 2 + lane / (2 * ACROSS) * 2;
#else
const u32 across = lane % ACROSS, down = lane / ACROSS;
#endif

$PLACE
Real sums[THREAD_ROWS * THREAD_COLUMNS], a_held[a_HELD], b_held[b_HELD];
#pragma unroll
for (int i = 0; i < THREAD_ROWS * THREAD_COLUMNS; ++i) sums[i] = 0;
if (begin < end) {
  fetch_a(a_held, a, thread, batch, first_row, ROWS, begin, end);
  fetch_b(b_held, b, thread, batch, first_column, COLUMNS, begin, end);
}
u32 stage = 0;
#pragma unroll 1
for (usize term = begin; term < end; term += DEPTH) {
  LOCAL Real* const a_tile = tiles + stage;
  LOCAL Real* const b_tile = a_tile + a_ROOM;
  stash_a(a_tile, a_held, thread);
  stash_b(b_tile, b_held, thread);
  BARRIER();
  if (term + DEPTH < end) {
    fetch_a(a_held, a, thread, batch, first_row, ROWS, term + DEPTH, end);
    fetch_b(b_held, b, thread, batch, first_column, COLUMNS, term + DEPTH, end);
  }
#pragma unroll $STEPS
  for (int step = 0; step < DEPTH / SLICES; ++step) {
    const u32 line = step * SLICES + slice;
    Real x[THREAD_ROWS], y[THREAD_COLUMNS];
#pragma unroll
    for (int i = 0; i < THREAD_ROWS; i += ROW_RUN)
      read_shared(x + i, a_tile + line * a_PITCH + i * DOWN + down * ROW_RUN, ROW_RUN);
#pragma unroll
    for (int j = 0; j < THREAD_COLUMNS; j += COLUMN_RUN)
      read_shared(y + j, b_tile + line * b_PITCH + j * ACROSS + across * COLUMN_RUN, COLUMN_RUN);
#pragma unroll
    for (int i = 0; i < THREAD_ROWS; ++i) {
#pragma unroll
      for (int j = 0; j < THREAD_COLUMNS; ++j) sums[i * THREAD_COLUMNS + j] = fma(x[i], y[j], sums[i * THREAD_COLUMNS + j]);
    }
  }
#if ROOM >= 2 * STAGE
  stage = STAGE - stage;
#else
  BARRIER();
#endif
}

#define SHEET (DOWN * ENDING_ROWS * b_TILE)
#define TURNS ((SHEET / c_WIDTH + GROUP_SIZE - 1) / GROUP_SIZE)
#define AT_ONCE (TURNS < MOST_AT_ONCE ? TURNS : MOST_AT_ONCE)
#pragma unroll
for (int done = 0; done < THREAD_ROWS; done += ENDING_ROWS) {
  BARRIER();
#pragma unroll
  for (int i = 0; i < ENDING_ROWS; ++i) {
#pragma unroll
    for (int j = 0; j < THREAD_COLUMNS; j += COLUMN_RUN) {
      write_shared(tiles + slice * SHEET + (down * ENDING_ROWS + i) * b_TILE + j * ACROSS + across * COLUMN_RUN,
                   sums + (done + i) * THREAD_COLUMNS + j, COLUMN_RUN);
    }
  }
  BARRIER();
#pragma unroll 1
  for (int first_turn = 0; first_turn < TURNS; first_turn += AT_ONCE) {
    Real held[AT_ONCE][HELD];
    usize at[AT_ONCE];
    bool is_there[AT_ONCE];
    UNROLLED(turn, AT_ONCE) {
      const u32 place = ((first_turn + turn) * GROUP_SIZE + thread) * c_WIDTH;
      const u32 owner = place / b_TILE / ENDING_ROWS, i = done + place / b_TILE % ENDING_ROWS;
      const usize row = first_row + (i / ROW_RUN * DOWN + owner) * ROW_RUN + i % ROW_RUN, column = first_column + place % b_TILE;
      is_there[turn] = locate_sum(part, batch, row, column, BATCHES, ROWS, at + turn) &
          (SHEET >= GROUP_SIZE * c_WIDTH || place < SHEET) & (a_FITS || row < ROWS) & (b_FITS || column < COLUMNS);
      TAKE(held[turn], is_there[turn] ? at[turn] : 0, c_WIDTH)
    }
    UNROLLED(turn, AT_ONCE) if (is_there[turn]) {
      const u32 place = ((first_turn + turn) * GROUP_SIZE + thread) * c_WIDTH;
      Real more[PACK];
      read_shared(held[turn], tiles + place, c_WIDTH);
      for (int other = 1; other < SLICES; ++other) {
        read_shared(more, tiles + other * SHEET + place, c_WIDTH);
        UNROLLED(k, c_WIDTH) held[turn][k] += more[k];
      }
      GIVE(held[turn], at[turn], c_WIDTH, more)
    }
  }
}
)";

void widen(Source& source, std::string_view name) {
  std::ranges::find(source.buffers, name, &Source::Buffer::name)->is_wide = true;
}

/// Returns whether it stores the terms of a pack one by one.
bool add_operand(Source& source, std::string_view name, const Product& product, const Tiling& tiling) {
  const bool is_a = name == "a";
  const Product::Matrix& matrix = is_a ? product.a : product.b;
  const std::int64_t side = is_a ? tiling.rows : tiling.columns;
  const Staging plan(matrix, product.type, side, tiling);
  const auto define = [&](std::string_view what, std::int64_t value) { source.define(cat(name, "_", what), value); };
  define("HAS_WORK_FOR_ALL", side * tiling.depth >= tiling.threads() * plan.width ? 1 : 0);
  define("WIDTH", plan.width);
  define("SIDE_LANES", plan.side_lanes);
  define("TERM_LANES", plan.term_lanes);
  define("SIDE_ROUNDS", plan.side_rounds);
  define("TERM_ROUNDS", plan.term_rounds);
  define("PITCH", plan.pitch);
  define("ROOM", plan.room);
  if (plan.width > 1) widen(source, name);
  return matrix.lies_along_terms && plan.width > 1;
}

}  // namespace

Source tiled_kernel(Source source, const Product& product, const Tiling& tiling, const Driver::Traits& traits) {
  add_product(source, product, tiling);
  const std::string place = add_tile_place(source, product, tiling);
  const std::int64_t threads = tiling.threads();
  const std::int64_t pack = pack_width(product.type);
  source.group_size = threads;
  add_packs(source, product.type);
  source.define("LINE_OF(term)", "((term) % SPREAD * (DEPTH / SPREAD) + (term) / SPREAD)");
  source.define("SLICES", tiling.slices);
  source.define("THREAD_ROWS", tiling.thread_rows);
  source.define("THREAD_COLUMNS", tiling.thread_columns);

  // The terms may lie in shared memory in any order. With those of a pack spread out, its lanes meet in no bank.
  const bool spreads_a = add_operand(source, "a", product, tiling);
  const bool spreads_b = add_operand(source, "b", product, tiling);
  source.define("SPREAD", spreads_a || spreads_b ? pack : 1);

  // With room for two stages, one barrier in each is enough.
  const std::int64_t stage = stage_bytes(product, tiling);
  const bool is_one_stage = product.terms.is_fixed() && product.terms.factor <= tiling.depth;
  const std::int64_t row_bytes = threads * tiling.thread_columns * size_of(product.type);
  const std::int64_t room = std::max(!is_one_stage && 2 * stage <= traits.shared_bytes ? 2 * stage : stage,
                                     std::min(row_bytes * tiling.thread_rows, traits.shared_bytes / 2));
  std::int64_t ending_rows = tiling.thread_rows;
  while (ending_rows > 1 && ending_rows * row_bytes > room) ending_rows /= 2;
  source.define("ROOM", std::max(room, row_bytes) / size_of(product.type));
  source.define("ENDING_ROWS", ending_rows);

  const std::int64_t run = tiling.parts > 1 ? product.columns.factor : product.c.run;
  const bool is_wide = run % pack == 0 && ending_rows * tiling.thread_columns >= pack * tiling.slices;
  source.define("c_WIDTH", is_wide ? pack : 1);
  source.define("MOST_AT_ONCE", traits.is_gpu ? "(HELD > 16 ? 2 : 4)" : "1");

  source.head += replaced(staging_text, "$", "a") + replaced(staging_text, "$", "b");
  source.body = replaced(replaced(tiled_body, "$STEPS", traits.is_gpu ? "" : "1"), "$PLACE", place);
  return source;
}

}  // namespace neurtran::gpu
