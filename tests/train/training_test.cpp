#include <cmath>
#include <limits>

#include "support/harness.hpp"
#include "train/fit.hpp"

namespace neurtran::test {
namespace {

Tensor as_tensor(const ConstView& vector) {
  Tensor values({vector.size()});
  copy(vector, view(values));
  return values;
}

double loss_of(Trainer& trainer, Model& model, const Tensor& x, const ConstView& y) {
  DataRecord record;
  return compute_gradients({model, trainer, {}, record}, {{{view(x)}}, {{y}}});
}

/// The loss of the network's predictions, from its definition. Cross-entropy takes the classes on axis 1.
double plain_loss(const Model& model, const std::string& loss, const Tensor& x, const Tensor& target) {
  Tensor y(target.shape);
  model.predict(std::array<ConstView, 1>{view(x)}, std::array{view(y)});
  const auto size = static_cast<double>(y.values.size());
  if (loss == "cross_entropy")
    return -reference::dot(target, reference::softmax(y, 1, true)) * static_cast<double>(y.shape[1]) / size;
  const Tensor error = reference::zip(y, target, std::minus<>());
  return reference::dot(error, error) / size;
}

void check_gradient(const std::vector<Layer>& layers, const std::string& loss) {
  SCOPED_TRACE(loss);
  Model model(layers, DataType::float64, 1);
  Trainer trainer(model, loss, sgd());
  Random random(16);
  const auto batch_of = [&](const Extents& sample) {
    Index shape{5};
    for (const std::int64_t extent : sample) shape.push_back(extent);
    return random.tensor(shape);
  };
  const Tensor x = batch_of(model.architecture().base->inputs[0].extents);
  const Tensor target = reference::softmax(batch_of(model.architecture().base->outputs[0].extents), 1, false);
  Tensor parameters = random.tensor({model.parameters().size()}, -0.4, 0.4);
  copy(view(parameters), model.change_parameters());
  EXPECT_NEAR(loss_of(trainer, model, x, view(target)), plain_loss(model, loss, x, target), 1e-13);

  const Tensor gradient = as_tensor(trainer.gradient());
  for (const Weight& weight : model.architecture().weights) {
    for (int trial = 0; trial < 8; ++trial) {
      const auto index =
          static_cast<std::size_t>(weight.offset + random.between(0, checked_product(span_of(weight.extents)) - 1));
      constexpr double step = 1e-6;
      const auto at = [&](double distance) {
        Tensor moved = parameters;
        moved.values[index] += distance;
        copy(view(moved), model.change_parameters());
        return plain_loss(model, loss, x, target);
      };
      EXPECT_NEAR(gradient.values[index], (at(step) - at(-step)) / (2 * step), 2e-9)
          << "layer " << weight.layer << " " << weight.name;
    }
  }
}

TEST(Gradient, OfWholeNetworksMatchesFiniteDifferences) {
  const std::vector<std::vector<Layer>> networks{
      {input({6}), dense(19).activation("tanh"), dense(7).activation("relu").use_bias(false), dense(3)},
      small_cnn(),
      {input({17, 2}).layout("nhwc"), conv1d(5, 3).stride(2).padding("same"), maxpool1d(2), activation("sigmoid"),
       flatten(), dense(4)},
      {input({2, 5, 6, 7}), conv3d(4, 2).dilation({1, 2, 1}).activation("tanh"), avgpool3d(2).ceil_mode(),
       conv3d(3, 1)},
      {input({4}), dense(4).activation("tanh"), dense(4), Layer{"Add"}.set("inputs", Index{1, 2}),
       activation("softmax"), dense(2)},
  };
  for (const auto& layers : networks) {
    for (const char* loss : {"mse", "cross_entropy"}) check_gradient(layers, loss);
  }
}

TEST(CrossEntropy, FusesWithAFinalSoftmaxAndTakesLabelsOrProbabilities) {
  Random random(17);
  const Tensor x = random.tensor({2, 3, 2}, -300, 300);  // The softmax itself underflows.
  const Index labels{0, 3, 2, 1};
  const Tensor one_hot({2, 4, 2}, {1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 0});
  Model logits({input({3, 2}), conv1d(4, 1)}, DataType::float32, 1);
  const double expected = plain_loss(logits, "cross_entropy", x, one_hot);
  Trainer plain(logits, "cross_entropy", sgd());
  EXPECT_NEAR(loss_of(plain, logits, x, view(one_hot)), expected, 1e-6 * expected);
  for (const char* last : {"linear", "softmax", "log_softmax"}) {
    Model model({input({3, 2}), conv1d(4, 1).activation(last)}, DataType::float32, 1);
    Trainer trainer(model, "cross_entropy", sgd());
    EXPECT_NEAR(loss_of(trainer, model, x, {labels.data(), {2, 2}}), expected, 1e-6 * expected) << last;
    EXPECT_TRUE(has_same_bits(as_tensor(trainer.gradient()), as_tensor(plain.gradient()))) << last;
  }
}

/// Follows five updates with `rule`, which gets the step, a parameter's gradient and its two numbers of state.
void check_updates(const Optimizer& optimizer, const std::function<double(int, double, double&, double&)>& rule) {
  Model model({input({30}), dense(21)}, DataType::float64, 1);
  Trainer trainer(model, "mse", optimizer);
  Random random(18);
  Tensor expected = as_tensor(model.parameters());
  std::vector<double> first(expected.values.size());
  std::vector<double> second(first.size());
  for (int step = 1; step <= 5; ++step) {
    const Tensor x = random.tensor({4, 30});
    const Tensor y = random.tensor({4, 21});
    DataRecord record;
    train_step({model, trainer, {}, record}, {{{view(x)}}, {{view(y)}}}, {});
    const Tensor gradient = as_tensor(trainer.gradient());
    for (std::size_t i = 0; i < first.size(); ++i)
      expected.values[i] -= rule(step, gradient.values[i], first[i], second[i]);
    EXPECT_TRUE(is_close(as_tensor(model.parameters()), expected, 1e-14)) << "step " << step;
  }
}

TEST(Optimizers, FollowTheirFormulas) {
  check_updates(sgd(0.1), [](int, double g, double&, double&) { return 0.1 * g; });
  check_updates(sgd(0.1, 0.8),
                [](int, double g, double& velocity, double&) { return 0.1 * (velocity = 0.8 * velocity + g); });
  check_updates(adam(0.01, 0.7, 0.95, 1e-3), [](int step, double g, double& m, double& v) {
    m = 0.7 * m + 0.3 * g;
    v = 0.95 * v + 0.05 * g * g;
    return 0.01 * (m / (1 - std::pow(0.7, step))) / (std::sqrt(v / (1 - std::pow(0.95, step))) + 1e-3);
  });
}

class Fit : public testing::Test {
 protected:
  Fit() { network.compile("cross_entropy", adam(0.05)); }

