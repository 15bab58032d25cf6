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

/// Variables of NetCDF or HDF5 files, which are read a part at a time. docs/datasets.md describes them.
struct Dataset {
  std::filesystem::path path;  ///< A file, or a pattern such as "day*.nc".

  /// One name, or several to join, as in "T Q grid.nc:height". If it is empty, they are those that the network was
  /// trained on.
  std::string variable;
  std::string name{};  ///< Of the network's input or output that it is for; empty if its place says so.

  /// Stands for the values that the file marks as missing. Without it they are left out of the loss if they are
  /// targets, and are an error otherwise.
  std::optional<double> fill{};
  std::int64_t first = 0;  ///< With `count`, the samples to use.
  std::optional<std::int64_t> count{};
  std::optional<std::int64_t> origin{};  ///< What class labels count from, by default 0. Ids need it stated.

  /// The dimensions that count samples, as in "time lat lon". By default it is the first.
  std::string sample_dims{};

  /// Leaves the samples with a missing input out of all the datasets of a call.
  bool skip_missing = false;
  std::vector<std::filesystem::path> more_paths{};  ///< Further files or patterns, whose samples follow.
};

/// Where `predict_to_file` puts an output.
struct OutputVariable {
  /// The variables whose dimensions, coordinates and attributes it takes. Without a path, it takes the dimensions and
  /// the units that the network was trained on. Its `name` is that of the output.
  Dataset like{};
  std::string names{};  ///< Of the new variables, with blanks between. By default they are those of `like`.
};

using Samples = std::variant<ConstView, Dataset>;

/// Examples. An entry of a list goes by its name if it has one, and else by its place.
struct Data {
  std::vector<Samples> x{};  ///< One for each input.

  /// Each has the shape of its output, or holds class labels and lacks the axis of classes. An output with no target
  /// has no loss.
  std::vector<Samples> y{};

  /// A number for each sample. One without a name serves all the outputs.
  std::vector<Samples> weights{};

  /// A factor for each term of an output's loss, such as 0 or 1. Without an axis of samples it serves them all, and one
  /// without a name serves all the outputs.
  std::vector<Samples> mask{};

  /// All the ranks give these same samples, which then count once. Datasets on their own need not say so.
  bool is_on_all_ranks = false;
};

struct CompileOptions {
  Schedule schedule{"constant"};
  double l1 = 0;  ///< The loss gains `l1` times the sum of `|w|`, and `l2` times the sum of `w^2`.
  double l2 = 0;
  std::optional<double> clip_norm{};   ///< A longer gradient is shortened to this length.
  std::optional<double> clip_value{};  ///< Then each of its entries is limited to this size.
  std::int64_t accumulate = 1;         ///< An update takes the mean gradient of so many batches.
  double huber_delta = 1;
  std::vector<double> loss_weights{};  ///< A factor for the loss of each output.
  std::string metrics{};  ///< Any of "mse", "mae", "rmse", "bias", "r2" and "accuracy", with blanks between.
};

/// What `compile` was given, with the defaults filled in and with any later `set_learning_rate`.
struct CompileSettings {
  std::string loss;
  Optimizer optimizer;
  CompileOptions options;
};

/// A batch, for a loss of the host's own. Each array has a row for each sample. A row holds, one after another, the
/// elements of every output that has a target, or those of the targets, which may have any shape.
struct LossBatch {
  std::int64_t samples;
  std::span<const double> outputs;
  std::span<const double> targets;
  std::span<double> losses;    ///< To be filled: one for each sample.
  std::span<double> gradient;  ///< To be filled: of each sample's loss by its outputs.
};

using LossFunction = std::function<void(const LossBatch&)>;

/// Where `fit` stands after a batch.
struct Progress {
  std::int64_t epoch;  ///< That which is under way or has just ended, counted from 1 since `compile`.
  std::int64_t steps;  ///< The updates since `compile`.
  bool is_epoch_over;
  double loss;                            ///< The mean over the epoch so far.
  std::optional<double> validation_loss;  ///< At the end of an epoch.
  double learning_rate;
};

struct FitOptions {
  /// How many epochs to end, of which one that is under way is the first. By default 1.
  std::optional<std::int64_t> epochs{};
  std::int64_t batch_size = 32;
  bool shuffle = true;

