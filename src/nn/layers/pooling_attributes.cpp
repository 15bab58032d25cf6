#include "nn/layers/pooling_attributes.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "base/attributes.hpp"
#include "base/cells.hpp"
#include "base/data_type.hpp"
#include "base/messages.hpp"
#include "nn/layers/window_attributes.hpp"

namespace neurtran {
namespace {

constexpr std::int64_t default_kernel = 2;

struct PoolKind {
  std::string_view name;
  PoolMode mode;
  double power = 0;
  bool is_global = false;
};

std::optional<PoolKind> kind_of(std::string_view op_type) {
  constexpr std::array<PoolKind, 5> kinds{{{"MaxPool", PoolMode::max},
                                           {"AveragePool", PoolMode::average},
                                           {"SumPool", PoolMode::sum},
                                           {"LpPool", PoolMode::sum, 2},
                                           {"RmsPool", PoolMode::average, 2}}};
  constexpr std::string_view global = "Global";
  const bool is_global = is_one_of(op_type.substr(0, global.size()), {global});
  for (PoolKind kind : kinds) {
    kind.is_global = is_global;
    if (is_one_of(op_type.substr(is_global ? global.size() : 0), {kind.name})) return kind;
  }
  return std::nullopt;
}

std::size_t spatial_rank_of(const Shape& input, std::string_view pooling) {
  if (input.size() < 3 || input.size() > max_spatial_rank + 2)
    invalid(pooling, " needs samples, channels and 1 to 3 spatial axes, but got the shape ", input);
  return input.size() - 2;
}

/// The extents that a global or an adaptive pooling asks for. Nothing for one with a window.
std::optional<IntegerList> wanted_extents(const PoolKind& kind, const Attributes& attributes, const Shape& input) {
  if (kind.is_global)
    return IntegerList(spatial_rank_of(input, "global pooling, unlike adaptive pooling to the extent 1,"), 1);
  auto extents = read_integers(attributes, "output_shape");
  if (!extents) return std::nullopt;
  if (extents->empty() || extents->size() > max_spatial_rank)
    unsupported("output_shape must have 1 to 3 axes, but has ", extents->size());
  for (const std::string_view name : {"kernel_shape", "strides", "dilations", "pads", "auto_pad", "padding", "edges"}) {
    if (attributes.contains(name)) invalid("output_shape cannot be given together with ", name);
  }
  return extents;
}

Window window_of(const Attributes& attributes, const Shape& input) {
  if (attributes.contains(std::string_view("kernel_shape"))) return read_window(attributes);
  return read_window(attributes, IntegerList(spatial_rank_of(input, "a pooling with no kernel_shape"), default_kernel));
}

Quantization read_quantization(const Attributes& attributes, std::string_view scale_name, std::string_view zero_name,
                               DataType type, Quantization fallback) {
  const auto scale = read_real(attributes, scale_name);
  const auto zero_point = read_integer(attributes, zero_name);
  if ((scale || zero_point) && !is_quantized(type))
    invalid(scale ? scale_name : zero_name, " serves uint8 and int8, but the input holds ", type);
  constexpr double extreme_scale = 1e18;  // The ratio of two is a float32.
  if (scale && (*scale < 1 / extreme_scale || *scale > extreme_scale))
    invalid(scale_name, " must be from ", 1 / extreme_scale, " to ", extreme_scale, ", but is ", *scale);
  const Range codes = range_of(type);
  if (zero_point && !codes.contains(*zero_point))
    invalid(zero_name, " must be from ", codes.begin, " to ", codes.end - 1, " for ", type, ", but is ", *zero_point);
  return {scale.value_or(fallback.scale), zero_point ? static_cast<double>(*zero_point) : fallback.zero_point};
}

PoolingRule read_rule(const PoolKind& kind, const Attributes& attributes, DataType type) {
  const auto flag = [&](PoolMode mode, std::string_view name) {
    return kind.mode == mode && !kind.is_global && read_flag(attributes, name).value_or(false);
  };
  PoolingRule rule{.mode = kind.mode,
                   .count_padding = flag(PoolMode::average, "count_include_pad"),
                   .power = kind.power,
                   .column_major = flag(PoolMode::max, "storage_order")};
  if (kind.name == "LpPool") {
    rule.power = read_real(attributes, "p").value_or(kind.power);
    if (rule.power <= 0) invalid("p must be positive, but is ", rule.power);
  }
  rule.input = read_quantization(attributes, "x_scale", "x_zero_point", type, {});
  rule.output = read_quantization(attributes, "y_scale", "y_zero_point", type, rule.input);
  return rule;
}

}  // namespace

PlacedPooling place_pooling(const Layer& layer, DataType type, const Shape& input, Layout layout) {
  const std::optional<PoolKind> kind = kind_of(layer.op_type);
  if (!kind) invalid("the layer must be a pooling by max, average, sum, lp or rms, but is ", Quoted{layer.op_type});
  if (is_index(type)) invalid("x must hold float32, float64, float16, bfloat16, uint8 or int8, but holds ", type);
  const std::optional<IntegerList> wanted = wanted_extents(*kind, layer.attributes, input);
  const Window window = wanted ? Window{} : window_of(layer.attributes, input);
  const std::size_t needed = (wanted ? wanted->size() : window.axes.size()) + (layout == Layout::channels_last ? 1 : 0);
  if (input.size() < needed)
    invalid("this pooling needs an input with at least ", needed, " axes, but got the shape ", input);
  const std::size_t first_axis = input.size() - needed;

  read_text(layer.attributes, "initializers");
  PoolingRule rule = read_rule(*kind, layer.attributes, type);
  rule.placement =
      wanted ? place_adaptive({wanted->data(), wanted->size()}, input, first_axis) : place(window, input, first_axis);
  require_cell_in_every_window(rule.placement, input, first_axis);
  const std::int64_t taps = tap_count(rule.placement);
  if (!std::ranges::all_of(rule.placement, &PlacedAxis::is_global)) require_few_taps(taps);
  if (constexpr std::int64_t most = std::numeric_limits<std::int32_t>::max(); rule.mode == PoolMode::max && taps > most)
    unsupported("a global maximum can take at most ", most, " cells, but this one has ", taps);
  return {rule, first_axis};
}

Array cell_weights(const Cells& given, const PlacedPooling& pooling, DataType type, const Shape& input) {
  const AlignedCells cells(given, pooling, type, input);
  Array exact(DataType::float64, span_of(cells.extents));
  cells.read({0, exact.view().size()}, static_cast<double*>(exact.view().mutable_data()));
  Extents extents = cells.extents;
  for (std::size_t i = 0; i < pooling.rule.placement.size(); ++i)
    extents[pooling.first_axis + i] = pooling.rule.placement[i].input;
  Array weights =
      Array::from(broadcast(exact.view(), span_of(extents)), type == DataType::float64 ? type : DataType::float32);
  AlignedCells({.weights = weights.view()}, pooling, type, input).require_good_weights();
  return weights;
}

void warn_of_initializers(const Layer& layer, const Text& owner) {
  if (const auto names = read_text(layer.attributes, "initializers"))
    warn(owner, ": pooling has no use for the initialisers ", Quoted{*names}, ", which are ignored");
}

void require_kernel_shape(const Layer& layer) {
  const std::optional<PoolKind> kind = kind_of(layer.op_type);
  if (kind && !kind->is_global && !layer.attributes.contains("output_shape"))
    required(read_integers(layer.attributes, "kernel_shape"), "kernel_shape");
}

}  // namespace neurtran
