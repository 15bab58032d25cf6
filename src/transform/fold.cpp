#include "transform/fold.hpp"

#include <algorithm>
#include <limits>

#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/matmul.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

/// `convolution * scale + bias`. Those two have a number for each channel, or are empty.
struct Affine {
  Value convolution;
  Value scale;
  Value bias;
  Value hazards;  ///< How many of the numbers in them have left the safe range, as a float64 scalar.
  std::size_t place = std::numeric_limits<std::size_t>::max();  ///< Where the whole graph lists that count.

  /// Applies `function` to this and `numbers`, in that order if `is_first`. False if the result has another form.
  bool absorb(Function function, bool is_first, Value numbers) {
    if (function == Function::multiply || (function == Function::divide && is_first)) {
      scale_by(function, numbers);
      return true;
    }
    if (function != Function::add && function != Function::subtract) return false;
    if (function == Function::subtract && is_first) numbers = -numbers;
    if (function == Function::subtract && !is_first)
      scale_by(Function::multiply, ops::broadcast(number(-1), 0, numbers.shape()));
    bias = bias ? bias + numbers : numbers;
    return true;
  }

  /// The new result. `all_hazards` receives those of the scale, the bias and the new weights.
  [[nodiscard]] Value result(Value& all_hazards) const {
    Affine done = *this;
    Value weights = convolution.operand(1);
    const Shape shape = weights.shape();
    const auto& op = *made_by<ops::Convolution>(convolution);
    if (scale && op.result == ops::Convolution::Result::output) {
      weights = done.checked(Function::multiply, weights, ops::broadcast(scale, 1, axes_of(shape, 1)));
    } else if (scale) {
      const Value grouped =
          ops::reshape(weights, {op.groups, shape[0].fixed() / op.groups, shape[1], product(shape, 2)});
      weights = ops::reshape(
          done.checked(Function::multiply, grouped, ops::reshape(scale, {op.groups, 1, shape[1], 1})), shape);
    }
    all_hazards = done.hazards;
    weights.builder().join_layer_of(convolution);
    const Value y = weights.builder().apply(convolution.producer()->op, {convolution.operand(0), weights})[0];
    return bias ? y + bias : y;
  }

 private:
  [[nodiscard]] Value number(double value) const {
    return ops::constant(convolution.builder(), convolution.type(), value);
  }
  [[nodiscard]] bool is_double() const { return convolution.type() == DataType::float64; }

  /// 1 where the magnitude of `x` is below `limit`, and 0 elsewhere, as for a NaN.
  [[nodiscard]] Value is_below(Value x, double limit) const {
    return ops::apply(Function::less, ops::apply(Function::abs, x), number(limit));
  }

  void count(Value flags) {
    const Value sum = ops::cast(ops::sum(flags, 0, flags.rank()), DataType::float64);
    hazards = hazards ? hazards + sum : sum;
  }

  /// A product or a quotient. It is a hazard if it is not finite, or if it underflows though `a` and `b` are normal.
  Value checked(Function function, Value a, Value b) {
    const double least = is_double() ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
    const Value y = ops::apply(function, a, b);
    const Value is_b_zero = ops::apply(Function::equal, b, number(0));
    count(1 - is_below(y, std::numeric_limits<double>::infinity()) +
          is_below(y, least) * (1 - is_below(a, least)) * (1 - is_b_zero));
    return y;
  }

  void scale_by(Function function, Value by) {
    const Value first = scale ? scale : number(1);
    scale = scale || function == Function::divide ? checked(function, first, by) : by;
    if (bias) bias = checked(function, bias, by);
    // With a scale above the root of the largest number, the terms of a sum may overflow before they cancel.
    count(1 - is_below(scale, is_double() ? 0x1p512 : 0x1p64));
  }
};

/// The number for each entry of the last axis of `x`, if it is repeated along all others.
Value per_channel(Value x) {
  const auto [source, added] = ops::repetition_of(x);
  for (std::size_t axis = 0; axis + 1 < x.rank(); ++axis) {
    if (!added[axis] && x.shape()[axis] != 1) return {};
  }
  return ops::broadcast_to(ops::reshape(source, {product(source.shape())}), {x.shape().back()});
}

