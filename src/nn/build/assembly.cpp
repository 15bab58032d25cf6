#include "nn/build/assembly.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "control/loop.hpp"
#include "nn/build/control_flow.hpp"
#include "nn/build/layer_context.hpp"
#include "nn/layers/activations.hpp"
#include "nn/layers/array_functions.hpp"
#include "nn/layers/graph_parts.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/window_attributes.hpp"
#include "nn/model/regularization.hpp"
#include "ops/elementwise.hpp"
#include "ops/pooling.hpp"
#include "runtime/device.hpp"

namespace neurtran {
namespace {

/// Gives `spec` the extents of one sample.
void set_sample(TensorSpec& spec, const Shape& sample) {
  for (const Extent extent : sample) {
    spec.by_length[spec.extents.size()] = extent.has_length();
    spec.extents.push_back(extent.free == nullptr ? extent.factor : free_extent);
  }
}

Value before_moves(Value x) {
  while (made_by<ops::Reshape>(x) != nullptr || made_by<ops::Permute>(x) != nullptr) x = x.operand();
  return x;
}

}  // namespace

bool only_hands_on(const TypedLayer& layer) {
  return layer.as<layers::Constant>() != nullptr || layer.as<layers::Result>() != nullptr;
}

Assembly::Assembly(const Architecture& architecture, const Request& request)
    : architecture_(architecture), request_(request), weights_(architecture.weights) {
  result_.has_samples = !has_no_batch(request.batch_axes);
  result_.has_several_batches =
      architecture.takes_any_shape() ? result_.has_samples : have_different_names(architecture, request.batch_axes);
  if (!result_.has_samples) result_.mixing = architecture.mixing.str().empty() ? request.mixing : architecture.mixing;
}

Shape Assembly::shape_of_input(std::size_t index, Symbol rows) const {
  Shape shape;
  auto given = request_.samples[index].begin();
  const std::size_t rank = request_.samples[index].size() + (request_.batch_axes[index] ? 1 : 0);
  if (rank > max_rank) unsupported("an array can have at most ", max_rank, " axes, with that of the samples");
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (axis == request_.batch_axes[index]) {
      shape.emplace_back(1, rows);
    } else if (const std::int64_t extent = *given++; request_.has_length && architecture_.length_axes[index][axis]) {
      shape.emplace_back(1, Symbol::length);
    } else if (extent == free_extent) {  // No name from a file holds a semicolon.
      const std::string& name = architecture_.axis_names[index][axis];
      shape.emplace_back(
          sizes_->axis(name.empty() ? Text::of(architecture_.input_names[index], ";", axis).str() : name, index, axis));
    } else {
      shape.emplace_back(extent);
    }
  }
  return shape;
}

Assembly::Operand Assembly::start(std::size_t index, const layers::Input& input) {
  const ElementKind element_kind = input.any_shape ? element_kind_in(request_.arrays[index]) : element_kind_of(input);
  const Layout layout = read_layout(input.layout, Layout::channels_first);
  const GraphPart part = graph_part_of(input);
  const std::optional<std::size_t> axis = request_.batch_axes[index];
  const Extents& declared = architecture_.declared[index];
  const Shape shape = shape_of_input(index, part.rows);
  const Shape sample = axis ? join(axes_of(shape, 0, *axis), axes_of(shape, *axis + 1)) : shape;
  const DataType type = is_whole(element_kind) ? DataType::int64 : architecture_.type;
  const bool is_exported = request_.purpose == Purpose::exporting;
  Value x = inputs_.emplace_back(builder_.input({type, is_exported ? shape : join({axis ? shape[*axis] : 1}, sample)}));
  result_.has_graphs = result_.has_graphs || part.rows != Symbol::samples;
  set_sample(
      result_.inputs.emplace_back(TensorSpec{.extents = {},
                                             .type = type,
                                             .element_kind = element_kind,
                                             .sample_axis = axis.value_or(0),
                                             .is_shared = !axis && result_.has_samples,
                                             .id_count = is_whole(element_kind) ? input.id_count.value_or(0) : 0,
                                             .rows = part.rows,
                                             .points_to = part.points_to,
                                             .is_scalar = axis && declared.size() == 2 && declared[1 - *axis] == 1}),
      sample);
  if (input.any_shape) result_.inputs.back().given_rank = request_.arrays[index].extents().size();
  if (!axis) evaluator_.offer(x, request_.arrays.empty() ? nullptr : &request_.arrays[index]);
  if (!is_exported) x = axis ? ops::move_axis(x, 0, *axis) : ops::reshape(x, sample);
  if (!is_exported && element_kind == ElementKind::truths && is_real(type)) x = truth_of(x);
  return {x, element_kind, layout, channel_axis(layout, std::max<std::size_t>(2, x.rank())), true};
}

