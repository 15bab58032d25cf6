/// The optimisers, and the schedules of their learning rates. docs/optimizers.md has the formulas.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "neurtran/description.hpp"

namespace neurtran {

/// Returns the optimiser for stochastic gradient descent: `velocity = momentum * velocity + gradient`, and then
/// `weights -= learning_rate * velocity`. With `nesterov`, the step goes along `gradient + momentum * velocity`.
inline Optimizer sgd(double learning_rate = 1e-2, double momentum = 0, bool nesterov = false) {
  return {"sgd",
          {{"learning_rate", learning_rate}, {"momentum", momentum}, {"nesterov", std::int64_t{nesterov ? 1 : 0}}}};
}

/// Returns the Adam optimiser, with bias correction, and with `epsilon` added to the corrected root of the second
/// moment.
inline Optimizer adam(double learning_rate = 1e-3, double beta1 = 0.9, double beta2 = 0.999, double epsilon = 1e-8) {
  return {"adam", {{"learning_rate", learning_rate}, {"beta1", beta1}, {"beta2", beta2}, {"epsilon", epsilon}}};
}

/// Returns the Adam optimiser with decoupled weight decay: each update first scales the weights by
/// `1 - learning_rate * weight_decay`.
inline Optimizer adamw(double learning_rate = 1e-3, double beta1 = 0.9, double beta2 = 0.999, double epsilon = 1e-8,
                       double weight_decay = 1e-2) {
  Optimizer optimizer{"adamw", adam(learning_rate, beta1, beta2, epsilon).attributes};
  optimizer.attributes["weight_decay"] = weight_decay;
  return optimizer;
}

/// Returns the RMSprop optimiser, which divides the gradient by the root of its running mean square. Each update keeps
/// the fraction `alpha` of that mean.
inline Optimizer rmsprop(double learning_rate = 1e-2, double alpha = 0.99, double epsilon = 1e-8, double momentum = 0) {
  return {"rmsprop",
          {{"learning_rate", learning_rate}, {"alpha", alpha}, {"epsilon", epsilon}, {"momentum", momentum}}};
}

/// Returns the Adagrad optimiser, which divides the gradient by the root of the sum of its squares so far.
inline Optimizer adagrad(double learning_rate = 1e-2, double epsilon = 1e-10) {
  return {"adagrad", {{"learning_rate", learning_rate}, {"epsilon", epsilon}}};
}

/// Returns the limited-memory BFGS optimiser, which runs up to `iterations` iterations on one batch in each update.
/// `line_search` is "strong_wolfe" or "none".
inline Optimizer lbfgs(double learning_rate = 1, std::int64_t iterations = 20, std::int64_t history = 100,
                       std::string line_search = "strong_wolfe", double gradient_tolerance = 0,
                       double change_tolerance = 1e-9) {
  return {"lbfgs",
          {{"learning_rate", learning_rate},
           {"iterations", iterations},
           {"history", history},
           {"line_search", std::move(line_search)},
           {"gradient_tolerance", gradient_tolerance},
           {"change_tolerance", change_tolerance}}};
}

// NOLINTBEGIN(readability-redundant-member-init): so that members can be left out without a warning.

/// Holds the options of `rate_schedule`. One that is left out has the default of the schedule's kind.
struct ScheduleOptions {
  std::optional<std::int64_t> steps{};     ///< The updates in one period.
  std::optional<double> factor{};          ///< The factor of the decay.
  std::optional<double> minimum{};         ///< The rate falls no lower.
  std::optional<std::int64_t> warmup{};    ///< The updates of a linear rise, before the schedule itself starts.
  std::optional<std::int64_t> patience{};  ///< How many periods without progress "plateau" lets pass.
  std::optional<double> threshold{};       ///< Progress is a fall by more than this fraction of the best loss.
};

// NOLINTEND(readability-redundant-member-init)

/// Returns a learning-rate schedule. `kind` is "constant", "step", "exponential", "inverse", "cosine", "plateau" or
/// "warmup".
inline Schedule rate_schedule(std::string kind, const ScheduleOptions& options = {}) {
  Schedule schedule{std::move(kind)};
  const auto add = [&](const char* name, const auto& option) {
    if (option) schedule.attributes[name] = *option;
  };
  add("steps", options.steps);
  add("factor", options.factor);
  add("minimum", options.minimum);
  add("warmup", options.warmup);
  add("patience", options.patience);
  add("threshold", options.threshold);
  return schedule;
}

}  // namespace neurtran
