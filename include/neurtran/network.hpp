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

/// Holds the options for building or loading a network.
struct NetworkOptions {
  std::optional<DataType> dtype = std::nullopt;  ///< float32 or float64; by default the file's, or float32.
  /// Fixes the initial weights, the shuffling and the dropout. By default it is the checkpoint's, or else it differs
  /// for each network that the program makes, and repeats from run to run.
  std::optional<std::int64_t> seed = std::nullopt;
  std::string device = "cpu";  ///< "cpu", "cuda" or "opencl", optionally with an index, as in "cuda:1".
  bool tf32 = false;  ///< Lets CUDA's libraries round the factors of float32 products to 10 bits, which is faster.
  /// Gives the batch axis of an ONNX file's first input. It counts from the end if it is negative.
  std::optional<std::int64_t> sample_axis = std::nullopt;
  /// Gives the whole shape of each input, with its batch axis, to a file that declares none, such as TorchScript. An
  /// extent of -1 is free. By default such a network takes its shapes from each call.
  std::vector<std::vector<std::int64_t>> input_shapes{};  // NOLINT(readability-redundant-member-init): it is optional.
  bool random_inputs = false;  ///< Makes each draw of random numbers in a PyTorch model a further input.
  /// Lets float32 products round their factors to bfloat16, on a CUDA device's tensor cores. It overrides `tf32`.
  bool bfloat16 = false;
  /// Makes a cell's result depend only on the cells in its receptive field, bit for bit, wherever it lies and whatever
  /// the array's size.
  bool subdomains = false;
};

/// Holds the options of `Network::save`.
struct SaveOptions {
  /// Gives the whole shape of each input, for source code of a network with free extents. The batch axis may be -1.
  std::vector<std::vector<std::int64_t>> input_shapes;
};

/// Returns the shapes in a text such as "-1,3,64,64 -1,5" or "(-1, 5) ()". A question mark means -1.
NEURTRAN_API std::vector<std::vector<std::int64_t>> parse_shapes(std::string_view text);

/// Names the output and the input of a Jacobian. By default they are the first ones.
struct JacobianOptions {
  std::string_view output{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
  std::string_view input{};   // NOLINT(readability-redundant-member-init): as above.
};

struct Linearized;

/// Holds the forward pass that `Network::linearize` keeps. Its copies share that state, and any number of threads may
/// use them.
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
  /// Builds a network from a list of layers, or from the `layers()` of a `LayerGraph`.
  explicit Network(std::vector<Layer> layers, const NetworkOptions& options = {});

  /// Reads a checkpoint, or a model from PyTorch, ONNX or Keras.
  static Network load(const std::filesystem::path& path, const NetworkOptions& options = {});

  /// Reads a checkpoint from the bytes that `to_bytes` returns.
  static Network from_bytes(std::string bytes, const NetworkOptions& options = {});

  Network(const Network& other);
  Network(Network&& other) noexcept;
  Network& operator=(const Network& other);
  Network& operator=(Network&& other) noexcept;
  ~Network();

  /// Returns the name of the network's device, such as "cpu" or "cuda:0".
  [[nodiscard]] std::string device() const;

  /// Return whether the `NetworkOptions` of these names are in effect.
  [[nodiscard]] bool tf32() const;
  [[nodiscard]] bool bfloat16() const;
  [[nodiscard]] bool subdomains() const;

  /// Writes a checkpoint; an ONNX file, if the name ends in ".onnx"; or source code, if it ends in ".f90" or ".c". Each
  /// is written atomically, and replaces only a file of its own kind or an empty one.
  void save(const std::filesystem::path& path, const SaveOptions& options = {}) const;

  /// Returns the bytes of a checkpoint.
  [[nodiscard]] std::string to_bytes() const;

  /// Loads the weights by name from a PyTorch state dictionary, or from a safetensors, .npz, NetCDF or HDF5 file. It
  /// also reads a Keras file whose layers are like this network's.
  void load_weights(const std::filesystem::path& path, const WeightOptions& options = {});

  /// Excludes the weights of the layers with this name from training. "encoder" also matches "encoder.0.weight" and
  /// "encoder/dense".
  void freeze(std::string_view name);

  /// Lets the weights of the layers with this name train again. The full name of a constant in an imported model makes
  /// that constant trainable, and resets the optimiser's state.
  void unfreeze(std::string_view name);

