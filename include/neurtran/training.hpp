/// What the calls that train take: their data, their options, and the host's own functions.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "neurtran/description.hpp"
#include "neurtran/view.hpp"

namespace neurtran {

// NOLINTBEGIN(readability-redundant-member-init): so that members can be left out without a warning.

/// Names variables of NetCDF or HDF5 files, which are read a part at a time.
struct Dataset {
  std::filesystem::path path;  ///< A file, or a pattern such as "day*.nc".

  /// Holds one name, or several to join, as in "T Q grid.nc:height". If it is empty, the variables are those that the
  /// network was trained on.
  std::string variable;
  std::string name{};  ///< The network's input or output that it is for; empty to match by position.

  /// Replaces the values that the file marks as missing. Without it they are left out of the loss if they are targets,
  /// and are an error otherwise.
  std::optional<double> fill{};
  std::int64_t first = 0;  ///< The first sample to use; `count` is the number of samples.
  std::optional<std::int64_t> count{};
  std::optional<std::int64_t> origin{};  ///< What class labels count from, by default 0. Ids need it stated.

  /// The dimensions that count samples, as in "time lat lon". By default it is the first.
  std::string sample_dims{};

  /// Leaves the samples with a missing input out of all the datasets of a call.
  bool skip_missing = false;
  std::vector<std::filesystem::path> more_paths{};  ///< Further files or patterns, whose samples follow.
};

/// Says which variables `predict_to_file` writes for an output.
struct OutputVariable {
  /// The variables whose dimensions, coordinates and attributes it takes. Without a path, it takes the dimensions and
  /// the units that the network was trained on. Its `name` is that of the output.
  Dataset like{};
  std::string names{};  ///< The names of the new variables, separated by blanks; by default those of `like`.
};

/// Gives the samples of one input or output, as an array or as a dataset.
using Samples = std::variant<ConstView, Dataset>;

/// Holds the examples to train or evaluate on. An entry of a list is matched by name if it has one, and otherwise by
/// position.
struct Data {
  std::vector<Samples> x{};  ///< One for each input.

  /// Each has the shape of its output, or holds class labels and lacks the axis of classes. An output with no target
  /// has no loss.
  std::vector<Samples> y{};

  /// Each holds a weight for each sample. One without a name applies to all the outputs.
  std::vector<Samples> weights{};

  /// Each holds a factor for each term of an output's loss, such as 0 or 1. One without a batch axis applies to all the
  /// samples, and one without a name to all the outputs.
  std::vector<Samples> mask{};

  /// All the ranks give these same samples, which then count once. Datasets on their own need not say so.
  bool is_on_all_ranks = false;
};

/// Holds the options of `Network::compile`.
struct CompileOptions {
  Schedule schedule{"constant"};
  double l1 = 0;  ///< The loss gains `l1` times the sum of `|w|`, and `l2` times the sum of `w^2`.
  double l2 = 0;
  std::optional<double> clip_norm{};   ///< A longer gradient is shortened to this length.
  std::optional<double> clip_value{};  ///< Then each of its entries is limited to this size.
  std::int64_t accumulate = 1;         ///< An update takes the mean gradient of this many batches.
  double huber_delta = 1;              ///< The error at which the loss "huber" turns from quadratic to linear.
  std::vector<double> loss_weights{};  ///< A factor for the loss of each output.
  std::string metrics{};  ///< Any of "mse", "mae", "rmse", "bias", "r2" and "accuracy", with blanks between.
  /// A batch is computed and shared among ranks in blocks of this many samples. By default the network decides that.
  std::optional<std::int64_t> block_size{};
};

/// Holds the arguments of `compile`, with the defaults filled in and with any later `set_learning_rate`.
struct CompileSettings {
  std::string loss;
  Optimizer optimizer;
  CompileOptions options;
};

/// Holds a batch for a custom loss. Each array has a row for each sample. A row holds, one after another, the elements
/// of every output that has a target, or those of the targets, which may have any shape.
struct LossBatch {
  std::int64_t samples;
  std::span<const double> outputs;
  std::span<const double> targets;
  std::span<double> losses;    ///< The function fills in each sample's loss.
  std::span<double> gradient;  ///< The function fills in each loss's gradient with respect to the outputs.
};

/// Computes a custom loss and its gradient, for `Network::set_loss`.
using LossFunction = std::function<void(const LossBatch&)>;

/// Reports the state of `fit` to its callback after each batch.
struct Progress {
  std::int64_t epoch;  ///< The epoch that is under way or has just ended, counted from 1 since `compile`.
  std::int64_t steps;  ///< The number of updates since `compile`.
  bool is_epoch_over;
  double loss;                            ///< The mean over the epoch so far.
  std::optional<double> validation_loss;  ///< It is set at the end of an epoch.
  double learning_rate;
};

/// Holds the options of `Network::fit`.
struct FitOptions {
  /// Sets how many epochs to complete, by default 1. An epoch that is under way counts as the first.
  std::optional<std::int64_t> epochs{};
  std::int64_t batch_size = 32;
  bool shuffle = true;

