#include "support/gradients.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/data_type.hpp"
#include "nn/model/model.hpp"
#include "support/graphs.hpp"
#include "transform/differentiate.hpp"
#include "transform/layouts.hpp"

namespace neurtran::test {
namespace {

constexpr std::int64_t samples = 3;

/// One of the graph's inputs.
struct Variable {
  std::size_t place;
  std::string title;
};

/// Takes the inputs of `graph` and then a cotangent for each of its outputs.
Graph adjoint_of(const Graph& graph, const std::vector<Variable>& variables) {
  Builder builder;
  Values inputs = builder.inputs_like(graph);
  const Values outputs = builder.include(choose_layouts(graph), inputs);
  Values varied;
  for (const Variable& variable : variables) varied.push_back(inputs[variable.place]);
  Values cotangents;
  for (const Value output : outputs) cotangents.push_back(inputs.emplace_back(builder.input(output.tensor_type())));
  return builder.finish(inputs, pull_back(outputs, varied, cotangents));
}

/// The central difference of the outputs, weighted by `cotangents`, as the input `place` moves along `direction`.
double slope(const Graph& graph, const Tensors& point, const Tensors& cotangents, std::size_t place,
             const Tensor& direction) {
  constexpr double step = 0x1p-23;  // So small that hardly ever a kink lies within it.
  const auto at = [&](double distance) {
    Tensors moved = point;
    moved[place] = reference::zip(point[place], direction, [=](double a, double b) { return a + distance * b; });
    return run(graph, moved, samples);
  };
  const Tensors ahead = at(step);
  const Tensors behind = at(-step);
  double sum = 0;
  for (std::size_t i = 0; i < ahead.size(); ++i)
    sum += reference::dot(reference::zip(ahead[i], behind[i], std::minus<>()), cotangents[i]);
  return sum / (2 * step);
}

}  // namespace

void check_gradients(const std::vector<Layer>& layers, Range integers) {
  const Model model(layers, DataType::float64, 1);
  const Architecture& architecture = model.architecture();
  const Graph& graph = architecture.base->graph;
  Random random(1);
  const auto random_like = [&](ValueId id) { return random.tensor(extents_at(graph.types[id].shape, samples)); };

  Tensors point;
  std::vector<Variable> variables;
  for (const TensorSpec& input : architecture.base->inputs) {
    const std::size_t place = point.size();
    Tensor& values = point.emplace_back(random_like(graph.inputs[place]));
    if (input.element_kind == ElementKind::reals) {
      variables.push_back({place, "the input " + architecture.input_names[place]});
    } else {
      for (double& id : values.values) id = static_cast<double>(random.between(integers.begin, integers.end - 1));
    }
  }
  for (const Weight& weight : architecture.weights) {  // Near their first values, so that a variance stays positive.
    const std::size_t place = point.size();
    variables.push_back({place, std::string(architecture.name_of_layer(weight.layer)) + "." + weight.name});
    Tensor first = random_like(graph.inputs[place]);
    copy(part_for(weight, model.parameters()), view(first));
    point.push_back(
        reference::zip(first, random_like(graph.inputs[place]), [](double a, double b) { return a + b / 2; }));
  }
  Tensors cotangents;
  for (const ValueId output : graph.outputs) cotangents.push_back(random_like(output));

  Tensors arguments = point;
  arguments.insert(arguments.end(), cotangents.begin(), cotangents.end());
  const Tensors gradients = run(adjoint_of(graph, variables), arguments, samples);
  double longest = 0;
  for (const Tensor& gradient : gradients) longest = std::max(longest, std::sqrt(reference::dot(gradient, gradient)));
  EXPECT_GT(longest, 0) << "every gradient is zero";
  for (std::size_t i = 0; i < variables.size(); ++i) {
    for (int trial = 0; trial < 2; ++trial) {
      const Tensor direction = random.tensor(gradients[i].shape);
      EXPECT_NEAR(reference::dot(gradients[i], direction),
                  slope(graph, point, cotangents, variables[i].place, direction), 1e-6 * longest)
          << "by " << variables[i].title;
    }
  }
}

}  // namespace neurtran::test
