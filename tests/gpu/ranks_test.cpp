// Ranks that share the test device have the bits of one process on it. The CPU says whether those are right.
#include "support/ranks.hpp"

#include "support/devices.hpp"
#include "support/training.hpp"

namespace neurtran::test {
namespace {

class RanksOnADevice : public OnDevice {
 protected:
  using Training = std::function<void(Network&, Range)>;

  /// Rank `i` has the samples from `cuts[i]` to `cuts[i + 1]`, and `train` gets those of its rank.
  static void expect_same_bits(const std::vector<Layer>& layers, const std::function<void(Network&)>& compile,
                               const std::vector<Index>& all_cuts, const Training& train, DataType type = float64) {
    Network cpu(layers, {.dtype = type, .seed = 2});
    Network alone(layers, {.dtype = type, .seed = 2, .device = device_name()});
    compile(cpu);
    compile(alone);
    const Network fresh = alone;
    train(cpu, {0, all_cuts[0].back()});
    train(alone, {0, all_cuts[0].back()});
    const Tensor expected = values_of(alone);
    EXPECT_TRUE(is_close(expected, values_of(cpu), type == float64 ? 1e-10 : 1e-4));
    EXPECT_FALSE(is_close(expected, values_of(fresh), 1e-4));
    for (const Index& cuts : all_cuts) {
      on_ranks(std::ssize(cuts) - 1, [&](int rank, const std::shared_ptr<Communicator>& ranks) {
        Network own = fresh;
        own.distribute(ranks);
        train(own, {cuts[rank], cuts[rank + 1]});
        EXPECT_TRUE(has_same_bits(values_of(own), expected)) << ranks->size() << " ranks";
        EXPECT_EQ(own.history(), alone.history()) << ranks->size() << " ranks";
      });
    }
  }

  [[nodiscard]] Data data(Range mine) const { return {{rows(x, mine)}, {rows(y, mine)}, {rows(weights, mine)}}; }

  Random random{1};
  Tensor x = random.tensor({23, 2, 6, 5}, 1, 4);
  Tensor y = random.tensor({23, 3});
  Tensor weights = random.tensor({23}, 0, 1);
  std::vector<Index> uneven{{0, 23}, {0, 9, 23}, {0, 0, 4, 4, 21, 23}};
  std::vector<Layer> mlp{input({2, 6, 5}), flatten(), dense(7).activation("tanh"), dense(3)};
  Messages messages;
};

// With blocks of 5, a batch of 17 has four, of which the last is short, and the next batch has one.
TEST_F(RanksOnADevice, FitWithNoiseStatisticsAndWeights) {
  for (const std::optional<std::int64_t> block_size : {std::optional<std::int64_t>(), {5}}) {
    expect_same_bits(
        noisy_cnn(),
        [&](Network& network) {
          network.compile("mse", sgd(0.05), {.clip_norm = 1, .metrics = "mae r2", .block_size = block_size});
        },
        uneven,
        [&](Network& network, Range mine) {
          const Data given = mine.empty() ? Data{{rows(x, mine)}, {rows(y, mine)}} : data(mine);
          network.fit(given, {.epochs = 2, .batch_size = 17, .validation_split = 0.1});
        },
        float32);
  }
}

TEST_F(RanksOnADevice, StepOnLabelsAndGiveTheirOwnOutputs) {
  Index labels(23);
  for (std::int64_t& label : labels) label = random.between(0, 2);
  Tensor expected({23, 3});
  Network(mlp, {.dtype = float64, .seed = 2}).predict(view(x), view(expected));
  expect_same_bits(
      mlp, [](Network& network) { network.compile("cross_entropy", adam(0.01), {.block_size = 3}); }, uneven,
      [&](Network& network, Range mine) {
        Tensor found({mine.size(), 3});
        network.train_step({{rows(x, mine)}, {ConstView(labels.data() + mine.begin, {mine.size()})}},
                           std::array{view(found)});
        for (std::size_t i = 0; i < found.values.size(); ++i)
          EXPECT_NEAR(found.values[i], expected.values[3 * mine.begin + i], 1e-12);
      });
}

TEST_F(RanksOnADevice, TakeALossOfTheHost) {
  expect_same_bits(
      mlp,
      [](Network& network) {
        network.compile("custom", sgd(0.05), {.block_size = 3});
        network.set_loss(half_squares);
      },
      uneven, [&](Network& network, Range mine) { network.train_step(data(mine)); });
}

TEST_F(RanksOnADevice, TakeGraphsOfAnySizes) {
  expect_same_bits(
      Rings::layers(), [](Network& network) { network.compile("mse", sgd(0.01), {.block_size = 4}); }, {{0, 3, 3, 10}},
      [](Network& network, Range mine) { network.train_step(Rings(mine).data()); });
}

// Its 3 MB of gradient travel in several buckets.
TEST_F(RanksOnADevice, SumALargeGradient) {
  expect_same_bits(
      {input({2, 6, 5}), flatten(), dense(400), dense(400), dense(400), dense(3)},
      [](Network& network) { network.compile("mse", sgd(0.01), {.block_size = 4}); }, {{0, 8, 12, 20}},
      [&](Network& network, Range mine) { network.train_step(rows(x, mine), rows(y, mine)); });
}

TEST_F(RanksOnADevice, ABadLabelOnOneStopsAllBeforeTheUpdate) {
  Network fresh(mlp, {.dtype = float64, .device = device_name()});
  fresh.compile("cross_entropy", adam(0.01), {.block_size = 3});
  const Tensor before = values_of(fresh);
  on_ranks(2, [&](int rank, const std::shared_ptr<Communicator>& ranks) {
    const Index labels{0, 1, 2, rank == 1 ? 3 : 0};
    Network own = fresh;
    own.distribute(ranks);
    EXPECT_TRUE(fails([&] { own.train_step(rows(x, {0, 4}), ConstView(labels.data(), {4})); }, bad_argument,
                      {"on rank 1", "label 3"}));
    EXPECT_TRUE(has_same_bits(values_of(own), before));
  });
}

// Each then computes the samples that it holds.
TEST_F(RanksOnADevice, OneOnTheCpuAgreesToRounding) {
  const std::vector<Layer> layers{input({2, 6, 5}), flatten(), dense(7), batch_norm(), dense(3)};
  const auto make = [&](const std::string& place) {
    Network network(layers, {.dtype = float64, .seed = 2, .device = place});
    network.compile("mse", sgd(0.05));
    return network;
  };
  Network alone = make("cpu");
  const double loss = alone.train_step(data({0, 23}));
  on_ranks(2, [&](int rank, const std::shared_ptr<Communicator>& ranks) {
    Network own = make(rank == 0 ? "cpu" : device_name());
    own.distribute(ranks);
    EXPECT_NEAR(own.train_step(data(rank == 0 ? Range{0, 9} : Range{9, 23})), loss, 1e-12);
    EXPECT_TRUE(is_close(values_of(own), values_of(alone), 1e-12));
  });
}

}  // namespace
}  // namespace neurtran::test
