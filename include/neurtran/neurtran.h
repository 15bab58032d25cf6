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
enum { NEURTRAN_HOST = 0, NEURTRAN_CUDA = 1, NEURTRAN_OPENCL = 2 };
enum { NEURTRAN_SUM = 0, NEURTRAN_MAXIMUM = 1 };
enum { NEURTRAN_SILENT = 0, NEURTRAN_WARNINGS = 1, NEURTRAN_PROGRESS = 2 };

/// An array that the caller owns, with its axes in row-major order. Zero is the default of every member after
/// `extents`.
typedef struct neurtran_view {
  void* data;
  int32_t type;  ///< `NEURTRAN_FLOAT32` and so on.
  int32_t rank;
  int64_t extents[NEURTRAN_MAX_RANK];
  int64_t strides[NEURTRAN_MAX_RANK];  ///< In elements; all zero for a dense array.
  int64_t origin;                      ///< What class labels or indices in the array count from.
  int32_t device;        ///< `NEURTRAN_CUDA` if `data` is a CUDA pointer, and `NEURTRAN_OPENCL` if a `cl_mem`.
  const char* name;      ///< The network's input or output that it is for, or null if its place says so.
  int32_t samples_last;  ///< Not zero if a network is to find the samples on the last axis.
} neurtran_view;

typedef struct neurtran_column {
  void* data;
  int32_t type;
  int64_t size;
  int64_t stride;  ///< In elements.
  int64_t origin;  ///< What ids in it count from.
} neurtran_column;

/// A name with either `text`, which may also spell numbers ("3 3"), or `count` `numbers`.
typedef struct neurtran_attribute {
  const char* name;
  const char* text;
  const double* numbers;
  size_t count;
} neurtran_attribute;

/// A layer, whose `name` is that of an ONNX operator; an optimiser; or a call's options, whose `name` is ignored.
typedef struct neurtran_description {
  const char* name;
  const neurtran_attribute* attributes;
  size_t count;
} neurtran_description;

/// The mask and the weights of a pooling, either of which may be null, and the result of a window with no valid cell.
typedef struct neurtran_cells {
  const neurtran_view* mask;
  const neurtran_view* weights;
  double fill;
} neurtran_cells;

/// An array or, if that is null, variables of NetCDF or HDF5 files, as in C++'s `Dataset`.
typedef struct neurtran_samples {
  const neurtran_view* array;
  const char* path;  ///< A file or a pattern; or several, with a newline between them.
  const char* variable;

  /// It may be null, or have "name", "fill", "first", "count", "origin", "sample_dims" and "skip_missing".
  const neurtran_description* options;
} neurtran_samples;

typedef struct neurtran_list {
  const neurtran_samples* entries;
  size_t count;
} neurtran_list;

typedef struct neurtran_data {
  neurtran_list x;
  neurtran_list y;
  neurtran_list weights;
  neurtran_list mask;
} neurtran_data;

typedef struct neurtran_loss_batch {
  int64_t samples;
  int64_t output_size;  ///< The length of a sample's row of `outputs` and of `gradient`.
  int64_t target_size;
  const double* outputs;
  const double* targets;
  double* losses;
  double* gradient;
} neurtran_loss_batch;

/// Gives null, or a message that says why it failed.
typedef const char* (*neurtran_loss_function)(const neurtran_loss_batch* batch, void* context);

typedef struct neurtran_progress {
  int64_t epoch;
  int64_t steps;
  int32_t is_epoch_over;
  int32_t has_validation_loss;
  double loss;
  double validation_loss;  ///< `DBL_MAX` if there is none.
  double learning_rate;
} neurtran_progress;

/// Stops `fit` by giving anything but zero.
typedef int32_t (*neurtran_callback)(const neurtran_progress* progress, void* context);

typedef struct neurtran_scores {
  const char* const* names;
  const double* values;
  size_t count;
} neurtran_scores;

