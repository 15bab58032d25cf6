!> A name with attributes: a layer, an optimiser or the options of a call.
!>
!> It has a fixed size, since gfortran 12 leaks allocatable components inside array constructors. Options are
!> `class(*)`, so that one module serves hosts with any default kinds. A function cannot report a wrong option, so
!> the description keeps the complaint for the call that uses it.
module neurtran_descriptions
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int64_t, c_loc, c_null_char
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
  use neurtran_abi, only: c_attribute, c_description, max_rank
  use neurtran_descriptors, only: component_advice, is_component_list
  use neurtran_results, only: refuse
  implicit none(type, external)
  private
  public :: description, described, max_attributes, set_text, set_numbers, set_scalar, set_per_axis, read_per_axis
  public :: complain, has_complaint, is_refused, number_in, read_numbers, to_c

  integer, parameter :: max_attributes = 24, max_letters = 1024, max_numbers = 64

  type :: slot
    integer :: name = 0, text = 0, numbers = 0, count = 0
  end type slot

  type :: description
    private
    integer :: slots_used = 0, letters_used = 1, numbers_used = 0
    type(slot) :: slots(max_attributes)
    character(kind=c_char) :: letters(max_letters) = c_null_char
    real(c_double) :: numbers(max_numbers) = 0
    character(128) :: complaint = ""
  end type description

