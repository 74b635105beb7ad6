// The connections that gRPC and the metrics serve, counted against their users' limits. Those that
// belong to nobody yet, or that are past a limit, are few and short-lived.
#pragma once

#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "server/daemon/accounts/job_account.h"

namespace hetd::daemon {

// Thread-safe, and every call takes constant time. A connection is named as gRPC names its peer.
//
// gRPC does not say when it closes a connection, so each has a second descriptor here, on which the
// hang-up shows and through which it can be cut.
class Connections {
 public:
  // The sizes of the small pools follow the daemon's limit on open files.
  explicit Connections(int64_t max_descriptors);

  // Call Sweep when this is readable, and at the time that it has returned.
  int events() const { return events_.get(); }
  double Sweep();

  // Each returns whether the connection is to be served.
  bool AdmitLocal(int socket, const std::string& peer, Account& account);
  bool AdmitStaged(int socket, const std::string& peer, StoredJobRef job);
  // One from the network. `pool` keeps the ports from crowding each other out.
  bool AdmitUnauthenticated(int socket, const std::string& peer, const std::string& host, int pool);
  // A stranger has shown a credential, and is that user's from now on.
  void Identify(const std::string& peer, Account& account);

  // The refusal for a connection that is past a limit. It is served only so that its user can learn
  // of that, and can end some jobs.
  absl::Status Check(const std::string& peer);
  // Once, for the connection of a stored job's command.
  std::optional<StoredJobRef> TakeStoredJob(const std::string& peer);

  int64_t size();

 private:
  struct Entry;
  using Pool = std::list<Entry*>;  // The oldest first.
  struct Entry {
    Descriptor twin;
    std::string peer, host;
    Account* account = nullptr;  // Set if it counts against `connections`.
    Budget::Charge descriptors;
    absl::Status refusal;
    std::optional<StoredJobRef> stored_job;
    // While it is in a pool.
    Pool* pool = nullptr;
    double since = 0;
    bool has_spoken = false;
  };

  // All with the lock held.
  Entry* Add(int socket, const std::string& peer);
  Entry* Find(const std::string& peer);
  absl::Status Charge(Entry& entry, Account& account);
  static void Enlist(Entry& entry, Pool& pool);
  void Drop(Entry& entry);
  void ReadHangUps();

  const size_t max_unauthenticated_, max_refused_;
  const Descriptor events_;
  std::mutex mutex_;
  std::map<int, Entry> entries_;  // By twin.
  absl::flat_hash_map<std::string, Entry*> by_peer_;
  absl::flat_hash_map<const Account*, int64_t> counts_;
  std::map<int, Pool> unauthenticated_;
  std::map<const Account*, Pool> refused_;
};

}  // namespace hetd::daemon
