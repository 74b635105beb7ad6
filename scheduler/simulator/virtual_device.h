// A device with no memory behind its allocations, whose copies only take virtual time.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "scheduler/device/device.h"
#include "scheduler/simulator/network.h"
#include "scheduler/simulator/node.h"

namespace hetd::simulator {

// The end of a copy. Nothing can block on a virtual clock, so it calls back instead.
class Arrival final : public scheduler::Event {
 public:
  absl::StatusOr<bool> Poll() override { return has_come_; }
  absl::Status Wait() override;

  // Calls `next` when it has come, which may be at once.
  void Then(std::function<void()> next);
  void Come();

 private:
  bool has_come_ = false;
  std::vector<std::function<void()>> waiters_;
};

class VirtualDevice final : public scheduler::Device {
 public:
  // Both must outlive it. `on_arrival` is called after each copy, before those who wait for it.
  VirtualDevice(const Node& node, int index, Network& network, std::function<void()> on_arrival);

  const scheduler::DeviceInfo& info() const override { return node_.devices[index_]; }
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Allocate(int64_t bytes) override;
  // It takes no time itself, and holds up the copies of those pages.
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Attach(std::byte* data,
                                                            int64_t bytes) override;
  bool Reaches(const Device& peer) const override;
  // Its events are Arrivals.
  absl::StatusOr<std::unique_ptr<scheduler::Queue>> CreateQueue() override;
  absl::StatusOr<scheduler::Program*> Load(absl::string_view key,
                                           absl::string_view source) override;

  // A copy between two memory spaces. `host` is where it starts in the host's, if it has an end
  // there.
  std::shared_ptr<Arrival> Send(int from, int to, int64_t bytes, const std::byte* host = nullptr);
  // The arrival of the last of these.
  std::shared_ptr<Arrival> Join(const std::vector<std::shared_ptr<Arrival>>& arrivals);
  int index() const { return index_; }

 private:
  const Node& node_;
  const int index_;
  Network& network_;
  const std::function<void()> on_arrival_;
};

}  // namespace hetd::simulator
