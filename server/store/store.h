// Stored jobs and their files, in a folder that outlives the daemon. docs/administration.md has
// its layout, and hetd.v1.Store the rules.
//
// That a job is running is known only in memory, so after a crash it is simply queued. A file has
// its row before it has its name, so one without a row is no leftover, and is never deleted.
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
#include "base/descriptor.h"
#include "hetd/v1/store.pb.h"
#include "server/store/ballast.h"
#include "server/store/record_copies.h"
#include "server/store/tables.h"
#include "server/store/verifier.h"

namespace hetd::store {

// One user's limits.
struct Allowance {
  int64_t bytes;
  int64_t jobs;
  int64_t seconds;            // For which a job is kept after its end.
  double reserve = 0;         // As limits::RoomFor takes it, for the disk.
  int64_t output_bytes = 0;   // What the user's running jobs have written so far.
  int64_t scratch_bytes = 0;  // The user's temporary files and caches.
};

// Thread-safe. A job is named by its id or the start of that, and another user's is not found.
//
// A store that is found damaged is out of service until `hetd-admin repair` has run or its files
// have been put back. Meanwhile it changes nothing, and its calls are Unavailable.
class Store {
 public:
  using Duration = std::chrono::duration<double>;

  // None of these may call the store.
  struct Hooks {
    std::function<Allowance(uid_t)> allowance_of;
    std::function<void(const Record&)> on_ended = [](const Record&) {};
    // After each change, with all that the user has stored.
    std::function<void(uid_t, int64_t bytes)> on_usage = [](uid_t, int64_t) {};
    std::function<void(const absl::Status&)> on_damaged_file = [](const absl::Status&) {};
    std::function<void(const absl::Status&)> on_health_change = [](const absl::Status&) {};
  };

  struct Filter {
    std::optional<uid_t> user{};
    std::string prefix{};
    std::vector<std::string> states{};  // A running job counts as "queued".
    std::string name{};                 // A pattern for fnmatch.
    int64_t last = 0;
  };
  struct Summary {
    uid_t user;
    std::string id, state, name;
    v1::Error error;
    double age_seconds;         // Until its end.
    bool is_blocked;            // By an earlier job.
    int64_t submitted, number;  // As in its record.
  };
  // What a run may write: now, and about as much as if the user had nothing else stored and the
  // disk were theirs.
  struct Room {
    int64_t now, at_best;
    bool is_by_quota;
  };

  // Fails only for a store that another daemon has, or that is of a later format.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& folder,
                                                     Hooks hooks);
  static std::string NameOf(const v1::Submission& submission);

  absl::StatusOr<v1::Submitted> Submit(uid_t user, const v1::Submission& submission);
  // When it has ended, or after `patience`.
  absl::StatusOr<v1::StoredJob> Get(uid_t user, const std::string& id, Duration patience = {});
  absl::StatusOr<std::string> IdOfKey(uid_t user, const std::string& key);
  // The oldest first.
  absl::StatusOr<std::vector<Summary>> List(const Filter& filter);
  // Takes the outcome from `ended`, and its outputs, which are on the disk already, from its work
  // folder. A job that was cancelled meanwhile takes only the outputs. DiskFullError and
  // Unavailable pass.
  absl::Status End(uid_t user, const v1::StoredJob& ended);
  // By its whole id. It works on a full disk, and while the store is out of service.
  absl::StatusOr<Record> Cancel(uid_t user, const std::string& id, const absl::Status& cause);
  absl::StatusOr<v1::StoredJob> Remove(uid_t user, const std::string& id);
  // Deletes what is past its time, or else tries to come back into service.
  void Sweep();
  // Does a piece of the work that is too long for one call, so that others wait only for that
  // piece. Returns whether there is more, which should follow after kPauseBetweenPieces.
  bool CatchUp();
  static constexpr std::chrono::milliseconds kPauseBetweenPieces{5};

  // Why it is out of service, or else the last failure of the database if none has worked since.
  absl::Status health();
  // Those that were there at the start, and that the database knows nothing of.
  int64_t unaccounted_files();
  // How many of each user's jobs have not ended and are not running.
  absl::StatusOr<std::map<uid_t, int64_t>> CountQueued();

  // For whoever runs the jobs. The oldest that wait for no other, running or not.
  absl::StatusOr<std::vector<Record>> Ready(uid_t user, int64_t most,
                                            const std::set<std::string>& but);
  absl::StatusOr<std::vector<uid_t>> Users();
  // Jobs that have ended and still have a work folder, as after a crash.
  absl::StatusOr<std::vector<Record>> Abandoned();
  // A claimed job has not ended before End or Release, even if it is cancelled meanwhile.
  void Claim(const std::string& id, bool is_running);
  bool IsClaimed(const std::string& id);
  void Release(const std::string& id);
  // Returns after `patience` at the latest, and at once if any job has come, ended or been released
  // since the last call, or if Wake has been called. It takes a repaired store back into service.
  void AwaitChange(Duration patience);
  void Wake();

