#include "server/daemon/jobs/lane_memory.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <utility>

#include "base/mapping.h"
#include "base/status_macros.h"
#include "proto/lane/lane.h"
#include "server/daemon/system/shared_memory.h"

namespace hetd::daemon {

absl::StatusOr<Descriptor> LaneMemory::Create() {
  HETD_ASSIGN_OR_RETURN(Descriptor memory, CreateSharedMemory("hetd-lane", sizeof(lane::Page)));
  HETD_RETURN_IF_ERROR(SealForGood(memory));
  return memory;
}

absl::StatusOr<Descriptor> LaneMemory::Duplicate() {
  const std::lock_guard lock(mutex_);
  if (!memory_.valid()) return absl::NotFoundError("this job has no lane");
  Descriptor copy(fcntl(memory_.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy.valid()) return absl::ErrnoToStatus(errno, "the daemon cannot pass a lane");
  return copy;
}

// Only the kernel touches the page. The client may have punched a hole there, which would be a
// signal here if memory is short. A client that misses this soon learns the same from its stream.
void LaneMemory::Close(Account& user) {
  const std::lock_guard lock(mutex_);
  if (!memory_.valid()) return;
  static_assert(offsetof(lane::Page, has_ended) == 0 && offsetof(lane::Page, client) == 4);
  constexpr std::array<uint32_t, 2> kNews = {1, Bell::kAwake};
  if (pwrite(memory_.get(), kNews.data(), sizeof(kNews), 0) > 0) {
    const auto page = Mapping::Shared(memory_.get(), sizeof(kNews), Mapping::Protection::kReadOnly);
    if (page.ok()) Futex::Wake(reinterpret_cast<const Futex::Word*>(page->data())[1]);
  }
  user.resources().retained.Follow(std::move(memory_), user.memory());
}

}  // namespace hetd::daemon
