// The buffers that a client has freed, and may take again with no word to the daemon. They still
// count as the job's memory, so they are released when that is short, and large ones and scratch
// after a while.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>

#include "absl/status/status.h"
#include "proto/lane/lane.h"
#include "server/executor/buffer_table.h"

namespace hetd::executor {

// Put and Reuse are for the thread whose turn it is to handle requests, and the rest for any.
class BufferPool {
 public:
  // All must outlive it.
  BufferPool(lane::Page& page, BufferTable& table, link::DemandPage& demand)
      : page_(page), table_(table), demand_(demand) {}

  // Tells the client how much it may pool, given the most memory that the job could have.
  void Limit(int64_t max_memory);

  // An error means that the client does not keep to the protocol.
  absl::Status Put(const lane::PoolEntry& entry, double now);
  absl::Status Reuse(const lane::PoolEntry& entry);

  // Returns the time when it should be called again, which may be infinite.
  double ReleaseOld(double now);
  void ReleaseAll();

 private:
  struct Slot {
    uint64_t id;
    ClientBuffer buffer;
    double due;
    bool is_large;
  };

  // With the lock.
  void Release(size_t slot);

  lane::Page& page_;
  BufferTable& table_;
  link::DemandPage& demand_;
  std::mutex mutex_;
  std::array<std::optional<Slot>, lane::kPoolSlots> slots_;
};

}  // namespace hetd::executor