/// Processes that train one network together. <neurtran/mpi.h> spares you this. The first two functions give null, or
/// a message that says why they failed.
typedef struct neurtran_communicator {
  int32_t rank;
  int32_t size;
  const char* (*all_reduce)(void* values, size_t count, int32_t type, int32_t reduction, void* context);
  const char* (*broadcast)(char* bytes, size_t count, int32_t root, void* context);
  void (*release)(void* context);  ///< Is called once, when no network needs the others any more. May be null.
  void* context;
} neurtran_communicator;

/// One rank's box of a field with 1 to 3 `axes`: the cells from `begin`, counted from 0, up to but without `end`.
typedef struct neurtran_subdomain {
  size_t axes;
  int64_t field[3];  ///< The extents of the whole.
  int64_t begin[3];
  int64_t end[3];
  int32_t periodic[3];
} neurtran_subdomain;

/// For each axis of a field, the cells that a subdomain needs on each side, and the multiple of its cuts.
typedef struct neurtran_reach {
  int64_t halo[3];
  int64_t multiple[3];
} neurtran_reach;

typedef struct neurtran_device {
  const char* name;  ///< As in "cuda:0".
  const char* model;
  int32_t is_gpu;
  int32_t has_float64;
  int64_t memory_bytes;
} neurtran_device;

/// A handle, never zero. One that has been destroyed gives `NEURTRAN_STALE_HANDLE`.
typedef uint64_t neurtran_network;

/// The same for what `neurtran_network_linearize` keeps.
typedef uint64_t neurtran_linearization;

/// The message of the last call that failed on this thread. It lasts until the next one that does.
NEURTRAN_API const char* neurtran_last_error(void);

/// The same, with shapes in Fortran's order, and axes and positions counted from 1.
NEURTRAN_API const char* neurtran_last_error_in_fortran(void);

typedef void (*neurtran_message_handler)(int32_t level, const char* text, void* context);

/// A null `handler` sends messages to standard error again.
NEURTRAN_API neurtran_status neurtran_set_message_handler(neurtran_message_handler handler, void* context);
NEURTRAN_API neurtran_status neurtran_set_verbosity(int32_t level);
NEURTRAN_API neurtran_status neurtran_set_num_threads(int32_t count);

/// What `found` points to lasts until this thread calls the function again.
NEURTRAN_API neurtran_status neurtran_devices(const neurtran_device** found, size_t* count);

/// These write a device's name, with its terminating zero, into `size` bytes. 64 are enough.
NEURTRAN_API neurtran_status neurtran_opencl_device(void* queue, char* name, size_t size);
NEURTRAN_API neurtran_status neurtran_network_device(neurtran_network network, char* name, size_t size);

/// Copies between two arrays in the host's memory, which have one shape and do not overlap, and converts the type.
NEURTRAN_API neurtran_status neurtran_copy(const neurtran_view* from, const neurtran_view* to);

/// `options`, which may be null, are "dtype" ("float32" or "float64"), "seed", "device", "tf32", "bfloat16" and
/// "subdomains". To load, they are also "sample_axis", "random_inputs" and "input_shapes". That is the numbers of one
/// shape, or a text such as "(-1, 40) (-1, 1)".
NEURTRAN_API neurtran_status neurtran_network_create(const neurtran_description* layers, size_t count,
                                                     const neurtran_description* options, neurtran_network* created);
NEURTRAN_API neurtran_status neurtran_network_load(const char* path, const neurtran_description* options,
                                                   neurtran_network* created);
NEURTRAN_API neurtran_status neurtran_network_copy(neurtran_network network, neurtran_network* created);

/// Does nothing with zero or a stale handle.
NEURTRAN_API void neurtran_network_destroy(neurtran_network network);

NEURTRAN_API neurtran_status neurtran_network_save(neurtran_network network, const char* path);

/// The same with options, which may be null. The one option is `input_shapes`, for source of a network with free
/// extents.
NEURTRAN_API neurtran_status neurtran_network_save_with(neurtran_network network, const char* path,
                                                        const neurtran_description* options);
