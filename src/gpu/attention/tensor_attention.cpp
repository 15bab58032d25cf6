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
typedef u16 Kept;
#define KEPT_WIDTH(width) (((width) + 15) / 16 * 16)
#define KEEP_QUAD(to, from) write_rounded(to, from, 4)
#define BANDS (OWN * 2 / GROUP_SIZE)
#define LINES (2 * BANDS)
#define OWN_TOKEN(i) (own + THREAD / 32 * 16 * BANDS + 8 * (i) + THREAD % 32 / 4)
#define COLUMN(j) ((j) / 2 * 8 + THREAD % 4 * 2 + (j) % 2)
#define EACH(name, count) _Pragma("unroll") for (int name = 0; name < (count); ++name)
template <int WIDTH> FUNCTION void fetch_own(u32 (&to)[BANDS][KEPT_WIDTH(WIDTH) / 4], const Real* from, i64 own, i64 count) {
  EACH(i, LINES) EACH(j, KEPT_WIDTH(WIDTH) / 8) {
    Real x[2];
    EACH(k, 2) x[k] = OWN_TOKEN(i) < count && COLUMN(2 * j + k) < WIDTH ? from[OWN_TOKEN(i) * WIDTH + COLUMN(2 * j + k)] : 0;
    to[i / 2][2 * j + i % 2] = pair_of(x[0], x[1]);
  }
}
template <int COUNT> FUNCTION void take_scores(Real (&scores)[LINES][OTHER / 4], const u32 (&mine)[BANDS][COUNT], const Kept* theirs) {
  EACH(i, LINES) EACH(j, OTHER / 4) scores[i][j] = 0;
  EACH(step, COUNT / 4) EACH(block, OTHER / 16) {
    u32 y[4];
    load_blocks(y, theirs + (16 * block + THREAD / 16 % 2 * 8 + THREAD % 8) * (4 * COUNT + 8) + 16 * step + THREAD / 8 % 2 * 8, false);
    EACH(band, BANDS) EACH(half, 2)
      mma(scores[2 * band] + 4 * block + 2 * half, scores[2 * band + 1] + 4 * block + 2 * half, 1, mine[band] + 4 * step, y + 2 * half);
  }
}
template <int COUNT> FUNCTION void add_weighted(Real (&sums)[LINES][COUNT], const Real (&weights)[LINES][OTHER / 4], const Kept* theirs) {
  EACH(step, OTHER / 16) {
    u32 x[BANDS][4], y[4];
    EACH(i, LINES) EACH(k, 2) x[i / 2][2 * k + i % 2] = pair_of(weights[i][4 * step + 2 * k], weights[i][4 * step + 2 * k + 1]);
    EACH(block, COUNT / 4) {
      load_blocks(y, theirs + (16 * step + THREAD % 16) * (4 * COUNT + 8) + 16 * block + THREAD / 16 % 2 * 8, true);
      EACH(band, BANDS) EACH(half, 2)
        mma(sums[2 * band] + 4 * block + 2 * half, sums[2 * band + 1] + 4 * block + 2 * half, 1, x[band], y + 2 * half);
    }
  }
}
template <int WIDTH> FUNCTION void store_own(Real* to, const Real (&sums)[LINES][KEPT_WIDTH(WIDTH) / 4], i64 own, i64 count) {
  EACH(i, LINES) EACH(j, KEPT_WIDTH(WIDTH) / 4) {
    if (OWN_TOKEN(i) < count && COLUMN(j) < WIDTH) to[OWN_TOKEN(i) * WIDTH + COLUMN(j)] = sums[i][j];
  }
}
)";

constexpr std::string_view kept_tokens = R"(
Kept* const other_tokens = (Kept*)bytes;
Kept* const other_values = other_tokens + OTHER * PITCH;
u32 own_tokens[BANDS][KEPT_WIDTH(DEPTH) / 4];
Real scores[LINES][OTHER / 4], value_sums[LINES][KEPT_WIDTH(VALUE_DEPTH) / 4] = {};
)";

