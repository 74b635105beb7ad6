// Turns a computing command into a submission: its files get names in a folder on the node.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "client/cli/command.h"
#include "hetd/v1/store.pb.h"

namespace hetd::cli {

// A command that can be submitted, as the user has written it.
struct Wrapped {
  static absl::StatusOr<Wrapped> Parse(const std::vector<std::string>& words);

  // The starts of the ids in inputs of the form job:ID/NAME.
  std::vector<std::string> JobsNamed() const;

  std::vector<std::string> words;  // Without --json and --address, which are not the job's.
  std::string address;
  Files files;
};

struct Staged {
  v1::Submission submission;
  std::map<std::string, Descriptor> files;          // By digest.
  std::map<std::string, std::string> destinations;  // The outputs' paths here, by base name.
  std::vector<std::string> warnings;
};

// An input comes from one of the `earlier` jobs if it is job:ID/NAME, or the bare name of an
// output.
absl::StatusOr<Staged> Stage(const Wrapped& command, const std::vector<v1::StoredJob>& earlier);

// On the node: refuses a file outside the job's folder, which only a made-up submission can name.
absl::Status CheckStaged(const Files& files);

}  // namespace hetd::cli
