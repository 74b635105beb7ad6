// An in-order queue over two immediate command lists: one that computes, and one on a copy engine.
//
// The commands of a list may overlap, so a barrier goes between any two operations, and an event
// wherever the work passes from one list to the other.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "kernels/backends/level_zero/copy_pieces.h"
#include "kernels/backends/level_zero/driver.h"
#include "kernels/backends/level_zero/event.h"
#include "scheduler/device/device.h"

namespace hetd::level_zero {

// Its device must outlive it and its events.
class Queue final : public scheduler::Queue {
 public:
  using List = Owned<ze_command_list_handle_t>;

  // `copy` may be null.
  Queue(Driver& driver, EventPool& events, List compute, List copy)
      : driver_(driver),
        api_(driver.api()),
        events_(events),
        compute_(std::move(compute)),
        copy_(std::move(copy)) {}
  // Waits, because Level Zero frees a list at once, running or not.
  ~Queue() override { Finish().IgnoreError(); }

  absl::Status Upload(scheduler::HostRegion from, scheduler::DeviceRegion to,
                      scheduler::Extent extent) override;
  absl::Status Download(scheduler::DeviceRegion from, scheduler::HostRegion to,
                        scheduler::Extent extent) override;
  absl::Status Copy(scheduler::DeviceRegion from, scheduler::DeviceRegion to,
                    scheduler::Extent extent) override;
  absl::Status CopyFromPeer(scheduler::Device& peer, scheduler::DeviceRegion from,
                            scheduler::DeviceRegion to, scheduler::Extent extent) override;
  absl::Status Launch(scheduler::Program& program, absl::string_view entry,
                      const scheduler::LaunchShape& shape,
                      absl::Span<const scheduler::LaunchArgument> arguments) override;
  absl::Status Await(scheduler::Event& event) override;
  absl::StatusOr<std::shared_ptr<scheduler::Event>> Record() override;
  absl::Status Finish() override;
  // The compute list, or null after an error. What is appended before the next call on this queue
  // counts as one operation: it needs barriers of its own to be ordered within itself.
  void* native() override;

 private:
  struct Kernel {
    Owned<ze_kernel_handle_t> handle;
    size_t parameters;
  };

  // Orders what is next appended to `list` after all that has been queued.
  absl::Status Begin(ze_command_list_handle_t list);
  // An event that follows all that has been queued.
  absl::StatusOr<std::shared_ptr<Event>> Signal();
  absl::Status Transfer(const StridedCopy& copy, scheduler::HostRegion host);
  absl::Status Append(ze_command_list_handle_t list, const StridedCopy& copy, bool regions);
  absl::StatusOr<const Kernel*> KernelFor(ze_module_handle_t module, absl::string_view entry);

  Driver& driver_;
  const Api& api_;
  EventPool& events_;
  // A kernel object holds its arguments, so threads cannot share one: each queue makes its own.
  absl::flat_hash_map<ze_module_handle_t, absl::flat_hash_map<std::string, Kernel>> kernels_;
  std::deque<std::shared_ptr<Event>> in_use_;  // By the lists, oldest first.
  List compute_;
  List copy_;
  ze_command_list_handle_t last_ = nullptr;  // Has the latest work. Null after Finish.
  bool ends_in_event_ = false;               // Nothing follows in_use_.back().
};

}  // namespace hetd::level_zero
