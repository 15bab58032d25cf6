// A stage holds 64 terms of both factors, in lines of 64 elements that keep the order of the device's memory. If that
// runs along the terms, a line is a row or a column. Otherwise it is a term, and blocks of 64 lines follow each other
// along the side. Within line `l`, piece `p` of eight elements lies at `p ^ l % 8`, so eight lines meet in no bank.
// Hopper's tensor cores read this form themselves.
#include <algorithm>
#include <numeric>

#include "gpu/product/kernels.hpp"
#include "gpu/product/tensor_cores.hpp"

namespace neurtran::gpu {
namespace {

// For each operand, whose name takes the place of the dollar. A thread keeps its place within the lines.
constexpr std::string_view stage_copies = R"(
#define $_LANES (($_ALONG_TERMS ? DEPTH : $_TILE) / $_WIDTH)
#define $_LINES ($_ALONG_TERMS ? $_TILE : DEPTH)
#define $_AT_ONCE (GROUP_SIZE / $_LANES)
FUNCTION void fetch_$(u16* tile, const u16* from, usize batch, usize first_side, usize sides, usize first_term, usize end) {
  const u32 place = (u32)THREAD % $_LANES * $_WIDTH;
  if (GROUP_SIZE % $_LANES != 0 && THREAD >= $_AT_ONCE * $_LANES) return;
#if $_WIDTH == 1
#pragma unroll 8
#else
#pragma unroll
#endif
  for (int i = 0; i < ($_LINES + $_AT_ONCE - 1) / $_AT_ONCE; ++i) {
    const u32 line = (u32)THREAD / $_LANES + i * $_AT_ONCE;
    if ($_LINES % $_AT_ONCE != 0 && line >= $_LINES) break;
    const usize side = first_side + ($_ALONG_TERMS ? line : place), term = first_term + ($_ALONG_TERMS ? place : line);
    usize at;
    const bool is_there = locate_$(batch, side, term, &at) & ($_FITS || side < sides) & (TERMS_FIT || term < end);
    if ($_WIDTH == 1) tile[WITHIN_TILE(line, place)] = is_there ? from[at] : 0;
    else copy_later(tile + WITHIN_TILE(line, place), from + (is_there ? at : 0), 2 * $_WIDTH, is_there, $_IS_REREAD);
  }
}
#define START_OF_$(side, term) ($_tile + (side) * 64 + ($_ALONG_TERMS ? (term) : (term) * 64))
#define LOAD_BLOCKS_$(to, side, term) load_blocks(to, $_tile + ($_ALONG_TERMS ? \
  WITHIN_TILE((side) + thread % 8, term) : WITHIN_TILE((term) + thread % 8, side)), !$_ALONG_TERMS)
)";

// Four warps share each band of 64 rows. The copies run two stages ahead.
constexpr std::string_view pipeline = R"(
#define FETCH(slot, term) if ((term) < end) { \
  fetch_a(tiles + (slot) * STAGE, a, batch, first_row, ROWS, term, end); \
  fetch_b(tiles + (slot) * STAGE + a_TILE * DEPTH, b, batch, first_column, COLUMNS, term, end); }
#define FETCH_LATER if (TERMS > 2 * DEPTH) { FETCH(slot == 0 ? 2 : slot - 1, term + 2 * DEPTH) } end_copies();
DECLARE_ROOM(bytes);
u16* const tiles = (u16*)bytes + (0 - shared_address(bytes)) % 1024 / 2;
const u32 thread = THREAD;
$PLACE
f32 sums[b_TILE / 2] = {};
UNROLLED(slot, 2) { FETCH(slot, begin + slot * DEPTH) end_copies(); }
u32 slot = 0;
#pragma unroll 1
for (usize term = begin; term < end; term += DEPTH) {
  const u16* const a_tile = tiles + slot * STAGE;
  const u16* const b_tile = a_tile + a_TILE * DEPTH;
  await_copies<1>();
#if HAS_WARP_GROUPS
  publish_copies();
  BARRIER();
  begin_products();
  UNROLLED(step, STEPS) multiply_tiles(sums, START_OF_a(thread / 128 * 64, 16 * step), START_OF_b(0, 16 * step));
  FETCH_LATER
  await_products(sums);
#else
  BARRIER();
  FETCH_LATER
  UNROLLED(step, STEPS) {
    const u32 low = thread / 8 % 2 * 8, high = thread / 16 % 2 * 8;
    u32 x[4], y[4];
    LOAD_BLOCKS_a(x, thread / 32 * 16 + low, 16 * step + high);
    UNROLLED(j, b_TILE / 16) {
      LOAD_BLOCKS_b(y, 16 * j + high, 16 * step + low);
      UNROLLED(half, 2) mma(sums + 8 * j + 4 * half, sums + 8 * j + 4 * half + 2, 1, x, y + 2 * half);
    }
  }
#endif
  slot = slot == 2 ? 0 : slot + 1;
}
)";

