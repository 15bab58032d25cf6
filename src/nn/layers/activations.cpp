#include "nn/layers/activations.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <string>

#include "nn/formula/formula.hpp"

namespace neurtran {
namespace {

Term operator+(Term a, Term b) { return node("Add", {a, b}); }
Term operator-(Term a, Term b) { return node("Sub", {a, b}); }
Term operator*(Term a, Term b) { return node("Mul", {a, b}); }
Term operator-(Term x) { return node("Neg", {x}); }
Term operator+(Term a, double b) { return b == 0 ? a : a + a.number(b); }
Term operator*(double a, Term b) { return a == 1 ? b : b * b.number(a); }
Term operator/(Term a, double b) { return b == 1 ? a : node("Div", {a, a.number(b)}); }

struct Arguments {
  Term x;
  double alpha;
  double beta;
  Term slopes;
  std::int64_t rank;
  std::int64_t channels;  ///< Their axis.
};
using Given = const Arguments&;

double positive(double value, std::string_view name) {
  if (value <= 0) invalid("the ", name, " of this activation must be positive, but is ", value);
  return value;
}

Term relu(Term x) { return node("Relu", {x}); }
Term clipped(Term x, double least, double most) { return node("Clip", {x, x.number(least), x.number(most)}); }
Term within(Term x, double limit) { return clipped(x, -limit, limit); }
Term bell(Term x) { return node("Exp", {-(x * x)}); }
Term hard_sigmoid(Given a) { return node("HardSigmoid", {a.x}, {{"alpha", a.alpha}, {"beta", a.beta}}); }
Term hard_swish(Given a) { return node("HardSwish", {a.x}); }
Term swish(Given a) { return a.x * node("Sigmoid", {a.alpha * a.x}); }

Term prelu(Given a) {
  std::vector<std::int64_t> later(static_cast<std::size_t>(a.rank - a.channels - 1));
  std::iota(later.begin(), later.end(), 1);
  return node("PRelu", {a.x, later.empty() ? a.slopes : node("Unsqueeze", {a.slopes, a.x.integers(later)})});
}

Term hard_tanh(Given a) {
  if (a.alpha > a.beta) invalid("hard_tanh needs alpha to be at most beta, but they are ", a.alpha, " and ", a.beta);
  return clipped(a.x, a.alpha, a.beta);
}

Term hard_shrink(Given a) {
  const auto above = [&](Term x) { return node("ThresholdedRelu", {x}, {{"alpha", positive(a.alpha, "alpha")}}); };
  return above(a.x) - above(-a.x);
}

Term threshold(Given a) {
  return node("Where", {node("LessOrEqual", {a.x, a.x.number(a.alpha)}), a.x.number(a.beta), a.x});
}

Term sparse_plus(Given a) {
  const Term rise = within(a.x, 1) + 1;
  return 0.25 * (rise * rise) + relu(a.x + -1);
}

/// Where the square would overflow, it goes on as a ReLU.
Term squareplus(Given a) {
  const Term near = within(a.x, 0x1p60);
  return 0.5 * (near + node("Sqrt", {near * near + positive(a.alpha, "alpha")})) + relu(a.x - near);
}

Term glu(Given a) {
  const Term all = node("Shape", {a.x}, {{"start", a.channels}, {"end", a.channels + 1}});
  const Term half = node("Div", {all, a.x.integers({2})});
  const auto part = [&](Term begin, Term end) { return node("Slice", {a.x, begin, end, a.x.integers({a.channels})}); };
  return part(a.x.integers({0}), half) * node("Sigmoid", {part(half, all)});
}

Term gaussian_pdf(Given a) {
  const double width = std::numbers::sqrt2 * positive(a.alpha, "alpha");
  return (std::numbers::inv_sqrtpi / width) * bell((a.x + -a.beta) / width);
}

Term piecewise(Given a) {
  const Term middle = within(a.x, positive(a.beta, "beta"));
  return middle + a.alpha * (a.x - middle);
}

struct Activation {
  std::string_view name;
  Term (*apply)(Given);
  // The defaults of the parameters that it has.
  std::optional<double> alpha{};  // NOLINT(readability-redundant-member-init): lets rows leave it out.
  std::optional<double> beta{};   // NOLINT(readability-redundant-member-init)
};

constexpr auto known_activations = std::to_array<Activation>({
    {"linear", [](Given a) { return a.x; }},
    {"relu", [](Given a) { return relu(a.x); }},
    {"relu6", [](Given a) { return node("Min", {relu(a.x), a.x.number(6)}); }},
    {"leaky_relu", [](Given a) { return node("LeakyRelu", {a.x}, {{"alpha", a.alpha}}); }, 0.01},
    {"prelu", prelu, 0.25},
    {"elu", [](Given a) { return node("Elu", {a.x}, {{"alpha", a.alpha}}); }, 1},
    {"selu", [](Given a) { return node("Selu", {a.x}); }},
    {"celu", [](Given a) { return a.alpha * node("Elu", {a.x / positive(a.alpha, "alpha")}); }, 1},
    {"gelu", [](Given a) { return node("Gelu", {a.x}); }},
    {"gelu_tanh", [](Given a) { return node("Gelu", {a.x}, {{"approximate", "tanh"}}); }},
    {"silu", swish, 1},
    {"swish", swish, 1},
    {"mish", [](Given a) { return node("Mish", {a.x}); }},
    {"softplus", [](Given a) { return node("Softplus", {positive(a.alpha, "alpha") * a.x}) / a.alpha; }, 1},
    {"squareplus", squareplus, 4},
    {"sparse_plus", sparse_plus},
    {"tanh", [](Given a) { return node("Tanh", {a.x}); }},
    {"softsign", [](Given a) { return node("Softsign", {a.x}); }},
    {"sigmoid", [](Given a) { return node("Sigmoid", {a.x}); }},
    {"log_sigmoid", [](Given a) { return -node("Softplus", {-a.x}); }},
    {"hard_sigmoid", hard_sigmoid, 1.0 / 6, 0.5},
    {"sparse_sigmoid", [](Given a) { return node("HardSigmoid", {a.x}, {{"alpha", 0.5}, {"beta", 0.5}}); }},
    {"hard_swish", hard_swish},
    {"hard_silu", hard_swish},
    {"hard_tanh", hard_tanh, -1, 1},
    {"hard_shrink", hard_shrink, 0.5},
    {"soft_shrink", [](Given a) { return a.x - within(a.x, positive(a.alpha, "alpha")); }, 0.5},
    {"tanh_shrink", [](Given a) { return a.x - node("Tanh", {a.x}); }},
    {"threshold", threshold, 1, 0},
    {"step", [](Given a) { return relu(node("Sign", {a.x})); }},
    {"piecewise", piecewise, 0.1, 1},
    {"gaussian", [](Given a) { return bell(a.x); }},
    {"gaussian_pdf", gaussian_pdf, 1, 0},
    {"exponential", [](Given a) { return node("Exp", {a.x}); }},
    {"sin", [](Given a) { return node("Sin", {a.alpha * a.x}); }, 1},
    {"softmax", [](Given a) { return node("Softmax", {a.x}, {{"axis", a.channels}}); }},
    {"log_softmax", [](Given a) { return node("LogSoftmax", {a.x}, {{"axis", a.channels}}); }},
    {"softmin", [](Given a) { return node("Softmax", {-a.x}, {{"axis", a.channels}}); }},
    {"glu", glu},
});

std::string without_underscores(std::string_view name) {
  std::string word(name);
  std::erase(word, '_');
  return word;
}

/// With the parameters that the attributes give. PyTorch and Keras differ in their underscores, so none counts.
Activation read_activation(const Attributes& attributes) {
  const std::string_view name = required(read_text(attributes, "activation"), "activation");
  const std::string word = without_underscores(name);
  const auto* found = std::ranges::find_if(
      known_activations, [&](const Activation& one) { return is_one_of(word, {without_underscores(one.name)}); });
  if (found == known_activations.end())
    unsupported("the activation must be one of ", names_in(known_activations), ", but is ", Quoted{name});
  Activation chosen = *found;
  const auto take = [&](std::optional<double>& parameter, const std::string& which) {
    const auto given = read_real(attributes, "activation_" + which);
    if (given && !parameter) invalid("the activation ", chosen.name, " has no parameter ", which);
    if (given) parameter = given;
  };
  take(chosen.alpha, "alpha");
  take(chosen.beta, "beta");
  return chosen;
}

constexpr const char* slopes_name = "activation_slope";

}  // namespace

void admit_activations(LayerKind& kind) {
  if (std::ranges::count(kind.rules, "activation", &AttributeRule::name) == 0) return;
  kind.rules = kind.rules + Rules{{"activation_alpha", AttributeRule::real}, {"activation_beta", AttributeRule::real}};
  if (!kind.has(LayerKind::variadic))
    kind.slots.insert(std::ranges::find(kind.slots, Slot::own, &Slot::role), {slopes_name, Slot::weight});
}

std::optional<std::size_t> slope_slot(const LayerKind& kind) {
  const auto found = std::ranges::find(kind.slots, slopes_name, &Slot::name);
  return found == kind.slots.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - kind.slots.begin()));
}

