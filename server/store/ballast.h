// A file that holds nothing but room, which is given up so that the database can still record a
// cancellation or a removal on a full disk.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "server/store/layout.h"

namespace hetd::store {

class Ballast {
 public:
  explicit Ballast(Layout layout) : layout_(std::move(layout)) {}

  // Brings it to its full size, which follows the database's, or else fails with DiskFullError.
  absl::Status Fill();
  // Frees a part, since whatever has filled the disk may take that too. False if none is left.
  bool Shed();
  // Its full size.
  int64_t bytes() const;

 private:
  Layout layout_;
  int64_t filled_ = 0;  // As of the last Fill that succeeded, or 0 since Shed.
};

}  // namespace hetd::store
