!> The type `neurtran_copies`: a list of arrays that is safe with any argument, because it owns their values.
module neurtran_copy_lists
  use, intrinsic :: iso_c_binding, only: c_loc
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use neurtran_abi, only: c_view, max_rank, neurtran_copy
  use neurtran_arrays, only: array_in, max_name_length, neurtran_array
  use neurtran_results, only: refuse, report
  use neurtran_views, only: is_refused_view, view_of
  implicit none(type, external)
  private
  public :: neurtran_copies, arrays_in

  type :: copy
    character(max_name_length) :: name = ""
    type(c_view) :: view  ! It has no address, since an assignment of the list moves the values.
    logical :: is_logical = .false.
    integer(int64), allocatable :: words(:)
  end type copy

  !> Holds copies of arrays, for the inputs or the outputs of a call. A `key` is the name of an input or an output, or its
  !> position in the list, from 1. Put an array for each result that you want too: the call overwrites that copy.
  type :: neurtran_copies
    private
    type(copy), allocatable :: copies(:)
  contains
    procedure, private :: put_r32, put_r64, put_i32, put_i64, put_l32, put_l64
    !> Copies `array` into the list, where it replaces any earlier array with this key.
    generic :: put => put_r32, put_r64, put_i32, put_i64, put_l32, put_l64
    procedure, private :: get_r32, get_r64, get_i32, get_i64, get_l32, get_l64
    !> Copies the entry `key` into `array`, which must have the type and the shape of the array that was put.
    generic :: get => get_r32, get_r64, get_i32, get_i64, get_l32, get_l64
  end type neurtran_copies

contains

  !> The result refers to the values in `list`. It is empty if that is absent.
  recursive function arrays_in(list) result(arrays)
    type(neurtran_copies), intent(in), optional, target :: list
    type(neurtran_array), allocatable :: arrays(:)
    integer :: i, length

    length = 0
    if (present(list)) length = length_of(list)
    allocate (arrays(length))
    do i = 1, length
      arrays(i) = array_in(view_in(list%copies(i)), list%copies(i)%name, list%copies(i)%is_logical)
    end do
  end function arrays_in

  recursive integer function length_of(list)
    type(neurtran_copies), intent(in) :: list

    length_of = 0
    if (allocated(list%copies)) length_of = size(list%copies)
  end function length_of

  recursive type(c_view) function view_in(one)
    type(copy), intent(in), target :: one

    view_in = one%view
    view_in%data = c_loc(one%words)
  end function view_in

  !> Finds the `place` of `key`. A call that `may_add` also takes a new name, or the place after the last.
  recursive logical function is_found(list, key, may_add, place, name, stat, errmsg)
    type(neurtran_copies), intent(in) :: list
    class(*), intent(in) :: key
    logical, intent(in) :: may_add
    integer, intent(out) :: place
    character(max_name_length), intent(out) :: name
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(80) :: message
    integer(int64) :: number

    is_found = .false.
    place = 0
    name = ""
    select type (key)
    type is (character(*))
      if (len_trim(key) == 0 .or. len_trim(key) > max_name_length) then
        call refuse("a name in neurtran_copies must have from 1 to 255 characters", stat, errmsg)
        return
      end if
      name = key
      do place = 1, length_of(list)
        if (list%copies(place)%name == name) exit
      end do
      is_found = may_add .or. place <= length_of(list)
      if (.not. is_found) call refuse("no array has been put under the name '"//trim(name)//"'", stat, errmsg)
      return
    type is (integer(int32))
      number = key
    type is (integer(int64))
      number = key
    class default
      call refuse("a key in neurtran_copies must be a name, or a place from 1", stat, errmsg)
      return
    end select
    is_found = number >= 1 .and. number <= length_of(list) + merge(1, 0, may_add)
    if (is_found) then
      place = int(number)
      if (place <= length_of(list)) name = list%copies(place)%name
    else
      write (message, "(a, i0, a, i0)") "the list has ", length_of(list), " arrays, and so no place ", number
      call refuse(trim(message), stat, errmsg)
    end if
  end function is_found

  !> `bits` is the storage size of an element.
  recursive subroutine put_view(self, key, source, bits, is_logical, stat, errmsg)
    type(neurtran_copies), intent(inout) :: self
    class(*), intent(in) :: key
    type(c_view), intent(in) :: source
    integer, intent(in) :: bits
    logical, intent(in) :: is_logical
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(copy), target :: made
    integer(int64) :: words
    integer :: place, failure

    if (is_refused_view([source], stat, errmsg)) return
    if (.not. is_found(self, key, .true., place, made%name, stat, errmsg)) return
    made%view%element_type = source%element_type
    made%view%rank = source%rank
    made%view%extents = source%extents
    made%is_logical = is_logical
    words = 1 + product(max(0_int64, source%extents(:min(source%rank, max_rank))))/(64/bits)
    allocate (made%words(words), stat=failure)
    if (failure /= 0) then
      call refuse("there is no memory for a copy of the array", stat, errmsg)
      return
    end if
    associate (status => neurtran_copy(source, view_in(made)))
      if (status == 0) then
        if (place > length_of(self)) call lengthen(self)
        call move(made, self%copies(place))
      end if
      call report(status, stat, errmsg)
    end associate
  end subroutine put_view

  recursive subroutine get_view(self, key, destination, is_logical, stat, errmsg)
    type(neurtran_copies), intent(in), target :: self
    class(*), intent(in) :: key
    type(c_view), intent(in) :: destination
    logical, intent(in) :: is_logical
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(max_name_length) :: name
    integer :: place

    if (is_refused_view([destination], stat, errmsg)) return
    if (.not. is_found(self, key, .false., place, name, stat, errmsg)) return
    if (self%copies(place)%view%element_type /= destination%element_type .or. &
        (self%copies(place)%is_logical .neqv. is_logical)) then
      call refuse("get needs an array of the type and kind of the one that was put", stat, errmsg)
    else
      call report(neurtran_copy(view_in(self%copies(place)), destination), stat, errmsg)
    end if
  end subroutine get_view

  recursive subroutine lengthen(list)
    type(neurtran_copies), intent(inout) :: list
    type(copy), allocatable :: longer(:)
    integer :: i

    allocate (longer(length_of(list) + 1))
    do i = 1, length_of(list)
      call move(list%copies(i), longer(i))
    end do
    call move_alloc(longer, list%copies)
  end subroutine lengthen

  !> An assignment would copy the values.
  recursive subroutine move(from, to)
    type(copy), intent(inout) :: from, to

    to%name = from%name
    to%view = from%view
    to%is_logical = from%is_logical
    call move_alloc(from%words, to%words)
  end subroutine move

#define PROCEDURES "copied_array.inc"
#include "element_kinds.inc"

end module neurtran_copy_lists