  /// Chooses the loss and the optimiser, and resets the optimiser's state. A checkpoint of a compiled network loads
  /// compiled. `loss` is one name for all the outputs, or one for each, separated by blanks. "custom" selects the
  /// function of `set_loss`, and "adjoint" a loss whose gradient the host passes to `accumulate_gradients`.
  void compile(std::string_view loss, const Optimizer& optimizer, const CompileOptions& options = {});

  /// Returns the settings of `compile`, or nothing if the network is not compiled.
  [[nodiscard]] std::optional<CompileSettings> settings() const;

  /// Sets the function that computes the loss "custom". A checkpoint cannot hold it, so set it again after `load`.
  void set_loss(LossFunction function);

  /// Trains the network, and returns the mean loss of each epoch. `y` has the shape of the output or, for
  /// cross-entropy, may hold integer class labels and lack the class axis.
  std::vector<double> fit(const ConstView& x, const ConstView& y, const FitOptions& options = {});
  std::vector<double> fit(const Data& data, const FitOptions& options = {});

  /// Makes one update from all of `x` and `y`, and returns the loss before it.
  double train_step(const ConstView& x, const ConstView& y);

  /// Makes one update from all of `data`, and returns the loss before it. `outputs` are matched as in `predict`, and
  /// receive the network's outputs from before the update.
  double train_step(const Data& data, std::span<const View> outputs = {});

  /// Computes the gradient as `train_step` does, and returns the loss. The gradient can then be read and set, before
  /// `apply_gradients` makes the update.
  double compute_gradients(const Data& data);

  /// Updates the weights with the gradient from `compute_gradients`, `accumulate_gradients` or `set_gradients`.
  void apply_gradients();

  /// Returns the loss and the metrics. The layers behave as they do in `predict`.
  Scores evaluate(const Data& data, std::int64_t batch_size = 32);

  /// Returns metrics for each element of a sample, or for each index along its `axis`. It needs no `compile`.
  ScoresByElement evaluate_elements(const Data& data, std::optional<std::int64_t> axis = {},
                                    std::int64_t batch_size = 256);

  /// Fits each `standardize` layer to `data.x`, and each `destandardize` layer to `data.y`, without the samples that
  /// the rest of `data` leaves out of the loss. Training does that by itself for a layer that was never fitted. With
  /// `accumulates`, the data of earlier calls count too. It also widens the ranges that `extrapolation` uses.
  void adapt(const Data& data, bool accumulates = false);

  /// Runs `adjoint`, and adds the gradient with respect to the parameters to a sum. `apply_gradients` adds up those
  /// sums over the ranks, makes an update, and clears them. Any number of threads may call it at once. `dx` may be
  /// empty.
  void accumulate_gradients(std::span<const ConstView> x, std::span<const ConstView> dy, std::span<const View> dx = {});

  /// Returns the losses, the metrics and the learning rate of each epoch since `compile`.
  [[nodiscard]] const History& history() const;

  /// Returns the number of updates since `compile`.
  [[nodiscard]] std::int64_t steps() const;

  /// Returns the number of epochs that have ended since `compile`.
  [[nodiscard]] std::int64_t epochs() const;

  /// Returns the learning rate of the next update.
  [[nodiscard]] double learning_rate() const;

  /// Sets the optimiser's base learning rate, to which the schedule applies.
  void set_learning_rate(double rate);

  /// Gives every rank the network of rank 0, with its training state. From then on all the ranks must call `fit`,
  /// `train_step`, `compute_gradients`, `apply_gradients`, `evaluate`, `adapt` and `save` together, each with its own
  /// samples. A null pointer ends that.
  void distribute(std::shared_ptr<Communicator> ranks);

  /// Does what `distribute` does, for a field that is split among the ranks, of which this one holds `own`. All the
  /// ranks then also call `predict`, `sample`, `tangent`, `adjoint`, `hessian_product` and `accumulate_gradients`
  /// together, each on its subdomain of the same samples, with no halo. It turns the option `subdomains` on. With a
  /// null pointer, this process holds the whole field.
  void decompose(std::shared_ptr<Communicator> ranks, const Subdomain& own);

