!> The work behind a network's calls for its names, its parameters, its gradients and its summary.
module neurtran_parameters
  use, intrinsic :: iso_c_binding, only: c_associated, c_int32_t, c_int64_t, c_loc, c_null_char, c_null_ptr, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int32, int64, output_unit
  use neurtran_abi, only: c_attribute, c_description, c_view, neurtran_network_get_parameters, neurtran_network_input_name, &
    neurtran_network_load_weights_with, neurtran_network_parameter_shape, neurtran_network_summary_in_fortran
  use neurtran_descriptions, only: described, description, is_refused, max_attributes, set_scalar, set_text, to_c
  use neurtran_results, only: refuse, report, text_at
  use neurtran_views, only: is_refused_view, shape_in
  implicit none(type, external)
  private
  public :: exchange, list_names, read_weights, shape_of_parameter, write_summary

contains

  recursive subroutine exchange(c_call, handle, values, name, stat, errmsg)
    procedure(neurtran_network_get_parameters) :: c_call
    integer(c_int64_t), intent(in) :: handle
    type(c_view), intent(in) :: values
    character(*), intent(in), optional :: name
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (is_refused_view([values], stat, errmsg)) return
    if (present(name)) then
      call report(c_call(handle, values, trim(name)//c_null_char, c_null_ptr), stat, errmsg)
    else
      call report(c_call(handle, values, c_null_char, c_null_ptr), stat, errmsg)
    end if
  end subroutine exchange

  recursive subroutine read_weights(handle, path, names, transposed, ignore, stat, errmsg)
    integer(c_int64_t), intent(in) :: handle
    character(*), intent(in) :: path
    character(*), intent(in), optional :: names, ignore
    class(*), intent(in), optional :: transposed
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(description), target :: options
    type(c_attribute), target :: attributes(max_attributes)
    type(c_description) :: given
    character(:), allocatable, target :: pairs, ignored

    options = described("options")
    call set_text(options, "names", "")
    call set_text(options, "ignore", "")
    call set_scalar(options, "transposed", transposed)
    if (is_refused(options, "load_weights", stat, errmsg)) return
    given = to_c(options, attributes)
    ! These two may be longer than a description's own texts.
    if (present(names)) then
      pairs = trim(names)//c_null_char
      attributes(1)%text = c_loc(pairs)
    end if
    if (present(ignore)) then
      ignored = trim(ignore)//c_null_char
      attributes(2)%text = c_loc(ignored)
    end if
    call report(neurtran_network_load_weights_with(handle, trim(path)//c_null_char, given), stat, errmsg)
  end subroutine read_weights

  recursive subroutine list_names(c_call, handle, names, stat, errmsg)
    procedure(neurtran_network_input_name) :: c_call
    integer(c_int64_t), intent(in) :: handle
    character(:), allocatable, intent(out) :: names(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: name
    integer(c_int32_t) :: status
    integer :: i, found, longest

    found = 0
    longest = 0
    do while (has_name(found + 1))
      found = found + 1
      longest = max(longest, len(name))
    end do
    allocate (character(longest) :: names(found))
    do i = 1, found
      if (has_name(i)) names(i) = name
    end do
    call report(status, stat, errmsg)

  contains

    recursive logical function has_name(place)
      integer, intent(in) :: place
      type(c_ptr) :: address

      address = c_null_ptr
      status = c_call(handle, int(place - 1, c_size_t), address)
      has_name = c_associated(address)
      if (has_name) call text_at(address, name)
    end function has_name

  end subroutine list_names

  recursive subroutine shape_of_parameter(handle, name, extents, stat, errmsg)
    integer(c_int64_t), intent(in) :: handle
    character(*), intent(in) :: name
    integer, allocatable, intent(out) :: extents(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_view) :: array

    call report(neurtran_network_parameter_shape(handle, trim(name)//c_null_char, array), stat, errmsg)
    extents = shape_in(array)
  end subroutine shape_of_parameter

  recursive subroutine write_summary(handle, unit, stat, errmsg)
    integer(c_int64_t), intent(in) :: handle
    class(*), intent(in), optional :: unit
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: text
    character(200) :: reason
    type(c_ptr) :: address
    integer(c_int32_t) :: status
    integer(int64) :: to
    integer :: first, last, failure

    to = output_unit
    if (present(unit)) then
      select type (unit)
      type is (integer(int32))
        to = unit
      type is (integer(int64))
        to = unit
      class default
        call refuse("summary: unit must be an integer", stat, errmsg)
        return
      end select
    end if
    address = c_null_ptr
    status = neurtran_network_summary_in_fortran(handle, address)
    call report(status, stat, errmsg)
    if (status /= 0) return
    call text_at(address, text)
    first = 1
    do last = 1, len(text)
      if (text(last:last) /= new_line(text)) cycle
      write (to, "(a)", iostat=failure, iomsg=reason) text(first:last - 1)
      if (failure /= 0) then
        call refuse("summary: "//trim(reason), stat, errmsg)
        return
      end if
      first = last + 1
    end do
  end subroutine write_summary

end module neurtran_parameters
