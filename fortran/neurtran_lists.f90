!> The arrays of a call that takes one `neurtran_array` or a list of them, on their way to the core.
module neurtran_lists
  use, intrinsic :: iso_c_binding, only: c_size_t
  use, intrinsic :: iso_fortran_env, only: int32
  use neurtran_abi, only: c_view
  use neurtran_arrays, only: call_stream, is_refused_arrays, is_refused_views, neurtran_array, views_of
  use neurtran_results, only: refuse
  implicit none(type, external)
  private
  public :: listed, is_refused_list

  !> One array or a list of them, as the C ABI takes it.
  type :: listed
    type(neurtran_array), allocatable :: arrays(:)
    type(c_view), allocatable :: views(:)
    integer(int32), allocatable :: truths(:)
    integer(c_size_t) :: count = 0
  end type listed

contains

  !> `are_inputs` marks the network's own inputs, which alone may be logicals that it reads.
  recursive logical function is_refused_list(given, list, stream, stat, errmsg, batch_first, are_inputs)
    type(neurtran_array), intent(in), optional :: given(..)
    type(listed), intent(out), target :: list
    type(call_stream), intent(inout) :: stream
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    logical, intent(in), optional :: are_inputs

    if (present(given)) list%count = size(given, kind=c_size_t)
    allocate (list%arrays(list%count), list%views(list%count))
    is_refused_list = .false.
    if (.not. present(given)) return
    is_refused_list = .true.
    select rank (given)
    rank (0)
      list%arrays(1) = given
    rank (1)
      list%arrays(:) = given
    rank default
      call refuse("a list of neurtran_array must have one axis", stat, errmsg, stream%network)
      return
    end select
    if (is_refused_arrays(list%arrays, stream, stat, errmsg)) return
    if (present(are_inputs)) then
      call views_of(list%arrays, list%views, list%truths)
    else
      call views_of(list%arrays, list%views)
    end if
    is_refused_list = is_refused_views(list%views, batch_first, stat, errmsg, stream%network)
  end function is_refused_list

end module neurtran_lists
