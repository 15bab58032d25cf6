// Whole runs: validation, history, stopping, and restarts.
#include <cmath>

#include "support/training.hpp"

namespace neurtran::test {
namespace {

class Runs : public testing::Test {
 protected:
  static Network compiled(const Optimizer& optimizer, const CompileOptions& options = {},
                          DataType type = DataType::float32) {
    Network network(noisy_cnn(), {.dtype = type, .seed = 3});
    network.compile("mse", optimizer, options);
    return network;
  }

  Messages messages;
  TemporaryFolder folder;
  std::filesystem::path path = folder.path / "run.h5";
  Random random{1};
  Tensor x = random.tensor({23, 2, 6, 5}, 3, 8);
  Tensor y = random.tensor({23, 3});
  Data data{{view(x)}, {view(y)}};
};

TEST_F(Runs, RestartAfterAnyBatchWithTheSameBitsOnAnyThreads) {
  const CompileOptions everything{.schedule = {"plateau", {{"patience", std::int64_t{0}}, {"factor", 0.5}}},
                                  .l2 = 1e-3,
                                  .clip_norm = 0.5,
                                  .accumulate = 3,
                                  .metrics = "mae"};
  const Optimizer search{"lbfgs", {{"iterations", std::int64_t{2}}}};
  for (const Network& fresh : {compiled(adam(0.05), everything), compiled(search, {}, float64)}) {
    FitOptions options{.batch_size = 5, .until_epoch = 30, .validation_split = 0.2, .patience = 3};
    Network whole = fresh;
    whole.fit(data, options);
    ASSERT_GT(whole.epochs(), 3);
    ASSERT_LT(whole.epochs(), 30);

    options.checkpoint = path;
    options.callback = [](const Progress& /*progress*/) { return true; };
    fresh.save(path);
    for (std::int64_t batch = 0; batch < 4 * whole.epochs() + 2; ++batch) {
      const Threads threads(static_cast<int>(1 + batch % 3));
      Network::load(path).fit(data, options);
    }
    const Network resumed = Network::load(path);
    EXPECT_TRUE(has_same_bits(values_of(resumed), values_of(whole)));
    EXPECT_EQ(resumed.history(), whole.history());
    EXPECT_EQ(resumed.steps(), whole.steps());
  }
}

// The file is what this network's checkpoint was after its 10th batch. Every release must go on from it.
TEST_F(Runs, GoOnFromAFileOfFormatVersion1) {
  const CompileOptions everything{.schedule = {"plateau", {{"patience", std::int64_t{0}}, {"factor", 0.5}}},
                                  .l2 = 1e-3,
                                  .clip_norm = 0.5,
                                  .accumulate = 3,
                                  .metrics = "mae"};
  const FitOptions options{.batch_size = 5, .until_epoch = 5, .validation_split = 0.2, .patience = 9};
  Network whole = compiled(adam(0.05), everything, float64);
  whole.fit(data, options);
  Network stored = Network::load(NEURTRAN_TEST_DATA "/checkpoint_v1_training.h5");
  EXPECT_EQ(stored.steps(), 3);
  EXPECT_EQ(stored.history().at("val_mae").size(), 2);
  stored.fit(data, options);
  EXPECT_TRUE(is_close(values_of(stored), values_of(whole), 1e-9));
  EXPECT_TRUE(messages.warnings.empty());
}

// The file is what this network's checkpoint was after its 10th batch, with names for the columns.
TEST_F(Runs, GoOnFromAFileOfFormatVersion2) {
  x = Tensor({23, 2});
  y = Tensor({23, 1});
  for (std::size_t i = 0; i < 46; ++i) y.values[i / 2] += x.values[i] = static_cast<double>(i * i % 17) / 8;
  const Layer constrained = dense(1).set("B_penalty", "0.01 0.1").set("B_non_negative", std::int64_t{1});
  Network whole({input({2}), standardize(), dense(4), Layer{"GaussianNoise"}.set("deviation", 0.1), constrained},
                {.dtype = float64, .seed = 3});
  whole.compile("mse", adam(0.05));
  const FitOptions options{.batch_size = 5, .until_epoch = 5, .validation_split = 0.2, .patience = 9};
  whole.fit(view(x), view(y), options);
  Network stored = Network::load(NEURTRAN_TEST_DATA "/checkpoint_v2.h5");
  EXPECT_EQ(stored.steps(), 10);
  EXPECT_EQ(stored.outline().inputs[0].columns, (std::vector<std::string>{"T", "q"}));
  EXPECT_EQ(stored.outline().outputs[0].columns, std::vector<std::string>{"rain"});
  Network changed = stored;
  stored.fit(view(x), view(y), options);
  EXPECT_TRUE(is_close(values_of(stored), values_of(whole), 1e-9));
  EXPECT_TRUE(messages.warnings.empty());
  y.values[1] += 1;
  changed.fit(view(x), view(y), options);
  EXPECT_EQ(changed.steps(), stored.steps() + 2);
}

TEST_F(Runs, RecordTheirHistoryAndValidateAsEvaluateDoes) {
  Network network =
      compiled(sgd(0.01), {.schedule = {"step", {{"steps", std::int64_t{2}}, {"factor", 0.5}}}, .metrics = "rmse"});
  Network split = network;
  const Data train{{rows(x, {0, 20})}, {rows(y, {0, 20})}};
  const Data held_out{{rows(x, {20, 23})}, {rows(y, {20, 23})}};
  network.fit(train, {.batch_size = 10});
  const std::vector<double> losses = network.fit(train, {.epochs = 2, .batch_size = 10, .validation = held_out});
  const History& history = network.history();
  EXPECT_EQ(history.at("learning_rate"), (std::vector{0.01, 0.005, 0.0025}));
  EXPECT_EQ(history.at("loss").back(), losses.back());
  EXPECT_TRUE(std::isnan(history.at("val_loss")[0]));
  const Tensor error = reference::zip(predict(network, x), y, std::minus<>());
  double sum = 0;
  for (std::size_t i = 60; i < 69; ++i) sum += error.values[i] * error.values[i] / 9;
  EXPECT_NEAR(history.at("val_loss")[2], sum, 1e-6);
  EXPECT_NEAR(history.at("val_rmse")[2], std::sqrt(sum), 1e-6);
  EXPECT_EQ(history.at("val_loss")[2], network.evaluate(held_out).at("loss"));
  EXPECT_NE(messages.progress.back().find("epoch 3/3  100%  loss "), std::string::npos);
  EXPECT_NE(messages.progress.back().find("  val_rmse "), std::string::npos);

  split.fit(data, {.epochs = 3, .batch_size = 10, .validation_split = 0.13});
  EXPECT_TRUE(has_same_bits(values_of(split), values_of(network)));
}

TEST_F(Runs, StopEarlyWithTheBestWeights) {
  Network network = compiled(adam(0.05));
  std::vector<Tensor> by_epoch;
  FitOptions options{.epochs = 100, .validation_split = 0.3, .patience = 4};
  options.callback = [&](const Progress& progress) {
    EXPECT_EQ(progress.validation_loss, network.history().at("val_loss").back());
    by_epoch.push_back(values_of(network));
    return false;
  };
  network.fit(data, options);
  const std::vector<double> losses = network.history().at("val_loss");
  const auto best = std::ranges::min_element(losses) - losses.begin();
  EXPECT_EQ(network.epochs(), best + 5);
  EXPECT_TRUE(has_same_bits(values_of(network), by_epoch[best]));
  EXPECT_GE(network.fit(data, options).size(), 5);
}

TEST_F(Runs, WriteCheckpointsAsOftenAsAsked) {
  Network network = compiled(adam());
  Index saved;
  const auto look = [&](const Progress& /*progress*/) {
    saved.push_back(exists(path) ? Network::load(path).steps() : 0);
    return false;
  };
  network.fit(data, {.epochs = 2, .batch_size = 8, .checkpoint = path, .callback = look});
  network.fit(data, {.batch_size = 5, .checkpoint = path, .checkpoint_steps = 2, .callback = look});
  EXPECT_EQ(saved, (Index{0, 0, 0, 3, 3, 3, 6, 6, 8, 8, 10}));
  EXPECT_EQ(Network::load(path).steps(), 11);
}

TEST_F(Runs, StartAnEpochAgainOnOtherData) {
  Network network = compiled(adam());
  network.fit(data, {.batch_size = 8, .callback = [](const Progress& /*progress*/) { return true; }});
  EXPECT_EQ(network.epochs(), 0);
  network.fit(rows(x, {0, 16}), rows(y, {0, 16}), {.batch_size = 8});
  EXPECT_EQ(network.steps(), 3);
  ASSERT_EQ(messages.warnings.size(), 1);
  EXPECT_NE(messages.warnings[0].find("8 of 23"), std::string::npos);
}

TEST_F(Runs, LetTheCallbackUseTheNetworkButNotTrainIt) {
  auto network = std::make_unique<Network>(compiled(sgd(0.1)));
  const auto callback = [&](const Progress& progress) {
    EXPECT_TRUE(fails([&] { network->fit(data); }, bad_argument, {"callback"}));
    EXPECT_TRUE(fails([&] { network->compile("mse", sgd()); }, bad_argument, {"callback"}));
    EXPECT_TRUE(fails([&] { network->freeze("Conv_1"); }, bad_argument, {"callback"}));
    EXPECT_GT(network->evaluate(data).at("loss"), 0);
    EXPECT_EQ(progress.learning_rate, progress.steps == 1 ? 0.1 : 0.01);
    network->set_learning_rate(0.01);
    if (progress.steps == 2) network.reset();
    return false;
  };
  const FitOptions options{.batch_size = 8, .checkpoint = path, .checkpoint_steps = 1, .callback = callback};
  EXPECT_TRUE(fails([&] { network->fit(data, options); }, bad_argument, {"destroyed"}));
  EXPECT_EQ(Network::load(path).learning_rate(), 0.01);
}

TEST_F(Runs, ForgetWhatTheyHaveSeenOfOtherData) {
  Network network = compiled(adam(0.01));
  network.fit(data, {.until_epoch = 5, .patience = 50});
  network.fit(data, {.batch_size = 8, .patience = 50, .callback = [](const Progress& /*progress*/) { return true; }});
  for (double& value : y.values) value += 10;
  const std::int64_t steps = network.steps();
  EXPECT_EQ(network.fit(data, {.batch_size = 8, .until_epoch = 15, .patience = 3}).size(), 10);
  EXPECT_EQ(network.steps(), steps + 30);
  EXPECT_EQ(messages.warnings.size(), 1);
}

TEST_F(Runs, RefuseBadOptionsAndKeepTheWeightsAtANaN) {
  Network network = compiled(adam());
  const Tensor start = values_of(network);
  const auto refuses = [&](const FitOptions& options, const std::string& reason, Status status = bad_argument) {
    return fails([&] { network.fit(data, options); }, status, {reason});
  };
  EXPECT_TRUE(refuses({.epochs = 1, .until_epoch = 1}, "together"));
  EXPECT_TRUE(refuses({.validation = {{view(x)}, {view(x)}}}, "validation: y must"));
  EXPECT_TRUE(refuses({.validation_split = 0.01}, "does not divide"));
  EXPECT_TRUE(refuses({.patience = 0}, "patience"));
  EXPECT_TRUE(refuses({.checkpoint_steps = 5}, "needs a checkpoint"));
  EXPECT_TRUE(refuses({.checkpoint = "model.onnx"}, "restart"));
  EXPECT_TRUE(refuses({.checkpoint = folder.path / "no" / "run.h5"}, "folder", Status::file_error));
  EXPECT_TRUE(has_same_bits(values_of(network), start));

  Network clean = network;
  const double first = std::exchange(y.values[0], std::nan(""));
  EXPECT_TRUE(refuses({.shuffle = false}, "step 1", Status::not_finite));
  EXPECT_TRUE(has_same_bits(values_of(network), start));
  y.values[0] = first;
  const double good = std::exchange(y.values[40], std::nan(""));
  EXPECT_TRUE(refuses({.batch_size = 5, .shuffle = false}, "step 3", Status::not_finite));
  y.values[40] = good;  // The epoch goes on once the batch that failed is mended.
  for (Network* each : {&network, &clean}) each->fit(data, {.batch_size = 5, .shuffle = false});
  EXPECT_TRUE(has_same_bits(values_of(network), values_of(clean)));
}

}  // namespace
}  // namespace neurtran::test
