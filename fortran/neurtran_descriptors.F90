!> Finds the arrays whose addresses gfortran hands over wrongly. Other compilers describe every array rightly.
!>
!> For a component such as `cells%q`, gfortran's descriptor has the size of a whole cell, and the address may be that of another
!> component. For a pointer to one it has the spacing of the cells as its `span`, which the procedure that receives it ignores. No
!> intrinsic shows either field, so this module reads them. The layout has been that of libgfortran.so.5 since GCC 8.
!>
!> The span of an allocatable array may be any leftover, once an intrinsic has allocated it, as in `x = reshape(...)`. From
!> gfortran 13 on, that holds for its sections too. There a plain call, which must take such sections, cannot go by the
!> span. The lists do, with `trusts_span`, and would rather refuse an array than read it wrongly.
module neurtran_descriptors
#ifdef __GFORTRAN__
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_f_procpointer, c_funloc, c_int8_t, c_int16_t, c_int32_t, c_intptr_t, &
    c_null_ptr, c_size_t
  use neurtran_abi, only: c_column, type_float32, type_float64
#endif
  implicit none(type, external)
  private
  public :: is_component_list, may_lose_results, component_advice

  character(*), parameter :: component_advice = " cannot be a component of an array of derived type, which gfortran "// &
    "passes wrongly; use an array of its own"

#ifdef __GFORTRAN__
  public :: is_component, find_columns

  type, bind(c) :: descriptor
    integer(c_intptr_t) :: address
    integer(c_size_t) :: offset, element_size
    integer(c_int32_t) :: version
    integer(c_int8_t) :: rank, element_type
    integer(c_int16_t) :: attribute
    integer(c_intptr_t) :: span, first_stride, first_lower_bound, first_upper_bound
  end type descriptor

  ! Each passes the address of a descriptor, which is what `copy_descriptor` and `read_column` take.
  abstract interface
    subroutine describe_array(array, copy)
      import :: descriptor
      implicit none(type, external)
      type(*), intent(in) :: array(..)
      type(descriptor), intent(out) :: copy
    end subroutine describe_array

    subroutine describe_list(list, copy)
      import :: descriptor
      implicit none(type, external)
      class(*), intent(in) :: list(..)
      type(descriptor), intent(out) :: copy
    end subroutine describe_list

    subroutine describe_column(array, bytes, column)
      import :: c_column
      implicit none(type, external)
      type(*), intent(in) :: array(..)
      integer, value :: bytes
      type(c_column), intent(out) :: column
    end subroutine describe_column
  end interface
#endif

contains

