#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "nn/build/architecture.hpp"
#include "train/data/source.hpp"

namespace neurtran {

/// One array of a call, in memory or in a source. For a source, `view` has no data.
struct Feed {
  ConstView view;
  std::shared_ptr<const Source> source = nullptr;
  bool has_origin = true;

  /// For a source in which a number stands for the missing values, this opens it with its gaps.
  std::function<std::shared_ptr<const Source>()> open_unfilled = nullptr;
};

/// The arrays of a call, as the caller has listed them.
struct FeedLists {
  std::vector<Feed> x;
  std::vector<Feed> y;
  std::vector<Feed> weights;
  std::vector<Feed> masks;
  bool repeats_first_rank = false;  ///< This rank has the samples of the first one, and so none that count.
};

/// The same, each at the place of its input or output.
struct Feeds {
  Feeds(const Architecture& architecture, const FeedLists& lists);

  struct Output {
    std::optional<Feed> target;
    std::optional<Feed> weights;
    std::optional<Feed> mask;
    bool is_weighted_elsewhere = false;  ///< Another rank's terms have weights, so these get the weight 1.
  };

  [[nodiscard]] std::vector<ConstView> input_views() const;

  std::vector<Feed> inputs;
  std::vector<Output> outputs;
  bool repeats_first_rank;
};

/// `validation`, in which each output with a target but no mask takes that of `training`, if that serves all the
/// samples.
FeedLists with_shared_masks(const Architecture& architecture, FeedLists validation, const FeedLists& training,
                            const std::function<bool(std::size_t output)>& is_mask_shared);

}  // namespace neurtran
