#include "nn/model.hpp"

#include <utility>

#include "base/data_type.hpp"
#include "base/random.hpp"
#include "graph/builder.hpp"
#include "transform/differentiate.hpp"
#include "transform/layouts.hpp"

namespace neurtran {
namespace {

void draw(const View& values, double bound, const RandomStream& random) {
  with_real_type(values.type(), [&]<class T>(T) {
    auto* data = static_cast<T*>(values.mutable_data());
    for (std::int64_t i = 0; i < values.size(); ++i) data[i] = static_cast<T>(bound * (2 * random.uniform(i) - 1));
  });
}

}  // namespace

View part_for(const Weight& weight, const View& vector) {
  return {advance(vector.mutable_data(), weight.offset, size_of(vector.type())), vector.type(),
          span_of(weight.extents)};
}

ConstView part_for(const Weight& weight, const ConstView& vector) {
  return {advance(vector.data(), weight.offset, size_of(vector.type())), vector.type(), span_of(weight.extents)};
}

Model::Model(std::vector<Layer> layers, DataType type, std::int64_t seed, const StoredWeights& stored)
    : architecture_(std::make_shared<Architecture>(std::move(layers), type, stored)),
      seed_(seed),
      parameters_(type, {&architecture_->parameter_count, 1}) {
  std::int64_t number = 0;
  for (const Weight& weight : architecture_->weights) {
    const View values = part_for(weight, parameters_.view());
    if (!stored.empty()) {
      copy(stored[weight.layer].at(weight.name).view(), values);
    } else if (weight.initial_bound > 0) {
      draw(values, weight.initial_bound, RandomStream(seed, RandomStream::Use::weights, number++));
    }
  }
}

View Model::change_parameters() {
  ++version_;
  return parameters_.view();
}

std::vector<Port> Model::weight_ports(std::size_t argument) const {
  std::vector<Port> ports;
  for (const Weight& weight : architecture_->weights)
    ports.push_back({argument, weight.offset * size_of(architecture_->type)});
  return ports;
}

std::unique_ptr<const Executable> Model::compile(Mode mode) const {
  Builder builder;
  Values inputs = builder.inputs_like(architecture_->graph);
  const Values x{inputs[0]};
  Values outputs = builder.include(choose_layouts(architecture_->graph), inputs);
  Ports ports{weight_ports(0), {{mode == forward ? 2U : 3U}}, 0};
  ports.inputs.insert(ports.inputs.begin(), {1});
  if (mode != forward) {
    const Value seed = builder.input((mode == tangent_linear ? x : outputs)[0].tensor_type());
    outputs = mode == tangent_linear ? linearize(outputs, x, {seed}) : pull_back(outputs, x, {seed});
    inputs.push_back(seed);
    ports.inputs.push_back({2});
  }
  return std::make_unique<Executable>(builder.finish(inputs, outputs), ports);
}

void Model::run(Mode mode, const ConstView& x, const Operand* seed, const View& result,
                std::string_view result_name) const {
  const Architecture& a = *architecture_;
  require_real(x, "x");
  require_real(result, result_name);
  ShortList<ConstView, 2> inputs{as_batch(x, a.input, "x")};
  const View output = as_batch(result, mode == adjoint_linear ? a.input : a.output, result_name);
  require_same_samples(inputs[0], "x", output, result_name);
  require_apart(x, "x", result, result_name);
  if (seed != nullptr) {
    require_real(seed->view, seed->name);
    inputs.push_back(as_batch(seed->view, mode == adjoint_linear ? a.output : a.input, seed->name));
    require_same_samples(inputs[0], "x", inputs[1], seed->name);
    require_apart(seed->view, seed->name, result, result_name);
  }
  executables_[mode]
      .get([&] { return compile(mode); })
      .run_in_tiles(parameters().data(), version_, {inputs.data(), inputs.size()}, output);
}

void Model::predict(const ConstView& x, const View& y) const { run(forward, x, nullptr, y, "y"); }

void Model::tangent(const ConstView& x, const ConstView& dx, const View& dy) const {
  const Operand seed{dx, "dx"};
  run(tangent_linear, x, &seed, dy, "dy");
}

void Model::adjoint(const ConstView& x, const ConstView& dy, const View& dx) const {
  const Operand seed{dy, "dy"};
  run(adjoint_linear, x, &seed, dx, "dx");
}

}  // namespace neurtran
