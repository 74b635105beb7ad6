#include "scheduler/simulator/virtual_device.h"

#include <algorithm>
#include <utility>

namespace hetd::simulator {
namespace {

using scheduler::DeviceRegion;
using scheduler::Extent;
using scheduler::HostRegion;
using scheduler::kHostSpace;

absl::Status NoPrograms() {
  return absl::UnimplementedError("a simulated device runs no programs");
}

struct NoMemory final : scheduler::Memory {
  void* native() const override { return nullptr; }
};

// Coherence records an event after each transfer, which is all that the event has to cover.
class VirtualQueue final : public scheduler::Queue {
 public:
  explicit VirtualQueue(VirtualDevice& device) : device_(device) {}

  absl::Status Upload(HostRegion from, DeviceRegion, Extent extent) override {
    return Send(kHostSpace, device_.index(), extent, from.data);
  }
  absl::Status Download(DeviceRegion, HostRegion to, Extent extent) override {
    return Send(device_.index(), kHostSpace, extent, to.data);
  }
  absl::Status Copy(DeviceRegion, DeviceRegion, Extent extent) override {
    return Send(device_.index(), device_.index(), extent);
  }
  absl::Status CopyFromPeer(scheduler::Device& peer, DeviceRegion, DeviceRegion,
                            Extent extent) override {
    return Send(static_cast<VirtualDevice&>(peer).index(), device_.index(), extent);
  }
  absl::Status Launch(scheduler::Program&, absl::string_view, const scheduler::LaunchShape&,
                      absl::Span<const scheduler::LaunchArgument>) override {
    return NoPrograms();
  }
  absl::StatusOr<std::shared_ptr<scheduler::Event>> Record() override {
    return device_.Join(std::exchange(sent_, {}));
  }
  absl::Status Finish() override { return Arrival().Wait(); }

 private:
  absl::Status Send(int from, int to, Extent extent, const std::byte* host = nullptr) {
    sent_.push_back(device_.Send(from, to, extent.column_bytes * extent.columns, host));
    return absl::OkStatus();
  }

  VirtualDevice& device_;
  std::vector<std::shared_ptr<Arrival>> sent_;
};

}  // namespace

absl::Status Arrival::Wait() {
  return has_come_ ? absl::OkStatus() : absl::InternalError("nothing can wait on a virtual clock");
}

void Arrival::Then(std::function<void()> next) {
  if (has_come_) {
    next();
  } else {
    waiters_.push_back(std::move(next));
  }
}

void Arrival::Come() {
  has_come_ = true;
  for (const auto& waiter : std::exchange(waiters_, {})) waiter();
}

VirtualDevice::VirtualDevice(const Node& node, int index, Network& network,
                             std::function<void()> on_arrival)
    : node_(node), index_(index), network_(network), on_arrival_(std::move(on_arrival)) {}

absl::StatusOr<std::unique_ptr<scheduler::Memory>> VirtualDevice::Allocate(int64_t) {
  return std::make_unique<NoMemory>();
}

absl::StatusOr<std::unique_ptr<scheduler::Memory>> VirtualDevice::Attach(std::byte* data,
                                                                         int64_t bytes) {
  const double rate = node_.knowledge.rates[index_].pin_bytes;
  if (rate == 0) return Device::Attach(data, bytes);
  network_.Pin(data, bytes, static_cast<double>(bytes) / rate);
  return Allocate(bytes);
}

bool VirtualDevice::Reaches(const Device& peer) const {
  const int other = static_cast<const VirtualDevice&>(peer).index();
  return std::ranges::any_of(node_.fabrics, [&](const Node::Fabric& fabric) {
    return scheduler::Has(fabric.devices, index_) && scheduler::Has(fabric.devices, other);
  });
}

absl::StatusOr<std::unique_ptr<scheduler::Queue>> VirtualDevice::CreateQueue() {
  return std::make_unique<VirtualQueue>(*this);
}

absl::StatusOr<scheduler::Program*> VirtualDevice::Load(absl::string_view, absl::string_view) {
  return NoPrograms();
}

std::shared_ptr<Arrival> VirtualDevice::Send(int from, int to, int64_t bytes,
                                             const std::byte* host) {
  auto arrival = std::make_shared<Arrival>();
  arrival->Then(on_arrival_);
  network_.WhenPinned(
      host, [=, this] { network_.Send(from, to, bytes, [arrival] { arrival->Come(); }); });
  return arrival;
}

std::shared_ptr<Arrival> VirtualDevice::Join(
    const std::vector<std::shared_ptr<Arrival>>& arrivals) {
  if (arrivals.size() == 1) return arrivals.front();
  auto last = std::make_shared<Arrival>();
  last->Then(on_arrival_);
  const auto left = std::make_shared<size_t>(arrivals.size());
  for (const auto& arrival : arrivals) {
    arrival->Then([last, left] {
      if (--*left == 0) last->Come();
    });
  }
  return last;
}

}  // namespace hetd::simulator
