// Networks that could be built, but not as their authors mean them.
#include "support/harness.hpp"

namespace neurtran::test {
namespace {

Layer on(Layer layer, const Index& inputs) { return layer.set("inputs", inputs); }

TEST(Mistakes, AreRefused) {
  EXPECT_TRUE(
      refuses_layers({input({3}), embedding(9, 2), flatten(), on(concatenate_layer(), {0, 2})}, "only an embedding"));
  EXPECT_TRUE(refuses_layers({input({4, 2}), lstm(3), dropout(0.1), last_state()}, "comes after 'Dropout'"));
  EXPECT_TRUE(refuses_layers({input({3, 20}), conv1d(5, 3), batch_norm(), lstm(4)}, "features last"));
  EXPECT_TRUE(refuses_layers({input({3, 20}), conv1d(5, 3), dense(4)}, "flatten"));
  EXPECT_TRUE(refuses_layers({input({3}), dense(3), on(layer_norm(), {0, 1})}, "one input"));
  EXPECT_TRUE(refuses_layers({input({3}), dense(3), on(dropout(0.1), {0, 1})}, "one input"));
  EXPECT_TRUE(
      refuses_layers({input({2, -1, -1}), conv2d(3, 3), flatten(), dense(3)}, "left free", Status::unsupported));
  EXPECT_TRUE(
      refuses_layers({input({2, -1}), conv1d(2, 3), on(add_layer(), {0, 1})}, "Input_1_2 - 2) do not broadcast"));
  const Messages messages;
  const Network unpadded({input({1, 9}), conv1d(2, 3).edges("periodic")});
  EXPECT_EQ(messages.warnings.size(), 1);
}

TEST(Mistakes, AFreeExtentMayHaveToBeOdd) {
  const Network network(
      {input({1, -1}), conv1d(2, 3).stride(2), conv_transpose1d(1, 3).stride(2), on(add_layer(), {0, 2})});
  const Tensor x({2, 1, 9});
  EXPECT_EQ(network.output_shape(std::array{view(x)}), x.shape);
}

TEST(Mistakes, TheOrderOfAMergeDoesNotDecideWhereTheFeaturesAre) {
  for (const Index& order : {Index{0, 1}, Index{1, 0}}) {
    EXPECT_EQ(Network({input({3, 4}), dense(4), on(add_layer(), order), batch_norm()}).parameter_count(), 28);
    EXPECT_EQ(Network({input({3, 4}), dense(4), on(concatenate_layer(), order)}).output_shape(), (Index{3, 8}));
  }
}

TEST(Mistakes, UnpoolingTakesTheSharedPoolingThatLeadsToIt) {
  LayerGraph g;
  const LayerNode a = g.add(input({1, 4}));
  const LayerNode pooled = g.add(maxpool1d(2).name("p"), a);
  g.output(g.again(pooled, g.add(Layer{"Neg"}, a)), "other");
  g.output(g.add(max_unpool("p"), pooled), "back");
  const Tensor x({1, 1, 4}, {9, 1, 8, 2});
  Tensor y = x;
  View back = view(y);
  back.set_name("back");
  Network(g.layers()).predict(std::array{view(x)}, std::array{back});
  EXPECT_EQ(y.values, (std::vector<double>{9, 0, 8, 0}));
}

TEST(Mistakes, AnExportKeepsTheAxisOfTheClassesAndItsFreeExtents) {
  const TemporaryFolder folder;
  Network network({input({-1, 3}), lstm(2, {.return_sequences = true, .bidirectional = true}),
                   layer_norm(2, {.affine = false}), reshape_layer({-1, 4}).layout("nhwc")},
                  {.dtype = DataType::float64});
  network.save(folder.path / "model.onnx");
  Network loaded = Network::load(folder.path / "model.onnx");
  const Tensor x = Random(1).tensor({2, 4, 3});
  const Index labels{0, 1, 2, 3, 3, 3, 1, 0};
  for (Network* each : {&network, &loaded}) each->compile("cross_entropy", sgd());
  EXPECT_NEAR(loaded.train_step(view(x), {labels.data(), {2, 4}}), network.train_step(view(x), {labels.data(), {2, 4}}),
              1e-9);
}

}  // namespace
}  // namespace neurtran::test
