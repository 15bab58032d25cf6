// Takes every row of the table through the same checks, on each instruction set and in both precisions.
#include "base/kernel_choice.hpp"
#include "base/team.hpp"
#include "ops/operator_checks.hpp"
#include "support/graphs.hpp"

namespace neurtran::test {
namespace {

void on_every_kernel(const std::function<void(DataType)>& body) {
  on_each_instruction_set([&] {
    for (const DataType type : real_types) {
      SCOPED_TRACE(type == DataType::float32 ? "float32" : "float64");
      body(type);
    }
  });
}

class EveryOperator : public testing::TestWithParam<Row> {
 protected:
  OperatorChecks checks{GetParam(), {}, on_every_kernel};
};

TEST_P(EveryOperator, MatchesTheReference) { checks.expect_the_reference(); }

TEST_P(EveryOperator, TangentMatchesFiniteDifferencesOfTheReference) { checks.expect_the_tangent_of_the_reference(); }

TEST_P(EveryOperator, AdjointIsTheTransposeOfTheTangent) { checks.expect_a_transposed_adjoint(); }

TEST_P(EveryOperator, AdjointCanBeDifferentiatedAgain) { checks.expect_a_differentiable_adjoint(); }

TEST_P(EveryOperator, GivesTheSameBitsOnAnyNumberOfThreads) {
  constexpr std::int64_t many = 431;
  for (const Graph& g : {checks.graph(DataType::float32), derivative(checks.graph(DataType::float32), true)}) {
    const Tensors x = checks.random_inputs(g, many);
    const auto run_on = [&](int count) {
      const Threads threads(count);
      const EagerTeams eager;  // Most rows have too little work to deserve a team.
      EXPECT_EQ(threads_for(1), count);
      return run(g, x, many);
    };
    const Tensors serial = run_on(1);
    for (const int count : {2, 5}) {
      const Tensors shared = run_on(count);
      for (std::size_t i = 0; i < serial.size(); ++i)
        EXPECT_TRUE(has_same_bits(shared[i], serial[i])) << count << " threads";
    }
  }
}

TEST(ConvolutionKernels, EachMatchesTheReferenceOnTheRowsThatItTakes) {
  for (const char* const name : {"dense", "winograd", "sliding", "direct"}) {
    const ForcedKernel forced(name);
    for (const auto& table : {operator_table(), convolution_rows()}) {
      for (const Row& row : table) {
        SCOPED_TRACE(row.name);
        OperatorChecks(row, {}, [](const auto& body) { body(DataType::float64); }).expect_the_reference();
      }
    }
    EXPECT_GT(forced.jobs(), 0) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryOperator, testing::ValuesIn(operator_table()), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Convolution, EveryOperator, testing::ValuesIn(convolution_rows()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Composite, EveryOperator, testing::ValuesIn(composite_rows()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Loop, EveryOperator, testing::ValuesIn(loop_rows()), testing::PrintToStringParamName());

}  // namespace
}  // namespace neurtran::test
