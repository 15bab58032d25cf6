#include "gpu/lowerings.hpp"

#include <algorithm>

#include "gpu/pool/job.hpp"

namespace neurtran::gpu {
namespace {

using pool::Slot;

/// What a recipe works on in a plan.
struct Binding {
  std::vector<ValueId> buffers;  ///< By slot.
  Extent outer;
  std::int64_t sample_size;  ///< Of the array that positions number.
  std::int64_t fill_bits = 0;
};

void emit(const pool::Recipe& recipe, Binding binding, const Epilogue& epilogue, const Emitter& emitter) {
  binding.buffers.resize(Slot::scratch);
  for (const pool::Recipe::Scratch& scratch : recipe.scratch)
    binding.buffers.push_back(emitter.lowering.temporary({scratch.type, {binding.outer, scratch.size}}));
  for (const pool::Launch& launch : recipe.launches) {
    KernelWriter step(emitter);
    for (std::size_t i = 0; i < launch.slots.size(); ++i) {
      const Source::Buffer& buffer = launch.source.buffers[i];
      (step.*(buffer.is_written ? &KernelWriter::write : &KernelWriter::read))(
          buffer.name, binding.buffers[launch.slots[i]], buffer.is_wide ? KernelWriter::wide : KernelWriter::narrow);
    }
    if (&launch == &recipe.launches.back()) epilogue.loop(emitter).add_as_expression(step, emitter);
    step.source.group_size = launch.source.group_size;
    step.source.head += launch.source.head;
    step.source.body = cat("const i64 outer_count = ", binding.outer, ", origin = first_sample * ", binding.sample_size,
                           ", no_position = -1, fill_bits = (i64)", static_cast<std::uint64_t>(binding.fill_bits),
                           "UL;\n", launch.source.body);
    step.emit([grid = launch.grid, outer = binding.outer](const SymbolValues& symbols) {
      return grid.groups(outer.at(symbols));
    });
  }
}

/// Of dense weights that are repeated along their axes of extent 1. The inner axes count as one.
pool::Strides strides_of_weights(const Shape& own, const Shape& input, const PlacedPooling& pooling) {
  const std::size_t end = pooling.first_axis + pooling.rule.placement.size();
  Extents strides;
  for (std::size_t axis = 0; axis < end; ++axis) strides.push_back(own[axis] == 1 ? 0 : product(own, axis + 1).fixed());
  if (product(own, end) != 1) strides.push_back(1);
  return {input, span_of(strides), pooling.first_axis, pooling.rule.placement.size()};
}

}  // namespace

void lower(const ops::Pool& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter) {
  const PlacedPooling pooling = op.narrowed();
  const TensorType source = emitter.type_of(node.inputs[0]);
  std::vector<ValueId> buffers(Slot::scratch);
  const auto operand = [&](std::size_t slot, ValueId buffer) {
    buffers[slot] = buffer;
    return pool::Operand{slot, emitter.type_of(buffer).type};
  };
  pool::Job job{pooling.rule, op.pass,
                product(source.shape, pooling.first_axis + pooling.rule.placement.size()).fixed(),
                operand(Slot::source, node.inputs[0]), operand(Slot::target, epilogue.output())};
  if (node.outputs.size() == 2 && emitter.lowering.is_used(node.outputs[1])) {
    job.places = operand(Slot::places, node.outputs[1]);
    job.has_positions = op.gives_positions;
  }
  if (node.inputs.size() == 2 && op.pass == PoolPass::forward) {
    job.weights = operand(Slot::weights, node.inputs[1]);
    job.weights->strides = strides_of_weights(emitter.type_of(node.inputs[1]).shape, source.shape, pooling);
  } else if (node.inputs.size() == 2) {
    job.places = operand(Slot::places, node.inputs[1]);
  }
  emit(pool::recipe_for(job, emitter.traits()),
       {buffers, product(source.shape, 0, pooling.first_axis), product(source.shape).factor,
        pool::fill_bits(job, op.fill)},
       epilogue, emitter);
}

void lower(const ops::Unpool& op, const Node& node, const Emitter& emitter) {
  const TensorType source = emitter.type_of(node.inputs[0]);
  const Extent pooled = product(emitter.type_of(node.inputs[1]).shape);
  const Extent unpooled = product(op.fetches ? source.shape : op.shape);
  const pool::Scatter job{op.fetches ? ScatterPass::fetch : ScatterPass::assign,
                          {op.fetches ? Slot::target : Slot::source, source.type},
                          {Slot::places, DataType::int64},
                          {op.fetches ? Slot::source : Slot::target, source.type},
                          pooled.factor,
                          unpooled.factor};
  emit(pool::recipe_for(job, emitter.traits()),
       {{node.inputs[0], node.outputs[0], node.inputs[1]}, Extent(1, pooled.symbol), unpooled.factor}, Epilogue(node),
       emitter);
}

}  // namespace neurtran::gpu
