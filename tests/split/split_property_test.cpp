#include "support/split_fields.hpp"

namespace neurtran::test {
namespace {

struct Derivatives {
  Derivatives(const Network& network, const Tensor& x, const Tensor& dx, const Tensor& dy)
      : y(dy.shape), tangent(dy.shape), adjoint(x.shape) {
    network.predict(view(x), view(y));
    network.tangent(view(x), view(dx), view(tangent));
    network.adjoint(view(x), view(dy), view(adjoint));
  }

  Tensor y;
  Tensor tangent;
  Tensor adjoint;
};

class SplitProperty : public testing::Test {
 protected:
  /// Runs `body` for so many seeds on each instruction set, with a new network and new arrays.
  void for_each_case(std::int64_t count, FieldNetwork::Kind kind,
                     const std::function<void(const FieldNetwork&)>& body) {
    const Range seeds = field_seeds(count);
    seed = seeds.begin;
    on_each_instruction_set([&] {
      for (const std::int64_t end = seed + seeds.size(); seed < end && !HasFailure(); ++seed) {
        SCOPED_TRACE("seed " + std::to_string(seed));
        random = Random(seed);
        const FieldNetwork made(random, kind);
        type = random.one_in(3) ? float64 : float32;
        network = made.network(type, true);
        x = random.tensor(made.input_shape(random.between(1, 3), made.field));
        dx = random.tensor(x.shape);
        dy = random.tensor(network.output_shape(std::array{view(std::as_const(x))}));
        EXPECT_NO_THROW(body(made)) << network.summary();
      }
    });
  }

