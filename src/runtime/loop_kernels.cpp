#include "runtime/loop_kernels.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "base/data_type.hpp"
#include "base/team.hpp"
#include "runtime/plan.hpp"

namespace neurtran {
namespace {

/// The plan of a loop's body, which takes its inputs, its outputs and what was prepared for it as arguments.
///
/// The operands of the loop's kernel are the inputs of the node, what was prepared, the outputs of the node, a spare
/// buffer for each carry, and the body's arenas.
class LoopBody {
 public:
  LoopBody(const Node& node, std::size_t constant_count, std::size_t carry_count, const Backend& backend,
           Lowering& lowering)
      : constants(constant_count),
        carries(carry_count),
        inputs(node.op->body()->inputs.size()),
        outputs(node.op->body()->outputs.size()),
        plan(*node.op->body(), std::span(node.inputs).first(constant_count), backend, lowering) {
    if (!plan.host_steps().empty())
      unsupported("a loop cannot hold a sum over the ranks, as a batch normalisation has");
    const Graph& body = *node.op->body();
    for (const auto* const side : {&body.inputs, &body.outputs}) {
      for (const ValueId value : *side)
        bytes.push_back(product(body.types[value].shape) * size_of(body.types[value].type));
    }
  }

  [[nodiscard]] std::size_t argument_count() const { return inputs + outputs + plan.hoisted().size(); }
  [[nodiscard]] void* const* results(const Call& call) const { return call.operands + inputs + plan.hoisted().size(); }
  [[nodiscard]] void* const* spares(const Call& call) const { return results(call) + outputs; }

  [[nodiscard]] Plan::Nested memory(const Call& call, AddressList& arguments) const {
    std::copy_n(call.operands, constants + carries, arguments.data());
    std::copy_n(call.operands + inputs, plan.hoisted().size(), arguments.data() + inputs + outputs);
    Plan::Nested nested{arguments.data(), {}};
    for (std::size_t symbol = 0; symbol < symbol_count; ++symbol)
      nested.arenas[symbol] = static_cast<std::byte*>(spares(call)[carries + symbol]);
    return nested;
  }

  std::size_t constants;
  std::size_t carries;
  std::size_t inputs;
  std::size_t outputs;
  Plan plan;
  std::vector<Extent> bytes;  ///< Of each input and output.
};

void run_scan(const LoopBody& body, const ops::Scan::Form& form, const Call& call) {
  void* const* const results = body.results(call);
  AddressList arguments(body.argument_count());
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
    body.plan.run_nested(nested, call);
  }
}

/// The state lies in the node's outputs. A step writes the spare buffers, and `copier` brings those back.
void run_while(const LoopBody& body, const Plan& copier, const Backend& backend, const Call& call) {
  AddressList arguments(body.argument_count());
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
    copier.run_nested(copying, call);
    meet();
    if (backend.read_integer(body.results(call)[0]) == 0) return;
    if (step == ops::While::max_steps) return call.fault.report_endless_loop();
    body.plan.run_nested(nested, call);
    meet();
    std::copy_n(body.spares(call), body.carries, copied.data());
  }
}

/// Emits `loop`, which is expected to take `steps` steps.
void emit_loop(const std::shared_ptr<const LoopBody>& body, Extent steps, Kernel loop, const Node& node,
               Lowering& lowering) {
  const Plan& plan = body->plan;
  const std::int64_t fixed_work = plan.work(Plan::main, with_samples(0));
  const std::int64_t sample_work = plan.work(Plan::main, with_samples(1)) - fixed_work;
  const std::int64_t launches = plan.launch_count(Plan::main, with_samples(1));
  const auto counts = [&](ValueId output) { return product(lowering.type_of(output).shape).rows(); };
  const Symbol rows = sample_work > 0 ? std::ranges::max(node.outputs | std::views::transform(counts)) : Symbol::one;
  loop.items = steps * Extent(1, rows);
  loop.cost = static_cast<double>(sample_work > 0 ? sample_work : fixed_work);
  loop.scratch_bytes = plan.scratch_bytes();
  loop.may_fault = plan.may_fault();
  loop.waits = loop.waits || plan.waits();
  loop.name = "loop";
  loop.launches = steps * launches;
  loop.weights =
      plan.weights_read(Plan::main, with_samples(1)) / static_cast<double>(std::max<std::int64_t>(1, launches));
  loop.body = &plan;

  std::vector<ValueId> reads = node.inputs;
  reads.insert(reads.end(), plan.hoisted().begin(), plan.hoisted().end());
  std::vector<ValueId> writes = node.outputs;
  for (std::size_t i = 0; i < body->carries; ++i) writes.push_back(lowering.temporary(lowering.type_of(writes[i])));
  for (const Extent bytes : plan.arena_sizes()) writes.push_back(lowering.temporary({DataType::uint8, {bytes}}));
  // What takes a symbol's number of steps cannot be prepared, even from weights alone.
  writes.push_back(lowering.temporary({DataType::uint8, {Extent(1, steps.symbol)}}));
  lowering.emit_wide(std::move(loop), reads, writes);
}

}  // namespace

void lower_scan(const ops::Scan& scan, const Node& node, const Backend& backend, Lowering& lowering) {
  const auto body = std::make_shared<const LoopBody>(node, scan.form.constants, scan.form.carries, backend, lowering);
  emit_loop(body, scan.form.steps, {[body, form = scan.form](const Call& call) { run_scan(*body, form, call); }}, node,
            lowering);
}

void lower_while(const ops::While& loop, const Node& node, const Backend& backend, Lowering& lowering) {
  constexpr std::int64_t usual_steps = 16;
  const auto body = std::make_shared<const LoopBody>(node, loop.constants(), node.outputs.size(), backend, lowering);
  Builder builder;
  const Values carries = part_of(builder.inputs_like(*loop.body()), loop.constants());
  const Graph identity = builder.finish(carries, carries);
  const auto run = [body, &backend,
                    copier = std::make_shared<const Plan>(identity, std::span<const ValueId>(), backend, lowering)](
                       const Call& call) { run_while(*body, *copier, backend, call); };
  emit_loop(body, usual_steps, {.run = run, .waits = true}, node, lowering);
}

void lower_body_for_few(const Node& node, Extent rows, std::int64_t limit, const Backend& backend, Lowering& lowering) {
  const auto body = std::make_shared<const LoopBody>(node, node.inputs.size(), 0, backend, lowering);
  const auto run = [=](const Call& call) {
    if (rows.at(call.symbols) >= limit) return;
    AddressList arguments(body->argument_count());
    Plan::Nested nested = body->memory(call, arguments);
    std::copy_n(body->results(call), body->outputs, arguments.data() + body->inputs);
    body->plan.run_nested(nested, call);
  };
  std::vector<ValueId> reads = node.inputs;
  reads.insert(reads.end(), body->plan.hoisted().begin(), body->plan.hoisted().end());
  std::vector<ValueId> writes = node.outputs;
  for (const Extent bytes : body->plan.arena_sizes()) {
    const std::int64_t most = bytes.is_fixed() ? 1 : (limit - 1) / rows.factor;
    writes.push_back(lowering.temporary({DataType::uint8, {bytes.factor * most}}));
  }
  const std::int64_t launches = body->plan.launch_count(Plan::main, with_samples(1));
  lowering.emit_wide({.run = run, .name = "for few rows", .launches = launches, .body = &body->plan}, reads, writes);
}

}  // namespace neurtran
