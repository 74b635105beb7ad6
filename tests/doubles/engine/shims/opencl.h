// OpenCL C 1.2 without vector types, images or __local parameters of kernels.

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

#define HETD_WORK_ITEM(name, value)    \
  inline size_t name(uint axis) {      \
    const auto& me = *hetd_shim::item; \
    return value;                      \
  }
HETD_WORK_ITEM(get_local_id, me.local_id[axis])
HETD_WORK_ITEM(get_group_id, me.group_id[axis])
HETD_WORK_ITEM(get_local_size, me.group_size[axis])
HETD_WORK_ITEM(get_num_groups, me.groups[axis])
HETD_WORK_ITEM(get_global_id, get_group_id(axis) * me.group_size[axis] + me.local_id[axis])
HETD_WORK_ITEM(get_global_size, get_num_groups(axis) * me.group_size[axis])

enum { CLK_LOCAL_MEM_FENCE = 1, CLK_GLOBAL_MEM_FENCE = 2 };
inline void barrier(int) { hetd_shim::Barrier(); }
inline void mem_fence(int) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

#define HETD_INTEGER_ATOMICS(prefix, T)      \
  HETD_ATOMIC(prefix##_add, T, a + b)        \
  HETD_ATOMIC(prefix##_sub, T, a - b)        \
  HETD_ATOMIC(prefix##_xchg, T, b)           \
  HETD_ATOMIC(prefix##_min, T, min(a, b))    \
  HETD_ATOMIC(prefix##_max, T, max(a, b))    \
  HETD_COMPARE_AND_SWAP(prefix##_cmpxchg, T) \
  inline T prefix##_inc(volatile T* place) { return prefix##_add(place, T(1)); }
HETD_INTEGER_ATOMICS(atomic, int)
HETD_INTEGER_ATOMICS(atomic, uint)
HETD_INTEGER_ATOMICS(atom, int)
HETD_INTEGER_ATOMICS(atom, uint)
HETD_INTEGER_ATOMICS(atom, long)
HETD_INTEGER_ATOMICS(atom, ulong)

#define HETD_AS(T)                            \
  template <typename From>                    \
  T as_##T(From value) {                      \
    static_assert(sizeof(From) == sizeof(T)); \
    return hetd_shim::Load<T>(&value);        \
  }
HETD_AS(int)
HETD_AS(uint)
HETD_AS(long)
HETD_AS(ulong)
HETD_AS(float)
HETD_AS(double)

#define __OPENCL_VERSION__ 120
#define __OPENCL_C_VERSION__ 120
#define cl_khr_int64_base_atomics 1
#define cl_khr_int64_extended_atomics 1
#ifndef cl_khr_fp64
#define double double_needs_cl_khr_fp64
#endif

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VALF __builtin_huge_valf()
#define HUGE_VAL __builtin_huge_val()
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define FLT_EPSILON __FLT_EPSILON__
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define LONG_MAX __LONG_MAX__
#define LONG_MIN (-LONG_MAX - 1)
#define M_PI 3.14159265358979323846
#define M_E 2.7182818284590452354

#define __kernel extern "C" hetd_entry_mark
#define __local hetd_local_mark
#define __global
#define __constant const
#define __private
#define kernel __kernel
#define local __local
#define global __global
#define constant __constant
#define restrict __restrict__
#undef __cplusplus
