// The interface that every back end implements: memory, programs, queues and events. It knows no
// domain operation. A kernel's variant reaches a vendor's BLAS through its own back end's classes.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "scheduler/device/rates.h"

namespace hetd::scheduler {

// Devices by their index in a runtime, one bit each.
using DeviceSet = uint64_t;
inline constexpr int kMaxDevices = 64;
inline constexpr DeviceSet kAllDevices = ~DeviceSet{0};
inline constexpr int kNoDevice = -1;
constexpr DeviceSet Only(int device) { return DeviceSet{1} << device; }
constexpr bool Has(DeviceSet devices, int device) { return (devices & Only(device)) != 0; }

// The members of a set, for a range-based loop.
struct Each {
  constexpr Each begin() const { return *this; }
  static constexpr Each end() { return {0}; }
  constexpr int operator*() const { return std::countr_zero(devices); }
  constexpr void operator++() { devices &= devices - 1; }
  friend bool operator==(Each, Each) = default;

  DeviceSet devices;
};

// Memory spaces go by their device, except this one, which the client and the host device share.
inline constexpr int kHostSpace = -1;

// Workers are numbered through all the devices in turn.
inline constexpr int kNoWorker = -1;

// How a device that is not the host reaches a buffer's elements.
enum class MemoryMode : uint8_t {
  kCopy,       // Replicas in its own memory.
  kInPlace,    // The client's pages, through Device::Attach.
  kCoarseSvm,  // Replicas in shared virtual memory, which the host maps to fill them.
  kFineSvm,    // The same with no mapping.
};

struct DeviceInfo {
  std::string name;     // "cpu0"
  std::string backend;  // "cpu"
  std::string model;    // The maker's name for it.
  int64_t memory_bytes = 0;
  // Threads that run its tasks: one per core for the CPU. For an accelerator, the tasks to keep in
  // flight, each on a queue of its own, so that one task's copies overlap another's kernels.
  int workers = 1;
  // True if kernels run on the worker's own thread, with plain pointers to the client's pages.
  bool is_host = false;
  bool has_f64 = true;
  // "0000:3b:00.0" in lower case, or empty. It tells one GPU's views by two back ends apart.
  std::string pci_address;
  std::vector<MemoryMode> memory_modes = {MemoryMode::kCopy};  // All that it is capable of.
  MemoryMode memory_mode = MemoryMode::kCopy;
  // It is the host's cores behind a driver, so the two together are no faster than the better one.
  bool shares_cores = false;
  // The number of each worker's NUMA node, and of its last-level cache. Either may be empty.
  std::vector<int> worker_nodes;
  std::vector<int> worker_caches;
};

// A point in a queue. Thread-safe.
class Event {
 public:
  virtual ~Event() = default;
  // Whether the work before this point has finished, or the error that it met.
  virtual absl::StatusOr<bool> Poll() = 0;
  virtual absl::Status Wait() = 0;
};

class Device;

// One allocation on a device, which must outlive it. Destroy it only when no queued work uses it.
class Memory {
 public:
  virtual ~Memory() = default;
  // What the vendor's API knows it by: a device pointer, or a cl_mem.
  virtual void* native() const = 0;
};

// The two ends and the shape of a strided copy, all in bytes. `pitch` separates columns.
struct HostRegion {
  std::byte* data;
  int64_t pitch;
};
struct DeviceRegion {
  Memory* memory;
  int64_t offset;
  int64_t pitch;
};
struct Extent {
  int64_t column_bytes;
  int64_t columns;
};

// Compiled portable source. Owned by its device.
class Program {
 public:
  virtual ~Program() = default;
};

struct LaunchShape {
  std::array<int64_t, 3> groups = {1, 1, 1};
  std::array<int64_t, 3> group_size = {1, 1, 1};
};
using LaunchArgument = std::variant<Memory*, int32_t, int64_t, float, double>;

// Runs operations in order, asynchronously, and concurrently with other queues. What an operation
// names must stay alive until a later event has finished. One thread uses a queue at a time.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual absl::Status Upload(HostRegion from, DeviceRegion to, Extent extent) = 0;
  virtual absl::Status Download(DeviceRegion from, HostRegion to, Extent extent) = 0;
  // Between two different allocations of this queue's device.
  virtual absl::Status Copy(DeviceRegion from, DeviceRegion to, Extent extent) = 0;
  // From an allocation of `peer`, which this queue's device Reaches.
  virtual absl::Status CopyFromPeer(Device& /*peer*/, DeviceRegion /*from*/, DeviceRegion /*to*/,
                                    Extent /*extent*/) {
    return absl::UnimplementedError("the device copies from no other");
  }
  virtual absl::Status Launch(Program& program, absl::string_view entry, const LaunchShape& shape,
                              absl::Span<const LaunchArgument> arguments) = 0;

