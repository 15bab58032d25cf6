// CUDA's side of the kernels, as far as it can be checked without a GPU.
#include "ops/line_rows.hpp"
#include "ops/operator_checks.hpp"
#include "support/graphs.hpp"
#include "support/harness.hpp"
#include "support/kernels.hpp"
#include "support/stand_in.hpp"

namespace neurtran::test {
namespace {

using Nvrtc = UnderNvrtc;

TEST_F(Nvrtc, CompilesTheDialect) { EXPECT_NO_THROW(Appender{device()}); }

TEST_F(Nvrtc, GivesTheLogOfAFailedCompile) {
  const gpu::Source source{.buffers = {{"y", DataType::int32, true}}, .body = "y[0] = never_declared;"};
  EXPECT_TRUE(
      fails([&] { gpu::Program(device(), source); }, Status::device_error, {"cannot compile", "never_declared"}));
}

TEST_F(Nvrtc, CompilesTheKernelsAlongLines) {
  std::vector<Row> rows{fourier_rows("", {n, 420}, 1, false)[1]};
  add_sorts(rows);
  add_element_indexing(rows);
  for (const std::size_t which : {0U, 2U, 3U, 6U}) {
    for (const DataType type : real_types) {
      const Graph graph = OperatorChecks(rows[which], {}, {}).graph(type);
      EXPECT_NO_THROW(Executable(graph, separate_ports(graph), target())) << rows[which];
    }
  }
}

#ifdef NEURTRAN_HAS_NVRTC
TEST_F(Nvrtc, SuitsItsOutputToTheCard) {
  const std::string source = R"(extern "C" __global__ void run(float* y) { y[0] = y[1] * y[2] + y[3] / y[4]; })";
  EXPECT_TRUE(gpu::cuda::compile(source, 80).starts_with("\177ELF"));
  const std::string ptx = gpu::cuda::compile(source, 9990);
  for (const char* const step : {"mul.rn.f32", "div.rn.f32", "add.rn.f32"})
    EXPECT_NE(ptx.find(step), std::string::npos) << ptx;
  EXPECT_TRUE(fails([&] { gpu::cuda::compile(source, 20); }, Status::device_error, {"too old"}));
}
#endif

}  // namespace
}  // namespace neurtran::test
