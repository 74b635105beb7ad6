// A lease that a test changes at will.
#pragma once

#include <atomic>

#include "scheduler/lease.h"

namespace hetd::test {

struct MaskLease final : scheduler::Lease {
  bool Holds(int, int worker) const override { return (workers >> worker & 1) != 0; }
  std::atomic<int> workers = 0b1111;
};

}  // namespace hetd::test
