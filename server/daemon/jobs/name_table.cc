#include "server/daemon/jobs/name_table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "proto/wire.h"
#include "server/daemon/system/log.h"
#include "server/limits/shortage.h"

namespace hetd::daemon {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr double kUsualLifetime = 60 * 60;
// Ten years, which keeps the clock from overflowing.
constexpr double kForEver = 10 * 365 * 24 * kUsualLifetime;
constexpr int kMaxReaders = 256;
constexpr size_t kMaxNoteBytes = 4096;

absl::Status CheckName(const std::string& name) {
  constexpr size_t kLongest = 64;
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  if (!name.empty() && name.size() <= kLongest && std::ranges::all_of(name, is_plain)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("a name has 1 to ", kLongest,
                   " letters, digits, dots, hyphens and underscores, unlike ", wire::Quoted(name)));
}

absl::StatusOr<double> LifetimeOf(const v1::Publish& request, const Quotas& quotas) {
  const double asked = request.lifetime_seconds();
  const auto most = static_cast<double>(quotas.name_seconds);
  if (!(asked >= 0)) return absl::InvalidArgumentError("the lifetime is negative, or not a number");
  if (most == 0 || (asked > most && quotas.name_seconds != Quotas::kNoLimit)) {
    return limits::TooMuchError(
        absl::StrCat("the lifetime is beyond the limit name_seconds = ", quotas.name_seconds));
  }
  return asked == 0 ? std::min(kUsualLifetime, most) : std::min(asked, kForEver);
}

absl::Status CheckSizes(const v1::Publish& request) {
  size_t note_bytes = 0;
  for (const auto& [key, text] : request.notes()) note_bytes += key.size() + text.size();
  if (note_bytes <= kMaxNoteBytes && request.readers_size() <= kMaxReaders) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat("a name has at most ", kMaxReaders, " readers and ",
                                            kMaxNoteBytes, " bytes of notes"));
}

// It may wait for a directory service, so no lock is held.
absl::StatusOr<NameTable::Key> KeyOf(uid_t user, const std::string& name) {
  const size_t slash = name.find('/');
  if (slash == std::string::npos) return NameTable::Key(user, name);
  HETD_ASSIGN_OR_RETURN(const uid_t owner, UserNamed(name.substr(0, slash)));
  return NameTable::Key(owner, name.substr(slash + 1));
}

}  // namespace

void NameTable::Unreserve::operator()(NameTable* table) const {
  const std::lock_guard lock(table->mutex_);
  table->entries_.erase(key);
}

absl::StatusOr<NameTable::Reservation> NameTable::Reserve(uid_t owner, const v1::Publish& request) {
  HETD_RETURN_IF_ERROR(CheckName(request.name()));
  HETD_RETURN_IF_ERROR(CheckSizes(request));
  const Account& account = accounts_.Of(owner);
  const Quotas quotas = account.quotas();
  HETD_ASSIGN_OR_RETURN(const double lifetime, LifetimeOf(request, quotas));
  Entry entry{.lifetime = std::chrono::ceil<Clock::duration>(Seconds(lifetime))};
  entry.name.set_owner(account.name());
  entry.name.set_name(request.name());
  entry.name.set_is_public(request.is_public());
  *entry.name.mutable_notes() = request.notes();
  for (const std::string& reader : request.readers()) {
    HETD_ASSIGN_OR_RETURN(const uid_t user, UserNamed(reader));
    if (entry.readers.insert(user).second) entry.name.add_readers(NameOf(user));
  }

  Key key(owner, request.name());
  const std::lock_guard lock(mutex_);
  if (entries_.contains(key)) {
    return absl::AlreadyExistsError(absl::StrCat(
        "you already keep something as ", wire::Quoted(request.name()), "; remove it first"));
  }
  if (std::ranges::count(entries_, owner, [](const auto& any) { return any.first.first; }) >=
      quotas.names) {
    return LimitReached("names", quotas.names);
  }
  entries_.emplace(key, std::move(entry));
  return Reservation(this, {std::move(key)});
}

