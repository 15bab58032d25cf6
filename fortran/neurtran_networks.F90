!> The type `network`: a handle to a network of the core, and the calls on it.
module neurtran_networks
  use, intrinsic :: iso_c_binding, only: c_associated, c_int32_t, c_int64_t, c_loc, c_null_char, c_null_ptr, &
    c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use neurtran_abi, only: c_attribute, c_cells, c_column, c_description, c_view, neurtran_network_adjoint, &
    neurtran_network_adjoint_at, neurtran_network_adjoint_many, neurtran_network_apply_gradients, neurtran_network_copy, &
    neurtran_network_create, neurtran_network_destroy, neurtran_network_epochs, neurtran_network_freeze, &
    neurtran_network_get_gradients, neurtran_network_get_parameters, neurtran_network_input_name, &
    neurtran_network_learning_rate, neurtran_network_load, neurtran_network_output_name, &
    neurtran_network_parameter_count, neurtran_network_parameter_name, neurtran_network_predict, &
    neurtran_network_predict_column, neurtran_network_predict_many, neurtran_network_save_with, neurtran_network_set_cells, &
    neurtran_network_set_gradients, neurtran_network_set_parameters, neurtran_network_steps, neurtran_network_tangent, &
    neurtran_network_tangent_at, neurtran_network_tangent_many, neurtran_network_unfreeze
#ifndef __GFORTRAN__
  use neurtran_abi, only: type_float32, type_float64
#endif
  use neurtran_arrays, only: array_in, call_stream, neurtran_array, is_refused_arrays, is_refused_views, shape_of_input, &
    shape_of_output, views_of
  use neurtran_callbacks, only: fit_callback, loss_procedure
  use neurtran_cells, only: cell_views, cells_to_c, is_refused_cells
  use neurtran_copy_lists, only: arrays_in, neurtran_copies
  use neurtran_coupling, only: add_adjoint, draw_sample, find_extrapolation
  use neurtran_derivatives, only: differentiate, differentiate_at, differentiate_twice, find_input, find_jacobian, &
    find_linearization, neurtran_linearization
  use neurtran_descriptions, only: complain, described, description, is_refused, max_attributes, set_scalar, set_text, &
    to_c
#ifdef __GFORTRAN__
  use neurtran_descriptors, only: find_columns
#endif
  use neurtran_examples, only: examples, gather
  use neurtran_graphs, only: has_layers, layer_graph
  use neurtran_hardware, only: read_device
  use neurtran_layer_options, only: description_of, neurtran_layer, set_axis
  use neurtran_optimizers, only: neurtran_optimizer, neurtran_schedule
  use neurtran_results, only: refuse, report, store_real
  use neurtran_scores, only: evaluate_options, run_evaluate, store_list, store_table
  use neurtran_shapes, only: set_shapes
  use neurtran_subdomains, only: find_reach
  use neurtran_training, only: compile_options, fit_options, read_history, run_adapt, run_compile, run_fit, &
    run_predict_to_file, run_set_learning_rate, run_set_loss, run_step
  use neurtran_views, only: view_of
  use neurtran_parameters, only: exchange, list_names, read_weights, shape_of_parameter, write_summary
  implicit none(type, external)
  private
  public :: network, handle_of

  ! `STEM(fit_)SUFFIX` joins two parts of a name in a way that traditional preprocessors understand too.
