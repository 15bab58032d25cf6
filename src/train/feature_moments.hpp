// The means and variances of what reaches a `Standardize` layer, over the valid data only.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "train/data/batch_values.hpp"
#include "train/data/reader.hpp"
#include "train/moments.hpp"

namespace neurtran {

/// The data that a layer is fitted to.
struct FittingData {
  const FeedLists& lists;
  std::span<const Demand> demands;  ///< Those of the losses. With none, every sample counts.
  const Ranks& ranks;
  Buffering buffering;
  std::int64_t samples = max_elements;  ///< The first so many, of all the ranks.
};

/// Runs a network as far as the input of one `Standardize` layer.
class FeatureProbe {
 public:
  /// `shapes` is for adapting, and `statistic` is the layer's place among its statistics.
  FeatureProbe(const Model& model, std::shared_ptr<const Specialization> shapes, std::size_t statistic);

  /// It leaves out the samples that no loss counts and the values that a dataset's `fill` stands for. It also leaves
  /// out the cells that are masked, if a feature has a single value in all of those. A feature with nothing left then
  /// counts its fill values after all.
  std::vector<Moments> measure(const Model& model, const FittingData& data);

  /// Where the data of that held a NaN or an infinity, if they did.
  [[nodiscard]] const Text& first_fault() const { return first_fault_; }

 private:
  std::vector<Moments> measure(const Model& model, const Feeds& feeds, const FittingData& data, bool skips_nans);

  /// Calls `visit(bin, value)` for each value that counts. The bin is the feature or, in a masked cell, that plus the
  /// number of features.
  template <class Visitor>
  void for_each_value(const Model& model, Reader& reader, std::int64_t samples, bool skips_nans, const Visitor& visit);

  /// Sets `is_scored_` for this row of the batch. Gives whether any of its cells is.
  bool mark_scored_cells(const Examples& examples, std::int64_t row);

  std::shared_ptr<const Specialization> shapes_;
  std::unique_ptr<const Executable> plan_;
  Extents cells_;          ///< The extents of one sample of the layer's input, without the channels.
  std::int64_t size_ = 0;  ///< Of that sample.
  std::int64_t features_ = 0;
  std::int64_t channels_ = 0;
  std::int64_t after_channels_ = 1;  ///< The stride of the channels in the probe's result.
  std::int64_t batch_size_ = 1;
  bool has_cells_ = false;  ///< A whole sample has more than one.
  Mirror found_;
  Batch batch_;
  ScoredTerms terms_;
  std::vector<bool> is_scored_;
  std::vector<double> values_;
  Memory workspace_;
  Text first_fault_;
};

}  // namespace neurtran
