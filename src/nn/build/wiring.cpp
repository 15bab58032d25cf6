#include "nn/build/wiring.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/attributes.hpp"
#include "base/messages.hpp"
#include "nn/formula/formula.hpp"
#include "nn/layers/array_functions.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/recurrent.hpp"
#include "nn/layers/table.hpp"

namespace neurtran {
namespace {

using LayerPlaces = std::vector<std::int64_t>;

struct WiredLayer {
  Layer layer;
  LayerPlaces sources{};     // NOLINT(readability-redundant-member-init): so that it can be left out.
  std::int64_t holder = -1;  ///< The layer whose weights it uses, if that is another.

  [[nodiscard]] bool is(std::string_view op_type) const { return layer.op_type == op_type; }
};

/// Whether a layer's result is a field with its channels first, as a convolution or a pooling has made it.
bool is_field_with_channels_first(const Architecture& architecture, std::int64_t place) {
  const std::size_t rank = architecture.base->results[static_cast<std::size_t>(place)].shape.size();
  while (place >= 0) {
    const TypedLayer& layer = architecture.layer(static_cast<std::size_t>(place));
    const LayerResult& result = architecture.base->results[static_cast<std::size_t>(place)];
    if (result.layout != Layout::channels_first || result.shape.size() != rank || rank < 3 || layer.sources.empty() ||
        layer.kind->has(LayerKind::rearranges))
      return false;
    if (layer.kind->has(LayerKind::makes_field)) return true;
    place = layer.sources[0];
  }
  return false;
}

void check_layer(const Architecture& architecture, std::size_t index) {
  const TypedLayer& layer = architecture.layer(index);
  for (std::size_t i = 0; i < layer.sources.size(); ++i) {
    if (layer.sources[i] < 0) continue;
    const auto source = static_cast<std::size_t>(layer.sources[i]);
    if (const auto* input = architecture.layer(source).as<layers::Input>();
        input != nullptr && input->id_count && layer.as<layers::Embedding>() == nullptr)
      invalid("the input ", Quoted{architecture.name_of_layer(source)}, " holds ids, which only an embedding can take");
    if (i > 0 && layer.kind->has(LayerKind::takes_one_batch) && has_rows(architecture.base->results[source].shape))
      invalid("it takes one input, but got ", layer.sources.size());
    if (layer.kind->has(LayerKind::needs_features_last) &&
        is_field_with_channels_first(architecture, layer.sources[i])) {
      invalid("it needs the features last, but its input has the channels first; give the network's input the layout ",
              "channels_last, or put ", layer.as<layers::Gemm>() != nullptr ? "flatten or " : "",
              "permute_layer before it");
    }
  }
  const auto is_padded = [](const PlacedAxis& axis) {
    return axis.sizes().before != 0 || axis.sizes().after != 0 || axis.kernel == 1;
  };
  if (const auto* conv = layer.as<layers::Conv>();
      conv != nullptr && conv->edges && std::ranges::none_of(architecture.base->results[index].placement, is_padded))
    warn("layer ", Quoted{architecture.name_of_layer(index)}, ": its edges have no effect, since it has no padding");
}

class Wiring {
 public:
  void take(Layer layer) {
    if (const LayerKind* kind = find_layer_kind(layer.op_type)) layer.op_type = kind->name;
    if (layer.op_type == "Expression") resolve_layers_in_formula(layer);
    const auto given = read_integer_list(layer.attributes, "inputs");
    const bool is_source = layer.op_type == "Input" || layer.op_type == "Constant";
    if (is_source && given && !given->empty()) invalid(layer.op_type, " takes no other layer, but got ", given->size());
    LayerPlaces sources = given.value_or(is_source ? LayerPlaces() : LayerPlaces{std::ssize(places_) - 1});
    for (std::int64_t& source : sources) source = source == -1 ? -1 : place_of(source, "inputs");
    if (is_one_of(layer.op_type, {"Again"})) return places_.push_back(repeat(layer.attributes, sources));
    const auto holder = read_integer(layer.attributes, "weights_of");
    layer.attributes.erase("inputs");
    layer.attributes.erase("weights_of");
    places_.push_back(append({std::move(layer), sources, holder ? holder_at(place_of(*holder, "weights_of")) : -1}));
  }

