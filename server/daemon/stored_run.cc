#include "server/daemon/stored_run.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "proto/stored_jobs.h"
#include "proto/wire.h"
#include "server/daemon/child.h"

namespace hetd::daemon {
namespace {

namespace fs = std::filesystem;

constexpr int kWatchMilliseconds = 100;
constexpr size_t kMostReportBytes = 1 << 20;
constexpr size_t kMostLogBytes = 64 << 10;
constexpr int kMostOutputs = 100'000;
constexpr uint64_t kRoomForHet = 1 << 30;  // Beside the memory that its job may have.

struct Pair {
  static absl::StatusOr<Pair> Of(int type) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0)
      return absl::ErrnoToStatus(errno, "cannot make a socket");
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return Pair{Descriptor(ends[0]), Descriptor(ends[1])};
  }

  Descriptor ours, theirs;
};

// Appends what has come, and keeps the last `most` bytes. False at the end of the stream.
bool Drain(const Descriptor& socket, std::string& text, size_t most) {
  std::array<char, 64 << 10> block;
  const absl::StatusOr<size_t> size = ReceiveSome(socket.get(), absl::MakeSpan(block));
  text.append(block.data(), size.value_or(0));
  text.erase(0, text.size() - std::min(text.size(), most));
  return size.ok();
}

// The regular files at a folder's top, but for those that it had at first.
class NewFiles {
 public:
  explicit NewFiles(fs::path folder) : folder_(std::move(folder)) {
    for (const auto& [name, info] : List()) old_.insert(info.st_ino);
  }

  std::vector<std::pair<std::string, struct stat>> List() const {
    std::vector<std::pair<std::string, struct stat>> files;
    std::error_code error;
    for (fs::directory_iterator entry(folder_, error), end; entry != end; entry.increment(error)) {
      struct stat info{};
      if (lstat(entry->path().c_str(), &info) == 0 && S_ISREG(info.st_mode) &&
          !old_.contains(info.st_ino)) {
        files.emplace_back(entry->path().filename(), info);
      }
    }
    std::ranges::sort(files, {}, [](const auto& file) { return file.first; });
    return files;
  }

  absl::Status CheckWithin(int64_t room) const {
    const auto files = List();
    for (const auto& [name, info] : files) room -= info.st_size;
    if (room >= 0 && files.size() <= kMostOutputs) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat(
        "the job's outputs exceed the user's limit `disk`, or are over ", kMostOutputs, " files"));
  }

  // Once nothing can write to them.
  absl::Status AddTo(v1::StoredJob& outcome, const v1::Submission& submission) const {
    for (const auto& [name, info] : List()) {
      const bool is_unfinished =
          name.starts_with(".het-") && std::ranges::count(submission.outputs(), name) == 0;
      if (is_unfinished || !wire::IsUtf8(name)) continue;
      const Descriptor file(open((folder_ / name).c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
      if (!file.valid() || fsync(file.get()) != 0)
        return absl::ErrnoToStatus(errno, "cannot keep an output");
      HETD_ASSIGN_OR_RETURN(const Contents contents, ContentsOf(file.get()));
      v1::StoredFile& output = *outcome.add_outputs();
      output.set_name(name);
      output.mutable_file()->set_digest(contents.digest);
      output.mutable_file()->set_bytes(contents.bytes);
    }
    return absl::OkStatus();
  }

 private:
  const fs::path folder_;
  std::set<ino_t> old_;
};

// It has read the user's files, so no more is taken from it than a client could make up.
v1::StoredJob OutcomeOf(int ending, const std::string& printed, const std::string& log) {
  v1::StoredJob said, outcome;
  absl::Status status;
  if (said.ParseFromString(printed) && ending == 0 && !printed.empty()) {
    status = wire::ToStatus(said.error());
    outcome.set_report(said.report());
    outcome.set_text(said.text());
  } else {
    status = absl::AbortedError("the job's command " + Child::Describe(ending));
  }
  outcome.set_state(status.ok() ? "done" : "failed");
  if (!status.ok()) *outcome.mutable_error() = wire::ToError(status);
  outcome.set_log(log);
  return outcome;
}

}  // namespace

absl::StatusOr<v1::StoredJob> StoredRun::Run(const v1::StoredJob& job,
                                             absl::FunctionRef<bool()> is_wanted) const {
  HETD_ASSIGN_OR_RETURN(const fs::path folder, store.Stage(user, job));
  HETD_ASSIGN_OR_RETURN(const int64_t room, store.BytesLeft(user));
  const NewFiles outputs(folder);
  HETD_ASSIGN_OR_RETURN(Pair out, Pair::Of(SOCK_STREAM));
  HETD_ASSIGN_OR_RETURN(Pair err, Pair::Of(SOCK_STREAM));
  HETD_ASSIGN_OR_RETURN(Pair calls, Pair::Of(SOCK_STREAM));
  HETD_ASSIGN_OR_RETURN(Pair descriptors, Pair::Of(SOCK_SEQPACKET));
  const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const int64_t memory = std::min(quotas.memory, quotas.job_memory);
  std::vector<std::string> arguments = {
      programs / "hetd-confine", absl::StrCat(room),
      absl::StrCat(memory == Quotas::kNoLimit ? UINT64_MAX : memory + kRoomForHet),
      programs / "het", wire::kStagedFlag};
  arguments.insert(arguments.end(), job.submission().arguments().begin(),
                   job.submission().arguments().end());
  HETD_ASSIGN_OR_RETURN(const std::unique_ptr<Child> child,
                        Child::Start(std::move(arguments),
                                     {nothing.get(), out.theirs.get(), err.theirs.get(),
                                      calls.theirs.get(), descriptors.theirs.get()},
                                     folder));
  for (Pair* pair : {&out, &err, &calls, &descriptors}) pair->theirs = {};
  serve({user, job.id(), std::move(calls.ours), std::move(descriptors.ours)});

  // Both streams end only as the process does.
  std::string printed, log;
  std::array<pollfd, 2> streams = {{{out.ours.get(), POLLIN}, {err.ours.get(), POLLIN}}};
  while (streams[0].fd >= 0 || streams[1].fd >= 0) {
    if (!is_wanted()) return absl::CancelledError();
    if (poll(streams.data(), streams.size(), kWatchMilliseconds) == 0)
      HETD_RETURN_IF_ERROR(outputs.CheckWithin(room));
    if (!Drain(out.ours, printed, kMostReportBytes)) streams[0].fd = -1;
    if (!Drain(err.ours, log, kMostLogBytes)) streams[1].fd = -1;
  }
  v1::StoredJob outcome = OutcomeOf(child->Reap(), printed, log);
  HETD_RETURN_IF_ERROR(outputs.CheckWithin(room));
  HETD_RETURN_IF_ERROR(outputs.AddTo(outcome, job.submission()));
  return outcome;
}

}  // namespace hetd::daemon
