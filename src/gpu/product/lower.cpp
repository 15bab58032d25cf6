#include <algorithm>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>

#include "gpu/elements/loops.hpp"
#include "gpu/lowerings.hpp"
#include "gpu/product/delegation.hpp"
#include "gpu/product/kernels.hpp"
#include "gpu/product/tensor_cores.hpp"

namespace neurtran::gpu {
namespace {

using Result = ConvolutionShape::Result;

/// What becomes of the sums.
struct Ending {
  /// Adds the buffer `c` and the macro `RESULT`.
  void add_to(KernelWriter& step, const Emitter& emitter) const {
    const TensorType type = emitter.type_of(output);
    std::string value = "(sum)";
    if (bias) {
      step.read("bias", *bias);
      value = cat("(sum) + bias[(at) % ", product(emitter.type_of(*bias).shape).fixed(), "]");
    }
    std::string_view activated = "x";
    if (activation == Function::relu) activated = "x < 0 ? 0 : x";
    if (activation == Function::tanh) activated = "tanh(x)";
    if (activation == Function::sigmoid) activated = "(x < 0 ? exp(x) : 1) / (1 + exp(-fabs(x)))";
    step.source.head += cat("FUNCTION ", type.type, " activated(", type.type, " x) { return ", activated, "; }\n");
    if (epilogue != nullptr) epilogue->add_to(step, emitter);
    value = cat("activated(", value, ")");
    step.source.define("RESULT(sum, at)", epilogue != nullptr ? cat("FINISH(", value, ", (at))") : value);
    step.write("c", output);
  }

  [[nodiscard]] bool changes_sums() const {
    return bias || activation || (epilogue != nullptr && !epilogue->is_empty());
  }

