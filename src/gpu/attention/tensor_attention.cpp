// Attention on tensor cores. A warp has `BANDS` blocks of its own tokens in registers. The scores stay there too, since
// the sums of one product lie as the left factor of the next must.
#include <algorithm>
#include <limits>

#include "gpu/attention/attention_kernels.hpp"
#include "gpu/product/tensor_cores.hpp"

namespace neurtran::gpu {
namespace {

// An array of sums is [LINES][n], where a thread has two lines of each band, and four sums of each block in a line.
constexpr std::string_view block_functions = R"(
#define KEPT_WIDTH(width) (((width) + 15) / 16 * 16)
#define BANDS (OWN * 2 / GROUP_SIZE)
#define LINES (2 * BANDS)
#define OWN_TOKEN(i) (own + THREAD / 32 * 16 * BANDS + 8 * (i) + THREAD % 32 / 4)
#define COLUMN(j) ((j) / 2 * 8 + THREAD % 4 * 2 + (j) % 2)
template <int WIDTH> FUNCTION void fetch_own(u32 (&to)[BANDS][KEPT_WIDTH(WIDTH) / 4], const u16* from, i64 own, i64 count) {
  UNROLLED(i, LINES) UNROLLED(j, KEPT_WIDTH(WIDTH) / 8) {
    const u16* const pair = from + OWN_TOKEN(i) * WIDTH + COLUMN(2 * j);
    to[i / 2][2 * j + i % 2] = OWN_TOKEN(i) >= count || COLUMN(2 * j) >= WIDTH ? 0 : WIDTH % 2 == 0 ? *(const u32*)pair :
        pair[0] | (COLUMN(2 * j + 1) < WIDTH ? (u32)pair[1] << 16 : 0);
  }
}
template <int WIDTH> FUNCTION void fetch_other(u16* to, const u16* from, i64 first, i64 count) {
  enum { run = WIDTH % 8 == 0 ? 8 : WIDTH % 4 == 0 ? 4 : WIDTH % 2 == 0 ? 2 : 1, runs = KEPT_WIDTH(WIDTH) / run };
  from += first * WIDTH;
#pragma unroll 4
  for (int turn = 0; turn < (OTHER * runs + GROUP_SIZE - 1) / GROUP_SIZE; ++turn) {
    const u32 item = turn * GROUP_SIZE + THREAD, row = item / runs, column = item % runs * run;
    if (OTHER * runs % GROUP_SIZE != 0 && row >= OTHER) break;
    const bool is_there = (count % OTHER == 0 || first + row < count) && column < WIDTH;
    u16* const place = to + row * (KEPT_WIDTH(WIDTH) + 8) + column;
    if (run == 1) *place = is_there ? from[row * WIDTH + column] : 0;
    else copy_later(place, from + (is_there ? row * WIDTH + column : 0), 2 * run, is_there, false);
  }
}
template <int COUNT> FUNCTION void take_scores(Real (&scores)[LINES][OTHER / 4], const u32 (&mine)[BANDS][COUNT], const u16* theirs) {
  UNROLLED(i, LINES) UNROLLED(j, OTHER / 4) scores[i][j] = 0;
  UNROLLED(step, COUNT / 4) UNROLLED(block, OTHER / 16) {
    u32 y[4];
    load_blocks(y, theirs + (16 * block + THREAD / 16 % 2 * 8 + THREAD % 8) * (4 * COUNT + 8) + 16 * step + THREAD / 8 % 2 * 8, false);
    UNROLLED(band, BANDS) UNROLLED(half, 2)
      mma(scores[2 * band] + 4 * block + 2 * half, scores[2 * band + 1] + 4 * block + 2 * half, 1, mine[band] + 4 * step, y + 2 * half);
  }
}
template <int COUNT> FUNCTION void add_weighted(Real (&sums)[LINES][COUNT], const Real (&weights)[LINES][OTHER / 4], const u16* theirs) {
  UNROLLED(step, OTHER / 16) {
    u32 x[BANDS][4], y[4];
    UNROLLED(i, LINES) UNROLLED(k, 2) x[i / 2][2 * k + i % 2] = pair_of(weights[i][4 * step + 2 * k], weights[i][4 * step + 2 * k + 1]);
    UNROLLED(block, COUNT / 4) {
      load_blocks(y, theirs + (16 * step + THREAD % 16) * (4 * COUNT + 8) + 16 * block + THREAD / 16 % 2 * 8, true);
      UNROLLED(band, BANDS) UNROLLED(half, 2)
        mma(sums[2 * band] + 4 * block + 2 * half, sums[2 * band + 1] + 4 * block + 2 * half, 1, x[band], y + 2 * half);
    }
  }
}
template <int WIDTH> FUNCTION void store_own(Real* to, const Real (&sums)[LINES][KEPT_WIDTH(WIDTH) / 4], i64 own, i64 count) {
  UNROLLED(i, LINES) UNROLLED(j, KEPT_WIDTH(WIDTH) / 4) {
    if (OWN_TOKEN(i) >= count || COLUMN(j) >= WIDTH) continue;
    Real* const place = to + OWN_TOKEN(i) * WIDTH + COLUMN(j);
    if (WIDTH % 2 != 0 || ALIGNMENT < 16) *place = sums[i][j];
    else if (j % 2 == 0) { float2 pair; pair.x = sums[i][j]; pair.y = sums[i][j + 1]; *(float2*)place = pair; }
  }
}
)";

// The other side's next block arrives while the warps work on this one. A block of queries comes with its notes and its
// dots.
constexpr std::string_view kept_tokens = R"(
#define BLOCK_SIZE (OTHER * (PITCH + VALUE_PITCH + (OWNS_KEYS ? 6 : 0)))
#define BLOCK_AT(other) ((u16*)bytes + (int)((other) / OTHER % 2) * BLOCK_SIZE)
#if OWNS_KEYS
#define FETCH_BLOCK(other) if ((other) < end) { \
  fetch_other<DEPTH>(BLOCK_AT(other), queries, other, QUERIES); \
  fetch_other<VALUE_DEPTH>(BLOCK_AT(other) + OTHER * PITCH, d_result, other, QUERIES); \
  for (int i = thread; i < 3 * OTHER; i += GROUP_SIZE) copy_later((Real*)(BLOCK_AT(other) + OTHER * (PITCH + VALUE_PITCH)) + i, \
      (i < 2 * OTHER ? notes + i / OTHER * QUERIES : dots + head * QUERIES) + LEAST((other) + i % OTHER, QUERIES - 1), 4, true, false); \
} end_copies();
#else
#define FETCH_BLOCK(other) if ((other) < end) { \
  fetch_other<DEPTH>(BLOCK_AT(other), keys, other, KEYS); \
  fetch_other<VALUE_DEPTH>(BLOCK_AT(other) + OTHER * PITCH, values, other, KEYS); \
} end_copies();
#endif
#define NEXT_BLOCK await_copies<0>(); BARRIER(); FETCH_BLOCK(other + OTHER) \
  const u16* const other_tokens = BLOCK_AT(other); const u16* const other_values = other_tokens + OTHER * PITCH;
