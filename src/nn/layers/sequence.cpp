// Embeddings and attention.
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "nn/build/layer_context.hpp"
#include "nn/layers/attention.hpp"

namespace neurtran::layers {

Value Embedding::build(LayerContext& context) const {
  if (!is_real(context.network_type()))
    unsupported(context.network_type(), " serves only pooling, and not Embedding; choose the dtype float32");
  if (!is_whole(context.element_kind_of(0))) invalid("its ids must be integers");
  const std::int64_t features = context.count("out_features", out_features, 1, 1);
  const Value table = context.weight(1, {context.count("id_count", id_count, 1, 0), features},
                                     Start::matrix(1, features, Start::Rule::lecun_normal));
  const Value y = ops::gather(table, 0, context.inputs[0]);
  context.element_kind = ElementKind::reals;
  context.put_channels_last(y);
  return y;
}

Value MultiHeadAttention::build(LayerContext& context) const {
  enum Role : std::uint8_t { query, key, value, output };
  constexpr std::size_t first_weight = 3;
  std::array<Value, 3> sequences{context.inputs[query]};
  for (const Role role : {key, value})
    sequences[role] = context.inputs[role] ? context.inputs[role] : sequences[role - 1];
  for (const Value x : sequences) {
    if (x.rank() != 3) invalid("it needs sequences, with samples, time and features, but got the shape ", x.shape());
  }
  if (!may_be_equal(sequences[key].shape()[1], sequences[value].shape()[1]))
    invalid("the keys and the values must be equally many, but have the shapes ", sequences[key].shape(), " and ",
            sequences[value].shape());
  const Extent features = sequences[query].shape()[2];
  if (!features.is_fixed())
    context.weight(first_weight, {features, features});  // For a new layer, this says what is wrong.
  if (num_heads < 1 || features.fixed() % num_heads != 0)
    invalid(features.factor, " features cannot form ", num_heads, " heads");
  const std::int64_t width = features.factor / num_heads;

  const auto projected = [&](Value x, Role role) {
    const std::size_t slot = first_weight + 2 * std::size_t{role};
    return context.dense(x, slot, features.factor, context.uses_bias(slot + 1));
  };
  const auto by_head = [&](Role role) {
    const Value y = projected(sequences[role], role);
    return ops::permute(ops::reshape(y, {y.shape()[0], y.shape()[1], num_heads, width}), {0, 2, 1, 3});
  };
  const Attention heads{
      by_head(query) * (1 / std::sqrt(static_cast<double>(width))), by_head(key), by_head(value), {}, causal};
  const Value mixed = context.purpose() == Purpose::exporting ? heads.defined() : heads.fused();
  const Value y = projected(ops::reshape(ops::permute(mixed, {0, 2, 1, 3}), sequences[query].shape()), output);
  context.put_channels_last(y);
  return y;
}

}  // namespace neurtran::layers
