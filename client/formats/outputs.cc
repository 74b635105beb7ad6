#include "hetd/formats/outputs.h"

#include <filesystem>
#include <set>
#include <utility>

#include "base/status_macros.h"
#include "client/formats/matrix_writer.h"
#include "client/formats/output_file.h"

namespace hetd::formats {
namespace {

bool IsStream(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_other(path, missing);
}

// A pipe may block for ever, so signals must have their effect meanwhile.
absl::Status WriteStreams(const std::vector<Output>& outputs) {
  for (const Output& output : outputs) {
    if (!IsStream(output.path)) continue;
    HETD_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(output.path));
    HETD_RETURN_IF_ERROR(output.write(file));
    HETD_RETURN_IF_ERROR(file.Commit());
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string> Files::outputs() const {
  std::vector<std::string> paths = matrix_outputs;
  paths.insert(paths.end(), other_outputs.begin(), other_outputs.end());
  return paths;
}

absl::Status CheckOutputs(const Files& files) {
  for (const std::string& path : files.matrix_outputs) {
    HETD_RETURN_IF_ERROR(CheckMatrixOutputPath(path));
  }
  for (const std::string& path : files.other_outputs) {
    HETD_RETURN_IF_ERROR(CheckOutputPath(path));
  }
  std::set<std::filesystem::path> destinations;
  for (const std::string& path : files.outputs()) {
    std::error_code error;
    const auto destination = weakly_canonical(std::filesystem::absolute(path, error), error);
    if (!error && !IsStream(path) && !destinations.insert(destination).second) {
      return absl::InvalidArgumentError(path + ": two outputs go to this file");
    }
  }
  return absl::OkStatus();
}

Output TextOutput(std::string path, const std::string& text) {
  return {std::move(path), [&text](OutputFile& file) { return file.Write(text); }};
}

PendingOutputs::PendingOutputs(GuardFactory make_guard) : make_guard_(std::move(make_guard)) {}
PendingOutputs::~PendingOutputs() = default;

absl::Status PendingOutputs::Write(const std::vector<Output>& outputs) {
  HETD_RETURN_IF_ERROR(WriteStreams(outputs));
  return WriteFiles(outputs);
}

absl::Status PendingOutputs::WriteFiles(const std::vector<Output>& outputs) {
  if (guard_ == nullptr && make_guard_) guard_ = make_guard_();
  for (const Output& output : outputs) {
    if (IsStream(output.path) || IsInterrupted()) continue;
    HETD_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(output.path));
    HETD_RETURN_IF_ERROR(output.write(file));
    // There may be more of them than a process can keep open.
    HETD_RETURN_IF_ERROR(file.Close());
    files_.push_back(std::move(file));
  }
  return IsInterrupted() ? absl::CancelledError("interrupted") : absl::OkStatus();
}

absl::Status PendingOutputs::Commit(const std::vector<Output>& last) {
  HETD_RETURN_IF_ERROR(WriteFiles(last));
  HETD_RETURN_IF_ERROR(OutputFile::CommitAll(absl::MakeSpan(files_)));
  files_.clear();
  guard_ = nullptr;
  return WriteStreams(last);
}

absl::Status WriteOutputs(const std::vector<Output>& outputs, const GuardFactory& make_guard) {
  PendingOutputs pending(make_guard);
  HETD_RETURN_IF_ERROR(pending.Write(outputs));
  return pending.Commit();
}

}  // namespace hetd::formats
