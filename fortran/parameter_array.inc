  recursive subroutine STEM(get_parameters_)SUFFIX(self, values, name, stat, errmsg)
    class(network), intent(in) :: self
    ELEMENT, intent(inout), target :: values(..)
    character(*), intent(in), optional :: name
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call exchange(neurtran_network_get_parameters, self%handle, view_of(values), name, stat, errmsg)
  end subroutine

  recursive subroutine STEM(set_parameters_)SUFFIX(self, values, name, stat, errmsg)
    class(network), intent(inout) :: self
    ELEMENT, intent(in), target :: values(..)
    character(*), intent(in), optional :: name
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call exchange(neurtran_network_set_parameters, self%handle, view_of(values), name, stat, errmsg)
  end subroutine

  recursive subroutine STEM(get_gradients_)SUFFIX(self, values, name, stat, errmsg)
    class(network), intent(in) :: self
    ELEMENT, intent(inout), target :: values(..)
    character(*), intent(in), optional :: name
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call exchange(neurtran_network_get_gradients, self%handle, view_of(values), name, stat, errmsg)
  end subroutine

  recursive subroutine STEM(set_gradients_)SUFFIX(self, values, name, stat, errmsg)
    class(network), intent(inout) :: self
    ELEMENT, intent(in), target :: values(..)
    character(*), intent(in), optional :: name
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call exchange(neurtran_network_set_gradients, self%handle, view_of(values), name, stat, errmsg)
  end subroutine
#undef SUFFIX
#undef ELEMENT
