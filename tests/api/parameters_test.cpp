#include <cmath>
#include <limits>

#include "support/harness.hpp"

namespace neurtran::test {
namespace {

using Reals = std::vector<double>;

Tensor parameters_of(const Network& network, const std::string& name = "") {
  Buffer values(DataType::float64, name.empty() ? Index{network.parameter_count()} : network.parameter_shape(name));
  network.get_parameters(values.view(), name);
  return values.tensor();
}

class Parameters : public testing::Test {
 protected:
  Parameters() {
    line.set_parameters(view(Tensor({8}, {1, 2, 3, 4, 5, 6, 10, 20})));
    mixed.compile("mse", sgd(0.5));
  }

  Network line{{input({3}), dense(2).name("out")}, {.dtype = DataType::float64}};
  Network mixed{{input({2, 7}), standardize().name("scale"), conv1d(4, 3).name("conv"), batch_norm().name("norm"),
                 flatten(), dense(5).activation("tanh").name("out")}};
  Tensor x = Tensor({1, 3}, {1, 0, -2});
};

TEST_F(Parameters, TheVectorIsTheNamedArraysInTheirOrder) {
  EXPECT_EQ(mixed.parameter_names(),
            (std::vector<std::string>{"conv.W", "conv.B", "norm.scale", "norm.B", "out.B", "out.C"}));
  EXPECT_EQ(mixed.parameter_shape("conv.W"), (Index{4, 2, 3}));
  const Tensor all = Random(1).tensor({mixed.parameter_count()});
  mixed.set_parameters(view(all));
  std::vector<double> joined;
  for (const std::string& name : mixed.parameter_names())
    std::ranges::copy(parameters_of(mixed, name).values, std::back_inserter(joined));
  EXPECT_EQ(joined, all.values);
  for (const auto& [usual, own] : {std::pair("conv.weight", "conv.W"),
                                   {"conv.bias", "conv.B"},
                                   {"out.weight", "out.B"},
                                   {"out.bias", "out.C"},
                                   {"norm.weight", "norm.scale"},
                                   {"norm.bias", "norm.B"}})
    EXPECT_TRUE(has_same_bits(parameters_of(mixed, usual), parameters_of(mixed, own))) << usual;
}

TEST_F(Parameters, APredictionSeesWhatWasSetWithAnyTypeAndStrides) {
  EXPECT_EQ(predict(line, x).values, (Reals{5, 12}));
  std::array<float, 6> columns{1, 2, 3, 4, 5, 6};
  const View transposed(columns.data(), DataType::float32, Index{2, 3}, Index{1, 2});
  line.set_parameters(transposed, "out.weight");
  EXPECT_EQ(predict(line, x).values, (Reals{1, 10}));
  line.set_parameters(view(Tensor({2, 3}, {0, 1, 2, 3, 4, 5})), "out.weight");
  line.get_parameters(transposed, "out.weight");
  EXPECT_EQ(columns, (std::array<float, 6>{0, 3, 1, 4, 2, 5}));
}

TEST_F(Parameters, StatisticsGoByNameAlone) {
  Network network({input({1}), batch_norm(0.9, 1).name("norm")}, {.dtype = DataType::float64});
  network.set_parameters(view(Tensor({1}, {2})), "norm.running_mean");
  network.set_parameters(view(Tensor({1}, {15})), "norm.running_var");
  EXPECT_EQ(parameters_of(network).values, (Reals{1, 0}));
  EXPECT_EQ(predict(network, Tensor({1, 1}, {10})).values, (Reals{2}));
  EXPECT_TRUE(fails([&] { network.set_parameters(view(Tensor({1}, {-1})), "norm.input_var"); },
                    Status::invalid_argument, {"no negative number"}));
}

TEST_F(Parameters, TrainingKeepsAStandardisationThatWasGiven) {
  Tensor mean = parameters_of(mixed, "scale.mean");
  mean.values = {7, 8};
  mixed.set_parameters(view(mean), "scale.mean");
  mixed.train_step(view(Random(1).tensor({6, 2, 7})), view(Random(2).tensor({6, 5})));
  EXPECT_TRUE(has_same_bits(parameters_of(mixed, "scale.mean"), mean));
}

TEST_F(Parameters, GradientsAreReadAndAppliedAsSet) {
  Tensor gradient = Tensor(Index{8});
  EXPECT_TRUE(fails([&] { line.get_gradients(view(gradient)); }, Status::invalid_argument, {"before compile"}));
  line.compile("mse", sgd(0.5));
  const Tensor y = Tensor({1, 2}, {2, 13});
  line.compute_gradients({.x = {view(x)}, .y = {view(y)}});
  line.get_gradients(view(gradient));
  EXPECT_EQ(gradient.values, (Reals{3, 0, -6, -1, 0, 2, 3, -1}));
  line.set_gradients(view(Tensor({2}, {4, 8})), "out.bias");
  line.apply_gradients();
  EXPECT_EQ(parameters_of(line).values, (Reals{-0.5, 2, 6, 4.5, 5, 5, 8, 16}));
}

TEST_F(Parameters, AFrozenLayerIgnoresAGradientThatWasSet) {
  mixed.adapt({{view(Random(2).tensor({4, 2, 7}))}});
  mixed.freeze("conv");
  const Tensor frozen = parameters_of(mixed, "conv.W");
  mixed.set_gradients(view(Random(1).tensor({mixed.parameter_count()}, 2, 2)));
  mixed.apply_gradients();
  EXPECT_TRUE(has_same_bits(parameters_of(mixed, "conv.W"), frozen));
  EXPECT_EQ(parameters_of(mixed, "norm.bias").values, Reals(4, -1));
}

TEST_F(Parameters, ABadCallSaysWhyAndChangesNothing) {
  const Tensor before = parameters_of(mixed);
  const auto refuses = [&](const ConstView& values, const char* name, const std::vector<std::string>& phrases) {
    EXPECT_TRUE(fails([&] { mixed.set_parameters(values, name); }, Status::invalid_argument, phrases));
    EXPECT_TRUE(fails([&] { mixed.set_gradients(values, name); }, Status::invalid_argument, phrases));
  };
  for (const double bad : {std::nan(""), std::numeric_limits<double>::infinity(), 1e300})
    refuses(view(Tensor({4}, {1, 2, bad, 4})), "conv.bias", {"'conv.bias'", "finite numbers of float32", "element 2"});
  refuses(view(x), "conv.W", {"must have the shape (4, 2, 3)", "(1, 3)"});
  refuses(view(x), "", {"all the parameters", "(141)"});
  refuses(view(x), "out.W", {"that layer has 'out.B', 'out.C'"});
  refuses(view(x), "hidden.W", {"'hidden.W'", "the network has", "'conv.W'"});
  refuses({static_cast<const float*>(nullptr), {4}}, "conv.B", {"null pointer"});
  const std::array<std::int32_t, 4> whole{};
  refuses({whole.data(), {4}}, "conv.B", {"float32 or float64"});
  EXPECT_TRUE(fails([&] { mixed.set_gradients(view(x), "norm.input_mean"); }, Status::invalid_argument, {"statistic"}));
  EXPECT_TRUE(fails([&] { mixed.apply_gradients(); }, Status::invalid_argument, {"no gradient"}));
  EXPECT_TRUE(has_same_bits(parameters_of(mixed), before));

  const Network twins({input({3}), dense(2).name("a"), dense(2).name("a")});
  EXPECT_TRUE(
      fails([&] { parameters_of(twins, "a.bias"); }, Status::invalid_argument, {"several", "'a.bias'", "'a.C#2'"}));
  EXPECT_EQ(twins.parameter_shape("a.B#2"), (Index{2, 2}));
}

TEST_F(Parameters, TheSummaryIsATable) {
  mixed.freeze("conv");
  EXPECT_EQ(mixed.summary(),
            "Layer      Kind                Output  Parameters\n"
            "Input_1    Input               (2, 7)\n"
            "scale      Standardize         (2, 7)\n"
            "conv       Conv                (4, 5)          28  frozen\n"
            "norm       BatchNormalization  (4, 5)           8\n"
            "Flatten_1  Flatten             (20)\n"
            "out        Gemm, tanh          (5)            105\n"
            "141 parameters of float32: 113 trained, 28 frozen; 13 statistics\n");
}

TEST_F(Parameters, TheSummaryNamesOtherInputsAndMakesNamesHarmless) {
  const Network network(
      {input({1000}).name("\x1b[2J\nü\u2028\xff"), dense(1000).name("%s"), Layer{"Add", {{"inputs", Index{1, 0}}}}});
  EXPECT_EQ(network.summary(),
            "Layer     Kind   Output  Parameters\n"
            "?[2J?ü??  Input  (1000)\n"
            "%s        Gemm   (1000)   1,001,000\n"
            "Add_1     Add    (1000)              from %s, ?[2J?ü??\n"
            "1,001,000 parameters of float32\n");
}

}  // namespace
}  // namespace neurtran::test
