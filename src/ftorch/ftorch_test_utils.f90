!> The comparisons that FTorch's hosts use in their tests.
module ftorch_test_utils
  use, intrinsic :: iso_c_binding, only: c_loc
  use, intrinsic :: iso_fortran_env, only: output_unit, real32, real64
  use ftorch_errors, only: require_success
  use neurtran_abi, only: c_view, neurtran_copy, type_float64
  use neurtran_views, only: view_of
  implicit none(type, external)
  private
  public :: isclose, allclose, assert_isclose, assert_allclose, test_print

  !> `allclose(got, expect, test_name, [rtol, print_result])` tells whether the shapes agree, and each element is within
  !> `rtol*abs(expect)`, by default with `rtol=1e-5`. The other three names do the same.
  interface allclose
    module procedure are_close_r32, are_close_r64
  end interface allclose

  interface isclose
    module procedure are_close_r32, are_close_r64
  end interface isclose

  interface assert_allclose
    module procedure are_close_r32, are_close_r64
  end interface assert_allclose

  interface assert_isclose
    module procedure are_close_r32, are_close_r64
  end interface assert_isclose

contains

  recursive subroutine test_print(test_name, message, test_pass)
    character(*), intent(in) :: test_name, message
    logical, intent(in) :: test_pass

    write (output_unit, "(5a)") merge("PASSED", "FAILED", test_pass), " :: [", trim(test_name), "] ", trim(message)
  end subroutine test_print

  recursive logical function are_close_r32(got, expect, test_name, rtol, print_result)
    real(real32), intent(in), target :: got(..), expect(..)
    character(*), intent(in) :: test_name
    real(real32), intent(in), optional :: rtol
    logical, intent(in), optional :: print_result
    real(real64), allocatable :: tolerance

    if (present(rtol)) tolerance = real(rtol, real64)
    are_close_r32 = are_close(view_of(got), view_of(expect), test_name, tolerance, print_result)
  end function are_close_r32

  recursive logical function are_close_r64(got, expect, test_name, rtol, print_result)
    real(real64), intent(in), target :: got(..), expect(..)
    character(*), intent(in) :: test_name
    real(real64), intent(in), optional :: rtol
    logical, intent(in), optional :: print_result

    are_close_r64 = are_close(view_of(got), view_of(expect), test_name, rtol, print_result)
  end function are_close_r64

  recursive logical function are_close(got, expect, test_name, rtol, print_result)
    type(c_view), intent(in) :: got, expect
    character(*), intent(in) :: test_name
    real(real64), intent(in), optional :: rtol
    logical, intent(in), optional :: print_result
    real(real64), allocatable :: found(:), wanted(:)
    real(real64) :: tolerance
    character(40) :: message

    tolerance = 1e-5_real64
    if (present(rtol)) tolerance = rtol
    message = "the shapes differ"
    are_close = got%rank == expect%rank .and. all(got%extents == expect%extents)
    if (are_close) then
      call read_elements(got, found)
      call read_elements(expect, wanted)
      are_close = all(abs(found - wanted) <= tolerance*abs(wanted))
      write (message, "(a, es10.3)") "relative tolerance", tolerance
    end if
    if (present(print_result)) then
      if (.not. print_result) return
    end if
    call test_print(test_name, message, are_close)
  end function are_close

  recursive subroutine read_elements(view, elements)
    type(c_view), intent(in) :: view
    real(real64), allocatable, intent(out), target :: elements(:)
    type(c_view) :: dense

    allocate (elements(product(view%extents(:view%rank))))
    if (size(elements) == 0) return
    dense = view
    dense%data = c_loc(elements)
    dense%element_type = type_float64
    dense%strides = 0
    call require_success(neurtran_copy(view, dense))
  end subroutine read_elements

end module ftorch_test_utils
