/// The C ABI. It mirrors the C++ API, whose headers give each call's contract.
///
/// No call exits, or lets an exception out. One that fails returns a status other than `NEURTRAN_OK`, and
/// `neurtran_last_error` says why. Options and layers cross as names with attributes, so that they can grow without
/// changing a struct.
///
/// A `stream` is the `cudaStream_t`, which may be null, or the `cl_command_queue` of the call's arrays on a device. The
/// work goes into it, and the call may return before that has ended. With only host arrays it is not used, and on the
/// CPU it must be null.
#ifndef NEURTRAN_H
#define NEURTRAN_H

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.
#include <stddef.h>
#include <stdint.h>

#include "neurtran/export.h"

#ifdef __cplusplus
extern "C" {
#endif

#define NEURTRAN_MAX_RANK 8

/// Says whether a call succeeded and, if not, how it failed.
typedef int32_t neurtran_status;
enum {
  NEURTRAN_OK = 0,
  NEURTRAN_INVALID_ARGUMENT = 1,
  NEURTRAN_UNSUPPORTED = 2,
  NEURTRAN_FILE_ERROR = 3,
  NEURTRAN_OUT_OF_MEMORY = 4,
  NEURTRAN_STALE_HANDLE = 5,
  NEURTRAN_NOT_FINITE = 6,
  NEURTRAN_INTERNAL_ERROR = 7,
  NEURTRAN_DEVICE_ERROR = 8
};

/// These constants identify the element type of an array.
enum {
  NEURTRAN_FLOAT32 = 1,
  NEURTRAN_FLOAT64 = 2,
  NEURTRAN_INT32 = 3,
  NEURTRAN_INT64 = 4,
  NEURTRAN_UINT8 = 5,
  NEURTRAN_INT8 = 6,
  NEURTRAN_FLOAT16 = 7,
  NEURTRAN_BFLOAT16 = 8
};

/// These constants say in whose memory an array lies.
enum { NEURTRAN_HOST = 0, NEURTRAN_CUDA = 1, NEURTRAN_OPENCL = 2 };

/// These constants select the reduction of a communicator's `all_reduce`.
enum { NEURTRAN_SUM = 0, NEURTRAN_MAXIMUM = 1 };

/// These constants are the levels of messages and of verbosity.
enum { NEURTRAN_SILENT = 0, NEURTRAN_WARNINGS = 1, NEURTRAN_PROGRESS = 2 };

/// Describes an array that the caller owns, with its axes in row-major order. Zero is the default of every member after
/// `extents`.
typedef struct neurtran_view {
  void* data;
  int32_t type;  ///< `NEURTRAN_FLOAT32` and so on.
  int32_t rank;
  int64_t extents[NEURTRAN_MAX_RANK];
  int64_t strides[NEURTRAN_MAX_RANK];  ///< In elements; all zero for a dense array.
  int64_t origin;                      ///< What class labels or indices in the array count from.
  int32_t device;        ///< `NEURTRAN_CUDA` if `data` is a CUDA pointer, and `NEURTRAN_OPENCL` if a `cl_mem`.
  const char* name;      ///< The network's input or output that it is for, or null to match by position.
  int32_t samples_last;  ///< Not zero if a network is to find the samples on the last axis.
} neurtran_view;

/// Describes an array of one axis in host memory, for `neurtran_network_predict_column`.
typedef struct neurtran_column {
  void* data;
  int32_t type;
  int64_t size;
  int64_t stride;  ///< In elements.
  int64_t origin;  ///< What ids in it count from.
} neurtran_column;

/// Holds a name with either `text`, which may also spell numbers ("3 3"), or `count` `numbers`.
typedef struct neurtran_attribute {
  const char* name;
  const char* text;
  const double* numbers;
  size_t count;
} neurtran_attribute;

/// Describes a layer, whose `name` is an ONNX operator; an optimiser; or a call's options, whose `name` is ignored.
typedef struct neurtran_description {
  const char* name;
  const neurtran_attribute* attributes;
  size_t count;
} neurtran_description;

/// Holds the mask and the weights of a pooling, either of which may be null, and the result of a window with no valid
/// cell.
typedef struct neurtran_cells {
  const neurtran_view* mask;
  const neurtran_view* weights;
  double fill;
} neurtran_cells;

/// Gives samples as an `array` or, if that is null, as variables of NetCDF or HDF5 files, like C++'s `Dataset`.
typedef struct neurtran_samples {
  const neurtran_view* array;
  const char* path;  ///< A file or a pattern; or several, with a newline between them.
  const char* variable;

  /// It may be null, or have "name", "fill", "first", "count", "origin", "sample_dims" and "skip_missing".
  const neurtran_description* options;
} neurtran_samples;

/// Lists the samples for several inputs or outputs.
typedef struct neurtran_list {
  const neurtran_samples* entries;
  size_t count;
} neurtran_list;

/// Holds the inputs, the targets, the sample weights and the masks of the loss, like C++'s `Data`.
typedef struct neurtran_data {
  neurtran_list x;
  neurtran_list y;
  neurtran_list weights;
  neurtran_list mask;
} neurtran_data;

/// Holds a batch for a custom loss, with a row for each sample. The function fills `losses`, and `gradient` with the
/// gradient of each sample's loss with respect to its outputs.
typedef struct neurtran_loss_batch {
  int64_t samples;
  int64_t output_size;  ///< The length of a sample's row of `outputs` and of `gradient`.
  int64_t target_size;
  const double* outputs;
  const double* targets;
  double* losses;
  double* gradient;
} neurtran_loss_batch;

/// Computes a custom loss. It returns null, or a message that says why it failed.
typedef const char* (*neurtran_loss_function)(const neurtran_loss_batch* batch, void* context);

/// Reports the state of `fit` to its callback after each batch, like C++'s `Progress`.
typedef struct neurtran_progress {
  int64_t epoch;
  int64_t steps;
  int32_t is_epoch_over;
  int32_t has_validation_loss;
  double loss;
  double validation_loss;  ///< `DBL_MAX` if there is none.
  double learning_rate;
} neurtran_progress;

/// The function that `fit` calls after each batch stops the training by returning anything but zero.
typedef int32_t (*neurtran_callback)(const neurtran_progress* progress, void* context);

/// Holds `count` results of `neurtran_network_evaluate`, each with its name.
typedef struct neurtran_scores {
  const char* const* names;
  const double* values;
  size_t count;
} neurtran_scores;

/// Connects the processes that train one network together; with MPI, use `<neurtran/mpi.h>` instead. `all_reduce` and
/// `broadcast` return null, or a message that says why they failed.
typedef struct neurtran_communicator {
  int32_t rank;
  int32_t size;
  const char* (*all_reduce)(void* values, size_t count, int32_t type, int32_t reduction, void* context);
  const char* (*broadcast)(char* bytes, size_t count, int32_t root, void* context);
  void (*release)(void* context);  ///< It is called once, when no network needs the communicator. It may be null.
  void* context;
} neurtran_communicator;

/// Describes one rank's part of a field with 1 to 3 `axes`: the cells from `begin`, counted from 0, up to but not
/// including `end`.
typedef struct neurtran_subdomain {
  size_t axes;
  int64_t field[3];  ///< The extents of the whole.
  int64_t begin[3];
  int64_t end[3];
  int32_t periodic[3];
} neurtran_subdomain;

/// Along each axis of a field, a subdomain needs `halo` cells on each side, and its boundaries must lie at multiples of
/// `multiple`.
typedef struct neurtran_reach {
  int64_t halo[3];
  int64_t multiple[3];
} neurtran_reach;

/// Describes a device that `neurtran_devices` has found.
typedef struct neurtran_device {
  const char* name;  ///< The name to pass as "device", such as "cuda:0".
  const char* model;
  int32_t is_gpu;
  int32_t has_float64;
  int64_t memory_bytes;
} neurtran_device;

/// Identifies a network, and is never zero. A handle that has been destroyed gives `NEURTRAN_STALE_HANDLE`.
typedef uint64_t neurtran_network;

/// Identifies the forward pass that `neurtran_network_linearize` keeps, and is never zero. A handle that has been
/// destroyed gives `NEURTRAN_STALE_HANDLE`.
typedef uint64_t neurtran_linearization;

/// Returns the message of the last call that failed on this thread. It lasts until the next failure.
NEURTRAN_API const char* neurtran_last_error(void);

/// Returns the message of `neurtran_last_error` with shapes in Fortran's order, and axes and positions counted from 1.
NEURTRAN_API const char* neurtran_last_error_in_fortran(void);

/// Receives one line of a warning or of progress, with its level.
typedef void (*neurtran_message_handler)(int32_t level, const char* text, void* context);

/// Sends warnings and progress to `handler`. A null `handler` sends them to standard error again.
NEURTRAN_API neurtran_status neurtran_set_message_handler(neurtran_message_handler handler, void* context);

/// Sets which messages are reported. The default is `NEURTRAN_PROGRESS`.
NEURTRAN_API neurtran_status neurtran_set_verbosity(int32_t level);

/// Sets the most threads that one call may use. With 0, the default, it uses as many as OpenMP would give the caller.
NEURTRAN_API neurtran_status neurtran_set_num_threads(int32_t count);

/// Lists the CUDA and OpenCL devices. What `found` points to lasts until this thread calls the function again.
NEURTRAN_API neurtran_status neurtran_devices(const neurtran_device** found, size_t* count);

/// Writes the name of a device that shares the context of a `cl_command_queue`. The name and its terminating zero must
/// fit in `size` bytes; 64 are enough.
NEURTRAN_API neurtran_status neurtran_opencl_device(void* queue, char* name, size_t size);

/// Writes the name of the network's device, with its terminating zero, into `size` bytes; 64 are enough.
NEURTRAN_API neurtran_status neurtran_network_device(neurtran_network network, char* name, size_t size);

/// Copies between two arrays in the host's memory, which have one shape and do not overlap, and converts the type.
NEURTRAN_API neurtran_status neurtran_copy(const neurtran_view* from, const neurtran_view* to);

/// Builds a network from `count` layers. `options`, which may be null, are "dtype" ("float32" or "float64"), "seed",
/// "device", "tf32", "bfloat16" and "subdomains".
NEURTRAN_API neurtran_status neurtran_network_create(const neurtran_description* layers, size_t count,
                                                     const neurtran_description* options, neurtran_network* created);

/// Reads a checkpoint, or a model from PyTorch, ONNX or Keras. It takes the options of `neurtran_network_create`, and
/// also "sample_axis", "random_inputs" and "input_shapes", which is the numbers of one shape or a text such as "(-1,
/// 40) (-1, 1)".
NEURTRAN_API neurtran_status neurtran_network_load(const char* path, const neurtran_description* options,
                                                   neurtran_network* created);

/// Makes an independent copy of a network, with the optimiser's state.
NEURTRAN_API neurtran_status neurtran_network_copy(neurtran_network network, neurtran_network* created);

/// Frees a network. It does nothing with zero or a stale handle.
NEURTRAN_API void neurtran_network_destroy(neurtran_network network);

/// Writes a checkpoint or, depending on the extension, an ONNX file (".onnx") or source code (".f90" or ".c").
NEURTRAN_API neurtran_status neurtran_network_save(neurtran_network network, const char* path);

/// Saves a network with options, which may be null. The one option is "input_shapes", for source code of a network with
/// free extents.
NEURTRAN_API neurtran_status neurtran_network_save_with(neurtran_network network, const char* path,
                                                        const neurtran_description* options);

/// Loads the weights from a PyTorch state dictionary, or from a safetensors, .npz, NetCDF, HDF5 or Keras file.
NEURTRAN_API neurtran_status neurtran_network_load_weights(neurtran_network network, const char* path);

/// Loads weights with options, which may be null. They are "names", "transposed" and "ignore", like C++'s
/// `WeightOptions`.
NEURTRAN_API neurtran_status neurtran_network_load_weights_with(neurtran_network network, const char* path,
                                                                const neurtran_description* options);

/// Exclude the weights of the layers with this name from training, and let them train again.
NEURTRAN_API neurtran_status neurtran_network_freeze(neurtran_network network, const char* name);
NEURTRAN_API neurtran_status neurtran_network_unfreeze(neurtran_network network, const char* name);

/// Gives the pooling layer of this name a copy of the mask and the weights.
NEURTRAN_API neurtran_status neurtran_network_set_cells(neurtran_network network, const char* layer,
                                                        const neurtran_cells* cells, void* stream);

/// Computes the output `y` for the input `x`.
NEURTRAN_API neurtran_status neurtran_network_predict(neurtran_network network, const neurtran_view* x,
                                                      const neurtran_view* y, void* stream);

/// Predicts for two arrays of one axis in host memory, which saves a call on one column the cost of making views.
NEURTRAN_API neurtran_status neurtran_network_predict_column(neurtran_network network, const neurtran_column* x,
                                                             const neurtran_column* y);

/// Computes the outputs of a network with several inputs or outputs. An array is matched by name if it has one, and
/// otherwise by position.
NEURTRAN_API neurtran_status neurtran_network_predict_many(neurtran_network network, const neurtran_view* x,
                                                           size_t x_count, const neurtran_view* y, size_t y_count,
                                                           void* stream);

/// Runs the tangent-linear model: `dy` receives the Jacobian at `x` times `dx`.
NEURTRAN_API neurtran_status neurtran_network_tangent(neurtran_network network, const neurtran_view* x,
                                                      const neurtran_view* dx, const neurtran_view* dy, void* stream);

/// Runs the adjoint model: `dx` receives the transposed Jacobian at `x` times `dy`.
NEURTRAN_API neurtran_status neurtran_network_adjoint(neurtran_network network, const neurtran_view* x,
                                                      const neurtran_view* dy, const neurtran_view* dx, void* stream);

// In the lists of derivatives, an array may be left out, and "parameters" names the vector of all the parameters.

/// Run the tangent-linear and the adjoint model of a network with several inputs or outputs.
NEURTRAN_API neurtran_status neurtran_network_tangent_many(neurtran_network network, const neurtran_view* x,
                                                           size_t x_count, const neurtran_view* dx, size_t dx_count,
                                                           const neurtran_view* dy, size_t dy_count, void* stream);
NEURTRAN_API neurtran_status neurtran_network_adjoint_many(neurtran_network network, const neurtran_view* x,
                                                           size_t x_count, const neurtran_view* dy, size_t dy_count,
                                                           const neurtran_view* dx, size_t dx_count, void* stream);

/// Multiplies the Hessian of the sum of `dy` times the outputs, at `x`, by `dx`. `product` receives the result.
NEURTRAN_API neurtran_status neurtran_network_hessian_product(neurtran_network network, const neurtran_view* x,
                                                              size_t x_count, const neurtran_view* dy, size_t dy_count,
                                                              const neurtran_view* dx, size_t dx_count,
                                                              const neurtran_view* product, size_t product_count,
                                                              void* stream);

/// Computes each sample's Jacobian of `output` with respect to `input`; a null name selects the first. With
/// `by_columns`, `matrices` has the elements of the output innermost.
NEURTRAN_API neurtran_status neurtran_network_jacobian(neurtran_network network, const neurtran_view* x, size_t x_count,
                                                       const neurtran_view* matrices, const char* output,
                                                       const char* input, int32_t by_columns, void* stream);

/// Runs one forward pass, fills any outputs `y`, and keeps what the derivatives need. Free `created` with
/// `neurtran_linearization_destroy`, before or after the network.
NEURTRAN_API neurtran_status neurtran_network_linearize(neurtran_network network, const neurtran_view* x,
                                                        size_t x_count, const neurtran_view* y, size_t y_count,
                                                        int32_t with_parameters, neurtran_linearization* created,
                                                        void* stream);

/// Run the tangent-linear and the adjoint model at a `point` from `neurtran_network_linearize`.
NEURTRAN_API neurtran_status neurtran_network_tangent_at(neurtran_network network, neurtran_linearization point,
                                                         const neurtran_view* dx, size_t dx_count,
                                                         const neurtran_view* dy, size_t dy_count, void* stream);
NEURTRAN_API neurtran_status neurtran_network_adjoint_at(neurtran_network network, neurtran_linearization point,
                                                         const neurtran_view* dy, size_t dy_count,
                                                         const neurtran_view* dx, size_t dx_count, void* stream);

/// Makes another handle to the forward pass of `point`.
NEURTRAN_API neurtran_status neurtran_linearization_copy(neurtran_linearization point, neurtran_linearization* created);

/// Frees a handle from `neurtran_network_linearize` or `neurtran_linearization_copy`.
NEURTRAN_API void neurtran_linearization_destroy(neurtran_linearization point);

/// Updates the input `x` `steps` times to bring the outputs near `y`; `fixed` holds the other inputs. `final_loss`,
/// which may be null, receives the loss after the updates.
NEURTRAN_API neurtran_status neurtran_network_optimize_input(neurtran_network network, const neurtran_view* x,
                                                             const neurtran_view* y, size_t y_count,
                                                             const neurtran_view* fixed, size_t fixed_count,
                                                             const char* loss, const neurtran_description* optimizer,
                                                             int64_t steps, double* final_loss, void* stream);

/// Set the `rank` and `extents` of `sample`, and nothing else, to the shape of one sample of an input or output.
/// `index` counts from 0.
NEURTRAN_API neurtran_status neurtran_network_input_shape(neurtran_network network, size_t index,
                                                          neurtran_view* sample);
NEURTRAN_API neurtran_status neurtran_network_output_shape(neurtran_network network, size_t index,
                                                           neurtran_view* sample);

/// Sets the `rank` and `extents` of `y` to the shape of the whole array that `neurtran_network_predict_many` fills for
/// the inputs `x`.
NEURTRAN_API neurtran_status neurtran_network_output_shape_for(neurtran_network network, const neurtran_view* x,
                                                               size_t x_count, size_t index, neurtran_view* y,
                                                               void* stream);

/// Give the name of the input or output `index`, or null past the last one. It lasts until the network is changed or
/// destroyed.
NEURTRAN_API neurtran_status neurtran_network_input_name(neurtran_network network, size_t index, const char** name);
NEURTRAN_API neurtran_status neurtran_network_output_name(neurtran_network network, size_t index, const char** name);

/// Gives the length of the vector of all the parameters.
NEURTRAN_API neurtran_status neurtran_network_parameter_count(neurtran_network network, int64_t* count);

/// Gives the name of the trainable array `index`, or null past the last one. It lasts until this thread calls the
/// function again.
NEURTRAN_API neurtran_status neurtran_network_parameter_name(neurtran_network network, size_t index, const char** name);

/// Sets the `rank` and `extents` of `array`, and nothing else, to the shape of the parameter array `name`.
NEURTRAN_API neurtran_status neurtran_network_parameter_shape(neurtran_network network, const char* name,
                                                              neurtran_view* array);

/// Get and set the parameter array `name`. With a null or empty `name`, `values` is the vector of all the parameters.
NEURTRAN_API neurtran_status neurtran_network_get_parameters(neurtran_network network, const neurtran_view* values,
                                                             const char* name, void* stream);
NEURTRAN_API neurtran_status neurtran_network_set_parameters(neurtran_network network, const neurtran_view* values,
                                                             const char* name, void* stream);

/// Get and set the last batch's gradient, before any clipping, for the parameter array `name`. With a null or empty
/// `name`, `values` is the gradient for all the parameters.
NEURTRAN_API neurtran_status neurtran_network_get_gradients(neurtran_network network, const neurtran_view* values,
                                                            const char* name, void* stream);
NEURTRAN_API neurtran_status neurtran_network_set_gradients(neurtran_network network, const neurtran_view* values,
                                                            const char* name, void* stream);

/// Give a table of the layers, with shapes in row-major or in Fortran's order. `text` lasts until this thread calls
/// either function again.
NEURTRAN_API neurtran_status neurtran_network_summary(neurtran_network network, const char** text);
NEURTRAN_API neurtran_status neurtran_network_summary_in_fortran(neurtran_network network, const char** text);

// In the calls that train, every `options`, `schedule`, `validation`, `callback` and `double* loss` may be null.

/// Chooses the loss and the optimiser, and resets the optimiser's state. `options` are the members of C++'s
/// `CompileOptions`, except `schedule`.
NEURTRAN_API neurtran_status neurtran_network_compile(neurtran_network network, const char* loss,
                                                      const neurtran_description* optimizer,
                                                      const neurtran_description* schedule,
                                                      const neurtran_description* options);

/// Sets the function that computes the loss "custom". Copies of the network share `context`.
NEURTRAN_API neurtran_status neurtran_network_set_loss(neurtran_network network, neurtran_loss_function function,
                                                       void* context);

/// Train the network, on one pair of arrays or on `data`. `options` are the members of C++'s `FitOptions`, except
/// `validation`, `callback` and `is_callback_passive`. `loss` receives the mean loss of the last epoch, if there was
/// one.
NEURTRAN_API neurtran_status neurtran_network_fit(neurtran_network network, const neurtran_view* x,
                                                  const neurtran_view* y, const neurtran_description* options,
                                                  double* loss, void* stream);
NEURTRAN_API neurtran_status neurtran_network_fit_many(neurtran_network network, const neurtran_data* data,
                                                       const neurtran_data* validation,
                                                       const neurtran_description* options, neurtran_callback callback,
                                                       void* context, double* loss, void* stream);

/// Make one update from all the samples given. `loss` and any `outputs` receive their values from before the update.
NEURTRAN_API neurtran_status neurtran_network_train_step(neurtran_network network, const neurtran_view* x,
                                                         const neurtran_view* y, double* loss, void* stream);
NEURTRAN_API neurtran_status neurtran_network_train_step_many(neurtran_network network, const neurtran_data* data,
                                                              const neurtran_view* outputs, size_t output_count,
                                                              double* loss, void* stream);

/// Computes the loss and its gradient, but leaves the update to `neurtran_network_apply_gradients`.
NEURTRAN_API neurtran_status neurtran_network_compute_gradients(neurtran_network network, const neurtran_data* data,
                                                                double* loss, void* stream);

/// Runs `neurtran_network_adjoint_many`, and adds the gradient with respect to the parameters to the sum that
/// `neurtran_network_apply_gradients` applies.
NEURTRAN_API neurtran_status neurtran_network_accumulate_gradients(neurtran_network network, const neurtran_view* x,
                                                                   size_t x_count, const neurtran_view* dy,
                                                                   size_t dy_count, const neurtran_view* dx,
                                                                   size_t dx_count, void* stream);

/// Updates the weights with the gradient that has been computed, accumulated or set.
NEURTRAN_API neurtran_status neurtran_network_apply_gradients(neurtran_network network, void* stream);

/// Computes the loss and the metrics. The options are "batch_size", "per_element" and "axis". With "per_element" or
/// "axis", `scores` has each metric's name once for each element, or for each index along that axis of a sample. What
/// it points to lasts until this thread evaluates again.
NEURTRAN_API neurtran_status neurtran_network_evaluate(neurtran_network network, const neurtran_data* data,
                                                       const neurtran_description* options, neurtran_scores* scores,
                                                       void* stream);

/// Fits each `standardize` layer to `data->x`, and each `destandardize` layer to `data->y`.
NEURTRAN_API neurtran_status neurtran_network_adapt(neurtran_network network, const neurtran_data* data, void* stream);

/// Runs `neurtran_network_adapt` with options. The one option, "accumulate", makes the data of earlier calls count too.
NEURTRAN_API neurtran_status neurtran_network_adapt_with(neurtran_network network, const neurtran_data* data,
                                                         const neurtran_description* options, void* stream);

/// Predicts with dropout and noise active. The random numbers depend on the seed, the `step` and each sample's number
/// in `columns`. A null `seed` selects the network's.
NEURTRAN_API neurtran_status neurtran_network_sample(neurtran_network network, const neurtran_view* x, size_t x_count,
                                                     const neurtran_view* y, size_t y_count, int64_t step,
                                                     const neurtran_view* columns, const int64_t* seed, void* stream);

/// Measures how far each sample's inputs lie outside the ranges that the network was trained on.
NEURTRAN_API neurtran_status neurtran_network_extrapolation(neurtran_network network, const neurtran_view* x,
                                                            size_t x_count, const neurtran_view* distances,
                                                            void* stream);

/// Writes the predictions for `data->x` as NetCDF, like the variables `data->y`, of which there may be none. `names`
/// may be null, or renames the variables of a single output.
NEURTRAN_API neurtran_status neurtran_network_predict_to_file(neurtran_network network, const neurtran_data* data,
                                                              const char* path, const char* names);

/// Gives a copy of `text` that lasts until the process ends; equal texts share one. The Fortran module keeps its lists
/// of files this way.
NEURTRAN_API neurtran_status neurtran_keep_text(const char* text, const char** kept);

/// Gives the value of `name`, such as "loss", for each epoch; before the first has ended, any `name` gives no values.
/// `values` lasts until the network is changed or destroyed.
NEURTRAN_API neurtran_status neurtran_network_history(neurtran_network network, const char* name, const double** values,
                                                      size_t* count);

/// Gives the name of the history's entry `index`, or null past the last one. It lasts until the network is changed or
/// destroyed.
NEURTRAN_API neurtran_status neurtran_network_history_name(neurtran_network network, size_t index, const char** name);

/// Give the number of updates, and of epochs that have ended, since the network was compiled.
NEURTRAN_API neurtran_status neurtran_network_steps(neurtran_network network, int64_t* steps);
NEURTRAN_API neurtran_status neurtran_network_epochs(neurtran_network network, int64_t* epochs);

/// Gives the learning rate of the next update.
NEURTRAN_API neurtran_status neurtran_network_learning_rate(neurtran_network network, double* rate);

/// Sets the optimiser's base learning rate, to which the schedule applies.
NEURTRAN_API neurtran_status neurtran_network_set_learning_rate(neurtran_network network, double rate);

/// Gives every rank the network of rank 0, so that they train together; a null `ranks` ends that. It copies `ranks`,
/// and releases it even if the call fails.
NEURTRAN_API neurtran_status neurtran_network_distribute(neurtran_network network, const neurtran_communicator* ranks);

/// Does what `neurtran_network_distribute` does, for a field that is split among the ranks, of which this one holds
/// `own`. Without `ranks`, this process holds the whole field.
NEURTRAN_API neurtran_status neurtran_network_decompose(neurtran_network network, const neurtran_communicator* ranks,
                                                        const neurtran_subdomain* own);

/// Do what `neurtran_pool_forward`, `neurtran_pool_backward` and `neurtran_pool_output_shape` do, for arrays that are
/// split as the network's field is. The arrays and the cells hold this rank's subdomain. All the ranks call the two
/// passes together.
NEURTRAN_API neurtran_status neurtran_network_pool_forward(neurtran_network network, const neurtran_description* layer,
                                                           const neurtran_view* x, const neurtran_view* y,
                                                           const neurtran_cells* cells);
NEURTRAN_API neurtran_status neurtran_network_pool_backward(neurtran_network network, const neurtran_description* layer,
                                                            const neurtran_view* dy, const neurtran_view* dx,
                                                            const neurtran_view* x, const neurtran_cells* cells);
NEURTRAN_API neurtran_status neurtran_network_pool_output_shape(neurtran_network network,
                                                                const neurtran_description* layer,
                                                                const neurtran_view* x, neurtran_view* y);

/// Finds the halo that the network needs, for a host that exchanges its own halos. `field` has the extents of the whole
/// field.
NEURTRAN_API neurtran_status neurtran_network_reach(neurtran_network network, const int64_t* field, size_t field_count,
                                                    neurtran_reach* found);

/// Fails with `message`. Call it in place of a collective call that this rank cannot make: the other ranks then fail
/// too, and do not wait for ever. With zero for `network` it tells no other rank.
NEURTRAN_API neurtran_status neurtran_network_refuse(neurtran_network network, const char* message);

/// Fails with `message` in place of a call such as `predict`, which is collective only on a split field. The other
/// ranks fail too only if the field is split.
NEURTRAN_API neurtran_status neurtran_network_refuse_on_field(neurtran_network network, const char* message);

// Each thread keeps the last few poolings that it has used set up, so a call in a time loop repeats no such work.
// The attribute "device" of `layer`, by default "cpu", says where it runs.

/// Sets the `rank` and `extents` of `y` to those of the pooled `x`, whose data and type do not matter.
NEURTRAN_API neurtran_status neurtran_pool_output_shape(const neurtran_description* layer, const neurtran_view* x,
                                                        neurtran_view* y);

/// Applies the pooling `layer` to `x`, outside any network, and writes the result to `y`. For max pooling, `indices`
/// receives the positions of the maxima. `indices` and `cells` may be null.
NEURTRAN_API neurtran_status neurtran_pool_forward(const neurtran_description* layer, const neurtran_view* x,
                                                   const neurtran_view* y, const neurtran_view* indices,
                                                   const neurtran_cells* cells, void* stream);

/// Overwrites `dx` with the gradient with respect to the pooling's input. Max pooling needs `indices` or `x`, and Lp
/// and root-mean-square pooling need `x`; otherwise they may be null.
NEURTRAN_API neurtran_status neurtran_pool_backward(const neurtran_description* layer, const neurtran_view* dy,
                                                    const neurtran_view* dx, const neurtran_view* indices,
                                                    const neurtran_view* x, const neurtran_cells* cells, void* stream);

/// Undoes the max pooling `layer`: `x` has the shape of its output, and `y` the shape of its input.
NEURTRAN_API neurtran_status neurtran_unpool_forward(const neurtran_description* layer, const neurtran_view* x,
                                                     const neurtran_view* y, const neurtran_view* indices,
                                                     void* stream);

/// Overwrites `dx` with the gradient with respect to the input of `neurtran_unpool_forward`.
NEURTRAN_API neurtran_status neurtran_unpool_backward(const neurtran_description* layer, const neurtran_view* dy,
                                                      const neurtran_view* dx, const neurtran_view* indices,
                                                      void* stream);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming)

#endif