  std::int64_t seed = 0;
  Random random{0};
  DataType type = float32;
  Network network{{input({1})}};
  Tensor x;
  Tensor dx;
  Tensor dy;
};

TEST_F(SplitProperty, PredictionsAndDerivativesHaveTheBitsOfOneProcess) {
  for_each_case(8, FieldNetwork::any, [&](const FieldNetwork& made) {
    const Derivatives whole(network, x, dx, dy);
    const Derivatives usual(made.network(type, false), x, dx, dy);
    EXPECT_TRUE(is_close(whole.y, usual.y, 100 * tolerance(type)));
    if (type == float64) {  // In float32, rounding may choose another maximum.
      EXPECT_TRUE(is_close(whole.tangent, usual.tangent, 1e-10));
      EXPECT_TRUE(is_close(whole.adjoint, usual.adjoint, 1e-10));
    }
    const std::vector<Subdomain> boxes = random_boxes(random, made.field, 1 + seed % 6);
    on_ranks(std::ssize(boxes), [&](int rank, const std::shared_ptr<Communicator>& ranks) {
      const auto mine = [&](const Tensor& all) { return cells_of(all, boxes[rank], made.first_axis()); };
      Network own = network;
      own.decompose(ranks, boxes[rank]);
      const Derivatives part(own, mine(x), mine(dx), mine(dy));
      EXPECT_TRUE(has_same_bits(part.y, mine(whole.y)));
      EXPECT_TRUE(has_same_bits(part.tangent, mine(whole.tangent)));
      EXPECT_TRUE(has_same_bits(part.adjoint, mine(whole.adjoint)));
      Tensor in_place = mine(x);
      const Tensor slopes = mine(dy);
      own.adjoint(view(in_place), view(slopes), view(in_place));
      EXPECT_TRUE(has_same_bits(in_place, part.adjoint));
    });
  });
}

TEST_F(SplitProperty, TrainingHasTheSameBitsForEveryCut) {
  for_each_case(4, FieldNetwork::any, [&](const FieldNetwork& made) {
    Tensor sea = random.tensor(dy.shape);
    for (double& cell : sea.values) cell = cell > -0.5 ? 1 : 0;
    std::vector<bool> periodic;
    for (const std::int64_t extent : made.field) periodic.push_back(extent >= 12 && random.one_in(4));
    const auto train = [&](Network& own, const Subdomain& box) {
      const auto mine = [&](const Tensor& all) { return cells_of(all, box, made.first_axis()); };
      const Tensors arrays{mine(x), mine(dy), mine(sea)};
      const Data data{.x = {view(arrays[0])}, .y = {view(arrays[1])}, .mask = {view(arrays[2])}};
      own.compile("mse", sgd(0.01), {.l2 = 1e-3, .metrics = "mae"});
      return std::array{own.train_step(data), own.train_step(data), own.evaluate(data).at("mae")};
    };
    const Subdomain all = random_boxes(random, made.field, 1, periodic)[0];
    Network alone = network;
    alone.decompose(nullptr, all);
    const auto losses = train(alone, all);
    if (type == float64 && std::ranges::count(periodic, true) == 0) {
      Network usual = made.network(type, false);
      EXPECT_NEAR(train(usual, all)[1], losses[1], 1e-11 * losses[1]);
      EXPECT_TRUE(is_close(values_of(alone), values_of(usual), 1e-11));
    }
    const std::vector<Subdomain> boxes = random_boxes(random, made.field, 2 + seed % 5, periodic);
    on_ranks(std::ssize(boxes), [&](int rank, const std::shared_ptr<Communicator>& ranks) {
      Network own = network;
      own.decompose(ranks, boxes[rank]);
      EXPECT_EQ(train(own, boxes[rank]), losses);
      EXPECT_TRUE(has_same_bits(values_of(own), values_of(alone)));
    });
  });
}

// No layer may make a rank fetch the whole field.
TEST_F(SplitProperty, TheMessagesDoNotGrowWithTheBoxesBehindACut) {
  for_each_case(2, FieldNetwork::any, [&](const FieldNetwork& made) {
    const auto bytes_for = [&](std::int64_t length) {
      Index field = made.field;
      field[0] = 2 * length;
      return on_ranks(2, [&](int rank, const std::shared_ptr<Communicator>& ranks) {
        Subdomain box{field, Index(field.size()), field};
        (rank == 0 ? box.end : box.begin)[0] = length;
        Index cells = field;
        cells[0] = length;
        Network own = network;
        own.decompose(ranks, box);
        own.compile("mse", sgd(0.01));
        Tensor inputs = Random(1).tensor(made.input_shape(1, cells));
        const Tensor outputs = Random(2).tensor(predict(own, inputs).shape);
        own.train_step(view(inputs), view(outputs));
        own.adjoint(view(inputs), view(outputs), view(inputs));
      });
    };
    const std::int64_t length = made.field.size() == 1 ? 3072 : 96;
    EXPECT_LE(bytes_for(4 * length), 2 * bytes_for(length)) << network.summary();
  });
}

// Beyond the halo lies NaN, as on land.
TEST_F(SplitProperty, ASubdomainWithTheHaloOfTheReachHasTheBitsOfTheWhole) {
  for_each_case(8, FieldNetwork::local, [&](const FieldNetwork& made) {
    Index large = made.field;
    for (std::int64_t& extent : large) extent *= 16;
    const Reach reach = network.reach(large);
    const Tensor y = predict(network, x);
    Subdomain own{made.field, {}, {}};
    Subdomain held = own;
    Subdomain inner;
    for (std::size_t dim = 0; dim < made.field.size(); ++dim) {
      const std::int64_t blocks = made.field[dim] / reach.multiple[dim];
      const std::int64_t first = random.between(0, blocks - 1);
      own.begin.push_back(first * reach.multiple[dim]);
      own.end.push_back(random.between(first + 1, std::min(blocks, first + 9)) * reach.multiple[dim]);
      held.begin.push_back(std::max<std::int64_t>(0, own.begin[dim] - reach.halo[dim]));
      held.end.push_back(std::min(made.field[dim], own.end[dim] + reach.halo[dim]));
      inner.field.push_back(held.end[dim] - held.begin[dim]);
      inner.begin.push_back(own.begin[dim] - held.begin[dim]);
      inner.end.push_back(own.end[dim] - held.begin[dim]);
    }
    const Tensor expected = cells_of(y, own, made.first_axis());
    const Tensor part = predict(network, cells_of(x, held, made.first_axis()));
    EXPECT_TRUE(has_same_bits(cells_of(part, inner, made.first_axis()), expected));
    reference::for_each_index(x.shape, [&](const Index& at) {
      for (std::size_t dim = 0; dim < made.field.size(); ++dim) {
        if (!Range{held.begin[dim], held.end[dim]}.contains(at[made.first_axis() + dim])) x[at] = nan;
      }
    });
    EXPECT_TRUE(has_same_bits(cells_of(predict(network, x), own, made.first_axis()), expected));
  });
}

}  // namespace
}  // namespace neurtran::test
