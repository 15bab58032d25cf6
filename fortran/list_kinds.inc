  ! The calls that take lists, for each kind of list. `LISTED` makes `neurtran_array`s of one, and passes an absent one on.
#define X_TYPE LIST
#define ARRAYS(list) LISTED(list)

#define LIST type(neurtran_copies), target
#define RESULTS type(neurtran_copies), target, intent(inout)
#define LISTED(list) arrays_in(list)
#define SUFFIX copies
#define Y_TYPE LIST
#include "derivative_lists.inc"
#include "training_calls.inc"
#undef LIST
#undef RESULTS
#undef LISTED

#define LIST type(neurtran_array), dimension(..)
#define RESULTS type(neurtran_array), dimension(..), intent(in)
#define LISTED(list) list
#define SUFFIX arrays
#define Y_TYPE LIST
#include "derivative_lists.inc"
#include "training_calls.inc"

#undef X_TYPE
#undef ARRAYS
