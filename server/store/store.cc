#include "server/store/store.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/digest.h"
#include "base/random_id.h"
#include "base/status_macros.h"
#include "proto/stored_jobs.h"
#include "proto/wire.h"
#include "server/store/submission.h"

namespace hetd::store {
namespace {

namespace fs = std::filesystem;
using Row = Database::Row;
using wire::HasEnded;

constexpr int kVersion = 1;
// Times are in milliseconds since 1970. `record` is a hetd.v1.StoredJob, of which `state`,
// `command` and `error` repeat what a list needs.
constexpr char kSchema[] = R"(
CREATE TABLE jobs(number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, user INTEGER NOT NULL,
  key TEXT, fingerprint TEXT, command TEXT, state TEXT, error BLOB, submitted INTEGER,
  ended INTEGER, record BLOB NOT NULL DEFAULT x'', UNIQUE(user, key));
CREATE INDEX jobs_by_end ON jobs(user, ended);
CREATE TABLE waits(job TEXT REFERENCES jobs(id) ON DELETE CASCADE, earlier TEXT,
  PRIMARY KEY(job, earlier)) WITHOUT ROWID;
CREATE INDEX waits_by_earlier ON waits(earlier);
CREATE TABLE files(user INTEGER, digest TEXT, bytes INTEGER, kept_until INTEGER,
  PRIMARY KEY(user, digest)) WITHOUT ROWID;
CREATE INDEX new_files ON files(user, bytes) WHERE kept_until > 0;
CREATE TABLE uses(job TEXT REFERENCES jobs(id) ON DELETE CASCADE, user INTEGER, digest TEXT,
  PRIMARY KEY(job, digest)) WITHOUT ROWID;
CREATE INDEX uses_by_file ON uses(user, digest);
CREATE TABLE usage(user INTEGER PRIMARY KEY, bytes INTEGER DEFAULT 0, jobs INTEGER DEFAULT 0);

CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
  INSERT INTO usage(user, jobs) VALUES(new.user, 1) ON CONFLICT(user) DO UPDATE SET jobs = jobs + 1;
END;
CREATE TRIGGER job_changed AFTER UPDATE OF record ON jobs BEGIN
  UPDATE usage SET bytes = bytes + length(new.record) - length(old.record) WHERE user = new.user;
END;
CREATE TRIGGER job_deleted AFTER DELETE ON jobs BEGIN
  UPDATE usage SET jobs = jobs - 1, bytes = bytes - length(old.record) WHERE user = old.user;
END;
CREATE TRIGGER file_added AFTER INSERT ON files BEGIN
  INSERT INTO usage(user, bytes) VALUES(new.user, new.bytes)
    ON CONFLICT(user) DO UPDATE SET bytes = bytes + new.bytes;
END;
CREATE TRIGGER file_changed AFTER UPDATE OF bytes ON files BEGIN
  UPDATE usage SET bytes = bytes + new.bytes - old.bytes WHERE user = new.user;
END;
CREATE TRIGGER file_deleted AFTER DELETE ON files BEGIN
  UPDATE usage SET bytes = bytes - old.bytes WHERE user = old.user;
END;
)";

int64_t Now() { return absl::ToUnixMillis(absl::Now()); }

// Gives `job` what it takes from `earlier`, which has ended, or else fails it.
void Inherit(const v1::StoredJob& earlier, v1::StoredJob& job) {
  const auto fail = [&](const std::string& deed) {
    job.set_state("failed");
    *job.mutable_error() = wire::ToError(absl::FailedPreconditionError(
        absl::StrCat("job ", earlier.id(), ", which it waited for, ", deed)));
  };
  if (earlier.state() != "done") {
    fail(earlier.state() == "failed" ? "failed" : "was cancelled");
    return;
  }
  for (v1::StoredFile& input : *job.mutable_submission()->mutable_inputs()) {
    if (input.job() != earlier.id()) continue;
    const std::string name = fs::path(input.name()).filename();
    const auto output = std::ranges::find(earlier.outputs(), name, &v1::StoredFile::name);
    if (output == earlier.outputs().end()) {
      fail("wrote no " + wire::Quoted(name));
    } else {
      *input.mutable_file() = output->file();
    }
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const fs::path& folder, Allowances allowances) {
  std::error_code ignored;  // The database names what is wrong.
  fs::create_directories(folder, ignored);
  fs::permissions(folder, fs::perms::owner_all, ignored);
  absl::StatusOr<Database> database = Database::Open(folder / "jobs.db", kVersion, kSchema);
  if (!database.ok()) {
    return absl::Status(database.status().code(),
                        absl::StrCat(folder.string(), ": ", database.status().message()));
  }
  std::unique_ptr<Store> store(new Store(folder, *std::move(database), std::move(allowances)));
  HETD_RETURN_IF_ERROR(store->Tidy());
  return store;
}

absl::Status Store::Transact(absl::FunctionRef<absl::Status()> body) {
  const std::lock_guard lock(mutex_);
  began_ = absl::Now();
  return database_.Transact(body);
}

void Store::NoteChange() {
  has_changed_ = true;
  changed_.notify_all();
}

void Store::AwaitChange(Duration patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [this] { return has_changed_; });
  has_changed_ = false;
}

absl::StatusOr<v1::StoredJob> Store::Find(uid_t user, const std::string& prefix) {
  const std::vector<Row> rows = database_.Query(
      "SELECT record FROM jobs WHERE id >= ?1 AND id < ?1 || 'g' AND +user = ?2 LIMIT 2",
      {prefix, user});
  if (rows.empty() || prefix.empty())
    return absl::NotFoundError("you have no stored job " + wire::Quoted(prefix));
  if (rows.size() > 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("several jobs' ids start with ", wire::Quoted(prefix), "; give more of it"));
  }
  v1::StoredJob job;
  if (job.ParseFromString(rows[0][0].text)) return job;
  return absl::DataLossError(absl::StrCat("the record of job ", prefix, " is damaged"));
}

