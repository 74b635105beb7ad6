#include "server/link/pages.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace hetd::link {

// std::atomic's own wait and notify work within one process only.

void LeasePage::AnnounceGrowth() {
  growth.fetch_add(1);
  Poke();
}

void LeasePage::Poke() {
  calls.fetch_add(1);
  syscall(SYS_futex, &calls, FUTEX_WAKE, 1);
}

void LeasePage::AwaitCall(uint32_t seen) const {
  syscall(SYS_futex, &calls, FUTEX_WAIT, seen, nullptr);
}

}  // namespace hetd::link
