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

  !> A list of `layers` starts with `input`. `dtype` is "float32" (the default) or "float64", or the kind `real32` or `real64`.
  !> `seed` fixes the initial weights and the shuffling; without one, each further network differs, and every run gives the same
  !> ones. `device` is "cpu" (the default), "cuda", "opencl" or a name that `neurtran_devices` lists. `tf32` lets CUDA round the
  !> factors of float32 products to 10 bits, and `bfloat16` to 7. With `subdomains`, a cell's result depends only on the cells
  !> in its receptive field, bit for bit, whatever the array around it.
  recursive subroutine init_from_list(self, layers, seed, dtype, device, tf32, stat, errmsg, bfloat16, subdomains)
    class(network), intent(inout) :: self
    type(neurtran_layer), intent(in) :: layers(:)
    class(*), intent(in), optional :: seed, dtype, tf32, bfloat16, subdomains
    character(*), intent(in), optional :: device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(description), target :: options
    type(description), allocatable, target :: descriptions(:)
    type(c_attribute), allocatable, target :: attributes(:, :)
    type(c_description), allocatable :: c_layers(:)
    character(24) :: title
    integer(c_int64_t) :: created
    integer(c_int32_t) :: status
    integer :: i

    options = network_options(seed, dtype, device, tf32, bfloat16, subdomains)
    if (is_refused(options, "init", stat, errmsg)) return
    allocate (descriptions(size(layers)), attributes(max_attributes, 0:size(layers)), c_layers(size(layers)))
    do i = 1, size(layers)
      descriptions(i) = description_of(layers(i))
      write (title, "(a, i0)") "layer ", i
      if (is_refused(descriptions(i), trim(title), stat, errmsg)) return
      c_layers(i) = to_c(descriptions(i), attributes(:, i))
    end do
    status = neurtran_network_create(c_layers, size(layers, kind=c_size_t), to_c(options, attributes(:, 0)), created)
    if (status == 0) call adopt(self, created)
    call report(status, stat, errmsg)
  end subroutine init_from_list

  recursive subroutine init_from_graph(self, graph, seed, dtype, device, tf32, stat, errmsg, bfloat16, subdomains)
    class(network), intent(inout) :: self
    type(layer_graph), intent(in) :: graph
    class(*), intent(in), optional :: seed, dtype, tf32, bfloat16, subdomains
    character(*), intent(in), optional :: device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(neurtran_layer), allocatable :: layers(:)

    if (.not. has_layers(graph, layers, stat, errmsg)) return
    call init_from_list(self, layers, seed, dtype, device, tf32, stat, errmsg, bfloat16, subdomains)
  end subroutine init_from_graph

  !> Reads a checkpoint, or a model from PyTorch, ONNX or Keras. The options are as for `init`, but `dtype` and `seed` are by
  !> default the file's. `sample_axis` is the axis of an ONNX model's first input that counts the samples. `input_shapes` gives
  !> a model that declares none, such as TorchScript, the whole shape of its input, as in `[40, -1]`, or a list of
  !> `neurtran_shape` for several; -1 is a free extent.
  !> `random_inputs` makes each draw of random numbers in a PyTorch model a further input.
  recursive subroutine load(self, path, seed, dtype, device, tf32, stat, errmsg, sample_axis, input_shapes, random_inputs, &
                            bfloat16, subdomains)
    class(network), intent(inout) :: self
    character(*), intent(in) :: path
    class(*), intent(in), optional :: seed, dtype, tf32, bfloat16, subdomains, sample_axis, input_shapes(..), random_inputs
    character(*), intent(in), optional :: device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(description), target :: options
    type(c_attribute), target :: attributes(max_attributes)
    integer(c_int64_t) :: created
    integer(c_int32_t) :: status

    options = network_options(seed, dtype, device, tf32, bfloat16, subdomains)
    call set_axis(options, "sample_axis", sample_axis, "sample_axis")
    call set_shapes(options, "input_shapes", input_shapes)
    call set_scalar(options, "random_inputs", random_inputs)
    if (is_refused(options, "load", stat, errmsg)) return
    status = neurtran_network_load(trim(path)//c_null_char, to_c(options, attributes), created)
    if (status == 0) call adopt(self, created)
    call report(status, stat, errmsg)
  end subroutine load

  !> Loads the weights from a PyTorch state dictionary, or from a safetensors, .npz, NetCDF, HDF5 or Keras file. `names` maps
  !> the network's names to the file's, as in "fc*.weight=w* fc*.bias=b*". `transposed` says whether the file's matrices are
  !> transposed relative to `parameter_shape`. `ignore` names the arrays that may be missing from the file or the network.
  recursive subroutine load_weights(self, path, stat, errmsg, names, transposed, ignore)
    class(network), intent(inout) :: self
    character(*), intent(in) :: path
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(*), intent(in), optional :: names, ignore
    class(*), intent(in), optional :: transposed

    call read_weights(self%handle, path, names, transposed, ignore, stat, errmsg)
  end subroutine load_weights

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

  !> Finds the halo that the network needs on a field of the extents `field`, for a host that exchanges its own halos. Along
  !> each axis, a subdomain needs `halo` cells on each side, and its boundaries must lie at multiples of `multiple`.
  recursive subroutine reach(self, field, halo, multiple, stat, errmsg)
    class(network), intent(in) :: self
    class(*), intent(in) :: field(:)
    class(*), intent(inout) :: halo(:)
    class(*), intent(inout), optional :: multiple(:), stat
    character(*), intent(inout), optional :: errmsg

    call find_reach(self%handle, field, halo, multiple, stat, errmsg)
  end subroutine reach

  !> Outputs that are not wanted may be left out.
  recursive subroutine predict_named(self, x, y, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    type(neurtran_array), intent(in), target :: x(:), y(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(c_view) :: views(size(x) + size(y))
    integer(int32), allocatable, target :: truths(:)
    type(call_stream) :: stream

    stream%network = self%handle
    if (is_refused_arrays(x, stream, stat, errmsg)) return
    if (is_refused_arrays(y, stream, stat, errmsg)) return
    call views_of(x, views(:size(x)), truths)
    call views_of(y, views(size(x) + 1:))
    if (is_refused_views(views, batch_first, stat, errmsg, self%handle)) return
    call report(neurtran_network_predict_many(self%handle, views(:size(x)), size(x, kind=c_size_t), views(size(x) + 1:), &
                                              size(y, kind=c_size_t), stream%handle), stat, errmsg)
  end subroutine predict_named

  recursive subroutine predict_array(self, x, y, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    type(neurtran_array), intent(in) :: x, y
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call predict_named(self, [x], [y], stat, errmsg, batch_first)
  end subroutine predict_array

  recursive subroutine predict_copies(self, x, y, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    type(neurtran_copies), intent(in), target :: x
    type(neurtran_copies), intent(inout), target :: y
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call predict_named(self, arrays_in(x), arrays_in(y), stat, errmsg, batch_first)
  end subroutine predict_copies

  !> Predicts for the datasets `x`, a part at a time, and writes a NetCDF file on their grid. The new variables take their
  !> dimensions, coordinates, attributes and names from the datasets `like`; `names` renames them.
  recursive subroutine predict_to_file(self, x, path, like, names, stat, errmsg)
    class(network), intent(in) :: self
    type(neurtran_array), intent(in) :: x(..)
    character(*), intent(in) :: path
    type(neurtran_array), intent(in), optional :: like(..)
    character(*), intent(in), optional :: names
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(examples), target :: given

    call gather(given, x=x, y=like)
    call run_predict_to_file(self%handle, given, path, names, stat, errmsg)
  end subroutine predict_to_file

  !> Writes a checkpoint or, depending on the extension, an ONNX file (".onnx") or source code (".f90" or ".c"), atomically. For
  !> source code, `input_shapes` fixes the free extents. It has the form that `load` takes, with -1 for the batch axis.
  recursive subroutine save(self, path, stat, errmsg, input_shapes)
    class(network), intent(in) :: self
    character(*), intent(in) :: path
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: input_shapes(..)
    type(description), target :: options
    type(c_attribute), target :: attributes(max_attributes)

    options = described("options")
    call set_shapes(options, "input_shapes", input_shapes)
    if (is_refused(options, "save", stat, errmsg)) return
    call report(neurtran_network_save_with(self%handle, trim(path)//c_null_char, to_c(options, attributes)), stat, errmsg)
  end subroutine save

  !> Frees the network now, as leaving its scope would. It may be called twice.
  recursive subroutine destroy(self)
    class(network), intent(inout) :: self

    call adopt(self, 0_c_int64_t)
  end subroutine destroy

  !> Returns the names of the inputs, in the order in which arrays are matched by position.
  recursive function input_names(self, stat, errmsg) result(names)
    class(network), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: names(:)

    call list_names(neurtran_network_input_name, self%handle, names, stat, errmsg)
  end function input_names

  !> Returns the names of the outputs, in the order in which arrays are matched by position.
  recursive function output_names(self, stat, errmsg) result(names)
    class(network), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: names(:)

    call list_names(neurtran_network_output_name, self%handle, names, stat, errmsg)
  end function output_names

  !> Returns the shape of one sample of the input `name`, by default the first. A free extent is -1.
  recursive function input_shape(self, name, stat, errmsg) result(extents)
    class(network), intent(in) :: self
    character(*), intent(in), optional :: name
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, allocatable :: extents(:)

    call shape_of_input(self%handle, name, extents, stat, errmsg)
  end function input_shape

  !> Returns the shape of one sample of the output `name`, by default the first. Given the shape `for_shape` of the only input
  !> array, or the inputs `for_inputs` or `for_copies`, it returns the shape of the array that `predict` fills for them.
  recursive function output_shape(self, name, for_shape, for_inputs, batch_first, stat, errmsg, for_copies) result(extents)
    class(network), intent(in) :: self
    character(*), intent(in), optional :: name
    class(*), intent(in), optional :: for_shape(..), batch_first
    type(neurtran_array), intent(in), optional, target :: for_inputs(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(neurtran_copies), intent(in), optional, target :: for_copies
    integer, allocatable :: extents(:)

    if (.not. present(for_copies)) then
      call shape_of_output(self%handle, name, for_shape, for_inputs, batch_first, extents, stat, errmsg)
    else if (present(for_shape) .or. present(for_inputs)) then
      allocate (extents(0))
      call refuse("output_shape: for_copies cannot be given with for_shape or for_inputs", stat, errmsg)
    else
      call shape_of_output(self%handle, name, for_shape, arrays_in(for_copies), batch_first, extents, stat, errmsg)
    end if
  end function output_shape

  !> Returns the length of the vector of all the parameters.
  recursive function parameter_count(self, stat, errmsg) result(count)
    class(network), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(int64) :: count

    count = 0
    call report(neurtran_network_parameter_count(self%handle, count), stat, errmsg)
  end function parameter_count

  !> Returns the name of the network's device, such as "cpu" or "cuda:0".
  recursive function device_name(self, stat, errmsg) result(name)
    class(network), intent(in) :: self
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: name

    call read_device(self%handle, name, stat, errmsg)
  end function device_name

  impure elemental subroutine assign(self, other)
    class(network), intent(inout) :: self
    type(network), intent(in) :: other

    call adopt(self, copy_of(other%handle))
  end subroutine assign

  recursive integer(c_int64_t) function copy_of(handle)
    integer(c_int64_t), intent(in) :: handle

    copy_of = 0
    if (handle /= 0) call report(neurtran_network_copy(handle, copy_of))
  end function copy_of

  impure elemental subroutine finalize(self)
    type(network), intent(inout) :: self

    call adopt(self, 0_c_int64_t)
  end subroutine finalize

  !> For the module `neurtran_mpi`.
  recursive integer(c_int64_t) function handle_of(self)
    class(network), intent(in) :: self

    handle_of = self%handle
  end function handle_of

  !> Makes `self` the owner of `handle`, and frees what it owned before.
  recursive subroutine adopt(self, handle)
    type(network), intent(inout), target :: self
    integer(c_int64_t), intent(in) :: handle

    if (c_associated(self%owner, c_loc(self%handle))) call neurtran_network_destroy(self%handle)
    self%handle = handle
    self%owner = c_loc(self%handle)
  end subroutine adopt

  recursive function network_options(seed, dtype, device, tf32, bfloat16, subdomains) result(options)
    class(*), intent(in), optional :: seed, dtype, tf32, bfloat16, subdomains
    character(*), intent(in), optional :: device
    type(description) :: options

    options = described("options")
    call set_scalar(options, "seed", seed)
    call set_text(options, "device", device)
    call set_scalar(options, "tf32", tf32)
    call set_scalar(options, "bfloat16", bfloat16)
    call set_scalar(options, "subdomains", subdomains)
    if (.not. present(dtype)) return
    select type (dtype)
    type is (integer(int32))
      call set_kind(int(dtype, int64))
    type is (integer(int64))
      call set_kind(dtype)
    class default
      call set_scalar(options, "dtype", dtype)
    end select

  contains

    recursive subroutine set_kind(real_kind)
      integer(int64), intent(in) :: real_kind

      if (all(real_kind /= [real32, real64])) call complain(options, "as a kind, dtype must be real32 or real64")
      call set_text(options, "dtype", merge("float32", "float64", real_kind == real32))
    end subroutine set_kind

  end function network_options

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
