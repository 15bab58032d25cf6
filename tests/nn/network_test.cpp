#include <cmath>

#include "nn/model/model.hpp"
#include "support/harness.hpp"

namespace neurtran::test {
namespace {

Tensor weight_of(const Model& model, std::size_t index) {
  const Weight& weight = model.architecture().weights[index];
  Tensor values(Index(weight.extents.begin(), weight.extents.end()));
  copy(part_for(weight, model.parameters()), view(values));
  return values;
}

TEST(Network, ComputesWhatItsLayersSay) {
  Model model({input({2, 7, 6}), conv2d(3, {3, 2}).padding("same").activation("relu"), maxpool2d({2, 3}), flatten(),
               dense(4), activation("softmax")},
              DataType::float64, 1);
  Random random(11);
  copy(view(random.tensor({model.parameters().size()})), model.change_parameters());
  const Tensor x = random.tensor({5, 2, 7, 6});
  Tensor y({5, 4});
  model.predict(std::array<ConstView, 1>{view(x)}, std::array{view(y)});

  Tensor h = reference::convolve(x, weight_of(model, 0), {{{3, 1, 1, 1, 1}, {2, 1, 1, 0, 1}}});
  h = reference::zip(h, Tensor({3, 1, 1}, weight_of(model, 1).values),
                     [](double a, double b) { return std::max(a + b, 0.0); });
  h = reference::pool(h, {{{2, 2}, {3, 3}}}, 2, true).value().output;
  h = reference::zip(reference::convolve(Tensor({5, 18}, h.values), weight_of(model, 2), {}), weight_of(model, 3),
                     std::plus<>());
  EXPECT_TRUE(is_close(y, reference::softmax(h, 1, false), 1e-14));
}

TEST(Network, BothLayoutsGiveTheSameField) {
  const auto field = [](const Index& shape, const std::string& layout) {
    return Network(
        {input(shape).layout(layout), avgpool3d({1, 2, 2}), conv3d(4, 2).activation("softmax"), maxpool3d({2, 1, 2})},
        {.seed = 0});
  };
  const Tensor x = Random(12).tensor({2, 3, 5, 6, 10});
  const Tensor first = predict(field({3, 5, 6, 10}, "NCDHW"), x);
  const Tensor last = predict(field({5, 6, 10, 3}, "channels_last"), reference::permute(x, {0, 2, 3, 4, 1}));
  EXPECT_TRUE(is_close(reference::permute(last, {0, 4, 1, 2, 3}), first, 1e-6));
}

TEST(Network, FreshWeightsFollowGlorotsRuleAndTheSeed) {
  const std::vector layers{input({20, 9}), conv1d(30, 4)};
  const Tensor weights = weight_of(Model(layers, DataType::float64, 5), 0);
  const double variance = 2.0 / ((20 + 30) * 4);
  EXPECT_NEAR(reference::dot(weights, weights) / 2400, variance, 0.06 * variance);
  EXPECT_NEAR(reference::sum(weights, 0, 3).values[0] / 2400, 0, 0.06 * std::sqrt(variance));
  EXPECT_TRUE(has_same_bits(weight_of(Model(layers, DataType::float64, 5), 0), weights));
  EXPECT_FALSE(has_same_bits(weight_of(Model(layers, DataType::float64, 6), 0), weights));
}

TEST(Network, TangentMatchesFiniteDifferencesAndTheAdjointIsItsTranspose) {
  const Network network(small_cnn(), {.dtype = DataType::float64});
  Random random(13);
  const Tensor x = random.tensor({4, 3, 12, 10});
  const Tensor dx = random.tensor(x.shape);
  const Tensor dy = random.tensor({4, 5});
  Tensor pushed(dy.shape);
  Tensor pulled(x.shape);
  network.tangent(view(x), view(dx), view(pushed));
  network.adjoint(view(x), view(dy), view(pulled));

  constexpr double step = 1e-7;
  const auto at = [&](double distance) {
    return predict(network, reference::zip(x, dx, [=](double a, double b) { return a + distance * b; }));
  };
  EXPECT_TRUE(is_close(
      pushed, reference::zip(at(step), at(-step), [](double a, double b) { return (a - b) / (2 * step); }), 1e-6));
  EXPECT_NEAR(reference::dot(pushed, dy), reference::dot(dx, pulled), 1e-14);
}

TEST(Network, TakesOneSampleAnyRealTypeAndAnyStrides) {
  const Network network({input({3}), dense(2)});
  const Tensor x = Random(14).tensor({4, 3});
  const Tensor expected = predict(network, x);

  const Tensor columns = reference::permute(x, {1, 0});
  Tensor y({2, 4});
  network.predict({columns.values.data(), DataType::float64, Index{4, 3}, Index{1, 4}},
                  {y.values.data(), DataType::float64, Index{4, 2}, Index{1, 4}});
  EXPECT_TRUE(has_same_bits(reference::permute(y, {1, 0}), expected));

  std::array<float, 2> one{};
  network.predict({&x.values[3], {3}}, {one.data(), {2}});
  EXPECT_EQ(one[1], expected.values[3]);
  EXPECT_TRUE(predict(network, Tensor({0, 3})).values.empty());
}

TEST(Network, ACopyIsIndependent) {
  Network network({input({3}), dense(2)});
  network.compile("mse", adam(0.1));
  Random random(15);
  const Tensor x = random.tensor({4, 3});
  const Tensor y = random.tensor({4, 2});
  network.train_step(view(x), view(y));
  const Tensor before = predict(network, x);
  Network best = network;
  network.train_step(view(x), view(y));
  EXPECT_TRUE(has_same_bits(predict(best, x), before));
  EXPECT_FALSE(has_same_bits(predict(network, x), before));
  best.train_step(view(x), view(y));
  EXPECT_TRUE(has_same_bits(predict(best, x), predict(network, x)));
}

TEST(Network, RefusesWrongArraysSayingWhatWasExpectedAndWhatCame) {
  const Network network({input({2, 3}), flatten(), dense(4)});
  Tensor x({5, 2, 3});
  Tensor y({5, 4});
  Tensor short_y({3, 4});
  const Index labels(30);
  const auto refuses = [&](const ConstView& in, const View& out, const std::vector<std::string>& phrases) {
    return fails([&] { network.predict(in, out); }, Status::invalid_argument, phrases);
  };
  EXPECT_TRUE(refuses({x.values.data(), {5, 3, 2}}, view(y), {"x must have the shape (samples, 2, 3)", "(5, 3, 2)"}));
  EXPECT_TRUE(refuses(view(x), view(short_y), {"as many samples as x, which has 5, but has 3"}));
  EXPECT_TRUE(refuses({labels.data(), x.shape}, view(y), {"float32 or float64, but holds int64"}));
  EXPECT_TRUE(refuses({nullptr, DataType::float32, x.shape}, view(y), {"null"}));
  EXPECT_TRUE(refuses(view(x), {x.values.data(), {5, 4}}, {"share memory"}));
}

TEST(Network, RefusesImpossibleLayersByName) {
  const auto refuses = [](const std::vector<Layer>& layers, Status status, const std::vector<std::string>& phrases) {
    return fails([&] { const Network network(layers); }, status, phrases);
  };
  const Layer image = input({1, 6, 5});
  EXPECT_TRUE(refuses({}, bad_argument, {"no layers"}));
  EXPECT_TRUE(refuses({dense(3)}, bad_argument, {"must start with an input"}));
  EXPECT_TRUE(refuses({input({3, 0})}, bad_argument, {"(3, 0)"}));
  EXPECT_TRUE(refuses({image, flatten(), image}, bad_argument, {"'Input_2' leads to no output"}));
  EXPECT_TRUE(refuses({image, dense(3)}, bad_argument, {"'Gemm_1'", "(samples, 1, 6, 5)", "flatten"}));
  EXPECT_TRUE(refuses({image, conv2d(0, 3)}, bad_argument, {"out_channels must be at least 1, but is 0"}));
  EXPECT_TRUE(
      refuses({image, conv2d(4, 6).name("wide")}, bad_argument, {"'wide'", "spans 6 cells, but only 5", "axis 3"}));
  EXPECT_TRUE(refuses({image, conv3d(4, 1)}, bad_argument, {"3-D", "(samples, 1, 6, 5)"}));
  EXPECT_TRUE(refuses({image, maxpool1d(2)}, bad_argument, {"1-D", "(samples, 1, 6, 5)"}));
  EXPECT_TRUE(refuses({image, maxpool2d(2).stride({1, 2, 3})}, bad_argument, {"strides", "2 axes, but has 3"}));
  EXPECT_TRUE(refuses({image, maxpool2d(2).padding("same").padding(1)}, bad_argument, {"together"}));
  EXPECT_TRUE(refuses({image, maxpool2d(2).padding("full")}, bad_argument, {"'full'"}));
  EXPECT_TRUE(refuses({image, Layer{"Relu"}.set("inputs", Index{1})}, bad_argument, {"earlier layers"}));
  EXPECT_TRUE(refuses({image, activation("swoosh")}, Status::unsupported, {"'swoosh'", "relu"}));
  EXPECT_TRUE(refuses({image, {"Loop"}}, Status::unsupported, {"'Loop'", "Conv"}));
  EXPECT_TRUE(refuses({image, Layer{"Softmax"}.set("axis", "0")}, Status::unsupported, {"across the samples"}));
  EXPECT_TRUE(refuses({image, Layer{"Flatten"}.set("axis", "2"), Layer{"Flatten"}.set("axis", "0")},
                      Status::unsupported, {"one entry for each sample"}));
  EXPECT_TRUE(fails([&] { Network({image}, {.device = "tpu"}); }, Status::device_error, {"'tpu'"}));
}

TEST(Network, RefusesSizesBeyondItsLimits) {
  const std::int64_t huge = std::int64_t{1} << 40;
  for (const std::vector<Layer>& layers :
       {std::vector{input({huge, huge})}, std::vector{input({huge}), dense(huge)},
        std::vector{input({1, 9}), maxpool1d(3).padding(huge)}, std::vector{input({1, 1, 1, 1, 1, 1, 1, 1})}}) {
    EXPECT_TRUE(fails([&] { const Network network(layers); }, Status::unsupported, {"at most"}));
  }
}

}  // namespace
}  // namespace neurtran::test