const Array* Assembly::constant(const TypedLayer& layer, std::string_view name) const {
  const auto place = find_array(architecture_.constants, layer.holder, name);
  return place ? &architecture_.constants[*place].values : nullptr;
}

/// The operand that the layer itself holds, as an array or as an attribute.
Assembly::Operand Assembly::own_operand(const TypedLayer& layer, const Origin& origin) {
  if (const auto place = find_array(weights_, layer.holder, origin.slot->name))
    return {.value = weight_values_[*place], .varies = true};
  const DataType real = is_real(architecture_.type) ? architecture_.type : DataType::float32;
  if (origin.stated) {
    const ConstView values = origin.stated->view();
    return {constant_array(builder_, values, values.extents().empty() ? real : values.type()),
            is_index(values.type()) ? ElementKind::int64 : ElementKind::reals};
  }
  const Array* const array = constant(layer, origin.slot->name);
  if (array == nullptr) return {};
  const auto* const options = layer.as<layers::Constant>();
  const std::optional<std::int64_t> stated = options == nullptr ? std::nullopt : options->element_type;
  const ElementKind element_kind = element_kind_for(stated);
  const DataType type = is_whole(element_kind) ? DataType::int64 : stated == onnx_float64 ? DataType::float64 : real;
  if (request_.purpose != Purpose::exporting || options == nullptr || !options->unsettled)
    return {constant_array(builder_, array->view(), type), element_kind};
  std::shared_ptr<const Array>& literal = result_.unsettled[layer.holder];
  if (!literal) literal = std::make_shared<const Array>(Array::from(array->view(), type));
  return {ops::literal(builder_, literal), element_kind};
}

Value Assembly::declare_weight(std::size_t index, std::string_view name, const Shape& shape, const Start& start) {
  const TypedLayer& layer = architecture_.layer(index);
  if (!product(shape).is_fixed())
    unsupported("the size of its weights depends on an extent of the input, which therefore cannot be left free");
  const bool is_statistic = std::ranges::find(layer.kind->slots, name, &Slot::name)->role == Slot::statistic;
  const auto choice = start.option == "init"        ? layer.init
                      : start.option == "bias_init" ? layer.bias_init
                                                    : std::nullopt;
  weights_.push_back(
      {index, std::string(name), fixed_extents(shape), 0, is_statistic ? start : start.chosen_by(choice)});
  return weight_values_.emplace_back(builder_.input({architecture_.type, shape}));
}

// This is the rule that finds a layer which mixes the samples: no node may drop their axis. The operators themselves
// refuse to work along it, and to reshape it into another.
void Assembly::require_samples_apart(std::size_t first_node) {
  for (std::size_t i = first_node; i < builder_.nodes().size(); ++i) {
    const Node& node = builder_.nodes()[i];
    if (std::ranges::any_of(builder_.values(node.outputs), has_rows, &Value::shape)) continue;
    for (const Value input : builder_.values(node.inputs)) std::ranges::for_each(input.shape(), require_no_rows);
  }
}

Assembly::Operand Assembly::later_result(const layers::Result& layer) const {
  const std::int64_t source = layer.origins[0].layer;
  const Operand first = source < 0 ? Operand{} : result_for(source);
  if (!first.value) return {};  // It is one of a branch that is not taken.
  const std::string_view before = architecture_.layer(static_cast<std::size_t>(source)).kind->name;
  if (layer.of && *layer.of != before)
    invalid("it must come straight after a layer ", Quoted{*layer.of}, ", but comes after ", Quoted{before});
  if (layer.index < 1 || layer.index > std::ssize(first.later_results))
    unsupported("its input has no result with the index ", layer.index);
  return first.later_results[static_cast<std::size_t>(layer.index - 1)];
}

Assembly::Operand Assembly::build_layer(std::size_t index) {
  const TypedLayer& layer = architecture_.layer(index);
  const LayerKind& kind = *layer.kind;
  if (const auto* input = layer.as<layers::Input>()) return start(index, *input);
  if (const auto* result = layer.as<layers::Result>()) return later_result(*result);
  std::vector<Operand> operands;
  for (const Origin& origin : layer.origins)
    operands.push_back(origin.layer < 0 ? own_operand(layer, origin) : result_for(origin.layer));
  const auto* const parameter = layer.as<layers::Constant>();
  const bool is_new_parameter = parameter != nullptr && parameter->shape && !operands[0].value;
  if (!is_new_parameter && !operands[0].value) invalid("its input ", kind.slots[0].name, " is missing");

  return build_with(index, layer, operands);
}