v1::Name NameTable::Fill(Reservation reservation, FrozenBuffers buffers) {
  const std::lock_guard lock(mutex_);
  Entry& entry = reservation.release()->entries_.at(reservation.get_deleter().key);
  for (const auto& buffer : buffers) {
    *entry.name.add_buffers() = buffer->spec;
    entry.name.set_bytes(entry.name.bytes() + buffer->bytes);
  }
  entry.buffers = std::move(buffers);
  entry.expiry = Clock::now() + entry.lifetime;
  Log(Severity::kInfo, "name published",
      {{"user", entry.name.owner()}, {"name", entry.name.name()}, {"bytes", entry.name.bytes()}});
  on_change_();
  return Describe(entry, /*with_readers=*/true);
}

bool NameTable::MayRead(uid_t user, const Entries::value_type& entry) {
  return entry.first.first == user || entry.second.name.is_public() ||
         entry.second.readers.contains(user);
}

v1::Name NameTable::Describe(const Entry& entry, bool with_readers) {
  v1::Name name = entry.name;
  name.set_seconds_left(std::max(Seconds(entry.expiry - Clock::now()).count(), 0.0));
  if (!with_readers) name.clear_readers();
  return name;
}

// The answer is the same whether or not there is such a name that is closed to the user.
absl::StatusOr<NameTable::Entries::iterator> NameTable::Find(uid_t user, const Key& key,
                                                             bool sees_all,
                                                             const std::string& name) {
  const auto entry = entries_.find(key);
  if (entry != entries_.end() && !entry->second.buffers.empty() &&
      (sees_all || MayRead(user, *entry))) {
    return entry;
  }
  return absl::NotFoundError(absl::StrCat("nothing that you may read is kept as ",
                                          wire::Quoted(name), "; it may have expired"));
}

absl::StatusOr<NameTable::Opened> NameTable::Open(uid_t user, const std::string& name) {
  HETD_ASSIGN_OR_RETURN(const Key key, KeyOf(user, name));
  const std::lock_guard lock(mutex_);
  HETD_ASSIGN_OR_RETURN(const auto entry, Find(user, key, /*sees_all=*/false, name));
  return Opened{Describe(entry->second, key.first == user), entry->second.buffers};
}

absl::StatusOr<v1::Name> NameTable::Remove(uid_t user, const std::string& name) {
  HETD_ASSIGN_OR_RETURN(const Key key, KeyOf(user, name));
  const bool is_administrator = accounts_.IsAdministrator(user);
  Entries::node_type gone;  // Freed after the lock is released.
  const std::lock_guard lock(mutex_);
  HETD_ASSIGN_OR_RETURN(const auto entry, Find(user, key, is_administrator, name));
  if (key.first != user && !is_administrator) {
    return absl::PermissionDeniedError("only its owner or an administrator may remove a name");
  }
  gone = entries_.extract(entry);
  Log(Severity::kInfo, "name removed",
      {{"user", gone.mapped().name.owner()}, {"name", key.second}, {"by_uid", user}});
  on_change_();
  return Describe(gone.mapped(), /*with_readers=*/true);
}

v1::Names NameTable::List(uid_t user) {
  const bool is_administrator = accounts_.IsAdministrator(user);
  v1::Names names;
  const std::lock_guard lock(mutex_);
  for (const auto& entry : entries_) {
    if (entry.second.buffers.empty() || (!is_administrator && !MayRead(user, entry))) continue;
    *names.add_names() = Describe(entry.second, is_administrator || entry.first.first == user);
  }
  return names;
}

NameTable::Clock::time_point NameTable::Sweep() {
  Entries gone;
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  Clock::time_point next = Clock::time_point::max();
  for (auto position = entries_.begin(); position != entries_.end();) {
    const auto entry = position++;
    if (entry->second.expiry > now) {
      next = std::min(next, entry->second.expiry);
      continue;
    }
    Log(Severity::kInfo, "name expired",
        {{"user", entry->second.name.owner()}, {"name", entry->first.second}});
    gone.insert(entries_.extract(entry));
  }
  return next;
}

bool NameTable::empty() {
  const std::lock_guard lock(mutex_);
  return entries_.empty();
}

}  // namespace hetd::daemon
