// What a loader opens, and what the devices that are found through it share.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "kernels/backends/backend.h"
#include "kernels/backends/gpu/compiler.h"
#include "kernels/backends/gpu/context.h"
#include "kernels/backends/gpu/driver.h"
#include "kernels/backends/gpu/libraries.h"
#include "kernels/backends/gpu/pins.h"

namespace hetd::gpu {

// A loader's work. The driver has been initialised.
struct Vendor {
  std::string backend;
  Driver driver;
  Compiler compiler;
  std::unique_ptr<const MathLibraries> libraries;
  // For a person who lacks one of those.
  struct {
    std::string blas;
    std::string solver;
    std::string where_from;  // Follows "install it".
  } advice;
};

struct Platform {
  Vendor vendor;
  jit::DiskCache cache;
  // A registration ends with the context that made it, and other devices may still be using it.
  std::deque<Context> contexts;
  Pins pins;
};

// The vendor's devices, but for those that its compiler does not know. Makes no context.
absl::StatusOr<backends::Devices> FindDevices(Vendor vendor,
                                              const backends::BackendOptions& options);

}  // namespace hetd::gpu
