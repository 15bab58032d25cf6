#include "cpu/convolution/weight_gradient.hpp"

#include "base/kernel_choice.hpp"
#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {
namespace {

struct WeightGradientJob {
  ConvolutionShape shape;
  DataType type;
  ValueId input;
  ValueId gradient;
  ValueId result;
  bool is_swapped = false;  ///< The input and the gradient have changed places.
};

template <class Implementation>
void emit_gradient_with(std::string_view name, const WeightGradientJob& job, Lowering& lowering) {
  const ConvolutionShape& shape = job.shape;
  const auto kernel = std::make_shared<const Implementation>(shape, job.type);
  const Shape weights{shape.output_channels, shape.input_channels / shape.groups, tap_count(shape.placement)};
  ops::AxisOrder order(Implementation::order.begin(), Implementation::order.end());
  Shape sums(order.size());
  for (std::size_t axis = 0; axis < order.size(); ++axis) sums[order[axis]] = weights[axis];
  if (job.is_swapped) std::swap(order[0], order[1]);
  const bool is_in_order = weights[2] == 1 && order[0] < order[1];

  const ValueId total = is_in_order ? job.result : lowering.temporary({job.type, sums});
  const ValueId partial = kernel->parts() == 1 ? total : lowering.temporary({job.type, join({kernel->parts()}, sums)});
  const Extent samples = lowering.type_of(job.input).shape[0];
  const auto run = [=](const Call& call) {
    kernel->run({call.operands[0], call.operands[1], call.operands[2], samples.at(call.symbols)}, call.share,
                call.scratch);
  };
  lowering.emit({.run = run,
                 .items = samples,
                 .cost = work_per_sample(shape),
                 .scratch_bytes = kernel->scratch_bytes(),
                 .name = name},
                {job.input, job.gradient}, {partial});
  if (partial != total) emit_sum(partial, 1, kernel->parts(), product(sums), total, lowering);
  if (!is_in_order) emit_permute(total, sums, order, job.result, lowering);
}

/// Where each window is its own cell, nothing tells the input from the output. With the two swapped, the sums come out
/// in the weights' own order.
void emit_direct_gradient(std::string_view name, const WeightGradientJob& given, Lowering& lowering) {
  WeightGradientJob job = given;
  job.is_swapped = job.shape.is_dense();
  if (job.is_swapped) {
    std::swap(job.input, job.gradient);
    std::swap(job.shape.input_channels, job.shape.output_channels);
  }
  emit_gradient_with<WeightGradientKernel>(name, job, lowering);
}

struct WeightGradientRow {
  std::string_view name;
  bool (*takes)(const WeightGradientJob&, bool is_forced);
  void (*emit)(std::string_view name, const WeightGradientJob&, Lowering&);
};

constexpr std::array<WeightGradientRow, 3> weight_gradient_kernels{{
    {"winograd",
     [](const WeightGradientJob& job, bool is_forced) {
       return WinogradWeightGradientKernel::takes(job.shape, is_forced);
     },
     emit_gradient_with<WinogradWeightGradientKernel>},
    {"packed",
     [](const WeightGradientJob& job, bool is_forced) {
       return is_forced ? job.shape.groups == 1 : PackedWeightGradientKernel::pays(job.shape, job.type);
     },
     emit_gradient_with<PackedWeightGradientKernel>},
    {"direct", [](const WeightGradientJob& /*job*/, bool /*is_forced*/) { return true; }, emit_direct_gradient},
}};

}  // namespace

void emit_weight_gradient(const ops::Convolution& op, const Node& node, Lowering& lowering) {
  const TensorType input = lowering.type_of(node.inputs[0]);
  const WeightGradientJob job{
      {op.placement, input.shape.back().fixed(), lowering.type_of(node.inputs[1]).shape.back().fixed(), op.groups},
      input.type,
      node.inputs[0],
      node.inputs[1],
      node.outputs[0]};
  ForcedKernel::choose(weight_gradient_kernels, [&](const WeightGradientRow& row, bool is_forced) {
    if (!row.takes(job, is_forced)) return false;
    row.emit(row.name, job, lowering);
    return true;
  });
}

}  // namespace neurtran::cpu