Assembly::Operand Assembly::operand_of(Value value, ElementKind element_kind) {
  while (value && dependences_.size() <= value.id()) {
    const Value next(builder_, dependences_.size());
    const Node* const node = next.producer();
    bool varies = node == nullptr;
    bool is_measured = made_by<ops::Measure>(next) != nullptr || !std::ranges::all_of(next.shape(), &Extent::is_fixed);
    for (std::size_t i = 0; node != nullptr && i < node->inputs.size(); ++i) {
      varies = varies || dependences_[node->inputs[i]].first;
      is_measured = is_measured || dependences_[node->inputs[i]].second;
    }
    dependences_.emplace_back(varies, is_measured && !varies);
  }
  if (!value) return {};
  const auto [varies, is_measured] = dependences_[value.id()];
  return {.value = value, .element_kind = element_kind, .varies = varies, .is_measured = is_measured};
}

Assembly::Operand Assembly::build_with(std::size_t index, const TypedLayer& layer,
                                       const std::vector<Operand>& operands) {
  const LayerKind& kind = *layer.kind;
  const bool is_new_parameter = !operands[0].value;
  const std::size_t first_node = builder_.nodes().size();
  LayerContext context(*this, index, layer, operands);
  const Value y = activated(context, layer, layer.build(context));
  if (request_.purpose != Purpose::training || !kind.has(LayerKind::learns_from_batch))
    require_samples_apart(first_node);
  placement_ = context.placement;

  const bool varies =
      !kind.has(LayerKind::reads_only_shapes) && (is_new_parameter || std::ranges::any_of(operands, &Operand::varies));
  const bool is_measured =
      !varies && (kind.has(LayerKind::reads_only_shapes) || std::ranges::any_of(operands, &Operand::is_measured));
  const auto operand_for = [&](Value value, ElementKind element_kind) -> Operand {
    if (is_whole(element_kind)) value = ops::cast(value, DataType::int64);
    if (element_kind == ElementKind::int32 && varies && !kind.has(LayerKind::moves)) value = wrapped_to_int32(value);
    if (is_measured) value = evaluator_.simplified(value);
    return {value,
            element_kind,
            context.layout,
            std::min(context.channels, std::max<std::size_t>(2, value.rank()) - 1),
            varies,
            is_measured && made_by<ops::Literal>(before_moves(value)) == nullptr &&
                made_by<ops::Constant>(before_moves(value)) == nullptr};
  };
  Operand result = operand_for(y, context.element_kind);
  for (const auto& [value, element_kind] : context.later_results)
    result.later_results.push_back(operand_for(value, element_kind));
  return result;
}

Value Assembly::finish_output(const Operand& output) {
  if (!output.value) invalid("its input is missing");
  const Shape shape = output.value.shape();
  const auto counts_rows = [](Extent extent) { return extent.has_rows() && extent == Extent(1, extent.rows()); };
  const auto axis = static_cast<std::size_t>(std::ranges::find_if(shape, counts_rows) - shape.begin());
  if (result_.has_samples && axis == shape.size())
    unsupported("the output must have one entry for each sample, but has the shape ", shape);
  const bool is_behind = !result_.has_samples || output.channels < axis;
  const Value y =
      result_.has_samples ? ops::move_axis(output.value, axis, 0) : ops::reshape(output.value, join({1}, shape));
  const bool is_exported = request_.purpose == Purpose::exporting;
  set_sample(
      result_.outputs.emplace_back(TensorSpec{
          .extents = {},
          .type = y.type(),
          .element_kind = output.element_kind,
          .channels = is_exported ? output.channels : std::min(output.channels + (is_behind ? 1 : 0), y.rank() - 1),
          .sample_axis = result_.has_samples ? axis : 0,
          .rows = result_.has_samples ? shape[axis].symbol : Symbol::samples,
          .holds_positions = y.type() == DataType::int64 && made_by<ops::Pool>(before_moves(y)) != nullptr}),
      axes_of(y.shape(), 1));
  return is_exported ? output.value : y;
}

void Assembly::note_positions() {
  for (const Node& node : builder_.nodes()) {
    if (operator_of<ops::Unpool>(node) == nullptr) continue;
    Value indices(builder_, node.inputs[1]);
    while (made_by<ops::Reshape>(indices) != nullptr) indices = indices.operand();
    if (made_by<ops::Pool>(indices) != nullptr) continue;
    const auto input = static_cast<std::size_t>(std::ranges::find(inputs_, indices) - inputs_.begin());
    const std::int64_t size = product(Value(builder_, node.outputs[0]).shape()).factor;
    if (input == inputs_.size() || (result_.inputs[input].positions != 0 && result_.inputs[input].positions != size))
      unsupported("the indices of an unpooling must come straight from a max pooling, or from an input of their own");
    result_.inputs[input].positions = size;
  }
}

