#include "support/ranks.hpp"

#include <cmath>

#include "support/training.hpp"

namespace neurtran::test {
namespace {

class OnRanks : public testing::Test {
 protected:
  OnRanks() { network.compile("mse", adam(0.01), {.l2 = 1e-3, .clip_norm = 1, .metrics = "mae"}); }

  /// Rank `i` has the samples from `cuts[i]` to `cuts[i + 1]`. Only the first has the network beforehand.
  void run(const Index& cuts, const std::function<void(int, Network&, Data)>& body) {
    on_ranks(std::ssize(cuts) - 1, [&](int rank, const std::shared_ptr<Communicator>& ranks) {
      Network own = rank == 0 ? network : Network({input({1})});
      own.distribute(ranks);
      const Range mine{cuts[rank], cuts[rank + 1]};
      body(rank, own, {{rows(x, mine)}, {rows(y, mine)}, {rows(weights, mine)}});
    });
  }

  TemporaryFolder folder;
  Random random{1};
  Tensor x = random.tensor({21, 2, 6, 5}, 1, 4);
  Tensor y = random.tensor({21, 3});
  Tensor weights = random.tensor({21}, 0, 1);
  Data all{{view(x)}, {view(y)}, {view(weights)}};
  Network network{noisy_cnn(), {.dtype = float64, .seed = 2}};
  Messages messages;
};

TEST_F(OnRanks, TrainingHasTheBitsOfOneProcessAndRestartsOnOthers) {
  FitOptions options{.batch_size = 6, .until_epoch = 3, .validation_split = 0.2};
  Network alone = network;
  const double loss = alone.train_step(all);
  alone.fit(all, options);
  options.checkpoint = folder.path / "run.h5";
  run({0, 0, 4, 4, 21}, [&](int rank, Network& own, const Data& data) {
    EXPECT_EQ(own.train_step(data), loss);
    FitOptions interrupted = options;
    interrupted.callback = [&](const Progress& progress) { return rank == 2 && progress.steps == 5; };
    own.fit(data, interrupted);
    EXPECT_EQ(own.steps(), 5);
  });
  network = Network::load(options.checkpoint);
  run({0, 13, 21}, [&](int /*rank*/, Network& own, const Data& data) {
    own.fit(data, options);
    EXPECT_TRUE(has_same_bits(values_of(own), values_of(alone)));
    EXPECT_EQ(own.history().at("val_mae"), alone.history().at("val_mae"));
  });
}

// The batches are long enough for several blocks, and the last is short.
TEST_F(OnRanks, AnyNumberOfThemWithAnySharesGivesTheSameBits) {
  const std::vector<std::vector<Layer>> networks{
      noisy_cnn(),
      {input({2, 6, 5}), conv2d(24, 3).padding("same").activation("gelu"), batch_norm(), conv2d(24, 3), dropout(0.1),
       global_pool("Average"), flatten(), dense(3), destandardize()},
      {input({2, 6, 5}), flatten(), standardize(), dense(96).activation("relu"), layer_norm(), dense(3)},
      {input({2, 6, 5}), reshape_layer({6, 10}), gru(24), flatten(), dense(3)}};
  x = random.tensor({700, 2, 6, 5}, 1, 4);
  y = random.tensor({700, 3});
  weights = random.tensor({700}, 0, 1);
  all = {{view(x)}, {view(y)}, {view(weights)}};
  for (int trial = 0; trial < 8; ++trial) {
    SCOPED_TRACE(trial);
    network = Network(networks[trial % 4], {.dtype = trial < 4 ? float32 : float64, .seed = 3});
    network.compile("huber", adam(0.01), {.l2 = 1e-3, .clip_norm = 1, .metrics = "rmse r2"});
    const FitOptions options{.batch_size = random.between(280, 600), .shuffle = trial != 2, .validation_split = 0.1};
    Network alone = network;
    const Threads three(3);
    alone.fit(all, options);
    const Scores scores = alone.evaluate(all, 500);
    Index cuts{0, 700};
    for (std::int64_t ranks = trial == 1 ? 19 : 1 + trial % 6; ranks > 1; --ranks)
      cuts.push_back(random.between(0, 700));
    std::ranges::sort(cuts);
    run(cuts, [&](int /*rank*/, Network& own, const Data& data) {
      own.fit(data, options);
      EXPECT_TRUE(has_same_bits(values_of(own), values_of(alone))) << "trial " << trial;
      EXPECT_EQ(own.history(), alone.history()) << "trial " << trial;
      EXPECT_EQ(own.evaluate(data, 500), scores) << "trial " << trial;
    });
  }
}

// Its 4 MB of gradient travel in several buckets, of which the first sets out before the backward pass ends.
TEST_F(OnRanks, ALargeGradientHasTheSameBitsAndNeedsALargeBatch) {
  for (const Layer& middle : {activation("tanh"), batch_norm()}) {
    network = Network({input({2, 6, 5}), flatten(), dense(600), middle, dense(600).activation("relu"),
                       dense(600).activation("relu"), dense(600).activation("relu"), dense(3)});
    network.compile("mse", sgd(0.01));
    x = random.tensor({600, 2, 6, 5});
    y = random.tensor({600, 3});
    weights = random.tensor({600}, 0, 1);
    Network alone = network;
    const double loss = alone.train_step({{view(x)}, {view(y)}, {view(weights)}});
    run({0, 100, 600}, [&](int /*rank*/, Network& own, const Data& data) {
      EXPECT_EQ(own.train_step(data), loss);
      EXPECT_TRUE(has_same_bits(values_of(own), values_of(alone)));
    });
  }
  EXPECT_TRUE(messages.warnings.empty());
  run({0, 10, 10}, [&](int /*rank*/, Network& own, const Data& data) { own.train_step(data); });
  EXPECT_TRUE(messages.warnings.empty());
  run({0, 100, 200}, [&](int /*rank*/, Network& own, const Data& data) { own.train_step(data); });
  ASSERT_EQ(messages.warnings.size(), 1);
  EXPECT_NE(messages.warnings[0].find("only 1 of the 2 ranks compute a batch of 200"), std::string::npos);
  run({0, 100, 200, 200}, [&](int /*rank*/, Network& own, const Data& data) { own.train_step(data); });
  EXPECT_TRUE(messages.warnings.back().ends_with("block_size of at most 66"));
}

TEST_F(OnRanks, GraphsOfAnySizesGiveTheSameBits) {
  network = Network(Rings::layers(), {.dtype = float64});
  network.compile("mse", adam(0.01));

  const Rings whole({0, 400});
  const Data data = whole.data();
  Tensors expected{Tensor(whole.sizes.shape), Tensor(whole.nodes.shape)};
  network.predict(std::array{view(whole.nodes), ConstView(whole.edges.data(), {std::ssize(whole.edges) / 2, 2}),
                             ConstView(whole.owners.data(), {std::ssize(whole.owners)})},
                  std::array{view(expected[0]), view(expected[1])});
  Tensors found{Tensor(expected[0].shape), Tensor(expected[1].shape)};
  Network(network).train_step(data, std::array{view(found[0]), view(found[1])});
  EXPECT_TRUE(is_close(found[0], expected[0], 1e-14) && is_close(found[1], expected[1], 1e-14));
  Network alone = network;
  alone.train_step(data);
  alone.fit(data, {.batch_size = 250});

  const Index cuts{0, 3, 3, 177, 400};
  on_ranks(4, [&](int rank, const std::shared_ptr<Communicator>& ranks) {
    const Rings mine({cuts[rank], cuts[rank + 1]});
    Network own = network;
    own.distribute(ranks);
    own.train_step(mine.data());
    own.fit(mine.data(), {.batch_size = 250});
    EXPECT_TRUE(has_same_bits(values_of(own), values_of(alone)));
  });
}

TEST_F(OnRanks, OnlySomeNeedGiveWeightsOrAskForOutputs) {
  network.compile("mse", adam(0.01), {.metrics = "r2", .block_size = 4});
  std::fill_n(weights.values.begin(), 7, 1);
  Network alone = network;
  Tensor expected({21, 3});
  alone.train_step(all, std::array{view(expected)});
  alone.fit(all, {.batch_size = 10});
  run({0, 7, 7, 21}, [&](int rank, Network& own, const Data& data) {
    const Data given = rank == 2 ? data : Data{data.x, data.y};
    Tensor found({7, 3});
    rank == 0 ? own.train_step(given, std::array{view(found)}) : own.train_step(given);
    own.fit(given, {.batch_size = 10});
    EXPECT_TRUE(has_same_bits(values_of(own), values_of(alone)));
    EXPECT_EQ(own.history(), alone.history());
    EXPECT_TRUE(rank != 0 || std::ranges::equal(found.values, std::span(expected.values).first(21)));
  });
}

TEST_F(OnRanks, ASmallerBlockKeepsThemBusyAndStaysInTheCheckpoint) {
  network = Network({input({2, 6, 5}), flatten(), dense(600), dense(600), dense(600), dense(600), dense(3)});
  x = random.tensor({200, 2, 6, 5});
  y = random.tensor({200, 3});
  weights = random.tensor({200}, 0, 1);
  all = {{view(x)}, {view(y)}, {view(weights)}};
  EXPECT_TRUE(fails([&] { network.compile("mse", sgd(0.01), {.block_size = 0}); }, bad_argument, {"block_size"}));
  network.compile("mse", sgd(0.01));
  Network usual = network;
  network.compile("mse", sgd(0.01), {.block_size = 67});
  Network alone = network;
  network.save(folder.path / "run.h5");
  network = Network::load(folder.path / "run.h5");
  usual.train_step(all);
  alone.train_step(all);
  EXPECT_TRUE(is_close(values_of(alone), values_of(usual), 1e-6));
  EXPECT_FALSE(has_same_bits(values_of(alone), values_of(usual)));
  run({0, 10, 10, 200}, [&](int /*rank*/, Network& own, const Data& data) {
    own.train_step(data);
    EXPECT_TRUE(has_same_bits(values_of(own), values_of(alone)));
  });
  EXPECT_TRUE(messages.warnings.empty());
}

// A network on a field takes its batch in one piece.
TEST_F(OnRanks, TheBlocksOfABatchAddUpToTheWhole) {
  x = random.tensor({700, 2, 6, 5}, 1, 4);
  y = random.tensor({700, 3});
  for (const Layer& middle : {dropout(0.2), batch_norm()}) {
    network =
        Network({input({2, 6, 5}), conv2d(32, 3), middle, conv2d(32, 3), flatten(), dense(3)}, {.dtype = float64});
    network.compile("mse", sgd(0.1));
    Network whole = network;
    whole.decompose(nullptr, {{6, 5}, {0, 0}, {6, 5}});
    Network custom = network;
    custom.compile("custom", sgd(0.1 / 1.5));
    custom.set_loss(half_squares);
    const double loss = whole.train_step(view(x), view(y));
    EXPECT_NEAR(network.train_step(view(x), view(y)), loss, 1e-12);
    EXPECT_NEAR(custom.train_step(view(x), view(y)), 1.5 * loss, 1e-12);
    EXPECT_TRUE(is_close(values_of(network), values_of(whole), 1e-12));
    EXPECT_TRUE(is_close(values_of(custom), values_of(whole), 1e-12));
  }
}

TEST_F(OnRanks, ALossOfTheHostSeesItsOwnSamplesAndGivesTheSameBits) {
  x = random.tensor({300, 2, 6, 5}, 1, 4);
  y = random.tensor({300, 3});
  weights = random.tensor({300}, 0, 1);
  network = Network({input({2, 6, 5}), conv2d(32, 3), batch_norm(), conv2d(32, 3), flatten(), dense(3)});
  network.compile("custom", sgd(0.01));
  Network alone = network;
  alone.set_loss(half_squares);
  Tensor outputs({300, 3});
  const double loss = alone.train_step({{view(x)}, {view(y)}, {view(weights)}}, std::array{view(outputs)});
  const Index cuts{0, 7, 7, 210, 300};
  run(cuts, [&](int rank, Network& own, const Data& data) {
    const Range mine{cuts[rank], cuts[rank + 1]};
    own.set_loss([&](const LossBatch& batch) {
      EXPECT_TRUE(std::ranges::equal(batch.targets, std::span(y.values).subspan(3 * mine.begin, 3 * mine.size())));
      half_squares(batch);
    });
    Tensor given({mine.size(), 3});
    EXPECT_EQ(own.train_step(data, std::array{view(given)}), loss);
    EXPECT_TRUE(has_same_bits(values_of(own), values_of(alone)));
    EXPECT_TRUE(std::ranges::equal(given.values, std::span(outputs.values).subspan(3 * mine.begin, 3 * mine.size())));
  });
}

TEST_F(OnRanks, AnErrorOnOneReachesAllAndLeavesThemInStep) {
  const Tensor wide({7, 4});
  Tensor spoilt({7, 3});
  spoilt.values[3] = std::nan("");
  Network alone = network;
  alone.train_step(all);
  run({0, 7, 14, 21}, [&](int rank, Network& own, const Data& data) {
    const auto with_target = [&](const Tensor& target) { return rank == 1 ? Data{data.x, {view(target)}} : data; };
    EXPECT_TRUE(fails([&] { own.train_step(with_target(wide)); }, bad_argument, {"on rank 1: y must have the shape"}));
    EXPECT_TRUE(
        fails([&] { own.fit(data, {.validation = with_target(wide)}); }, bad_argument, {"on rank 1: validation: y"}));
    EXPECT_TRUE(fails([&] { own.train_step(with_target(spoilt)); }, Status::not_finite, {"rank 1", "step 1"}));
    EXPECT_TRUE(
        fails([&] { own.fit(data, {.batch_size = 4 + rank}); }, bad_argument, {"differ in their options of fit"}));
    EXPECT_TRUE(fails([&] { own.save(folder.path / "no" / "run.h5"); }, Status::file_error, {"on rank 0: saving"}));
    own.train_step(data);
    EXPECT_TRUE(has_same_bits(values_of(own), values_of(alone)));

    const auto callback = [&](const Progress& /*progress*/) {
      return rank == 2 ? throw std::logic_error("no") : false;
    };
    EXPECT_TRUE(fails([&] { own.fit(data, {.callback = callback}); }, bad_argument, {"on rank 2: no"}));
    Network other = own;
    if (rank == 0) other.set_parameters(view(Tensor({own.parameter_count()})));
    EXPECT_TRUE(fails([&] { other.fit(data); }, bad_argument, {"differ in their weights"}));
    EXPECT_TRUE(fails([&] { other.adapt(data); }, bad_argument, {"differ in their weights"}));
    EXPECT_TRUE(fails([&] { other.evaluate_elements(data); }, bad_argument, {"differ in their weights"}));
    const std::int64_t steps = own.steps();
    EXPECT_TRUE(fails([&] { own.fit(data, {.checkpoint = folder.path / (rank == 1 ? "no/run.h5" : "run.h5")}); },
                      Status::file_error, {"on rank 1"}));
    EXPECT_EQ(own.steps(), steps);
    own.set_learning_rate(rank == 0 ? 0.5 : 0.1);
    EXPECT_TRUE(fails([&] { own.train_step(data); }, bad_argument, {"differ in their losses, optimisers"}));
    const auto diverge = [&] { rank == 0 ? own.save(folder.path / "run.h5") : static_cast<void>(own.evaluate(data)); };
    EXPECT_TRUE(fails(diverge, bad_argument, {"not making the same calls"}));
    if (rank == 0) {
      EXPECT_TRUE(fails([&] { own.train_step(data); }, bad_argument, {"out of step"}));
    }
  });
}

TEST_F(OnRanks, TheirFieldsMayDifferInSize) {
  network = Network({input({2, -1}), standardize(), conv1d(3, 1), batch_norm(), conv1d(1, 1)}, {.dtype = float64});
  network.compile("mse", sgd(0.1));
  const Tensor field = random.tensor({1, 2, 12});
  const Tensor target = random.tensor({1, 1, 12});
  Network alone = network;
  alone.train_step(view(field), view(target));
  run({0, 0, 0}, [&](int rank, Network& own, const Data& /*data*/) {
    const auto part = [&](const Tensor& whole) {
      return ConstView(&whole.values[rank == 0 ? 0 : 5], float64, Index{1, whole.shape[1], rank == 0 ? 5 : 7},
                       view(whole).strides());
    };
    own.train_step(part(field), part(target));
    EXPECT_TRUE(is_close(values_of(own), values_of(alone), 1e-13));
  });
}

}  // namespace
}  // namespace neurtran::test
