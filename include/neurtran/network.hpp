#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "neurtran/cells.hpp"
#include "neurtran/description.hpp"
#include "neurtran/export.h"
#include "neurtran/outline.hpp"
#include "neurtran/training.hpp"
#include "neurtran/view.hpp"
#include "neurtran/weight_options.hpp"

namespace neurtran {

struct NetworkOptions {
  std::optional<DataType> dtype = std::nullopt;  ///< float32 or float64. Left out: the file's, or float32.
  /// It fixes the first weights, the shuffling and the dropout. Left out, it is the checkpoint's, or else another for
  /// each network that the program makes, and the same ones in each run.
  std::optional<std::int64_t> seed = std::nullopt;
  std::string device = "cpu";  ///< Or "cuda" or "opencl", perhaps with an index, as in "cuda:1".
  bool tf32 = false;  ///< Lets CUDA's libraries round the factors of float32 products to 10 bits, which is faster.
  /// For an ONNX file, the axis of its first input that counts the samples. It counts from the end if it is negative.
  std::optional<std::int64_t> sample_axis = std::nullopt;
  /// For a TorchScript file, the whole shape of each input, with its batch. An extent of -1 is free. Left out, the
  /// network takes its shapes from each call.
  std::vector<std::vector<std::int64_t>> input_shapes{};  // NOLINT(readability-redundant-member-init): it is optional.
  bool random_inputs = false;  ///< Makes each draw of random numbers in a PyTorch model a further input.
  /// Lets float32 products round their factors to bfloat16, on a CUDA device's tensor cores. It overrides `tf32`.
  bool bfloat16 = false;
  /// Makes a cell's result depend only on the cells in its reach, bit for bit, wherever it lies and whatever the
  /// array's size.
  bool subdomains = false;
};

struct SaveOptions {
  /// For source, the whole shape of each input, if the network has free extents. The axis of samples may be -1.
  std::vector<std::vector<std::int64_t>> input_shapes;
};

/// The shapes in a text such as "-1,3,64,64 -1,5" or "(-1, 5) ()". A question mark stands for -1.
NEURTRAN_API std::vector<std::vector<std::int64_t>> parse_shapes(std::string_view text);

/// The names of an output and of an input. By default they are the first ones.
struct JacobianOptions {
  std::string_view output{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
  std::string_view input{};   // NOLINT(readability-redundant-member-init): as above.
};

struct Linearized;

/// What `Network::linearize` keeps. Its copies share that, and any number of threads may use them.
class Linearization {
  friend class Network;

  std::shared_ptr<const Linearized> state_;
};

/// A neural network. A copy is independent of its original, and includes the optimiser's state.
///
/// Arrays are batches, with the samples outermost, or single samples without that axis. They may be float32 or
/// float64 whatever the network's own type, and may have any strides. Any number of threads may call the const
/// members at once. A call that throws leaves the network as it was; `fit` keeps the updates that it has made.
///
/// On a device, arrays in the host's memory are copied, and those in the device's own are used where they lie.
class NEURTRAN_API Network {
 public:
  explicit Network(std::vector<Layer> layers, const NetworkOptions& options = {});

  /// Reads a checkpoint, or a model from PyTorch, ONNX or Keras.
  static Network load(const std::filesystem::path& path, const NetworkOptions& options = {});

  /// From the bytes of a checkpoint, as `to_bytes` gives them.
  static Network from_bytes(std::string bytes, const NetworkOptions& options = {});

  Network(const Network& other);
  Network(Network&& other) noexcept;
  Network& operator=(const Network& other);
  Network& operator=(Network&& other) noexcept;
  ~Network();

  /// "cpu", or a name such as "cuda:0".
  [[nodiscard]] std::string device() const;
  [[nodiscard]] bool tf32() const;
  [[nodiscard]] bool bfloat16() const;
  [[nodiscard]] bool subdomains() const;

  /// Writes a checkpoint; an ONNX file, if the name ends in ".onnx"; or source, if it ends in ".f90" or ".c". Each is
  /// written atomically, and replaces only a file of its own kind or an empty one.
  void save(const std::filesystem::path& path, const SaveOptions& options = {}) const;

