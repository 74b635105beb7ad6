#include "client/cli/flow_checkpoints.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/cli/outputs.h"
#include "client/cli/supervisor.h"
#include "proto/stored_jobs.h"

namespace hetd::cli {
namespace {

// Unasked checkpoints take at most a 50th of the time. Within that, a crash loses at most a fifth
// of the work, so that they grow rarer as the run goes on.
constexpr int kRestPerCost = 50;
constexpr int kAgePerRest = 4;
constexpr absl::Duration kShortestRest = absl::Seconds(2);
// Until one has been timed.
constexpr double kBytesPerSecond = 500e6;

// The work folder is named by the job's id, so a sweep's checkpoints can be fetched side by side.
std::string UnaskedPath() {
  std::error_code ignored;
  const std::string id = std::filesystem::current_path(ignored).filename();
  return absl::StrCat("checkpoint-", id.substr(0, 8), ".npy");
}

}  // namespace

std::optional<std::string> CheckpointToResume() {
  if (!supervisor::IsAttached() || access(wire::kResumeFile, F_OK) != 0) return std::nullopt;
  return wire::kResumeFile;
}

FlowCheckpoints::FlowCheckpoints(std::string path, absl::Duration every, int64_t bytes,
                                 Writer write)
    : is_asked_(!path.empty()),
      path_(is_asked_ ? std::move(path) : UnaskedPath()),
      every_(every),
      bytes_(bytes),
      write_(std::move(write)),
      cost_(absl::Seconds(static_cast<double>(bytes) / kBytesPerSecond)) {
  supervisor::OfferSuspension();
}

// The daemon sets the largest file to the room that the job has. That must hold the old checkpoint,
// the new one and the results.
bool FlowCheckpoints::Fits() const {
  rlimit room{};
  return getrlimit(RLIMIT_FSIZE, &room) == 0 && static_cast<rlim_t>(bytes_) <= room.rlim_cur / 4;
}

absl::Status FlowCheckpoints::WriteIfDue() {
  const absl::Time now = absl::Now();
  if (is_asked_ && now - written_ >= every_) return Write();
  const absl::Duration rest = std::max(
      {kShortestRest, kRestPerCost * cost_, std::min((written_ - start_) / kAgePerRest, every_)});
  // The flow is worth more than a checkpoint that nobody has asked for.
  if (supervisor::IsAttached() && now - written_ >= rest && Fits()) Write().IgnoreError();
  return absl::OkStatus();
}

absl::Status FlowCheckpoints::WriteIfAsked() { return is_asked_ ? Write() : absl::OkStatus(); }

void FlowCheckpoints::WriteLast() {
  if (is_asked_ || Fits()) Write().IgnoreError();
}

absl::Status FlowCheckpoints::Write() {
  const absl::Time start = absl::Now();
  absl::Status status = WriteOutputs({{path_, write_}});
  written_ = absl::Now();
  cost_ = written_ - start;
  if (!status.ok() || !supervisor::IsAttached()) return status;
  const std::string draft = absl::StrCat(wire::kResumeFile, "-new");
  if (link(path_.c_str(), draft.c_str()) == 0) std::rename(draft.c_str(), wire::kResumeFile);
  return absl::OkStatus();
}

void FlowCheckpoints::DiscardUnasked() const {
  if (supervisor::IsAttached() && !is_asked_) unlink(path_.c_str());
}

}  // namespace hetd::cli
