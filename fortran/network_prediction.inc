  ! The procedures of `neurtran_networks` that predict from lists of arrays or from datasets.

  !> Outputs that are not wanted may be left out.
  recursive subroutine predict_named(self, x, y, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    type(neurtran_array), intent(in), target :: x(:), y(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(c_view) :: views(size(x) + size(y))
    integer(int32), allocatable, target :: truths(:)
    type(call_stream) :: stream

    stream%network = self%handle
    if (is_refused_arrays(x, stream, stat, errmsg)) return
    if (is_refused_arrays(y, stream, stat, errmsg)) return
    call views_of(x, views(:size(x)), truths)
    call views_of(y, views(size(x) + 1:))
    if (is_refused_views(views, batch_first, stat, errmsg, self%handle)) return
    call report(neurtran_network_predict_many(self%handle, views(:size(x)), size(x, kind=c_size_t), views(size(x) + 1:), &
                                              size(y, kind=c_size_t), stream%handle), stat, errmsg)
  end subroutine predict_named

  recursive subroutine predict_array(self, x, y, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    type(neurtran_array), intent(in) :: x, y
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call predict_named(self, [x], [y], stat, errmsg, batch_first)
  end subroutine predict_array

  recursive subroutine predict_copies(self, x, y, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    type(neurtran_copies), intent(in), target :: x
    type(neurtran_copies), intent(inout), target :: y
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call predict_named(self, arrays_in(x), arrays_in(y), stat, errmsg, batch_first)
  end subroutine predict_copies

  !> Predicts for the datasets `x`, a part at a time, and writes a NetCDF file on their grid. The new variables take their
  !> dimensions, coordinates, attributes and names from the datasets `like`; `names` renames them.
  recursive subroutine predict_to_file(self, x, path, like, names, stat, errmsg)
    class(network), intent(in) :: self
    type(neurtran_array), intent(in) :: x(..)
    character(*), intent(in) :: path
    type(neurtran_array), intent(in), optional :: like(..)
    character(*), intent(in), optional :: names
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(examples), target :: given

    call gather(given, x=x, y=like)
    call run_predict_to_file(self%handle, given, path, names, stat, errmsg)
  end subroutine predict_to_file
