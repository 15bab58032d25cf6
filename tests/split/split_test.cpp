#include "support/split_fields.hpp"

namespace neurtran::test {
namespace {

using SharedRanks = const std::shared_ptr<Communicator>&;

/// Bands of rows that end at the given ones.
Subdomain band_of(const Index& field, const Index& ends, int rank) {
  return {field, {rank == 0 ? 0 : ends[rank - 1], 0}, {ends[rank], field[1]}};
}

Network two_convolutions(const std::string& edges = "none") {
  return Network({input({2, -1, -1}), conv2d(16, 3).padding("same").edges(edges).activation("tanh"),
                  conv2d(1, 5).padding("same").edges(edges)},
                 {.seed = 1, .subdomains = true});
}

TEST(Reach, IsThatOfTheWindowsAndTheStrides) {
  EXPECT_EQ(two_convolutions().reach(Index{50, 60}).halo, (Index{3, 3}));
  EXPECT_EQ(two_convolutions().reach(Index{50, 60}).multiple, (Index{1, 1}));
  const Network uneven({input({1, -1, -1}), conv2d(4, {3, 1}).dilation({4, 1}).padding("same"), maxpool2d({1, 4}),
                        conv2d(4, {1, 3}).padding("same"), upsample_layer({1, 4})});
  EXPECT_EQ(uneven.reach(Index{64, 64}).halo, (Index{4, 4}));
  EXPECT_EQ(uneven.reach(Index{64, 64}).multiple, (Index{1, 4}));
}

TEST(Reach, IsRefusedWhereNoHaloWouldDo) {
  for (const Layer& layer : {instance_norm(), global_pool("Max"), conv2d(1, 3).padding("same").edges("periodic")}) {
    const Network network({input({1, -1, -1}), layer});
    EXPECT_TRUE(
        fails([&] { static_cast<void>(network.reach(Index{32, 32})); }, Status::unsupported, {"no halo", "decompose"}));
  }
}

TEST(SplitField, APeriodicAxisFillsThePaddingFromTheOtherEnd) {
  const Index field{20, 17};
  const Tensor x = Random(1).tensor({2, 2, 20, 17});
  const Tensor expected = predict(two_convolutions("periodic none"), x);
  on_ranks(4, [&](int rank, SharedRanks ranks) {
    Subdomain box = band_of(field, {1, 1, 13, 20}, rank);
    box.periodic = {true, false};
    Network network = two_convolutions();
    network.decompose(ranks, box);
    EXPECT_TRUE(has_same_bits(predict(network, cells_of(x, box, 2)), cells_of(expected, box, 2)));
  });
}

TEST(SplitField, AnInterpolationCrossesTheSeamOfAPeriodicAxis) {
  const Index field{12, 5};
  const Tensor x = Random(1).tensor({1, 2, 12, 5});
  Tensor thrice({1, 2, 36, 5});
  reference::for_each_index(thrice.shape, [&](const Index& at) { thrice[at] = x[{0, at[1], at[2] % 12, at[3]}]; });
  for (const std::int64_t factor : {2, 3}) {
    const Network whole({input({2, -1, -1}), maxpool2d({factor, 1}), upsample_layer({factor, 1}).set("mode", "linear"),
                         conv2d(1, 3).padding("same")},
                        {.subdomains = true});
    const Tensor expected = cells_of(predict(whole, thrice), {{36, 5}, {12, 0}, {24, 5}}, 2);
    on_ranks(3, [&](int rank, SharedRanks ranks) {
      Subdomain box = band_of(field, {1, 7, 12}, rank);
      box.periodic = {true, false};
      Network network = whole;
      network.decompose(ranks, box);
      EXPECT_TRUE(has_same_bits(predict(network, cells_of(x, box, 2)), cells_of(expected, box, 2)));
    });
  }
}

TEST(SplitField, AnInterpolationAcrossTheSeamSendsOnlyHalos) {
  const auto bytes_for = [](std::int64_t length) {
    const Network whole({input({2, -1, -1}), maxpool2d({2, 1}), upsample_layer({2, 1}).set("mode", "linear")});
    return on_ranks(4, [&](int rank, SharedRanks ranks) {
      Subdomain box = band_of({4 * length, 5}, {length, 2 * length, 3 * length, 4 * length}, rank);
      box.periodic = {true, false};
      Network network = whole;
      network.decompose(ranks, box);
      predict(network, Tensor({1, 2, length, 5}));
    });
  };
  EXPECT_GT(bytes_for(16), 0);
  EXPECT_EQ(bytes_for(160), bytes_for(16));
}

TEST(SplitField, WeightsThatOneRankSetsAreAnErrorAndEachNameIsSaved) {
  const TemporaryFolder folder;
  const Tensor x({1, 2, 4, 9});
  on_ranks(2, [&](int rank, SharedRanks ranks) {
    Network network = two_convolutions();
    network.decompose(ranks, band_of({8, 9}, {4, 8}, rank));
    const Tensor zeros({network.parameter_count()});
    if (rank == 1) network.set_parameters(view(zeros));
    EXPECT_TRUE(fails([&] { predict(network, x); }, bad_argument, {"differ in their weights"}));
    if (rank == 0) network.set_parameters(view(zeros));
    EXPECT_TRUE(has_same_bits(predict(network, x), Tensor({1, 1, 4, 9})));
    const std::filesystem::path own = folder.path / ("restart" + std::to_string(rank) + ".h5");
    network.save(own);
    EXPECT_EQ(Network::load(own).parameter_count(), network.parameter_count());
  });
}

TEST(SplitField, TheInteriorIsComputedWhileTheHalosAreUnderWay) {
  const Tensor x({1, 2, 64, 128});
  on_ranks(2, [&](int rank, SharedRanks ranks) {
    Network network = two_convolutions();
    network.decompose(ranks, band_of({128, 128}, {64, 128}, rank));
    const std::string plan = network.plan_listing(std::array{view(x)});
    const std::size_t posted = plan.find("post halos");
    ASSERT_NE(posted, std::string::npos) << plan;
    EXPECT_LT(plan.find("convolution", posted), plan.find("wait for halos")) << plan;
  });
}

TEST(SplitField, BoxesThatOverlapOrLeaveAGapAreAnErrorOnAllRanks) {
  on_ranks(3, [&](int rank, SharedRanks ranks) {
    Network network = two_convolutions();
    const auto refuses = [&](const Subdomain& odd, const std::string& phrase) {
      const Subdomain box = rank == 1 ? odd : band_of({12, 9}, {4, 8, 12}, rank);
      return fails([&] { network.decompose(ranks, box); }, bad_argument, {phrase});
    };
    EXPECT_TRUE(refuses({{12, 9}, {3, 0}, {8, 9}}, "overlaps that of rank 1 in 9 cells"));
    EXPECT_TRUE(refuses({{12, 9}, {5, 0}, {8, 9}}, "leave a gap"));
    EXPECT_TRUE(refuses({{12, 9}, {4, 0}, {8, 10}}, "on rank 1: the box must lie within the field"));
    EXPECT_TRUE(refuses({{12, 10}, {4, 0}, {8, 9}}, "differ in their extents of the field"));
    EXPECT_TRUE(refuses({{12, 9}, {4, 0}, {8, 9}, {true, false}}, "differ in their periodic axes"));
    EXPECT_TRUE(refuses({{12, 9}, {4}, {8, 9}}, "on rank 1: the start of the box"));
  });
}

TEST(SplitField, AWrongArrayOnOneRankIsAnErrorOnAllAndLeavesThemInStep) {
  const Tensor x = Random(1).tensor({1, 2, 12, 9});
  const Tensor expected = predict(two_convolutions(), x);
  on_ranks(3, [&](int rank, SharedRanks ranks) {
    const Subdomain box = band_of({12, 9}, {4, 8, 12}, rank);
    Network network = two_convolutions();
    network.decompose(ranks, box);
    const auto refuses = [&](const Index& odd_x, const Index& odd_y, const std::string& phrase) {
      const Tensor from(rank == 2 ? odd_x : Index{1, 2, 4, 9});
      Tensor to(rank == 2 ? odd_y : Index{1, 1, 4, 9});
      return fails([&] { network.predict(view(from), view(to)); }, bad_argument, {phrase});
    };
    EXPECT_TRUE(refuses({1, 2, 6, 11}, {1, 1, 4, 9}, "on rank 2: an input must hold this rank's box"));
    EXPECT_TRUE(refuses({1, 2, 4, 9}, {1, 1, 5, 9}, "on rank 2: y"));
    EXPECT_TRUE(refuses({2, 2, 4, 9}, {2, 1, 4, 9}, "differ in their samples"));
    EXPECT_TRUE(has_same_bits(predict(network, cells_of(x, box, 2)), cells_of(expected, box, 2)));
  });
}

TEST(SplitField, AnyLayerWorksIfOnlyByGatheringTheField) {
  const Tensor x = Random(2).tensor({2, 3, 12, 10});
  const std::vector<std::vector<Layer>> tails{{flatten(), dense(4)},
                                              {fourier_operator(4, {3, 3})},
                                              {global_pool("Average"), flatten(), dense(2)},
                                              {locally_connected(2, {1, 1})},
                                              {activation("softmax")},
                                              {pad_layer({1, 2}, 3), adaptive_pool("Max", {12, 10})}};
  for (std::vector<Layer> layers : tails) {
    SCOPED_TRACE(layers[0].op_type);
    layers.insert(layers.begin(), {input({3, 12, 10}), conv2d(4, 3).padding("same")});
    const Network whole(layers, {.subdomains = true});
    const Tensor y = predict(whole, x);
    Tensor dx(x.shape);
    whole.adjoint(view(x), view(y), view(dx));
    on_ranks(3, [&](int rank, SharedRanks ranks) {
      const Subdomain box = band_of({12, 10}, {5, 5, 12}, rank);
      Network network = whole;
      network.decompose(ranks, box);
      const Tensor own = cells_of(x, box, 2);
      const Tensor found = predict(network, own);
      EXPECT_TRUE(has_same_bits(found, y.shape.size() == 4 ? cells_of(y, box, 2) : y)) << layers[2].op_type;
      Tensor slopes(own.shape);
      network.adjoint(view(own), view(found), view(slopes));
      EXPECT_TRUE(has_same_bits(slopes, cells_of(dx, box, 2))) << layers[2].op_type;
    });
  }
}

TEST(SplitField, FitHasTheSameBitsWithScalingAndDropoutAndRestartsOnAnotherCut) {
  Random random(3);
  const Index field{18, 14};
  const Tensor x = random.tensor({6, 2, 18, 14}, 270, 300);
  const Tensor y = random.tensor({6, 1, 18, 14}, 0, 1e-3);
  Network fresh({input({2, -1, -1}), standardize(), conv2d(8, 3).padding("same"), batch_norm(), activation("relu"),
                 dropout(0.2), conv2d(1, 3).padding("same"), destandardize(false)});
  fresh.compile("mse", adam(0.01), {.metrics = "rmse r2"});
  Network alone = fresh;
  alone.decompose(nullptr, {field, {0, 0}, field});
  alone.fit(view(x), view(y), {.batch_size = 4, .until_epoch = 3});
  const TemporaryFolder folder;
  for (const std::int64_t epochs : {1, 3}) {
    const std::vector<Subdomain> boxes = random_boxes(random, field, 2 + epochs);
    on_ranks(std::ssize(boxes), [&](int rank, SharedRanks ranks) {
      Network own = epochs == 1 ? fresh : Network::load(folder.path / "run.h5");
      own.decompose(ranks, boxes[rank]);
      const Tensors mine{cells_of(x, boxes[rank], 2), cells_of(y, boxes[rank], 2)};
      own.fit(view(mine[0]), view(mine[1]), {.batch_size = 4, .until_epoch = epochs});
      if (epochs == 1) return own.save(folder.path / "run.h5");
      EXPECT_TRUE(has_same_bits(values_of(own), values_of(alone)));
      EXPECT_EQ(own.history(), alone.history());
    });
  }
}

TEST(SplitPooling, CoarseGrainsAMaskedFieldWithTheSameBitsOnEveryCut) {
  for (std::int64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Index field{random.between(20, 40), random.between(20, 40)};
    const std::string mode = std::array{"Average", "Max", "Sum", "Lp"}[seed % 4];
    const std::int64_t kernel = random.between(2, 9);
    Layer layer = window_pool(mode, {kernel, kernel}).stride(random.one_in(2) ? kernel : 2).ceil_mode();
    if (random.one_in(2)) layer.padding(1).edges(random.one_in(2) ? "none periodic" : "none");
    if (seed >= 20) layer = adaptive_pool(mode, seed % 2 == 0 ? Index{1, 1} : Index{3, 7});
    Tensor x = random.tensor({3, field[0], field[1]});
    Tensor sea = random.tensor(field, -1, 2);
    for (double& cell : sea.values) cell = cell > 0 ? 1 : 0;
    reference::for_each_index(x.shape, [&](const Index& at) { x[at] = sea[{at[1], at[2]}] > 0 ? x[at] : nan; });
    const Tensor area = random.tensor(field, 1, 2);
    const Cells cells{view(sea), view(area), -999};
    const Pooling plain(layer, view(x));
    const Tensor dy = random.tensor({plain.output_shape().begin(), plain.output_shape().end()});
    Tensors expected{Tensor(dy.shape), Tensor(x.shape)};
    plain.forward(view(x), view(expected[0]), cells);
    plain.backward_at(view(x), view(dy), view(expected[1]), cells);

    const auto pool = [&](SharedRanks ranks, const Subdomain& box) {
      Network network({input({1})});
      network.decompose(ranks, box);
      const Tensors own{cells_of(x, box, 1), cells_of(sea, box, 0), cells_of(area, box, 0), cells_of(dy, box, 1)};
      Tensors found{Tensor(network.pool_output_shape(layer, view(own[0]))), Tensor(own[0].shape)};
      network.pool_forward(layer, view(own[0]), view(found[0]), {view(own[1]), view(own[2]), -999});
      network.pool_backward(layer, view(own[3]), view(found[1]), view(own[0]), {view(own[1]), view(own[2])});
      return found;
    };
    const Tensors whole = pool(nullptr, {field, {0, 0}, field});
    for (const std::size_t pass : {0, 1}) EXPECT_TRUE(is_close(whole[pass], expected[pass], 1e-14)) << pass;
    const std::vector<Subdomain> boxes = random_boxes(random, field, 2 + seed % 5);
    on_ranks(std::ssize(boxes), [&](int rank, SharedRanks ranks) {
      const Tensors found = pool(ranks, boxes[rank]);
      for (const std::size_t pass : {0, 1})
        EXPECT_TRUE(has_same_bits(found[pass], cells_of(whole[pass], boxes[rank], 1))) << seed << " " << pass;
    });
  }
}

}  // namespace
}  // namespace neurtran::test
