// The store's jobs.
#include "server/store/store.h"

#include <fnmatch.h>

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/digest.h"
#include "base/random_id.h"
#include "base/status_macros.h"
#include "proto/stored_jobs.h"
#include "proto/wire.h"
#include "server/limits/folders.h"

namespace hetd::store {
namespace {

using Row = Database::Row;
using wire::HasEnded;

constexpr int64_t kMaxVerifiedInCall = int64_t{2} << 30;

#define HETD_LIST_JOBS(condition, order)                                                       \
  "SELECT user, id, state, name, command, error, ifnull(ended, ?3) - submitted, "              \
  "ended IS NULL AND EXISTS(SELECT 1 FROM waits WHERE job = id), submitted, number FROM jobs " \
  "WHERE " condition " AND (?4 = '' OR instr(?4, state)) ORDER BY " order " DESC LIMIT ?5"

std::string ShownName(const std::string& name, const std::string& command) {
  return name.empty() ? "het submit " + command : name;
}

absl::Status NoSuchJob(const std::string& id) {
  return absl::NotFoundError("you have no stored job " + wire::Quoted(id));
}

}  // namespace

std::string Store::NameOf(const v1::Submission& submission) {
  return ShownName(submission.name(),
                   submission.arguments().empty() ? "" : submission.arguments(0));
}

absl::StatusOr<Record> Store::Find(uid_t user, const std::string& prefix) {
  const std::vector<Row> rows = database_->Query(
      HETD_SELECT_RECORDS "WHERE id >= ?1 AND id < ?1 || 'g' AND +user = ?2 AND ?1 != '' LIMIT 2",
      {prefix, user});
  if (rows.empty()) return NoSuchJob(prefix);
  if (rows.size() == 1) return RecordOf(rows[0]);
  return absl::InvalidArgumentError(
      absl::StrCat("several jobs' ids start with ", wire::Quoted(prefix), "; give more of it"));
}

v1::StoredJob Store::AsSeen(const Record& record) const {
  v1::StoredJob job = record.job();
  if (const auto claim = claimed_.find(job.id()); claim != claimed_.end()) {
    job.set_state(claim->second ? "running" : "queued");
    job.clear_error();
  }
  return job;
}

void Store::Save(Record& record) {
  const bool ends = HasEnded(record.job()) && record.ended() == 0;
  UpdateJob(*database_, record);
  saved_.push_back(record);
  if (ends) ended_.push_back(record);
}

absl::StatusOr<Record> Store::Insert(uid_t user, const v1::Submission& submission,
                                     const std::string& fingerprint) {
  Record record;
  record.set_user(user);
  record.set_fingerprint(fingerprint);
  record.set_submitted(began_);
  v1::StoredJob& job = *record.mutable_job();
  HETD_ASSIGN_OR_RETURN(*job.mutable_id(), UnguessableId());
  job.set_state("queued");
  *job.mutable_submission() = submission;
  // The job's own row is incomplete until it is saved, so it must not be there to be found.
  std::vector<std::string> awaited;
  for (const std::string& id : submission.after()) {
    HETD_ASSIGN_OR_RETURN(const Record earlier, Find(user, id));
    if (earlier.job().id() != id) return absl::InvalidArgumentError("`after` takes whole ids");
    if (earlier.ended() != 0) {
      Inherit(earlier.job(), job);
    } else {
      awaited.push_back(id);
    }
  }
  InsertJob(*database_, record);
  // It may have got the number of one that was removed.
  if (record.number() <= searched_[user].up_to) searched_.erase(user);
  for (const std::string& id : awaited)
    database_->Query("INSERT OR IGNORE INTO waits VALUES(?, ?)", {job.id(), id});
  Save(record);
  const int64_t most = hooks_.allowance_of(user).jobs;
  if (database_->Number("SELECT jobs FROM usage WHERE user = ?", {user}) > most) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the user has reached the limit stored_jobs = ", most));
  }
  HETD_RETURN_IF_ERROR(CheckRoom(user, 0));
  return record;
}

