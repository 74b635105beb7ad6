// The kernel dialect behind a back end's prelude, in OpenCL C or in CUDA and HIP C++.

#ifdef __OPENCL_VERSION__

#define CONSTANT __constant
#define HETD_IN_TABLE __constant
#define HETD_LITERAL(type) (type)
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
#define HETD_IN_TABLE
#define HETD_LITERAL(type) type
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

// A work-item's own Fault, as in kernels/jit/loop_values.h. It cannot stop at one, so it skips the
// access, leaves its loops, and reports at its end.
typedef struct {
  int kind, line, array;
  long index, first, end;
  long zero;  // From the ledger, so no compiler knows its value.
} hetd_State;

#define HETD_GOES_ON (hetd_state->kind == 0)
#define HETD_AFTER_FAULT(statement) statement
#define HETD_UNROLL
#define HETD_HIDE(value) ((value) ^= hetd_state->zero)
#define HETD_CLAMP(is_int, state, index, first, end, array, line) \
  hetd_inside(state, index, first, end, array, line)

FUNCTION void hetd_fail(hetd_State* state, int kind, long index, long first, long end, int array,
                        int line) {
  const hetd_State fault = {kind, line, array, index, first, end, state->zero};
  if (state->kind == 0) *state = fault;
}

// The ledger has the launch's Fault, a count of those who would write it, a zero, and the windows.
#define HETD_LEDGER_COUNT(ledger) ((GLOBAL int*)(ledger + 6))
#define HETD_LEDGER_ZERO(ledger) ledger[7]
#define HETD_LEDGER_WINDOW(ledger, number) (ledger + 8 + 3 * (number))

// Only the first to call it may write the fault.
FUNCTION int hetd_claim(GLOBAL long* ledger) {
  return hetd_atomic_add(HETD_LEDGER_COUNT(ledger), 1) == 0;
}

FUNCTION void hetd_report(const hetd_State* fault, GLOBAL long* ledger) {
  if (fault->kind == 0 || !hetd_claim(ledger)) return;
  ledger[0] = fault->kind;
  ledger[1] = fault->line;
  ledger[2] = fault->array;
  ledger[3] = fault->index;
  ledger[4] = fault->first;
  ledger[5] = fault->end;
}
