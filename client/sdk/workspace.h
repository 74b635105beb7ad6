// The buffers into which a language's binding copies its arrays. They are kept from one call to the
// next, since new shared pages cost several times as much as the copy.
//
// Unlike one from the BufferPool, such a buffer stays mapped, is not zeroed, and keeps its id, so
// that the executor recognises a graph that is repeated.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/job.h"

namespace hetd::internal {

// Thread-safe. In a forked child it lends nothing, and takes no lock.
class Workspace {
 public:
  Workspace() = default;
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  // A column-major buffer that holds anything. All calls must name the same job.
  absl::StatusOr<Buffer> Borrow(const Job& job, ElementType type, int64_t rows, int64_t cols);
  // Keeps it for a few seconds, if there is room. After a failure, just drop the buffer.
  void GiveBack(Buffer buffer);

  // As the job's own, but idle buffers make room if it is short of memory.
  absl::StatusOr<Buffer> CreateBuffer(const Job& job, const BufferSpec& spec);

  // Frees the idle buffers, and keeps no more.
  void Close();

 private:
  using Clock = std::chrono::steady_clock;

  struct Idle {
    Buffer buffer;
    Clock::time_point due;
  };

  // What a forked child must leave alone, because the thread did not come along.
  struct Shelf {
    // Frees the oldest until the rest are within the limits, and tells whether there were any.
    bool Shrink(int64_t max_bytes, size_t max_count);
    void FreeWhenDue(const std::stop_token& stop);

    std::mutex mutex;
    std::vector<Idle> idle;  // The oldest first.
    bool is_closed = false;
    bool is_timed = false;  // `timer` will look at `idle` again.
    std::condition_variable_any sleep;
    std::jthread timer;
  };

  bool IsForked() const { return getpid() != process_; }

  const pid_t process_ = getpid();
  std::unique_ptr<Shelf> shelf_ = std::make_unique<Shelf>();
};

}  // namespace hetd::internal
