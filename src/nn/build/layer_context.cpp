#include "nn/build/layer_context.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numbers>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "nn/layers/layer_kind.hpp"
#include "nn/layers/window_attributes.hpp"
#include "ops/training.hpp"

namespace neurtran {

LayerContext::LayerContext(Assembly& assembly, std::size_t index, const TypedLayer& layer,
                           const std::vector<Assembly::Operand>& operands)
    : assembly_(assembly),
      index_(index),
      layer_(layer),
      operands_(operands),
      main_(operands.data()),
      type_(network_type()) {
  for (const Assembly::Operand& operand : operands) inputs.push_back(operand.value);
  if (!inputs[0]) return;  // It is a new parameter.
  const auto rank_of_batch = [](Value x) { return has_rows(x.shape()) ? x.rank() : 0; };
  for (std::size_t i = 1; i < operands.size(); ++i) {
    if (!is_setting(i) && operands[i].varies &&
        (!main_->varies || rank_of_batch(inputs[i]) > rank_of_batch(main_->value)))
      main_ = &operands[i];
  }
  layout = read_layout(layer_.layout, main_->layout);
  channels =
      layout == main_->layout ? main_->channels : channel_axis(layout, std::max<std::size_t>(2, main_->value.rank()));
  give_inputs_one_type();
}

void LayerContext::merge_layouts() {
  const std::size_t rank = main_->value.rank();
  const auto is_last = [&](const Assembly::Operand& one) {
    return one.value && one.layout == Layout::channels_last && one.value.rank() == rank;
  };
  if (layer_.layout || layout == Layout::channels_last || std::ranges::none_of(operands_, is_last)) return;
  layout = Layout::channels_last;
  channels = std::max<std::size_t>(2, rank) - 1;
}

bool LayerContext::is_setting(std::size_t slot) const {
  return layer_.origins[slot].slot != nullptr && layer_.origins[slot].slot->role == Slot::setting;
}

// Real numbers decide the type if there are any, and otherwise integers do.
void LayerContext::give_inputs_one_type() {
  std::vector<std::size_t> slots;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] && (i == 0 || !is_setting(i))) slots.push_back(i);
  }
  const auto precedence = [&](std::size_t i) {
    const ElementKind kind = element_kind_of(i);
    return std::pair(kind == ElementKind::reals ? 2 : static_cast<int>(is_whole(kind)),
                     neurtran::size_of(inputs[i].type()));
  };
  const std::size_t leader = std::ranges::max(slots, {}, precedence);
  element_kind = element_kind_of(element_kind_of(0) == ElementKind::truths ? leader : 0);
  type_ = inputs[leader].type();
  const LayerKind& kind = *layer_.kind;
  if (kind.has(LayerKind::takes_any_type)) return;
  if (is_index(type_) && !kind.has(LayerKind::keeps_integers)) type_ = DataType::float64;
  for (const std::size_t i : slots) {
    if (!is_real(inputs[i].type()) && !is_index(inputs[i].type()))
      unsupported(inputs[i].type(), " serves only pooling, and not ", kind.name, "; choose the dtype float32");
    inputs[i] = ops::cast(inputs[i], type_);
  }
}

Value LayerContext::need(std::size_t slot) const {
  if (!inputs[slot]) invalid("its input ", layer_.kind->slots[slot].name, " is missing");
  return inputs[slot];
}

Sizes LayerContext::sizes(std::size_t slot) const {
  if (!inputs[slot]) return {};
  return in_context([&] { return assembly_.evaluator_.sizes(inputs[slot]); }, "its input ",
                    layer_.kind->slots[slot].name);
}

std::vector<std::int64_t> LayerContext::integers(std::size_t slot) const {
  std::vector<std::int64_t> found;
  for (const Size size : sizes(slot)) found.push_back(size.fixed());
  return found;
}