absl::StatusOr<v1::Submitted> Store::Submit(uid_t user, const v1::Submission& submission) {
  HETD_RETURN_IF_ERROR(Check(submission));
  // It has no map, and so one serialisation.
  const std::string fingerprint = Digest(submission.SerializeAsString());
  v1::Submitted answer;
  const auto repeat = [&]() -> absl::Status {
    for (const Row& row : database_->Query(HETD_SELECT_RECORDS "WHERE user = ? AND key = ?",
                                           {user, submission.key()})) {
      HETD_ASSIGN_OR_RETURN(const Record same, RecordOf(row));
      if (same.fingerprint() != fingerprint) {
        return absl::AlreadyExistsError(absl::StrCat("the key ", wire::Quoted(submission.key()),
                                                     " belongs to job ", same.job().id(),
                                                     ", which has another command or other input"));
      }
      *answer.mutable_job() = AsSeen(same);
    }
    return absl::OkStatus();
  };
  const auto add = [&]() -> absl::Status {
    answer.Clear();
    std::set<std::string> seen;
    int64_t coming = 0;
    for (const v1::StoredFile& input : submission.inputs()) {
      if (!input.has_file() || !seen.insert(input.file().digest()).second) continue;
      std::optional<v1::FilePart> lack = Lack(user, input.file());
      if (!lack) continue;
      coming += static_cast<int64_t>(input.file().bytes() - lack->offset());
      *answer.add_missing() = *std::move(lack);
    }
    if (answer.missing_size() > 0) {
      // So that what cannot fit is refused before any of it is sent.
      for (const v1::StoredFile& input : submission.inputs()) {
        if (input.has_file()) Reserve(user, input.file());
      }
      return CheckRoom(user, coming);
    }
    HETD_ASSIGN_OR_RETURN(const Record record, Insert(user, submission, fingerprint));
    *answer.mutable_job() = record.job();
    return absl::OkStatus();
  };
  // So that the client replaces a damaged copy. What is too large to be read within its call is
  // checked when the job starts.
  int64_t unread = kMaxVerifiedInCall;
  for (const v1::StoredFile& input : submission.inputs()) {
    unread -= static_cast<int64_t>(input.file().bytes());
    if (input.has_file() && unread >= 0) Verify(user, input.file()).IgnoreError();
  }
  const auto repeat_or_add = [&]() -> absl::Status {
    answer.Clear();
    const std::lock_guard lock(mutex_);
    HETD_RETURN_IF_ERROR(TransactLocked(DiskEffect::kRead, repeat));
    return answer.has_job() ? absl::OkStatus() : TransactLocked(DiskEffect::kAdd, add);
  };
  HETD_RETURN_IF_ERROR(OutlastOverrun(repeat_or_add));
  return answer;
}

absl::StatusOr<v1::StoredJob> Store::Get(uid_t user, const std::string& id, Duration patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  std::unique_lock lock(mutex_);
  v1::StoredJob job;
  do {
    HETD_RETURN_IF_ERROR(TransactLocked(DiskEffect::kRead, [&]() -> absl::Status {
      HETD_ASSIGN_OR_RETURN(const Record record, Find(user, id));
      job = AsSeen(record);
      return absl::OkStatus();
    }));
  } while (!HasEnded(job) && patience > Duration() &&
           changed_.wait_until(lock, deadline) == std::cv_status::no_timeout);
  return job;
}

absl::StatusOr<std::string> Store::IdOfKey(uid_t user, const std::string& key) {
  HETD_ASSIGN_OR_RETURN(const std::vector<Row> rows,
                        Select("SELECT id FROM jobs WHERE user = ? AND key = ?", {user, key}));
  if (!rows.empty()) return rows[0][0].text;
  return absl::NotFoundError("you have no stored job with the key " + wire::Quoted(key));
}

