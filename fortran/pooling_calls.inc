#ifdef INDICES_REQUIRED
#define INDICES Y_TYPE
#define HAS_INDICES .true.
#else
#define INDICES Y_TYPE, optional
#define HAS_INDICES present(indices)
#endif
  subroutine STEM(forward_)SUFFIX(layer, x, y, indices, stat, errmsg)
    type(neurtran_layer), intent(in) :: layer
    X_TYPE, intent(in), target :: x(..)
    X_TYPE, intent(inout), target :: y(..)
    INDICES, intent(inout), target :: indices(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_view), allocatable :: places  ! Unallocated, it is an absent argument.

    if (HAS_INDICES) places = view_of(indices)
    call pool(layer, .true., view_of(x), view_of(y), places, stat=stat, errmsg=errmsg)
  end subroutine

  subroutine STEM(backward_)SUFFIX(layer, dy, dx, indices, x, stat, errmsg)
    type(neurtran_layer), intent(in) :: layer
    X_TYPE, intent(in), target :: dy(..)
    X_TYPE, intent(inout), target :: dx(..)
    INDICES, intent(in), target :: indices(..)
    X_TYPE, intent(in), target, optional :: x(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_view), allocatable :: places, original

    if (HAS_INDICES) places = view_of(indices)
    if (present(x)) original = view_of(x)
    call pool(layer, .false., view_of(dy), view_of(dx), places, original, stat, errmsg)
  end subroutine
#undef INDICES
#undef HAS_INDICES
#undef SUFFIX
#undef X_TYPE
#undef Y_TYPE
