#include <algorithm>
#include <bit>

#include "gpu/elements/element_loop.hpp"
#include "gpu/product/kernels.hpp"

namespace neurtran::gpu {
namespace {

constexpr std::string_view destination = R"(
#if PARTS > 1 && !defined JOINS_PARTS
#undef HELD
#undef TAKE_FIXED
#undef TAKE_VARYING
#undef GIVE
#define HELD 4
#define TAKE_FIXED(x, at, width)
#define TAKE_VARYING(x, at, width)
#define GIVE(x, at, width, totals) GIVE_PART(parts + (at), x, width, parts_IS_ALIGNED);
#endif
#define DELIVER(sum, at) { Real x_[HELD]; x_[0] = (sum); TAKE(x_, at, 1) GIVE(x_, at, 1, x_) }
FUNCTION bool locate_sum(usize part, usize batch, usize row, usize column, usize batches, usize rows, usize* at) {
  if (PARTS == 1) return locate_c(batch, row, column, at);
  *at = ((part * batches + batch) * rows + row) * COLUMNS + column;
  return true;
}
)";

constexpr std::string_view direct = R"(
usize rest = (usize)GROUP * GROUP_SIZE + THREAD;
const usize bands = (ROWS + THREAD_ROWS - 1) / THREAD_ROWS;
const usize column = rest % COLUMNS; rest /= COLUMNS;
const usize batch = rest % BATCHES; rest /= BATCHES;
const usize part = PARTS == 1 ? 0 : rest / bands;
const usize first_row = (rest - part * bands) * THREAD_ROWS;
if (part >= PARTS || first_row >= ROWS) return;
const usize span = (TERMS + PARTS - 1) / PARTS;
const usize end = PARTS > 1 && (part + 1) * span < TERMS ? (part + 1) * span : TERMS;
Real sums[THREAD_ROWS];
#pragma unroll
for (int i = 0; i < THREAD_ROWS; ++i) sums[i] = 0;
UNROLL_TERMS
for (usize term = part * span; term < end; ++term) {
  usize at;
  if (!locate_b(batch, column, term, &at)) continue;
  const Real factor = b[at];
#pragma unroll
  for (int i = 0; i < THREAD_ROWS; ++i) {
    if (locate_a(batch, first_row + i, term, &at) & (first_row + i < ROWS)) sums[i] = fma(a[at], factor, sums[i]);
  }
}
#pragma unroll
for (int i = 0; i < THREAD_ROWS; ++i) {
  usize at;
  if (locate_sum(part, batch, first_row + i, column, BATCHES, ROWS, &at) & (first_row + i < ROWS))
    DELIVER(sums[i], at)
}
)";

constexpr std::string_view joining_body = R"(
const usize count = BATCHES * ROWS * COLUMNS;
const usize output = (usize)GROUP * LANES + THREAD % LANES;
Real sum = 0;
if (output < count) {
#pragma unroll 8
  for (usize part = THREAD / LANES; part < PARTS; part += GROUP_SIZE / LANES) sum += parts[part * count + output];
}
#if LANES < GROUP_SIZE
SHARED Real sums[GROUP_SIZE];
sums[THREAD] = sum;
BARRIER();
if (THREAD >= LANES) return;
for (int i = LANES; i < GROUP_SIZE; i += LANES) sum += sums[i + THREAD];
#endif
usize at;
if (output < count && locate_c(output / COLUMNS / ROWS, output / COLUMNS % ROWS, output % COLUMNS, &at))
  DELIVER(sum, at)
)";

constexpr std::string_view tile_place = R"(
usize rest = (usize)GROUP;
const usize strips = (COLUMNS + b_TILE - 1) / b_TILE;
const usize first_column = rest % strips * b_TILE; rest /= strips;
const usize batch = rest % BATCHES; rest /= BATCHES;
const usize bands = (ROWS + a_TILE - 1) / a_TILE;
const usize part = PARTS == 1 ? 0 : rest / bands;
const usize first_row = (rest - part * bands) * a_TILE;
const usize stages = (TERMS + DEPTH - 1) / DEPTH;
const usize begin = (usize)((u64)stages * part / PARTS) * DEPTH;
const usize end = part + 1 == PARTS ? TERMS : (usize)((u64)stages * (part + 1) / PARTS) * DEPTH;
)";