u32 own_tokens[BANDS][KEPT_WIDTH(DEPTH) / 4];
Real scores[LINES][OTHER / 4], value_sums[LINES][KEPT_WIDTH(VALUE_DEPTH) / 4] = {};
)";

// The four threads of a line agree on its peak in each block, and add up their totals at the end.
constexpr std::string_view tensor_value = R"(
FETCH_BLOCK(begin)
fetch_own<DEPTH>(own_tokens, queries, own, QUERIES);
Real peak[LINES], total[LINES] = {};
UNROLLED(i, LINES) peak[i] = LOWEST;
#pragma unroll 1
for (i64 other = begin; other < end; other += OTHER) {
  NEXT_BLOCK
  take_scores(scores, own_tokens, other_tokens);
  UNROLLED(i, LINES) {
    const Real before = peak[i];
    UNROLLED(j, OTHER / 4) {
      const i64 query = OWN_TOKEN(i), key = other + COLUMN(j);
      scores[i][j] = IS_SEEN(query, key) ? scores[i][j] + MASK(head, query, key) : UNSEEN;
      peak[i] = fmax(peak[i], scores[i][j]);
    }
    UNROLLED(k, 2) peak[i] = fmax(peak[i], from_lane(peak[i], k + 1));
    const Real shrinking = quick_exp(before - peak[i]);
    total[i] *= shrinking;
    UNROLLED(j, OTHER / 4) total[i] += scores[i][j] = quick_exp(scores[i][j] - peak[i]);
    UNROLLED(j, KEPT_WIDTH(VALUE_DEPTH) / 4) value_sums[i][j] *= shrinking;
  }
  add_weighted(value_sums, scores, other_values);
}
UNROLLED(i, LINES) {
  UNROLLED(k, 2) total[i] += from_lane(total[i], k + 1);
  const Real inverse = 1 / total[i];
  UNROLLED(j, KEPT_WIDTH(VALUE_DEPTH) / 4) value_sums[i][j] *= inverse;
  if (thread % 4 == 0 && OWN_TOKEN(i) < QUERIES) {
    notes[OWN_TOKEN(i)] = peak[i];
    notes[QUERIES + OWN_TOKEN(i)] = inverse;
  }
}
store_own<VALUE_DEPTH>(result + head * QUERIES * VALUE_DEPTH, value_sums, own, QUERIES);
)";