  Messages quiet;
  Network network{{input({2}), dense(8).activation("tanh"), dense(2)}};
  Tensor x{{4, 2}, {0, 0, 0, 1, 1, 0, 1, 1}};
  Index labels{0, 1, 1, 0};
};

TEST_F(Fit, LearnsExclusiveOr) {
  const std::vector<double> losses = network.fit(view(x), {labels.data(), {4}}, {.epochs = 400, .batch_size = 3});
  ASSERT_EQ(losses.size(), 400);
  EXPECT_LT(losses.back(), 0.01);
  const Tensor y = predict(network, x);
  for (std::size_t i = 0; i < 4; ++i) EXPECT_EQ(y.values[2 * i + 1] > y.values[2 * i], labels[i] == 1);
}

TEST_F(Fit, WithoutShufflingIsTheStepsOnItsBatches) {
  Network by_hand = network;
  const double loss = network.fit(view(x), {labels.data(), {4}}, {.batch_size = 3, .shuffle = false})[0];
  const double first = by_hand.train_step({x.values.data(), {3, 2}}, {labels.data(), {3}});
  const double second = by_hand.train_step({&x.values[6], {2}}, {&labels[3], Index{}});
  EXPECT_DOUBLE_EQ(loss, (3 * first + second) / 4);
  EXPECT_TRUE(has_same_bits(predict(network, x), predict(by_hand, x)));
}

TEST_F(Fit, ShufflesButVisitsEachSampleOnce) {
  Network ordered = network;
  Network frozen = network;
  frozen.compile("cross_entropy", sgd(0));
  const double whole = frozen.train_step(view(x), {labels.data(), {4}});
  for (const double loss : frozen.fit(view(x), {labels.data(), {4}}, {.epochs = 5, .batch_size = 1}))
    EXPECT_NEAR(loss, whole, 1e-6);
  network.fit(view(x), {labels.data(), {4}}, {.epochs = 5, .batch_size = 1});
  ordered.fit(view(x), {labels.data(), {4}}, {.epochs = 5, .batch_size = 1, .shuffle = false});
  EXPECT_FALSE(has_same_bits(predict(network, x), predict(ordered, x)));
}

TEST_F(Fit, RefusesBadInputAndChangesNothing) {
  Network untouched = network;
  const Index stray{0, 1, 1, 2};
  Tensor with_nan = x;
  with_nan.values[5] = std::numeric_limits<double>::quiet_NaN();
  EXPECT_TRUE(fails([&] { network.fit(view(x), {stray.data(), {4}}, {.batch_size = 1}); }, bad_argument,
                    {"from 0 to 1", "sample 3 has the label 2"}));
  EXPECT_TRUE(fails([&] { network.fit(view(x), {labels.data(), {3}}); }, bad_argument, {"has 4, but has 3"}));
  EXPECT_TRUE(
      fails([&] { network.fit(view(x), {labels.data(), {4}}, {.batch_size = 0}); }, bad_argument, {"batch_size"}));
  EXPECT_TRUE(fails([&] { network.fit({x.values.data(), {0, 2}}, {labels.data(), {0}}); }, bad_argument,
                    {"at least one sample"}));
  EXPECT_TRUE(fails([&] { network.train_step(view(with_nan), {labels.data(), {4}}); }, Status::not_finite, {"step 1"}));
  EXPECT_TRUE(fails([&] { network.compile("hinge", adam()); }, Status::unsupported, {"'hinge'", "mse"}));
  EXPECT_TRUE(fails([&] { network.compile("mse", adam(-1)); }, bad_argument, {"learning_rate", "-1"}));
  EXPECT_TRUE(fails([&] { network.compile("mse", adam(1, 1)); }, bad_argument, {"beta1 must be below 1"}));
  for (Network* each : {&network, &untouched}) each->train_step(view(x), {labels.data(), {4}});
  EXPECT_TRUE(has_same_bits(predict(network, x), predict(untouched, x)));
}

TEST_F(Fit, NeedsALossThatSuitsTheTargets) {
  EXPECT_TRUE(fails([&] { Network({input({2}), dense(2)}).fit(view(x), view(x)); }, Status::invalid_argument,
                    {"call compile"}));
  EXPECT_TRUE(fails([] { Network({input({2}), dense(1)}).compile("cross_entropy", sgd()); }, Status::invalid_argument,
                    {"2 classes"}));
  network.compile("mse", sgd());
  EXPECT_TRUE(fails([&] { network.fit(view(x), {labels.data(), {4}}); }, Status::invalid_argument,
                    {"only the losses cross_entropy and nll"}));
}

}  // namespace
}  // namespace neurtran::test
