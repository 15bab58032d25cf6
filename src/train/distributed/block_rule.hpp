#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "distributed/ranks.hpp"
#include "runtime/plan.hpp"
#include "train/data/batch.hpp"

namespace neurtran {

/// How the batch of all the ranks falls into blocks.
struct Cut {
  [[nodiscard]] std::int64_t block_count() const { return ceil_divide(sample_count.at(rows), block_size); }

  SymbolValues rows;  ///< Of the whole batch.
  std::int64_t block_size;
};

/// Chooses the size of a block. It depends only on the network, the kind of device and, for graphs, their mean size.
class BlockRule {
 public:
  /// Only the CPU's kernels estimate their work, so `plan` is for the CPU whatever the target. A block adds up
  /// `sum_bytes`. `given` is the caller's own size.
  BlockRule(const Plan& plan, std::int64_t sum_bytes, const Target& target, std::optional<std::int64_t> given);

  /// The ranks can share a batch only if they agree in this.
  [[nodiscard]] const std::string& signature() const { return signature_; }

  /// All the ranks call it together.
  [[nodiscard]] Cut cut(const Batch& batch, const Ranks& ranks) const;

  void warn_of_idle_ranks(const Cut& cut, std::int64_t ranks) const;

 private:
  /// That of the rows, without what a block costs by itself.
  [[nodiscard]] double work_of(const SymbolValues& rows) const;

  std::array<double, symbol_count> row_work_{};
  double block_work_;
  double noticeable_work_;  ///< A step with less would gain nothing from more ranks.
  double most_samples_;
  std::optional<std::int64_t> given_;
  std::string signature_;
};

}  // namespace neurtran
