!> FTorch's tensors. Each is a strided view with PyTorch's order of axes, onto the host's array or onto memory of its own.
module ftorch_tensor
  use, intrinsic :: iso_c_binding, only: c_int, c_int32_t, c_int64_t, c_loc, c_ptr
  use, intrinsic :: iso_fortran_env, only: int8, int32, int64, output_unit, real32, real64
  use ftorch_devices, only: torch_kCPU
  use ftorch_errors, only: abandon, require_success
  use ftorch_types, only: ftorch_int, torch_kFloat32, torch_kFloat64, torch_kInt32, torch_kInt64, torch_kInt8
  use neurtran_abi, only: c_view, max_rank, neurtran_copy, type_float32, type_float64, type_int32, type_int64, type_int8, &
    type_names
  use neurtran_views, only: is_refused_view, view_of
  implicit none(type, external)
  private
  public :: torch_tensor, torch_tensor_from_array, torch_tensor_from_blob, torch_tensor_empty, torch_tensor_zeros
  public :: torch_tensor_ones, torch_tensor_get_rank, torch_tensor_get_shape, torch_tensor_get_stride, torch_tensor_get_dtype
  public :: torch_tensor_get_device_type, torch_tensor_get_device_index, torch_tensor_requires_grad, torch_tensor_zero
  public :: torch_tensor_to, torch_tensor_print, torch_tensor_delete, torch_tensor_array_delete, assignment(=)
  public :: view_of_tensor, copy_broadcast

  ! The types that a tensor can have, by FTorch's numbers and by the core's.
  integer(c_int), parameter :: torch_types(5) = [torch_kInt8, torch_kInt32, torch_kInt64, torch_kFloat32, torch_kFloat64]
  integer(c_int32_t), parameter :: core_types(5) = [type_int8, type_int32, type_int64, type_float32, type_float64]

  !> Its elements lie in the host's memory whatever its device. A model on a GPU copies them in each call.
  type :: torch_tensor
    private
    type(c_view) :: view
    integer(int64), allocatable :: own(:)  ! The elements, unless they are the host's.
    logical :: exists = .false., wants_gradient = .false.
    integer(c_int) :: device_type = torch_kCPU, device_index = -1
  contains
    procedure :: get_rank => torch_tensor_get_rank, get_shape => torch_tensor_get_shape, get_stride => torch_tensor_get_stride
    procedure :: get_dtype => torch_tensor_get_dtype, get_device_type => torch_tensor_get_device_type
    procedure :: get_device_index => torch_tensor_get_device_index, requires_grad => torch_tensor_requires_grad
    procedure :: zero => torch_tensor_zero, print => torch_tensor_print
  end type torch_tensor

  !> `torch_tensor_from_array(tensor, data_in, [layout], device_type, [device_index, requires_grad])` refers to the array, and
  !> copies nothing. The tensor has the array's shape. Without a `layout`, `data_in(i, j)` is its element `[i - 1][j - 1]`.
  interface torch_tensor_from_array
    module procedure from_array_r32, from_array_r64, from_array_i8, from_array_i32, from_array_i64
    module procedure with_layout_r32, with_layout_r64, with_layout_i8, with_layout_i32, with_layout_i64
  end interface torch_tensor_from_array

  interface assignment(=)
    module procedure assign_tensor
  end interface assignment(=)

