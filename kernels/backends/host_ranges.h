// Host memory that has been registered with a driver, which takes each byte only once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "scheduler/device/device.h"

namespace hetd::backends {

// Thread-safe. Readers do not wait for the driver to register or release a piece. It must outlive
// what Attach returns.
class HostRanges {
 public:
  // Registers a piece, and returns what ends the registration.
  using Undo = std::function<void()>;
  using Register = absl::FunctionRef<absl::StatusOr<Undo>(std::byte* piece, size_t bytes)>;

  class Attachment final : public scheduler::Memory {
   public:
    Attachment(HostRanges& ranges, std::byte* data, int64_t bytes)
        : ranges_(ranges), data_(data), bytes_(bytes), native_(data) {}
    ~Attachment() override;

    // The host's own address, unless it is set.
    void* native() const override { return native_; }
    void set_native(void* address) { native_ = address; }

   private:
    HostRanges& ranges_;
    std::byte* data_;
    int64_t bytes_;
    void* native_;
  };

  // From some address on: the rest of a piece, or the gap before the next.
  struct Stretch {
    std::byte* piece;  // Its start. Null in a gap, and while the driver is at work on the piece.
    int64_t bytes;
  };

  // While one lives, no piece comes or goes.
  class Reader {
   public:
    explicit Reader(const HostRanges& ranges) : ranges_(ranges), lock_(ranges.mutex_) {}
    Stretch At(const std::byte* address) const { return ranges_.At(address); }

   private:
    const HostRanges& ranges_;
    std::shared_lock<std::shared_mutex> lock_;
  };

  // Shares the pieces that other attachments have registered, each as a whole, and registers the
  // gaps between them in multiples of `granule`, which must be the same in every call.
  absl::StatusOr<std::unique_ptr<Attachment>> Attach(std::byte* data, int64_t bytes,
                                                     int64_t granule, Register add);

 private:
  struct Piece {
    std::byte* end;
    bool is_registered = false;
    Undo undo;
    int users = 0;
  };

  // Requires either mutex.
  Stretch At(const std::byte* address) const;
  // These require changing_. Release lets go of the pieces that cover the range.
  absl::Status Add(std::byte* piece, int64_t bytes, Register add);
  void Release(const std::byte* begin, const std::byte* end);

  std::mutex changing_;  // Held across the driver's calls. A change to the map needs both.
  mutable std::shared_mutex mutex_;
  std::map<std::byte*, Piece, std::less<>> pieces_;
};

}  // namespace hetd::backends