  std::vector<Layer> finish() {
    for (std::int64_t place = 0, count = std::ssize(all_); place < count; ++place) {
      const auto complete = [&] {
        if (at(place).is("Recurrent")) carry_state(place);
        if (at(place).is("Embedding")) mark_ids(at(place));
      };
      const auto* name = at(place).layer.attributes.contains("name") ? &at(place).layer.attributes.at("name") : nullptr;
      const auto* text = std::get_if<std::string>(name);
      in_context(complete,
                 text == nullptr ? Text::of("a layer ", at(place).layer.op_type) : Text::of("layer ", Quoted{*text}));
    }
    LayerPlaces order(all_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_partition(order, [&](std::int64_t place) { return at(place).is("Input"); });
    std::map<std::int64_t, std::int64_t> moved{{-1, -1}};
    std::vector<Layer> layers;
    for (const std::int64_t place : order) {
      auto& [layer, sources, holder] = at(place);
      for (std::int64_t& source : sources) source = moved.at(source);
      if (layer.op_type != "Input" && sources != LayerPlaces{std::ssize(layers) - 1}) layer.set("inputs", sources);
      if (holder >= 0) layer.set("weights_of", moved.at(holder));
      moved[place] = std::ssize(layers);
      layers.push_back(std::move(layer));
    }
    return layers;
  }

 private:
  WiredLayer& at(std::int64_t place) { return all_[static_cast<std::size_t>(place)]; }
  std::int64_t holder_at(std::int64_t place) { return at(place).holder < 0 ? place : at(place).holder; }

  [[nodiscard]] std::int64_t place_of(std::int64_t given, std::string_view attribute) const {
    if (given < 0 || given >= std::ssize(places_))
      invalid(attribute, " must name earlier layers, from 0 to ", std::ssize(places_) - 1, ", but names ", given);
    return places_[static_cast<std::size_t>(given)];
  }

  std::int64_t append(WiredLayer one) {
    if (all_.size() == max_layers) unsupported("a network can have at most ", max_layers, " layers");
    all_.push_back(std::move(one));
    return std::ssize(all_) - 1;
  }

  /// Copies the layers that lie on a way from one of `from` to `to`. The copies take `sources` in place of `from`.
  std::int64_t repeat(const Attributes& attributes, const LayerPlaces& sources) {
    const std::int64_t last = place_of(required(read_integer(attributes, "to"), "to"), "to");
    const LayerPlaces starts = required(read_integer_list(attributes, "from"), "from");
    if (starts.empty() || at(last).is("Output"))
      invalid("an input or an output cannot be applied again, and an expression needs from");
    if (starts.size() != sources.size())
      invalid("the layers to apply again take ", starts.size(), " inputs, but got ", sources.size());
    std::map<std::int64_t, std::int64_t> copies;
    for (std::size_t i = 0; i < starts.size(); ++i) {
      if (copies.try_emplace(place_of(starts[i], "from"), sources[i]).first->second != sources[i] || sources[i] < 0)
        invalid("each layer in from needs exactly one to stand for it");
    }
    std::set<std::int64_t> reached{last};
    for (auto place = reached.rbegin(); place != reached.rend() && *place >= copies.begin()->first; ++place) {
      if (!copies.contains(*place)) reached.insert(at(*place).sources.begin(), at(*place).sources.end());
    }
    const auto is_reached = [&](const auto& entry) { return entry.first != last && reached.contains(entry.first); };
    if (!std::ranges::all_of(copies, is_reached)) invalid("each layer in from must lead to the one to apply again");
    for (const std::int64_t place : reached) {
      if (place < 0 || copies.contains(place)) continue;
      LayerPlaces taken = at(place).sources;
      if (std::ranges::none_of(taken, [&](std::int64_t source) { return copies.contains(source); })) continue;
      for (std::int64_t& source : taken) source = copies.contains(source) ? copies.at(source) : source;
      copies[place] = append({at(place).layer, taken, holder_at(place)});
    }
    return copies.at(last);
  }

  void carry_state(std::int64_t place) {
    const Attributes attributes = at(place).layer.attributes;
    const auto name = read_text(attributes, "state");
    if (!name) return;
    layers::Recurrent recurrent;
    parse(attributes, recurrent);
    if (at(place).sources.size() != 1) invalid("it cannot have both the option state and a second input");
    if (recurrent.bidirectional) invalid("a bidirectional layer cannot carry its state from call to call");
    if (std::ranges::none_of(all_, [](const WiredLayer& one) { return one.is("Output"); }))
      append({{"Output"}, {places_.back()}});
    const std::int64_t state = append({Layer{"Input"}.name(std::string(*name)).set("shape", state_size(recurrent))});
    at(place).sources.push_back(state);
    at(place).layer.attributes.erase("state");
    const std::int64_t result = append({Layer{"Result"}.set("index", std::int64_t{1}), {place}});
    append({Layer{"Output"}.name("next_" + std::string(*name)), {result}});
  }

  void mark_ids(const WiredLayer& embedding) {
    if (embedding.sources.empty() || embedding.sources[0] < 0 || !at(embedding.sources[0]).is("Input"))
      invalid("its ids must come straight from an input");
    const std::int64_t count = required(read_integer(embedding.layer.attributes, "id_count"), "id_count");
    if (count < 1) invalid("id_count must be at least 1, but is ", count);
    Layer& input = at(embedding.sources[0]).layer;
    input.set("id_count", std::min(count, read_integer(input.attributes, "id_count").value_or(count)));
    input.attributes.try_emplace("element_type", static_cast<std::int64_t>(ElementKind::int64));
  }

  std::vector<WiredLayer> all_;
  LayerPlaces places_;  ///< In `all_`, of what each of the user's layers gives.
};

}  // namespace

std::vector<Layer> wired(std::vector<Layer> layers) {
  if (!is_one_of(layers[0].op_type, {"Input"})) return layers;  // The architecture refuses them.
  Wiring wiring;
  for (std::int64_t index = 0; Layer& layer : layers)
    in_context([&] { wiring.take(std::move(layer)); }, "layer ", Position{index++});
  return wiring.finish();
}

void check_wiring(const Architecture& architecture) {
  const std::vector<Layer>& layers = architecture.layers;
  std::vector<bool> is_used(layers.size());
  is_used.back() = std::ranges::count(layers, "Output", &Layer::op_type) == 0;
  for (std::size_t index = layers.size(); index-- > 0;) {
    if (!is_used[index] && layers[index].op_type != "Output") {
      invalid(layers[index].op_type == "Input" ? "the input " : "layer ", Quoted{architecture.name_of_layer(index)},
              " leads to no output");
    }
    for (const std::int64_t source : architecture.layer(index).sources) {
      if (source >= 0) is_used[static_cast<std::size_t>(source)] = true;
    }
  }
  const auto require_distinct = [](const std::vector<std::string>& names, std::string_view kind) {
    for (const std::string& name : names) {
      if (std::ranges::count(names, name) > 1) invalid("two ", kind, " have the name ", Quoted{name});
    }
  };
  require_distinct(architecture.input_names, "inputs");
  require_distinct(architecture.output_names, "outputs");
}

void check_sources(const Architecture& architecture) {
  for (std::size_t index = 0; index < architecture.layers.size(); ++index)
    in_context([&] { check_layer(architecture, index); }, "layer ", Quoted{architecture.name_of_layer(index)});
}

}  // namespace neurtran
