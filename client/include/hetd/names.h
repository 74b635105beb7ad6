// Buffers that outlive their job, under a name. See Job::Publish and Job::OpenName.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "hetd/buffer.h"
#include "hetd/node.h"

namespace hetd {

struct PublishOptions {
  // By default an hour, or the user's limit if that is less. A name also ends with its daemon.
  std::optional<absl::Duration> lifetime{};
  std::vector<std::string> readers{};  // Other users, by login name or uid.
  bool is_public = false;              // Every user may read it.
  // For whoever opens it: up to 4 KiB in all. Keys that start with "hetd." are the SDK's.
  std::map<std::string, std::string> notes{};
};

struct NameInfo {
  std::string owner;
  std::string name;
  std::vector<BufferSpec> buffers;
  int64_t bytes = 0;
  absl::Duration time_left;
  std::vector<std::string> readers;  // Told only to the owner and administrators.
  bool is_public = false;
  std::map<std::string, std::string> notes;
};

struct Named {
  NameInfo info;
  std::vector<Buffer> buffers;  // Read-only, in the order in which they were published.
};

// Those that the caller owns or may read, or all for an administrator.
absl::StatusOr<std::vector<NameInfo>> ListNames(const ConnectOptions& options = {});
// For its owner or an administrator. Jobs that have opened it keep their buffers.
absl::StatusOr<NameInfo> RemoveName(const std::string& name, const ConnectOptions& options = {});

}  // namespace hetd
