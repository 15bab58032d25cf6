#include "cpu/convolution/convolution.hpp"

#include "base/kernel_choice.hpp"
#include "cpu/convolution/sliding.hpp"
#include "cpu/convolution/winograd.hpp"
#include "cpu/product/dense.hpp"
#include "graph/printing.hpp"
#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {
namespace {

/// A convolution or its transpose. The node's operands are the source, the weights and perhaps a bias.
struct ConvolutionJob {
  ConvolutionShape shape;
  Direction direction;
  DataType type;
  std::optional<Function> activation;
  const Node& node;
  const Node* follower;  ///< The group of element-wise functions that is its epilogue, if one is.
};

/// Appends the operands of an epilogue to those of its convolution. `places` receives the place of each of its arrays.
void add_epilogue(const ConvolutionJob& job, Lowering::Step& step, std::vector<std::size_t>& places,
                  const Lowering& lowering) {
  const Node& follower = *job.follower;
  const ValueId result = job.node.outputs[0];
  const ElementGroup& group = operator_of<ops::GroupedElementwise>(follower)->group;
  // If nothing else needs the sums, they wait where the epilogue's result will be.
  const auto whole = std::ranges::find_if(group.stores, [](const auto& store) { return store.view.is_dense(); });
  if (whole != group.stores.end() && lowering.use_count(result) == 1)
    step.writes[0] = follower.outputs[whole->array - follower.inputs.size()];
  std::ranges::remove_copy(follower.inputs, std::back_inserter(step.reads), result);
  const ValueId sums = step.writes[0];
  std::ranges::remove_copy(follower.outputs, std::back_inserter(step.writes), sums);
  for (std::size_t next = job.node.inputs.size(); const ValueId input : follower.inputs)
    places.push_back(input == result ? step.reads.size() : next++);
  for (const ValueId output : follower.outputs)
    places.push_back(step.reads.size() +
                     static_cast<std::size_t>(std::ranges::find(step.writes, output) - step.writes.begin()));
}

template <class Implementation>
std::shared_ptr<const Implementation> kernel_for(const ConvolutionJob& job, bool has_fresh_weights) {
  if constexpr (std::is_same_v<Implementation, DenseKernel>) {
    return std::make_shared<Implementation>(job.shape, job.direction, job.type, job.activation, has_fresh_weights);
  } else if constexpr (std::is_same_v<Implementation, WinogradKernel>) {
    return std::make_shared<Implementation>(job.shape, job.direction, job.type, has_fresh_weights);
  } else {
    return std::make_shared<Implementation>(job.shape, job.direction, job.type);
  }
}

bool needs_packing(const auto& /*kernel*/) { return true; }
bool needs_packing(const DenseKernel& kernel) { return !kernel.packs_late(); }

template <class Implementation>
void emit_with(std::string_view name, const ConvolutionJob& job, Lowering& lowering) {
  const auto kernel =
      kernel_for<Implementation>(job, !lowering.is_steady(job.node.inputs[1]) || lowering.has_fresh_weights());
  const Extent samples = lowering.type_of(job.node.inputs[0]).shape[0];
  Lowering::Step step{{}, job.node.inputs, job.node.outputs};
  step.kernel.items = samples;
  step.kernel.cost = work_per_sample(job.shape);
  step.kernel.scratch_bytes = round_up(kernel->scratch_bytes(), cache_line);
  step.kernel.name = name;
  step.kernel.weights = static_cast<double>(kernel->packed_size());
  if (needs_packing(*kernel)) {
    step.reads[1] = lowering.temporary({job.type, {kernel->packed_size()}});
    const auto pack = [kernel](const Call& call) { kernel->pack(call.operands[0], call.operands[1], call.share); };
    const Text key = Text::of("pack for ", name, job.direction == Direction::forward ? " " : " transposed ",
                              lowering.type_of(job.node.inputs[1]), job.shape.placement, " groups ", job.shape.groups,
                              " into ", kernel->packed_size());
    lowering.emit({.run = pack, .items = kernel->packed_size(), .cost = 2, .name = "pack", .key = key.str()},
                  {job.node.inputs[1]}, {step.reads[1]});
  }
  std::vector<std::size_t> places;
  if (job.follower != nullptr) add_epilogue(job, step, places, lowering);
  const auto arrays_of = [samples, has_bias = job.node.inputs.size() == 3, target = step.reads.size(),
                          relu = job.activation == Function::relu](const Call& call) {
    return ConvolutionArrays{call.operands[0],      call.operands[1],         has_bias ? call.operands[2] : nullptr,
                             call.operands[target], samples.at(call.symbols), relu};
  };
  if (job.follower == nullptr) {
    step.kernel.run = [=](const Call& call) { kernel->run(arrays_of(call), call.share, call.scratch); };
  } else {
    const ElementGroup& group = operator_of<ops::GroupedElementwise>(*job.follower)->group;
    std::vector<std::size_t> cached;
    for (std::size_t array = 0; array < places.size(); ++array) {
      if (places[array] == step.reads.size()) cached.push_back(array);
    }
    const ElementLoop loop(group, job.type, cached);
    step.kernel.run = [=, loop = loop, size = group.size, offset = step.kernel.scratch_bytes](const Call& call) {
      constexpr std::int64_t few_elements = 4096;
      std::array<void*, max_operands> own;
      std::ranges::transform(places, own.begin(), [&](std::size_t place) { return call.operands[place]; });
      const Epilogue epilogue{loop, own.data(), call.symbols, call.scratch + offset};
      ConvolutionArrays arrays = arrays_of(call);
      if (call.share.count > 1 || size.at(call.symbols) > few_elements) arrays.epilogue = &epilogue;
      kernel->run(arrays, call.share, call.scratch);
      if (arrays.epilogue == nullptr) epilogue({0, size.at(call.symbols)});
    };
    step.kernel.scratch_bytes += loop.scratch_bytes();
    step.kernel.cost +=
        static_cast<double>(group.size.factor * std::ssize(group.instructions)) / static_cast<double>(samples.factor);
    step.kernel.epilogue = job.follower->op;
  }
  lowering.emit_wide(std::move(step.kernel), step.reads, step.writes);
  for (Lowering::Step& emitted : std::span(lowering.steps()).last(needs_packing(*kernel) ? 2 : 1))
    emitted.node = &job.node;
}

struct ConvolutionKernelRow {
  std::string_view name;
  bool (*takes)(const ConvolutionJob&);
  void (*emit)(std::string_view name, const ConvolutionJob&, Lowering&);
};

/// The choice never depends on the batch or the threads.
constexpr std::array<ConvolutionKernelRow, 4> convolution_kernels{{
    {"dense", [](const ConvolutionJob& job) { return job.shape.is_dense(); }, emit_with<DenseKernel>},
    {"winograd",
     [](const ConvolutionJob& job) { return !job.shape.is_uniform && WinogradKernel::takes(job.shape, job.direction); },
     emit_with<WinogradKernel>},
    {"sliding",
     [](const ConvolutionJob& job) { return !job.shape.is_uniform && SlidingKernel::takes(job.shape, job.direction); },
     emit_with<SlidingKernel>},
    {"direct", [](const ConvolutionJob& job) { return job.activation.value_or(Function::relu) == Function::relu; },
     emit_with<ConvolutionKernel>},
}};

template <class Op>
ConvolutionJob job_of(const Op& op, std::optional<Function> activation, const Node& node, const Lowering& lowering) {
  const TensorType weights = lowering.type_of(node.inputs[1]);
  return {{op.placement, weights.shape[1].fixed() * op.groups, weights.shape[0].fixed(), op.groups,
           lowering.serves_subdomains()},
          op.result == ops::Convolution::Result::output ? Direction::forward : Direction::transposed,
          weights.type,
          activation,
          node,
          nullptr};
}

std::optional<ConvolutionJob> job_of(const Node& node, const Lowering& lowering) {
  if (const auto* const fused = operator_of<ops::FusedConvolution>(node))
    return job_of(*fused, fused->activation, node, lowering);
  const auto* const plain = operator_of<ops::Convolution>(node);
  if (plain == nullptr || plain->result == ops::Convolution::Result::weights) return std::nullopt;
  return job_of(*plain, std::nullopt, node, lowering);
}

/// The convolution whose epilogue a group is. It comes last of what the group reads in order, and nothing needs its
/// result before the group does.
std::optional<ConvolutionJob> leader_of(const Node& follower, const Lowering& lowering) {
  const auto* const op = operator_of<ops::GroupedElementwise>(follower);
  if (op == nullptr || !op->group.summed.empty() || follower.inputs.size() + follower.outputs.size() > max_operands)
    return std::nullopt;
  std::optional<ValueId> latest;
  for (const ElementGroup::Load& load : op->group.loads) {
    if (load.view.is_dense()) latest = std::max(latest.value_or(0), follower.inputs[load.array]);
  }
  if (!latest) return std::nullopt;
  const ValueId result = *latest;
  const Node* const leader = lowering.producer_of(result);
  if (leader == nullptr || lowering.first_user_of(result) != &follower) return std::nullopt;
  const auto is_elsewhere = [&](const ElementGroup::Load& load) {
    return follower.inputs[load.array] == result && !load.view.is_dense();
  };
  std::optional<ConvolutionJob> job = job_of(*leader, lowering);
  if (!job || lowering.is_steady(result) || std::ranges::any_of(op->group.loads, is_elsewhere) ||
      !(job->shape.is_dense() || ElementLoop(op->group, job->type).starts_quickly()))
    return std::nullopt;
  job->follower = &follower;
  return job;
}

void emit_product(const ConvolutionJob& job, Lowering& lowering) {
  ForcedKernel::choose(convolution_kernels, [&](const ConvolutionKernelRow& row, bool /*is_forced*/) {
    if (!row.takes(job)) return false;
    row.emit(row.name, job, lowering);
    return true;
  });
}

void lower_product(const Node& node, Lowering& lowering) {
  const Node* const user = lowering.first_user_of(node.outputs[0]);
  const std::optional<ConvolutionJob> joint = user != nullptr ? leader_of(*user, lowering) : std::nullopt;
  if (joint && &joint->node == &node) return;
  if (const std::optional<ConvolutionJob> job = job_of(node, lowering)) emit_product(*job, lowering);
}

}  // namespace

double work_per_sample(const ConvolutionShape& shape) {
  const auto outputs =
      static_cast<double>(checked_product(span_of(each(shape.placement, &PlacedAxis::output))) * shape.output_channels);
  const std::int64_t terms = tap_count(shape.placement) * shape.input_channels / shape.groups;
  return outputs * (1 + static_cast<double>(terms) / multiply_adds_per_unit);
}

bool lower_as_epilogue(const Node& group, Lowering& lowering) {
  const std::optional<ConvolutionJob> job = leader_of(group, lowering);
  if (job) emit_product(*job, lowering);
  return job.has_value();
}

void lower(const ops::Convolution& op, const Node& node, Lowering& lowering) {
  op.result == ops::Convolution::Result::weights ? emit_weight_gradient(op, node, lowering)
                                                 : lower_product(node, lowering);
}

void lower(const ops::FusedConvolution& /*op*/, const Node& node, Lowering& lowering) { lower_product(node, lowering); }

}  // namespace neurtran::cpu