void add_types(Source& source, DataType type, bool is_long) {
  const int bits = is_long ? 64 : 32;
  source.head.insert(0, cat("typedef ", type, " Real; typedef u", bits, " usize; typedef i", bits, " isize;\n"));
}

std::int64_t joining_threads(const Driver::Traits& traits) {
  return static_cast<std::int64_t>(
      std::bit_floor(std::min<std::uint64_t>(256, static_cast<std::uint64_t>(traits.max_group_size))));
}

}  // namespace

void add_product(Source& source, const Product& product, const Tiling& tiling) {
  add_types(source, product.type, tiling.has_long_indices);
  source.define("BATCHES", "((usize)", product.batches, ")");
  source.define("ROWS", "((usize)", product.rows, ")");
  source.define("COLUMNS", "((usize)", product.columns, ")");
  source.define("TERMS", "((usize)", product.terms, ")");
  source.define("PARTS", tiling.parts);
  const auto add = [&](std::string_view name, std::string_view indices, const Product::Matrix& matrix) {
    source.head += cat("FUNCTION bool locate_", name, "(usize batch, ", indices,
                       ", usize* at) {\nbool is_there = true;\n", matrix.locate, "return is_there;\n}\n");
  };
  add("a", "usize side, usize term", product.a);
  add("b", "usize side, usize term", product.b);
  add("c", "usize row, usize column", product.c);
  add_run_moves(source, product.type);
  source.define("GIVE_PART", "give_", product.type);
  source.head += destination;
}

std::string add_tile_place(Source& source, const Product& product, const Tiling& tiling) {
  source.define("DEPTH", tiling.depth);
  source.define("TERMS_FIT", product.terms.factor % tiling.depth == 0);
  source.define("a_TILE", tiling.rows);
  source.define("b_TILE", tiling.columns);
  source.define("a_FITS", product.rows.factor % tiling.rows == 0);
  source.define("b_FITS", product.columns.factor % tiling.columns == 0);
  source.define("a_ALONG_TERMS", product.a.lies_along_terms);
  source.define("b_ALONG_TERMS", product.b.lies_along_terms);
  return cat(tile_place);
}

Source direct_kernel(Source source, const Product& product, const Tiling& tiling) {
  constexpr std::int64_t most_unrolled = 32;
  add_product(source, product, tiling);
  source.group_size = tiling.threads();
  source.define("THREAD_ROWS", tiling.thread_rows);
  const bool is_short = product.terms.is_fixed() && product.terms.factor <= most_unrolled && tiling.thread_rows > 1;
  source.body = direct;
  constexpr std::string_view mark = "UNROLL_TERMS";
  source.body.replace(source.body.find(mark), mark.size(), is_short ? "#pragma unroll" : "");
  return source;
}

std::int64_t joined_by_group(const Tiling& tiling, const Driver::Traits& traits) {
  constexpr std::int64_t parts_of_thread = 8;
  constexpr std::int64_t fewest_lanes = 8;
  const std::int64_t threads = joining_threads(traits);
  std::int64_t lanes = threads;
  while (lanes > fewest_lanes && threads / lanes * parts_of_thread < tiling.parts) lanes /= 2;
  return lanes;
}

Source joining_kernel(Source source, const Product& product, const Tiling& tiling, const Driver::Traits& traits) {
  source.define("JOINS_PARTS");
  add_product(source, product, tiling);
  source.group_size = joining_threads(traits);
  source.define("LANES", joined_by_group(tiling, traits));
  source.body = joining_body;
  return source;
}

Finishing finishing_kernel(Source source, const Product& product, std::string_view sums, bool has_long_indices,
                           const Driver::Traits& traits) {
  add_types(source, product.type, has_long_indices);
  add_run_moves(source, product.type);
  const std::int64_t share =
      add_loop_body(source, product.type, product.c.size, product.c.size, traits,
                    cat("take_", product.type, "($X, ", sums, " + at, WIDTH, ", sums, "_IS_ALIGNED);"));
  return {std::move(source), share};
}

}  // namespace neurtran::gpu
