#include "client/cli/staging.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "client/cli/command_line.h"
#include "client/formats/input_file.h"
#include "proto/wire.h"

namespace hetd::cli {
namespace {

namespace fs = std::filesystem;
using Names = std::map<std::string, std::string>;  // On the node, by path here.

constexpr absl::string_view kFromJob = "job:";

bool IsBare(const std::string& path) { return path.find('/') == std::string::npos; }
std::string BaseName(const std::string& path) { return fs::path(path).filename(); }

// Empty unless the path is job:ID/NAME.
std::string JobIn(absl::string_view path) {
  if (!absl::ConsumePrefix(&path, kFromJob) || std::ranges::count(path, '/') != 1) return "";
  return std::string(path.substr(0, path.find('/')));
}

std::vector<std::string> OutputsOf(const Files& files) {
  std::vector<std::string> paths = files.matrix_outputs;
  paths.insert(paths.end(), files.other_outputs.begin(), files.other_outputs.end());
  return paths;
}

// A bare name stays as it is, so a word that is replaced has a slash, and can be nothing but a
// path. It may follow "NAME=" or "-o".
std::string Renamed(const std::string& word, const Names& names) {
  for (size_t start = 0; start < word.size(); ++start) {
    if (start > 0 && word[start - 1] != '=' && (start != 2 || word[0] != '-')) continue;
    const auto name = names.find(word.substr(start));
    if (name == names.end() || IsBare(name->first)) continue;
    // It might look like an option, a generator or a number.
    return absl::StrCat(word.substr(0, start), IsBare(name->second) ? "./" : "", name->second);
  }
  return word;
}

absl::Status NameOutputs(const Files& files, Names& names, Staged& staged) {
  for (const std::string& path : OutputsOf(files)) {
    const std::string& name = names[path] = BaseName(path);
    if (!staged.destinations.emplace(name, path).second) {
      return absl::InvalidArgumentError(absl::StrCat("two outputs have the base name ",
                                                     formats::Quote(name),
                                                     ", under which both would be fetched"));
    }
    staged.submission.add_outputs(name);
  }
  return absl::OkStatus();
}

// Null for a file of the user's own.
absl::StatusOr<const v1::StoredJob*> SourceOf(const std::string& path,
                                              const std::vector<v1::StoredJob>& earlier) {
  const std::string id = JobIn(path);
  const v1::StoredJob* source = nullptr;
  for (const v1::StoredJob& job : earlier) {
    if (!id.empty() && job.id().starts_with(id)) return &job;
    if (std::ranges::count(job.submission().outputs(), path) == 0) continue;
    if (source != nullptr) {
      return absl::InvalidArgumentError(absl::StrCat("several of the earlier jobs write ", path,
                                                     "; choose one with job:ID/", path));
    }
    source = &job;
  }
  return source;
}

absl::Status AddOwnFile(const std::string& path, v1::StoredFile& input, Staged& staged) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat info{};
  if (!file.valid() || fstat(file.get(), &info) != 0)
    return absl::InvalidArgumentError(absl::StrCat(path, ": ", std::strerror(errno)));
  if (!S_ISREG(info.st_mode))
    return absl::InvalidArgumentError(path + ": only a regular file can be submitted");
  HETD_ASSIGN_OR_RETURN(const Contents contents, ContentsOf(file.get()));
  input.mutable_file()->set_digest(contents.digest);
  input.mutable_file()->set_bytes(contents.bytes);
  staged.files.emplace(contents.digest, std::move(file));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Wrapped> Wrapped::Parse(const std::vector<std::string>& words) {
  std::vector<const char*> argv = {"het"};
  Wrapped wrapped;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (!wire::IsUtf8(*word))
      return absl::InvalidArgumentError(formats::Quote(*word) +
                                        " is not UTF-8, as a submission must be");
    argv.push_back(word->c_str());
    if (*word != "--json" && *word != "--address" && !word->starts_with("--address=") &&
        (word == words.begin() || word[-1] != "--address")) {
      wrapped.words.push_back(*word);
    }
  }
  const auto commands = MakeComputingCommands();
  const absl::StatusOr<CommandLine> line = ParseCommandLine(argv, commands);
  const auto is_first = [&](const auto& command) {
    return command->DeclareUsage().name == wrapped.words[0];
  };
  if (wrapped.words.empty() || std::ranges::none_of(MakeComputingCommands(), is_first))
    return absl::InvalidArgumentError(
        "submit takes solve, factor, kernel, run, lbm or fem, with its arguments");
  HETD_RETURN_IF_ERROR(line.status());
  if (line->command == nullptr)
    return absl::InvalidArgumentError(absl::StrCat("see het ", wrapped.words[0], " --help"));
  wrapped.address = line->connection.address;
  wrapped.files = line->DeclareFiles();
  return wrapped;
}

std::vector<std::string> Wrapped::JobsNamed() const {
  std::vector<std::string> ids;
  for (const std::string& path : files.inputs) {
    if (std::string id = JobIn(path); !id.empty()) ids.push_back(std::move(id));
  }
  return ids;
}

absl::StatusOr<Staged> Stage(const Wrapped& command, const std::vector<v1::StoredJob>& earlier) {
  Staged staged;
  v1::Submission& submission = staged.submission;
  for (const v1::StoredJob& job : earlier) submission.add_after(job.id());
  Names names, taken;
  HETD_RETURN_IF_ERROR(NameOutputs(command.files, names, staged));
  for (const std::string& path : command.files.inputs) {
    // One that is an output too has its name already.
    const std::string folder = IsBare(path) ? "" : absl::StrCat("input.", taken.size() + 1, "/");
    const std::string& name = names.emplace(path, folder + BaseName(path)).first->second;
    if (const auto [other, is_new] = taken.emplace(name, path); !is_new) {
      if (other->second == path) continue;
      return absl::InvalidArgumentError(absl::StrCat(
          path, " and ", other->second, " would have one name on the node; rename one"));
    }
    v1::StoredFile& input = *submission.add_inputs();
    input.set_name(name);
    HETD_ASSIGN_OR_RETURN(const v1::StoredJob* const source, SourceOf(path, earlier));
    if (source == nullptr) {
      HETD_RETURN_IF_ERROR(AddOwnFile(path, input, staged));
      continue;
    }
    input.set_job(source->id());
    if (access(path.c_str(), F_OK) == 0) {
      staged.warnings.push_back(absl::StrCat(path, " is taken from job ", source->id(),
                                             "; for the file here, write ./", path));
    }
  }
  for (const std::string& word : command.words) submission.add_arguments(Renamed(word, names));
  return staged;
}

absl::Status CheckStaged(const Files& files) {
  for (const std::vector<std::string>& paths : {files.inputs, OutputsOf(files)}) {
    for (const fs::path path : paths) {
      if (path.is_relative() && std::ranges::count(path, "..") == 0) continue;
      return absl::InvalidArgumentError("a stored job cannot name a path on the node");
    }
  }
  return absl::OkStatus();
}

}  // namespace hetd::cli
