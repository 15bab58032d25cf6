// RNN, GRU and LSTM: ONNX's nodes, and our own layer `Recurrent` around them.
#include <algorithm>
#include <numeric>

#include "control/loop.hpp"
#include "nn/layers/layer_kind.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;

/// Each has the directions first. The last two may be empty.
struct Weights {
  Value input;
  Value state;
  Value biases;
  Value peepholes{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
};

/// The hidden state and, for an LSTM, the cell's. Each is (samples, hidden).
using State = std::array<Value, 2>;

/// The rates at which the input and the state are dropped now.
std::array<double, 2> dropout_rates(const LayerContext& context, const Attributes& attributes) {
  const std::vector<double> rates = read_real_list(attributes, "gate_dropout").value_or(std::vector<double>(2));
  if (rates.size() != 2 || !std::ranges::all_of(rates, [](double rate) { return rate >= 0 && rate < 1; }))
    invalid("gate_dropout must be two rates that are at least 0 and below 1");
  if (context.training().purpose != Purpose::training) return {};
  return {rates[0], rates[1]};
}

/// One direction of a layer.
class Cell {
 public:
  enum Operand : std::uint8_t { input_weights, state_weights };

  /// `attributes` are those of ONNX's node.
  Cell(const LayerContext& context, const Attributes& attributes, const Weights& weights, std::int64_t direction,
       std::span<const Layer> activations)
      : context_(context),
        attributes_(attributes),
        weights_(weights),
        direction_(direction),
        hidden_(weights.state.shape()[2].fixed()),
        activations_(activations),
        dropout_(dropout_rates(context, attributes)) {}

  /// This direction's part of an operand that has the directions first.
  [[nodiscard]] Value own(Value all) const {
    return all ? ops::reshape(ops::slice(all, 0, {direction_, direction_ + 1}), axes_of(all.shape(), 1)) : all;
  }

  /// `count` gates from the `first` on, along `axis`.
  [[nodiscard]] Value gates(Value all, std::size_t axis, std::int64_t first, std::int64_t count = 1) const {
    return ops::slice(all, axis, {first * hidden_, (first + count) * hidden_});
  }

  /// `x` times the weights of some gates, plus their biases. Those of the state follow those of the input.
  [[nodiscard]] Value affine(Value x, Operand which, std::int64_t first, std::int64_t count) const {
    const Value weights = own(which == state_weights ? weights_.state : weights_.input);
    const Value y = dropout_[which] == 0 ? dense_product(x, gates(weights, 0, first, count))
                                         : dropped_product(x, weights, which, first, count);
    const std::int64_t skipped = which == state_weights ? weights.shape()[0].fixed() / hidden_ : 0;
    return weights_.biases ? y + gates(own(weights_.biases), 0, skipped + first, count) : y;
  }

  [[nodiscard]] Value activated(std::size_t which, Value x) const {
    if (const auto limit = read_real(attributes_, "clip"); limit && which < 2)
      x = ops::apply(Function::minimum, ops::apply(Function::maximum, x, context_.number(-*limit)),
                     context_.number(*limit));
    const Layer& function = activations_[which];
    return context_.follow([&](const Terms& sum) { return node(function.op_type.c_str(), sum, function.attributes); },
                           {x});
  }

  // Each takes the input's part of every gate.

  [[nodiscard]] Values rnn(Value x, const Values& state) const {
    return {activated(0, x + affine(state[0], state_weights, 0, 1))};
  }

  [[nodiscard]] Values gru(Value x, const Values& state) const {
    const Value h = state[0];
    const Value both = activated(0, gates(x, 1, 0, 2) + affine(h, state_weights, 0, 2));
    const Value update = gates(both, 1, 0);
    const Value reset = gates(both, 1, 1);
    const Value recalled =
        has("linear_before_reset") ? reset * affine(h, state_weights, 2, 1) : affine(reset * h, state_weights, 2, 1);
    return {(1 - update) * activated(1, gates(x, 1, 2) + recalled) + update * h};
  }

  [[nodiscard]] Values lstm(Value x, const Values& state) const {
    enum Gate : std::uint8_t { input, output, forget, candidate };
    const Value all = x + affine(state[0], state_weights, 0, 4);
    const auto gate = [&](Gate which, Value cell) {
      const Value peephole = own(weights_.peepholes);
      return activated(0, peephole ? gates(all, 1, which) + cell * gates(peephole, 0, which) : gates(all, 1, which));
    };
    const Value admitted = gate(input, state[1]);
    const Value kept = has("input_forget") ? 1 - admitted : gate(forget, state[1]);
    const Value cell = kept * state[1] + admitted * activated(1, gates(all, 1, candidate));
    return {gate(output, cell) * activated(2, cell), cell};
  }

