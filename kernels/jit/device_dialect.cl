// The kernel dialect behind a back end's prelude, in OpenCL C or in CUDA and HIP C++.

#define IN(type) GLOBAL const type*
#define OUT(type) GLOBAL type*
#define INOUT(type) GLOBAL type*

// A kernel is one iteration, which the generated entry calls.
#undef KERNEL
#define KERNEL FUNCTION

#ifdef __OPENCL_VERSION__

#define CONSTANT __constant
#define HETD_ENTRY __kernel
#define HETD_GROUP_SIZE(axis) ((INDEX)get_local_size(axis))
#define HETD_GROUPS(axis) ((INDEX)get_num_groups(axis))
// Two extensions of Clang, on which the drivers' compilers are built.
#define HETD_OVERLOAD FUNCTION __attribute__((overloadable))
#define HETD_TYPE_OF __typeof__

// OpenCL adds only integers atomically.
#define HETD_ADD_BY_EXCHANGE(real, bits, exchange)                     \
  HETD_OVERLOAD real hetd_atomic_add(GLOBAL real* place, real value) { \
    for (bits seen = 0;;) {                                            \
      const bits sum = as_##bits(as_##real(seen) + value);             \
      const bits found = exchange((GLOBAL bits*)place, seen, sum);     \
      if (found == seen) return as_##real(seen);                       \
      seen = found;                                                    \
    }                                                                  \
  }
HETD_OVERLOAD int hetd_atomic_add(GLOBAL int* place, int value) { return atomic_add(place, value); }
HETD_ADD_BY_EXCHANGE(float, int, atomic_cmpxchg)
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
HETD_OVERLOAD long hetd_atomic_add(GLOBAL long* place, long value) {
  return atom_add(place, value);
}
#ifdef cl_khr_fp64
HETD_ADD_BY_EXCHANGE(double, long, atom_cmpxchg)
#endif
#endif

#else

#define CONSTANT static __device__ const
#define HETD_ENTRY extern "C" __global__
#define HETD_AXIS(of, axis) ((INDEX)((axis) == 0 ? of.x : (axis) == 1 ? of.y : of.z))
#define HETD_GROUP_SIZE(axis) HETD_AXIS(blockDim, axis)
#define HETD_GROUPS(axis) HETD_AXIS(gridDim, axis)
#define HETD_OVERLOAD FUNCTION
#define HETD_TYPE_OF decltype

FUNCTION int hetd_atomic_add(int* place, int value) { return atomicAdd(place, value); }
FUNCTION float hetd_atomic_add(float* place, float value) { return atomicAdd(place, value); }
FUNCTION double hetd_atomic_add(double* place, double value) { return atomicAdd(place, value); }
FUNCTION long hetd_atomic_add(long* place, long value) {
  return (long)atomicAdd((unsigned long long*)place, (unsigned long long)value);
}

#endif

#if defined(cl_khr_fp64) || !defined(__OPENCL_VERSION__)
#define HETD_IF_F64(...) __VA_ARGS__
typedef double hetd_widest;
#else
#define HETD_IF_F64(...)
typedef float hetd_widest;
#endif

// To a device's compiler sqrt(i) and pow(x, 0.5f) are ambiguous. These wrappers, which the
// generated code puts in place of each function, promote arguments as the host does.
HETD_OVERLOAD float hetd_real(float a) { return a; }
HETD_IF_F64(HETD_OVERLOAD double hetd_real(double a) { return a; })
HETD_OVERLOAD hetd_widest hetd_real(int a) { return a; }
HETD_OVERLOAD hetd_widest hetd_real(unsigned a) { return a; }
HETD_OVERLOAD hetd_widest hetd_real(long a) { return a; }
HETD_OVERLOAD hetd_widest hetd_real(unsigned long a) { return a; }
#define HETD_WRAP_UNARY(wrapper, name)                     \
  HETD_OVERLOAD float wrapper(float a) { return name(a); } \
  HETD_IF_F64(HETD_OVERLOAD double wrapper(double a) { return name(a); })
#define HETD_WRAP_IN_F64(wrapper, name, A, B) \
  HETD_IF_F64(HETD_OVERLOAD double wrapper(A a, B b) { return name((double)a, (double)b); })
#define HETD_WRAP_BINARY(wrapper, name)                                \
  HETD_OVERLOAD float wrapper(float a, float b) { return name(a, b); } \
  HETD_WRAP_IN_F64(wrapper, name, float, double)                       \
  HETD_WRAP_IN_F64(wrapper, name, double, float)                       \
  HETD_WRAP_IN_F64(wrapper, name, double, double)

