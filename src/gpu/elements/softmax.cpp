// A softmax takes one launch, or for long lines two: one for the peaks and sums of their parts, and one that joins
// those and writes the results. A peak is never below the lowest finite number, so a part of -infinity alone adds
// nothing.
#include <algorithm>
#include <limits>

#include "gpu/elements/lanes.hpp"
#include "gpu/elements/loops.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {
namespace {

/// Runs `statement` for each `j` below `end` that lies a multiple of `stride` beyond `first`, which is below `stride`.
std::string for_each(std::string_view first, std::int64_t stride, std::int64_t end, std::string_view statement) {
  const std::int64_t trips = ceil_divide(end, stride);
  return cat("#pragma unroll ", trips <= 16 ? trips : Lanes::run, "\nfor (usize k = 0; k < ", trips,
             "; ++k) {\nconst usize j = ", first, " + k * ", stride, ";\nif (j < ", end, ") ", statement, ";\n}\n");
}

}  // namespace

void lower(const ops::Softmax& op, const Node& node, const Emitter& emitter) {
  const TensorType input = emitter.type_of(node.inputs[0]);
  const DataType type = input.type;
  const std::int64_t count = input.shape[op.axis].fixed();
  const Lanes lanes(product(input.shape, 0, op.axis), count, product(input.shape, op.axis + 1), emitter.traits());
  const std::int64_t run = Lanes::run * lanes.lanes;
  const std::int64_t parts = count <= 8 * run ? 1 : std::min({ceil_divide(count, 2 * run), lanes.parts_to_fill(), run});

  const auto for_own = [&](std::string_view statement) {
    return for_each("part * LANES + lane", parts * lanes.lanes, count, statement);
  };
  const auto for_parts = [&](std::string_view statement) { return for_each("lane", lanes.lanes, parts, statement); };
  const auto measure = [&](const auto& loop, std::string_view peak, std::string_view weight) {
    const double lowest =
        type == DataType::float32 ? std::numeric_limits<float>::lowest() : std::numeric_limits<double>::lowest();
    return cat(type, " peak = ", literal(lowest, type), ", total = 0;\n", loop(cat("peak = fmax(peak, ", peak, ")")),
               lanes.combine("&peak", 1, "fmax", true), loop(cat("total += ", weight, "exp(", peak, " - peak)")),
               lanes.combine("&total", 1, "PLUS", true));
  };
  const auto emit = [&](KernelWriter& step, const std::string& statements) {
    step.read("in", node.inputs[0]);
    step.count_to(product(input.shape));
    step.source.define("COUNT", count);
    lanes.start(step, type);
    step.source.body += statements;
    step.emit([=](const SymbolValues& symbols) { return lanes.groups(symbols, parts); });
  };

  KernelWriter step(emitter);
  std::string measuring = measure(for_own, "in[ELEMENT(j)]", "");
  if (parts > 1) {
    const ValueId partial = emitter.lowering.temporary({type, {2 * parts, lanes.lines}});
    KernelWriter first(emitter);
    first.write("partial", partial);
    emit(first, measuring + R"(if (lane == 0 && is_real) {
  partial[2 * part * LINES + line] = peak;
  partial[(2 * part + 1) * LINES + line] = total;
})");
    step.read("partial", partial);
    measuring = measure(for_parts, "partial[2 * j * LINES + line]", "partial[(2 * j + 1) * LINES + line] * ");
  }
  step.write("out", node.outputs[0]);
  const std::string_view result = op.logarithm ? "in[ELEMENT(j)] - peak - total" : "exp(in[ELEMENT(j)] - peak) / total";
  emit(step, cat(measuring, op.logarithm ? "total = log(total);\n" : "", "if (is_real) {\n",
                 for_own(cat("out[ELEMENT(j)] = ", result)), "}\n"));
}

}  // namespace neurtran::gpu
