// The update rules and the schedules.
#include "train/optimizers/optimizer.hpp"

#include <cmath>
#include <limits>

#include "support/graphs.hpp"
#include "train/optimizers/schedule.hpp"

namespace neurtran::test {
namespace {

using Numbers = std::vector<double>;

struct Updated {
  double weight;
  std::size_t passes;
};

/// A weight of 1 after an update for each gradient. It and its slots are overwritten, as in training.
Updated updated(const Optimizer& optimizer, const Numbers& gradients) {
  constexpr std::int64_t size = 37;
  const UpdateRule rule(optimizer);
  Builder builder;
  Values inputs;
  Ports ports;
  const auto add = [&](std::size_t argument, const Shape& shape, std::size_t count) {
    Values added;
    for (std::int64_t offset = 0; added.size() < count; offset += product(shape).fixed() * 8) {
      added.push_back(inputs.emplace_back(builder.input({DataType::float64, shape})));
      ports.inputs.push_back({argument, offset});
    }
    return added;
  };
  const Values state = add(0, {size}, 1 + rule.slots().size());
  ports.outputs = ports.inputs;
  const Value gradient = add(1, {size}, 1)[0];
  const Values scalars = add(2, {}, rule.scalars(1, 0).size());
  const Values outputs = rule.update(state[0], gradient, {state.begin() + 1, state.end()}, scalars);
  const Executable update(builder.finish(inputs, outputs), ports);

  Numbers values(size, 1);
  values.resize(size * state.size());
  Memory workspace;
  std::int64_t step = 0;
  for (const double slope : gradients) {
    Numbers slopes(size, slope);
    auto numbers = rule.scalars(++step, rule.learning_rate());
    update.run(std::array<void*, 3>{values.data(), slopes.data(), numbers.data()}, 0, 0, workspace);
  }
  return {values[size - 1], update.plan().step_count(Plan::main)};
}

TEST(UpdateRule, FollowsItsFormulaInOnePass) {
  // After the gradients 3 and 4, with halves kept, the mean squares are 4.5 and 10.25.
  const double first = 3 / (std::sqrt(4.5) + 1);
  const double second = 4 / (std::sqrt(10.25) + 1);
  const double adam_second = (2.75 / 0.75) / (std::sqrt((0.75 * 2.25 + 4) / (1 - 0.75 * 0.75)) + 1);
  const std::vector<std::pair<Optimizer, double>> cases{
      {sgd(0.1), 1 - 0.3 - 0.4},
      {sgd(0.1, 0.5), 1 - 0.3 - 0.55},
      {sgd(0.1, 0.5, true), 1 - 0.45 - 0.675},
      {adam(0.1, 0.5, 0.75, 1), 1 - 0.075 - 0.1 * adam_second},
      {adamw(0.1, 0.5, 0.75, 1, 2), (0.8 - 0.075) * 0.8 - 0.1 * adam_second},
      {rmsprop(0.1, 0.5, 1), 1 - 0.1 * (first + second)},
      {rmsprop(0.1, 0.5, 1, 0.25), 1 - 0.1 * (1.25 * first + second)},
      {adagrad(0.1, 1), 1 - 0.3 / 4 - 0.4 / 6}};
  for (const auto& [optimizer, expected] : cases) {
    const Updated found = updated(optimizer, {3, 4});
    EXPECT_NEAR(found.weight, expected, 1e-15) << optimizer.name;
    EXPECT_EQ(found.passes, 1) << optimizer.name;
  }
}

TEST(UpdateRule, LeavesAWeightWithoutAGradientAlone) {
  for (const Optimizer& optimizer : {sgd(1, 0.9, true), adam(), rmsprop(), adagrad()})
    EXPECT_EQ(updated(optimizer, {0, 0}).weight, 1) << optimizer.name;
}

TEST(UpdateRule, HasTheDefaultsOfThePublicFunctions) {
  const Messages messages;
  for (const Optimizer& optimizer : {sgd(), adam(), adamw(), rmsprop(), adagrad(), lbfgs()}) {
    EXPECT_EQ(UpdateRule({optimizer.name}).description().attributes, optimizer.attributes) << optimizer.name;
    EXPECT_EQ(UpdateRule(optimizer).description().attributes, optimizer.attributes) << optimizer.name;
  }
  EXPECT_TRUE(messages.warnings.empty());
}

TEST(UpdateRule, RefusesBadSettings) {
  const std::vector<std::pair<Optimizer, std::string>> cases{
      {sgd(0.1, 0, true), "nesterov needs a momentum"},
      {adamw(0.1, 0.9, 0.9, 1e-8, -1), "adamw: weight_decay must be at least 0"},
      {rmsprop(0.1, 1), "alpha must be below 1"},
      {adagrad(0.1, 0), "epsilon"},
      {adagrad(std::numeric_limits<double>::quiet_NaN()), "learning_rate must be finite"},
      {lbfgs(1, 0), "iterations"},
      {lbfgs(1, 1, 0), "history"},
      {{"lbfgs", {{"history", 2.5}}}, "whole numbers"}};
  for (const auto& each : cases)
    EXPECT_TRUE(fails([&] { UpdateRule{each.first}; }, Status::invalid_argument, {each.second}));
  EXPECT_TRUE(fails([] { UpdateRule{lbfgs(1, 1, 1, "armijo")}; }, Status::unsupported, {"'armijo'", "strong_wolfe"}));
  EXPECT_TRUE(fails([] { UpdateRule({"lion"}); }, Status::unsupported, {"'lion'", "rmsprop"}));
}

/// From a rate of 8. Each update has the next of the `losses`, and each `epoch` of them ends with the last one's.
void expect_rates(const Schedule& given, const Numbers& expected, const Numbers& losses = {}, std::size_t epoch = 1) {
  const RateSchedule schedule(RateSchedule(given).description());
  RateSchedule::State state;
  for (std::size_t t = 0; t < expected.size(); ++t) {
    const auto steps = static_cast<std::int64_t>(t);
    EXPECT_NEAR(schedule.rate(8, steps, state), expected[t], 1e-14) << given.name << " at " << t;
    const double loss = t < losses.size() ? losses[t] : 1;
    schedule.note_step(steps + 1, loss, state);
    if ((t + 1) % epoch == 0) schedule.note_epoch(loss, state);
  }
}

TEST(RateSchedule, FollowsItsFormula) {
  const double root = std::sqrt(0.5);
  expect_rates({" Constant "}, {8, 8, 8});
  expect_rates(rate_schedule("step", {.steps = 2, .factor = 0.5}), {8, 8, 4, 4, 2});
  expect_rates(rate_schedule("exponential", {.steps = 2, .factor = 0.5}), {8, 8 * root, 4, 4 * root});
  expect_rates(rate_schedule("inverse", {.steps = 2, .factor = 2}), {8, 4, 8.0 / 3, 2});
  expect_rates(rate_schedule("cosine", {.steps = 3, .minimum = 4}), {8, 7, 5, 4, 4, 4});
  expect_rates(rate_schedule("warmup", {.steps = 4}), {2, 4, 6, 8, 8});
  expect_rates(rate_schedule("warmup", {.warmup = 4}), {2, 4, 6, 8, 8});
}

TEST(RateSchedule, StartsAfterItsWarmUpAndStopsAtItsMinimum) {
  expect_rates(rate_schedule("exponential", {.factor = 0.5, .minimum = 3, .warmup = 4}), {2, 4, 6, 8, 8, 4, 3, 3});
  expect_rates(rate_schedule("cosine", {.steps = 2, .minimum = 9}), {8, 8, 8});
}

TEST(RateSchedule, CutsTheRateOnAPlateau) {
  const Schedule patient = rate_schedule("plateau", {.factor = 0.5, .minimum = 1.5, .patience = 1, .threshold = 0.1});
  expect_rates(patient, {8, 8, 8, 4, 4, 4, 4, 2, 2, 1.5}, {10, 9.5, 9.1, 9.2, 8, 8, 8, 8, 8});
  expect_rates(patient, {8, 8, 8, 4, 4, 4}, {-10, -10.5, -10.9, -12, -14});
  expect_rates(patient, {8, 8, 8, 8, 8, 8, 4}, {}, 2);
  expect_rates(rate_schedule("plateau", {.factor = 0.5, .warmup = 4, .patience = 0}), {2, 4, 6, 8, 8, 4});

  // The means are 5, 4, 4 and 3, and epochs do not count.
  expect_rates(rate_schedule("plateau", {.steps = 2, .factor = 0.5, .warmup = 1, .patience = 0}),
               {8, 8, 8, 8, 8, 8, 8, 4, 4, 4}, {0, 1, 9, 2, 6, 7, 1, 3, 3});
}

TEST(RateSchedule, RefusesBadSettings) {
  const std::vector<std::pair<Schedule, std::string>> cases{
      {{"cosine"}, "schedule cosine: the attribute steps is missing"},
      {{"exponential"}, "factor is missing"},
      {rate_schedule("step", {.steps = 0}), "steps must be at least 1"},
      {rate_schedule("step", {.steps = 1, .factor = 2}), "factor must be at most 1"},
      {rate_schedule("plateau", {.factor = 1}), "factor must be below 1"},
      {rate_schedule("plateau", {.patience = -1}), "patience"},
      {rate_schedule("constant", {.minimum = -1}), "minimum"},
      {rate_schedule("warmup", {.steps = 2, .warmup = 3}), "2 and 3"}};
  for (const auto& each : cases)
    EXPECT_TRUE(fails([&] { RateSchedule{each.first}; }, Status::invalid_argument, {each.second}));
  EXPECT_TRUE(fails([] { RateSchedule({"cyclic"}); }, Status::unsupported, {"'cyclic'", "plateau"}));
  EXPECT_TRUE(fails([] { RateSchedule{rate_schedule("cosine", {.steps = 2, .patience = 3})}; },
                    Status::invalid_argument, {"'patience' is unknown"}));
}

}  // namespace
}  // namespace neurtran::test
