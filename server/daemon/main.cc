// hetd: the daemon.
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <iostream>

#include "absl/synchronization/mutex.h"
#include "base/descriptor.h"
#include "server/daemon/config/config.h"
#include "server/daemon/server.h"
#include "server/daemon/system/process_one.h"

namespace {

// Forks. The parent exits 0 when a byte is written to the descriptor that the child gets back, and
// 1 if the child ends first.
hetd::Descriptor Detach() {
  std::array<int, 2> ends{};
  const pid_t child = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) {
    std::perror("hetd: cannot detach");
    std::_Exit(EXIT_FAILURE);
  }
  const hetd::Descriptor reader(ends[0]);
  if (child == 0) {
    setsid();
    return hetd::Descriptor(ends[1]);
  }
  close(ends[1]);
  char ready = 0;
  std::_Exit(read(reader.get(), &ready, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace

int main(int argc, char** argv) {
  // Otherwise each chunk of an upload lies in new pages. An idle daemon gives them all back.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  mallopt(M_ARENA_MAX, 1);  // malloc_trim leaves the top of every arena but the first.
  // Debian's Abseil tracks the order of gRPC's locks, in a graph that is slow and never shrinks.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const auto parsed = hetd::daemon::ParseConfig(argc, argv);
  if (const int* exit_status = std::get_if<int>(&parsed)) return *exit_status;
  const auto& config = std::get<hetd::daemon::Config>(parsed);
  // Executors inherit it.
  if (!config.cuda_home.empty()) setenv("CUDA_HOME", config.cuda_home.c_str(), /*replace=*/1);

  hetd::daemon::LeaveReaperIfProcessOne();
  hetd::Descriptor parent = config.detach ? Detach() : hetd::Descriptor();
  const absl::Status status = hetd::daemon::Serve(config, [&parent] {
    if (parent.valid() && write(parent.get(), "", 1) == 1) parent = {};
  });
  if (status.ok()) return EXIT_SUCCESS;
  std::cerr << "hetd: " << status.message() << '\n';
  return EXIT_FAILURE;
}
