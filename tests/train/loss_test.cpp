// The losses and the metrics.
#include "train/loss.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"
#include "support/graphs.hpp"
#include "train/metrics.hpp"
#include "transform/differentiate.hpp"

namespace neurtran::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Value sigmoid(Value x) { return ops::apply(Function::sigmoid, x); }
Value softmax(Value x) { return ops::softmax(x, 1); }
Value log_softmax(Value x) { return ops::softmax(x, 1, true); }

/// A loss of `head(x)`, with the channels on axis 1.
struct Trial {
  std::string_view loss;
  Value (*head)(Value) = [](Value x) { return x; };
  DataType type = DataType::float64;
  double delta = 1;
};

struct Outcome {
  Tensor terms;
  Tensor gradient;
  std::optional<std::size_t> class_axis;
  double threshold;
};

Outcome outcome(const Trial& trial, const Tensor& x, const Tensor& target) {
  Builder builder;
  const Value input = builder.input({trial.type, shape_of(x.shape)});
  const Value output = trial.head(input);
  const Value wanted = builder.input(output.tensor_type());
  const LossTerms loss = find_loss(trial.loss).build({output, wanted, 1, trial.delta});
  const Value gradient = pull_back({loss.terms}, {input}, {ops::zeros_like(output) + 1})[0];
  const Tensors results = run(builder.finish({input, wanted}, {loss.terms, gradient}), {x, target}, 1);
  return {results[0], results[1], loss.class_axis, loss.threshold};
}

Tensor row(const std::vector<double>& values) { return {{1, std::ssize(values)}, values}; }

void expect_outcome(const Trial& trial, const std::vector<double>& x, const std::vector<double>& target,
                    const std::vector<double>& terms, const std::vector<double>& gradient) {
  const Outcome found = outcome(trial, row(x), row(target));
  EXPECT_TRUE(is_close(found.terms, row(terms), tolerance(trial.type))) << trial.loss;
  EXPECT_TRUE(is_close(found.gradient, row(gradient), tolerance(trial.type))) << trial.loss;
}

TEST(Loss, OfErrorsFollowsItsFormulaAlsoAtKinks) {
  const std::vector<double> x{-4, -1, 1, 1.5, 3};
  const std::vector<double> ones(5, 1);
  expect_outcome({"mse"}, x, ones, {25, 4, 0, 0.25, 4}, {-10, -4, 0, 1, 4});
  expect_outcome({" MAE "}, x, ones, {5, 2, 0, 0.5, 2}, {-1, -1, 0, 1, 1});
  expect_outcome({.loss = "huber", .delta = 2}, x, ones, {8, 2, 0, 0.125, 2}, {-2, -2, 0, 0.5, 2});
  expect_outcome({"huber", Trial().head, DataType::float32}, {1e30, 0.5}, {0, 0}, {1e30, 0.125}, {1, 0.5});
}

TEST(Loss, OfProbabilitiesFollowsItsFormula) {
  const double odds = std::log(3.0);
  const double quarter = std::log(0.25);
  const double rest = std::log(0.75);
  for (const Trial& trial : {Trial{"binary_cross_entropy"}, Trial{"binary_cross_entropy", sigmoid}}) {
    expect_outcome(trial, {odds, odds, odds, 0}, {1, 0, 0.5, 1},
                   {-rest, -quarter, -(rest + quarter) / 2, std::numbers::ln2}, {-0.25, 0.75, 0.25, -0.5});
  }
  for (const Trial& trial : {Trial{"cross_entropy"}, Trial{"categorical_cross_entropy", softmax}, Trial{"nll", softmax},
                             Trial{"nll", log_softmax}}) {
    expect_outcome(trial, {0, odds}, {1, 0}, {-quarter, 0}, {-0.75, 0.75});
  }
  expect_outcome({"nll"}, {-1, -3}, {0.25, 0.75}, {0.25, 2.25}, {-0.25, -0.75});
}

TEST(Loss, HasTheGradientOfFiniteDifferences) {
  Random random(1);
  const Tensor x = random.tensor({2, 3, 4}, -3, 3);
  const Tensor target = random.tensor(x.shape, 0, 1);
  const Tensor direction = random.tensor(x.shape);
  const Tensor ones = reference::map(x, [](double) { return 1; });
  for (const Trial& trial :
       {Trial{"mse"}, Trial{"mae"}, Trial{"huber"}, Trial{"binary_cross_entropy"},
        Trial{"binary_cross_entropy", sigmoid}, Trial{"cross_entropy"}, Trial{"nll"}, Trial{"nll", softmax}}) {
    const auto at = [&](double step) {
      const Tensor moved = reference::zip(x, direction, [&](double a, double b) { return a + step * b; });
      return dot(outcome(trial, moved, target).terms, ones);
    };
    EXPECT_NEAR(dot(outcome(trial, x, target).gradient, direction), (at(1e-6) - at(-1e-6)) / 2e-6, 1e-7) << trial.loss;
  }
}

