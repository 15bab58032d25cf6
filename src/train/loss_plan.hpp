#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "nn/model/model.hpp"
#include "train/criterion.hpp"
#include "train/distributed/block_runner.hpp"

namespace neurtran {

/// A plan that takes a batch to its losses and, in training, to their gradient and the new statistics.
class LossPlan {
 public:
  struct Wants {
    enum Loss : std::uint8_t { none, plain, weighted };

    std::vector<Loss> losses;  ///< By output.
    bool is_training;
    bool gives_outputs;
    bool sums_elements;
    std::optional<std::int64_t> block_size;

    friend bool operator==(const Wants&, const Wants&) = default;
  };

  /// How the plan finds sums over the batch of all the ranks.
  struct Form {
    bool is_whole;      ///< One run takes all the samples, so it does not call the host for such sums.
    bool weighs_terms;  ///< It adds up a weighted loss's factors itself. Otherwise the host gives their `scale`.

    friend bool operator==(const Form&, const Form&) = default;
  };

  /// The arguments of the plan. The inputs follow, and then for each output its target, its factors and itself.
  enum Argument : std::uint8_t { values, gradient, statistics, numbers, keys, first_input };

  /// The argument `numbers` holds float64: the count of samples, that on all the ranks, and the activity penalty; and
  /// then for each output its figures, the sum of its loss, and that of each metric. The `ElementSums` come last.
  enum Figure : std::uint8_t {
    scale,   ///< The loss's weight over that of all its terms, or 0 if they have none.
    weight,  ///< Of all the terms.
    faults,  ///< Not 0 if `Targets` refuses a value.
    figure_count,
  };
  static constexpr std::size_t place_of_total = 1;
  static constexpr std::size_t place_of_activity = 2;
  static constexpr std::int64_t bytes_before(std::size_t place) {
    return static_cast<std::int64_t>(place * sizeof(double));
  }

  LossPlan(const Model& model, std::shared_ptr<const Specialization> shapes, const Criterion& criterion, Wants wants,
           Form form);

  [[nodiscard]] const Wants& wants() const { return wants_; }
  [[nodiscard]] Form form() const { return form_; }
  [[nodiscard]] const std::shared_ptr<const Specialization>& shapes() const { return shapes_; }
  [[nodiscard]] std::span<const Demand> demands() const { return demands_; }
  [[nodiscard]] const Executable& executable() const { return *executable_; }

  /// By output, the shape of a sample of its target, if the tallies have `ElementSums` for it.
  [[nodiscard]] std::span<const std::optional<Extents>> summed() const { return summed_; }

  /// Null if the samples cannot go in blocks. On a device, only the form that is whole has a rule.
  [[nodiscard]] const BlockRunner* in_blocks() const { return in_blocks_ ? &*in_blocks_ : nullptr; }
  [[nodiscard]] const BlockRule* rule() const { return rule_ ? &*rule_ : nullptr; }

  /// If a plan that weighs its terms does not depend on its form, it serves as any other.
  [[nodiscard]] bool depends_on_form() const { return depends_on_form_; }
  [[nodiscard]] bool calls_ranks() const { return calls_ranks_; }
  [[nodiscard]] bool draws_noise() const { return draws_noise_; }

  [[nodiscard]] std::size_t argument_of(std::size_t output) const {
    return first_input + shapes_->inputs.size() + 3 * output;
  }
  [[nodiscard]] std::size_t place_of_figures(std::size_t output) const {
    return 3 + output * (figure_count + 1 + metric_count_);
  }
  [[nodiscard]] std::size_t place_of_sums(std::size_t output) const { return place_of_figures(output) + figure_count; }

  /// Those of the outputs before `end`.
  [[nodiscard]] std::size_t element_sum_count(std::size_t end = max_inputs_and_outputs) const;

 private:
  /// The forward pass, from the inputs of `shapes_->graph` and then the targets and the factors, to a sum for each loss
  /// and for each of its metrics, or else to the rows for the host's loss; and then to the outputs of `shapes_->graph`.
  /// An output's metrics are followed by its `weight` and `scale`, if the plan finds those, and by its `ElementSums`,
  /// but for an unweighted one's first row.
  Graph loss_graph(const Architecture& architecture, const Criterion& criterion, DataType tally,
                   std::vector<Port>& ports);
  void compile(const Model& model, const Criterion& criterion);
  void plan_blocks(const Graph& graph, const Ports& ports, const Target& target);
  [[nodiscard]] std::vector<FieldPlace> field_places_by_argument() const;

  Wants wants_;
  Form form_;
  std::shared_ptr<const Specialization> shapes_;
  std::vector<Demand> demands_;
  std::vector<std::optional<Extents>> summed_;
  std::size_t metric_count_;
  std::unique_ptr<const Executable> executable_;
  std::optional<BlockRunner> in_blocks_;
  std::optional<BlockRule> rule_;
  bool depends_on_form_ = false;
  bool calls_ranks_ = false;
  bool draws_noise_ = false;
};

}  // namespace neurtran
