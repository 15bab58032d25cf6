// Networks whose sequences have a free length.
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "nn/model/model.hpp"
#include "support/harness.hpp"

namespace neurtran::test {
namespace {

std::vector<Layer> recurrent_layers(std::int64_t steps, Layer last) {
  return {input({steps, 3}), dense(5), lstm(4, {.return_sequences = true, .bidirectional = true}), layer_norm(),
          std::move(last)};
}

std::shared_ptr<const Specialization> graph_for(const Model& model, std::int64_t steps, Lengths lengths) {
  const Index shape{2, steps, 3};
  return model.specialization_for(std::array{ConstView(nullptr, float32, shape)}, lengths);
}

TEST(Lengths, OneGraphServesThemAll) {
  const Model model(recurrent_layers(-1, gru(2)), float32, 0);
  for (std::int64_t steps = 1; steps < 300; ++steps)
    EXPECT_EQ(graph_for(model, steps, Lengths::any), graph_for(model, 7, Lengths::any));
  EXPECT_EQ(graph_for(model, 1'000'000, Lengths::any), graph_for(model, 7, Lengths::any_short_enough));
  EXPECT_NE(graph_for(model, 1'000'000, Lengths::any_short_enough), graph_for(model, 7, Lengths::any));
}

TEST(Lengths, ALayerThatNeedsTheLengthGetsAGraphForEach) {
  const Model model(recurrent_layers(-1, multi_head_attention(2)), float32, 0);
  EXPECT_NE(graph_for(model, 6, Lengths::any), graph_for(model, 7, Lengths::any));
}

TEST(Lengths, AFreeOneGivesWhatAFixedOneDoes) {
  const Layer mean_over_time{"ReduceMean", {{"axes", 1}}};
  const Layer most_over_time{"ReduceMax", {{"axes", 1}}};
  const Layer last_step{"Slice", {{"starts", -1}, {"ends", std::int64_t{1} << 62}, {"axes", 1}}};
  for (const Layer& last : {gru(2), dense(2), mean_over_time, most_over_time, last_step, conv1d(2, 1)}) {
    const Network free(recurrent_layers(-1, last), {.dtype = float64, .seed = 0});
    for (const std::int64_t steps : {9, 1, 2, 40}) {
      SCOPED_TRACE(last.op_type + " " + std::to_string(steps));
      const Network fixed(recurrent_layers(steps, last), {.dtype = float64, .seed = 0});
      const Tensor x = Random(1).tensor({steps == 2 ? 300 : 3, steps, 3});
      const Tensor y = predict(fixed, x);
      Tensor found(y.shape);
      free.predict(view(x), view(found));
      EXPECT_TRUE(is_close(found, y, 1e-13));
      std::array<Tensor, 2> pulled{Tensor(x.shape), Tensor(x.shape)};
      std::array<Tensor, 2> pushed{Tensor(y.shape), Tensor(y.shape)};
      for (std::size_t i = 0; const Network* network : {&free, &fixed}) {
        network->adjoint(view(x), view(y), view(pulled[i]));
        network->tangent(view(x), view(x), view(pushed[i++]));
      }
      EXPECT_TRUE(is_close(pulled[0], pulled[1], 1e-12));
      EXPECT_TRUE(is_close(pushed[0], pushed[1], 1e-12));
    }
  }
}

}  // namespace

}  // namespace neurtran::test
