// What both ends of hetd.v1 agree on beyond the messages themselves.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "hetd/v1/hetd.pb.h"

namespace hetd::wire {

inline constexpr int kMaxMessageBytes = 64 << 20;
// Of a batch or a module, which leaves room for the rest of its message.
inline constexpr size_t kMaxPayloadBytes = 63 << 20;
// Of one packed graph, and of all the batches that a job has staged.
inline constexpr size_t kMaxGraphBytes = size_t{1} << 31;

// A job's runs and unanswered requests, at which the daemon stops taking more work from it. The
// SDK waits at fewer, so that its request to cancel never stands behind one that is held up.
inline constexpr int64_t kMaxPendingRequests = 32'768;
inline constexpr int64_t kMaxUnfinishedRuns = 20'000;
inline constexpr size_t kMaxUnfinishedGraphBytes = 256 << 20;

// Of the graphs that a job keeps for Repeat.
inline constexpr uint64_t kKeptGraphs = 256;
inline constexpr size_t kMaxKeptGraphBytes = 64 << 20;

// A buffer that comes out of its job's pool gets a new id, so that tiles of the freed one are still
// refused. That is its old id plus this. The daemon knows it only by its first.
inline constexpr uint64_t kBufferGeneration = uint64_t{1} << 44;
constexpr uint64_t FirstIdOf(uint64_t buffer) { return buffer % kBufferGeneration; }
// Buffers up to this size share segments.
inline constexpr uint64_t kLargestSlot = 256 << 10;

// The message with which a daemon refuses a new job while it waits for the others.
inline constexpr char kDraining[] = "the daemon is shutting down";

inline std::string DescriptorSocketPath(const std::string& socket_path) {
  return socket_path + ".fd";
}

// The tags in TaskBatch.code.
enum class StepTag : uint8_t {
  kCall = 1,
  kRepeat = 2,
  kResult = 3,
  kLoop = 4,
  kFunction = 5,
  kPinned = 6
};
enum class ScalarTag : uint8_t { kReal = 0, kInteger = 1, kParameter = 2, kComplex = 3 };
enum TileForm : uint8_t { kTransposed = 1, kConjugated = 2 };
enum class UntilTag : uint8_t { kNever = 0, kBelow = 1, kAbove = 2 };
enum class ArgumentTag : uint8_t { kValue = 0, kArray = 1, kByTile = 2 };
enum class OutcomeTag : uint8_t { kNothing = 0, kTile = 1, kResult = 2 };

inline bool StartsRun(const v1::Request& request) {
  return request.has_submit() || request.has_repeat();
}
inline bool HasNoAnswerInLane(const v1::Request& request) {
  return request.has_cancel() || request.has_close_view() || request.has_free_buffer();
}
// Whether it needs nothing of the daemon.
inline bool MayGoByLane(const v1::Request& request) {
  return StartsRun(request) || request.has_wait() || request.has_open_view() ||
         HasNoAnswerInLane(request);
}
// Whether a request that goes by gRPC has a place among those of the job's lane.
inline bool IsOrderedWithLane(const v1::Request& request) {
  return !request.has_keep_alive() && !request.has_close_job();
}

v1::Error ToError(const absl::Status& status);
absl::Status ToStatus(const v1::Error& error);

// The answer to request `sequence` that says only how it went.
v1::Response Answer(uint64_t sequence, const absl::Status& status);

// Whether Protobuf takes it for a string field. A message with one that it does not is unreadable.
bool IsUtf8(const std::string& text);
// The text, with an escape for each byte that is not part of UTF-8. A compiler's text or a user's
// may have such bytes.
std::string AsUtf8(absl::string_view text);

// Refuses a name that is not UTF-8.
absl::Status CheckName(const std::string& name);
// Whether it can be a job's name in lists.
absl::Status CheckJobName(const std::string& name);

// A client's text as it may stand in a message or a log: escaped, quoted and cut short.
std::string Quoted(absl::string_view text);

}  // namespace hetd::wire
