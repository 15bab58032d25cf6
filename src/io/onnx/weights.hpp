#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string_view>

#include "io/onnx/proto.hpp"

namespace neurtran::io::onnx {

/// What an initialiser is to training.
struct Role {
  enum Kind : std::uint8_t { constant, weight, frozen };

  Kind kind = constant;
  std::string_view unsettled{};  // NOLINT(readability-redundant-member-init): the cause, if the file leaves it open.
};

/// By the initialiser's name. One that is left out is a constant.
using Roles = std::map<std::string_view, Role>;

/// The doc string with which an initialiser states its role, such as "neurtran role: frozen".
std::string note_for(const Role& role);

/// Finds the roles by the rules in docs/onnx.md. Afterwards the nodes call each array by one name, and have the biases
/// that the exporter dropped. Every node must have a kind of layer. `path` is that of the file.
Roles read_roles(File& file, const std::filesystem::path& path);

}  // namespace neurtran::io::onnx
