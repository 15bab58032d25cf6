#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "distributed/ranks.hpp"
#include "nn/model/model.hpp"
#include "train/criterion.hpp"
#include "train/data/targets.hpp"
#include "train/loss_plan.hpp"

namespace neurtran {

/// What the host lends to training.
struct Host {
  Ranks ranks;
  LossFunction loss;
};

/// Takes a batch through a `LossPlan`, on all the ranks.
class Objective {
 public:
  using Wants = LossPlan::Wants;

  struct Scratch {
    Memory workspace;
    BlockRunner::Scratch blocks;
    std::vector<double> figures;  ///< The argument `numbers`.
    std::vector<Targets> targets;
    std::vector<std::size_t> prepared;  ///< The outputs whose targets have come from a plan.
    std::vector<Memory> outputs;
    std::vector<std::int64_t> keys;
    std::vector<void*> arguments;
    std::vector<DeviceMemory> copies;  ///< Of the figures, the keys and the outputs.
    std::vector<double> own_loss;
    bool has_cut = false;
  };

  /// What a run in training takes besides the batch.
  struct Training {
    RandomStream noise;
    Mirror* gradient;  ///< Like `Model::parameters()`. The frozen parts are left as they are.
    View statistics;   ///< Like the rest of `Model::values()`, as are those that no layer follows. On the device.
    std::function<void()> meanwhile;  ///< If it is set, the host calls it while a device works.
  };

  Objective(const Model& model, std::span<const ConstView> x, const Criterion& criterion, const Wants& wants);

  // These are as in `LossPlan`.
  [[nodiscard]] const Wants& wants() const { return first().wants(); }
  [[nodiscard]] const std::shared_ptr<const Specialization>& shapes() const { return first().shapes(); }
  [[nodiscard]] std::span<const Demand> demands() const { return first().demands(); }
  [[nodiscard]] std::span<const std::optional<Extents>> summed() const { return first().summed(); }

  [[nodiscard]] Tallies no_tallies(const Criterion& criterion) const {
    return Tallies(criterion.no_tallies().size() + first().element_sum_count());
  }

  /// All the ranks run it together, and get the same tallies, gradient and statistics. Of the penalties, those hold
  /// only the ones on activity, whose tally has no weight yet.
  Tallies run(const Model& model, const Criterion& criterion, const Examples& examples, const Batch& batch,
              const Host& host, const std::optional<Training>& training, Scratch& scratch) const;

  /// Of the last run, if `gives_outputs`.
  [[nodiscard]] ConstView output(std::size_t index, const SymbolValues& counts, const Scratch& scratch) const;

 private:
  /// All the forms lay out their arguments as this one does.
  [[nodiscard]] const LossPlan& first() const { return plans_.front(); }

  /// The blocks of the batch, if the ranks can compute each other's samples. All of them call it.
  std::optional<Cut> cut_of(const Examples& examples, const Batch& batch, const Ranks& ranks, Scratch& scratch) const;

  /// The CPU has one form. A device avoids calling the host where it can, and compiles a form when it first needs it.
  [[nodiscard]] const LossPlan& plan_for(const Model& model, const Criterion& criterion, const std::optional<Cut>& cut,
                                         const Ranks& ranks) const;

  /// Fills the figures of each output, and sends them to the device.
  void prepare_targets(const LossPlan& plan, const Criterion& criterion, const Examples& examples, const Batch& batch,
                       const Host& host, Scratch& scratch) const;

  /// What the terms of each output's loss weigh on all the ranks, or 0 if the plan finds that.
  std::vector<double> weights_of_terms(const LossPlan& plan, const Criterion& criterion, const Examples& examples,
                                       const Batch& batch, const Ranks& ranks, Scratch& scratch) const;

  /// Without blocks, each rank takes the samples that it holds through the plan at once.
  static void run_own_samples(const LossPlan& plan, const Model& model, const Batch& batch, const Ranks& ranks,
                              const HostCalls& own_loss, Scratch& scratch);

  /// After that, adds up the sums among the figures, and the gradient.
  void join_ranks(const Batch& batch, Device* device, const Ranks& ranks, const std::optional<Training>& training,
                  Scratch& scratch) const;
  static void draw_keys(const RandomStream& noise, const Batch& batch, Device* device, Scratch& scratch);

  /// Brings the figures to the host, and refuses the targets if their plans have found a fault.
  void fetch_figures(const Examples& examples, const Batch& batch, Scratch& scratch) const;

  void note_sums(const Criterion& criterion, std::span<const double> figures, double own_loss, Tallies& tallies) const;
  void add_element_sums(const Examples& examples, const Batch& batch, std::span<const double> figures,
                        Tallies& tallies) const;

  mutable std::deque<LossPlan> plans_;
};

}  // namespace neurtran
