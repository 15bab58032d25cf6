#include "cpu/indexing.hpp"

#include <vector>
#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {
namespace {

static_assert(ops::Concatenate::max_parts < max_operands);

/// `whole` is the type of the array that the indices point into.
void emit_indexing(decltype(gather)* kernel, const TensorType& whole, std::size_t axis, const Node& node,
                   Lowering& lowering) {
  const Extent outer = product(whole.shape, 0, axis);
  const Extent extent = whole.shape[axis];
  const Extent count = product(lowering.type_of(node.inputs[1]).shape);
  const Extent inner = product(whole.shape, axis + 1);
  const auto run = [=, type = whole.type](const Call& call) {
    const Indexing job{type,
                       call.operands[0],
                       static_cast<const std::int64_t*>(call.operands[1]),
                       call.operands[2],
                       outer.at(call.symbols),
                       extent.at(call.symbols),
                       count.at(call.symbols),
                       inner.at(call.symbols)};
    if (const std::optional<std::int64_t> wrong = kernel(job, call.share)) call.fault.report(*wrong, job.extent);
  };
  lowering.emit({run, outer * count * inner, 2}, node.inputs, node.outputs);
}

}  // namespace

void lower(const ops::Slice& op, const Node& node, Lowering& lowering) {
  const TensorType input = lowering.type_of(node.inputs[0]);
  const Extent outer = product(input.shape, 0, op.axis);
  const Extent inner = product(input.shape, op.axis + 1);
  const auto run = [=, range = op.range.fixed(), extent = input.shape[op.axis].fixed(),
                    size = size_of(input.type)](const Call& call) {
    const std::int64_t entry = inner.at(call.symbols) * size;
    copy_rows({outer.at(call.symbols), range.size() * entry, extent * entry, range.size() * entry},
              advance(call.operands[0], range.begin, entry), call.operands[1], call.share);
  };
  lowering.emit({run, product(lowering.type_of(node.outputs[0]).shape)}, node.inputs, node.outputs);
}

void lower(const ops::Concatenate& op, const Node& node, Lowering& lowering) {
  const TensorType output = lowering.type_of(node.outputs[0]);
  const Extent outer = product(output.shape, 0, op.axis);
  const Extent inner = product(output.shape, op.axis + 1);
  std::vector<Range> places;
  for (const ops::Interval& place : op.places) places.push_back(place.fixed());
  const auto run = [=, extent = op.extent.fixed(), size = size_of(output.type)](const Call& call) {
    const std::int64_t entry = inner.at(call.symbols) * size;
    const auto write = [&](const void* from, Range place) {
      if (place.empty()) return;
      copy_rows({outer.at(call.symbols), place.size() * entry, place.size() * entry, extent * entry}, from,
                advance(call.operands[places.size()], place.begin, entry), call.share);
    };
    std::int64_t done = 0;
    for (std::size_t i = 0; i < places.size(); done = places[i++].end) {
      write(nullptr, {done, places[i].begin});
      write(call.operands[i], places[i]);
    }
    write(nullptr, {done, extent});
  };
  lowering.emit({run, product(output.shape)}, node.inputs, node.outputs);
}

void lower(const ops::Gather& op, const Node& node, Lowering& lowering) {
  emit_indexing(gather, lowering.type_of(node.inputs[0]), op.axis, node, lowering);
}

void lower(const ops::ScatterAdd& op, const Node& node, Lowering& lowering) {
  emit_indexing(scatter_add, lowering.type_of(node.outputs[0]), op.axis, node, lowering);
}

void lower(const ops::ScatterMax& op, const Node& node, Lowering& lowering) {
  emit_indexing(scatter_max, lowering.type_of(node.outputs[0]), op.axis, node, lowering);
}

}  // namespace neurtran::cpu
