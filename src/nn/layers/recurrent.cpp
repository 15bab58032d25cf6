// RNN, GRU and LSTM: ONNX's nodes, and our own layer `Recurrent` around them.
#include "nn/layers/recurrent.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "control/loop.hpp"
#include "nn/build/layer_context.hpp"
#include "nn/layers/activations.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/repeats.hpp"

namespace neurtran {

namespace layers {
namespace {

/// The operands of ONNX's nodes.
enum RecurrenceOperand : std::uint8_t {
  sequence,
  input_weights,
  state_weights,
  biases,
  lengths,
  initial_h,
  initial_c,
  peepholes,
  recurrence_operands
};

std::int64_t gates_of(const Recurrence& node) {
  return node.op == Recurrence::Operator::lstm ? 4 : node.op == Recurrence::Operator::gru ? 3 : 1;
}

/// The hidden state and, for an LSTM, the cell's.
std::size_t state_parts(const Recurrence& node) { return node.op == Recurrence::Operator::lstm ? 2 : 1; }

std::int64_t directions_of(const Recurrence& node) {
  return node.direction == Recurrence::Direction::bidirectional ? 2 : 1;
}

struct GateFunction {
  Activation::Operator op;
  ActivationOptions options{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
};

/// Those of every direction. Each function that has an alpha or a beta takes the next in that list.
std::vector<GateFunction> gate_functions(const Recurrence& node) {
  using enum Activation::Operator;
  const char* const usual = node.op == Recurrence::Operator::lstm  ? "Sigmoid Tanh Tanh"
                            : node.op == Recurrence::Operator::gru ? "Sigmoid Tanh"
                                                                   : "Tanh";
  const std::size_t count = words_in(usual, "").size();
  const std::size_t all = count * static_cast<std::size_t>(directions_of(node));
  const ShortList<std::string_view> names = words_in(node.activations.value_or(usual), "activations");
  if (names.size() != count && names.size() < all) invalid("activations needs ", all, " names, but has ", names.size());
  const auto next = [](const std::optional<std::vector<double>>& list, std::size_t& used) {
    return list && used < list->size() ? std::optional((*list)[used++]) : std::nullopt;
  };
  std::vector<GateFunction> functions;
  for (std::size_t alphas = 0, betas = 0; functions.size() < all;) {
    const std::string_view name = names[functions.size() % names.size()];
    if (!is_one_of(name, {"Relu", "Tanh", "Sigmoid", "LeakyRelu", "ThresholdedRelu", "HardSigmoid", "Elu", "Softsign",
                          "Softplus"}))
      unsupported("it cannot have the activation ", Quoted{name});
    GateFunction& one =
        functions.emplace_back(GateFunction{static_cast<Activation::Operator>(find_layer_kind(name)->variant)});
    if (one.op == leaky_relu || one.op == thresholded_relu || one.op == hard_sigmoid || one.op == elu)
      one.options.alpha = next(node.alphas, alphas);
    if (one.op == hard_sigmoid) one.options.beta = next(node.betas, betas);
  }
  return functions;
}

/// The rates at which the input and the state are dropped now.
std::array<double, 2> dropout_rates(const LayerContext& context, const Recurrence& node) {
  const std::vector<double> rates = node.gate_dropout.value_or(std::vector<double>(2));
  if (rates.size() != 2 || !std::ranges::all_of(rates, [](double rate) { return rate >= 0 && rate < 1; }))
    invalid("gate_dropout must be two rates that are at least 0 and below 1");
  if (!has_noise(context.purpose())) return {};
  return {rates[0], rates[1]};
}

/// One direction of a layer.
class Cell {
 public:
  Cell(const LayerContext& context, const Recurrence& node, const Values& operands, std::int64_t direction)
      : context_(context),
        node_(node),
        operands_(operands),
        direction_(direction),
        hidden_(operands[state_weights].shape()[2].fixed()),
        functions_(gate_functions(node)),
        dropout_(dropout_rates(context, node)) {}

