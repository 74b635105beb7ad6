#include "server/store/submission.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/digest.h"
#include "base/status_macros.h"
#include "proto/wire.h"

namespace hetd::store {
namespace {

constexpr size_t kMaxBytes = 1 << 20;
constexpr size_t kLongestKey = 256;
// A sum that overflowed in SQLite would become a real number, and pass for no use of the disk.
constexpr uint64_t kMaxFileBytes = uint64_t{1} << 56;
constexpr absl::string_view kCommands[] = {"solve",  "factor", "eig", "svd",
                                           "kernel", "run",    "lbm", "fem"};

bool HasNull(absl::string_view text) { return std::ranges::count(text, '\0') > 0; }

absl::Status CheckName(const std::string& name, size_t max_parts) {
  const std::vector<absl::string_view> parts = absl::StrSplit(name, '/');
  const auto is_odd = [](absl::string_view part) {
    return part.empty() || part == "." || part == ".." || part.size() > NAME_MAX || HasNull(part);
  };
  if (parts.size() <= max_parts && std::ranges::none_of(parts, is_odd)) return absl::OkStatus();
  return absl::InvalidArgumentError(wire::Quoted(name) + " is no name for a stored job's file");
}

}  // namespace

bool IsDigest(const std::string& text) {
  return text.size() == kDigestLength &&
         text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

absl::Status Check(const v1::FileName& file) {
  if (IsDigest(file.digest()) && file.bytes() < kMaxFileBytes) return absl::OkStatus();
  return absl::InvalidArgumentError("a file is named by its size and its SHA-256, in lower case");
}

absl::Status Check(const v1::Submission& submission) {
  if (submission.ByteSizeLong() > kMaxBytes || submission.key().size() > kLongestKey) {
    return absl::OutOfRangeError(
        absl::StrCat("a submission has at most 1 MiB, and its key ", kLongestKey, " bytes"));
  }
  HETD_RETURN_IF_ERROR(wire::CheckJobName(submission.name()));
  const auto& arguments = submission.arguments();
  if (arguments.empty() || std::ranges::count(kCommands, arguments[0]) == 0 ||
      std::ranges::any_of(arguments, HasNull)) {
    return absl::InvalidArgumentError("the commands that can be submitted are " +
                                      absl::StrJoin(kCommands, ", "));
  }
  const std::set<std::string> earlier(submission.after().begin(), submission.after().end());
  std::set<std::string> names;
  uint64_t bytes = 0;
  for (const v1::StoredFile& input : submission.inputs()) {
    HETD_RETURN_IF_ERROR(CheckName(input.name(), 2));
    if (!names.insert(input.name()).second)
      return absl::InvalidArgumentError("two inputs are named " + wire::Quoted(input.name()));
    if (input.job().empty()) {
      HETD_RETURN_IF_ERROR(Check(input.file()));
      bytes += input.file().bytes();
      if (bytes >= kMaxFileBytes) return absl::OutOfRangeError("the inputs take 64 PiB or more");
    } else if (input.has_file() || !earlier.contains(input.job())) {
      return absl::InvalidArgumentError(wire::Quoted(input.name()) +
                                        " must be a file, or come from a job in `after`");
    }
  }
  for (const std::string& output : submission.outputs()) HETD_RETURN_IF_ERROR(CheckName(output, 1));
  return absl::OkStatus();
}

std::vector<const v1::StoredFile*> FilesOf(const v1::StoredJob& job) {
  std::vector<const v1::StoredFile*> all;
  for (const auto* files : {&job.submission().inputs(), &job.outputs()}) {
    for (const v1::StoredFile& stored : *files) {
      if (stored.has_file()) all.push_back(&stored);
    }
  }
  return all;
}

void Fail(v1::StoredJob& job, const absl::Status& cause) {
  job.set_state(absl::IsCancelled(cause) ? "cancelled" : "failed");
  *job.mutable_error() = wire::ToError(cause);
}

void Inherit(const v1::StoredJob& earlier, v1::StoredJob& job) {
  const auto fail = [&](const std::string& deed) {
    Fail(job, absl::FailedPreconditionError(
                  absl::StrCat("job ", earlier.id(), ", which it waited for, ", deed)));
  };
  if (earlier.state() != "done") {
    fail(earlier.state() == "failed" ? "failed" : "was cancelled");
    return;
  }
  for (v1::StoredFile& input : *job.mutable_submission()->mutable_inputs()) {
    if (input.job() != earlier.id()) continue;
    const std::string name = std::filesystem::path(input.name()).filename();
    const auto output = std::ranges::find(earlier.outputs(), name, &v1::StoredFile::name);
    if (output == earlier.outputs().end()) {
      fail("wrote no " + wire::Quoted(name));
    } else {
      *input.mutable_file() = output->file();
    }
  }
}

}  // namespace hetd::store
