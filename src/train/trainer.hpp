#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "train/adapt.hpp"
#include "train/objective.hpp"
#include "train/optimizers/updater.hpp"
#include "train/thread_tuner.hpp"

namespace neurtran {

/// The arrays of a call, with the plan that serves them.
struct Task {
  std::shared_ptr<const Objective> objective;
  Examples examples;
};

/// The loss, the optimiser and their state, for the model that the trainer was made for or a copy of it. All the ranks
/// call the members that take a `Host` together.
class Trainer {
 public:
  enum class Mode : std::uint8_t { evaluation, evaluation_by_element, training, training_with_outputs };

  Trainer(const Model& model, std::string_view loss, const Optimizer& optimizer, const CompileOptions& options = {});

  [[nodiscard]] const Criterion& criterion() const { return criterion_; }
  [[nodiscard]] const CompileOptions& options() const { return options_; }
  [[nodiscard]] Updater& updater() { return updater_; }
  [[nodiscard]] const Updater& updater() const { return updater_; }
  [[nodiscard]] TrainingState& state() { return state_; }
  [[nodiscard]] const TrainingState& state() const { return state_; }

  /// Goes on from the trainer of a model with the same parameters, but other values or other frozen layers.
  void take_over(const Trainer& other);

  [[nodiscard]] Task prepare(const Model& model, const FeedLists& lists, const Host& host, Mode mode);

  /// Room for the samples that the next call takes.
  [[nodiscard]] Batch& batch() { return scratch_.batch; }

  [[nodiscard]] Adapter& adapter() { return scratch_.adapter; }

  /// For a task of evaluation.
  Tallies evaluate(const Model& model, const Task& task, const Host& host);

  /// Finds the gradient, and moves the running statistics. It changes nothing if anything is not finite.
  Tallies differentiate(Model& model, const Task& task, const Host& host);

  /// Like `Model::parameters()`: of the loss and the penalties, before clipping. While adjoints wait for an
  /// update, it is their sum on this rank, here and in the next call.
  [[nodiscard]] ConstView gradient() const { return adjoints_.sum ? adjoints_.sum->view() : gradient_.view(); }

  /// Between `differentiate` and the update, this is that gradient. At other times it is the gradient of a loss of the
  /// caller's, to which `apply_gradient` adds the penalties.
  [[nodiscard]] View change_gradient();

  /// Adds a vector like the parameters to the sum that the next `apply_gradient` takes. Threads may call it at once.
  void add_adjoint(std::span<const double> adjoint);

  void apply_gradient(Model& model, const Host& host);

  /// Both of those. The tallies are from before the update. While a device works on the batch, the host calls
  /// `meanwhile`.
  Tallies step(Model& model, const Task& task, const Host& host, const std::function<void()>& meanwhile = {});

  /// What the network gave for the batch of the last call, if its task has outputs.
  [[nodiscard]] ConstView output(const Task& task, std::size_t index) const;

 private:
  /// What a copy of the trainer does not need.
  struct Scratch {
    Scratch() = default;
    Scratch(const Scratch& /*other*/) {}
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() = default;

    Batch batch;
    Objective::Scratch run;
    ThreadTuner tuner;
    Adapter adapter;
    bool is_running = false;
    std::vector<std::shared_ptr<const Objective>> objectives;  ///< The latest first.
  };

  struct Adjoints {
    Adjoints() = default;
    Adjoints(const Adjoints& other) : sum(other.sum) {}
    Adjoints& operator=(const Adjoints&) = delete;
    ~Adjoints() = default;

    std::optional<Array> sum;  ///< In float64.
    std::mutex adding;
  };

  /// The gradient of a batch holds the penalties, also once the caller has changed it. The caller's own does not.
  enum class GradientSource : std::uint8_t { waiting_batch, applied_batch, caller };

  /// Adds the penalties to a run. In training, the gradient and the statistics are then in the trainer.
  Tallies measure(const Model& model, const Task& task, const Host& host, const std::function<void()>& meanwhile = {});
  Tallies measure_finite(const Model& model, const Task& task, const Host& host,
                         const std::function<void()>& meanwhile = {});
  [[nodiscard]] bool is_gradient_usable(const Target& target) const;

  /// Makes the adjoints of all the ranks the gradient, with any that has not been applied yet.
  void collect_adjoints(const Ranks& ranks);
  void move_statistics(Model& model) const;

  Criterion criterion_;
  CompileOptions options_;
  Updater updater_;
  TrainingState state_;
  Mirror gradient_;
  Mirror statistics_;  ///< As the last batch would leave them.
  Adjoints adjoints_;
  bool has_gradient_ = false;
  bool is_gradient_new_ = false;  ///< It has not been applied.
  bool is_batch_void_ = false;    ///< The batch of the gradient had no target that counts, so it makes no update.
  GradientSource gradient_source_ = GradientSource::applied_batch;
  double loss_ = 0;  ///< That which belongs to the gradient.
  Scratch scratch_;
};

/// For each input, or each output, the names of the columns that it was trained on. The lists are empty, or left out
/// at the end, where those are not known.
using ColumnNames = std::vector<std::vector<std::string>>;

/// A model and, once it has a loss and an optimiser, its trainer: what a file holds.
struct TrainableModel {
  Model model;
  std::unique_ptr<Trainer> trainer;
  ColumnNames input_columns{};   // NOLINT(readability-redundant-member-init): so that it can be left out.
  ColumnNames output_columns{};  // NOLINT(readability-redundant-member-init): as above.
  DataRecord record{};           // NOLINT(readability-redundant-member-init): as above.
};

}  // namespace neurtran