TEST(Loss, TakesLogitsOfAnySize) {
  for (const DataType type : real_types) {
    for (const auto head : {Trial().head, sigmoid}) {
      const Trial trial{"binary_cross_entropy", head, type};
      expect_outcome(trial, {1e30, -1e30, 1e30, -1e30}, {0, 1, 1, 0}, {1e30, 1e30, 0, 0}, {1, -1, 0, 0});
      expect_outcome(trial, {infinity, -infinity}, {1, 0}, {0, 0}, {0, 0});
      const double tiny = std::exp(-50.0);
      expect_outcome(trial, {50, -50}, {1, 0}, {tiny, tiny}, {-tiny, tiny});
    }
    expect_outcome({"nll", softmax, type}, {1000, -1000}, {0, 1}, {0, 2000}, {1, -1});
    expect_outcome({"nll", Trial().head, type}, {-infinity, -2}, {0, 1}, {0, 2}, {0, -1});
    expect_outcome({"cross_entropy", Trial().head, type}, {-infinity, 7}, {0, 1}, {0, 0}, {0, 0});
  }
}

TEST(Loss, PassesANaNOn) {
  for (const char* name : {"mse", "mae", "huber", "binary_cross_entropy", "cross_entropy", "nll"}) {
    EXPECT_TRUE(std::isnan(outcome({name}, row({nan, 0}), row({1, 0})).terms.values[0])) << name;
    EXPECT_TRUE(std::isnan(outcome({name}, row({0, 0}), row({nan, 0})).terms.values[0])) << name;
  }
}

TEST(Loss, FindsAFinalSigmoidBehindMoves) {
  const auto moved = [](Value x) { return ops::reshape(ops::permute(sigmoid(x), {1, 0}), {1, 6}); };
  const Tensor x({2, 3}, {100, 200, 300, 400, 500, 600});
  const Outcome found = outcome({"binary_cross_entropy", moved}, x, Tensor({1, 6}));
  EXPECT_TRUE(is_close(found.terms, row({100, 400, 200, 500, 300, 600}), 1e-15));
  EXPECT_EQ(found.threshold, 0.5);
  EXPECT_FALSE(found.class_axis);
  EXPECT_EQ(outcome({"binary_cross_entropy"}, x, x).threshold, 0);
  EXPECT_EQ(
      outcome({"nll", [](Value v) { return ops::softmax(v, 2); }}, Tensor({1, 2, 3}), Tensor({1, 2, 3})).class_axis, 2);
}

TEST(Loss, RefusesWhatMakesNoSense) {
  const Tensor x = row({1, 2});
  for (const double delta : {0.0, -1.0, infinity, nan})
    EXPECT_TRUE(fails([&] { outcome({.loss = "huber", .delta = delta}, x, x); }, bad_argument, {"huber_delta"}));
  EXPECT_TRUE(fails([&] { outcome({"binary_cross_entropy", softmax}, x, x); }, bad_argument, {"softmax"}));
  EXPECT_TRUE(fails([&] { outcome({"nll"}, row({1}), row({1})); }, bad_argument, {"nll", "2 classes"}));
  EXPECT_TRUE(fails([] { find_loss("hinge"); }, Status::unsupported, {"'hinge'", "huber"}));
  EXPECT_TRUE(fails([] { find_metric("f1"); }, Status::unsupported, {"'f1'", "accuracy"}));
}

struct Scored {
  Tensor output;
  Tensor target;
  std::optional<std::size_t> class_axis;
  double threshold = 0.5;
  DataType type = float64;
};

Tensor scores(std::string_view name, const Scored& given) {
  Builder builder;
  const TensorType type{given.type, shape_of(given.output.shape)};
  const Values x{builder.input(type), builder.input(type)};
  const Value found = find_metric(name).scores({x[0], x[1], given.class_axis, given.threshold, float64});
  return run(builder.finish(x, {found}), {given.output, given.target}, 1)[0];
}

TEST(Metric, ScoresEachElement) {
  for (const DataType type : real_types) {
    Scored given{row({1, -2, 0x1p100, 0.25}), row({0, 0, 0, 1}), std::nullopt, 0.5, type};
    EXPECT_EQ(scores("mse", given).values, (std::vector<double>{1, 4, 0x1p200, 0.5625}));
    EXPECT_EQ(scores("mae", given).values, (std::vector<double>{1, 2, 0x1p100, 0.75}));
    given.output.values[2] = nan;
    EXPECT_EQ(scores("accuracy", given).values, (std::vector<double>{0, 1, 0, 0}));
    given.threshold = 0;
    EXPECT_EQ(scores("accuracy", given).values, (std::vector<double>{0, 1, 0, 1}));
  }
  EXPECT_EQ(find_metric("rmse").finish(6.25), 2.5);
}

TEST(Metric, ComparesTheFirstOfTheLargestAlongTheClasses) {
  const Tensor output({2, 3, 2}, {5, 0, 5, 1, 1, 2, 0, 3, 4, 3, 1, 0});  // Chooses 0, 2, 1 and 0.
  const Tensor target({2, 3, 2}, {1, 0, 0, 1, 0, 0, 0, 0, 1, 1, 0, 0});  // Has 0, 1, 1 and 1.
  EXPECT_EQ(scores("accuracy", {output, target, 1}).values, (std::vector<double>{1, 0, 1, 0}));
  EXPECT_TRUE(
      is_close(scores("mae", {output, target, 1}), Tensor({2, 2}, {10 / 3.0, 2 / 3.0, 4 / 3.0, 5 / 3.0}), 1e-15));
}

}  // namespace
}  // namespace neurtran::test
