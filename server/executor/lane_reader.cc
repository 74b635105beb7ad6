#include "server/executor/lane_reader.h"

#include <algorithm>
#include <bit>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/wire.h"

namespace hetd::executor {
namespace {

absl::Status Malformed() { return absl::DataLossError("a request is malformed"); }

}  // namespace

absl::StatusOr<bool> LaneReader::Step(Handler& handler) {
  absl::StatusOr<bool> is_taken = Dispatch(handler);
  if (is_taken.ok()) return is_taken;
  is_damaged_ = true;
  is_held_.store(true);
  return absl::DataLossError(
      absl::StrCat("its client has damaged the lane: ", is_taken.status().message()));
}

absl::StatusOr<bool> LaneReader::Dispatch(Handler& handler) {
  HETD_ASSIGN_OR_RETURN(const lane::RingReader::Entry entry, ring_.Peek());
  switch (entry.kind) {
    case lane::kRepeat:
      return TakeRepeat(entry.payload, handler);
    case lane::kRequest:
      HETD_RETURN_IF_ERROR(TakeRequest(entry.payload, handler));
      return true;
    case lane::kFence: {
      uint64_t fence = 0;
      if (!lane::Unpack(entry.payload, fence)) return Malformed();
      if (fence > passed_) {
        is_held_.store(true);
        return false;
      }
      ring_.Advance();
      return true;
    }
    case lane::kPool:
    case lane::kReuse: {
      lane::PoolEntry slot{};
      if (!lane::Unpack(entry.payload, slot)) return Malformed();
      ring_.Advance();
      HETD_RETURN_IF_ERROR(entry.kind == lane::kPool ? handler.Pool(slot) : handler.Reuse(slot));
      return true;
    }
    default:
      return Malformed();
  }
}

absl::Status LaneReader::CheckSequence(uint64_t sequence) const {
  if (lane::IsSequence(sequence) && sequence > last_sequence_) return absl::OkStatus();
  return absl::DataLossError("a request is out of sequence");
}

// The daemon decides who may load code, so that above all must not come this way.
absl::Status LaneReader::TakeRequest(std::string_view payload, Handler& handler) {
  v1::Request request;
  if (!request.ParseFromArray(payload.data(), static_cast<int>(payload.size()))) return Malformed();
  if (!wire::MayGoByLane(request)) return absl::DataLossError("a request is for the daemon");
  HETD_RETURN_IF_ERROR(CheckSequence(request.sequence()));
  last_sequence_ = request.sequence();
  ring_.Advance();
  handler.Handle(request);
  return absl::OkStatus();
}

absl::StatusOr<bool> LaneReader::TakeRepeat(std::string_view payload, Handler& handler) {
  lane::RepeatHeader header{};
  if (!lane::Unpack(payload.substr(0, sizeof(header)), header)) return Malformed();
  HETD_RETURN_IF_ERROR(CheckSequence(header.sequence));
  absl::InlinedVector<scheduler::Scalar, 8> values;
  for (payload.remove_prefix(sizeof(header)); !payload.empty();
       payload.remove_prefix(sizeof(lane::Number))) {
    lane::Number number;
    if (!lane::Unpack(payload.substr(0, sizeof(number)), number)) return Malformed();
    if (number.type == lane::Number::kReal) {
      values.push_back(scheduler::Scalar::Real(std::bit_cast<double>(number.bits)));
    } else if (number.type == lane::Number::kInteger) {
      values.push_back(scheduler::Scalar::Integer(std::bit_cast<int64_t>(number.bits)));
    } else {
      return Malformed();
    }
  }
  bool is_taken = false;
  handler.Repeat(header, values, [&] {
    last_sequence_ = header.sequence;
    ring_.Advance();
    is_taken = true;
  });
  return is_taken;
}

void LaneReader::NotePassed(uint64_t fence) {
  passed_ = std::max(passed_, fence);
  is_held_.store(is_damaged_);
}

}  // namespace hetd::executor