  // Makes later work wait for an event of any queue of this device. Unless a back end can leave
  // that to the device, the caller waits.
  virtual absl::Status Await(Event& event) { return event.Wait(); }
  // Starts all that has been queued, and marks its end.
  virtual absl::StatusOr<std::shared_ptr<Event>> Record() = 0;
  // Waits for all that has been queued. From any call here, Aborted says that the device is lost.
  virtual absl::Status Finish() = 0;

  // The vendor's stream, command queue or command list, made ready for calls from this thread. What
  // is queued on it is ordered with the rest.
  virtual void* native() { return nullptr; }
};

// Thread-safe. Making one is cheap: driver contexts come with the first use.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  // Fails with ResourceExhausted when freeing other allocations might help.
  virtual absl::StatusOr<std::unique_ptr<Memory>> Allocate(int64_t bytes) = 0;
  // Gives the driver back what it keeps for later allocations.
  virtual void Trim() {}
  // Whether it holds a driver's context that Close would give up.
  virtual bool IsOpen() const { return false; }
  // While none of its queues, events, allocations or attachments exist, and no program is in use.
  // The next use opens it again.
  virtual void Close() {}
  // Pins host memory, which must outlive the result, so that copies from and to it are fast. In
  // kInPlace mode kernels can be given the result too. Ranges may share pages, and several devices
  // may attach one range. Unimplemented if the device has no use for it.
  virtual absl::StatusOr<std::unique_ptr<Memory>> Attach(std::byte* /*data*/, int64_t /*bytes*/) {
    return absl::UnimplementedError("the device pins no host memory");
  }
  // The same for pages that may not be written, and only for copies from them.
  virtual absl::StatusOr<std::unique_ptr<Memory>> AttachReadOnly(const std::byte* /*data*/,
                                                                 int64_t /*bytes*/) {
    return absl::UnimplementedError("the device pins no read-only memory");
  }
  // Takes one of info().memory_modes, while nothing is allocated or attached.
  virtual void SetMemoryMode(MemoryMode /*mode*/) {}

  // Whether its queues can copy from the other's memory directly. It makes no context.
  virtual bool Reaches(const Device& /*peer*/) const { return false; }

  // The vendor's libraries that it would use and cannot, each with the reason. It opens the others.
  virtual std::vector<std::string> MissingLibraries() const { return {}; }

  // Unavailable while other processes leave no room for this one's context.
  virtual absl::StatusOr<std::unique_ptr<Queue>> CreateQueue() = 0;
  // Compiles portable source behind this back end's prelude, once for each `key`, which stands for
  // one source for the device's life. An error in it is InvalidArgument, with the compiler's log.
  virtual absl::StatusOr<Program*> Load(absl::string_view key, absl::string_view source) = 0;
  // Called on each worker's thread before its first task.
  virtual void BindWorker(int /*worker*/) {}
  // The host's, on the thread of another device's worker: keeps it on the cores next to that
  // device.
  virtual void BindNear(const DeviceInfo& /*device*/) {}
};

// The others that a device reaches.
inline DeviceSet PeersOf(absl::Span<Device* const> devices, int device) {
  DeviceSet peers = 0;
  for (int other = 0; other < std::ssize(devices); ++other) {
    if (other != device && devices[device]->Reaches(*devices[other])) peers |= Only(other);
  }
  return peers;
}

inline size_t CountWorkers(absl::Span<Device* const> devices) {
  size_t count = 0;
  for (const Device* device : devices) count += device->info().workers;
  return count;
}

}  // namespace hetd::scheduler
