// The relay's buffers, which are used again because new pages cost more than a copy does.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "client/blas/protocol.h"
#include "hetd/job.h"

namespace hetd::blas {

class Pool {
 public:
  struct Loan {
    Buffer buffer;
    Tile tile;
    Place place;
    Descriptor segment;  // Of a buffer that is new.
  };

  explicit Pool(const Job& job) : job_(job) {}

  // Ends the loans.
  void NextCall() { ++call_; }
  absl::StatusOr<Loan> Lend(const Extent& extent);

  // Frees every buffer that is not lent.
  void Trim();

 private:
  struct Slot {
    std::optional<Buffer> buffer;
    int64_t call = -1;  // The last that it served.
  };

  static void Free(Slot& slot);

  const Job& job_;
  std::array<Slot, kPoolSlots> slots_;
  int64_t call_ = 0;
};

}  // namespace hetd::blas