 private:
  [[nodiscard]] bool has(std::string_view name) const { return read_flag(attributes_, name).value_or(false); }

  /// Each gate sees `x` through a mask of its own, which is the same at every step.
  [[nodiscard]] Value dropped_product(Value x, Value weights, Operand which, std::int64_t first,
                                      std::int64_t count) const {
    constexpr std::int64_t most_gates = 4;
    const double kept = 1 - dropout_[which];
    const Shape shape = axes_of(x.shape(), x.rank() - 2);
    Values parts;
    for (std::int64_t gate = first; gate < first + count; ++gate) {
      const Value mask = random_numbers(context_, shape, kept, (2 * direction_ + which) * most_gates + gate);
      parts.push_back(dense_product(x * (mask / kept), gates(weights, 0, gate)));
    }
    return ops::concatenate(parts, x.rank() - 1);
  }

  const LayerContext& context_;
  const Attributes& attributes_;
  const Weights& weights_;
  std::int64_t direction_;
  std::int64_t hidden_;
  std::span<const Layer> activations_;
  std::array<double, 2> dropout_;  ///< By operand.
};

struct Recurrence {
  std::int64_t gates;
  std::vector<std::string_view> activations;
  Values (Cell::*step)(Value, const Values&) const;
  std::int64_t parts = 1;  ///< Of its state.
};

Recurrence recurrence_of(const Layer& node) {
  if (node.op_type == "LSTM") return {4, {"Sigmoid", "Tanh", "Tanh"}, &Cell::lstm, 2};
  if (node.op_type == "GRU") return {3, {"Sigmoid", "Tanh"}, &Cell::gru};
  return {1, {"Tanh"}, &Cell::rnn};
}

bool is_directed(const Layer& node, std::string_view way) {
  return is_one_of(read_text(node.attributes, "direction").value_or("forward"), {way});
}

/// Those of every direction. Each function that has an alpha or a beta takes the next in that list.
std::vector<Layer> read_activations(const Attributes& attributes, const Recurrence& recurrence,
                                    std::size_t directions) {
  const std::size_t count = recurrence.activations.size();
  std::vector<std::string_view> names = recurrence.activations;
  if (const auto given = read_words(attributes, "activations")) names.assign(given->begin(), given->end());
  if (names.size() != count && names.size() < directions * count)
    invalid("activations needs ", directions * count, " names, but has ", names.size());
  std::vector<Layer> layers;
  for (std::size_t i = 0; i < directions * count; ++i) {
    const std::string_view name = names[i % names.size()];
    if (!is_one_of(name, {"Relu", "Tanh", "Sigmoid", "LeakyRelu", "ThresholdedRelu", "HardSigmoid", "Elu", "Softsign",
                          "Softplus"}))
      unsupported("it cannot have the activation ", Quoted{name});
    layers.push_back({std::string(name)});
  }
  for (const std::string parameter : {"alpha", "beta"}) {
    const std::vector<double> values =
        read_real_list(attributes, "activation_" + parameter).value_or(std::vector<double>());
    std::size_t used = 0;
    for (Layer& layer : layers) {
      if (used < values.size() &&
          std::ranges::count(find_layer_kind(layer.op_type)->rules, parameter, &AttributeRule::name) > 0)
        layer.set(parameter, values[used++]);
    }
  }
  return layers;
}

Value stacked(Values parts, std::size_t axis) {
  for (Value& part : parts)
    part = ops::reshape(part, join(join(axes_of(part.shape(), 0, axis), {1}), axes_of(part.shape(), axis)));
  return ops::concatenate(parts, axis);
}

/// The numbers from 0 up to, but without, `count`.
Value counting(const LayerContext& context, std::int64_t count) {
  std::vector<double> numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0.0);
  return context.list(numbers);
}

/// Runs one direction over `x`, which is (time, samples, features). It gives every hidden state, and leaves the last.
Value run_direction(const LayerContext& context, const Recurrence& recurrence, const Cell& cell, Value x, Value lengths,
                    bool backwards, Values& state) {
  const std::int64_t steps = x.shape()[0].fixed();
  Loop loop(x.builder(), steps, backwards);
  Values before;
  for (const Value part : state) before.push_back(loop.carry(part));
  const Value projected = loop.entry_of(cell.affine(x, Cell::input_weights, 0, recurrence.gates));
  Values next = (cell.*recurrence.step)(projected, before);
  Value output = next[0];
  if (lengths) {
    lengths = ops::reshape(ops::cast(lengths, DataType::float64), {product(lengths.shape()), 1});
    const Value is_running =
        ops::cast(ops::apply(Function::less, loop.entry_of(counting(context, steps)), lengths), x.type());
    output = ops::apply(Function::gate, output, is_running);
    for (std::size_t part = 0; part < next.size(); ++part)
      next[part] = ops::select(is_running, next[part], before[part]);
  }
  const Loop::Results results = loop.finish(next, {output});
  state = results.last;
  // A sequence of no steps ends in a state of zeros, and not in its first one.
  for (Value& part : state) part = lengths ? ops::apply(Function::gate, part, ops::cast(lengths, x.type())) : part;
  return results.stacked[0];
}

