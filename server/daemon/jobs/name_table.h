// The buffers that jobs have published, by owner and name. docs/names.md has the rules.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "hetd/v1/hetd.pb.h"
#include "server/daemon/accounts/accounts.h"

namespace hetd::daemon {

// A buffer that nobody can change.
struct FrozenBuffer {
  v1::BufferSpec spec;
  uint64_t bytes = 0;
  Descriptor memory;
  Budget::Charge charge, descriptor;  // Its owner's, for as long as a name or a job holds it.
};
using FrozenBuffers = std::vector<std::shared_ptr<const FrozenBuffer>>;

// Thread-safe.
class NameTable {
 public:
  using Clock = std::chrono::steady_clock;
  using Key = std::pair<uid_t, std::string>;

  struct Unreserve {
    Key key;
    void operator()(NameTable* table) const;
  };
  // Keeps a name from others while its buffers are on their way.
  using Reservation = std::unique_ptr<NameTable, Unreserve>;

  struct Opened {
    v1::Name name;
    FrozenBuffers buffers;
  };

  // `accounts` must outlive it. `on_change` is called when Sweep may be due at another time.
  NameTable(Accounts& accounts, std::function<void()> on_change)
      : accounts_(accounts), on_change_(std::move(on_change)) {}

  // Checks all of the request but its buffers.
  absl::StatusOr<Reservation> Reserve(uid_t owner, const v1::Publish& request);
  v1::Name Fill(Reservation reservation, FrozenBuffers buffers);

  // These answer as hetd.v1's calls do.
  absl::StatusOr<Opened> Open(uid_t user, const std::string& name);
  absl::StatusOr<v1::Name> Remove(uid_t user, const std::string& name);
  v1::Names List(uid_t user);

  // Drops the names that have expired, and says when the next does.
  Clock::time_point Sweep();
  bool empty();

 private:
  struct Entry {
    v1::Name name;
    std::set<uid_t> readers;
    Clock::duration lifetime;
    Clock::time_point expiry = Clock::time_point::max();
    FrozenBuffers buffers;  // None while it is only reserved.
  };
  using Entries = std::map<Key, Entry>;

  // With the lock held.
  absl::StatusOr<Entries::iterator> Find(uid_t user, const Key& key, bool sees_all,
                                         const std::string& name);
  static bool MayRead(uid_t user, const Entries::value_type& entry);
  static v1::Name Describe(const Entry& entry, bool with_readers);

  Accounts& accounts_;
  const std::function<void()> on_change_;
  std::mutex mutex_;
  Entries entries_;
};

}  // namespace hetd::daemon
