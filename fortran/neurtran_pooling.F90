!> Pooling on its own, outside any network.
!>
!> In the layout "nchw", the default, an array has its spatial axes first, and any others after them. In "nhwc" the
!> channels come before the spatial axes. `indices` have the shape of the output, and are positions in `x` as it is
!> stored, counted from 1; or 0 for a window with no valid cell.
!>
!> `mask` and `weights` have the spatial axes of `x`, or more of its leading axes, and an extent of 1 serves a whole axis.
!> A cell is left out where `mask` is false or its weight is zero. A window with no cell left gives `fill`, or 0.
!>
!> Fortran lacks the narrow types, so integers hold their bits, and `dtype` names them: "int8" (the default) or "uint8"
!> for `integer(int8)`, and "float16" or "bfloat16" for `integer(int16)`.
!>
!> `device` is as for a network. In place of the arrays, a call may have a `neurtran_array` for each, and no `dtype`.
!>
!> `split` is a network that has been decomposed. The arrays then hold this rank's box of its field, and all the ranks call
!> `pool_forward` or `pool_backward` together.
module neurtran_pooling
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_int64_t
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use neurtran_abi, only: c_attribute, c_cells, c_description, c_view, in_host, max_rank, neurtran_network_pool_backward, &
    neurtran_network_pool_forward, neurtran_network_pool_output_shape, neurtran_pool_backward, &
    neurtran_pool_forward, neurtran_pool_output_shape, neurtran_unpool_backward, neurtran_unpool_forward, type_bfloat16, &
    type_float16, type_float32, type_float64, type_int8, type_names, type_uint8
  use neurtran_arrays, only: call_stream, is_refused_arrays, neurtran_array, view_in
  use neurtran_cells, only: cell_views, cells_to_c, is_refused_cells
  use neurtran_descriptions, only: complain, description, is_refused, max_attributes, read_per_axis, set_text, to_c
  use neurtran_layer_options, only: description_of, neurtran_layer
  use neurtran_networks, only: handle_of, network
  use neurtran_results, only: refuse, report
  use neurtran_views, only: is_refused_view, shape_in, view_of
  implicit none(type, external)
  private
  public :: pool_forward, pool_backward, unpool_forward, unpool_backward, pool_output_shape

  !> Applies the pooling `layer` to `x`, outside any network, and writes the result to `y`. For max pooling, `indices` receives
  !> the positions of the maxima in `x`, counted from 1.
  !>
  !> A cell is left out where `mask` is false or its weight is zero, and a window with no cell left gives `fill`, by default 0.
  !> `dtype` names the narrow type whose bits an integer array holds. `split` is a decomposed network: the arrays then hold this
  !> rank's subdomain, and all the ranks call together.
  interface pool_forward
    module procedure forward_r32_i32, forward_r32_i64, forward_r32_i32_l64, forward_r32_i64_l64
    module procedure forward_r64_i32, forward_r64_i64, forward_r64_i32_l64, forward_r64_i64_l64
    module procedure forward_i8_i32, forward_i8_i64, forward_i8_i32_l64, forward_i8_i64_l64
    module procedure forward_i16_i32, forward_i16_i64, forward_i16_i32_l64, forward_i16_i64_l64
    module procedure forward_r32w64_i32, forward_r32w64_i64, forward_r32w64_i32_l64, forward_r32w64_i64_l64
    module procedure forward_r64w32_i32, forward_r64w32_i64, forward_r64w32_i32_l64, forward_r64w32_i64_l64
    module procedure forward_arrays
  end interface pool_forward

  !> Overwrites `dx` with the gradient with respect to the input of `pool_forward`, given the gradient `dy` with respect to its
  !> output. Max pooling needs `indices` or `x`; Lp and root-mean-square pooling need `x`.
  interface pool_backward
    module procedure backward_r32_i32, backward_r32_i64, backward_r32_i32_l64, backward_r32_i64_l64
    module procedure backward_r64_i32, backward_r64_i64, backward_r64_i32_l64, backward_r64_i64_l64
    module procedure backward_i8_i32, backward_i8_i64, backward_i8_i32_l64, backward_i8_i64_l64
    module procedure backward_i16_i32, backward_i16_i64, backward_i16_i32_l64, backward_i16_i64_l64
    module procedure backward_r32w64_i32, backward_r32w64_i64, backward_r32w64_i32_l64, backward_r32w64_i64_l64
    module procedure backward_r64w32_i32, backward_r64w32_i64, backward_r64w32_i32_l64, backward_r64w32_i64_l64
    module procedure backward_arrays
  end interface pool_backward

  !> Undoes the max pooling `layer`: each element of `x` goes to the position in `y` that `indices` gives, and the rest of `y`
  !> is zero.
  interface unpool_forward
    module procedure unpool_r32_i32, unpool_r32_i64
    module procedure unpool_r64_i32, unpool_r64_i64
    module procedure unpool_i8_i32, unpool_i8_i64
    module procedure unpool_i16_i32, unpool_i16_i64
    module procedure unpool_arrays
  end interface unpool_forward

  !> Overwrites `dx` with the gradient with respect to the input of `unpool_forward`, given the gradient `dy` with respect to
  !> its output.
  interface unpool_backward
    module procedure fetch_r32_i32, fetch_r32_i64
    module procedure fetch_r64_i32, fetch_r64_i64
    module procedure fetch_i8_i32, fetch_i8_i64
    module procedure fetch_i16_i32, fetch_i16_i64
    module procedure fetch_arrays
  end interface unpool_backward

  integer, parameter :: forward = 1, backward = 2, unpool = 3, fetch = 4

  !> The arrays that a call may have. One that is not allocated passes on as an absent argument.
  type :: pooling_call
    type(c_view), allocatable :: indices, x
    integer(c_int64_t), allocatable :: split
    type(cell_views) :: cells
    type(call_stream) :: stream
  end type pooling_call

