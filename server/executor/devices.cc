#include "server/executor/devices.h"

#include <algorithm>
#include <iostream>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "kernels/backends/driver_files.h"
#include "kernels/backends/memory_mode.h"
#include "kernels/backends/registry/registry.h"
#include "kernels/probe.h"
#include "server/executor/absent_device.h"
#include "server/messages/model.h"

namespace hetd::executor {
namespace {

using backends::Backend;
using scheduler::Device;
using scheduler::DeviceInfo;
using v1::UnavailableBackend;

bool IsNamed(const internal::Launch& launch, const Backend& backend) {
  return std::ranges::count(launch.backends(), backend.name) > 0;
}

bool IsWanted(const internal::Launch& launch, const Backend& backend) {
  if (launch.probe()) return launch.backends().empty() || IsNamed(launch, backend);
  return std::ranges::count(launch.inventory().devices(), backend.name, &v1::Device::backend) > 0;
}

backends::BackendOptions OptionsFor(const internal::Launch& launch, const Backend& backend) {
  return {IsNamed(launch, backend), launch.blas_library(), launch.cache_directory()};
}

v1::Device& List(const DeviceInfo& info, const std::string& memory_mode_reason,
                 v1::Inventory& inventory) {
  v1::Device& device = *inventory.add_devices();
  device.set_name(info.name);
  device.set_backend(info.backend);
  device.set_model(info.model);
  device.set_memory_bytes(info.memory_bytes);
  device.set_workers(info.workers);
  device.set_is_host(info.is_host);
  device.set_has_f64(info.has_f64);
  device.set_pci_address(info.pci_address);
  device.set_memory_mode(backends::NameOf(info.memory_mode));
  for (const auto mode : info.memory_modes) device.add_memory_modes(backends::NameOf(mode));
  device.set_memory_mode_reason(memory_mode_reason);
  device.set_shares_cores(info.shares_cores);
  device.mutable_worker_nodes()->Assign(info.worker_nodes.begin(), info.worker_nodes.end());
  device.mutable_worker_caches()->Assign(info.worker_caches.begin(), info.worker_caches.end());
  return device;
}

UnavailableBackend& ListUnavailable(const std::string& backend, UnavailableBackend::Cause cause,
                                    absl::string_view reason, v1::Inventory& inventory) {
  UnavailableBackend& entry = *inventory.add_unavailable();
  entry.set_backend(backend);
  entry.set_cause(cause);
  entry.set_reason(std::string(reason));
  return entry;
}

UnavailableBackend::Cause CauseOf(const absl::Status& failure) {
  if (absl::IsNotFound(failure)) return UnavailableBackend::CAUSE_ABSENT;
  return absl::IsCancelled(failure) ? UnavailableBackend::CAUSE_LEFT_OUT
                                    : UnavailableBackend::CAUSE_DRIVER;
}

// A device as one back end sees it.
struct View {
  const Backend* backend;
  std::unique_ptr<Device> device;
};

std::vector<View> OpenBackends(const internal::Launch& launch, const std::vector<Backend>& built,
                               v1::Inventory& inventory) {
  std::vector<View> views;
  for (const Backend& backend : built) {
    const auto skipped =
        std::ranges::find(launch.skipped(), backend.name, &UnavailableBackend::backend);
    backends::BackendOptions options = OptionsFor(launch, backend);
    options.on_refusal = [&](const std::string& device, const absl::Status& reason) {
      ListUnavailable(backend.name, UnavailableBackend::CAUSE_DRIVER,
                      absl::StrCat(device, " cannot be used: ", reason.message()), inventory)
          .set_device(device);
    };
    if (!IsWanted(launch, backend)) {
      ListUnavailable(backend.name, UnavailableBackend::CAUSE_LEFT_OUT,
                      "the daemon's --devices leaves it out", inventory);
    } else if (skipped != launch.skipped().end()) {
      *inventory.add_unavailable() = *skipped;
    } else if (auto devices = backend.discover(options); devices.ok()) {
      for (auto& device : *devices) views.push_back({&backend, std::move(device)});
    } else {
      ListUnavailable(backend.name, CauseOf(devices.status()), devices.status().message(),
                      inventory);
    }
  }
  for (const std::string& name : launch.backends()) {
    if (std::ranges::count(built, name, &Backend::name) == 0) {
      ListUnavailable(name, UnavailableBackend::CAUSE_ABSENT,
                      "this version of hetd has no such back end", inventory);
    }
  }
  return views;
}

// An address that lacks its domain may be in any.
bool MayBeOneDevice(absl::string_view address, absl::string_view other) {
  if (address.size() > other.size()) std::swap(address, other);
  return !address.empty() && absl::ConsumeSuffix(&other, address) &&
         (other.empty() || other.back() == ':');
}

// Another back end's view of the same device, to which `view` gives way, or null. Devices of one
// back end that share an address are different parts of a GPU.
const Device* Rival(const View& view, const std::vector<View>& views) {
  const std::string& address = view.device->info().pci_address;
  const auto rank = [](const View& of) { return std::pair(of.backend->is_generic, of.backend); };
  const View* best = &view;
  for (const View& other : views) {
    if (MayBeOneDevice(address, other.device->info().pci_address) && rank(other) < rank(*best))
      best = &other;
  }
  return best != &view ? best->device.get() : nullptr;
}

// Returns how the choice was made.
absl::StatusOr<std::string> SettleMemoryMode(const internal::Launch& launch, Device& device) {
  for (const std::string& name : {device.info().name, device.info().backend}) {
    const auto wanted = launch.memory_modes().find(name);
    if (wanted == launch.memory_modes().end()) continue;
    const absl::Status set = backends::SetMemoryMode(device, wanted->second);
    // By the time of a diagnosis, or outside the sandbox, the name may be another device's.
    if (!launch.diagnose()) HETD_RETURN_IF_ERROR(set);
    return "set by the daemon's --memory-mode";
  }
  return launch.diagnose() ? "" : backends::ChooseMemoryMode(device);
}

// Of devices of one make, the first stands for all. The host is listed before any driver on it.
v1::Rates RatesOf(Device& device, const v1::Inventory& listed) {
  const DeviceInfo& info = device.info();
  if (auto* host = dynamic_cast<cpu::CpuDevice*>(&device)) {
    return messages::ToWire(kernels::ProbeHost(*host));
  }
  scheduler::Rates host;
  for (const v1::Device& other : listed.devices()) {
    // A probe that failed has left the start at 0.
    const bool is_twin = other.backend() == info.backend && other.model() == info.model;
    if (is_twin && other.rates().start_seconds() > 0) return other.rates();
    if (other.is_host()) host = messages::FromWire(other.rates());
  }
  if (info.shares_cores) return messages::ToWire(kernels::RatesBehindDriver(host));
  const absl::StatusOr<scheduler::Rates> rates = kernels::ProbeAccelerator(device);
  if (absl::IsUnavailable(rates.status())) return messages::ToWire(kernels::kRatesOfBusyGpu);
  if (!rates.ok()) {
    std::cerr << absl::StrCat(
        "hetd-executor: ", info.name,
        " is taken to be slow, since its probe failed: ", rates.status().message(), "\n");
  }
  return messages::ToWire(rates.value_or(scheduler::Rates()));
}

// The administrator's limit for the device, or else for its back end.
void LimitMemory(const internal::Launch& launch, v1::Device& device) {
  for (const std::string& name : {device.name(), device.backend()}) {
    const auto limit = launch.device_memory().find(name);
    if (limit == launch.device_memory().end()) continue;
    device.set_memory_bytes(std::min(device.memory_bytes(), limit->second));
    return;
  }
}

absl::StatusOr<Discovery> Probe(const internal::Launch& launch, const std::vector<Backend>& built) {
  Discovery found;
  std::vector<View> views = OpenBackends(launch, built, found.inventory);
  std::vector<View*> kept;
  for (View& view : views) {
    const DeviceInfo& info = view.device->info();
    const auto refuse = [&](UnavailableBackend::Cause cause, const auto&... reason) {
      ListUnavailable(info.backend, cause, absl::StrCat(info.name, reason...), found.inventory)
          .set_device(info.name);
    };
    if (const Device* rival = Rival(view, views)) {
      refuse(UnavailableBackend::CAUSE_LEFT_OUT, " is the same device as ", rival->info().name);
      continue;
    }
    if (kept.size() == scheduler::kMaxDevices) {
      refuse(UnavailableBackend::CAUSE_LEFT_OUT, " is beyond the limit of ", kept.size(),
             " devices");
      continue;
    }
    const v1::Rates rates =
        launch.diagnose() ? v1::Rates() : RatesOf(*view.device, found.inventory);
    HETD_ASSIGN_OR_RETURN(const std::string reason, SettleMemoryMode(launch, *view.device));
    if (launch.diagnose() && !info.is_host) {
      // A device that has no room for one more context is busy, and not broken.
      const auto trial = backends::TimeMemoryMode(*view.device);
      if (!trial.ok() && !absl::IsUnavailable(trial.status())) {
        refuse(UnavailableBackend::CAUSE_DRIVER,
               " cannot run a kernel: ", trial.status().message());
        continue;
      }
    }
    v1::Device& listed = List(info, reason, found.inventory);
    *listed.mutable_rates() = rates;
    for (const std::string& library : view.device->MissingLibraries()) {
      listed.add_missing_libraries(library);
    }
    LimitMemory(launch, listed);
    kept.push_back(&view);
  }
  for (int i = 0; i < std::ssize(kept); ++i) {
    for (const View* other : kept) {
      if (!kept[i]->device->Reaches(*other->device)) continue;
      found.inventory.mutable_devices(i)->add_peers(other->device->info().name);
    }
  }
  for (View* view : kept) found.devices.push_back(std::move(view->device));
  return found;
}

// Leases count devices and cores as the probe did. An accelerator that has gone is listed as
// unavailable too.
absl::StatusOr<Discovery> FindAgain(const internal::Launch& launch,
                                    const std::vector<Backend>& built) {
  v1::Inventory now;
  std::vector<View> views = OpenBackends(launch, built, now);
  Discovery found{.inventory = launch.inventory()};
  for (const v1::Device& listed : launch.inventory().devices()) {
    const auto view = std::ranges::find_if(views, [&](const View& other) {
      if (other.device == nullptr) return false;
      const DeviceInfo& info = other.device->info();
      return info.name == listed.name() && info.pci_address == listed.pci_address() &&
             std::cmp_equal(info.workers, listed.workers());
    });
    if (view == views.end()) {
      const auto entry =
          std::ranges::find(now.unavailable(), listed.backend(), &UnavailableBackend::backend);
      const std::string reason =
          entry != now.unavailable().end() ? entry->reason() : "that device has gone or changed";
      if (listed.is_host()) {
        return absl::UnavailableError(absl::StrCat("the daemon started with ", listed.name(),
                                                   " and its ", listed.workers(), " workers, but ",
                                                   reason));
      }
      found.inventory.add_unavailable()->set_device(listed.name());
      found.devices.push_back(std::make_unique<AbsentDevice>(listed, reason));
      continue;
    }
    HETD_RETURN_IF_ERROR(backends::SetMemoryMode(*view->device, listed.memory_mode()));
    found.devices.push_back(std::move(view->device));
  }
  return found;
}

}  // namespace

void PrepareDrivers(const internal::Launch& launch) {
  const auto drives_nvidia = [&](const backends::Traits& backend) {
    return backend.may_drive_nvidia &&
           (launch.backends().empty() || std::ranges::count(launch.backends(), backend.name) > 0);
  };
  if (launch.probe() && std::ranges::any_of(backends::kTraits, drives_nvidia)) {
    backends::MakeNvidiaNodes();
  }
}

backends::BackendPaths PathsOfBackends(const internal::Launch& launch) {
  backends::BackendPaths all;
  for (const Backend& backend : backends::AllBackends()) {
    if (!IsWanted(launch, backend)) continue;
    all.Add(backend.paths(OptionsFor(launch, backend)));
  }
  return all;
}

absl::StatusOr<Discovery> Discover(const internal::Launch& launch,
                                   const std::vector<Backend>& built) {
  return launch.probe() ? Probe(launch, built) : FindAgain(launch, built);
}

}  // namespace hetd::executor
