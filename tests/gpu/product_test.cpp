#include <algorithm>
#include <cmath>
#include <limits>

#include "base/data_type.hpp"
#include "gpu/product/kernels.hpp"
#include "gpu/product_checks.hpp"
#include "ops/matmul.hpp"

namespace neurtran::test {
namespace {

using Products = OnDevice;

constexpr DataType single = DataType::float32;
constexpr WindowAxis same3{3, 1, 1, 1, 1};

TEST_F(Products, DenseLayersAreRight) {
  expect_as_on_cpu({{}, {}, 64, 40, 1, false, true}, single, 37, target());
  expect_as_on_cpu({{}, {}, 3001, 5}, DataType::float64, 3, target());
}

TEST_F(Products, WideConvolutionsAreRightWithPackedWeights) {
  expect_as_on_cpu({{21, 24}, {same3, same3}, 32, 36, 1, false, true}, single, 2, target());
}

TEST_F(Products, FewChannelsAreRight) {
  expect_as_on_cpu({{7, 9, 8}, {{3}, {2}, {3}}, 1, 8, 1, false, true}, single, 3, target());
}

TEST_F(Products, StridesThatShareAFactorWithTheDilationAreRight) {
  expect_as_on_cpu({{19, 23}, {{3, 4, 6, 5, 2}, {4, 3, 2, -2, 3}}, 12, 10, 2}, DataType::float64, 2, target());
}

TEST_F(Products, DepthwiseConvolutionsAreRight) {
  expect_as_on_cpu({{13, 18}, {same3, {3, 2, 1, 1, 0}}, 5, 10, 5, false, true}, single, 4, target());
}

// These have kernels of their own, for strips of cells and four channels.
TEST_F(Products, DepthwiseStripsAreRight) {
  expect_as_on_cpu({{9, 19}, {same3, {3, 2, 1, 1, 0}}, 12, 12, 12, false, true}, single, 3, target());
}

TEST_F(Products, DepthwiseStripsAreRightWithLongKernels) {
  expect_as_on_cpu({{7, 7}, {{7, 1, 1, 3, 3}, {7, 1, 1, 3, 3}}, 136, 136, 136}, single, 2, target());
  expect_as_on_cpu({{41}, {{4, 3, 2, 2, 0}}, 4, 4, 4, false, true}, DataType::float64, 5, target());
}

TEST_F(Products, EachKindOfEdgeIsRight) {
  const std::vector<WindowAxis> axes{
      {3, 1, 1, 2, 1, Edge::periodic}, {3, 2, 1, 1, 2, Edge::reflect}, {2, 1, 3, 2, 3, Edge::replicate}};
  expect_as_on_cpu({{3, 4, 5}, axes, 4, 6, 1, false, true}, single, 2, target());
}

Graph matrix_graph(DataType type, Extent batches, std::int64_t rows, std::int64_t columns, std::int64_t terms) {
  Builder builder;
  const Values x{builder.input({type, {batches, rows, terms}}), builder.input({type, {batches, terms, columns}})};
  return builder.finish(x, {ops::matmul(x[0], x[1])});
}

TEST_F(Products, BatchesOfMatricesAreRight) {
  expect_as_on_cpu([](DataType type) { return matrix_graph(type, sample_count * 2, 21, 36, 19); }, single, 3, target());
  expect_as_on_cpu([](DataType type) { return matrix_graph(type, sample_count, 3, 5, 300); }, single, 7, target());
}

TEST_F(Products, EmptySumsAreZero) {
  EXPECT_TRUE(
      has_same_bits(run(matrix_graph(single, 1, 9, 5, 0), {Tensor({1, 9, 0}), Tensor({1, 0, 5})}, 1, target())[0],
                    Tensor({1, 9, 5})));
  const Graph gradient = graph_of({{}, {}, 64, 40}, Result::weights, single);
  EXPECT_TRUE(has_same_bits(run(gradient, random_inputs(gradient, 0), 0, target())[0], Tensor({40, 64})));
}

TEST_F(Products, SmoothActivationsAreRight) {
  for (const Function function : {Function::tanh, Function::sigmoid}) {
    const auto make = [&](DataType type) {
      Builder builder;
      const Values x{builder.input({type, {sample_count, 7}}), builder.input({type, {9, 7}})};
      return builder.finish(x, {ops::apply(function, ops::convolve(x[0], x[1], {}))});
    };
    expect_as_on_cpu(make, single, 5, target());
  }
}

TEST_F(Products, ANaNReachesOnlyItsWindows) {
  const ConvolutionCase each{{21, 24}, {same3, same3}, 32, 36, 1, false, true};
  for (const Result result : {Result::output, Result::input}) {
    const Graph graph = graph_of(each, result, single);
    Tensors inputs = random_inputs(graph, 2);
    for (const std::size_t at : {0U, 5000U}) inputs[0].values[at] = std::numeric_limits<double>::quiet_NaN();
    EXPECT_TRUE(is_close(run(graph, inputs, 2, target())[0], run(graph, inputs, 2)[0], sum_tolerance(single)));
  }
}

/// Runs the kernels of a given tiling, on arrays that start `shift` elements past an aligned address.
Tensor tiled(gpu::Context& device, const gpu::Product& product, const gpu::Tiling& tiling, const Tensors& operands,
             const Index& shape, std::int64_t shift) {
  const std::int64_t samples = operands[0].shape[0];
  const SymbolValues symbols = with_samples(samples);
  std::array hosts{Buffer(product.type, operands[0]), Buffer(product.type, operands[1]), Buffer(product.type, shape),
                   Buffer(product.type, Index{tiling.parts, product.outputs(symbols)})};
  std::array<DeviceMemory, 4> memory;
  std::array<void*, 4> addresses{};
  const auto there = [&](std::size_t i) {
    return device.here(View(addresses[i], product.type, hosts[i].view().extents()));
  };
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const std::int64_t skipped = shift * size_of(product.type);
    addresses[i] = memory[i].reserve(device, skipped + reach_of(hosts[i].view()).end) + skipped;
    device.transfer(hosts[i].view(), there(i));
  }
  gpu::Source source{
      {{"a", product.type}, {"b", product.type}, {"c", product.type, true}, {"parts", product.type, true, false, true}},
      {"samples"}};
  source.head = R"(
#define HELD 4
#define TAKE(x, at, width)
#define GIVE(x, at, width, totals) for (int k = 0; k < width; ++k) c[(at) + k] = (x)[k];
)";
  const Driver::Traits& traits = device.traits();
  gpu::Program(device, tiling.is_direct() ? gpu::direct_kernel(source, product, tiling)
                                          : gpu::tiled_kernel(source, product, tiling, traits))
      .launch(gpu::group_count(product, tiling, symbols), addresses, {&samples, 1});
  if (tiling.parts > 1) {
    gpu::Program(device, gpu::joining_kernel(source, product, tiling, traits))
        .launch(ceil_divide(product.outputs(symbols), gpu::joined_by_group(tiling, traits)), addresses, {&samples, 1});
  }
  device.transfer(there(2), hosts[2].view());
  return hosts[2].tensor();
}