  /// Gives every hidden state, as (time, samples, hidden), and then the parts of the last state.
  [[nodiscard]] Values run() const {
    const Value x = operands_[sequence];
    const Extent steps = x.shape()[0];
    Loop loop(x.builder(), steps, node_.direction == Recurrence::Direction::reverse || direction_ == 1);
    Values before;
    for (std::size_t part = 0; part < state_parts(node_); ++part) {
      const Value first = operands_[initial_h + part];
      before.push_back(loop.carry(first ? own(first) : ops::broadcast(context_.number(0), 0, {x.shape()[1], hidden_})));
    }
    const Value projected = loop.entry_of(affine(x, input_weights, 0, gates_of(node_)));
    Values next = node_.op == Recurrence::Operator::lstm
                      ? lstm(projected, before)
                      : Values{node_.op == Recurrence::Operator::gru
                                   ? gru(projected, before[0])
                                   : activated(0, projected + affine(before[0], state_weights, 0, 1))};
    Value output = next[0];
    const Value counts =
        operands_[lengths] ? with_unit_axes(ops::cast(operands_[lengths], DataType::int64), 1) : Value();
    if (counts) {
      const Value is_running =
          ops::cast(ops::apply(Function::less, loop.entry_of(ops::iota(x.builder(), steps)), counts), x.type());
      output = ops::apply(Function::gate, output, is_running);
      for (std::size_t part = 0; part < next.size(); ++part)
        next[part] = ops::select(is_running, next[part], before[part]);
    }
    Loop::Results results = loop.finish(next, {output});
    // A sequence of no steps ends in a state of zeros, and not in its first one.
    for (Value& part : results.last)
      part = counts ? ops::apply(Function::gate, part, ops::cast(counts, x.type())) : part;
    return joined(results.stacked, results.last);
  }

 private:
  /// This direction's part of an operand that has the directions first.
  [[nodiscard]] Value own(Value all) const {
    return all ? ops::reshape(ops::slice(all, 0, {direction_, direction_ + 1}), axes_of(all.shape(), 1)) : all;
  }

  /// `count` gates from the `first` on, along `axis`.
  [[nodiscard]] Value gates(Value all, std::size_t axis, std::int64_t first, std::int64_t count = 1) const {
    return ops::slice(all, axis, {first * hidden_, (first + count) * hidden_});
  }

  /// `x` times the weights of some gates, plus their biases. Those of the state follow those of the input.
  [[nodiscard]] Value affine(Value x, RecurrenceOperand which, std::int64_t first, std::int64_t count) const {
    const Value weights = own(operands_[which]);
    const std::int64_t side = which == state_weights ? 1 : 0;
    const double kept = 1 - dropout_[static_cast<std::size_t>(side)];
    Values parts;
    // In a dropout, each gate sees `x` through a mask of its own, which is the same at every step.
    for (std::int64_t gate = first; gate < first + count && kept < 1; ++gate) {
      constexpr std::int64_t most_gates = 4;
      const Value mask =
          context_.random_numbers(axes_of(x.shape(), x.rank() - 2), kept, (2 * direction_ + side) * most_gates + gate);
      parts.push_back(dense_product(x * (mask / kept), gates(weights, 0, gate)));
    }
    const Value y =
        parts.empty() ? dense_product(x, gates(weights, 0, first, count)) : ops::concatenate(parts, x.rank() - 1);
    return operands_[biases] ? y + gates(own(operands_[biases]), 0, side * gates_of(node_) + first, count) : y;
  }

  [[nodiscard]] Value activated(std::size_t which, Value x) const {
    const GateFunction& function = functions_[static_cast<std::size_t>(direction_) * functions_.size() / 2 + which];
    return onnx_activation(context_, function.op, node_.clip && which < 2 ? clamped(x, -*node_.clip, *node_.clip) : x,
                           function.options);
  }

  // Each takes the input's part of every gate.

  [[nodiscard]] Value gru(Value x, Value h) const {
    const Value both = activated(0, gates(x, 1, 0, 2) + affine(h, state_weights, 0, 2));
    const Value update = gates(both, 1, 0);
    const Value reset = gates(both, 1, 1);
    const Value recalled =
        node_.linear_before_reset ? reset * affine(h, state_weights, 2, 1) : affine(reset * h, state_weights, 2, 1);
    return (1 - update) * activated(1, gates(x, 1, 2) + recalled) + update * h;
  }

