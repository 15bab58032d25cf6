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

/// The type in which a target's device adds up scores and weights.
DataType tally_type(const Target& target);

/// Makes what one output's loss reads out of a batch: its targets, which are one-hot for labels, and a factor for each
/// of its terms. A plan does that, and checks the values, so arrays on a device stay there.
class Targets {
 public:
  /// What the plan finds, as float64.
  enum Figure : std::uint8_t {
    scale,   ///< The loss's weight over that of all its terms, or 0 if they have none.
    weight,  ///< Of all the terms.
    faults,  ///< Not 0 if a value is refused.
    figure_count,
  };

  /// Gives whether a plan has run, or is running. It writes to `figures`, which lie where it runs, and the first two
  /// only if the terms are weighted.
  bool prepare(const Examples& examples, const Batch& batch, std::size_t output, double loss_weight, void* figures);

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
    double loss_weight = 1;
  };

  /// Memory where the plan runs.
  struct Room {
    void* reserve(Device* device, std::int64_t bytes) {
      return device != nullptr ? there.reserve(*device, bytes) : here.reserve(bytes);
    }

    Memory here;
    DeviceMemory there;
  };

  static Form form_of(const Examples& examples, std::size_t output, double loss_weight);
  static std::unique_ptr<const Executable> compile(const Form& form);

  std::vector<std::pair<Form, std::unique_ptr<const Executable>>> plans_;  ///< The latest first.
  Room target_room_;
  Room factor_room_;
  Room figure_room_;
  Memory workspace_;
  void* targets_ = nullptr;
  void* factors_ = nullptr;
};

}  // namespace neurtran
