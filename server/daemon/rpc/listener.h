// The daemon's two listening sockets, and its sole claim to their paths.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/descriptor.h"

namespace hetd::daemon {

// Anyone who can reach the sockets' folder may connect. The sockets are removed on destruction.
class Listener {
 public:
  // Replaces the sockets of a daemon that died. Fails if one is alive, or another file is there.
  static absl::StatusOr<std::unique_ptr<Listener>> Open(const std::string& path);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  // Both are non-blocking.
  int calls() const { return calls_.get(); }
  int descriptors() const { return descriptors_.get(); }

 private:
  explicit Listener(std::string path) : path_(std::move(path)) {}

  const std::string path_;
  Descriptor lock_;
  Descriptor descriptors_;
  Descriptor calls_;
};

}  // namespace hetd::daemon
