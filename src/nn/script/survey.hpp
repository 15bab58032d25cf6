// What the readers of PyTorch's files must know of a program before it has shapes.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nn/script/program_facts.hpp"

namespace neurtran::script {

struct Survey {
  ProgramFacts facts;

  /// A name for each result, which is empty unless a dictionary gives it. There is no list if their number is open.
  std::optional<std::vector<std::string>> results;

  bool has_other_results_in_training = false;
};

/// Goes through the program with unknown tensors, for prediction and for training. It fails if an operator that a
/// prediction is sure to reach is unsupported. `result_type` is TorchScript's type of what `main` returns.
Survey survey(const Program& program, const Term& result_type);

}  // namespace neurtran::script
