// The composites for which the CPU has kernels.
#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "base/data_type.hpp"
#include "cpu/attention.hpp"
#include "cpu/normalization.hpp"
#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {
namespace {

using Pass = ops::Composite::Pass;

/// The arrays of a composite or of its derivative, which has up to four operands, by their roles.
class CompositeArrays {
 public:
  enum Role : std::uint8_t { operand = 0, result = 4, notes = 5, d_operand = 6, d_result = 10, role_count = 11 };

  CompositeArrays(const ops::Composite& op, const Node& node) : reads_(node.inputs), writes_(node.outputs) {
    places_.fill(absent);
    std::size_t next = 0;
    const std::size_t operands = op.pass == Pass::value ? reads_.size() : op.is_varied.size();
    for (std::size_t i = 0; i < operands; ++i) places_[operand + i] = next++;
    places_[result] = next++;
    places_[notes] = next++;
    if (op.pass == Pass::adjoint) places_[d_result] = next++;
    for (std::size_t i = 0; i < op.is_varied.size(); ++i) places_[d_operand + i] = op.is_varied[i] ? next++ : absent;
    if (op.pass == Pass::tangent) places_[d_result] = next;
  }

  /// The start of row `row` of an array, or null if there is no such array.
  [[nodiscard]] void* at(const Call& call, std::size_t role, std::int64_t row = 0, std::int64_t row_bytes = 0) const {
    return places_[role] == absent ? nullptr : advance(call.operands[places_[role]], row, row_bytes);
  }

  /// Has the kernel write a cotangent as partial sums of the shape `[outer, parts, inner]`, which are then added up.
  void write_in_parts(std::size_t role, Extent outer, std::int64_t parts, std::int64_t inner, Lowering& lowering) {
    if (places_[role] == absent || parts == 1) return;
    ValueId& written = writes_[places_[role] - reads_.size()];
    const ValueId partial = lowering.temporary({lowering.type_of(written).type, {outer, parts, inner}});
    sums_.push_back({partial, outer, parts, inner, std::exchange(written, partial)});
  }

  void emit(Kernel kernel, Lowering& lowering) const {
    lowering.emit(std::move(kernel), reads_, writes_);
    for (const PartialSums& sum : sums_) emit_sum(sum.parts, sum.outer, sum.count, sum.inner, sum.total, lowering);
  }

 private:
  static constexpr std::size_t absent = std::numeric_limits<std::size_t>::max();

  struct PartialSums {
    ValueId parts;
    Extent outer;
    std::int64_t count;
    std::int64_t inner;
    ValueId total;
  };

