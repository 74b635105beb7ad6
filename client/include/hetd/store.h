// Stored jobs: commands of het that the node keeps, with their files, and runs when their turn
// comes. docs/remote.md describes them. status.h lists and cancels them, and formats/fetch.h
// brings their outputs here.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "hetd/node.h"

namespace hetd {
namespace internal {
class StoreClient;
}

struct Submission {
  // Refuses text that the protocol cannot carry, as Submit does.
  absl::Status CheckUtf8() const;

  // What would follow `het`, such as {"solve", "data/a.mtx", "-o", "x.npy"}.
  std::vector<std::string> arguments;
  // The files that those name, spelled as they are there. An input comes from an earlier job if it
  // is job:ID/NAME, or the bare name of an output of a job in `after`.
  std::vector<std::string> inputs{};
  std::vector<std::string> outputs{};
  std::string name{};                // For lists of jobs.
  std::string key{};                 // A repeat with the same key gives the same job.
  std::vector<std::string> after{};  // The ids of jobs that must be done first.
};

struct StoredFile {
  std::string name;
  std::string digest;
  uint64_t bytes = 0;
};

struct StoredJob {
  bool has_ended() const { return state != "queued" && state != "running"; }

  std::string id;
  std::string name;
  std::string state;  // "queued" or "running"; then "done", "failed" or "cancelled".

  // The rest is set when it ends.
  absl::Status error;               // Unless it is done.
  std::vector<StoredFile> outputs;  // Every file that it wrote, even if it then failed.
  std::string report;               // What the command prints with --json.
  std::string text;                 // What it prints without.
  std::string log;                  // The last 64 KiB of its standard error.
};

struct Submitted {
  // Where the command would have written an output, had it run here.
  std::string PathOf(const std::string& output) const;

  StoredJob job;
  uint64_t bytes_sent = 0;  // Files that the node has already are not sent again.
  std::vector<std::string> warnings;
  std::map<std::string, std::string> declared_paths;  // Of the outputs, by their names.
};

// Its calls go on after a broken link or a restart of the daemon. A job is named by its id, or by
// the start of that. It is for one thread at a time.
class Store {
 public:
  // It starts no private daemon, which would store nothing. A daemon that is out of reach is an
  // error after `patience`.
  static absl::StatusOr<Store> Connect(const ConnectOptions& options = {},
                                       absl::Duration patience = absl::ZeroDuration());

  // `on_phase` is told true before each request that may store the job, and false before each
  // upload. A program that ends during an upload leaves no job behind.
  absl::StatusOr<Submitted> Submit(const Submission& submission,
                                   const std::function<void(bool may_store)>& on_phase = {}) const;

  absl::StatusOr<StoredJob> Get(const std::string& id) const;
  // Until the job has ended, `timeout` has passed or `is_cancelled` is true, which is asked twice a
  // second. A job that has not ended goes on, and its `error` here is DeadlineExceeded.
  absl::StatusOr<StoredJob> Wait(const std::string& id,
                                 absl::Duration timeout = absl::InfiniteDuration(),
                                 const std::function<bool()>& is_cancelled = {}) const;
  // Deletes a job that has ended, and its files.
  absl::StatusOr<StoredJob> Remove(const std::string& id) const;

  // Gives `take` the bytes in order. It fails at the end if they do not match their digest.
  absl::Status Read(const StoredFile& file,
                    absl::FunctionRef<absl::Status(absl::string_view)> take) const;

 private:
  explicit Store(std::shared_ptr<const internal::StoreClient> client);

  std::shared_ptr<const internal::StoreClient> client_;
};

}  // namespace hetd
