// A quick measurement of a device's rates, from which the cost model starts.
#pragma once

#include "absl/status/statusor.h"
#include "kernels/backends/cpu/cpu_device.h"
#include "scheduler/device/device.h"
#include "scheduler/device/rates.h"

namespace hetd::kernels {

// One core, for a few milliseconds, stands for all of them.
scheduler::Rates ProbeHost(cpu::CpuDevice& host);

// Takes some tens of milliseconds, beside what the device needs to start. Call it before any other
// use, since it times that too.
absl::StatusOr<scheduler::Rates> ProbeAccelerator(scheduler::Device& device);

// For a GPU that has no room for the probe's context. They are an older data-centre card's, so that
// jobs try it once it is free, and learn its real speed.
inline constexpr scheduler::Rates kRatesOfBusyGpu{
    .f64_flops = 5e12, .f32_flops = 1e13, .memory_bytes = 7e11};

// For a driver on the host's cores. Until it shows otherwise, it is no match for native code.
scheduler::Rates RatesBehindDriver(const scheduler::Rates& host);

}  // namespace hetd::kernels
