// Pooling on a device, against the CPU.
#include "ops/pooling.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "ops/elementwise.hpp"
#include "pooling_cases.hpp"
#include "support/devices.hpp"
#include "support/graphs.hpp"
#include "support/lending.hpp"
#include "support/stand_in.hpp"

namespace neurtran::test {
namespace {

class DevicePooling : public OnDevice {
 protected:
  gpu::Context& lender(bool has_float64 = true) {
    Driver::Traits traits = device().traits();
    traits.has_float64 = traits.has_float64 && has_float64;
    if (!lender_) lender_.emplace(device().name(), std::make_unique<LendingDriver>(device(), traits, waits_));
    return *lender_;
  }

  [[nodiscard]] int waits() const { return waits_; }

 private:
  int waits_ = 0;
  std::optional<gpu::Context> lender_;
};

class EachPoolingKernel : public DevicePooling, public testing::WithParamInterface<std::size_t> {};

TEST_P(EachPoolingKernel, MatchesTheCpu) {
  for (std::uint64_t seed = 0; seed < 6 && !HasFailure(); ++seed)
    check(cases_for_each_kernel()[GetParam()], seed, lender());
}

INSTANTIATE_TEST_SUITE_P(, EachPoolingKernel, testing::Range<std::size_t>(0, cases_for_each_kernel().size()));

class RandomDevicePoolings : public DevicePooling, public testing::WithParamInterface<std::uint64_t> {};

TEST_P(RandomDevicePoolings, MatchTheCpu) {
  const bool is_gpu = device().traits().is_gpu;
  if (!is_gpu && GetParam() >= 2) GTEST_SKIP() << "only a GPU compiles this many kernels in good time";
  Random random(GetParam());
  for (std::uint64_t i = 0; i < 4; ++i) check(random_case(random, i == 0 ? 4 : 1), GetParam() + i, lender());
}

INSTANTIATE_TEST_SUITE_P(, RandomDevicePoolings, testing::Range<std::uint64_t>(0, 48));

class VolumesInNdhwc : public DevicePooling, public testing::WithParamInterface<DataType> {};

TEST_P(VolumesInNdhwc, MatchTheCpu) {
  const reference::Window window{{{2, 2}, {3, 2, 1, 1, 1}, {3, 1, 1, 1, 0}}, true};
  for (const bool is_max : {true, false}) {
    const PoolingCase volume{
        {window, {2, 5, 7, 6, 16}, is_max, true}, GetParam(), is_max ? std::optional(uint8) : std::nullopt};
    for (std::uint64_t seed = 0; seed < 4; ++seed) check(volume, seed, lender());
  }
}

INSTANTIATE_TEST_SUITE_P(, VolumesInNdhwc, testing::Values(float32, float16, uint8, int8),
                         [](const auto& one) { return std::string(name_of(one.param)); });

TEST_F(DevicePooling, ALongMeanKeepsItsDigits) {
  const std::vector<float> x(std::size_t{128} * 128 * 128, 300.1F);
  const ConstView field(x.data(), {1, 1, 128, 128, 128});
  float mean = 0;
  Pooling(global_pool("average"), field, device_name()).forward(field, {&mean, {1, 1, 1, 1, 1}});
  EXPECT_FLOAT_EQ(mean, 300.1F);
}

TEST_F(DevicePooling, UsesTheDevicesArraysWithNoCopyAndNoWait) {
  DeviceMemory memory;
  std::byte* const start = memory.reserve(lender(), 768);
  const View x = lender().here(View(start, float32, Index{4}));
  const View y = lender().here(View(start + 256, float32, Index{2}));
  const View indices = lender().here(View(start + 512, int64, Index{2}));
  lender().transfer(view(Tensor({4}, {1, 5, 7, 2})), x);
  const auto pooling = standalone_pooling(maxpool1d(2), float32, {4}, &lender());
  const int before = waits();
  pooling->forward(x, y, &indices, {});
  pooling->backward(y, x, &indices, nullptr, {});
  EXPECT_EQ(waits(), before);
  Tensor dx({4});
  lender().transfer(x, view(dx));
  EXPECT_EQ(dx.values, (std::vector<double>{0, 5, 7, 0}));
}

TEST_F(DevicePooling, ReportsBadIndicesAndWeightsOfTheDeviceFromTheNextCallThatWaits) {
  DeviceMemory memory;
  std::byte* const start = memory.reserve(lender(), 1280);
  const auto on_device = [&](std::int64_t offset, DataType type, const Tensor& values) {
    const View array = lender().here(View(start + offset, type, values.shape));
    lender().transfer(view(values), array);
    return array;
  };
  const View x = on_device(0, float32, Tensor({4}, {1, 5, 7, 2}));
  const View y = on_device(256, float32, Tensor({2}));
  Tensor result({2});
  const auto wait = [&] { lender().transfer(y, view(result)); };
  const auto maximum = standalone_pooling(maxpool1d(2), float32, {4}, &lender());
  for (const double position : {4, -2, -1, 3}) {  // -1 stands for no position.
    const View indices = on_device(512, int64, Tensor({2}, {position, 0}));
    const std::array<std::function<void()>, 3> calls{[&] { maximum->backward(y, x, &indices, nullptr, {}); },
                                                     [&] { maximum->unpool(y, x, indices); },
                                                     [&] { maximum->unpool_backward(x, y, indices); }};
    for (const auto& call : calls) {
      call();
      if (position == 4 || position == -2) {
        EXPECT_TRUE(fails(wait, bad_argument, {"index", "outside"})) << position;
      }
      EXPECT_NO_THROW(wait()) << position;
    }
  }

  const auto mean = standalone_pooling(avgpool1d(2), float32, {4}, &lender());
  const View mask = on_device(768, float32, Tensor({4}, {1, 1, 0, 1}));
  for (const double weight : {-1.0, nan, std::numeric_limits<double>::infinity()}) {
    const Tensor given({4}, {1, 0, weight, 1});
    const View weights = on_device(1024, float32, given);
    Buffer on_host(float32, result.shape);
    EXPECT_TRUE(
        fails([&] { mean->forward(x, on_host.view(), nullptr, {.weights = weights}); }, bad_argument, {"weight"}));
    mean->forward(x, y, nullptr, {.mask = mask, .weights = weights});
    EXPECT_NO_THROW(wait());
  }
}

TEST_F(DevicePooling, RefusesToServeAForkedProcess) {
  const Tensor x({4});
  Tensor y({2});
  const Pooling pooling(maxpool1d(2), view(x), device_name());
  pooling.forward(view(x), view(y));
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    ::_exit(fails([&] { pooling.forward(view(x), view(y)); }, Status::device_error, {"forked"}) ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(DevicePooling, RefusesWhatTheCpuRefuses) {
  Tensor x({4});
  Tensor y({2}, {7, 7});
  const std::array<std::int32_t, 2> indices{1, 4};
  const Pooling pooling(maxpool1d(2), view(x), device_name());
  const auto refuses = [](const std::function<void()>& call, const std::string& reason) {
    return fails(call, Status::invalid_argument, {reason});
  };
  EXPECT_TRUE(refuses([&] { pooling.forward(view(x), view(x)); }, "y must have the shape (2)"));
  EXPECT_TRUE(refuses([&] { pooling.forward(view(x), {x.values.data(), {2}}); }, "must not share memory"));
  EXPECT_TRUE(refuses([&] { pooling.backward(view(y), view(x), {indices.data(), {2}}); }, "from 0 to 3, but is 4"));
  EXPECT_TRUE(refuses([&] { pooling.forward(view(x), view(y), {.weights = view(Tensor({4}, {1, 1, -1, 1}))}); },
                      "cell 2 has -1"));
  EXPECT_EQ(y.values, std::vector<double>(2, 7));
  EXPECT_TRUE(refuses([&] { Pooling(maxpool1d(2), view(x)).forward(device().here(view(x)), view(y)); },
                      "but the device is cpu"));
  EXPECT_EQ(Pooling::validate(maxpool1d(2), view(x), device_name().substr(0, device_name().find(':')) + ":99").status,
            Status::device_error);
}

TEST_F(DevicePooling, TakesAnEmptyBatch) {
  const ConstView x(nullptr, float32, Index{0, 4});
  EXPECT_NO_THROW(Pooling(maxpool1d(2), x, device_name()).forward(x, {nullptr, float32, Index{0, 2}}));
}

TEST_F(DevicePooling, WithoutFloat64RefusesOnlyWhatNeedsIt) {
  PoolingCase masked{.trial = {{{{2, 2}}}, {1, 1, 6}, false}, .mask = float64};
  check(masked, 1, lender(false));
  const auto is_refused = [&](const PoolingCase& given) {
    return fails([&] { results_of(given, 1, &lender()); }, Status::unsupported, {"has no float64"});
  };
  EXPECT_TRUE(is_refused({masked.trial, float64}));
  EXPECT_TRUE(is_refused({.trial = masked.trial, .weights = float64}));
  masked.trial.window.power = 2;
  EXPECT_TRUE(is_refused(masked));
}

/// Every pass that a plan can hold, with an element-wise function after some.
Graph all_passes(const Shape& shape) {
  const PlacedPooling maximum{{PoolMode::max, false, place({{{3, 2, 1, 1, 1}, {2, 2}}}, shape, 2)}, 2};
  PlacedPooling mean = maximum;
  mean.rule.mode = PoolMode::average;
  mean.rule.power = 2;
  Builder builder;
  const Value x = builder.input({float32, shape});
  const Value weights = builder.input({float32, {1, shape[1], shape[2], shape[3]}});
  const Values pooled = builder.apply(std::make_shared<ops::Pool>(maximum, PoolPass::forward), {x});
  const Value positions = ops::positions_of(pooled[0]);
  return builder.finish({x, weights}, {make_node<ops::Pool>({x * x, pooled[1]}, maximum, PoolPass::pick),
                                       make_node<ops::Pool>({pooled[0], pooled[1]}, maximum, PoolPass::backward) * x,
                                       make_node<ops::Pool>({x, weights * weights}, mean, PoolPass::forward, -9.0),
                                       make_node<ops::Unpool>({pooled[0], positions}, shape, false),
                                       make_node<ops::Unpool>({x, positions}, pooled[0].shape(), true)});
}

TEST_F(DevicePooling, PlansMatchTheCpu) {
  const Graph graph = all_passes({sample_count, 3, 7, 9});
  Random random(1);
  const Tensors inputs{random.tensor({5, 3, 7, 9}),
                       reference::map(random.tensor({1, 3, 7, 9}), [](double w) { return std::max(0.0, w - 0.4); })};
  const Tensors expected = run(graph, inputs, 5);
  const Tensors actual = run(graph, inputs, 5, target());
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_TRUE(is_close(actual[i], expected[i], tolerance(float32))) << i;
}

using PoolingUnderNvrtc = UnderNvrtc;

TEST_F(PoolingUnderNvrtc, EachKernelCompiles) {
  for (const PoolingCase& given : cases_for_each_kernel())
    EXPECT_NO_THROW(results_of(given, 1, &device())) << given.text();
}

}  // namespace
}  // namespace neurtran::test