#define STEM(text) text

  !> A neural network. `best = net` makes an independent copy; an allocatable `best` must be allocated first.
  !> Copying the bits, as `allocate(source=)` does, makes an alias,
  !> which frees nothing and becomes stale when the original goes.
  !>
  !> Arrays are batches, with the samples last, or single samples without that axis. With `batch_first=.true.`
  !> they are batches with the samples first, as in `x(column, level)`. Without `stat`, a call that
  !> fails stops the program. It leaves the network as it was, but `fit` keeps the updates that it has made.
  type :: network
    private
    integer(c_int64_t) :: handle = 0
    type(c_ptr) :: owner = c_null_ptr  ! The address of the one variable that may free the handle.
  contains
    procedure, private :: init_from_list, init_from_graph
    !> Builds the network from a list of layers or from a `layer_graph`.
    generic :: init => init_from_list, init_from_graph
    procedure :: load, load_weights, save, freeze, unfreeze, destroy
    procedure :: input_names, output_names, input_shape, output_shape, parameter_count, device => device_name
    procedure, private :: predict_r32_r32, predict_r32_r64, predict_r64_r32, predict_r64_r64, predict_array, predict_named
    !> Computes the outputs `y` for the inputs `x`. They are two arrays, two `neurtran_copies`, two `neurtran_array`s or two
    !> lists of those. Any number of threads may call `predict`, `tangent` and `adjoint` at once.
    generic :: predict => predict_r32_r32, predict_r32_r64, predict_r64_r32, predict_r64_r64, predict_array, predict_named
    procedure, private :: tangent_r32_r32, tangent_r32_r64, tangent_r64_r32, tangent_r64_r64, tangent_arrays
    !> Runs the tangent-linear model: `dy` receives the Jacobian at `x` times `dx`. A `point` from `linearize` can replace `x`.
    generic :: tangent => tangent_r32_r32, tangent_r32_r64, tangent_r64_r32, tangent_r64_r64, tangent_arrays
    procedure, private :: adjoint_r32_r32, adjoint_r32_r64, adjoint_r64_r32, adjoint_r64_r64, adjoint_arrays
    !> Runs the adjoint model: `dx` receives the transposed Jacobian at `x` times `dy`. A `point` from `linearize` can replace
    !> `x`.
    generic :: adjoint => adjoint_r32_r32, adjoint_r32_r64, adjoint_r64_r32, adjoint_r64_r64, adjoint_arrays
    procedure, private :: linearize_r32, linearize_r64, linearize_arrays
    !> Runs one forward pass and keeps it in `point`, which can replace `x` in `tangent` and `adjoint` until the weights change.
    !> `y` receives the outputs. Derivatives with respect to the parameters need `with_parameters=.true.`.
    generic :: linearize => linearize_r32, linearize_r64, linearize_arrays
    procedure, private :: tangent_at_r32_r32, tangent_at_r32_r64, tangent_at_r64_r32, tangent_at_r64_r64, tangent_at_arrays
    generic :: tangent => tangent_at_r32_r32, tangent_at_r32_r64, tangent_at_r64_r32, tangent_at_r64_r64, tangent_at_arrays
    procedure, private :: adjoint_at_r32_r32, adjoint_at_r32_r64, adjoint_at_r64_r32, adjoint_at_r64_r64, adjoint_at_arrays
    generic :: adjoint => adjoint_at_r32_r32, adjoint_at_r32_r64, adjoint_at_r64_r32, adjoint_at_r64_r64, adjoint_at_arrays
    procedure, private :: jacobian_r32_r32, jacobian_r32_r64, jacobian_r64_r32, jacobian_r64_r64, jacobian_arrays
    !> Computes the Jacobian of each sample: `matrices(i, j, sample)` is the derivative of element `i` of the output with
    !> respect to element `j` of the input. `output` and `input` choose those by name, and default to the first ones.
    generic :: jacobian => jacobian_r32_r32, jacobian_r32_r64, jacobian_r64_r32, jacobian_r64_r64, jacobian_arrays
    procedure, private :: hessian_r32_r32, hessian_r32_r64, hessian_r64_r32, hessian_r64_r64, hessian_arrays
    !> Multiplies the Hessian of `sum(dy*y)` at `x` by `dx`, where `y` is the network's output. `product` receives the result.
    generic :: hessian_product => hessian_r32_r32, hessian_r32_r64, hessian_r64_r32, hessian_r64_r64, hessian_arrays
    procedure, private :: optimize_r32_r32, optimize_r32_r64, optimize_r64_r32, optimize_r64_r64, optimize_arrays
    !> Updates the input `x` `steps` times to bring the output near `y`, and leaves the network unchanged. `final_loss` receives
    !> the loss after the updates, and `fixed` holds the network's other inputs.
    generic :: optimize_input => optimize_r32_r32, optimize_r32_r64, optimize_r64_r32, optimize_r64_r64, optimize_arrays
    procedure, private :: compile_named, compile_own
    !> Chooses the loss and the optimiser, and resets the optimiser's state. `loss` is a name or a procedure. A checkpoint of a
    !> compiled network loads compiled.
    generic :: compile => compile_named, compile_own
    procedure :: set_loss, apply_gradients, history, steps => step_count, epochs => epoch_count
    procedure :: learning_rate, set_learning_rate
    procedure, private :: fit_r32_r32, fit_r32_r64, fit_r32_i32, fit_r32_i64, fit_r64_r32, fit_r64_r64, fit_r64_i32, &
      fit_r64_i64, fit_arrays
    !> Trains the network on the inputs `x` and the targets `y`, by default for one epoch in shuffled batches of 32. `y` has the
    !> shape of the output, or holds class labels that count from 1.
    generic :: fit => fit_r32_r32, fit_r32_r64, fit_r32_i32, fit_r32_i64, fit_r64_r32, fit_r64_r64, fit_r64_i32, fit_r64_i64, &
      fit_arrays
    procedure, private :: step_r32_r32, step_r32_r64, step_r32_i32, step_r32_i64, step_r64_r32, step_r64_r64, step_r64_i32, &
      step_r64_i64, step_arrays
    !> Makes one update from all of `x` and `y`. `loss` receives the loss before the update.
    generic :: train_step => step_r32_r32, step_r32_r64, step_r32_i32, step_r32_i64, step_r64_r32, step_r64_r64, step_r64_i32, &
      step_r64_i64, step_arrays
    procedure, private :: gradients_r32_r32, gradients_r32_r64, gradients_r32_i32, gradients_r32_i64, gradients_r64_r32, &
      gradients_r64_r64, gradients_r64_i32, gradients_r64_i64, gradients_arrays
    !> Computes the loss and its gradient as `train_step` does, but leaves the update to `apply_gradients`.
    generic :: compute_gradients => gradients_r32_r32, gradients_r32_r64, gradients_r32_i32, gradients_r32_i64, &
      gradients_r64_r32, gradients_r64_r64, gradients_r64_i32, gradients_r64_i64, gradients_arrays
    procedure, private :: evaluate_r32_r32, evaluate_r32_r64, evaluate_r32_i32, evaluate_r32_i64, evaluate_r64_r32, &
      evaluate_r64_r64, evaluate_r64_i32, evaluate_r64_i64, evaluate_arrays
    !> Computes the loss and the metrics for the inputs `x` and the targets `y`. The layers behave as they do in `predict`.
    generic :: evaluate => evaluate_r32_r32, evaluate_r32_r64, evaluate_r32_i32, evaluate_r32_i64, evaluate_r64_r32, &
      evaluate_r64_r64, evaluate_r64_i32, evaluate_r64_i64, evaluate_arrays
    procedure, private :: adapt_r32_r32, adapt_r32_r64, adapt_r64_r32, adapt_r64_r64, adapt_arrays
    !> Fits each `standardize` layer to `x`, and each `destandardize` layer to `y`. With `accumulate`, the data of earlier calls
    !> count too.
    generic :: adapt => adapt_r32_r32, adapt_r32_r64, adapt_r64_r32, adapt_r64_r64, adapt_arrays
    procedure, private :: sample_r32_r32, sample_r32_r64, sample_r64_r32, sample_r64_r64, sample_arrays
    !> Predicts with dropout and noise active. The random numbers depend only on `seed`, `step` and `columns`, which holds each
    !> sample's number in the whole domain.
    generic :: sample => sample_r32_r32, sample_r32_r64, sample_r64_r32, sample_r64_r64, sample_arrays
    procedure, private :: extrapolation_r32_r32, extrapolation_r32_r64, extrapolation_r64_r32, extrapolation_r64_r64, &
      extrapolation_arrays
    !> Measures how far each sample lies outside the ranges that the network was trained on, in widths of those ranges.
    !> `distances` receives 0 for a sample within them.
    generic :: extrapolation => extrapolation_r32_r32, extrapolation_r32_r64, extrapolation_r64_r32, extrapolation_r64_r64, &
      extrapolation_arrays
    procedure, private :: accumulate_r32_r32, accumulate_r32_r64, accumulate_r64_r32, accumulate_r64_r64, accumulate_arrays
    !> Runs `adjoint`, and adds the gradient with respect to the parameters to the sum that `apply_gradients` applies.
    generic :: accumulate_gradients => accumulate_r32_r32, accumulate_r32_r64, accumulate_r64_r32, accumulate_r64_r64, &
      accumulate_arrays
    procedure :: predict_to_file, reach
    procedure, private :: set_cells_l32_r32, set_cells_l32_r64, set_cells_l64_r32, set_cells_l64_r64
    !> Gives the pooling layer named `layer` a copy of a mask and weights. `fill` is the result of a window with no valid cell.
    generic :: set_cells => set_cells_l32_r32, set_cells_l32_r64, set_cells_l64_r32, set_cells_l64_r64
    procedure :: parameter_names, parameter_shape, summary
    procedure, private :: get_parameters_r32, get_parameters_r64, set_parameters_r32, set_parameters_r64
    !> Copies the parameter array `name` into `values`. Without `name`, it copies the vector of all the parameters.
    generic :: get_parameters => get_parameters_r32, get_parameters_r64
    !> Sets the parameter array `name` to `values`, which must be finite. Without `name`, it sets the vector of all the
    !> parameters.
    generic :: set_parameters => set_parameters_r32, set_parameters_r64
    procedure, private :: get_gradients_r32, get_gradients_r64, set_gradients_r32, set_gradients_r64
    !> Copies the last batch's gradient, before any clipping, into `values`. It is the gradient with respect to the parameter
    !> array `name` or, without `name`, to the vector of all the parameters.
    generic :: get_gradients => get_gradients_r32, get_gradients_r64
    !> Replaces the gradient that `apply_gradients` will apply, for the parameter array `name` or, without `name`, for the
    !> vector of all the parameters.
    generic :: set_gradients => set_gradients_r32, set_gradients_r64
    ! Each call that takes lists also takes `neurtran_copies` for all of them.
    procedure, private :: predict_copies, tangent_copies, adjoint_copies, linearize_copies, tangent_at_copies, &
      adjoint_at_copies, jacobian_copies, hessian_copies, optimize_copies, fit_copies, step_copies, gradients_copies, &
      evaluate_copies, adapt_copies, sample_copies, extrapolation_copies, accumulate_copies
    generic :: predict => predict_copies
    generic :: tangent => tangent_copies, tangent_at_copies
    generic :: adjoint => adjoint_copies, adjoint_at_copies
    generic :: linearize => linearize_copies
    generic :: jacobian => jacobian_copies
    generic :: hessian_product => hessian_copies
    generic :: optimize_input => optimize_copies
    generic :: fit => fit_copies
    generic :: train_step => step_copies
    generic :: compute_gradients => gradients_copies
    generic :: evaluate => evaluate_copies
    generic :: adapt => adapt_copies
    generic :: sample => sample_copies
    generic :: extrapolation => extrapolation_copies
    generic :: accumulate_gradients => accumulate_copies
    procedure, private :: assign
    generic :: assignment(=) => assign
    final :: finalize
  end type network

