#include <algorithm>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>

#include "gpu/elements/loops.hpp"
#include "gpu/elements/sum.hpp"
#include "gpu/lowerings.hpp"
#include "gpu/product/delegation.hpp"
#include "gpu/product/depthwise.hpp"
#include "gpu/product/kernels.hpp"
#include "gpu/product/shapes.hpp"

namespace neurtran::gpu {
namespace {

using Result = ConvolutionShape::Result;

void emit_product(const Product& product, Delegation delegation, ValueId a, ValueId b, const ElementLoop& ending,
                  const Emitter& emitter) {
  Lowering& lowering = emitter.lowering;
  KernelWriter step(emitter);
  step.read("a", a);
  step.read("b", b);
  const std::int64_t channels = product.columns.factor * product.channel_groups;
  ending.add_to(step, emitter, SumShape{1, {ending.size.factor / channels, ending.size.symbol}, channels});
  const std::int64_t room =
      std::max(room_for_parts(product, emitter.traits()), delegation.reordering ? product.c.size.fixed() : 0);
  if (room > 0) step.write("parts", lowering.temporary({product.type, {room}}), KernelWriter::probed);
  if (delegation.attempt) {
    const std::optional<std::string> result = ending.plain_result(emitter);
    if (!result) step.write("sums_", lowering.temporary({product.type, {product.c.size}}), KernelWriter::probed);
    delegation.result = result.value_or("sums_");
    delegation.needs_finishing = !ending.is_copy(emitter);
  }
  const Extent most_tiles =
      product.batches * Extent(ceil_divide(product.rows.factor, Pipeline::summed_rows), product.rows.symbol);
  std::optional<ValueId> column_sums;
  if (product.column_sums > 0) {
    column_sums = lowering.temporary({product.type, {most_tiles, product.column_sums, product.columns}});
    step.write("column_sums", *column_sums);
  }
  step.emit_chosen([&](const Source& source) {
    return [launcher = std::make_shared<Launcher>(emitter.context, source, product, delegation)](const Call& call) {
      launcher->run(call);
    };
  });
  if (!column_sums) return;
  const std::string tiles = cat("(", product.batches, " * ((", product.rows, " + ", Pipeline::summed_rows - 1, ") / ",
                                Pipeline::summed_rows, "))");
  emit_totals({*column_sums, product.columns, most_tiles.is_fixed() ? most_tiles.factor : max_elements, tiles},
              ending.sums(), emitter);
}

/// In training the weights are packed for each step, and a small layer would gain less than that launch costs.
bool gains_by_packing(const ConvolutionShape& shape) {
  constexpr double fewest_multiply_adds = 1 << 22;
  const auto multiply_adds =
      static_cast<double>(shape.pixels(&PlacedAxis::output).factor) * static_cast<double>(shape.weight_count());
  return tap_count(shape.placement) > 1 && shape.group_inputs() > 1 && multiply_adds >= fewest_multiply_adds;
}

/// From (outer, `inputs`, taps) to (outer, taps, `inputs`), perhaps in bfloat16.
ValueId packed(ValueId weights, const ConvolutionShape& shape, std::int64_t inputs, DataType type,
               const Emitter& emitter) {
  const ValueId result = emitter.lowering.temporary({type, {shape.weight_count()}});
  const std::int64_t taps = tap_count(shape.placement);
  KernelWriter step(emitter);
  step.key = cat("packed ", inputs, " ", taps);
  step.read("in", weights);
  step.write("out", result);
  const std::string load = cat("in[(at / ", inputs * taps, " * ", inputs, " + at % ", inputs, ") * ", taps, " + at / ",
                               inputs, " % ", taps, "]");
  emit_elements(step, emitter, shape.weight_count(), shape.type, {&load, 1},
                type == shape.type ? "x0[k]" : "to_bf16(x0[k])");
  return result;
}

void emit_convolution(ConvolutionShape shape, ValueId a, ValueId b, const ElementLoop& ending, const Emitter& emitter) {
  const DataType factors = emitter.type_of(a).type;
  if (is_depthwise(shape)) {
    if (shape.result != Result::weights) b = packed(b, shape, shape.outputs, shape.type, emitter);
    return emit_depthwise(shape, a, b, ending, emitter);
  }
  shape.is_packed = shape.result != Result::weights && (factors != shape.type || gains_by_packing(shape));
  if (shape.is_packed) b = packed(b, shape, shape.group_inputs(), factors, emitter);
  Product product = convolution_product(shape);

  // The columns should lie along the result, which for the weights of a dense layer are its inputs.
  if (shape.result == Result::weights && shape.placement.empty() && !product.has_narrow_batches) {
    product = transposed(product, shape.group_inputs());
    std::swap(a, b);
  }
  product.is_rounded = factors != shape.type;
  product.column_sums = std::ssize(ending.sums());
  emit_product(product, delegate_convolution(shape, product, emitter), a, b, ending, emitter);
}

/// The transpose of a convolution with edges goes to a field that has the pads as cells. Each cell of the input then
/// collects itself and its images.
void emit_through_pads(const ConvolutionShape& shape, ValueId a, ValueId b, const ElementLoop& ending,
                       const Emitter& emitter) {
  ConvolutionShape padded = shape;
  std::string indices;
  std::string loops;
  std::string at = "channel";
  std::int64_t pitch = shape.inputs;
  for (std::size_t i = shape.placement.size(); i-- > 0;) {
    PlacedAxis& axis = padded.placement[i];
    const std::int64_t before = axis.is_plain() ? 0 : std::max<std::int64_t>(0, axis.before);
    const std::int64_t pads = axis.is_plain() ? 0 : before + std::max<std::int64_t>(0, axis.after);
    const std::string own = cat("own", i);
    const std::string cell = cat("cell", i);
    indices += cat("const i64 ", own, " = rest % ", axis.input, "; rest /= ", axis.input, ";\n");
    loops += cat("for (i64 pad = -1; pad < ", pads, "; ++pad) {\nconst i64 ", cell, " = pad < 0 ? ", own, " : pad - ",
                 before, " + (pad < ", before, " ? 0 : ", axis.input, ");\nif (", image_of(axis, cell), " != ", own,
                 ") continue;\n");
    at += cat(" + (", cell, " + ", before, ") * ", pitch);
    axis.input += pads;
    axis.before -= before;
    axis.after -= pads - before;
    axis.edge = Edge::none;
    pitch *= axis.input;
  }
  const ValueId field = emitter.lowering.temporary({shape.type, {shape.images, pitch}});
  ElementLoop storing(shape.type, shape.images * pitch, true);
  storing.store(ElementLoop::given, field);
  emit_convolution(padded, a, b, storing, emitter);

  KernelWriter step(emitter);
  step.read("field", field);
  ending.add_to(step, emitter);
  const Extent count = shape.pixels(&PlacedAxis::input) * shape.inputs;
  step.source.group_size = std::min(step.source.group_size, emitter.traits().max_group_size);
  step.source.body =
      cat("const i64 item = GROUP * GROUP_SIZE + THREAD;\nif (item >= ", count,
          ") return;\nconst i64 channel = item % ", shape.inputs, ";\nu64 rest = item / ", shape.inputs, ";\n", indices,
          shape.type, " held[HELD] = {0};\n", loops, "held[0] += field[rest * ", pitch, " + ", at, "];\n",
          std::string(shape.placement.size(), '}'), "\nTAKE(held, item, 1)\nGIVE(held, item, 1, held)");
  step.emit(count);
}

void lower_convolution(const Node& node, std::optional<Function> activation, const Epilogue& epilogue,
                       const Emitter& emitter) {
  const std::optional<ConvolutionShape> shape = convolution_shape(emitter.lowering.graph(), node);
  if (!shape) fail(Status::internal_error, node.op->signature(), " is no convolution");
  const std::optional<ValueId> bias = node.inputs.size() > 2 ? std::optional(node.inputs[2]) : std::nullopt;
  const ElementLoop ending = epilogue.loop(emitter, bias, activation);
  if (shape->has_edges() && shape->result == Result::input)
    return emit_through_pads(*shape, node.inputs[0], node.inputs[1], ending, emitter);
  emit_convolution(*shape, node.inputs[0], node.inputs[1], ending, emitter);
}

}  // namespace

void lower(const ops::Matmul& /*op*/, const Node& node, const Epilogue& epilogue, const Emitter& emitter) {
  const TensorType output = emitter.type_of(node.outputs[0]);
  const std::size_t batch_axes = output.shape.size() - 2;
  const std::int64_t rows = output.shape[batch_axes].fixed();
  const std::int64_t terms = emitter.type_of(node.inputs[0]).shape.back().fixed();
  // The libraries would need a copy of a shared matrix for each batch, which a thin one does not repay.
  constexpr std::int64_t most_thin = 128;
  const ValueId source = emitter.lowering.repeated_matrices(node.inputs[0]).value_or(node.inputs[0]);
  const bool shares_a =
      batch_axes > 0 && emitter.type_of(source).shape.size() == 2 && std::min(rows, terms) <= most_thin;
  Product matrices = matrix_product(ops::computed_type(output.type), product(output.shape, 0, batch_axes), rows,
                                    output.shape.back().fixed(), terms, shares_a);
  matrices.is_rounded = emitter.type_of(node.inputs[0]).type != matrices.type;
  emit_product(matrices, shares_a ? Delegation{} : delegate_matrices(matrices, emitter),
               shares_a ? source : node.inputs[0], node.inputs[1], epilogue.loop(emitter), emitter);
}

void lower(const ops::Convolution& /*op*/, const Node& node, const Epilogue& epilogue, const Emitter& emitter) {
  lower_convolution(node, {}, epilogue, emitter);
}

void lower(const ops::FusedConvolution& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter) {
  lower_convolution(node, op.activation, epilogue, emitter);
}

void lower(const RoundedProduct& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter) {
  if (const auto* const matmul = dynamic_cast<const ops::Matmul*>(op.product.get()))
    return lower(*matmul, node, epilogue, emitter);
  const auto* const fused = dynamic_cast<const ops::FusedConvolution*>(op.product.get());
  lower_convolution(node, fused != nullptr ? fused->activation : std::nullopt, epilogue, emitter);
}

}  // namespace neurtran::gpu
