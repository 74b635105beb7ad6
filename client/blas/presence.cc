#include "client/blas/presence.h"

#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <string>

#include "client/blas/loaded.h"
#include "client/blas/watcher.h"

namespace hetd::blas {
namespace {

constinit std::atomic<bool> is_announced = false;

// Never destroyed, since a program may compute while it exits.
const std::string& Watcher() {
  static const auto* const kName = [] {
    const char* const name = secure_getenv(kWatcherVariable);
    return new std::string(name != nullptr ? name : "");
  }();
  return *kName;
}

// Before the program can change its environment.
[[gnu::constructor]] void FindWatcher() { Watcher(); }

[[gnu::destructor]] void AnnounceExit() {
  if (is_announced || Watcher().empty()) return;
  // A program that happened to make no call had its BLAS within reach all the same.
  if (ImportsOurRoutines()) {
    AnnounceReached();
  } else if (Watcher().starts_with(std::to_string(getpid()) + "-")) {
    constexpr int kPatienceMilliseconds = 1000;
    const Descriptor connection = Tell(Watcher(), News::kExiting);
    pollfd closed{connection.get(), POLLIN};
    if (connection.valid()) poll(&closed, 1, kPatienceMilliseconds);
  }
}

}  // namespace

void AnnounceReached() {
  if (!is_announced.exchange(true) && !Watcher().empty()) Tell(Watcher(), News::kReached);
}

}  // namespace hetd::blas
