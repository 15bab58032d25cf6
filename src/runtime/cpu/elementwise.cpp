#include <algorithm>
#include <utility>

#include "base/data_type.hpp"
#include "cpu/elements/element_loop.hpp"
#include "cpu/integers.hpp"
#include "cpu/softmax.hpp"
#include "runtime/cpu/chunked_sum.hpp"
#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {
namespace {

static_assert(ElementProgram::max_slots <= max_operands);

constexpr std::int64_t element_grain = 16;  // Threads do not share cache lines.

/// Whether an output may take the place of any input of its own size.
bool may_overwrite(const ElementGroup& group, const Lowering::Step& step, const Lowering& lowering) {
  const auto elements = [&](ValueId buffer) { return product(lowering.type_of(buffer).shape); };
  return std::ranges::none_of(group.loads, [&](const ElementGroup::Load& load) {
    const auto is_as_large = [&](ValueId write) {
      return is_as_long(elements(write), elements(step.reads[load.array]));
    };
    return load.view.is_dense() ? std::ranges::any_of(std::span(step.writes).last(group.summed.size()), is_as_large)
                                : std::ranges::any_of(step.writes, is_as_large);
  });
}

}  // namespace

// Only programs on integers are left in this form.
void lower(const ops::FusedElementwise& op, const Node& node, Lowering& lowering) {
  const Extent size = product(op.shape);
  const auto run = [size, program = op.program, shape = op.shape](const Call& call) {
    run_on_integers(program, extents_for(shape, call.symbols), call.operands,
                    call.share.of(size.at(call.symbols), element_grain));
  };
  lowering.emit({run, size, 4 * static_cast<double>(op.program.slots())}, node.inputs, node.outputs);
}

void lower(const ops::GroupedElementwise& op, const Node& node, Lowering& lowering) {
  if (lower_as_epilogue(node, lowering)) return;
  const ElementGroup& group = op.group;
  const ElementLoop loop(group, op.results[0].type);
  const ChunkedSum sum(group.sum, op.results[0].type);
  const std::size_t first_sum = node.outputs.size() - group.summed.size();
  Lowering::Step step{{}, node.inputs, node.outputs};
  step.kernel.items = group.size;
  step.kernel.cost = static_cast<double>(group.loads.size() + group.instructions.size());
  step.kernel.scratch_bytes = loop.scratch_bytes() + std::ssize(group.summed) * sum.chunk_bytes();
  for (ValueId& write : std::span(step.writes).subspan(first_sum)) write = sum.partial_sums(write, lowering);
  step.kernel.in_place = may_overwrite(group, step, lowering);
  if (group.summed.empty()) {
    step.kernel.run = [loop = loop, size = group.size](const Call& call) {
      loop.run(call.operands, call.symbols, call.share.of(size.at(call.symbols), element_grain), call.scratch);
    };
  } else {
    step.kernel.run = [loop = loop, sum = sum, first = node.inputs.size() + first_sum,
                       count = group.summed.size()](const Call& call) {
      sum.for_each_chunk(call, [&](const ChunkedSum::Chunk& chunk) {
        std::byte* terms = call.scratch + loop.scratch_bytes();
        loop.run(call.operands, call.symbols, chunk.elements, call.scratch, terms, sum.chunk_bytes());
        for (std::size_t i = 0; i < count; ++i, terms += sum.chunk_bytes())
          sum.add(chunk, terms, call.operands[first + i]);
      });
    };
  }
  lowering.emit_wide(std::move(step.kernel), step.reads, step.writes);
  for (std::size_t i = first_sum; i < node.outputs.size(); ++i) sum.finish(step.writes[i], node.outputs[i], lowering);
}

void lower(const ops::Softmax& op, const Node& node, Lowering& lowering) {
  const TensorType input = lowering.type_of(node.inputs[0]);
  const Extent outer = product(input.shape, 0, op.axis);
  const std::int64_t count = input.shape[op.axis].fixed();
  const Extent inner = product(input.shape, op.axis + 1);
  const auto run = [=, logarithm = op.logarithm, kernel = softmax_kernel(input.type)](const Call& call) {
    kernel({call.operands[0], call.operands[1], outer.at(call.symbols), count, inner.at(call.symbols), logarithm,
            inner == 1},
           call.share);
  };
  lowering.emit({run, product(input.shape), 16}, node.inputs, node.outputs);
}

}  // namespace neurtran::cpu
