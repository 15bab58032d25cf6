#include "nn/model/outline.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/attributes.hpp"
#include "nn/layers/graph_parts.hpp"
#include "nn/layers/layer_kind.hpp"

namespace neurtran {
namespace {

bool continues_letter(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; }

std::vector<std::int64_t> sample_shape(const Shape& shape) {
  std::vector<std::int64_t> extents;
  for (const Extent extent : shape) {
    if (extent.free != nullptr)
      extents.push_back(free_extent);
    else if (!extent.has_rows() || extent.factor != 1)
      extents.push_back(extent.factor);
  }
  return extents;
}

Outline::Array typed(const std::string& name, DataType type, ElementKind element_kind) {
  if (is_whole(element_kind)) type = element_kind == ElementKind::int32 ? DataType::int32 : DataType::int64;
  return {name, type, element_kind == ElementKind::truths};
}

Outline::Array outlined(const std::string& name, const TensorSpec& spec, bool has_samples) {
  Outline::Array array = typed(name, spec.type, spec.element_kind);
  std::vector<std::int64_t>& shape = array.shape.emplace(spec.extents.begin(), spec.extents.end());
  if (!has_samples || spec.is_shared) return array;
  array.sample_axis = spec.sample_axis;
  array.counts = name_of(spec.rows);
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(spec.sample_axis), free_extent);
  return array;
}

/// For a network that has no graph before a call, the inputs and the outputs are as their layers declare them.
void outline_declarations(const Architecture& architecture, Outline& outline) {
  for (const std::unique_ptr<TypedLayer>& layer : architecture.typed) {
    if (const auto* input = layer->as<layers::Input>()) {
      const std::size_t i = outline.inputs.size();
      Outline::Array& array =
          outline.inputs.emplace_back(typed(architecture.input_names[i], architecture.type, element_kind_of(*input)));
      if (!input->any_shape) array.shape.emplace(architecture.declared[i].begin(), architecture.declared[i].end());
    } else if (const auto* output = layer->as<layers::Output>()) {
      outline.outputs.push_back(typed(architecture.output_names[outline.outputs.size()], architecture.type,
                                      element_kind_for(output->element_type)));
    }
  }
  if (outline.outputs.empty()) outline.outputs.push_back({architecture.output_names[0], architecture.type});
}

}  // namespace

std::string harmless(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const auto ones = static_cast<std::size_t>(std::countl_one(lead));
    std::size_t size = 1;
    while (size < std::min(ones, text.size()) && continues_letter(text[size])) ++size;
    const std::string_view letter = text.substr(0, size);
    const bool is_plain = ones == 0 ? lead >= ' ' && letter != "\x7f"
                                    : size == ones && size > 1 && size <= 4 && letter >= "\xc2\xa0" &&
                                          (letter < "\xe2\x80" || letter >= "\xe2\x82");
    shown += is_plain ? letter : "?";
    text.remove_prefix(size);
  }
  return shown;
}

std::vector<std::size_t> shown_layers(const Architecture& architecture) {
  std::vector<std::size_t> shown;
  const auto is_shown = [&](std::int64_t source) {
    return source >= 0 && std::ranges::binary_search(shown, static_cast<std::size_t>(source));
  };
  for (std::size_t index = 0; index < architecture.layers.size(); ++index) {
    const TypedLayer& layer = architecture.layer(index);
    if ((!layer.kind->has(LayerKind::reads_only_shapes) && std::ranges::any_of(layer.sources, is_shown)) ||
        layer.as<layers::Input>() != nullptr || layer.as<layers::Output>() != nullptr)
      shown.push_back(index);
  }
  return shown;
}

std::vector<Outline::Layer> outlined_layers(const Architecture& architecture) {
  const std::vector<std::size_t> shown = shown_layers(architecture);
  std::vector<Outline::Layer> all(architecture.layers.size());
  for (const Weight& weight : architecture.weights) {
    const std::int64_t count = weight.is_statistic ? 0 : checked_product(span_of(weight.extents));
    all[weight.layer].parameters += count;
    if (architecture.is_frozen(weight)) all[weight.layer].frozen += count;
  }
  std::vector<Outline::Layer> layers;
  for (std::size_t index = 0; index < all.size(); ++index) {
    Outline::Layer& layer = all[index];
    for (const std::int64_t source : architecture.layer(index).sources) {
      if (source < 0) continue;
      const auto from = static_cast<std::size_t>(source);
      if (std::ranges::binary_search(shown, from)) {
        layer.inputs.push_back(static_cast<std::size_t>(std::ranges::lower_bound(shown, from) - shown.begin()));
      } else {
        layer.parameters += std::exchange(all[from].parameters, 0);
        layer.frozen += std::exchange(all[from].frozen, 0);
      }
    }
    if (!std::ranges::binary_search(shown, index)) continue;
    layer.name = architecture.name_of_layer(index);
    layer.label = harmless(layer.name);
    layer.kind = architecture.layers[index].op_type;
    layer.activation = harmless(architecture.layer(index).activation.value_or(""));
    if (architecture.base) layer.shape = sample_shape(architecture.base->results[index].shape);
    layers.push_back(std::move(layer));
  }
  return layers;
}

Outline outline_of(const Architecture& architecture) {
  Outline outline{.dtype = architecture.type, .layers = outlined_layers(architecture)};
  const Specialization* const base = architecture.base.get();
  if (base == nullptr) {
    outline_declarations(architecture, outline);
    return outline;
  }
  for (std::size_t i = 0; const std::string& name : architecture.input_names)
    outline.inputs.push_back(outlined(name, base->inputs[i++], base->has_samples));
  for (std::size_t i = 0; const std::string& name : architecture.output_names)
    outline.outputs.push_back(outlined(name, base->outputs[i++], base->has_samples));

  return outline;
}

}  // namespace neurtran
