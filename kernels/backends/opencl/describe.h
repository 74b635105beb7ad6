// What an OpenCL driver says of a device, in the scheduler's terms. No context is made.
#pragma once

#include <filesystem>
#include <string>

#include "kernels/backends/opencl/api.h"
#include "scheduler/device/device.h"

namespace hetd::opencl {

// It is named "opencl" and `number`.
scheduler::DeviceInfo Describe(const Api& api, cl_device_id device, int number);

// As DeviceInfo::pci_address.
std::string PciAddress(const Api& api, cl_device_id device);

// AMD's driver tells only a place in some PCI domain, such as "c1:00.0". This adds the domain,
// unless Linux lists no device of AMD's at that place, or one in each of several domains.
std::string WithAmdDomain(const std::string& place,
                          const std::filesystem::path& pci_devices = "/sys/bus/pci/devices");

}  // namespace hetd::opencl
