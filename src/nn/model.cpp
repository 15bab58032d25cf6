#include "nn/model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "base/random.hpp"
#include "cpu/pool/scatter.hpp"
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

/// A copy in a type that a checkpoint holds.
Array kept(const ConstView& view) {
  require_array(view, view.extents(), "an array of the cells");
  Array array(view.type() == DataType::float64 ? view.type() : DataType::float32, view.extents());
  copy(view, array.view());
  return array;
}

/// Real arrays serve every type but indices. For 8-bit integers, they must hold those integers.
void require_convertible(const ConstView& view, DataType type, bool is_input, std::string_view name) {
  if (view.type() == type || (is_input && is_index(type) && is_index(view.type()))) return;
  if (is_real(type)) return require_real(view, name);
  if (is_index(type) || !is_real(view.type())) invalid(name, " must hold ", type, ", but holds ", view.type());
  if (!is_input || !is_quantized(type)) return;
  with_real_type(view.type(), [&]<class T>(T) {
    for (std::int64_t i = 0; i < view.size(); ++i) {
      const double value = static_cast<const T*>(view.data())[offset_of(view, i)];
      if (value != std::trunc(value) || std::abs(value) > 256 ||
          !range_of(type).contains(static_cast<std::int64_t>(value)))
        invalid(name, " must hold the values of ", type, ", but element ", Position{i}, " is ", value);
    }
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
  Ports ports{.weights = 0};
  std::size_t argument = 1;
  while (argument <= architecture_->inputs.size()) ports.inputs.push_back({argument++});
  std::ranges::copy(weight_ports(0), std::back_inserter(ports.inputs));
  if (mode != forward) {
    const Value seed = builder.input((mode == tangent_linear ? x : outputs)[0].tensor_type());
    outputs = mode == tangent_linear ? linearize(outputs, x, {seed}) : pull_back(outputs, x, {seed});
    inputs.push_back(seed);
    ports.inputs.push_back({argument++});
  }
  while (ports.outputs.size() < outputs.size()) ports.outputs.push_back({argument++});
  return std::make_unique<Executable>(builder.finish(inputs, outputs), ports);
}

Model Model::with_cells(std::string_view layer, const Cells& cells) const {
  const std::vector<Layer>& layers = architecture_->layers;
  const auto is_wanted = [&](const Layer& one) {
    return read_text(one.attributes, "name") == layer && one.op_type.ends_with("Pool");
  };
  if (const auto count = std::ranges::count_if(layers, is_wanted); count != 1)
    invalid("one pooling layer must have the name ", Quoted{layer}, ", but ", count, " have it");
  StoredWeights stored(layers.size());
  for (const Weight& weight : architecture_->weights)
    stored[weight.layer].emplace(weight.name, kept(part_for(weight, parameters())));
  for (const Constant& constant : architecture_->constants)
    stored[constant.layer].emplace(constant.name, constant.values);
  auto& own = stored[static_cast<std::size_t>(std::ranges::find_if(layers, is_wanted) - layers.begin())];
  own.clear();
  if (cells.weights) require_real(*cells.weights, "weights");
  if (cells.mask) own.emplace("mask", kept(*cells.mask));
  if (cells.weights) own.emplace("cell_weights", kept(*cells.weights));
  if (!own.empty()) own.emplace("fill", kept({&cells.fill, {1}}));
  return {layers, architecture_->type, seed_, stored};
}

void Model::check_indices(std::span<const ConstView> inputs) const {
  const Graph& graph = architecture_->graph;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_index(inputs[i].type())) continue;
    if (inputs[i].origin() != 0)
      invalid("a network's indices count from 0, but these have the origin ", inputs[i].origin());
    for (const Node& node : graph.nodes) {
      if (node.inputs.size() == 2 && node.inputs[1] == graph.inputs[i])
        cpu::require_positions(inputs[i], 0, inputs[i].extents()[0],
                               product(graph.types[node.outputs[0]].shape).factor);
    }
  }
}

void Model::run(Mode mode, const Operands& operands, std::size_t inputs) const {
  ShortList<ConstView, max_terminals> batches;
  for (const Operand& operand : operands) {
    const bool is_input = batches.size() < inputs;
    batches.push_back(as_batch(operand.view, operand.terminal.extents, operand.name));
    require_convertible(operand.view, operand.terminal.type, is_input, operand.name);
    require_same_samples(batches[0], operands[0].name, batches.back(), operand.name);
    for (std::size_t i = 0; !is_input && i + 1 < batches.size(); ++i)
      require_apart(operands[i].view, operands[i].name, operand.view, operand.name);
  }
  check_indices({batches.data(), inputs});
  executables_[mode]
      .get([&] { return compile(mode); })
      .run_in_tiles(parameters().data(), version_, {batches.data(), batches.size()});
}

void Model::predict(std::span<const ConstView> x, std::span<const View> y) const {
  const Architecture& a = *architecture_;
  if (x.size() != a.inputs.size() || y.size() != a.outputs.size()) {
    invalid("this network has ", a.inputs.size(), " inputs and ", a.outputs.size(), " outputs, but got arrays for ",
            x.size(), " and ", y.size());
  }
  Operands operands;
  for (std::size_t i = 0; i < x.size(); ++i) operands.push_back({x[i], i == 0 ? "x" : "a later input", a.inputs[i]});
  for (std::size_t i = 0; i < y.size(); ++i) operands.push_back({y[i], i == 0 ? "y" : "a later output", a.outputs[i]});
  run(forward, operands, x.size());
}

void Model::tangent(const ConstView& x, const ConstView& dx, const View& dy) const {
  const Architecture& a = *architecture_;
  a.require_differentiable();
  run(tangent_linear, {{x, "x", a.inputs[0]}, {dx, "dx", a.inputs[0]}, {dy, "dy", a.outputs[0]}}, 2);
}

void Model::adjoint(const ConstView& x, const ConstView& dy, const View& dx) const {
  const Architecture& a = *architecture_;
  a.require_differentiable();
  run(adjoint_linear, {{x, "x", a.inputs[0]}, {dy, "dy", a.outputs[0]}, {dx, "dx", a.inputs[0]}}, 2);
}

}  // namespace neurtran
