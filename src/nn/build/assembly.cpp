#include "nn/build/assembly.hpp"

#include <algorithm>

#include "base/data_type.hpp"
#include "nn/build/control_flow.hpp"
#include "nn/layers/activations.hpp"
#include "nn/layers/graph_parts.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/window_attributes.hpp"
#include "nn/model/regularization.hpp"
#include "ops/elementwise.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

bool has_samples(Value value) { return !product(value.shape()).is_fixed(); }

}  // namespace

Assembly::Assembly(const Architecture& architecture, const Request& request)
    : architecture_(architecture),
      request_(request),
      layers_(architecture.layers),
      weights_(architecture.weights),
      evaluator_(builder_) {
  result_.has_samples = request.sample_axes != SampleAxes(request.sample_axes.size());
}

Assembly::Operand Assembly::start(std::size_t index) {
  const Attributes& attributes = layers_[index].attributes;
  const ElementKind element_kind = read_element_kind(attributes, "element_type");
  const Layout layout = read_layout(attributes, Layout::channels_first);
  const GraphPart part = read_graph_part(attributes);
  const std::optional<std::size_t> axis = request_.sample_axes[index];
  const Shape sample = shape_of(span_of(request_.samples[index]));
  const DataType type = is_whole(element_kind) ? DataType::int64 : architecture_.type;
  const Value given = inputs_.emplace_back(builder_.input({type, join({axis ? Extent(1, part.rows) : 1}, sample)}));
  result_.has_graphs = result_.has_graphs || part.rows != Symbol::samples;
  result_.inputs.push_back({.extents = request_.samples[index],
                            .type = type,
                            .element_kind = element_kind,
                            .sample_axis = axis.value_or(0),
                            .is_shared = !axis && result_.has_samples,
                            .id_count = is_whole(element_kind) ? read_integer(attributes, "id_count").value_or(0) : 0,
                            .rows = part.rows,
                            .points_to = part.points_to,
                            .is_scalar = axis && architecture_.declared[index].size() == 2 &&
                                         architecture_.declared[index][1 - *axis] == 1});
  if (!axis) evaluator_.offer(given, request_.arrays.empty() ? nullptr : &request_.arrays[index]);
  Value x = axis ? ops::move_axis(given, 0, *axis) : ops::reshape(given, sample);
  if (element_kind == ElementKind::truths && is_real(type)) x = truth_of(x);
  return {x, element_kind, layout, channel_axis(layout, std::max<std::size_t>(2, x.rank())), true};
}

const Array* Assembly::constant(std::size_t index, std::string_view name) const {
  const auto place = find_array(architecture_.constants, architecture_.holder_of(index), name);
  return place ? &architecture_.constants[*place].values : nullptr;
}

/// The operand that the layer itself holds, as an array or as an attribute.
Assembly::Operand Assembly::own_operand(std::size_t index, const LayerKind& kind, std::string_view name) {
  if (const auto place = find_array(weights_, architecture_.holder_of(index), name))
    return {.value = weight_values_[*place], .varies = true};
  const Attributes& attributes = layers_[index].attributes;
  const DataType real = is_real(architecture_.type) ? architecture_.type : DataType::float32;
  if (const Array* array = constant(index, name)) {
    const ElementKind element_kind = read_element_kind(attributes, "element_type");
    const bool is_wide = is_whole(element_kind) || read_integer(attributes, "element_type") == onnx_float64;
    return {constant_array(builder_, array->view(), is_wide ? DataType::float64 : real), element_kind};
  }
  const auto numbers = read_real_list(attributes, name);
  if (!numbers) return {};
  const AttributeRule::Kind form = std::ranges::find(kind.rules, name, &AttributeRule::name)->kind;
  if (form == AttributeRule::real) return {ops::constant(builder_, real, numbers->front())};
  return {constant_array(builder_, {numbers->data(), {std::ssize(*numbers)}}, DataType::float64),
          form == AttributeRule::integers ? ElementKind::int64 : ElementKind::reals};
}

std::vector<Assembly::Operand> Assembly::operands_of(std::size_t index, const LayerKind& kind) {
  std::vector<Operand> operands;
  for (const Origin& origin : origins_of(architecture_, index))
    operands.push_back(origin.layer < 0 ? own_operand(index, kind, origin.slot) : result_for(origin.layer));
  if (!operands[0].value && kind.name != "Result" &&
      !(kind.name == "Constant" && layers_[index].attributes.contains("shape")))
    invalid("its input ", kind.slots[0].name, " is missing");
  return operands;
}

