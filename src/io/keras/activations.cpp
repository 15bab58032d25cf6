// Activation functions, and the layers that are nothing else.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/keras/emitter.hpp"

namespace neurtran::io::keras {
namespace {

/// A function that the gates of ONNX's recurrent nodes know.
struct Simple {
  std::string_view name;
  std::string_view op_type;
  std::optional<double> alpha{};  // NOLINT(readability-redundant-member-init): lets rows leave it out.
  std::optional<double> beta{};   // NOLINT(readability-redundant-member-init)
};

std::string_view module_of(const Json& activation) { return activation["module"].text_or(""); }

bool is_layer(const Json& activation) {
  return activation.is_object() && activation["class_name"].text_or("function") != "function";
}

std::string_view function_name(const Json& activation, std::string_view fallback = "linear") {
  if (!activation.is_object()) return activation.text_or(fallback);
  return activation["config"].is_text() ? activation["config"].text() : activation["class_name"].text();
}

std::optional<Simple> simple_function(const Json& activation, const Release& release,
                                      std::string_view fallback = "linear") {
  // Keras 3 keeps the hard sigmoid of Keras 2 in its module of old functions.
  const bool is_keras_3 = release.is_keras_3() && !module_of(activation).starts_with("tf_keras") &&
                          module_of(activation).find("legacy") == std::string_view::npos;
  const std::string_view name = function_name(activation, fallback);
  const std::array<Simple, 9> functions{{{"linear", "LeakyRelu", 1},
                                         {"relu", "Relu"},
                                         {"tanh", "Tanh"},
                                         {"sigmoid", "Sigmoid"},
                                         {"hard_sigmoid", "HardSigmoid", is_keras_3 ? 1.0 / 6 : 0.2, 0.5},
                                         {"leaky_relu", "LeakyRelu", 0.2},
                                         {"elu", "Elu", 1},
                                         {"softplus", "Softplus"},
                                         {"softsign", "Softsign"}}};
  const auto* found = std::ranges::find(functions, name, &Simple::name);
  return found == functions.end() ? std::nullopt : std::optional(*found);
}

/// Our name for any other function of Keras's, or else empty. A file's "gaussian" or "Swish", say, is its author's own.
std::string our_name_for(const Json& activation) {
  constexpr auto names =
      std::to_array<std::string_view>({"selu", "celu", "gelu", "mish", "exponential", "hard_silu", "hard_swish",
                                       "softmax", "log_softmax", "silu", "swish", "hard_shrink", "squareplus", "relu6",
                                       "hard_tanh", "soft_shrink", "tanh_shrink", "sparse_sigmoid", "log_sigmoid"});
  std::string_view name = function_name(activation);
  if (name.ends_with("softmax_v2")) name.remove_suffix(3);
  // Of all the functions in `keras.ops`, only this one has another default than in `keras.activations`.
  if (name == "gelu" &&
      (module_of(activation).starts_with("keras.ops") || module_of(activation).starts_with("keras.src.ops")))
    return "gelu_tanh";
  return std::string(std::ranges::count(names, name) > 0 ? name : "");
}

Tensor activated_as_ours(const Call& call, const std::string& word, Tensor x) {
  if (!word.ends_with("softmax")) return call.add("Identity", {x}, {{"activation", word}});
  return call.add(word == "softmax" ? "Softmax" : "LogSoftmax", {x}, {{"axis", axis_in(x, -1)}});
}

Tensors relu_layer(const Call& call) {
  const Tensor x = call.x();
  const double slope = call["negative_slope"].real_or(0);
  const double threshold = call["threshold"].real_or(0);
  const double most = call["max_value"].real_or(std::numeric_limits<double>::infinity());
  if (slope != 0 && threshold == 0 && std::isinf(most)) return {call.add("LeakyRelu", {x}, {{"alpha", slope}})};
  Tensor y = threshold == 0 ? call.add("Relu", {x}) : call.add("ThresholdedRelu", {x}, {{"alpha", threshold}});
  if (!std::isinf(most)) y = call.add("Clip", {y}, {{"min", 0.0}, {"max", most}});
  if (slope == 0) return {y};
  const Tensor below = call.add("Relu", {call.add("Sub", {call.constant(threshold), x})});
  return {call.add("Sub", {y, call.add("Mul", {below, call.constant(slope)})})};
}

Tensor softmax_over_axes(const Call& call, Tensor x) {
  const Integers axes = axes_in(x, call["axis"]);
  if (axes.size() == 1) return call.add("Softmax", {x}, {{"axis", axes[0]}});
  const Tensor powers = call.add("Exp", {call.add("Sub", {x, call.reduced("ReduceMax", x, axes, true)})});
  return call.add("Div", {powers, call.reduced("ReduceSum", powers, axes, true)});
}

Tensors with_alpha(const Call& call, std::string op_type, const Json& alpha, double fallback) {
  return {call.add(std::move(op_type), {call.x()}, {{"alpha", alpha.real_or(fallback)}})};
}

// NOLINTNEXTLINE(misc-static-initialization-cycle): its functions run only later.
constexpr std::array<Rule, 6> activation_table{{
    {"Activation", [](const Call& call) { return Tensors{activated(call, call["activation"], call.x())}; }},
    {"ReLU", relu_layer},
    {"Softmax", [](const Call& call) { return Tensors{masked_softmax(call, softmax_over_axes)}; }},
    {"ELU", [](const Call& call) { return with_alpha(call, "Elu", call["alpha"], 1); }},
    {"ThresholdedReLU", [](const Call& call) { return with_alpha(call, "ThresholdedRelu", call["theta"], 1); }},
    {"LeakyReLU",
     [](const Call& call) {
       return with_alpha(call, "LeakyRelu", call["negative_slope"].otherwise(call["alpha"]), 0.3);
     }},
}};

}  // namespace

std::span<const Rule> activation_rules() { return activation_table; }

std::string unknown_activation(const Json& activation, const Release& release) {
  const std::string_view name = function_name(activation);
  std::string title = Text::of("the activation ", Quoted{name}).str();
  if (is_layer(activation)) {
    const std::shared_ptr<const Node> layer = parse_node(activation, release);
    if (std::ranges::count(activation_table, layer->kind, &Rule::kind) == 0)
      return layer->is_custom ? "the author's own version of " + title : title;
    if (const std::string setting = unknown_setting(layer->kind, layer->config); !setting.empty())
      return title + " with " + setting;
    return unknown_activation(layer->config["activation"], release);
  }
  if (!simple_function(activation, release) && our_name_for(activation).empty()) return title;
  return release.is_built_in(activation, name) ? "" : "the author's own version of " + title;
}

Tensor activated(const Call& call, const Json& activation, Tensor x) {
  if (const std::string title = unknown_activation(activation, call.release()); !title.empty())
    unsupported(title, " is not supported");
  if (is_layer(activation)) return convert_member(call, {parse_node(activation, call.release())}, {x})[0];
  if (function_name(activation) == "linear") return x;
  const std::optional<Simple> function = simple_function(activation, call.release());
  if (!function) return activated_as_ours(call, our_name_for(activation), x);
  Attributes attributes;
  if (function->alpha) attributes["alpha"] = *function->alpha;
  if (function->beta) attributes["beta"] = *function->beta;
  return call.add(std::string(function->op_type), {x}, std::move(attributes));
}

void add_gate_activation(const Call& call, const Json& activation, std::string_view fallback, Attributes& attributes) {
  const std::string_view name = function_name(activation, fallback);
  const std::optional<Simple> function = simple_function(activation, call.release(), fallback);
  if (is_layer(activation) || !function) unsupported("a recurrent layer cannot have the activation ", Quoted{name});
  auto& names = std::get<std::string>(attributes.try_emplace("activations", std::string()).first->second);
  names.append(names.empty() ? "" : " ").append(function->op_type);
  const auto append = [&](const std::string& list, std::optional<double> value) {
    using Reals = std::vector<double>;
    if (value) std::get<Reals>(attributes.try_emplace(list, Reals()).first->second).push_back(*value);
  };
  append("activation_alpha", function->alpha);
  append("activation_beta", function->beta);
}

}  // namespace neurtran::io::keras