Recipe activation_recipe(const Attributes& attributes, std::size_t rank, std::size_t channels) {
  if (const std::string_view text = required(read_text(attributes, "activation"), "activation"); is_formula(text))
    return formula_as_activation(text, rank, channels);
  return [=, chosen = read_activation(attributes)](const Terms& operands) {
    return chosen.apply({operands[0], chosen.alpha.value_or(0), chosen.beta.value_or(0),
                         operands.size() > 1 ? operands[1] : Term{}, static_cast<std::int64_t>(rank),
                         static_cast<std::int64_t>(channels)});
  };
}

Value activated(LayerContext& context, const LayerKind& kind, Value y) {
  const Attributes& attributes = context.attributes();
  const bool has_formula = is_formula(read_text(attributes, "activation").value_or(""));
  const auto chosen =
      attributes.contains("activation") && !has_formula ? std::optional(read_activation(attributes)) : std::nullopt;
  const bool has_slopes = chosen && chosen->apply == prelu;
  const std::optional<std::size_t> slot = slope_slot(kind);
  if (slot && context.inputs[*slot] && !has_slopes) invalid(kind.name, " cannot take ", *slot + 1, " inputs");
  if (!chosen) return has_formula ? context.follow(activation_recipe(attributes, y.rank(), context.channels), {y}) : y;
  const auto channels = [&] { return y.shape()[axis_of(y, static_cast<std::int64_t>(context.channels))].fixed(); };
  if (chosen->apply == glu && channels() % 2 != 0)
    invalid("glu needs an even number of channels, but has ", channels());
  Values operands{y};
  if (has_slopes) {
    if (!slot) unsupported(kind.name, " cannot hold the slopes of prelu; make that a layer of its own");
    operands.push_back(context.weight(*slot, {channels()}, {.value = chosen->alpha.value_or(0)}));
  }
  return context.follow(activation_recipe(attributes, y.rank(), context.channels), operands);
}

}  // namespace neurtran
