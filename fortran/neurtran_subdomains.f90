!> A rank's part of a field: its box for the core, and the reach of a network.
module neurtran_subdomains
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_int64_t, c_size_t
  use, intrinsic :: iso_fortran_env, only: int32, int64, real64
  use neurtran_abi, only: c_reach, c_subdomain, neurtran_network_reach
  use neurtran_descriptions, only: complain, described, description, is_refused, number_in
  use neurtran_results, only: report
  implicit none(type, external)
  private
  public :: subdomain_of, find_reach

contains

  !> From Fortran's order of axes, and its cells from 1, to the core's. Lists that do not fit give no axes, which all the
  !> ranks then refuse together.
  recursive function subdomain_of(field, first, last, periodic) result(own)
    class(*), intent(in) :: field(:), first(:), last(:)
    class(*), intent(in), optional :: periodic(:)
    type(c_subdomain) :: own
    type(description) :: reading
    integer :: axes, status, i

    axes = size(field)
    if (axes > size(own%field) .or. size(first) /= axes .or. size(last) /= axes) return
    reading = described("subdomain")
    own%field(axes:1:-1) = whole_numbers(reading, "field", field)
    own%begin(axes:1:-1) = whole_numbers(reading, "first", first) - 1
    own%end(axes:1:-1) = whole_numbers(reading, "last", last)
    if (present(periodic)) then
      if (size(periodic) /= axes) return
      do i = 1, axes
        own%periodic(axes + 1 - i) = merge(1_c_int32_t, 0_c_int32_t, abs(number_in(reading, "periodic", periodic(i))) > 0)
      end do
    end if
    if (.not. is_refused(reading, "subdomain", status)) own%axes = int(axes, c_size_t)
  end function subdomain_of

  recursive subroutine find_reach(handle, field, halo, multiple, stat, errmsg)
    integer(c_int64_t), intent(in) :: handle
    class(*), intent(in) :: field(:)
    class(*), intent(inout) :: halo(:)
    class(*), intent(inout), optional :: multiple(:), stat
    character(*), intent(inout), optional :: errmsg
    type(description) :: reading
    integer(c_int64_t) :: extents(size(field)), zeros(size(field))
    type(c_reach) :: found
    integer(c_int32_t) :: status

    reading = described("reach")
    extents(size(field):1:-1) = whole_numbers(reading, "field", field)
    zeros = 0
    call store_each(reading, "halo", zeros, halo)
    if (present(multiple)) call store_each(reading, "multiple", zeros, multiple)
    if (is_refused(reading, "reach", stat, errmsg)) return
    status = neurtran_network_reach(handle, extents, size(field, kind=c_size_t), found)
    if (status == 0) call store_each(reading, "halo", found%halo(:size(field)), halo)
    if (status == 0 .and. present(multiple)) call store_each(reading, "multiple", found%multiple(:size(field)), multiple)
    call report(status, stat, errmsg)
  end subroutine find_reach

  recursive function whole_numbers(reading, name, list) result(numbers)
    type(description), intent(inout) :: reading
    character(*), intent(in) :: name
    class(*), intent(in) :: list(:)
    integer(c_int64_t) :: numbers(size(list))
    real(real64) :: number
    integer :: i

    numbers = 0
    do i = 1, size(list)
      number = number_in(reading, name, list(i))
      if (abs(number) < 2.0_real64**53) numbers(i) = int(number, c_int64_t)
      if (.not. abs(number - real(numbers(i), real64)) <= 0) call complain(reading, name//" must hold whole numbers")
    end do
  end function whole_numbers

  !> Stores the core's numbers in Fortran's order of axes.
  recursive subroutine store_each(reading, name, numbers, list)
    type(description), intent(inout) :: reading
    character(*), intent(in) :: name
    integer(c_int64_t), intent(in) :: numbers(:)
    class(*), intent(inout) :: list(:)

    if (size(list) /= size(numbers)) then
      call complain(reading, name//" needs an entry for each axis of the field")
      return
    end if
    select type (list)
    type is (integer(int32))
      list = int(numbers(size(numbers):1:-1), int32)
    type is (integer(int64))
      list = numbers(size(numbers):1:-1)
    class default
      call complain(reading, name//" must hold integers")
    end select
  end subroutine store_each

end module neurtran_subdomains
