#include "kernels/backends/opencl/program.h"

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd::opencl {
namespace {

constexpr char kPrelude[] =
#include "prelude.cl.inc"
    ;

// By default an f32 quotient may be 2.5 ulp out, enough to hide a zero pivot that the CPU finds.
const char* BuildOptions(const Api& api, cl_device_id device) {
  const auto f32 = QueryDevice<cl_device_fp_config>(api, device, CL_DEVICE_SINGLE_FP_CONFIG);
  return (f32 & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0
             ? "-cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt"
             : "-cl-std=CL1.2";
}

}  // namespace

absl::StatusOr<std::unique_ptr<Program>> Program::Build(const Api& api, cl_context context,
                                                        cl_device_id device,
                                                        absl::string_view source) {
  const std::string text = absl::StrCat(kPrelude, "#line 1 \"source\"\n", source);
  const char* begin = text.c_str();
  cl_int code = CL_SUCCESS;
  Owned<cl_program> program(api.clCreateProgramWithSource(context, 1, &begin, nullptr, &code),
                            api.clReleaseProgram);
  HETD_RETURN_IF_ERROR(ToStatus(code, "clCreateProgramWithSource"));

  code = api.clBuildProgram(program.get(), 1, &device, BuildOptions(api, device), nullptr, nullptr);
  if (const absl::Status built = ToStatus(code, "clBuildProgram"); !built.ok()) {
    const std::string log =
        QueryText(api.clGetProgramBuildInfo, program.get(), device, CL_PROGRAM_BUILD_LOG);
    return absl::Status(built.code(),
                        absl::StrCat(built.message(), "\n", absl::StripAsciiWhitespace(log)));
  }
  return std::make_unique<Program>(std::move(program));
}

}  // namespace hetd::opencl
