// Whether a client may view a buffer without asking, which it reads from a mark in its lane.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace hetd::executor {

// Thread-safe. A buffer is settled for an access if no unfinished run conflicts with that, none of
// its tiles has failed, and a view would have nothing to copy or to invalidate. Where that is in
// doubt it is not settled, until a view of all of it has been granted in the usual way.
class Settlement {
 public:
  // `mark` must outlive it. It is null for a job without a lane.
  explicit Settlement(std::atomic<uint64_t>* mark) : mark_(mark) {}
  Settlement(const Settlement&) = delete;
  Settlement& operator=(const Settlement&) = delete;
  ~Settlement();

  // Round each run that names the buffer.
  void BeginUse(bool writes);
  void EndUse(bool writes, bool has_failed, bool is_replicated);

  void NoteViewOfAll(bool writes, bool is_replicated);

  // Whether it will be settled for writing once its runs have ended well.
  bool IsPlain();

 private:
  // What the host's pages are good for, runs aside.
  enum class Level : uint8_t { kNothing, kReading, kAll };

  void Publish();

  std::atomic<uint64_t>* const mark_;
  std::mutex mutex_;
  Level level_ = Level::kAll;
  int32_t readers_ = 0;
  int32_t writers_ = 0;
  uint64_t published_ = 0;  // Its part of the mark.
};

}  // namespace hetd::executor