absl::StatusOr<std::vector<Store::Summary>> Store::List(const Filter& filter) {
  // Each has an index, so that one user's list does not take longer for the jobs of others.
  const char* const query =
      !filter.prefix.empty()
          ? HETD_LIST_JOBS("id >= ?1 AND id < ?1 || 'g' AND ?2 IN (-1, user)", "+number")
      : filter.user ? HETD_LIST_JOBS("user = ?2", "+number")
                    : HETD_LIST_JOBS("TRUE", "number");
  HETD_ASSIGN_OR_RETURN(std::vector<Row> rows,
                        Select(query, {filter.prefix, filter.user ? int64_t{*filter.user} : -1,
                                       Now(), absl::StrJoin(filter.states, " "),
                                       filter.name.empty() && filter.last > 0 ? filter.last : -1}));
  std::vector<Summary> jobs;
  for (Row& row : rows) {
    std::string name = ShownName(row[3].text, row[4].text);
    if (!filter.name.empty() && fnmatch(filter.name.c_str(), name.c_str(), 0) != 0) continue;
    jobs.push_back({static_cast<uid_t>(row[0].number),
                    std::move(row[1].text),
                    std::move(row[2].text),
                    std::move(name),
                    {},
                    1e-3 * static_cast<double>(std::max<int64_t>(row[6].number, 0)),
                    row[7].number != 0,
                    row[8].number,
                    row[9].number});
    if (!jobs.back().error.ParseFromString(row[5].text)) jobs.back().error.Clear();
    if (std::ssize(jobs) == filter.last) break;
  }
  std::ranges::reverse(jobs);
  return jobs;
}

void Store::Conclude(Record& record) {
  Save(record);
  database_->Query("DELETE FROM waits WHERE job = ?", {record.job().id()});
  TellWaiters(record);
}

absl::Status Store::End(uid_t user, const v1::StoredJob& ended) {
  // A file of the same name that is there already would be kept in place of the output.
  for (const v1::StoredFile& output : ended.outputs()) Verify(user, output.file()).IgnoreError();
  const std::lock_guard lock(mutex_);
  const DiskEffect effect = ended.state() == "cancelled" ? DiskEffect::kRelease : DiskEffect::kAdd;
  HETD_RETURN_IF_ERROR(ShelveOutputs(user, ended, effect));
  HETD_RETURN_IF_ERROR(TransactLocked(effect, [&]() -> absl::Status {
    HETD_ASSIGN_OR_RETURN(Record record, Find(user, ended.id()));
    if (record.ended() == 0) {
      record.mutable_job()->MergeFrom(ended);
      Conclude(record);
    } else if (record.job().outputs().empty()) {
      *record.mutable_job()->mutable_outputs() = ended.outputs();
      record.mutable_job()->set_log(ended.log());
      record.mutable_job()->set_cpu_seconds(ended.cpu_seconds());
      record.mutable_job()->set_queued_seconds(ended.queued_seconds());
      Save(record);
    }
    return absl::OkStatus();
  }));
  claimed_.erase(ended.id());
  return absl::OkStatus();
}

absl::StatusOr<Record> Store::Cancel(uid_t user, const std::string& id, const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  // With this, a repair has either ended, or has yet to look for cancellations.
  const absl::StatusOr<Descriptor> records_lock =
      database_ ? Descriptor() : layout_.LockRecords(/*waits=*/false);
  if (absl::IsAlreadyExists(records_lock.status()))
    return absl::UnavailableError("the store's repair is about to end; cancel the job again then");
  EnterIfChanged();
  Record record;
  absl::Status status = TransactLocked(DiskEffect::kRelease, [&]() -> absl::Status {
    HETD_ASSIGN_OR_RETURN(record, Find(user, id));
    if (record.ended() != 0) return absl::OkStatus();
    Fail(*record.mutable_job(), cause);
    Conclude(record);
    return absl::OkStatus();
  });
  if (status.ok()) return record;
  // The repair takes it from the job's other record.
  absl::StatusOr<Record> copy = database_ ? status : copies_.Read(id);
  if (!copy.ok() || copy->user() != user) return status;
  if (copy->ended() != 0) return copy;
  Fail(*copy->mutable_job(), cause);
  copy->set_ended(Now());
  HETD_RETURN_IF_ERROR(copies_.WriteToDisk(*copy));
  hooks_.on_ended(*copy);
  return copy;
}

absl::Status Store::DeleteTraces(const std::vector<Row>& ids) {
  for (const Row& row : ids) {
    copies_.Delete(row[0].text);
    if (!row[0].text.empty()) limits::RemoveFolder(WorkFolderOf(row[0].text));
  }
  return ids.empty() ? absl::OkStatus() : copies_.Sync();
}

