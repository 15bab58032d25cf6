// Random poolings against the reference, through the public operator.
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

TEST(PoolingProperty, WindowsThatTileARowMatchTheReference) {
  Random random(22);
  for (const std::int64_t side : {3, 4, 5, 8, 19}) {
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
