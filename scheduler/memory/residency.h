// Where the valid copies of a buffer's elements are. Coherence keeps this, under its lock.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/inlined_vector.h"
#include "scheduler/device/device.h"
#include "scheduler/memory/buffer.h"
#include "scheduler/memory/rect_map.h"
#include "scheduler/memory/transfer.h"

namespace hetd::scheduler {

class Coherence;

// Room on a device for a rectangle of a buffer, stored compactly. It serves every tile inside that
// rectangle. Replicas may overlap, and each is valid only where a Copy names it.
struct Replica {
  // Of the part's first element, in elements.
  int64_t OffsetOf(const Rect& part) const {
    return (part.row - rect.row) + (part.col - rect.col) * rect.rows;
  }

  Residency* residency;
  int device;
  Rect rect;
  int64_t bytes;
  std::unique_ptr<Memory> memory;
  int pins = 0;                       // Unfinished tasks that use it.
  std::list<Replica*>::iterator age;  // Its place in its device's order of use.
  uint64_t unread_before = 0;         // No expected task with a lower serial reads it.
};

struct Copy {
  Replica* replica = nullptr;  // Null for the host.
  // The transfer that fills it, until that is seen to have succeeded.
  std::shared_ptr<Transfer> arrival;
};

// At least one has arrived.
using Copies = absl::InlinedVector<Copy, 2>;

struct Residency {
  Residency(Coherence& owner, Buffer& of)
      : coherence(owner), buffer(of), copies(of.bounds(), Copies{Copy{}}) {}
  Residency(const Residency&) = delete;
  Residency& operator=(const Residency&) = delete;
  ~Residency();

  Coherence& coherence;
  Buffer& buffer;
  RectMap<Copies> copies;
  std::vector<std::unique_ptr<Replica>> replicas;
  absl::btree_multimap<uint64_t, Rect> expected_reads;  // By their tasks' serials.
};

// Forgets the transfers that have been seen to end. One that failed has failed the tasks that
// waited for it, and leaves no copy.
void NoteArrivals(Copies& copies);
// Appends the others that lie in `rect`.
void FindUnderWay(const Residency& residency, const Rect& rect, Transfers& transfers);

}  // namespace hetd::scheduler
