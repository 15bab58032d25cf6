#include "io/keras/bundles.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/attributes.hpp"

namespace neurtran::io::keras {
namespace {

/// The names of an attention's projections in a `.weights.h5`, and the ends of those in a network.
constexpr auto projection_names =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"querydense", "/query"},
                                                                  {"keydense", "/key"},
                                                                  {"gatedense", "/gate"},
                                                                  {"valuedense", "/value"},
                                                                  {"outputdense", "/attention_output"}});

std::string_view op_type_of_class(std::string_view word) {
  constexpr auto starts =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"dense", "Gemm"},
                                                                    {"conv", "Conv"},
                                                                    {"depthwiseconv", "Conv"},
                                                                    {"separableconv", "Conv"},
                                                                    {"batchnormalization", "BatchNormalization"},
                                                                    {"layernormalization", "LayerNormalization"},
                                                                    {"groupnormalization", "GroupNormalization"},
                                                                    {"rmsnormalization", "RMSNormalization"},
                                                                    {"normalization", statistics},
                                                                    {"prelu", "PRelu"},
                                                                    {"embedding", "Gather"},
                                                                    {"lstm", "LSTM"},
                                                                    {"gru", "GRU"},
                                                                    {"simplernn", "RNN"}});
  if (word.ends_with("attention") || word == "einsumdense") return plain_variables;
  if (word.starts_with("conv") && word.ends_with("transpose")) return "ConvTranspose";
  const auto* found = std::ranges::find_if(starts, [&](const auto& row) { return word.starts_with(row.first); });
  return found == starts.end() ? "" : found->second;
}

Bundle bundle_in_tree(const Group& group) {
  Bundle bundle{group.title, group.owners};
  for (std::size_t i = 0; i < group.path.size(); ++i) {
    const PathPart& step = group.path[i];
    const bool is_class = i > 0 && is_one_of(group.path[i - 1].word, {"layers", "cells"});
    if (is_class) bundle.op_type = op_type_of_class(step.word);
    bundle.queue.append("/").append(step.word == "backwardlayer" ? "forwardlayer" : step.word);
    for (const auto& [word, part] : projection_names) bundle.part = step.word == word ? part : bundle.part;
    if (!is_class) bundle.queue += std::to_string(step.number);
  }
  for (const Array& array : group.arrays) bundle.variables.push_back(array.view());
  return bundle;
}

/// A nested model has one list, with its trainable weights first. The names bring those of each layer together.
void add_listed_bundles(const Group& group, std::vector<Bundle>& bundles) {
  std::map<std::string_view, std::size_t> places;
  for (std::size_t i = 0; i < group.names.size(); ++i) {
    const std::string_view name = group.names[i];
    const std::size_t slash = name.rfind('/');
    const std::string_view folder = name.substr(0, slash == std::string_view::npos ? 0 : slash);
    const auto [place, is_first] = places.emplace(folder, bundles.size());
    if (is_first) {
      bundles.push_back({folder.empty() ? group.title : std::string(folder), group.owners});
      std::ranges::move(steps_of(folder), std::back_inserter(bundles.back().owners));
    }
    Bundle& bundle = bundles[place->second];
    bundle.variables.push_back(group.arrays[i].view());
    if (name.substr(slash + 1).starts_with("moving_")) bundle.queue = bundle.op_type = "BatchNormalization";
    if (name.substr(slash + 1).starts_with("depthwise")) bundle.is_depthwise = true;
    if (name.substr(slash + 1).starts_with("variance")) bundle.queue = bundle.op_type = statistics;
  }
}

}  // namespace

std::vector<std::string> steps_of(std::string_view path) {
  std::vector<std::string> steps;
  for (std::size_t start = 0; start <= path.size(); start += steps.back().size() + 1)
    steps.emplace_back(path.substr(start, path.find('/', start) - start));
  return steps;
}

std::vector<Bundle> bundles_of(const Weights& weights) {
  std::vector<const Group*> groups;
  for (const Group& group : weights.groups) groups.push_back(&group);
  const auto with_forward_first = [](const Group* group) {
    Path path = group->path;
    std::ranges::replace(path, PathPart{"backwardlayer"}, PathPart{"forwardlayer", 1});
    return path;
  };
  std::ranges::stable_sort(groups, {}, with_forward_first);
  std::vector<Bundle> layers;
  for (const Group* group : groups) {
    if (weights.is_listed) add_listed_bundles(*group, layers);
    if (!weights.is_listed) layers.push_back(bundle_in_tree(*group));
  }
  std::vector<Bundle> bundles;
  for (Bundle& layer : layers) {
    std::vector<ConstView>& variables = layer.variables;
    layer.is_from_theano = weights.backend == "theano";
    if (variables.size() == 3 && variables[2].extents().empty()) variables.pop_back();  // A Normalization's count.
    if (layer.op_type != plain_variables && variables.size() > 1 && variables[0].extents().size() > 2 &&
        variables[1].extents().size() > 2) {
      bundles.emplace_back(layer).variables = {variables[0]};
      variables.erase(variables.begin());
    }
    bundles.push_back(std::move(layer));
  }
  return bundles;
}

}  // namespace neurtran::io::keras
