! A generic can leave `indices`, and likewise `mask` and `weights`, optional for only one of their kinds.
#if INDEX_BITS == 64
#define INDICES integer(int64)
#define HAS_INDICES .true.
#else
#define INDICES integer(int32), optional
#define HAS_INDICES present(indices)
#endif
#if MASK_BITS == 64
#define MASK logical(int64)
#define HAS_MASK .true.
#else
#define MASK logical(int32), optional
#define HAS_MASK present(mask)
#endif
  recursive subroutine STEM(forward_)SUFFIX(layer, x, y, indices, mask, weights, fill, dtype, device, stat, errmsg, split)
    type(neurtran_layer), intent(in) :: layer
    X_TYPE, intent(in), target :: x(..)
    X_TYPE, intent(inout), target :: y(..)
    INDICES, intent(inout), target :: indices(..)
    MASK, intent(in), target :: mask(..)
    WEIGHTS, intent(in), target :: weights(..)
    class(*), intent(in), optional :: fill
    character(*), intent(in), optional :: dtype, device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(network), intent(in), optional :: split
    type(pooling_call) :: given

    if (present(split)) given%split = handle_of(split)
    if (HAS_INDICES) given%indices = view_of(indices)
    if (HAS_MASK) given%cells%mask = view_of(mask)
    if (HAS_WEIGHTS) given%cells%weights = view_of(weights)
    call pool(forward, layer, view_of(x), view_of(y), given, fill, dtype, device, stat, errmsg)
  end subroutine

  recursive subroutine STEM(backward_)SUFFIX(layer, dy, dx, indices, x, mask, weights, dtype, device, stat, errmsg, split)
    type(neurtran_layer), intent(in) :: layer
    X_TYPE, intent(in), target :: dy(..)
    X_TYPE, intent(inout), target :: dx(..)
    INDICES, intent(in), target :: indices(..)
    X_TYPE, intent(in), target, optional :: x(..)
    MASK, intent(in), target :: mask(..)
    WEIGHTS, intent(in), target :: weights(..)
    character(*), intent(in), optional :: dtype, device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(network), intent(in), optional :: split
    type(pooling_call) :: given

    if (present(split)) given%split = handle_of(split)
    if (HAS_INDICES) given%indices = view_of(indices)
    if (present(x)) given%x = view_of(x)
    if (HAS_MASK) given%cells%mask = view_of(mask)
    if (HAS_WEIGHTS) given%cells%weights = view_of(weights)
    call pool(backward, layer, view_of(dy), view_of(dx), given, dtype=dtype, device=device, stat=stat, errmsg=errmsg)
  end subroutine

#if MASK_BITS == 32 && !defined(OTHER_WEIGHTS)
  recursive subroutine STEM(unpool_)SUFFIX(layer, x, y, indices, dtype, device, stat, errmsg)
    type(neurtran_layer), intent(in) :: layer
    X_TYPE, intent(in), target :: x(..)
    X_TYPE, intent(inout), target :: y(..)
    integer(INDEX_KIND), intent(in), target :: indices(..)
    character(*), intent(in), optional :: dtype, device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(pooling_call) :: given

    given%indices = view_of(indices)
    call pool(unpool, layer, view_of(x), view_of(y), given, dtype=dtype, device=device, stat=stat, errmsg=errmsg)
  end subroutine

  recursive subroutine STEM(fetch_)SUFFIX(layer, dy, dx, indices, dtype, device, stat, errmsg)
    type(neurtran_layer), intent(in) :: layer
    X_TYPE, intent(in), target :: dy(..)
    X_TYPE, intent(inout), target :: dx(..)
    integer(INDEX_KIND), intent(in), target :: indices(..)
    character(*), intent(in), optional :: dtype, device
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(pooling_call) :: given

    given%indices = view_of(indices)
    call pool(fetch, layer, view_of(dy), view_of(dx), given, dtype=dtype, device=device, stat=stat, errmsg=errmsg)
  end subroutine
#endif
#undef INDICES
#undef HAS_INDICES
#undef MASK
#undef HAS_MASK
#undef MASK_BITS
#undef SUFFIX
