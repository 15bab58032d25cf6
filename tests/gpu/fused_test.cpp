// The kernels that keep the values between several products on the chip.
#include <sstream>

#include "control/loop.hpp"
#include "gpu/product_checks.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/operator_checks.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"
#include "support/lending.hpp"

namespace neurtran::test {
namespace {

/// The device, posing as a GPU of one multiprocessor. So a few samples get the tiles of a large batch, and each group
/// takes several of them.
class OnASmallGpu : public OnDevice {
 protected:
  Target small_gpu(std::int64_t room_bytes = 227 << 10) {
    Driver::Traits traits = device().traits();
    traits.is_gpu = true;
    traits.units = 1;
    traits.room_bytes = std::min(traits.room_bytes, room_bytes);
    if (!posing_) posing_.emplace(device().name(), std::make_unique<LendingDriver>(device(), traits, waits_));
    return {&*posing_};
  }

  static std::string plan_of(const Graph& graph, const Target& target) {
    return Executable(graph, separate_ports(graph), target).plan().listing([](std::size_t /*layer*/) { return ""; });
  }

  /// The lines of the plan itself, and not of the plans within its steps, that have `word`.
  static std::int64_t steps_with(std::string_view word, const std::string& plan) {
    std::istringstream lines(plan);
    std::int64_t count = 0;
    for (std::string line; std::getline(lines, line);)
      count += !line.starts_with("     ") && line.find(word) != std::string::npos ? 1 : 0;
    return count;
  }