/// Looks each length up among those from 0 to `steps`, so that any other is an error.
Value checked_lengths(const LayerContext& context, Value lengths, std::int64_t steps) {
  if (!lengths) return lengths;
  const Value given = ops::cast(lengths, DataType::float64);
  // A gather would count a negative one from the end.
  return ops::gather(counting(context, steps + 1), 0,
                     given - static_cast<double>(steps + 1) * truth_of(ops::apply(Function::relu, -given)));
}

/// W, R and B, which lie in the slots from `first` on.
Weights weights_for(LayerContext& context, const Layer& node, Value x, std::size_t first) {
  const std::int64_t directions = is_directed(node, "bidirectional") ? 2 : 1;
  const std::int64_t features = x.shape()[2].fixed();
  const std::int64_t hidden = context.size("hidden_size", first + 1, 2);
  const std::int64_t gates = recurrence_of(node).gates;
  const std::int64_t width = gates * hidden;
  const auto for_each_gate = [&](Start start) {
    start.blocks = directions * gates;
    return start;
  };
  return {context.weight(first, {directions, width, features}, for_each_gate(Start::matrix(features, width))),
          context.weight(first + 1, {directions, width, hidden},
                         for_each_gate(Start::matrix(hidden, width, Start::Rule::orthogonal, "recurrent_init"))),
          context.use_bias(first + 2) ? context.weight(first + 2, {directions, 2 * width}) : Value()};
}

/// Runs ONNX's `node` over `x`, which is (samples, time, features), and gives (samples, time, directions, hidden). The
/// parts of `states` are (samples, directions, hidden), or empty for zeros, and become the last ones.
Value run(const LayerContext& context, const Layer& node, const Weights& weights, Value x, Value lengths,
          State& states) {
  const Recurrence recurrence = recurrence_of(node);
  const auto parts = static_cast<std::size_t>(recurrence.parts);
  const std::int64_t directions = weights.state.shape()[0].fixed();
  const std::vector<Layer> activations =
      read_activations(node.attributes, recurrence, static_cast<std::size_t>(directions));
  Values sequences;
  std::array<Values, 2> last_states;
  for (std::int64_t direction = 0; direction < directions; ++direction) {
    const Cell cell(
        context, node.attributes, weights, direction,
        std::span(activations).subspan(static_cast<std::size_t>(direction) * recurrence.activations.size()));
    Values state;
    for (std::size_t part = 0; part < parts; ++part) {
      const Value all = ops::broadcast_to(states[part] ? states[part] : context.number(0),
                                          {x.shape()[0], directions, weights.state.shape()[2]});
      state.push_back(cell.own(ops::move_axis(all, 1, 0)));
    }
    sequences.push_back(run_direction(context, recurrence, cell, ops::move_axis(x, 1, 0), lengths,
                                      is_directed(node, "reverse") || direction == 1, state));
    for (std::size_t part = 0; part < parts; ++part) last_states[part].push_back(state[part]);
  }
  for (std::size_t part = 0; part < parts; ++part) states[part] = stacked(last_states[part], 1);
  return ops::move_axis(stacked(sequences, 2), 0, 1);
}

Value build_node(LayerContext& context) {
  enum Operand : std::uint8_t { sequence = 0, first_weight = 1, lengths = 4, initial_h = 5, peepholes = 7 };
  const bool batch_first = context.flag("batch_first");
  const auto with_batch_first = [&](Value x) {
    if (x && x.rank() != 3) invalid("its sequence and its states need 3 axes, but one has the shape ", x.shape());
    return batch_first || !x ? x : ops::move_axis(x, 1, 0);
  };
  const Layer& node = context.layer();
  const Value x = with_batch_first(context.inputs[sequence]);
  static_cast<void>(context.choice("direction", {"forward", "reverse", "bidirectional"}));
  const auto parts = static_cast<std::size_t>(recurrence_of(node).parts);
  Weights weights = weights_for(context, node, x, first_weight);
  if (const Shape& shape = weights.state.shape(); parts == 2 && context.inputs[peepholes])
    weights.peepholes = context.weight(peepholes, {shape[0].fixed(), 3 * shape[2].fixed()});
  State states;
  for (std::size_t part = 0; part < parts; ++part) states[part] = with_batch_first(context.inputs[initial_h + part]);
  const Value y =
      run(context, node, weights, x, checked_lengths(context, context.inputs[lengths], x.shape()[1].fixed()), states);
  for (std::size_t part = 0; part < parts; ++part)
    context.later_results.emplace_back(with_batch_first(states[part]), ElementKind::reals);
  context.channels = 3;
  return ops::move_axis(y, 0, batch_first ? 0 : 2);
}

