#include "kernels/backends/gpu/platform.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/gpu/device.h"

namespace hetd::gpu {
namespace {

// A task's queue idles while its thread is woken or its tiles arrive, and the others fill the gap.
constexpr int kQueues = 4;

// Leaves room for the context, the libraries' workspaces and those of running tasks.
int64_t RoomForTiles(int64_t total) { return total - std::min(total / 8, int64_t{4} << 30); }

absl::StatusOr<std::unique_ptr<Device>> Open(const std::shared_ptr<Platform>& platform,
                                             int ordinal) {
  const Driver& driver = platform->vendor.driver;
  int device = 0;
  std::array<char, 256> model = {};
  std::array<char, 32> pci_address = {};
  size_t total = 0;
  Traits traits;
  Code code = driver.device_at(&device, ordinal);
  if (code == kSuccess) code = driver.device_name(model.data(), model.size() - 1, device);
  if (code == kSuccess)
    code = driver.pci_address(pci_address.data(), pci_address.size() - 1, device);
  if (code == kSuccess) code = driver.total_memory(&total, device);
  if (code == kSuccess) code = driver.traits(device, &traits);
  HETD_RETURN_IF_ERROR(driver.ToStatus(code, "describing a device"));
  HETD_RETURN_IF_ERROR(platform->vendor.compiler.CheckTarget(traits.target));

  scheduler::DeviceInfo info = {.name = absl::StrCat(platform->vendor.backend, ordinal),
                                .backend = platform->vendor.backend,
                                // ROCm has no name for a card that is newer than its table.
                                .model = model.front() != '\0' ? model.data() : traits.target,
                                .memory_bytes = RoomForTiles(static_cast<int64_t>(total)),
                                .workers = kQueues,
                                .pci_address = absl::AsciiStrToLower(pci_address.data())};
  if (traits.computes_in_place) info.memory_modes.push_back(scheduler::MemoryMode::kInPlace);
  return std::make_unique<Device>(platform, platform->contexts.emplace_back(driver, device),
                                  std::move(info), std::move(traits));
}

}  // namespace

absl::StatusOr<backends::Devices> FindDevices(Vendor vendor,
                                              const backends::BackendOptions& options) {
  int count = 0;
  HETD_RETURN_IF_ERROR(
      vendor.driver.ToStatus(vendor.driver.count_devices(&count), "finding a GPU"));
  const std::shared_ptr<Platform> platform(
      new Platform{std::move(vendor), jit::DiskCache(options.cache_directory)});

  backends::Devices devices;
  std::vector<std::pair<std::string, absl::Status>> refused;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    if (auto device = Open(platform, ordinal); device.ok()) {
      devices.push_back(*std::move(device));
    } else {
      refused.emplace_back(absl::StrCat(platform->vendor.backend, ordinal), device.status());
    }
  }
  if (devices.empty()) {
    return refused.empty() ? absl::NotFoundError("the driver offers no GPU")
                           : refused.back().second;
  }
  for (const auto& [name, reason] : refused) {
    if (options.on_refusal) options.on_refusal(name, reason);
  }
  return devices;
}

}  // namespace hetd::gpu
