#include "nn/layers/attention.hpp"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "control/composite.hpp"
#include "nn/layers/array_functions.hpp"
#include "nn/layers/repeats.hpp"
#include "ops/elementwise.hpp"
#include "ops/matmul.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"

namespace neurtran {
namespace {

bool is_made_by(Function function, Value x) {
  const auto* const op = made_by<ops::Elementwise>(x);
  return op != nullptr && op->function == function;
}

/// The queries and the keys, if `scores` is their product, perhaps times or over one number.
std::optional<Attention> factors_of(Value scores) {
  if (made_by<ops::Matmul>(scores) != nullptr) return Attention{scores.operand(0), transposed(scores.operand(1)), {}};
  const bool divides = is_made_by(Function::divide, scores);
  if (!divides && !is_made_by(Function::multiply, scores)) return std::nullopt;
  for (std::size_t side = 0; side < (divides ? 1U : 2U); ++side) {
    const Value scale = ops::repetition_of(scores.operand(1 - side)).source;
    if (product(scale.shape()) != 1 || made_by<ops::Matmul>(scores.operand(side)) == nullptr) continue;
    std::optional<Attention> found = factors_of(scores.operand(side));
    if (found) found->queries = divides ? found->queries / scale : found->queries * scale;
    return found;
  }
  return std::nullopt;
}

}  // namespace

Value Attention::defined() const {
  Value scores = ops::matmul(queries, transposed(keys));
  if (mask) scores = scores + mask;
  const std::size_t last = scores.rank() - 1;
  if (is_causal) {
    const auto times = [&](std::size_t axis) {
      return along(ops::iota(scores.builder(), scores.shape()[axis]), scores, axis);
    };
    const Value never = ops::constant(scores.builder(), scores.type(), -std::numeric_limits<double>::infinity());
    scores = ops::select(ops::apply(Function::less_equal, times(last), times(last - 1)), scores, never);
  }
  return ops::matmul(ops::softmax(scores, last), values);
}

// The composite takes the mask with the queries last, and with all the axes of the scores.
Value Attention::fused() const {
  const std::size_t rows = queries.rank() - 2;
  const Shape batch = axes_of(queries.shape(), 0, rows);
  for (const Value x : {queries, keys, values}) {
    if (!product(x.shape(), rows).is_fixed() || product(x.shape()).is_empty()) return defined();
  }
  const Shape scores = join(batch, {queries.shape()[rows], keys.shape()[rows]});
  const Value turned = mask ? transposed(without_repeats(ops::broadcast_to(mask, scores))) : Value();
  const auto define = [&](const Values& x) {
    return Values{Attention{x[0], x[1], x[2], x[3] ? transposed(x[3]) : Value(), is_causal}.defined()};
  };
  return ops::composite({"Attention", {{"is_causal", std::int64_t{is_causal ? 1 : 0}}}},
                        {queries, keys, values, turned}, define, join(batch, {2, queries.shape()[rows]}))[0];
}

Value matmul_or_attention(Value weights, Value values) {
  const Value plain = ops::matmul(weights, values);
  const auto* const softmax = made_by<ops::Softmax>(weights);
  if (softmax == nullptr || softmax->logarithm || softmax->axis + 1 != weights.rank()) return plain;
  const Value scores = weights.operand();
  std::optional<Attention> found = factors_of(scores);
  for (std::size_t side = 0; side < 2 && !found && is_made_by(Function::add, scores); ++side) {
    found = factors_of(scores.operand(side));
    if (found) found->mask = scores.operand(1 - side);
  }
  if (!found) return plain;
  found->values = values;
  return found->fused();
}

}  // namespace neurtran
