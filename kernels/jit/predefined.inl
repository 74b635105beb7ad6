// What the front end reads before a user's source.

#define IN(type) hetd_in const type*
#define OUT(type) hetd_out type*
#define INOUT(type) hetd_inout type*

#define NULL 0
#define CHAR_BIT 8
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295U
#define LONG_MAX 9223372036854775807L
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 18446744073709551615UL

// These are here for #ifdef. The parser knows the first four, and each back end the others.
#define KERNEL KERNEL
#define FUNCTION FUNCTION
#define CONSTANT CONSTANT
#define INDEX INDEX
#define INFINITY INFINITY
#define NAN NAN
#define M_PI M_PI
#define M_E M_E
#define M_SQRT2 M_SQRT2
#define M_LN2 M_LN2
#define FLT_MAX FLT_MAX
#define FLT_MIN FLT_MIN
#define FLT_EPSILON FLT_EPSILON
#define DBL_MAX DBL_MAX
#define DBL_MIN DBL_MIN
#define DBL_EPSILON DBL_EPSILON

// Hints, which change no result.
#define _Pragma(text)
#define __attribute__(list)
#define __builtin_expect(value, expected) (value)
#define __restrict
#define __restrict__
#define restrict
#define register
#define inline
#define __inline
#define __inline__

typedef unsigned char uchar, uint8_t;
typedef unsigned short ushort, uint16_t;
typedef unsigned uint, uint32_t;
typedef unsigned long ulong, uint64_t, size_t, uintptr_t;
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t, ptrdiff_t, intptr_t;
