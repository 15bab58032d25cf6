#include "gpu/attention/attention_kernels.hpp"

#include <algorithm>
#include <limits>

namespace neurtran::gpu {
namespace {

// In shared memory, the tokens beyond the last are zeros, and their weights are zeros too.
constexpr std::string_view token_moves = R"(
FUNCTION void fetch_tokens(LOCAL Real* to, int pitch, int block, GLOBAL const Real* from, i64 first, i64 count, int width) {
  const u32 quads = (width + 3) / 4;
#pragma unroll 4
  for (u32 item = THREAD; item < block * quads; item += GROUP_SIZE) {
    const int row = item / quads, column = item % quads * 4;
    Real x[4] = {0, 0, 0, 0};
    GLOBAL const Real* const source = from + (first + row) * width + column;
    if (width % 4 == 0 && first + row < count) load_quad(x, source);
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (width % 4 != 0 && first + row < count && column + k < width) x[k] = source[k];
    }
    write_quad(to + row * pitch + column, x);
  }
}
FUNCTION void store_token(GLOBAL Real* to, const Real* from, Real factor, int column, int width) {
  Real x[4];
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    x[k] = from[k] * factor;
    if (width % 4 != 0 && column + k < width) to[column + k] = x[k];
  }
  if (width % 4 == 0) store_quad(to + column, x);
}
)";

// The blocks with the most keys to see come first.
constexpr std::string_view attention_start = R"(
const i64 head = GROUP / BLOCKS, own = (OWNS_KEYS ? GROUP % BLOCKS : BLOCKS - 1 - GROUP % BLOCKS) * OWN;
const i64 begin = IS_CAUSAL && OWNS_KEYS ? own / OTHER * OTHER : 0;
const i64 end = OWNS_KEYS ? QUERIES : IS_CAUSAL ? LEAST(own + OWN, KEYS) : KEYS;
queries += head * QUERIES * DEPTH;
keys += head * KEYS * DEPTH;
values += head * KEYS * VALUE_DEPTH;
notes += head * 2 * QUERIES;
#define IS_SEEN(query, key) ((KEYS_FIT || (key) < KEYS) && (QUERIES_FIT || (query) < QUERIES) && (!IS_CAUSAL || (key) <= (query)))
DECLARE_ROOM(bytes);
DECLARE_THREAD;
)";

constexpr std::string_view token_places = R"(
LOCAL Real* const own_tokens = (LOCAL Real*)bytes;
LOCAL Real* const other_tokens = own_tokens + OWN * PITCH;
LOCAL Real* const other_values = other_tokens + OTHER * PITCH;
LOCAL Real* const weights = other_values + OTHER * VALUE_PITCH;
LOCAL Real* const rest = weights + OWN * WEIGHT_PITCH;
)";

// A thread takes the scores of one query to their exponentials, and leaves in `rest` what the earlier sums shrink by. A
// peak is never below the lowest finite number, so a block of -infinity alone adds nothing.
constexpr std::string_view running_softmax = R"(
BARRIER();
if (thread < OWN) {
  LOCAL Real* const line = weights + thread * WEIGHT_PITCH;
  const Real before = peak;
  Real x[4], sum = 0;
#pragma unroll 4
  for (int key = 0; key < OTHER; key += 4) {
    read_quad(x, line + key);
    peak = fmax(peak, fmax(fmax(x[0], x[1]), fmax(x[2], x[3])));
  }
#pragma unroll 4
  for (int key = 0; key < OTHER; key += 4) {
    read_quad(x, line + key);
#pragma unroll
    for (int k = 0; k < 4; ++k) x[k] = exp(x[k] - peak);
    sum += (x[0] + x[1]) + (x[2] + x[3]);
    write_quad(line + key, x);
  }
  const Real shrinking = exp(before - peak);
  total = total * shrinking + sum;
  rest[thread] = shrinking;
}
BARRIER();
)";

constexpr std::string_view softmax_ending = R"(
BARRIER();
if (thread < OWN && own + thread < QUERIES) {
  notes[own + thread] = peak;
  notes[QUERIES + own + thread] = rest[thread] = 1 / total;
}
BARRIER();
)";

// `scores` and `slopes`, the cotangents of the weights, become the weights and the cotangents of the scores.
constexpr std::string_view score_cotangents = R"(
const i64 query = OWNS_KEYS ? other + column : own + row, key = OWNS_KEYS ? own + row : other + column;
const i64 known = LEAST(query, QUERIES - 1);
const Real weight = exp(scores[at] + MASK(head, known, LEAST(key, KEYS - 1)) - notes[known]) * notes[QUERIES + known];
const Real slope = weight * (slopes[at] - dots[head * QUERIES + known]);
weights[row * WEIGHT_PITCH + column] = IS_SEEN(query, key) ? slope : 0;
if (OWNS_KEYS) rest[OWN * VALUE_PITCH + row * WEIGHT_PITCH + column] = IS_SEEN(query, key) ? weight : 0;
)";

struct AttentionText {
  static std::string fetch(std::string_view to, std::string_view from, bool is_own, bool are_keys, bool are_values) {
    return cat("fetch_tokens(", to, are_values ? ", VALUE_PITCH, " : ", PITCH, ", is_own ? "OWN, " : "OTHER, ", from,
               is_own ? ", own, " : ", other, ", are_keys ? "KEYS" : "QUERIES",
               are_values ? ", VALUE_DEPTH);\n" : ", DEPTH);\n");
  }