  /// The bytes of a checkpoint.
  [[nodiscard]] std::string to_bytes() const;

  /// Takes the weights in a state dictionary of PyTorch, or in a safetensors, .npz, NetCDF or HDF5 file, by their
  /// names; or those of a Keras file whose layers are like this network's.
  void load_weights(const std::filesystem::path& path, const WeightOptions& options = {});

  /// Keeps the weights of the layers with this name from training. "encoder" also stands for "encoder.0.weight" and
  /// "encoder/dense".
  void freeze(std::string_view name);

  /// Lets them train again. The whole name of a file's constant makes that train too, and starts the optimiser afresh.
  void unfreeze(std::string_view name);

  /// Chooses how to train, and starts the optimiser afresh. A checkpoint of a compiled network loads compiled. `loss`
  /// is one name for all the outputs or, with blanks between, one for each; or "custom", for that of `set_loss`;
  /// or "adjoint", for one that only `accumulate_gradients` knows.
  void compile(std::string_view loss, const Optimizer& optimizer, const CompileOptions& options = {});

  /// Empty until the network is compiled.
  [[nodiscard]] std::optional<CompileSettings> settings() const;

  /// The function behind the loss "custom". No checkpoint holds it, so set it again after `load`.
  void set_loss(LossFunction function);

  /// Trains, and gives the mean loss of each epoch. `y` has the shape of the output or, for cross-entropy, may hold
  /// integer class labels and lack the axis of classes.
  std::vector<double> fit(const ConstView& x, const ConstView& y, const FitOptions& options = {});
  std::vector<double> fit(const Data& data, const FitOptions& options = {});

  /// One update from all of `x` and `y`. Gives the loss before it.
  double train_step(const ConstView& x, const ConstView& y);

  /// Also fills `outputs`, which go as for `predict`, with what the network gave before the update.
  double train_step(const Data& data, std::span<const View> outputs = {});

  /// The two halves of `train_step`, between which the gradients can be read and set. The first gives the loss.
  double compute_gradients(const Data& data);
  void apply_gradients();

  /// The loss and the metrics, with the layers as they are in `predict`.
  Scores evaluate(const Data& data, std::int64_t batch_size = 32);

  /// The same data, scored for each element of a sample, or for each place along its `axis`. It needs no `compile`.
  ScoresByElement evaluate_elements(const Data& data, std::optional<std::int64_t> axis = {},
                                    std::int64_t batch_size = 256);

  /// Fits each `standardize` layer to `data.x`, and each `destandardize` layer to `data.y`, without the samples that
  /// the rest of `data` leaves out of the loss. Training does that by itself for a layer that was never fitted. If it
  /// `accumulates`, the data of the earlier calls count too. It also widens the ranges that `extrapolation` looks at.
  void adapt(const Data& data, bool accumulates = false);

  /// As `adjoint`, and it also adds the adjoint of the parameters to a sum. `apply_gradients` adds up those sums over
  /// the ranks, makes an update, and clears them. Any number of threads may call it at once. `dx` may be empty.
  void accumulate_gradients(std::span<const ConstView> x, std::span<const ConstView> dy, std::span<const View> dx = {});

  [[nodiscard]] const History& history() const;

  /// The updates, and the epochs that have ended, since `compile`.
  [[nodiscard]] std::int64_t steps() const;
  [[nodiscard]] std::int64_t epochs() const;

  /// That of the next update.
  [[nodiscard]] double learning_rate() const;

  /// Sets the optimiser's own rate, to which the schedule applies.
  void set_learning_rate(double rate);

  /// Gives every rank the network of rank 0, with its training state. From then on all the ranks must call `fit`,
  /// `train_step`, `compute_gradients`, `apply_gradients`, `evaluate`, `adapt` and `save` together, each with its own
  /// samples. A null pointer ends that.
  void distribute(std::shared_ptr<Communicator> ranks);

