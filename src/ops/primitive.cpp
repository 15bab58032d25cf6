#include "ops/primitive.hpp"

#include "ops/indexing.hpp"

namespace neurtran::ops {

Value Primitive::linearize(const Values& inputs, const Values& /*outputs*/, std::size_t which, Value tangent) const {
  Values changed = inputs;
  changed[which] = tangent;
  return tangent.builder().apply(shared_from_this(), changed)[0];
}

Value Primitive::transpose(const Values& /*inputs*/, std::size_t which, Value /*cotangent*/) const {
  fail(Status::internal_error, signature(), " is not linear in its input ", which);
}

Values Primitive::linearize_all(const Values& inputs, const Values& outputs, const Values& tangents) const {
  Values terms;
  for (std::size_t which = 0; which < inputs.size(); ++which) {
    if (tangents[which]) terms.push_back(linearize(inputs, outputs, which, tangents[which]));
  }
  Values results(outputs.size());
  results[0] = add_up(without_zeros(terms));
  return results;
}

Values Primitive::transpose_all(const Values& inputs, const std::vector<bool>& is_linear,
                                const Values& cotangents) const {
  Values results(inputs.size());
  for (std::size_t which = inputs.size(); which-- > 0;) {
    if (is_linear[which]) results[which] = transpose(inputs, which, cotangents[0]);
  }
  return results;
}

}  // namespace neurtran::ops
