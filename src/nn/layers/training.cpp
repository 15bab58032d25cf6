// The layers that differ in training, or that take statistics from the data.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "nn/layers/layer_kind.hpp"
#include "ops/elementwise.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"
#include "ops/training.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;

void require_samples(const LayerContext& context) {
  if (const Symbol rows = product(context.inputs[0].shape()).symbol; rows > Symbol::samples)
    unsupported("it works on samples, and not on the ", name_of(rows), " of graphs");
}

Value square_root(Value x) { return ops::apply(Function::sqrt, x); }

Value build_batch_normalization(LayerContext& context) {
  if (context.flag("training_mode"))
    unsupported("it takes its statistics from the batch; export the model in evaluation mode");
  const std::size_t axis = channels_of(context);
  const Extents channels{context.inputs[0].shape()[axis].fixed()};
  const Value scale = context.weight(1, channels, Start::constant(1));
  const Value bias = context.weight(2, channels, Start::bias());
  const Value mean = context.weight(3, channels, Start::constant(0));
  const Value variance = context.weight(4, channels, Start::constant(1));
  const double epsilon = context.real("epsilon", 1e-5F);  // ONNX keeps its default as a float32.
  const double momentum = context.real("momentum", 0.9);
  if (epsilon < 0) invalid("epsilon cannot be negative, but is ", epsilon);
  if (momentum < 0 || momentum > 1) invalid("momentum must be from 0 to 1, but is ", momentum);

  require_samples(context);
  TrainingContext& training = context.training();
  const std::optional mean_place = context.place_of_weight(3);
  const std::optional variance_place = context.place_of_weight(4);
  if (training.purpose != Purpose::training || !mean_place || !variance_place ||
      context.flag("fixed_statistics", context.flag("frozen"))) {
    const Value x = context.inputs[0];
    return (x - along(mean, x, axis)) * along(scale / square_root(variance + epsilon), x, axis) + along(bias, x, axis);
  }

  const std::size_t last = context.inputs[0].rank() - 1;
  const Value x = ops::move_axis(context.inputs[0], axis, last);
  const Value count = ops::cast(
      ops::sum_over_ranks(static_cast<double>(product(x.shape(), 0, last).factor) * training.samples), x.type());
  const auto average = [&](Value values) { return ops::sum_over_ranks(ops::sum(values, 0, last)) / count; };
  // One value has no unbiased variance, so the running statistics stand in for those of its batch.
  const bool is_biased = context.flag("biased_variance");
  const Value is_lone = ops::apply(Function::less, count, context.number(is_biased ? 1 : 2));
  const auto follow = [&](std::size_t place, Value stored, Value found, Value correction) {
    Value& running = training.statistics.try_emplace(place, stored).first->second;  // A shared layer comes here twice.
    running = ops::select(is_lone, running, momentum * running + (1 - momentum) * (found * correction));
    return ops::select(is_lone, stored, found);
  };
  const Value one = context.number(1);
  const Value centered = x - follow(*mean_place, mean, average(x), one);
  const Value spread = follow(*variance_place, variance, average(centered * centered),
                              is_biased ? one : count / ops::apply(Function::maximum, count - 1, one));
  return ops::move_axis(centered * (scale / square_root(spread + epsilon)) + bias, last, axis);
}

Value build_standardize(LayerContext& context) {
  const Value x = context.inputs[0];
  const std::size_t axis = channels_of(context);
  const bool is_each = context.flag("per_element");
  const Shape features = is_each ? axes_of(x.shape(), 1) : Shape{x.shape()[axis]};
  const Value mean = context.weight(1, fixed_extents(features), Start::constant(0));
  const Value deviation = context.weight(2, fixed_extents(features), Start::constant(1));
  static_cast<void>(context.weight(3, {}, Start::constant(0)));
  require_samples(context);
  if (const auto place = context.place_of_weight(1); place && context.training().purpose == Purpose::adapting) {
    const Value rows = is_each ? x : ops::move_axis(x, axis, x.rank() - 1);
    const std::int64_t size = product(features).fixed();
    context.training().statistics.try_emplace(
        *place, ops::reshape(rows, {context.training().keys.shape()[0], product(x.shape()).factor / size, size}));
  }
  const auto aligned = [&](Value statistic) { return is_each ? statistic : along(statistic, x, axis); };
  return (x - aligned(mean)) / aligned(deviation);
}

/// The attribute `rate`, if the layer is to drop now, and else 0.
double dropping_rate(const LayerContext& context) {
  require_samples(context);
  const double rate = context.real("rate", 0);
  if (rate < 0 || rate >= 1) invalid("rate must be at least 0 and below 1, but is ", rate);
  return context.training().purpose == Purpose::training ? rate : 0;
}

/// Normal numbers of the variance 1, by the transform of Box and Muller.
Value normal_noise(const LayerContext& context, const Shape& shape) {
  const Value radius = square_root(-2.0 * ops::apply(Function::log, random_numbers(context, shape, std::nullopt, 0)));
  return radius * ops::apply(Function::cos, (2 * std::numbers::pi) * random_numbers(context, shape, std::nullopt, 1));
}

/// What `draw` makes for the input of a layer, in a shape that broadcasts to it. It draws with the channels last, so
/// that the layout changes nothing.
template <class Draw>
Value noise_for_input(LayerContext& context, const Draw& draw) {
  const Value x = context.inputs[0];
  const std::size_t last = std::max<std::size_t>(1, x.rank()) - 1;
  const bool is_per_channel = last > 1 && context.flag("per_channel");
  const std::size_t channels = is_per_channel ? channels_of(context) : std::min(context.channels, last);
  Shape shape = ops::move_axis(x, channels, last).shape();
  for (std::size_t axis = 1; is_per_channel && axis < last; ++axis) shape[axis] = 1;
  for (const std::size_t axis :
       axes_in(x, read_integer_list(context.attributes(), "shared_axes").value_or(std::vector<std::int64_t>()))) {
    if (!x.shape()[axis].is_fixed()) invalid("shared_axes cannot name the axis of the samples");
    shape[axis == channels ? last : axis > channels ? axis - 1 : axis] = 1;
  }
  return ops::move_axis(draw(shape), last, channels);
}

