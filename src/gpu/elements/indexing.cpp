// Between the whole array `[outer, extent, inner]` and the gathered one `[outer, count, inner]`. Indices that are known
// become tables when the plan is compiled. Others are checked by a kernel, and for a scatter then sorted.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "gpu/elements/loops.hpp"
#include "gpu/elements/sort.hpp"
#include "gpu/fusion.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {
namespace {

using Positions = std::vector<std::int64_t>;

// An index that names no position gives the extent.
constexpr std::string_view position_function = R"(
FUNCTION i64 position_of(i64 index, i64 extent, GLOBAL i64* fault) {
  if (index >= -extent && index < extent) return index < 0 ? index + extent : index;
  if (fault[1] < 0) fault[0] = index, fault[1] = extent;
  return extent;
}
)";

// The number of sorted keys below `position`.
constexpr std::string_view start_function = R"(
FUNCTION i64 start_of(i64 position, GLOBAL const i64* keys, i64 end) {
  i64 begin = 0;
  while (begin < end) {
    const i64 middle = (begin + end) / 2;
    if (keys[middle] < position) begin = middle + 1; else end = middle;
  }
  return begin;
}
)";

constexpr std::string_view adding_function = R"(
FUNCTION void add_up(REAL* totals, GLOBAL const REAL* column, usize inner, GLOBAL const i64* entries, GLOBAL const i64* start,
                     int width, int is_aligned) {
  const usize end = (usize)start[1];
  UNROLLED(k, width) totals[k] = 0;
  #pragma unroll 4
  for (usize j = (usize)start[0]; j < end; ++j) {
    REAL x[4];
    TAKE_RUN(x, column + (usize)entries[j] * inner, width, is_aligned);
    UNROLLED(k, width) totals[k] = !TAKES_MAX ? totals[k] + x[k] : j == (usize)start[0] || x[k] > totals[k] || x[k] != x[k] ? x[k] : totals[k];
  }
}
)";

/// Emits the epilogue's loop, for rows of `inner` elements. `giving` computes a run of its given values.
void emit_rows(KernelWriter& step, Extent inner, std::string_view giving, const Epilogue& epilogue,
               const Emitter& emitter) {
  const ElementLoop loop = epilogue.loop(emitter);
  loop.add_to(step, emitter);
  step.count_to(loop.size);
  step.source.define("INNER", as_usize(inner));
  const std::int64_t share = add_loop_body(step.source, loop.type, loop.size, inner, emitter.traits(), giving);
  step.emit([=, size = loop.size](const SymbolValues& symbols) { return ceil_divide(size.at(symbols), share); });
}

/// The positions that `indices` name, if they are known now and all name one.
std::optional<Positions> known_positions(ValueId indices, Extent length, const Lowering& lowering) {
  if (!length.is_fixed()) return {};
  const std::int64_t extent = length.factor;
  const Node* const origin = origin_of(indices, lowering);
  Positions positions;
  if (const auto* constant = operator_of<ops::Constant>(origin)) {
    positions = {Size(constant->value).fixed()};
  } else if (const auto* literal = operator_of<ops::Literal>(origin)) {
    const auto* const first = static_cast<const std::int64_t*>(literal->array->data());
    positions.assign(first, first + literal->array->view().size());
  } else {
    return {};
  }
  for (std::int64_t& position : positions) {
    if (!Range{-extent, extent}.contains(position)) return {};
    if (position < 0) position += extent;
  }
  return positions;
}

void add_indices(KernelWriter& step, ValueId indices, Extent extent) {
  step.read("indices", indices, KernelWriter::stored);
  step.may_fault();
  step.source.define("EXTENT", extent);
  step.source.head += position_function;
}

/// Each of the batched `indices` moves one row. The macro gives the row of the whole array, for the number of an index
/// and the position that it names.
void define_whole_row(KernelWriter& step, const Shape& indices, std::size_t axis, Extent extent) {
  step.source.define("MIDDLE", as_usize(product(indices, axis + 1)));
  step.source.define("WHOLE_ROW(row, position)", "(((row) / MIDDLE / ", as_usize(indices[axis]), " * ",
                     as_usize(extent), " + (usize)(position)) * MIDDLE + (row) % MIDDLE)");
}

