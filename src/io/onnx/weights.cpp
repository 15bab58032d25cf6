#include "io/onnx/weights.hpp"

#include <algorithm>
#include <array>

#include "io/files.hpp"
#include "io/onnx/torch_roles.hpp"
#include "io/onnx/uses.hpp"
#include "nn/model/unsettled.hpp"

namespace neurtran::io::onnx {
namespace {

constexpr std::string_view role_note = "neurtran role: ";
constexpr std::array<std::string_view, 3> role_names{"constant", "weight", "frozen"};

bool states_role(const Tensor& tensor) { return tensor.note.starts_with(role_note); }

Role stated_role(const Tensor& tensor) {
  const std::string_view words = tensor.note.substr(role_note.size());
  const std::string_view name = words.substr(0, words.find(' '));
  const auto* const found = std::ranges::find(role_names, name);
  if (found == role_names.end()) bad_file("the initialiser ", Quoted{tensor.name}, " has the role ", Quoted{name});
  return {static_cast<Role::Kind>(found - role_names.begin()), words.substr(std::min(words.size(), name.size() + 1))};
}

void use_originals(File& file) {
  for (Node& node : file.nodes) {
    for (std::string_view& name : node.inputs) name = original_of(file, name);
  }
}

/// A file from any other source has only its nodes to tell. A single number is a part of a formula.
Roles roles_from_nodes(const File& file) {
  Roles roles;
  const Uses uses(file);
  for (const auto& entry : uses.differentiable()) {
    // tf2onnx leaves these marks on what it folds a batch normalisation into, and on TensorFlow's variables.
    const std::string_view name = entry.first;
    if (uses.as_weight(name) != nullptr) {
      roles[name] = {Role::weight, name.ends_with("_fused_bn") ? unsettled::folded : ""};
    } else if (!is_one_number(file.constants.at(name)) || name.find("ReadVariableOp") != std::string_view::npos) {
      roles[name] = {Role::constant, unsettled::unmarked};
    }
  }
  return roles;
}

}  // namespace

std::string note_for(const Role& role) {
  return Text::of(role_note, role_names[role.kind], role.unsettled.empty() ? "" : " ", role.unsettled).str();
}

Roles read_roles(File& file, const std::filesystem::path& path) {
  const bool is_stated = std::ranges::all_of(file.constants, [](const auto& entry) {
    return !entry.second.is_initializer || !holds_reals(entry.second.element_type) || states_role(entry.second);
  });
  const bool is_older_torch = !is_stated && file.producer == "pytorch" && !has_signature(file);
  Roles roles = is_older_torch ? roles_of_torch_layers(file, path) : Roles();
  use_originals(file);
  if (!is_stated && !is_older_torch) roles = has_signature(file) ? roles_from_signature(file) : roles_from_nodes(file);
  for (const auto& [name, tensor] : file.constants) {
    if (states_role(tensor) && holds_reals(tensor.element_type)) roles[name] = stated_role(tensor);
  }
  // A network needs weights to be compiled and evaluated. If it has no others, its unsettled arrays serve until then.
  if (std::ranges::all_of(roles, [](const auto& entry) { return entry.second.kind == Role::constant; })) {
    for (auto& [name, role] : roles) {
      if (!role.unsettled.empty() && role.unsettled != unsettled::dropped) role.kind = Role::weight;
    }
  }
  return roles;
}

}  // namespace neurtran::io::onnx