absl::StatusOr<v1::StoredJob> Store::Remove(uid_t user, const std::string& id) {
  Record record;
  bool is_awaited = false;
  const auto remove = [&]() -> absl::Status {
    HETD_ASSIGN_OR_RETURN(record, Find(user, id));
    const std::string& whole = record.job().id();
    if (record.ended() == 0 || claimed_.contains(whole))
      return absl::InvalidArgumentError(absl::StrCat("job ", whole, " has not ended; cancel it"));
    TellWaiters(record);
    is_awaited = IsAwaited(whole);
    if (is_awaited) return absl::OkStatus();
    return DeleteTraces(database_->Query("DELETE FROM jobs WHERE id = ? RETURNING id", {whole}));
  };
  do {
    if (is_awaited) std::this_thread::sleep_for(kPauseBetweenPieces);
    HETD_RETURN_IF_ERROR(Transact(DiskEffect::kRelease, remove));
  } while (is_awaited);
  HETD_RETURN_IF_ERROR(SweepFiles());
  return record.job();
}

absl::StatusOr<std::map<uid_t, int64_t>> Store::CountQueued() {
  std::map<uid_t, int64_t> counts;
  HETD_RETURN_IF_ERROR(Transact(DiskEffect::kRead, [&] {
    for (const Row& row : database_->Query(
             "SELECT user, (SELECT count(*) FROM jobs WHERE user = u.user AND ended IS NULL) "
             "FROM usage u")) {
      counts[row[0].number] = row[1].number;
    }
    for (const auto& [id, is_running] : claimed_) {
      if (!is_running) continue;
      for (const Row& row :
           database_->Query("SELECT user FROM jobs WHERE id = ? AND ended IS NULL", {id}))
        --counts[row[0].number];
    }
    return absl::OkStatus();
  }));
  return counts;
}

absl::StatusOr<std::vector<uid_t>> Store::Users() {
  HETD_ASSIGN_OR_RETURN(const std::vector<Row> rows,
                        Select("SELECT user FROM usage WHERE jobs > 0"));
  std::vector<uid_t> users;
  users.reserve(rows.size());
  for (const Row& row : rows) users.push_back(row[0].number);
  return users;
}

absl::StatusOr<std::vector<Record>> Store::Ready(uid_t user, int64_t most,
                                                 const std::set<std::string>& but) {
  std::vector<Record> ready;
  HETD_RETURN_IF_ERROR(Transact(DiskEffect::kRead, [&]() -> absl::Status {
    Searched& searched = searched_[user];
    if (!std::ranges::includes(but, searched.but)) searched = {};
    for (const Row& row : database_->Query(
             HETD_SELECT_RECORDS
             "WHERE user = ? AND ended IS NULL AND number > ? AND NOT instr(?, id) "
             "AND NOT EXISTS(SELECT 1 FROM waits WHERE job = id) ORDER BY number LIMIT ?",
             {user, searched.up_to, absl::StrJoin(but, " "), most})) {
      HETD_ASSIGN_OR_RETURN(ready.emplace_back(), RecordOf(row));
    }
    if (!ready.empty()) return absl::OkStatus();
    searched = {
        database_->Number("SELECT max(number) FROM jobs WHERE user = ? AND ended IS NULL", {user}),
        but};
    return absl::OkStatus();
  }));
  return ready;
}

absl::StatusOr<std::vector<Record>> Store::Abandoned() {
  HETD_ASSIGN_OR_RETURN(const std::vector<std::string> ids, limits::NamesIn(layout_.work()));
  std::vector<Record> abandoned;
  HETD_RETURN_IF_ERROR(Transact(DiskEffect::kRead, [&]() -> absl::Status {
    for (const std::string& id : ids) {
      for (const Row& row :
           database_->Query(HETD_SELECT_RECORDS "WHERE id = ? AND ended IS NOT NULL", {id})) {
        HETD_ASSIGN_OR_RETURN(abandoned.emplace_back(), RecordOf(row));
      }
    }
    return absl::OkStatus();
  }));
  return abandoned;
}

void Store::Claim(const std::string& id, bool is_running) {
  const std::lock_guard lock(mutex_);
  claimed_[id] = is_running;
}

bool Store::IsClaimed(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return claimed_.contains(id);
}

void Store::Release(const std::string& id) {
  const std::lock_guard lock(mutex_);
  claimed_.erase(id);
  NoteChange();
}

}  // namespace hetd::store