contains

  !> Returns the shape of the result of `pool_forward` for an input of this shape.
  recursive function pool_output_shape(layer, shape, stat, errmsg, split) result(extents)
    type(neurtran_layer), intent(in) :: layer
    class(*), intent(in) :: shape(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(network), intent(in), optional :: split
    integer, allocatable :: extents(:)
    type(description), target :: pooling
    type(c_attribute), target :: attributes(max_attributes)
    type(c_view) :: x, y
    real(real64), allocatable :: given(:)

    allocate (given(size(shape)))
    pooling = description_of(layer)
    call read_per_axis(pooling, "the shape", shape, given)
    x%rank = size(given)
    x%extents(:min(x%rank, max_rank)) = int(given(:min(x%rank, max_rank)), int64)
    if (.not. is_refused(pooling, "pooling", stat, errmsg)) then
      if (present(split)) then
        call report(neurtran_network_pool_output_shape(handle_of(split), to_c(pooling, attributes), x, y), stat, errmsg)
      else
        call report(neurtran_pool_output_shape(to_c(pooling, attributes), x, y), stat, errmsg)
      end if
    end if
    if (any(y%extents > huge(1))) then
      call refuse("pooling: an extent of the output is too large for a default integer", stat, errmsg)
      y%rank = 0
    end if
    extents = shape_in(y)
  end function pool_output_shape

  recursive subroutine forward_arrays(layer, x, y, indices, mask, weights, fill, device, stat, errmsg)
    type(neurtran_layer), intent(in) :: layer
    type(neurtran_array), intent(in) :: x, y
    type(neurtran_array), intent(in), optional :: indices, mask, weights
    class(*), intent(in), optional :: fill
    character(*), intent(in), optional :: device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call pool_arrays(forward, layer, x, y, device, stat, errmsg, indices, mask, weights, fill=fill)
  end subroutine forward_arrays

  recursive subroutine backward_arrays(layer, dy, dx, indices, x, mask, weights, device, stat, errmsg)
    type(neurtran_layer), intent(in) :: layer
    type(neurtran_array), intent(in) :: dy, dx
    type(neurtran_array), intent(in), optional :: indices, x, mask, weights
    character(*), intent(in), optional :: device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call pool_arrays(backward, layer, dy, dx, device, stat, errmsg, indices, mask, weights, x)
  end subroutine backward_arrays

  recursive subroutine unpool_arrays(layer, x, y, indices, device, stat, errmsg)
    type(neurtran_layer), intent(in) :: layer
    type(neurtran_array), intent(in) :: x, y, indices
    character(*), intent(in), optional :: device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call pool_arrays(unpool, layer, x, y, device, stat, errmsg, indices)
  end subroutine unpool_arrays

  recursive subroutine fetch_arrays(layer, dy, dx, indices, device, stat, errmsg)
    type(neurtran_layer), intent(in) :: layer
    type(neurtran_array), intent(in) :: dy, dx, indices
    character(*), intent(in), optional :: device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call pool_arrays(fetch, layer, dy, dx, device, stat, errmsg, indices)
  end subroutine fetch_arrays

  recursive subroutine pool_arrays(pass, layer, source, result, device, stat, errmsg, indices, mask, weights, x, fill)
    integer, intent(in) :: pass
    type(neurtran_layer), intent(in) :: layer
    type(neurtran_array), intent(in) :: source, result
    character(*), intent(in), optional :: device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(neurtran_array), intent(in), optional :: indices, mask, weights, x
    class(*), intent(in), optional :: fill
    type(pooling_call) :: given
    type(c_view), allocatable :: from, to
    logical :: is_sound

    is_sound = .true.
    call take(source, from)
    call take(result, to)
    call take(indices, given%indices)
    call take(mask, given%cells%mask)
    call take(weights, given%cells%weights)
    call take(x, given%x)
    if (is_sound) call pool(pass, layer, from, to, given, fill, device=device, stat=stat, errmsg=errmsg)

  contains

    recursive subroutine take(array, view)
      type(neurtran_array), intent(in), optional :: array
      type(c_view), allocatable, intent(inout) :: view

      if (.not. (present(array) .and. is_sound)) return
      is_sound = .not. is_refused_arrays([array], given%stream, stat, errmsg)
      view = view_in(array)
    end subroutine take

  end subroutine pool_arrays

  recursive subroutine pool(pass, layer, source, result, given, fill, dtype, device, stat, errmsg)
    integer, intent(in) :: pass
    type(neurtran_layer), intent(in) :: layer
    type(c_view), value :: source, result
    type(pooling_call), intent(inout), target :: given
    class(*), intent(in), optional :: fill
    character(*), intent(in), optional :: dtype, device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(description), target :: pooling
    type(c_attribute), target :: attributes(max_attributes)
    type(c_description) :: c_layer
    type(c_cells) :: cells
    type(c_view) :: views(4)
    integer(c_int32_t) :: status

    views(:2) = [source, result]
    if (allocated(given%indices)) views(3) = given%indices
    if (allocated(given%x)) views(4) = given%x
    if (is_refused_view(views, stat, errmsg, given%split)) return
    if (is_refused_cells(given%cells, stat, errmsg, given%split)) return
    pooling = description_of(layer)
    call set_text(pooling, "device", device)
    call apply_dtype(source, dtype, pooling)
    call apply_dtype(result, dtype, pooling)
    if (allocated(given%x)) call apply_dtype(given%x, dtype, pooling)
    cells = cells_to_c(given%cells, fill, pooling)
    if (allocated(given%split) .and. (allocated(given%indices) .or. present(device))) then
      call complain(pooling, "a split field takes neither indices nor a device")
    end if
    if (is_refused(pooling, "pooling", stat, errmsg, given%split)) return
    c_layer = to_c(pooling, attributes)
    select case (merge(-pass, pass, allocated(given%split)))
    case (-forward)
      status = neurtran_network_pool_forward(given%split, c_layer, source, result, cells)
    case (-backward)
      status = neurtran_network_pool_backward(given%split, c_layer, source, result, given%x, cells)
    case (forward)
      status = neurtran_pool_forward(c_layer, source, result, given%indices, cells, given%stream%handle)
    case (backward)
      status = neurtran_pool_backward(c_layer, source, result, given%indices, given%x, cells, given%stream%handle)
    case (unpool)
      status = neurtran_unpool_forward(c_layer, source, result, given%indices, given%stream%handle)
    case default
      status = neurtran_unpool_backward(c_layer, source, result, given%indices, given%stream%handle)
    end select
    call report(status, stat, errmsg)
  end subroutine pool

  recursive subroutine apply_dtype(view, dtype, owner)
    type(c_view), intent(inout) :: view
    character(*), intent(in), optional :: dtype
    type(description), intent(inout) :: owner
    integer(c_int32_t), parameter :: meant(*) = [type_float32, type_float64, type_int8, type_uint8, type_float16, type_bfloat16]
    integer(c_int32_t), parameter :: held(*) = [type_float32, type_float64, type_int8, type_int8, type_float16, type_float16]
    integer :: i

    if (view%device /= in_host) return  ! It has named its type itself.
    if (.not. present(dtype)) then
      if (view%element_type == type_float16) call complain(owner, "integer(int16) arrays need the dtype float16 or bfloat16")
      return
    end if
    i = findloc(type_names(meant) == adjustl(dtype) .and. held == view%element_type, .true., dim=1)
    if (i == 0) call complain(owner, "the dtype '"//trim(dtype)//"' is not one that these arrays can hold")
    if (i > 0) view%element_type = meant(i)
  end subroutine apply_dtype

#define STEM(text) text
#define HAS_WEIGHTS present(weights)

#define X_NAME r32
#define X_TYPE real(real32)
#define WEIGHTS real(real32), optional
#include "pooling_kinds.inc"

#define X_NAME r64
#define X_TYPE real(real64)
#define WEIGHTS real(real64), optional
#include "pooling_kinds.inc"

#define X_NAME i8
#define X_TYPE integer(int8)
#define WEIGHTS real(real32), optional
#include "pooling_kinds.inc"

#define X_NAME i16
#define X_TYPE integer(int16)
#define WEIGHTS real(real32), optional
#include "pooling_kinds.inc"

#define OTHER_WEIGHTS
#undef HAS_WEIGHTS
#define HAS_WEIGHTS .true.

#define X_NAME r32w64
#define X_TYPE real(real32)
#define WEIGHTS real(real64)
#include "pooling_kinds.inc"

#define X_NAME r64w32
#define X_TYPE real(real64)
#define WEIGHTS real(real32)
#include "pooling_kinds.inc"

end module neurtran_pooling
