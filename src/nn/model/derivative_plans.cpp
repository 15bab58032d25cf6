#include "nn/model/derivative_plans.hpp"

#include <algorithm>

#include "base/data_type.hpp"
#include "nn/model/model.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"
#include "transform/differentiate.hpp"
#include "transform/layouts.hpp"

namespace neurtran {
namespace {

using Places = Derivative::Places;

/// A network in a builder of its own.
class Draft {
 public:
  /// New inputs of the builder, one for each of some variables, and what each says of the network's inputs and weights.
  struct Seeds {
    Values arrays;
    Values points;
    Values tangents;
  };

  Draft(const Model& model, const Specialization& shapes, bool varies_weights, bool folds_scales)
      : model_(model), shapes_(shapes) {
    const Values inputs = builder_.inputs_like(shapes.graph);
    x.assign(inputs.begin(), inputs.begin() + std::ssize(shapes.inputs));
    weights_.assign(inputs.begin() + std::ssize(x), inputs.end());
    y = builder_.include(varies_weights ? choose_layouts(shapes.graph) : folded_graph(shapes, folds_scales), inputs);
  }

  [[nodiscard]] Values outputs(const Places& places) const {
    Values chosen;
    for (std::size_t i = 0; i < y.size(); ++i) {
      if (places[i]) chosen.push_back(y[i]);
    }
    return chosen;
  }

  Values inputs_like(const Values& values) {
    Values made;
    for (const Value value : values) made.push_back(builder_.input(value.tensor_type()));
    return made;
  }

  Seeds seeds(const Places& variables) {
    Seeds made;
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (variables[i]) made.points.push_back(x[i]);
    }
    made.tangents = made.arrays = inputs_like(made.points);
    if (!variables[x.size()]) return made;
    const Architecture& architecture = model_.architecture();
    const Value all = made.arrays.emplace_back(builder_.input({architecture.type, {architecture.parameter_count}}));
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      if (architecture.weights[i].is_statistic) continue;
      const Shape shape = made.points.emplace_back(weights_[i]).shape();
      const std::int64_t first = architecture.weights[i].offset;
      made.tangents.push_back(ops::reshape(ops::slice(all, 0, {first, first + product(shape).fixed()}), shape));
    }
    return made;
  }

  /// The arguments after the weights are `reads`, `writes`, and then `later_reads`.
  [[nodiscard]] std::unique_ptr<const Executable> compile(const Values& reads, const Values& writes,
                                                          const Values& later_reads = {},
                                                          std::span<const FieldPlace> places = {}) const {
    Ports ports{.inputs = model_.weight_ports(0), .weights = 0};
    std::size_t argument = 1;
    for (std::size_t i = 0; i < reads.size(); ++i) ports.inputs.push_back({argument++});
    for (std::size_t i = 0; i < writes.size(); ++i) ports.outputs.push_back({argument++});
    for (std::size_t i = 0; i < later_reads.size(); ++i) ports.inputs.push_back({argument++});
    return model_.compile(shapes_, builder_.finish(joined(joined(weights_, reads), later_reads), writes), ports,
                          places);
  }

  Values x;
  Values y;

 private:
  const Model& model_;
  const Specialization& shapes_;
  Builder builder_;
  Values weights_;
};

}  // namespace

bool is_differentiable(const TensorSpec& spec) {
  return spec.element_kind == ElementKind::reals && is_real(spec.type) && !spec.values;
}

DerivativePlan::DerivativePlan(const Model& model, const Specialization& shapes, const Derivative& wanted)
    : derivative(wanted) {
  Draft draft(model, shapes, (wanted.moved | wanted.examined)[shapes.inputs.size()], wanted.folds_scales);
  const Draft::Seeds moved = draft.seeds(wanted.moved);
  Values results = draft.outputs(wanted.outputs);
  Values cotangents;
  if (wanted.mode != Derivative::tangent) {
    const Draft::Seeds examined = draft.seeds(wanted.examined);
    cotangents = draft.inputs_like(results);
    results = transpose(linearize(results, examined.points, examined.tangents), examined.arrays, cotangents);
  }
  if (wanted.mode != Derivative::adjoint) results = linearize(results, moved.points, moved.tangents);
  places = field_places(shapes.inputs);
  const auto add_places = [&](const std::vector<TensorSpec>& specs, const Places& chosen) {
    for (std::size_t i = 0; i <= specs.size(); ++i) {
      if (chosen[i]) places.push_back(i < specs.size() ? specs[i].field_axes : FieldPlace());
    }
  };
  add_places(shapes.inputs, wanted.moved);
  add_places(shapes.outputs, wanted.outputs);
  add_places(shapes.inputs, wanted.examined);
  std::vector<FieldPlace> by_argument(1);
  by_argument.insert(by_argument.end(), places.begin(), places.end());
  executable = draft.compile(joined(joined(draft.x, moved.arrays), cotangents), results, {}, by_argument);
}

LinearPlans::LinearPlans(const Model& model, std::shared_ptr<const Specialization> specialization, bool with_parameters,
                         bool folds_scales)
    : shapes(std::move(specialization)) {
  for (std::size_t i = 0; i < shapes->inputs.size(); ++i) variables[i] = is_differentiable(shapes->inputs[i]);
  for (std::size_t i = 0; i < shapes->outputs.size(); ++i) outputs[i] = is_differentiable(shapes->outputs[i]);
  variables[shapes->inputs.size()] = with_parameters && model.architecture().parameter_count > 0;
  if (variables.none() || outputs.none()) unsupported("derivatives need an input and an output of real numbers");

  Draft draft(model, *shapes, with_parameters, folds_scales);
  const Draft::Seeds seeds = draft.seeds(variables);
  const Values tangents = linearize(draft.outputs(outputs), seeds.points, seeds.tangents);
  const Values cotangents = draft.inputs_like(tangents);
  const Values pulled = transpose(tangents, seeds.arrays, cotangents);
  const Values residuals = residuals_of(joined(tangents, pulled), joined(seeds.arrays, cotangents), draft.x);
  for (const Value residual : residuals) residual_bytes.push_back(product(residual.shape()) * size_of(residual.type()));
  forward = draft.compile(draft.x, joined(draft.y, residuals));
  tangent = draft.compile(seeds.arrays, tangents, residuals);
  adjoint = draft.compile(cotangents, pulled, residuals);
}

}  // namespace neurtran