void Store::Save(uid_t user, const v1::StoredJob& job) {
  database_.Query(
      "UPDATE jobs SET record = ?2, state = ?3, error = ?4, ended = nullif(?5, 0) WHERE id = ?1",
      {job.id(), Database::Blob{job.SerializeAsString()}, job.state(),
       Database::Blob{job.error().SerializeAsString()}, HasEnded(job) ? Now() : 0});
  for (const auto* files : {&job.submission().inputs(), &job.outputs()}) {
    for (const v1::StoredFile& stored : *files) {
      if (stored.has_file()) Use(user, job.id(), stored.file());
    }
  }
}

absl::StatusOr<v1::StoredJob> Store::Insert(uid_t user, const v1::Submission& submission,
                                            const std::string& fingerprint) {
  v1::StoredJob job;
  HETD_ASSIGN_OR_RETURN(*job.mutable_id(), UnguessableId());
  job.set_state("queued");
  *job.mutable_submission() = submission;
  database_.Query(
      "INSERT INTO jobs(id, user, key, fingerprint, command, submitted) "
      "VALUES(?, ?, nullif(?, ''), ?, ?, ?)",
      {job.id(), user, submission.key(), fingerprint, submission.arguments(0), Now()});
  for (const std::string& id : submission.after()) {
    HETD_ASSIGN_OR_RETURN(const v1::StoredJob earlier, Find(user, id));
    if (earlier.id() != id) return absl::InvalidArgumentError("`after` takes whole ids");
    if (HasEnded(earlier)) {
      Inherit(earlier, job);
    } else {
      database_.Query("INSERT OR IGNORE INTO waits VALUES(?, ?)", {job.id(), id});
    }
  }
  Save(user, job);
  const int64_t most = allowances_(user).jobs;
  if (!database_.Query("SELECT 1 FROM usage WHERE user = ? AND jobs > ?", {user, most}).empty()) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the user has reached the limit stored_jobs = ", most));
  }
  HETD_RETURN_IF_ERROR(CheckRoom(user));
  return job;
}

