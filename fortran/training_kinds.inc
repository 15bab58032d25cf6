  ! The calls that train on plain arrays, for each pair of types of x and y.
  ! Their other arrays are `neurtran_array`s, for which list_kinds.inc has left its macros defined.
#define ARRAYS(array) array_in(view_of(array))

#define X_TYPE real(real32), dimension(..), target
#define SUFFIX r32_r32
#define Y_TYPE real(real32), dimension(..), target
#include "training_calls.inc"
#define SUFFIX r32_r64
#define Y_TYPE real(real64), dimension(..), target
#include "training_calls.inc"
#define SUFFIX r32_i32
#define Y_TYPE integer(int32), dimension(..), target
#include "training_calls.inc"
#define SUFFIX r32_i64
#define Y_TYPE integer(int64), dimension(..), target
#include "training_calls.inc"
#undef X_TYPE

#define X_TYPE real(real64), dimension(..), target
#define SUFFIX r64_r32
#define Y_TYPE real(real32), dimension(..), target
#include "training_calls.inc"
#define SUFFIX r64_r64
#define Y_TYPE real(real64), dimension(..), target
#include "training_calls.inc"
#define SUFFIX r64_i32
#define Y_TYPE integer(int32), dimension(..), target
#include "training_calls.inc"
#define SUFFIX r64_i64
#define Y_TYPE integer(int64), dimension(..), target
#include "training_calls.inc"
#undef X_TYPE

#undef ARRAYS
