// The state behind one vendor's double, and the means by which a test makes it misbehave.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "tests/doubles/engine/memory.h"

namespace hetd::doubles {

struct Settings {
  // From words such as "devices=2 memory_mib=64 f64=0 fail=cuInit:1:100 lose=cuLaunchKernel:5".
  // Any other NAME=NUMBER goes in `options`.
  static absl::StatusOr<Settings> Parse(absl::string_view text);

  // What happens at the `nth` call of a function, counted from 1, or at every call if that is 0.
  struct Fault {
    std::string function;
    int64_t nth = 1;
    int code = 0;  // The vendor's code to return. Without one, all devices are lost.
  };

  int devices = 1;
  size_t memory_bytes = size_t{1} << 30;  // Of each device.
  bool has_f64 = true;
  std::vector<Fault> faults;
  std::map<std::string, int64_t> options;  // What only one vendor's double understands.
};

// Thread-safe.
class Driver {
 public:
  // The process has one for each `vendor`, as it has of a real driver. That of "CUDA" starts with
  // the settings in HETD_CUDA_DOUBLE, which a daemon passes on to its executors.
  static Driver& Of(const std::string& vendor);

  // Replaces the settings, finds lost devices again and counts calls from zero. Memory is kept.
  void Configure(Settings settings);
  Settings settings() const;
  int64_t option(const std::string& name, int64_t fallback) const;

  // Adds a fault, whose `nth` counts from now.
  void Inject(Settings::Fault fault);
  // Each function of a double calls this first, and fails with the result unless that is 0.
  int Enter(absl::string_view function);
  int64_t calls(absl::string_view function) const;
  // These are counted like calls. A host wait is any point in a queue that a caller has waited for,
  // or so much as looked at, before the queue had reached it.
  static constexpr char kHostWait[] = "host wait";
  static constexpr char kPageableBytes[] = "bytes copied from or to pageable memory";
  void Count(absl::string_view what, int64_t amount = 1);

  // From now on the device's queues skip their work, and report the first cause.
  void Lose(int device, absl::Status cause = absl::UnavailableError("the device is lost"));
  absl::Status health(int device) const;

  Memory& memory() { return memory_; }
  absl::StatusOr<void*> Allocate(int device, size_t bytes) {
    return memory_.Allocate(device, bytes, settings().memory_bytes);
  }

 private:
  Driver() = default;

  Memory memory_;
  mutable std::mutex mutex_;
  Settings settings_;
  std::map<std::string, int64_t, std::less<>> calls_;
  std::map<int, absl::Status> losses_;
};

}  // namespace hetd::doubles
