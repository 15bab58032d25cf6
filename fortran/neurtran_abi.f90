! Generated from include/neurtran/neurtran.h by ./run generate. Do not edit.
!> The structs and functions of neurtran.h that the other modules use.
module neurtran_abi
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_funptr, c_int32_t, c_int64_t, c_null_ptr, c_ptr, c_size_t
  implicit none(type, external)
  public

  integer, parameter :: max_rank = 8
  integer(c_int32_t), parameter :: type_float32 = 1, type_float64 = 2, type_int32 = 3, type_int64 = 4, type_uint8 = 5, type_int8 &
      = 6, type_float16 = 7, type_bfloat16 = 8, in_host = 0, in_cuda = 1, in_opencl = 2
  character(8), parameter :: type_names(8) = [character(8) :: "float32", "float64", "int32", "int64", "uint8", "int8", &
      "float16", "bfloat16"]

  type, bind(c) :: c_view
    type(c_ptr) :: data = c_null_ptr
    integer(c_int32_t) :: element_type = type_float32
    integer(c_int32_t) :: rank = 0
    integer(c_int64_t) :: extents(max_rank) = 0
    integer(c_int64_t) :: strides(max_rank) = 0
    integer(c_int64_t) :: origin = 1
    integer(c_int32_t) :: device = 0
    type(c_ptr) :: name = c_null_ptr
    integer(c_int32_t) :: samples_last = 0
  end type c_view

  type, bind(c) :: c_column
    type(c_ptr) :: data
    integer(c_int32_t) :: element_type
    integer(c_int64_t) :: size
    integer(c_int64_t) :: stride
    integer(c_int64_t) :: origin
  end type c_column

  type, bind(c) :: c_attribute
    type(c_ptr) :: name = c_null_ptr
    type(c_ptr) :: text = c_null_ptr
    type(c_ptr) :: numbers = c_null_ptr
    integer(c_size_t) :: count = 0
  end type c_attribute

  type, bind(c) :: c_description
    type(c_ptr) :: name = c_null_ptr
    type(c_ptr) :: attributes = c_null_ptr
    integer(c_size_t) :: count = 0
  end type c_description

  type, bind(c) :: c_cells
    type(c_ptr) :: mask = c_null_ptr
    type(c_ptr) :: weights = c_null_ptr
    real(c_double) :: fill = 0
  end type c_cells

  type, bind(c) :: c_samples
    type(c_ptr) :: array = c_null_ptr
    type(c_ptr) :: path = c_null_ptr
    type(c_ptr) :: variable = c_null_ptr
    type(c_ptr) :: options = c_null_ptr
  end type c_samples

  type, bind(c) :: c_list
    type(c_ptr) :: entries = c_null_ptr
    integer(c_size_t) :: count = 0
  end type c_list

  type, bind(c) :: c_data
    type(c_list) :: x
    type(c_list) :: y
    type(c_list) :: weights
    type(c_list) :: mask
  end type c_data

  type, bind(c) :: c_loss_batch
    integer(c_int64_t) :: samples = 0
    integer(c_int64_t) :: output_size = 0
    integer(c_int64_t) :: target_size = 0
    type(c_ptr) :: outputs = c_null_ptr
    type(c_ptr) :: targets = c_null_ptr
    type(c_ptr) :: losses = c_null_ptr
    type(c_ptr) :: gradient = c_null_ptr
  end type c_loss_batch

  type, bind(c) :: c_progress
    integer(c_int64_t) :: epoch = 0
    integer(c_int64_t) :: steps = 0
    integer(c_int32_t) :: is_epoch_over = 0
    integer(c_int32_t) :: has_validation_loss = 0
    real(c_double) :: loss = 0
    real(c_double) :: validation_loss = 0
    real(c_double) :: learning_rate = 0
  end type c_progress

  type, bind(c) :: c_scores
    type(c_ptr) :: names = c_null_ptr
    type(c_ptr) :: values = c_null_ptr
    integer(c_size_t) :: count = 0
  end type c_scores

  type, bind(c) :: c_subdomain
    integer(c_size_t) :: axes = 0
    integer(c_int64_t) :: field(3) = 0
    integer(c_int64_t) :: begin(3) = 0
    integer(c_int64_t) :: end(3) = 0
    integer(c_int32_t) :: periodic(3) = 0
  end type c_subdomain

  type, bind(c) :: c_reach
    integer(c_int64_t) :: halo(3) = 0
    integer(c_int64_t) :: multiple(3) = 0
  end type c_reach

  type, bind(c) :: c_device
    type(c_ptr) :: name = c_null_ptr
    type(c_ptr) :: model = c_null_ptr
    integer(c_int32_t) :: is_gpu = 0
    integer(c_int32_t) :: has_float64 = 0
    integer(c_int64_t) :: memory_bytes = 0
  end type c_device

  interface
    type(c_ptr) function neurtran_last_error() bind(c)
      import :: c_ptr
      implicit none(type, external)
    end function neurtran_last_error

    type(c_ptr) function neurtran_last_error_in_fortran() bind(c)
      import :: c_ptr
      implicit none(type, external)
    end function neurtran_last_error_in_fortran

    integer(c_int32_t) function neurtran_opencl_device(queue, name, size) bind(c)
      import :: c_char, c_int32_t, c_ptr, c_size_t
      implicit none(type, external)
      type(c_ptr), value :: queue
      character(kind=c_char), intent(inout) :: name(*)
      integer(c_size_t), value :: size
    end function neurtran_opencl_device

    integer(c_int32_t) function neurtran_network_device(network, name, size) bind(c)
      import :: c_char, c_int32_t, c_int64_t, c_size_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(inout) :: name(*)
      integer(c_size_t), value :: size
    end function neurtran_network_device

    integer(c_int32_t) function neurtran_copy(from, to) bind(c)
      import :: c_int32_t, c_view
      implicit none(type, external)
      type(c_view), intent(in), optional :: from
      type(c_view), intent(in), optional :: to
    end function neurtran_copy

    integer(c_int32_t) function neurtran_network_create(layers, count, options, created) bind(c)
      import :: c_description, c_int32_t, c_int64_t, c_size_t
      implicit none(type, external)
      type(c_description), intent(in) :: layers(*)
      integer(c_size_t), value :: count
      type(c_description), intent(in), optional :: options
      integer(c_int64_t), intent(inout) :: created
    end function neurtran_network_create

    integer(c_int32_t) function neurtran_network_load(path, options, created) bind(c)
      import :: c_char, c_description, c_int32_t, c_int64_t
      implicit none(type, external)
      character(kind=c_char), intent(in) :: path(*)
      type(c_description), intent(in), optional :: options
      integer(c_int64_t), intent(inout) :: created
    end function neurtran_network_load

    integer(c_int32_t) function neurtran_network_copy(network, created) bind(c)
      import :: c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_int64_t), intent(inout) :: created
    end function neurtran_network_copy

    subroutine neurtran_network_destroy(network) bind(c)
      import :: c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
    end subroutine neurtran_network_destroy

    integer(c_int32_t) function neurtran_network_save_with(network, path, options) bind(c)
      import :: c_char, c_description, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(in) :: path(*)
      type(c_description), intent(in), optional :: options
    end function neurtran_network_save_with

    integer(c_int32_t) function neurtran_network_load_weights_with(network, path, options) bind(c)
      import :: c_char, c_description, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(in) :: path(*)
      type(c_description), intent(in), optional :: options
    end function neurtran_network_load_weights_with

    integer(c_int32_t) function neurtran_network_freeze(network, name) bind(c)
      import :: c_char, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(in) :: name(*)
    end function neurtran_network_freeze

    integer(c_int32_t) function neurtran_network_unfreeze(network, name) bind(c)
      import :: c_char, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(in) :: name(*)
    end function neurtran_network_unfreeze

    integer(c_int32_t) function neurtran_network_set_cells(network, layer, cells, stream) bind(c)
      import :: c_cells, c_char, c_int32_t, c_int64_t, c_ptr
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(in) :: layer(*)
      type(c_cells), intent(in), optional :: cells
      type(c_ptr), value :: stream
    end function neurtran_network_set_cells

    integer(c_int32_t) function neurtran_network_predict(network, x, y, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in), optional :: x
      type(c_view), intent(in), optional :: y
      type(c_ptr), value :: stream
    end function neurtran_network_predict

    integer(c_int32_t) function neurtran_network_predict_column(network, x, y) bind(c)
      import :: c_column, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_column), intent(in), optional :: x
      type(c_column), intent(in), optional :: y
    end function neurtran_network_predict_column

    integer(c_int32_t) function neurtran_network_predict_many(network, x, x_count, y, y_count, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x(*)
      integer(c_size_t), value :: x_count
      type(c_view), intent(in) :: y(*)
      integer(c_size_t), value :: y_count
      type(c_ptr), value :: stream
    end function neurtran_network_predict_many

    integer(c_int32_t) function neurtran_network_tangent(network, x, dx, dy, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in), optional :: x
      type(c_view), intent(in), optional :: dx
      type(c_view), intent(in), optional :: dy
      type(c_ptr), value :: stream
    end function neurtran_network_tangent

    integer(c_int32_t) function neurtran_network_adjoint(network, x, dy, dx, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in), optional :: x
      type(c_view), intent(in), optional :: dy
      type(c_view), intent(in), optional :: dx
      type(c_ptr), value :: stream
    end function neurtran_network_adjoint

    integer(c_int32_t) function neurtran_network_tangent_many(network, x, x_count, dx, dx_count, dy, dy_count, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x(*)
      integer(c_size_t), value :: x_count
      type(c_view), intent(in) :: dx(*)
      integer(c_size_t), value :: dx_count
      type(c_view), intent(in) :: dy(*)
      integer(c_size_t), value :: dy_count
      type(c_ptr), value :: stream
    end function neurtran_network_tangent_many

    integer(c_int32_t) function neurtran_network_adjoint_many(network, x, x_count, dy, dy_count, dx, dx_count, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x(*)
      integer(c_size_t), value :: x_count
      type(c_view), intent(in) :: dy(*)
      integer(c_size_t), value :: dy_count
      type(c_view), intent(in) :: dx(*)
      integer(c_size_t), value :: dx_count
      type(c_ptr), value :: stream
    end function neurtran_network_adjoint_many

    integer(c_int32_t) function neurtran_network_hessian_product(network, x, x_count, dy, dy_count, dx, dx_count, product, &
        product_count, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x(*)
      integer(c_size_t), value :: x_count
      type(c_view), intent(in) :: dy(*)
      integer(c_size_t), value :: dy_count
      type(c_view), intent(in) :: dx(*)
      integer(c_size_t), value :: dx_count
      type(c_view), intent(in) :: product(*)
      integer(c_size_t), value :: product_count
      type(c_ptr), value :: stream
    end function neurtran_network_hessian_product

    integer(c_int32_t) function neurtran_network_jacobian(network, x, x_count, matrices, output, input, by_columns, stream) &
        bind(c)
      import :: c_char, c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x(*)
      integer(c_size_t), value :: x_count
      type(c_view), intent(in), optional :: matrices
      character(kind=c_char), intent(in) :: output(*)
      character(kind=c_char), intent(in) :: input(*)
      integer(c_int32_t), value :: by_columns
      type(c_ptr), value :: stream
    end function neurtran_network_jacobian

    integer(c_int32_t) function neurtran_network_linearize(network, x, x_count, y, y_count, with_parameters, created, stream) &
        bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x(*)
      integer(c_size_t), value :: x_count
      type(c_view), intent(in) :: y(*)
      integer(c_size_t), value :: y_count
      integer(c_int32_t), value :: with_parameters
      integer(c_int64_t), intent(inout) :: created
      type(c_ptr), value :: stream
    end function neurtran_network_linearize

    integer(c_int32_t) function neurtran_network_tangent_at(network, point, dx, dx_count, dy, dy_count, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_int64_t), value :: point
      type(c_view), intent(in) :: dx(*)
      integer(c_size_t), value :: dx_count
      type(c_view), intent(in) :: dy(*)
      integer(c_size_t), value :: dy_count
      type(c_ptr), value :: stream
    end function neurtran_network_tangent_at

    integer(c_int32_t) function neurtran_network_adjoint_at(network, point, dy, dy_count, dx, dx_count, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_int64_t), value :: point
      type(c_view), intent(in) :: dy(*)
      integer(c_size_t), value :: dy_count
      type(c_view), intent(in) :: dx(*)
      integer(c_size_t), value :: dx_count
      type(c_ptr), value :: stream
    end function neurtran_network_adjoint_at

    integer(c_int32_t) function neurtran_linearization_copy(point, created) bind(c)
      import :: c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: point
      integer(c_int64_t), intent(inout) :: created
    end function neurtran_linearization_copy

    subroutine neurtran_linearization_destroy(point) bind(c)
      import :: c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: point
    end subroutine neurtran_linearization_destroy

    integer(c_int32_t) function neurtran_network_optimize_input(network, x, y, y_count, fixed, fixed_count, loss, optimizer, &
        steps, final_loss, stream) bind(c)
      import :: c_char, c_description, c_double, c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in), optional :: x
      type(c_view), intent(in) :: y(*)
      integer(c_size_t), value :: y_count
      type(c_view), intent(in) :: fixed(*)
      integer(c_size_t), value :: fixed_count
      character(kind=c_char), intent(in) :: loss(*)
      type(c_description), intent(in), optional :: optimizer
      integer(c_int64_t), value :: steps
      real(c_double), intent(inout) :: final_loss
      type(c_ptr), value :: stream
    end function neurtran_network_optimize_input

    integer(c_int32_t) function neurtran_network_input_shape(network, index, sample) bind(c)
      import :: c_int32_t, c_int64_t, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_size_t), value :: index
      type(c_view), intent(inout) :: sample
    end function neurtran_network_input_shape

    integer(c_int32_t) function neurtran_network_output_shape(network, index, sample) bind(c)
      import :: c_int32_t, c_int64_t, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_size_t), value :: index
      type(c_view), intent(inout) :: sample
    end function neurtran_network_output_shape

    integer(c_int32_t) function neurtran_network_output_shape_for(network, x, x_count, index, y, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x(*)
      integer(c_size_t), value :: x_count
      integer(c_size_t), value :: index
      type(c_view), intent(inout) :: y
      type(c_ptr), value :: stream
    end function neurtran_network_output_shape_for

    integer(c_int32_t) function neurtran_network_input_name(network, index, name) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_size_t), value :: index
      type(c_ptr), intent(inout) :: name
    end function neurtran_network_input_name

    integer(c_int32_t) function neurtran_network_output_name(network, index, name) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_size_t), value :: index
      type(c_ptr), intent(inout) :: name
    end function neurtran_network_output_name

    integer(c_int32_t) function neurtran_network_parameter_count(network, count) bind(c)
      import :: c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_int64_t), intent(inout) :: count
    end function neurtran_network_parameter_count

    integer(c_int32_t) function neurtran_network_parameter_name(network, index, name) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_size_t), value :: index
      type(c_ptr), intent(inout) :: name
    end function neurtran_network_parameter_name

    integer(c_int32_t) function neurtran_network_parameter_shape(network, name, array) bind(c)
      import :: c_char, c_int32_t, c_int64_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(in) :: name(*)
      type(c_view), intent(inout) :: array
    end function neurtran_network_parameter_shape

    integer(c_int32_t) function neurtran_network_get_parameters(network, values, name, stream) bind(c)
      import :: c_char, c_int32_t, c_int64_t, c_ptr, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in), optional :: values
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), value :: stream
    end function neurtran_network_get_parameters

    integer(c_int32_t) function neurtran_network_set_parameters(network, values, name, stream) bind(c)
      import :: c_char, c_int32_t, c_int64_t, c_ptr, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in), optional :: values
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), value :: stream
    end function neurtran_network_set_parameters

    integer(c_int32_t) function neurtran_network_get_gradients(network, values, name, stream) bind(c)
      import :: c_char, c_int32_t, c_int64_t, c_ptr, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in), optional :: values
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), value :: stream
    end function neurtran_network_get_gradients

    integer(c_int32_t) function neurtran_network_set_gradients(network, values, name, stream) bind(c)
      import :: c_char, c_int32_t, c_int64_t, c_ptr, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in), optional :: values
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), value :: stream
    end function neurtran_network_set_gradients

    integer(c_int32_t) function neurtran_network_summary_in_fortran(network, text) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_ptr), intent(inout) :: text
    end function neurtran_network_summary_in_fortran

    integer(c_int32_t) function neurtran_network_compile(network, loss, optimizer, schedule, options) bind(c)
      import :: c_char, c_description, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(in) :: loss(*)
      type(c_description), intent(in), optional :: optimizer
      type(c_description), intent(in), optional :: schedule
      type(c_description), intent(in), optional :: options
    end function neurtran_network_compile

    integer(c_int32_t) function neurtran_network_set_loss(network, function, context) bind(c)
      import :: c_funptr, c_int32_t, c_int64_t, c_ptr
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_funptr), value :: function
      type(c_ptr), value :: context
    end function neurtran_network_set_loss

    integer(c_int32_t) function neurtran_network_fit_many(network, data, validation, options, callback, context, loss, stream) &
        bind(c)
      import :: c_data, c_description, c_double, c_funptr, c_int32_t, c_int64_t, c_ptr
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_data), intent(in), optional :: data
      type(c_data), intent(in), optional :: validation
      type(c_description), intent(in), optional :: options
      type(c_funptr), value :: callback
      type(c_ptr), value :: context
      real(c_double), intent(inout) :: loss
      type(c_ptr), value :: stream
    end function neurtran_network_fit_many

    integer(c_int32_t) function neurtran_network_train_step_many(network, data, outputs, output_count, loss, stream) bind(c)
      import :: c_data, c_double, c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_data), intent(in), optional :: data
      type(c_view), intent(in) :: outputs(*)
      integer(c_size_t), value :: output_count
      real(c_double), intent(inout) :: loss
      type(c_ptr), value :: stream
    end function neurtran_network_train_step_many

    integer(c_int32_t) function neurtran_network_compute_gradients(network, data, loss, stream) bind(c)
      import :: c_data, c_double, c_int32_t, c_int64_t, c_ptr
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_data), intent(in), optional :: data
      real(c_double), intent(inout) :: loss
      type(c_ptr), value :: stream
    end function neurtran_network_compute_gradients

    integer(c_int32_t) function neurtran_network_accumulate_gradients(network, x, x_count, dy, dy_count, dx, dx_count, stream) &
        bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x(*)
      integer(c_size_t), value :: x_count
      type(c_view), intent(in) :: dy(*)
      integer(c_size_t), value :: dy_count
      type(c_view), intent(in) :: dx(*)
      integer(c_size_t), value :: dx_count
      type(c_ptr), value :: stream
    end function neurtran_network_accumulate_gradients

    integer(c_int32_t) function neurtran_network_apply_gradients(network, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_ptr), value :: stream
    end function neurtran_network_apply_gradients

    integer(c_int32_t) function neurtran_network_evaluate(network, data, options, scores, stream) bind(c)
      import :: c_data, c_description, c_int32_t, c_int64_t, c_ptr, c_scores
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_data), intent(in), optional :: data
      type(c_description), intent(in), optional :: options
      type(c_scores), intent(inout) :: scores
      type(c_ptr), value :: stream
    end function neurtran_network_evaluate

    integer(c_int32_t) function neurtran_network_adapt_with(network, data, options, stream) bind(c)
      import :: c_data, c_description, c_int32_t, c_int64_t, c_ptr
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_data), intent(in), optional :: data
      type(c_description), intent(in), optional :: options
      type(c_ptr), value :: stream
    end function neurtran_network_adapt_with

    integer(c_int32_t) function neurtran_network_sample(network, x, x_count, y, y_count, step, columns, seed, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x(*)
      integer(c_size_t), value :: x_count
      type(c_view), intent(in) :: y(*)
      integer(c_size_t), value :: y_count
      integer(c_int64_t), value :: step
      type(c_view), intent(in), optional :: columns
      integer(c_int64_t), intent(in), optional :: seed
      type(c_ptr), value :: stream
    end function neurtran_network_sample

    integer(c_int32_t) function neurtran_network_extrapolation(network, x, x_count, distances, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x(*)
      integer(c_size_t), value :: x_count
      type(c_view), intent(in), optional :: distances
      type(c_ptr), value :: stream
    end function neurtran_network_extrapolation

    integer(c_int32_t) function neurtran_network_predict_to_file(network, data, path, names) bind(c)
      import :: c_char, c_data, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_data), intent(in), optional :: data
      character(kind=c_char), intent(in) :: path(*)
      character(kind=c_char), intent(in) :: names(*)
    end function neurtran_network_predict_to_file

    integer(c_int32_t) function neurtran_keep_text(text, kept) bind(c)
      import :: c_char, c_int32_t, c_ptr
      implicit none(type, external)
      character(kind=c_char), intent(in) :: text(*)
      type(c_ptr), intent(inout) :: kept
    end function neurtran_keep_text

    integer(c_int32_t) function neurtran_network_history(network, name, values, count) bind(c)
      import :: c_char, c_int32_t, c_int64_t, c_ptr, c_size_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(inout) :: values
      integer(c_size_t), intent(inout) :: count
    end function neurtran_network_history

    integer(c_int32_t) function neurtran_network_steps(network, steps) bind(c)
      import :: c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_int64_t), intent(inout) :: steps
    end function neurtran_network_steps

    integer(c_int32_t) function neurtran_network_epochs(network, epochs) bind(c)
      import :: c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_int64_t), intent(inout) :: epochs
    end function neurtran_network_epochs

    integer(c_int32_t) function neurtran_network_learning_rate(network, rate) bind(c)
      import :: c_double, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      real(c_double), intent(inout) :: rate
    end function neurtran_network_learning_rate

    integer(c_int32_t) function neurtran_network_set_learning_rate(network, rate) bind(c)
      import :: c_double, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      real(c_double), value :: rate
    end function neurtran_network_set_learning_rate

    integer(c_int32_t) function neurtran_network_pool_forward(network, layer, x, y, cells) bind(c)
      import :: c_cells, c_description, c_int32_t, c_int64_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_description), intent(in), optional :: layer
      type(c_view), intent(in), optional :: x
      type(c_view), intent(in), optional :: y
      type(c_cells), intent(in), optional :: cells
    end function neurtran_network_pool_forward

    integer(c_int32_t) function neurtran_network_pool_backward(network, layer, dy, dx, x, cells) bind(c)
      import :: c_cells, c_description, c_int32_t, c_int64_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_description), intent(in), optional :: layer
      type(c_view), intent(in), optional :: dy
      type(c_view), intent(in), optional :: dx
      type(c_view), intent(in), optional :: x
      type(c_cells), intent(in), optional :: cells
    end function neurtran_network_pool_backward

    integer(c_int32_t) function neurtran_network_pool_output_shape(network, layer, x, y) bind(c)
      import :: c_description, c_int32_t, c_int64_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_description), intent(in), optional :: layer
      type(c_view), intent(in), optional :: x
      type(c_view), intent(inout) :: y
    end function neurtran_network_pool_output_shape

    integer(c_int32_t) function neurtran_network_reach(network, field, field_count, found) bind(c)
      import :: c_int32_t, c_int64_t, c_reach, c_size_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_int64_t), intent(in) :: field(*)
      integer(c_size_t), value :: field_count
      type(c_reach), intent(inout) :: found
    end function neurtran_network_reach

    integer(c_int32_t) function neurtran_network_refuse(network, message) bind(c)
      import :: c_char, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(in) :: message(*)
    end function neurtran_network_refuse

    integer(c_int32_t) function neurtran_network_refuse_on_field(network, message) bind(c)
      import :: c_char, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(in) :: message(*)
    end function neurtran_network_refuse_on_field

    integer(c_int32_t) function neurtran_pool_output_shape(layer, x, y) bind(c)
      import :: c_description, c_int32_t, c_view
      implicit none(type, external)
      type(c_description), intent(in), optional :: layer
      type(c_view), intent(in), optional :: x
      type(c_view), intent(inout) :: y
    end function neurtran_pool_output_shape

    integer(c_int32_t) function neurtran_pool_forward(layer, x, y, indices, cells, stream) bind(c)
      import :: c_cells, c_description, c_int32_t, c_ptr, c_view
      implicit none(type, external)
      type(c_description), intent(in), optional :: layer
      type(c_view), intent(in), optional :: x
      type(c_view), intent(in), optional :: y
      type(c_view), intent(in), optional :: indices
      type(c_cells), intent(in), optional :: cells
      type(c_ptr), value :: stream
    end function neurtran_pool_forward

    integer(c_int32_t) function neurtran_pool_backward(layer, dy, dx, indices, x, cells, stream) bind(c)
      import :: c_cells, c_description, c_int32_t, c_ptr, c_view
      implicit none(type, external)
      type(c_description), intent(in), optional :: layer
      type(c_view), intent(in), optional :: dy
      type(c_view), intent(in), optional :: dx
      type(c_view), intent(in), optional :: indices
      type(c_view), intent(in), optional :: x
      type(c_cells), intent(in), optional :: cells
      type(c_ptr), value :: stream
    end function neurtran_pool_backward

    integer(c_int32_t) function neurtran_unpool_forward(layer, x, y, indices, stream) bind(c)
      import :: c_description, c_int32_t, c_ptr, c_view
      implicit none(type, external)
      type(c_description), intent(in), optional :: layer
      type(c_view), intent(in), optional :: x
      type(c_view), intent(in), optional :: y
      type(c_view), intent(in), optional :: indices
      type(c_ptr), value :: stream
    end function neurtran_unpool_forward

    integer(c_int32_t) function neurtran_unpool_backward(layer, dy, dx, indices, stream) bind(c)
      import :: c_description, c_int32_t, c_ptr, c_view
      implicit none(type, external)
      type(c_description), intent(in), optional :: layer
      type(c_view), intent(in), optional :: dy
      type(c_view), intent(in), optional :: dx
      type(c_view), intent(in), optional :: indices
      type(c_ptr), value :: stream
    end function neurtran_unpool_backward
  end interface

end module neurtran_abi
