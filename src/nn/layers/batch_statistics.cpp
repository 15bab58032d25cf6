#include "nn/layers/batch_statistics.hpp"

#include "nn/build/layer_context.hpp"
#include "ops/training.hpp"

namespace neurtran {

BatchNormalized normalized_by_batch(const LayerContext& context, const Values& operands, std::size_t channels,
                                    const BatchNormOptions& options) {
  const std::size_t last = operands[0].rank() - 1;
  const Value x = ops::move_axis(operands[0], channels, last);
  const auto number = [&](double value) { return ops::constant(x.builder(), x.type(), value); };
  const Extent cells = product(x.shape(), 0, last);
  if (context.training().keys.shape()[0].has_rows() && !cells.has_rows())
    unsupported("it normalises the shape ", operands[0].shape(), ", whose first axis must hold the samples");
  const Value count =
      ops::cast(ops::sum_over_ranks(static_cast<double>(cells.factor) * context.training().samples), x.type());
  const auto average = [&](Value values) { return ops::sum_over_ranks(ops::sum(values, 0, last)) / count; };
  // One value has no unbiased variance, so the running statistics stand in for those of its batch.
  const Value is_lone = ops::apply(Function::less, count, number(options.biased_variance ? 1 : 2));
  const auto followed = [&](Value running, Value found) {
    return ops::select(is_lone, running, options.momentum * running + (1 - options.momentum) * found);
  };
  const Value mean = average(x);
  const Value centered = x - ops::select(is_lone, operands[3], mean);
  const Value variance = average(centered * centered);
  const Value deviation = ops::apply(Function::sqrt, ops::select(is_lone, operands[4], variance) + options.epsilon);
  const Value unbiased = variance * (count / ops::apply(Function::maximum, count - 1, number(1)));
  return {ops::move_axis(centered * (operands[1] / deviation) + operands[2], last, channels),
          followed(operands[3], mean), followed(operands[4], options.biased_variance ? variance : unbiased)};
}

}  // namespace neurtran
