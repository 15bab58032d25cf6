// Layer and RMS normalisation, and their adjoints. The lanes of a row keep it in their registers.
#include <algorithm>

#include "base/data_type.hpp"
#include "gpu/elements/lanes.hpp"
#include "gpu/elements/loops.hpp"
#include "gpu/elements/sum.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {
namespace {

// A lane has the same columns in each of its rows. A row beyond the last repeats that one, and writes nothing.
constexpr std::string_view row_words = R"(
#define COLUMN(run) (((run) * LANES + lane) * WIDTH)
#define OWN(run) UNROLLED(run, RUNS) if (RUNS * LANES == COUNT || (run) * LANES + lane < COUNT)
#define FETCH(to, from, first) OWN(run) ElementRun(to[run], from + (first) + COLUMN(run), WIDTH, from##_IS_ALIGNED);
)";

constexpr std::string_view normalizing = R"(
Real x[RUNS][4], held[RUNS][HELD], total = 0;
FETCH(x, source, row * FEATURES)
OWN(run) TAKE(held[run], row * FEATURES + COLUMN(run), WIDTH)
#if CENTERS
OWN(run) UNROLLED(k, WIDTH) total += x[run][k];
$TOTAL
#endif
const Real mean = total / FEATURES;
total = 0;
OWN(run) UNROLLED(k, WIDTH) { x[run][k] -= mean; total = fma(x[run][k], x[run][k], total); }
$TOTAL
const Real inverse = 1 / sqrt(total / FEATURES + EPSILON);
if (row_is_real) {
  if (lane == 0) notes[2 * row] = mean, notes[2 * row + 1] = inverse;
  OWN(run) {
    Real factor[4], shift[4];
    ElementRun(factor, scale + COLUMN(run), WIDTH, scale_IS_ALIGNED);
    UNROLLED(k, WIDTH) held[run][k] = x[run][k] * inverse * factor[k];
#ifdef bias_IS_ALIGNED
    ElementRun(shift, bias + COLUMN(run), WIDTH, bias_IS_ALIGNED);
    UNROLLED(k, WIDTH) held[run][k] += shift[k];
#endif
    GIVE(held[run], row * FEATURES + COLUMN(run), WIDTH, totals[run])
  }
}
)";

// With the normalised row z, and g = dy scale, a row's cotangent is (g - mean(g) - z mean(g z)) / deviation.
constexpr std::string_view pulling_back = R"(
Real z[RUNS][4], g[RUNS][4], moments[2] = {0, 0};
FETCH(z, source, row * FEATURES)
FETCH(g, d_result, row * FEATURES)
const Real mean = notes[2 * row], inverse = notes[2 * row + 1];
OWN(run) {
  Real factor[4];
  ElementRun(factor, scale + COLUMN(run), WIDTH, scale_IS_ALIGNED);
  UNROLLED(k, WIDTH) {
    z[run][k] = (z[run][k] - mean) * inverse;
    if (row_is_real && SCALE_SUM >= 0) totals[run][4 * SCALE_SUM + k] += g[run][k] * z[run][k];
    if (row_is_real && BIAS_SUM >= 0) totals[run][4 * BIAS_SUM + k] += g[run][k];
    g[run][k] *= factor[k];
    moments[0] += g[run][k];
    moments[1] = fma(g[run][k], z[run][k], moments[1]);
  }
}
#ifdef HELD
Real held[RUNS][HELD];
OWN(run) TAKE(held[run], row * FEATURES + COLUMN(run), WIDTH)
$MOMENTS
const Real drift = CENTERS ? moments[0] / FEATURES : 0, slope = moments[1] / FEATURES;
if (row_is_real) OWN(run) {
  UNROLLED(k, WIDTH) held[run][k] = (g[run][k] - drift - z[run][k] * slope) * inverse;
  GIVE(held[run], row * FEATURES + COLUMN(run), WIDTH, totals[run])
}
#endif
)";

// The rows of a group are joined through shared memory, one run at a time.
constexpr std::string_view joining_rows = R"(
UNROLLED(s, SUMS) UNROLLED(run, RUNS) {
  BARRIER();
  UNROLLED(k, WIDTH) of_lanes[k][THREAD] = totals[run][4 * s + k];
  BARRIER();
  for (int item = THREAD; item < LANES * WIDTH && run * LANES * WIDTH + item < FEATURES; item += GROUP_SIZE) {
    Real total = 0;
    for (int other = item / WIDTH; other < GROUP_SIZE; other += LANES) total += of_lanes[item % WIDTH][other];
    partial[(GROUP * SUMS + s) * FEATURES + run * LANES * WIDTH + item] = total;
  }
}
)";

struct NormalizedRows {
  NormalizedRows(const ops::Composite& op, const Driver::Traits& traits)
      : input(op.body()->types[op.body()->inputs[0]]),
        axis(input.shape.size() - op.body()->types[op.body()->inputs[1]].shape.size()),
        features(product(input.shape, axis).fixed()),
        width(features % 4 == 0 ? 4 : 1),
        lanes(product(input.shape, 0, axis), features / width, 1, traits, width == 4 ? 3 : 4),
        runs(ceil_divide(features / width, lanes.lanes)) {}

