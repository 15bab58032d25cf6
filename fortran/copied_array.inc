  recursive subroutine STEM(put_)SUFFIX(self, key, array, stat, errmsg)
    class(neurtran_copies), intent(inout) :: self
    class(*), intent(in) :: key
    ELEMENT, intent(in), target :: array(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call put_view(self, key, view_of(array, trusts_span=.true.), storage_size(array), IS_LOGICAL, stat, errmsg)
  end subroutine

  recursive subroutine STEM(get_)SUFFIX(self, key, array, stat, errmsg)
    class(neurtran_copies), intent(in) :: self
    class(*), intent(in) :: key
    ELEMENT, intent(inout), target :: array(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call get_view(self, key, view_of(array, trusts_span=.true.), IS_LOGICAL, stat, errmsg)
  end subroutine
#undef SUFFIX
#undef ELEMENT
