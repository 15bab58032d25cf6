#include "io/onnx/export_sequences.hpp"

#include <cmath>
#include <limits>

#include "base/attributes.hpp"
#include "nn/layers/layer_kind.hpp"

namespace neurtran::io::onnx {
namespace {

using Integers = std::vector<std::int64_t>;

/// An extent of 0 stays as it is.
std::string reshaped(const std::string& x, const Integers& shape, Writer& writer) {
  return writer.apply("Reshape", {x, writer.integers(shape)});
}

}  // namespace

Names write_recurrent(const ExportedLayer& layer, bool with_state, Writer& writer) {
  enum Operand : std::uint8_t { sequence, state, input_weights, state_weights, biases };
  const Layer node = onnx_recurrence(layer.attributes);
  const std::int64_t directions = layer.shapes[state_weights][0].fixed();
  const std::int64_t hidden = layer.shapes[state_weights][2].fixed();
  const std::int64_t parts = node.op_type == "LSTM" ? 2 : 1;
  const bool is_one_step = layer.shapes[sequence].size() == 2;

  // ONNX Runtime has them only with time first, and their states with the directions first.
  Names inputs{is_one_step ? writer.apply("Unsqueeze", {layer.inputs[sequence], writer.integers({0})})
                           : writer.move_axis(layer.inputs[sequence], 3, 0, 1),
               layer.inputs[input_weights], layer.inputs[state_weights], layer.inputs[biases], ""};
  if (!layer.inputs[state].empty()) {
    const std::string all =
        writer.move_axis(reshaped(layer.inputs[state], {0, parts * directions, hidden}, writer), 3, 0, 1);
    for (std::int64_t part = 0; part < parts; ++part) {
      inputs.push_back(writer.apply("Slice", {all, writer.integers({part * directions}),
                                              writer.integers({(part + 1) * directions}), writer.integers({0})}));
    }
  }
  while (inputs.back().empty()) inputs.pop_back();
  Names given;
  while (std::ssize(given) <= parts)
    given.push_back(writer.new_name(std::string(required(read_text(layer.attributes, "name"), "name")) + "/result"));
  Attributes attributes = node.attributes;
  attributes["hidden_size"] = hidden;
  writer.node(node.op_type, inputs, given, attributes);

  const auto as_vector = [&](const std::string& states, std::int64_t count) {
    return reshaped(writer.move_axis(states, 3, 1, 0), {0, count * directions * hidden}, writer);
  };
  Names results{read_flag(layer.attributes, "return_sequences").value_or(false) && !is_one_step
                    ? reshaped(writer.move_axis(given[0], 4, 2, 0), {0, 0, directions * hidden}, writer)
                    : as_vector(given[1], 1)};
  if (with_state)
    results.push_back(
        as_vector(writer.apply("Concat", {given.begin() + 1, given.end()}, {{"axis", std::int64_t{0}}}), parts));
  return results;
}

std::string write_attention(const ExportedLayer& layer, Writer& writer) {
  enum Projection : std::uint8_t { query, key, value, output };
  constexpr std::size_t first_weight = 3;
  const std::int64_t heads = required(read_integer(layer.attributes, "num_heads"), "num_heads");
  const std::int64_t width = layer.shapes[query][2].fixed() / heads;
  const auto projected = [&](const std::string& x, Projection role) {
    const std::size_t slot = first_weight + 2 * std::size_t{role};
    const std::string y = writer.apply("MatMul", {x, writer.move_axis(layer.inputs[slot], 2, 0, 1)});
    return layer.inputs[slot + 1].empty() ? y : writer.apply("Add", {y, layer.inputs[slot + 1]});
  };
  const auto by_head = [&](Projection role, std::size_t time_axis) {
    std::size_t source = role;
    while (layer.inputs[source].empty()) --source;
    return writer.move_axis(reshaped(projected(layer.inputs[source], role), {0, 0, heads, width}, writer), 4, 1,
                            time_axis);
  };
  const std::string queries =
      writer.apply("Mul", {by_head(query, 2), writer.number(1 / std::sqrt(static_cast<double>(width)))});
  std::string scores = writer.apply("MatMul", {queries, by_head(key, 3)});
  if (read_flag(layer.attributes, "causal").value_or(false)) {
    const std::int64_t above_the_diagonal = 1;
    const std::string all = writer.apply("Expand", {writer.number(-std::numeric_limits<double>::infinity()),
                                                    writer.apply("Shape", {scores}, {{"start", std::int64_t{2}}})});
    const std::string shift =
        writer.constant({&above_the_diagonal, DataType::int64, {}}, static_cast<std::int64_t>(ElementKind::int64));
    scores = writer.apply("Add", {scores, writer.apply("Trilu", {all, shift})});
  }
  const std::string mixed =
      writer.apply("MatMul", {writer.apply("Softmax", {scores}, {{"axis", std::int64_t{3}}}), by_head(value, 2)});
  return projected(reshaped(writer.move_axis(mixed, 4, 2, 1), {0, 0, heads * width}, writer), output);
}

}  // namespace neurtran::io::onnx