  /// Run the two passes of a pooling, as `Pooling` does, on arrays that are split as this network's field is. The
  /// arrays, the mask and the weights hold this rank's subdomain. All the ranks call together. The backward pass needs
  /// `x`, except for average or sum pooling.
  void pool_forward(const Layer& layer, const ConstView& x, const View& y, const Cells& cells = {}) const;
  void pool_backward(const Layer& layer, const ConstView& dy, const View& dx, const std::optional<ConstView>& x = {},
                     const Cells& cells = {}) const;

  /// Returns the shape of this rank's part of the result of `pool_forward`.
  [[nodiscard]] std::vector<std::int64_t> pool_output_shape(const Layer& layer, const ConstView& x) const;

  /// Throws `message`. Call it in place of a collective call that this rank cannot make: the other ranks then fail too,
  /// and do not wait for ever.
  [[noreturn]] void refuse(std::string_view message) const;

  /// Returns how many errors the ranks have raised together. An error that does not raise the count is this rank's
  /// alone.
  [[nodiscard]] std::int64_t shared_errors() const;

  /// Returns the halo that the network needs on a field of these extents, for a host that exchanges its own halos.
  [[nodiscard]] Reach reach(std::span<const std::int64_t> field) const;

  /// Gives the pooling layer of this name a copy of the mask and the weights, in place of any that it had.
  void set_cells(std::string_view layer, const Cells& cells);

  /// Computes the output `y` for the input `x`.
  void predict(const ConstView& x, const View& y) const;

  /// Computes the outputs of a network with several inputs or outputs. An array is matched by name if it has one, and
  /// otherwise by position. Where outputs have names, those that are not wanted may be left out.
  void predict(std::span<const ConstView> x, std::span<const View> y) const;

  /// Predicts with dropout and noise active, as in training. A sample's random numbers depend only on `draw`.
  void sample(std::span<const ConstView> x, std::span<const View> y, const Draw& draw) const;

  /// Measures how far each sample's inputs lie outside the ranges that `fit` and `adapt` have seen: the greatest
  /// distance of an element from its range, in widths of that range. It is 0 within them, and the largest float32 for a
  /// NaN.
  void extrapolation(std::span<const ConstView> x, const View& distances) const;

  /// Predicts a part at a time, and writes a NetCDF file on the grid of the inputs. The file is written atomically, and
  /// replaces only one that this call could have written. With no `outputs`, it holds all the network's outputs.
  void predict_to_file(const std::vector<Samples>& x, const std::filesystem::path& path,
                       const std::vector<OutputVariable>& outputs = {}) const;

  /// Runs the tangent-linear model: `dy` receives the Jacobian at `x` times `dx`.
  void tangent(const ConstView& x, const ConstView& dx, const View& dy) const;

  /// Runs the adjoint model: `dx` receives the transposed Jacobian at `x` times `dy`.
  void adjoint(const ConstView& x, const ConstView& dy, const View& dx) const;

  // In the lists of derivatives, arrays are matched as in `predict`. One that is left out is zero, or is not wanted.
  // Among those for the inputs, the name "parameters" selects the vector of all the parameters.

  /// Run the tangent-linear and the adjoint model of a network with several inputs or outputs.
  void tangent(std::span<const ConstView> x, std::span<const ConstView> dx, std::span<const View> dy) const;
  void adjoint(std::span<const ConstView> x, std::span<const ConstView> dy, std::span<const View> dx) const;

  /// Multiplies the Hessian of the sum of `dy` times the outputs, at `x`, by `dx`. `product` receives the result.
  void hessian_product(const ConstView& x, const ConstView& dy, const ConstView& dx, const View& product) const;
  void hessian_product(std::span<const ConstView> x, std::span<const ConstView> dy, std::span<const ConstView> dx,
                       std::span<const View> product) const;

  /// Computes the Jacobian of each sample: `matrices[sample][i][j]` is the derivative of element `i` of the output with
  /// respect to element `j` of the input.
  void jacobian(const ConstView& x, const View& matrices) const;
  void jacobian(std::span<const ConstView> x, const View& matrices, const JacobianOptions& options = {}) const;

