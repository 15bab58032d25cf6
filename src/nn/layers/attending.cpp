// ONNX's attention, and the rotation that gives its queries and keys their positions.
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "nn/build/layer_context.hpp"
#include "nn/layers/attention.hpp"
#include "nn/layers/operands.hpp"
#include "nn/layers/repeats.hpp"
#include "ops/matmul.hpp"
#include "ops/pooling.hpp"

namespace neurtran::layers {
namespace {

using ops::apply;

constexpr double no_attention = -std::numeric_limits<double>::infinity();

/// `x` as (samples, heads, tokens, features). It is so already, or it is (samples, tokens, features of all heads).
Value with_heads_apart(Value x, std::optional<std::int64_t> heads, std::string_view name) {
  if (x.rank() == 4) return x;
  if (x.rank() != 3) invalid("it needs arrays with 3 or 4 axes, but got the shape ", x.shape());
  const std::int64_t count = required(heads, name);
  if (count < 1) invalid(name, " must be at least 1, but is ", count);
  const Size features = floor_divide(x.shape()[2].size(), count);
  if (!may_be_equal(features * count, x.shape()[2].size()))
    invalid("the features of the shape ", x.shape(), " cannot form ", count, " heads");
  return ops::move_axis(ops::reshape(x, {x.shape()[0], x.shape()[1], count, features}), 2, 1);
}

/// The reverse, for a result with the rank of `like`.
Value with_heads_like(Value y, Value like) {
  if (like.rank() == 4) return y;
  return ops::reshape(ops::move_axis(y, 1, 2), {y.shape()[0], y.shape()[2], y.shape()[1] * y.shape()[3]});
}

/// Keys or values, with each head repeated for the heads of the queries that share it.
Value for_heads_of(Value queries, Value x) {
  const Size heads = x.shape()[1].size();
  const Size wanted = queries.shape()[1].size();
  const Shape shape = join(axes_of(queries.shape(), 0, 2), axes_of(x.shape(), 2));
  if (heads == wanted || heads == 1) return ops::broadcast_to(x, shape);
  if (heads == 0 || !may_be_equal(floor_divide(wanted, heads) * heads, wanted))
    invalid(text_of(wanted), " heads of queries cannot share ", text_of(heads), " heads of keys");
  const Value repeated = ops::broadcast(x, 2, {floor_divide(wanted, heads)});
  return ops::broadcast_to(ops::reshape(repeated, join({x.shape()[0]}, axes_of(shape, 1))), shape);
}

/// What is added to the scores, with four axes that broadcast to theirs. It is empty if nothing is.
Value bias_of_scores(const LayerContext& context, Size queries, Size keys, std::optional<Size> causal_offset) {
  Builder& builder = context.builder();
  Value bias;
  const auto add = [&](Value term) {
    term = with_unit_axes(term, 0, 4 - term.rank());
    bias = bias ? bias + term : term;
  };
  const auto allow = [&](Value truths) { add(ops::select(truths, context.number(0), context.number(no_attention))); };
  if (const Value mask = context.inputs[3]) {
    if (mask.rank() == 0 || mask.rank() > 4) invalid("its mask needs 1 to 4 axes, but has the shape ", mask.shape());
    if (context.element_kind_of(3) == ElementKind::truths) {
      allow(without_repeats(mask));
    } else {
      add(without_repeats(mask));
    }
    if (const Size given = mask.shape().back().size(); !may_be_equal(given, keys) && given != 1) {
      if ((given - keys).least() > 0) invalid("the mask ", mask.shape(), " has more than ", text_of(keys), " keys");
      bias = ops::broadcast_to(bias, join(axes_of(bias.shape(), 0, 3), {given}));
      bias = padded_axis(bias, 3, 0, keys - given, Edge::none, context.number(no_attention));
    }
  }
  if (context.inputs[6])
    allow(apply(Function::less, ops::iota(builder, keys), with_unit_axes(flattened(index_operand(context, 6)), 1, 3)));
  if (causal_offset) {
    const Value last = ops::iota(builder, queries) + scalar_of(builder, *causal_offset, DataType::int64);
    allow(apply(Function::less_equal, ops::iota(builder, keys), with_unit_axes(last, 1)));
  }
  return bias;
}

}  // namespace

Value ScaledAttention::build(LayerContext& context) const {
  const Value given = with_heads_apart(context.inputs[0], q_num_heads, "q_num_heads");
  Values cached;
  for (const std::size_t slot : {1U, 2U}) {
    const Value fresh = with_heads_apart(context.need(slot), kv_num_heads, "kv_num_heads");
    cached.push_back(context.inputs[slot + 3] ? ops::concatenate({context.inputs[slot + 3], fresh}, 2) : fresh);
    context.later_results.emplace_back(cached.back(), ElementKind::reals);
  }
  const Value keys = for_heads_of(given, cached[0]);
  const Value values = for_heads_of(given, cached[1]);
  const Value queries =
      scale ? *scale * given : given * (1 / apply(Function::sqrt, context.number(given.shape()[3].size())));
  const bool is_masked = context.inputs[3] || context.inputs[6];
  if (softcap > 0 && context.inputs[3] && context.element_kind_of(3) != ElementKind::truths)
    unsupported("runtimes disagree on whether a mask of reals is added before the softcap or after it");
  if (is_causal && context.inputs[6])
    unsupported("runtimes disagree on which keys a causal attention sees if it has nonpad_kv_seqlen");

  const Size past = context.inputs[4] ? context.inputs[4].shape()[2].size() : 0;
  const Size key_count = keys.shape()[2].size();
  Value bias =
      bias_of_scores(context, queries.shape()[2].size(), key_count, is_causal ? std::optional(past) : std::nullopt);
  const Value products = ops::matmul(queries, transposed(keys));
  const Value capped = softcap > 0 ? softcap * apply(Function::tanh, products / softcap) : products;
  const auto biased = [&](Value scores) { return bias ? scores + bias : scores; };
  const Values stages{products, biased(products), biased(capped)};

  // A query that may see no key gives zeros.
  Value sees_any;
  if (is_masked && key_count != 0) {
    sees_any = 1 - apply(Function::equal, ops::largest_along(bias, 3), context.number(no_attention));
    bias = apply(Function::gate, bias, sees_any);
  }
  const auto cleared = [&](Value y) { return sees_any ? apply(Function::gate, y, sees_any) : y; };
  const Value weights = cleared(softmax_along(biased(capped), 3));
  context.later_results.emplace_back(
      qk_matmul_output_mode == 3 ? weights : stages[static_cast<std::size_t>(qk_matmul_output_mode)],
      ElementKind::reals);
  if (softcap > 0 || context.purpose() == Purpose::exporting)
    return with_heads_like(ops::matmul(weights, values), context.inputs[0]);
  const bool is_plainly_causal = is_causal && !is_masked && past == 0;
  const Attention attention{queries, keys, values, is_plainly_causal ? Value() : bias, is_plainly_causal};
  return with_heads_like(cleared(attention.fused()), context.inputs[0]);
}

Value RotaryEmbedding::build(LayerContext& context) const {
  const Value x = with_heads_apart(context.inputs[0], num_heads, "num_heads");
  const Size features = x.shape()[3].size();
  const Size turned = rotary_embedding_dim == 0 ? features : rotary_embedding_dim;
  const Size half = floor_divide(turned, 2);
  const auto factors = [&](std::size_t slot) {
    const Value table = context.need(slot);
    const Value rows = context.inputs[3] ? ops::gather(table, 0, index_operand(context, 3)) : table;
    if (rows.rank() != 3 || !may_be_equal(2 * rows.shape()[2].size(), turned))
      invalid("it cannot rotate ", text_of(turned), " features by a table of the shape ", table.shape());
    return spread_over_batch(context, with_unit_axes(rows, 1), {x.shape()[0], 1, x.shape()[2], half});
  };
  const Value cosines = factors(1);
  const Value sines = factors(2);
  const Shape outer = axes_of(x.shape(), 0, 3);
  const std::size_t pair_axis = interleaved ? 4 : 3;
  const Value pairs =
      ops::reshape(ops::slice(x, 3, {0, turned}), join(outer, interleaved ? Shape{half, 2} : Shape{2, half}));
  const auto part = [&](std::int64_t i) {
    return ops::reshape(ops::slice(pairs, pair_axis, {i, i + 1}), join(outer, {half}));
  };
  const Value rotated = stacked({cosines * part(0) - sines * part(1), sines * part(0) + cosines * part(1)}, pair_axis);
  return with_heads_like(
      ops::concatenate({ops::reshape(rotated, join(outer, {turned})), ops::slice(x, 3, {turned, features})}, 3),
      context.inputs[0]);
}

}  // namespace neurtran::layers
