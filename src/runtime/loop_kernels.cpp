#include "runtime/loop_kernels.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <utility>
#include <vector>

#include "base/data_type.hpp"
#include "base/team.hpp"
#include "runtime/plan.hpp"

namespace neurtran {
namespace {

/// The plan of a loop's body, which takes its inputs and then its outputs as arguments.
///
/// The operands of the loop's kernel are the inputs of the node, the prepared memory, the outputs of the node, a spare
/// buffer for each carry, and the body's arenas.
class LoopBody {
 public:
  LoopBody(const Graph& body, std::size_t constant_count, std::size_t carry_count, const Backend& backend)
      : constants(constant_count),
        carries(carry_count),
        inputs(body.inputs.size()),
        outputs(body.outputs.size()),
        plan(body, ports_of(body, constant_count), backend) {
    if (!plan.host_steps().empty())
      unsupported("a loop cannot hold a sum over the ranks, as a batch normalisation has");
    for (const auto* const side : {&body.inputs, &body.outputs}) {
      for (const ValueId value : *side)
        bytes.push_back(product(body.types[value].shape) * size_of(body.types[value].type));
    }
    for (std::size_t i = 0; i < constants; ++i) {
      if (bytes[i].is_fixed()) steady.push_back(i);
    }
  }

  /// A constant of a fixed size is most likely a weight, which the plan around the loop then prepares only once.
  static Ports ports_of(const Graph& body, std::size_t constant_count) {
    Ports ports;
    for (std::size_t i = 0; i < body.inputs.size(); ++i) {
      const bool is_fixed = product(body.types[body.inputs[i]].shape).is_fixed();
      ports.inputs.push_back({.argument = i, .is_steady = i < constant_count && is_fixed});
    }
    for (std::size_t i = 0; i < body.outputs.size(); ++i) ports.outputs.push_back({body.inputs.size() + i});
    return ports;
  }

  /// The operands are the `steady` constants and the prepared memory.
  void prepare(const Call& call) const {
    AddressList arguments(inputs);
    for (std::size_t i = 0; i < steady.size(); ++i) arguments[steady[i]] = call.operands[i];
    Plan::Nested nested{arguments.data(), {}};
    nested.arenas.back() = static_cast<std::byte*>(call.operands[steady.size()]);
    plan.run_nested(Plan::prepare, nested, call);
  }

  [[nodiscard]] void* const* results(const Call& call) const { return call.operands + inputs + 1; }
  [[nodiscard]] void* const* spares(const Call& call) const { return results(call) + outputs; }

  [[nodiscard]] Plan::Nested memory(const Call& call, AddressList& arguments) const {
    std::copy_n(call.operands, constants + carries, arguments.data());
    Plan::Nested nested{arguments.data(), {}};
    for (std::size_t symbol = 0; symbol < symbol_count; ++symbol)
      nested.arenas[symbol] = static_cast<std::byte*>(spares(call)[carries + symbol]);
    nested.arenas.back() = static_cast<std::byte*>(call.operands[inputs]);
    return nested;
  }