absl::StatusOr<v1::Submitted> Store::Submit(uid_t user, const v1::Submission& submission) {
  HETD_RETURN_IF_ERROR(Check(submission));
  // It has no map, and so one serialisation.
  const std::string fingerprint = Digest(submission.SerializeAsString());
  v1::Submitted answer;
  const auto transaction = [&]() -> absl::Status {
    for (const Row& same :
         database_.Query("SELECT id, fingerprint FROM jobs WHERE user = ? AND key = ?",
                         {user, submission.key()})) {
      if (same[1].text != fingerprint) {
        return absl::AlreadyExistsError(absl::StrCat("the key ", wire::Quoted(submission.key()),
                                                     " belongs to job ", same[0].text,
                                                     ", which has another command or other input"));
      }
      HETD_ASSIGN_OR_RETURN(*answer.mutable_job(), Find(user, same[0].text));
      if (claimed_.contains(same[0].text)) answer.mutable_job()->set_state("running");
    }
    if (answer.has_job()) return absl::OkStatus();
    std::set<std::string> seen;
    for (const v1::StoredFile& input : submission.inputs()) {
      if (!input.has_file() || !seen.insert(input.file().digest()).second) continue;
      if (auto lack = Lack(user, input.file())) *answer.add_missing() = *std::move(lack);
    }
    if (answer.missing_size() > 0) {
      // So that what cannot fit is refused before any of it is sent.
      for (const v1::StoredFile& input : submission.inputs()) {
        if (input.has_file()) Reserve(user, input.file());
      }
      return CheckRoom(user);
    }
    HETD_ASSIGN_OR_RETURN(*answer.mutable_job(), Insert(user, submission, fingerprint));
    NoteChange();
    return absl::OkStatus();
  };
  HETD_RETURN_IF_ERROR(Transact(transaction));
  return answer;
}

absl::StatusOr<v1::StoredJob> Store::Get(uid_t user, const std::string& id, Duration patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  std::unique_lock lock(mutex_);
  absl::StatusOr<v1::StoredJob> job;
  do {
    HETD_RETURN_IF_ERROR(database_.Transact([&] { return (job = Find(user, id)).status(); }));
  } while (!HasEnded(*job) && patience > Duration() &&
           changed_.wait_until(lock, deadline) == std::cv_status::no_timeout);
  if (!HasEnded(*job) && claimed_.contains(job->id())) job->set_state("running");
  return job;
}

absl::StatusOr<std::vector<Store::Summary>> Store::List(std::optional<uid_t> user,
                                                        const std::string& prefix) {
  std::vector<Summary> jobs;
  HETD_RETURN_IF_ERROR(Transact([&] {
    for (const Row& row :
         database_.Query("SELECT user, id, state, command, error, ifnull(ended, ?3) - submitted, "
                         "EXISTS(SELECT 1 FROM waits WHERE job = id) FROM jobs "
                         "WHERE id >= ?1 AND id < ?1 || 'g' AND ?2 IN (-1, user) ORDER BY +number",
                         {prefix, user ? int64_t{*user} : -1, Now()})) {
      const bool runs = row[2].text == "queued" && claimed_.contains(row[1].text);
      jobs.push_back({static_cast<uid_t>(row[0].number),
                      row[1].text,
                      runs ? "running" : row[2].text,
                      row[3].text,
                      {},
                      1e-3 * static_cast<double>(row[5].number),
                      row[6].number != 0});
      if (!jobs.back().error.ParseFromString(row[4].text)) jobs.back().error.Clear();
    }
    return absl::OkStatus();
  }));
  return jobs;
}

