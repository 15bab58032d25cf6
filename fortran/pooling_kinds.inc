! The calls for one type of data, with each kind of indices and of mask.
#define INDEX_BITS 32
#define INDEX_KIND int32
#define MASK_BITS 32
#define SUFFIX STEM(X_NAME)_i32
#include "pooling_calls.inc"
#define MASK_BITS 64
#define SUFFIX STEM(X_NAME)_i32_l64
#include "pooling_calls.inc"
#undef INDEX_BITS
#undef INDEX_KIND

#define INDEX_BITS 64
#define INDEX_KIND int64
#define MASK_BITS 32
#define SUFFIX STEM(X_NAME)_i64
#include "pooling_calls.inc"
#define MASK_BITS 64
#define SUFFIX STEM(X_NAME)_i64_l64
#include "pooling_calls.inc"
#undef INDEX_BITS
#undef INDEX_KIND

#undef X_NAME
#undef X_TYPE
#undef WEIGHTS
