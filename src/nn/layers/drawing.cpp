// ONNX's random numbers. They come from the network's generator, in predictions too.
#include <optional>

#include "nn/build/layer_context.hpp"
#include "nn/layers/operands.hpp"

namespace neurtran::layers {

Value Random::build(LayerContext& context) const {
  const bool is_like_input = op == Operator::random_normal_like || op == Operator::random_uniform_like;
  Shape extents = context.inputs[0].shape();
  if (!is_like_input) {
    const IntegerList given = required(shape, "shape");
    extents = shape_of({given.data(), given.size()});
    static_cast<void>(product(extents));
  }
  // A shape that was written out for the declared batch gives each sample numbers of its own.
  if (!extents.empty() && !has_rows(extents) && extents[0] == context.declared_samples().value_or(-1))
    extents[0] = sample_count;
  const Value y = op == Operator::random_normal || op == Operator::random_normal_like
                      ? scale * context.normal_numbers(extents) + mean
                      : (high - low) * context.random_numbers(extents, std::nullopt) + low;
  const Value typed = with_element_type(context, y, is_like_input ? dtype : dtype.value_or(1), "dtype");
  if (context.element_kind != ElementKind::reals) invalid("its numbers must be reals");
  return typed;
}

Value Bernoulli::build(LayerContext& context) const {
  const Value chances = context.inputs[0];
  const Value hits = ops::apply(Function::less, context.random_numbers(chances.shape(), std::nullopt), chances);
  return with_element_type(context, hits, dtype, "dtype");
}

}  // namespace neurtran::layers