Value build_gaussian_noise(LayerContext& context) {
  require_samples(context);
  const double deviation = context.real("deviation", 0);
  if (!(deviation >= 0) || std::isinf(deviation))
    invalid("deviation must be finite and not negative, but is ", deviation);
  const Value x = context.inputs[0];
  if (context.training().purpose != Purpose::training || deviation == 0) return x;
  return x + deviation * noise_for_input(context, [&](const Shape& shape) { return normal_noise(context, shape); });
}

Value build_dropout(LayerContext& context) {
  const auto is_set = [&](std::size_t slot) {
    return std::ranges::any_of(context.numbers(slot), [](double one) { return one != 0; });
  };
  if (is_set(2) && (!context.inputs[1] || is_set(1)))
    unsupported("it drops values at random; export the model in evaluation mode");
  const Value x = context.inputs[0];
  context.later_results = {{ops::broadcast_to(context.number(1), x.shape()), ElementKind::truths}};
  const double rate = dropping_rate(context);
  enum Form : std::uint8_t { plain, gaussian, alpha };
  const std::size_t form = context.choice("form", {"plain", "gaussian", "alpha"});
  if (rate == 0) return x;
  const Value noise = noise_for_input(context, [&](const Shape& shape) {
    return form == gaussian ? normal_noise(context, shape) : random_numbers(context, shape, 1 - rate);
  });
  if (form == plain) return x * noise * (1 / (1 - rate));
  if (form == gaussian) return x * (std::sqrt(rate / (1 - rate)) * noise + 1);
  // What is dropped becomes the limit of selu. The rest keeps a mean of 0 and a variance of 1.
  constexpr double limit = -1.7580993408473766;
  const double gain = 1 / std::sqrt((1 - rate) * (1 + rate * limit * limit));
  return gain * (x * noise + limit * (1 - noise)) - gain * limit * rate;
}

/// Blocks start at random cells where they fit whole, so many that they would cover `rate` of a channel if none
/// overlapped. What is left of a sample is scaled to make up for the rest.
Value build_drop_block(LayerContext& context) {
  const Value x = context.inputs[0];
  const std::size_t axis = channels_of(context);
  const std::size_t last = x.rank() - 1;
  if (last < 2) invalid("it needs an input with spatial axes, but got the shape ", x.shape());
  const std::int64_t size = required(read_integer(context.attributes(), "block_size"), "block_size");
  if (size < 1) invalid("block_size must be at least 1, but is ", size);
  double chance = dropping_rate(context);
  if (chance == 0) return x;
  Shape starts = ops::move_axis(x, axis, last).shape();
  Window window;
  for (std::size_t i = 1; i < last; ++i) {
    const std::int64_t extent = starts[i].fixed();
    const std::int64_t block = std::min(size, extent);
    starts[i] = extent - block + 1;
    chance *= static_cast<double>(extent) / static_cast<double>(block * starts[i].factor);
    window.axes.push_back({.kernel = block, .before = block - 1, .after = block - 1});
  }
  const Value covers =
      ops::pool(random_numbers(context, starts, chance), {PoolMode::sum, false, place(window, starts, 1)}, 1);
  const Value kept = 1 - truth_of(covers);
  const Value gain = static_cast<double>(product(x.shape(), 1).fixed()) /
                     ops::apply(Function::maximum, ops::sum(kept, 1, x.rank()), context.number(1));
  return x * ops::move_axis(kept, last, axis) * along(gain, x, 0);
}

}  // namespace

Value random_numbers(const LayerContext& context, const Shape& shape, std::optional<double> chance,
                     std::int64_t number) {
  const std::int64_t stream = context.number_of_layer() + number * static_cast<std::int64_t>(max_layers);
  return ops::reshape(
      make_node<ops::Noise>({context.training().keys}, context.inputs[0].type(), product(shape).factor, chance, stream),
      shape);
}

LayerKinds training_kinds() {
  const auto weight = [](const char* name) { return Slot(name, Slot::weight); };
  const auto statistic = [](const char* name) { return Slot(name, Slot::statistic); };
  return {
      {"BatchNormalization",
       build_batch_normalization,
       {"X", weight("scale"), weight("B"), statistic("input_mean"), statistic("input_var")},
       {{"epsilon", real, in_onnx},
        {"momentum", real, in_onnx},
        {"training_mode", flag, in_onnx},
        {"biased_variance", flag},
        {"fixed_statistics", flag}},
       LayerKind::learns_from_batch},
      {"DropBlock", build_drop_block, {"X"}, {{"rate", real}, {"block_size", integer}}, LayerKind::not_in_onnx},
      {"Dropout",
       build_dropout,
       {"data", {"ratio", Slot::setting}, {"training_mode", Slot::setting}},
       {{"ratio", real, in_onnx},
        {"seed", integer, in_onnx},
        {"rate", real},
        {"per_channel", flag},
        {"shared_axes", integers},
        {"form", text}},
       LayerKind::moves},
      {"GaussianNoise", build_gaussian_noise, {"X"}, {{"deviation", real}}, LayerKind::not_in_onnx},
      {"Standardize",
       build_standardize,
       {"X", statistic("mean"), statistic("deviation"), statistic("fitted")},
       {{"per_element", flag}},
       LayerKind::not_in_onnx},
  };
}

}  // namespace neurtran