// The sums go through shared memory, so that the threads line up along the output. Each keeps its columns.
constexpr std::string_view pipeline_ending = R"(
#define PITCH (b_TILE + 8)
#define ACROSS (b_TILE / c_WIDTH)
#define DOWN (GROUP_SIZE / ACROSS)
#define TURNS ((a_TILE + DOWN - 1) / DOWN)
#define AT_ONCE (TURNS < 4 || VARYING > 4 ? 2 : TURNS % 8 == 0 && VARYING == 1 ? 8 : 4)
f32* const sheet = (f32*)tiles;
BARRIER();
UNROLLED(j, b_TILE / 4) {
  float2 pair; pair.x = sums[2 * j]; pair.y = sums[2 * j + 1];
  *(float2*)(sheet + (thread / 32 * 16 + j % 2 * 8 + thread % 32 / 4) * PITCH + j / 2 * 8 + thread % 4 * 2) = pair;
}
BARRIER();
const u32 place = thread % ACROSS * c_WIDTH, down = thread / ACROSS;
const bool has_column = (GROUP_SIZE % ACROSS == 0 || down < DOWN) & (b_FITS || first_column + place < COLUMNS);
f32 totals[4 * COLUMN_SUMS + 1] = {}, fixed[HELD] = {};
TAKE_FIXED(fixed, has_column ? batch % GROUPS * COLUMNS + first_column + place : 0, c_WIDTH)
#pragma unroll 1
for (int first_turn = 0; first_turn < TURNS; first_turn += AT_ONCE) {
  f32 held[AT_ONCE][HELD];
  usize at[AT_ONCE];
  bool is_there[AT_ONCE];
  UNROLLED(turn, AT_ONCE) {
    const u32 line = (first_turn + turn) * DOWN + down;
    is_there[turn] = locate_sum(part, batch, first_row + line, first_column + place, BATCHES, ROWS, at + turn) & has_column &
        (a_TILE % (AT_ONCE * DOWN) == 0 || line < a_TILE) & (a_FITS || first_row + line < ROWS);
    UNROLLED(i, HELD) held[turn][i] = fixed[i];
    TAKE_VARYING(held[turn], is_there[turn] ? at[turn] : 0, c_WIDTH)
  }
  UNROLLED(turn, AT_ONCE) if (is_there[turn]) {
    read_shared(held[turn], sheet + ((first_turn + turn) * DOWN + down) * PITCH + place, c_WIDTH);
    GIVE(held[turn], at[turn], c_WIDTH, totals)
  }
}
#if COLUMN_SUMS > 0
UNROLLED(s, COLUMN_SUMS) {
  BARRIER();
  if (down < DOWN) write_shared(sheet + down * b_TILE + place, totals + 4 * s, c_WIDTH);
  BARRIER();
  for (u32 column = thread; column < b_TILE && first_column + column < COLUMNS; column += GROUP_SIZE) {
    f32 total = 0;
    for (int line = 0; line < DOWN; ++line) total += sheet[line * b_TILE + column];
    column_sums[(GROUP / strips * COLUMN_SUMS + s) * COLUMNS + first_column + column] = total;
  }
}
#endif
)";

}  // namespace

Source pipelined_kernel(Source source, const Product& product, const Tiling& tiling, const Driver::Traits& traits) {
  add_product(source, product, tiling);
  const std::string place = add_tile_place(source, product, tiling);
  const Pipeline plan(product, tiling, traits);
  source.group_size = tiling.threads();
  source.room_bytes = plan.room_bytes;
  source.resident_groups = plan.resident_groups;
  add_packs(source, product.type);
  add_tensor_core_words(source);
  if (traits.has_warp_groups) add_warp_group_words(source, tiling.columns);
  const bool is_short = product.terms.is_fixed() && product.terms.factor < tiling.depth;
  source.define("HAS_WARP_GROUPS", traits.has_warp_groups);
  source.define("GROUPS", product.channel_groups);
  source.define("STEPS", ceil_divide(is_short ? product.terms.factor : tiling.depth, block_side));
  source.define("STAGE", plan.stage_elements);
  source.define("COLUMN_SUMS", product.column_sums);
  source.define("c_WIDTH", (tiling.parts > 1 ? product.columns.factor : product.c.run) % 4 == 0 ? 4 : 1);
  source.define("WITHIN_TILE(line, place)",
                "((place) / 64 * 4096 + (line) * 64 + ((place) % 64 / 8 ^ (line) % 8) * 8 + (place) % 8)");
  for (const auto& [name, matrix] : {std::pair{"a", &product.a}, {"b", &product.b}}) {
    source.define(cat(name, "_WIDTH"), std::gcd(matrix->run, 8));
    source.define(cat(name, "_IS_REREAD"), matrix->axes > 0);
    source.head += replaced(stage_copies, "$", name);
  }
  source.body = cat(replaced(pipeline, "$PLACE", place), pipeline_ending);
  return source;
}

}  // namespace neurtran::gpu
