// The Keras layers without variables of their own: poolings, reshaping, merging and wrappers.
#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/keras/masks.hpp"

namespace neurtran::io::keras {
namespace {

Tensors identity(const Call& call) { return call.inputs; }

std::string pooling_op(const Call& call) {
  return call.node.kind.find("Max") != std::string::npos ? "MaxPool" : "AveragePool";
}

/// For "same", Theano puts nearly all of the padding in front, whatever the stride.
Integers theano_pooling_pads(const Call& call, const Integers& window) {
  if (call.node.kind == "AveragePoolingND" && !call.release().is_at_least(2, 2, 4))
    unsupported("before Keras 2.2.4, releases differ in whether an average on Theano counts the padding 'same'");
  Integers pads(2 * window.size());
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    pads[window.size() + axis] = window[axis] > 1 ? window[axis] % 2 : 0;
    pads[axis] = window[axis] - 1 - pads[window.size() + axis];
  }
  return pads;
}

Tensors pooling(const Call& call) {
  const std::string_view padding = call["padding"].text_or("valid");
  if (padding != "valid" && padding != "same") unsupported("the padding cannot be ", Quoted{padding});
  const Integers window = call.per_axis(call["pool_size"]);
  const Integers strides = call.per_axis(call["strides"].otherwise(call["pool_size"]));
  Attributes attributes{{"kernel_shape", window}, {"strides", strides}, {"layout", call.layout()}};
  if (padding == "same" && call.release().ran_on_theano()) {
    attributes["pads"] = theano_pooling_pads(call, window);
  } else if (padding == "same") {
    require_known_padding(call, window, strides);
    attributes["auto_pad"] = "SAME_UPPER";
  }
  return {call.add(pooling_op(call), {call.field()}, attributes)};
}

Tensors adaptive_pooling(const Call& call) {
  return {call.add(pooling_op(call), {call.field()},
                   {{"output_shape", call.per_axis(call["output_size"])}, {"layout", call.layout()}})};
}

Tensors global_pooling(const Call& call) {
  if (const Tensor mask = call.x().mask(); mask.is_given() && call.node.class_name == "GlobalAveragePooling1D") {
    const std::int64_t steps = call.is_channels_last() ? 1 : 2;
    const Tensor weights = call.unsqueezed(mask, 3 - steps);
    const auto total = [&](Tensor x) { return call.reduced("ReduceSum", x, {steps}, call["keepdims"].flag_or(false)); };
    return {call.add("Div", {total(call.selected(weights, call.field(), call.constant(0.0))), total(weights)})};
  }
  const Tensor y = call.add("Global" + pooling_op(call), {call.field()}, {{"layout", call.layout()}});
  return {call["keepdims"].flag_or(false) ? y : call.flattened(y)};
}

Tensors flatten(const Call& call) {
  const Tensor x = call.x();
  return {call.flattened(call.is_channels_last() ? x : call.transposed(x, order_ending_in(x, {1})))};
}

/// The numbers of a setting, after a 0 for the samples.
Integers after_samples(const Json& setting) {
  Integers numbers = integers_of(setting);
  if (std::ranges::count(numbers, 0) > 0) bad_file(Quoted{setting.key()}, " cannot hold 0");
  numbers.insert(numbers.begin(), 0);
  return numbers;
}

Tensors reshape(const Call& call) {
  const Integers shape = after_samples(call["target_shape"]);
  return {call.add("Reshape", {call.x()}, {{"shape", shape}}, std::ssize(shape))};
}

Tensors permute(const Call& call) {
  return {call.add("Transpose", {call.x()}, {{"perm", after_samples(call["dims"])}})};
}

Tensors repeat_vector(const Call& call) {
  return {call.add("Tile", {call.unsqueezed(call.x(), 1)}, {{"repeats", Integers{1, call["n"].integer(), 1}}})};
}

std::size_t first_spatial_axis(const Call& call) { return call.is_channels_last() ? 1 : 2; }

/// The cells before each axis of the input, and then those after each.
Integers margins(const Call& call, const Json& setting) {
  const auto rank = static_cast<std::size_t>(call.field().rank);
  const Json list = unwrapped(setting);
  const std::size_t spatial = call.node.spatial_rank;
  const std::vector<Json> pairs = spatial > 1 && list.is_list() ? list.items() : std::vector(spatial, list);
  Integers cells(2 * rank);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const Integers pair = integers_of(pairs[i]);
    if (pairs.size() != spatial || pair.empty() || pair.size() > 2 || std::ranges::min(pair) < 0)
      bad_file(Quoted{setting.key()}, " must be two counts for each spatial axis");
    cells[first_spatial_axis(call) + i] = pair.front();
    cells[rank + first_spatial_axis(call) + i] = pair.back();
  }
  return cells;
}

Tensors zero_padding(const Call& call) {
  return {call.add("Pad", {call.x()}, {{"pads", margins(call, call["padding"])}})};
}

