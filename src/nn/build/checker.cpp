#include "nn/build/checker.hpp"

#include <algorithm>
#include <set>

#include "nn/layers/graph_parts.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/pooling_attributes.hpp"

namespace neurtran {
namespace {

Extents declared_shape(const Layer& input) {
  if (const GraphPart part = read_graph_part(input.attributes); part.points_to != Symbol::one)
    return part.points_to == Symbol::nodes ? Extents{free_extent, 2} : Extents{free_extent};
  const auto whole = read_integers(input.attributes, "whole_shape");
  if (whole && input.attributes.contains("shape")) invalid("shape and whole_shape cannot be given together");
  const IntegerList given = whole ? *whole : required(read_integers(input.attributes, "shape"), "shape");
  const Shape shape = shape_of({given.data(), given.size()});
  if (std::ranges::any_of(given, [](std::int64_t extent) { return extent < 1 && extent != free_extent; }))
    invalid("an input needs extents of at least 1, or -1 for a free one, but has the shape ", shape);
  return fixed_extents(whole ? shape : join({free_extent}, shape));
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
    const std::string name = in_context([&] { return std::string(architecture_.name_of_layer(index)); }, "layer ",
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
      if (layer.op_type == "Input") {
        if (index != architecture_.declared.size()) invalid("inputs must come before all the other layers");
        if (read_graph_part(layer.attributes).points_to != Symbol::one)
          layer.set("element_type", static_cast<std::int64_t>(ElementKind::int64));
        architecture_.declared.push_back(declared_shape(layer));
        architecture_.input_names.push_back(name);
      }
      if (layer.op_type == "Output") architecture_.output_names.push_back(name);
      link(index);
      check_holder(index);
      if (!stored_.empty()) declare_arrays(index, *kind);
    };
    in_context(check_named, title);
    numbers_by_name_[name].push_back(index);
  }

 private:
  void name_after_source(std::size_t index) {
    const std::vector<std::int64_t> sources = sources_of(architecture_.layers, index);
    if (sources.size() != 1 || sources[0] < 0 || std::cmp_greater_equal(sources[0], index)) return;
    architecture_.layers[index].attributes.try_emplace(
        "name", std::string(architecture_.name_of_layer(static_cast<std::size_t>(sources[0]))));
  }

  void check_holder(std::size_t index) {
    std::vector<Layer>& layers = architecture_.layers;
    if (!layers[index].attributes.contains("weights_of")) return;
    const std::size_t holder = architecture_.holder_of(index);
    if (holder >= index || layers[holder].op_type != layers[index].op_type || architecture_.holder_of(holder) != holder)
      invalid("weights_of must name an earlier layer ", layers[index].op_type, " with weights of its own");
    if (!stored_.empty() && !stored_[index].empty()) invalid("it cannot have both weights_of and weights of its own");
    layers[index].attributes.erase("frozen");
    if (read_flag(layers[holder].attributes, "frozen").value_or(false)) layers[index].set("frozen", std::int64_t{1});
  }

  /// Of several with the name, such as the uses of a shared one, that which leads to the layer `user`.
  [[nodiscard]] std::int64_t pooling_named(std::string_view name, std::size_t user) const {
    const auto found = numbers_by_name_.find(name);
    if (found == numbers_by_name_.end()) invalid("no earlier layer has the name ", Quoted{name});
    std::vector<std::size_t> places = found->second;
    if (places.size() > 1) {
      std::set<std::int64_t> leading{static_cast<std::int64_t>(user)};
      for (auto place = leading.rbegin(); place != leading.rend() && *place > 0; ++place) {
        for (const std::int64_t source : sources_of(architecture_.layers, static_cast<std::size_t>(*place))) {
          if (source < *place) leading.insert(source);
        }
      }
      std::erase_if(places, [&](std::size_t place) { return !leading.contains(static_cast<std::int64_t>(place)); });
    }
    if (places.size() != 1)
      invalid("of the layers with the name ", Quoted{name}, ", one must lead to it, but ", places.size(), " do");
    return static_cast<std::int64_t>(places[0]);
  }

  void link(std::size_t index) {
    Layer& layer = architecture_.layers[index];
    std::vector<std::int64_t> sources = sources_of(architecture_.layers, index);
    if (const auto name = read_text(layer.attributes, "pooling"); name && sources.size() == 1) {
      sources.push_back(pooling_named(*name, index));
      layer.set("inputs", sources);
    }
    for (const std::int64_t source : sources) {
      if (source < -1 || std::cmp_greater_equal(source, index))
        invalid("inputs must name earlier layers, from 0 to ", static_cast<std::int64_t>(index) - 1, ", but names ",
                source);
    }
  }

  void declare_arrays(std::size_t index, const LayerKind& kind) {
    const auto& arrays = stored_[index];
    const bool is_trainable = read_flag(architecture_.layers[index].attributes, "trainable").value_or(false);
    for (const auto& [name, array] : arrays) {
      if (std::ranges::count(kind.slots, name, &Slot::name) == 0)
        invalid("it has no use for the weight ", Quoted{name});
    }
    for (const Slot& slot : kind.slots) {
      const auto found = arrays.find(slot.name);
      if (found == arrays.end()) continue;
      const ConstView values = found->second.view();
      if (slot.role == Slot::weight || slot.role == Slot::statistic || is_trainable) {
        architecture_.weights.push_back({index, found->first, found->second.extents()});
      } else {
        const bool fits_float32 = values.type() != DataType::float64 && !is_index(values.type());
        architecture_.constants.push_back(
            {index, found->first, Array::from(values, fits_float32 ? DataType::float32 : DataType::float64)});
      }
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
  check_graph_parts(architecture.layers);
}

}  // namespace neurtran
