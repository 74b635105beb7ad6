#include "client/cli/output/supervisor.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <string>

#include "base/files.h"
#include "base/unix_socket.h"
#include "hetd/v1/staged.pb.h"
#include "proto/wire.h"

namespace hetd::cli::supervisor {
namespace {

std::atomic<bool> is_attached = false;

}  // namespace

void Attach() { is_attached = true; }
bool IsAttached() { return is_attached; }

void ReportProgress(double fraction, absl::string_view note) {
  if (!is_attached) return;
  v1::StagedProgress progress;
  progress.set_fraction(fraction);
  progress.set_note(std::string(note));
  SendSome(STDIN_FILENO, progress.SerializeAsString(), -1, MSG_DONTWAIT).IgnoreError();
}

void OfferSuspension() {
  if (!is_attached) return;
  v1::StagedProgress offer;
  offer.set_can_suspend(true);
  SendSome(STDIN_FILENO, offer.SerializeAsString()).IgnoreError();
}

bool WantsSuspension() {
  pollfd control{STDIN_FILENO, POLLRDHUP};
  return is_attached && poll(&control, 1, /*timeout=*/0) > 0;
}

int SendOutcome(const absl::StatusOr<Report>& report) {
  const absl::Status& failure = report.ok() ? report->failure : report.status();
  v1::StagedOutcome outcome;
  *outcome.mutable_error() = wire::ToError(failure);
  outcome.set_lacks_disk(IsDiskFull(failure));
  outcome.set_met_file_limit(IsFileTooLarge(failure));
  if (report.ok()) {
    for (const std::string& warning : report->warnings) PrintWarning(warning);
    outcome.set_report(report->json.ToString());
    outcome.set_text(wire::AsUtf8(report->text));
  }
  return outcome.SerializeToFileDescriptor(STDOUT_FILENO) ? 0 : 1;
}

}  // namespace hetd::cli::supervisor
