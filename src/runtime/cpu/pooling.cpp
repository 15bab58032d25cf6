#include "cpu/pool/pool.hpp"
#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {

void lower(const ops::Pool& op, const Node& node, Lowering& lowering) {
  const TensorType source = lowering.type_of(node.inputs[0]);
  const bool reads_places = node.inputs.size() == 2;
  const bool writes_places = node.outputs.size() == 2 && lowering.is_used(node.outputs[1]);
  const PoolJob job{op.rule, op.pass, source.type,
                    product(source.shape, op.first_axis + op.rule.placement.size()).fixed(),
                    reads_places || writes_places ? PlaceFormat::taps : PlaceFormat::none};
  const Extent outer = product(source.shape, 0, op.first_axis);
  const std::shared_ptr<const PoolKernel> kernel = pool_kernel(job);
  const auto run = [=](const Call& call) {
    void* const places = reads_places ? call.operands[1] : writes_places ? call.operands[2] : nullptr;
    kernel->run({call.operands[0], call.operands[reads_places ? 2 : 1], places, outer.at(call.symbols)}, call.share,
                call.scratch);
  };
  lowering.emit({run, outer, static_cast<double>(pool_work(job)), kernel->scratch_bytes()}, node.inputs,
                writes_places ? node.outputs : std::vector{node.outputs[0]});
}

}  // namespace neurtran::cpu
