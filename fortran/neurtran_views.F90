!> Describes a Fortran array to the core, which is row-major: the axes are reversed, and no data moves.
module neurtran_views
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_int64_t, c_intptr_t, c_loc, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use neurtran_abi, only: c_view, max_rank, type_float16, type_float32, type_float64, type_int32, type_int64, type_int8
#ifdef __GFORTRAN__
  use neurtran_descriptors, only: is_component
#endif
  use neurtran_results, only: refuse
  implicit none(type, external)
  private
  public :: view_of, shape_in, lasting, is_refused_view

  !> In place of its element type, a view of an array that cannot be reached says why.
  integer(c_int32_t), parameter :: unevenly_spaced = -1, component = -2, perhaps_gathered = -3

#ifdef __GFORTRAN__
  logical, parameter :: is_gfortran = .true.
#else
  logical, parameter :: is_gfortran = .false.
#endif

  !> Sections pass as they are, with their strides. No dummy argument on the way here may be `contiguous`: gfortran 12
  !> then fails to pack a section that `associate` names, and crashes on an absent optional one.
  interface view_of
    module procedure view_of_r32, view_of_r64, view_of_i8, view_of_i16, view_of_i32, view_of_i64, view_of_l32, view_of_l64
  end interface view_of

contains

  !> The extents of a view, in Fortran's order.
  pure recursive function shape_in(view) result(extents)
    type(c_view), intent(in) :: view
    integer :: extents(view%rank)

    extents = int(view%extents(view%rank:1:-1))
  end function shape_in

  !> Records how far Fortran's `axis` steps, given the address of its second element.
  recursive subroutine set_stride(view, axis, second, element_size)
    type(c_view), intent(inout) :: view
    integer, intent(in) :: axis, element_size
    type(c_ptr), intent(in) :: second
    integer(c_intptr_t) :: bytes

    bytes = transfer(second, bytes) - transfer(view%data, bytes)
    view%strides(view%rank + 1 - axis) = bytes/element_size
    if (mod(bytes, int(element_size, c_intptr_t)) /= 0) view%element_type = unevenly_spaced
  end subroutine set_stride

  !> The view of a pointer's target, for use after the call that got the pointer has returned.
  !>
  !> Against the standard, gfortran lets a pointer take `x(indices, :)`, and frees its copy when that call returns. The copy
  !> is dense and all its `lower_bounds` are 0, and nothing else tells it from the host's own array. Other compilers refuse it.
  recursive function lasting(view, lower_bounds)
    type(c_view), intent(in) :: view
    integer(int64), intent(in) :: lower_bounds(:)
    type(c_view) :: lasting
    integer :: axis

    lasting = view
    if (.not. is_gfortran .or. view%element_type < 0 .or. view%rank == 0 .or. view%rank > max_rank) return
    if (any(lower_bounds /= 0) .or. any(view%extents(:view%rank) < 1)) return
    do axis = 1, view%rank
      if (view%extents(axis) > 1 .and. view%strides(axis) /= product(view%extents(axis + 1:view%rank))) return
    end do
    lasting%element_type = perhaps_gathered
  end function lasting

  !> Reports an array that cannot be reached. Each view passes here before it goes to the core.
  recursive logical function is_refused_view(views, stat, errmsg, network)
    type(c_view), intent(in) :: views(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t), intent(in), optional :: network

    is_refused_view = any(views%element_type < 0)
    if (.not. is_refused_view) return
    select case (minval(views%element_type))
    case (unevenly_spaced)
      call refuse("the elements of an array are not a whole number of elements apart, as in a packed type; pass a copy", &
                  stat, errmsg, network)
    case (component)
      call refuse("gfortran loses the place of a component such as cells%q in a neurtran_array, and of a pointer to one; "// &
                  "put the component itself into neurtran_copies, or pass a copy", stat, errmsg, network)
    case default
      call refuse("neurtran_array cannot refer to a section with a vector subscript; put it into neurtran_copies. "// &
                  "If it is a whole array whose lower bounds are all 0, write it as a section, as in x(:, :)", &
                  stat, errmsg, network)
    end select
  end function is_refused_view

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
