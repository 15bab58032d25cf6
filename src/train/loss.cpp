#include "train/loss.hpp"

#include <array>
#include <cmath>
#include <numbers>

#include "base/attributes.hpp"
#include "nn/formula/formula.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"

namespace neurtran {
namespace {

LossTerms mean_squared_error(const LossOperands& given) {
  const Value error = given.output - given.target;
  return {error * error, std::nullopt};
}

LossTerms mean_absolute_error(const LossOperands& given) {
  return {ops::apply(Function::abs, given.output - given.target), std::nullopt};
}

LossTerms huber(const LossOperands& given) {
  const double delta = given.huber_delta;
  if (!std::isfinite(delta) || delta <= 0) invalid("huber_delta must be finite and above 0, but is ", delta);
  const Value size = ops::apply(Function::abs, given.output - given.target);
  const Value slope = ops::apply(Function::minimum, size, ops::constant(size.builder(), size.type(), delta));
  return {slope * (size - 0.5 * slope), std::nullopt};
}

Value half_of(Value output, std::size_t channels, std::int64_t which) {
  const std::int64_t count = output.rank() < 2 ? 1 : output.shape()[channels].fixed();
  if (count % 2 != 0)
    invalid(
        "this loss needs a mean and then the logarithm of a standard deviation for each channel of the target, but the "
        "output has the shape ",
        output.shape());
  return ops::slice(output, channels, {which * count / 2, (which + 1) * count / 2});
}

/// The error of the mean in standard deviations, and the logarithm of those.
std::pair<Value, Value> standard_score(const LossOperands& given) {
  const Value log_spread = half_of(given.output, given.channels, 1);
  return {(given.target - half_of(given.output, given.channels, 0)) * ops::apply(Function::exp, -log_spread),
          log_spread};
}

LossTerms gaussian_likelihood(const LossOperands& given) {
  const auto [score, log_spread] = standard_score(given);
  return {0.5 * score * score + log_spread + 0.5 * std::log(2 * std::numbers::pi), std::nullopt};
}

/// The continuous ranked probability score of a normal distribution, in its closed form.
LossTerms gaussian_crps(const LossOperands& given) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const auto [score, log_spread] = standard_score(given);
  const Value density = ops::apply(Function::exp, -0.5 * score * score);
  return {ops::apply(Function::exp, log_spread) *
              (score * ops::apply(Function::erf, score / sqrt2) + sqrt2 * inv_sqrtpi * density - inv_sqrtpi),
          std::nullopt};
}

/// The product, in which a probability of zero outweighs an infinity.
Value expected(Value probability, Value cost) { return probability * ops::apply(Function::keep, cost, probability); }

/// The logits of an output that is a sigmoid, or nothing. It looks through moves of the elements.
Value through_sigmoid(Value output) {
  if (made_by<ops::Softmax>(output) != nullptr)
    invalid("binary_cross_entropy takes logits or a sigmoid, but the output is a softmax; use cross_entropy");
  if (const auto* last = made_by<ops::Elementwise>(output))
    return last->function == Function::sigmoid ? output.operand() : Value();
  const auto* permute = made_by<ops::Permute>(output);
  if (permute == nullptr && made_by<ops::Reshape>(output) == nullptr) return {};
  const Value before = through_sigmoid(output.operand());
  if (!before) return {};
  return permute != nullptr ? ops::permute(before, permute->order) : ops::reshape(before, output.shape());
}

LossTerms binary_cross_entropy(const LossOperands& given) {
  const Value hidden = through_sigmoid(given.output);
  const Value logits = hidden ? hidden : given.output;
  // Neither part is negative, so nothing cancels, however sure the network is.
  const Value if_yes = expected(given.target, ops::apply(Function::softplus, -logits));
  const Value if_no = expected(1 - given.target, ops::apply(Function::softplus, logits));
  return {if_yes + if_no, std::nullopt, hidden ? 0.5 : 0};
}

struct LogProbabilities {
  Value value;
  std::size_t axis;
};

/// The logarithm of an output that is a softmax, computed from the logits. It looks through moves of the elements.
std::optional<LogProbabilities> through_softmax(Value output) {
  if (const auto* softmax = made_by<ops::Softmax>(output))
    return {{ops::softmax(output.operand(), softmax->axis, true), softmax->axis}};
  const auto* permute = made_by<ops::Permute>(output);
  if (permute == nullptr && made_by<ops::Reshape>(output) == nullptr) return std::nullopt;
  const auto before = through_softmax(output.operand());
  if (!before) return std::nullopt;
  if (permute != nullptr)
    return {{ops::permute(before->value, permute->order), ops::inverse(permute->order)[before->axis]}};
  const Shape& old = before->value.shape();
  for (std::size_t axis = 1; axis < output.rank(); ++axis) {
    if (output.shape()[axis] == old[before->axis] && product(output.shape(), axis) == product(old, before->axis)) {
      return {{ops::reshape(before->value, output.shape()), axis}};
    }
  }
  unsupported("the loss needs the classes of the final softmax on one axis, but ", old, " is reshaped to ",
              output.shape());
}

LossTerms categorical(std::string_view name, const LossOperands& given, bool takes_logits) {
  const auto [output, target, channels, delta] = given;
  if (output.rank() < 2) invalid(name, " needs an axis of classes, but the output has the shape ", output.shape());
  const auto [log_probabilities, axis] = through_softmax(output).value_or(
      LogProbabilities{takes_logits ? ops::softmax(output, channels, true) : output, channels});
  const std::int64_t classes = output.shape()[axis].fixed();
  if (classes < 2) invalid(name, " needs at least 2 classes, but the output has the shape ", output.shape());
  return {-expected(target, log_probabilities), axis};
}

LossTerms cross_entropy(const LossOperands& given) { return categorical("cross_entropy", given, true); }
LossTerms negative_log_likelihood(const LossOperands& given) { return categorical("nll", given, false); }

LossTerms from_formula(const Formula& formula, const LossOperands& given) {
  const Value terms = formula.evaluate({given.output, given.target}, Layout::channels_first, given.channels);
  return {ops::broadcast_to(terms, given.output.shape()), std::nullopt};
}

struct NamedLoss {
  std::string_view name;
  LossTerms (*build)(const LossOperands&);
  bool takes_probabilities = false;
  bool has_spread = false;
  int degree = 0;
};

constexpr std::array<NamedLoss, 9> named_losses{{{"mse", mean_squared_error, false, false, 2},
                                                 {"mae", mean_absolute_error, false, false, 1},
                                                 {"huber", huber, false, false, 2},
                                                 {"gaussian_nll", gaussian_likelihood, false, true},
                                                 {"crps", gaussian_crps, false, true, 1},
                                                 {"binary_cross_entropy", binary_cross_entropy, true},
                                                 {"cross_entropy", cross_entropy},
                                                 {"categorical_cross_entropy", cross_entropy},
                                                 {"nll", negative_log_likelihood}}};

}  // namespace

Value LossKind::estimate(Value output, std::size_t channels) const {
  return has_spread ? half_of(output, channels, 0) : output;
}

LossKind find_loss(std::string_view name) {
  if (is_formula(name) || is_one_of(name, {"y"})) {
    const Formula formula(name, {"y", "target"});
    if (!formula.parameters().empty() || formula.has_derivatives())
      unsupported("a loss with parameters or derivatives must be an output of the network");
    return {std::string(name), std::bind_front(from_formula, formula)};
  }
  for (const NamedLoss& loss : named_losses) {
    if (is_one_of(name, {loss.name}))
      return {std::string(loss.name), loss.build, loss.takes_probabilities, loss.has_spread, loss.degree};
  }
  unsupported("the loss must be one of ", names_in(named_losses), " or a formula, but is ", Quoted{name});
}

}  // namespace neurtran