Shape LayerContext::extents(std::size_t slot) const {
  const Sizes found = sizes(slot);
  if (found.size() > max_rank)
    unsupported("an array can have at most ", max_rank, " axes, but this one has ", found.size());
  Shape shape;
  for (const Size size : found) shape.push_back(extent_of(size));
  return shape;
}

std::optional<std::int64_t> LayerContext::declared_samples() const {
  const std::optional<std::size_t> axis = assembly_.request_.batch_axes[0];
  const std::int64_t extent =
      axis && !assembly_.architecture_.takes_any_shape(0) ? assembly_.architecture_.declared[0][*axis] : free_extent;
  return extent == free_extent ? std::nullopt : std::optional(extent);
}

Value LayerContext::weight(std::size_t slot, const Shape& shape, const Start& start) {
  const std::string_view name = layer_.kind->slots[slot].name;
  std::ranges::for_each(shape, &Extent::size);
  if (const Value given = inputs[slot]) {
    if (assembly_.request_.is_fresh && has_rows(given.shape())) invalid("it has too many inputs");
    std::ranges::for_each(given.shape(), &Extent::size);
    if (!ops::shared_shape(given.shape(), shape))
      invalid("the weight ", name, " must have the shape ", shape, ", but has the shape ", given.shape());
    return given;
  }
  if (layer_.holder != index_) invalid("the layer whose weights it shares has no weight ", name);
  if (!assembly_.request_.is_fresh) fail(Status::file_error, "the weight ", name, ", of shape ", shape, ", is missing");
  const Value made = assembly_.declare_weight(index_, name, shape, start);
  return inputs[slot] = layer_.kind->has(LayerKind::takes_any_type) ? made : ops::cast(made, type_);
}

std::int64_t LayerContext::count(std::string_view name, std::optional<std::int64_t> option, std::size_t slot,
                                 std::size_t axis) const {
  if (!option && inputs[slot] && axis < inputs[slot].rank()) option = inputs[slot].shape()[axis].fixed();
  const std::int64_t value = required(option, name);
  if (value < 1) invalid(name, " must be at least 1, but is ", value);
  return checked_product(1, value);
}

bool LayerContext::uses_bias(std::size_t slot) const {
  const bool is_used = layer_.use_bias.value_or(assembly_.request_.is_fresh || inputs[slot]);
  if (!is_used && inputs[slot]) invalid("it has no use for the weight ", Quoted{layer_.kind->slots[slot].name});
  return is_used;
}

std::optional<ConstView> LayerContext::constant(std::string_view name) const {
  const Array* array = assembly_.constant(layer_, name);
  return array == nullptr ? std::nullopt : std::optional(array->view());
}

std::optional<std::size_t> LayerContext::place_of_weight(std::size_t slot) const {
  const Values& weights = assembly_.weight_values_;
  const auto found = std::ranges::find(weights, inputs[slot]);
  return found == weights.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - weights.begin()));
}

Value LayerContext::dense(Value x, std::size_t slot, std::int64_t outputs, bool has_bias) {
  const Extent features = x.shape()[axis_of(x, -1)];
  const Value y = dense_product(x, weight(slot, {outputs, features}, Start::matrix(features.factor, outputs)));
  return has_bias ? y + weight(slot + 1, {outputs}) : y;
}

// Each sample draws a row of numbers, which then move to where the shape has that sample.
Value LayerContext::random_numbers(const Shape& shape, std::optional<double> chance, std::int64_t number) const {
  if (purpose() == Purpose::exporting) unsupported("an ONNX file cannot hold its random numbers");
  const Extent all = product(shape);
  const Extent samples = training().keys.shape()[0];
  if (all.has_length() || (samples.has_rows() && !all.has_rows()))
    unsupported("random numbers of the shape ", shape, " would be the same for all the samples");
  assembly_.has_drawn_ = true;
  const std::int64_t stream = static_cast<std::int64_t>(index_) + number * static_cast<std::int64_t>(max_layers);
  const Value rows =
      make_node<ops::Noise>({training().keys}, is_real(type_) ? type_ : network_type(), all.factor, chance, stream);
  const Size outer = all.has_rows() && !all.is_empty() ? floor_divide(all.per_row(), all.distance()) : 1;
  if (outer == 1) return ops::reshape(rows, shape);
  return ops::reshape(ops::move_axis(ops::reshape(rows, {samples, outer, all.distance()}), 0, 1), shape);
}