  /// Runs one forward pass, fills any outputs `y`, and returns what `tangent` and `adjoint` need. The result is valid
  /// for this network until its weights change. Derivatives with respect to the parameters need `with_parameters`.
  [[nodiscard]] Linearization linearize(const ConstView& x) const;
  [[nodiscard]] Linearization linearize(std::span<const ConstView> x, std::span<const View> y = {},
                                        bool with_parameters = false) const;

  /// Run the tangent-linear and the adjoint model at a `point` from `linearize`, without another forward pass.
  void tangent(const Linearization& point, const ConstView& dx, const View& dy) const;
  void tangent(const Linearization& point, std::span<const ConstView> dx, std::span<const View> dy) const;
  void adjoint(const Linearization& point, const ConstView& dy, const View& dx) const;
  void adjoint(const Linearization& point, std::span<const ConstView> dy, std::span<const View> dx) const;

  /// Updates the input `x` `steps` times to bring the outputs near `y`, and returns the loss after the updates. The
  /// network is unchanged. `fixed` holds its other inputs.
  // NOLINTBEGIN(modernize-use-nodiscard): the result is in x.
  double optimize_input(const View& x, const ConstView& y, std::string_view loss, const Optimizer& optimizer,
                        std::int64_t steps) const;
  double optimize_input(const View& x, std::span<const ConstView> y, std::string_view loss, const Optimizer& optimizer,
                        std::int64_t steps, std::span<const ConstView> fixed = {}) const;
  // NOLINTEND(modernize-use-nodiscard)

  /// Return the names of the inputs and of the outputs, in the order in which arrays are matched by position. For a
  /// loaded model, that is the file's order.
  [[nodiscard]] std::span<const std::string> input_names() const;
  [[nodiscard]] std::span<const std::string> output_names() const;

  /// Name the elements of a sample of an input or output, as a table's header does. Checkpoints keep the names, and
  /// `outline` returns them.
  void set_input_columns(std::size_t index, std::vector<std::string> names);
  void set_output_columns(std::size_t index, std::vector<std::string> names);

  /// Return the extents of one sample of an input or output. A free extent of an input is -1, and `output_shape` then
  /// needs the inputs `x`. `input_shape` throws for an input that takes its shape from each call.
  [[nodiscard]] std::vector<std::int64_t> input_shape(std::size_t index = 0) const;
  [[nodiscard]] std::vector<std::int64_t> output_shape(std::size_t index = 0) const;

  /// Returns the extents of the array that `predict` fills for these inputs. Their data may be null, unless the values
  /// decide a shape.
  [[nodiscard]] std::vector<std::int64_t> output_shape(std::span<const ConstView> x, std::size_t index = 0) const;

  /// Returns the length of the vector of all the parameters.
  [[nodiscard]] std::int64_t parameter_count() const;

  /// Returns the names of the trainable arrays, as "LAYER.ARRAY", in their order in the vector of all the parameters.
  [[nodiscard]] std::vector<std::string> parameter_names() const;

  /// Returns the shape of the parameter array `name`.
  [[nodiscard]] std::vector<std::int64_t> parameter_shape(std::string_view name) const;

  /// Get and set the parameter array `name` or, with no name, the vector of all the parameters. "LAYER.weight" and
  /// "LAYER.bias" are names too, as are those of running statistics, which are not in the vector. Only finite values
  /// can be set.
  void get_parameters(const View& values, std::string_view name = {}) const;
  void set_parameters(const ConstView& values, std::string_view name = {});

  /// Get and set the last batch's gradient, before any clipping, for the parameter array `name` or, with no name, for
  /// the vector of all the parameters.
  void get_gradients(const View& values, std::string_view name = {}) const;
  void set_gradients(const ConstView& values, std::string_view name = {});

  /// Returns a table of the layers, in which each line ends in a newline.
  [[nodiscard]] std::string summary() const;

  /// Returns a description of the network's inputs, outputs and layers.
  [[nodiscard]] Outline outline() const;

  /// Returns the graph of primitive operations that the layers expand to, as text.
  [[nodiscard]] std::string graph_listing() const;

  /// Returns the kernels that a prediction calls on this network's device, as text. A network with free extents needs
  /// `x`, an array for each input, of which only the shape counts.
  [[nodiscard]] std::string plan_listing(std::span<const ConstView> x = {}) const;

  /// Predicts on the CPU, and returns the seconds spent in each layer of the outline. The time of fused layers is
  /// counted for the first of them.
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
