#include "client/flow/checkpoints.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace hetd::flow {
namespace {

// Unasked checkpoints take at most a 50th of the time. Within that, a crash loses at most a fifth
// of the work, so that they grow rarer as the run goes on.
constexpr int kGapPerCost = 50;
constexpr int kAgePerGap = 4;
constexpr absl::Duration kMinGap = absl::Seconds(2);
// Until one has been timed.
constexpr double kBytesPerSecond = 500e6;

}  // namespace

Checkpoints::Checkpoints(const Options& options, int64_t bytes, Writer write)
    : recovery_(options.recovery),
      is_asked_(!options.checkpoint.empty()),
      path_(is_asked_ || !recovery_ ? options.checkpoint : recovery_->checkpoint),
      every_(options.checkpoint_every),
      bytes_(bytes),
      write_(std::move(write)),
      cost_(absl::Seconds(static_cast<double>(bytes) / kBytesPerSecond)) {}

// The daemon sets the largest file to the room that the job has. That must hold the old checkpoint,
// the new one and the results.
bool Checkpoints::Fits() const {
  rlimit room{};
  return getrlimit(RLIMIT_FSIZE, &room) == 0 && static_cast<rlim_t>(bytes_) <= room.rlim_cur / 4;
}

absl::Status Checkpoints::WriteIfDue() {
  const absl::Time now = absl::Now();
  if (is_asked_ && now - written_ >= every_) return Write();
  const absl::Duration gap =
      std::max({kMinGap, kGapPerCost * cost_, std::min((written_ - start_) / kAgePerGap, every_)});
  // The flow is worth more than a checkpoint that nobody has asked for.
  if (recovery_ && now - written_ >= gap && Fits()) Write().IgnoreError();
  return absl::OkStatus();
}

absl::Status Checkpoints::WriteIfAsked() { return is_asked_ ? Write() : absl::OkStatus(); }

void Checkpoints::WriteLast() {
  if (is_asked_ || Fits()) Write().IgnoreError();
}

absl::Status Checkpoints::Write() {
  const absl::Time start = absl::Now();
  absl::Status status = write_(path_);
  written_ = absl::Now();
  cost_ = written_ - start;
  if (!status.ok() || !recovery_) return status;
  const std::string draft = recovery_->latest + "-new";
  if (link(path_.c_str(), draft.c_str()) == 0)
    std::rename(draft.c_str(), recovery_->latest.c_str());
  return absl::OkStatus();
}

void Checkpoints::DiscardUnasked() const {
  if (recovery_ && !is_asked_) unlink(path_.c_str());
}

}  // namespace hetd::flow
