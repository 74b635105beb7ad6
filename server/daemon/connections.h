// One user's connections, counted against their limit.
#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "server/daemon/accounts.h"

namespace hetd::daemon {

// Thread-safe.
class Connections {
 public:
  explicit Connections(Account& account) : account_(account) {}

  // Whether to serve it. A few beyond the limit are served, only to be told of that.
  bool Admit(int descriptor, const std::string& job_id = "");
  // The refusal for a call from gRPC's `peer`, if it is one of those.
  absl::Status Check(const std::string& peer);
  // The one that it was admitted with, once.
  std::string TakeJobId(const std::string& peer);

 private:
  struct Entry {
    int descriptor;
    ino_t inode;
    bool is_excess;
    std::string job_id;
  };

  Account& account_;
  std::mutex mutex_;
  std::map<std::string, Entry> by_peer_;
};

}  // namespace hetd::daemon
