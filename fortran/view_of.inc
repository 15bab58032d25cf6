  !> With `trusts_span`, it refuses whatever may be a pointer to a component; see `neurtran_descriptors`.
  recursive function VIEW_OF(array, trusts_span) result(view)
    ELEMENT, intent(in), target :: array(..)
    logical, intent(in), optional :: trusts_span
    type(c_view) :: view
    integer :: axis, steps(max_rank)

    view%element_type = ELEMENT_TYPE
    view%rank = int(rank(array), c_int32_t)
    ! The core refuses too high a rank, and the last extent of an assumed-size array, which is -1.
    if (rank(array) > max_rank) return
    view%extents(view%rank:1:-1) = shape(array, int64)
#ifdef __GFORTRAN__
    ! gfortran 12 gives negative extents for bounds such as 5:2 too, and -1 for an empty expression.
    if (view%extents(1) == -1) then
      if (is_empty_expression(array)) view%extents(1) = 0
    end if
#endif
    if (view%extents(1) < -1) view%extents(1) = 0
    view%extents(2:) = max(0_int64, view%extents(2:))
    if (any(view%extents(:view%rank) < 1)) return
#ifdef __GFORTRAN__
    if (rank(array) > 0) then
      if (is_component(array, storage_size(array), present(trusts_span))) view%element_type = component
    end if
#endif
    steps = 0
    view%data = address_of(array)
    do axis = 1, rank(array)
      steps(axis) = merge(1, 0, size(array, axis, int64) > 1)
      call set_stride(view, axis, address_of(array), storage_size(array)/8)
      steps(axis) = 0
    end do

  contains

#ifdef __GFORTRAN__
    ! A pointer sees the bounds of a temporary, which start from 0.
    recursive logical function is_empty_expression(array)
      ELEMENT, intent(in), pointer :: array(..)
      integer(int64) :: extents(max_rank), starts(max_rank)
      integer :: last

      last = rank(array)
      extents(:last) = shape(array, int64)
      starts(:last) = lbound(array, kind=int64)
      is_empty_expression = extents(last) == 0 .and. all(starts(:last) == 0 .or. extents(:last) == 0)
    end function is_empty_expression
#endif

    ! The element that lies `steps` past the first. Standard Fortran has no other way to the strides of an
    ! assumed-rank array. In gfortran 12 the lower bounds of a temporary are 0 here.
    recursive function address_of(array) result(address)
      ELEMENT, intent(in), target :: array(..)
      type(c_ptr) :: address
      integer :: at(max_rank)

      address = c_null_ptr
      select rank (array)
      rank (0)
        address = c_loc(array)
      rank (1)
        at(:1) = lbound(array) + steps(:1)
        address = c_loc(array(at(1)))
      rank (2)
        at(:2) = lbound(array) + steps(:2)
        address = c_loc(array(at(1), at(2)))
      rank (3)
        at(:3) = lbound(array) + steps(:3)
        address = c_loc(array(at(1), at(2), at(3)))
      rank (4)
        at(:4) = lbound(array) + steps(:4)
        address = c_loc(array(at(1), at(2), at(3), at(4)))
      rank (5)
        at(:5) = lbound(array) + steps(:5)
        address = c_loc(array(at(1), at(2), at(3), at(4), at(5)))
      rank (6)
        at(:6) = lbound(array) + steps(:6)
        address = c_loc(array(at(1), at(2), at(3), at(4), at(5), at(6)))
      rank (7)
        at(:7) = lbound(array) + steps(:7)
        address = c_loc(array(at(1), at(2), at(3), at(4), at(5), at(6), at(7)))
      rank (8)
        at(:8) = lbound(array) + steps(:8)
        address = c_loc(array(at(1), at(2), at(3), at(4), at(5), at(6), at(7), at(8)))
      end select
    end function address_of

  end function VIEW_OF
#undef VIEW_OF
#undef ELEMENT
#undef ELEMENT_TYPE
