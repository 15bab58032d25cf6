#include "cpu/indexing.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "cpu/sort.hpp"
#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {
namespace {

static_assert(ops::Concatenate::max_parts < max_operands);

/// The extents of a gather or a scatter. `whole` is the type of the array that the indices point into.
struct IndexingExtents {
  template <class Op>
  IndexingExtents(const TensorType& whole, const Op& op, const TensorType& indices)
      : type(whole.type),
        outer(product(whole.shape, 0, op.axis)),
        extent(whole.shape[op.axis]),
        count(op.is_batched ? indices.shape[op.axis] : product(indices.shape)),
        middle(op.is_batched ? product(indices.shape, op.axis + 1) : 1),
        inner(product(whole.shape, op.is_batched ? indices.shape.size() : op.axis + 1)),
        pitch(inner),
        is_batched(op.is_batched) {}

  void run(decltype(gather)* kernel, const void* source, const void* indices, void* target, const Call& call,
           Share share) const {
    const Indexing job{type,
                       source,
                       static_cast<const std::int64_t*>(indices),
                       target,
                       outer.at(call.symbols),
                       extent.at(call.symbols),
                       count.at(call.symbols),
                       middle.at(call.symbols),
                       inner.at(call.symbols),
                       pitch.at(call.symbols),
                       is_batched};
    if (const std::optional<std::int64_t> wrong = kernel(job, share)) call.fault.report(*wrong, job.extent);
  }

