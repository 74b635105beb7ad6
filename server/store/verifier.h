// Checks stored files against their digests before they are used, so that damage on the disk cannot
// become a wrong result.
#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "server/store/layout.h"

namespace hetd::store {

// DataLoss if the contents do not match the name.
absl::Status VerifyFile(const Layout::File& file);

// Thread-safe. A file that many jobs share is read again only after some minutes, or once it has
// been written to.
class Verifier {
 public:
  explicit Verifier(Layout layout) : layout_(std::move(layout)) {}

  // A file that is damaged is moved aside, so that a good copy can take its place. One that is
  // missing is no error.
  absl::Status Verify(uid_t user, const std::string& digest);
  // For a file that has just been read.
  void Trust(uid_t user, const std::string& digest);

 private:
  const Layout layout_;
  std::mutex mutex_;
  std::map<std::string, double> trusted_;  // Until when, by the file's inode and time.
};

}  // namespace hetd::store
