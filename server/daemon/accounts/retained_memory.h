// Shared memory that the daemon has let go of, and that lives on because a client has kept it
// mapped. It counts against its user until Linux frees it.
#pragma once

#include <cstdint>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "base/descriptor.h"
#include "server/limits/budget.h"

namespace hetd::daemon {

// Thread-safe. Linux says that a file is gone by ending the inotify watch on it.
class RetainedMemory {
 public:
  RetainedMemory();

  // Closes the memfd. `budget` must outlive the next Clear.
  void Follow(Descriptor memory, limits::Budget& budget);
  // Gives back what has been freed. It charges only for what is a second late, since a sound
  // program's mappings go just after its buffers.
  void Sweep();
  void Clear();

 private:
  struct Entry {
    limits::Budget* budget;
    int64_t bytes;
    double due;
    limits::Budget::Charge charge;
  };

  bool Listen();
  void ReadEvents();

  std::mutex mutex_;
  Descriptor events_;
  bool has_warned_ = false;
  absl::flat_hash_map<int, Entry> entries_;  // By watch.
};

}  // namespace hetd::daemon
