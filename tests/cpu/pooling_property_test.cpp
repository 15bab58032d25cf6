// Random poolings against the reference, through the public operator.
#include <limits>

#include "support/harness.hpp"

namespace neurtran::test {
namespace {

struct Trial {
  reference::Window window;
  Index shape;
  bool is_max = true;
  bool channels_last = false;

  [[nodiscard]] std::size_t first_axis() const { return channels_last ? 1 : 2; }

  [[nodiscard]] Layer layer() const {
    const auto list = [&](auto... members) {
      Index values;
      for (const auto member : {members...}) {
        for (const reference::Axis& axis : window.axes) values.push_back(axis.*member);
      }
      return values;
    };
    using reference::Axis;
    const char* const mode = is_max ? "max" : window.is_sum ? "sum" : "average";
    const char* const layout = channels_last ? "nhwc" : "nchw";
    if (window.axes[0].adaptive_windows > 0) return adaptive_pool(mode, list(&Axis::adaptive_windows)).layout(layout);
    std::string edges;
    for (const Axis& axis : window.axes) edges += axis.edge + " ";
    Layer result = window_pool(mode, list(&Axis::kernel)).edges(edges).layout(layout);
    result.stride(list(&Axis::stride)).dilation(list(&Axis::dilation)).pads(list(&Axis::before, &Axis::after));
    if (!is_max && !window.is_sum) result.count_include_pad(window.count_padding);
    return result.ceil_mode(window.ceil_mode);
  }

  [[nodiscard]] std::string text() const {
    const Layer described = layer();
    return described.op_type + testing::PrintToString(described.attributes) + " on " + testing::PrintToString(shape);
  }
};

/// `size` scales the extents: the larger trials are cut into several boxes, and shared between threads.
Trial random_trial(Random& random, std::int64_t size) {
  Trial trial{.is_max = random.one_in(2), .channels_last = random.one_in(2)};
  trial.window.ceil_mode = random.one_in(2);
  trial.window.count_padding = random.one_in(2);
  trial.window.is_sum = random.one_in(4);
  const bool is_adaptive = random.one_in(8);
  const std::int64_t rank = random.between(1, 3);
  const std::int64_t channels =
      random.one_in(2) ? random.between(1, 4) : random.between(1, trial.channels_last ? 70 : 9);
  trial.shape = {random.between(1, 2)};
  if (!trial.channels_last) trial.shape.push_back(channels);
  for (std::int64_t i = 1; i <= rank; ++i) {
    const std::int64_t room = i < rank ? 7 : rank == 3 ? 30 : 70;
    const std::int64_t extent = random.between(
        1, i == rank || rank == 2 ? room * (i < rank ? std::min<std::int64_t>(size, 4) : size) / (channels > 9 ? 4 : 1)
                                  : room);
    reference::Axis axis{random.between(1, random.one_in(6) ? 9 : 3), random.between(1, random.one_in(4) ? 5 : 2),
                         random.one_in(4) ? random.between(2, 3) : 1};
    if (random.one_in(2))
      axis = {axis.kernel, axis.stride, axis.dilation, random.between(0, axis.kernel / 2 + (random.one_in(9) ? 2 : 0)),
              random.between(0, axis.kernel / 2)};
    if (random.one_in(12)) axis = {extent};
    if (random.one_in(3))
      axis.edge = std::array{"periodic", "reflect", "replicate"}[static_cast<std::size_t>(random.between(0, 2))];
    if (is_adaptive) axis.adaptive_windows = random.between(1, extent + 2);
    trial.window.axes.push_back(axis);
    trial.shape.push_back(extent);
  }
  if (trial.channels_last) trial.shape.push_back(channels);
  return trial;
}

/// Often with ties, NaNs and infinities.
Tensor awkward_values(Random& random, const Index& shape) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const std::array specials{std::numeric_limits<double>::quiet_NaN(), infinity, -infinity, -infinity};
  Tensor x = random.tensor(shape);
  const std::int64_t style = random.between(0, 3);
  for (double& value : x.values) {
    if (style >= 1) value = static_cast<double>(random.between(-3, 2));
    if (style >= 2 && random.one_in(style == 2 ? 40 : 2))
      value = specials[static_cast<std::size_t>(random.between(0, 3))];
  }
  return x;
}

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
  const Tensor dx = reference::pool_backward(*pooled, dy, x.shape);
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
