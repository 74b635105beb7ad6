// Sets of workers, which are numbered so that neighbours share caches.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <vector>

#include "scheduler/device/device.h"

namespace hetd::scheduler {

struct WorkerRange {
  int size() const { return end - first; }
  bool Contains(int worker) const { return worker >= first && worker < end; }

  int first = 0;
  int end = 0;
};

// One bit for each worker. Thread-safe, with no lock, and sequentially consistent.
class WorkerSet {
 public:
  explicit WorkerSet(int workers) : words_((workers + kBits - 1) / kBits) {}

  bool Has(int worker) const { return (WordOf(worker) & BitOf(worker)) != 0; }
  void Insert(int worker) {
    if (!Has(worker)) words_[worker / kBits].bits.fetch_or(BitOf(worker));
  }
  // Returns whether this call removed it.
  bool Erase(int worker) {
    return Has(worker) &&
           (words_[worker / kBits].bits.fetch_and(~BitOf(worker)) & BitOf(worker)) != 0;
  }

  // The lowest member in `range` that is in `also` too, if that is given; or kNoWorker.
  int First(WorkerRange range, const WorkerSet* also = nullptr) const {
    for (int at = range.first; at < range.end; at = (at / kBits + 1) * kBits) {
      uint64_t bits = WordOf(at);
      if (bits != 0 && also != nullptr) bits &= also->WordOf(at);
      bits >>= at % kBits;
      if (bits == 0) continue;
      at += std::countr_zero(bits);
      return at < range.end ? at : kNoWorker;
    }
    return kNoWorker;
  }
  // The same, going round the range from `start`, which lies in it or at its end.
  int Next(WorkerRange range, int start, const WorkerSet* also = nullptr) const {
    const int found = First({start, range.end}, also);
    return found != kNoWorker ? found : First({range.first, start}, also);
  }

 private:
  static constexpr int kBits = 64;
  struct alignas(64) Word {
    std::atomic<uint64_t> bits = 0;
  };

  static uint64_t BitOf(int worker) { return uint64_t{1} << (worker % kBits); }
  uint64_t WordOf(int worker) const { return words_[worker / kBits].bits.load(); }

  std::vector<Word> words_;
};

}  // namespace hetd::scheduler
