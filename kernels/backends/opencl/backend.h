// The OpenCL back end: every GPU and accelerator that the system's ICD loader offers.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "kernels/backends/backend.h"

namespace hetd::opencl {

struct Api;

backends::Backend OpenClBackend();

// What the back end opens, as sonames or paths.
struct Libraries {
  std::string loader = "libOpenCL.so.1";
  std::string blas = "libclblast.so.1";  // Optional.
};

// The back end's `discover`, with a choice of libraries. A driver may start threads.
absl::StatusOr<backends::Devices> Discover(const backends::BackendOptions& options,
                                           const Libraries& libraries);
// The same, over entry points that are bound already.
absl::StatusOr<backends::Devices> DiscoverWith(const backends::BackendOptions& options,
                                               const Api& api, const std::string& blas_library);

}  // namespace hetd::opencl