/// Adds `entries`, the numbers of the indices in the order of their positions, and in `starts` where each position
/// starts and ends there. The positions of batched indices are the rows of the whole array, of which it has `extent`.
void add_entries(KernelWriter& step, const ops::Scatter& op, ValueId indices, Extent extent, const Emitter& emitter) {
  Lowering& lowering = emitter.lowering;
  if (const std::optional<Positions> positions = known_positions(indices, extent, lowering);
      positions && !op.is_batched) {
    Positions entries(positions->size());
    std::iota(entries.begin(), entries.end(), 0);
    std::ranges::stable_sort(entries, {},
                             [&](std::int64_t entry) { return (*positions)[static_cast<std::size_t>(entry)]; });
    Positions starts(2 * static_cast<std::size_t>(extent.factor));
    for (const std::int64_t position : *positions) ++starts[2 * static_cast<std::size_t>(position) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    step.add_table("entries", entries);
    return step.add_table("starts", starts);
  }
  const Extent count = product(emitter.type_of(indices).shape);
  const auto list = [&](Extent size) { return lowering.temporary({DataType::int64, {size}}); };
  const ValueId keys = list(count);
  const ValueId sorted = list(count);
  const ValueId entries = list(count);
  const ValueId starts = list(extent * 2);

  KernelWriter checking(emitter);
  add_indices(checking, indices, op.extent);
  checking.write("out", keys);
  std::string key = "position_of(x0[k], EXTENT, fault)";
  if (op.is_batched) {
    define_whole_row(checking, emitter.type_of(indices).shape, op.axis, op.extent);
    checking.count_to(extent);
    key = cat(key, " < EXTENT ? (i64)WHOLE_ROW(at, ", key, ") : ", extent);
  }
  emit_elements(checking, emitter, count, DataType::int64, std::array{cat("indices[at]")}, key);
  emit_sort(keys, count, sorted, entries, emitter);

  KernelWriter searching(emitter);
  searching.read("keys", sorted);
  searching.write("out", starts);
  searching.source.group_size = group_size_for(emitter.traits());
  searching.source.head = start_function;
  searching.source.body = cat("const i64 at = GROUP * GROUP_SIZE + THREAD;\nif (at < ", extent * 2,
                              ") out[at] = start_of((at + 1) / 2, keys, ", count, ");");
  searching.emit(extent * 2);
  step.read("entries", entries);
  step.read("starts", starts);
}

void emit_scatter(const ops::Scatter& op, bool takes_max, const Node& node, const Epilogue& epilogue,
                  const Emitter& emitter) {
  const TensorType whole = emitter.type_of(node.outputs[0]);
  const Shape indices = emitter.type_of(node.inputs[1]).shape;
  const std::size_t first_inner = op.is_batched ? indices.size() : op.axis + 1;
  const Extent extent = product(whole.shape, op.is_batched ? 0 : op.axis, first_inner);
  const Extent count = product(indices);
  KernelWriter step(emitter);
  step.read("in", node.inputs[0], KernelWriter::probed);
  add_entries(step, op, node.inputs[1], extent, emitter);
  step.count_to(product(emitter.type_of(node.inputs[0]).shape));
  step.source.define("REAL", whole.type);
  step.source.define("TAKES_MAX", takes_max);
  step.source.define("TAKE_RUN", "take_", whole.type);
  add_run_moves(step.source, whole.type);
  step.source.head += adding_function;
  emit_rows(step, product(whole.shape, first_inner),
            cat("add_up($X, in + (at / INNER / ", as_usize(extent), " * ", as_usize(count),
                " * INNER + at % INNER), INNER, entries, starts + at / INNER % ", as_usize(extent),
                " * 2, WIDTH, in_IS_ALIGNED);"),
            epilogue, emitter);
}

}  // namespace

void lower(const ops::Gather& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter) {
  const TensorType whole = emitter.type_of(node.inputs[0]);
  const Extent extent = whole.shape[op.axis];
  KernelWriter step(emitter);
  step.read("in", node.inputs[0], KernelWriter::probed);
  step.count_to(product(whole.shape));
  add_run_moves(step.source, whole.type);
  const Shape indices = emitter.type_of(node.inputs[1]).shape;
  step.source.define("COUNT", as_usize(product(indices)));
  op.is_batched ? define_whole_row(step, indices, op.axis, extent)
                : define_whole_row(step, {product(indices)}, 0, extent);
  step.source.define("FETCH(x, position)", "take_", whole.type,
                     "(x, in + (WHOLE_ROW(at / INNER, position) * INNER + at % INNER), WIDTH, in_IS_ALIGNED)");
  std::string giving = "FETCH($X, positions[at / INNER % COUNT]);";
  if (const std::optional<Positions> positions = known_positions(node.inputs[1], extent, emitter.lowering)) {
    step.add_table("positions", *positions);
  } else {
    add_indices(step, node.inputs[1], extent);
    giving =
        "UNROLLED(k, WIDTH) $X[k] = 0;\nconst i64 position = position_of(indices[at / INNER % COUNT], EXTENT, fault);\n"
        "if (position < EXTENT) FETCH($X, position);";
  }
  emit_rows(step, product(whole.shape, op.is_batched ? indices.size() : op.axis + 1), giving, epilogue, emitter);
}

void lower(const ops::ScatterAdd& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter) {
  emit_scatter(op, false, node, epilogue, emitter);
}

void lower(const ops::ScatterMax& op, const Node& node, const Epilogue& epilogue, const Emitter& emitter) {
  emit_scatter(op, true, node, epilogue, emitter);
}

}  // namespace neurtran::gpu
