#include "runtime/scan_kernel.hpp"

#include <algorithm>
#include <memory>

#include "base/data_type.hpp"
#include "runtime/plan.hpp"

namespace neurtran {
namespace {

/// The plan of the body takes its inputs and then its outputs as arguments. The kernel's operands are the inputs of
/// the node, the prepared memory, the outputs of the node, a spare buffer for each carry, and the body's arenas.
class ScanKernel {
 public:
  ScanKernel(const ops::Scan& scan, const Backend& backend)
      : form_(scan.form),
        inputs_(scan.body()->inputs.size()),
        outputs_(scan.body()->outputs.size()),
        plan_(*scan.body(), ports_of(scan), backend) {
    for (const auto* const side : {&scan.body()->inputs, &scan.body()->outputs}) {
      for (const ValueId value : *side) {
        const TensorType& type = scan.body()->types[value];
        bytes_.push_back(product(type.shape) * size_of(type.type));
      }
    }
  }

  /// A constant of a fixed size is most likely a weight, which the plan around the loop then prepares only once.
  static bool is_steady(const ops::Scan& scan, std::size_t input) {
    return input < scan.form.constants && product(scan.body()->types[scan.body()->inputs[input]].shape).is_fixed();
  }

  [[nodiscard]] const Plan& plan() const { return plan_; }

  /// The operands are the `steady` constants and the prepared memory.
  void prepare(const Call& call, const std::vector<std::size_t>& steady) const {
    AddressList arguments(inputs_);
    for (std::size_t i = 0; i < steady.size(); ++i) arguments[steady[i]] = call.operands[i];
    Plan::Nested nested{arguments.data(), {}};
    nested.arenas.back() = static_cast<std::byte*>(call.operands[steady.size()]);
    plan_.run_nested(Plan::prepare, nested, call);
  }

  void run(const Call& call) const {
    void* const* const results = call.operands + inputs_ + 1;
    void* const* const spares = results + outputs_;
    AddressList arguments(inputs_ + outputs_);
    std::copy_n(call.operands, form_.first_sequence(), arguments.data());
    Plan::Nested nested{arguments.data(), {}};
    for (std::size_t symbol = 0; symbol < symbol_count; ++symbol)
      nested.arenas[symbol] = static_cast<std::byte*>(spares[form_.carries + symbol]);
    nested.arenas.back() = static_cast<std::byte*>(call.operands[inputs_]);

    for (std::int64_t step = 0; step < form_.steps; ++step) {
      const std::int64_t left = form_.steps - 1 - step;
      const auto entry = [&](void* sequence, std::size_t argument) {
        return advance(sequence, form_.is_reversed ? left : step, bytes_[argument].at(call.symbols));
      };
      for (std::size_t i = form_.first_sequence(); i < inputs_; ++i) arguments[i] = entry(call.operands[i], i);
      for (std::size_t i = form_.carries; i < outputs_; ++i) arguments[inputs_ + i] = entry(results[i], inputs_ + i);
      // A carry alternates between two buffers, so that the last step writes the node's output.
      for (std::size_t i = 0; i < form_.carries; ++i) {
        if (step > 0) arguments[form_.constants + i] = arguments[inputs_ + i];
        arguments[inputs_ + i] = left % 2 == 0 ? results[i] : spares[i];
      }
      plan_.run_nested(Plan::main, nested, call);
    }
  }

 private:
  static Ports ports_of(const ops::Scan& scan) {
    Ports ports;
    const std::size_t inputs = scan.body()->inputs.size();
    for (std::size_t i = 0; i < inputs; ++i) ports.inputs.push_back({.argument = i, .is_steady = is_steady(scan, i)});
    for (std::size_t i = 0; i < scan.body()->outputs.size(); ++i) ports.outputs.push_back({inputs + i});
    return ports;
  }

  ops::Scan::Form form_;
  std::size_t inputs_;
  std::size_t outputs_;
  Plan plan_;
  std::vector<Extent> bytes_;  ///< Of each argument of the body.
};

}  // namespace

void lower_scan(const ops::Scan& scan, const Node& node, const Backend& backend, Lowering& lowering) {
  const auto kernel = std::make_shared<const ScanKernel>(scan, backend);
  const Plan& plan = kernel->plan();
  if (!plan.host_steps().empty()) unsupported("a loop cannot hold a sum over the ranks, as a batch normalisation has");
  const auto described = [&](Plan::Stage stage, std::int64_t times, decltype(Kernel::run) run) {
    const std::int64_t fixed_work = plan.work(stage, with_samples(0));
    const std::int64_t sample_work = plan.work(stage, with_samples(1)) - fixed_work;
    const auto counts = [&](ValueId output) { return product(lowering.type_of(output).shape).symbol; };
    const Symbol symbol =
        sample_work > 0 ? std::ranges::max(node.outputs | std::views::transform(counts)) : Symbol::one;
    return Kernel{.run = std::move(run),
                  .items = {times, symbol},
                  .cost = static_cast<double>(sample_work > 0 ? sample_work : fixed_work),
                  .scratch_bytes = plan.scratch_bytes(),
                  .may_fault = plan.may_fault(),
                  .name = stage == Plan::prepare ? "prepare" : "loop",
                  .launches = checked_product(times, plan.launch_count(stage)),
                  .body = stage == Plan::main ? &plan : nullptr};
  };

  std::vector<std::size_t> steady;
  std::vector<ValueId> reads;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (!ScanKernel::is_steady(scan, i)) continue;
    steady.push_back(i);
    reads.push_back(node.inputs[i]);
  }
  const ValueId prepared = lowering.temporary({DataType::uint8, {plan.prepared_bytes()}});
  lowering.emit_wide(described(Plan::prepare, 1, [=](const Call& call) { kernel->prepare(call, steady); }), reads,
                     {prepared});

  reads = node.inputs;
  reads.push_back(prepared);
  std::vector<ValueId> writes = node.outputs;
  for (std::size_t i = 0; i < scan.form.carries; ++i) writes.push_back(lowering.temporary(lowering.type_of(writes[i])));
  for (const Extent bytes : plan.arena_sizes()) writes.push_back(lowering.temporary({DataType::uint8, {bytes}}));
  lowering.emit_wide(described(Plan::main, scan.form.steps, [=](const Call& call) { kernel->run(call); }), reads,
                     writes);
}

}  // namespace neurtran
