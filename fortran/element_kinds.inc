  ! The procedures of the file PROCEDURES, for each type that an array of a list may have.
#define STEM(text) text
#define IS_LOGICAL .false.

#define SUFFIX r32
#define ELEMENT real(real32)
#include PROCEDURES

#define SUFFIX r64
#define ELEMENT real(real64)
#include PROCEDURES

#define SUFFIX i32
#define ELEMENT integer(int32)
#include PROCEDURES

#define SUFFIX i64
#define ELEMENT integer(int64)
#include PROCEDURES

#undef IS_LOGICAL
#define IS_LOGICAL .true.

#define SUFFIX l32
#define ELEMENT logical(int32)
#include PROCEDURES

#define SUFFIX l64
#define ELEMENT logical(int64)
#include PROCEDURES

#undef IS_LOGICAL
#undef PROCEDURES
