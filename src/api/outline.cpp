// The members of `Network` that show what it is made of.
#include "nn/model/outline.hpp"

#include <algorithm>

#include "api/network_state.hpp"
#include "base/float_mode.hpp"

namespace neurtran {
namespace {

LayerLabels labels_of(const Architecture& architecture) {
  return [&](std::size_t layer) { return harmless(architecture.name_of_layer(layer)); };
}

}  // namespace

std::string Network::graph_listing() const {
  const OwnFloatMode mode;
  const Architecture& architecture = state().model.architecture();
  const auto build = [&] { return architecture.symbolic(Purpose::prediction); };
  const auto shapes = architecture.base ? build() : in_context(build, "this model has no graph until it is called");
  return listing_of(shapes->graph, labels_of(architecture));
}

std::string Network::plan_listing(std::span<const ConstView> x) const {
  const OwnFloatMode mode;
  const Model& model = state().model;
  if (x.empty() && (!model.architecture().is_fixed || model.target().subdomains))
    invalid("the plan of this network depends on the shapes of its inputs, so give those");
  const auto shapes = x.empty() ? model.architecture().base : model.specialization_for(x, Lengths::any);
  return model.compile_forward(*shapes, FoldCheck(model, *shapes).passes(model))
      ->plan()
      .listing(labels_of(model.architecture()));
}

Outline Network::outline() const {
  const OwnFloatMode mode;
  Outline outline = outline_of(state().model.architecture());
  if (state().trainer) outline.loss = state().trainer->criterion().name();
  for (std::size_t i = 0; i < state().input_columns.size(); ++i) outline.inputs[i].columns = state().input_columns[i];
  for (std::size_t i = 0; i < state().output_columns.size(); ++i)
    outline.outputs[i].columns = state().output_columns[i];
  const DataRecord& record = state().record;
  for (std::size_t i = 0; i < record.inputs.size(); ++i) outline.inputs[i].trained_on = record.inputs[i];
  for (std::size_t i = 0; i < record.outputs.size(); ++i) outline.outputs[i].trained_on = record.outputs[i];
  return outline;
}

std::vector<double> Network::time_layers(std::span<const ConstView> x, std::span<const View> y) const {
  const OwnFloatMode mode;
  if (state().device() != nullptr) unsupported("layers can be timed only on the CPU");
  CallScope scope(nullptr);
  std::vector<ConstView> inputs;
  std::vector<View> outputs;
  const Architecture& architecture = state().model.architecture();
  std::vector<double> all(architecture.layers.size());
  state().model.require_whole_field("time_layers");
  state().model.predict(admit_all(scope, x, "x", inputs), admit_all(scope, y, "y", outputs), &all);
  const std::vector<std::size_t> shown = shown_layers(architecture);
  std::vector<double> seconds(shown.size());
  for (std::size_t layer = 0; layer < all.size(); ++layer) {
    const auto next = static_cast<std::size_t>(std::ranges::lower_bound(shown, layer) - shown.begin());
    seconds[std::min(next, shown.size() - 1)] += all[layer];
  }
  return seconds;
}

}  // namespace neurtran
