// The store's files. Each user has a folder, in which a file is named by its digest once it is
// whole and on the disk. It counts against the quota from when its first byte is expected.
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/byte_count.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "server/store/store.h"
#include "server/store/submission.h"

namespace hetd::store {
namespace {

namespace fs = std::filesystem;

constexpr char kPartial[] = ".part";
// For a file that no job has used yet, whole or not.
constexpr absl::Duration kUnusedLife = absl::Hours(1);

absl::Status OnNode(const absl::Status& status) {
  return absl::IsResourceExhausted(status) ? absl::ResourceExhaustedError(absl::StrCat(
                                                 "the node's disk is full: ", status.message()))
                                           : status;
}

}  // namespace

void Store::Reserve(uid_t user, const v1::FileName& file) {
  database_.Query(
      "INSERT INTO files VALUES(?1, ?2, ?3, ?4) "
      "ON CONFLICT(user, digest) DO UPDATE SET bytes = max(bytes, ?3), kept_until = ?4",
      {user, file.digest(), static_cast<int64_t>(file.bytes()),
       absl::ToUnixMillis(absl::Now() + kUnusedLife)});
}

void Store::Use(uid_t user, const std::string& id, const v1::FileName& file) {
  database_.Query("INSERT OR IGNORE INTO uses VALUES(?, ?, ?)", {id, user, file.digest()});
  database_.Query("UPDATE files SET kept_until = 0 WHERE user = ? AND digest = ?",
                  {user, file.digest()});
}

int64_t Store::BytesUsed(uid_t user) {
  const auto rows = database_.Query("SELECT bytes FROM usage WHERE user = ?", {user});
  return rows.empty() ? 0 : rows[0][0].number;
}

absl::Status Store::CheckRoom(uid_t user) {
  const int64_t used = BytesUsed(user), most = allowances_(user).bytes;
  if (used <= most) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the user's stored jobs would take ", ByteCount(used),
                   ", past the limit disk = ", ByteCount(most), "; `het remove` makes room"));
}

absl::StatusOr<int64_t> Store::BytesLeft(uid_t user) {
  int64_t used = 0;
  HETD_RETURN_IF_ERROR(Transact([&] {
    used = BytesUsed(user);
    return absl::OkStatus();
  }));
  return std::max<int64_t>(allowances_(user).bytes - used, 0);
}

std::optional<v1::FilePart> Store::Lack(uid_t user, const v1::FileName& file) const {
  std::error_code missing;
  if (fs::file_size(PathOf(user, file.digest()), missing) == file.bytes()) return std::nullopt;
  const uint64_t held = fs::file_size(PathOf(user, file.digest() + kPartial), missing);
  v1::FilePart part;
  *part.mutable_file() = file;
  if (held <= file.bytes()) part.set_offset(held);
  return part;
}

absl::Status Store::Shelve(uid_t user, const fs::path& from, const std::string& digest) {
  const fs::path path = PathOf(user, digest);
  if (mkdir(path.parent_path().c_str(), S_IRWXU) == 0)
    HETD_RETURN_IF_ERROR(Sync(folder_ / "files"));
  if (rename(from.c_str(), path.c_str()) == 0) return OnNode(Sync(path.parent_path()));
  return OnNode(absl::ErrnoToStatus(errno, "cannot keep a file"));
}

absl::Status Store::PutFile(uid_t user, const v1::FileName& file, uint64_t offset,
                            absl::FunctionRef<std::optional<absl::string_view>()> next) {
  HETD_RETURN_IF_ERROR(Check(file));
  std::unique_lock lock(mutex_);
  const std::optional<v1::FilePart> lack = Lack(user, file);
  if (!lack) return absl::OkStatus();
  if (offset > lack->offset())
    return absl::AbortedError(absl::StrCat("the node holds only ", lack->offset(), " bytes of it"));
  HETD_RETURN_IF_ERROR(database_.Transact([&] {
    Reserve(user, file);
    return CheckRoom(user);
  }));
  const auto arrival = arriving_.emplace(user, file.digest());
  lock.unlock();
  const absl::Status status = Receive(user, file, offset, next);
  lock.lock();
  arriving_.erase(arrival);
  if (!Lack(user, file)) return absl::OkStatus();  // Another call may have finished it.
  if (absl::IsCancelled(status) || arriving_.contains({user, file.digest()})) return status;
  // On a full disk this also makes room for the database.
  unlink(PathOf(user, file.digest() + kPartial).c_str());
  database_
      .Transact([&] {
        database_.Query(
            "DELETE FROM files WHERE user = ?1 AND digest = ?2 AND NOT EXISTS"
            "(SELECT 1 FROM uses WHERE user = ?1 AND digest = ?2)",
            {user, file.digest()});
        return absl::OkStatus();
      })
      .IgnoreError();
  return OnNode(status);
}

