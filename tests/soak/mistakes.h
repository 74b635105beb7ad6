// The mistakes by which one user could harm the others, each of a bounded size.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace hetd::soak {

struct Mistake {
  // A task in mistaken_tasks.cc, or one of the client's own: see mistakes.cc.
  std::string name;
  int64_t amount = 0;  // Mebibytes, or a number of things.
  absl::Duration hold;
  int port = 0;  // On loopback, for `knock`.
};

// A client's own mistake prints "held N" once it has taken all that it can. The result is that of
// its job.
absl::Status Make(const Mistake& mistake, const std::string& address, uid_t user);

}  // namespace hetd::soak
