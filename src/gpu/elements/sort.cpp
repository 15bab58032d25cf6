// A sort merges runs, in a launch for each length. An arg-max is a tournament, with a launch for each round.
#include "gpu/elements/sort.hpp"

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "gpu/elements/loops.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {
namespace {

constexpr std::int64_t merged_at_once = 8;

// Merges each WAYS sorted runs into one, stably: a key's place is the number of keys that belong before it. The
// searches in all the runs advance together, so their loads overlap.
constexpr std::string_view merging = R"(
const i64 item = GROUP * GROUP_SIZE + THREAD;
if (item >= total) return;
const i64 at = item % count, line = item - at;
const i64 key = keys[item], first = at & -(WAYS * length);
i64 before[WAYS];
for (int way = 0; way < WAYS; ++way) before[way] = 0;
for (i64 stride = length; stride > 0; stride /= 2) {
  #pragma unroll
  for (int way = 0; way < WAYS; ++way) {
    const i64 other = first + way * length + before[way] + stride - 1;
    const int exists = before[way] + stride <= length && other < count;
    const i64 other_key = keys[line + (exists ? other : at)];
    if (exists && (other_key < key || (other_key == key && other < at))) before[way] += stride;
  }
}
i64 place = line + first;
for (int way = 0; way < WAYS; ++way) place += before[way];
merged_keys[place] = key;
merged_entries[place] = length == 1 ? at : entries[item];
)";

// Both zeros have one key, and all NaNs have the largest.
constexpr std::string_view real_key_function = R"(
FUNCTION i64 ordered(u64 bits) {
  const i64 size = (i64)(bits & (SIGN_BIT - 1));
  return size > INFINITE_BITS ? INFINITE_BITS + 1 : bits >= SIGN_BIT ? -size : size;
}
)";

// The candidates of one thread lie WINNERS apart, so that neighbouring threads read neighbours.
constexpr std::string_view tournament = R"(
const i64 item = GROUP * GROUP_SIZE + THREAD;
if (item >= ITEMS) return;
const i64 column = item % INNER, plane = item / INNER / WINNERS;
i64 best = -1, best_key = 0;
for (i64 j = item / INNER % WINNERS; j < CANDIDATES; j += WINNERS) {
  const i64 position = POSITION, key = KEY(in[(plane * EXTENT + position) * INNER + column]);
  if (best < 0 || key < best_key || (key == best_key && position < best)) best = position, best_key = key;
}
out[item] = best;
)";

/// The array `[outer, extent, inner]` that a sort reads.
struct SortedArray {
  /// Adds it as `in`, and the macro `KEY(x)`, by which its entries ascend.
  void add_to(KernelWriter& step) const {
    step.read("in", buffer, KernelWriter::stored);
    step.source.define("EXTENT", extent);
    step.source.define("INNER", "(", inner, ")");
    const bool is_single = type == DataType::float32;
    if (is_real(type)) {
      step.source.define("SIGN_BIT", "((u64)1 << ", is_single ? 31 : 63, ")");
      step.source.define("INFINITE_BITS", is_single ? "((i64)0xff << 23)" : "((i64)0x7ff << 52)");
      step.source.head += real_key_function;
    }
    step.source.define("KEY(x)", is_descending ? "~" : "",
                       is_single       ? "ordered(bits_of_f32(x))"
                       : is_real(type) ? "ordered((u64)(x))"
                                       : "(x)");
  }

  ValueId buffer;
  DataType type;
  Extent outer;
  std::int64_t extent;
  Extent inner;
  bool is_descending;
};

void emit_tournament(const SortedArray& array, ValueId output, const Emitter& emitter) {
  constexpr std::int64_t rivals = 32;
  std::optional<ValueId> earlier;
  for (std::int64_t candidates = array.extent; earlier != output;) {
    const std::int64_t winners = ceil_divide(candidates, rivals);
    const Extent items = array.outer * winners * array.inner;
    KernelWriter step(emitter);
    array.add_to(step);
    if (earlier) step.read("earlier", *earlier);
    step.source.define("POSITION", earlier ? "earlier[(plane * CANDIDATES + j) * INNER + column]" : "j");
    step.source.define("CANDIDATES", std::exchange(candidates, winners));
    step.source.define("WINNERS", winners);
    step.source.define("ITEMS", items);
    step.write("out", earlier.emplace(winners == 1 ? output : emitter.lowering.temporary({DataType::int64, {items}})));
    step.source.group_size = group_size_for(emitter.traits());
    step.source.body = tournament;
    step.emit(items);
  }
}

}  // namespace

void emit_sort(ValueId keys, Extent count, ValueId sorted, ValueId entries, const Emitter& emitter) {
  Source source;
  source.group_size = group_size_for(emitter.traits());
  for (const char* const name : {"keys", "entries", "merged_keys", "merged_entries"})
    source.buffers.push_back({name, DataType::int64, source.buffers.size() >= 2});
  source.numbers = {"total", "count", "length"};
  source.define("WAYS", merged_at_once);
  source.body = merging;
  const TensorType type = emitter.type_of(keys);
  const auto run = [program = std::make_shared<const Program>(emitter.context, source), size = product(type.shape),
                    count, group_size = source.group_size](const Call& call) {
    const std::int64_t total = size.at(call.symbols);
    const std::int64_t line = count.at(call.symbols);
    std::int64_t passes = 1;
    for (std::int64_t length = merged_at_once; length < line; length *= merged_at_once) ++passes;
    std::array<void*, 4> addresses{nullptr, nullptr, call.operands[0], call.operands[0]};
    for (std::int64_t length = 1; passes-- > 0; length *= merged_at_once) {
      void* const* const merged = call.operands + 1 + passes % 2 * 2;
      addresses = {addresses[2], addresses[3], merged[0], merged[1]};
      program->launch(ceil_divide(total, group_size), addresses, std::array{total, line, length});
    }
  };
  Lowering& lowering = emitter.lowering;
  lowering.emit({run}, {keys}, {sorted, entries, lowering.temporary(type), lowering.temporary(type)});
}

void lower(const ops::ArgSort& op, const Node& node, const Emitter& emitter) {
  const auto [type, shape] = emitter.type_of(node.inputs[0]);
  const SortedArray array{
      node.inputs[0],  type, product(shape, 0, op.axis), shape[op.axis].fixed(), product(shape, op.axis + 1),
      op.is_descending};
  const std::int64_t count = op.count.fixed();
  if (count == 1) return emit_tournament(array, node.outputs[0], emitter);
  const TensorType list{DataType::int64, {product(shape)}};
  const ValueId keys = emitter.lowering.temporary(list);
  const ValueId entries = emitter.lowering.temporary(list);

  KernelWriter reading(emitter);
  array.add_to(reading);
  reading.write("out", keys);
  emit_elements(reading, emitter, product(shape), DataType::int64,
                std::array{cat("KEY(in[(at / EXTENT / INNER * EXTENT + at % EXTENT) * INNER + at / EXTENT % INNER])")},
                "x0[k]");
  emit_sort(keys, array.extent, emitter.lowering.temporary(list), entries, emitter);

  KernelWriter writing(emitter);
  writing.read("entries", entries);
  writing.write("out", node.outputs[0]);
  writing.count_to(product(shape));
  writing.source.define("INNER", as_usize(array.inner));
  emit_elements(writing, emitter, array.outer * count * array.inner, DataType::int64,
                std::array{cat("entries[(at / INNER / ", count, " * INNER + at % INNER) * ", array.extent,
                               " + at / INNER % ", count, "]")},
                "x0[k]");
}

}  // namespace neurtran::gpu
