// From the operands and options of `train` and `evaluate` to their data.
#pragma once

#include <deque>
#include <filesystem>
#include <optional>
#include <vector>

#include "cli/arrays.hpp"

namespace neurtran::cli {

/// Where the examples lie.
struct ExampleFiles {
  /// The operands after the model, --sample-weights and --mask.
  static ExampleFiles of_operands(const Arguments& arguments, const Outline& outline);

  /// The same arrays in the files of --validation, if that is given.
  [[nodiscard]] std::optional<ExampleFiles> for_validation(const Arguments& arguments) const;

  [[nodiscard]] std::vector<std::filesystem::path> files() const;

  std::vector<FileOperand> inputs;
  std::vector<FileOperand> targets;
  std::optional<FileOperand> weights;
  std::optional<FileOperand> mask;
};

/// `options`, with those that `ExampleFiles` and `Loader` read.
std::vector<Option> with_example_options(std::vector<Option> options);

/// Variables are streamed, and other arrays are kept here.
class Loader {
 public:
  Loader(const Outline& outline, const Arguments& arguments) : outline_(outline), arguments_(arguments) {}

  /// Tells the network `to_train` what its data are called, so that its checkpoints know them again.
  Data load(const ExampleFiles& places, Network* to_train = nullptr);

 private:
  Samples samples(const FileOperand& place, const Outline::Array& wanted, bool is_target);
  Samples factors(const FileOperand& place, bool is_per_sample);
  [[nodiscard]] std::vector<std::string> names_after(const FileOperand& place, const Outline::Array& wanted) const;
  [[nodiscard]] bool holds_labels(const FileOperand& place, const Outline::Array& output) const;

  const Outline& outline_;
  const Arguments& arguments_;
  std::deque<OwnedArray> arrays_;
};

/// Whether a loss takes class labels or probabilities.
bool is_for_classes(const std::string& loss);

}  // namespace neurtran::cli
