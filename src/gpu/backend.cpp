#include <algorithm>
#include <array>

#include "base/data_type.hpp"
#include "gpu/fusion.hpp"
#include "gpu/lowerings.hpp"
#include "transform/fuse.hpp"
#include "transform/group_elements.hpp"
#include "transform/save_passes.hpp"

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

bool lower_if_composite(const Node& node, const Epilogue& epilogue, const Emitter& emitter) {
  const auto* const op = operator_of<ops::Composite>(&node);
  if (op == nullptr) return false;
  op->meaning.op_type == "Attention" ? lower_attention(*op, node, emitter)
                                     : lower_normalization(*op, node, epilogue, emitter);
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
    lower_if<ops::GroupedElementwise>,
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
    lower_if<RoundedProduct>,

    // Several products in one kernel.
    lower_if_composite,
    lower_if<FusedRows>,
};

class DeviceBackend final : public Backend {
 public:
  /// How far the graph is fused. A scan's body is read as formulas, and a chain's body runs in loops for few rows.
  enum Fusion : std::uint8_t { formulas, loops, rows };

  DeviceBackend(Context& context, Precision precision, Fusion fusion)
      : context_(context), precision_(precision), fusion_(fusion) {
    if (fusion != formulas)
      lesser_ = std::make_unique<DeviceBackend>(context, precision, static_cast<Fusion>(fusion - 1));
  }

  [[nodiscard]] std::int64_t read_integer(const void* address) const override {
    std::int64_t number = 0;
    if (!context_.is_rehearsing())
      context_.transfer(context_.here(ConstView(address, DataType::int64, {})), {&number, DataType::int64, {}});
    return number;
  }

 private:
  [[nodiscard]] bool has_kernel(const ops::Composite& op) const override {
    return has_attention_kernel(op, context_.traits()) || has_normalization_kernel(op, context_.traits());
  }

  [[nodiscard]] Graph rewrite(const Graph& graph, const std::vector<bool>& has_steady_input) const override {
    const Driver::Traits& traits = context_.traits();
    Graph fused = fuse(save_passes(precision_ == Precision::bfloat16 ? pad_channels(graph) : graph));
    if (fusion_ == formulas) return fused;
    if (fusion_ == rows)
      fused = fuse_chains(fuse_scans(fused, *lesser_->lesser_, traits, precision_), traits, precision_);
    fused = prepare_factors(fused, precision_);
    fused = group_elements(fused, steady_values(fused, has_steady_input), Processor::gpu);
    return precision_ == Precision::bfloat16 ? round_results(fused, steady_values(fused, has_steady_input)) : fused;
  }

  void lower_work(const Node& node, Lowering& lowering) const override {
    const Emitter emitter{context_, lowering, precision_, lesser_.get()};
    if (is_leader(node, emitter)) return;
    const Node* const leader = leader_of(node, emitter);
    const Node& first = leader != nullptr ? *leader : node;
    const Epilogue epilogue(first, leader != nullptr ? &node : nullptr);
    const std::size_t earlier = lowering.steps().size();
    if (std::ranges::none_of(kernel_table, [&](const auto attempt) { return attempt(first, epilogue, emitter); }))
      unsupported(context_.name(), " has no kernel for ", first.op->signature());
    for (Lowering::Step& step : std::span(lowering.steps()).subspan(earlier)) {
      if (leader == nullptr || step.node != nullptr) continue;
      step.node = leader;
      step.kernel.epilogue = node.op;
    }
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
  Fusion fusion_;
  std::unique_ptr<const DeviceBackend> lesser_;
};

}  // namespace

std::unique_ptr<const Backend> make_backend(Context& context, Precision precision) {
  return std::make_unique<DeviceBackend>(context, precision, DeviceBackend::rows);
}

}  // namespace neurtran::gpu
