#include "kernels/backends/cpu/cpu_device.h"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "kernels/backends/cpu/backend.h"

namespace hetd::cpu {
namespace {

using scheduler::DeviceRegion;
using scheduler::Extent;
using scheduler::HostRegion;

absl::Status NoPrograms() {
  return absl::UnimplementedError("the CPU back end runs no portable programs");
}

class HeapMemory final : public scheduler::Memory {
 public:
  explicit HeapMemory(void* data) : data_(data, std::free) {}

  void* native() const override { return data_.get(); }

  static HostRegion Resolve(DeviceRegion region) {
    return {static_cast<std::byte*>(region.memory->native()) + region.offset, region.pitch};
  }

 private:
  std::unique_ptr<void, void (*)(void*)> data_;
};

class PastEvent final : public scheduler::Event {
 public:
  absl::StatusOr<bool> Poll() override { return true; }
  absl::Status Wait() override { return absl::OkStatus(); }
};

class ImmediateQueue final : public scheduler::Queue {
 public:
  absl::Status Upload(HostRegion from, DeviceRegion to, Extent extent) override {
    return CopyColumns(from, HeapMemory::Resolve(to), extent);
  }
  absl::Status Download(DeviceRegion from, HostRegion to, Extent extent) override {
    return CopyColumns(HeapMemory::Resolve(from), to, extent);
  }
  absl::Status Copy(DeviceRegion from, DeviceRegion to, Extent extent) override {
    return CopyColumns(HeapMemory::Resolve(from), HeapMemory::Resolve(to), extent);
  }
  absl::Status Launch(scheduler::Program&, absl::string_view, const scheduler::LaunchShape&,
                      absl::Span<const scheduler::LaunchArgument>) override {
    return NoPrograms();
  }
  absl::StatusOr<std::shared_ptr<scheduler::Event>> Record() override {
    return std::make_shared<PastEvent>();
  }
  absl::Status Finish() override { return absl::OkStatus(); }

 private:
  static absl::Status CopyColumns(HostRegion from, HostRegion to, Extent extent) {
    for (int64_t col = 0; col < extent.columns; ++col) {
      std::memcpy(to.data + col * to.pitch, from.data + col * from.pitch, extent.column_bytes);
    }
    return absl::OkStatus();
  }
};

}  // namespace

CpuDevice::CpuDevice(Topology topology, Blas blas)
    : topology_(std::move(topology)),
      blas_(std::move(blas)),
      info_{.name = absl::StrCat(kBackendName, 0),
            .backend = kBackendName,
            .model = topology_.model(),
            .memory_bytes = topology_.memory_bytes(),
            .workers = topology_.cores(),
            .is_host = true,
            .memory_modes = {scheduler::MemoryMode::kInPlace},
            .memory_mode = scheduler::MemoryMode::kInPlace,
            .worker_nodes = topology_.Nodes(),
            .worker_caches = topology_.Caches()} {}

absl::StatusOr<std::unique_ptr<scheduler::Memory>> CpuDevice::Allocate(int64_t bytes) {
  void* data = bytes <= info_.memory_bytes ? std::malloc(bytes) : nullptr;
  if (data == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot allocate ", ByteCount(static_cast<double>(bytes))));
  }
  return std::make_unique<HeapMemory>(data);
}

absl::StatusOr<std::unique_ptr<scheduler::Queue>> CpuDevice::CreateQueue() {
  return std::make_unique<ImmediateQueue>();
}

absl::StatusOr<scheduler::Program*> CpuDevice::Load(absl::string_view, absl::string_view) {
  return NoPrograms();
}

}  // namespace hetd::cpu
