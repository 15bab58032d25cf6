// One step: weights, masks, several outputs, the host's own loss, penalties, clipping and accumulation.
#include <cmath>
#include <numeric>

#include "support/training.hpp"

namespace neurtran::test {
namespace {

class Step : public testing::Test {
 protected:
  /// The change of the parameters in a step of plain descent at the rate 1.
  Tensor change(const Data& data, const CompileOptions& options = {}, const char* loss = "mse") {
    Network copy = network;
    copy.compile(loss, sgd(1), options);
    last_loss = copy.train_step(data);
    return reference::zip(values_of(network), values_of(copy), std::minus<>());
  }

  Messages quiet;
  Random random{1};
  Network network{{input({3, 4}), conv1d(5, 1).activation("tanh"), conv1d(2, 1)}, {.dtype = float64, .seed = 0}};
  Tensor x = random.tensor({6, 3, 4});
  Tensor y = random.tensor({6, 2, 4});
  double last_loss = 0;
};

TEST_F(Step, WeighsASampleAsIfItCameThatOften) {
  const Index weights{2, 0, 1, 0, 0, 0};
  Tensor repeated_x({3, 3, 4});
  Tensor repeated_y({3, 2, 4});
  for (std::int64_t i = 0; i < 3; ++i) {
    copy(rows(x, {i / 2 * 2, i / 2 * 2 + 1}), rows_of(view(repeated_x), {i, i + 1}));
    copy(rows(y, {i / 2 * 2, i / 2 * 2 + 1}), rows_of(view(repeated_y), {i, i + 1}));
  }
  const Tensor expected = change({{view(repeated_x)}, {view(repeated_y)}});
  const double loss = last_loss;
  y.values[9] = std::nan("");
  EXPECT_TRUE(is_close(change({{view(x)}, {view(y)}, {ConstView(weights.data(), {6})}}), expected, 1e-14));
  EXPECT_NEAR(last_loss, loss, 1e-15);
}

TEST_F(Step, OnALargeBatchDescendsTheAdjointWithTheSameBitsOnAnyThreads) {
  constexpr std::int64_t count = 20011;
  x = random.tensor({count, 3, 4});
  y = random.tensor({count, 2, 4});
  const Tensor weights = random.tensor({count, 1, 1}, 0, 1);
  const Data data{{view(x)}, {view(y)}, {ConstView(weights.values.data(), {count})}};
  const double total = 8 * std::accumulate(weights.values.begin(), weights.values.end(), 0.0);
  const Tensor output = predict(network, x);
  const Tensor error = reference::zip(output, y, std::minus<>());
  const Tensor dy = reference::zip(error, weights, [&](double a, double b) { return 2 * a * b / total; });
  Tensor expected = values_of(network);
  std::array by_parameters{view(expected)};
  by_parameters[0].set_name("parameters");
  network.adjoint(std::array<ConstView, 1>{view(x)}, std::array{view(dy)}, by_parameters);

  const Tensor found = change(data);
  EXPECT_TRUE(is_close(found, expected, 1e-12));
  EXPECT_NEAR(last_loss, reference::dot(error, dy) / 2, 1e-13);
  for (const int threads : {1, 3}) {
    const Threads team(threads);
    EXPECT_TRUE(has_same_bits(change(data), found));
  }
  network.compile("mse", sgd(1));
  Tensor given = y;
  network.train_step(data, std::array{view(given)});
  EXPECT_TRUE(is_close(given, output, 1e-14));
}

TEST_F(Step, TakesTheMeanOfTheTermsThatAMaskLeaves) {
  const Tensor output = predict(network, x);
  const Tensor full = random.tensor(y.shape, 0, 1);
  const std::array<std::int32_t, 4> cells{-1, 0, 1, 0};
  const auto mean = [&](const auto& factor) {
    double sum = 0;
    double weight = 0;
    for (std::size_t i = 0; i < y.values.size(); weight += factor(i++))
      sum += factor(i) * std::pow(output.values[i] - y.values[i], 2);
    return sum / weight;
  };
  change({{view(x)}, {view(y)}, {}, {view(full)}});
  EXPECT_NEAR(last_loss, mean([&](std::size_t i) { return full.values[i]; }), 1e-14);
  change({{view(x)}, {view(y)}, {}, {ConstView(cells.data(), {1, 4})}});
  EXPECT_NEAR(last_loss, mean([](std::size_t i) { return i % 2 == 0 ? 1.0 : 0.0; }), 1e-14);

  const Tensor none(y.shape);
  EXPECT_TRUE(has_same_bits(change({{view(x)}, {view(y)}, {}, {view(none)}}), Tensor({network.parameter_count()})));
  EXPECT_TRUE(fails([&] { change({{view(x)}, {view(y)}, {}, {view(y)}}); }, bad_argument, {"mask", "not negative"}));
  EXPECT_TRUE(
      fails([&] { change({{view(x)}, {view(y)}, {}, {view(x)}}); }, bad_argument, {"mask must have the shape"}));
  EXPECT_TRUE(
      fails([&] { change({{view(x)}, {view(y)}, {ConstView(cells.data(), {4})}}); }, bad_argument, {"weights", "6"}));
}

TEST_F(Step, IgnoresLabelsThatAreMaskedOut) {
  Index labels(24, 1);
  std::vector<std::int32_t> mask(24, 1);
  labels[5] = -999;
  const Data data{{view(x)}, {ConstView(labels.data(), {6, 4})}, {}, {ConstView(mask.data(), {6, 4})}};
  EXPECT_TRUE(fails([&] { change(data, {}, "cross_entropy"); }, bad_argument, {"sample 1 has the label -999"}));
  mask[5] = 0;
  change(data, {}, "cross_entropy");
  const Tensor logs = reference::softmax(predict(network, x), 1, true);
  double sum = 0;
  for (std::size_t i = 0; i < 24; ++i) sum -= mask[i] * logs.values[i / 4 * 8 + 4 + i % 4];
  EXPECT_NEAR(last_loss, sum / 23, 1e-14);
  EXPECT_TRUE(
      fails([&] { change({{view(x)}, {view(y)}}, {}, "binary_cross_entropy"); }, bad_argument, {"from 0 to 1"}));
}

TEST_F(Step, TakesTheHostsLossAsItTakesItsOwn) {
  const Tensor weights = random.tensor({6}, 0, 1);
  const Data data{{view(x)}, {view(y)}, {view(weights)}};
  const Tensor expected = change(data);
  const double loss = last_loss;
  EXPECT_TRUE(fails([&] { change(data, {}, "custom"); }, bad_argument, {"set_loss"}));
  network.set_loss([](const LossBatch& batch) {
    std::ranges::fill(batch.losses, 0);
    for (std::size_t i = 0; i < batch.outputs.size(); ++i) {
      batch.losses[i / 8] += std::pow(batch.outputs[i] - batch.targets[i], 2) / 8;
      batch.gradient[i] = (batch.outputs[i] - batch.targets[i]) / 4;
    }
  });
  EXPECT_TRUE(is_close(change(data, {}, "custom"), expected, 1e-14));
  EXPECT_NEAR(last_loss, loss, 1e-15);
  network.compile("custom", sgd());
  EXPECT_NEAR(network.evaluate(data, 4).at("loss"), loss, 1e-15);

  const Tensor before = values_of(network);
  network.set_loss([](const LossBatch& /*batch*/) {});
  EXPECT_TRUE(fails([&] { network.train_step({{view(x)}}); }, Status::not_finite, {"the loss"}));
  network.set_loss([&](const LossBatch& /*batch*/) { network.evaluate(data); });
  EXPECT_TRUE(fails([&] { network.train_step(data); }, bad_argument, {"that has called it"}));
  EXPECT_TRUE(has_same_bits(values_of(network), before));
}

TEST_F(Step, ClipsPenalisesAndAccumulates) {
  const Data data{{view(x)}, {view(y)}};
  const Tensor plain = change(data);
  const double loss = last_loss;
  const double norm = std::sqrt(reference::dot(plain, plain));
  const Tensor start = values_of(network);
  const auto each = [&](const auto& rule) { return reference::zip(plain, start, rule); };
  EXPECT_TRUE(is_close(change(data, {.clip_norm = norm * 2}), plain, 1e-15));
  EXPECT_TRUE(is_close(change(data, {.clip_norm = norm / 2, .clip_value = 0.02}),
                       each([](double g, double) { return std::clamp(g / 2, -0.02, 0.02); }), 1e-14));
  EXPECT_TRUE(is_close(change(data, {.l1 = 0.1, .l2 = 0.3}),
                       each([](double g, double w) { return g + 0.1 * ((w > 0) - (w < 0)) + 0.6 * w; }), 1e-14));
  double penalty = 0;
  for (const double w : start.values) penalty += 0.1 * std::abs(w) + 0.3 * w * w;
  EXPECT_NEAR(last_loss, loss + penalty, 1e-14);

  network.compile("mse", sgd(1), {.accumulate = 3});
  for (std::int64_t i = 0; i < 3; ++i) {
    EXPECT_TRUE(has_same_bits(values_of(network), start));
    network.train_step(rows(x, {2 * i, 2 * i + 2}), rows(y, {2 * i, 2 * i + 2}));
  }
  EXPECT_TRUE(is_close(values_of(network), each([](double g, double w) { return w - g; }), 1e-14));
  EXPECT_EQ(network.steps(), 1);
  EXPECT_TRUE(fails([&] { network.compile("mse", sgd(), {.clip_norm = 0}); }, bad_argument, {"clip_norm"}));
  EXPECT_TRUE(fails([&] { network.compile("mse", sgd(), {.l2 = -1}); }, bad_argument, {"l2"}));
  EXPECT_TRUE(fails([&] { network.compile("mse", {"lbfgs"}, {.accumulate = 2}); }, bad_argument, {"lbfgs"}));
}

TEST_F(Step, RefusesAGradientWhoseSquareOverflows) {
  Network narrow({input({1}), dense(1)});
  narrow.compile("mae", adam());
  const Tensor huge({1}, {1e25});
  const Tensor zero({1});
  const Tensor before = values_of(narrow);
  EXPECT_TRUE(fails([&] { narrow.train_step(view(huge), view(zero)); }, Status::not_finite, {"its square"}));
  EXPECT_TRUE(fails([&] { narrow.apply_gradients(); }, bad_argument, {"no gradient"}));
  EXPECT_TRUE(has_same_bits(values_of(narrow), before));
  narrow.compile("mae", sgd(1), {.clip_norm = 0.5});
  narrow.train_step(view(huge), view(zero));
  EXPECT_NEAR(std::abs(values_of(narrow).values[0] - before.values[0]), 0.5, 1e-6);
}

TEST_F(Step, OfAdamHasItsOwnLengthAfterThawing) {
  network.compile("mse", adam(0.01));
  network.freeze("Conv_1");
  for (int step = 0; step < 50; ++step) network.train_step(view(x), view(y));
  network.unfreeze("Conv_1");
  const Tensor before = values_of(network);
  network.train_step(view(x), view(y));
  EXPECT_NEAR(std::abs(values_of(network).values[0] - before.values[0]), 0.01, 1e-6);
  EXPECT_EQ(network.steps(), 51);
}

TEST_F(Step, GivesAMaskWithoutANameToEveryOutput) {
  network =
      Network({input({3, 4}), conv1d(2, 1), Layer{"Output"}.name("a"), Layer{"Output"}.name("b")}, {.dtype = float64});
  const Tensor mask({1, 4}, {0, 1, 1, 1});
  y.values[0] = -999;
  change({{view(x)}, {view(y)}, {}, {view(mask)}});
  const double loss = last_loss;
  change({{view(x)}, {view(y), view(y)}, {}, {view(mask)}});
  EXPECT_NEAR(last_loss, 2 * loss, 1e-14);
}

TEST_F(Step, IsItsTwoHalves) {
  network.compile("mse", adam());
  Network halves = network;
  EXPECT_EQ(halves.compute_gradients({{view(x)}, {view(y)}}), network.train_step(view(x), view(y)));
  halves.apply_gradients();
  EXPECT_TRUE(has_same_bits(values_of(halves), values_of(network)));
}

TEST_F(Step, ServesSeveralInputsAndOutputsByName) {
  network =
      Network({input({3}).name("a"), input({3}).name("b"), Layer{"Mul"}.set("inputs", Index{0, 1}), dense(4),
               Layer{"Output"}.name("class"), dense(1), Layer{"Output"}.name("size"), Layer{"Output"}.name("idle")},
              {.dtype = float64});
  const Tensor a = random.tensor({5, 3});
  const Tensor b = random.tensor({5, 3});
  const Tensor sizes = random.tensor({5});
  const Index labels{0, 3, 1, 1, 2};
  const std::vector<Samples> inputs{named(view(b), "b"), named(view(a), "a")};
  const ConstView classes = named({labels.data(), {5}}, "class");
  const char* const losses = "cross_entropy, mae mse";
  const Tensor first = change({inputs, {classes}}, {}, losses);
  const double first_loss = last_loss;
  const Tensor second = change({inputs, {named(view(sizes), "size")}}, {}, losses);
  const double second_loss = last_loss;
  const Data both{inputs, {named(view(sizes), "size"), classes}};
  const CompileOptions options{.loss_weights = {2, 3, 9}, .metrics = "mae"};
  EXPECT_TRUE(is_close(change(both, options, losses),
                       reference::zip(first, second, [](double p, double q) { return 2 * p + 3 * q; }), 1e-14));
  network.compile(losses, sgd(), options);
  const Scores scores = network.evaluate(both, 2);
  EXPECT_NEAR(scores.at("loss"), 2 * first_loss + 3 * second_loss, 1e-14);
  EXPECT_NEAR(scores.at("class.loss"), first_loss, 1e-14);
  EXPECT_NEAR(scores.at("size.mae"), second_loss, 1e-14);
  EXPECT_FALSE(scores.contains("idle.loss"));
  EXPECT_TRUE(fails([&] { network.train_step({{view(a)}, {classes}}); }, bad_argument, {"input 'b'"}));
  EXPECT_TRUE(fails([&] { network.train_step({inputs}); }, bad_argument, {"needs a target"}));
  EXPECT_TRUE(fails([&] { network.compile("mse mae", sgd()); }, bad_argument, {"each of the 3 outputs"}));
}

}  // namespace
}  // namespace neurtran::test
