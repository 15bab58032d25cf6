#include "io/onnx/export_pooling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/attributes.hpp"
#include "io/onnx/proto.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/window_attributes.hpp"

namespace neurtran::io::onnx {
namespace {

/// A window that is not placed keeps its rule for the padding, and `ceil_mode`, which drops a window since opset 22.
std::optional<Attributes> unplaced_attributes(const Layer& layer, Writer& writer) {
  if (layer.attributes.contains("output_shape") || layer.attributes.contains("edges")) return std::nullopt;
  Attributes attributes;
  for (const char* name : {"kernel_shape", "strides", "dilations", "pads", "auto_pad", "ceil_mode"}) {
    if (layer.attributes.contains(name)) attributes[name] = layer.attributes.at(name);
  }
  if (attributes.contains("auto_pad")) attributes.erase("ceil_mode");
  const auto may_pad_negatively = [](const WindowAxis& axis) { return axis.stride > axis.span() + 1; };
  if (read_text(attributes, "auto_pad").value_or("").starts_with("SAME") &&
      std::ranges::any_of(read_window(attributes).axes, may_pad_negatively))
    unsupported("with free extents and a stride beyond the window, ONNX needs numbers for the padding");
  if (read_flag(attributes, "ceil_mode").value_or(false)) writer.require_opset(22);
  return attributes;
}

/// The trailing pads end where the last window does, so that no `ceil_mode` is needed.
std::optional<Attributes> placed_attributes(const PoolingRule& rule) {
  Placement axes = rule.placement;
  for (PlacedAxis& axis : axes) {
    const std::int64_t after = std::max<std::int64_t>(0, axis.start(axis.output - 1) + axis.span() - axis.input);
    if (!axis.is_plain() || std::max(axis.before, after) >= axis.kernel || (rule.count_padding && after > axis.after))
      return std::nullopt;
    axis.after = after;
  }
  return window_attributes(axes);
}

/// Joins the cells of each window by `reduction`. A tap that reads nothing takes `neutral`, from one more cell.
std::string reduced(const ExportedPooling& exported, std::string x, std::string_view reduction, double neutral,
                    Writer& writer) {
  auto number = static_cast<std::int64_t>(exported.pooling.first_axis);
  for (const PlacedAxis& axis : exported.pooling.rule.placement) {
    if (axis.is_global()) {
      x = writer.apply(reduction, {x, writer.integers({number++})});
      continue;
    }
    if (checked_product(axis.output, axis.kernel) > max_known_elements)
      unsupported("its windows are too large for ONNX");
    std::vector<std::int64_t> cells;
    for (std::int64_t window = 0; window < axis.output; ++window) {
      const Range taps = axis.taps_on(window, axis.counted(false));
      for (std::int64_t tap = 0; tap < axis.kernel; ++tap)
        cells.push_back(taps.contains(tap) ? axis.cell_of(window, tap) : axis.input);
    }
    if (std::ranges::count(cells, axis.input) > 0)
      x = writer.apply("Pad", {x, writer.integers({0, 1}), writer.number(neutral), writer.integers({number})});
    x = writer.apply("Gather", {x, writer.constant({cells.data(), {axis.output, axis.kernel}}, int64_type)},
                     {{"axis", number}});
    x = writer.apply(reduction, {x, writer.integers({++number})}, {{"keepdims", std::int64_t{0}}});
  }
  return x;
}

std::string divided_by_counts(const ExportedPooling& exported, std::string y, Writer& writer) {
  std::size_t number = exported.pooling.first_axis;
  for (const PlacedAxis& axis : exported.pooling.rule.placement) {
    std::vector<std::int64_t> counts;
    for (std::int64_t window = 0; window < axis.output; ++window)
      counts.push_back(exported.pooling.rule.divisor(axis, window));
    Extents extents(exported.rank - number++, 1);
    extents[0] = axis.output;
    y = writer.apply("Div", {y, writer.reals({counts.data(), span_of(extents)})});
  }
  return y;
}

}  // namespace

Attributes window_attributes(const Placement& placement) {
  const auto list = [&](auto... members) {
    std::vector<std::int64_t> values;
    (std::ranges::copy(each(placement, members), std::back_inserter(values)), ...);
    return values;
  };
  return {{"kernel_shape", list(&PlacedAxis::kernel)},
          {"strides", list(&PlacedAxis::stride)},
          {"dilations", list(&PlacedAxis::dilation)},
          {"pads", list(&PlacedAxis::before, &PlacedAxis::after)}};
}

std::optional<Attributes> node_attributes(const ExportedPooling& exported, Writer& writer) {
  constexpr double largest_power = 1000;
  const PoolingRule& rule = exported.pooling.rule;
  const std::string& op_type = exported.layer.op_type;
  if (exported.weights || find_layer_kind(op_type)->has(LayerKind::not_in_onnx) ||
      rule.power != std::trunc(rule.power) || rule.power > largest_power)
    return std::nullopt;
  std::optional<Attributes> attributes = op_type.starts_with("Global") ? Attributes()
                                         : exported.is_placed          ? placed_attributes(rule)
                                                                       : unplaced_attributes(exported.layer, writer);
  if (!attributes) return std::nullopt;
  if (std::ranges::all_of(rule.placement, [](const PlacedAxis& axis) { return axis.dilation == 1; }))
    attributes->erase("dilations");
  if (rule.mode == PoolMode::average && attributes->contains("dilations")) writer.require_opset(19);
  if (rule.power != 0) (*attributes)["p"] = static_cast<std::int64_t>(rule.power);
  if (rule.count_padding) (*attributes)["count_include_pad"] = std::int64_t{1};
  if (rule.column_major) (*attributes)["storage_order"] = std::int64_t{1};
  return attributes;
}

std::string write_gathered(const ExportedPooling& exported, const std::string& x, Writer& writer) {
  if (!exported.is_placed)
    unsupported("ONNX has no such pooling, so it can be written only for inputs of fixed extents");
  const PoolingRule& rule = exported.pooling.rule;
  const bool is_max = rule.mode == PoolMode::max;
  const double neutral = is_max ? -std::numeric_limits<double>::infinity() : 0;
  const auto is_positive = [&](const std::string& value) { return writer.apply("Greater", {value, writer.number(0)}); };
  const std::string weights = exported.weights ? writer.reals(exported.weights->view()) : "";
  std::string y = x;
  if (exported.weights) y = writer.apply("Where", {is_positive(weights), y, writer.number(neutral)});
  if (rule.power != 0) y = writer.apply("Pow", {writer.apply("Abs", {y}), writer.number(rule.power)});
  if (exported.weights && !is_max) y = writer.apply("Mul", {y, weights});
  y = reduced(exported, y, is_max ? "ReduceMax" : "ReduceSum", neutral, writer);
  const std::string totals = exported.weights ? reduced(exported, weights, "ReduceSum", 0, writer) : "";
  if (rule.mode == PoolMode::average) {
    y = exported.weights
            ? writer.apply("Div", {y, writer.apply("Where", {is_positive(totals), totals, writer.number(1)})})
            : divided_by_counts(exported, y, writer);
  }
  if (rule.power != 0) y = writer.apply("Pow", {y, writer.number(1 / rule.power)});
  return exported.weights ? writer.apply("Where", {is_positive(totals), y, writer.number(exported.fill)}) : y;
}

}  // namespace neurtran::io::onnx
