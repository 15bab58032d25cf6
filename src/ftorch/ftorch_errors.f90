!> FTorch's calls have no status. One that fails writes a line to standard error, and ends the program with the status 1.
module ftorch_errors
  use, intrinsic :: iso_c_binding, only: c_int32_t
  use, intrinsic :: iso_fortran_env, only: error_unit
  use neurtran_abi, only: neurtran_last_error
  use neurtran_results, only: text_at
  implicit none(type, external)
  private
  public :: abandon, require_success

contains

  recursive subroutine abandon(message)
    character(*), intent(in) :: message

    write (error_unit, "(2a)") "[ERROR]: ", message
    stop 1, quiet=.true.
  end subroutine abandon

  !> For the status of a call to the C ABI. Tensors have PyTorch's order of axes, and so have the shapes in the message.
  recursive subroutine require_success(status)
    integer(c_int32_t), intent(in) :: status
    character(:), allocatable :: message

    if (status == 0) return
    call text_at(neurtran_last_error(), message)
    call abandon(message)
  end subroutine require_success

end module ftorch_errors
