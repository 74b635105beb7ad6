// What portable source may assume, in OpenCL C. docs/development.md gives the contract.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define KERNEL __kernel
#define FUNCTION static inline
#define INDEX long

#define GLOBAL __global
#define LOCAL __local
#define LOCAL_ARRAY __local

#define LOCAL_ID(axis) ((int)get_local_id(axis))
#define GROUP_ID(axis) ((INDEX)get_group_id(axis))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