// The four threads of a line agree on its peak in each block, and add up their totals at the end.
constexpr std::string_view tensor_value = R"(
fetch_own<DEPTH>(own_tokens, queries, own, QUERIES);
Real peak[LINES], total[LINES] = {};
EACH(i, LINES) peak[i] = LOWEST;
#pragma unroll 1
for (i64 other = begin; other < end; other += OTHER) {
  BARRIER();
  fetch_tokens(other_tokens, PITCH, OTHER, keys, other, KEYS, DEPTH);
  fetch_tokens(other_values, VALUE_PITCH, OTHER, values, other, KEYS, VALUE_DEPTH);
  BARRIER();
  take_scores(scores, own_tokens, other_tokens);
  EACH(i, LINES) {
    const Real before = peak[i];
    EACH(j, OTHER / 4) {
      const i64 query = OWN_TOKEN(i), key = other + COLUMN(j);
      scores[i][j] = IS_SEEN(query, key) ? scores[i][j] + MASK(head, query, key) : UNSEEN;
      peak[i] = fmax(peak[i], scores[i][j]);
    }
    EACH(k, 2) peak[i] = fmax(peak[i], from_lane(peak[i], k + 1));
    const Real shrinking = quick_exp(before - peak[i]);
    total[i] *= shrinking;
    EACH(j, OTHER / 4) total[i] += scores[i][j] = quick_exp(scores[i][j] - peak[i]);
    EACH(j, KEPT_WIDTH(VALUE_DEPTH) / 4) value_sums[i][j] *= shrinking;
  }
  add_weighted(value_sums, scores, other_values);
}
EACH(i, LINES) {
  EACH(k, 2) total[i] += from_lane(total[i], k + 1);
  const Real inverse = 1 / total[i];
  EACH(j, KEPT_WIDTH(VALUE_DEPTH) / 4) value_sums[i][j] *= inverse;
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
const i64 own_count = OWNS_KEYS ? KEYS : QUERIES, other_count = OWNS_KEYS ? QUERIES : KEYS;
u32 own_values[BANDS][KEPT_WIDTH(VALUE_DEPTH) / 4];
Real slopes[LINES][OTHER / 4], sums[LINES][KEPT_WIDTH(DEPTH) / 4] = {};
fetch_own<DEPTH>(own_tokens, OWNS_KEYS ? keys : queries, own, own_count);
fetch_own<VALUE_DEPTH>(own_values, OWNS_KEYS ? values : d_result, own, own_count);
#pragma unroll 1
for (i64 other = begin; other < end; other += OTHER) {
  BARRIER();
  fetch_tokens(other_tokens, PITCH, OTHER, OWNS_KEYS ? queries : keys, other, other_count, DEPTH);
  fetch_tokens(other_values, VALUE_PITCH, OTHER, OWNS_KEYS ? d_result : values, other, other_count, VALUE_DEPTH);
  BARRIER();
  take_scores(scores, own_tokens, other_tokens);
  take_scores(slopes, own_values, other_values);
  EACH(i, LINES) EACH(j, OTHER / 4) {
    const i64 query = OWNS_KEYS ? other + COLUMN(j) : OWN_TOKEN(i), key = OWNS_KEYS ? OWN_TOKEN(i) : other + COLUMN(j);
    const i64 known = QUERIES_FIT ? query : LEAST(query, QUERIES - 1);
    const Real weight = quick_exp(scores[i][j] + MASK(head, known, LEAST(key, KEYS - 1)) - notes[known]) * notes[QUERIES + known];
    slopes[i][j] = IS_SEEN(query, key) ? weight * (slopes[i][j] - dots[head * QUERIES + known]) : 0;
    scores[i][j] = IS_SEEN(query, key) ? weight : 0;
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

std::optional<AttentionTiling> AttentionTiling::for_tensor_cores(const AttentionShape& shape, AttentionPass pass) {
  constexpr std::int64_t deepest = 128;
  constexpr std::int64_t many_tokens = 512;
  const std::int64_t depth = std::max(shape.depth, shape.value_depth);
  if (depth > deepest) return std::nullopt;
  const bool is_value = pass == AttentionPass::value;
  const bool owns_keys = pass == AttentionPass::key_adjoint;
  const std::int64_t count = owns_keys ? shape.keys : shape.queries;

  // A second band halves the reads of shared memory. An adjoint has twice the sums, and so takes smaller blocks.
  const std::int64_t bands = count >= many_tokens && depth <= (is_value ? 64 : 32) ? 2 : 1;
  const std::int64_t warps = std::min<std::int64_t>(4, ceil_divide(count, block_side));
  const std::int64_t other = std::min<std::int64_t>(is_value || (bands == 1 && depth <= 64) ? 64 : 32,
                                                    round_up(owns_keys ? shape.queries : shape.keys, block_side));
  const std::int64_t own = warps * bands * block_side;
  return AttentionTiling{.own = own,
                         .other = other,
                         .occupancy = {warps * warp_size, 2},
                         .blocks = ceil_divide(count, own),
                         .room_bytes = 2 * other * (block_pitch(shape.depth) + block_pitch(shape.value_depth)),
                         .on_tensor_cores = true};
}

void add_tensor_attention(Source& source, const AttentionShape& shape, AttentionPass pass) {
  source.define("PITCH", block_pitch(shape.depth));
  source.define("VALUE_PITCH", block_pitch(shape.value_depth));
  source.define("LOWEST", literal(std::numeric_limits<float>::lowest(), shape.type));
  source.define("UNSEEN", literal(-std::numeric_limits<double>::infinity(), shape.type));
  source.head += cat(tensor_core_words, rounded_writes, block_functions);
  source.body += cat(kept_tokens, pass == AttentionPass::value ? tensor_value : tensor_adjoint);
}

}  // namespace neurtran::gpu