  TensorType input;
  std::size_t axis;
  std::int64_t features;
  std::int64_t width;
  Lanes lanes;
  std::int64_t runs;  ///< Of a lane, in one row.
};

bool normalizes_rows(const ops::Composite& op) {
  return op.meaning.op_type == "LayerNormalization" || op.meaning.op_type == "RMSNormalization";
}

}  // namespace

// The adjoint's kernel reads the notes, which only the value's kernel writes. The rule is the same for both.
bool has_normalization_kernel(const ops::Composite& op, const Driver::Traits& traits) {
  constexpr std::int64_t most_bytes_in_lane = 128;
  if (!normalizes_rows(op) || op.pass == ops::Composite::Pass::tangent ||
      product(op.body()->types[op.body()->inputs[0]].shape).is_empty())
    return false;
  const NormalizedRows rows(op, traits);
  return rows.runs * rows.width * size_of(rows.input.type) <= most_bytes_in_lane;
}

bool normalization_leads(const ops::Composite& op) {
  return normalizes_rows(op) && (op.pass == ops::Composite::Pass::value || op.is_varied[0]);
}

void lower_normalization(const ops::Composite& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter) {
  const NormalizedRows rows(op, emitter.traits());
  const DataType type = rows.input.type;
  const Lanes& lanes = rows.lanes;
  const bool is_value = op.pass == ops::Composite::Pass::value;
  KernelWriter step(emitter);
  Source& source = step.source;
  step.read("source", node.inputs[0], KernelWriter::probed);
  step.read("scale", node.inputs[1], KernelWriter::probed);
  std::vector<ValueId> sums;
  if (normalization_leads(op)) {
    const ElementLoop loop = epilogue.loop(emitter);
    loop.add_to(step, emitter);
    sums = loop.sums();
  }
  if (is_value) {
    if (node.inputs.size() > 2) step.read("bias", node.inputs[2], KernelWriter::probed);
    step.write("notes", node.outputs[1]);
  } else {
    step.read("notes", node.inputs[op.is_varied.size() + 1]);
    step.read("d_result", node.inputs.back(), KernelWriter::probed);
    std::size_t output = op.is_varied[0] ? 1 : 0;
    for (const std::size_t weight : {1U, 2U}) {
      const bool is_wanted = weight < op.is_varied.size() && op.is_varied[weight];
      source.define(weight == 1 ? "SCALE_SUM" : "BIAS_SUM", "(", is_wanted ? std::ssize(sums) : -1, ")");
      if (is_wanted) sums.push_back(node.outputs[output++]);
    }
  }
  add_run_moves(source, type);
  step.count_to(product(rows.input.shape));
  source.head += cat("typedef ", type, " Real;\n", replaced(row_words, "ElementRun", cat("take_", type)));
  source.define("FEATURES", rows.features);
  source.define("WIDTH", rows.width);
  source.define("COUNT", rows.features / rows.width);
  source.define("RUNS", rows.runs);
  source.define("SUMS", sums.size());
  source.define("CENTERS", op.meaning.op_type == "LayerNormalization");
  source.define("EPSILON", literal(std::get<double>(op.meaning.attributes.at("epsilon")), type));
  lanes.start(step, type, 4);

  // With sums over the rows, a group takes many of them.
  const std::int64_t most_groups = sums.empty() ? std::int64_t{1} << 30 : 4 * emitter.traits().units;
  const std::string groups = cat("(bands < ", most_groups, " ? bands : ", most_groups, ")");
  std::string work = replaced(is_value ? normalizing : pulling_back, "ElementRun", cat("take_", type));
  work = replaced(work, "$TOTAL", lanes.combine("&total", 1, "PLUS", true));
  work = replaced(work, "$MOMENTS", lanes.combine("moments", 2, "PLUS", true));
  source.body += cat(R"(Real totals[RUNS][4 * SUMS + 1];
UNROLLED(run, RUNS) UNROLLED(i, 4 * SUMS) totals[run][i] = 0;
for (usize band = (usize)GROUP; band < bands; band += )",
                     groups, R"() {
const usize wanted_row = band * (GROUP_SIZE / LANES) + THREAD / LANES;
const int row_is_real = wanted_row < LINES;
const usize row = row_is_real ? wanted_row : LINES - 1;)",
                     work, "}\n", sums.empty() ? "" : joining_rows);
  const auto count = [=](const SymbolValues& symbols) { return std::min(most_groups, lanes.groups(symbols, 1)); };
  if (sums.empty()) return step.emit(count);
  const ValueId partial = emitter.lowering.temporary({type, {most_groups * std::ssize(sums), rows.features}});
  step.write("partial", partial);
  step.emit(count);
  const std::string bands = cat("((", lanes.lines, " + ", lanes.width - 1, ") / ", lanes.width, ")");
  emit_totals({partial, rows.features, most_groups, replaced(groups, "bands", bands)}, sums, emitter);
}

}  // namespace neurtran::gpu
