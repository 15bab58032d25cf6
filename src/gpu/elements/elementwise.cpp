#include "gpu/elements/conversion.hpp"
#include "gpu/elements/element_loop.hpp"
#include "gpu/elements/loops.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {

// A thread's loads all come before its stores, and so overlap in time. Beyond the end it loads the last run again, so
// that no load waits for a branch.
std::int64_t add_loop_body(Source& source, DataType type, Extent size, Extent row, const Driver::Traits& traits,
                           std::string_view first) {
  constexpr std::int64_t few_elements = 1 << 16;
  const std::int64_t width = row.factor % 4 == 0 ? 4 : 1;
  const std::int64_t runs = size.is_fixed() && size.factor <= few_elements ? 1 : width == 4 ? 2 : 4;
  source.group_size = group_size_for(traits);
  source.define("RUNS", runs);
  source.define("WIDTH", width);
  source.body = cat("const usize count = ", as_usize(size), ";\n", type, R"( held[RUNS][HELD];
const usize first = ((usize)GROUP * (GROUP_SIZE * RUNS) + THREAD) * WIDTH;
UNROLLED(run, RUNS) {
  const usize wanted = first + run * (GROUP_SIZE * WIDTH), at = wanted < count ? wanted : count - WIDTH;
  )",
                    replaced(first, "$X", "held[run]"), R"(
  TAKE(held[run], at, WIDTH)
}
UNROLLED(run, RUNS) {
  const usize at = first + run * (GROUP_SIZE * WIDTH);
  if (at < count) GIVE(held[run], at, WIDTH, held[run])
})");
  return source.group_size * runs * width;
}

void lower(const ops::GroupedElementwise& op, const Node& node, const Emitter& emitter) {
  ElementLoop loop(ops::computed_type(op.results[0].type), op.group.size);
  loop.include(node);
  if (!loop.sums().empty()) return emit_summing_loop(loop, op.group.sum, emitter);
  KernelWriter step(emitter);
  loop.add_to(step, emitter);
  step.count_to(loop.size);
  step.source.has_distinct_buffers = false;  // The caller may have an output replace an input.
  const std::int64_t share = add_loop_body(step.source, loop.type, loop.size, loop.size, emitter.traits());
  step.emit([=, size = loop.size](const SymbolValues& symbols) { return ceil_divide(size.at(symbols), share); },
            loop.works_in_place(emitter));
}

void lower(const ops::Cast& op, const Node& node, const Emitter& emitter) {
  const TensorType input = emitter.type_of(node.inputs[0]);
  KernelWriter step(emitter);
  step.read("in", node.inputs[0], KernelWriter::stored);
  step.write("out", node.outputs[0], KernelWriter::stored);
  emit_elements(step, emitter, product(input.shape), stored_type(input.type), std::array{cat("in[at]")},
                converted("x0[k]", input.type, op.type, step.source));
}

}  // namespace neurtran::gpu
