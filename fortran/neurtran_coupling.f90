!> The calls with which a host runs a network as one of its own schemes, on a network's handle.
module neurtran_coupling
  use, intrinsic :: iso_c_binding, only: c_int64_t
  use, intrinsic :: iso_fortran_env, only: int32, int64
  use neurtran_abi, only: c_view, neurtran_network_accumulate_gradients, neurtran_network_extrapolation, neurtran_network_sample
  use neurtran_arrays, only: call_stream, neurtran_array
  use neurtran_descriptions, only: complain, description, is_refused
  use neurtran_descriptors, only: component_advice, is_component_list
  use neurtran_lists, only: is_refused_list, listed
  use neurtran_results, only: refuse, report
  use neurtran_views, only: view_of
  implicit none(type, external)
  private
  public :: add_adjoint, draw_sample, find_extrapolation

contains

  recursive subroutine add_adjoint(handle, x, dy, dx, stat, errmsg, batch_first)
    integer(c_int64_t), intent(in) :: handle
    type(neurtran_array), intent(in) :: x(..), dy(..)
    type(neurtran_array), intent(in), optional :: dx(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(listed), target :: a, b, c
    type(call_stream) :: stream

    stream%network = handle
    if (is_refused_list(x, a, stream, stat, errmsg, batch_first, are_inputs=.true.)) return
    if (is_refused_list(dy, b, stream, stat, errmsg, batch_first)) return
    if (is_refused_list(dx, c, stream, stat, errmsg, batch_first)) return
    call report(neurtran_network_accumulate_gradients(handle, a%views, a%count, b%views, b%count, c%views, c%count, &
                                                      stream%handle), stat, errmsg)
  end subroutine add_adjoint

  recursive subroutine draw_sample(handle, x, y, step, columns, seed, stat, errmsg, batch_first)
    integer(c_int64_t), intent(in) :: handle
    type(neurtran_array), intent(in) :: x(..), y(..)
    class(*), intent(in) :: step, columns(..)
    class(*), intent(in), optional :: seed
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(listed), target :: a, b
    type(call_stream) :: stream
    type(description) :: options
    type(c_view) :: numbered
    integer(int64), allocatable, target :: numbers(:)
    integer(int64), allocatable :: seed_value
    integer(int64) :: step_value

    step_value = whole_number(options, "step", step)
    if (present(seed)) seed_value = whole_number(options, "seed", seed)
    allocate (numbers(size(columns)))
    if (is_component_list(columns)) call complain(options, "columns"//component_advice)
    select rank (columns)
    rank (0)
      numbers(1) = whole_number(options, "columns", columns)
    rank (1)
      call read_whole_numbers(options, columns, numbers)
    rank default
      call complain(options, "columns must be an integer or a list of them")
    end select
    if (is_refused(options, "sample", stat, errmsg, handle)) return
    stream%network = handle
    if (is_refused_list(x, a, stream, stat, errmsg, batch_first, are_inputs=.true.)) return
    if (is_refused_list(y, b, stream, stat, errmsg, batch_first)) return
    numbered = view_of(numbers)
    call report(neurtran_network_sample(handle, a%views, a%count, b%views, b%count, step_value, numbered, seed_value, &
                                        stream%handle), stat, errmsg)
  end subroutine draw_sample

  recursive subroutine read_whole_numbers(options, list, numbers)
    type(description), intent(inout) :: options
    class(*), intent(in) :: list(:)
    integer(int64), intent(out) :: numbers(:)
    integer :: i

    do i = 1, size(list)
      numbers(i) = whole_number(options, "columns", list(i))
    end do
  end subroutine read_whole_numbers

  recursive integer(int64) function whole_number(options, name, option)
    type(description), intent(inout) :: options
    character(*), intent(in) :: name
    class(*), intent(in) :: option

    select type (option)
    type is (integer(int32))
      whole_number = option
    type is (integer(int64))
      whole_number = option
    class default
      whole_number = 0
      call complain(options, name//" must be an integer of 32 or 64 bits")
    end select
  end function whole_number

  recursive subroutine find_extrapolation(handle, x, distances, stat, errmsg, batch_first)
    integer(c_int64_t), intent(in) :: handle
    type(neurtran_array), intent(in) :: x(..), distances(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(listed), target :: a, b
    type(call_stream) :: stream

    if (is_refused_list(x, a, stream, stat, errmsg, batch_first, are_inputs=.true.)) return
    if (is_refused_list(distances, b, stream, stat, errmsg)) return
    if (b%count /= 1) then
      call refuse("extrapolation: distances must be one array", stat, errmsg)
      return
    end if
    call report(neurtran_network_extrapolation(handle, a%views, a%count, b%views(1), stream%handle), stat, errmsg)
  end subroutine find_extrapolation

end module neurtran_coupling
