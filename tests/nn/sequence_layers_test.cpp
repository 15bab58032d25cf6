#include <cmath>

#include "support/gradients.hpp"
#include "support/layer_checks.hpp"
#include "support/random_network.hpp"

namespace neurtran::test {
namespace {

using reference::for_each_index;
using Vector = std::vector<double>;

constexpr std::int64_t units = 3;
constexpr std::array<std::string_view, 4> cells{"tanh", "relu", "gru", "lstm"};

Layer recurrent(std::string_view cell, const RecurrentOptions& options) {
  Layer layer = cell == "lstm" ? lstm(units, options) : cell == "gru" ? gru(units, options) : rnn(units, cell, options);
  return layer.name("cell");
}

/// One step. The gates lie in ONNX's order: update, reset, candidate; or input, output, forget, candidate.
void plain_step(std::string_view cell, const Vector& from_x, const Vector& from_h, Vector& h, Vector& c) {
  for (std::size_t j = 0; j < units; ++j) {
    const auto sum = [&](std::size_t gate) { return from_x[gate * units + j] + from_h[gate * units + j]; };
    const auto gate = [&](std::size_t which) { return 1 / (1 + std::exp(-sum(which))); };
    if (cell == "lstm") {
      c[j] = gate(2) * c[j] + gate(0) * std::tanh(sum(3));
      h[j] = gate(1) * std::tanh(c[j]);
    } else if (cell == "gru") {
      h[j] = (1 - gate(0)) * std::tanh(from_x[2 * units + j] + gate(1) * from_h[2 * units + j]) + gate(0) * h[j];
    } else {
      h[j] = cell == "relu" ? std::max(0.0, sum(0)) : std::tanh(sum(0));
    }
  }
}

struct Recurred {
  Tensor every;
  Tensor last;
  Tensor state;
};

Recurred plain_recurrence(std::string_view cell, const RandomNetwork& net, const Tensor& x, const Tensor& first_state) {
  const Tensors w{net.weight("cell", "W"), net.weight("cell", "R"), net.weight("cell", "B")};
  const std::int64_t directions = w[0].shape[0];
  const std::int64_t rows = w[0].shape[1];
  const std::int64_t steps = x.shape[1];
  const std::int64_t width = directions * units;
  const auto affine = [&](std::int64_t direction, std::int64_t which, const double* v) {
    Vector y(rows);
    for (std::int64_t i = 0; i < rows; ++i) y[i] = w[2][{direction, which * rows + i}];
    for_each_index({rows, w[which].shape[2]},
                   [&](const Index& at) { y[at[0]] += w[which][{direction, at[0], at[1]}] * v[at[1]]; });
    return y;
  };
  Recurred result{Tensor({x.shape[0], steps, width}), Tensor({x.shape[0], width}), first_state};
  for_each_index({x.shape[0], directions}, [&](const Index& at) {
    double* const state = &result.state[{at[0], at[1] * units}];
    double* const memory = cell == "lstm" ? state + width : state;
    Vector h(state, state + units);
    Vector c(memory, memory + units);
    for (std::int64_t i = 0; i < steps; ++i) {
      const std::int64_t time = at[1] == 0 ? i : steps - 1 - i;
      plain_step(cell, affine(at[1], 0, &x.values[x.offset({at[0], time, 0})]), affine(at[1], 1, h.data()), h, c);
      std::ranges::copy(h, &result.every[{at[0], time, at[1] * units}]);
    }
    std::ranges::copy(c, memory);
    std::ranges::copy(h, state);
    std::ranges::copy(h, &result.last[{at[0], at[1] * units}]);
  });
  return result;
}

std::int64_t state_width(std::string_view cell) { return cell == "lstm" ? 2 * units : units; }

TEST(Recurrent, MatchesPlainLoopsWithEachOption) {
  const Tensor x = Random(1).tensor({2, 5, 4});
  for (const std::string_view cell : cells) {
    for_each_index({2, 2}, [&](const Index& option) {
      SCOPED_TRACE(std::string(cell) + testing::PrintToString(option));
      const std::vector layers{input({5, 4}), recurrent(cell, {option[0] == 1, option[1] == 1})};
      const RandomNetwork net(layers);
      const Recurred expected = plain_recurrence(cell, net, x, Tensor({2, (1 + option[1]) * state_width(cell)}));
      net.expect({x}, {option[0] == 1 ? expected.every : expected.last});
      check_gradients(layers);
    });
  }
}

TEST(Recurrent, PredictsAndDifferentiatesTwoHundredThousandStepsInBothDirections) {
  constexpr std::int64_t steps = 200'000;
  const RandomNetwork net({input({steps, 2}), recurrent("lstm", {.return_sequences = true, .bidirectional = true})});
  const auto plain = [&](const Tensor& x) { return plain_recurrence("lstm", net, x, Tensor({1, 4 * units})).every; };
  Random random(5);
  const Tensor x = random.tensor({1, steps, 2});
  const Tensor y = plain(x);
  const Network network = net.network();
  EXPECT_TRUE(is_close(predict(network, x), y, 1e-12));

  constexpr double step = 1e-7;
  const Tensor dx = random.tensor(x.shape);
  const Tensor moved = plain(reference::zip(x, dx, [](double a, double b) { return a + step * b; }));
  Tensor dy(y.shape);
  network.tangent(view(x), view(dx), view(dy));
  EXPECT_TRUE(is_close(dy, reference::zip(moved, y, [](double a, double b) { return (a - b) / step; }), 1e-5));
  Tensor pulled(x.shape);
  network.adjoint(view(x), view(dy), view(pulled));
  EXPECT_NEAR(reference::dot(pulled, dx) / reference::dot(dy, dy), 1, 1e-11);
}

TEST(Recurrent, StepsWithACarriedStateGiveTheWholeSequence) {
  constexpr std::int64_t samples = 200;  // More than a tile.
  Random random(2);
  const Tensor x = random.tensor({samples, 5, 4});
  for (const std::string_view cell : cells) {
    SCOPED_TRACE(cell);
    const Layer layer = recurrent(cell, {.return_sequences = true, .state = "memory"});
    const RandomNetwork net({input({-1, 4}).name("x"), layer, dense(2).name("y")});
    Tensor state = random.tensor({samples, state_width(cell)});
    const Recurred whole = plain_recurrence(cell, net, x, state);
    const Tensor expected = plain_dense(whole.every, net.weight("y", "B"), net.weight("y", "C"));
    net.expect({x, state}, {expected, whole.state});
    RandomNetwork({input({4}), layer, dense(2)})
        .expect({Tensor({samples, 4}, reference::take(x, 1, {0}).values), state},
                {Tensor({samples, 2}, reference::take(expected, 1, {0}).values),
                 plain_recurrence(cell, net, reference::take(x, 1, {0}), state).state});

    const Network network = net.network();
    EXPECT_TRUE(std::ranges::equal(network.input_names(), std::array{"x", "memory"}));
    EXPECT_TRUE(std::ranges::equal(network.output_names(), std::array{"y", "next_memory"}));
    for (std::int64_t time = 0; time < 5; ++time) {
      Tensor y({samples, 1, 2});
      const Tensor now = reference::take(x, 1, {time});
      network.predict(std::array<ConstView, 2>{view(now), view(state)}, std::array{view(y), view(state)});
      EXPECT_TRUE(is_close(y, reference::take(expected, 1, {time}), 1e-13));
    }
    EXPECT_TRUE(is_close(state, whole.state, 1e-13));
    check_gradients({input({5, 4}), layer, dense(2)});
  }
}

TEST(Recurrent, TrainsOnStretchesOfASequenceWithItsStateInOneArray) {
  Network carried({input({4, 2}), gru(units, {.state = "memory"}), dense(1)}, {.dtype = DataType::float64});
  carried.compile("mse", sgd(0.1));
  Network plain = carried;
  Random random(6);
  Tensor state({5, units});
  for (int stretch = 0; stretch < 3; ++stretch) {
    const Tensor x = random.tensor({5, 4, 2});
    const Tensor y = random.tensor({5, 1});
    const Tensor before = state;
    const Tensor expected = predict_all(plain, {x, before})[1];
    View next = view(state);
    next.set_name("next_memory");
    EXPECT_EQ(carried.train_step({.x = {view(x), ConstView(view(state))}, .y = {view(y)}}, {&next, 1}),
              plain.train_step({.x = {view(x), view(before)}, .y = {view(y)}}));
    EXPECT_TRUE(is_close(state, expected, 1e-13));
  }
}

TEST(Recurrent, AnOutputMayOverwriteAnInputThatALaterLayerReads) {
  LayerGraph g;
  const LayerNode a = g.add(input({2}));
  const LayerNode b = g.add(input({2}));
  g.output(g.add(add_layer(), {a, b}));
  g.output(g.add(multiply_layer(), {a, b}));
  Tensor first({1, 2}, {2, 3});
  Tensor second({1, 2}, {5, 7});
  Network(g.layers(), {.dtype = DataType::float64})
      .predict(std::array<ConstView, 2>{view(first), view(second)}, std::array{view(first), view(second)});
  EXPECT_EQ(first.values, (Vector{7, 10}));
  EXPECT_EQ(second.values, (Vector{10, 21}));
}

TEST(Recurrent, TakesItsFirstStateFromANodeAndGivesItsLast) {
  LayerGraph g;
  const LayerNode x = g.add(input({5, 4}));
  const LayerNode encoder = g.add(recurrent("lstm", {.bidirectional = true}), {x, g.add(input({4 * units}))});
  g.output(g.add(last_state(), encoder));
  Random random(3);
  const Tensors given{random.tensor({2, 5, 4}), random.tensor({2, 4 * units})};
  const RandomNetwork net(g.layers());
  net.expect(given, {plain_recurrence("lstm", net, given[0], given[1]).state});
  check_gradients(g.layers());
}

TEST(Recurrent, RefusesBadOptions) {
  const Layer sequence = input({5, 4});
  EXPECT_TRUE(refuses_layers({sequence, lstm(0)}, "hidden_size must be at least 1, but is 0"));
  EXPECT_TRUE(refuses_layers({sequence, gru(-1, {.state = "s"}).name("g")}, "'g': hidden_size must be at least 1"));
  EXPECT_TRUE(refuses_layers({sequence, rnn(3, "gelu")}, "rnn_tanh, rnn_relu", Status::unsupported));
  EXPECT_TRUE(refuses_layers({input({4}), lstm(2)}, "needs a sequence"));
  EXPECT_TRUE(refuses_layers({sequence, gru(2, {.bidirectional = true, .state = "s"})}, "cannot carry its state"));
  EXPECT_TRUE(
      refuses_layers({sequence, gru(2, {.state = "s"}), gru(2, {.state = "s"})}, "two inputs have the name 's'"));
  EXPECT_TRUE(
      refuses_layers({sequence, input({3}), lstm(3).set("inputs", Index{0, 1})}, "must have the shape (samples, 6)"));
}

TEST(Embedding, PicksRowsByIdsThatCountFromTheirOrigin) {
  const std::vector layers{input({3}), embedding(7, 4).name("table")};
  const RandomNetwork net(layers);
  const Tensor ids({2, 3}, {6, 0, 2, 2, 5, 1});
  const Tensor expected = reference::gather(net.weight("table", "W"), 0, ids);
  net.expect({ids}, {expected});
  check_gradients(layers, {0, 7});

  const TemporaryFolder folder;
  net.network().save(folder.path / "table.onnx");
  for (const Network& network : {net.network(), Network::load(folder.path / "table.onnx")}) {
    for (const DataType type : {DataType::int32, DataType::int64, DataType::float32}) {
      Buffer from_one(type, reference::map(ids, [](double id) { return id + 1; }));
      View given = from_one.view();
      given.set_origin(1);
      Tensor y(expected.shape);
      network.predict(given, view(y));
      EXPECT_TRUE(has_same_bits(y, expected));
    }
  }
}

TEST(Embedding, NamesAWrongId) {
  const Network network({input({2}), embedding(7, 4)});
  const auto refuses_id = [&](double id, const std::string& phrase) {
    return fails([&] { predict(network, Tensor({2, 2}, {0, 1, id, 2})); }, Status::invalid_argument,
                 {"from 0 to 6", phrase});
  };
  EXPECT_TRUE(refuses_id(7, "sample 1 has the id 7"));
  EXPECT_TRUE(refuses_id(-1, "the id -1"));
  EXPECT_TRUE(refuses_id(2.5, "the id 2.5"));
  EXPECT_TRUE(refuses_id(std::nan(""), "the id nan"));
  EXPECT_TRUE(refuses_layers({input({2}), dense(2), embedding(7, 4)}, "straight from an input"));
  EXPECT_TRUE(refuses_layers({input({2}), embedding(0, 4)}, "id_count must be at least 1"));
}

Tensor plain_attention(const RandomNetwork& net, const Tensors& x, std::int64_t heads, bool causal) {
  const auto projected = [&](const Tensor& v, const std::string& role) {
    return plain_dense(v, net.weight("attention", "W" + role), net.weight("attention", "B" + role));
  };
  const Tensor q = projected(x[0], "q");
  const Tensor k = projected(x[std::min<std::size_t>(1, x.size() - 1)], "k");
  const Tensor v = projected(x.back(), "v");
  const std::int64_t width = q.shape[2] / heads;
  Tensor mixed(q.shape);
  for_each_index(q.shape, [&](const Index& at) {
    double total = 0;
    for (std::int64_t key = 0; key < k.shape[1] && (!causal || key <= at[1]); ++key) {
      double score = 0;
      for (std::int64_t i = 0, first = at[2] / width * width; i < width; ++i)
        score += q[{at[0], at[1], first + i}] * k[{at[0], key, first + i}];
      const double weight = std::exp(score / std::sqrt(static_cast<double>(width)));
      total += weight;
      mixed[at] += weight * v[{at[0], key, at[2]}];
    }
    mixed[at] /= total;
  });
  return projected(mixed, "o");
}

TEST(Attention, MatchesPlainLoopsWithOneTwoOrThreeInputs) {
  for_each_index({3, 2, 2}, [](const Index& option) {
    SCOPED_TRACE(testing::PrintToString(option));
    Random random(4);
    Tensors x{random.tensor({2, 5, 6}), random.tensor({2, 7, 4}), random.tensor({2, 7, 8})};
    x.resize(option[0] + 1);
    const bool is_free = option[2] == 1;
    LayerGraph g;
    std::vector<LayerNode> inputs;
    for (const Tensor& one : x) inputs.push_back(g.add(input({is_free ? -1 : one.shape[1], one.shape[2]})));
    g.output(g.add(multi_head_attention(2, {.causal = option[1] == 1}).name("attention"), inputs));
    const RandomNetwork net(g.layers());
    net.expect(x, {plain_attention(net, x, 2, option[1] == 1)});
    if (!is_free) check_gradients(g.layers());
  });
}

TEST(Attention, RefusesBadOptions) {
  EXPECT_EQ(Network({input({5, 6}), multi_head_attention(3).use_bias(false)}).parameter_count(), 4 * 6 * 6);
  EXPECT_TRUE(refuses_layers({input({5, 6}), multi_head_attention(4)}, "6 features cannot form 4 heads"));
  EXPECT_TRUE(refuses_layers({input({5, 6}), multi_head_attention(0)}, "0 heads"));
  EXPECT_TRUE(refuses_layers({input({6}), multi_head_attention(2)}, "it needs sequences"));
  EXPECT_TRUE(refuses_layers({input({5, 6}), input({4, 6}), multi_head_attention(2).set("inputs", Index{0, 0, 1})},
                             "equally many"));
}

/// Brings each stretch of `size` consecutive elements to the mean 0 and about the variance 1.
Tensor plain_normalized(Tensor x, std::size_t size, double epsilon) {
  for (std::size_t first = 0; first < x.values.size(); first += size) {
    const std::span<double> values = std::span(x.values).subspan(first, size);
    double mean = 0;
    double variance = 0;
    for (const double value : values) mean += value / static_cast<double>(size);
    for (const double value : values) variance += (value - mean) * (value - mean) / static_cast<double>(size);
    for (double& value : values) value = (value - mean) / std::sqrt(variance + epsilon);
  }
  return x;
}

TEST(Normalizations, MatchPlainLoopsInBothLayouts) {
  struct Case {
    Layer layer;
    std::size_t size;
    Index weights;
    std::string scale;
    std::string bias;
  };
  const Tensor x = Random(5).tensor({2, 6, 4, 5});
  for_each_index({2, 2}, [&](const Index& option) {
    const NormOptions options{.epsilon = 0.125, .affine = option[0] == 1};
    for (Case one : {Case{layer_norm(1, options), 5, {5}, "Scale", "B"},
                     Case{layer_norm(3, options), 120, {6, 4, 5}, "Scale", "B"},
                     Case{group_norm(3, options), 40, {6, 1, 1}, "scale", "bias"},
                     Case{instance_norm(options), 20, {6, 1, 1}, "scale", "B"}}) {
      SCOPED_TRACE(one.layer.op_type + testing::PrintToString(option));
      const bool is_last = option[1] == 1 && one.layer.op_type != "LayerNormalization";
      const auto laid_out = [&](const Tensor& v) { return is_last ? reference::permute(v, {0, 2, 3, 1}) : v; };
      const std::vector layers{
          input(is_last ? Index{4, 5, 6} : Index{6, 4, 5}).layout(option[1] == 1 ? "nhwc" : "nchw"),
          one.layer.name("norm")};
      Tensor y = plain_normalized(x, one.size, options.epsilon);
      EXPECT_TRUE(is_close(predict(Network(layers), laid_out(x)), laid_out(y), 1e-5));
      const RandomNetwork net(layers);
      if (options.affine) {
        y = reference::zip(y, {one.weights, net.weight("norm", one.scale).values}, std::multiplies<>());
        y = reference::zip(y, {one.weights, net.weight("norm", one.bias).values}, std::plus<>());
      }
      EXPECT_EQ(net.network().parameter_count() > 0, options.affine);
      net.expect({laid_out(x)}, {laid_out(y)});
      check_gradients(layers);
    }
  });
}

TEST(Normalizations, RefuseBadOptions) {
  EXPECT_TRUE(refuses_layers({input({6, 4}), group_norm(4)}, "6 channels cannot form 4 groups"));
  EXPECT_TRUE(refuses_layers({input({6, 4}), layer_norm(3)}, "across the samples"));
  EXPECT_TRUE(refuses_layers({input({6}), instance_norm()}, "spatial axes"));
  EXPECT_TRUE(refuses_layers({input({6}), layer_norm(1, {.epsilon = -1})}, "epsilon cannot be negative"));
}

}  // namespace
}  // namespace neurtran::test
