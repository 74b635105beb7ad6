// Stored jobs and their files, in a folder that outlives the daemon. docs/operations.md has its
// layout, and hetd.v1.Store the rules.
//
// That a job is running is known only in memory, so after a crash it is simply queued.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/descriptor.h"
#include "hetd/v1/store.pb.h"
#include "server/store/database.h"

namespace hetd::store {

// One user's limits.
struct Allowance {
  int64_t bytes;
  int64_t jobs;
  int64_t seconds;  // For which a job is kept after its end.
};

// Thread-safe. A job is named by its id or the start of that, and another user's is not found.
class Store {
 public:
  using Allowances = std::function<Allowance(uid_t)>;
  using Duration = std::chrono::duration<double>;

  struct Summary {
    uid_t user;
    std::string id, state, command;
    v1::Error error;
    double age_seconds;  // Until its end.
    bool is_blocked;     // By an earlier job.
  };

  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& folder,
                                                     Allowances allowances);

  absl::StatusOr<v1::Submitted> Submit(uid_t user, const v1::Submission& submission);
  // When it has ended, or after `patience`.
  absl::StatusOr<v1::StoredJob> Get(uid_t user, const std::string& id, Duration patience = {});
  // The oldest first. Of everyone, for no user.
  absl::StatusOr<std::vector<Summary>> List(std::optional<uid_t> user, const std::string& prefix);
  // Takes the outcome from `ended`, and its outputs, which are on the disk already, from `folder`.
  // Harmless if the job has ended before.
  absl::Status End(uid_t user, const v1::StoredJob& ended,
                   const std::filesystem::path& folder = {});
  // Whoever's it is, by its whole id. Harmless if there is none.
  absl::Status Cancel(const std::string& id, const absl::Status& cause);
  absl::StatusOr<v1::StoredJob> Remove(uid_t user, const std::string& id);
  // Deletes what is past its time.
  absl::Status Sweep();

  // For whoever runs the jobs. The oldest that wait for no other, running or not.
  absl::StatusOr<std::vector<std::string>> Ready(uid_t user, int64_t most);
  absl::StatusOr<std::vector<uid_t>> Users();
  // A claimed job is "running", until it ends or is released.
  void Claim(const std::string& id);
  bool IsClaimed(const std::string& id);
  void Release(const std::string& id);
  // Returns when any job has come, ended or been released since the last call, or after `patience`.
  void AwaitChange(Duration patience);

  // The rest is in store_files.cc.

  // A new folder for a run, in which the job's inputs lie under their names.
  absl::StatusOr<std::filesystem::path> Stage(uid_t user, const v1::StoredJob& job);
  std::filesystem::path WorkFolderOf(const std::string& id) const { return folder_ / "work" / id; }
  absl::StatusOr<int64_t> BytesLeft(uid_t user);

  // `next` gives the bytes from `offset` on, and then nothing.
  absl::Status PutFile(uid_t user, const v1::FileName& file, uint64_t offset,
                       absl::FunctionRef<std::optional<absl::string_view>()> next);
  absl::StatusOr<Descriptor> OpenFile(uid_t user, const v1::FileName& file) const;

 private:
  struct Arrival;

  Store(std::filesystem::path folder, Database database, Allowances allowances)
      : folder_(std::move(folder)),
        allowances_(std::move(allowances)),
        database_(std::move(database)) {}

  // Takes the lock, for one transaction.
  absl::Status Transact(absl::FunctionRef<absl::Status()> body);
  void NoteChange();

  // All within one.
  absl::StatusOr<v1::StoredJob> Find(uid_t user, const std::string& prefix);
  absl::StatusOr<v1::StoredJob> Insert(uid_t user, const v1::Submission& submission,
                                       const std::string& fingerprint);
  void Save(uid_t user, const v1::StoredJob& job);
  void Conclude(uid_t user, v1::StoredJob job);
  void Use(uid_t user, const std::string& id, const v1::FileName& file);
  void Reserve(uid_t user, const v1::FileName& file);
  int64_t BytesUsed(uid_t user);
  absl::Status CheckRoom(uid_t user);
  void DropUnused(int64_t user, int64_t kept_before);  // Of everyone, for -1.
  absl::Status MakeShelf(uid_t user) const;
  // Nothing if the file is whole.
  std::optional<v1::FilePart> Lack(uid_t user, const v1::FileName& file) const;
  absl::Status Shelve(uid_t user, const std::filesystem::path& from, const std::string& digest);

  // Null if the file is whole already.
  absl::StatusOr<std::shared_ptr<Arrival>> Expect(uid_t user, const v1::FileName& file);
  // Keeps a file that has arrived, or drops one that has failed.
  absl::Status Settle(uid_t user, const v1::FileName& file, const absl::Status& status);
  absl::Status SweepFiles();
  absl::Status Tidy();
  std::filesystem::path PathOf(uid_t user, const std::string& name) const {
    return folder_ / "files" / std::to_string(user) / name;
  }

  const std::filesystem::path folder_;
  const Allowances allowances_;

  std::mutex mutex_;
  Database database_;
  std::set<std::string> claimed_;
  absl::Time began_;  // The present transaction.
  std::map<std::pair<uid_t, std::string>, std::weak_ptr<Arrival>> arriving_;  // By digest.
  std::condition_variable changed_;
  bool has_changed_ = true;
};

}  // namespace hetd::store
