#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "runtime/mirror.hpp"
#include "train/criterion.hpp"
#include "train/data/data_signature.hpp"
#include "train/data/order.hpp"
#include "train/optimizers/lbfgs.hpp"
#include "train/optimizers/schedule.hpp"

namespace neurtran {

/// How far the epoch that is under way has come.
struct EpochProgress {
  std::int64_t done = 0;  ///< Of the samples of all the ranks. With none, the rest means nothing.
  std::int64_t samples = 0;
  DataSignature signature;
  bool is_shuffled = false;
  Grouping grouping;
  Tallies tallies;
};

/// What early stopping has seen.
struct EarlyStopping {
  enum Phase : std::uint8_t {
    closed,   ///< The last `fit` ran to its end.
    open,     ///< It was cut short.
    stopped,  ///< Its patience ran out.
  };

  Phase phase = closed;
  DataSignature signature;  ///< The probes are those of the data whose loss it watches, and the digest covers all.
  double best = std::numeric_limits<double>::infinity();
  std::int64_t waited = 0;
  std::optional<Array> best_values;  ///< Like `Model::values()`.
};

/// What a checkpoint must hold for training to go on with the same bits. Random numbers follow from the counts.
struct TrainingState {
  Mirror slots;  ///< A row for each of the update rule's slots.
  std::int64_t steps = 0;
  std::int64_t epochs = 0;
  std::int64_t slots_since = 0;  ///< The count of steps when the slots were last zero.

  /// The batches that wait for an update, and the sums of their gradients and their losses.
  std::int64_t pending = 0;
  std::optional<Mirror> pending_gradient;
  double pending_loss = 0;

  RateSchedule::State schedule;
  Lbfgs::State lbfgs;
  EpochProgress place;
  EarlyStopping stopping;
  History history;
};

}  // namespace neurtran
