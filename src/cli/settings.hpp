// The options of `train` that say how to train.
#pragma once

#include <array>

#include "cli/command.hpp"

namespace neurtran::cli {

inline constexpr auto compile_options = std::to_array<Option>({
    {"loss", "NAME",
     "mse (the default), mae, huber, cross_entropy, binary_cross_entropy, nll, gaussian_nll, crps, or a formula"},
    {"optimizer", "NAME", "adam (the default), adamw, sgd, rmsprop, adagrad or lbfgs"},
    {"learning-rate", "RATE", "by default the optimiser's own"},
    {"momentum", "M", "for sgd and rmsprop"},
    {"weight-decay", "D", "for adamw"},
    {"schedule", "NAME", "constant, step, exponential, inverse, cosine or plateau"},
    {"schedule-steps", "N", "the updates in one period of the schedule"},
    {"schedule-factor", "F", "by how much the schedule changes the rate in a period"},
    {"warmup", "N", "the updates of a linear rise of the rate"},
    {"l1", "FACTOR", "a penalty on the magnitudes of the weights"},
    {"l2", "FACTOR", "a penalty on their squares"},
    {"clip-norm", "LENGTH", "shorten longer gradients to this"},
    {"clip-value", "LIMIT", "keep each element of a gradient within this"},
    {"accumulate", "N", "update with the mean gradient of N batches"},
    {"block-size", "N", "compute a batch, and share it among ranks, in blocks of N samples"},
    {"huber-delta", "D", "where huber turns from squares to magnitudes"},
    {"loss-weights", "FACTORS", "one for the loss of each output, with commas between"},
    {"metrics", "NAMES", "any of mse, mae, rmse, bias, r2 and accuracy, with commas between"},
});

inline constexpr auto freeze_options = std::to_array<Option>({
    {"freeze", "NAME", "keep the weights of this name from training; may repeat", true},
    {"unfreeze", "NAME", "let them train; may repeat, and later options win", true},
});

/// Applies the options to the model of a new run. Each changes its own setting, and the others stay the model's. If
/// any of `compile_options` is given, the optimiser and the count of epochs start afresh.
void configure_new_run(Network& network, const Arguments& arguments);

/// Keeps the state of a run that goes on. Its learning rate may change; another change is an error.
void configure_resumed_run(Network& network, const Arguments& arguments);

}  // namespace neurtran::cli
