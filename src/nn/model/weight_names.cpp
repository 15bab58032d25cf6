#include "nn/model/weight_names.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace neurtran {
namespace {

/// What most people call an operand. The first row that fits counts.
struct UsualName {
  std::string_view op_type;  ///< Empty for any.
  std::string_view operand;
  std::string_view name;
};

constexpr std::array<UsualName, 11> usual_names{{
    {"Gemm", "B", "weight"},
    {"Gemm", "C", "bias"},
    {"MatMul", "B", "weight"},
    {"", "B", "bias"},
    {"", "W", "weight"},
    {"", "scale", "weight"},
    {"", "Scale", "weight"},
    {"", "slope", "weight"},
    {"", "data", "weight"},
    {"", "input_mean", "running_mean"},
    {"", "input_var", "running_var"},
}};

std::string plain_name(const Architecture& architecture, const Weight& weight) {
  std::string name(architecture.name_of_layer(weight.layer));
  return architecture.layers[weight.layer].op_type == "Constant" ? name : name.append(".").append(weight.name);
}

std::string usual_name(const Architecture& architecture, const Weight& weight) {
  for (const auto& [op_type, operand, name] : usual_names) {
    if (operand == weight.name && (op_type.empty() || op_type == architecture.layers[weight.layer].op_type))
      return std::string(architecture.name_of_layer(weight.layer)).append(".").append(name);
  }
  return plain_name(architecture, weight);
}

/// The names of the layer that `name` seems to mean, or else the first of all.
Text choices_for(const Architecture& architecture, std::string_view name) {
  constexpr std::size_t most = 12;
  std::vector<const Weight*> near;
  for (const Weight& weight : architecture.weights) {
    const std::string_view layer = architecture.name_of_layer(weight.layer);
    if (layer == name || layer == name.substr(0, name.rfind('.'))) near.push_back(&weight);
  }
  Text choices = Text::of(near.empty() ? "the network has" : "that layer has");
  if (near.empty()) {
    for (const Weight& weight : architecture.weights) near.push_back(&weight);
  }
  for (std::size_t i = 0; i < std::min(most, near.size()); ++i)
    choices << (i == 0 ? " " : ", ") << Quoted{full_name(architecture, *near[i])};
  return choices << (near.empty() ? " none" : "") << (near.size() > most ? " and more" : "");
}

using Naming = std::string (*)(const Architecture&, const Weight&);

std::vector<const Weight*> matches(const Architecture& architecture, std::string_view name, Naming naming) {
  std::vector<const Weight*> found;
  for (const Weight& weight : architecture.weights) {
    if (name.starts_with(architecture.name_of_layer(weight.layer)) && naming(architecture, weight) == name)
      found.push_back(&weight);
  }
  return found;
}

}  // namespace

std::vector<const Weight*> parameters_of(const Architecture& architecture) {
  std::vector<const Weight*> parameters;
  for (const Weight& weight : architecture.weights) {
    if (!weight.is_statistic) parameters.push_back(&weight);
  }
  std::ranges::stable_sort(parameters, {}, &Weight::offset);
  return parameters;
}

std::string full_name(const Architecture& architecture, const Weight& weight) {
  std::string name = plain_name(architecture, weight);
  const std::vector<const Weight*> namesakes = matches(architecture, name, plain_name);
  if (namesakes.size() == 1) return name;
  return Text::of(name, "#", std::ranges::find(namesakes, &weight) - namesakes.begin() + 1).str();
}

const Weight& weight_named(const Architecture& architecture, std::string_view name) {
  for (const Naming naming : {plain_name, full_name, usual_name}) {
    const std::vector<const Weight*> found = matches(architecture, name, naming);
    if (found.size() == 1) return *found[0];
    if (found.size() > 1) {
      invalid("several arrays have the name ", Quoted{name}, "; the first two are ",
              Quoted{full_name(architecture, *found[0])}, " and ", Quoted{full_name(architecture, *found[1])});
    }
  }
  invalid("no parameters have the name ", Quoted{name}, "; ", choices_for(architecture, name));
}

}  // namespace neurtran
