  recursive subroutine STEM(set_cells_)SUFFIX(self, layer, mask, weights, fill, stat, errmsg)
    class(network), intent(inout) :: self
    character(*), intent(in) :: layer
    MASK, intent(in), target :: mask(..)
    WEIGHTS, intent(in), target :: weights(..)
    class(*), intent(in), optional :: fill
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(cell_views) :: views

    if (HAS_MASK) views%mask = view_of(mask)
    if (HAS_WEIGHTS) views%weights = view_of(weights)
    call hand_over_cells(self, layer, views, fill, stat, errmsg)
  end subroutine
#undef SUFFIX
#undef WEIGHTS
#undef HAS_WEIGHTS
