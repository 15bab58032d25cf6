#include "gpu/rows/fused_rows.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/data_type.hpp"
#include "control/sink_products.hpp"
#include "gpu/elements/loops.hpp"
#include "gpu/lowerings.hpp"
#include "gpu/product/tensor_cores.hpp"
#include "gpu/product/tiling.hpp"
#include "gpu/rows/row_form.hpp"
#include "gpu/rows/row_kernels.hpp"
#include "graph/printing.hpp"
#include "runtime/loop_kernels.hpp"

namespace neurtran::gpu {
namespace {

/// Runs a program with the tiling for the rows of each call.
class RowLauncher {
 public:
  RowLauncher(Context& context, Source source, RowProgram program)
      : context_(context),
        source_(std::move(source)),
        program_(std::move(program)),
        packing_(context, weight_packing_kernel(source_, program_)) {}

  void run(const Call& call) {
    const Driver::Traits& traits = context_.traits();
    const std::int64_t rows = program_.rows.at(call.symbols);
    if (rows < (program_.scan ? 1 : fewest_chained_rows(traits))) return;
    const auto launch = [&](const Program& program, std::int64_t groups) {
      program.launch(groups, {call.operands, source_.buffers.size()}, numbers_of(call));
    };
    const Device::Lock lock(context_);
    const Variant& variant = variant_for(alike_samples(rows));
    launch(packing_, ceil_divide(program_.weight_count(), source_.group_size));
    launch(variant.rows, variant.tiling.groups(rows, traits));
    launch(variant.joining, ceil_divide(part_size(program_), part_elements_by_group));
  }

 private:
  struct Variant {
    RowTiling tiling;
    Program rows;
    Program joining;
  };

  const Variant& variant_for(std::int64_t rows) {
    if (const auto found = variants_.find(rows); found != variants_.end()) return found->second;
    const Driver::Traits& traits = context_.traits();
    const std::optional<RowTiling> tiling = RowTiling::best(program_, traits, rows);
    if (!tiling) fail(Status::internal_error, "a fused kernel does not fit ", context_.name());
    Variant variant{*tiling,
                    {context_, row_kernel(source_, program_, *tiling, traits)},
                    {context_, part_joining_kernel(source_, program_, *tiling, traits)}};
    return variants_.emplace(rows, std::move(variant)).first->second;
  }

  Context& context_;
  Source source_;
  RowProgram program_;
  Program packing_;
  std::map<std::int64_t, Variant> variants_;
};

/// The rows are those of the body's first product, or else the first axis of a carry.
std::shared_ptr<const FusedRows> on_the_chip(const ops::Scan& scan, const Backend& plain, const Driver::Traits& traits,
                                             Precision precision) {
  // Each group reads all the weights in each step. Beyond this, the groups of a product had better share them out.
  constexpr std::int64_t most_weight_bytes = 512 << 10;
  constexpr std::int64_t widest = 1024;
  if (scan.form.carries == 0) return nullptr;
  Graph body = plain.optimized(*scan.body(), std::vector<bool>(scan.body()->inputs.size()));
  std::optional<Extent> rows;
  for (const Node& node : body.nodes) rows = rows ? rows : rows_of_product(node, body.types);
  const Extent count = rows.value_or(product(body.types[body.outputs[0]].shape, 0, 1));
  const std::shared_ptr<const FusedRows> fused = FusedRows::of(std::move(body), count, scan.form, traits, precision);
  const bool suits = fused && fused->program.weight_count() * size_of(fused->program.type) <= most_weight_bytes &&
                     std::ranges::max(fused->program.stages, {}, &RowProgram::Stage::width).width <= widest;
  return suits ? fused : nullptr;
}

}  // namespace

std::shared_ptr<const FusedRows> FusedRows::of(Graph body, Extent rows, const std::optional<ops::Scan::Form>& scan,
                                               const Driver::Traits& traits, Precision precision) {
  constexpr std::size_t most_arrays = 58;  // OpenCL promises a kernel 1,024 bytes of arguments.
  constexpr std::size_t most_nodes = 256;
  if (body.inputs.size() + body.outputs.size() > most_arrays || body.nodes.size() > most_nodes) return nullptr;
  std::optional<RowProgram> program = RowProgram::of(body, rows, scan);
  if (!program) return nullptr;
  program->on_tensor_cores = uses_tensor_cores(precision, program->type);
  if (!RowTiling::best(*program, traits, 1)) return nullptr;
  return std::make_shared<const FusedRows>(std::move(body), std::move(*program));
}

Text FusedRows::signature() const {
  Text text = Text::of("rows ", text_of(program.rows), signature_of(body_));
  if (const std::optional<ops::Scan::Form>& scan = program.scan)
    text << " " << text_of(scan->steps) << (scan->is_reversed ? " back " : " ") << scan->constants << " "
         << scan->carries;
  return text;
}

std::vector<TensorType> FusedRows::output_types(const Values& /*inputs*/) const {
  std::vector<TensorType> types;
  for (const ValueId output : body_.outputs) {
    const auto& [type, shape] = body_.types[output];
    const bool is_stacked = program.scan && types.size() >= program.scan->carries;
    types.push_back({type, is_stacked ? join({program.scan->steps}, shape) : shape});
  }
  return types;
}

Graph fuse_scans(const Graph& graph, const Backend& plain, const Driver::Traits& traits, Precision precision) {
  const auto is_scan = [](const Node& node) { return operator_of<ops::Scan>(node) != nullptr; };
  if (std::ranges::none_of(graph.nodes, is_scan)) return graph;
  const auto fits = [&](const ops::Scan& scan) { return on_the_chip(scan, plain, traits, precision) != nullptr; };
  return rewritten(sink_products(graph, fits), [&](const Node& node, const Values& inputs) {
    const auto fused = is_scan(node) ? on_the_chip(*operator_of<ops::Scan>(node), plain, traits, precision) : nullptr;
    return fused ? inputs[0].builder().apply(fused, inputs) : Values{};
  });
}

void lower(const FusedRows& op, const Node& node, const Emitter& emitter) {
  const RowProgram& program = op.program;
  const Driver::Traits& traits = emitter.traits();
  if (!program.scan && !program.rows.is_fixed())
    lower_body_for_few(node, program.rows, fewest_chained_rows(traits), *emitter.plain, emitter.lowering);
  KernelWriter step(emitter);
  step.source.group_size = group_size_for(traits);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) step.read(cat("in", i), node.inputs[i]);
  for (std::size_t i = 0; i < node.outputs.size(); ++i) step.write(cat("out", i), node.outputs[i]);
  const auto room = [&](Extent count) { return emitter.lowering.temporary({program.type, {count}}); };
  step.write("packed", room(program.weight_count()));
  step.write("parts", room(part_size(program) * traits.units * RowTiling::most_resident));
  // What takes a symbol's number of steps cannot be prepared, even from weights alone.
  if (program.scan) step.write("unused", room({1, program.scan->steps.symbol}));
  step.emit_chosen([&](const Source& source) {
    return [launcher = std::make_shared<RowLauncher>(emitter.context, source, program)](const Call& call) {
      launcher->run(call);
    };
  });
}

}  // namespace neurtran::gpu