 private:
  int waits_ = 0;
  std::optional<gpu::Context> posing_;
};

class FusedOnADevice : public OnASmallGpu, public testing::WithParamInterface<Row> {};

TEST_P(FusedOnADevice, PassesTheChecksAndRepeatsItsBits) {
  const bool is_double = device().traits().has_float64 && GetParam().name.size() % 2 == 1;
  const auto on_every_kernel = [&](const std::function<void(DataType)>& body) {
    body(is_double ? float64 : float32);
    if (is_double && device().traits().is_gpu) body(float32);
  };
  OperatorChecks checks(GetParam(), small_gpu(), on_every_kernel);
  checks.expect_the_reference();
  checks.expect_the_tangent_of_the_reference();
  checks.expect_a_transposed_adjoint();

  const Graph graph = checks.graph(is_double ? float64 : float32);
  const Graph adjoint = derivative(graph, true);
  const Tensors x = checks.random_inputs(adjoint, 3);
  const Tensors first = run(adjoint, x, 3, small_gpu());
  const Tensors second = run(adjoint, x, 3, small_gpu());
  const Tensors on_cpu = run(adjoint, x, 3);
  for (std::size_t i = 0; i < first.size(); ++i) {
    EXPECT_TRUE(has_same_bits(second[i], first[i]));
    EXPECT_TRUE(is_close(first[i], on_cpu[i], sum_tolerance(graph.types[0].type))) << i;
  }
  for (const Graph& one : {graph, adjoint}) {
    const std::string plan = plan_of(one, small_gpu());
    EXPECT_GT(steps_with("on the chip", plan) + steps_with("Attention", plan), 0) << plan;
    EXPECT_EQ(steps_with("[loop]", plan) + steps_with("softmax", plan), 0) << plan;
  }
}

INSTANTIATE_TEST_SUITE_P(Chain, FusedOnADevice, testing::ValuesIn(chain_rows()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Cell, FusedOnADevice, testing::ValuesIn(cell_rows()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Attention, FusedOnADevice, testing::ValuesIn(attention_rows()),
                         testing::PrintToStringParamName());

using Chains = OnASmallGpu;

TEST_F(Chains, HoldTheWholeAdjointWithTheGradientsOfTheWeights) {
  const std::string plan =
      plan_of(derivative(OperatorChecks(chain_rows()[1], {}, {}).graph(float32), true), small_gpu());
  EXPECT_EQ(steps_with("weight gradient", plan), 0) << plan;
  EXPECT_EQ(steps_with("dense", plan), steps_with("dense chain", plan)) << plan;
  EXPECT_EQ(steps_with("for few rows", plan), 1) << plan;
}

TEST_F(Chains, KeepANaNWithinItsRow) {
  const Row row = chain_rows()[0];
  const Graph graph = OperatorChecks(row, {}, {}).graph(float32);
  Tensors x = random_inputs(graph, 3);
  x[0][{1, 36, 4}] = x[0][{2, 36, 0}] = std::numeric_limits<double>::quiet_NaN();
  const Tensor y = run(graph, x, 3, small_gpu())[0];
  reference::for_each_index(y.shape, [&](const Index& at) { EXPECT_EQ(std::isnan(y[at]), at[0] > 0 && at[1] == 36); });
}

/// Layers, sums, slices and concatenations of random earlier values, and now and then a softmax, which no chain can
/// hold. They may be the step of a loop.
Graph random_rows(std::uint64_t seed, DataType type, bool is_loop) {
  Random random(seed);
  Builder builder;
  Values inputs;
  const auto input = [&](const Shape& shape) { return inputs.emplace_back(builder.input({type, shape})); };
  const auto any_width = [&] { return random.between(1, 9) * (random.one_in(2) ? 4 : 1); };
  const auto width = [](Value x) { return x.shape()[1].fixed(); };
  const auto layer = [&](Value x, std::int64_t outputs) {
    return ops::convolve(x, input({outputs, width(x)}) / static_cast<double>(width(x)), {});
  };
  const Value first = input({n, any_width()});
  const Value second = input({n, width(first)});
  const Value sequence = input({3, n, any_width()});
  std::optional<Loop> loop;
  Values values{first, second};
  if (is_loop) {
    loop.emplace(builder, 3, random.one_in(2));
    values = {loop->carry(first), loop->carry(second), loop->entry_of(sequence)};
  }
  const auto any = [&] { return values[static_cast<std::size_t>(random.between(0, std::ssize(values) - 1))]; };
  for (std::int64_t count = random.between(4, 10); count > 0; --count) {
    const Value x = values.back();
    const std::int64_t cut = random.between(0, width(x) - 1);
    switch (random.between(0, is_loop ? 5 : 6)) {
      case 0: values.push_back(ops::slice(x, 1, {cut, random.between(cut + 1, width(x))})); break;
      case 1: values.push_back(ops::concatenate({any(), x}, 1)); break;
      case 2: values.push_back(x * ops::apply(Function::sigmoid, layer(any(), width(x)))); break;
      case 3: values.push_back(ops::apply(Function::sin, x + input({width(x)})) * x); break;
      case 6: values.push_back(ops::softmax(x, 1)); break;
      default: values.push_back(ops::apply(Function::tanh, layer(x, any_width())));
    }
  }
  const Value last = layer(values.back(), width(first));
  if (!loop) return builder.finish(inputs, {last, any()});
  const auto [carried, stacked] = loop->finish({last, random.one_in(2) ? values[0] : values[1] * last}, {any()});
  return builder.finish(inputs, joined(carried, stacked));
}

class RandomRows : public OnASmallGpu, public testing::WithParamInterface<std::uint64_t> {};

TEST_P(RandomRows, AgreeWithTheCpu) {
  const std::uint64_t seed = GetParam();
  const DataType type = seed % 3 == 0 && device().traits().has_float64 ? float64 : float32;
  const Target target = small_gpu(seed % 4 < 2 ? 227 << 10 : 16 << 10);
  const std::int64_t samples = Random(seed).between(32, 400);
  const auto make = [&](DataType of) {
    Builder builder;
    const Graph graph = random_rows(seed, of, seed % 2 == 1);
    const Graph slope = derivative(graph, seed % 5 != 0);
    const Values inputs = builder.inputs_like(slope);
    return builder.finish(inputs, joined(builder.include(graph, part_of(inputs, 0, graph.inputs.size())),
                                         builder.include(slope, inputs)));
  };
  const Tensors x = random_inputs(make(type), samples);
  const Tensors found = run(make(type), x, samples, target);
  const Tensors expected = run(make(float64), x, samples);
  for (std::size_t i = 0; i < found.size(); ++i)
    EXPECT_TRUE(is_close(found[i], expected[i], 10 * sum_tolerance(type))) << i << "\n" << plan_of(make(type), target);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomRows, testing::Range<std::uint64_t>(0, 40));

}  // namespace
}  // namespace neurtran::test