Tensors cropping(const Call& call) {
  const Integers cells = margins(call, call["cropping"]);
  const std::size_t rank = cells.size() / 2;
  Integers starts;
  Integers ends;
  Integers axes;
  for (std::size_t axis = first_spatial_axis(call); axes.size() < call.node.spatial_rank; ++axis) {
    starts.push_back(cells[axis]);
    ends.push_back(cells[rank + axis] == 0 ? std::numeric_limits<std::int64_t>::max() : -cells[rank + axis]);
    axes.push_back(static_cast<std::int64_t>(axis));
  }
  return {call.add("Slice", {call.x()}, {{"starts", starts}, {"ends", ends}, {"axes", axes}})};
}

Tensors up_sampling(const Call& call) {
  std::vector<double> scales(static_cast<std::size_t>(call.field().rank), 1);
  std::size_t axis = first_spatial_axis(call);
  for (const std::int64_t factor : call.per_axis(call["size"])) scales[axis++] = static_cast<double>(factor);
  const std::string_view method = call["interpolation"].text_or("nearest");
  if (method != "nearest" && call.release().ran_on_theano())
    unsupported("Theano has its own ", method, " interpolation");
  // The standalone Keras 2 does not take pixels by their centres.
  const bool from_corners = method == "nearest" || call.release().is_standalone();
  Attributes attributes{{"scales", scales},
                        {"coordinate_transformation_mode", from_corners ? "asymmetric" : "half_pixel"}};
  if (method == "nearest") {
    attributes.insert({{"mode", "nearest"}, {"nearest_mode", "floor"}});
  } else if (method == "bilinear") {
    attributes["mode"] = "linear";
  } else if (method == "bicubic") {
    attributes.insert({{"mode", "cubic"}, {"cubic_coeff_a", -0.5}, {"exclude_outside", std::int64_t{1}}});
  } else {
    unsupported("the interpolation must be nearest, bilinear or bicubic, but is ", Quoted{method});
  }
  return {call.add("Resize", {call.x()}, attributes)};
}

/// Keras 3 lines a scale of one or two axes up with the channels of an image if its global `image_data_format` is
/// "channels_first", and else with the last axes. No file holds that setting, so the shapes or the other layers must
/// tell.
bool scales_channels_first(const Call& call, const Extents& scale) {
  const Network& network = call.network;
  if (!call.release().is_keras_3() || call.x().rank < 4 || scale.size() > 2 || checked_product(span_of(scale)) == 1 ||
      (network.has_channels_last && !network.has_channels_first))
    return false;
  const Shape shape = shape_of_tensor(call, call.x());
  // An extent of 1 in the input would stretch to fit, which counts only where other layers have the channels first.
  const auto fits_from = [&](std::size_t first, bool may_stretch) {
    return std::ranges::equal(scale, axes_of(shape, first, first + scale.size()), [&](std::int64_t own, Extent given) {
      return given == own || own == 1 || (may_stretch && given == 1);
    });
  };
  if (!fits_from(shape.size() - 3, network.has_channels_first)) return false;
  if (!fits_from(shape.size() - scale.size(), true)) return true;
  unsupported("its scale fits both the channels and the last axes of the shape ", shape,
              ", and Keras chooses by a global setting that the file does not hold; give the scale three axes, as in "
              "(channels, 1, 1) or (1, 1, channels), and save the model again");
}

Tensors rescaling(const Call& call) {
  Array scale = array_of(call["scale"]);
  if (Extents extents = scale.extents(); scales_channels_first(call, extents)) {
    extents.resize(3, 1);
    scale = Array::from({scale.view().data(), DataType::float64, span_of(extents)}, DataType::float64);
  }
  const Tensor scaled = call.add("Mul", {call.x(), call.constant(std::move(scale))});
  return {call.add("Add", {scaled, call.constant(array_of(call["offset"]))})};
}

Tensors unit_normalization(const Call& call) {
  return {of_unit_length(call, call.x(), axes_in(call.x(), call["axis"]), call.release().is_keras_3() ? 1e-24 : 1e-12)};
}

/// An input with fewer axes than another gains them after the samples.
Tensor merged(const Call& call, const std::string& op_type, const Tensors& inputs) {
  const std::int64_t rank = std::ranges::max(inputs, {}, &Tensor::rank).rank;
  Tensor y;
  for (Tensor x : inputs) {
    while (x.rank < rank) x = call.unsqueezed(x, 1);
    y = y.layer < 0 ? x : call.add(op_type, {y, x});
  }
  return y;
}

Tensors merge_of_unmasked(const Call& call, const std::string& op_type) {
  const std::optional<Tensor> y = merged_under_masks(call, op_type);
  return {y ? *y : merged(call, op_type, call.inputs)};
}

Tensors average(const Call& call) {
  return {call.add("Div", {merged(call, "Add", call.inputs), call.constant(static_cast<double>(call.inputs.size()))})};
}

Tensors concatenate(const Call& call) {
  return {call.add("Concat", {call.inputs.begin(), call.inputs.end()},
                   {{"axis", axes_in(call.inputs[0], call["axis"])[0]}})};
}

