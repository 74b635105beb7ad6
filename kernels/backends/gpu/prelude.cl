// What portable source may assume, in CUDA C++ and HIP. docs/development.md gives the contract.

// The bound keeps a kernel's registers few enough for a group of 256.
#define KERNEL extern "C" __global__ __launch_bounds__(256)
#define FUNCTION static __device__ inline
#define INDEX long

#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY __shared__

#define HETD_ALONG(axis, triple) ((axis) == 0 ? triple.x : (axis) == 1 ? triple.y : triple.z)
#define LOCAL_ID(axis) ((int)HETD_ALONG(axis, threadIdx))
#define GROUP_ID(axis) ((INDEX)HETD_ALONG(axis, blockIdx))
#define BARRIER() __syncthreads()

// Neither compiler has <math.h>.
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#endif
#ifndef NAN
#define NAN __int_as_float(0x7fc00000)
#endif
