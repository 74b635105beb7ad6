// The memory that a local client shares with its executor, so that a request need not pass through
// the daemon. docs/lane.md explains it. Both ends must be of one kVersion, and each takes
// what the other writes for a claim: any bytes are a valid value of every member.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/bell.h"
#include "proto/lane/lookout.h"
#include "proto/lane/ring.h"
#include "proto/lane/room.h"

namespace hetd::lane {

inline constexpr uint32_t kVersion = 1;

// The lane's requests are numbered from above this, apart from those of gRPC. A response with this
// very number only wakes a client that waits on its stream.
inline constexpr uint64_t kFirstSequence = uint64_t{1} << 62;
constexpr bool IsSequence(uint64_t sequence) { return sequence >> 62 == 1; }

enum RequestKind : uint32_t {
  kRequest = 1,  // A serialised v1::Request of an operation that needs nothing of the daemon.
  kRepeat = 2,   // v1::Repeat as a RepeatHeader, and then a Number for each value.
  // A request that goes by gRPC takes effect here in the order. It has the count of such requests.
  kFence = 3,
  kPool = 4,   // A PoolEntry: the buffer is freed, and is kept in that slot.
  kReuse = 5,  // A PoolEntry: the buffer in that slot is the job's again, under this id.
};

enum AnswerKind : uint32_t {
  kResponse = 1,  // A serialised v1::Response.
  kPattern = 2,   // The same, of a Repeat whose later reports may be brief.
  kBrief = 3,     // A BriefReport.
  kRelayed = 4,   // The next answer comes through the daemon, on the job's stream.
  kRoom = 5,      // The requests' ring is half empty, as the client has wished.
  kMore = 6,      // The answers' ring was full. Announce that it has been read.
};

struct Number {
  enum Type : uint64_t { kNone = 0, kReal = 1, kInteger = 2 };
  uint64_t type = kNone;
  uint64_t bits = 0;
};

struct RepeatHeader {
  uint64_t sequence;
  uint64_t graph;
};

struct PoolEntry {
  uint64_t slot;
  uint64_t buffer;
};

// A run that succeeded, and whose report is otherwise that of its graph's last kPattern.
struct BriefReport {
  uint64_t sequence;
  double seconds;
  double busy_seconds;
  Number result;
  uint64_t wants_core;  // Next time, the client should lend its core as soon as it waits.
};

// False if the payload has another size.
template <typename T>
bool Unpack(std::string_view payload, T& value) {
  if (payload.size() != sizeof(T)) return false;
  std::memcpy(&value, payload.data(), sizeof(T));
  return true;
}

// What keeps a client from viewing a buffer without asking: the count of buffers that cannot be
// read in the lower half, and of those that cannot be written in the upper. Buffers share marks.
inline constexpr size_t kMarks = 2048;
inline constexpr uint64_t kUnreadable = 1, kUnwritable = uint64_t{1} << 32;

inline constexpr size_t kPoolSlots = 32;
inline constexpr size_t kMaxCpus = 1024;

// A lookout's badge names the worker, and the CPU that it spins on.
constexpr uint32_t Badge(int worker, int cpu) { return (worker + 1U) << 16 | (cpu & 0xffff); }
constexpr int WorkerOfBadge(uint32_t badge) { return static_cast<int>(badge >> 16) - 1; }
constexpr int CpuOfBadge(uint32_t badge) { return static_cast<int>(badge & 0xffff); }

struct Page {
  // The daemon sets it, and rings `client`.
  alignas(kCacheLine) std::atomic<uint32_t> has_ended;
  Bell client;
  std::atomic<uint32_t> client_cpu;  // Where it last ran.
  std::atomic<uint32_t> is_waking;   // It has been rung, and has not run since.
  std::atomic<uint32_t> is_napping;  // It has left its core, and wakes by itself.
  RoomWish room_wish;

  alignas(kCacheLine) Lookout lookout;

  // The most that large buffers may take in the pool, and the ids of the buffers there. The client
  // to reuse one, and the executor to release it, first exchange its id for 0.
  alignas(kCacheLine) std::atomic<uint64_t> pool_bytes;
  std::array<std::atomic<uint64_t>, kPoolSlots> pool;

  // A client that is about to sleep wakes the worker of its own CPU, which is far quicker than a
  // wake-up from another. `worker_of` has the worker's number plus one, or 0.
  alignas(kCacheLine) std::array<std::atomic<uint16_t>, kMaxCpus> worker_of;
  std::array<Bell, kMaxCpus> workers;

  std::array<std::atomic<uint64_t>, kMarks> marks;

  Ring requests;
  Ring answers;

  // A buffer keeps its mark when it comes out of the pool, since its id's low bits stay.
  std::atomic<uint64_t>& MarkOf(uint64_t buffer) { return marks[buffer % kMarks]; }

  // The number of the worker that sleeps on that CPU, or -1.
  int WorkerOn(uint32_t cpu) const {
    const int worker = worker_of[cpu % kMaxCpus].load(std::memory_order_relaxed) - 1;
    return worker < static_cast<int>(kMaxCpus) ? worker : -1;
  }
};

}  // namespace hetd::lane
