#include "train/optimizers/constraints.hpp"

#include <algorithm>

#include "base/data_type.hpp"
#include "nn/model/regularization.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

bool is_constrained(const Architecture& architecture, const Weight& weight) {
  return architecture.trains(weight) && Regularization(architecture, weight).has_constraint();
}

Value within_norm(Value weight, const NormConstraint& constraint) {
  constexpr double epsilon = 1e-7;  // Keras adds this to the divisor.
  const auto number = [&](double value) { return ops::constant(weight.builder(), weight.type(), value); };
  Value squares = weight * weight;
  for (const std::size_t axis : constraint.axes) {
    Shape kept = squares.shape();
    kept[axis] = 1;
    squares = ops::reshape(ops::sum(squares, axis, axis + 1), kept);
  }
  const Value norms = ops::apply(Function::sqrt, squares);
  const Value limited = ops::apply(Function::minimum, ops::apply(Function::maximum, norms, number(constraint.least)),
                                   number(constraint.most));
  return weight * ((constraint.rate * limited + (1 - constraint.rate) * norms) / (norms + epsilon));
}

}  // namespace

const Weight* first_constrained(const Architecture& architecture) {
  const auto found = std::ranges::find_if(architecture.weights,
                                          [&](const Weight& weight) { return is_constrained(architecture, weight); });
  return found == architecture.weights.end() ? nullptr : &*found;
}

std::unique_ptr<const Executable> compile_constraints(const Model& model) {
  const Architecture& architecture = model.architecture();
  Builder builder;
  Values inputs;
  Values outputs;
  Ports ports;
  for (const Weight& weight : architecture.weights) {
    if (!is_constrained(architecture, weight)) continue;
    const Regularization rules(architecture, weight);
    const Extents& extents = rules.norm ? rules.norm->shape : weight.extents;
    Value values = inputs.emplace_back(builder.input({architecture.type, shape_of(span_of(extents))}));
    if (rules.is_non_negative) values = ops::apply(Function::relu, values);
    outputs.push_back(rules.norm ? within_norm(values, *rules.norm) : values);
    ports.inputs.push_back({0, weight.offset * size_of(architecture.type)});
  }
  ports.outputs = ports.inputs;
  return std::make_unique<Executable>(builder.finish(inputs, outputs), ports, model.target());
}

}  // namespace neurtran
