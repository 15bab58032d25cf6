#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/executable.hpp"
#include "train/data/batch.hpp"

namespace neurtran {

/// Makes what one output's loss reads out of a batch: its targets, which are one-hot for labels, and a factor for each
/// of its terms. A plan does that, and checks the values, so arrays on a device stay there.
class Targets {
 public:
  /// Gives whether a plan has run, or is running. It writes a float64 to `faults`, which lies where it runs. That is
  /// not 0 if a value is refused.
  bool prepare(const Examples& examples, const Batch& batch, std::size_t output, void* faults);

  /// Where a plan finds them. A target is zero where its factor is.
  [[nodiscard]] void* targets() const { return targets_; }
  [[nodiscard]] void* factors() const { return factors_; }

  /// Prepares a weighted output, and gives its factors to the host.
  std::vector<double> read_factors(const Examples& examples, const Batch& batch, std::size_t output);

  /// Names the value for which `faults` is not 0.
  [[noreturn]] void refuse(const Examples& examples, const Batch& batch, std::size_t output);

 private:
  /// All that decides the plan.
  struct Form {
    friend bool operator==(const Form&, const Form&) = default;

    Device* device = nullptr;
    TensorType output;
    std::optional<std::size_t> class_axis;
    std::optional<std::int64_t> first_label;  ///< Only if there are labels.
    bool are_probabilities = false;
    std::optional<double> gap;  ///< What stands for a missing value, if one may be missing.
    std::optional<Shape> mask;  ///< It has the rank of the terms.
    bool is_mask_real = false;
    bool has_weights = false;
    bool has_factors = false;  ///< They are 1 if nothing else decides them.
  };

  static Form form_of(const Examples& examples, std::size_t output);
  static std::unique_ptr<const Executable> compile(const Form& form);

  std::vector<std::pair<Form, std::unique_ptr<const Executable>>> plans_;  ///< The latest first.
  TargetMemory target_room_;
  TargetMemory factor_room_;
  TargetMemory fault_room_;
  Memory workspace_;
  void* targets_ = nullptr;
  void* factors_ = nullptr;
};

}  // namespace neurtran
