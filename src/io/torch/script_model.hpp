#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/model_file.hpp"
#include "io/torch/tensors.hpp"
#include "nn/script/survey.hpp"

namespace neurtran::io::torch {

/// Both of PyTorch's formats become the same layers: the inputs, a `Constant` for each array, one `Script` with the
/// program, and the outputs. This collects them.
class ScriptModel {
 public:
  enum class Role : std::uint8_t { constant, frozen, parameter };

  struct Input {
    std::string name;
    std::optional<std::vector<std::int64_t>> shape;
    std::string axis_names;
    std::optional<script::Type> type;
  };

  explicit ScriptModel(const Archive& archive);

  /// The term for a tensor, whose `storage` is the name of an entry. Equal tensors are one array, under the first name
  /// that it has as a parameter.
  std::string array(const StoredTensor& tensor, std::string_view name, Role role);

  /// The term for a further input.
  std::string input(Input input);

  /// What the program does with unknown tensors.
  [[nodiscard]] script::Survey survey() const;

  Model finish(const Overrides& overrides);

  /// The classes and functions. The function `run` takes no argument, and gives the results.
  std::string source;
  script::Term result_type;
  std::vector<Input> inputs;

  // As in `script::Conventions`.
  script::Type default_type = script::Type::float32;
  bool states_mode = false;
  bool truncates_division = false;

  std::optional<std::string> unsupported_in_training;

  /// The parameters whose gradients are known to differ from those of the module that was saved.
  std::set<std::string> other_gradients;

 private:
  struct Stored {
    std::string name;
    script::Type type;
    Role role;
    Array values;
  };

  [[nodiscard]] script::Type file_type() const;
  [[nodiscard]] std::string whole_source(bool has_random_inputs) const;

  TensorReader reader_;
  std::vector<Stored> arrays_;
  std::map<StoredTensor, std::size_t> places_;
};

/// TorchScript's literal for a real number.
std::string real_literal(double number);

}  // namespace neurtran::io::torch
