#include "server/executor/devices.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/backends/registry.h"
#include "proto/wire.h"

namespace hetd::executor {
namespace {

using backends::Backend;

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

void List(const scheduler::DeviceInfo& info, v1::Inventory& inventory) {
  v1::Device& device = *inventory.add_devices();
  device.set_name(info.name);
  device.set_backend(info.backend);
  device.set_model(info.model);
  device.set_memory_bytes(info.memory_bytes);
  device.set_workers(info.workers);
  device.set_is_host(info.is_host);
  device.set_has_f64(info.has_f64);
}

void ListUnavailable(const std::string& backend, absl::string_view reason,
                     v1::Inventory& inventory) {
  v1::UnavailableBackend& entry = *inventory.add_unavailable();
  entry.set_backend(backend);
  entry.set_reason(std::string(reason));
}

// Every device with its workers, for comparing and for messages.
std::string Summary(const v1::Inventory& inventory) {
  return absl::StrJoin(inventory.devices(), ", ", [](std::string* out, const v1::Device& device) {
    absl::StrAppend(out, device.name(), " with ", device.workers(), " workers");
  });
}

absl::Status NoSuchDevice(const v1::Inventory& inventory, const std::string& name) {
  std::string message = absl::StrCat("there is no device ", wire::Quoted(name), "; this node has");
  for (const v1::Device& device : inventory.devices())
    absl::StrAppend(&message, " ", device.name());
  for (const v1::UnavailableBackend& entry : inventory.unavailable()) {
    if (name.starts_with(entry.backend())) {
      absl::StrAppend(&message, " (", entry.backend(), ": ", entry.reason(), ")");
    }
  }
  return absl::InvalidArgumentError(message);
}

}  // namespace

backends::BackendPaths PathsOfBackends(const internal::Launch& launch) {
  backends::BackendPaths all;
  for (const Backend& backend : backends::AllBackends()) {
    if (!IsWanted(launch, backend)) continue;
    const backends::BackendPaths paths = backend.paths(OptionsFor(launch, backend));
    all.readable.insert(all.readable.end(), paths.readable.begin(), paths.readable.end());
    all.writable.insert(all.writable.end(), paths.writable.begin(), paths.writable.end());
  }
  return all;
}

absl::StatusOr<Discovery> Discover(const internal::Launch& launch) {
  Discovery found;
  const std::vector<Backend> built = backends::AllBackends();
  for (const Backend& backend : built) {
    if (!IsWanted(launch, backend)) {
      ListUnavailable(backend.name, "the daemon's --devices leaves it out", found.inventory);
      continue;
    }
    auto devices = backend.discover(OptionsFor(launch, backend));
    if (!devices.ok()) {
      if (!launch.probe()) return devices.status();
      ListUnavailable(backend.name, devices.status().message(), found.inventory);
      continue;
    }
    for (auto& device : *devices) {
      if (found.devices.size() == scheduler::kMaxDevices) break;
      List(device->info(), found.inventory);
      found.devices.push_back(std::move(device));
    }
  }
  for (const std::string& name : launch.backends()) {
    if (std::ranges::count(built, name, &Backend::name) == 0) {
      ListUnavailable(name, "this version of hetd has no such back end", found.inventory);
    }
  }
  if (!launch.probe() && Summary(found.inventory) != Summary(launch.inventory())) {
    return absl::UnavailableError(
        absl::StrCat("the daemon started with ", Summary(launch.inventory()),
                     ", and the node now has ", Summary(found.inventory)));
  }
  return found;
}

absl::StatusOr<scheduler::DeviceSet> SelectDevices(
    const v1::Inventory& inventory, const google::protobuf::RepeatedPtrField<std::string>& names) {
  scheduler::DeviceSet selected = names.empty() ? scheduler::kAllDevices : 0;
  for (const std::string& name : names) {
    scheduler::DeviceSet matches = 0;
    for (int i = 0; i < inventory.devices_size(); ++i) {
      const v1::Device& device = inventory.devices(i);
      if (name == device.name() || name == device.backend()) matches |= scheduler::Only(i);
    }
    if (matches == 0) return NoSuchDevice(inventory, name);
    selected |= matches;
  }
  return selected;
}

}  // namespace hetd::executor