/// Its state is one vector for each sample. With a state, a vector in place of the sequence is one step.
Value build_recurrent(LayerContext& context) {
  enum Operand : std::uint8_t { sequence, first_state, first_weight };
  const Layer node = onnx_recurrence(context.attributes());
  const Value given = context.inputs[first_state];
  Value x = context.inputs[sequence];
  const bool is_one_step = x.rank() == 2 && given;
  if (is_one_step) x = stacked({x}, 1);
  if (x.rank() != 3) invalid("it needs a sequence, with samples, time and features, but got the shape ", x.shape());
  const Weights weights = weights_for(context, node, x, first_weight);
  const Shape each{x.shape()[0], weights.state.shape()[0], weights.state.shape()[2]};
  const std::int64_t width = product(each, 1).fixed();
  const std::int64_t parts = recurrence_of(node).parts;
  if (const Shape wanted{each[0], parts * width}; given && given.shape() != wanted)
    invalid("its state must have the shape ", wanted, ", but has the shape ", given.shape());
  State states;
  for (std::int64_t part = 0; given && part < parts; ++part)
    states[static_cast<std::size_t>(part)] =
        ops::reshape(ops::slice(given, 1, {part * width, (part + 1) * width}), each);
  const Value all = run(context, node, weights, x, {}, states);
  Values last(states.begin(), states.begin() + parts);
  for (Value& part : last) part = ops::reshape(part, {each[0], width});
  context.later_results = {{ops::concatenate(last, 1), ElementKind::reals}};
  const Value y =
      context.flag("return_sequences") && !is_one_step ? ops::reshape(all, {each[0], x.shape()[1], width}) : last[0];
  context.put_channels_last(y);
  return y;
}

}  // namespace

Layer onnx_recurrence(const Attributes& recurrent) {
  const std::string_view cell = required(read_text(recurrent, "cell"), "cell");
  const bool is_bidirectional = read_flag(recurrent, "bidirectional").value_or(false);
  const Attributes way{{"direction", is_bidirectional ? "bidirectional" : "forward"}};
  if (is_one_of(cell, {"lstm"})) return {"LSTM", way};
  if (is_one_of(cell, {"gru"})) return Layer{"GRU", way}.set("linear_before_reset", std::int64_t{1});
  if (is_one_of(cell, {"rnn_tanh"})) return {"RNN", way};
  if (is_one_of(cell, {"rnn_relu"}))
    return Layer{"RNN", way}.set("activations", is_bidirectional ? "Relu Relu" : "Relu");
  unsupported("cell must be one of rnn_tanh, rnn_relu, lstm, gru, but is ", Quoted{cell});
}

std::int64_t state_size(const Attributes& recurrent) {
  const std::int64_t hidden = required(read_integer(recurrent, "hidden_size"), "hidden_size");
  if (hidden < 1) invalid("hidden_size must be at least 1, but is ", hidden);
  return checked_product(hidden, recurrence_of(onnx_recurrence(recurrent)).parts);
}

LayerKinds recurrent_kinds() {
  const std::vector<Slot> slots{
      "X",        {"W", Slot::weight}, {"R", Slot::weight}, {"B", Slot::weight}, {"sequence_lens", Slot::setting},
      "initial_h"};
  std::vector<Slot> lstm_slots = slots;
  lstm_slots.insert(lstm_slots.end(), {"initial_c", {"P", Slot::weight}});
  const Rules trained{{"hidden_size", integer, in_onnx}, {"use_bias", flag}, {"recurrent_init", text}};
  const Rules rules = trained + Rules{{"direction", text, in_onnx},
                                      {"activations", text, in_onnx},
                                      {"activation_alpha", reals, in_onnx},
                                      {"activation_beta", reals, in_onnx},
                                      {"clip", real, in_onnx},
                                      {"batch_first", flag},
                                      {"gate_dropout", reals}};
  return {
      {"GRU", build_node, slots, rules + Rules{{"linear_before_reset", flag, in_onnx}}},
      {"LSTM", build_node, lstm_slots, rules + Rules{{"input_forget", flag, in_onnx}}},
      {"RNN", build_node, slots, rules},
      {"Recurrent",
       build_recurrent,
       {"X", "initial_state", slots[1], slots[2], slots[3]},
       trained + Rules{{"cell", text}, {"bidirectional", flag}, {"return_sequences", flag}},
       LayerKind::not_in_onnx},
  };
}

}  // namespace neurtran