Tensors dot(const Call& call) {
  Integers axes = integers_of(call["axes"]);
  if (axes.size() == 1) axes.push_back(axes[0]);
  if (call.inputs.size() != 2 || axes.size() != 2) bad_file("it needs two inputs, and an axis of each");
  Tensors sides = call.inputs;
  for (std::size_t i = 0; i < 2; ++i) {
    axes[i] = axis_in(sides[i], axes[i]);
    if (sides[i].rank > 3) unsupported("its inputs must have vectors or matrices as samples");
    if (call["normalize"].flag_or(false))
      sides[i] = of_unit_length(call, sides[i], {axes[i]},
                                call.release().is_keras_3()      ? 1e-14
                                : call.release().ran_on_theano() ? 1e-7
                                                                 : 1e-12);
  }
  const Tensor a =
      sides[0].rank == 2 ? call.unsqueezed(sides[0], 1) : call.transposed(sides[0], {0, 3 - axes[0], axes[0]});
  const Tensor b =
      sides[1].rank == 2 ? call.unsqueezed(sides[1], 2) : call.transposed(sides[1], {0, axes[1], 3 - axes[1]});
  const Tensor y = call.add("MatMul", {a, b});
  if (sides[0].rank == 2) return {call.squeezed(y, 1)};
  return {sides[1].rank == 2 ? call.squeezed(y, 2) : y};
}

/// The mask of the result of a TimeDistributed, whose inner layer gives `inner`.
Tensor mask_of_steps(const Call& call, Tensor inner) {
  const Tensor outer = call.x().mask();
  if (call.release().is_keras_3()) return call.release().is_at_least(3, 16) ? Tensor{} : outer;
  if (inner.is_given() || outer.rank <= 2) return inner.is_given() ? inner : outer;
  Integers axes = order_ending_in(outer, {});
  axes.erase(axes.begin(), axes.begin() + 2);
  return call.reduced("ReduceMax", outer, axes, false);
}

/// The steps become samples, and then steps again.
Tensors time_distributed(const Call& call) {
  const Tensor x = call.x();
  const Member& member = call.node.members[0];
  if (x.rank < 3) bad_file("its input must have samples, steps and at least one more axis");
  Call wrapper = call;
  wrapper.is_time_distributed = true;
  // These treat the steps alike as they are, unless a setting counts axes.
  const Json& config = member.node->config;
  if (is_one_of(member.node->kind, {"Dense", "Activation", "Dropout"}) && !config["activation"].is_object() &&
      config["noise_shape"].is_null()) {
    const Tensor y = convert_member(wrapper, member, {x})[0];
    return {y.with_mask(mask_of_steps(call, y.mask()))};
  }
  const Tensor count = call.add("Mul", {call.extents(x, 0, 1), call.extents(x, 1, 2)});
  const auto joined = [&](Tensor y) {
    return y.is_given() ? call.reshaped(y, {count, call.extents(y, 2, y.rank)}, y.rank - 1) : y;
  };
  const auto apart = [&](Tensor y) {
    return y.is_given() ? call.reshaped(y, {call.extents(x, 0, 2), call.extents(y, 1, y.rank)}, y.rank + 1) : y;
  };
  Tensors results = convert_member(wrapper, member, {joined(x).with_mask(joined(x.mask()))});
  for (Tensor& y : results) y = apart(y).with_mask(mask_of_steps(call, apart(y.mask())));
  return results;
}

constexpr auto shaping_table = std::to_array<Rule>({
    {"Identity", identity},
    {"ActivityRegularization", identity},
    {"MaxPoolingND", pooling},
    {"AveragePoolingND", pooling},
    {"AdaptiveMaxPoolingND", adaptive_pooling},
    {"AdaptiveAveragePoolingND", adaptive_pooling},
    {"GlobalMaxPoolingND", global_pooling},
    {"GlobalAveragePoolingND", global_pooling},
    {"Flatten", flatten},
    {"Reshape", reshape},
    {"Permute", permute},
    {"RepeatVector", repeat_vector},
    {"ZeroPaddingND", zero_padding},
    {"CroppingND", cropping},
    {"UpSamplingND", up_sampling},
    {"Rescaling", rescaling},
    {"UnitNormalization", unit_normalization},
    {"Add", [](const Call& call) { return Tensors{merged(call, "Add", call.inputs)}; }},
    {"Subtract", [](const Call& call) { return Tensors{merged(call, "Sub", call.inputs)}; }},
    {"Multiply", [](const Call& call) { return merge_of_unmasked(call, "Mul"); }},
    {"Maximum", [](const Call& call) { return merge_of_unmasked(call, "Max"); }},
    {"Minimum", [](const Call& call) { return merge_of_unmasked(call, "Min"); }},
    {"Average", average},
    {"Concatenate", concatenate},
    {"Dot", dot},
    {"TimeDistributed", time_distributed},
});

}  // namespace

std::span<const Rule> shaping_rules() { return shaping_table; }

}  // namespace neurtran::io::keras
