#include "server/daemon/accounts/connections.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/clock.h"
#include "base/status_macros.h"
#include "server/daemon/system/log.h"

namespace hetd::daemon {
namespace {

// In a pool: how long a connection may stay, and how long one that was refused is safe from the
// next.
constexpr double kLongestStay = 10;
constexpr double kShortestStay = 0.25;

}  // namespace

Connections::Connections(int64_t max_descriptors)
    : max_unauthenticated_(std::clamp<int64_t>(max_descriptors / 64, 4, 64)),
      max_refused_(std::clamp<int64_t>(max_descriptors / 256, 2, 16)),
      events_(epoll_create1(EPOLL_CLOEXEC)) {}

Connections::Entry* Connections::Add(int socket, const std::string& peer) {
  Descriptor twin(fcntl(socket, F_DUPFD_CLOEXEC, 0));
  epoll_event event{.events = EPOLLRDHUP, .data = {.fd = twin.get()}};
  if (epoll_ctl(events_.get(), EPOLL_CTL_ADD, twin.get(), &event) != 0) return nullptr;
  Entry& entry = entries_[twin.get()];
  entry.twin = std::move(twin);
  entry.peer = peer;
  return by_peer_[peer] = &entry;
}

Connections::Entry* Connections::Find(const std::string& peer) {
  const auto found = by_peer_.find(peer);
  return found == by_peer_.end() ? nullptr : found->second;
}

void Connections::Drop(Entry& entry) {
  shutdown(entry.twin.get(), SHUT_RDWR);
  epoll_ctl(events_.get(), EPOLL_CTL_DEL, entry.twin.get(), nullptr);
  if (entry.account != nullptr) --counts_[entry.account];
  if (entry.pool != nullptr) entry.pool->remove(&entry);
  // The number in a local peer's name may have passed to another connection.
  if (Find(entry.peer) == &entry) by_peer_.erase(entry.peer);
  entries_.erase(entry.twin.get());
}

void Connections::ReadHangUps() {
  std::array<epoll_event, 64> events{};
  const int count = epoll_wait(events_.get(), events.data(), events.size(), /*timeout=*/0);
  for (int i = 0; i < count; ++i) Drop(entries_.at(events.at(i).data.fd));
}

void Connections::Enlist(Entry& entry, Pool& pool) {
  entry.pool = &pool;
  entry.since = SteadySeconds();
  pool.push_back(&entry);
}

absl::Status Connections::Charge(Entry& entry, Account& account) {
  const int64_t most = account.quotas().connections;
  if (counts_[&account] >= most) return LimitReached("connections", most);
  HETD_ASSIGN_OR_RETURN(entry.descriptors, account.descriptors().Take(2));
  entry.account = &account;
  ++counts_[&account];
  return absl::OkStatus();
}

bool Connections::AdmitLocal(int socket, const std::string& peer, Account& account) {
  const std::lock_guard lock(mutex_);
  ReadHangUps();
  Entry* const entry = Add(socket, peer);
  if (entry == nullptr) return false;
  entry->refusal = Charge(*entry, account);
  if (entry->refusal.ok()) return true;
  Pool& pool = refused_[&account];
  if (pool.empty()) {
    Log(Severity::kWarning, "refusing connections",
        {{"user", account.name()}, {"reason", entry->refusal.message()}});
  }
  Enlist(*entry, pool);
  if (pool.size() <= max_refused_) return true;
  const bool takes_place = entry->since > pool.front()->since + kShortestStay;
  Drop(takes_place ? *pool.front() : *entry);
  return takes_place;
}

bool Connections::AdmitStaged(int socket, const std::string& peer, StoredJobRef job) {
  const std::lock_guard lock(mutex_);
  Entry* const entry = Add(socket, peer);
  if (entry == nullptr) {
    job.account->NoteRefusal(absl::ResourceExhaustedError("the daemon is out of descriptors"));
    return false;
  }
  entry->stored_job = std::move(job);
  return true;
}

bool Connections::AdmitUnauthenticated(int socket, const std::string& peer, const std::string& host,
                                       int pool) {
  const std::lock_guard lock(mutex_);
  ReadHangUps();
  Pool& strangers = unauthenticated_[pool];
  if (strangers.size() >= max_unauthenticated_) {
    // The one to go is the oldest of those that came with nothing to say, or else of the host that
    // has the most.
    absl::flat_hash_map<absl::string_view, int> by_host;
    for (const Entry* any : strangers) ++by_host[any->host];
    Drop(**std::ranges::max_element(strangers, {}, [&](const Entry* any) {
      return std::pair(!any->has_spoken, by_host[any->host]);
    }));
  }
  Entry* const entry = Add(socket, peer);
  if (entry == nullptr) return false;
  int waiting = 0;
  entry->has_spoken = ioctl(socket, FIONREAD, &waiting) == 0 && waiting > 0;
  entry->host = host;
  Enlist(*entry, strangers);
  return true;
}

void Connections::Identify(const std::string& peer, Account& account) {
  const std::lock_guard lock(mutex_);
  Entry* const entry = Find(peer);
  if (entry == nullptr || entry->pool == nullptr) return;
  // One that is refused stays among the strangers.
  entry->refusal = Charge(*entry, account);
  if (entry->refusal.ok()) std::exchange(entry->pool, nullptr)->remove(entry);
}

absl::Status Connections::Check(const std::string& peer) {
  const std::lock_guard lock(mutex_);
  const Entry* const entry = Find(peer);
  return entry == nullptr ? absl::OkStatus() : entry->refusal;
}

std::optional<StoredJobRef> Connections::TakeStoredJob(const std::string& peer) {
  const std::lock_guard lock(mutex_);
  Entry* const entry = Find(peer);
  return entry == nullptr ? std::nullopt : std::exchange(entry->stored_job, std::nullopt);
}

double Connections::Sweep() {
  const std::lock_guard lock(mutex_);
  ReadHangUps();
  const double now = SteadySeconds();
  double next = std::numeric_limits<double>::infinity();
  const auto expire = [&](Pool& pool) {
    while (!pool.empty() && pool.front()->since + kLongestStay <= now) Drop(*pool.front());
    if (!pool.empty()) next = std::min(next, pool.front()->since + kLongestStay);
  };
  for (auto& [number, pool] : unauthenticated_) expire(pool);
  for (auto& [account, pool] : refused_) expire(pool);
  std::erase_if(refused_, [](const auto& entry) { return entry.second.empty(); });
  return next;
}

int64_t Connections::size() {
  const std::lock_guard lock(mutex_);
  return std::ssize(entries_);
}

}  // namespace hetd::daemon
