// Names that nobody can guess.
#pragma once

#include <sys/random.h>

#include <cerrno>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"

namespace hetd {

// 128 random bits, in hexadecimal digits.
inline absl::StatusOr<std::string> UnguessableId() {
  std::string bytes(16, '\0');
  if (getrandom(bytes.data(), bytes.size(), 0) < 0) return absl::ErrnoToStatus(errno, "getrandom");
  return absl::BytesToHexString(bytes);
}

}  // namespace hetd
