#include "cpu/convolution/convolution.hpp"

#include "base/kernel_choice.hpp"
#include "cpu/convolution/winograd.hpp"
#include "cpu/product/dense.hpp"
#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {
namespace {

double work_per_sample(const ConvolutionShape& shape) {
  const auto outputs =
      static_cast<double>(checked_product(span_of(each(shape.placement, &PlacedAxis::output))) * shape.output_channels);
  const std::int64_t terms = tap_count(shape.placement) * shape.input_channels / shape.groups;
  return outputs * (1 + static_cast<double>(terms) / multiply_adds_per_unit);
}

/// A convolution or its transpose. The node's operands are the source, the weights and perhaps a bias.
struct ConvolutionJob {
  ConvolutionShape shape;
  Direction direction;
  DataType type;
  std::optional<Function> activation;
  const Node& node;
};

template <class Implementation>
void emit_with(std::string_view name, const ConvolutionJob& job, Lowering& lowering) {
  std::shared_ptr<const Implementation> kernel;
  if constexpr (std::is_same_v<Implementation, DenseKernel>) {
    kernel = std::make_shared<Implementation>(job.shape, job.direction, job.type, job.activation);
  } else {
    kernel = std::make_shared<Implementation>(job.shape, job.direction, job.type);
  }
  std::vector<ValueId> reads = job.node.inputs;
  reads[1] = lowering.temporary({job.type, {kernel->packed_size()}});
  const auto pack = [kernel](const Call& call) { kernel->pack(call.operands[0], call.operands[1], call.share); };
  lowering.emit({.run = pack, .items = kernel->packed_size(), .cost = 2, .name = "pack"}, {job.node.inputs[1]},
                {reads[1]});

  const Extent samples = lowering.type_of(reads[0]).shape[0];
  const auto run = [=, count = reads.size(), relu = job.activation == Function::relu](const Call& call) {
    kernel->run({call.operands[0], call.operands[1], count == 3 ? call.operands[2] : nullptr, call.operands[count],
                 samples.at(call.symbols), relu},
                call.share, call.scratch);
  };
  lowering.emit({.run = run,
                 .items = samples,
                 .cost = work_per_sample(job.shape),
                 .scratch_bytes = kernel->scratch_bytes(),
                 .name = name,
                 .weights = static_cast<double>(kernel->packed_size())},
                reads, job.node.outputs);
}

struct ConvolutionKernelRow {
  std::string_view name;
  bool (*takes)(const ConvolutionJob&);
  void (*emit)(std::string_view name, const ConvolutionJob&, Lowering&);
};

/// The choice never depends on the batch or the threads.
constexpr std::array<ConvolutionKernelRow, 3> convolution_kernels{{
    {"dense", [](const ConvolutionJob& job) { return DenseKernel::takes(job.shape); }, emit_with<DenseKernel>},
    {"winograd", [](const ConvolutionJob& job) { return WinogradKernel::takes(job.shape, job.direction); },
     emit_with<WinogradKernel>},
    {"direct", [](const ConvolutionJob& job) { return job.activation.value_or(Function::relu) == Function::relu; },
     emit_with<ConvolutionKernel>},
}};

template <class Op>
void emit_product(const Op& op, std::optional<Function> activation, const Node& node, Lowering& lowering) {
  const TensorType weights = lowering.type_of(node.inputs[1]);
  const ConvolutionJob job{{op.placement, weights.shape[1].fixed() * op.groups, weights.shape[0].fixed(), op.groups},
                           op.result == ops::Convolution::Result::output ? Direction::forward : Direction::transposed,
                           weights.type,
                           activation,
                           node};
  ForcedKernel::choose(convolution_kernels, [&](const ConvolutionKernelRow& row, bool /*is_forced*/) {
    if (!row.takes(job)) return false;
    row.emit(row.name, job, lowering);
    return true;
  });
}

void emit_weight_gradient(const Placement& placement, std::int64_t groups, const Node& node, Lowering& lowering) {
  // The kernel's sums are (taps, input channels, output channels). A dense layer has no taps to tell its input from
  // its output, so with the two swapped its sums come out in the weights' own order.
  const bool swapped = placement.empty() && groups == 1;
  const ValueId input = node.inputs[swapped ? 1 : 0];
  const ValueId gradient = node.inputs[swapped ? 0 : 1];
  const DataType type = lowering.type_of(input).type;
  const ConvolutionShape shape{placement, lowering.type_of(input).shape.back().fixed(),
                               lowering.type_of(gradient).shape.back().fixed(), groups};
  const auto kernel = std::make_shared<const WeightGradientKernel>(shape, type);
  const Shape sum_shape{tap_count(placement), shape.input_channels / groups, shape.output_channels};

  const ValueId total = swapped ? node.outputs[0] : lowering.temporary({type, sum_shape});
  const ValueId partial = kernel->parts() == 1 ? total : lowering.temporary({type, join({kernel->parts()}, sum_shape)});
  const Extent samples = lowering.type_of(input).shape[0];
  const auto run = [=](const Call& call) {
    kernel->run({call.operands[0], call.operands[1], call.operands[2], samples.at(call.symbols)}, call.share,
                call.scratch);
  };
  lowering.emit({run, samples, work_per_sample(shape), kernel->scratch_bytes()}, {input, gradient}, {partial});
  if (partial != total) emit_sum(partial, 1, kernel->parts(), product(sum_shape), total, lowering);
  if (!swapped) emit_permute(total, sum_shape, {2, 1, 0}, node.outputs[0], lowering);
}

}  // namespace

void lower(const ops::Convolution& op, const Node& node, Lowering& lowering) {
  if (op.result == ops::Convolution::Result::weights)
    return emit_weight_gradient(op.placement, op.groups, node, lowering);
  emit_product(op, std::nullopt, node, lowering);
}

void lower(const ops::FusedConvolution& op, const Node& node, Lowering& lowering) {
  emit_product(op, op.activation, node, lowering);
}

}  // namespace neurtran::cpu
