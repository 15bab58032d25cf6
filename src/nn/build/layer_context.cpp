#include "nn/build/layer_context.hpp"

#include <algorithm>

#include "base/data_type.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/window_attributes.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace neurtran {

LayerContext::LayerContext(Assembly& assembly, std::size_t index, const LayerKind& kind,
                           const std::vector<Assembly::Operand>& operands)
    : assembly_(assembly), index_(index), kind_(kind), operands_(operands), layer_(&assembly.layers_[index]) {
  for (const Assembly::Operand& operand : operands) inputs.push_back(operand.value);
  const auto rank_of_batch = [](Value x) { return product(x.shape()).is_fixed() ? 0 : x.rank(); };
  const Assembly::Operand* main = operands.data();
  for (std::size_t i = 1; i < operands.size(); ++i) {
    const bool is_data = i >= kind.slots.size() || kind.slots[i].role != Slot::setting;
    if (is_data && operands[i].varies && (!main->varies || rank_of_batch(inputs[i]) > rank_of_batch(main->value)))
      main = &operands[i];
  }
  // A sequence's input has the default layout, so where it merges with what a layer made of it, the latter decides.
  const bool merges =
      flag("per_sample") || kind.name == "Expression" || (kind.name == "Concat" && !attributes().contains("axis"));
  const auto is_last = [&](const Assembly::Operand& one) {
    return one.value && one.layout == Layout::channels_last && one.value.rank() == main->value.rank();
  };
  if (merges && main->layout == Layout::channels_first && std::ranges::any_of(operands, is_last))
    attributes().try_emplace("layout", "channels_last");
  layout = read_layout(attributes(), main->layout);
  channels =
      layout == main->layout ? main->channels : channel_axis(layout, std::max<std::size_t>(2, main->value.rank()));
  give_inputs_one_type();
}

// Real numbers decide the type if there are any, and otherwise integers do.
void LayerContext::give_inputs_one_type() {
  std::vector<std::size_t> slots;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] && (i == 0 || i >= kind_.slots.size() || kind_.slots[i].role != Slot::setting)) slots.push_back(i);
  }
  const auto precedence = [&](std::size_t i) {
    return std::pair(operands_[i].element_kind == ElementKind::reals ? 2
                     : is_whole(operands_[i].element_kind)           ? 1
                                                                     : 0,
                     size_of(inputs[i].type()));
  };
  const std::size_t leader = std::ranges::max(slots, {}, precedence);
  element_kind =
      operands_[0].element_kind == ElementKind::truths ? operands_[leader].element_kind : operands_[0].element_kind;
  type_ = is_index(inputs[leader].type()) ? DataType::float64 : inputs[leader].type();
  for (const std::size_t i : slots) {
    if (product(inputs[i].shape()).factor == 0 && !kind_.has(LayerKind::moves))
      unsupported("an operand has no elements: its shape is ", inputs[i].shape());
    if (kind_.has(LayerKind::takes_any_type)) continue;
    if (!is_real(inputs[i].type()) && !is_index(inputs[i].type()))
      unsupported(inputs[i].type(), " serves only pooling, and not ", kind_.name, "; choose the dtype float32");
  }
  if (kind_.has(LayerKind::takes_any_type)) return;
  for (const std::size_t i : slots) inputs[i] = ops::cast(inputs[i], type_);
}

double LayerContext::real(std::string_view name, double fallback) const {
  return read_real(attributes(), name).value_or(fallback);
}

std::int64_t LayerContext::integer(std::string_view name, std::int64_t fallback) const {
  return read_integer(attributes(), name).value_or(fallback);
}

bool LayerContext::flag(std::string_view name, bool fallback) const {
  return read_flag(attributes(), name).value_or(fallback);
}

std::size_t LayerContext::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const auto text = read_text(attributes(), name);
  std::string names;
  std::size_t place = 0;
  for (const std::string_view one : choices) {
    if (!text || is_one_of(*text, {one})) return place;
    names.append(place++ == 0 ? "" : ", ").append(one);
  }
  unsupported(name, " must be one of ", names, ", but is ", Quoted{text.value_or("")});
}