NEURTRAN_API neurtran_status neurtran_network_load_weights(neurtran_network network, const char* path);

/// `options`, which may be null, are "names", "transposed" and "ignore".
NEURTRAN_API neurtran_status neurtran_network_load_weights_with(neurtran_network network, const char* path,
                                                                const neurtran_description* options);
NEURTRAN_API neurtran_status neurtran_network_freeze(neurtran_network network, const char* name);
NEURTRAN_API neurtran_status neurtran_network_unfreeze(neurtran_network network, const char* name);
NEURTRAN_API neurtran_status neurtran_network_set_cells(neurtran_network network, const char* layer,
                                                        const neurtran_cells* cells, void* stream);
NEURTRAN_API neurtran_status neurtran_network_predict(neurtran_network network, const neurtran_view* x,
                                                      const neurtran_view* y, void* stream);

/// `neurtran_network_predict` for two arrays of one axis in host memory. It spares a call on one column the views.
NEURTRAN_API neurtran_status neurtran_network_predict_column(neurtran_network network, const neurtran_column* x,
                                                             const neurtran_column* y);
NEURTRAN_API neurtran_status neurtran_network_predict_many(neurtran_network network, const neurtran_view* x,
                                                           size_t x_count, const neurtran_view* y, size_t y_count,
                                                           void* stream);
NEURTRAN_API neurtran_status neurtran_network_tangent(neurtran_network network, const neurtran_view* x,
                                                      const neurtran_view* dx, const neurtran_view* dy, void* stream);
NEURTRAN_API neurtran_status neurtran_network_adjoint(neurtran_network network, const neurtran_view* x,
                                                      const neurtran_view* dy, const neurtran_view* dx, void* stream);

// The lists of derivatives are as in C++: an array may be left out, and "parameters" names the vector of those.

NEURTRAN_API neurtran_status neurtran_network_tangent_many(neurtran_network network, const neurtran_view* x,
                                                           size_t x_count, const neurtran_view* dx, size_t dx_count,
                                                           const neurtran_view* dy, size_t dy_count, void* stream);
NEURTRAN_API neurtran_status neurtran_network_adjoint_many(neurtran_network network, const neurtran_view* x,
                                                           size_t x_count, const neurtran_view* dy, size_t dy_count,
                                                           const neurtran_view* dx, size_t dx_count, void* stream);
NEURTRAN_API neurtran_status neurtran_network_hessian_product(neurtran_network network, const neurtran_view* x,
                                                              size_t x_count, const neurtran_view* dy, size_t dy_count,
                                                              const neurtran_view* dx, size_t dx_count,
                                                              const neurtran_view* product, size_t product_count,
                                                              void* stream);

/// The names may be null. With `by_columns`, `matrices` has the elements of the output innermost.
NEURTRAN_API neurtran_status neurtran_network_jacobian(neurtran_network network, const neurtran_view* x, size_t x_count,
                                                       const neurtran_view* matrices, const char* output,
                                                       const char* input, int32_t by_columns, void* stream);

/// Free `created` with `neurtran_linearization_destroy`, before or after the network.
NEURTRAN_API neurtran_status neurtran_network_linearize(neurtran_network network, const neurtran_view* x,
                                                        size_t x_count, const neurtran_view* y, size_t y_count,
                                                        int32_t with_parameters, neurtran_linearization* created,
                                                        void* stream);
NEURTRAN_API neurtran_status neurtran_network_tangent_at(neurtran_network network, neurtran_linearization point,
                                                         const neurtran_view* dx, size_t dx_count,
                                                         const neurtran_view* dy, size_t dy_count, void* stream);
NEURTRAN_API neurtran_status neurtran_network_adjoint_at(neurtran_network network, neurtran_linearization point,
                                                         const neurtran_view* dy, size_t dy_count,
                                                         const neurtran_view* dx, size_t dx_count, void* stream);
