// The store's files. Each user has a folder, in which a file is named by its digest once it is
// whole and on the disk. It counts against the quota from when its first byte is expected.
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"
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
// Even an empty file takes an inode and rows of the database.
constexpr int64_t kLeastCharge = 4096;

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
      {user, file.digest(), std::max(static_cast<int64_t>(file.bytes()), kLeastCharge),
       absl::ToUnixMillis(began_ + kUnusedLife)});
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

// Files that no job uses give way, but for those that this transaction has reserved.
absl::Status Store::CheckRoom(uid_t user) {
  const int64_t most = allowances_(user).bytes;
  if (BytesUsed(user) > most) DropUnused(user, absl::ToUnixMillis(began_ + kUnusedLife));
  const int64_t used = BytesUsed(user);
  if (used <= most) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the user's stored jobs would take ", ByteCount(used),
                   ", past the limit disk = ", ByteCount(most), "; `het remove` makes room"));
}

absl::StatusOr<int64_t> Store::BytesLeft(uid_t user) {
  int64_t used = 0;
  HETD_RETURN_IF_ERROR(Transact([&] {
    used = BytesUsed(user);
    for (const auto& unused :
         database_.Query("SELECT sum(bytes) FROM files WHERE user = ? AND kept_until > 0", {user}))
      used -= unused[0].number;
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

absl::Status Store::MakeShelf(uid_t user) const {
  return mkdir(PathOf(user, "").c_str(), S_IRWXU) == 0 ? Sync(folder_ / "files") : absl::OkStatus();
}

absl::Status Store::Shelve(uid_t user, const fs::path& from, const std::string& digest) {
  HETD_RETURN_IF_ERROR(MakeShelf(user));
  if (rename(from.c_str(), PathOf(user, digest).c_str()) == 0)
    return OnNode(Sync(PathOf(user, "")));
  return OnNode(absl::ErrnoToStatus(errno, "cannot keep a file"));
}

// The calls that bring one file share this. They only ever append, so a byte that has been verified
// stays, whatever a slower call still has to say.
struct Store::Arrival {
  absl::Status Append(uint64_t offset, absl::string_view bytes) {
    bytes.remove_prefix(std::min<uint64_t>(held - offset, bytes.size()));
    HETD_RETURN_IF_ERROR(WriteAt(partial.get(), held, bytes));
    held += bytes.size();
    return absl::OkStatus();
  }

  absl::Status Verify(const v1::FileName& file) const {
    HETD_ASSIGN_OR_RETURN(const Contents contents, ContentsOf(partial.get()));
    if (contents.digest != file.digest() || contents.bytes != file.bytes())
      return absl::DataLossError("the file does not match its digest");
    return fsync(partial.get()) == 0 ? absl::OkStatus()
                                     : absl::ErrnoToStatus(errno, "cannot write");
  }

  std::mutex mutex;  // Taken before the store's.
  Descriptor partial;
  uint64_t held = 0;
  std::optional<absl::Status> end;
};

absl::StatusOr<std::shared_ptr<Store::Arrival>> Store::Expect(uid_t user,
                                                              const v1::FileName& file) {
  std::shared_ptr<Arrival> arrival;
  const auto begin = [&]() -> absl::Status {
    if (!Lack(user, file)) return absl::OkStatus();
    Reserve(user, file);
    HETD_RETURN_IF_ERROR(CheckRoom(user));
    std::erase_if(arriving_, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<Arrival>& shared = arriving_[{user, file.digest()}];
    arrival = shared.lock();
    if (arrival != nullptr) return absl::OkStatus();
    HETD_RETURN_IF_ERROR(MakeShelf(user));
    Descriptor partial(open(PathOf(user, file.digest() + kPartial).c_str(),
                            O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!partial.valid()) return OnNode(absl::ErrnoToStatus(errno, "cannot make a file"));
    shared = arrival = std::make_shared<Arrival>();
    arrival->held = lseek(partial.get(), 0, SEEK_END);
    arrival->partial = std::move(partial);
    return absl::OkStatus();
  };
  HETD_RETURN_IF_ERROR(Transact(begin));
  return arrival;
}

absl::Status Store::Settle(uid_t user, const v1::FileName& file, const absl::Status& status) {
  const fs::path partial = PathOf(user, file.digest() + kPartial);
  const std::lock_guard lock(mutex_);
  arriving_.erase({user, file.digest()});
  if (status.ok()) return Shelve(user, partial, file.digest());
  unlink(partial.c_str());  // On a full disk this makes room for the database too.
  return OnNode(status);
}

absl::Status Store::PutFile(uid_t user, const v1::FileName& file, uint64_t offset,
                            absl::FunctionRef<std::optional<absl::string_view>()> next) {
  HETD_RETURN_IF_ERROR(Check(file));
  HETD_ASSIGN_OR_RETURN(const std::shared_ptr<Arrival> arrival, Expect(user, file));
  if (arrival == nullptr) return absl::OkStatus();
  while (const std::optional<absl::string_view> bytes = next()) {
    const std::lock_guard lock(arrival->mutex);
    if (arrival->end) return *arrival->end;
    if (offset > arrival->held)
      return absl::AbortedError(
          absl::StrCat("the node holds only ", arrival->held, " bytes of it"));
    if (offset + bytes->size() > file.bytes())
      return absl::InvalidArgumentError("the file is longer than was said");
    const absl::Status status = arrival->Append(offset, *bytes);
    offset += bytes->size();
    if (status.ok() && arrival->held < file.bytes()) continue;
    return arrival->end.emplace(Settle(user, file, status.ok() ? arrival->Verify(file) : status));
  }
  return absl::CancelledError("the file was cut short");
}

absl::StatusOr<Descriptor> Store::OpenFile(uid_t user, const v1::FileName& file) const {
  HETD_RETURN_IF_ERROR(Check(file));
  Descriptor opened(open(PathOf(user, file.digest()).c_str(), O_RDONLY | O_CLOEXEC));
  if (opened.valid()) return opened;
  return absl::ErrnoToStatus(errno, "cannot open the stored file " + file.digest());
}

absl::StatusOr<fs::path> Store::Stage(uid_t user, const v1::StoredJob& job) {
  fs::path folder = WorkFolderOf(job.id());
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
void Store::DropUnused(int64_t user, int64_t kept_before) {
  for (const Database::Row& row : database_.Query(
           "SELECT user, digest FROM files f WHERE ?1 IN (-1, user) AND kept_until < ?2 AND "
           "NOT EXISTS(SELECT 1 FROM uses u WHERE u.user = f.user AND u.digest = f.digest)",
           {user, kept_before})) {
    const auto owner = static_cast<uid_t>(row[0].number);
    const std::string& digest = row[1].text;
    const auto arrival = arriving_.find({owner, digest});
    if (arrival != arriving_.end() && !arrival->second.expired()) continue;
    for (const char* ending : {"", kPartial}) unlink(PathOf(owner, digest + ending).c_str());
    database_.Query("DELETE FROM files WHERE user = ? AND digest = ?", {owner, digest});
  }
}

absl::Status Store::SweepFiles() {
  return Transact([&] {
    DropUnused(-1, absl::ToUnixMillis(began_));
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
