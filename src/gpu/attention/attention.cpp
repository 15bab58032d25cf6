// The kernels for the composite `Attention` and its adjoint.
#include <algorithm>
#include <array>

#include "gpu/attention/attention_kernels.hpp"
#include "gpu/elements/lanes.hpp"
#include "gpu/elements/loops.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {
namespace {

using CompositePass = ops::Composite::Pass;

constexpr std::size_t mask_operand = 3;

/// The element of a mask that is (heads..., keys, queries), with the extent 1 along the axes that it lacks.
std::string mask_element(const Shape& heads, const Shape& mask) {
  std::string at = "0";
  for (std::size_t axis = 0; axis < mask.size(); ++axis) {
    if (mask[axis] == 1) continue;
    const std::string index = axis < heads.size()    ? cat("(head) / ", product(heads, axis + 1), " % ", heads[axis])
                              : axis == heads.size() ? "(key)"
                                                     : "(query)";
    at = cat("(", at, ") * ", mask[axis], " + ", index);
  }
  return cat("mask[", at, "]");
}

/// For each query, the product of its result and that one's cotangent.
ValueId emit_dots(ValueId result, ValueId d_result, const Emitter& emitter) {
  const auto [type, shape] = emitter.type_of(result);
  const Lanes lanes(product(shape, 0, shape.size() - 1), shape.back().fixed(), 1, emitter.traits());
  const ValueId dots = emitter.lowering.temporary({type, {lanes.lines}});
  KernelWriter step(emitter);
  step.read("result", result);
  step.read("d_result", d_result);
  step.write("dots", dots);
  step.count_to(product(shape));
  step.source.define("COUNT", shape.back().fixed());
  lanes.start(step, type);
  step.source.body +=
      cat(type, " total = 0;\nfor (usize j = lane; j < COUNT; j += LANES) total = fma(result[ELEMENT(j)], ",
          emitter.type_of(d_result).type == type ? "" : "from_bf16", "(d_result[ELEMENT(j)]), total);\n",
          lanes.combine("&total", 1, "PLUS", false), "if (lane == 0 && is_real) dots[line] = total;\n");
  step.emit([=](const SymbolValues& symbols) { return lanes.groups(symbols, 1); });
  return dots;
}

void write_tokens(KernelWriter& step, std::string_view name, ValueId buffer) {
  step.write(cat(name), buffer, KernelWriter::wide);
  step.source.define(cat("HAS_", name));
}

/// `step` has the buffers that only this pass uses.
void emit_pass(KernelWriter& step, AttentionPass pass, const ops::Composite& op, const Node& node,
               const Emitter& emitter) {
  const AttentionShape shape = attention_shape(op);
  const Shape queries = emitter.type_of(node.inputs[0]).shape;
  const Shape heads = axes_of(queries, 0, queries.size() - 2);
  step.read("queries", node.inputs[0], KernelWriter::wide);
  step.read("keys", node.inputs[1], KernelWriter::wide);
  step.read("values", node.inputs[2], KernelWriter::wide);
  const bool has_mask = op.is_given[mask_operand];
  if (has_mask) step.read("mask", node.inputs[mask_operand]);
  step.source.define(
      "MASK(head, query, key)",
      has_mask ? mask_element(heads, emitter.type_of(node.inputs[mask_operand]).shape) : literal(-0.0, shape.type));
  const std::optional<AttentionTiling> tiling = emitter.type_of(node.inputs[0]).type == DataType::bfloat16
                                                    ? AttentionTiling::for_tensor_cores(shape, pass)
                                                    : AttentionTiling::best(shape, pass, emitter.traits());
  if (!tiling) fail(Status::internal_error, "an attention does not fit ", emitter.context.name());
  add_attention(step.source, shape, pass, *tiling);
  step.emit([groups = product(heads) * tiling->blocks](const SymbolValues& symbols) { return groups.at(symbols); });
}

}  // namespace

AttentionShape attention_shape(const ops::Composite& op) {
  const Graph& definition = *op.body();
  const auto type_of = [&](std::size_t operand) { return definition.types[definition.inputs[operand]]; };
  const std::size_t tokens = type_of(0).shape.size() - 2;
  return {type_of(0).type,
          type_of(0).shape[tokens].fixed(),
          type_of(1).shape[tokens].fixed(),
          type_of(0).shape.back().fixed(),
          type_of(2).shape.back().fixed(),
          std::get<std::int64_t>(op.meaning.attributes.at("is_causal")) != 0};
}

// The adjoint's kernels read the notes, which only the value's kernel writes. So all three must fit, or none is used.
bool has_attention_kernel(const ops::Composite& op, const Driver::Traits& traits) {
  if (op.meaning.op_type != "Attention" || op.pass == CompositePass::tangent) return false;
  if (op.is_varied.size() > mask_operand && op.is_varied[mask_operand]) return false;
  const auto fits = [&](AttentionPass pass) {
    return AttentionTiling::best(attention_shape(op), pass, traits).has_value();
  };
  return std::ranges::all_of(std::array{AttentionPass::value, AttentionPass::query_adjoint, AttentionPass::key_adjoint},
                             fits);
}

void lower_attention(const ops::Composite& op, const Node& node, const Emitter& emitter) {
  if (op.pass == CompositePass::value) {
    KernelWriter step(emitter);
    write_tokens(step, "result", node.outputs[0]);
    step.write("notes", node.outputs[1]);
    return emit_pass(step, AttentionPass::value, op, node, emitter);
  }
  const std::span kept =
      std::span(node.inputs).subspan(op.is_varied.size());  // The result, the notes and the cotangent.
  const ValueId dots = emit_dots(kept[0], kept[2], emitter);
  constexpr std::array names{"d_queries", "d_keys", "d_values"};
  auto output = node.outputs.begin();
  for (const AttentionPass pass : {AttentionPass::query_adjoint, AttentionPass::key_adjoint}) {
    KernelWriter step(emitter);
    const auto first = output;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (op.is_varied[i] && (i == 0) == (pass == AttentionPass::query_adjoint))
        write_tokens(step, names[i], *output++);
    }
    if (output == first) continue;
    step.read("notes", kept[1]);
    step.read("d_result", kept[2], KernelWriter::wide);
    step.read("dots", dots);
    emit_pass(step, pass, op, node, emitter);
  }
}

}  // namespace neurtran::gpu
