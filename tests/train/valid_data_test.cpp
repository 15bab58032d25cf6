// Which data count: missing targets, masks, the statistics of `standardize`, and knowing the data again.
#include <cmath>
#include <numeric>

#include "support/training.hpp"

namespace neurtran::test {
namespace {

class ValidData : public testing::Test {
 protected:
  static Network compiled(const std::vector<Layer>& layers) {
    Network network(layers, {.dtype = float64, .seed = 1});
    network.compile("mse", adam(0.01), {.l2 = 1e-3});
    return network;
  }

  static std::vector<double> statistic(const Network& network, const std::string& name) {
    Tensor values(network.parameter_shape("s." + name));
    network.get_parameters(view(values), "s." + name);
    return values.values;
  }

  /// Checks the mean and the deviation of a feature against those of the elements of `x` that `counts` chooses.
  void expect_statistics(const Network& network, std::size_t feature, const auto& counts) const {
    std::vector<double> chosen;
    for (std::size_t i = 0; i < x.values.size(); ++i) {
      if (counts(i)) chosen.push_back(x.values[i]);
    }
    const auto count = static_cast<double>(chosen.size());
    const double mean = std::accumulate(chosen.begin(), chosen.end(), 0.0) / count;
    double variance = 0;
    for (const double value : chosen) variance += (value - mean) * (value - mean) / count;
    EXPECT_NEAR(statistic(network, "mean")[feature], mean, 1e-12 * (1 + std::abs(mean))) << feature;
    EXPECT_NEAR(statistic(network, "deviation")[feature], std::sqrt(variance), 1e-12 * (1 + std::abs(mean))) << feature;
  }

  static bool stop(const Progress& /*progress*/) { return true; }

