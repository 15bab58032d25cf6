// Resizing, as weighted sums of gathers along one axis after another.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "nn/build/layer_context.hpp"

namespace neurtran::layers {
namespace {

using ops::apply;

enum ResizeOperand : std::uint8_t { resized_data, resized_region, resized_scales, resized_sizes };

struct Stretch {
  [[nodiscard]] Size unrounded() const { return is_ratio ? output : input * scale; }

  std::size_t axis;
  Size input;
  Size output;
  Size scale;
  bool is_ratio;  ///< The scale is the ratio of the extents.
};

Stretch stretch_by(std::size_t axis, Size input, Size scale, Size output) {
  if (output.is_number() && (output.number() < 1 || output.number() > ops::max_known_elements))
    invalid("an axis of its output would have the extent ", output.number(), ", but can have 1 to ",
            ops::max_known_elements);
  const Size error = input * scale - output;
  return {axis, input, output, scale, error.is_number() && std::abs(error.number()) <= 1e-12 * output.least()};
}

/// Where each cell of the output lies in the input, as float64.
Value coordinates(Builder& builder, const Resize& layer, const Stretch& stretch) {
  using enum Resize::CoordinateTransformationMode;
  const auto number = [&](Size size) { return scalar_of(builder, size, DataType::float64); };
  const auto [input, output, unrounded] =
      std::array{number(stretch.input), number(stretch.output), number(stretch.unrounded())};
  // Exact where a cell falls on a cell, or halfway between two, as it does when the scale is the ratio of the extents.
  // Any other scale is a rounded float32, and a quotient that is rounded so too finds the cell that was meant.
  const auto unscaled = [&](Value place) {
    if (layer.exact_scales && !stretch.is_ratio) return place / number(stretch.scale);
    return stretch.is_ratio ? place * input / output
                            : ops::cast(ops::cast(place / number(stretch.scale), DataType::float32), DataType::float64);
  };
  const Value places = ops::cast(ops::iota(builder, stretch.output), DataType::float64);
  switch (layer.coordinate_transformation_mode) {
    case align_corners:
      if (const Size error = stretch.unrounded() - stretch.output;
          error.is_number() && std::abs(error.number()) > 1e-6 * stretch.output.least())
        unsupported(
            "runtimes disagree on align_corners with a scale that gives no whole extent; give sizes in place of "
            "scales");
      return places * (input - 1) / number(larger(stretch.output - 1, 1));
    case asymmetric: return unscaled(places);
    case tf_half_pixel_for_nn: return unscaled(places + 0.5);
    case half_pixel_symmetric: return unscaled(places + 0.5) - 0.5 + input / 2 * (1 - output / unrounded);
    case pytorch_half_pixel: return apply(Function::gate, unscaled(places + 0.5) - 0.5, output - 1);
    case half_pixel: break;
  }
  return unscaled(places + 0.5) - 0.5;
}

Value inside(Value cells, const Stretch& stretch) {
  return edge_cells(ops::cast(cells, DataType::int64), stretch.input, Edge::replicate);
}

Value nearest_cells(const Resize& layer, Value x, const Stretch& stretch) {
  using enum Resize::NearestMode;
  const Resize::NearestMode mode = layer.nearest_mode;
  const Value places = coordinates(x.builder(), layer, stretch) + (mode == round_prefer_floor  ? -0.5
                                                                   : mode == round_prefer_ceil ? 0.5
                                                                                               : 0);
  const bool rounds_up = mode == round_prefer_floor || mode == ceil || (mode == opset_10 && stretch.scale.number() < 1);
  return ops::gather(
      x, stretch.axis,
      folded(inside(rounds_up ? -apply(Function::floor, -places) : apply(Function::floor, places), stretch)));
}

/// The weight of a cell at the given distance: a tent, or Keys' cubic.
Value filter_at(const Resize& layer, Value distance) {
  if (layer.mode == Resize::Mode::linear) return apply(Function::relu, 1 - distance);
  const double a = layer.cubic_coeff_a;
  const Value near = ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  const Value far = apply(Function::gate, a * (distance - 1) * (distance - 2) * (distance - 2), 2 - distance);
  return ops::select(apply(Function::less_equal, distance, ops::constant(distance.builder(), distance.type(), 1)), near,
                     far);
}

Value interpolated(const Resize& layer, Value x, const Stretch& stretch) {
  constexpr double max_reach = 512;
  const double shrink = layer.antialias ? smaller(1, stretch.scale).number() : 1;
  const double reach = std::ceil((layer.mode == Resize::Mode::linear ? 1 : 2) / shrink);
  if (reach > max_reach) unsupported("with antialias, a window can span at most ", 2 * max_reach, " cells");
  const auto taps = static_cast<std::int64_t>(2 * reach);
  // The tables are (taps, output).
  const Value places = coordinates(x.builder(), layer, stretch);
  const Value cells = apply(Function::floor, places) + (1 - reach) +
                      with_unit_axes(ops::cast(ops::iota(x.builder(), taps), DataType::float64), 1);
  Value weights = filter_at(layer, apply(Function::abs, cells - places) * shrink);
  if (layer.exclude_outside)
    weights = apply(Function::gate, weights,
                    apply(Function::equal, cells, ops::cast(inside(cells, stretch), DataType::float64)));
  // A NaN in a cell of no weight stays out.
  const Value read =
      folded(inside(ops::select(truth_of(weights), cells, apply(Function::floor, places + 0.5)), stretch));
  const Value factors = folded(ops::cast(weights / ops::sum(weights, 0, 1), x.type()));
  Value y;
  for (std::int64_t tap = 0; tap < taps; ++tap) {
    const auto row = [&](Value table) {
      return folded(ops::reshape(ops::slice(table, 0, {tap, tap + 1}), {stretch.output}));
    };
    const Value term = ops::gather(x, stretch.axis, row(read)) * along(row(factors), x, stretch.axis);
    y = y ? y + term : term;
  }
  return y;
}

std::vector<Stretch> stretches_of(const LayerContext& context, const Resize& layer) {
  using enum Resize::KeepAspectRatioPolicy;
  const Value x = context.inputs[resized_data];
  std::vector<std::int64_t> all(x.rank());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<std::size_t> axes = axes_in(x, layer.axes.value_or(all));
  const Sizes factors = context.sizes(resized_scales);
  const Shape extents = context.extents(resized_sizes);
  if (factors.size() + extents.size() != axes.size() || (!factors.empty() && !extents.empty()))
    invalid("it needs either scales or sizes, with a number for each of ", axes.size(), " axes");
  const bool keeps_ratio = factors.empty() && layer.keep_aspect_ratio_policy != stretch;
  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Extent given = x.shape()[axes[i]];
    const bool stays = factors.empty()
                           ? extents[i] == given || (given == sample_count && extents[i] == context.declared_samples())
                           : factors[i] == 1;
    if (stays && !keeps_ratio) continue;
    const Size input = given.size();
    if (input == 0) invalid("it cannot stretch an empty axis of the shape ", x.shape());
    // The product is a float32, since a scale such as 0.7 is one too.
    const Size output = factors.empty() ? extents[i].size() : floor(in_float32(input * factors[i]));
    stretches.push_back(
        stretch_by(axes[i], input, factors.empty() ? evaluate(Function::divide, output, input) : factors[i], output));
    if (factors.empty()) stretches.back().is_ratio = true;
  }
  if (!keeps_ratio || stretches.empty()) return stretches;
  Size scale = stretches[0].scale;
  for (const Stretch& one : stretches)
    scale = (layer.keep_aspect_ratio_policy == not_larger ? smaller : larger)(scale, one.scale);
  for (Stretch& one : stretches) one = stretch_by(one.axis, one.input, scale, floor(scale * one.input + 0.5));
  return stretches;
}

/// ONNX's node for the same, if runtimes are sure to agree with it: they take few axes, and round in their own ways.
std::optional<Layer> plain_node(const Resize& layer, Value x, const std::vector<Stretch>& stretches) {
  const auto is_plain = [](const Stretch& one) {
    return one.axis >= 2 && one.scale.is_number() && one.scale.is_whole() && one.is_ratio;
  };
  const auto rule = static_cast<std::size_t>(layer.coordinate_transformation_mode);
  const bool is_nearest = layer.mode == Resize::Mode::nearest;
  const bool rounds_down = layer.nearest_mode == Resize::NearestMode::floor;
  if (stretches.empty() || !std::ranges::all_of(stretches, is_plain) || layer.mode == Resize::Mode::cubic ||
      x.rank() > 5 || layer.exclude_outside || rule == 1 || rule > 4 ||
      (is_nearest &&
       (rounds_down ? rule != 4 : rule != 0 || layer.nearest_mode != Resize::NearestMode::round_prefer_floor)))
    return std::nullopt;
  return Layer{"Resize",
               {{"mode", is_nearest ? "nearest" : "linear"},
                {"nearest_mode", rounds_down ? "floor" : "round_prefer_floor"},
                {"coordinate_transformation_mode",
                 std::array{"half_pixel", "", "pytorch_half_pixel", "align_corners", "asymmetric"}[rule]}}};
}

Value resized(const LayerContext& context, const Resize& layer, Value x, const std::vector<Stretch>& stretches) {
  const auto define = [&](const Values& given) {
    Value y = given[0];
    for (const Stretch& stretch : stretches)
      y = (layer.mode == Resize::Mode::nearest ? nearest_cells : interpolated)(layer, y, stretch);
    return Values{y};
  };
  const std::optional<Layer> node = plain_node(layer, x, stretches);
  if (!node) return define({x})[0];
  Sizes scales(x.rank(), 1);
  for (const Stretch& stretch : stretches) scales[stretch.axis] = stretch.scale;
  return context.as_onnx_node(*node, {x, {}, context.list(scales, DataType::float32)}, define)[0];
}

}  // namespace

Value Resize::build(LayerContext& context) const {
  return resized(context, *this, context.inputs[resized_data], stretches_of(context, *this));
}

Value Upsampling::build(LayerContext& context) const {
  if (align_corners && mode != Mode::linear) invalid("align_corners serves only the mode linear");
  const IntegerList each = for_spatial_axes(factors, "factors", context.inputs[0]);
  const Value x = ops::move_axis(context.inputs[0], context.channels_of_input(), 1);
  std::vector<Stretch> stretches;
  for (std::size_t axis = 2; axis < x.rank(); ++axis) {
    const std::int64_t factor = each[axis - 2];
    if (factor < 1) invalid("each factor must be at least 1, but one is ", factor);
    if (factor > 1)
      stretches.push_back(stretch_by(axis, x.shape()[axis].size(), factor, x.shape()[axis].size() * factor));
  }
  Resize resize;
  resize.mode = mode == Mode::linear ? Resize::Mode::linear : Resize::Mode::nearest;
  if (align_corners) resize.coordinate_transformation_mode = Resize::CoordinateTransformationMode::align_corners;
  return ops::move_axis(resized(context, resize, x, stretches), 1, context.channels);
}

}  // namespace neurtran::layers
