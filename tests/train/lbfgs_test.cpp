#include "train/optimizers/lbfgs.hpp"

#include <cmath>
#include <limits>

#include "support/harness.hpp"
#include "train/optimizers/line_search.hpp"
#include "train/optimizers/optimizer.hpp"

namespace neurtran::test {
namespace {

using Numbers = std::vector<double>;
using Point = std::span<const double>;

double rosenbrock(Point x, std::span<double> gradient) {
  const double valley = x[1] - x[0] * x[0];
  gradient[0] = -400 * x[0] * valley - 2 * (1 - x[0]);
  gradient[1] = 200 * valley;
  return 100 * valley * valley + (1 - x[0]) * (1 - x[0]);
}

/// Is least where each x[i] is i.
double quadratic(Point x, std::span<double> gradient) {
  double value = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto place = static_cast<double>(i);
    gradient[i] = (place + 1) * (x[i] - place);
    value += gradient[i] * (x[i] - place) / 2;
  }
  return value;
}

struct Descent {
  Descent(const Optimizer& optimizer, Numbers start) : rule(optimizer), x(std::move(start)) {}

  void run(const Lbfgs::Objective& objective, int steps = 1) {
    const Lbfgs method(rule.description().attributes);
    for (int i = 0; i < steps; ++i) {
      Numbers gradient(x.size());
      const double value = objective(x, gradient);
      method.step(x, value, gradient, rule.learning_rate(), objective, state);
      method.check(state, std::ssize(x));
    }
  }

