  ! The calls of docs/coupling.md. `INPUTS` and `OUTPUTS` are the types of their arrays, and `TAKEN` makes a list of one.
  recursive subroutine STEM(sample_)SUFFIX(self, x, y, step, columns, seed, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    INPUTS, intent(in) :: x
    OUTPUTS, intent(WRITTEN) :: y
    class(*), intent(in) :: step, columns(..)
    class(*), intent(in), optional :: seed
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call draw_sample(self%handle, TAKEN(x), TAKEN(y), step, columns, seed, stat, errmsg, batch_first)
  end subroutine

  recursive subroutine STEM(extrapolation_)SUFFIX(self, x, distances, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    INPUTS, intent(in) :: x
    OUTPUTS, intent(WRITTEN) :: distances
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call find_extrapolation(self%handle, TAKEN(x), TAKEN(distances), stat, errmsg, batch_first)
  end subroutine

  recursive subroutine STEM(accumulate_)SUFFIX(self, x, dy, dx, stat, errmsg, batch_first)
    class(network), intent(inout) :: self
    INPUTS, intent(in) :: x
    OUTPUTS, intent(in) :: dy
    INPUTS, intent(WRITTEN), optional :: dx
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    if (present(dx)) then
      call add_adjoint(self%handle, TAKEN(x), TAKEN(dy), TAKEN(dx), stat, errmsg, batch_first)
    else
      call add_adjoint(self%handle, TAKEN(x), TAKEN(dy), stat=stat, errmsg=errmsg, batch_first=batch_first)
    end if
  end subroutine

  recursive subroutine STEM(adapt_)SUFFIX(self, x, y, stat, errmsg, batch_first, accumulate)
    class(network), intent(inout) :: self
    INPUTS, intent(in) :: x
    TARGETS, intent(in) :: y
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first, accumulate
    type(examples), target :: given

    if (HAS_TARGETS) then
      call gather(given, batch_first, TAKEN(x), TAKEN(y))
    else
      call gather(given, batch_first, TAKEN(x))
    end if
    call run_adapt(self%handle, given, accumulate, stat, errmsg)
  end subroutine
#undef SUFFIX
#undef INPUTS
#undef OUTPUTS
