// What an OpenCL driver says of a device, in the scheduler's terms. No context is made.
#pragma once

#include <string>

#include "kernels/backends/opencl/api.h"
#include "scheduler/device.h"

namespace hetd::opencl {

// It is named "opencl" and `number`.
scheduler::DeviceInfo Describe(const Api& api, cl_device_id device, int number);

// As DeviceInfo::pci_address.
std::string PciAddress(const Api& api, cl_device_id device);

}  // namespace hetd::opencl
