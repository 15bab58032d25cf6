#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "distributed/ranks.hpp"
#include "nn/model/model.hpp"
#include "train/criterion.hpp"
#include "train/data/targets.hpp"
#include "train/distributed/block_runner.hpp"

namespace neurtran {

/// What the host lends to training.
struct Host {
  Ranks ranks;
  LossFunction loss;
};

/// A plan that takes a batch to its losses and, in training, to their gradient and the new statistics.
class Objective {
 public:
  struct Wants {
    enum Loss : std::uint8_t { none, plain, weighted };

    std::vector<Loss> losses;  ///< By output.
    bool is_training;
    bool gives_outputs;
    bool is_alone;  ///< It is a device that has no other ranks to wait for.
    bool sums_elements;

    friend bool operator==(const Wants&, const Wants&) = default;
  };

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
  };

  /// What a run in training takes besides the batch.
  struct Training {
    RandomStream noise;
    Mirror* gradient;  ///< Like `Model::parameters()`. The frozen parts are left as they are.
    View statistics;   ///< Like the rest of `Model::values()`, as are those that no layer follows. On the device.
    std::function<void()> meanwhile;  ///< If it is set, the host calls it while a device works.
  };

  Objective(const Model& model, std::span<const ConstView> x, const Criterion& criterion, Wants wants);

  [[nodiscard]] const Wants& wants() const { return wants_; }
  [[nodiscard]] const std::shared_ptr<const Specialization>& shapes() const { return shapes_; }
  [[nodiscard]] std::span<const Demand> demands() const { return demands_; }

  /// By output, the shape of a sample of its target, if the tallies have `ElementSums` for it.
  [[nodiscard]] std::span<const std::optional<Extents>> summed() const { return summed_; }
  [[nodiscard]] Tallies no_tallies(const Criterion& criterion) const {
    return Tallies(criterion.no_tallies().size() + element_sum_count());
  }

  /// All the ranks run it together, and get the same tallies, gradient and statistics. Of the penalties, those hold
  /// only the ones on activity, whose tally has no weight yet.
  Tallies run(const Model& model, const Criterion& criterion, const Examples& examples, const Batch& batch,
              const Host& host, const std::optional<Training>& training, Scratch& scratch) const;

  /// Of the last run, if `gives_outputs`.
  [[nodiscard]] ConstView output(std::size_t index, const SymbolValues& counts, const Scratch& scratch) const;

 private:
  /// The forward pass, from the inputs of `shapes_->graph` and then the targets and the factors, to a sum for each loss
  /// and for each of its metrics, or else to the rows for the host's loss; and then to the outputs of `shapes_->graph`.
  /// The `ElementSums` of an output, but for an unweighted one's first row, follow its metrics.
  Graph loss_graph(const Architecture& architecture, const Criterion& criterion, DataType tally,
                   std::vector<Port>& ports);
  void compile(const Model& model, const Criterion& criterion);
  [[nodiscard]] std::vector<FieldPlace> field_places_by_argument() const;

  /// Fills the figures of each output, and sends them to the device.
  void prepare_targets(const Model& model, const Criterion& criterion, const Examples& examples, const Batch& batch,
                       const Host& host, Scratch& scratch) const;

  /// What the terms of an output's loss weigh on all the ranks, for each output.
  [[nodiscard]] std::vector<double> weights_of_terms(const Criterion& criterion, const Examples& examples,
                                                     const Batch& batch, const Ranks& ranks,
                                                     const Scratch& scratch) const;

  /// Whether the ranks can compute each other's samples. All of them call it.
  [[nodiscard]] bool shares_blocks(const Examples& examples, const Batch& batch, const Ranks& ranks) const;

  /// The other way: each rank takes the samples that it holds through the plan at once.
  void run_own_samples(const Model& model, const Batch& batch, const Ranks& ranks, const HostCalls& own_loss,
                       Scratch& scratch) const;

  /// After that, adds up the sums among the figures, and the gradient.
  void join_ranks(const Batch& batch, Device* device, const Ranks& ranks, const std::optional<Training>& training,
                  Scratch& scratch) const;
  static void draw_keys(const RandomStream& noise, const Batch& batch, Device* device, Scratch& scratch);

  /// Brings the figures to the host, and refuses the targets if their plans have found a fault.
  void fetch_figures(const Examples& examples, const Batch& batch, Scratch& scratch) const;

  /// The argument `numbers` holds float64: the count of samples, that on all the ranks, and the activity penalty; and
  /// then for each output the figures of its `Targets`, the sum of its loss, and that of each metric. The
  /// `ElementSums` come last.
  [[nodiscard]] std::size_t place_of_figures(std::size_t output) const {
    return 3 + output * (Targets::figure_count + 1 + metric_count_);
  }
  [[nodiscard]] std::size_t place_of_sums(std::size_t output) const {
    return place_of_figures(output) + Targets::figure_count;
  }

  /// Those of the outputs before `end`.
  [[nodiscard]] std::size_t element_sum_count(std::size_t end = max_inputs_and_outputs) const;
  void note_sums(const Criterion& criterion, std::span<const double> figures, double own_loss, Tallies& tallies) const;
  void add_element_sums(const Examples& examples, const Batch& batch, std::span<const double> figures,
                        Tallies& tallies) const;

  /// The arguments of the plan. The inputs follow, and then for each output its target, its factors and itself.
  enum Argument : std::uint8_t { values, gradient, statistics, numbers, keys, first_input };
  [[nodiscard]] std::size_t argument_of(std::size_t output) const {
    return first_input + shapes_->inputs.size() + 3 * output;
  }

  Wants wants_;
  std::shared_ptr<const Specialization> shapes_;
  std::vector<Demand> demands_;
  std::vector<std::optional<Extents>> summed_;
  std::size_t metric_count_;
  std::unique_ptr<const Executable> plan_;
  std::optional<BlockRunner> in_blocks_;
  bool calls_ranks_ = false;
  bool draws_noise_ = false;
};

}  // namespace neurtran
