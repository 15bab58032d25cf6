// The layers that differ in training, or that take statistics from the data.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <optional>
#include <vector>

#include "nn/build/layer_context.hpp"
#include "ops/pooling.hpp"
#include "ops/training.hpp"

namespace neurtran::layers {
namespace {

void require_samples(const LayerContext& context) {
  if (const Symbol rows = product(context.inputs[0].shape()).rows(); rows > Symbol::samples)
    unsupported("it works on samples, and not on the ", name_of(rows), " of graphs");
}

Value square_root(Value x) { return ops::apply(Function::sqrt, x); }

/// Normal numbers of the variance 1, by the transform of Box and Muller.
Value normal_noise(const LayerContext& context, const Shape& shape) {
  const Value radius = square_root(-2.0 * ops::apply(Function::log, context.random_numbers(shape, std::nullopt, 0)));
  return radius * ops::apply(Function::cos, (2 * std::numbers::pi) * context.random_numbers(shape, std::nullopt, 1));
}

/// What `draw` makes for the input of a layer, in a shape that broadcasts to it. It draws with the channels last, so
/// that the layout changes nothing.
template <class Draw>
Value noise_for_input(LayerContext& context, const Draw& draw, bool per_channel = false,
                      const std::vector<std::int64_t>& shared_axes = {}) {
  const Value x = context.inputs[0];
  const std::size_t last = std::max<std::size_t>(1, x.rank()) - 1;
  const bool is_per_channel = last > 1 && per_channel;
  const std::size_t channels = is_per_channel ? context.channels_of_input() : std::min(context.channels, last);
  Shape shape = ops::move_axis(x, channels, last).shape();
  for (std::size_t axis = 1; is_per_channel && axis < last; ++axis) shape[axis] = 1;
  for (const std::size_t axis : axes_in(x, shared_axes)) {
    if (x.shape()[axis].has_rows()) invalid("shared_axes cannot name the axis of the samples");
    shape[axis == channels ? last : axis > channels ? axis - 1 : axis] = 1;
  }
  return ops::move_axis(draw(shape), last, channels);
}

/// A batch normalisation by the statistics of the batch, which the running ones at these places follow.
Value normalized_by_batch(const LayerContext& context, const BatchNormalization& layer, std::size_t mean_place,
                          std::size_t variance_place) {
  TrainingContext& training = context.training();
  const std::size_t last = context.inputs[0].rank() - 1;
  const Value x = ops::move_axis(context.inputs[0], context.channels, last);
  const Value count = ops::cast(
      ops::sum_over_ranks(static_cast<double>(product(x.shape(), 0, last).factor) * training.samples), x.type());
  const auto average = [&](Value values) { return ops::sum_over_ranks(ops::sum(values, 0, last)) / count; };
  // One value has no unbiased variance, so the running statistics stand in for those of its batch.
  const Value is_lone = ops::apply(Function::less, count, context.number(layer.biased_variance ? 1 : 2));
  const auto follow = [&](std::size_t place, Value stored, Value found, Value correction) {
    Value& running = training.statistics.try_emplace(place, stored).first->second;  // A shared layer comes here twice.
    running = ops::select(is_lone, running, layer.momentum * running + (1 - layer.momentum) * (found * correction));
    return ops::select(is_lone, stored, found);
  };
  const Value one = context.number(1);
  const Value centered = x - follow(mean_place, context.inputs[3], average(x), one);
  const Value spread = follow(variance_place, context.inputs[4], average(centered * centered),
                              layer.biased_variance ? one : count / ops::apply(Function::maximum, count - 1, one));
  return ops::move_axis(centered * (context.inputs[1] / square_root(spread + layer.epsilon)) + context.inputs[2], last,
                        context.channels);
}

}  // namespace

Value BatchNormalization::build(LayerContext& context) const {
  if (training_mode) unsupported("it takes its statistics from the batch; export the model in evaluation mode");
  const std::size_t axis = context.channels_of_input();
  const Shape channels{context.inputs[0].shape()[axis]};
  const Values operands{ops::move_axis(context.inputs[0], axis, 1), context.weight(1, channels, Start::constant(1)),
                        context.weight(2, channels, Start::bias()), context.weight(3, channels, Start::constant(0)),
                        context.weight(4, channels, Start::constant(1))};
  require_samples(context);
  const std::optional mean_place = context.place_of_weight(3);
  const std::optional variance_place = context.place_of_weight(4);
  if (context.purpose() == Purpose::training && mean_place && variance_place && !fixed_statistics.value_or(frozen))
    return normalized_by_batch(context, *this, *mean_place, *variance_place);
  const auto define = [&](const Values& given) {
    const Value x = ops::move_axis(given[0], 1, axis);
    const Value y = (x - along(given[3], x, axis)) * along(given[1] / square_root(given[4] + epsilon), x, axis) +
                    along(given[2], x, axis);
    return Values{ops::move_axis(y, axis, 1)};
  };
  return ops::move_axis(
      context.as_onnx_node({"BatchNormalization", {{"epsilon", epsilon}, {"momentum", momentum}}}, operands, define)[0],
      1, axis);
}

Value Standardize::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const std::size_t axis = context.channels_of_input();
  const Shape features = per_element ? axes_of(x.shape(), 1) : Shape{x.shape()[axis]};
  const Value mean = context.weight(1, features, Start::constant(0));
  const Value deviation = context.weight(2, features, Start::constant(1));
  context.weight(3, {}, Start::constant(0));
  require_samples(context);
  if (const auto place = context.place_of_weight(1); place && context.purpose() == Purpose::adapting) {
    const Value rows = per_element ? x : ops::move_axis(x, axis, x.rank() - 1);
    const std::int64_t size = product(features).fixed();
    context.training().statistics.try_emplace(
        *place, ops::reshape(rows, {context.training().keys.shape()[0], product(x.shape()).factor / size, size}));
  }
  const auto aligned = [&](Value statistic) { return per_element ? statistic : along(statistic, x, axis); };
  return (x - aligned(mean)) / aligned(deviation);
}