/// The weight of a new `Constant` that trains.
Value Assembly::declare_parameter(std::size_t index) {
  const Attributes& attributes = layers_[index].attributes;
  if (!request_.is_fresh) fail(Status::file_error, "its value is missing");
  const IntegerList given = required(read_integers(attributes, "shape"), "shape");
  const Shape shape = shape_of({given.data(), given.size()});
  if (std::ranges::any_of(given, [](std::int64_t extent) { return extent < 1; }))
    invalid("a parameter needs extents of at least 1, but has the shape ", shape);
  const std::int64_t outputs = given.empty() ? 1 : given[0];
  const Start start = Start::matrix(product(shape).fixed() / outputs, outputs, Start::Rule::constant);
  weights_.push_back({index, "value", fixed_extents(shape), 0, start.chosen_by(attributes)});
  layers_[index].set("trainable", std::int64_t{1});
  return weight_values_.emplace_back(builder_.input({architecture_.type, shape}));
}

void Assembly::check_new_nodes(std::size_t first) {
  for (std::size_t i = first; i < builder_.nodes().size(); ++i) {
    const Node& node = builder_.nodes()[i];
    if (std::ranges::any_of(builder_.values(node.outputs), has_samples)) continue;
    for (const ValueId input : node.inputs) static_cast<void>(product(Value(builder_, input).shape()).fixed());
  }
}

Assembly::Operand Assembly::build_layer(std::size_t index) {
  const LayerKind& kind = *find_layer_kind(layers_[index].op_type);
  const std::vector<Operand> operands = operands_of(index, kind);
  if (kind.name == "Result") {
    if (!operands[0].value) return {};  // It is one of a branch that is not taken.
    const std::int64_t wanted = required(read_integer(layers_[index].attributes, "index"), "index");
    const std::string& before = layers_[static_cast<std::size_t>(sources_of(layers_, index)[0])].op_type;
    if (const auto of = read_text(layers_[index].attributes, "of"); of && *of != before)
      invalid("it must come straight after a layer ", Quoted{*of}, ", but comes after ", Quoted{before});
    const std::vector<Operand>& later = operands[0].later_results;
    if (wanted < 1 || wanted > std::ssize(later)) unsupported("its input has no result with the index ", wanted);
    return later[static_cast<std::size_t>(wanted - 1)];
  }
  if (!operands[0].value) return {.value = declare_parameter(index), .varies = true};
  const std::size_t first_node = builder_.nodes().size();
  LayerContext context(*this, index, kind, operands);
  const Value y = activated(context, kind, kind.build(context));
  const bool may_mix_samples = request_.purpose == Purpose::training && kind.has(LayerKind::learns_from_batch);
  check_new_nodes(may_mix_samples ? builder_.nodes().size() : first_node);
  placement_ = context.placement;

  const bool varies = !kind.has(LayerKind::reads_only_shapes) && std::ranges::any_of(operands, &Operand::varies);
  const bool may_count =
      kind.has(LayerKind::reads_only_shapes) || std::ranges::any_of(operands, &Operand::may_count_samples);
  const auto operand_for = [&](Value value, ElementKind element_kind) -> Operand {
    if (is_whole(element_kind) && is_real(value.type())) value = ops::cast(value, DataType::float64);
    if (!varies && may_count) value = evaluator_.without_samples(value);
    return {value,          element_kind,
            context.layout, std::min(context.channels, std::max<std::size_t>(2, value.rank()) - 1),
            varies,         !varies && may_count && evaluator_.counts_samples(value)};
  };
  Operand result = operand_for(y, context.element_kind);
  for (const auto& [value, element_kind] : context.later_results)
    result.later_results.push_back(operand_for(value, element_kind));
  return result;
}

Value Assembly::finish_output(const Operand& output) {
  if (!output.value) invalid("its input is missing");
  const Shape shape = output.value.shape();
  const auto counts_rows = [](Extent extent) { return !extent.is_fixed() && extent == Extent(1, extent.symbol); };
  const auto axis = static_cast<std::size_t>(std::ranges::find_if(shape, counts_rows) - shape.begin());
  if (result_.has_samples && axis == shape.size())
    unsupported("the output must have one entry for each sample, but has the shape ", shape);
  const bool is_behind = !result_.has_samples || output.channels < axis;
  const Value y =
      result_.has_samples ? ops::move_axis(output.value, axis, 0) : ops::reshape(output.value, join({1}, shape));
  result_.outputs.push_back({.extents = fixed_extents(axes_of(y.shape(), 1)),
                             .type = y.type(),
                             .element_kind = output.element_kind,
                             .channels = std::min(output.channels + (is_behind ? 1 : 0), y.rank() - 1),
                             .sample_axis = result_.has_samples ? axis : 0,
                             .rows = result_.has_samples ? shape[axis].symbol : Symbol::samples});
  return y;
}