// `scores` and `slopes`, the cotangents of the weights, become the weights and the cotangents of the scores.
constexpr std::string_view tensor_adjoint = R"(
d_result += head * QUERIES * VALUE_DEPTH;
FETCH_BLOCK(begin)
const i64 own_count = OWNS_KEYS ? KEYS : QUERIES;
u32 own_values[BANDS][KEPT_WIDTH(VALUE_DEPTH) / 4];
Real slopes[LINES][OTHER / 4], sums[LINES][KEPT_WIDTH(DEPTH) / 4] = {}, own_notes[LINES][3];
fetch_own<DEPTH>(own_tokens, OWNS_KEYS ? keys : queries, own, own_count);
fetch_own<VALUE_DEPTH>(own_values, OWNS_KEYS ? values : d_result, own, own_count);
if (!OWNS_KEYS) UNROLLED(i, LINES) UNROLLED(k, 3)
  own_notes[i][k] = (k < 2 ? notes + k * QUERIES : dots + head * QUERIES)[LEAST(OWN_TOKEN(i), QUERIES - 1)];
#pragma unroll 1
for (i64 other = begin; other < end; other += OTHER) {
  NEXT_BLOCK
  take_scores(scores, own_tokens, other_tokens);
  take_scores(slopes, own_values, other_values);
  UNROLLED(j, OTHER / 4) {
    Real other_notes[3];
    if (OWNS_KEYS) UNROLLED(k, 3) {
      const float2 pair = ((const float2*)(other_values + OTHER * VALUE_PITCH))[(k * OTHER + COLUMN(j / 2 * 2)) / 2];
      other_notes[k] = j % 2 == 0 ? pair.x : pair.y;
    }
    UNROLLED(i, LINES) {
      const i64 query = OWNS_KEYS ? other + COLUMN(j) : OWN_TOKEN(i), key = OWNS_KEYS ? OWN_TOKEN(i) : other + COLUMN(j);
      const Real* const noted = OWNS_KEYS ? other_notes : own_notes[i];
      const Real weight = quick_exp(scores[i][j] + MASK(head, LEAST(query, QUERIES - 1), LEAST(key, KEYS - 1)) - noted[0]) * noted[1];
      slopes[i][j] = IS_SEEN(query, key) ? weight * (slopes[i][j] - noted[2]) : 0;
      scores[i][j] = IS_SEEN(query, key) ? weight : 0;
    }
  }
  add_weighted(sums, slopes, other_tokens);
  if (OWNS_KEYS) add_weighted(value_sums, scores, other_values);
}
#ifdef HAS_d_queries
store_own<DEPTH>(d_queries + head * QUERIES * DEPTH, sums, own, QUERIES);
#endif
#ifdef HAS_d_keys
store_own<DEPTH>(d_keys + head * KEYS * DEPTH, sums, own, KEYS);
#endif
#ifdef HAS_d_values
store_own<VALUE_DEPTH>(d_values + head * KEYS * VALUE_DEPTH, value_sums, own, KEYS);
#endif
)";

}  // namespace

AttentionTiling AttentionTiling::for_tensor_cores(const AttentionShape& shape, AttentionPass pass) {
  constexpr std::int64_t many_tokens = 512;
  const std::int64_t depth = std::max(shape.depth, shape.value_depth);
  const bool is_value = pass == AttentionPass::value;
  const bool owns_keys = pass == AttentionPass::key_adjoint;
  const std::int64_t count = owns_keys ? shape.keys : shape.queries;

  // A second band halves the reads of shared memory. An adjoint has twice the sums, and so takes smaller blocks.
  const std::int64_t bands = count >= many_tokens && depth <= (is_value ? 64 : 32) ? 2 : 1;
  const std::int64_t warps = std::min<std::int64_t>(4, ceil_divide(count, block_side));
  const std::int64_t other = std::min<std::int64_t>(is_value || depth <= 64 ? 64 : 32,
                                                    round_up(owns_keys ? shape.queries : shape.keys, block_side));
  const std::int64_t own = warps * bands * block_side;
  return AttentionTiling{
      .own = own,
      .other = other,
      .occupancy = {warps * warp_size, depth <= 32 && (is_value || bands == 1) ? 3 : 2},
      .blocks = ceil_divide(count, own),
      .room_bytes = 4 * other * (block_pitch(shape.depth) + block_pitch(shape.value_depth) + (owns_keys ? 6 : 0)),
      .on_tensor_cores = true};
}

void add_tensor_attention(Source& source, const AttentionShape& shape, AttentionPass pass) {
  source.define("PITCH", block_pitch(shape.depth));
  source.define("VALUE_PITCH", block_pitch(shape.value_depth));
  source.define("LOWEST", literal(std::numeric_limits<float>::lowest(), shape.type));
  source.define("UNSEEN", literal(-std::numeric_limits<double>::infinity(), shape.type));
  add_tensor_core_words(source);
  source.head += block_functions;
  source.body += cat(kept_tokens, pass == AttentionPass::value ? tensor_value : tensor_adjoint);
}

}  // namespace neurtran::gpu
