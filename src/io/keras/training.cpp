// What a Keras layer does only in training: noise, regularisers and constraints.
#include <algorithm>
#include <array>
#include <numeric>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/keras/emitter.hpp"

namespace neurtran::io::keras {
namespace {

bool is_rate(double rate) { return rate >= 0 && rate < 1; }

using Reals = std::vector<double>;

/// The class of a regulariser or a constraint, if it is one of Keras's own `classes`; or else empty.
std::string_view built_in_class(const Call& call, const Json& object, std::initializer_list<std::string_view> classes) {
  const std::string_view name = object["class_name"].text_or("");
  const bool is_known = std::ranges::count(classes, name) > 0 && call.release().is_built_in(object, name) &&
                        unknown_setting(name, object["config"]).empty();
  return is_known ? name : "";
}

std::string described(const Call& call, const Json& object) {
  const Json name = object.is_text() ? object : object["config"].is_text() ? object["config"] : object["class_name"];
  const bool is_own = !call.release().is_built_in(object, name.text_or("?"));
  return Text::of(is_own ? "the author's own " : "the ", object.key(), " ", Quoted{name.text_or("?")}).str();
}

/// Sets `attribute` to the factors of a regulariser, or says why that cannot be done.
void add_penalty(const Call& call, const Json& regularizer, const std::string& attribute, Attributes& attributes) {
  if (regularizer.is_null()) return;
  if (built_in_class(call, regularizer, {"L1", "L2", "L1L2"}).empty()) {
    attributes["unsupported_penalty"] = described(call, regularizer);
    return;
  }
  const Json config = regularizer["config"];
  attributes[attribute] = Reals{unwrapped(config["l1"]).real_or(0), unwrapped(config["l2"]).real_or(0)};
}

/// A view of an operand in which each axis of the Keras variable is an axis.
struct AxisMap {
  Integers shape;
  Integers places;  ///< By Keras's axis.
};

AxisMap axis_map(const Layer& user, const Variable& variable) {
  const std::span<const std::int64_t> extents = variable.values.extents();
  AxisMap map{{extents.begin(), extents.end()}, Integers(extents.size())};
  std::iota(map.places.begin(), map.places.end(), 0);
  const bool is_recurrent = user.attributes.contains("hidden_size");
  if (is_recurrent && variable.operand == "B" && extents.size() == 1) map.shape[0] *= 2;  // The rest stays zero.
  if (variable.operand != "W" && variable.operand != "R") return map;
  // Keras has (window..., inputs, outputs), and the operand is (outputs, inputs, window...).
  std::ranges::rotate(map.shape, map.shape.end() - 2);
  std::ranges::rotate(map.places, map.places.begin() + 2);
  if (variable.role == "depthwise") {
    // Here Keras's last axes are the channels and the multiplier, which in that order form the outputs.
    map.shape[0] = required(read_integer(user.attributes, "group"), "group");
    map.shape[1] /= map.shape[0];
  } else {
    std::swap(map.shape[0], map.shape[1]);
    std::swap(map.places[extents.size() - 2], map.places[extents.size() - 1]);
  }
  return map;
}

void add_constraint(const Call& call, const Layer& user, const Variable& variable, const std::string& slot,
                    Attributes& attributes) {
  const Json constraint = call[std::string(variable.role) + "_constraint"];
  if (constraint.is_null()) return;
  const std::string_view kind = built_in_class(call, constraint, {"NonNeg", "MaxNorm", "UnitNorm", "MinMaxNorm"});
  if (kind.empty() || kind == "NonNeg") {
    if (kind.empty()) attributes["unsupported_in_training"] = described(call, constraint);
    if (!kind.empty()) attributes[slot + "_non_negative"] = std::int64_t{1};
    return;
  }
  const Json config = constraint["config"];
  const auto number = [&](std::string_view key, double fallback) { return unwrapped(config[key]).real_or(fallback); };
  const AxisMap map = axis_map(user, variable);
  const auto rank = std::ssize(map.places);
  // An axis of None stands for all.
  Integers axes = !config["axis"].is_null() ? integers_of(config["axis"])
                  : config.contains("axis") ? map.places
                                            : Integers{0};
  for (std::int64_t& axis : axes) {
    if (axis < -rank || axis >= rank) {
      attributes["unsupported_in_training"] = described(call, constraint) + " along an axis that its weight lacks";
      return;
    }
    axis = map.places[static_cast<std::size_t>((axis + rank) % rank)];
  }
  attributes[slot + "_norm_shape"] = map.shape;
  attributes[slot + "_norm_axes"] = axes;
  attributes[slot + "_norm_limits"] = Reals{number("min_value", kind == "UnitNorm" ? 1 : 0),
                                            number("max_value", kind == "MaxNorm" ? 2 : 1), number("rate", 1)};
}

Tensor with_training_refused(const Call& call, Tensor x, std::string cause) {
  return call.add("Identity", {x}, {{"unsupported_in_training", std::move(cause)}});
}

Tensors dropout(const Call& call) {
  const std::string& kind = call.node.kind;
  const double rate = call["rate"].real_or(0);
  Attributes attributes;
  if (kind == "SpatialDropoutND") attributes = {{"per_channel", std::int64_t{1}}, {"layout", call.layout()}};
  if (kind == "GaussianDropout") attributes["form"] = "gaussian";
  if (kind == "AlphaDropout") attributes["form"] = "alpha";
  if (const Json shape = call["noise_shape"];
      !shape.is_null() && kind != "SpatialDropoutND" && rate != 0 && !call.is_inference) {
    const std::vector<Json> extents = shape.items();
    if (std::ssize(extents) != call.x().rank || unwrapped(extents[0]).integer_or(0) == 1)
      return {with_training_refused(call, call.x(), "a noise_shape that gives all the samples one mask")};
    Integers shared;
    for (std::size_t axis = 1; axis < extents.size(); ++axis) {
      if (unwrapped(extents[axis]).integer_or(0) == 1) shared.push_back(static_cast<std::int64_t>(axis));
    }
    if (!shared.empty()) attributes["shared_axes"] = shared;
  }
  return {with_dropout(call, call.x(), rate, std::move(attributes))};
}

Tensors gaussian_noise(const Call& call) {
  const double deviation = call["stddev"].real_or(0);
  if (deviation == 0 || call.is_inference) return {call.x()};
  return {call.add("GaussianNoise", {call.x()}, {{"deviation", deviation}})};
}

constexpr auto noise_table = std::to_array<Rule>({
    {"Dropout", dropout},
    {"SpatialDropoutND", dropout},
    {"AlphaDropout", dropout},
    {"GaussianDropout", dropout},
    {"GaussianNoise", gaussian_noise},
});

/// Whether TensorFlow's Keras 2 runs the layer as one operation, whose input it drops beforehand.
bool is_fused_recurrence(const Call& call) {
  const auto is = [&](std::string_view key, std::string_view name) {
    return call[key].is_text() && call[key].text() == name;
  };
  const Release& release = call.release();
  return !release.is_keras_3() && !release.is_standalone() && is("activation", "tanh") &&
         is("recurrent_activation", "sigmoid") && !call["unroll"].flag_or(false) && call["use_bias"].flag_or(true) &&
         (call.node.kind == "LSTM" || (call.node.kind == "GRU" && call["reset_after"].flag_or(false)));
}

}  // namespace

std::span<const Rule> noise_rules() { return noise_table; }

Tensor with_dropout(const Call& call, Tensor x, double rate, Attributes attributes) {
  if (rate == 0 || call.is_inference) return x;
  if (!is_rate(rate)) return with_training_refused(call, x, Text::of("the dropout rate ", rate).str());
  attributes["rate"] = rate;
  return call.add("Dropout", {x}, std::move(attributes));
}

void add_weight_rules(const Call& call, const Layer& user, const Variable& variable, const std::string& slot,
                      Attributes& attributes) {
  if (variable.role.empty()) return;
  add_penalty(call, call[std::string(variable.role) + "_regularizer"], slot + "_penalty", attributes);
  if (attributes.contains(slot + "_penalty") && !call.release().is_keras_3())
    attributes["penalized_when_frozen"] = std::int64_t{1};
  add_constraint(call, user, variable, slot, attributes);
  if (variable.role != "bias" && call["lora_rank"].integer_or(0) != 0)
    attributes["unsupported_in_training"] = "a low-rank adaptation (lora_rank)";
  // ONNX's recurrent nodes have a second bias, which must stay zero where Keras has only one.
  if (user.attributes.contains("hidden_size") && variable.operand == "B" && variable.values.extents().size() == 1)
    attributes[slot + "_trained_count"] = variable.values.size();
}

Tensors with_activity_penalty(const Call& call, Tensors results) {
  Attributes attributes;
  add_penalty(call, call["activity_regularizer"], "activity_penalty", attributes);
  if (call.node.kind == "ActivityRegularization")
    attributes["activity_penalty"] = Reals{call["l1"].real_or(0), call["l2"].real_or(0)};
  if (attributes.empty()) return results;
  const Release& release = call.release();
  if (call.is_time_distributed) {
    attributes = {{"unsupported_penalty", "an activity regulariser within TimeDistributed"}};
  } else if (call.node.has_heads()) {
    attributes = {{"unsupported_penalty", "an activity regulariser on each projection of an attention"}};
  } else if (release.is_standalone() || (release.is_keras_3() && !release.is_at_least(3, 14))) {
    attributes["activity_summed"] = std::int64_t{1};
  }
  for (Tensor& result : results) result = call.add("Identity", {result}, attributes).with_mask(result.mask());
  return results;
}

Tensor with_recurrent_dropout(const Call& call, Tensor x, Attributes& attributes) {
  const double on_input = call["dropout"].real_or(0);
  const double on_state = call["recurrent_dropout"].real_or(0);
  if (call.is_inference || (on_input == 0 && on_state == 0)) return x;
  const bool has_gates = !call.node.kind.starts_with("SimpleRNN");
  const bool has_one_mask = has_gates && call["implementation"].integer_or(on_state == 0 ? 2 : 1) == 2;
  if (on_state == 0 && is_fused_recurrence(call)) return with_dropout(call, x, on_input, {});
  if (on_state == 0 && has_one_mask) return with_dropout(call, x, on_input, {{"shared_axes", Integers{1}}});
  // Later releases take the other implementation by themselves.
  if (has_one_mask && call.release().is_standalone())
    return with_training_refused(call, x, "a recurrent_dropout with implementation=2");
  if (!is_rate(on_input) || !is_rate(on_state))
    return with_training_refused(call, x, Text::of("the dropout rates ", on_input, " and ", on_state).str());
  attributes["gate_dropout"] = Reals{on_input, on_state};
  return x;
}

}  // namespace neurtran::io::keras
