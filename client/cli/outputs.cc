#include "client/cli/outputs.h"

#include <csignal>
#include <filesystem>
#include <set>
#include <utility>

#include "base/status_macros.h"
#include "client/cli/deferred_signals.h"
#include "client/formats/matrix_writer.h"

namespace hetd::cli {
namespace {

absl::Status WriteTogether(const std::vector<const Output*>& outputs) {
  std::vector<formats::OutputFile> files;
  for (const Output* output : outputs) {
    HETD_ASSIGN_OR_RETURN(formats::OutputFile file, formats::OutputFile::Create(output->path));
    HETD_RETURN_IF_ERROR(output->write(file));
    if (DeferredSignals::IsPending()) return absl::CancelledError("interrupted");
    // There may be more of them than a process can keep open.
    HETD_RETURN_IF_ERROR(file.Close());
    files.push_back(std::move(file));
  }
  return formats::OutputFile::CommitAll(absl::MakeSpan(files));
}

bool IsStream(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_other(path, missing);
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

absl::Status WriteOutputs(const std::vector<Output>& outputs) {
  std::vector<const Output*> files;
  for (const Output& output : outputs) {
    // A pipe may block for ever, so signals must keep their effect meanwhile.
    if (IsStream(output.path)) {
      HETD_RETURN_IF_ERROR(WriteTogether({&output}));
    } else {
      files.push_back(&output);
    }
  }
  // Past `ulimit -f`, a write should fail and clean up, not kill the process.
  std::signal(SIGXFSZ, SIG_IGN);
  const DeferredSignals deferred;
  return WriteTogether(files);
}

}  // namespace hetd::cli
