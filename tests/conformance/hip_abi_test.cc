// hetd's declarations for HIP, against the installed headers.

#include "kernels/backends/gpu/hip_abi.h"

#include <bit>
#include <cstddef>

#include "kernels/backends/gpu/compiler.h"
#include "tests/conformance/abi.h"

#if __has_include(<hip/hiprtc.h>)
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#endif

namespace hetd::gpu {
namespace {

#if __has_include(<hip/hiprtc.h>)

using conformance::Convention;

TEST(HipAbiTest, FunctionsAreAsInTheHeaders){
#define HETD_CHECK(name, cuda, hip, parameters) HETD_EXPECT_SAME_CALL(Driver::name, hip)
    HETD_GPU_FUNCTIONS(HETD_CHECK)
#undef HETD_CHECK
#define HETD_CHECK(result, name, parameters) HETD_EXPECT_SAME_CALL(hip::Api::name, name)
        HETD_HIP_FUNCTIONS(HETD_CHECK)
#undef HETD_CHECK
#define HETD_CHECK(name, cuda, hip, parameters) \
  HETD_EXPECT_SAME_CALL(Compiler::Api::name, hiprtc##hip)
            HETD_COMPILER_FUNCTIONS(HETD_CHECK)
#undef HETD_CHECK
}

TEST(HipAbiTest, ConstantsAreAsInTheHeaders) {
  conformance::ExpectEqual({
      {kSuccess, hipSuccess},
      {kInvalidValue, hipErrorInvalidValue},
      {kOutOfMemory, hipErrorOutOfMemory},
      {kNoDevice, hipErrorNoDevice},
      {kUncorrectableEcc, hipErrorECCNotCorrectable},
      {kOperatingSystem, hipErrorOperatingSystem},
      {kNotFound, hipErrorNotFound},
      {kNotReady, hipErrorNotReady},
      {kIllegalAddress, hipErrorIllegalAddress},
      {kLaunchOutOfResources, hipErrorLaunchOutOfResources},
      {kLaunchTimeout, hipErrorLaunchTimeOut},
      {kAssert, hipErrorAssert},
      {kLaunchFailed, hipErrorLaunchFailure},
      {hip::kInvalidDevice, hipErrorInvalidDevice},
      {kPinForAllDevices, hipHostRegisterPortable},
      {kPinMapped, hipHostRegisterMapped},
      {kStreamNonBlocking, hipStreamNonBlocking},
      {kEventBlocking, hipEventBlockingSync},
      {kEventUntimed, hipEventDisableTiming},
      {kLargestGroupAttribute, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
      {kLaunchBuffer, std::bit_cast<intptr_t>(HIP_LAUNCH_PARAM_BUFFER_POINTER)},
      {kLaunchBufferSize, std::bit_cast<intptr_t>(HIP_LAUNCH_PARAM_BUFFER_SIZE)},
      {hip::kLaunchEnd, std::bit_cast<intptr_t>(HIP_LAUNCH_PARAM_END)},
      {hip::kCopyByAddresses, hipMemcpyDefault},
      {Compiler::kCompilationError, HIPRTC_ERROR_COMPILATION},
      {0, offsetof(hipDeviceProp_t, name)},
      {hip::kNameBytes, sizeof(hipDeviceProp_t::name)},
  });
  EXPECT_GE(hip::kPropertiesBytes, sizeof(hipDeviceProp_t));
}

#else

TEST(HipAbiTest, IsAsInTheHeaders) { GTEST_SKIP() << "HIP's headers are not installed"; }

#endif

}  // namespace
}  // namespace hetd::gpu