  /// The same for ranks that have split a field, of which this one holds `own`. All the ranks then also call `predict`,
  /// `sample`, `tangent`, `adjoint`, `hessian_product` and `accumulate_gradients` together, each on its box of the same
  /// samples, with no halo. It turns the option `subdomains` on. With a null pointer, this process holds the whole
  /// field.
  void decompose(std::shared_ptr<Communicator> ranks, const Subdomain& own);

  /// A pooling on its own, as `Pooling` does it, of arrays that are split as this network's field is. They, the mask
  /// and the weights hold this rank's box. All the ranks call the two passes together; only an average or a sum needs
  /// no `x`.
  void pool_forward(const Layer& layer, const ConstView& x, const View& y, const Cells& cells = {}) const;
  void pool_backward(const Layer& layer, const ConstView& dy, const View& dx, const std::optional<ConstView>& x = {},
                     const Cells& cells = {}) const;
  [[nodiscard]] std::vector<std::int64_t> pool_output_shape(const Layer& layer, const ConstView& x) const;

  /// Throws `message`. Call it in place of one that the ranks make together, if this rank cannot make that: the others
  /// then fail too, and do not wait for ever.
  [[noreturn]] void refuse(std::string_view message) const;

  /// How many errors the ranks have raised together. An error that leaves it as it was is this rank's alone.
  [[nodiscard]] std::int64_t shared_errors() const;

  /// For a host that keeps its own halos, on a field of these extents.
  [[nodiscard]] Reach reach(std::span<const std::int64_t> field) const;

  /// Gives the pooling layer of this name a copy of the mask and the weights, in place of any that it had.
  void set_cells(std::string_view layer, const Cells& cells);

  void predict(const ConstView& x, const View& y) const;

  /// For several inputs or outputs. An array goes by its name if it has one, and else by its place. Where outputs have
  /// names, those that are not wanted may be left out.
  void predict(std::span<const ConstView> x, std::span<const View> y) const;

  /// As `predict`, but with dropout and noise as in training. A sample's random numbers follow from `draw` alone.
  void sample(std::span<const ConstView> x, std::span<const View> y, const Draw& draw) const;

  /// For each sample, how far its inputs lie outside the ranges that `fit` and `adapt` have seen: the greatest distance
  /// of an element from its range, in widths of that. It is 0 within them, and the largest float32 for a NaN.
  void extrapolation(std::span<const ConstView> x, const View& distances) const;

  /// Predicts a part at a time, and writes a NetCDF file on the grid of the inputs. It is written atomically, and
  /// replaces only a file that this call could have written. With no `outputs`, it has them all.
  void predict_to_file(const std::vector<Samples>& x, const std::filesystem::path& path,
                       const std::vector<OutputVariable>& outputs = {}) const;

  /// The tangent-linear model at `x`: `dy` is the Jacobian times `dx`.
  void tangent(const ConstView& x, const ConstView& dx, const View& dy) const;

  /// The adjoint model at `x`: `dx` is the transposed Jacobian times `dy`.
  void adjoint(const ConstView& x, const ConstView& dy, const View& dx) const;

  // In the lists of derivatives, arrays go as for `predict`. One that is left out is zero, or is not wanted. Among
  // those for the inputs, the name "parameters" stands for the vector of all the parameters.

  void tangent(std::span<const ConstView> x, std::span<const ConstView> dx, std::span<const View> dy) const;
  void adjoint(std::span<const ConstView> x, std::span<const ConstView> dy, std::span<const View> dx) const;

  /// The Hessian of the sum of `dy` times the outputs, times `dx`.
  void hessian_product(const ConstView& x, const ConstView& dy, const ConstView& dx, const View& product) const;
  void hessian_product(std::span<const ConstView> x, std::span<const ConstView> dy, std::span<const ConstView> dx,
                       std::span<const View> product) const;

  /// `matrices[sample][i][j]` is the derivative of element `i` of the output by element `j` of the input.
  void jacobian(const ConstView& x, const View& matrices) const;
  void jacobian(std::span<const ConstView> x, const View& matrices, const JacobianOptions& options = {}) const;

