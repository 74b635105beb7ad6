// Learning about the node's devices from probing executors, since the daemon loads no driver. A
// driver that crashes or hangs its probe costs the node only that back end.
#pragma once

#include "absl/status/statusor.h"
#include "hetd/internal/executor.pb.h"
#include "server/daemon/config.h"

namespace hetd::daemon {

// Finds the devices, chooses their memory modes, and logs both.
absl::StatusOr<v1::Inventory> ProbeDevices(const Config& config, internal::Launch launch);

// The devices of `in_use`, with what is wrong now. A second probe, which is given nothing from any
// client, tries the drivers outside the sandbox. So `launch` must name a cache folder that no job
// can write.
absl::StatusOr<v1::Inventory> DiagnoseDevices(const Config& config, internal::Launch launch,
                                              const v1::Inventory& in_use);

// Whether the entry names the device, or all of its back end.
bool IsAbout(const v1::UnavailableBackend& entry, const v1::Device& device);

}  // namespace hetd::daemon
