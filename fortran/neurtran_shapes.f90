!> Lists of shapes that differ in rank, for the option `input_shapes`.
module neurtran_shapes
  use, intrinsic :: iso_fortran_env, only: int32, int64
  use neurtran_abi, only: max_rank
  use neurtran_descriptions, only: complain, description, set_text
  use neurtran_descriptors, only: component_advice, is_component_list
  implicit none(type, external)
  private
  public :: neurtran_shape, set_shapes

  !> Holds the shape of one array, for a list of `input_shapes` such as `[neurtran_shape([40, -1]), neurtran_shape(shape(ps))]`.
  type :: neurtran_shape
    private
    integer :: rank = 0
    integer(int64) :: extents(max_rank) = 0
  end type neurtran_shape

  !> Returns the shape with these `extents`, or without them the shape of a scalar.
  interface neurtran_shape
    module procedure shape_of_scalar, shape_from_i32, shape_from_i64
  end interface neurtran_shape

contains

  recursive function shape_of_scalar() result(self)
    type(neurtran_shape) :: self

    self%rank = 0
  end function shape_of_scalar

  recursive function shape_from_i32(extents) result(self)
    integer(int32), intent(in) :: extents(:)
    type(neurtran_shape) :: self

    self = shape_from_i64(int(extents, int64))
  end function shape_from_i32

  recursive function shape_from_i64(extents) result(self)
    integer(int64), intent(in) :: extents(:)
    type(neurtran_shape) :: self

    self%rank = size(extents)
    if (self%rank <= max_rank) self%extents(:self%rank) = extents
  end function shape_from_i64

  !> `shapes` is the extents of one array, or a list of `neurtran_shape`. They cross to the core as text, in its order of axes.
  recursive subroutine set_shapes(options, name, shapes)
    type(description), intent(inout) :: options
    character(*), intent(in) :: name
    class(*), intent(in), optional :: shapes(..)
    character(*), parameter :: kinds = " must be a list of integers, or of neurtran_shape"
    character(:), allocatable :: text

    if (.not. present(shapes)) return
    text = ""
    if (is_component_list(shapes)) call complain(options, name//component_advice)
    select rank (shapes)
    rank (1)
      call append_all(shapes)
    rank default
      call complain(options, name//kinds)
    end select
    call set_text(options, name, text)

  contains

    recursive subroutine append_all(list)
      class(*), intent(in) :: list(:)
      integer :: i

      select type (list)
      type is (neurtran_shape)
        do i = 1, size(list)
          call append(list(i))
        end do
      type is (integer(int32))
        call append(shape_from_i32(list))
      type is (integer(int64))
        call append(shape_from_i64(list))
      class default
        call complain(options, name//kinds)
      end select
    end subroutine append_all

    recursive subroutine append(one)
      type(neurtran_shape), intent(in) :: one
      character(24*max_rank) :: digits

      if (one%rank > max_rank) then
        call complain(options, name//" has too many axes: an array can have at most 8")
      else
        write (digits, "(*(i0, :, ','))") one%extents(one%rank:1:-1)
        text = text//"("//trim(digits)//")"
      end if
    end subroutine append

  end subroutine set_shapes

end module neurtran_shapes