  Messages messages;
  Random random{1};
  Tensor x = random.tensor({320, 3});
  Tensor y = random.tensor({320, 3});
  Tensor weights = random.tensor({320}, 1, 2);
  Network plain = compiled({input({3}), dense(3)});
  Network scaled = compiled({input({3}), standardize().name("s"), dense(3)});
};

TEST_F(ValidData, AnEpochOrAValidationWithNoTargetIsAnError) {
  std::fill(weights.values.begin() + 256, weights.values.end(), 0);
  const Data data{{view(x)}, {view(y)}, {view(weights)}};
  EXPECT_TRUE(fails([&] { plain.fit(data, {.validation_split = 0.2}); }, bad_argument, {"validation", "no target"}));
  EXPECT_TRUE(plain.history().empty());

  Network network = compiled({input({3}), dense(3)});
  const Tensor before = values_of(network);
  std::ranges::fill(weights.values, 0);
  EXPECT_TRUE(fails([&] { network.fit(data); }, bad_argument, {"no target"}));
  EXPECT_TRUE(fails([&] { network.evaluate(data); }, bad_argument, {"no target"}));
  EXPECT_TRUE(has_same_bits(values_of(network), before));
  EXPECT_EQ(network.fit(view(x), view(y)).size(), 1);
  EXPECT_TRUE(messages.warnings.empty());
}

TEST_F(ValidData, ABatchWithNoTargetMakesNoUpdate) {
  Network shorter = plain;
  shorter.fit(rows(x, {0, 64}), rows(y, {0, 64}), {.shuffle = false});
  std::fill_n(weights.values.begin(), 64, 1);
  std::fill(weights.values.begin() + 64, weights.values.end(), 0);
  plain.fit({{view(x)}, {view(y)}, {view(weights)}}, {.shuffle = false});
  const Data none{{rows(x, {64, 99})}, {rows(y, {64, 99})}, {rows(weights, {64, 99})}};
  plain.train_step(none);
  plain.compute_gradients(none);
  plain.apply_gradients();
  EXPECT_EQ(plain.steps(), 2);
  EXPECT_TRUE(is_close(values_of(plain), values_of(shorter), 1e-14));
}

TEST_F(ValidData, AMaskForAllSamplesServesTheValidationToo) {
  for (std::size_t i = 2; i < y.values.size(); i += 3) y.values[i] = -999;
  const Tensor sea({3}, {1, 1, 0});
  const Tensor first({3}, {1, 0, 0});
  const Data data{{view(x)}, {view(y)}, {}, {view(sea)}};
  Data held_out{{rows(x, {0, 50})}, {rows(y, {0, 50})}};
  plain.fit(data, {.validation = held_out});
  held_out.mask = {view(sea)};
  EXPECT_EQ(plain.history().at("val_loss")[0], plain.evaluate(held_out).at("loss"));
  EXPECT_LT(plain.history().at("val_loss")[0], 5);
  held_out.mask = {view(first)};
  plain.fit(data, {.validation = held_out});
  EXPECT_EQ(plain.history().at("val_loss")[1], plain.evaluate(held_out).at("loss"));
}

TEST_F(ValidData, AnyChangedValueStartsAnEpochAgain) {
  const TemporaryFolder folder;
  Tensor mask({3}, {1, 1, 1});
  const Data data{{view(x)}, {view(y)}, {view(weights)}, {view(mask)}};
  for (int trial = 0; trial < 24; ++trial) {
    Network network = plain;
    FitOptions options{.callback = stop};
    if (trial % 3 == 0) options.checkpoint = folder.path / "run.h5";
    network.fit(data, options);
    if (trial % 3 == 0) network = Network::load(options.checkpoint);
    Network unchanged = network;
    unchanged.fit(data);
    EXPECT_EQ(unchanged.steps(), 10);
    std::vector<double>& values = std::array{&x, &y, &weights, &mask}[trial % 4]->values;
    double& value = values[random.between(0, std::ssize(values) - 1)];
    value = std::nextafter(value, 9);
    network.fit(data);
    EXPECT_EQ(network.steps(), 11) << trial;
  }
}

TEST_F(ValidData, OtherTrainingDataGoOnAfterAnEarlyStop) {
  const FitOptions options{.until_epoch = 500, .validation = {{rows(x, {0, 50})}, {rows(y, {0, 50})}}, .patience = 2};
  const auto trains = [&](Range samples) { return !plain.fit(rows(x, samples), rows(y, samples), options).empty(); };
  EXPECT_TRUE(trains({50, 100}));
  EXPECT_FALSE(trains({50, 100}));
  EXPECT_TRUE(trains({50, 320}));
  y[{53, 0}] += 1;
  EXPECT_TRUE(trains({50, 320}));
  EXPECT_FALSE(trains({50, 320}));
}

TEST_F(ValidData, StandardizeLeavesOutTheSamplesThatNoLossCounts) {
  std::fill_n(x.values.begin(), 300, 1e6);
  Tensor mask({320, 1}, std::vector<double>(320, 1));
  std::fill_n(weights.values.begin(), 60, 0);
  std::fill_n(mask.values.begin() + 60, 40, 0);
  const Data data{{view(x)}, {view(y)}, {view(weights)}, {view(mask)}};
  std::array networks{scaled, scaled, scaled, scaled};
  networks[0].fit(data);
  networks[1].train_step(data);
  networks[2].adapt(data);
  std::fill_n(weights.values.begin(), 100, 0);
  networks[3].adapt({.x = {view(x)}, .weights = {view(weights)}});
  for (const Network& network : networks) {
    for (std::size_t c = 0; c < 3; ++c)
      expect_statistics(network, c, [&](std::size_t i) { return i >= 300 && i % 3 == c; });
  }
  std::ranges::fill(weights.values, 0);
  EXPECT_TRUE(fails([&] { scaled.fit(data); }, bad_argument, {"'s'", "weight 0"}));
}

class MaskedCells : public ValidData, public testing::WithParamInterface<std::tuple<bool, bool>> {};

TEST_P(MaskedCells, ThatHoldAFillValueAreLeftOutOfStandardize) {
  const bool is_last = std::get<0>(GetParam());
  const bool per_element = std::get<1>(GetParam());
  const Index sample = is_last ? Index{5, 2} : Index{2, 5};
  x = random.tensor({40, sample[0], sample[1]});
  y = random.tensor({40, is_last ? 5 : 3, is_last ? 3 : 5});
  Tensor mask({40, is_last ? 5 : 1, is_last ? 1 : 5});
  for (double& factor : mask.values) factor = random.between(0, 2) == 0 ? 0 : 1;
  const auto channel_of = [&](std::size_t i) { return is_last ? i % 2 : i / 5 % 2; };
  const auto is_sea = [&](std::size_t i) { return mask.values[is_last ? i / 2 : i / 10 * 5 + i % 5] != 0; };
  for (std::size_t sample_start = 0; sample_start < mask.values.size(); sample_start += 5)
    mask.values[sample_start + sample_start / 5 % 5] = 1;
  for (std::size_t i = 0; i < x.values.size(); ++i) x.values[i] = channel_of(i) == 0 && !is_sea(i) ? -999 : x.values[i];
  Network network =
      compiled({input(sample).layout(is_last ? "nhwc" : "nchw"), standardize(per_element).name("s"), conv1d(3, 1)});
  network.train_step({{view(x)}, {view(y)}, {}, {view(mask)}});
  for (std::size_t feature = 0; feature < (per_element ? 10U : 2U); ++feature) {
    expect_statistics(network, feature, [&](std::size_t i) {
      return (per_element ? i % 10 : channel_of(i)) == feature && (channel_of(i) == 1 || is_sea(i));
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, MaskedCells, testing::Combine(testing::Bool(), testing::Bool()));

TEST_F(ValidData, StandardizeIsNeverFittedToNothingOrLeftUnfitted) {
  const Tensor at_rest({320, 3}, std::vector<double>(960, 300.1));
  const Tensor before = values_of(scaled);
  EXPECT_TRUE(fails([&] { scaled.train_step(view(at_rest), view(y)); }, bad_argument, {"nothing varies", "adapt"}));
  EXPECT_TRUE(fails([&] { scaled.fit(view(at_rest), view(y)); }, bad_argument, {"nothing varies", "adapt"}));
  EXPECT_TRUE(fails([&] { scaled.train_step(rows(x, {0, 1}), rows(y, {0, 1})); }, bad_argument, {"adapt"}));
  scaled.set_gradients(view(Tensor({12})));
  EXPECT_TRUE(fails([&] { scaled.apply_gradients(); }, bad_argument, {"'s'", "never been fitted", "adapt"}));
  scaled.freeze("s");
  EXPECT_TRUE(fails([&] { scaled.fit(view(x), view(y)); }, bad_argument, {"'s'", "frozen", "never been fitted"}));
  scaled.unfreeze("s");
  EXPECT_TRUE(has_same_bits(values_of(scaled), before));

  scaled.adapt({{view(at_rest)}});
  scaled.fit(view(x), view(y));
  expect_statistics(scaled, 1, [](std::size_t i) { return i % 3 == 1; });
}

TEST_F(ValidData, AFeatureThatTheFirstStepSawAtRestIsFittedOnceItVaries) {
  Tensor start = x;
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    start.values[i] = i % 3 == 0 ? (i % 2 == 0 ? 1 : -1) : 0;
    x.values[i] *= i % 3 == 2 ? 0 : 1e-5;
  }
  scaled.train_step(view(start), view(y));
  scaled = Network::from_bytes(scaled.to_bytes());
  scaled.train_step(view(x), view(y));
  EXPECT_NEAR(statistic(scaled, "deviation")[0], 1, 1e-6);
  expect_statistics(scaled, 1, [](std::size_t i) { return i % 3 == 1; });
  EXPECT_EQ(statistic(scaled, "deviation")[2], 1);

  for (std::size_t i = 2; i < x.values.size(); i += 3) x.values[i] = 410;
  EXPECT_TRUE(
      fails([&] { scaled.train_step(view(x), view(y)); }, bad_argument, {"feature 2", "between batches", "adapt"}));
}

}  // namespace
}  // namespace neurtran::test
