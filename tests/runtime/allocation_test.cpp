// A program of its own, since it replaces the allocator.
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <new>
#include <optional>
#include <thread>

#include "support/harness.hpp"

namespace {

std::atomic<std::int64_t> allocations{0};

/// The allocations with these numbers fail.
std::atomic<std::int64_t> first_refused{0};
std::atomic<std::int64_t> last_refused{0};

bool is_refused() {
  const std::int64_t number = ++allocations;
  return number >= first_refused && number <= last_refused;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): the linker's --wrap fixes these names.
extern "C" void* __real_calloc(std::size_t count, std::size_t size);
extern "C" void* __wrap_calloc(std::size_t count, std::size_t size) {
  return is_refused() ? nullptr : __real_calloc(count, size);
}

// `operator new(std::size_t)`
extern "C" void* __real__Znwm(std::size_t size);
extern "C" void* __wrap__Znwm(std::size_t size) {
  if (is_refused()) throw std::bad_alloc();
  return __real__Znwm(size);
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

namespace neurtran::test {
namespace {

template <class Body>
std::int64_t allocations_in(const Body& body) {
  const std::int64_t before = allocations;
  body();
  return allocations - before;
}

TEST(Allocation, NoneOnceAPlanHasRunWhateverTheNumberOfSamples) {
  const Network network(small_cnn());
  const Tensor x({1000, 3, 12, 10});
  Tensor y({1000, 5});
  const auto call = [&](std::int64_t samples) {
    network.predict({x.values.data(), {samples, 3, 12, 10}}, {y.values.data(), {samples, 5}});
  };
  EXPECT_GT(allocations_in([&] { call(1); }), 0);
  for (const std::int64_t samples : {1, 7, 200, 1000}) EXPECT_EQ(allocations_in([&] { call(samples); }), 0) << samples;
}

TEST(Allocation, NoneInTheHostsThreadsOnceEachHasSeenAShape) {
  const Network network({input({2, -1}), conv1d(3, 2).activation("tanh")});
  const Tensor x({300, 2, 9});
  std::int64_t before = 0;
#pragma omp parallel num_threads(3) default(none) shared(network, x, before, allocations)
  {
    Tensor y({300, 3, 8});
    const auto call = [&](std::int64_t samples, std::int64_t cells) {
      network.predict({x.values.data(), {samples, 2, cells}}, {y.values.data(), {samples, 3, cells - 1}});
    };
    for (const std::int64_t cells : {5, 9}) call(1, cells);
#pragma omp barrier
#pragma omp single
    before = allocations;
    for (std::int64_t samples = 1; samples <= 300; ++samples) call(samples, samples % 2 == 0 ? 5 : 9);
  }
  EXPECT_EQ(allocations, before);
}

TEST(Allocation, NoneForAPredictionAfterATrainingStep) {
  Network network(small_cnn());
  network.compile("mse", adam());
  const Tensor x({2, 3, 12, 10});
  Tensor y({2, 5});
  network.predict(view(x), view(y));
  network.train_step(view(x), view(y));
  EXPECT_EQ(allocations_in([&] { network.predict(view(x), view(y)); }), 0);
}

TEST(Allocation, NoneForDerivativesOnceTheyHaveRun) {
  const Network network(small_cnn());
  const Tensor x({9, 3, 12, 10});
  Tensor dx = x;
  Tensor dy({9, 5});
  const Linearization point = network.linearize(view(x));
  const auto call = [&] {
    network.tangent(view(x), view(dx), view(dy));
    network.adjoint(view(x), view(dy), view(dx));
    network.tangent(point, view(dx), view(dy));
    network.adjoint(point, view(dy), view(dx));
  };
  call();
  EXPECT_EQ(allocations_in(call), 0);
}

TEST(Allocation, NoneForFewerNodesOrEdges) {
  LayerGraph g;
  g.output(g.add(kipf_conv(2), {g.add(node_input(3)), g.add(edge_list())}));
  const Network network(g.layers());
  const Tensor x({50, 3});
  const std::vector<std::int64_t> edges(180);
  Tensor y({50, 2});
  const auto call = [&](std::int64_t nodes, std::int64_t count) {
    network.predict(std::array{ConstView(x.values.data(), {nodes, 3}), ConstView(edges.data(), {count, 2})},
                    std::array{View(y.values.data(), {nodes, 2})});
  };
  call(50, 90);
  for (const std::int64_t nodes : {1, 7, 49}) EXPECT_EQ(allocations_in([&] { call(nodes, nodes - 1); }), 0) << nodes;
}

TEST(Allocation, NoneForValidatingOrRepeatingAPooling) {
  const Layer layer = maxpool2d(3).stride(2).set("pads", "[1, 0, 1, 1]");
  const Tensor x({2, 3, 9, 8});
  Tensor y({2, 3, 5, 4});
  EXPECT_EQ(allocations_in([&] { EXPECT_TRUE(Pooling::validate(layer, view(x))); }), 0);
  const Pooling pooling(layer, view(x));
  pooling.forward(view(x), view(y));
  EXPECT_EQ(allocations_in([&] { pooling.forward(view(x), view(y)); }), 0);
}

/// The resident memory of this process, in multiples of the weights of a network that are 64 MB.
class Footprint : public testing::Test {
 protected:
  static constexpr std::int64_t width = 1024;
  static constexpr int depth = 16;

  void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "a sanitizer has its own use for memory";
#endif
    if (!reset_peak()) GTEST_SKIP() << "this system does not tell";
    Network(small_cnn()).save(folder.path / "warm.h5");
    start_ = weights_in("VmRSS:");
  }

  [[nodiscard]] double held() const { return weights_in("VmRSS:") - start_; }

  [[nodiscard]] double peak_in(const std::function<void()>& work) const {
    reset_peak();
    work();
    return weights_in("VmHWM:") - start_;
  }

  const Threads threads{1};
  const TemporaryFolder folder;

 private:
  static bool reset_peak() { return static_cast<bool>(std::ofstream("/proc/self/clear_refs") << "5" << std::flush); }

  static double weights_in(const std::string& field) {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word && word != field;) {
    }
    double kilobytes = 0;
    status >> kilobytes;
    return 1024 * kilobytes / (sizeof(float) * width * width * depth);
  }

  double start_ = 0;
};

TEST_F(Footprint, HasOneCopyOfTheWeightsForEachDirectionAndNoneForFiles) {
  constexpr double slack = 0.5;
  std::vector<Layer> layers{input({width})};
  for (int i = 0; i < depth; ++i) layers.insert(layers.end(), {dense(width), batch_norm(), activation("tanh")});
  const Tensor x = Random(1).tensor({1, width});
  std::optional<Network> network(layers);
  const Tensor expected = predict(*network, x);
  for (const char* name : {"model.h5", "model.onnx"})
    EXPECT_LT(peak_in([&] { network->save(folder.path / name); }), 2 + slack) << name;
  Tensor dx = x;
  Tensor dy = x;
  const auto differentiate = [&] {
    network->tangent(view(x), view(dx), view(dy));
    network->adjoint(view(x), view(dy), view(dx));
    network->adjoint(network->linearize(view(x)), view(dy), view(dx));
  };
  EXPECT_LT(peak_in(differentiate), 3 + slack);
  for (const char* name : {"model.h5", "model.onnx"}) {
    network.reset();
    const double left = held();  // The allocator may keep what was freed.
    EXPECT_LT(peak_in([&] { network = Network::load(folder.path / name); }) - left, 1 + slack) << name;
    EXPECT_TRUE(is_close(predict(*network, x), expected, 1e-5)) << name;
    EXPECT_LT(held() - left, 2 + slack) << name;
  }
}

/// Works on the network, and may leave results in the array.
using Work = std::function<void(Network&, Tensor&)>;

struct Outcome {
  std::int64_t allocations = 0;
  bool has_failed = false;
  Tensor results{{6, 3, 12, 10}};
  Tensor parameters;
};

/// Refuses `count` of the allocations of `work`, from the one numbered `first`, and if that fails does it again. The
/// thread is new, and so has no scratch memory yet.
Outcome outcome_of(const std::vector<Layer>& layers, const Work& work, std::int64_t first, std::int64_t count) {
  Outcome outcome;
  Network network(layers, {.seed = 0});
  network.compile("mse", adam());
  std::thread([&] {
    first_refused = allocations + first;
    last_refused = first_refused + count - 1;
    try {
      outcome.allocations = allocations_in([&] { work(network, outcome.results); });
    } catch (const std::bad_alloc&) {
      outcome.has_failed = true;
    } catch (const Error& error) {
      last_refused = 0;
      outcome.has_failed = true;
      EXPECT_EQ(error.status(), Status::out_of_memory) << error.what();
    }
    last_refused = 0;
    if (outcome.has_failed) work(network, outcome.results);
  }).join();
  outcome.parameters = Tensor({network.parameter_count()});
  network.get_parameters(view(outcome.parameters));
  return outcome;
}

/// Wherever the memory runs out, for a moment or for good, that is an error, and another try gives the usual bits.
void expect_to_bear_a_lack_of_memory(const std::vector<Layer>& layers, const Work& work) {
  constexpr std::int64_t tries = 60;
  const Messages quiet;
  const Outcome usual = outcome_of(layers, work, 0, 0);
  std::int64_t failures = 0;
  for (std::int64_t first = 1; first <= usual.allocations; first += usual.allocations / tries + 1) {
    for (const std::int64_t count : {1, 1 << 30}) {
      const Outcome outcome = outcome_of(layers, work, first, count);
      failures += outcome.has_failed ? 1 : 0;
      ASSERT_TRUE(has_same_bits(outcome.results, usual.results)) << count << " refused from " << first;
      ASSERT_TRUE(has_same_bits(outcome.parameters, usual.parameters)) << count << " refused from " << first;
    }
  }
  EXPECT_GT(failures, 0);
}

class LackOfMemory : public testing::Test {
 protected:
  static View scores(Tensor& room) { return {room.values.data(), {6, 5}}; }

  const Tensor x = Random(1).tensor({6, 3, 12, 10});
  const Tensor y = Random(2).tensor({6, 5});
};

TEST_F(LackOfMemory, InBuildingAndPredicting) {
  const std::vector<Layer> layers{input({3, -1, -1}), conv2d(4, 3), global_pool("average"), flatten(), dense(5)};
  expect_to_bear_a_lack_of_memory(layers, [&](Network& network, Tensor& room) {
    network = Network(layers, {.seed = 3});
    network.predict(view(x), scores(room));
  });
}

TEST_F(LackOfMemory, InDerivativesAndPooling) {
  expect_to_bear_a_lack_of_memory(small_cnn(), [&](Network& network, Tensor& room) {
    network.adjoint(network.linearize(view(x)), view(y), view(room));
    Pooling(maxpool2d(3), view(x)).forward(view(x), {room.values.data(), {6, 3, 4, 3}});
  });
}

TEST_F(LackOfMemory, InAStep) {
  expect_to_bear_a_lack_of_memory(small_cnn(),
                                  [&](Network& network, Tensor&) { network.train_step(view(x), view(y)); });
}

TEST_F(LackOfMemory, InFitting) {
  const std::vector<Layer> layers{input({3, 12, 10}), standardize(), batch_norm(), flatten(), dense(5)};
  expect_to_bear_a_lack_of_memory(layers, [&](Network& network, Tensor& room) {
    network.fit(view(x), view(y), {.batch_size = 2, .until_epoch = 2, .validation_split = 0.3});
    network.predict(view(x), scores(room));
  });
}

TEST_F(LackOfMemory, InSavingAndLoading) {
  const TemporaryFolder folder;
  const std::vector<Layer> layers{input({3, 12, 10}), maxpool2d(2), flatten(), dense(400).activation("relu"), dense(5)};
  for (const char* name : {"model.h5", "model.onnx"}) {
    expect_to_bear_a_lack_of_memory(layers, [&](Network& network, Tensor& room) {
      network.save(folder.path / name);
      Network::load(folder.path / name).predict(view(x), scores(room));
    });
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), 2);
}

}  // namespace
}  // namespace neurtran::test