// This is the transform of Box and Muller.
Value LayerContext::normal_numbers(const Shape& shape) {
  const Value radius =
      ops::apply(Function::sqrt, -2.0 * ops::apply(Function::log, next_random_numbers(shape, std::nullopt)));
  return radius * ops::apply(Function::cos, (2 * std::numbers::pi) * next_random_numbers(shape, std::nullopt));
}

std::vector<LayerContext::Typed> LayerContext::apply(const Layer& layer, const std::vector<Typed>& operands) const {
  const LayerKind& kind = *find_layer_kind(layer.op_type);
  const Attributes attributes = normalize(layer.attributes, kind.rules, Text::of(kind.name));
  const std::unique_ptr<TypedLayer> part = kind.parsed(attributes);
  part->holder = index_;
  for (const Slot& slot : kind.slots) {
    if (slot.role != Slot::own) part->origins.push_back({&slot, -1});
  }
  std::vector<Assembly::Operand> given;
  for (const Typed& one : operands) given.push_back(assembly_.operand_of(one.value, one.element_kind));
  if (given.empty() || !given[0].value) invalid("its first operand is missing");
  if (kind.has(LayerKind::variadic) &&
      !std::ranges::all_of(given, [](const auto& one) { return static_cast<bool>(one.value); }))
    invalid("one of its operands is missing");
  while (part->origins.size() < given.size()) part->origins.push_back({nullptr, -1});
  given.resize(part->origins.size());
  assembly_.count_layers(1);
  const Assembly::Operand first = assembly_.build_with(index_, *part, given);
  assembly_.placement_ = {};
  std::vector<Typed> results{{first.value, first.element_kind}};
  for (const Assembly::Operand& later : first.later_results) results.push_back({later.value, later.element_kind});
  return results;
}

std::string_view LayerContext::name_of_source(std::size_t slot) const {
  return assembly_.architecture_.name_of_layer(static_cast<std::size_t>(layer_.origins[slot].layer));
}

bool LayerContext::is_statistic(std::size_t slot) const {
  const std::optional<std::size_t> place = place_of_weight(slot);
  return place && assembly_.weights_[*place].is_statistic;
}

std::optional<std::size_t> LayerContext::place_of_statistic(std::size_t slot) const {
  const std::optional<std::size_t> place = place_of_weight(slot);
  return place && is_statistic(slot) && !assembly_.architecture_.is_frozen(assembly_.weights_[*place]) ? place
                                                                                                       : std::nullopt;
}

void LayerContext::limit_samples(Range counts) const {
  if (!predicts(purpose())) return;
  const Range before = assembly_.result_.sample_counts.value_or(counts);
  const std::int64_t first = std::max(before.begin, counts.begin);
  assembly_.result_.sample_counts = Range{first, std::max(first, std::min(before.end, counts.end))};
}

Values LayerContext::as_onnx_node(Layer node, const Values& operands, const ops::Definition& define) const {
  const bool stays_whole = purpose() == Purpose::exporting && operands[0].type() == DataType::float32 && main_->varies;
  return stays_whole ? ops::composite(std::move(node), operands, define) : define(operands);
}

std::size_t LayerContext::channels_of_input() {
  if (inputs[0].rank() < 2)
    invalid("it needs an input with samples and channels, but got the shape ", inputs[0].shape());
  return channels = channel_axis(layout, inputs[0].rank());
}

void LayerContext::put_channels_last(Value y) {
  channels = y.rank() - 1;
  if (y.rank() > 2) layout = Layout::channels_last;
}

}  // namespace neurtran