contains

  !> `layout` lists the tensor's axes, from the one whose elements are neighbours in memory to the outermost.
  recursive subroutine torch_tensor_from_blob(tensor, data, ndims, tensor_shape, layout, dtype, device_type, device_index, &
                                              requires_grad)
    type(torch_tensor), intent(out) :: tensor
    type(c_ptr), intent(in) :: data
    integer(c_int), intent(in) :: ndims, layout(:), dtype, device_type
    integer(c_int64_t), intent(in) :: tensor_shape(:)
    integer, intent(in), optional :: device_index
    logical, intent(in), optional :: requires_grad

    call describe(tensor, ndims, tensor_shape, dtype)
    call place(tensor, device_type, device_index, requires_grad)
    tensor%view%data = data
    call lay_out(tensor%view, layout(:min(ndims, size(layout))))
  end subroutine torch_tensor_from_blob

  recursive subroutine torch_tensor_zeros(tensor, ndims, tensor_shape, dtype, device_type, device_index, requires_grad)
    type(torch_tensor), intent(out) :: tensor
    integer(c_int), intent(in) :: ndims, dtype, device_type
    integer(c_int64_t), intent(in) :: tensor_shape(:)
    integer, intent(in), optional :: device_index
    logical, intent(in), optional :: requires_grad
    integer(int64), parameter :: per_word(5) = [8, 2, 1, 2, 1]
    integer :: axis, status

    call describe(tensor, ndims, tensor_shape, dtype)
    call place(tensor, device_type, device_index, requires_grad)
    call lay_out(tensor%view, [(axis, axis=ndims, 1, -1)])
    allocate (tensor%own(product(tensor_shape(:ndims))/per_word(findloc(torch_types, dtype, dim=1)) + 1), source=0_int64, &
              stat=status)
    if (status /= 0) call abandon("there is no memory for the tensor")
  end subroutine torch_tensor_zeros

  recursive subroutine torch_tensor_empty(tensor, ndims, tensor_shape, dtype, device_type, device_index, requires_grad)
    type(torch_tensor), intent(out) :: tensor
    integer(c_int), intent(in) :: ndims, dtype, device_type
    integer(c_int64_t), intent(in) :: tensor_shape(:)
    integer, intent(in), optional :: device_index
    logical, intent(in), optional :: requires_grad

    call torch_tensor_zeros(tensor, ndims, tensor_shape, dtype, device_type, device_index, requires_grad)
  end subroutine torch_tensor_empty

  recursive subroutine torch_tensor_ones(tensor, ndims, tensor_shape, dtype, device_type, device_index, requires_grad)
    type(torch_tensor), intent(out), target :: tensor
    integer(c_int), intent(in) :: ndims, dtype, device_type
    integer(c_int64_t), intent(in) :: tensor_shape(:)
    integer, intent(in), optional :: device_index
    logical, intent(in), optional :: requires_grad

    call torch_tensor_zeros(tensor, ndims, tensor_shape, dtype, device_type, device_index, requires_grad)
    call fill(tensor, 1.0_real64)
  end subroutine torch_tensor_ones

  recursive subroutine torch_tensor_zero(tensor)
    class(torch_tensor), intent(inout), target :: tensor

    call fill(tensor, 0.0_real64)
  end subroutine torch_tensor_zero

  !> Copies the values, and converts their type.
  recursive subroutine torch_tensor_to(source_tensor, target_tensor, non_blocking)
    type(torch_tensor), intent(in), target :: source_tensor
    type(torch_tensor), intent(inout), target :: target_tensor
    logical, intent(in), optional :: non_blocking

    if (present(non_blocking)) continue  ! The copy has always ended when the call returns.
    call copy_broadcast(view_of_tensor(source_tensor), view_of_tensor(target_tensor))
  end subroutine torch_tensor_to

  !> A tensor that exists gets the values, and so does the host's array behind it. Any other becomes a copy.
  recursive subroutine assign_tensor(output, input)
    type(torch_tensor), intent(inout), target :: output
    type(torch_tensor), intent(in), target :: input

    if (.not. output%exists) then
      call torch_tensor_zeros(output, input%get_rank(), input%view%extents, input%get_dtype(), input%device_type, &
                              input%device_index, input%wants_gradient)
    end if
    call torch_tensor_to(input, output)
  end subroutine assign_tensor

  recursive integer(int32) function torch_tensor_get_rank(self)
    class(torch_tensor), intent(in) :: self

    call require_tensor(self)
    torch_tensor_get_rank = self%view%rank
  end function torch_tensor_get_rank

  !> The result points into the tensor, as does that of the next function.
  recursive function torch_tensor_get_shape(self) result(sizes)
    class(torch_tensor), intent(in), target :: self
    integer(c_int64_t), pointer :: sizes(:)

    sizes => self%view%extents(:self%get_rank())
  end function torch_tensor_get_shape

  recursive function torch_tensor_get_stride(self) result(strides)
    class(torch_tensor), intent(in), target :: self
    integer(c_int64_t), pointer :: strides(:)

    strides => self%view%strides(:self%get_rank())
  end function torch_tensor_get_stride

  recursive integer(c_int) function torch_tensor_get_dtype(self)
    class(torch_tensor), intent(in) :: self

    call require_tensor(self)
    torch_tensor_get_dtype = torch_types(findloc(core_types, self%view%element_type, dim=1))
  end function torch_tensor_get_dtype

  recursive integer(c_int) function torch_tensor_get_device_type(self)
    class(torch_tensor), intent(in) :: self

    call require_tensor(self)
    torch_tensor_get_device_type = self%device_type
  end function torch_tensor_get_device_type

  !> It is -1 on the CPU.
  recursive integer(c_int) function torch_tensor_get_device_index(self)
    class(torch_tensor), intent(in) :: self

    call require_tensor(self)
    torch_tensor_get_device_index = self%device_index
  end function torch_tensor_get_device_index

  recursive logical function torch_tensor_requires_grad(self)
    class(torch_tensor), intent(in) :: self

    call require_tensor(self)
    torch_tensor_requires_grad = self%wants_gradient
  end function torch_tensor_requires_grad

  !> Writes a line for each row along the last axis, and then one with the type and the shape.
  recursive subroutine torch_tensor_print(self)
    class(torch_tensor), intent(in), target :: self
    real(real64), allocatable, target :: values(:)
    type(c_view) :: dense
    integer(int64) :: first, length

    dense = view_of_tensor(self)
    allocate (values(product(dense%extents(:dense%rank))))
    if (size(values) > 0) then
      dense%data = c_loc(values)
      dense%element_type = type_float64
      dense%strides = 0
      call copy_broadcast(view_of_tensor(self), dense)
      length = merge(dense%extents(max(1, dense%rank)), 1_int64, dense%rank > 0)
      do first = 1, size(values, kind=int64), length
        write (output_unit, "(*(1x, g0.6))") values(first:first + length - 1)
      end do
    end if
    write (output_unit, "(3a, *(i0, :, ', '))", advance="no") "[ ", trim(type_names(self%view%element_type)), " (", &
      dense%extents(:dense%rank)
    write (output_unit, "(a)") ") ]"
  end subroutine torch_tensor_print

  !> It may be called twice, or never: a tensor's own memory ends with its variable.
  elemental subroutine torch_tensor_delete(tensor)
    type(torch_tensor), intent(inout) :: tensor

    tensor%exists = .false.
    if (allocated(tensor%own)) deallocate (tensor%own)
  end subroutine torch_tensor_delete

  recursive subroutine torch_tensor_array_delete(tensor_array)
    type(torch_tensor), intent(inout) :: tensor_array(:)

    call torch_tensor_delete(tensor_array)
  end subroutine torch_tensor_array_delete

  !> For the module `ftorch_model`. The view lasts as long as the argument.
  recursive function view_of_tensor(tensor) result(view)
    type(torch_tensor), intent(in), target :: tensor
    type(c_view) :: view

    call require_tensor(tensor)
    view = tensor%view
    if (allocated(tensor%own)) view%data = c_loc(tensor%own)
  end function view_of_tensor

  !> Copies as PyTorch does, which repeats the axes that `from` lacks or has with the extent 1. `from` states its strides.
  recursive subroutine copy_broadcast(from, to)
    type(c_view), intent(in) :: from, to
    type(c_view) :: source, destination
    integer :: axis, own_axis

    source = from
    destination = to
    if (from%rank <= to%rank) then
      source%rank = to%rank
      do axis = 1, to%rank
        own_axis = axis - to%rank + from%rank
        source%extents(axis) = to%extents(axis)
        source%strides(axis) = 0
        if (own_axis < 1) cycle
        if (from%extents(own_axis) == 1) cycle
        source%extents(axis) = from%extents(own_axis)
        source%strides(axis) = from%strides(own_axis)
      end do
    end if
    ! Strides that are all zero would stand for a dense array, so both get a further axis of extent 1.
    if (all(source%strides(:source%rank) == 0) .and. source%rank == to%rank) then
      source%rank = source%rank + 1
      destination%rank = source%rank
      if (source%rank <= max_rank) then
        source%extents(source%rank) = 1
        source%strides(source%rank) = 1
        destination%extents(source%rank) = 1
        destination%strides(source%rank) = 0
      end if
    end if
    call require_success(neurtran_copy(source, destination))
  end subroutine copy_broadcast

  recursive subroutine fill(tensor, number)
    type(torch_tensor), intent(in), target :: tensor
    real(real64), intent(in), target :: number

    call copy_broadcast(view_of(number), view_of_tensor(tensor))
  end subroutine fill

  recursive subroutine require_tensor(tensor)
    type(torch_tensor), intent(in) :: tensor

    if (.not. tensor%exists) call abandon("a tensor is used that has not been constructed, or has been deleted")
  end subroutine require_tensor

  recursive subroutine describe(tensor, ndims, tensor_shape, dtype)
    type(torch_tensor), intent(inout) :: tensor
    integer(c_int), intent(in) :: ndims, dtype
    integer(c_int64_t), intent(in) :: tensor_shape(:)

    if (ndims < 0 .or. ndims > min(max_rank, size(tensor_shape))) then
      call abandon("ndims must be from 0 to 8, and tensor_shape must have so many extents")
    end if
    if (any(tensor_shape(:ndims) < 0) .or. product(real(max(1_int64, tensor_shape(:ndims)), real64)) > 2.0_real64**48) then
      call abandon("a tensor's extents cannot be negative, and it can have at most 2**48 elements")
    end if
    if (all(torch_types /= dtype)) then
      call abandon("dtype must be torch_kFloat32, torch_kFloat64, torch_kInt8, torch_kInt32 or torch_kInt64")
    end if
    tensor%view%rank = ndims
    tensor%view%extents(:ndims) = tensor_shape(:ndims)
    tensor%view%element_type = core_types(findloc(torch_types, dtype, dim=1))
  end subroutine describe

  recursive subroutine place(tensor, device_type, device_index, requires_grad)
    type(torch_tensor), intent(inout) :: tensor
    integer(c_int), intent(in) :: device_type
    integer, intent(in), optional :: device_index
    logical, intent(in), optional :: requires_grad

    tensor%exists = .true.
    tensor%view%origin = 0
    tensor%device_type = device_type
    if (device_type /= torch_kCPU) tensor%device_index = 0
    if (device_type /= torch_kCPU .and. present(device_index)) tensor%device_index = max(0, device_index)
    if (present(requires_grad)) tensor%wants_gradient = requires_grad
  end subroutine place

  !> Gives the view the strides of a dense array whose axes lie in memory in this order, from the innermost.
  recursive subroutine lay_out(view, layout)
    type(c_view), intent(inout) :: view
    integer(ftorch_int), intent(in) :: layout(:)
    integer(int64) :: step
    integer :: i

    step = 1
    do i = 1, max(view%rank, size(layout))
      if (size(layout) /= view%rank .or. all(layout /= i)) call abandon("layout must name each axis of the tensor once, from 1")
    end do
    do i = 1, view%rank
      view%strides(layout(i)) = step
      step = step*max(1_int64, view%extents(layout(i)))
    end do
  end subroutine lay_out

  !> `array` has its axes reversed, as the core sees a Fortran array.
  recursive subroutine refer_to(tensor, array, device_type, device_index, requires_grad, layout)
    type(torch_tensor), intent(inout) :: tensor
    type(c_view), intent(in) :: array
    integer(c_int), intent(in) :: device_type
    integer, intent(in), optional :: device_index
    logical, intent(in), optional :: requires_grad
    integer(ftorch_int), intent(in), optional :: layout(:)
    integer(ftorch_int) :: axis, in_order(max_rank)
    character(200) :: message
    integer :: axes, status
    logical :: is_dense

    if (is_refused_view([array], status, message)) call abandon(trim(message))
    axes = array%rank
    if (axes > max_rank) call abandon("a tensor can have at most 8 axes")
    if (any(array%extents(:axes) < 0)) call abandon("an assumed-size array has no shape; pass a section of it")
    tensor%view = array
    tensor%view%extents(:axes) = array%extents(axes:1:-1)
    call place(tensor, device_type, device_index, requires_grad)
    in_order = [(axis, axis=1, max_rank)]
    call lay_out(tensor%view, in_order(:axes))
    is_dense = any(array%extents(:axes) == 0) .or. &
               all(tensor%view%strides(:axes) == array%strides(axes:1:-1) .or. tensor%view%extents(:axes) == 1)
    if (present(layout)) call lay_out(tensor%view, layout)
    if (is_dense) return
    if (present(layout)) then
      if (any(layout /= in_order(:axes))) call abandon("an array with gaps can have no other layout than [1, 2, ...]")
    end if
    tensor%view%strides(:axes) = array%strides(axes:1:-1)
  end subroutine refer_to

  ! `STEM(from_array_)SUFFIX` joins two parts of a name in a way that traditional preprocessors understand too.
#define STEM(text) text

#define SUFFIX r32
#define ELEMENT real(real32)
#include "tensor_from_array.inc"

#define SUFFIX r64
#define ELEMENT real(real64)
#include "tensor_from_array.inc"

#define SUFFIX i8
#define ELEMENT integer(int8)
#include "tensor_from_array.inc"

#define SUFFIX i32
#define ELEMENT integer(int32)
#include "tensor_from_array.inc"

#define SUFFIX i64
#define ELEMENT integer(int64)
#include "tensor_from_array.inc"

end module ftorch_tensor
