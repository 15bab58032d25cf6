#include "io/keras/emitter.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/keras/arrays.hpp"
#include "io/keras/masks.hpp"

namespace neurtran::io::keras {
namespace {

using Arrays = StoredWeights::value_type;

std::int64_t append(const Call& call, Layer layer, Arrays arrays, bool can_train) {
  if (call.network.layers.size() >= max_layers) unsupported("a network can have at most ", max_layers, " layers");
  layer.attributes.try_emplace("name", call.name);
  if (can_train && call.is_frozen) layer.set("frozen", std::int64_t{1});
  call.network.layers.push_back(std::move(layer));
  call.network.stored.push_back(std::move(arrays));
  return std::ssize(call.network.layers) - 1;
}

Arrays holding(Array value) {
  Arrays arrays;
  arrays.emplace("value", std::move(value));
  return arrays;
}

Array operand_of(const Call& call, const Layer& user, const Variable& variable) {
  const bool is_flipped =
      call.release().ran_on_theano() && variable.role == "kernel" && user.op_type.starts_with("Conv");
  return operand_from(user, variable.operand, is_flipped ? with_window_flipped(variable.values) : variable.values);
}

/// All the calls of a layer take their weights from one place, so that they train as one.
std::int64_t shared_variable(const Call& call, const Layer& user, const Variable& variable,
                             std::string_view suffix = "") {
  const auto found = call.network.shared.find(variable.values.data());
  if (found != call.network.shared.end()) return found->second;
  Arrays arrays = holding(operand_of(call, user, variable));
  Layer layer{"Constant"};
  layer.name(std::string(call.name).append(suffix)).set("trainable", std::int64_t{1});
  add_weight_rules(call, user, variable, "value", layer.attributes);
  return call.network.shared[variable.values.data()] = append(call, std::move(layer), std::move(arrays), true);
}

}  // namespace

// Freezing a model freezes its layers, but only in Keras 3 can one of them then be thawed on its own.
Call Call::inner(const Node& member, std::string member_name, Tensors member_inputs) const {
  return {network,
          member,
          std::move(member_name),
          member.is_frozen || (release().is_keras_3() ? network.is_frozen : is_frozen),
          std::move(member_inputs),
          nullptr,
          is_inference,
          is_time_distributed};
}

Tensor Call::x() const {
  if (inputs.size() != 1) bad_file("it takes one input, but gets ", inputs.size());
  return inputs[0];
}

Tensor Call::field() const {
  if (std::cmp_not_equal(x().rank, node.spatial_rank + 2))
    bad_file("its input must have ", node.spatial_rank + 2, " axes, but has ", x().rank);
  return x();
}

bool Call::is_channels_last() const { return (*this)["data_format"].text_or("channels_last") != "channels_first"; }

Integers Call::per_axis(const Json& setting) const {
  Integers values = setting.is_null() ? Integers{1} : integers_of(setting);
  if (values.size() == 1) values.resize(node.spatial_rank, values[0]);
  if (values.size() != node.spatial_rank || std::ranges::any_of(values, [](std::int64_t value) { return value < 1; }))
    bad_file(Quoted{setting.key()}, " must be ", node.spatial_rank, " positive numbers");
  return values;
}

ConstView Call::variable(std::size_t index, std::optional<std::size_t> rank) const {
  const ConstView values = node.variables.at(index).view();
  if (rank && values.extents().size() != *rank)
    bad_file("its weight ", Position{static_cast<std::int64_t>(index)}, " must have ", *rank,
             " axes, but has the shape ", values.extents());
  return values;
}

Operand Call::bias(std::string_view operand, std::size_t kernels) const {
  return node.variables.size() > kernels ? Operand(Variable{operand, variable(kernels), "bias"}) : Tensor{};
}

void Call::require_setting(std::string_view key, std::int64_t found) const {
  if ((*this)[key].integer_or(found) != found)
    bad_file(Quoted{key}, " is ", (*this)[key].integer(), ", but its weights are for ", found);
}

Tensor Call::weight(const Variable& variable, std::string_view suffix) const {
  return {shared_variable(*this, Layer{"Constant"}, variable, suffix), std::ssize(variable.values.extents())};
}

Tensor Call::add(std::string op_type, const std::vector<Operand>& operands, Attributes attributes,
                 std::optional<std::int64_t> rank) const {
  Layer layer{std::move(op_type), std::move(attributes)};
  Arrays arrays;
  Integers sources;
  std::int64_t highest = 0;
  for (const Operand& operand : operands) {
    if (const auto* tensor = std::get_if<Tensor>(&operand)) {
      sources.push_back(tensor->layer);
      highest = std::max(highest, tensor->rank);
      continue;
    }
    const auto& variable = std::get<Variable>(operand);
    const bool is_statistic = is_one_of(variable.operand, {"input_mean", "input_var"});
    if (node.uses > 1 && !is_statistic) {
      sources.push_back(shared_variable(*this, layer, variable));
    } else if (const auto holder = network.shared.find(variable.values.data()); holder != network.shared.end()) {
      layer.set("weights_of", holder->second);
    } else {
      arrays.emplace(variable.operand, operand_of(*this, layer, variable));
      add_weight_rules(*this, layer, variable, std::string(variable.operand), layer.attributes);
      // The statistics are the last operands, so no other layer comes before this one.
      if (is_statistic) network.shared[variable.values.data()] = std::ssize(network.layers);
    }
  }
  while (!sources.empty() && sources.back() < 0) sources.pop_back();
  if (!sources.empty()) layer.set("inputs", std::move(sources));
  if (std::cmp_greater(rank.value_or(highest), max_rank)) unsupported("an array can have at most ", max_rank, " axes");
  const bool can_train = !arrays.empty();
  return {append(*this, std::move(layer), std::move(arrays), can_train), rank.value_or(highest)};
}

Tensor Call::constant(Array values, std::string_view suffix) const {
  constexpr std::int64_t max_constants = std::int64_t{1} << 27;
  network.constant_count += values.view().size();
  if (network.constant_count > max_constants) unsupported("a network can have at most ", max_constants, " constants");
  const std::int64_t rank = std::ssize(values.extents());
  Layer layer{"Constant"};
  layer.name(std::string(name).append(suffix));
  return {append(*this, std::move(layer), holding(std::move(values)), false), rank};
}

Tensor Call::constant(double value) const {
  Array scalar(DataType::float64, {});
  *static_cast<double*>(scalar.view().mutable_data()) = value;
  return constant(std::move(scalar));
}

Tensor Call::cast(Tensor tensor, DataType type) const {
  Tensor result = add("Cast", {tensor}, {{"to", std::int64_t{type == DataType::int64 ? 7 : 1}}});
  result.is_integer = type == DataType::int64;
  return result;
}

Tensor Call::as_real(Tensor tensor) const {
  return tensor.is_integer ? cast(tensor, DataType::float32).with_mask(tensor.mask()) : tensor;
}

Tensor Call::truncated(Tensor tensor) const {
  return tensor.is_integer ? tensor : as_real(cast(tensor, DataType::int64).with_mask(tensor.mask()));
}

Tensor Call::transposed(Tensor tensor, const Integers& order) const {
  return std::ranges::is_sorted(order) ? tensor : add("Transpose", {tensor}, {{"perm", order}});
}

Tensor Call::squeezed(Tensor tensor, std::int64_t axis) const {
  return add("Squeeze", {tensor}, {{"axes", Integers{axis}}}, tensor.rank - 1);
}

Tensor Call::unsqueezed(Tensor tensor, std::int64_t axis) const {
  return add("Unsqueeze", {tensor}, {{"axes", Integers{axis}}}, tensor.rank + 1);
}

// Not a Flatten node, after which `paired` reorders the rows of a dense layer.
Tensor Call::flattened(Tensor tensor) const {
  return tensor.rank == 2 ? tensor : add("Reshape", {tensor}, {{"shape", Integers{0, -1}}}, 2);
}

Tensor Call::sliced(Tensor tensor, std::int64_t axis, std::int64_t start, std::int64_t end, std::int64_t step) const {
  return add(
      "Slice", {tensor},
      {{"starts", Integers{start}}, {"ends", Integers{end}}, {"axes", Integers{axis}}, {"steps", Integers{step}}});
}

Tensor Call::reduced(std::string op_type, Tensor tensor, const Integers& axes, bool keeps_axes) const {
  return add(std::move(op_type), {tensor}, {{"axes", axes}, {"keepdims", std::int64_t{keeps_axes ? 1 : 0}}},
             tensor.rank - (keeps_axes ? 0 : std::ssize(axes)));
}

Tensor Call::selected(Tensor condition, Tensor a, Tensor b) const {
  return add("Where", {add("Cast", {condition}, {{"to", std::int64_t{9}}}), a, b});
}

Tensor Call::extents(Tensor tensor, std::int64_t start, std::int64_t end) const {
  return add("Shape", {tensor}, {{"start", start}, {"end", end}}, 1);
}

Tensor Call::reshaped(Tensor tensor, const Tensors& parts, std::int64_t rank) const {
  return add("Reshape", {tensor, add("Concat", {parts.begin(), parts.end()}, {{"axis", std::int64_t{0}}})}, {}, rank);
}

Tensor of_unit_length(const Call& call, Tensor x, const Integers& axes, double least_square) {
  const Tensor square = call.reduced("ReduceSum", call.add("Mul", {x, x}), axes, true);
  return call.add("Div", {x, call.add("Sqrt", {call.add("Max", {square, call.constant(least_square)})})});
}

Shape shape_of_tensor(const Call& call, Tensor tensor) {
  constexpr std::int64_t most = 64;  // Each time, all the nodes are assembled.
  if (++call.network.shape_queries > most) unsupported("at most ", most, " layers can need the shape of their input");
  std::vector<Layer> layers = call.network.layers;
  StoredWeights& stored = call.network.stored;
  layers.push_back(Layer{"Output"}.set("inputs", Integers{tensor.layer}));
  stored.emplace_back();
  const Architecture start(std::move(layers), DataType::float32, stored);
  stored.pop_back();
  if (!start.base) unsupported("the shape of its input is not known");
  Shape shape = start.base->results.back().shape;
  std::ranges::replace_if(
      shape, [](Extent extent) { return extent.free != nullptr; }, free_extent);  // A formula ends with `start`.
  return shape;
}

const Rule* find_rule(const Node& node) {
  for (const std::span<const Rule> rules : {weighted_rules(), shaping_rules(), activation_rules(), noise_rules(),
                                            recurrent_rules(), attention_rules(), mask_rules()}) {
    if (const auto found = std::ranges::find(rules, node.kind, &Rule::kind); found != rules.end()) return &*found;
  }
  return nullptr;
}

VariableCount variable_count(const Node& node) {
  const Rule* rule = find_rule(node);
  return rule != nullptr && rule->count != nullptr ? rule->count(node.config) : VariableCount{};
}

void require_known_padding(const Call& call, const Integers& spans, const Integers& strides) {
  const bool is_symmetric =
      std::ranges::max(strides) == 1 && std::ranges::all_of(spans, [](std::int64_t span) { return span % 2 == 1; });
  if (const std::string& backend = call.release().backend(); !is_symmetric && is_one_of(backend, {"cntk", "mxnet"}))
    unsupported("the back end ", Quoted{backend}, " has its own padding 'same' for strides and even windows");
}

std::int64_t axis_in(Tensor tensor, std::int64_t axis) {
  if (axis < -tensor.rank || axis >= tensor.rank) bad_file("an input of ", tensor.rank, " axes has no axis ", axis);
  if (axis == 0 || axis == -tensor.rank) unsupported("it works along the axis of the samples");
  return axis < 0 ? axis + tensor.rank : axis;
}

Integers axes_in(Tensor tensor, const Json& setting) {
  Integers axes = setting.is_null() ? Integers{-1} : integers_of(setting);
  for (std::int64_t& axis : axes) axis = axis_in(tensor, axis);
  std::ranges::sort(axes);
  if (axes.empty() || std::ranges::adjacent_find(axes) != axes.end())
    bad_file(Quoted{setting.key()}, " must name one or more different axes");
  return axes;
}

Integers order_ending_in(Tensor tensor, const Integers& axes) {
  Integers order(static_cast<std::size_t>(tensor.rank));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](std::int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  return order;
}

Integers inverse(const Integers& order) {
  Integers places;
  for (std::int64_t axis = 0; axis < std::ssize(order); ++axis)
    places.push_back(std::ranges::find(order, axis) - order.begin());
  return places;
}

}  // namespace neurtran::io::keras
