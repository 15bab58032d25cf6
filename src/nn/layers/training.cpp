// The layers that differ in training, or that take statistics from the data.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "nn/build/layer_context.hpp"
#include "nn/layers/batch_statistics.hpp"
#include "ops/pooling.hpp"

namespace neurtran::layers {
namespace {

void require_samples(const LayerContext& context) {
  if (const Symbol rows = product(context.inputs[0].shape()).rows(); rows > Symbol::samples)
    unsupported("it works on samples, and not on the ", name_of(rows), " of graphs");
}

Value square_root(Value x) { return ops::apply(Function::sqrt, x); }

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
  if (context.purpose() == Purpose::training && mean_place && variance_place && !fixed_statistics.value_or(frozen)) {
    // A shared layer comes here twice, and then goes on from the statistics that it has left.
    Value& mean = context.training().statistics.try_emplace(*mean_place, operands[3]).first->second;
    Value& variance = context.training().statistics.try_emplace(*variance_place, operands[4]).first->second;
    const BatchNormalized found =
        normalized_by_batch(context, {context.inputs[0], operands[1], operands[2], mean, variance}, axis,
                            {momentum, epsilon, biased_variance});
    mean = found.running_mean;
    variance = found.running_variance;
    return found.y;
  }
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

namespace {

/// The statistics of a `Standardize` or a `Destandardize`, aligned with the layer's input.
struct Scaling {
  Shape features;
  Value mean;
  Value deviation;
};

Scaling scaling_of(LayerContext& context, bool per_element) {
  const Value x = context.inputs[0];
  const std::size_t axis = context.channels_of_input();
  const Shape features = per_element ? axes_of(x.shape(), 1) : Shape{x.shape()[axis]};
  const Value mean = context.weight(1, features, Start::constant(0));
  const Value deviation = context.weight(2, features, Start::constant(1));
  context.weight(3, {}, Start::constant(0));
  const auto aligned = [&](Value statistic) { return per_element ? statistic : along(statistic, x, axis); };
  return {features, aligned(mean), aligned(deviation)};
}

}  // namespace

Value Standardize::build(LayerContext& context) const {
  const Value x = context.inputs[0];
  const Scaling scaling = scaling_of(context, per_element);
  require_samples(context);
  if (const auto place = context.place_of_weight(1); place && context.purpose() == Purpose::adapting) {
    const Value rows = per_element ? x : ops::move_axis(x, context.channels_of_input(), x.rank() - 1);
    const std::int64_t size = product(scaling.features).fixed();
    context.training().statistics.try_emplace(
        *place, ops::reshape(rows, {context.training().keys.shape()[0], product(x.shape()).factor / size, size}));
  }
  return (x - scaling.mean) / scaling.deviation;
}

Value Destandardize::build(LayerContext& context) const {
  const Scaling scaling = scaling_of(context, per_element);
  return context.inputs[0] * scaling.deviation + scaling.mean;
}

Value GaussianNoise::build(LayerContext& context) const {
  require_samples(context);
  const Value x = context.inputs[0];
  if (!has_noise(context.purpose()) || deviation == 0) return x;
  return x + deviation * noise_for_input(context, [&](const Shape& shape) { return context.normal_numbers(shape); });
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
  if (!has_noise(context.purpose()) || rate == 0) return x;
  const auto draw = [&](const Shape& shape) {
    return form == Form::gaussian ? context.normal_numbers(shape) : context.random_numbers(shape, 1 - rate);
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
  if (!has_noise(context.purpose()) || rate == 0) return x;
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
