// What the front end reads before a user's source.

#define IN(type) hetd_in const type*
#define OUT(type) hetd_out type*
#define INOUT(type) hetd_inout type*

#define NULL 0
#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define UCHAR_MAX 255
#define CHAR_MAX SCHAR_MAX
#define CHAR_MIN SCHAR_MIN
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295U
#define LONG_MAX 9223372036854775807L
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 18446744073709551615UL
#define LLONG_MAX LONG_MAX
#define LLONG_MIN LONG_MIN
#define ULLONG_MAX ULONG_MAX

#define FLT_RADIX 2
#define FLT_ROUNDS 1
#define FLT_EVAL_METHOD 0
#define FLT_MANT_DIG 24
#define FLT_DIG 6
#define FLT_DECIMAL_DIG 9
#define FLT_MIN_EXP (-125)
#define FLT_MAX_EXP 128
#define FLT_MIN_10_EXP (-37)
#define FLT_MAX_10_EXP 38
#define DBL_MANT_DIG 53
#define DBL_DIG 15
#define DBL_DECIMAL_DIG 17
#define DBL_MIN_EXP (-1021)
#define DBL_MAX_EXP 1024
#define DBL_MIN_10_EXP (-307)
#define DBL_MAX_10_EXP 308
#define DECIMAL_DIG DBL_DECIMAL_DIG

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
