#include "nn/build/checker.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/data_type.hpp"
#include "nn/layers/graph_parts.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/pooling_attributes.hpp"
#include "nn/layers/table.hpp"

namespace neurtran {
namespace {

Extents declared_shape(const layers::Input& input) {
  if (const GraphPart part = graph_part_of(input); part.points_to != Symbol::one)
    return part.points_to == Symbol::nodes ? Extents{free_extent, 2} : Extents{free_extent};
  if (input.whole_shape && input.shape) invalid("shape and whole_shape cannot be given together");
  if (input.any_shape && (input.shape || input.whole_shape)) invalid("any_shape and a shape cannot be given together");
  if (input.any_shape) return {};
  const IntegerList given = input.whole_shape ? *input.whole_shape : required(input.shape, "shape");
  const Shape shape = shape_of({given.data(), given.size()});
  if (std::ranges::any_of(given, [](std::int64_t extent) { return extent < 1 && extent != free_extent; }))
    invalid("an input needs extents of at least 1, or -1 for a free one, but has the shape ", shape);
  return fixed_extents(input.whole_shape ? shape : join({free_extent}, shape));
}

std::vector<std::string> axis_names_of(const layers::Input& input, std::size_t rank) {
  std::vector<std::string> names(1);
  for (const char letter : input.axis_names.value_or("")) {
    if (letter != ';')
      names.back() += letter;
    else
      names.emplace_back();
  }
  if (input.axis_names && names.size() != rank)
    invalid("axis_names needs an entry for each of ", rank, " axes, but has ", names.size());
  names.resize(rank);
  return names;
}

/// An attribute that stands for an operand.
Array stated_operand(const Attribute& attribute) {
  if (const auto* list = std::get_if<std::vector<std::int64_t>>(&attribute))
    return Array::from({list->data(), {std::ssize(*list)}}, DataType::int64);
  if (const auto* list = std::get_if<std::vector<double>>(&attribute))
    return Array::from({list->data(), {std::ssize(*list)}}, DataType::float64);
  return Array::from({&std::get<double>(attribute), DataType::float64, {}}, DataType::float64);
}

class Checker {
 public:
  Checker(Architecture& architecture, const StoredWeights& stored) : architecture_(architecture), stored_(stored) {}

  void check(std::size_t index) {
    Layer& layer = architecture_.layers[index];
    const LayerKind* kind = find_layer_kind(layer.op_type);
    if (kind != nullptr) layer.op_type = kind->name;
    if (layer.op_type == "Output") name_after_source(index);
    layer.attributes.try_emplace("name", layer.op_type + "_" + std::to_string(++kind_counts_[layer.op_type]));
    const std::string name =
        in_context([&] { return std::string(required(read_text(layer.attributes, "name"), "name")); }, "layer ",
                   Position{static_cast<std::int64_t>(index)});
    const Text title = Text::of("layer ", Quoted{name});
    const auto check_named = [&] {
      if (index == 0 && layer.op_type != "Input")
        invalid("a network must start with an input layer, not with ", Quoted{layer.op_type});
      if (kind == nullptr)
        unsupported("the operator must be one of ", names_in(layer_kinds()), ", but is ", Quoted{layer.op_type});
      layer.attributes = normalize(layer.attributes, kind->rules, title);
      warn_of_initializers(layer, title);
      layer.attributes.erase("initializers");
      if (stored_.empty() && layer.op_type == "Constant" && layer.attributes.contains("shape"))
        layer.set("trainable", std::int64_t{1});
      TypedLayer& typed = *architecture_.typed.emplace_back(kind->parsed(layer.attributes));
      if (const auto* input = typed.as<layers::Input>()) add_input(index, *input);
      if (typed.as<layers::Output>() != nullptr) architecture_.output_names.push_back(name);
      link(index, typed);
      find_holder(index, typed);
      if (!stored_.empty()) declare_arrays(index, typed);
      if (!kind->has(LayerKind::marks_control)) find_origins(layer.attributes, typed);
    };
    in_context(check_named, title);
    numbers_by_name_[name].push_back(index);
  }

 private:
  void add_input(std::size_t index, const layers::Input& input) {
    if (index != architecture_.declared.size()) invalid("inputs must come before all the other layers");
    if (input.sample_axis && (index > 0 || !input.whole_shape))
      invalid("sample_axis serves only the first input, with a whole_shape");
    architecture_.axis_names.push_back(
        axis_names_of(input, architecture_.declared.emplace_back(declared_shape(input)).size()));
    architecture_.input_names.emplace_back(architecture_.name_of_layer(index));
  }

  void name_after_source(std::size_t index) {
    Attributes& attributes = architecture_.layers[index].attributes;
    const auto sources =
        read_integer_list(attributes, "inputs").value_or(std::vector{static_cast<std::int64_t>(index) - 1});
    if (sources.size() != 1 || sources[0] < 0 || std::cmp_greater_equal(sources[0], index)) return;
    attributes.try_emplace("name", std::string(architecture_.name_of_layer(static_cast<std::size_t>(sources[0]))));
  }