Value LayerContext::need(std::size_t slot) const {
  if (!inputs[slot]) invalid("its input ", kind_.slots[slot].name, " is missing");
  return inputs[slot];
}

std::vector<double> LayerContext::numbers(std::size_t slot) const {
  if (!inputs[slot]) return {};
  return in_context([&] { return assembly_.evaluator_.numbers(inputs[slot]); }, "its input ", kind_.slots[slot].name);
}

std::vector<std::int64_t> LayerContext::integers(std::size_t slot) const {
  std::vector<std::int64_t> list;
  for (const double number : numbers(slot)) list.push_back(whole_number(number));
  return list;
}

Shape LayerContext::extents(std::size_t slot) const {
  if (!inputs[slot]) return {};
  const auto found =
      in_context([&] { return assembly_.evaluator_.extents(inputs[slot]); }, "its input ", kind_.slots[slot].name);
  if (found.size() > max_rank)
    unsupported("an array can have at most ", max_rank, " axes, but this one has ", found.size());
  return {found.begin(), found.end()};
}

Value LayerContext::number(double value) const { return ops::constant(assembly_.builder_, type_, value); }

Value LayerContext::list(const std::vector<double>& values) const {
  return constant_array(assembly_.builder_, {values.data(), {std::ssize(values)}}, DataType::float64);
}

std::optional<std::int64_t> LayerContext::declared_samples() const {
  const std::optional<std::size_t> axis = assembly_.request_.sample_axes[0];
  const std::int64_t extent = axis ? assembly_.architecture_.declared[0][*axis] : free_extent;
  return extent == free_extent ? std::nullopt : std::optional(extent);
}

Value LayerContext::weight(std::size_t slot, const Extents& extents, const Start& start) {
  const std::string_view name = kind_.slots[slot].name;
  const Shape shape = shape_of(span_of(extents));
  if (inputs[slot]) {
    if (assembly_.request_.is_fresh && !product(inputs[slot].shape()).is_fixed()) invalid("it has too many inputs");
    static_cast<void>(product(inputs[slot].shape()).fixed());
    if (inputs[slot].shape() != shape)
      invalid("the weight ", name, " must have the shape ", shape, ", but has the shape ", inputs[slot].shape());
    return inputs[slot];
  }
  if (assembly_.architecture_.holder_of(index_) != index_)
    invalid("the layer whose weights it shares has no weight ", name);
  if (!assembly_.request_.is_fresh)
    fail(Status::file_error, "the weight ", name, ", of shape ", extents, ", is missing");
  assembly_.weights_.push_back({index_, std::string(name), extents, 0,
                                kind_.slots[slot].role == Slot::statistic ? start : start.chosen_by(attributes())});
  return inputs[slot] =
             ops::cast(assembly_.weight_values_.emplace_back(assembly_.builder_.input({network_type(), shape})), type_);
}

std::int64_t LayerContext::size(const std::string& name, std::size_t slot, std::size_t axis) const {
  std::optional<std::int64_t> value = read_integer(attributes(), name);
  if (!value && inputs[slot] && axis < inputs[slot].rank()) value = inputs[slot].shape()[axis].fixed();
  if (required(value, name) < 1) invalid(name, " must be at least 1, but is ", required(value, name));
  return checked_product(1, required(value, name));
}

bool LayerContext::use_bias(std::size_t slot) {
  const bool is_new = assembly_.request_.is_fresh && layer_ == &assembly_.layers_[index_];
  attributes().try_emplace("use_bias", std::int64_t{is_new || inputs[slot] ? 1 : 0});
  if (!flag("use_bias") && inputs[slot]) invalid("it has no use for the weight ", Quoted{kind_.slots[slot].name});
  return flag("use_bias");
}

std::optional<ConstView> LayerContext::constant(std::string_view name) const {
  const Array* array = assembly_.constant(index_, name);
  return array == nullptr ? std::nullopt : std::optional(array->view());
}

std::optional<std::size_t> LayerContext::place_of_weight(std::size_t slot) const {
  const Values& weights = assembly_.weight_values_;
  const auto found = std::ranges::find(weights, inputs[slot]);
  return found == weights.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - weights.begin()));
}