void Assembly::count_layers(std::size_t count) {
  built_layers_ += count;
  if (built_layers_ > max_built_layers)
    unsupported("a network can come to at most ", max_built_layers,
                " layers, with each step of the loops that it unrolls");
}

void Assembly::keep_result(std::size_t index, const Operand& result) {
  results_[index] = result;
  result_.results[index] = {result.value ? result.value.shape() : Shape(), result.element_kind, result.layout,
                            result.channels, std::exchange(placement_, {})};
}

Assembly::Operand Assembly::result_for(std::int64_t source) const {
  const auto index = static_cast<std::size_t>(source);
  Operand result = results_[index];
  for (const auto& [first, is_taken] : guards_) {
    if (!result.varies || (index >= first && !only_hands_on(architecture_.layer(index)))) continue;
    const DataType type = result.value.type();
    if (!is_real(type) && !is_index(type)) unsupported("a branch or a loop on the data cannot take ", type);
    result.value = ops::apply(Function::keep, result.value, ops::cast(is_taken, type));
  }
  return result;
}

void Assembly::build_layers(std::size_t first, std::size_t last) {
  for (std::size_t index = first; index < last; ++index) {
    builder_.set_layer(index);
    const TypedLayer& layer = architecture_.layer(index);
    const auto add = [&] {
      count_layers(1);
      if (layer.kind->has(LayerKind::marks_control)) {
        index = ControlFlow::build(*this, index);
      } else {
        keep_result(index, build_layer(index));
      }
      if (layer.as<layers::Output>() != nullptr) outputs_.push_back(finish_output(results_[index]));
    };
    in_context(add, "layer ", Quoted{architecture_.name_of_layer(index)});
  }
}

/// The first of these two sums is to be divided by the number of samples, and the second is not.
Values Assembly::activity_penalties() {
  Values sums(2, ops::constant(builder_, DataType::float64, 0));
  for (std::size_t index = 0; index < results_.size(); ++index) {
    const TypedLayer& layer = architecture_.layer(index);
    if (!layer.activity_penalty || !results_[index].value) continue;
    Value& sum = sums[layer.activity_summed ? 1 : 0];
    sum = sum + in_context([&] { return activity_penalty(layer, results_[index].value); }, "layer ",
                           Quoted{architecture_.name_of_layer(index)});
  }
  return sums;
}

std::shared_ptr<const Specialization> Assembly::build() {
  for (const Weight& weight : weights_)
    weight_values_.push_back(builder_.input({architecture_.type, shape_of(span_of(weight.extents))}));
  const Purpose purpose = request_.purpose;
  training_ = {purpose, builder_.input({DataType::int64, {result_.has_samples ? sample_count : 1}}),
               builder_.input({DataType::float64, {}})};
  const std::size_t count = architecture_.layers.size();
  results_.resize(count);
  result_.results.resize(count);
  build_layers(0, count);
  Values outputs = outputs_;
  if (outputs.empty())
    in_context([&] { outputs.push_back(finish_output(results_.back())); }, "layer ",
               Quoted{architecture_.name_of_layer(count - 1)});
  note_positions();
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (evaluator_.has_read(inputs_[i]))
      result_.inputs[i].values = Array::from(*Fetched(request_.arrays[i]), DataType::float64);
  }

  result_.draws = has_drawn_ && predicts(purpose);
  if (result_.draws) {
    inputs_.push_back(training_.keys);
    result_.inputs.push_back({.extents = {}, .type = DataType::int64, .element_kind = ElementKind::int64});
  }
  Values all = joined(inputs_, weight_values_);
  if (!predicts(purpose) && purpose != Purpose::exporting) all.insert(all.end(), {training_.keys, training_.samples});
  for (const auto& [place, value] : training_.statistics) {
    result_.statistics.push_back(place);
    outputs.push_back(value);
  }
  if (has_activity_penalty(architecture_) && (purpose == Purpose::training || purpose == Purpose::evaluation))
    outputs = joined(outputs, activity_penalties());
  result_.graph = builder_.finish(all, outputs);
  if (const Node* const node = first_counting_node(result_.graph))
    unsupported("layer ", Quoted{architecture_.name_of_layer(node->layer)},
                ": this would compute with the number of samples in a batch");
  if (request_.has_length) result_.longest_kept = longest_without_recomputing(result_.graph);
  return std::make_shared<Specialization>(std::move(result_));
}

}  // namespace neurtran