  void find_holder(std::size_t index, TypedLayer& layer) const {
    layer.holder = layer.weights_of ? static_cast<std::size_t>(*layer.weights_of) : index;
    if (!layer.weights_of) return;
    if (layer.holder >= index || architecture_.layer(layer.holder).kind != layer.kind ||
        architecture_.layer(layer.holder).weights_of)
      invalid("weights_of must name an earlier layer ", layer.kind->name, " with weights of its own");
    if (!stored_.empty() && !stored_[index].empty()) invalid("it cannot have both weights_of and weights of its own");
    layer.frozen = architecture_.layer(layer.holder).frozen;
  }

  /// Of several with the name, such as the uses of a shared one, that which leads to the layer `user`.
  [[nodiscard]] std::int64_t pooling_named(std::string_view name, std::size_t user) const {
    const auto found = numbers_by_name_.find(name);
    if (found == numbers_by_name_.end()) invalid("no earlier layer has the name ", Quoted{name});
    std::vector<std::size_t> places = found->second;
    if (places.size() > 1) {
      std::set<std::int64_t> leading{static_cast<std::int64_t>(user)};
      for (auto place = leading.rbegin(); place != leading.rend() && *place > 0; ++place) {
        for (const std::int64_t source : architecture_.layer(static_cast<std::size_t>(*place)).sources) {
          if (source < *place) leading.insert(source);
        }
      }
      std::erase_if(places, [&](std::size_t place) { return !leading.contains(static_cast<std::int64_t>(place)); });
    }
    if (places.size() != 1)
      invalid("of the layers with the name ", Quoted{name}, ", one must lead to it, but ", places.size(), " do");
    return static_cast<std::int64_t>(places[0]);
  }

  void link(std::size_t index, TypedLayer& layer) const {
    if (layer.as<layers::Input>() != nullptr || layer.as<layers::Constant>() != nullptr) return;
    const std::int64_t previous = static_cast<std::int64_t>(index) - 1;
    layer.sources = layer.inputs.value_or(std::vector{previous});
    if (const auto* unpooling = layer.as<layers::MaxUnpool>();
        unpooling != nullptr && unpooling->pooling && layer.sources.size() == 1)
      layer.sources.push_back(pooling_named(*unpooling->pooling, index));
    for (const std::int64_t source : layer.sources) {
      if (source < -1 || source > previous)
        invalid("inputs must name earlier layers, from 0 to ", previous, ", but names ", source);
    }
  }

  void declare_arrays(std::size_t index, const TypedLayer& layer) {
    const auto& arrays = stored_[index];
    const auto* const constant = layer.as<layers::Constant>();
    for (const auto& [name, array] : arrays) {
      if (std::ranges::count(layer.kind->slots, name, &Slot::name) == 0)
        invalid("it has no use for the weight ", Quoted{name});
    }
    for (const Slot& slot : layer.kind->slots) {
      const auto found = arrays.find(slot.name);
      if (found == arrays.end()) continue;
      const ConstView values = found->second.view();
      if (slot.role == Slot::weight || slot.role == Slot::statistic ||
          (constant != nullptr && (constant->trainable || constant->statistic))) {
        architecture_.weights.push_back({index, found->first, found->second.extents()});
      } else {
        const DataType reals = values.type() == DataType::float64 ? DataType::float64 : DataType::float32;
        architecture_.constants.push_back(
            {index, found->first, Array::from(values, is_index(values.type()) ? DataType::int64 : reals)});
      }
    }
  }

  void find_origins(const Attributes& attributes, TypedLayer& layer) const {
    const std::vector<std::int64_t>& sources = layer.sources;
    std::size_t taken = 0;
    for (const Slot& slot : layer.kind->slots) {
      if (slot.role == Slot::own) continue;
      Origin& origin = layer.origins.emplace_back(Origin{&slot, -1});
      if (find_array(architecture_.weights, layer.holder, slot.name) ||
          find_array(architecture_.constants, layer.holder, slot.name))
        continue;
      if (const auto found = attributes.find(slot.name); slot.attribute && found != attributes.end()) {
        origin.stated = stated_operand(found->second);
      } else if (taken < sources.size()) {
        origin.layer = sources[taken++];
      }
    }
    for (; taken < sources.size(); ++taken) {
      if (!layer.kind->has(LayerKind::variadic) || sources[taken] < 0)
        invalid(layer.kind->name, " cannot take ", sources.size(), " inputs");
      layer.origins.push_back({nullptr, sources[taken]});
    }
  }

  Architecture& architecture_;
  const StoredWeights& stored_;
  std::map<std::string, std::vector<std::size_t>, std::less<>> numbers_by_name_;
  std::map<std::string, std::int64_t> kind_counts_;
};

}  // namespace

void check_layers(Architecture& architecture, const StoredWeights& stored) {
  Checker checker(architecture, stored);
  for (std::size_t index = 0; index < architecture.layers.size(); ++index) checker.check(index);
  check_graph_parts(std::span(architecture.typed).first(architecture.declared.size()));
}

}  // namespace neurtran
