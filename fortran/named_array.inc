  ! Neither calls the other, since ifx passes no assumed-rank array on to a pointer.
  recursive function STEM(named_)SUFFIX(name, array) result(named)
    character(*), intent(in) :: name
    ELEMENT, intent(in), pointer :: array(..)
    type(neurtran_array) :: named
    type(c_view) :: view

    if (associated(array)) view = lasting(view_of(array, trusts_span=.true.), lbound(array, kind=int64))
    named = array_in(view, name, IS_LOGICAL)
  end function

  recursive function STEM(unnamed_)SUFFIX(array) result(unnamed)
    ELEMENT, intent(in), pointer :: array(..)
    type(neurtran_array) :: unnamed
    type(c_view) :: view

    if (associated(array)) view = lasting(view_of(array, trusts_span=.true.), lbound(array, kind=int64))
    unnamed = array_in(view, "", IS_LOGICAL)
  end function
#undef SUFFIX
#undef ELEMENT