// A failure goes down the whole chain of jobs that wait.
void Store::Conclude(uid_t user, v1::StoredJob job) {
  Save(user, job);
  for (std::vector<v1::StoredJob> ended = {std::move(job)}; !ended.empty();) {
    const v1::StoredJob earlier = std::move(ended.back());
    ended.pop_back();
    claimed_.erase(earlier.id());
    database_.Query("DELETE FROM waits WHERE job = ?", {earlier.id()});
    for (const Row& row :
         database_.Query("DELETE FROM waits WHERE earlier = ? RETURNING job", {earlier.id()})) {
      absl::StatusOr<v1::StoredJob> later = Find(user, row[0].text);
      if (!later.ok() || HasEnded(*later)) continue;
      Inherit(earlier, *later);
      Save(user, *later);
      if (HasEnded(*later)) ended.push_back(*std::move(later));
    }
  }
  NoteChange();
}

absl::Status Store::End(uid_t user, const v1::StoredJob& ended, const fs::path& folder) {
  return Transact([&]() -> absl::Status {
    HETD_ASSIGN_OR_RETURN(v1::StoredJob job, Find(user, ended.id()));
    if (HasEnded(job)) return absl::OkStatus();
    job.MergeFrom(ended);
    for (const v1::StoredFile& output : job.outputs()) Reserve(user, output.file());
    if (job.outputs_size() > 0) HETD_RETURN_IF_ERROR(CheckRoom(user));
    for (const v1::StoredFile& output : job.outputs())
      HETD_RETURN_IF_ERROR(Shelve(user, folder / output.name(), output.file().digest()));
    Conclude(user, std::move(job));
    return absl::OkStatus();
  });
}

absl::Status Store::Cancel(const std::string& id, const absl::Status& cause) {
  HETD_ASSIGN_OR_RETURN(const std::vector<Summary> found, List(std::nullopt, id));
  v1::StoredJob ended;
  ended.set_id(id);
  ended.set_state("cancelled");
  *ended.mutable_error() = wire::ToError(cause);
  return found.empty() ? absl::OkStatus() : End(found[0].user, ended);
}

absl::StatusOr<v1::StoredJob> Store::Remove(uid_t user, const std::string& id) {
  v1::StoredJob job;
  const auto transaction = [&]() -> absl::Status {
    HETD_ASSIGN_OR_RETURN(job, Find(user, id));
    if (!HasEnded(job))
      return absl::InvalidArgumentError(
          absl::StrCat("job ", job.id(), " has not ended; cancel it"));
    database_.Query("DELETE FROM jobs WHERE id = ?", {job.id()});
    return absl::OkStatus();
  };
  HETD_RETURN_IF_ERROR(Transact(transaction));
  HETD_RETURN_IF_ERROR(SweepFiles());
  return job;
}

absl::Status Store::Sweep() {
  HETD_ASSIGN_OR_RETURN(const std::vector<uid_t> users, Users());
  HETD_RETURN_IF_ERROR(Transact([&] {
    for (const uid_t user : users) {
      const int64_t seconds = std::min(allowances_(user).seconds, Now() / 1000);
      database_.Query("DELETE FROM jobs WHERE user = ? AND ended < ?",
                      {user, Now() - 1000 * seconds});
    }
    return absl::OkStatus();
  }));
  return SweepFiles();
}

absl::StatusOr<std::vector<uid_t>> Store::Users() {
  std::vector<uid_t> users;
  HETD_RETURN_IF_ERROR(Transact([&] {
    for (const Row& row : database_.Query("SELECT user FROM usage WHERE jobs > 0"))
      users.push_back(row[0].number);
    return absl::OkStatus();
  }));
  return users;
}

absl::StatusOr<std::vector<std::string>> Store::Ready(uid_t user, int64_t most) {
  std::vector<std::string> ids;
  HETD_RETURN_IF_ERROR(Transact([&] {
    for (const Row& row : database_.Query(
             "SELECT id FROM jobs WHERE user = ? AND ended IS NULL "
             "AND NOT EXISTS(SELECT 1 FROM waits WHERE job = id) ORDER BY number LIMIT ?",
             {user, most})) {
      ids.push_back(row[0].text);
    }
    return absl::OkStatus();
  }));
  return ids;
}

void Store::Claim(const std::string& id) {
  const std::lock_guard lock(mutex_);
  claimed_.insert(id);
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
