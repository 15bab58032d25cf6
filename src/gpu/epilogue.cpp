#include "gpu/elements/formula.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {

void Epilogue::add_to(KernelWriter& step, const Emitter& emitter) const {
  const std::string finished = is_empty() ? "(value)" : formula_of(add_formula(step, emitter, *follower_, slot_));
  step.source.define("FINISH(value, at)", finished);
}

void Epilogue::emit_apart(const Emitter& emitter) const {
  if (is_empty()) return;
  Node apart = *follower_;
  apart.inputs[slot_] = result_;
  apart.outputs[0] = output_;
  lower(dynamic_cast<const ops::FusedElementwise&>(*apart.op), apart, emitter);
}

}  // namespace neurtran::gpu
