#pragma once

#include <cstdint>
#include <vector>

#include "base/lazy.hpp"
#include "nn/model/model.hpp"
#include "train/optimizers/optimizer.hpp"
#include "train/optimizers/penalties.hpp"
#include "train/optimizers/vectors.hpp"
#include "train/state.hpp"

namespace neurtran {

/// Takes gradients to new parameters: it accumulates them, clips them, applies the optimiser at the rate of the
/// schedule, and then the constraints.
class Updater {
 public:
  Updater(const Architecture& architecture, const Optimizer& optimizer, const CompileOptions& options);

  [[nodiscard]] const UpdateRule& rule() const { return rule_; }
  [[nodiscard]] const RateSchedule& schedule() const { return schedule_; }
  [[nodiscard]] const Vectors& vectors() const { return vectors_; }
  [[nodiscard]] const Penalties& penalties() const { return penalties_; }
  [[nodiscard]] Parts parts() const { return vectors_.parts(); }

  /// Of the next update.
  [[nodiscard]] double rate(const TrainingState& state) const;
  void set_rate(double rate);

  /// `gradient` is finite, and lies where the model's plans run.
  void apply(Model& model, const ConstView& gradient, double loss, TrainingState& state, Memory& workspace) const;

  /// The update of L-BFGS, from the `loss` and the `gradient` at the present parameters. `measure` gives the loss at
  /// the model's parameters, and leaves its gradient in that array.
  void search(Model& model, const Mirror& gradient, double loss, const std::function<double()>& measure,
              TrainingState& state) const;

 private:
  [[nodiscard]] std::unique_ptr<const Executable> compile(const Model& model) const;
  void count_step(double loss, TrainingState& state) const;

  UpdateRule rule_;
  RateSchedule schedule_;
  std::optional<double> clip_norm_;
  std::optional<double> clip_value_;
  std::int64_t accumulate_;
  Vectors vectors_;
  Penalties penalties_;
  bool has_constraints_;
  Lazy<Executable> plan_;
  Lazy<Executable> constraints_;
  mutable Mirror scalars_;
};

}  // namespace neurtran