Value LayerContext::dense(Value x, std::size_t slot, std::int64_t outputs, bool has_bias) {
  const std::int64_t count = x.shape()[axis_of(x, -1)].fixed();
  const Value y = dense_product(x, weight(slot, {outputs, count}, Start::matrix(count, outputs)));
  return has_bias ? y + weight(slot + 1, {outputs}) : y;
}

Value LayerContext::follow(const Recipe& recipe, const Values& operands) const {
  using Operand = Assembly::Operand;
  const auto add = [&](Layer other, std::vector<Operand> given) -> Operand {
    const LayerKind& kind = *find_layer_kind(other.op_type);
    given.resize(std::max(given.size(), kind.slots.size()));
    LayerContext context(assembly_, index_, kind, given);
    context.layer_ = &other;
    context.layout = Layout::channels_first;
    const Value y = kind.build(context);
    return {.value = y, .element_kind = context.element_kind, .varies = !is_whole(context.element_kind)};
  };
  const auto constant_of = [&](const Attribute& value) -> Operand {
    const DataType type = is_real(operands[0].type()) ? operands[0].type() : DataType::float64;
    if (const auto* scalar = std::get_if<double>(&value)) return {ops::constant(assembly_.builder_, type, *scalar)};
    if (const auto* scales = std::get_if<std::vector<double>>(&value)) return {list(*scales)};
    const auto& whole = std::get<std::vector<std::int64_t>>(value);
    return {list({whole.begin(), whole.end()}), ElementKind::int64};
  };
  std::vector<Operand> given;
  for (const Value operand : operands) given.push_back({.value = operand, .varies = true});
  const auto is_given = [](const Operand& operand) { return static_cast<bool>(operand.value); };
  return neurtran::follow(recipe, std::move(given), is_given, add, constant_of).value;
}

void LayerContext::put_channels_last(Value y) {
  channels = y.rank() - 1;
  if (y.rank() > 2) layout = Layout::channels_last;
}

ElementKind read_element_kind(const Attributes& attributes, std::string_view name) {
  const std::int64_t number = read_integer(attributes, name).value_or(onnx_float64);
  for (const ElementKind element_kind :
       {ElementKind::reals, ElementKind::int32, ElementKind::int64, ElementKind::truths}) {
    if (number == static_cast<std::int64_t>(element_kind)) return element_kind;
  }
  if (number != onnx_float64)
    unsupported(name, " must stand for float32, float64, int32, int64 or bool, but is ONNX's element type ", number);
  return ElementKind::reals;
}

std::size_t axis_of(Value x, std::int64_t axis, std::size_t extra) {
  const auto rank = static_cast<std::int64_t>(x.rank() + extra);
  if (!Range{-rank, rank}.contains(axis)) invalid("an input of shape ", x.shape(), " has no axis ", axis);
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

std::vector<std::size_t> axes_in(Value x, const std::vector<std::int64_t>& axes, std::size_t extra) {
  std::vector<std::size_t> found;
  for (const std::int64_t given : axes) {
    const std::size_t axis = axis_of(x, given, extra);
    if (std::ranges::count(found, axis) > 0) invalid("axes names the axis ", given, " twice");
    if (found.size() == max_rank) unsupported("an array can have at most ", max_rank, " axes");
    found.push_back(axis);
  }
  return found;
}

std::size_t channels_of(LayerContext& context) {
  const Value x = context.inputs[0];
  if (x.rank() < 2) invalid("it needs an input with samples and channels, but got the shape ", x.shape());
  return context.channels = channel_axis(context.layout, x.rank());
}

Value transposed(Value x) { return ops::move_axis(x, x.rank() - 1, x.rank() - 2); }

Value truth_of(Value x) { return 1 - ops::apply(Function::equal, x, ops::constant(x.builder(), x.type(), 0)); }

Value truncated(Value x) {
  return ops::apply(Function::sign, x) * ops::apply(Function::floor, ops::apply(Function::abs, x));
}

Value along(Value vector, Value x, std::size_t axis) {
  return ops::reshape(vector, join({product(vector.shape())}, Shape(x.rank() - axis - 1, 1)));
}

}  // namespace neurtran
