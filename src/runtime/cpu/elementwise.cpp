#include "cpu/elementwise.hpp"

#include "base/data_type.hpp"
#include "cpu/integers.hpp"

#include "cpu/softmax.hpp"
#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {

static_assert(ElementProgram::max_slots <= max_operands);

void lower(const ops::FusedElementwise& op, const Node& node, Lowering& lowering) {
  constexpr std::int64_t grain = 16;  // Threads do not share cache lines.
  const Extent size = product(op.shape);
  const DataType type = lowering.type_of(node.outputs[0]).type;
  if (is_index(type)) {
    const auto run = [size, program = op.program, shape = op.shape](const Call& call) {
      run_on_integers(program, extents_for(shape, call.symbols), call.operands,
                      call.share.of(size.at(call.symbols), grain));
    };
    return lowering.emit({run, size, 4 * static_cast<double>(op.program.slots())}, node.inputs, node.outputs);
  }
  const auto run = [size, loop = ElementLoop(op.program, op.shape, type),
                    kernel = elementwise_kernel(type)](const Call& call) {
    kernel(loop, call.operands, call.symbols, call.share.of(size.at(call.symbols), grain));
  };
  lowering.emit({.run = run, .items = size, .cost = static_cast<double>(op.program.slots()), .in_place = size != 1},
                node.inputs, node.outputs);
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