// A device chooses only a few of the tilings, and another device others.
TEST_F(Products, AnyTilingIsRightAtAnyAddress) {
  const ConvolutionCase each{{9, 11}, {same3, {3, 2, 1, 1, 1}}, 40, 72, 2};
  const std::vector<gpu::Tiling> tilings{{128, 64, 16, 8, 8},           {32, 32, 16, 8, 4, 4, 3},
                                         {4, 8, 64, 2, 2, 16, 1, true}, {256, 4, 4, 4, 4, 1, 70},
                                         {16, 64, 8, 4, 8, 2, 2, true}, {4, 128, 0, 4, 1, 1, 5, true}};
  const std::size_t turns = device().traits().is_gpu ? 6 : 1;
  for (std::size_t trial = 0; trial < tilings.size() * turns; ++trial) {
    const std::size_t variety = trial + trial / tilings.size();
    const Result result = all_results[variety % 3];
    const DataType type = real_types[variety / 3 % 2];
    const Graph graph = graph_of(each, result, DataType::float64);
    const Tensors operands = random_inputs(graph, 3);
    const Tensor expected = run(graph, operands, 3)[0];
    const gpu::Product product = gpu::convolution_product(
        {result, type, sample_count, each.placement(), each.inputs, each.outputs, each.groups});
    const Tensor actual =
        tiled(device(), product, tilings[trial % tilings.size()], operands, expected.shape, trial % 4 == 1 ? 1 : 0);
    EXPECT_TRUE(is_close(actual, expected, sum_tolerance(type))) << "trial " << trial;
  }
}

class RandomProducts : public OnDevice, public testing::WithParamInterface<std::uint64_t> {};

TEST_P(RandomProducts, AreRight) {
  if (!device().traits().is_gpu) GTEST_SKIP() << "a CPU takes too long to compile so many kernels";
  Random random(GetParam());
  const std::int64_t rank = random.between(0, 3);
  const std::int64_t groups = random.one_in(3) ? random.between(2, 7) : 1;
  const auto channels = [&] {
    return groups * (random.one_in(3) ? random.between(1, 3) : random.between(1, 18) * (random.one_in(2) ? 4 : 1));
  };
  ConvolutionCase each{{}, {}, channels(), channels(), groups, false, random.one_in(2)};
  for (std::int64_t i = 0; i < rank; ++i) {
    WindowAxis axis{random.between(1, 4), random.between(1, 3), random.between(1, 3), random.between(-1, 3),
                    random.between(-1, 3)};
    if (axis.before > 0 && axis.after >= 0) axis.edge = static_cast<Edge>(random.between(0, 3));
    each.axes.push_back(axis);
    each.field.push_back(axis.span() + random.between(3, 36 / rank));
  }
  expect_as_on_cpu(each, real_types[GetParam() % 2], random.between(1, rank == 0 ? 900 : 6), target());
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomProducts, testing::Range<std::uint64_t>(0, 32));

}  // namespace
}  // namespace neurtran::test
