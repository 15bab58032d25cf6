!> Pooling on its own, outside any network.
!>
!> In the layout "nchw", the default, an array has its spatial axes first, and any others after them. In "nhwc" the
!> channels come before the spatial axes. `indices` have the shape of the output, and are positions in `x` as it is
!> stored, counted from 1.
module neurtran_pooling
  use, intrinsic :: iso_c_binding, only: c_null_ptr
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use neurtran_abi, only: c_attribute, c_view, max_rank, neurtran_pool_backward, neurtran_pool_forward, &
    neurtran_pool_output_shape
  use neurtran_descriptions, only: description, is_refused, max_attributes, read_per_axis, to_c
  use neurtran_layers, only: description_of, neurtran_layer
  use neurtran_results, only: report
  use neurtran_views, only: shape_in, view_of
  implicit none(type, external)
  private
  public :: pool_forward, pool_backward, pool_output_shape

  !> `pool_forward(layer, x, y, indices)`
  interface pool_forward
    module procedure forward_r32_i32, forward_r32_i64, forward_r64_i32, forward_r64_i64
  end interface pool_forward

  !> `pool_backward(layer, dy, dx, indices, x)` overwrites `dx`. A maximum needs `indices` or `x`.
  interface pool_backward
    module procedure backward_r32_i32, backward_r32_i64, backward_r64_i32, backward_r64_i64
  end interface pool_backward

contains

  !> The shape of the output for an input of the shape `x_shape`.
  function pool_output_shape(layer, x_shape, stat, errmsg) result(extents)
    type(neurtran_layer), intent(in) :: layer
    class(*), intent(in) :: x_shape(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer, allocatable :: extents(:)
    type(description), target :: pooling
    type(c_attribute), target :: attributes(max_attributes)
    type(c_view) :: x, y
    real(real64) :: given(size(x_shape))

    pooling = description_of(layer)
    call read_per_axis(pooling, "the shape", x_shape, given)
    x%rank = size(given)
    x%extents(:min(x%rank, max_rank)) = int(given(:min(x%rank, max_rank)), int64)
    if (.not. is_refused(pooling, "pooling", stat, errmsg)) then
      call report(neurtran_pool_output_shape(to_c(pooling, attributes), x, y), stat, errmsg)
    end if
    extents = shape_in(y)
  end function pool_output_shape

  subroutine pool(layer, is_forward, source, result, indices, x, stat, errmsg)
    type(neurtran_layer), intent(in) :: layer
    logical, intent(in) :: is_forward
    type(c_view), intent(in) :: source, result
    type(c_view), intent(in), optional :: indices, x
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(description), target :: pooling
    type(c_attribute), target :: attributes(max_attributes)

    pooling = description_of(layer)
    if (is_refused(pooling, "pooling", stat, errmsg)) return
    if (is_forward) then
      call report(neurtran_pool_forward(to_c(pooling, attributes), source, result, indices, c_null_ptr), stat, errmsg)
    else
      call report(neurtran_pool_backward(to_c(pooling, attributes), source, result, indices, x, c_null_ptr), stat, errmsg)
    end if
  end subroutine pool

  ! A generic can leave `indices` optional for only one of their kinds.
#define STEM(text) text

#define SUFFIX r32_i32
#define X_TYPE real(real32)
#define Y_TYPE integer(int32)
#include "pooling_calls.inc"

#define SUFFIX r64_i32
#define X_TYPE real(real64)
#define Y_TYPE integer(int32)
#include "pooling_calls.inc"

#define INDICES_REQUIRED

#define SUFFIX r32_i64
#define X_TYPE real(real32)
#define Y_TYPE integer(int64)
#include "pooling_calls.inc"

#define SUFFIX r64_i64
#define X_TYPE real(real64)
#define Y_TYPE integer(int64)
#include "pooling_calls.inc"

end module neurtran_pooling
