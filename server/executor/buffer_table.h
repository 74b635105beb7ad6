// The job's buffers, by the ids that the client knows.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "base/mapping.h"
#include "hetd/internal/executor.pb.h"
#include "scheduler/memory/buffer.h"
#include "scheduler/memory/tile.h"
#include "server/executor/lease_holder.h"
#include "server/executor/outbox.h"
#include "server/executor/settlement.h"

namespace hetd::executor {

// A buffer in the client's terms.
struct ClientBuffer {
  // The tile with these rows and columns, which may be any numbers that a client sent.
  absl::StatusOr<scheduler::Tile> Cut(uint64_t row, uint64_t col, uint64_t rows,
                                      uint64_t cols) const;

  std::shared_ptr<scheduler::Buffer> buffer;
  bool row_major = false;
  std::shared_ptr<Settlement> settlement;
};

// For the thread whose turn it is to handle requests.
class BufferTable {
 public:
  // The daemon is told through `outbox` when the last user of a freed buffer lets go. `lane` is
  // null if the job has none.
  BufferTable(Outbox& outbox, const LeaseHolder& lease, lane::Page* lane = nullptr)
      : outbox_(outbox), lease_(lease), lane_(lane) {}

  absl::Status AddSegment(const internal::Segment& segment, const Descriptor& memory);
  void DropSegment(uint64_t id) { segments_.erase(id); }

  absl::Status Add(const internal::AddBuffers& request);
  // Frees it for the client. It is released when the result has gone, and all else that holds it.
  absl::StatusOr<ClientBuffer> Take(uint64_t id);
  void Restore(uint64_t id, ClientBuffer buffer) { buffers_[id] = std::move(buffer); }

  // Valid until the table changes.
  std::vector<scheduler::Buffer*> All() const;
  absl::StatusOr<const ClientBuffer*> Find(uint64_t id) const;

 private:
  struct Segment {
    std::shared_ptr<Mapping> mapping;
    bool is_read_only = false;
  };

  absl::StatusOr<std::shared_ptr<std::byte>> Storage(const internal::AddBuffers& request,
                                                     const v1::Placement& placement) const;

  Outbox& outbox_;
  const LeaseHolder& lease_;
  lane::Page* const lane_;
  absl::flat_hash_map<uint64_t, Segment> segments_;
  absl::flat_hash_map<uint64_t, ClientBuffer> buffers_;
};

}  // namespace hetd::executor
