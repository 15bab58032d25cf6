!> Describes a Fortran array to the core, which is row-major: the axes are reversed, and no data moves.
module neurtran_views
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_intptr_t, c_loc, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use neurtran_abi, only: c_view, max_rank, type_float16, type_float32, type_float64, type_int8, type_int32, type_int64
  implicit none(type, external)
  private
  public :: view_of, shape_in

  !> Sections pass as they are, with their strides. No dummy argument on the way here may be `contiguous`: gfortran 12
  !> then fails to pack a section that `associate` names, and crashes on an absent optional one.
  interface view_of
    module procedure view_of_r32, view_of_r64, view_of_i8, view_of_i16, view_of_i32, view_of_i64, view_of_l32, view_of_l64
  end interface view_of

contains

  !> The extents of a view, in Fortran's order.
  pure function shape_in(view) result(extents)
    type(c_view), intent(in) :: view
    integer :: extents(view%rank)

    extents = int(view%extents(view%rank:1:-1))
  end function shape_in

  !> Records how far Fortran's `axis` steps, given the address of its second element.
  subroutine set_stride(view, axis, second, element_size)
    type(c_view), intent(inout) :: view
    integer, intent(in) :: axis, element_size
    type(c_ptr), intent(in) :: second
    integer(c_intptr_t) :: bytes

    bytes = transfer(second, bytes) - transfer(view%data, bytes)
    view%strides(view%rank + 1 - axis) = bytes/element_size
    if (mod(bytes, int(element_size, c_intptr_t)) /= 0) view%element_type = 0  ! Misaligned, so the core refuses it.
  end subroutine set_stride

#define VIEW_OF view_of_r32
#define ELEMENT real(real32)
#define ELEMENT_TYPE type_float32
#include "view_of.inc"

#define VIEW_OF view_of_r64
#define ELEMENT real(real64)
#define ELEMENT_TYPE type_float64
#include "view_of.inc"

#define VIEW_OF view_of_i8
#define ELEMENT integer(int8)
#define ELEMENT_TYPE type_int8
#include "view_of.inc"

#define VIEW_OF view_of_i16
#define ELEMENT integer(int16)
#define ELEMENT_TYPE type_float16
#include "view_of.inc"

#define VIEW_OF view_of_i32
#define ELEMENT integer(int32)
#define ELEMENT_TYPE type_int32
#include "view_of.inc"

#define VIEW_OF view_of_i64
#define ELEMENT integer(int64)
#define ELEMENT_TYPE type_int64
#include "view_of.inc"

#define VIEW_OF view_of_l32
#define ELEMENT logical(int32)
#define ELEMENT_TYPE type_int32
#include "view_of.inc"

#define VIEW_OF view_of_l64
#define ELEMENT logical(int64)
#define ELEMENT_TYPE type_int64
#include "view_of.inc"

end module neurtran_views
