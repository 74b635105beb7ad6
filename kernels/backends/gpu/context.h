// One device's context, made on first use, and the error that has made it useless, if any.
#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "kernels/backends/gpu/driver.h"

namespace hetd::gpu {

// Thread-safe.
class Context {
 public:
  // `driver` must outlive it.
  Context(const Driver& driver, int device) : driver_(driver), device_(device) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() {
    if (retained_) driver_.release(device_);
  }

  const Driver& driver() const { return driver_; }

  // Makes it this thread's current context, which most of the driver's calls need. On a lost device
  // it does so and still fails. Unavailable while other processes leave no room to make it.
  absl::Status Enter();

  bool is_made() const { return retained_.load(); }
  // With nothing left in it, and no other thread using it. Enter makes it again.
  void Destroy();

  // Whether the two have a direct link. It makes neither context.
  bool Reaches(const Context& peer) const;
  // Opens that link in both directions, the first time, and enters this context.
  absl::Status Connect(Context& peer);

  // As Driver::ToStatus, but the code of a kernel's fault loses the device.
  absl::Status Check(Code code, absl::string_view action);
  // For the code of work that was queued, after whose failure nothing on the device is certain.
  // Returns health().
  absl::Status Lose(Code code);
  // Aborted, with the first cause, from when the device is lost until the process ends.
  absl::Status health() const;

 private:
  const Driver& driver_;
  const int device_;

  std::mutex mutex_;
  std::atomic<bool> retained_ = false;  // Set under mutex_, after handle_.
  void* handle_ = nullptr;
  std::set<int> connected_;  // Guarded by mutex_.
  std::atomic<Code> loss_ = kSuccess;
};

}  // namespace hetd::gpu