  ValueId output;
  const Epilogue* epilogue = nullptr;
  std::optional<ValueId> bias;
  std::optional<Function> activation;
};

ValueId rounded(ValueId factor, const Emitter& emitter) {
  const Extent count = product(emitter.type_of(factor).shape);
  const ValueId result = emitter.lowering.temporary({DataType::bfloat16, {count}});
  KernelWriter step(emitter);
  step.read("in", factor);
  step.write("out", result);
  emit_elements(step, emitter, count, DataType::float32, std::array{cat("in[at]")}, "to_bf16(x0[k])");
  return result;
}

void emit_product(const Product& product, Delegation delegation, ValueId a, ValueId b, const Ending& ending,
                  const Emitter& emitter) {
  KernelWriter step(emitter);
  step.read("a", a);
  step.read("b", b);
  if (delegation.takes_bfloat16) {
    step.read("rounded_a", rounded(a, emitter));
    step.read("rounded_b", rounded(b, emitter));
  }
  ending.add_to(step, emitter);
  const std::int64_t room =
      std::max(room_for_parts(product, emitter.traits()), delegation.reordering ? product.c.size.fixed() : 0);
  if (room > 0) step.write("parts", emitter.lowering.temporary({product.type, {room}}));
  delegation.needs_finishing = ending.changes_sums();
  step.emit_chosen([&](const Source& source) {
    return [launcher = std::make_shared<Launcher>(emitter.context, source, product, delegation)](const Call& call) {
      launcher->run(call);
    };
  });
}

/// In training the weights are packed for each step, and a small layer would gain less than that launch costs.
bool gains_by_packing(const ConvolutionShape& shape) {
  constexpr double fewest_multiply_adds = 1 << 22;
  const auto multiply_adds =
      static_cast<double>(shape.pixels(&PlacedAxis::output).factor) * static_cast<double>(shape.weight_count());
  return shape.result != Result::weights && tap_count(shape.placement) > 1 && shape.group_inputs() > 1 &&
         multiply_adds >= fewest_multiply_adds;
}

ValueId packed(ValueId weights, const ConvolutionShape& shape, const Emitter& emitter) {
  const ValueId result = emitter.lowering.temporary({shape.type, {shape.weight_count()}});
  KernelWriter step(emitter);
  step.read("from", weights);
  step.write("to", result);
  step.source.group_size = std::min(step.source.group_size, emitter.traits().max_group_size);
  step.source.define("COUNT", shape.weight_count());
  step.source.define("INPUTS", shape.group_inputs());
  step.source.define("TAPS", tap_count(shape.placement));
  step.source.body = R"(
const u64 at = GROUP * GROUP_SIZE + THREAD;
if (at < COUNT) to[at] = from[(at / INPUTS / TAPS * INPUTS + at % INPUTS) * TAPS + at / INPUTS % TAPS];
)";
  step.emit(shape.weight_count());
  return result;
}

void emit_convolution(ConvolutionShape shape, ValueId a, ValueId b, const Ending& ending, const Emitter& emitter) {
  shape.is_packed = gains_by_packing(shape);
  if (shape.is_packed) b = packed(b, shape, emitter);
  Product product = convolution_product(shape);

  // The columns should lie along the result, which for the weights of a dense layer are its inputs.
  if (shape.result == Result::weights && shape.placement.empty() && !product.has_narrow_batches) {
    product = transposed(product, shape.group_inputs());
    std::swap(a, b);
  }
  product.may_round = uses_tensor_cores(emitter.precision, product.type);
  emit_product(product, delegate_convolution(shape, product, emitter), a, b, ending, emitter);
}

/// The transpose of a convolution with edges goes to a field that has the pads as cells. Each cell of the input then
/// collects itself and its images.
void emit_through_pads(const ConvolutionShape& shape, ValueId a, ValueId b, const Ending& ending,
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
  emit_convolution(padded, a, b, {field}, emitter);

  KernelWriter step(emitter);
  step.read("field", field);
  ending.add_to(step, emitter);
  const Extent count = shape.pixels(&PlacedAxis::input) * shape.inputs;
  step.source.group_size = std::min(step.source.group_size, emitter.traits().max_group_size);
  step.source.body = cat("const i64 item = GROUP * GROUP_SIZE + THREAD;\nif (item >= ", count,
                         ") return;\nconst i64 channel = item % ", shape.inputs, ";\nu64 rest = item / ", shape.inputs,
                         ";\n", indices, shape.type, " sum = 0;\n", loops, "sum += field[rest * ", pitch, " + ", at,
                         "];\n", std::string(shape.placement.size(), '}'), "\nc[item] = RESULT(sum, item);");
  step.emit(count);
}

template <class Op>
void lower_convolution(const Op& op, const Node& node, const Ending& ending, const Emitter& emitter) {
  const TensorType source = emitter.type_of(node.inputs[0]);
  const Shape weights = emitter.type_of(op.result == Result::weights ? node.outputs[0] : node.inputs[1]).shape;
  ConvolutionShape shape{op.result,          source.type, source.shape[0], op.placement, weights[1].fixed() * op.groups,
                         weights[0].fixed(), op.groups};
  if (std::ranges::all_of(shape.placement, &PlacedAxis::is_identity)) {
    shape.images = shape.pixels(&PlacedAxis::input);
    shape.placement.clear();
  }
  const bool has_edges = !std::ranges::all_of(shape.placement, &PlacedAxis::is_plain);
  if (has_edges && op.result == Result::input)
    return emit_through_pads(shape, node.inputs[0], node.inputs[1], ending, emitter);
  emit_convolution(shape, node.inputs[0], node.inputs[1], ending, emitter);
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
  Product matrices = matrix_product(output.type, product(output.shape, 0, batch_axes), rows,
                                    output.shape.back().fixed(), terms, shares_a);
  // Such a matrix is a Fourier transform's or an interpolation's, which wait for memory and should keep their digits.
  matrices.may_round = !shares_a && uses_tensor_cores(emitter.precision, output.type);
  emit_product(matrices, shares_a ? Delegation{} : delegate_matrices(matrices, emitter),
               shares_a ? source : node.inputs[0], node.inputs[1], {epilogue.output(), &epilogue}, emitter);
}

void lower(const ops::Convolution& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter) {
  lower_convolution(op, node, {epilogue.output(), &epilogue}, emitter);
}

void lower(const ops::FusedConvolution& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter) {
  const std::optional<ValueId> bias = node.inputs.size() > 2 ? std::optional(node.inputs[2]) : std::nullopt;
  lower_convolution(op, node, {epilogue.output(), &epilogue, bias, op.activation}, emitter);
}

}  // namespace neurtran::gpu