  // What an attempt has written stays only if it has left a checkpoint, and is finished.
  void TidyWorkFolder(const std::string& id) const;
  // Does that, and lays out the job's inputs there.
  absl::Status Stage(uid_t user, const v1::StoredJob& job);
  std::filesystem::path PathOf(uid_t user, const v1::FileName& file) const {
    return layout_.file(user, file.digest());
  }
  std::filesystem::path WorkFolderOf(const std::string& id) const { return layout_.work() / id; }
  // `written` is what lies in the work folder already, and counts as room.
  absl::StatusOr<Room> RoomFor(uid_t user, const v1::StoredJob& job, int64_t written);

  // `next` gives the bytes from `offset` on, and then nothing.
  absl::Status PutFile(uid_t user, const v1::FileName& file, uint64_t offset,
                       absl::FunctionRef<std::optional<absl::string_view>()> next);
  absl::StatusOr<Descriptor> OpenFile(uid_t user, const v1::FileName& file) const;

 private:
  static constexpr int64_t kJobsInPiece = 32;

  struct Arrival;
  // What a transaction does to the disk. One that lets go of something may use up the ballast, and
  // one that adds needs it whole.
  enum class DiskEffect : uint8_t { kRead, kAdd, kRelease };
  using Body = absl::FunctionRef<absl::Status()>;

  Store(Layout layout, Hooks hooks) : layout_(std::move(layout)), hooks_(std::move(hooks)) {}

  // store_health.cc. The first two take the lock, and the others need it held. A body may be
  // repeated.
  absl::Status Transact(DiskEffect effect, Body body);
  absl::StatusOr<std::vector<Database::Row>> Select(
      const char* sql, std::initializer_list<Database::Value> values = {});
  absl::Status TransactLocked(DiskEffect effect, Body body);
  absl::Status Enter();
  void EnterIfChanged();
  absl::Status Reconcile();
  void SetHealth(const absl::Status& status);
  void NoteChange();

  // store.cc, all within a transaction.
  absl::StatusOr<Record> Find(uid_t user, const std::string& prefix);
  absl::StatusOr<Record> Insert(uid_t user, const v1::Submission& submission,
                                const std::string& fingerprint);
  void Save(Record& record);
  void Conclude(Record& record);
  v1::StoredJob AsSeen(const Record& record) const;
  // The work folders and the copies of the records, of jobs whose rows are being deleted.
  absl::Status DeleteTraces(const std::vector<Database::Row>& ids);

  // store_backlog.cc, likewise. Each does at most a piece.
  bool IsAwaited(const std::string& id);
  void TellWaiters(const Record& ended);
  absl::Status DeleteExpired();
  absl::Status CheckCopies();

  // store_files.cc, likewise.
  void Reserve(uid_t user, const v1::FileName& file);
  int64_t BytesUsed(uid_t user);
  // For the reserve, which also has to count the copies of records.
  int64_t BytesOnDisk(uid_t user);
  int64_t DiskRoom(uid_t user, int64_t used, int64_t coming) const;
  absl::Status CheckDisk(uid_t user, int64_t used, int64_t coming) const;
  // For what has been reserved, of which `coming` has yet to be written.
  absl::Status CheckRoom(uid_t user, int64_t coming);
  void DropUnused(int64_t user, int64_t kept_before);  // Of everyone, for -1.
  // Nothing if the file is whole.
  std::optional<v1::FilePart> Lack(uid_t user, const v1::FileName& file) const;

  // And outside one. The first may take long, and needs no lock.
  absl::Status Verify(uid_t user, const v1::FileName& file);
  static absl::Status OutlastOverrun(absl::FunctionRef<absl::Status()> attempt);
  absl::Status MakeShelf(uid_t user) const;
  absl::Status ShelveOutputs(uid_t user, const v1::StoredJob& ended, DiskEffect effect);
  // Null if the file is whole already.
  absl::StatusOr<std::shared_ptr<Arrival>> Expect(uid_t user, const v1::FileName& file);
  // Keeps a file that has arrived, or drops one that has failed.
  absl::Status Settle(uid_t user, const v1::FileName& file, const absl::Status& status);
  absl::Status SweepFiles();

  const Layout layout_;
  const Hooks hooks_;
  const RecordCopies copies_{layout_};
  Verifier verifier_{layout_};

  std::mutex mutex_;
  Descriptor lock_;
  std::optional<Database> database_;  // While it is in service.
  Ballast ballast_{layout_};
  absl::Status health_;
  std::string damaged_files_;  // As they were when the damage was found.
  std::filesystem::file_time_type last_repair_;
  int64_t unaccounted_files_ = 0;

  // Of the present transaction: its time, and the jobs that it has changed and ended.
  int64_t began_ = 0;
  std::vector<Record> saved_, ended_;

  // What is left for CatchUp: jobs that have ended while others still wait for them; whether more
  // are past their time; and the number up to which the copies of records have been read.
  std::set<std::string> untold_;
  bool has_expired_jobs_ = false;
  std::optional<int64_t> checked_up_to_;

  std::map<std::string, bool> claimed_;                 // Whether each is running.
  std::map<FileKey, std::weak_ptr<Arrival>> arriving_;  // By digest.
  // Until a job that they wait for is done, none up to this number is ready, apart from `but`. So a
  // long queue that waits for another job is not searched again at every change.
  struct Searched {
    int64_t up_to = 0;
    std::set<std::string> but;
  };
  std::map<uid_t, Searched> searched_;
  std::condition_variable changed_;
  bool has_changed_ = true;
};

}  // namespace hetd::store