  UpdateRule rule;
  Numbers x;
  Lbfgs::State state;
};

TEST(Lbfgs, FindsTheMinimumOfRosenbrocksValley) {
  for (const std::int64_t iterations : {1, 2, 20}) {
    Descent descent(lbfgs(1, iterations, 5), {-1.2, 1});
    descent.run(rosenbrock, static_cast<int>(100 / iterations));
    EXPECT_NEAR(descent.x[0], 1, 1e-4) << iterations;
    EXPECT_NEAR(descent.x[1], 1, 1e-4) << iterations;
  }
}

TEST(Lbfgs, FindsTheMinimumOfAQuadratic) {
  for (const char* search : {"strong_wolfe", "none"}) {
    Descent descent(lbfgs(1, 20, 100, search), Numbers(19));
    descent.run(quadratic, 3);
    for (std::size_t i = 0; i < 19; ++i) EXPECT_NEAR(descent.x[i], static_cast<double>(i), 1e-4) << search;
  }
}

TEST(Lbfgs, FindsTheMinimumAtAnyScaleOfTheLossAndOfTheUnknowns) {
  for (const double height : {1e-30, 1e-10, 1.0, 1e20}) {
    for (const double width : {1e-12, 1e-5, 1.0, 1e9}) {
      const auto stretched = [&](Point x, std::span<double> gradient) {
        const double value = rosenbrock(Numbers{x[0] / width, x[1] / width}, gradient);
        for (double& slope : gradient) slope *= height / width;
        return static_cast<double>(static_cast<float>(value)) * height;
      };
      Descent descent(lbfgs(), {-1.2 * width, width});
      descent.run(stretched, 8);
      EXPECT_NEAR(descent.x[0] / width, 1, 1e-3) << height << " " << width;
    }
  }
}

TEST(Lbfgs, FitsTargetsOfAnySize) {
  const Messages quiet;
  const Tensor x = Random(1).tensor({100, 3});
  for (const DataType type : real_types) {
    for (const double size : {1e-12, 1e-5, 1.0, 1e8}) {
      Tensor y({100, 1});
      for (std::size_t i = 0; i < 100; ++i) y.values[i] = size * std::sin(x.values[3 * i]);
      Network network({input({3}), dense(16).activation("tanh"), dense(1).init("zeros")}, {.dtype = type, .seed = 1});
      network.compile("mse", lbfgs());
      const std::vector<double> losses = network.fit(view(x), view(y), {.epochs = 6, .batch_size = 100});
      EXPECT_LT(losses.back(), 0.05 * losses[0]) << name_of(type) << " " << size;
    }
  }
}

TEST(Lbfgs, TakesAScaledGradientStepAndThenASecantStep) {
  Descent descent(lbfgs(0.5, 1, 100, "none"), {4});
  descent.run(quadratic);
  EXPECT_EQ(descent.x[0], 3.5);
  descent.run(quadratic);
  EXPECT_EQ(descent.x[0], 1.75);
}

TEST(Lbfgs, GivesTheSameBitsWhereverItsStepsEnd) {
  Descent whole(lbfgs(0.5, 12, 3, "none"), Numbers(19));
  Descent parts(lbfgs(0.5, 4, 3, "none"), Numbers(19));
  whole.run(quadratic);
  parts.run(quadratic, 3);
  EXPECT_EQ(parts.x, whole.x);
  EXPECT_EQ(parts.state, whole.state);
  EXPECT_EQ(whole.state.at("moves").size(), 3 * 19);
}

TEST(Lbfgs, ShortensAStepThatIsNotFinite) {
  for (const char* search : {"strong_wolfe", "none"}) {
    int outside = 0;
    const auto barrier = [&](Point x, std::span<double> gradient) {
      outside += x[0] <= 0 ? 1 : 0;
      gradient[0] = 100 - 1 / x[0];
      return 100 * x[0] - std::log(x[0]);
    };
    Descent descent(lbfgs(1, 20, 100, search), {0.33});
    descent.run(barrier, 5);
    EXPECT_GT(outside, 0);
    EXPECT_NEAR(descent.x[0], 0.01, 1e-6) << search;
  }
}

TEST(Lbfgs, ChangesNothingWhenItFails) {
  Descent descent(lbfgs(1, 8, 2), {-1.2, 1});
  descent.run(rosenbrock);
  const Descent before = descent;
  int calls = 0;
  const auto spoiled = [&](Point x, std::span<double> gradient) { return ++calls > 4 ? nan : rosenbrock(x, gradient); };
  EXPECT_TRUE(fails([&] { descent.run(spoiled); }, Status::not_finite, {"L-BFGS"}));
  EXPECT_EQ(descent.x, before.x);
  EXPECT_EQ(descent.state, before.state);
}

TEST(Lbfgs, RefusesAStateThatDoesNotSuit) {
  const Lbfgs method(lbfgs(1, 1, 2).attributes);
  const Numbers two(2, 1);
  const std::vector<std::pair<Lbfgs::State, std::string>> cases{
      {{{"other", two}}, "'other'"},
      {{{"last_move", two}}, "differ in length"},
      {{{"moves", two}, {"gradient_changes", Numbers(4)}}, "differ in length"},
      {{{"moves", Numbers(3)}, {"gradient_changes", Numbers(3)}}, "2 parameters"},
      {{{"moves", Numbers(6)}, {"gradient_changes", Numbers(6)}}, "6 numbers"},
      {{{"last_move", Numbers(4)}, {"last_gradient", Numbers(4)}}, "4 numbers"},
      {{{"last_move", two}, {"last_gradient", {1, nan}}}, "not finite"}};
  for (const auto& each : cases)
    EXPECT_TRUE(fails([&] { method.check(each.first, 2); }, Status::invalid_argument, {each.second}));
}

TEST(LineSearch, MeetsTheStrongWolfeConditionsFromAnyFirstLength) {
  const Line line = [](double t) { return LinePoint{t, (std::pow(t, 4) / 4 - t) / 2, (std::pow(t, 3) - 1) / 2, {}}; };
  const LinePoint start{0, 0, -0.5, {}};
  for (const double first : {1e-6, 1e-3, 0.1, 10.0, 1e3, 1e6}) {
    const LinePoint found = strong_wolfe(line, start, first, {50, 1e-12, false}).point;
    EXPECT_LE(found.value, -0.5e-4 * found.length) << first;
    EXPECT_LE(std::abs(found.slope), 0.45) << first;
  }
}

}  // namespace
}  // namespace neurtran::test
