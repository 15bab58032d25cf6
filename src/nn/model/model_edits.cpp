// The members of `Model` that make another model from it.
#include <algorithm>

#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "nn/layers/table.hpp"
#include "nn/model/model.hpp"
#include "nn/model/unsettled.hpp"

namespace neurtran {
namespace {

/// A copy in a type that a checkpoint holds.
Array kept(const ConstView& view) {
  require_array(view, view.extents(), "an array of the cells");
  return Array::from(*Fetched(view), view.type() == DataType::float64 ? view.type() : DataType::float32);
}

/// Whether `part` is `whole`, or a path to it with dots or slashes between the parts.
bool is_path_to(std::string_view part, std::string_view whole) {
  return whole.starts_with(part) &&
         (whole.size() == part.size() || whole[part.size()] == '.' || whole[part.size()] == '/');
}

/// One of PyTorch's exporters names a node by all the modules around it, as in "/body/body.0/MatMul".
bool leads_to(std::string_view part, std::string_view whole) {
  for (std::size_t at = 0; whole.starts_with('/') && at != std::string_view::npos; at = whole.find('/', at + 1)) {
    if (is_path_to(part, whole.substr(at + 1))) return true;
  }
  return is_path_to(part, whole);
}

/// For each layer, whether `name` stands for it, or for a layer whose weights it supplies.
std::vector<bool> layers_meant_by(std::string_view name, const Architecture& architecture) {
  const std::size_t count = architecture.layers.size();
  std::vector<bool> is_steady(count);
  for (std::size_t i = 0; i < count; ++i) {
    const auto is_source_steady = [&](std::int64_t source) {
      return source < 0 || is_steady[static_cast<std::size_t>(source)];
    };
    is_steady[i] =
        i >= architecture.input_names.size() && std::ranges::all_of(architecture.layer(i).sources, is_source_steady);
  }
  // PyTorch's newer exporter loses the name of a matrix that it transposes, but keeps that of the bias behind it.
  std::vector<bool> is_meant(count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::vector<std::int64_t>& sources = architecture.layer(i).sources;
    if (architecture.layer(i).as<layers::Add>() == nullptr || sources.size() != 2 || std::ranges::min(sources) < 0)
      continue;
    const auto product = static_cast<std::size_t>(sources[0]);
    const std::string_view bias = architecture.name_of_layer(static_cast<std::size_t>(sources[1]));
    if (architecture.layer(product).as<layers::MatMul>() != nullptr && bias.ends_with(".bias") && bias != name &&
        leads_to(name, bias))
      is_meant[product] = true;
  }
  for (std::size_t i = count; i-- > 0;) {
    if (!is_meant[i] && !leads_to(name, architecture.name_of_layer(i))) continue;
    is_meant[i] = true;
    is_meant[architecture.layer(i).holder] = true;
    for (const std::int64_t source : architecture.layer(i).sources) {
      if (source >= 0 && is_steady[static_cast<std::size_t>(source)]) is_meant[static_cast<std::size_t>(source)] = true;
    }
  }
  return is_meant;
}

}  // namespace

StoredWeights Model::stored() const {
  StoredWeights stored(architecture_->layers.size());
  for (const Weight& weight : architecture_->weights)
    stored[weight.layer].emplace(weight.name, kept(part_for(weight, values())));
  for (const Constant& constant : architecture_->constants)
    stored[constant.layer].emplace(constant.name, constant.values);
  return stored;
}

Model Model::with_cells(std::string_view layer, const Cells& cells) const {
  const auto& layers = architecture_->typed;
  const auto is_wanted = [&](const std::unique_ptr<TypedLayer>& one) {
    return one->name == layer && one->as<layers::Pooling>() != nullptr && !one->weights_of;
  };
  if (const auto count = std::ranges::count_if(layers, is_wanted); count != 1)
    invalid("one pooling layer must have the name ", Quoted{layer}, ", but ", count, " have it");
  StoredWeights arrays = stored();
  auto& own = arrays[static_cast<std::size_t>(std::ranges::find_if(layers, is_wanted) - layers.begin())];
  own.clear();
  if (cells.weights) require_real(*cells.weights, "weights");
  if (cells.mask) own.emplace("mask", kept(*cells.mask));
  if (cells.weights) own.emplace("cell_weights", kept(*cells.weights));
  if (!own.empty()) own.emplace("fill", kept({&cells.fill, {1}}));
  return {architecture_->layers, architecture_->type, seed_, std::move(arrays)};
}

// A layer's weights may lie in `Constant` layers, and reach it through layers that only move them.
Model Model::with_frozen(std::string_view name, bool is_frozen) const {
  std::vector<Layer> layers = architecture_->layers;
  const std::vector<bool> is_meant = layers_meant_by(name, *architecture_);
  bool is_found = name == all_unsettled;
  for (const Constant& constant : architecture_->constants) {
    Layer& layer = layers[constant.layer];
    const auto* const options = architecture_->layer(constant.layer).as<layers::Constant>();
    if (options == nullptr) continue;
    const bool is_open = options->unsettled.has_value();
    // A path thaws only weights, so that the fixed data of a module stay so.
    const bool is_named = architecture_->name_of_layer(constant.layer) == name ||
                          (is_open && (name == all_unsettled || (is_frozen && is_meant[constant.layer])));
    if (!is_named || (options->element_type && !is_open)) continue;
    is_found = true;
    if (!is_frozen && options->unsettled == unsettled::dropped)
      invalid(Quoted{architecture_->name_of_layer(constant.layer)},
              " is not in the model's file, so it can only be frozen");
    layer.attributes.erase("unsettled");
    if (is_frozen) continue;
    layer.attributes.erase("element_type");
    layer.set("trainable", std::int64_t{1});
  }
  Text choices;
  for (const Weight& weight : architecture_->weights) {
    constexpr std::size_t long_list = 300;
    if (choices.str().size() < long_list) choices << " " << Quoted{architecture_->name_of_layer(weight.layer)};
    Layer& layer = layers[weight.layer];
    if (!is_meant[weight.layer] && !(name == all_unsettled && layer.attributes.contains("unsettled"))) continue;
    is_found = true;
    layer.attributes.erase("unsettled");
    layer.attributes.erase("frozen");
    if (is_frozen) layer.set("frozen", std::int64_t{1});
  }
  if (!is_found) invalid("no layer with weights has the name ", Quoted{name}, "; the first names are:", choices);
  return {std::move(layers), architecture_->type, seed_, stored()};
}

}  // namespace neurtran
