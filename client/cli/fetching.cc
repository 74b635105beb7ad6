#include "client/cli/fetching.h"

#include <fcntl.h>

#include <cerrno>
#include <filesystem>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace hetd::cli {
namespace {

namespace fs = std::filesystem;

bool WouldBeLost(const std::string& path, const v1::FileName& output) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return false;
  if (fs::file_size(path, error) != output.bytes()) return true;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const absl::StatusOr<Contents> contents = ContentsOf(file.get());
  return !contents.ok() || contents->digest != output.digest();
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

absl::Status FetchOutputs(const internal::StoreClient& store, const v1::StoredJob& job,
                          absl::FunctionRef<std::string(const std::string&)> place,
                          OnClash on_clash, Report& report) {
  std::vector<Output> outputs;
  std::vector<std::string> paths;
  for (const v1::StoredFile& stored : job.outputs()) {
    if (stored.name().empty() || fs::path(stored.name()).has_parent_path())
      return absl::InternalError("hetd named an output that is no base name");
    paths.push_back(place(stored.name()));
    outputs.push_back({paths.back(), [&](formats::OutputFile& file) {
                         return store.Fetch(stored.file(), [&](absl::string_view bytes) {
                           return DeferredSignals::IsPending() ? absl::CancelledError("interrupted")
                                                               : file.Write(bytes);
                         });
                       }});
  }
  PendingOutputs pending;
  HETD_RETURN_IF_ERROR(pending.Write(outputs));
  std::vector<std::string> kept, warnings;
  absl::Cleanup take_back = [&] {
    for (const std::string& aside : kept) unlink(aside.c_str());
  };
  for (int i = 0; i < job.outputs_size() && on_clash == OnClash::kKeepAside; ++i) {
    if (!WouldBeLost(paths[i], job.outputs(i).file())) continue;
    HETD_ASSIGN_OR_RETURN(const std::string aside, KeepAside(paths[i]));
    kept.push_back(aside);
    warnings.push_back(absl::StrCat("the ", paths[i], " that was there is now ", aside));
  }
  HETD_RETURN_IF_ERROR(pending.Commit());
  std::move(take_back).Cancel();
  report.warnings.insert(report.warnings.end(), warnings.begin(), warnings.end());
  report.json.SetList("outputs", paths);
  if (!kept.empty()) report.json.SetList("kept_aside", kept);
  for (const std::string& path : paths) report.AddLine("fetched", Printable(path));
  return absl::OkStatus();
}

}  // namespace hetd::cli