  /// Replaces `epochs`: training goes on until this many have ended since `compile`. This suits a job that restarts.
  std::optional<std::int64_t> until_epoch{};

  Data validation{};            ///< The data to evaluate after each epoch.
  double validation_split = 0;  ///< In place of `validation`: this fraction of the samples, from the end.

  /// Stops after this many epochs in which the validation loss, or else the loss, has not fallen by `min_delta`. With
  /// `restore_best`, the weights of the best epoch then come back.
  std::optional<std::int64_t> patience{};
  double min_delta = 0;
  bool restore_best = true;

  /// This file is written when `fit` returns, and after each epoch or, if given, each `checkpoint_steps` updates.
  std::filesystem::path checkpoint{};
  std::optional<std::int64_t> checkpoint_steps{};

  /// Sets roughly how many bytes of `Dataset`s to hold in memory, and to shuffle among.
  std::int64_t buffer_bytes = std::int64_t{128} << 20;

  /// It is called after each batch, and stops `fit` by returning true. It may use the network, but not train or replace
  /// it.
  std::function<bool(const Progress&)> callback{};

  /// Promises that `callback` changes no data, and calls neither NetCDF nor HDF5, so that reading may go on meanwhile.
  bool is_callback_passive = false;
};

/// Determines the random numbers of `Network::sample`.
struct Draw {
  std::int64_t step = 0;
  ConstView columns;                   ///< An int32 or int64 for each sample: its number in the host's whole domain.
  std::optional<std::int64_t> seed{};  ///< The default is the network's seed.
};

// NOLINTEND(readability-redundant-member-init)

/// Maps "loss" and each metric to its value. With several outputs, it also has "NAME.loss" for each, and the metrics
/// are "NAME.mae" and so on.
using Scores = std::map<std::string, double, std::less<>>;

/// Holds a metric of an output for each element of a sample, or for each index along one of its axes.
struct ElementScores {
  std::vector<std::int64_t> shape;
  std::vector<double> values;  ///< In row-major order. One that had no target is a NaN.
};

/// Maps "mse", "mae", "rmse", "bias" and "r2" to their values. With several outputs they are "NAME.mse" and so on.
using ScoresByElement = std::map<std::string, ElementScores, std::less<>>;

/// Holds the `Scores` of each epoch since `compile`, with "learning_rate", and with the prefix "val_" for validation.
/// An epoch that lacked a value has a NaN.
using History = std::map<std::string, std::vector<double>, std::less<>>;

/// Connects the processes that train one network together. `mpi_communicator` in `<neurtran/mpi.hpp>` makes one from an
/// MPI communicator. Only the thread that called neurtran calls it.
class NEURTRAN_API Communicator {
 public:
  /// Selects how `all_reduce` combines the ranks' values.
  enum class Reduction : std::uint8_t { sum, maximum };

  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  /// Return the number of this rank, and the number of ranks.
  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// Reduces `values` over the ranks in place, with the same bits on every rank. `values` is a dense vector of float32,
  /// float64 or int64.
  virtual void all_reduce(const View& values, Reduction reduction) = 0;

  /// Says whether `all_reduce` and your own `post` also take arrays in the memory of such a device. The device is then
  /// current, and no kernel is using those arrays.
  [[nodiscard]] virtual bool takes_arrays_on(DeviceKind /*device*/) const { return false; }

  /// Copies the `bytes` of rank `root` to every rank.
  virtual void broadcast(std::span<char> bytes, int root) = 0;

  /// Describes a message to or from another rank.
  struct Message {
    int rank;  ///< The other rank, which is never this one.
    std::span<char> bytes;
    DeviceKind device =
        DeviceKind::host;  ///< Where the bytes lie. It is the host unless `takes_arrays_on` allows more.
  };

  /// Starts to send and receive all these messages. Every rank calls it, perhaps with none. Those between two ranks
  /// match in their order. By default they travel at once by `broadcast`, which is slow on many ranks.
  virtual void post(std::span<const Message> sent, std::span<const Message> received);

  /// Waits until all that this rank has posted has left or arrived. The ranks need not call it at the same point.
  virtual void wait() {}
};

/// Describes one rank's part of a field that is split among the ranks. Each list has an entry for each of the field's 1
/// to 3 axes.
struct Subdomain {
  std::vector<std::int64_t> field;  ///< The extents of the whole.
  std::vector<std::int64_t> begin;  ///< The box's first cell, counted from 0.
  std::vector<std::int64_t> end;    ///< One past its last. The box is empty if that is no more than `begin`.
  /// Along these axes, the padding of convolutions and poolings holds the cells at the other end. It may be left out.
  std::vector<bool> periodic{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
};

/// Says how far a network's receptive field extends along each axis of a field.
struct Reach {
  std::vector<std::int64_t> halo;      ///< The cells that a subdomain needs on each side.
  std::vector<std::int64_t> multiple;  ///< Subdomain boundaries, and so array extents, must be multiples of this.
};

}  // namespace neurtran
