#include "gpu/elements/conversion.hpp"
#include "gpu/elements/formula.hpp"
#include "gpu/elements/loops.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {

void lower(const ops::FusedElementwise& op, const Node& node, const Emitter& emitter) {
  KernelWriter step(emitter);
  const std::vector<std::string> loads = add_formula(step, emitter, node);
  step.write("out", node.outputs[0]);
  std::vector<std::string> loaded;
  while (loaded.size() < loads.size()) loaded.push_back(cat("x", loaded.size(), "[k]"));
  // The plan may give the output the place of any input with as many elements, but a scalar may have another type.
  const Extent size = product(op.shape);
  step.source.has_distinct_buffers = false;
  emit_elements(step, emitter, size, emitter.type_of(node.outputs[0]).type, loads, formula_of(loaded), size != 1);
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
