// Resize, as weighted sums of gathers along one axis after another.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "nn/layers/layer_kind.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

using enum AttributeRule::Kind;

enum ResizeOperand : std::uint8_t { data, region, scales, sizes };
enum Mode : std::uint8_t { nearest, linear, cubic };

struct Stretch {
  std::size_t axis;
  std::int64_t input;
  std::int64_t output;
  double scale;
};

/// Where each cell of the output lies in the input.
std::vector<double> coordinates(const LayerContext& context, const Stretch& stretch) {
  enum Rule : std::uint8_t { half_pixel, symmetric, pytorch, corners, asymmetric, tensorflow };
  const std::size_t rule =
      context.choice("coordinate_transformation_mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                                        "align_corners", "asymmetric", "tf_half_pixel_for_nn"});
  const auto input = static_cast<double>(stretch.input);
  const auto output = static_cast<double>(stretch.output);
  const double unrounded = input * stretch.scale;
  if (rule == corners && std::abs(unrounded - output) > 1e-6 * output)
    unsupported(
        "runtimes disagree on align_corners with a scale that gives no whole extent; give sizes in place of scales");
  // Exact where a cell falls on a cell, or halfway between two, as it does when the scale is the ratio of the extents.
  const bool is_ratio = std::abs(unrounded - output) <= 1e-12 * output;
  // Any other scale is a rounded float32, and a quotient that is rounded so too finds the cell that was meant.
  const auto unscaled = [&](double place) {
    return is_ratio ? place * input / output : static_cast<float>(place / stretch.scale);
  };
  std::vector<double> places(static_cast<std::size_t>(stretch.output));
  std::iota(places.begin(), places.end(), 0.0);
  for (double& place : places) {
    switch (rule) {
      case corners: place = output == 1 ? 0 : place * (input - 1) / (output - 1); break;
      case asymmetric: place = unscaled(place); break;
      case tensorflow: place = unscaled(place + 0.5); break;
      case symmetric: place = unscaled(place + 0.5) - 0.5 + input / 2 * (1 - output / unrounded); break;
      default: place = rule == pytorch && output == 1 ? 0 : unscaled(place + 0.5) - 0.5;
    }
  }
  return places;
}

Value nearest_cells(const LayerContext& context, Value x, const Stretch& stretch) {
  const std::size_t rounding =
      context.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "opset_10"});
  std::vector<double> cells = coordinates(context, stretch);
  for (double& cell : cells) {
    const std::array rounded{std::ceil(cell - 0.5), std::floor(cell + 0.5), std::floor(cell), std::ceil(cell),
                             stretch.scale < 1 ? std::ceil(cell) : std::floor(cell)};
    cell = std::clamp(rounded[rounding], 0.0, static_cast<double>(stretch.input - 1));
  }
  return ops::gather(x, stretch.axis, context.list(cells));
}

