// Constants, and the kernels that only move elements, whose bits they leave alone.
#include <algorithm>

#include "gpu/elements/loops.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {
namespace {

/// The step may run often, and be recorded, so it copies from the device's own memory.
void emit_bytes(const ConstView& values, ValueId to, const Emitter& emitter) {
  const std::int64_t bytes = values.size() * size_of(values.type());
  const auto run = [&context = emitter.context, bytes, memory = uploaded(emitter.context, values.data(), bytes)](
                       const Call& call) { context.copy(memory->data(), call.operands[0], bytes); };
  emitter.lowering.emit({run}, {}, {to});
}

/// An extent that counts samples is taken to be long.
std::int64_t guessed(Extent extent) { return extent.at(with_samples(64, 64)); }

/// The output's axes, with their strides in the input from its element `start` on.
void emit_copy(const Node& node, std::span<const Axis<Extent>> given, Extent start, const Emitter& emitter) {
  const TensorType input = emitter.type_of(node.inputs[0]);
  const DataType type = stored_type(input.type);
  KernelWriter step(emitter);
  step.read("in", node.inputs[0], KernelWriter::stored);
  step.write("out", node.outputs[0], KernelWriter::stored);
  step.count_to(product(input.shape));
  step.source.group_size = group_size_for(emitter.traits());
  step.source.define("FROM_START", as_usize(start));

  std::vector<Axis<Extent>> axes = simplified(given);
  const auto along = std::ranges::find(axes, Extent(1), &Axis<Extent>::from);
  Tile tile;
  if (axes.end() - along > 1 && axes.back().from != 0)
    tile = Tile::of(guessed(along->count), guessed(axes.back().count), step.source.group_size);
  if (!tile) {
    const std::string load = cat("in[FROM_START + ", offset_along(as_usize(axes), &Axis<std::string>::from), "]");
    return emit_elements(step, emitter, product(emitter.type_of(node.outputs[0]).shape), type, {&load, 1}, "x0[k]");
  }
  std::rotate(along, along + 1, axes.end() - 1);
  step.source.define("TO_START", 0);
  step.source.define("ALONG_BITS", tile.along_bits);
  step.source.define("ACROSS_BITS", tile.across_bits);
  step.source.define("CONVERTED(x)", "(x)");
  step.source.body = for_each_tile(as_usize(axes), type);
  step.emit([axes, tile](const SymbolValues& symbols) {
    std::int64_t groups = tile.count_in(axes[axes.size() - 2].count.at(symbols), axes.back().count.at(symbols));
    for (std::size_t axis = 0; axis + 2 < axes.size(); ++axis) groups *= axes[axis].count.at(symbols);
    return groups;
  });
}

/// A stretch of each row of a concatenation, from `begin` to where the next one begins.
struct Stretch {
  Extent begin;
  std::string element;
};

/// A search by halves for the stretch that holds `PLACE`.
std::string element_among(std::span<const Stretch> stretches) {
  if (stretches.size() == 1) return stretches[0].element;
  const std::size_t half = stretches.size() / 2;
  return cat("(PLACE < ", as_usize(stretches[half].begin), " ? ", element_among(stretches.first(half)), " : ",
             element_among(stretches.subspan(half)), ")");
}

}  // namespace

void lower(const ops::Literal& op, const Node& node, const Emitter& emitter) {
  emit_bytes(op.array->view(), node.outputs[0], emitter);
}

void lower(const ops::Constant& op, const Node& node, const Emitter& emitter) {
  emit_bytes(Array::from({&op.value, std::array<std::int64_t, 1>{1}}, op.type).view(), node.outputs[0], emitter);
}

void lower(const ops::Permute& op, const Node& node, const Emitter& emitter) {
  const Shape shape = emitter.type_of(node.inputs[0]).shape;
  std::vector<Axis<Extent>> axes;
  for (const std::size_t axis : op.order) axes.push_back({shape[axis], product(shape, axis + 1), {}});
  emit_copy(node, axes, 0, emitter);
}

void lower(const ops::Broadcast& op, const Node& node, const Emitter& emitter) {
  const Shape shape = emitter.type_of(node.inputs[0]).shape;
  const Extent inner = product(shape, op.first);
  const std::array<Axis<Extent>, 3> axes{
      {{product(shape, 0, op.first), inner, {}}, {product(op.added), 0, {}}, {inner, 1, {}}}};
  emit_copy(node, axes, 0, emitter);
}

void lower(const ops::Slice& op, const Node& node, const Emitter& emitter) {
  const Shape shape = emitter.type_of(node.inputs[0]).shape;
  const Extent inner = product(shape, op.axis + 1);
  const Range range = op.range.fixed();
  const std::array<Axis<Extent>, 2> axes{
      {{product(shape, 0, op.axis), product(shape, op.axis), {}}, {range.size() * inner, 1, {}}}};
  emit_copy(node, axes, range.begin * inner, emitter);
}

void lower(const ops::Concatenate& op, const Node& node, const Emitter& emitter) {
  const TensorType output = emitter.type_of(node.outputs[0]);
  const Extent inner = product(output.shape, op.axis + 1);
  KernelWriter step(emitter);
  step.write("out", node.outputs[0], KernelWriter::stored);
  step.source.define("ROW", "(at / ", as_usize(product(output.shape, op.axis)), ")");
  step.source.define("PLACE", "(at % ", as_usize(product(output.shape, op.axis)), ")");
  std::vector<Stretch> stretches;
  std::int64_t done = 0;
  for (std::size_t i = 0; i < op.places.size(); ++i) {
    const Range place = op.places[i].fixed();
    if (place.empty()) continue;
    step.read(cat("part", i), node.inputs[i], KernelWriter::stored);
    if (done < place.begin) stretches.push_back({done * inner, "0"});
    stretches.push_back({place.begin * inner, cat("part", i, "[ROW * ", as_usize(place.size() * inner), " + PLACE - ",
                                                  as_usize(place.begin * inner), "]")});
    done = place.end;
  }
  if (done < op.extent.fixed()) stretches.push_back({done * inner, "0"});
  emit_elements(step, emitter, product(output.shape), stored_type(output.type), std::array{element_among(stretches)},
                "x0[k]");
}

}  // namespace neurtran::gpu
