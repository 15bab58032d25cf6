!> Finds the arrays whose addresses gfortran hands over wrongly. Other compilers describe every array rightly.
!>
!> For a component such as `cells%q`, or a pointer to one, gfortran keeps the spacing of the cells in the `span` of its
!> descriptor. The procedure that receives it ignores that field, and the address may be that of another component. No
!> intrinsic shows the span, so this module reads it. The layout has been that of libgfortran.so.5 since GCC 8.
module neurtran_descriptors
#ifdef __GFORTRAN__
  use, intrinsic :: iso_c_binding, only: c_f_procpointer, c_funloc, c_int64_t, c_intptr_t, c_ptr, c_size_t
#endif
  implicit none(type, external)
  private
  public :: is_component_list, may_lose_results, component_advice

  character(*), parameter :: component_advice = " cannot be a component of an array of derived type, which gfortran "// &
    "passes wrongly; use an array of its own"

#ifdef __GFORTRAN__
  public :: is_component

  type, bind(c) :: descriptor
    type(c_ptr) :: data
    integer(c_size_t) :: offset, element_size
    integer(c_int64_t) :: version_rank_and_type
    integer(c_intptr_t) :: span, first_stride, first_lower_bound
  end type descriptor

  ! Either passes the address of a descriptor, which is what `span_in` and `lower_bound_in` take.
  abstract interface
    integer(c_intptr_t) function field_of_array(array)
      import :: c_intptr_t
      implicit none(type, external)
      type(*), intent(in) :: array(..)
    end function field_of_array

    integer(c_intptr_t) function field_of_list(list)
      import :: c_intptr_t
      implicit none(type, external)
      class(*), intent(in) :: list(..)
    end function field_of_list
  end interface
#endif

contains

#ifdef __GFORTRAN__
  recursive integer(c_intptr_t) function span_in(array)
    type(descriptor), intent(in) :: array

    span_in = array%span
  end function span_in

  recursive integer(c_intptr_t) function lower_bound_in(array)
    type(descriptor), intent(in) :: array

    lower_bound_in = array%first_lower_bound
  end function lower_bound_in

  !> `bits` is the storage size of an element. The array has at least one axis and one element.
  recursive logical function is_component(array, bits)
    type(*), intent(in) :: array(..)
    integer, value :: bits
    procedure(field_of_array), pointer :: span_of

    call c_f_procpointer(c_funloc(span_in), span_of)
    is_component = 8*span_of(array) /= bits
  end function is_component
#endif

  !> The same for an option that is a list of numbers.
  recursive logical function is_component_list(list)
    class(*), intent(in) :: list(..)
#ifdef __GFORTRAN__
    procedure(field_of_list), pointer :: span_of

    call c_f_procpointer(c_funloc(span_in), span_of)
    is_component_list = .false.
    if (rank(list) > 0 .and. size(list) > 0) is_component_list = 8*span_of(list) /= storage_size(list)
#else
    is_component_list = .false.
#endif
  end function is_component_list

  !> For a list that receives results. gfortran 16 passes a copy of a component there, and never copies it back. Only its
  !> lower bound of 0 marks that copy.
  recursive logical function may_lose_results(list)
    class(*), intent(in) :: list(..)
#ifdef __GFORTRAN__
    procedure(field_of_list), pointer :: lower_bound_of

    call c_f_procpointer(c_funloc(lower_bound_in), lower_bound_of)
    may_lose_results = .false.
    if (__GNUC__ > 12 .and. rank(list) > 0 .and. size(list) > 0) may_lose_results = lower_bound_of(list) == 0
#else
    may_lose_results = .false.
#endif
  end function may_lose_results

end module neurtran_descriptors