  std::vector<ValueId> reads_;
  std::vector<ValueId> writes_;
  std::array<std::size_t, role_count> places_;
  std::vector<PartialSums> sums_;
};

using enum CompositeArrays::Role;

void lower_normalization(const ops::Composite& op, const Node& node, Lowering& lowering) {
  const TensorType input = lowering.type_of(node.inputs[0]);
  const std::size_t axis = input.shape.size() - lowering.type_of(node.inputs[1]).shape.size();
  const Extent rows = product(input.shape, 0, axis);
  const std::int64_t count = product(input.shape, axis).fixed();
  const std::int64_t row_bytes = count * size_of(input.type);
  constexpr std::int64_t parts = 16;
  CompositeArrays arrays(op, node);
  for (const std::size_t weight : {1U, 2U}) arrays.write_in_parts(d_operand + weight, 1, parts, count, lowering);
  const auto run = [=, epsilon = std::get<double>(op.meaning.attributes.at("epsilon")),
                    centers = op.meaning.op_type == "LayerNormalization", is_adjoint = op.pass == Pass::adjoint,
                    kernel = normalization_kernel(input.type)](const Call& call) {
    const NormalizedRows given{arrays.at(call, operand),
                               arrays.at(call, operand + 1),
                               arrays.at(call, operand + 2),
                               arrays.at(call, result),
                               arrays.at(call, notes),
                               count,
                               epsilon,
                               centers};
    if (!is_adjoint) return kernel.value(given, call.share.of(rows.at(call.symbols)));
    const Range mine = call.share.of(parts);
    for (std::int64_t part = mine.begin; part < mine.end; ++part) {
      kernel.adjoint(given,
                     {arrays.at(call, d_result), arrays.at(call, d_operand),
                      arrays.at(call, d_operand + 1, part, row_bytes), arrays.at(call, d_operand + 2, part, row_bytes)},
                     Share{part, parts}.of(rows.at(call.symbols)));
    }
  };
  arrays.emit({run, product(input.shape), op.pass == Pass::adjoint ? 8.0 : 4.0}, lowering);
}

/// Which of a mask's matrices serves a head. The mask has the extent 1 along the axes of `heads` that it lacks.
std::int64_t mask_of(std::int64_t head, const Shape& heads, const Shape& mask, const SymbolValues& symbols) {
  std::int64_t found = 0;
  std::int64_t step = 1;
  for (std::size_t axis = mask.empty() ? 0 : heads.size(); axis-- > 0; head /= heads[axis].at(symbols)) {
    found += head % heads[axis].at(symbols) % mask[axis].at(symbols) * step;
    step *= mask[axis].at(symbols);
  }
  return found;
}

void lower_attention(const ops::Composite& op, const Node& node, Lowering& lowering) {
  const auto shape_of_input = [&](std::size_t which) { return lowering.type_of(node.inputs[which]).shape; };
  const DataType type = lowering.type_of(node.inputs[0]).type;
  const std::size_t row_axis = shape_of_input(0).size() - 2;
  const Shape heads = axes_of(shape_of_input(0), 0, row_axis);
  const Shape mask = op.is_given[3] ? shape_of_input(3) : Shape{};
  const AttentionHead sizes{.query_count = shape_of_input(0)[row_axis].fixed(),
                            .key_count = shape_of_input(1)[row_axis].fixed(),
                            .depth = shape_of_input(0).back().fixed(),
                            .value_depth = shape_of_input(2).back().fixed(),
                            .mask_key_step = mask.empty() || mask[row_axis] == 1 ? 0 : mask.back().fixed(),
                            .mask_has_queries = !mask.empty() && mask.back() != 1,
                            .is_causal = std::get<std::int64_t>(op.meaning.attributes.at("is_causal")) != 0};
  std::array<std::int64_t, 4> bytes{};  // Of one matrix of each operand.
  for (std::size_t i = 0; i < (mask.empty() ? 3U : 4U); ++i)
    bytes[i] = product(shape_of_input(i), row_axis).fixed() * size_of(type);

  // A task is a part of the bands of one head. In the adjoint, each part has its own sums for the keys and the values.
  constexpr std::int64_t enough_tasks = 32;
  const bool is_adjoint = op.pass == Pass::adjoint;
  const std::int64_t query_band = query_band_for(size_of(type));
  const std::int64_t bands = ceil_divide(sizes.query_count, query_band);
  const std::int64_t parts =
      is_adjoint ? std::clamp<std::int64_t>(bands / 4, 1, ceil_divide(enough_tasks, product(heads).factor)) : bands;
  CompositeArrays arrays(op, node);
  for (std::size_t i = 1; i < 3 && is_adjoint; ++i)
    arrays.write_in_parts(d_operand + i, product(heads), parts, bytes[i] / size_of(type), lowering);

  const AttentionKernel kernel = attention_kernel(type);
  const auto run = [=, size = size_of(type), count = product(heads),
                    pass = is_adjoint               ? kernel.adjoint
                           : op.pass == Pass::value ? kernel.value
                                                    : kernel.tangent](const Call& call) {
    const Range mine = call.share.of(count.at(call.symbols) * parts);
    for (std::int64_t task = mine.begin; task < mine.end; ++task) {
      const std::int64_t index = task / parts;
      const std::int64_t result_bytes = sizes.query_count * sizes.value_depth * size;
      AttentionHead head = sizes;
      head.queries = arrays.at(call, operand, index, bytes[0]);
      head.keys = arrays.at(call, operand + 1, index, bytes[1]);
      head.values = arrays.at(call, operand + 2, index, bytes[2]);
      head.mask = arrays.at(call, operand + 3, mask_of(index, heads, mask, call.symbols), bytes[3]);
      head.result = arrays.at(call, result, index, result_bytes);
      head.notes = arrays.at(call, notes, index, 2 * sizes.query_count * size);
      head.d_queries = arrays.at(call, d_operand, index, bytes[0]);
      head.d_keys = arrays.at(call, d_operand + 1, is_adjoint ? task : index, bytes[1]);
      head.d_values = arrays.at(call, d_operand + 2, is_adjoint ? task : index, bytes[2]);
      head.d_result = arrays.at(call, d_result, index, result_bytes);
      if (is_adjoint && head.d_keys != nullptr) std::memset(head.d_keys, 0, static_cast<std::size_t>(bytes[1]));
      if (is_adjoint && head.d_values != nullptr) std::memset(head.d_values, 0, static_cast<std::size_t>(bytes[2]));
      // Early and late bands alternate, so that threads share a causal attention evenly.
      const std::int64_t part = task % parts % 2 == 0 ? task % parts / 2 : parts - 1 - task % parts / 2;
      for (std::int64_t first = part * query_band; first < sizes.query_count; first += parts * query_band)
        pass(kernel, head, {first, std::min(first + query_band, sizes.query_count)}, call.scratch);
    }
  };
  const double cost_of_score = 4 + static_cast<double>(sizes.depth + sizes.value_depth) / multiply_adds_per_unit;
  arrays.emit({run, product(heads) * sizes.query_count,
               static_cast<double>(sizes.key_count) * cost_of_score * (op.pass == Pass::value ? 1 : 2.5),
               attention_scratch_bytes(sizes, type)},
              lowering);
}

}  // namespace

bool has_kernel(const ops::Composite& op) {
  const Graph& definition = *op.body();
  if (product(definition.types[definition.inputs[0]].shape).is_empty()) return false;
  if (op.meaning.op_type == "Attention") return op.is_varied.size() < 4 || !op.is_varied[3];
  return (op.meaning.op_type == "LayerNormalization" || op.meaning.op_type == "RMSNormalization") &&
         op.pass != Pass::tangent;
}

void lower(const ops::Composite& op, const Node& node, Lowering& lowering) {
  if (op.meaning.op_type == "Attention") return lower_attention(op, node, lowering);
  lower_normalization(op, node, lowering);
}

}  // namespace neurtran::cpu
