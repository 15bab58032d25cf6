// The numbers of a batch, for the host to look at.
#pragma once

#include <cstddef>
#include <vector>

#include "train/data/targets.hpp"

namespace neurtran {

/// A copy in float64, wherever the batch has them.
std::vector<double> values_of(const Examples& examples, const Batch& batch, std::size_t field);

/// Which terms of a batch count for the loss.
class ScoredTerms {
 public:
  void find(const Examples& examples, const Batch& batch);

  /// For an element of a row of the output's target.
  [[nodiscard]] bool counts(std::size_t output, std::int64_t row, std::int64_t element) const;

  /// Whether anything of a sample does. Without any loss, it does.
  [[nodiscard]] bool counts(std::int64_t row) const;

  /// A factor for each term of each row. It is empty unless the output is weighted.
  [[nodiscard]] const std::vector<double>& factors(std::size_t output) const { return factors_[output]; }

 private:
  const Examples* examples_ = nullptr;
  Targets targets_;
  std::vector<std::vector<double>> factors_;
};

/// Says which array holds the first NaN or infinity that counts, and where. It is empty if there is none.
Text place_of_non_finite(const Examples& examples, const Batch& batch);

/// The same for all the ranks, which are about to fail. If some find a place, the others wait for their error.
Text place_of_non_finite(const Examples& examples, const Batch& batch, const Ranks& ranks);

}  // namespace neurtran