Value GaussianNoise::build(LayerContext& context) const {
  require_samples(context);
  const Value x = context.inputs[0];
  if (context.purpose() != Purpose::training || deviation == 0) return x;
  return x + deviation * noise_for_input(context, [&](const Shape& shape) { return normal_noise(context, shape); });
}

Value Dropout::build(LayerContext& context) const {
  const auto is_set = [&](std::size_t slot) {
    return std::ranges::any_of(context.sizes(slot), [](Size one) { return one != 0; });
  };
  if (is_set(2) && (!context.inputs[1] || is_set(1)))
    unsupported("it drops values at random; export the model in evaluation mode");
  require_samples(context);
  const Value x = context.inputs[0];
  context.later_results = {{ops::broadcast_to(context.number(1), x.shape()), ElementKind::truths}};
  if (context.purpose() != Purpose::training || rate == 0) return x;
  const auto draw = [&](const Shape& shape) {
    return form == Form::gaussian ? normal_noise(context, shape) : context.random_numbers(shape, 1 - rate);
  };
  const Value noise = noise_for_input(context, draw, per_channel, shared_axes.value_or(std::vector<std::int64_t>()));
  if (form == Form::plain) return x * noise * (1 / (1 - rate));
  if (form == Form::gaussian) return x * (std::sqrt(rate / (1 - rate)) * noise + 1);
  // What is dropped becomes the limit of selu. The rest keeps a mean of 0 and a variance of 1.
  constexpr double limit = -1.7580993408473766;
  const double gain = 1 / std::sqrt((1 - rate) * (1 + rate * limit * limit));
  return gain * (x * noise + limit * (1 - noise)) - gain * limit * rate;
}

// Blocks start at random cells where they fit whole, so many that they would cover `rate` of a channel if none
// overlapped. What is left of a sample is scaled to make up for the rest.
Value DropBlock::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const std::size_t axis = context.channels_of_input();
  const std::size_t last = x.rank() - 1;
  if (last < 2) invalid("it needs an input with spatial axes, but got the shape ", x.shape());
  require_samples(context);
  if (context.purpose() != Purpose::training || rate == 0) return x;
  double chance = rate;
  Shape starts = ops::move_axis(x, axis, last).shape();
  Window window;
  for (std::size_t i = 1; i < last; ++i) {
    const std::int64_t extent = starts[i].fixed();
    const std::int64_t block = std::min(block_size, extent);
    starts[i] = extent - block + 1;
    chance *= static_cast<double>(extent) / static_cast<double>(block * starts[i].factor);
    window.axes.push_back({.kernel = block, .before = block - 1, .after = block - 1});
  }
  const Value covers =
      ops::pool(context.random_numbers(starts, chance), {PoolMode::sum, false, place(window, starts, 1)}, 1);
  const Value kept = 1 - truth_of(covers);
  const Value gain = static_cast<double>(product(x.shape(), 1).fixed()) /
                     ops::apply(Function::maximum, ops::sum(kept, 1, x.rank()), context.number(1));
  return x * ops::move_axis(kept, last, axis) * along(gain, x, 0);
}

}  // namespace neurtran::layers
