#include "server/link/pages.h"

namespace hetd::link {

void LeasePage::AnnounceGrowth() {
  growth.fetch_add(1);
  Poke();
}

void LeasePage::Poke() {
  calls.fetch_add(1);
  Futex::Wake(calls);
}

void LeasePage::AwaitCall(uint32_t seen) const { Futex::Wait(calls, seen); }

}  // namespace hetd::link
