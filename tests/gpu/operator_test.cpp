// Takes every row of the table through the CPU's checks, on a device.
#include "ops/line_checks.hpp"
#include "ops/operator_checks.hpp"
#include "support/devices.hpp"
#include "support/graphs.hpp"

namespace neurtran::test {
namespace {

class EveryOperatorOnADevice : public OnDevice, public testing::WithParamInterface<Row> {};

// A CPU's OpenCL takes long to compile, so there each row has one of the types, and no second derivative.
TEST_P(EveryOperatorOnADevice, PassesTheChecksAndRepeatsItsBits) {
  const Driver::Traits& traits = device().traits();
  std::vector<DataType> types{DataType::float32};
  if (traits.has_float64 && traits.is_gpu) types.push_back(DataType::float64);
  if (traits.has_float64 && !traits.is_gpu && GetParam().name.size() % 4 == 0) types = {DataType::float64};
  const auto on_every_kernel = [&](const std::function<void(DataType)>& body) {
    for (const DataType type : types) {
      SCOPED_TRACE(name_of(type));
      body(type);
    }
  };
  OperatorChecks checks(GetParam(), target(), on_every_kernel);
  checks.expect_the_reference();
  checks.expect_the_tangent_of_the_reference();
  checks.expect_a_transposed_adjoint();
  if (types.size() == 2) checks.expect_a_differentiable_adjoint();

  const std::int64_t samples = traits.is_gpu ? 431 : 3;
  for (const Graph& graph : {checks.graph(types[0]), derivative(checks.graph(types[0]), true)}) {
    const Tensors x = checks.random_inputs(graph, samples);
    const Tensors first = run(graph, x, samples, target());
    const Tensors second = run(graph, x, samples, target());
    for (std::size_t i = 0; i < first.size(); ++i) EXPECT_TRUE(has_same_bits(second[i], first[i]));
  }
}

using LinesOnADevice = OnDevice;

TEST_F(LinesOnADevice, SortsAreStableAndPutNansLast) {
  for (const DataType type : {float32, float64, int64}) expect_stable_sorts(type, {2, 1100, 3}, target());
}

TEST_F(LinesOnADevice, IntegersAreScatteredWithinTheirSamples) { expect_checked_integer_scatters(target()); }

TEST_F(LinesOnADevice, TheLongestTransformsMatchTheDefiningSum) {
  expect_transforms({n, 2048, 2}, 1, float32, target());
  if (device().traits().has_float64) expect_transforms({n, 2304}, 1, float64, target());
}

INSTANTIATE_TEST_SUITE_P(, EveryOperatorOnADevice, testing::ValuesIn(operator_table()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Convolution, EveryOperatorOnADevice, testing::ValuesIn(convolution_rows()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Composite, EveryOperatorOnADevice, testing::ValuesIn(composite_rows()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Loop, EveryOperatorOnADevice, testing::ValuesIn(loop_rows()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace neurtran::test
