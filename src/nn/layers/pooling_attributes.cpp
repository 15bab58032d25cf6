#include "nn/layers/pooling_attributes.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "base/cells.hpp"
#include "base/data_type.hpp"
#include "base/messages.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/window_attributes.hpp"

namespace neurtran {
namespace {

using PoolOperator = layers::Pooling::Operator;

bool is_global(PoolOperator op) { return op >= PoolOperator::global_average_pool; }

/// Ignores case.
std::optional<PoolOperator> pool_operator(std::string_view op_type) {
  const auto& names = layers::Pooling::names;
  const auto* const found =
      std::ranges::find_if(names, [&](std::string_view name) { return is_one_of(op_type, {name}); });
  return found == names.end() ? std::nullopt : std::optional(static_cast<PoolOperator>(found - names.begin()));
}

std::size_t spatial_rank_of(const Shape& input, std::string_view pooling) {
  if (input.size() < 3 || input.size() > max_spatial_rank + 2)
    invalid(pooling, " needs samples, channels and 1 to 3 spatial axes, but got the shape ", input);
  return input.size() - 2;
}

/// The extents that a global or an adaptive pooling asks for. Nothing for one with a window.
std::optional<IntegerList> wanted_extents(const layers::Pooling& layer, const Shape& input) {
  if (is_global(layer.op))
    return IntegerList(spatial_rank_of(input, "global pooling, unlike adaptive pooling to the extent 1,"), 1);
  if (!layer.output_shape) return std::nullopt;
  if (layer.output_shape->empty() || layer.output_shape->size() > max_spatial_rank)
    unsupported("output_shape must have 1 to 3 axes, but has ", layer.output_shape->size());
  const char* const other = layer.kernel_shape               ? "kernel_shape"
                            : layer.strides                  ? "strides"
                            : layer.dilations                ? "dilations"
                            : layer.pads || layer.pads_after ? "pads"
                            : layer.auto_pad                 ? "auto_pad"
                            : layer.padding                  ? "padding"
                            : layer.edges                    ? "edges"
                                                             : nullptr;
  if (other != nullptr) invalid("output_shape cannot be given together with ", other);
  return layer.output_shape;
}

Window window_of(const layers::Pooling& layer, const Shape& input) {
  constexpr std::int64_t default_kernel = 2;
  return read_window(layer,
                     layer.kernel_shape
                         ? *layer.kernel_shape
                         : IntegerList(spatial_rank_of(input, "a pooling with no kernel_shape"), default_kernel),
                     false);
}

/// `side` is "x" or "y".
Quantization read_quantization(std::optional<double> scale, std::optional<std::int64_t> zero_point,
                               std::string_view side, DataType type, Quantization fallback) {
  if ((scale || zero_point) && !is_quantized(type))
    invalid(side, scale ? "_scale" : "_zero_point", " serves uint8 and int8, but the input holds ", type);
  const Range codes = range_of(type);
  if (zero_point && !codes.contains(*zero_point))
    invalid(side, "_zero_point must be from ", codes.begin, " to ", codes.end - 1, " for ", type, ", but is ",
            *zero_point);
  return {scale.value_or(fallback.scale), zero_point ? static_cast<double>(*zero_point) : fallback.zero_point};
}

PoolingRule read_rule(const layers::Pooling& layer, DataType type) {
  using enum PoolOperator;
  const auto is = [&](PoolOperator one, PoolOperator other) { return layer.op == one || layer.op == other; };
  const bool is_rms = is(rms_pool, global_rms_pool);
  PoolingRule rule{.mode = is(max_pool, global_max_pool)                     ? PoolMode::max
                           : is(average_pool, global_average_pool) || is_rms ? PoolMode::average
                                                                             : PoolMode::sum,
                   .count_padding = layer.count_include_pad,
                   .power = is(lp_pool, global_lp_pool) ? layer.p
                            : is_rms                    ? 2
                                                        : 0,
                   .column_major = layer.storage_order};
  rule.input = read_quantization(layer.x_scale, layer.x_zero_point, "x", type, {});
  rule.output = read_quantization(layer.y_scale, layer.y_zero_point, "y", type, rule.input);
  return rule;
}

}  // namespace

PlacedPooling place_pooling(const layers::Pooling& layer, DataType type, const Shape& input, Layout layout) {
  if (is_index(type)) invalid("x must hold float32, float64, float16, bfloat16, uint8 or int8, but holds ", type);
  const std::optional<IntegerList> wanted = wanted_extents(layer, input);
  const Window window = wanted ? Window{} : window_of(layer, input);
  const std::size_t needed = (wanted ? wanted->size() : window.axes.size()) + (layout == Layout::channels_last ? 1 : 0);
  if (input.size() < needed)
    invalid("this pooling needs an input with at least ", needed, " axes, but got the shape ", input);
  const std::size_t first_axis = input.size() - needed;

  PoolingRule rule = read_rule(layer, type);
  rule.placement =
      wanted ? place_adaptive({wanted->data(), wanted->size()}, input, first_axis) : place(window, input, first_axis);
  require_cell_in_every_window(rule.placement, input, first_axis);
  const std::int64_t taps = tap_count(rule.placement);
  if (!std::ranges::all_of(rule.placement, &PlacedAxis::is_global)) require_few_taps(taps);
  if (constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max(); rule.mode == PoolMode::max && taps > most)
    unsupported("a global maximum can take at most ", most, " cells, but this one has ", taps);
  return {rule, first_axis};
}

PlacedPooling place_pooling(const Layer& layer, DataType type, const Shape& input) {
  const std::optional<PoolOperator> op = pool_operator(layer.op_type);
  if (!op) invalid("the layer must be a pooling by max, average, sum, lp or rms, but is ", Quoted{layer.op_type});
  layers::Pooling pooling;
  pooling.op = *op;
  parse(layer.attributes, pooling);
  const PlacedPooling placed = place_pooling(pooling, type, input, read_layout(pooling.layout, Layout::channels_first));
  const LayerKind& kind = *find_layer_kind(layer.op_type);
  require_known(layer.attributes, kind.rules, kind.name);
  return placed;
}

Array cell_weights(const Cells& given, const PlacedPooling& pooling, DataType type, const Shape& input) {
  const AlignedCells cells(given, pooling, type, input);
  Array exact(DataType::float64, span_of(cells.extents));
  cells.read({0, exact.view().size()}, static_cast<double*>(exact.view().mutable_data()));
  Extents extents = cells.extents;
  for (std::size_t axis = pooling.first_axis; const PlacedAxis& placed : pooling.rule.placement) {
    if (!placed.free) extents[axis] = placed.input;
    ++axis;
  }
  Array weights =
      Array::from(broadcast(exact.view(), span_of(extents)), type == DataType::float64 ? type : DataType::float32);
  AlignedCells({.weights = weights.view()}, pooling, type, input).require_good_weights();
  return weights;
}

void warn_of_initializers(const Layer& layer, const Text& owner) {
  if (const auto names = read_text(layer.attributes, "initializers"))
    warn(owner, ": pooling has no use for the initialisers ", Quoted{*names}, ", which are ignored");
}

bool lacks_kernel(const layers::Pooling& layer) {
  return !is_global(layer.op) && !layer.output_shape && !layer.kernel_shape;
}

void require_kernel_shape(const Layer& layer) {
  const std::optional<PoolOperator> op = pool_operator(layer.op_type);
  if (op && !is_global(*op) && !layer.attributes.contains("output_shape"))
    required(read_integers(layer.attributes, "kernel_shape"), "kernel_shape");
}

}  // namespace neurtran