  /// In place of `epochs`: go on until so many have ended since `compile`. This suits a job that restarts.
  std::optional<std::int64_t> until_epoch{};

  Data validation{};
  double validation_split = 0;  ///< In place of `validation`: this fraction of the samples, from the end.

  /// Stops after so many epochs in which the validation loss, or else the loss, has not fallen by `min_delta`. With
  /// `restore_best`, the weights of the best epoch then come back.
  std::optional<std::int64_t> patience{};
  double min_delta = 0;
  bool restore_best = true;

  /// Is written when `fit` returns, and after each epoch or, if given, each `checkpoint_steps` updates.
  std::filesystem::path checkpoint{};
  std::optional<std::int64_t> checkpoint_steps{};

  /// About how many bytes of `Dataset`s to hold in memory, and to shuffle among.
  std::int64_t buffer_bytes = std::int64_t{128} << 20;

  /// Is called after each batch, and stops `fit` by giving true. It may use the network, but not train or replace it.
  std::function<bool(const Progress&)> callback{};

  /// Promises that `callback` changes no data, and calls neither NetCDF nor HDF5, so that reading may go on meanwhile.
  bool is_callback_passive = false;
};

/// What decides the random numbers of `Network::sample`.
struct Draw {
  std::int64_t step = 0;
  ConstView columns;                   ///< An int32 or int64 for each sample: its number in the host's whole domain.
  std::optional<std::int64_t> seed{};  ///< By default that of the network.
};

// NOLINTEND(readability-redundant-member-init)

/// "loss" and each metric. With several outputs, also "NAME.loss" for each, and the metrics are "NAME.mae" and so on.
using Scores = std::map<std::string, double, std::less<>>;

/// A metric of an output for each element of a sample, or for each place along one of its axes.
struct ElementScores {
  std::vector<std::int64_t> shape;
  std::vector<double> values;  ///< In row-major order. One that had no target is a NaN.
};

/// "mse", "mae", "rmse", "bias" and "r2". With several outputs they are "NAME.mse" and so on.
using ScoresByElement = std::map<std::string, ElementScores, std::less<>>;

/// `Scores` for each epoch since `compile`, with "learning_rate", and with "val_" in front for the validation. An
/// epoch that lacked a figure has a NaN.
using History = std::map<std::string, std::vector<double>, std::less<>>;

/// Processes that train one network together. <neurtran/mpi.hpp> makes one from an MPI communicator. Only the thread
/// that called neurtran calls it.
class NEURTRAN_API Communicator {
 public:
  enum class Reduction : std::uint8_t { sum, maximum };

  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// In place, with the same bits on every rank. `values` is a dense vector of float32, float64 or int64.
  virtual void all_reduce(const View& values, Reduction reduction) = 0;
  virtual void broadcast(std::span<char> bytes, int root) = 0;

  struct Message {
    int rank;  ///< The other one, which is never this one.
    std::span<char> bytes;
  };

  /// Starts to send and receive all these messages. Every rank calls it, perhaps with none. Those between two ranks
  /// match in their order. By default they travel at once by `broadcast`, which is slow on many ranks.
  virtual void post(std::span<const Message> sent, std::span<const Message> received);

  /// Waits until all that this rank has posted has left or arrived. The ranks need not call it at the same point.
  virtual void wait() {}
};

/// One rank's box of a field that the ranks have split. Each list has an entry for each of the field's 1 to 3 axes.
struct Subdomain {
  std::vector<std::int64_t> field;  ///< The extents of the whole.
  std::vector<std::int64_t> begin;  ///< The box's first cell, counted from 0.
  std::vector<std::int64_t> end;    ///< One past its last. The box is empty if that is no more than `begin`.
  /// Along these axes, the padding of convolutions and poolings holds the cells at the other end. It may be left out.
  std::vector<bool> periodic{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
};

/// How far a network looks, along each axis of a field.
struct Reach {
  std::vector<std::int64_t> halo;      ///< The cells that a subdomain needs on each side.
  std::vector<std::int64_t> multiple;  ///< Of the cuts, and so of the extents of the arrays.
};

}  // namespace neurtran