HETD_OVERLOAD float hetd_fma(float a, float b, float c) { return fma(a, b, c); }
HETD_IF_F64(HETD_OVERLOAD double hetd_fma(double a, double b, double c) { return fma(a, b, c); })
HETD_OVERLOAD float hetd_ldexp(float a, int n) { return ldexp(a, n); }
HETD_IF_F64(HETD_OVERLOAD double hetd_ldexp(double a, int n) { return ldexp(a, n); })
#undef fma
#undef ldexp
#define HETD_FMA_IN(type, a, b, c) hetd_fma((type)(a), (type)(b), (type)(c))
#define fma(a, b, c) HETD_FMA_IN(HETD_TYPE_OF(hetd_real(a) + hetd_real(b) + hetd_real(c)), a, b, c)
#define fmaf(a, b, c) HETD_FMA_IN(float, a, b, c)
#define ldexp(a, n) hetd_ldexp(hetd_real(a), n)
#define ldexpf(a, n) hetd_ldexp((float)(a), n)

// OpenCL C lacks these.
#define scalbn(a, n) ldexp(a, n)
#define scalbnf(a, n) ldexpf(a, n)
#define nearbyint(a) rint(a)
#define nearbyintf(a) rintf(a)
#define lrint(a) ((long)rint(a))
#define lrintf(a) ((long)rintf(a))
#define lround(a) ((long)round(a))
#define lroundf(a) ((long)roundf(a))
#define llrint(a) lrint(a)
#define llround(a) lround(a)
#define llabs(a) labs(a)

// The devices' own min and max want operands of one type, and OpenCL's abs is unsigned.
#define HETD_COMPARISONS(type)                                          \
  HETD_OVERLOAD type hetd_min(type a, type b) { return b < a ? b : a; } \
  HETD_OVERLOAD type hetd_max(type a, type b) { return a < b ? b : a; } \
  HETD_OVERLOAD type hetd_abs(type a) { return a > 0 ? a : 0 - a; }
HETD_COMPARISONS(int)
HETD_COMPARISONS(unsigned)
HETD_COMPARISONS(long)
HETD_COMPARISONS(unsigned long)
HETD_COMPARISONS(float)
HETD_IF_F64(HETD_COMPARISONS(double))
#define HETD_IN_COMMON(a, b) (HETD_TYPE_OF((a) + (b)))(a), (HETD_TYPE_OF((a) + (b)))(b)

#undef atomic_add
#undef min
#undef max
#undef abs
#define atomic_add hetd_atomic_add
#define min(a, b) hetd_min(HETD_IN_COMMON(a, b))
#define max(a, b) hetd_max(HETD_IN_COMMON(a, b))
#define abs hetd_abs
#define labs(a) hetd_abs((long)(a))

#define HETD_PLACE(axis) (GROUP_ID(axis) * HETD_GROUP_SIZE(axis) + LOCAL_ID(axis))
#define HETD_STEP(axis) (HETD_GROUPS(axis) * HETD_GROUP_SIZE(axis))

#ifdef HETD_RESULT  // The type of a reduction.

// The reductions are numbered as in kernels/jit/entries.h. A NaN wins both comparisons.
FUNCTION HETD_RESULT hetd_combine(int reduction, HETD_RESULT a, HETD_RESULT b) {
  if (reduction == 1) return a + b;
  return (reduction == 2 ? b < a : b > a) || b != b ? b : a;
}

// Combines the group's values as a tree, and stores that at the group's own place in `results`.
FUNCTION void hetd_store_group(int reduction, HETD_RESULT value, LOCAL HETD_RESULT* shared,
                               GLOBAL HETD_RESULT* results) {
  const int me =
      (int)(LOCAL_ID(0) + HETD_GROUP_SIZE(0) * (LOCAL_ID(1) + HETD_GROUP_SIZE(1) * LOCAL_ID(2)));
  shared[me] = value;
  for (int width = HETD_GROUP_ITEMS / 2; width > 0; width /= 2) {
    BARRIER();
    if (me < width) shared[me] = hetd_combine(reduction, shared[me], shared[me + width]);
  }
  if (me == 0) {
    results[GROUP_ID(0) + HETD_GROUPS(0) * (GROUP_ID(1) + HETD_GROUPS(1) * GROUP_ID(2))] =
        shared[0];
  }
}

HETD_ENTRY void hetd_finish(long count, GLOBAL const HETD_RESULT* values, long values_offset,
                            int reduction, HETD_RESULT value, GLOBAL HETD_RESULT* result,
                            long result_offset) {
  LOCAL_ARRAY HETD_RESULT shared[HETD_GROUP_ITEMS];
  for (long i = LOCAL_ID(0); i < count; i += HETD_GROUP_ITEMS) {
    value = hetd_combine(reduction, value, values[values_offset + i]);
  }
  hetd_store_group(reduction, value, shared, result + result_offset);
}

#endif
