// neurtran inside a host: its threads, its floating-point mode, and the same bits however it is called.
#include <omp.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>

#include "support/harness.hpp"

namespace neurtran::test {
namespace {

Tensor samples_of(const Tensor& batch, std::int64_t first, std::int64_t count) {
  const std::int64_t size = std::ssize(batch.values) / batch.shape[0];
  Index shape = batch.shape;
  shape[0] = count;
  return {shape, {batch.values.begin() + first * size, batch.values.begin() + (first + count) * size}};
}

TEST(Prediction, HasTheSameBitsAloneInAnyBatchAndOnAnyNumberOfThreads) {
  std::vector layers = small_cnn();
  layers.insert(layers.end(), {dense(300).activation("tanh"), dense(11).activation("softmax")});
  const Tensor x = Random(7).tensor({229, 3, 12, 10});
  on_each_instruction_set([&] {
    for (const DataType type : real_types) {
      const Network network(layers, {.dtype = type});
      const Tensor whole = predict(network, x);
      for (const int count : {1, 2, 3}) {
        const Threads threads(count);
        for (const std::int64_t size : {1, 5, 13, 200}) {
          EXPECT_TRUE(has_same_bits(predict(network, samples_of(x, 17, size)), samples_of(whole, 17, size))) << size;
        }
      }
    }
  });
}

TEST(Prediction, HasTheSameBitsWhenThreadsShareTheChannelsOfASmallField) {
  const std::vector layers{input({70, 13, 12}), conv2d(203, 3).padding("same").activation("relu"),
                           conv2d(139, 3).stride(2)};
  Tensor x = Random(11).tensor({1, 70, 13, 12});
  x.values[5] = 1e20;  // Its tile is computed directly.
  on_each_instruction_set([&] {
    const Network network(layers);
    const auto on = [&](int count) {
      const Threads threads(count);
      return predict(network, x);
    };
    const Tensor serial = on(1);
    for (const int count : {2, 6, 7}) EXPECT_TRUE(has_same_bits(on(count), serial)) << count << " threads";
  });
}

TEST(Prediction, FromTheHostsThreadsGivesTheSerialBits) {
  const Tensor x = Random(8).tensor({64, 3, 12, 10});
  const Tensor expected = predict(Network(small_cnn(), {.seed = 0}), x);
  const Network network(small_cnn(), {.seed = 0});  // The threads race to compile its plan.
  int mismatches = 0;
#pragma omp parallel for num_threads(4) schedule(dynamic) reduction(+ : mismatches) default(none) \
    shared(x, expected, network)
  for (std::int64_t first = 0; first < 64; ++first) {
    const std::int64_t size = 64 - first;
    if (!has_same_bits(predict(network, samples_of(x, first, size)), samples_of(expected, first, size))) ++mismatches;
  }
  EXPECT_EQ(mismatches, 0);
}

TEST(Training, HasTheSameBitsOnAnyNumberOfThreads) {
  const Messages quiet;
  Random random(9);
  const Tensor x = random.tensor({150, 3, 12, 10});
  const Tensor y = random.tensor({150, 5});
  const auto trained = [&](int count) {
    const Threads threads(count);
    Network network(small_cnn(), {.seed = 0});
    network.compile("mse", adam(1e-2));
    network.fit(view(x), view(y), {.epochs = 2, .batch_size = 64});
    return predict(network, x);
  };
  const Tensor serial = trained(1);
  for (const int count : {2, 3, 7}) EXPECT_TRUE(has_same_bits(trained(count), serial)) << count << " threads";
}

TEST(Host, KeepsItsRoundingModeItsFlagsAndItsThreadCount) {
  const Tensor x = Random(10).tensor({200, 3, 12, 10});
  const Tensor expected = predict(Network(small_cnn(), {.seed = 0}), x);
  const int threads_before = omp_get_max_threads();
  const Threads threads(3);
  for (const int mode : {FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    std::feclearexcept(FE_ALL_EXCEPT);
    const Tensor y = predict(Network(small_cnn(), {.seed = 0}), x);
    EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
    EXPECT_EQ(std::fegetround(), mode);
    EXPECT_TRUE(has_same_bits(y, expected));
  }
  EXPECT_EQ(omp_get_max_threads(), threads_before);
}

TEST(Host, KeepsItsWorkersAndTheirPrivateData) {
  constexpr int workers = 12;
  static thread_local int mark = 0;
  const int threads_before = omp_get_max_threads();
  omp_set_num_threads(workers);
#pragma omp parallel default(none)
  mark = 1;
  Network network(small_cnn());
  network.compile("mse", adam());
  for (const std::int64_t samples : {3, 20, 70}) {  // They deserve teams of several sizes.
    const Tensor x = Random(11).tensor({samples, 3, 12, 10});
    network.train_step(view(x), view(predict(network, x)));
  }
  int marks = 0;
#pragma omp parallel default(none) reduction(+ : marks)
  marks += mark;
  omp_set_num_threads(threads_before);
  EXPECT_EQ(marks, workers);
}

TEST(Messages, FollowTheVerbosity) {
  const Messages messages;
  Network network({input({1}), dense(1)});
  const Network unused({input({1, 4}), onnx_pool("MaxPool", {}, {"w"})});
  ASSERT_EQ(messages.warnings.size(), 1);
  EXPECT_EQ(messages.warnings[0], "layer 'MaxPool_1': pooling has no use for the initialisers 'w', which are ignored");

  const Tensor x({4, 1});
  network.compile("mse", sgd());
  network.fit(view(x), view(x), {.epochs = 2});
  ASSERT_EQ(messages.progress.size(), 2);
  EXPECT_TRUE(messages.progress[1].starts_with("epoch 2/2  100%  loss 0  "));
  set_verbosity(Verbosity::warnings);
  network.fit(view(x), view(x));
  set_verbosity(Verbosity::progress);
  EXPECT_EQ(messages.progress.size(), 2);
}

}  // namespace
}  // namespace neurtran::test
