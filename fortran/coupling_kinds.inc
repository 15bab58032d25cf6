  ! The procedures of coupling_calls.inc for each pair of types. Of those with the same inputs, one may lack the targets.
#define WRITTEN inout
#define TAKEN(array) array_in(view_of(array))
#define TARGETS OUTPUTS
#define HAS_TARGETS .true.

#define SUFFIX r32_r64
#define INPUTS real(real32), dimension(..), target
#define OUTPUTS real(real64), dimension(..), target
#include "coupling_calls.inc"

#define SUFFIX r64_r32
#define INPUTS real(real64), dimension(..), target
#define OUTPUTS real(real32), dimension(..), target
#include "coupling_calls.inc"

#undef TARGETS
#undef HAS_TARGETS
#define TARGETS OUTPUTS, optional
#define HAS_TARGETS present(y)

#define SUFFIX r32_r32
#define INPUTS real(real32), dimension(..), target
#define OUTPUTS INPUTS
#include "coupling_calls.inc"

#define SUFFIX r64_r64
#define INPUTS real(real64), dimension(..), target
#define OUTPUTS INPUTS
#include "coupling_calls.inc"

#undef TAKEN
#define TAKEN(list) arrays_in(list)
#define SUFFIX copies
#define INPUTS type(neurtran_copies), target
#define OUTPUTS INPUTS
#include "coupling_calls.inc"

#undef TAKEN
#undef WRITTEN
#define TAKEN(list) list
#define WRITTEN in
#define SUFFIX arrays
#define INPUTS type(neurtran_array), dimension(..)
#define OUTPUTS INPUTS
#include "coupling_calls.inc"

#undef TAKEN
#undef WRITTEN
#undef TARGETS
#undef HAS_TARGETS