#ifdef __GFORTRAN__
  recursive subroutine copy_descriptor(array, copy)
    type(descriptor), intent(in) :: array
    type(descriptor), intent(out) :: copy

    copy = array
  end subroutine copy_descriptor

  !> Whether the array is a whole block from `malloc`, and too short a one to hold its elements a span apart. glibc keeps the
  !> size of a block in the word before it, with flags in the low bits.
  recursive logical function fills_its_block(array, count)
    type(descriptor), intent(in) :: array
    integer(c_intptr_t), intent(in) :: count
    integer(c_intptr_t), parameter :: page = 4096, word = 8, grain = 16
    integer(c_intptr_t), pointer :: header
    integer(c_intptr_t) :: room, slack

    fills_its_block = .false.
    if (modulo(array%address, grain) /= 0 .or. modulo(array%address, page) == 0) return
    call c_f_pointer(transfer(array%address - word, c_null_ptr), header)
    room = iand(header, -grain)
    slack = merge(page + 2*grain, 3*grain, btest(header, 1))  ! That flag marks a block with pages of its own.
    fills_its_block = room > count*array%element_size .and. room <= count*array%element_size + slack .and. &
                      room < (count - 1)*array%span + array%element_size + word
  end function fills_its_block

  recursive logical function describes_component(array, count, bytes, trusts_span)
    type(descriptor), intent(in) :: array
    integer(c_intptr_t), value :: count
    integer, value :: bytes
    logical, value :: trusts_span
    integer(c_intptr_t), parameter :: largest_cell = 2**26

    describes_component = array%element_size /= bytes
    if (describes_component .or. count == 1 .or. .not. (trusts_span .or. __GNUC__ <= 12)) return
    if (array%span <= bytes .or. array%span > largest_cell) return
    describes_component = .not. fills_its_block(array, count)
  end function describes_component

  !> `bits` is the storage size of an element. The array has at least one axis and one element.
  recursive logical function is_component(array, bits, trusts_span)
    type(*), intent(in) :: array(..)
    integer, value :: bits
    logical, value :: trusts_span
    procedure(describe_array), pointer :: describe
    type(descriptor) :: found

    call c_f_procpointer(c_funloc(copy_descriptor), describe)
    call describe(array, found)
    is_component = .false.
    if (found%span /= bits/8 .or. found%element_size /= bits/8) then
      is_component = describes_component(found, size(array, kind=c_intptr_t), bits/8, trusts_span)
    end if
  end function is_component

  recursive subroutine read_column(array, bytes, column)
    type(descriptor), intent(in) :: array
    integer, value :: bytes
    type(c_column), intent(out) :: column

    column%size = 0
    if (array%rank /= 1) return
    if (array%first_upper_bound == -1) return  ! That marks an assumed size.
    column%data = transfer(array%address, c_null_ptr)
    column%element_type = merge(type_float32, type_float64, bytes == 4)
    column%size = array%first_upper_bound - array%first_lower_bound + 1
    column%stride = merge(array%first_stride, 1_c_intptr_t, column%size > 1)
    column%origin = 1
    if (column%size < 1 .or. (array%span == bytes .and. array%element_size == bytes)) return
    if (describes_component(array, int(column%size, c_intptr_t), bytes, .false.)) column%size = 0
  end subroutine read_column

  !> Describes two arrays of reals, whose elements have so many `bytes`. One that is no plain column gets no positive size.
  !> `select rank` would copy the descriptors, and wait for the caller's writes to them as long as a small layer takes.
  recursive subroutine find_columns(x, x_bytes, y, y_bytes, from, to)
    type(*), intent(in) :: x(..), y(..)
    integer, value :: x_bytes, y_bytes
    type(c_column), intent(out) :: from, to
    procedure(describe_column), pointer :: describe

    call c_f_procpointer(c_funloc(read_column), describe)
    call describe(x, x_bytes, from)
    call describe(y, y_bytes, to)
  end subroutine find_columns

  recursive type(descriptor) function descriptor_of(list) result(found)
    class(*), intent(in) :: list(..)
    procedure(describe_list), pointer :: describe

    call c_f_procpointer(c_funloc(copy_descriptor), describe)
    call describe(list, found)
  end function descriptor_of
#endif

  !> The same for an option that is a list of numbers.
  recursive logical function is_component_list(list)
    class(*), intent(in) :: list(..)

    is_component_list = .false.
#ifdef __GFORTRAN__
    if (rank(list) > 0 .and. size(list) > 0) then
      is_component_list = describes_component(descriptor_of(list), size(list, kind=c_intptr_t), storage_size(list)/8, .false.)
    end if
#endif
  end function is_component_list

  !> For a list that receives results. gfortran 16 passes a copy of a component there, and never copies it back. Only its
  !> lower bound of 0 marks that copy.
  recursive logical function may_lose_results(list)
    class(*), intent(in) :: list(..)
#ifdef __GFORTRAN__
    type(descriptor) :: found
#endif

    may_lose_results = .false.
#ifdef __GFORTRAN__
    if (__GNUC__ <= 12 .or. rank(list) == 0 .or. size(list) == 0) return
    found = descriptor_of(list)
    may_lose_results = found%first_lower_bound == 0
#endif
  end function may_lose_results

end module neurtran_descriptors