contains

  recursive function described(name) result(self)
    character(*), intent(in) :: name
    type(description) :: self
    integer :: start

    self%letters_used = 0
    call add_letters(self, name, start)
  end function described

  recursive subroutine complain(self, message)
    type(description), intent(inout) :: self
    character(*), intent(in) :: message

    if (self%complaint == "") self%complaint = message
  end subroutine complain

  recursive logical function has_complaint(self)
    type(description), intent(in) :: self

    has_complaint = self%complaint /= ""
  end function has_complaint

  !> Reports the description's complaint, if it has one.
  recursive logical function is_refused(self, owner, stat, errmsg, network)
    type(description), intent(in) :: self
    character(*), intent(in) :: owner
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t), intent(in), optional :: network

    is_refused = self%complaint /= ""
    if (is_refused) call refuse(owner//": "//trim(self%complaint), stat, errmsg, network)
  end function is_refused

  !> The result points into both arguments.
  recursive function to_c(self, attributes) result(c)
    type(description), intent(in), target :: self
    type(c_attribute), intent(out), target :: attributes(max_attributes)
    type(c_description) :: c
    integer :: i

    do i = 1, self%slots_used
      attributes(i)%name = c_loc(self%letters(self%slots(i)%name))
      if (self%slots(i)%text > 0) attributes(i)%text = c_loc(self%letters(self%slots(i)%text))
      if (self%slots(i)%count > 0) attributes(i)%numbers = c_loc(self%numbers(self%slots(i)%numbers))
      attributes(i)%count = self%slots(i)%count
    end do
    c%name = c_loc(self%letters)
    c%attributes = c_loc(attributes)
    c%count = self%slots_used
  end function to_c

  recursive subroutine add_letters(self, text, start)
    type(description), intent(inout) :: self
    character(*), intent(in) :: text
    integer, intent(out) :: start
    integer :: i

    start = 1
    if (self%letters_used + len_trim(text) >= max_letters) then
      call complain(self, "its name and options are too long: together they can have about 900 characters")
      return
    end if
    start = self%letters_used + 1
    do i = 1, len_trim(text)
      self%letters(self%letters_used + i) = text(i:i)
    end do
    self%letters_used = start + len_trim(text)
  end subroutine add_letters

  recursive subroutine add_slot(self, name, value)
    type(description), intent(inout) :: self
    character(*), intent(in) :: name
    type(slot), value :: value

    if (self%slots_used == max_attributes) then
      call complain(self, "it can have at most 24 attributes")
      return
    end if
    call add_letters(self, name, value%name)
    self%slots_used = self%slots_used + 1
    self%slots(self%slots_used) = value
  end subroutine add_slot

  recursive subroutine set_text(self, name, text)
    type(description), intent(inout) :: self
    character(*), intent(in) :: name
    character(*), intent(in), optional :: text
    type(slot) :: made

    if (.not. present(text)) return
    call add_letters(self, text, made%text)
    call add_slot(self, name, made)
  end subroutine set_text

  recursive subroutine set_numbers(self, name, numbers)
    type(description), intent(inout) :: self
    character(*), intent(in) :: name
    real(real64), intent(in) :: numbers(:)
    type(slot) :: made

    if (self%numbers_used + size(numbers) > max_numbers) then
      call complain(self, "its options have too many numbers")
      return
    end if
    made%numbers = self%numbers_used + 1
    made%count = size(numbers)
    self%numbers_used = self%numbers_used + size(numbers)
    self%numbers(made%numbers:self%numbers_used) = numbers
    call add_slot(self, name, made)
  end subroutine set_numbers

  !> Takes a number, a logical or a text, of any kind.
  recursive subroutine set_scalar(self, name, option)
    type(description), intent(inout) :: self
    character(*), intent(in) :: name
    class(*), intent(in), optional :: option
    character(20) :: digits

    if (.not. present(option)) return
    select type (option)
    type is (character(*))
      call set_text(self, name, option)
    type is (integer(int64))
      if (option > 2_int64**53 .or. option < -2_int64**53) then  ! Too long for a double.
        write (digits, "(i0)") option
        call set_text(self, name, digits)
      else
        call set_numbers(self, name, [real(option, real64)])
      end if
    class default
      call set_numbers(self, name, [number_in(self, name, option)])
    end select
  end subroutine set_scalar

  recursive function number_in(self, name, option) result(number)
    type(description), intent(inout) :: self
    character(*), intent(in) :: name
    class(*), intent(in) :: option
    real(real64) :: number

    select type (option)
    type is (integer(int32))
      number = real(option, real64)
    type is (integer(int64))
      number = real(option, real64)
    type is (integer(int16))
      number = real(option, real64)
    type is (integer(int8))
      number = real(option, real64)
    type is (real(real32))
      number = real(option, real64)
    type is (real(real64))
      number = option
    type is (logical)
      number = merge(1, 0, option)
    type is (logical(int64))
      number = merge(1, 0, option)
    type is (logical(int8))
      number = merge(1, 0, option)
    class default
      number = 0
      call complain(self, name//" must be a number or a logical, of at most 64 bits")
    end select
  end function number_in

  !> A list of numbers of any type, or a single one.
  recursive subroutine read_numbers(self, name, option, numbers)
    type(description), intent(inout) :: self
    character(*), intent(in) :: name
    class(*), intent(in) :: option(..)
    real(real64), allocatable, intent(out) :: numbers(:)

    allocate (numbers(size(option)), source=1.0_real64)
    if (is_component_list(option)) call complain(self, name//component_advice)
    select rank (option)
    rank (0)
      numbers(1) = number_in(self, name, option)
    rank (1)
      call read_each(option)
    rank default
      call complain(self, name//" must be a number or a list of numbers")
    end select

  contains

    recursive subroutine read_each(list)
      class(*), intent(in) :: list(:)
      integer :: i

      do i = 1, size(list)
        numbers(i) = number_in(self, name, list(i))
      end do
    end subroutine read_each

  end subroutine read_numbers

  !> One number for all `size(numbers)` axes, or one for each, from Fortran's order into the core's.
  recursive subroutine read_per_axis(self, name, option, numbers)
    type(description), intent(inout) :: self
    character(*), intent(in) :: name
    class(*), intent(in) :: option(..)
    real(real64), intent(out) :: numbers(:)

    numbers = 1
    if (is_component_list(option)) call complain(self, name//component_advice)
    select rank (option)
    rank (0)
      numbers = number_in(self, name, option)
    rank (1)
      call read_list(self, name, option, numbers)
    rank default
      call complain(self, name//" must be a number or a list of numbers")
    end select
  end subroutine read_per_axis

  recursive subroutine read_list(self, name, list, numbers)
    type(description), intent(inout) :: self
    character(*), intent(in) :: name
    class(*), intent(in) :: list(:)
    real(real64), intent(inout) :: numbers(:)
    character(64) :: counts

    if (size(list) /= size(numbers)) then
      write (counts, "(a, i0, a, i0)") "one for each of the ", size(numbers), " axes, but has ", size(list)
      call complain(self, name//" needs one number, or "//trim(counts))
      return
    end if
    select type (list)
    type is (integer(int32))
      numbers = real(list(size(list):1:-1), real64)
    type is (integer(int64))
      numbers = real(list(size(list):1:-1), real64)
    class default
      call complain(self, name//" must hold integers of 32 or 64 bits")
    end select
  end subroutine read_list

  !> Without `axes`, the option has as many as it has numbers.
  recursive subroutine set_per_axis(self, name, option, axes)
    type(description), intent(inout) :: self
    character(*), intent(in) :: name
    class(*), intent(in), optional :: option(..)
    integer, intent(in), optional :: axes
    real(real64) :: numbers(max_rank)
    integer :: count

    if (.not. present(option)) return
    count = size(option)
    if (present(axes)) count = axes
    if (count > max_rank) then
      call complain(self, name//" has too many axes: an array can have at most 8")
      return
    end if
    call read_per_axis(self, name, option, numbers(:count))
    call set_numbers(self, name, numbers(:count))
  end subroutine set_per_axis

end module neurtran_descriptions