// Calls for one file write the same bytes to the same places, so they need not take turns.
absl::Status Store::Receive(uid_t user, const v1::FileName& file, uint64_t offset,
                            absl::FunctionRef<std::optional<absl::string_view>()> next) {
  const fs::path path = PathOf(user, file.digest() + kPartial);
  if (mkdir(path.parent_path().c_str(), S_IRWXU) == 0)
    HETD_RETURN_IF_ERROR(Sync(folder_ / "files"));
  const Descriptor partial(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!partial.valid()) return absl::ErrnoToStatus(errno, "cannot make a file");
  while (const std::optional<absl::string_view> bytes = next()) {
    if (bytes->size() > file.bytes() - offset)
      return absl::InvalidArgumentError("the file is longer than was said");
    HETD_RETURN_IF_ERROR(WriteAt(partial.get(), offset, *bytes));
    offset += bytes->size();
  }
  if (offset < file.bytes()) return absl::CancelledError("the file was cut short");
  HETD_ASSIGN_OR_RETURN(const Contents contents, ContentsOf(partial.get()));
  if (contents.digest != file.digest())
    return absl::DataLossError("the file does not match its digest");
  if (fsync(partial.get()) != 0) return absl::ErrnoToStatus(errno, "cannot write");
  const std::lock_guard lock(mutex_);
  return Shelve(user, path, file.digest());
}

absl::StatusOr<Descriptor> Store::OpenFile(uid_t user, const v1::FileName& file) const {
  HETD_RETURN_IF_ERROR(Check(file));
  Descriptor opened(open(PathOf(user, file.digest()).c_str(), O_RDONLY | O_CLOEXEC));
  if (opened.valid()) return opened;
  return absl::ErrnoToStatus(errno, "cannot open the stored file " + file.digest());
}

absl::StatusOr<fs::path> Store::Stage(uid_t user, const v1::StoredJob& job) {
  const fs::path folder = WorkFolderOf(job.id());
  std::error_code error;
  fs::create_directory(folder, error);
  for (const v1::StoredFile& input : job.submission().inputs()) {
    const fs::path path = folder / input.name();
    if (!error) fs::create_directories(path.parent_path(), error);
    if (!error) fs::create_hard_link(PathOf(user, input.file().digest()), path, error);
  }
  if (!error) return folder;
  return OnNode(absl::ErrnoToStatus(error.value(), "cannot lay out the job's inputs"));
}

// Only after the transaction that let go of them. A row without its file is harmless.
absl::Status Store::SweepFiles() {
  return Transact([&] {
    for (const Database::Row& row :
         database_.Query("SELECT user, digest FROM files f WHERE kept_until < ? AND NOT EXISTS"
                         "(SELECT 1 FROM uses u WHERE u.user = f.user AND u.digest = f.digest)",
                         {absl::ToUnixMillis(absl::Now())})) {
      const auto user = static_cast<uid_t>(row[0].number);
      const std::string& digest = row[1].text;
      if (arriving_.contains({user, digest})) continue;
      for (const char* ending : {"", kPartial}) unlink(PathOf(user, digest + ending).c_str());
      database_.Query("DELETE FROM files WHERE user = ? AND digest = ?", {user, digest});
    }
    return absl::OkStatus();
  });
}

// Deletes what a crash has left: the folders of runs, and outputs whose jobs were not recorded.
absl::Status Store::Tidy() try {
  fs::remove_all(folder_ / "work");
  for (const char* name : {"work", "files"}) fs::create_directory(folder_ / name);
  std::set<fs::path> known;
  HETD_RETURN_IF_ERROR(Transact([&] {
    for (const Database::Row& row : database_.Query("SELECT user, digest FROM files"))
      known.insert(PathOf(row[0].number, row[1].text));
    return absl::OkStatus();
  }));
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_ / "files")) {
    if (entry.is_regular_file() && !known.contains(fs::path(entry.path()).replace_extension()))
      fs::remove(entry.path());
  }
  return Sync(folder_);
} catch (const fs::filesystem_error& error) {
  return absl::UnavailableError(error.what());
}

}  // namespace hetd::store