  std::size_t constants;
  std::size_t carries;
  std::size_t inputs;
  std::size_t outputs;
  Plan plan;
  std::vector<Extent> bytes;  ///< Of each argument.
  std::vector<std::size_t> steady;
};

void run_scan(const LoopBody& body, const ops::Scan::Form& form, const Call& call) {
  void* const* const results = body.results(call);
  AddressList arguments(body.inputs + body.outputs);
  Plan::Nested nested = body.memory(call, arguments);
  const std::int64_t steps = form.steps.at(call.symbols);
  for (std::int64_t step = 0; step < steps; ++step) {
    const std::int64_t left = steps - 1 - step;
    const auto entry = [&](void* sequence, std::size_t argument) {
      return advance(sequence, form.is_reversed ? left : step, body.bytes[argument].at(call.symbols));
    };
    for (std::size_t i = form.first_sequence(); i < body.inputs; ++i) arguments[i] = entry(call.operands[i], i);
    for (std::size_t i = form.carries; i < body.outputs; ++i)
      arguments[body.inputs + i] = entry(results[i], body.inputs + i);
    // A carry alternates between two buffers, so that the last step writes the node's output.
    for (std::size_t i = 0; i < form.carries; ++i) {
      if (step > 0) arguments[form.constants + i] = arguments[body.inputs + i];
      arguments[body.inputs + i] = left % 2 == 0 ? results[i] : body.spares(call)[i];
    }
    body.plan.run_nested(Plan::main, nested, call);
  }
}

/// The state lies in the node's outputs. A step writes the spare buffers, and `copier` brings those back.
void run_while(const LoopBody& body, const Plan& copier, const Backend& backend, const Call& call) {
  AddressList arguments(body.inputs + body.outputs);
  AddressList copied(2 * body.carries);
  Plan::Nested nested = body.memory(call, arguments);
  std::copy_n(body.results(call), body.carries, arguments.data() + body.constants);
  std::copy_n(body.spares(call), body.carries, arguments.data() + body.inputs);
  std::copy_n(call.operands + body.constants, body.carries, copied.data());
  std::copy_n(body.results(call), body.carries, copied.data() + body.carries);
  const auto meet = [&] {
    if (call.share.count > 1) wait_for_team(call.share);
  };
  for (std::int64_t step = 0;; ++step) {
    Plan::Nested copying{copied.data(), {}};
    copier.run_nested(Plan::main, copying, call);
    meet();
    if (backend.read_integer(body.results(call)[0]) == 0) return;
    if (step == ops::While::max_steps) return call.fault.report_endless_loop();
    body.plan.run_nested(Plan::main, nested, call);
    meet();
    std::copy_n(body.spares(call), body.carries, copied.data());
  }
}

/// Emits the preparation, and `run` as the loop, which is expected to take `steps` steps.
void emit_loop(const std::shared_ptr<const LoopBody>& body, Extent steps, Kernel loop, const Node& node,
               Lowering& lowering) {
  const Plan& plan = body->plan;
  const auto described = [&](Plan::Stage stage, Extent times, Kernel kernel) {
    const std::int64_t fixed_work = plan.work(stage, with_samples(0));
    const std::int64_t sample_work = plan.work(stage, with_samples(1)) - fixed_work;
    const auto counts = [&](ValueId output) { return product(lowering.type_of(output).shape).rows(); };
    const Symbol rows = sample_work > 0 ? std::ranges::max(node.outputs | std::views::transform(counts)) : Symbol::one;
    kernel.items = times * Extent(1, rows);
    kernel.cost = static_cast<double>(sample_work > 0 ? sample_work : fixed_work);
    kernel.scratch_bytes = plan.scratch_bytes();
    kernel.may_fault = plan.may_fault();
    kernel.waits = kernel.waits || plan.waits();
    kernel.name = stage == Plan::prepare ? "prepare" : "loop";
    kernel.launches = times * plan.launch_count(stage, with_samples(1));
    kernel.weights = plan.weights_read(stage, with_samples(1)) /
                     static_cast<double>(std::max<std::int64_t>(1, plan.launch_count(stage, with_samples(1))));
    kernel.body = stage == Plan::main ? &plan : nullptr;
    return kernel;
  };
  std::vector<ValueId> reads;
  for (const std::size_t i : body->steady) reads.push_back(node.inputs[i]);
  const ValueId prepared = lowering.temporary({DataType::uint8, {plan.prepared_bytes()}});
  lowering.emit_wide(described(Plan::prepare, 1, {[=](const Call& call) { body->prepare(call); }}), reads, {prepared});

  reads = node.inputs;
  reads.push_back(prepared);
  std::vector<ValueId> writes = node.outputs;
  for (std::size_t i = 0; i < body->carries; ++i) writes.push_back(lowering.temporary(lowering.type_of(writes[i])));
  for (const Extent bytes : plan.arena_sizes()) writes.push_back(lowering.temporary({DataType::uint8, {bytes}}));
  // What takes a symbol's number of steps cannot be prepared, even from weights alone.
  writes.push_back(lowering.temporary({DataType::uint8, {Extent(1, steps.symbol)}}));
  lowering.emit_wide(described(Plan::main, steps, std::move(loop)), reads, writes);
}

}  // namespace

void lower_scan(const ops::Scan& scan, const Node& node, const Backend& backend, Lowering& lowering) {
  const auto body = std::make_shared<const LoopBody>(*scan.body(), scan.form.constants, scan.form.carries, backend);
  emit_loop(body, scan.form.steps, {[body, form = scan.form](const Call& call) { run_scan(*body, form, call); }}, node,
            lowering);
}

void lower_while(const ops::While& loop, const Node& node, const Backend& backend, Lowering& lowering) {
  constexpr std::int64_t usual_steps = 16;
  const auto body = std::make_shared<const LoopBody>(*loop.body(), loop.constants(), node.outputs.size(), backend);
  Builder builder;
  const Values carries = part_of(builder.inputs_like(*loop.body()), loop.constants());
  const Graph identity = builder.finish(carries, carries);
  const auto run = [body, &backend,
                    copier = std::make_shared<const Plan>(identity, LoopBody::ports_of(identity, 0), backend)](
                       const Call& call) { run_while(*body, *copier, backend, call); };
  emit_loop(body, usual_steps, {.run = run, .waits = true}, node, lowering);
}

}  // namespace neurtran
