#include <array>

#include "control/sink_products.hpp"
#include "runtime/cpu/lowerings.hpp"
#include "transform/fuse.hpp"
#include "transform/group_elements.hpp"
#include "transform/slice_early.hpp"

namespace neurtran {
namespace {

template <class Op>
bool lower_if(const Node& node, Lowering& lowering) {
  const auto* op = dynamic_cast<const Op*>(node.op.get());
  if (op != nullptr) cpu::lower(*op, node, lowering);
  return op != nullptr;
}

constexpr std::array kernel_table{
    lower_if<ops::Constant>,
    lower_if<ops::Literal>,
    lower_if<ops::Cast>,
    lower_if<ops::Permute>,
    lower_if<ops::Broadcast>,
    lower_if<ops::Sum>,
    lower_if<ops::FusedElementwise>,
    lower_if<ops::GroupedElementwise>,
    lower_if<ops::Softmax>,
    lower_if<ops::Pool>,
    lower_if<ops::Unpool>,
    lower_if<ops::Convolution>,
    lower_if<ops::FusedConvolution>,
    lower_if<ops::Slice>,
    lower_if<ops::Concatenate>,
    lower_if<ops::Gather>,
    lower_if<ops::ScatterAdd>,
    lower_if<ops::ScatterMax>,
    lower_if<ops::ArgSort>,
    lower_if<ops::Fourier>,
    lower_if<ops::Matmul>,
    lower_if<ops::Noise>,
    lower_if<ops::Composite>,
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(bool subdomains) : serves_subdomains_(subdomains) {}

  [[nodiscard]] std::int64_t read_integer(const void* address) const override {
    return *static_cast<const std::int64_t*>(address);
  }

 private:
  [[nodiscard]] bool has_kernel(const ops::Composite& op) const override { return cpu::has_kernel(op); }

  [[nodiscard]] Graph rewrite(const Graph& graph, const std::vector<bool>& has_steady_input) const override {
    const Graph fused = sink_products(slice_early(fuse(graph)));
    return group_elements(fused, steady_values(fused, has_steady_input), Processor::cpu);
  }

  void lower_work(const Node& node, Lowering& lowering) const override {
    if (serves_subdomains_) lowering.serve_subdomains();
    for (const auto attempt : kernel_table) {
      if (attempt(node, lowering)) return;
    }
    unsupported("the CPU has no kernel for ", node.op->signature());
  }

  void copy_bytes(ValueId from, ValueId to, Lowering& lowering) const override { cpu::emit_copy(from, to, lowering); }

  bool serves_subdomains_;
};

}  // namespace

const Backend& cpu_backend(bool subdomains) {
  static const CpuBackend fastest(false);
  static const CpuBackend for_subdomains(true);
  return subdomains ? for_subdomains : fastest;
}

}  // namespace neurtran
