#include <array>

#include "base/data_type.hpp"
#include "gpu/fusion.hpp"
#include "gpu/lowerings.hpp"
#include "transform/fuse.hpp"

namespace neurtran::gpu {
namespace {

template <class Op>
bool lower_if(const Node& node, const Epilogue& epilogue, const Emitter& emitter) {
  const auto* op = dynamic_cast<const Op*>(node.op.get());
  if (op == nullptr) return false;
  if constexpr (requires { lower(*op, node, emitter); }) {
    lower(*op, node, emitter);
  } else {
    lower(*op, node, epilogue, emitter);
  }
  return true;
}

constexpr std::array kernel_table{
    // Element by element.
    lower_if<ops::Constant>,
    lower_if<ops::Literal>,
    lower_if<ops::Cast>,
    lower_if<ops::Permute>,
    lower_if<ops::Broadcast>,
    lower_if<ops::Sum>,
    lower_if<ops::Slice>,
    lower_if<ops::Concatenate>,
    lower_if<ops::Gather>,
    lower_if<ops::ScatterAdd>,
    lower_if<ops::ScatterMax>,
    lower_if<ops::FusedElementwise>,
    lower_if<ops::Softmax>,
    lower_if<ops::Noise>,

    // Along lines.
    lower_if<ops::ArgSort>,
    lower_if<ops::Fourier>,

    // Pooling.
    lower_if<ops::Pool>,
    lower_if<ops::Unpool>,

    // Products.
    lower_if<ops::Matmul>,
    lower_if<ops::Convolution>,
    lower_if<ops::FusedConvolution>,

    // Several products in one kernel.
    lower_if<ops::Composite>,
    lower_if<FusedRows>,
};

class DeviceBackend final : public Backend {
 public:
  DeviceBackend(Context& context, Precision precision, bool joins_rows)
      : context_(context),
        precision_(precision),
        plain_(joins_rows ? std::make_unique<DeviceBackend>(context, precision, false) : nullptr) {}

  [[nodiscard]] std::int64_t read_integer(const void* address) const override {
    std::int64_t number = 0;
    if (!context_.is_rehearsing())
      context_.transfer(context_.here(ConstView(address, DataType::int64, {})), {&number, DataType::int64, {}});
    return number;
  }

 private:
  [[nodiscard]] bool has_kernel(const ops::Composite& op) const override {
    return has_attention_kernel(op, context_.traits());
  }

  [[nodiscard]] Graph rewrite(const Graph& graph, const std::vector<bool>& /*has_steady_input*/) const override {
    if (!plain_) return fuse(graph);
    return fuse_chains(fuse_scans(fuse(graph), *plain_, context_.traits(), precision_), context_.traits(), precision_);
  }

  void lower_work(const Node& node, Lowering& lowering) const override {
    if (is_left_to_another(node, lowering)) return;
    const std::optional<Leader> leader = leader_of(node, lowering);
    if (!leader) return emit(node, Epilogue(node, nullptr), lowering);
    const ValueId output = lowering.temporary(lowering.type_of(leader->node->outputs[0]));
    emit(*leader->node, Epilogue(*leader->node, node, leader->slot, output), lowering);
    lowering.alias(node.outputs[0], output);
  }

  void emit(const Node& node, const Epilogue& epilogue, Lowering& lowering) const {
    for (const auto attempt : kernel_table) {
      if (attempt(node, epilogue, {context_, lowering, precision_, plain_.get()})) return;
    }
    unsupported(context_.name(), " has no kernel for ", node.op->signature());
  }

  void copy_bytes(ValueId from, ValueId to, Lowering& lowering) const override {
    const TensorType type = lowering.type_of(from);
    const auto run = [&context = context_, bytes = product(type.shape) * size_of(type.type)](const Call& call) {
      context.copy(call.operands[0], call.operands[1], bytes.at(call.symbols));
    };
    lowering.emit({run}, {from}, {to});
  }

  Context& context_;
  Precision precision_;
  std::unique_ptr<const Backend> plain_;
};

}  // namespace

std::unique_ptr<const Backend> make_backend(Context& context, Precision precision) {
  return std::make_unique<DeviceBackend>(context, precision, true);
}

}  // namespace neurtran::gpu
