// CUDA's side of the kernels, as far as it can be checked without a GPU.
#include "ops/line_rows.hpp"
#include "ops/operator_checks.hpp"
#include "support/graphs.hpp"
#include "support/harness.hpp"
#include "support/kernels.hpp"
#include "support/stand_in.hpp"

namespace neurtran::test {
namespace {

class Nvrtc : public UnderNvrtc {
 protected:
  static void compile(const Graph& graph, std::int64_t samples, Precision precision = Precision::full) {
    const std::vector<void*> nowhere(graph.inputs.size() + graph.outputs.size());
    Memory workspace;
    Executable(graph, separate_ports(graph), {&device(), precision}).run(nowhere, samples, 0, workspace);
  }
};

TEST_F(Nvrtc, CompilesTheDialect) { EXPECT_NO_THROW(Appender(device()).append(1, nullptr, 1)); }

TEST_F(Nvrtc, GivesTheLogOfAFailedCompile) {
  const gpu::Source source{.buffers = {{"y", DataType::int32, true}}, .body = "y[0] = never_declared;"};
  EXPECT_TRUE(fails([&] { gpu::Program(device(), source).launch(1, {}); }, Status::device_error,
                    {"cannot compile", "never_declared"}));
}

TEST_F(Nvrtc, CompilesTheKernelsAlongLines) {
  std::vector<Row> rows{fourier_rows("", {n, 420}, 1, false)[1]};
  add_sorts(rows);
  add_element_indexing(rows);
  for (const std::size_t which : {0U, 2U, 3U, 6U}) {
    for (const DataType type : real_types) {
      EXPECT_NO_THROW(compile(OperatorChecks(rows[which], {}, {}).graph(type), 1)) << rows[which];
    }
  }
}

TEST_F(Nvrtc, CompilesTheFusedKernels) {
  const std::vector<Row> rows{chain_rows()[0], cell_rows()[0], attention_rows()[0]};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Graph graph = OperatorChecks(rows[i], {}, {}).graph(real_types[i % 2]);
    EXPECT_NO_THROW(compile(derivative(graph, true), 10000)) << rows[i];
    const Graph single = OperatorChecks(rows[i], {}, {}).graph(float32);
    EXPECT_NO_THROW(compile(derivative(single, true), 100, Precision::bfloat16)) << rows[i];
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