  /// Goes forward once, fills those outputs `y` that are given, and keeps what the two calls below need. That serves
  /// this network until its weights change, and derivatives by them only `with_parameters`.
  [[nodiscard]] Linearization linearize(const ConstView& x) const;
  [[nodiscard]] Linearization linearize(std::span<const ConstView> x, std::span<const View> y = {},
                                        bool with_parameters = false) const;
  void tangent(const Linearization& point, const ConstView& dx, const View& dy) const;
  void tangent(const Linearization& point, std::span<const ConstView> dx, std::span<const View> dy) const;
  void adjoint(const Linearization& point, const ConstView& dy, const View& dx) const;
  void adjoint(const Linearization& point, std::span<const ConstView> dy, std::span<const View> dx) const;

  /// Makes so many updates of the input `x`, to bring the outputs near `y`, and gives the loss after them. The network
  /// stays as it is. `fixed` holds its other inputs.
  // NOLINTBEGIN(modernize-use-nodiscard): the result is in x.
  double optimize_input(const View& x, const ConstView& y, std::string_view loss, const Optimizer& optimizer,
                        std::int64_t steps) const;
  double optimize_input(const View& x, std::span<const ConstView> y, std::string_view loss, const Optimizer& optimizer,
                        std::int64_t steps, std::span<const ConstView> fixed = {}) const;
  // NOLINTEND(modernize-use-nodiscard)

  /// In the order of the file.
  [[nodiscard]] std::span<const std::string> input_names() const;
  [[nodiscard]] std::span<const std::string> output_names() const;

  /// Names the elements of a sample, as a table's header does. Checkpoints keep the names, and `outline` gives them.
  void set_input_columns(std::size_t index, std::vector<std::string> names);
  void set_output_columns(std::size_t index, std::vector<std::string> names);

  /// The extents of one sample. A free extent of an input is -1, and the outputs' shapes then need the call below.
  /// An input that takes its shape from each call has none to give.
  [[nodiscard]] std::vector<std::int64_t> input_shape(std::size_t index = 0) const;
  [[nodiscard]] std::vector<std::int64_t> output_shape(std::size_t index = 0) const;

  /// The extents of the array that `predict` fills for these inputs. Their data may be null, unless it decides a shape.
  [[nodiscard]] std::vector<std::int64_t> output_shape(std::span<const ConstView> x, std::size_t index = 0) const;

  [[nodiscard]] std::int64_t parameter_count() const;

  /// The arrays that can train, as "LAYER.ARRAY", in their order in the vector of all the parameters.
  [[nodiscard]] std::vector<std::string> parameter_names() const;
  [[nodiscard]] std::vector<std::int64_t> parameter_shape(std::string_view name) const;

  /// The array of this name or, with no name, the vector of all. "LAYER.weight" and "LAYER.bias" are names too, and so
  /// are those of running statistics, which are not in the vector. Values that are not finite cannot be set.
  void get_parameters(const View& values, std::string_view name = {}) const;
  void set_parameters(const ConstView& values, std::string_view name = {});

  /// The same for the gradient of the last batch, before any clipping.
  void get_gradients(const View& values, std::string_view name = {}) const;
  void set_gradients(const ConstView& values, std::string_view name = {});

  /// A table of the layers, each of whose lines ends in a newline.
  [[nodiscard]] std::string summary() const;

  [[nodiscard]] Outline outline() const;

  /// The graph of primitives that the layers come to, as text.
  [[nodiscard]] std::string graph_listing() const;

  /// The kernels that a prediction calls on this network's device, as text. A network with free extents needs `x`,
  /// an array for each input, of which only the shape counts.
  [[nodiscard]] std::string plan_listing(std::span<const ConstView> x = {}) const;

  /// Predicts on the CPU, and gives the seconds of each layer of the outline. Fused layers count for the first of them.
  [[nodiscard]] std::vector<double> time_layers(std::span<const ConstView> x, std::span<const View> y) const;

 private:
  friend struct NetworkInternals;
  struct State;

  explicit Network(std::shared_ptr<State> state);
  [[nodiscard]] State& state() const;
  [[nodiscard]] const std::shared_ptr<State>& shared_state() const;

  std::shared_ptr<State> state_;  ///< Shared only with a call that trains.
};

}  // namespace neurtran
