#include "nn/architecture.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/data_type.hpp"
#include "nn/layer_kind.hpp"
#include "nn/window_attributes.hpp"

namespace neurtran {
namespace {

/// Builds the layers one after another.
class Assembly {
 public:
  Assembly(Architecture& architecture, const StoredWeights& stored) : architecture_(architecture), stored_(stored) {}

  void add(std::size_t index) {
    Layer& layer = architecture_.layers[index];
    if (const LayerKind* kind = find_layer_kind(layer.op_type)) layer.op_type = kind->name;
    const std::int64_t number = ++kind_counts_[layer.op_type];
    layer.attributes.try_emplace("name", layer.op_type + "_" + std::to_string(number));
    const std::string name =
        in_context([&] { return std::string(required(read_text(layer.attributes, "name"), "name")); }, "layer ",
                   Position{static_cast<std::int64_t>(index)});
    const Text title = Text::of("layer ", Quoted{name});
    in_context(
        [&] {
          const std::size_t first_weight = architecture_.weights.size();
          const std::size_t first_constant = architecture_.constants.size();
          const bool starts = index == 0 || (index == architecture_.inputs.size() && layer.op_type == "Input");
          outputs_.push_back(starts ? start(layer, title) : build(index, title));
          if (layer.op_type == "Output") results_.push_back(outputs_.back());
          refuse_spare_arrays(index, first_weight, first_constant);
          numbers_by_name_[name] = std::ssize(outputs_) - 1;
        },
        title);
  }

  void finish() {
    if (results_.empty()) results_.push_back(outputs_.back());
    Values values;
    for (const Output& result : results_) {
      const Value y = values.emplace_back(result.value);
      if (y.shape()[0] != sample_count)
        unsupported("the output must have one entry for each sample, but has the shape ", y.shape());
      architecture_.outputs.push_back({fixed_extents(axes_of(y.shape(), 1)), y.type(), result.channels});
    }
    if (const std::size_t count = architecture_.inputs.size() + values.size(); count > max_terminals)
      unsupported("a network can have at most ", max_terminals, " inputs and outputs, but has ", count);
    architecture_.graph = builder_.finish(graph_inputs_, values);
  }

 private:
  struct Output {
    Value value;
    Layout layout;
    std::size_t channels;
  };

  Output start(Layer& layer, const Text& title) {
    constexpr std::array<AttributeRule, 4> rules{{{"name", AttributeRule::text},
                                                  {"shape", AttributeRule::integers},
                                                  {"layout", AttributeRule::text},
                                                  {"holds_indices", AttributeRule::flag}}};
    if (layer.op_type != "Input") invalid("a network must start with an input layer, not with ", Quoted{layer.op_type});
    layer.attributes = normalize(layer.attributes, rules, title);
    const IntegerList given = required(read_integers(layer.attributes, "shape"), "shape");
    const Shape sample = shape_of({given.data(), given.size()});
    if (given.empty() || std::ranges::min(given) < 1)
      invalid("a sample needs at least one axis, and extents of at least 1, but has the shape ", sample);
    const DataType type =
        read_flag(layer.attributes, "holds_indices").value_or(false) ? DataType::int64 : architecture_.type;
    const Layout layout = read_layout(layer.attributes, Layout::channels_first);
    architecture_.inputs.push_back({fixed_extents(sample), type, channel_axis(layout, sample.size() + 1)});
    graph_inputs_.push_back(builder_.input({type, join({sample_count}, sample)}));
    return {graph_inputs_.back(), layout, architecture_.inputs.back().channels};
  }

  /// The numbers of the layers whose results a layer takes.
  [[nodiscard]] IntegerList sources_of(const Layer& layer) const {
    IntegerList sources = read_integers(layer.attributes, "inputs").value_or(IntegerList{std::ssize(outputs_) - 1});
    if (const auto name = read_text(layer.attributes, "pooling"); name && sources.size() == 1) {
      const auto found = numbers_by_name_.find(*name);
      if (found == numbers_by_name_.end()) invalid("no earlier layer has the name ", Quoted{*name});
      sources.push_back(found->second);
    }
    return sources;
  }