/// For each value, whether it may change from call to call. Where the samples are a fixed number, only a product
/// upstream tells data from weights.
std::vector<bool> varying_values(const Graph& graph, std::size_t first_weight) {
  std::vector<bool> varies;
  for (const TensorType& type : graph.types) varies.push_back(!product(type.shape).is_fixed());
  for (std::size_t i = 0; i < first_weight; ++i) varies[graph.inputs[i]] = true;
  for (const Node& node : graph.nodes) {
    if (dynamic_cast<const ops::Convolution*>(node.op.get()) != nullptr ||
        dynamic_cast<const ops::Matmul*>(node.op.get()) != nullptr) {
      varies[node.outputs[0]] = true;
    } else if (!node.inputs.empty()) {
      const bool inherits = std::ranges::any_of(node.inputs, [&](ValueId input) -> bool { return varies[input]; });
      for (const ValueId output : node.outputs) varies[output] = inherits;
    }
  }
  return varies;
}

/// The outputs of `graph` for `arguments`. `hazards` receives a count for each convolution that takes a scale. If it is
/// null, no scale is folded.
Values folded(const Graph& graph, Builder& builder, const Values& arguments, std::size_t first_weight,
              Values* hazards) {
  const std::vector<std::size_t> uses = graph.use_counts();
  const std::vector<bool> varies = varying_values(graph, first_weight);
  std::vector<Affine> forms(graph.types.size());
  const auto is_open = [&](ValueId value) { return forms[value].convolution && uses[value] == 1; };

  return builder.include(graph, arguments, [&](const Node& node, const Values& inputs) -> Values {
    const Shape& shape = graph.types[node.outputs[0]].shape;
    Affine& form = forms[node.outputs[0]];
    if (const auto* convolution = dynamic_cast<const ops::Convolution*>(node.op.get())) {
      if (convolution->result != ops::Convolution::Result::weights && !varies[node.inputs[1]])
        form.convolution = inputs[0].builder().apply(node.op, inputs)[0];
    } else if (dynamic_cast<const ops::Reshape*>(node.op.get()) != nullptr) {
      if (is_open(node.inputs[0]) && !shape.empty() && shape.back() == inputs[0].shape().back())
        form = forms[node.inputs[0]];
    } else if (const auto* elementwise = dynamic_cast<const ops::Elementwise*>(node.op.get());
               elementwise != nullptr && inputs.size() == 2) {
      const std::size_t which = is_open(node.inputs[0]) ? 0 : 1;
      if (!is_open(node.inputs[which]) || varies[node.inputs[1 - which]]) return {};
      Affine longer = forms[node.inputs[which]];
      const Value numbers = per_channel(inputs[1 - which]);
      if (!numbers || !longer.absorb(elementwise->function, which == 0, numbers)) return {};
      if (longer.scale && hazards == nullptr) return {};
      form = longer;
      Value found;
      const Value y = ops::reshape(form.result(found), shape);
      if (hazards == nullptr || !found) return {y};
      form.place = std::min(form.place, hazards->size());
      (form.place == hazards->size() ? hazards->emplace_back() : (*hazards)[form.place]) = found;
      return {y};
    }
    return {};
  });
}

}  // namespace

Graph fold_scales(const Graph& graph, std::size_t first_weight) {
  Builder builder;
  const Values inputs = builder.inputs_like(graph);
  Values hazards;
  return builder.finish(inputs, folded(graph, builder, inputs, first_weight, &hazards));
}

Graph fold_biases(const Graph& graph) {
  Builder builder;
  const Values inputs = builder.inputs_like(graph);
  return builder.finish(inputs, folded(graph, builder, inputs, 0, nullptr));
}

std::optional<Graph> folding_hazards(const Graph& graph, std::size_t first_weight) {
  Builder builder;
  const Values inputs = builder.inputs_like(graph);
  Values hazards;
  folded(graph, builder, inputs, first_weight, &hazards);
  if (hazards.empty()) return std::nullopt;
  Value total;
  for (const Value count : hazards) total = total ? total + count : count;
  return builder.finish({inputs.begin() + static_cast<std::ptrdiff_t>(first_weight), inputs.end()}, {total});
}

}  // namespace neurtran
