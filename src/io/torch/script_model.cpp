#include "io/torch/script_model.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <set>
#include <utility>

#include "io/files.hpp"
#include "nn/model/unsettled.hpp"

namespace neurtran::io::torch {
namespace {

using script::Type;

/// ONNX's number for the type, if that is not one of reals.
std::optional<std::int64_t> whole_element_type(Type type) {
  if (is_inexact(type)) return std::nullopt;
  return static_cast<std::int64_t>(type == Type::boolean ? ElementKind::truths : ElementKind::int64);
}

std::string unused_name(std::string name, std::set<std::string>& taken) {
  const std::string stem = name;
  for (int number = 1; !taken.insert(name).second; ++number) name = stem + "_" + std::to_string(number);
  return name;
}

/// A layer's name cannot hold a null byte.
std::string layer_name(std::string_view name) { return std::string(name.substr(0, name.find('\0'))); }

}  // namespace

std::string real_literal(double number) {
  std::array<char, 32> digits{};
  const std::string text(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
  return text.find_first_of(".en") == std::string::npos ? text + "." : text;
}

ScriptModel::ScriptModel(const Archive& archive)
    : reader_([&archive](const std::string& entry) { return archive.read(entry); }) {}

std::string ScriptModel::array(const StoredTensor& tensor, std::string_view name, Role role) {
  if (!is_inexact(tensor.type) || std::ranges::count(tensor.extents, 0) > 0) role = Role::constant;
  const auto [place, is_new] = places_.try_emplace(tensor, arrays_.size());
  if (is_new) {
    if (arrays_.size() == max_layers) unsupported("a model can have at most ", max_layers, " tensors");
    arrays_.push_back({layer_name(name), tensor.type, role,
                       in_context([&] { return reader_.read(tensor); }, "the tensor ", Quoted{name})});
  }
  if (Stored& stored = arrays_[place->second]; role > stored.role) {
    stored.name = layer_name(name);
    stored.role = role;
  }
  return Text::of("neurtran.array(", place->second, ", ", static_cast<int>(tensor.type), ")").str();
}

std::string ScriptModel::input(Input input) {
  if (inputs.size() == max_inputs_and_outputs)
    unsupported("a model can have at most ", max_inputs_and_outputs, " inputs");
  const Text type = input.type ? Text::of(", ", static_cast<int>(*input.type)) : Text();
  inputs.push_back(std::move(input));
  return Text::of("neurtran.input(", inputs.size() - 1, type, ")").str();
}

// A trace keeps Python's numbers as scalars of float64, so without parameters the largest array decides.
Type ScriptModel::file_type() const {
  std::optional<Type> widest;
  const auto widen = [&](Type type) {
    if (is_inexact(type))
      widest = std::max(widest.value_or(Type::float32), is_double(type) ? Type::float64 : Type::float32);
  };
  for (const Input& one : inputs) widen(one.type.value_or(Type::int64));
  const Stored* largest = nullptr;
  for (const Stored& one : arrays_) {
    if (one.role != Role::constant) widen(one.type);
    if (is_inexact(one.type) && one.values.view().size() > (largest == nullptr ? 1 : largest->values.view().size()))
      largest = &one;
  }
  if (!widest && largest != nullptr) widen(largest->type);
  return widest.value_or(Type::float64);
}

std::string ScriptModel::whole_source(bool has_random_inputs) const {
  const auto literal = [](bool flag) { return flag ? "True" : "False"; };
  return source + Text::of("namespace \"\"\ndef main():\n  neurtran.configure(", static_cast<int>(file_type()), ", ",
                           static_cast<int>(default_type), ", ", literal(states_mode), ", ", release, ", ",
                           arrays_.size(), has_random_inputs ? Text::of(", ", arrays_.size() + inputs.size()) : Text(),
                           ")\n  return run()\n")
                      .str();
}

script::Survey ScriptModel::survey() const {
  return script::survey(script::parse_program(whole_source(false)), result_type);
}

Model ScriptModel::finish(const Overrides& overrides) {
  if (inputs.empty()) unsupported("a model must have an input");
  const script::Survey found = survey();
  if (!found.results)
    unsupported(
        "the number of its results depends on the shapes of its inputs; make it return tensors, or a tuple of them");
  if (found.results->empty()) unsupported("a model must have an output");
  Layer program = Layer{"Script"}.name("forward").set("source", whole_source(overrides.random_inputs));
  if (found.has_other_results_in_training && !unsupported_in_training)
    unsupported_in_training = "it gives more or fewer results in training mode, as a model with auxiliary outputs does";
  if (unsupported_in_training) program.set("unsupported_in_training", layer_name(*unsupported_in_training));
  const DataType type = overrides.type.value_or(is_double(file_type()) ? DataType::float64 : DataType::float32);
  for (std::size_t draw = 0; overrides.random_inputs && draw < found.facts.draws; ++draw)
    input({"random_" + std::to_string(draw + 1)});

  std::vector<Layer> layers;
  std::set<std::string> names;
  for (const Input& one : inputs) {
    Layer& layer = layers.emplace_back(Layer{"Input"}.name(unused_name(layer_name(one.name), names)));
    if (!one.shape) {
      layer.set("any_shape", std::int64_t{1});
      continue;
    }
    layer.set("whole_shape", *one.shape);
    if (!one.axis_names.empty()) layer.set("axis_names", one.axis_names);
    const bool is_index = found.facts.index_operands.contains(arrays_.size() + layers.size() - 1);
    if (const auto number = whole_element_type(one.type.value_or(is_index ? Type::int64 : Type::float32)))
      layer.set("element_type", *number);
  }
  if (overrides.sample_axis && !inputs[0].shape) invalid("sample_axis needs input_shapes too");
  if (overrides.sample_axis) layers[0].set("sample_axis", *overrides.sample_axis);
  StoredWeights stored(layers.size());
  for (Stored& one : arrays_) {
    Layer layer = Layer{"Constant"}.name(one.name);
    if (one.role != Role::constant) {
      layer.set("trainable", std::int64_t{1});
      if (other_gradients.contains(one.name)) layer.set("unsettled", std::string(unsettled::gradient));
      if (one.role == Role::frozen) layer.set("frozen", std::int64_t{1});
    } else if (is_inexact(one.type) && found.facts.statistics.contains(layers.size() - inputs.size())) {
      layer.set("statistic", std::int64_t{1});
    } else if (!is_inexact(one.type) || (is_double(one.type) && !is_double(file_type()))) {
      layer.set("element_type", whole_element_type(one.type).value_or(onnx_float64));
    }
    layers.push_back(std::move(layer));
    stored.emplace_back().emplace("value", std::move(one.values));
  }
  std::vector<std::int64_t> operands(layers.size());
  std::iota(operands.begin(), operands.end(), 0);
  std::ranges::rotate(operands, operands.begin() + std::ssize(inputs));
  const std::int64_t place = std::ssize(layers);
  layers.push_back(std::move(program.set("inputs", operands)));
  names.clear();
  for (std::int64_t index = 0; const std::string& name : *found.results) {
    if (index > 0) layers.push_back(Layer{"Result"}.set("index", index).set("inputs", std::vector{place}));
    layers.push_back(Layer{"Output"}.name(unused_name(name.empty() ? "output" : layer_name(name), names)));
    ++index;
  }
  stored.resize(layers.size());
  return {std::move(layers), type, overrides.seed.value_or(0), std::move(stored)};
}

}  // namespace neurtran::io::torch