  [[nodiscard]] std::string store(std::string_view buffer, const RegisterTile& tile, std::string_view sums,
                                  std::string_view factor) const {
    const std::int64_t count = owns_keys ? shape.keys : shape.queries;
    const std::string statement =
        cat("if (own + row < ", count, ") store_token(", buffer, " + (head * ", count, " + own + row) * ", tile.columns,
            ", ", sums, " + at, ", factor, ", column, ", tile.columns, ");\n");
    return cat("#ifdef HAS_", buffer, "\n", tile.for_each_quad(statement), "#endif\n");
  }

  /// Opens the loop over the other side's blocks, and takes the scores.
  [[nodiscard]] std::string next_scores() const {
    return cat("#pragma unroll 1\nfor (i64 other = begin; other < end; other += OTHER) {\nBARRIER();\n",
               fetch("other_tokens", owns_keys ? "queries" : "keys", false, !owns_keys, false),
               fetch("other_values", owns_keys ? "d_result" : "values", false, !owns_keys, true), "BARRIER();\n",
               tiling.scores.declare("scores"),
               tiling.scores.multiply("scores", {"own_tokens", other_tokens.pitch}, other_tokens, "DEPTH"));
  }

  [[nodiscard]] std::string value() const {
    const double lowest =
        shape.type == DataType::float32 ? std::numeric_limits<float>::lowest() : std::numeric_limits<double>::lowest();
    const RegisterTile& tile = tiling.by_value_depth;
    return cat(fetch("own_tokens", "queries", true, false, false), "Real peak = ", literal(lowest, shape.type),
               ", total = 0;\n", tile.declare("sums"), next_scores(),
               tiling.scores.for_each_sum(
                   cat("const i64 query = own + row, key = other + column;\nweights[row * WEIGHT_PITCH + column] = "
                       "IS_SEEN(query, key) ? scores[at] + MASK(head, query, key) : ",
                       literal(-std::numeric_limits<double>::infinity(), shape.type), ";\n")),
               running_softmax, tile.for_each_sum("sums[at] *= rest[row];\n"),
               tile.multiply("sums", weights, other_values, "OTHER"), "}\n", softmax_ending,
               store("result", tile, "sums", "rest[row]"));
  }

  /// `rest` holds the own side's values or cotangents, and for keys also the weights.
  [[nodiscard]] std::string adjoint() const {
    const RegisterTile& by_depth = tiling.by_depth;
    const RegisterTile& by_value_depth = tiling.by_value_depth;
    return cat("d_result += head * QUERIES * VALUE_DEPTH;\n",
               fetch("own_tokens", owns_keys ? "keys" : "queries", true, owns_keys, false),
               fetch("rest", owns_keys ? "values" : "d_result", true, owns_keys, true), by_depth.declare("sums"),
               owns_keys ? by_value_depth.declare("value_sums") : "", next_scores(), tiling.scores.declare("slopes"),
               tiling.scores.multiply("slopes", {"rest", other_values.pitch}, other_values, "VALUE_DEPTH"),
               tiling.scores.for_each_sum(score_cotangents), "BARRIER();\n",
               by_depth.multiply("sums", weights, other_tokens, "OTHER"),
               owns_keys ? by_value_depth.multiply("value_sums", {"rest + OWN * VALUE_PITCH", weights.pitch},
                                                   other_values, "OTHER")
                         : "",
               "}\n", store(owns_keys ? "d_keys" : "d_queries", by_depth, "sums", "1"),
               store("d_values", by_value_depth, "value_sums", "1"));
  }

  const AttentionShape& shape;
  const AttentionTiling& tiling;
  bool owns_keys;
  Factor other_tokens{"other_tokens", shared_pitch(shape.depth)};
  Factor other_values{"other_values", shared_pitch(shape.value_depth)};
  Factor weights{"weights", shared_pitch(tiling.other)};
};

}  // namespace

void add_attention(Source& source, const AttentionShape& shape, AttentionPass pass, const AttentionTiling& tiling) {
  const bool owns_keys = pass == AttentionPass::key_adjoint;
  source.group_size = tiling.occupancy.threads;
  source.resident_groups = tiling.occupancy.resident_groups;
  source.room_bytes = tiling.room_bytes;
  source.define("QUERIES", Extent(shape.queries));
  source.define("KEYS", Extent(shape.keys));
  source.define("DEPTH", shape.depth);
  source.define("VALUE_DEPTH", shape.value_depth);
  source.define("OWN", tiling.own);
  source.define("OTHER", tiling.other);
  source.define("BLOCKS", tiling.blocks);
  source.define("OWNS_KEYS", owns_keys);
  source.define("IS_CAUSAL", shape.is_causal);
  source.define("QUERIES_FIT", shape.queries % (owns_keys ? tiling.other : tiling.own) == 0);
  source.define("KEYS_FIT", shape.keys % (owns_keys ? tiling.own : tiling.other) == 0);
  add_register_tiles(source, shape.type);
  source.body = attention_start;
  if (tiling.on_tensor_cores) {
    add_tensor_attention(source, shape, pass);
  } else {
    const AttentionText text{shape, tiling, owns_keys};
    source.define("PITCH", text.other_tokens.pitch);
    source.define("VALUE_PITCH", text.other_values.pitch);
    source.define("WEIGHT_PITCH", text.weights.pitch);
    source.head += token_moves;
    source.body += cat(token_places, pass == AttentionPass::value ? text.value() : text.adjoint());
  }
}

}  // namespace neurtran::gpu