void Assembly::note_positions() {
  for (const Node& node : builder_.nodes()) {
    if (dynamic_cast<const ops::Unpool*>(node.op.get()) == nullptr) continue;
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
  result_.results[index] = {result.value ? result.value.shape() : Shape(),
                            result.element_kind,
                            result.layout,
                            result.channels,
                            result.later_results.size() + 1,
                            std::exchange(placement_, {})};
}

Assembly::Operand Assembly::result_for(std::int64_t source) const {
  const auto index = static_cast<std::size_t>(source);
  Operand result = results_[index];
  for (const auto& [first, is_taken] : guards_) {
    // A constant or a later result becomes a layer where it is first used, which may be within the branch.
    if (!result.varies || (index >= first && !is_one_of(layers_[index].op_type, {"Constant", "Result"}))) continue;
    const Value x = is_index(result.value.type()) ? ops::cast(result.value, DataType::float64) : result.value;
    if (!is_real(x.type())) unsupported("a branch or a loop on the data cannot take ", x.type());
    result.value = ops::apply(Function::keep, x, ops::cast(is_taken, x.type()));
  }
  return result;
}

void Assembly::build_layers(std::size_t first, std::size_t last) {
  for (std::size_t index = first; index < last; ++index) {
    builder_.set_layer(index);
    const std::string& kind = layers_[index].op_type;
    const auto add = [&] {
      count_layers(1);
      if (kind == "IfStart" || kind == "LoopStart") {
        index = ControlFlow::build(*this, index);
      } else {
        keep_result(index, index < request_.samples.size() ? start(index) : build_layer(index));
      }
      if (kind == "Output") outputs_.push_back(finish_output(results_[index]));
    };
    in_context(add, "layer ", Quoted{architecture_.name_of_layer(index)});
  }
}

std::shared_ptr<const Specialization> Assembly::build() {
  for (const Weight& weight : weights_)
    weight_values_.push_back(builder_.input({architecture_.type, shape_of(span_of(weight.extents))}));
  training_ = {request_.purpose, builder_.input({DataType::int64, {result_.has_samples ? sample_count : 1}}),
               builder_.input({DataType::float64, {}})};
  results_.resize(layers_.size());
  result_.results.resize(layers_.size());
  build_layers(0, layers_.size());
  Values outputs = outputs_;
  if (outputs.empty()) {
    in_context([&] { outputs.push_back(finish_output(results_.back())); }, "layer ",
               Quoted{architecture_.name_of_layer(layers_.size() - 1)});
  }
  evaluator_.require_no_sample_count(outputs);
  note_positions();
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (evaluator_.has_read(inputs_[i])) result_.inputs[i].values = Array::from(request_.arrays[i], DataType::float64);
  }
  Values all = inputs_;
  all.insert(all.end(), weight_values_.begin(), weight_values_.end());
  if (request_.purpose != Purpose::prediction) all.insert(all.end(), {training_.keys, training_.samples});
  for (const auto& [place, value] : training_.statistics) {
    result_.statistics.push_back(place);
    outputs.push_back(value);
  }
  if (has_activity_penalty(architecture_) &&
      (request_.purpose == Purpose::training || request_.purpose == Purpose::evaluation)) {
    // The first of these sums is to be divided by the number of samples, and the second is not.
    Values sums(2, ops::constant(builder_, DataType::float64, 0));
    for (std::size_t index = 0; index < layers_.size(); ++index) {
      const Attributes& attributes = layers_[index].attributes;
      if (!attributes.contains("activity_penalty") || !results_[index].value) continue;
      Value& sum = sums[read_flag(attributes, "activity_summed").value_or(false) ? 1 : 0];
      sum = sum + in_context([&] { return activity_penalty(attributes, results_[index].value); }, "layer ",
                             Quoted{architecture_.name_of_layer(index)});
    }
    outputs.insert(outputs.end(), sums.begin(), sums.end());
  }
  result_.graph = builder_.finish(all, outputs);
  return std::make_shared<Specialization>(std::move(result_));
}

void Assembly::update(Architecture& architecture) {
  architecture.layers = std::move(layers_);
  architecture.weights = std::move(weights_);
}

}  // namespace neurtran
