// Random poolings against the reference, through the public operator.
#include <hwy/targets.h>

#include "base/kernel_choice.hpp"
#include "cpu/pool/pool.hpp"
#include "support/pooling_trials.hpp"

namespace neurtran::test {
namespace {

/// The output, the indices and the input's gradient, by each way that the operator offers.
Tensors all_results(const Trial& trial, DataType type, const Tensor& values, const Tensor& gradient) {
  Buffer x(type, values);
  Buffer dy(type, gradient);
  const Pooling pooling(trial.layer(), x.view());
  Buffer y(type, dy.tensor().shape);
  Buffer dx(type, values.shape);
  pooling.forward(x.view(), y.view());
  pooling.backward_at(x.view(), dy.view(), dx.view());
  Tensors results{y.tensor(), dx.tensor()};
  if (!trial.is_max) return results;
  for (const DataType index_type : {DataType::int32, DataType::int64}) {
    Buffer indices(index_type, gradient.shape);
    y = Buffer(type, gradient.shape);
    dx = Buffer(type, values.shape);
    pooling.forward(x.view(), y.view(), indices.view());
    pooling.backward(dy.view(), dx.view(), indices.view());
    results.insert(results.end(), {y.tensor(), dx.tensor(), indices.tensor()});
  }
  return results;
}

void check(const Trial& trial, Random& random, bool on_threads) {
  SCOPED_TRACE(trial.text());
  const Tensor x = awkward_values(random, trial.shape);
  const auto pooled = reference::pool(x, trial.window, trial.first_axis(), trial.is_max);
  ASSERT_EQ(static_cast<bool>(Pooling::validate(trial.layer(), view(x))), pooled.has_value());
  if (!pooled) return;
  const Tensor dy = awkward_values(random, pooled->output.shape);
  const Tensor dx = reference::pool_backward(*pooled, dy, x);
  const Tensor places(dy.shape, {pooled->places.begin(), pooled->places.end()});
  const Tensors expected{pooled->output, dx, pooled->output, dx, places, pooled->output, dx, places};

  on_each_instruction_set([&] {
    for (const DataType type : real_types) {
      const Threads serial(1);
      const Tensors results = all_results(trial, type, x, dy);
      for (std::size_t i = 0; i < results.size(); ++i) {
        const bool is_exact = trial.is_max && i != 1 && i % 3 != 0;
        // Sums of small integers can cancel, so the error is not always relative to the result.
        const Tensor shift({}, {is_exact ? 0.0 : 3.0});
        const auto shifted = [&](const Tensor& t) { return reference::zip(t, shift, std::plus<>()); };
        ASSERT_TRUE(is_close(shifted(results[i]), shifted(expected[i]),
                             is_exact || (trial.is_max && i == 0) ? 0 : tolerance(type)))
            << "result " << i;
      }
      if (!on_threads) continue;
      const Threads several(3);
      const Tensors shared = all_results(trial, type, x, dy);
      for (std::size_t i = 0; i < results.size(); ++i)
        ASSERT_TRUE(has_same_bits(shared[i], results[i])) << "result " << i;
    }
  });
}

TEST(PoolingProperty, SmallRandomPoolingsMatchTheReference) {
  Random random(2);
  for (int i = 0; i < 2000 && !HasFailure(); ++i) check(random_trial(random, 1), random, false);
}

/// Channels first, a window of 2 to 7 with a stride of 1 to 3 along each axis, on planes of up to `side` × `side`.
Trial small_window_trial(Random& random, std::int64_t side, std::int64_t planes) {
  Trial trial{
      {{}, random.one_in(4), random.one_in(2), random.one_in(6)}, {random.between(1, 2), planes}, random.one_in(2)};
  for (int i = 0; i < 2; ++i) {
    const std::int64_t kernel = random.between(2, 7);
    const std::int64_t most_padding = random.one_in(2) ? 0 : kernel - 1;
    trial.window.axes.push_back(
        {kernel, random.between(1, 3), 1, random.between(0, most_padding), random.between(0, most_padding)});
    trial.shape.push_back(random.between(random.one_in(4) ? 1 : 7, side));
  }
  return trial;
}

// A forced kernel also gets the jobs on which another is quicker.
TEST(PoolingProperty, EachKernelMatchesTheReferenceOnTheJobsThatItTakes) {
  const reference::Axis centred{3, 1, 1, 1, 1};
  for (const cpu::PoolKernelRow& row : cpu::pool_kernels()) {
    if (row.name == "bytes") continue;  // It takes no real type, and has a test of its own.
    SCOPED_TRACE(row.name);
    const ForcedKernel forced(row.name);
    Random random(28);
    for (int i = 0; i < 150 && !HasFailure(); ++i) {
      Trial trial = random_trial(random, 1);
      for (std::size_t axis = 0; axis < trial.window.axes.size() && i % 5 < 2; ++axis)
        trial.window.axes[axis] = i % 5 == 0 ? centred : reference::Axis{trial.shape[trial.first_axis() + axis]};
      check(trial, random, i % 10 == 0);
    }
    for (int i = 0; i < 60 && !HasFailure(); ++i) {
      Trial trial = small_window_trial(random, 40, 2);
      const reference::Axis halving{2 + i % 2, 2, 1, i / 2 % 2};
      if (i % 3 == 0) trial.window.axes = {halving, halving};
      if (i % 6 == 1) trial.window.axes = {centred, centred};
      trial.is_max = trial.is_max || i % 6 == 1;
      check(trial, random, false);
    }
    // One kernel takes AVX-512.
    const bool may_be_absent = row.name == "shuffled" && (hwy::SupportedTargets() & HWY_AVX3) == 0;
    EXPECT_GE(forced.jobs(), may_be_absent ? 0 : 20);
  }
}

TEST(PoolingProperty, LargeRandomPoolingsMatchTheReferenceOnAnyNumberOfThreads) {
  Random random(3);
  for (int i = 0; i < 40 && !HasFailure(); ++i) check(random_trial(random, 12), random, true);
}

TEST(PoolingProperty, SmallSquareWindowsMatchTheReference) {
  Random random(21);
  for (int i = 0; i < 1600 && !HasFailure(); ++i) {
    Trial trial = random_trial(random, i % 40 == 0 ? 8 : 1);
    std::vector<reference::Axis>& axes = trial.window.axes;
    if (axes.size() < 2 || trial.channels_last || axes[0].adaptive_windows > 0) continue;
    const std::int64_t kernel = random.one_in(3) ? 2 : 3;
    const std::int64_t stride = kernel == 2 ? 2 : random.between(1, 2);
    for (reference::Axis& axis : std::span(axes).last(2)) {
      axis = {kernel, stride, 1, random.between(0, kernel - 1), random.between(0, kernel - 1)};
    }
    check(trial, random, i % 40 == 0);
  }
  check({{{{3, 2}, {3, 2, 1, 1, 0}}, true}, {1, 1, 70, 4301}}, random, true);
  check({{{{3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}}, false, true}, {1, 2, 5, 90, 99}, false}, random, true);
}

TEST(PoolingProperty, SmallWindowsOfAnyShapeMatchTheReference) {
  Random random(29);
  for (int i = 0; i < 500 && !HasFailure(); ++i)
    check(small_window_trial(random, 45, random.between(1, 3)), random, false);
}

// The planes are cut into bands, or many share a box.
TEST(PoolingProperty, SmallWindowsOnLargeArraysMatchTheReferenceOnAnyNumberOfThreads) {
  Random random(30);
  for (int i = 0; i < 40 && !HasFailure(); ++i) {
    Trial trial = small_window_trial(random, 12, i % 2 == 0 ? 1 : 170);
    if (i % 2 == 0) trial.shape = {1, 1, random.between(130, 200), random.between(130, 200)};
    if (i % 8 == 0) trial.window.axes[i % 16 == 0 ? 0 : 1].dilation = 2;
    if (i % 10 == 2) trial.window.axes[i % 20 == 2 ? 0 : 1].edge = "periodic";
    check(trial, random, true);
  }
}

TEST(PoolingProperty, LongSlidingWindowsMatchTheReference) {
  Random random(31);
  for (int i = 0; i < 40 && !HasFailure(); ++i) {
    Trial trial{{{}, false, random.one_in(2)}, {1, 2}, random.one_in(3)};
    for (const std::int64_t kernel : {random.between(8, i % 2 == 0 ? 34 : 9), random.between(1, i % 2 == 0 ? 4 : 63)}) {
      const std::int64_t before = random.between(0, kernel - 1);
      trial.window.axes.push_back({kernel, 1, 1, before, kernel - 1 - before});
      trial.shape.push_back(kernel + random.between(0, 20));
    }
    if (random.one_in(2)) trial.window.axes[1].edge = "periodic";
    check(trial, random, false);
  }
}

// Planes that share a box or a vector must not change each other: not the order of a sum, and not the sign of a zero
// when a NaN elsewhere sends a maximum the careful way.
TEST(PoolingProperty, APlaneHasTheSameBitsAloneAsInABatch) {
  Random random(32);
  for (int i = 0; i < 150 && !HasFailure(); ++i) {
    Trial trial = small_window_trial(random, 40, 5);
    SCOPED_TRACE(trial.text());
    Tensor x = random.tensor(trial.shape);
    const auto pooled = reference::pool(x, trial.window, trial.first_axis(), trial.is_max);
    if (!pooled) continue;
    for (double& value : x.values) value = trial.is_max && i % 2 == 0 ? std::copysign(0.0, value) : value;
    x.values[0] = std::numeric_limits<double>::quiet_NaN();
    const Tensor dy = random.tensor(pooled->output.shape);
    const auto last_plane = [](const Tensor& all) {
      const std::int64_t size = all.shape[2] * all.shape[3];
      return Tensor({1, 1, all.shape[2], all.shape[3]}, {all.values.end() - size, all.values.end()});
    };
    on_each_instruction_set([&] {
      for (const DataType type : real_types) {
        const Tensors together = all_results(trial, type, x, dy);
        const Tensors alone = all_results(trial, type, last_plane(x), last_plane(dy));
        for (const std::size_t result : {0U, 1U})
          ASSERT_TRUE(has_same_bits(last_plane(together[result]), alone[result]));
      }
    });
  }
}

TEST(PoolingProperty, BytesThatKeepTheirScaleAreRoundedExactly) {
  const ForcedKernel forced("bytes");
  Random random(33);
  for (int i = 0; i < 300 && !HasFailure(); ++i) {
    Trial trial = random_trial(random, 3);
    trial.window.is_sum = false;
    SCOPED_TRACE(trial.text());
    const DataType type = i % 2 == 0 ? DataType::uint8 : DataType::int8;
    const std::int64_t least = type == DataType::uint8 ? 0 : -128;
    const std::int64_t zero = least + random.between(0, 255);
    const Tensor codes = reference::map(Tensor(trial.shape), [&](double) {
      return static_cast<double>(least + random.between(i % 5 == 0 ? 254 : 0, 255));
    });
    const Tensor real = reference::map(codes, [&](double code) { return code - static_cast<double>(zero); });
    const auto pooled = reference::pool(real, trial.window, trial.first_axis(), trial.is_max);
    if (!pooled) continue;
    // The first rounding restores a tie that the reference misses by a last bit.
    const Tensor expected = reference::map(pooled->output, [&](double value) {
      return std::nearbyint(std::round(value * 0x1p20) / 0x1p20) + static_cast<double>(zero);
    });
    on_each_instruction_set([&] {
      Buffer x(type, codes);
      Buffer y(type, expected.shape);
      Pooling(quantized_pool(trial.layer(), {0.5, zero, 0.5, zero}), x.view()).forward(x.view(), y.view());
      ASSERT_TRUE(is_close(y.tensor(), expected, 0));
    });
  }
  EXPECT_GE(forced.jobs(), 100);
}

TEST(PoolingProperty, WholeNormsAreAccurateOverTheWholeRangeOfTheirPowers) {
  Random random(34);
  for (int p = 1; p <= 9; ++p) {
    Tensor x({1, 1, 1001});
    for (double& value : x.values)
      value = std::exp2(static_cast<double>(random.between(-1000'000, 1000'000)) / 1000 / p);
    x.values[0] = 0;
    x.values[1] = -x.values[1];
    x.values[2] = std::exp2(-(1030 / p) - 1);  // Its power is subnormal.
    on_each_instruction_set([&] {
      Buffer source(DataType::float64, x);
      Buffer y(DataType::float64, x.shape);
      Pooling(window_pool("lp", {1}).p(p), source.view()).forward(source.view(), y.view());
      const Tensor norms = y.tensor();
      for (std::size_t i = 0; i < x.values.size(); ++i) {
        const double size = std::abs(x.values[i]);
        const double tolerance = i == 2 ? 1 : p <= 8 ? 4e-15 : 1e-12;
        ASSERT_NEAR(norms.values[i], size, size * tolerance) << "p = " << p;
      }
    });
  }
}

TEST(PoolingProperty, CentredWindowsOnSmallPlanesMatchTheReference) {
  Random random(23);
  const reference::Axis centred{3, 1, 1, 1, 1};
  for (int i = 0; i < 200 && !HasFailure(); ++i) {
    Trial trial{
        {{centred, centred}, false, random.one_in(2), random.one_in(4)},
        {random.between(1, 2), i % 20 == 0 ? 150 : random.between(1, 3), random.between(1, 20), random.between(1, 40)},
        false};
    if (i % 20 != 0 && random.one_in(2)) {
      const std::int64_t kernel = random.between(1, 4);
      trial.window.axes.insert(trial.window.axes.begin(),
                               {kernel, 1, 1, random.between(0, kernel - 1), random.between(0, kernel - 1)});
      trial.shape.insert(trial.shape.begin() + 2, random.between(1, 6));
    }
    check(trial, random, true);
  }
}

TEST(PoolingProperty, ManySmallPlanesMatchTheReferenceOnAnyNumberOfThreads) {
  Random random(27);
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    Trial trial = random_trial(random, 1);
    if (trial.channels_last) continue;
    trial.shape[1] = random.between(5, 150);
    for (std::int64_t& extent : std::span(trial.shape).subspan(2)) extent = std::min<std::int64_t>(extent, 9);
    check(trial, random, true);
  }
}

TEST(PoolingProperty, LargeWindowsAndStridesMatchTheReference) {
  Random random(24);
  for (int i = 0; i < 150 && !HasFailure(); ++i) {
    Trial trial = random_trial(random, 3);
    if (trial.window.axes.size() == 3) continue;
    for (reference::Axis& axis : trial.window.axes) {
      axis.kernel = random.between(4, trial.window.axes.size() == 1 ? 70 : 12);
      axis.stride = random.between(1, axis.kernel + 1);
    }
    check(trial, random, false);
  }
}

// Such a result is written past the caches, so it must equal that of the samples one by one, which is not.
TEST(PoolingProperty, AHugeBatchHasTheBitsOfItsSamples) {
  Random random(25);
  const Tensor sample = random.tensor({1, 32, 33, 32});
  const std::vector<float> one(sample.values.begin(), sample.values.end());
  constexpr std::int64_t samples = 130;
  std::vector<float> x;
  for (std::int64_t i = 0; i < samples; ++i) x.insert(x.end(), one.begin(), one.end());
  const Index shape{samples, 32, 33, 32};
  for (Layer layer : {avgpool2d(3).layout("nchw"), avgpool2d(3).layout("nhwc"), maxpool2d(3).layout("nhwc")}) {
    layer.stride(1).padding(1);
    on_each_instruction_set([&] {
      std::vector<float> expected(one.size());
      std::vector<float> room(x.size() + 32);
      Pooling(layer, {one.data(), sample.shape}).forward({one.data(), sample.shape}, {expected.data(), sample.shape});
      const std::size_t line_start = (64 - reinterpret_cast<std::uintptr_t>(room.data()) % 64) / sizeof(float);
      for (const std::size_t start : {line_start, line_start + 4}) {
        std::ranges::fill(room, 9.0F);
        const auto y = std::span(room).subspan(start, x.size());
        Pooling(layer, {x.data(), shape}).forward({x.data(), shape}, {y.data(), shape});
        for (auto at = y.begin(); at != y.end(); at += std::ssize(one))
          ASSERT_TRUE(std::equal(expected.begin(), expected.end(), at));
      }
    });
  }
}

TEST(PoolingProperty, ALoneNanReachesTheMaximaOfItsWindows) {
  Random random(26);
  for (int i = 0; i < 60; ++i) {
    const std::int64_t kernel = random.between(1, 3);
    const Trial trial{{{{kernel, 2}, {2, 1}}}, {2, 7, 5, random.between(60, 90)}, true, true};
    Tensor x = random.tensor(trial.shape);
    *(x.values.begin() + random.between(0, std::ssize(x.values) - 1)) = std::numeric_limits<double>::quiet_NaN();
    const Tensor expected = reference::pool(x, trial.window, trial.first_axis(), true).value().output;
    on_each_instruction_set([&] {
      for (const DataType type : real_types) {
        Buffer source(type, x);
        Buffer y(type, expected.shape);
        Pooling(trial.layer(), source.view()).forward(source.view(), y.view());
        ASSERT_TRUE(has_same_bits(y.tensor(), expected));
      }
    });
  }
}

TEST(PoolingProperty, WindowsThatTileARowMatchTheReference) {
  Random random(22);
  for (const std::int64_t side : {2, 3, 4, 5, 8, 19}) {
    check({{{{3, 4}, {side, side}}}, {2, 3, 11, 37 * side}}, random, false);
    check({{{{side, side}, {side, side}}, false, false, side == 5}, {2, 3, 2 * side + 1, 7 * side}, false}, random,
          false);
    check({{{{3, 2, 1, 1, 1}, {side, side}}}, {1, 2, 9, 900 * side}, false}, random, true);
  }
}

TEST(PoolingProperty, RowsLongerThanTheBufferMatchTheReference) {
  Random random(4);
  for (const bool is_max : {true, false}) {
    for (const std::int64_t stride : {1, 2, 3}) {
      check({{{{2, 1, 1, 1, 0}, {3, stride, 2, 2, 1}}, true}, {1, 1, 3, 17011}, is_max}, random, true);
    }
  }
}

}  // namespace
}  // namespace neurtran::test
