// What plans prepare from the weights and share, and the short way for columns, which relies on it.
#include <cfenv>
#include <thread>

#include "support/training.hpp"

namespace neurtran::test {
namespace {

/// Each has weights that are packed: as they are, with folded scales, and within a loop.
std::vector<std::vector<Layer>> packing_networks() {
  return {{input({12}), dense(12).activation("tanh"), dense(12).activation("tanh"), dense(3)},
          {input({16, 12, 12}), conv2d(16, 3).padding("same"), batch_norm(), activation("relu"),
           conv2d(16, 3).padding("same"), flatten(), dense(3)},
          {input({5, 6}), lstm(6, {.return_sequences = true, .bidirectional = true}), gru(4), dense(3)}};
}

Tensor batch_for(const Network& network) {
  Index shape = network.input_shape();
  shape.insert(shape.begin(), 2);
  return Random(1).tensor(shape);
}

constexpr int call_count = 4;

/// Each of these calls has a plan of its own.
Tensor result_of(const Network& network, int call) {
  const Tensor x = batch_for(network);
  Tensor dx = x;
  Tensor y = Random(2).tensor({2, 3});
  if (call == 0) network.predict(view(x), view(y));
  if (call == 1) network.tangent(view(x), view(dx), view(y));
  if (call == 2) network.adjoint(view(x), view(y), view(dx));
  if (call == 3) network.adjoint(network.linearize(view(x)), view(y), view(dx));
  return call < 2 ? y : dx;
}

/// From a network that has made no other call.
Tensor result_alone(const Network& network, int call) {
  return result_of(Network::from_bytes(network.to_bytes()), call);
}

void change_weights(Network& network, std::uint64_t seed) {
  const Tensor parameters = Random(seed).tensor({network.parameter_count()}, -0.2, 0.2);
  network.set_parameters(view(parameters));
}

TEST(PreparedWeights, FollowAChangeWhicheverCallComesFirst) {
  for (const std::vector<Layer>& layers : packing_networks()) {
    Network network(layers);
    for (int first = 0; first < call_count; ++first) {
      change_weights(network, first);
      for (int call = first; call < first + call_count - 1; ++call) {  // One plan misses this version.
        EXPECT_TRUE(has_same_bits(result_of(network, call % call_count), result_alone(network, call % call_count)))
            << layers[1].op_type << " " << first << " " << call;
      }
    }
  }
}

TEST(PreparedWeights, AreNotSharedWithACopy) {
  for (const std::vector<Layer>& layers : packing_networks()) {
    Network network(layers);
    result_of(network, 0);
    Network copy = network;
    change_weights(network, 1);
    change_weights(copy, 2);  // Their versions are now equal.
    for (int call = 0; call < call_count; ++call) {
      for (const Network* one : {&network, &copy})
        EXPECT_TRUE(has_same_bits(result_of(*one, call), result_alone(*one, call))) << call;
    }
  }
}

TEST(PreparedWeights, ServeThreadsThatMakeDifferentCallsAtOnce) {
  for (const std::vector<Layer>& layers : packing_networks()) {
    Network network(layers);
    for (int round = 0; round < 3; ++round) {
      change_weights(network, round);
      Tensors results(call_count);
      std::vector<std::thread> hosts;
      hosts.reserve(call_count);
      for (int call = 0; call < call_count; ++call)
        hosts.emplace_back([&, call] { results[call] = result_of(network, call); });
      for (std::thread& host : hosts) host.join();
      for (int call = 0; call < call_count; ++call)
        EXPECT_TRUE(has_same_bits(results[call], result_alone(network, call))) << call;
    }
  }
}

TEST(Columns, HaveTheBitsOfABatchForEachVersionOfTheWeightsAndInACopy) {
  for (const DataType type : real_types) {
    Network network({input({27}), dense(20), batch_norm(), activation("relu"), dense(3)}, {.dtype = type});
    const Tensor x = Random(3).tensor({1, 27});
    const auto expect_the_same = [&](const Network& one) {
      Tensor y({1, 3});
      for (int call = 0; call < 2; ++call) {  // The second takes the short way.
        one.predict({x.values.data(), {27}}, {y.values.data(), {3}});
        EXPECT_TRUE(has_same_bits(y, predict(Network::from_bytes(one.to_bytes()), x))) << call;
      }
    };
    expect_the_same(network);
    const Network copy = network;
    change_weights(network, 4);
    expect_the_same(network);
    expect_the_same(copy);
  }
}

TEST(Columns, KeepTheHostsRoundingAndFlags) {
  const Network network({input({27}), dense(20).activation("relu"), dense(3)});
  Tensor x = Random(5).tensor({1, 27});
  for (double& value : x.values) value /= 3;  // Converting it to float32 rounds too.
  const Tensor expected = predict(network, x);
  for (const int rounding : {FE_TONEAREST, FE_UPWARD}) {
    Tensor y({1, 3});
    std::fesetround(rounding);
    std::feclearexcept(FE_ALL_EXCEPT);
    network.predict({x.values.data(), {27}}, {y.values.data(), {3}});
    const int flags = std::fetestexcept(FE_ALL_EXCEPT);
    const int left = std::fegetround();
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(flags, 0);
    EXPECT_EQ(left, rounding);
    EXPECT_TRUE(has_same_bits(y, expected));
  }
}

}  // namespace
}  // namespace neurtran::test
