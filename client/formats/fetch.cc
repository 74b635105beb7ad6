#include "hetd/formats/fetch.h"

#include <fcntl.h>

#include <cerrno>
#include <filesystem>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "client/formats/output_file.h"

namespace hetd::formats {
namespace {

namespace fs = std::filesystem;

bool WouldBeLost(const std::string& path, const StoredFile& output) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return false;
  if (fs::file_size(path, error) != output.bytes) return true;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const absl::StatusOr<Contents> contents = ContentsOf(file.get());
  return !contents.ok() || contents->digest != output.digest;
}

// As `cp --backup=numbered` names it. The file keeps its own name too, until that is taken from it.
absl::StatusOr<std::string> KeepAside(const std::string& path) {
  std::error_code error;
  std::string aside;
  for (int number = 1; aside.empty() || fs::exists(fs::symlink_status(aside, error)); ++number)
    aside = absl::StrCat(path, ".~", number, "~");
  fs::create_hard_link(fs::canonical(path, error), aside, error);
  if (error) fs::copy_file(path, aside, error);
  if (!error) return aside;
  return absl::InvalidArgumentError(absl::StrCat(path, " is in the way, and cannot be kept as ",
                                                 aside, ": ", error.message(),
                                                 "; see --overwrite"));
}

}  // namespace

absl::StatusOr<Fetched> Fetch(const Store& store, const StoredJob& job,
                              const FetchOptions& options) {
  if (!job.has_ended()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the job is still ", job.state, "; `het wait` waits for it"));
  }
  std::error_code ignored;  // Writing names what is wrong.
  if (!job.outputs.empty()) fs::create_directories(options.into, ignored);

  Fetched fetched;
  PendingOutputs pending(options.guard_writes);
  const auto is_interrupted = [&] {
    return pending.IsInterrupted() || (options.is_cancelled && options.is_cancelled());
  };
  std::vector<Output> outputs;
  for (const StoredFile& stored : job.outputs) {
    if (stored.name.empty() || fs::path(stored.name).has_parent_path())
      return absl::InternalError("hetd named an output that is no base name");
    fetched.paths.push_back(options.path_of ? options.path_of(stored.name)
                                            : (fs::path(options.into) / stored.name).string());
    outputs.push_back({fetched.paths.back(), [&](OutputFile& file) {
                         return store.Read(stored, [&](absl::string_view bytes) {
                           return is_interrupted() ? absl::CancelledError("interrupted")
                                                   : file.Write(bytes);
                         });
                       }});
  }
  HETD_RETURN_IF_ERROR(pending.Write(outputs));
  absl::Cleanup take_back = [&] {
    for (const std::string& aside : fetched.kept_aside) unlink(aside.c_str());
  };
  for (size_t i = 0; i < job.outputs.size() && !options.overwrite; ++i) {
    const std::string& path = fetched.paths[i];
    if (!WouldBeLost(path, job.outputs[i])) continue;
    HETD_ASSIGN_OR_RETURN(const std::string aside, KeepAside(path));
    fetched.kept_aside.push_back(aside);
    fetched.warnings.push_back(absl::StrCat("the ", path, " that was there is now ", aside));
  }
  HETD_RETURN_IF_ERROR(pending.Commit());
  std::move(take_back).Cancel();
  return fetched;
}

}  // namespace hetd::formats