/// The weight of a cell at the given distance: a tent, or Keys' cubic with the parameter `a`.
double filter(std::size_t mode, double a, double distance) {
  if (mode == linear) return std::max(0.0, 1 - distance);
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

Value interpolated(const LayerContext& context, Value x, const Stretch& stretch, std::size_t mode) {
  constexpr double max_reach = 512;
  const double shrink = context.flag("antialias") ? std::min(1.0, stretch.scale) : 1;
  const double reach = std::ceil((mode == linear ? 1 : 2) / shrink);
  if (reach > max_reach) unsupported("with antialias, a window can span at most ", 2 * max_reach, " cells");
  const double a = context.real("cubic_coeff_a", -0.75);
  const bool excludes_outside = context.flag("exclude_outside");
  const std::vector<double> places = coordinates(context, stretch);
  const auto taps = static_cast<std::size_t>(2 * reach);
  std::vector cells(taps, places);
  std::vector weights(taps, places);
  for (std::size_t i = 0; i < places.size(); ++i) {
    double total = 0;
    for (std::size_t tap = 0; tap < taps; ++tap) {
      const double cell = std::floor(places[i]) + 1 - reach + static_cast<double>(tap);
      const auto inside = [&](double any) { return std::clamp(any, 0.0, static_cast<double>(stretch.input - 1)); };
      total += weights[tap][i] =
          excludes_outside && cell != inside(cell) ? 0 : filter(mode, a, std::abs(cell - places[i]) * shrink);
      cells[tap][i] =
          inside(weights[tap][i] == 0 ? std::round(places[i]) : cell);  // A NaN in a cell of no weight stays out.
    }
    for (std::size_t tap = 0; tap < taps; ++tap) weights[tap][i] /= total;
  }
  Value y;
  for (std::size_t tap = 0; tap < taps; ++tap) {
    const Value factors = constant_array(x.builder(), {weights[tap].data(), {stretch.output}}, x.type());
    const Value term = ops::gather(x, stretch.axis, context.list(cells[tap])) * along(factors, x, stretch.axis);
    y = y ? y + term : term;
  }
  return y;
}

std::int64_t checked_extent(double extent) {
  if (!(extent >= 1) || extent > max_known_elements) invalid("an axis of its output would have the extent ", extent);
  return static_cast<std::int64_t>(extent);
}

std::vector<Stretch> stretches_of(const LayerContext& context) {
  const Value x = context.inputs[data];
  std::vector<std::int64_t> all(x.rank());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<std::size_t> axes = axes_in(x, read_integer_list(context.attributes(), "axes").value_or(all));
  const std::vector<double> factors = context.numbers(scales);
  const Shape extents = context.extents(sizes);
  if (factors.size() + extents.size() != axes.size() || (!factors.empty() && !extents.empty()))
    invalid("it needs either scales or sizes, with a number for each of ", axes.size(), " axes");
  const std::size_t policy = context.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Extent given = x.shape()[axes[i]];
    const bool stays = factors.empty()
                           ? extents[i] == given || (given == sample_count && extents[i] == context.declared_samples())
                           : factors[i] == 1;
    if (stays && (policy == 0 || !factors.empty())) continue;
    const auto input = static_cast<double>(given.fixed());
    // The product is a float32, since a scale such as 0.7 is one too.
    const double output = factors.empty() ? static_cast<double>(extents[i].fixed())
                                          : std::floor(static_cast<double>(static_cast<float>(input * factors[i])));
    stretches.push_back(
        {axes[i], given.fixed(), checked_extent(output), factors.empty() ? output / input : factors[i]});
  }
  if (policy != 0 && !extents.empty()) {
    const auto [least, most] = std::ranges::minmax(stretches, {}, &Stretch::scale);
    for (Stretch& stretch : stretches) {
      stretch.scale = policy == 1 ? least.scale : most.scale;
      stretch.output = checked_extent(std::floor(stretch.scale * static_cast<double>(stretch.input) + 0.5));
    }
  }
  return stretches;
}

Value build_resize(LayerContext& context) {
  const std::size_t mode = context.choice("mode", {"nearest", "linear", "cubic"});
  static_cast<void>(coordinates(context, {0, 1, 1, 1}));  // Refuses an unknown rule even if nothing is stretched.
  Value y = context.inputs[data];
  for (const Stretch& stretch : stretches_of(context))
    y = mode == nearest ? nearest_cells(context, y, stretch) : interpolated(context, y, stretch, mode);
  return y;
}

}  // namespace

LayerKinds resizing_kinds() {
  return {{"Resize",
           build_resize,
           {"X", {"roi", Slot::setting}, {"scales", Slot::setting}, {"sizes", Slot::setting}},
           {{"scales", reals, in_onnx},
            {"sizes", integers},
            {"axes", integers, in_onnx},
            {"mode", text, in_onnx},
            {"coordinate_transformation_mode", text, in_onnx},
            {"nearest_mode", text, in_onnx},
            {"cubic_coeff_a", real, in_onnx},
            {"exclude_outside", flag, in_onnx},
            {"extrapolation_value", real, in_onnx},
            {"antialias", flag, in_onnx},
            {"keep_aspect_ratio_policy", text, in_onnx}}}};
}

}  // namespace neurtran
