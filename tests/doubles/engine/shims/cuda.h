// CUDA C++ and HIP as their run-time compilers offer them: without headers, so without INFINITY.
// Warps and dynamic shared memory are absent.

#define __global__ hetd_entry_mark
#define __device__
#define __host__
#define __constant__
#define __shared__ static thread_local
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

struct dim3 {
  unsigned x, y, z;
};
#define threadIdx (hetd_shim::Load<dim3>(hetd_shim::item->local_id))
#define blockIdx (hetd_shim::Load<dim3>(hetd_shim::item->group_id))
#define blockDim (hetd_shim::Load<dim3>(hetd_shim::item->group_size))
#define gridDim (hetd_shim::Load<dim3>(hetd_shim::item->groups))

inline void __syncthreads() { hetd_shim::Barrier(); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() {}

#define HETD_INTEGER_ATOMICS(T)        \
  HETD_ATOMIC(atomicAdd, T, a + b)     \
  HETD_ATOMIC(atomicExch, T, b)        \
  HETD_ATOMIC(atomicMin, T, min(a, b)) \
  HETD_ATOMIC(atomicMax, T, max(a, b)) \
  HETD_COMPARE_AND_SWAP(atomicCAS, T)
HETD_INTEGER_ATOMICS(int)
HETD_INTEGER_ATOMICS(unsigned)
HETD_INTEGER_ATOMICS(unsigned long long)
HETD_ATOMIC(atomicAdd, float, a + b)
HETD_ATOMIC(atomicAdd, double, a + b)

HETD_REINTERPRET(__int_as_float, float, int)
HETD_REINTERPRET(__float_as_int, int, float)
HETD_REINTERPRET(__uint_as_float, float, unsigned)
HETD_REINTERPRET(__float_as_uint, unsigned, float)
HETD_REINTERPRET(__longlong_as_double, double, long long)
HETD_REINTERPRET(__double_as_longlong, long long, double)

// C's names for f32, and its promotion of integers and of mixed arguments.
#define HETD_C_UNARY(name)                          \
  inline float name##f(float x) { return name(x); } \
  template <typename T>                             \
  double name(T x) {                                \
    return name(double(x));                         \
  }
#define HETD_C_BINARY(name)                                     \
  inline float name##f(float x, float y) { return name(x, y); } \
  template <typename T, typename U>                             \
  double name(T x, U y) {                                       \
    return name(double(x), double(y));                          \
  }
HETD_UNARY_MATHS(HETD_C_UNARY)
HETD_C_UNARY(rsqrt)
HETD_BINARY_MATHS(HETD_C_BINARY)
inline float fmaf(float a, float b, float c) { return fma(a, b, c); }
inline long labs(long x) { return abs(x); }
inline long long abs(long long x) { return abs(long(x)); }
inline float abs(float x) { return fabs(x); }
inline double abs(double x) { return fabs(x); }
