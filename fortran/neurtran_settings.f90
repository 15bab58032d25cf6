!> The settings of the whole process: messages and threads.
module neurtran_settings
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_funloc, c_funptr, c_int32_t, c_loc, c_null_funptr, c_null_ptr, &
    c_ptr
  use, intrinsic :: iso_fortran_env, only: int32, int64
  use neurtran_results, only: refuse, report, text_at
  implicit none(type, external)
  private
  public :: neurtran_set_message_handler, neurtran_set_verbosity, neurtran_set_num_threads

  abstract interface
    !> Receives one line: a warning at level 1, and progress at level 2.
    subroutine message_handler(level, text)
      import :: int32
      implicit none(type, external)
      integer(int32), intent(in) :: level
      character(*), intent(in) :: text
    end subroutine message_handler
  end interface

  type :: listener
    procedure(message_handler), pointer, nopass :: handler => null()
  end type listener

  type(listener), target :: host

  interface
    integer(c_int32_t) function set_handler(handler, context) bind(c, name="neurtran_set_message_handler")
      import :: c_funptr, c_int32_t, c_ptr
      implicit none(type, external)
      type(c_funptr), value :: handler
      type(c_ptr), value :: context
    end function set_handler

    integer(c_int32_t) function set_verbosity(level) bind(c, name="neurtran_set_verbosity")
      import :: c_int32_t
      implicit none(type, external)
      integer(c_int32_t), value :: level
    end function set_verbosity

    integer(c_int32_t) function set_num_threads(count) bind(c, name="neurtran_set_num_threads")
      import :: c_int32_t
      implicit none(type, external)
      integer(c_int32_t), value :: count
    end function set_num_threads
  end interface

contains

  !> Sends warnings and progress messages to `handler(level, text)`. Without `handler`, they go to standard error again.
  recursive subroutine neurtran_set_message_handler(handler)
    procedure(message_handler), optional :: handler

    if (present(handler)) then
      host%handler => handler
      call report(set_handler(c_funloc(pass_on), c_loc(host)))
    else
      call report(set_handler(c_null_funptr, c_null_ptr))
    end if
  end subroutine neurtran_set_message_handler

  recursive subroutine pass_on(level, text, context) bind(c, name="")
    integer(c_int32_t), value :: level
    type(c_ptr), value :: text, context
    type(listener), pointer :: receiver
    character(:), allocatable :: line

    call c_f_pointer(context, receiver)
    call text_at(text, line)
    call receiver%handler(level, line)
  end subroutine pass_on

  !> Sets which messages are reported: 0 is silent, 1 gives warnings, and 2, the default, gives progress too.
  recursive subroutine neurtran_set_verbosity(level, stat, errmsg)
    class(*), intent(in) :: level
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: number

    if (is_integer(level, number, stat, errmsg)) call report(set_verbosity(number), stat, errmsg)
  end subroutine neurtran_set_verbosity

  !> Sets the most threads that one call may use. With 0, the default, it uses as many as OpenMP would give the caller.
  recursive subroutine neurtran_set_num_threads(count, stat, errmsg)
    class(*), intent(in) :: count
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int32_t) :: number

    if (is_integer(count, number, stat, errmsg)) call report(set_num_threads(number), stat, errmsg)
  end subroutine neurtran_set_num_threads

  recursive logical function is_integer(setting, number, stat, errmsg)
    class(*), intent(in) :: setting
    integer(c_int32_t), intent(out) :: number
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(int64), parameter :: limit = huge(number)

    is_integer = .true.
    select type (setting)
    type is (integer(int32))
      number = setting
    type is (integer(int64))
      number = int(max(-limit, min(setting, limit)), c_int32_t)
    class default
      number = 0
      is_integer = .false.
      call refuse("this setting must be an integer of 32 or 64 bits", stat, errmsg)
    end select
  end function is_integer

end module neurtran_settings