NEURTRAN_API neurtran_status neurtran_linearization_copy(neurtran_linearization point, neurtran_linearization* created);
NEURTRAN_API void neurtran_linearization_destroy(neurtran_linearization point);

/// `final_loss` may be null.
NEURTRAN_API neurtran_status neurtran_network_optimize_input(neurtran_network network, const neurtran_view* x,
                                                             const neurtran_view* y, size_t y_count,
                                                             const neurtran_view* fixed, size_t fixed_count,
                                                             const char* loss, const neurtran_description* optimizer,
                                                             int64_t steps, double* final_loss, void* stream);

/// These set the `rank` and `extents` of `sample` to those of one sample, and nothing else. `index` counts from 0.
NEURTRAN_API neurtran_status neurtran_network_input_shape(neurtran_network network, size_t index,
                                                          neurtran_view* sample);
NEURTRAN_API neurtran_status neurtran_network_output_shape(neurtran_network network, size_t index,
                                                           neurtran_view* sample);

/// The same for the whole array that `neurtran_network_predict_many` fills for the inputs `x`.
NEURTRAN_API neurtran_status neurtran_network_output_shape_for(neurtran_network network, const neurtran_view* x,
                                                               size_t x_count, size_t index, neurtran_view* y,
                                                               void* stream);

/// `name` is null past the last one. It lasts until the network is changed or destroyed.
NEURTRAN_API neurtran_status neurtran_network_input_name(neurtran_network network, size_t index, const char** name);
NEURTRAN_API neurtran_status neurtran_network_output_name(neurtran_network network, size_t index, const char** name);

NEURTRAN_API neurtran_status neurtran_network_parameter_count(neurtran_network network, int64_t* count);

/// `name` is null past the last one. It lasts until this thread calls the function again.
NEURTRAN_API neurtran_status neurtran_network_parameter_name(neurtran_network network, size_t index, const char** name);

/// Sets the `rank` and `extents` of `array`, and nothing else.
NEURTRAN_API neurtran_status neurtran_network_parameter_shape(neurtran_network network, const char* name,
                                                              neurtran_view* array);

/// With a null or empty `name`, `values` is the vector of all the parameters.
NEURTRAN_API neurtran_status neurtran_network_get_parameters(neurtran_network network, const neurtran_view* values,
                                                             const char* name, void* stream);
NEURTRAN_API neurtran_status neurtran_network_set_parameters(neurtran_network network, const neurtran_view* values,
                                                             const char* name, void* stream);
NEURTRAN_API neurtran_status neurtran_network_get_gradients(neurtran_network network, const neurtran_view* values,
                                                            const char* name, void* stream);
NEURTRAN_API neurtran_status neurtran_network_set_gradients(neurtran_network network, const neurtran_view* values,
                                                            const char* name, void* stream);

/// `text` lasts until this thread calls either again. The second gives the shapes in Fortran's order.
NEURTRAN_API neurtran_status neurtran_network_summary(neurtran_network network, const char** text);
NEURTRAN_API neurtran_status neurtran_network_summary_in_fortran(neurtran_network network, const char** text);

// Training. Every `options`, `schedule`, `validation`, `callback` and place for a `loss` may be null.

/// `options` are the other members of C++'s `CompileOptions`.
NEURTRAN_API neurtran_status neurtran_network_compile(neurtran_network network, const char* loss,
                                                      const neurtran_description* optimizer,
                                                      const neurtran_description* schedule,
                                                      const neurtran_description* options);

/// Copies of the network share `context`.
NEURTRAN_API neurtran_status neurtran_network_set_loss(neurtran_network network, neurtran_loss_function function,
                                                       void* context);

/// `options` are the members of C++'s `FitOptions` but for `validation` and `callback`. `loss` receives the mean loss
/// of the last epoch, if there was one.
NEURTRAN_API neurtran_status neurtran_network_fit(neurtran_network network, const neurtran_view* x,
                                                  const neurtran_view* y, const neurtran_description* options,
                                                  double* loss, void* stream);
