!> The structs and functions of neurtran.h, as Fortran sees them. Those of training have a module of their own.
module neurtran_abi
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int32_t, c_int64_t, c_null_ptr, c_ptr, c_size_t
  implicit none(type, external)
  public

  integer, parameter :: max_rank = 8
  integer(c_int32_t), parameter :: type_float32 = 1, type_float64 = 2, type_int32 = 3, type_int64 = 4
  integer(c_int32_t), parameter :: type_uint8 = 5, type_int8 = 6, type_float16 = 7, type_bfloat16 = 8
  character(8), parameter :: type_names(8) = [character(8) :: "float32", "float64", "int32", "int64", "uint8", "int8", &
                                              "float16", "bfloat16"]
  integer(c_int32_t), parameter :: in_host = 0, in_cuda = 1, in_opencl = 2

  type, bind(c) :: c_view
    type(c_ptr) :: data = c_null_ptr
    integer(c_int32_t) :: element_type = type_float32
    integer(c_int32_t) :: rank = 0
    integer(c_int64_t) :: extents(max_rank) = 0
    integer(c_int64_t) :: strides(max_rank) = 0
    integer(c_int64_t) :: origin = 1
    integer(c_int32_t) :: device = in_host
    type(c_ptr) :: name = c_null_ptr
    integer(c_int32_t) :: samples_last = 0
  end type c_view

  type, bind(c) :: c_column
    type(c_ptr) :: data
    integer(c_int32_t) :: element_type
    integer(c_int64_t) :: size, stride, origin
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

  abstract interface
    integer(c_int32_t) function name_call(network, index, name) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_size_t), value :: index
      type(c_ptr), intent(inout) :: name
    end function name_call
  end interface

  ! Call a function declared like this from at most one place in a file, or pass it as an argument: from the second place on,
  ! gfortran 12 passes its value arguments by address. That is why the interfaces below are spelt out, even where they are alike.
  procedure(name_call), bind(c) :: neurtran_network_input_name, neurtran_network_output_name, neurtran_network_parameter_name

  interface
    integer(c_int32_t) function neurtran_copy(from, to) bind(c)
      import :: c_int32_t, c_view
      implicit none(type, external)
      type(c_view), intent(in) :: from, to
    end function neurtran_copy

    integer(c_int32_t) function neurtran_network_create(layers, count, options, created) bind(c)
      import :: c_description, c_int32_t, c_int64_t, c_size_t
      implicit none(type, external)
      type(c_description), intent(in) :: layers(*)
      integer(c_size_t), value :: count
      type(c_description), intent(in) :: options
      integer(c_int64_t), intent(inout) :: created
    end function neurtran_network_create

    integer(c_int32_t) function neurtran_network_load(path, options, created) bind(c)
      import :: c_char, c_description, c_int32_t, c_int64_t
      implicit none(type, external)
      character(kind=c_char), intent(in) :: path(*)
      type(c_description), intent(in) :: options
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

    integer(c_int32_t) function neurtran_network_save(network, path) bind(c)
      import :: c_char, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(in) :: path(*)
    end function neurtran_network_save

    integer(c_int32_t) function neurtran_network_set_cells(network, layer, cells, stream) bind(c)
      import :: c_cells, c_char, c_int32_t, c_int64_t, c_ptr
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(in) :: layer(*)
      type(c_cells), intent(in) :: cells
      type(c_ptr), value :: stream
    end function neurtran_network_set_cells

    integer(c_int32_t) function neurtran_network_predict(network, x, y, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x, y
      type(c_ptr), value :: stream
    end function neurtran_network_predict

    integer(c_int32_t) function neurtran_network_predict_column(network, x, y) bind(c)
      import :: c_column, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_column), intent(in) :: x, y
    end function neurtran_network_predict_column

    integer(c_int32_t) function neurtran_network_tangent(network, x, dx, dy, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x, dx, dy
      type(c_ptr), value :: stream
    end function neurtran_network_tangent

    integer(c_int32_t) function neurtran_network_adjoint(network, x, dy, dx, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x, dy, dx
      type(c_ptr), value :: stream
    end function neurtran_network_adjoint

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

    integer(c_int32_t) function neurtran_network_load_weights(network, path) bind(c)
      import :: c_char, c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      character(kind=c_char), intent(in) :: path(*)
    end function neurtran_network_load_weights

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

    integer(c_int32_t) function neurtran_network_predict_many(network, x, x_count, y, y_count, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x(*), y(*)
      integer(c_size_t), value :: x_count, y_count
      type(c_ptr), value :: stream
    end function neurtran_network_predict_many

    integer(c_int32_t) function neurtran_network_output_shape_for(network, x, x_count, index, y, stream) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr, c_size_t, c_view
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_view), intent(in) :: x(*)
      integer(c_size_t), value :: x_count, index
      type(c_view), intent(inout) :: y
      type(c_ptr), value :: stream
    end function neurtran_network_output_shape_for

    integer(c_int32_t) function neurtran_network_parameter_count(network, count) bind(c)
      import :: c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network
      integer(c_int64_t), intent(inout) :: count
    end function neurtran_network_parameter_count

    integer(c_int32_t) function neurtran_pool_output_shape(layer, x, y) bind(c)
      import :: c_description, c_int32_t, c_view
      implicit none(type, external)
      type(c_description), intent(in) :: layer
      type(c_view), intent(in) :: x
      type(c_view), intent(inout) :: y
    end function neurtran_pool_output_shape

    integer(c_int32_t) function neurtran_pool_forward(layer, x, y, indices, cells, stream) bind(c)
      import :: c_cells, c_description, c_int32_t, c_ptr, c_view
      implicit none(type, external)
      type(c_description), intent(in) :: layer
      type(c_view), intent(in) :: x, y
      type(c_view), intent(in), optional :: indices
      type(c_cells), intent(in) :: cells
      type(c_ptr), value :: stream
    end function neurtran_pool_forward

    integer(c_int32_t) function neurtran_pool_backward(layer, dy, dx, indices, x, cells, stream) bind(c)
      import :: c_cells, c_description, c_int32_t, c_ptr, c_view
      implicit none(type, external)
      type(c_description), intent(in) :: layer
      type(c_view), intent(in) :: dy, dx
      type(c_view), intent(in), optional :: indices, x
      type(c_cells), intent(in) :: cells
      type(c_ptr), value :: stream
    end function neurtran_pool_backward

    integer(c_int32_t) function neurtran_unpool_forward(layer, x, y, indices, stream) bind(c)
      import :: c_description, c_int32_t, c_ptr, c_view
      implicit none(type, external)
      type(c_description), intent(in) :: layer
      type(c_view), intent(in) :: x, y, indices
      type(c_ptr), value :: stream
    end function neurtran_unpool_forward

    integer(c_int32_t) function neurtran_unpool_backward(layer, dy, dx, indices, stream) bind(c)
      import :: c_description, c_int32_t, c_ptr, c_view
      implicit none(type, external)
      type(c_description), intent(in) :: layer
      type(c_view), intent(in) :: dy, dx, indices
      type(c_ptr), value :: stream
    end function neurtran_unpool_backward
  end interface
end module neurtran_abi