  static void check_types(const LayerKind& kind, const Values& inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const DataType type = inputs[i].type();
      if (is_index(type) && kind.name != "Output" && (kind.name != "MaxUnpool" || i != 1))
        unsupported("indices can only be an output, or the second input of MaxUnpool");
      if (!is_real(type) && !kind.takes_any_type)
        unsupported(type, " serves only pooling, and not ", kind.name, "; choose the dtype float32");
    }
  }

  Output build(std::size_t index, const Text& title) {
    LayerContext context(architecture_, index, stored_, graph_inputs_);
    Layer& layer = context.layer();
    if (layer.op_type == "Input") invalid("inputs must come before all the other layers");
    const LayerKind* kind = find_layer_kind(layer.op_type);
    if (kind == nullptr)
      unsupported("the operator must be one of ", names_in(layer_kinds()), ", but is ", Quoted{layer.op_type});
    layer.attributes = normalize(layer.attributes, kind->rules, title);

    const IntegerList sources = sources_of(layer);
    if (sources.empty() || sources.size() > kind->most_inputs)
      invalid(kind->name, " cannot take ", sources.size(), " inputs");
    for (const std::int64_t source : sources) {
      if (source < 0 || source >= std::ssize(outputs_))
        invalid("inputs must name earlier layers, from 0 to ", index - 1, ", but names ", source);
      context.inputs.push_back(outputs_[static_cast<std::size_t>(source)].value);
    }
    check_types(*kind, context.inputs);
    const Output& first = outputs_[static_cast<std::size_t>(sources[0])];
    context.layout = read_layout(layer.attributes, first.layout);
    context.channels =
        context.layout == first.layout ? first.channels : channel_axis(context.layout, first.value.rank());
    const Value y = activated(kind->build(context), context);
    if (y.rank() < 2 || y.shape()[0].is_fixed()) {
      unsupported("the samples must stay on the outermost of at least 2 axes, but the result has the shape ",
                  y.shape());
    }
    return {y, context.layout, context.channels};
  }

  /// Applies the `activation` attribute by building it as a layer of its own would be.
  static Value activated(Value x, LayerContext& context) {
    const auto name = read_text(context.attributes(), "activation");
    if (!name) return x;
    const LayerKind* kind = find_layer_kind(activation_op_type(*name));
    Layer owner = std::exchange(context.layer(), Layer{std::string(kind->name)});
    context.inputs = {x};
    check_types(*kind, context.inputs);
    const Value y = kind->build(context);
    context.layer() = std::move(owner);
    return y;
  }

  void refuse_spare_arrays(std::size_t index, std::size_t first_weight, std::size_t first_constant) const {
    if (stored_.empty()) return;
    const auto weights = std::span(architecture_.weights).subspan(first_weight);
    const auto constants = std::span(architecture_.constants).subspan(first_constant);
    for (const auto& [name, array] : stored_[index]) {
      if (std::ranges::count(weights, name, &Weight::name) + std::ranges::count(constants, name, &Constant::name) == 0)
        invalid("it has no use for the weight ", Quoted{name});
    }
  }

  Architecture& architecture_;
  const StoredWeights& stored_;
  Builder builder_;
  Values graph_inputs_;
  std::vector<Output> outputs_;  ///< Of each layer.
  std::vector<Output> results_;  ///< Of the network.
  std::map<std::string, std::int64_t, std::less<>> numbers_by_name_;
  std::map<std::string, std::int64_t> kind_counts_;
};

}  // namespace

Architecture::Architecture(std::vector<Layer> description, DataType element_type, const StoredWeights& stored)
    : layers(std::move(description)), type(element_type) {
  if (is_index(type)) invalid("a network's dtype must be float32 or float64, but is ", type);
  if (layers.empty()) invalid("a network needs at least an input layer, but has no layers");
  if (layers.size() > max_layers)
    unsupported("a network can have at most ", max_layers, " layers, but has ", layers.size());
  Assembly assembly(*this, stored);
  for (std::size_t index = 0; index < layers.size(); ++index) assembly.add(index);
  assembly.finish();
}

void Architecture::require_differentiable() const {
  if (inputs.size() != 1 || outputs.size() != 1) {
    unsupported("training and derivatives need one input and one output, but this network has ", inputs.size(), " and ",
                outputs.size());
  }
  for (const DataType held : {inputs[0].type, outputs[0].type}) {
    if (!is_real(held)) unsupported("training and derivatives need float32 or float64, but this network has ", held);
  }
}

}  // namespace neurtran