NEURTRAN_API neurtran_status neurtran_network_fit_many(neurtran_network network, const neurtran_data* data,
                                                       const neurtran_data* validation,
                                                       const neurtran_description* options, neurtran_callback callback,
                                                       void* context, double* loss, void* stream);
NEURTRAN_API neurtran_status neurtran_network_train_step(neurtran_network network, const neurtran_view* x,
                                                         const neurtran_view* y, double* loss, void* stream);
NEURTRAN_API neurtran_status neurtran_network_train_step_many(neurtran_network network, const neurtran_data* data,
                                                              const neurtran_view* outputs, size_t output_count,
                                                              double* loss, void* stream);
NEURTRAN_API neurtran_status neurtran_network_compute_gradients(neurtran_network network, const neurtran_data* data,
                                                                double* loss, void* stream);

/// As `neurtran_network_adjoint_many`, and it adds the adjoint of the parameters to what the next call applies.
NEURTRAN_API neurtran_status neurtran_network_accumulate_gradients(neurtran_network network, const neurtran_view* x,
                                                                   size_t x_count, const neurtran_view* dy,
                                                                   size_t dy_count, const neurtran_view* dx,
                                                                   size_t dx_count, void* stream);
NEURTRAN_API neurtran_status neurtran_network_apply_gradients(neurtran_network network, void* stream);

/// The options are "batch_size", "per_element" and "axis". With one of the last two, `scores` has each metric's name
/// once for each element, or for each place along that axis of a sample. What it points to lasts until this thread
/// evaluates again.
NEURTRAN_API neurtran_status neurtran_network_evaluate(neurtran_network network, const neurtran_data* data,
                                                       const neurtran_description* options, neurtran_scores* scores,
                                                       void* stream);
NEURTRAN_API neurtran_status neurtran_network_adapt(neurtran_network network, const neurtran_data* data, void* stream);

/// The one option is "accumulate".
NEURTRAN_API neurtran_status neurtran_network_adapt_with(neurtran_network network, const neurtran_data* data,
                                                         const neurtran_description* options, void* stream);

/// A prediction with dropout and noise, which follow from the seed, the `step` and each sample's number in `columns`. A
/// null `seed` stands for the network's.
NEURTRAN_API neurtran_status neurtran_network_sample(neurtran_network network, const neurtran_view* x, size_t x_count,
                                                     const neurtran_view* y, size_t y_count, int64_t step,
                                                     const neurtran_view* columns, const int64_t* seed, void* stream);

/// For each sample, how far its inputs lie outside the ranges that the network was trained on.
NEURTRAN_API neurtran_status neurtran_network_extrapolation(neurtran_network network, const neurtran_view* x,
                                                            size_t x_count, const neurtran_view* distances,
                                                            void* stream);

/// Writes the predictions for `data->x` as NetCDF, like the variables `data->y`, of which there may be none. `names`
/// may be null, or renames the variables of a single output.
NEURTRAN_API neurtran_status neurtran_network_predict_to_file(neurtran_network network, const neurtran_data* data,
                                                              const char* path, const char* names);

/// A copy of `text` that lasts until the process ends. Equal texts share one. Fortran keeps its lists of files so.
NEURTRAN_API neurtran_status neurtran_keep_text(const char* text, const char** kept);

/// A figure of each epoch. Before the first has ended, any `name` gives none. `values` lasts until the network is
/// changed or destroyed.
NEURTRAN_API neurtran_status neurtran_network_history(neurtran_network network, const char* name, const double** values,
                                                      size_t* count);

/// `name` is null past the last one, and lasts as long.
NEURTRAN_API neurtran_status neurtran_network_history_name(neurtran_network network, size_t index, const char** name);