contains

#include "network_life.inc"
#include "network_prediction.inc"
#include "network_queries.inc"

  !> Excludes the weights of the layers with this name from training. "encoder" also matches "encoder.0.weight" and
  !> "encoder/dense".
  recursive subroutine freeze(self, name, stat, errmsg)
    class(network), intent(inout) :: self
    character(*), intent(in) :: name
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(neurtran_network_freeze(self%handle, trim(name)//c_null_char), stat, errmsg)
  end subroutine freeze

  !> Lets the weights of the layers with this name train again. The full name of a constant in an imported model makes that
  !> constant trainable, and resets the optimiser's state.
  recursive subroutine unfreeze(self, name, stat, errmsg)
    class(network), intent(inout) :: self
    character(*), intent(in) :: name
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(neurtran_network_unfreeze(self%handle, trim(name)//c_null_char), stat, errmsg)
  end subroutine unfreeze

#ifndef __GFORTRAN__
  !> From the addresses of its first two elements, which are the same if it has only one. A column whose elements are not
  !> a whole number of elements apart has the size 0.
  pure recursive subroutine describe(column, first, second, count, real_kind)
    type(c_ptr), intent(in) :: first, second
    integer(int64), intent(in) :: count
    integer, intent(in) :: real_kind
    type(c_column), intent(out) :: column
    integer(int64) :: bytes
    integer :: shift

    shift = merge(2, 3, real_kind == real32)
    bytes = merge(transfer(second, bytes) - transfer(first, bytes), shiftl(1_int64, shift), count > 1)
    column%data = first
    column%element_type = merge(type_float32, type_float64, real_kind == real32)
    column%size = merge(count, 0_int64, trailz(bytes) >= shift)
    column%stride = shifta(bytes, shift)
    column%origin = 1
  end subroutine describe
#endif

  recursive subroutine hand_over_cells(self, layer, views, fill, stat, errmsg)
    class(network), intent(inout) :: self
    character(*), intent(in) :: layer
    type(cell_views), intent(in), target :: views
    class(*), intent(in), optional :: fill
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(description) :: options
    type(c_cells) :: cells

    if (is_refused_cells(views, stat, errmsg)) return
    cells = cells_to_c(views, fill, options)
    if (is_refused(options, "set_cells", stat, errmsg)) return
    call report(neurtran_network_set_cells(self%handle, trim(layer)//c_null_char, cells, c_null_ptr), stat, errmsg)
  end subroutine hand_over_cells

  ! Data arrays need typed procedures, since Fortran gives no address of a `class(*)` array.
#define SUFFIX r32_r32
#define X_SUFFIX r32
#define X_TYPE real(real32)
#define Y_TYPE real(real32)
#include "network_calls.inc"

#define SUFFIX r32_r64
#define X_TYPE real(real32)
#define Y_TYPE real(real64)
#include "network_calls.inc"

#define SUFFIX r64_r32
#define X_TYPE real(real64)
#define Y_TYPE real(real32)
#include "network_calls.inc"

#define SUFFIX r64_r64
#define X_SUFFIX r64
#define X_TYPE real(real64)
#define Y_TYPE real(real64)
#include "network_calls.inc"

#include "training_settings.inc"
#include "list_kinds.inc"
#include "training_kinds.inc"
#include "coupling_kinds.inc"

#define MASK logical(int32), optional
#define HAS_MASK present(mask)

#define SUFFIX l32_r32
#define WEIGHTS real(real32)
#define HAS_WEIGHTS .true.
#include "cells_call.inc"

#define SUFFIX l32_r64
#define WEIGHTS real(real64), optional
#define HAS_WEIGHTS present(weights)
#include "cells_call.inc"

#undef MASK
#undef HAS_MASK
#define MASK logical(int64)
#define HAS_MASK .true.

#define SUFFIX l64_r32
#define WEIGHTS real(real32)
#define HAS_WEIGHTS .true.
#include "cells_call.inc"

#define SUFFIX l64_r64
#define WEIGHTS real(real64), optional
#define HAS_WEIGHTS present(weights)
#include "cells_call.inc"
#undef MASK
#undef HAS_MASK

#include "parameter_calls.inc"

end module neurtran_networks
