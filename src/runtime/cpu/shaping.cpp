#include <algorithm>

#include "cpu/convert.hpp"
#include "cpu/integers.hpp"
#include "cpu/rearrange.hpp"
#include "cpu/reduce.hpp"
#include "runtime/cpu/chunked_sum.hpp"
#include "runtime/cpu/lowerings.hpp"
#include "transform/group_elements.hpp"

namespace neurtran::cpu {
namespace {

void copy_bytes(const void* from, void* to, Range bytes) {
  std::copy_n(static_cast<const std::byte*>(from) + bytes.begin, bytes.size(),
              static_cast<std::byte*>(to) + bytes.begin);
}

}  // namespace

void emit_copy(ValueId from, ValueId to, Lowering& lowering) {
  const TensorType type = lowering.type_of(from);
  const auto run = [bytes = product(type.shape) * size_of(type.type)](const Call& call) {
    copy_bytes(call.operands[0], call.operands[1], call.share.of(bytes.at(call.symbols), cache_line));
  };
  lowering.emit({run, product(type.shape)}, {from}, {to});
}

void lower(const ops::Literal& op, const Node& node, Lowering& lowering) {
  const ConstView values = op.array->view();
  const auto run = [array = op.array, bytes = values.size() * size_of(values.type())](const Call& call) {
    copy_bytes(array->view().data(), call.operands[0], call.share.of(bytes, cache_line));
  };
  lowering.emit({run, values.size()}, {}, node.outputs);
}

void lower(const ops::Constant& op, const Node& node, Lowering& lowering) {
  const auto run = [type = op.type, value = op.value](const Call& call) {
    copy({&value, DataType::float64, {}}, {call.operands[0], type, {}});
  };
  lowering.emit({run}, {}, node.outputs);
}

void lower(const ops::Cast& op, const Node& node, Lowering& lowering) {
  const TensorType input = lowering.type_of(node.inputs[0]);
  if (!is_real(input.type) || !is_real(op.type)) {
    const auto run = [from = input.type, to = op.type, size = product(input.shape)](const Call& call) {
      const Range mine = call.share.of(size.at(call.symbols), cache_line);
      const std::array extents{mine.size()};
      copy(ConstView(advance(call.operands[0], mine.begin, size_of(from)), from, extents),
           View(advance(call.operands[1], mine.begin, size_of(to)), to, extents));
    };
    return lowering.emit({run, product(input.shape)}, node.inputs, node.outputs);
  }
  const auto run = [=, to = op.type, size = product(input.shape),
                    floats = converter(DataType::float32, DataType::float64)](const Call& call) {
    const Range mine = call.share.of(size.at(call.symbols), cache_line);
    (to == DataType::float64 ? floats.load : floats.store)(advance(call.operands[0], mine.begin, size_of(input.type)),
                                                           {{}, {mine.size(), 1, 1}}, {},
                                                           advance(call.operands[1], mine.begin, size_of(to)));
  };
  lowering.emit({run, product(input.shape)}, node.inputs, node.outputs);
}

void emit_permute(ValueId from, const Shape& shape, const ops::AxisOrder& order, ValueId to, Lowering& lowering) {
  Shape source_steps;
  for (const std::size_t axis : order) source_steps.push_back(product(shape, axis + 1));
  const auto run = [=, rearrange = rearrange_kernel(lowering.type_of(from).type)](const Call& call) {
    std::array<Level, max_rank> levels;
    std::int64_t target_step = 1;
    for (std::size_t i = order.size(); i-- > 0;) {
      levels[i] = {shape[order[i]].at(call.symbols), source_steps[i].at(call.symbols), target_step};
      target_step *= levels[i].count;
    }
    rearrange({levels.data(), order.size()}, call.operands[0], call.operands[1], call.share);
  };
  lowering.emit({run, product(shape), 2}, {from}, {to});
}

void lower(const ops::Permute& op, const Node& node, Lowering& lowering) {
  emit_permute(node.inputs[0], lowering.type_of(node.inputs[0]).shape, op.order, node.outputs[0], lowering);
}

void lower(const ops::Broadcast& op, const Node& node, Lowering& lowering) {
  const TensorType input = lowering.type_of(node.inputs[0]);
  const Extent outer = product(input.shape, 0, op.first);
  const Extent repeats = product(op.added);
  const Extent inner = product(input.shape, op.first);
  const auto run = [=, rearrange = rearrange_kernel(input.type)](const Call& call) {
    const std::int64_t count = repeats.at(call.symbols);
    const std::int64_t size = inner.at(call.symbols);
    const std::array<Level, 3> levels{{{outer.at(call.symbols), size, count * size}, {count, 0, size}, {size, 1, 1}}};
    rearrange({levels.data(), size == 1 ? 2U : 3U}, call.operands[0], call.operands[1], call.share);
  };
  lowering.emit({run, outer * repeats * inner}, node.inputs, node.outputs);
}

void emit_sum(ValueId from, Extent outer, Extent count, Extent inner, ValueId to, Lowering& lowering) {
  const DataType type = lowering.type_of(from).type;
  const auto run = [=, reduce = is_index(type) ? sum_integers : reduce_kernel(type)](const Call& call) {
    reduce({call.operands[0], call.operands[1], outer.at(call.symbols), count.at(call.symbols), inner.at(call.symbols),
            1, nullptr, !inner.is_fixed()},
           call.share);
  };
  lowering.emit({run, outer * count * inner}, {from}, {to});
}

void lower(const ops::Sum& op, const Node& node, Lowering& lowering) {
  const TensorType input = lowering.type_of(node.inputs[0]);
  const Extent outer = product(input.shape, 0, op.first);
  const Extent count = product(input.shape, op.first, op.last);
  const Extent inner = product(input.shape, op.last);
  if (!inner.is_fixed() || inner.factor > widest_grouped_sum || is_index(input.type))
    return emit_sum(node.inputs[0], outer, count, inner, node.outputs[0], lowering);
  const ChunkedSum sum({outer, count, inner}, input.type);
  const auto run = [sum, size = size_of(input.type)](const Call& call) {
    sum.for_each_chunk(call, [&](const ChunkedSum::Chunk& chunk) {
      sum.add(chunk, advance(call.operands[0], chunk.elements.begin, size), call.operands[1]);
    });
  };
  const ValueId partial = sum.partial_sums(node.outputs[0], lowering);
  lowering.emit({run, product(input.shape)}, node.inputs, {partial});
  sum.finish(partial, node.outputs[0], lowering);
}

}  // namespace neurtran::cpu