NEURTRAN_API neurtran_status neurtran_network_steps(neurtran_network network, int64_t* steps);
NEURTRAN_API neurtran_status neurtran_network_epochs(neurtran_network network, int64_t* epochs);
NEURTRAN_API neurtran_status neurtran_network_learning_rate(neurtran_network network, double* rate);
NEURTRAN_API neurtran_status neurtran_network_set_learning_rate(neurtran_network network, double rate);

/// Copies `ranks`, which may be null, and releases it even if the call fails.
NEURTRAN_API neurtran_status neurtran_network_distribute(neurtran_network network, const neurtran_communicator* ranks);

/// The same for ranks that have split a field. Without `ranks`, this process holds all of it.
NEURTRAN_API neurtran_status neurtran_network_decompose(neurtran_network network, const neurtran_communicator* ranks,
                                                        const neurtran_subdomain* own);

/// As `neurtran_pool_forward` and its relatives, for arrays that are split as the network's field is. They and the
/// cells hold this rank's box. All the ranks call the two passes together.
NEURTRAN_API neurtran_status neurtran_network_pool_forward(neurtran_network network, const neurtran_description* layer,
                                                           const neurtran_view* x, const neurtran_view* y,
                                                           const neurtran_cells* cells);
NEURTRAN_API neurtran_status neurtran_network_pool_backward(neurtran_network network, const neurtran_description* layer,
                                                            const neurtran_view* dy, const neurtran_view* dx,
                                                            const neurtran_view* x, const neurtran_cells* cells);
NEURTRAN_API neurtran_status neurtran_network_pool_output_shape(neurtran_network network,
                                                                const neurtran_description* layer,
                                                                const neurtran_view* x, neurtran_view* y);

/// For a host that keeps its own halos. `field` has the extents of the whole.
NEURTRAN_API neurtran_status neurtran_network_reach(neurtran_network network, const int64_t* field, size_t field_count,
                                                    neurtran_reach* found);

/// Fails with `message`. Call it in place of one that the ranks make together, if this rank cannot make that: the
/// others then fail too, and do not wait for ever. With zero for `network` it tells no one.
NEURTRAN_API neurtran_status neurtran_network_refuse(neurtran_network network, const char* message);

/// The same in place of a call such as `predict`, which the ranks make together only if they have split the field.
NEURTRAN_API neurtran_status neurtran_network_refuse_on_field(neurtran_network network, const char* message);

// Each thread keeps the last few poolings that it has used set up, so a call in a time loop repeats no such work.
// The attribute "device" of `layer`, by default "cpu", says where it runs.

/// Sets the `rank` and `extents` of `y` to those of the pooled `x`, whose data and type do not matter.
NEURTRAN_API neurtran_status neurtran_pool_output_shape(const neurtran_description* layer, const neurtran_view* x,
                                                        neurtran_view* y);

/// `indices` and `cells` may be null.
NEURTRAN_API neurtran_status neurtran_pool_forward(const neurtran_description* layer, const neurtran_view* x,
                                                   const neurtran_view* y, const neurtran_view* indices,
                                                   const neurtran_cells* cells, void* stream);

/// A maximum needs `indices` or `x`, and Lp and the root mean square need `x`. Otherwise they may be null.
NEURTRAN_API neurtran_status neurtran_pool_backward(const neurtran_description* layer, const neurtran_view* dy,
                                                    const neurtran_view* dx, const neurtran_view* indices,
                                                    const neurtran_view* x, const neurtran_cells* cells, void* stream);

/// `layer` is the max pooling to undo: `x` has the shape of its output, and `y` that of its input.
NEURTRAN_API neurtran_status neurtran_unpool_forward(const neurtran_description* layer, const neurtran_view* x,
                                                     const neurtran_view* y, const neurtran_view* indices,
                                                     void* stream);
NEURTRAN_API neurtran_status neurtran_unpool_backward(const neurtran_description* layer, const neurtran_view* dy,
                                                      const neurtran_view* dx, const neurtran_view* indices,
                                                      void* stream);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming)

#endif
