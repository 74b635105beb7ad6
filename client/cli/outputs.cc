#include "client/cli/outputs.h"

#include <csignal>
#include <filesystem>
#include <set>
#include <utility>

#include "base/status_macros.h"
#include "client/formats/matrix_writer.h"

namespace hetd::cli {
namespace {

bool IsStream(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_other(path, missing);
}

// A pipe may block for ever, so signals must have their effect meanwhile.
absl::Status WriteStreams(const std::vector<Output>& outputs) {
  for (const Output& output : outputs) {
    if (!IsStream(output.path)) continue;
    HETD_ASSIGN_OR_RETURN(formats::OutputFile file, formats::OutputFile::Create(output.path));
    HETD_RETURN_IF_ERROR(output.write(file));
    HETD_RETURN_IF_ERROR(file.Commit());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckOutputs(const Files& files) {
  for (const std::string& path : files.matrix_outputs) {
    HETD_RETURN_IF_ERROR(formats::CheckMatrixOutputPath(path));
  }
  for (const std::string& path : files.other_outputs) {
    HETD_RETURN_IF_ERROR(formats::CheckOutputPath(path));
  }
  std::set<std::filesystem::path> destinations;
  for (const auto* paths : {&files.matrix_outputs, &files.other_outputs}) {
    for (const std::string& path : *paths) {
      std::error_code error;
      const auto destination = weakly_canonical(std::filesystem::absolute(path, error), error);
      if (!error && !IsStream(path) && !destinations.insert(destination).second) {
        return absl::InvalidArgumentError(path + ": two outputs go to this file");
      }
    }
  }
  return absl::OkStatus();
}

Output TextOutput(std::string path, const std::string& text) {
  return {std::move(path), [&text](formats::OutputFile& file) { return file.Write(text); }};
}

absl::Status PendingOutputs::Write(const std::vector<Output>& outputs) {
  HETD_RETURN_IF_ERROR(WriteStreams(outputs));
  return WriteFiles(outputs);
}

absl::Status PendingOutputs::WriteFiles(const std::vector<Output>& outputs) {
  // Past `ulimit -f`, a write should fail and clean up, not kill the process.
  std::signal(SIGXFSZ, SIG_IGN);
  if (deferred_ == nullptr) deferred_ = std::make_unique<DeferredSignals>();
  for (const Output& output : outputs) {
    if (IsStream(output.path) || DeferredSignals::IsPending()) continue;
    HETD_ASSIGN_OR_RETURN(formats::OutputFile file, formats::OutputFile::Create(output.path));
    HETD_RETURN_IF_ERROR(output.write(file));
    // There may be more of them than a process can keep open.
    HETD_RETURN_IF_ERROR(file.Close());
    files_.push_back(std::move(file));
  }
  return DeferredSignals::IsPending() ? absl::CancelledError("interrupted") : absl::OkStatus();
}

absl::Status PendingOutputs::Commit(const std::vector<Output>& last) {
  HETD_RETURN_IF_ERROR(WriteFiles(last));
  HETD_RETURN_IF_ERROR(formats::OutputFile::CommitAll(absl::MakeSpan(files_)));
  files_.clear();
  deferred_ = nullptr;
  return WriteStreams(last);
}

absl::Status WriteOutputs(const std::vector<Output>& outputs) {
  PendingOutputs pending;
  HETD_RETURN_IF_ERROR(pending.Write(outputs));
  return pending.Commit();
}

}  // namespace hetd::cli
