// The host memory that a driver has pinned, for all of its devices. A driver pins no byte twice,
// and refuses a copy that runs from one of its registrations into another, or out of one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <shared_mutex>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/backends/gpu/context.h"
#include "scheduler/device.h"

namespace hetd::gpu {

// Thread-safe.
class Pins {
 public:
  // As Device::Attach, registering only what no earlier range covers. The result's address is the
  // one at which `context` sees `data`, or null if it sees the range in several pieces. A range
  // keeps pinned all of any earlier one whose bytes it overlaps.
  absl::StatusOr<std::unique_ptr<scheduler::Memory>> Attach(Context& context, std::byte* data,
                                                            int64_t bytes);

  // Calls `copy` for parts of `transfer` that make up the whole, and that the driver takes.
  absl::Status Split(const Transfer& transfer,
                     absl::FunctionRef<absl::Status(const Transfer&)> copy) const;

  bool IsPinned(const std::byte* address) const;

 private:
  class Attachment;
  struct Registration {
    const std::byte* end;
    Context* context;
    int users;
  };
  using Registrations = std::map<std::byte*, Registration, std::less<>>;

  // These require mutex_.
  // The first registration that ends after `address`.
  Registrations::const_iterator From(const std::byte* address) const;
  // How many bytes from `address` on are in one registration, or all in none.
  int64_t Reach(const std::byte* address) const;
  absl::Status Cover(Context& context, std::byte* begin, const std::byte* end);
  // Adds `change` to the users of the registrations in a range, and ends those left with none.
  void Use(const std::byte* begin, const std::byte* end, int change);
  absl::StatusOr<void*> MappedAddress(Context& context, std::byte* data, int64_t bytes) const;

  mutable std::shared_mutex mutex_;
  Registrations registrations_;
};

}  // namespace hetd::gpu
