// The calls that train and evaluate. All the ranks make them together.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "train/data/reader.hpp"
#include "train/trainer.hpp"

namespace neurtran {

/// What the calls work on.
struct TrainingJob {
  Model& model;
  Trainer& trainer;
  const Host& host;
  DataRecord& record;
  bool calls_host = false;  ///< The host's own functions run meanwhile, and may use NetCDF or HDF5.
};

/// Trains epoch after epoch, and gives the mean loss of each that has ended. `validation` and `save`, which writes the
/// checkpoint, stand for those of `options`.
std::vector<double> fit(const TrainingJob& job, const FeedLists& data, const FeedLists& validation,
                        const FitOptions& options, const std::function<void()>& save);

/// One update from all of `data`. Gives the loss before it, and fills `outputs`.
double train_step(const TrainingJob& job, const FeedLists& data, std::span<const View> outputs);

double compute_gradients(const TrainingJob& job, const FeedLists& data);

Scores evaluate(const TrainingJob& job, const FeedLists& data, std::int64_t batch_size);

ScoresByElement evaluate_elements(const TrainingJob& job, const FeedLists& data, std::optional<std::int64_t> axis,
                                  std::int64_t batch_size);

/// The tallies of a task of evaluation on these samples of all the ranks.
Tallies tally(const TrainingJob& job, const Task& task, Reader& reader, Range samples, std::int64_t batch_size);

void require_batch_size(std::int64_t batch_size);

}  // namespace neurtran
