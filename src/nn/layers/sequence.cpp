// Embeddings and attention.
#include <cmath>
#include <limits>
#include <numeric>

#include "base/data_type.hpp"
#include "nn/layers/layer_kind.hpp"
#include "ops/indexing.hpp"
#include "ops/matmul.hpp"
#include "ops/shaping.hpp"
#include "ops/softmax.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;

/// Its operands keep their types, since float32 would not hold every id.
Value build_embedding(LayerContext& context) {
  if (!is_real(context.network_type()))
    unsupported(context.network_type(), " serves only pooling, and not Embedding; choose the dtype float32");
  if (!is_whole(context.element_kind_of(0))) invalid("its ids must be integers");
  const std::int64_t features = context.size("out_features", 1, 1);
  Value table = context.weight(1, {context.size("id_count", 1, 0), features},
                               Start::matrix(1, features, Start::Rule::lecun_normal));
  if (made_by<ops::Cast>(table) != nullptr) table = table.operand();  // A new weight comes in the type of the ids.
  const Value y = ops::gather(table, 0, ops::cast(context.inputs[0], DataType::float64));
  context.element_kind = ElementKind::reals;
  context.put_channels_last(y);
  return y;
}

/// The scores, (..., queries, keys), with minus infinity where the key comes after the query.
Value without_the_future(const LayerContext& context, Value scores) {
  const auto times = [&](std::size_t axis) {
    std::vector<double> numbers(static_cast<std::size_t>(scores.shape()[axis].fixed()));
    std::iota(numbers.begin(), numbers.end(), 0.0);
    return along(context.list(numbers), scores, axis);
  };
  const Value is_past = ops::apply(Function::less_equal, times(3), times(2));
  return ops::select(ops::cast(is_past, scores.type()), scores,
                     context.number(-std::numeric_limits<double>::infinity()));
}

Value build_attention(LayerContext& context) {
  enum Role : std::uint8_t { query, key, value, output };
  constexpr std::size_t first_weight = 3;
  std::array<Value, 3> sequences{context.inputs[query]};
  for (const Role role : {key, value})
    sequences[role] = context.inputs[role] ? context.inputs[role] : sequences[role - 1];
  for (const Value x : sequences) {
    if (x.rank() != 3) invalid("it needs sequences, with samples, time and features, but got the shape ", x.shape());
  }
  if (sequences[key].shape()[1] != sequences[value].shape()[1]) {
    invalid("the keys and the values must be equally many, but have the shapes ", sequences[key].shape(), " and ",
            sequences[value].shape());
  }
  const std::int64_t features = sequences[query].shape()[2].fixed();
  const std::int64_t heads = required(read_integer(context.attributes(), "num_heads"), "num_heads");
  if (heads < 1 || features % heads != 0) invalid(features, " features cannot form ", heads, " heads");
  const std::int64_t width = features / heads;

  const auto projected = [&](Value x, Role role) {
    const std::size_t slot = first_weight + 2 * std::size_t{role};
    return context.dense(x, slot, features, context.use_bias(slot + 1));
  };
  const auto by_head = [&](Role role, const ops::AxisOrder& order) {
    const Value y = projected(sequences[role], role);
    return ops::permute(ops::reshape(y, {y.shape()[0], y.shape()[1], heads, width}), order);
  };
  const Value queries = by_head(query, {0, 2, 1, 3}) * (1 / std::sqrt(static_cast<double>(width)));
  Value scores = ops::matmul(queries, by_head(key, {0, 2, 3, 1}));
  if (context.flag("causal")) scores = without_the_future(context, scores);
  const Value mixed = ops::matmul(ops::softmax(scores, 3), by_head(value, {0, 2, 1, 3}));
  const Value y = projected(ops::reshape(ops::permute(mixed, {0, 2, 1, 3}), sequences[query].shape()), output);
  context.put_channels_last(y);
  return y;
}

}  // namespace

LayerKinds sequence_kinds() {
  const auto weight = [](const char* name) { return Slot(name, Slot::weight); };
  return {
      {"Embedding",
       build_embedding,
       {"ids", weight("W")},
       {{"id_count", integer}, {"out_features", integer}},
       LayerKind::not_in_onnx | LayerKind::takes_any_type},
      {"MultiHeadAttention",
       build_attention,
       {"query", "key", "value", weight("Wq"), weight("Bq"), weight("Wk"), weight("Bk"), weight("Wv"), weight("Bv"),
        weight("Wo"), weight("Bo")},
       {{"num_heads", integer}, {"causal", flag}, {"use_bias", flag}},
       LayerKind::not_in_onnx},
  };
}

}  // namespace neurtran
