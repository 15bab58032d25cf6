#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "nn/script/syntax.hpp"

namespace neurtran::script {

/// What a pass through a program finds.
struct ProgramFacts {
  ByName<std::vector<std::string>> unsupported;  ///< The places of each such operator.
  std::set<std::size_t> statistics;              ///< The operands that training changes.
  std::set<std::size_t> index_operands;          ///< Those that serve as indices, and so must hold integers.
  std::size_t draws = 0;                         ///< Of random numbers.

  /// For each argument that is a list or a dictionary of tensors, its indices or its keys. An index of -1 says that the
  /// program takes any number.
  std::map<std::size_t, std::set<std::int64_t>> indices;
  std::map<std::size_t, std::vector<std::string>> keys;

  /// Fails if an operator is unsupported, and names them all.
  void require_supported() const;
};

}  // namespace neurtran::script