  [[nodiscard]] Values lstm(Value x, const Values& state) const {
    enum Gate : std::uint8_t { input, output, forget, candidate };
    const Value all = x + affine(state[0], state_weights, 0, 4);
    const auto gate = [&](Gate which, Value cell) {
      const Value peephole = own(operands_[peepholes]);
      return activated(0, peephole ? gates(all, 1, which) + cell * gates(peephole, 0, which) : gates(all, 1, which));
    };
    const Value admitted = gate(input, state[1]);
    const Value kept = node_.input_forget ? 1 - admitted : gate(forget, state[1]);
    const Value cell = kept * state[1] + admitted * activated(1, gates(all, 1, candidate));
    return {gate(output, cell) * activated(2, cell), cell};
  }

  const LayerContext& context_;
  const Recurrence& node_;
  const Values& operands_;
  std::int64_t direction_;
  std::int64_t hidden_;
  std::vector<GateFunction> functions_;
  std::array<double, 2> dropout_;
};

Layer onnx_node_for(const Recurrence& node, std::int64_t hidden) {
  Layer onnx{Recurrence::names[static_cast<std::size_t>(node.op)], {{"hidden_size", hidden}}};
  onnx.set("direction", std::array{"forward", "reverse", "bidirectional"}[static_cast<std::size_t>(node.direction)]);
  std::string names;
  for (const GateFunction& one : gate_functions(node))
    names.append(names.empty() ? "" : " ").append(Activation::names[static_cast<std::size_t>(one.op)]);
  if (node.activations) onnx.set("activations", names);
  if (node.alphas) onnx.set("activation_alpha", *node.alphas);
  if (node.betas) onnx.set("activation_beta", *node.betas);
  if (node.clip) onnx.set("clip", *node.clip);
  if (node.linear_before_reset) onnx.set("linear_before_reset", std::int64_t{1});
  if (node.input_forget) onnx.set("input_forget", std::int64_t{1});
  return onnx;
}

/// ONNX's node, on operands with the time first. It declares the weights, which lie in the slots from `first_weight`
/// on. The results are the hidden states, as (time, directions, samples, hidden), and the parts of the last state.
Values run_recurrence(LayerContext& context, const Recurrence& node, Values operands, std::size_t first_weight) {
  const Shape shape = operands[sequence].shape();
  const std::int64_t directions = directions_of(node);
  const std::int64_t hidden = context.count("hidden_size", node.hidden_size, first_weight + 1, 2);
  const std::int64_t width = gates_of(node) * hidden;
  const auto for_each_gate = [&](Start start) {
    start.blocks = directions * gates_of(node);
    return start;
  };
  const Start recurrent =
      Start::matrix(hidden, width, Start::Rule::orthogonal, "recurrent_init").chosen_by(node.recurrent_init);
  operands[input_weights] =
      context.weight(first_weight, {directions, width, shape[2]}, for_each_gate(Start::matrix(shape[2].factor, width)));
  operands[state_weights] = context.weight(first_weight + 1, {directions, width, hidden}, for_each_gate(recurrent));
  if (context.uses_bias(first_weight + 2)) operands[biases] = context.weight(first_weight + 2, {directions, 2 * width});
  if (operands[peepholes]) context.weight(peepholes, {directions, 3 * hidden});
  for (Value& state : std::span(operands).subspan(initial_h, 2))
    state = state ? ops::broadcast_to(state, {directions, shape[1], hidden}) : state;

  const auto define = [&](const Values& given) {
    std::vector<Values> by_result(1 + state_parts(node));
    for (std::int64_t direction = 0; direction < directions; ++direction) {
      for (std::size_t i = 0; const Value result : Cell(context, node, given, direction).run())
        by_result[i++].push_back(result);
    }
    Values results;  // In memory the directions lie just outside the features, where the next layer wants them.
    for (const Values& parts : by_result) {
      const std::size_t axis = parts[0].rank() - 1;
      results.push_back(ops::move_axis(stacked(parts, axis), axis, axis - 1));
    }
    return results;
  };
  return context.as_onnx_node(onnx_node_for(node, hidden), operands, define);
}

/// The length of each sample's sequence, as int32. Each is looked up among those from 0 to the number of steps, so that
/// any other is an error.
Value checked_lengths(const LayerContext& context, Value given, const Shape& sequences) {
  given = ops::broadcast_to(ops::cast(ops::reshape(given, {product(given.shape())}), DataType::int64), {sequences[1]});
  if (context.purpose() == Purpose::exporting) return ops::cast(given, DataType::int32);
  const Size count = sequences[0].size() + 1;
  // A gather would count a negative one from the end.
  const Value places =
      given - scalar_of(context.builder(), count, DataType::int64) * truth_of(ops::apply(Function::relu, -given));
  return ops::gather(ops::iota(context.builder(), count), 0, places);
}

}  // namespace

Value Recurrence::build(LayerContext& context) const {
  const auto time_first = [&](Value x) {
    if (x && x.rank() != 3) invalid("its sequence and its states need 3 axes, but one has the shape ", x.shape());
    return batch_first && x ? ops::move_axis(x, 1, 0) : x;
  };
  Values operands = context.inputs;
  operands.resize(recurrence_operands);
  operands[sequence] = time_first(operands[sequence]);
  for (const RecurrenceOperand slot : {initial_h, initial_c}) {
    const Value state = operands[slot];
    if (!state) continue;
    const Shape shape = with_samples_of(context, state.shape(), context.inputs[sequence].shape());
    operands[slot] = time_first(spread_over_batch(context, state, shape));
  }
  if (operands[lengths]) operands[lengths] = checked_lengths(context, operands[lengths], operands[sequence].shape());
  const Values results = run_recurrence(context, *this, operands, input_weights);
  for (const Value state : part_of(results, 1))
    context.later_results.emplace_back(time_first(state), ElementKind::reals);
  context.channels = 3;
  return batch_first ? ops::move_axis(results[0], 2, 0) : results[0];
}

// Its state is one vector for each sample. With a state, a vector in place of the sequence is one step.
Value Recurrent::build(LayerContext& context) const {
  constexpr std::size_t first_weight = 2;
  Recurrence node;
  node.op = cell == Cell::lstm  ? Recurrence::Operator::lstm
            : cell == Cell::gru ? Recurrence::Operator::gru
                                : Recurrence::Operator::rnn;
  node.direction = bidirectional ? Recurrence::Direction::bidirectional : Recurrence::Direction::forward;
  node.linear_before_reset = cell == Cell::gru;
  if (cell == Cell::rnn_relu) node.activations = "Relu";
  node.recurrent_init = recurrent_init;
  const std::int64_t hidden = node.hidden_size.emplace(context.count("hidden_size", hidden_size, first_weight + 1, 2));

  const Value given = context.inputs[1];
  const bool is_one_step = context.inputs[0].rank() == 2 && given;
  const Value x = is_one_step ? with_unit_axes(context.inputs[0], 1) : context.inputs[0];
  if (x.rank() != 3) invalid("it needs a sequence, with samples, time and features, but got the shape ", x.shape());
  const Extent samples = x.shape()[0];
  const std::int64_t width = directions_of(node) * hidden;
  const auto parts = static_cast<std::int64_t>(state_parts(node));
  if (const Shape wanted{samples, parts * width}; given && !ops::shared_shape(given.shape(), wanted))
    invalid("its state must have the shape ", wanted, ", but has the shape ", given.shape());
  Values operands(recurrence_operands);
  operands[sequence] = ops::move_axis(x, 1, 0);
  for (std::int64_t part = 0; given && part < parts; ++part) {
    const Value state =
        ops::reshape(ops::slice(given, 1, {part * width, (part + 1) * width}), {samples, directions_of(node), hidden});
    operands[initial_h + static_cast<std::size_t>(part)] = ops::move_axis(state, 1, 0);
  }

  const Values results = run_recurrence(context, node, operands, first_weight);
  Values last = part_of(results, 1);
  for (Value& part : last) part = ops::reshape(ops::move_axis(part, 0, 1), {samples, width});
  context.later_results = {{ops::concatenate(last, 1), ElementKind::reals}};
  const Value y = return_sequences && !is_one_step
                      ? ops::reshape(ops::move_axis(results[0], 2, 0), {samples, x.shape()[1], width})
                      : last[0];
  context.put_channels_last(y);
  return y;
}

}  // namespace layers

std::int64_t state_size(const layers::Recurrent& layer) {
  return checked_product(required(layer.hidden_size, "hidden_size"),
                         layer.cell == layers::Recurrent::Cell::lstm ? 2 : 1);
}

}  // namespace neurtran
