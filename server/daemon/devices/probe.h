// Learning about the node's devices from probing executors, since the daemon loads no driver. A
// driver that crashes or hangs its probe costs the node only that back end.
#pragma once

#include "absl/status/statusor.h"
#include "server/daemon/processes/launcher.h"

namespace hetd::daemon {

// The owner of the probes' cache folder, which no job can write.
inline constexpr char kProbe[] = "probe";

// Finds the devices, chooses their memory modes, and logs both.
absl::StatusOr<v1::Inventory> ProbeDevices(const Launcher& launcher);

// The devices of `in_use`, with what is wrong now. A second probe, which is given nothing from any
// client, tries the drivers outside the sandbox.
absl::StatusOr<v1::Inventory> DiagnoseDevices(const Launcher& launcher,
                                              const v1::Inventory& in_use);

// Whether the entry names the device, or all of its back end.
bool IsAbout(const v1::UnavailableBackend& entry, const v1::Device& device);

}  // namespace hetd::daemon