  DataType type;
  Extent outer;
  Extent extent;
  Extent count;
  Extent middle;
  Extent inner;
  Extent pitch;
  bool is_batched;
};

/// The node that computes `value`, if that is an `Op` and nothing else needs the value.
template <class Op>
const Node* sole_source(ValueId value, const Lowering& lowering) {
  const Node* const node = lowering.producer_of(value);
  return node != nullptr && operator_of<Op>(*node) != nullptr && lowering.use_count(value) == 1 ? node : nullptr;
}

void emit_indexing(decltype(gather)* kernel, const IndexingExtents& extents, const std::vector<ValueId>& reads,
                   std::int64_t skipped_bytes, const Node& node, Lowering& lowering) {
  const auto run = [=](const Call& call) {
    extents.run(kernel, advance(call.operands[0], skipped_bytes, 1), call.operands[1], call.operands[2], call,
                call.share);
  };
  lowering.emit({run, extents.outer * extents.count * extents.middle * extents.inner, 2}, reads, node.outputs);
}

/// Entries that are a slice of wider rows, as in the derivative of a concatenation, are read where they lie.
void emit_scatter(decltype(gather)* kernel, const ops::Scatter& op, const Node& node, Lowering& lowering) {
  IndexingExtents extents(lowering.type_of(node.outputs[0]), op, lowering.type_of(node.inputs[1]));
  if (const Node* const source = sole_source<ops::Slice>(node.inputs[0], lowering)) {
    const ops::Slice& slice = *operator_of<ops::Slice>(*source);
    const Shape wide = lowering.type_of(source->inputs[0]).shape;
    const Extent entry = product(wide, slice.axis + 1);
    if (entry.is_fixed() && entry * slice.range.fixed().size() == extents.inner) {
      extents.pitch = product(wide, slice.axis);
      return emit_indexing(kernel, extents, {source->inputs[0], node.inputs[1]},
                           slice.range.fixed().begin * entry.factor * size_of(extents.type), node, lowering);
    }
  }
  emit_indexing(kernel, extents, node.inputs, 0, node, lowering);
}

/// A part of a concatenation. If it is gathered, its operand is the whole array, and the indices follow that.
struct ConcatenatedPart {
  Range place;
  std::optional<IndexingExtents> gathered;
};

/// A gather whose rows are those of a part, as for the two ends of a graph's edges, writes straight into the result.
std::vector<ConcatenatedPart> parts_of(const ops::Concatenate& op, const Node& node, const Lowering& lowering,
                                       std::vector<ValueId>& reads) {
  std::vector<ConcatenatedPart> parts;
  for (const ValueId input : node.inputs) {
    ConcatenatedPart part{op.places[parts.size()].fixed(), {}};
    const Node* const source = sole_source<ops::Gather>(input, lowering);
    if (source != nullptr && !part.place.empty() && 2 * node.inputs.size() < max_operands) {
      IndexingExtents extents(lowering.type_of(source->inputs[0]), *operator_of<ops::Gather>(*source),
                              lowering.type_of(source->inputs[1]));
      extents.pitch = product(lowering.type_of(node.outputs[0]).shape, op.axis);
      if (extents.inner == product(lowering.type_of(input).shape, op.axis)) part.gathered = extents;
    }
    if (part.gathered) reads.insert(reads.end(), source->inputs.begin(), source->inputs.end());
    if (!part.gathered) reads.push_back(input);
    parts.push_back(part);
  }
  return parts;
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
  std::vector<ValueId> reads;
  const std::vector<ConcatenatedPart> parts = parts_of(op, node, lowering, reads);
  const auto run = [=, extent = op.extent.fixed(), size = size_of(output.type),
                    count = reads.size()](const Call& call) {
    const std::int64_t entry = inner.at(call.symbols) * size;
    const std::int64_t rows = outer.at(call.symbols);
    const auto target = [&](Range place) { return advance(call.operands[count], place.begin, entry); };
    const auto write = [&](const void* from, Range place, Share share) {
      if (!place.empty())
        copy_rows({rows, place.size() * entry, place.size() * entry, extent * entry}, from, target(place), share);
    };
    // All the parts fill a band of rows while that is in the cache.
    constexpr std::int64_t band_bytes = 64 << 10;
    const std::int64_t bands =
        std::max<std::int64_t>(1, std::min(rows * extent * entry / band_bytes, rows / 4) / call.share.count);
    for (std::int64_t band = 0; band < bands; ++band) {
      const Share share = call.share.divided(band, bands);
      std::int64_t done = 0;
      for (void* const* operand = call.operands; const auto& [place, gathered] : parts) {
        write(nullptr, {std::exchange(done, place.end), place.begin}, share);
        gathered ? gathered->run(gather, operand[0], operand[1], target(place), call, share)
                 : write(operand[0], place, share);
        operand += gathered ? 2 : 1;
      }
      write(nullptr, {done, extent}, share);
    }
  };
  lowering.emit({run, product(output.shape)}, reads, node.outputs);
}

void lower(const ops::Gather& op, const Node& node, Lowering& lowering) {
  emit_indexing(gather, {lowering.type_of(node.inputs[0]), op, lowering.type_of(node.inputs[1])}, node.inputs, 0, node,
                lowering);
}

void lower(const ops::ScatterAdd& op, const Node& node, Lowering& lowering) {
  emit_scatter(scatter_add, op, node, lowering);
}

void lower(const ops::ScatterMax& op, const Node& node, Lowering& lowering) {
  emit_scatter(scatter_max, op, node, lowering);
}

void lower(const ops::ArgSort& op, const Node& node, Lowering& lowering) {
  const TensorType input = lowering.type_of(node.inputs[0]);
  const Extent outer = product(input.shape, 0, op.axis);
  const Extent inner = product(input.shape, op.axis + 1);
  const std::int64_t extent = input.shape[op.axis].fixed();
  const std::int64_t count = op.count.fixed();
  const auto run = [=, type = input.type, is_descending = op.is_descending](const Call& call) {
    argsort({type, call.operands[0], static_cast<std::int64_t*>(call.operands[1]), outer.at(call.symbols), extent,
             count, inner.at(call.symbols), is_descending},
            call.share, call.scratch);
  };
  const double cost = 4 + 16 * std::log2(static_cast<double>(count));
  lowering.emit({run, product(input.shape), cost, sorting_scratch_bytes(extent, count)}, node.inputs, node.outputs);
}

}  // namespace neurtran::cpu
