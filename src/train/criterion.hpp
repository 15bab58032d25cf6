#pragma once

#include <span>
#include <string>
#include <vector>

#include "neurtran/training.hpp"
#include "nn/build/architecture.hpp"
#include "train/loss.hpp"
#include "train/metrics.hpp"

namespace neurtran {

/// The sum and the weight of each score, one after another. The `ElementSums` of the outputs may follow. Those of
/// batches, and of ranks, add up.
using Tallies = std::vector<double>;

/// What training minimises and what it measures, for one network.
class Criterion {
 public:
  Criterion(const Architecture& architecture, std::string_view loss, const CompileOptions& options);

  /// The names of the losses, as `compile` takes them.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// The host's own loss, on all the outputs at once. It is tallied as that of the first.
  [[nodiscard]] bool is_custom() const { return losses_.empty(); }

  /// It is custom, and has no function either: the host brings the adjoint.
  [[nodiscard]] bool is_adjoint() const { return name_ == "adjoint"; }
  [[nodiscard]] const LossKind& loss(std::size_t output) const { return losses_[output]; }
  [[nodiscard]] double loss_weight(std::size_t output) const { return loss_weights_[output]; }
  [[nodiscard]] double huber_delta() const { return huber_delta_; }
  [[nodiscard]] std::span<const MetricKind* const> metrics() const { return metrics_; }
  [[nodiscard]] bool needs_element_sums() const;

  [[nodiscard]] Tallies no_tallies() const { return Tallies(place_of_penalty() + 2); }

  /// Where the tally of an output's loss lies. Those of its metrics follow.
  [[nodiscard]] std::size_t place_of(std::size_t output) const { return 2 * output * (1 + metrics_.size()); }
  [[nodiscard]] std::size_t place_of_penalty() const { return place_of(names_.size()); }

  /// Whether any term of the loss has had a weight. Otherwise the loss of 0 means nothing.
  [[nodiscard]] bool has_terms(const Tallies& tallies) const;

  /// Refuses a whole pass over the data that has none.
  void require_terms(const Tallies& tallies) const;

  [[nodiscard]] double total_loss(const Tallies& tallies) const;

  /// `summed` has the sample of each output whose elements the tallies have sums for.
  [[nodiscard]] Scores scores(const Tallies& tallies, std::span<const std::optional<Extents>> summed) const;
  [[nodiscard]] ScoresByElement element_scores(const Tallies& tallies, std::span<const std::optional<Extents>> summed,
                                               std::optional<std::int64_t> axis) const;

 private:
  [[nodiscard]] std::vector<std::optional<ElementSums>> element_sums(
      const Tallies& tallies, std::span<const std::optional<Extents>> summed) const;

  std::string name_;
  std::vector<std::string> names_;  ///< Of the outputs.
  std::vector<LossKind> losses_;
  std::vector<double> loss_weights_;
  std::vector<const MetricKind*> metrics_;
  double huber_delta_;
};

}  // namespace neurtran
