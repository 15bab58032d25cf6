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
    const std::int64_t number = ++kind_counts_[layer.op_type];
    layer.attributes.try_emplace("name", layer.op_type + "_" + std::to_string(number));
    const std::string name =
        in_context([&] { return std::string(required(read_text(layer.attributes, "name"), "name")); }, "layer ",
                   Position{static_cast<std::int64_t>(index)});
    const Text title = Text::of("layer ", Quoted{name});
    in_context(
        [&] {
          const std::size_t first_weight = architecture_.weights.size();
          outputs_.push_back(index == 0 ? start(layer, title) : build(index, title));
          refuse_spare_weights(index, first_weight);
        },
        title);
  }

  void finish() {
    const Value y = outputs_.back().value;
    if (y.shape()[0] != sample_count) {
      unsupported("the output must have one entry for each sample, but has the shape ", y.shape());
    }
    architecture_.graph = builder_.finish(graph_inputs_, {y});
    architecture_.output = fixed_extents(axes_of(y.shape(), 1));
    architecture_.output_channels = outputs_.back().channels;
  }

 private:
  struct Output {
    Value value;
    Layout layout;
    std::size_t channels;
  };

  Output start(Layer& layer, const Text& title) {
    constexpr std::array<AttributeRule, 3> rules{
        {{"name", AttributeRule::text}, {"shape", AttributeRule::integers}, {"layout", AttributeRule::text}}};
    if (layer.op_type != "Input") invalid("a network must start with an input layer, not with ", Quoted{layer.op_type});
    layer.attributes = normalize(layer.attributes, rules, title);
    const IntegerList given = required(read_integers(layer.attributes, "shape"), "shape");
    const Shape sample = shape_of({given.data(), given.size()});
    if (given.empty() || std::ranges::min(given) < 1)
      invalid("a sample needs at least one axis, and extents of at least 1, but has the shape ", sample);
    architecture_.input = fixed_extents(sample);
    graph_inputs_.push_back(builder_.input({architecture_.type, join({sample_count}, sample)}));
    const Layout layout = read_layout(layer.attributes, Layout::channels_first);
    return {graph_inputs_[0], layout, channel_axis(layout, sample.size() + 1)};
  }

  Output build(std::size_t index, const Text& title) {
    LayerContext context(architecture_, index, stored_, graph_inputs_);
    Layer& layer = context.layer();
    if (layer.op_type == "Input") invalid("only the first layer can be an input");
    const LayerKind* kind = find_layer_kind(layer.op_type);
    if (kind == nullptr)
      unsupported("the operator must be one of ", names_in(layer_kinds()), ", but is ", Quoted{layer.op_type});
    layer.attributes = normalize(layer.attributes, kind->rules, title);

    const IntegerList sources =
        read_integers(layer.attributes, "inputs").value_or(IntegerList{std::ssize(outputs_) - 1});
    if (sources.empty() || sources.size() > kind->most_inputs)
      invalid(kind->name, " cannot take ", sources.size(), " inputs");
    for (const std::int64_t source : sources) {
      if (source < 0 || source >= std::ssize(outputs_))
        invalid("inputs must name earlier layers, from 0 to ", index - 1, ", but names ", source);
      context.inputs.push_back(outputs_[static_cast<std::size_t>(source)].value);
    }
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
    const Value y = kind->build(context);
    context.layer() = std::move(owner);
    return y;
  }

  void refuse_spare_weights(std::size_t index, std::size_t first_weight) const {
    if (stored_.empty()) return;
    const auto declared = std::span(architecture_.weights).subspan(first_weight);
    for (const auto& [name, array] : stored_[index]) {
      if (std::ranges::find(declared, name, &Weight::name) == declared.end())
        invalid("it has no use for the weight ", Quoted{name});
    }
  }

  Architecture& architecture_;
  const StoredWeights& stored_;
  Builder builder_;
  Values graph_inputs_;
  std::vector<Output> outputs_;
  std::map<std::string, std::int64_t> kind_counts_;
};

}  // namespace

Architecture::Architecture(std::vector<Layer> description, DataType real_type, const StoredWeights& stored)
    : layers(std::move(description)), type(real_type) {
  if (!is_real(type)) invalid("a network's dtype must be float32 or float64, but is ", type);
  if (layers.empty()) invalid("a network needs at least an input layer, but has no layers");
  if (layers.size() > max_layers)
    unsupported("a network can have at most ", max_layers, " layers, but has ", layers.size());
  Assembly assembly(*this, stored);
  for (std::size_t index = 0; index < layers.size(); ++index) assembly.add(index);
  assembly.finish();
}

}  // namespace neurtran
