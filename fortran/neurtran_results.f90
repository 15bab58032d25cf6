!> Hands statuses, messages and numbers back to the caller, whatever kinds it was compiled with.
module neurtran_results
  use, intrinsic :: iso_c_binding, only: c_char, c_f_pointer, c_int32_t, c_int64_t, c_null_char, c_ptr, c_size_t
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use neurtran_abi, only: neurtran_last_error_in_fortran, neurtran_network_refuse_on_field
  implicit none(type, external)
  private
  public :: report, refuse, is_real, store_real, text_at

  integer(c_int32_t), parameter :: invalid_argument = 1

  interface
    integer(c_size_t) function strlen(text) bind(c)
      import :: c_ptr, c_size_t
      implicit none(type, external)
      type(c_ptr), value :: text
    end function strlen
  end interface

contains

  !> Passes on the status of a call to the C ABI. Without `stat`, a failure stops the program.
  recursive subroutine report(status, stat, errmsg)
    integer(c_int32_t), intent(in) :: status
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: message

    if (status == 0) then
      if (present(stat)) call store_status(status, stat)
    else
      call text_at(neurtran_last_error_in_fortran(), message)
      call fail(status, message, stat, errmsg)
    end if
  end subroutine report

  !> As `report`, for a bad argument that the module itself has found. If the call is one that ranks make together on a split
  !> field, `network` is the handle through which the others learn of it.
  recursive subroutine refuse(message, stat, errmsg, network)
    character(*), intent(in) :: message
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t), intent(in), optional :: network

    if (present(network)) then
      call report(neurtran_network_refuse_on_field(network, message//c_null_char), stat, errmsg)
    else
      call fail(invalid_argument, message, stat, errmsg)
    end if
  end subroutine refuse

  recursive subroutine fail(status, message, stat, errmsg)
    integer(c_int32_t), intent(in) :: status
    character(*), intent(in) :: message
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (.not. present(stat)) error stop "neurtran: "//message
    call store_status(status, stat)
    if (present(errmsg)) errmsg = message
  end subroutine fail

  recursive subroutine store_status(status, stat)
    integer(c_int32_t), intent(in) :: status
    class(*), intent(inout) :: stat

    select type (stat)
    type is (integer(int32))
      stat = status
    type is (integer(int64))
      stat = status
    type is (integer(int16))
      stat = int(status, int16)
    type is (integer(int8))
      stat = int(status, int8)
    class default
      error stop "neurtran: stat must be an integer"
    end select
  end subroutine store_status

  !> Whether `store_real` can take this argument.
  recursive logical function is_real(variable)
    class(*), intent(in), optional :: variable

    is_real = .true.
    if (.not. present(variable)) return
    select type (variable)
    type is (real(real32))
    type is (real(real64))
    class default
      is_real = .false.
    end select
  end function is_real

  recursive subroutine store_real(number, variable)
    real(real64), intent(in) :: number
    class(*), intent(inout), optional :: variable
    integer(int64), parameter :: infinity_bits = shiftl(2047_int64, 52)

    if (.not. present(variable)) return
    select type (variable)
    type is (real(real32))
      ! An overflow here would trap in a host that asks for that, and so would the minimum of a NaN.
      if (ibclr(transfer(number, 0_int64), 63) > infinity_bits) then  ! ifx takes `number /= number` to be false.
        variable = real(number, real32)
      else
        variable = real(sign(min(abs(number), real(huge(variable), real64)), number), real32)
      end if
    type is (real(real64))
      variable = number
    end select
  end subroutine store_real

  !> A subroutine, since gfortran keeps the length of a function's deferred-length result in a static variable.
  recursive subroutine text_at(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: letters(:)

    call c_f_pointer(address, letters, [strlen(address)])
    allocate (character(size(letters)) :: text)
    text(:) = transfer(letters, text)
  end subroutine text_at

end module neurtran_results
