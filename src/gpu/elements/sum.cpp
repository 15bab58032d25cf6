// A sum takes one launch, or for long lines two: one for the sums of their parts, and one that adds those.
#include "gpu/elements/sum.hpp"

#include <algorithm>

#include "gpu/elements/element_loop.hpp"
#include "gpu/elements/lanes.hpp"
#include "gpu/elements/loops.hpp"
#include "gpu/lowerings.hpp"
#include "transform/group_writer.hpp"

namespace neurtran::gpu {
namespace {

/// Into how many parts the lines are cut. The host and the kernels work it out alike.
struct Parts {
  [[nodiscard]] std::int64_t at(const SymbolValues& symbols) const {
    return count.at(symbols) <= longest_whole ? 1 : std::min(most, ceil_divide(count.at(symbols), shortest));
  }

  [[nodiscard]] std::string text() const {
    return cat("(usize)(", count, " <= ", longest_whole, " ? 1 : ", count, " > ", most * shortest, " ? ", most, " : (",
               count, " + ", shortest - 1, ") / ", shortest, ")");
  }

  Extent count;
  std::int64_t longest_whole;
  std::int64_t shortest;
  std::int64_t most;
};

// A line counts runs of `WIDTH` elements. A thread adds up a few of those, and then adds that to its totals.
constexpr std::string_view adding_up = R"(
#define RUNS (WIDTH == 1 ? 8 : VARYING > 2 ? 2 : 4)
Real totals[4 * SUMS], fixed[HELD] = {0};
if (COUNT > 0) TAKE_FIXED(fixed, ELEMENT(0) * WIDTH, WIDTH)
UNROLLED(i, 4 * SUMS) totals[i] = 0;
for (usize first = part * (RUNS * LANES) + lane; first < COUNT && is_real; first += PARTS * (RUNS * LANES)) {
  Real held[RUNS][HELD], few[4 * SUMS];
  UNROLLED(i, 4 * SUMS) few[i] = 0;
  UNROLLED(run, RUNS) UNROLLED(i, HELD) held[run][i] = fixed[i];
  UNROLLED(run, RUNS) TAKE_VARYING(held[run], ELEMENT(first + run * LANES < COUNT ? first + run * LANES : first) * WIDTH, WIDTH)
  UNROLLED(run, RUNS) if (first + run * LANES < COUNT) GIVE(held[run], ELEMENT(first + run * LANES) * WIDTH, WIDTH, few)
  UNROLLED(i, 4 * SUMS) totals[i] += few[i];
}
if (ACROSS < WIDTH) UNROLLED(s, SUMS) totals[4 * s] = (totals[4 * s] + totals[4 * s + 1]) + (totals[4 * s + 2] + totals[4 * s + 3]);
)";

std::string add_result(KernelWriter& step, std::size_t index, ValueId result) {
  step.write(cat("sum", index), result);
  return cat("sum", index);
}

}  // namespace

void emit_totals(const PartialSums& partial, std::span<const ValueId> results, const Emitter& emitter) {
  const DataType type = emitter.type_of(partial.buffer).type;
  const Lanes lanes(1, partial.most_parts, std::ssize(results) * partial.lines, emitter.traits());
  KernelWriter step(emitter);
  step.read("in", partial.buffer);
  step.count_to(product(emitter.type_of(partial.buffer).shape));
  step.source.define("COUNT", partial.parts);
  lanes.start(step, type);
  step.source.body += cat(type, R"( total = 0, x[8];
for (usize first = lane; first < COUNT; first += 8 * LANES) {
  UNROLLED(k, 8) x[k] = in[ELEMENT(first + k * LANES < COUNT ? first + k * LANES : first)];
  UNROLLED(k, 8) if (first + k * LANES >= COUNT) x[k] = 0;
  total += ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]));
}
)",
                          lanes.combine("&total", 1, "PLUS", false));
  const std::string lines = as_usize(partial.lines);
  for (std::size_t i = 0; i < results.size(); ++i) {
    step.source.body += cat("if (lane == 0 && is_real && line / ", lines, " == ", i, ") ",
                            add_result(step, i, results[i]), "[line % ", lines, "] = total;\n");
  }
  step.emit([lanes, is_done = partial.is_done](const SymbolValues& symbols) {
    return is_done && is_done(symbols) ? 0 : lanes.groups(symbols, 1);
  });
}

void emit_summing_loop(const ElementLoop& loop, const SumShape& sum, const Emitter& emitter) {
  // A run lies across neighbouring lines if it can, and else along a line.
  const std::int64_t across = sum.inner.factor % 4 == 0 ? 4 : 1;
  const std::int64_t along = sum.inner == 1 && sum.count.factor % 4 == 0 ? 4 : 1;
  const Extent count(sum.count.factor / along, sum.count.symbol);
  const Lanes lanes(sum.outer, count.is_fixed() ? count.factor : max_elements,
                    {sum.inner.factor / across, sum.inner.symbol}, emitter.traits(),
                    across * along == 1 ? Lanes::run : 4);
  Parts parts{count, 24 * lanes.lanes, 8 * lanes.lanes, lanes.parts_to_fill()};
  if (count.is_fixed()) parts.most = parts.at(with_samples(1));

  KernelWriter step(emitter);
  Source& source = step.source;
  loop.add_to(step, emitter, sum);
  step.count_to(loop.size);
  source.has_distinct_buffers = false;
  source.head += cat("typedef ", loop.type, " Real;\n");
  source.define("COUNT", as_usize(count));
  source.define("PARTS", parts.text());
  source.define("SUMS", loop.sums().size());
  source.define("WIDTH", across * along);
  source.define("ACROSS", across);
  lanes.start(step, loop.type, across);
  source.body += adding_up;
  const bool may_be_whole = parts.most == 1 || !count.is_fixed();
  for (std::size_t s = 0; s < loop.sums().size(); ++s) {
    source.body += cat(lanes.combine(cat("totals + ", 4 * s), across, "PLUS", false),
                       "if (lane == 0 && is_real) UNROLLED(k, ACROSS) {\n");
    const std::string ending = cat("ACROSS + k] = totals[", 4 * s, " + k];\n");
    if (may_be_whole) source.body += cat("if (PARTS == 1) ", add_result(step, s, loop.sums()[s]), "[line * ", ending);
    if (parts.most > 1)
      source.body += cat("if (PARTS > 1) partial[((part * SUMS + ", s, ") * LINES + line) * ", ending);
    source.body += "}\n";
  }
  const auto groups = [=](const SymbolValues& symbols) { return lanes.groups(symbols, parts.at(symbols)); };
  if (parts.most == 1) return step.emit(groups);
  const Extent lines = lanes.lines * across;
  const ValueId partial = emitter.lowering.temporary({loop.type, {parts.most * std::ssize(loop.sums()), lines}});
  step.write("partial", partial);
  step.emit(groups);
  emit_totals(
      {partial, lines, parts.most, parts.text(), [=](const SymbolValues& symbols) { return parts.at(symbols) == 1; }},
      loop.sums(), emitter);
}

void lower(const ops::Sum& /*op*/, const Node& node, const Emitter& emitter) {
  const auto [type, shape] = emitter.type_of(node.inputs[0]);
  ElementLoop loop(type, product(shape));
  loop.add_up(loop.load(node.inputs[0]), node.outputs[0]);
  emit_summing_loop(loop, sum_shape_of(emitter.lowering.graph(), node), emitter);
}

}  // namespace neurtran::gpu
