  function VIEW_OF(array) result(view)
    ELEMENT, intent(in), contiguous, target :: array(..)
    type(c_view) :: view
    integer :: axis

    view%element_type = ELEMENT_TYPE
    view%rank = int(rank(array), c_int32_t)
    ! The last extent of an assumed-size array is -1, which the core refuses, as it does too high a rank.
    do axis = 1, min(rank(array), max_rank)
      view%extents(axis) = size(array, rank(array) + 1 - axis, int64)
    end do
    if (size(array, kind=int64) > 0) view%data = c_loc(array)
  end function VIEW_OF
#undef VIEW_OF
#undef ELEMENT
#undef ELEMENT_TYPE
