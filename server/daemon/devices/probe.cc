#include "server/daemon/devices/probe.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/registry/registry.h"
#include "server/daemon/system/log.h"

namespace hetd::daemon {
namespace {

using v1::UnavailableBackend;

// With no device, it is about the whole back end.
UnavailableBackend Unavailable(const std::string& backend, const std::string& device,
                               UnavailableBackend::Cause cause, const std::string& reason) {
  UnavailableBackend entry;
  entry.set_backend(backend);
  entry.set_device(device);
  entry.set_cause(cause);
  entry.set_reason(reason);
  return entry;
}

absl::StatusOr<v1::Inventory> RunOnce(const Launcher& launcher, const internal::Launch& launch) {
  HETD_ASSIGN_OR_RETURN(const auto probe, launcher.Start(kProbe, launch));
  return probe->ready().inventory();
}

// If the probe dies, one for each back end finds those to go without.
absl::StatusOr<v1::Inventory> Run(const Launcher& launcher, internal::Launch launch) {
  launch.set_probe(true);
  absl::StatusOr<v1::Inventory> inventory = RunOnce(launcher, launch);
  if (!absl::IsAborted(inventory.status())) return inventory;

  for (const std::string& backend : backends::Names()) {
    internal::Launch alone = launch;
    for (const std::string& other : backends::Names()) {
      if (other != backend) alone.add_skipped()->set_backend(other);
    }
    const absl::Status status = RunOnce(launcher, alone).status();
    if (!absl::IsAborted(status)) continue;
    *launch.add_skipped() = Unavailable(backend, "", UnavailableBackend::CAUSE_DRIVER,
                                        absl::StrCat("with its driver, ", status.message()));
  }
  return RunOnce(launcher, launch);
}

// By a device's name or a back end's.
bool Has(const v1::Inventory& inventory, const std::string& name) {
  return std::ranges::any_of(inventory.devices(), [&](const v1::Device& device) {
    return device.name() == name || device.backend() == name;
  });
}

int64_t CountOf(const v1::Inventory& inventory, const std::string& backend) {
  return std::ranges::count(inventory.devices(), backend, &v1::Device::backend);
}

// A driver that the sandbox stops may look broken or absent, or just offer fewer devices.
void BlameSandbox(const v1::Inventory& outside, v1::Inventory& inside) {
  for (const std::string& backend : backends::Names()) {
    const int64_t hidden = CountOf(outside, backend) - CountOf(inside, backend);
    if (hidden <= 0) continue;
    bool is_explained = false;
    for (UnavailableBackend& entry : *inside.mutable_unavailable()) {
      if (entry.backend() != backend) continue;
      if (!entry.device().empty() && !Has(outside, entry.device())) continue;
      entry.set_cause(UnavailableBackend::CAUSE_SANDBOX);
      entry.set_reason("it works outside the sandbox; inside, " + entry.reason());
      is_explained = true;
    }
    if (is_explained) continue;
    *inside.add_unavailable() =
        Unavailable(backend, "", UnavailableBackend::CAUSE_SANDBOX,
                    absl::StrCat("the sandbox hides ", hidden, " of its devices"));
  }
}

}  // namespace

bool IsAbout(const UnavailableBackend& entry, const v1::Device& device) {
  return entry.device().empty() ? entry.backend() == device.backend()
                                : entry.device() == device.name();
}

absl::StatusOr<v1::Inventory> ProbeDevices(const Launcher& launcher) {
  const Config& config = launcher.config();
  internal::Launch launch;
  launch.mutable_memory_modes()->insert(config.memory_modes.begin(), config.memory_modes.end());
  launch.mutable_device_memory()->insert(config.device_memory.begin(), config.device_memory.end());
  HETD_ASSIGN_OR_RETURN(v1::Inventory inventory, Run(launcher, launch));
  for (const std::string& gap : inventory.sandbox_gaps()) {
    Log(Severity::kWarning, "sandbox gap", {{"gap", gap}});
  }
  for (const v1::Device& device : inventory.devices()) {
    Log(Severity::kInfo, "device found",
        {{"device", device.name()},
         {"model", device.model()},
         {"workers", device.workers()},
         {"memory_mode", device.memory_mode()},
         {"reason", device.memory_mode_reason()}});
    for (const std::string& library : device.missing_libraries()) {
      Log(Severity::kWarning, "library missing", {{"device", device.name()}, {"reason", library}});
    }
  }
  for (const UnavailableBackend& entry : inventory.unavailable()) {
    Log(Severity::kInfo, "no device", {{"backend", entry.backend()}, {"reason", entry.reason()}});
  }
  const auto check_names = [&](const char* flag, const auto& settings) {
    for (const auto& [name, value] : settings) {
      if (Has(inventory, name)) continue;
      Log(Severity::kWarning, absl::StrCat(flag, " names ", name, ", which is not in use"));
    }
  };
  check_names("--memory-mode", config.memory_modes);
  check_names("--device-memory", config.device_memory);
  return inventory;
}

absl::StatusOr<v1::Inventory> DiagnoseDevices(const Launcher& launcher,
                                              const v1::Inventory& in_use) {
  internal::Launch launch;
  launch.set_diagnose(true);
  for (const v1::Device& device : in_use.devices()) {
    (*launch.mutable_memory_modes())[device.name()] = device.memory_mode();
  }
  HETD_ASSIGN_OR_RETURN(v1::Inventory now, Run(launcher, launch));
  launch.set_unconfined(true);
  HETD_ASSIGN_OR_RETURN(const v1::Inventory outside, Run(launcher, launch));
  BlameSandbox(outside, now);

  for (const v1::Device& device : now.devices()) {
    if (Has(in_use, device.name())) continue;
    *now.add_unavailable() =
        Unavailable(device.backend(), device.name(), UnavailableBackend::CAUSE_LEFT_OUT,
                    device.name() + " has appeared since hetd started; restart it");
  }
  for (const v1::Device& device : in_use.devices()) {
    const auto is_it = [&](const v1::Device& other) {
      return other.name() == device.name() && other.pci_address() == device.pci_address();
    };
    const auto explains = [&](const UnavailableBackend& entry) { return IsAbout(entry, device); };
    if (std::ranges::any_of(now.devices(), is_it) ||
        std::ranges::any_of(now.unavailable(), explains))
      continue;
    *now.add_unavailable() =
        Unavailable(device.backend(), device.name(), UnavailableBackend::CAUSE_DRIVER,
                    device.name() + " has gone since hetd started");
  }
  *now.mutable_devices() = in_use.devices();
  return now;
}

}  // namespace hetd::daemon
