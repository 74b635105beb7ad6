// Where one job's buffers lie. A large buffer has a segment, which is a sealed memfd, to itself.
// Small ones share segments of equal slots, so that they cost no descriptor or mapping each.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "hetd/internal/executor.pb.h"
#include "server/daemon/accounts/job_account.h"
#include "server/daemon/jobs/name_table.h"
#include "server/daemon/system/page_supplier.h"

namespace hetd::daemon {

// Thread-safe, but for Create and Adopt, which one thread at a time calls.
class JobMemory {
 public:
  static constexpr size_t kMaxBuffers = 1 << 20;
  static constexpr size_t kMaxSegments = 4096;

  struct Shape {
    v1::BufferSpec spec;
    uint64_t bytes;
  };
  struct Created {
    std::vector<internal::Segment> segments;  // New ones, which the executor has yet to map.
    internal::AddBuffers buffers;
  };

  // Buffer ids come from `last_id`, which all jobs share, so that another job's id is an error.
  // `supplier` may be null.
  JobMemory(JobAccount& account, std::atomic<uint64_t>& last_id, PageSupplier* supplier = nullptr)
      : account_(account), last_id_(last_id), supplier_(supplier) {}

  // Checks the request, and makes all of the buffers or none.
  absl::StatusOr<Created> Create(const v1::CreateBuffers& request);

  // Gives published buffers ids in this job, one Created for each.
  absl::StatusOr<std::vector<Created>> Adopt(const FrozenBuffers& buffers);

  // Where a buffer lies that could be published. An error says why it cannot.
  struct Site {
    std::shared_ptr<const Shape> shape;
    uint64_t segment;
    uint64_t offset;
    bool is_alone;  // In its segment.
  };
  absl::StatusOr<Site> Locate(uint64_t buffer);
  // What pays for a segment that is about to be released, and whose pages live on.
  Budget::Charge TakeCharge(uint64_t segment);

  // The executor has done with a buffer. Returns its segment if that has gone too.
  std::optional<uint64_t> Release(uint64_t buffer);

  absl::StatusOr<Descriptor> Duplicate(uint64_t segment);

  // Of any buffer but scratch. It lies from `offset` to `end` in the segment.
  struct Pages {
    Descriptor segment;
    v1::BufferSpec spec;
    uint64_t offset, end;
  };
  absl::StatusOr<Pages> PagesOf(uint64_t buffer);

  // Gives everything back, for good.
  void Close();

 private:
  struct Segment {
    int64_t bytes() const { return static_cast<int64_t>(slot_bytes * slots); }

    Descriptor memory;
    Budget::Charge charge, descriptor;
    uint64_t slot_bytes = 0;
    uint32_t slots = 0;
    std::vector<uint32_t> free_slots;
    std::shared_ptr<const FrozenBuffer> frozen;  // In place of `memory` and `charge`.
  };
  struct Buffer {
    uint64_t segment = 0;
    uint32_t slot = 0;
    Budget::Charge scratch;
    std::shared_ptr<const Shape> shape;  // Null unless it could be published.
  };

  absl::Status PlaceScratch(uint64_t count, Created& created);
  absl::Status PlaceShared(uint64_t count, Created& created);
  absl::StatusOr<Segment> MakeSegment(const v1::BufferSpec& spec, uint64_t slot_bytes,
                                      uint32_t slots);
  v1::Placement& Record(Buffer buffer, Created& created);
  void Add(uint64_t id, Segment segment);
  void Discard(Segment segment) const;

  JobAccount& account_;
  std::atomic<uint64_t>& last_id_;
  PageSupplier* const supplier_;

  std::mutex mutex_;
  bool closed_ = false;
  uint64_t last_segment_ = 0;
  int64_t segment_bytes_ = 0;
  absl::flat_hash_map<uint64_t, Segment> segments_;
  std::map<uint64_t, std::set<uint64_t>> with_room_;  // Segments with free slots, by slot size.
  absl::flat_hash_map<uint64_t, Buffer> buffers_;
};

}  // namespace hetd::daemon
