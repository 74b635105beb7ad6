#include "server/daemon/arbiter.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "proto/wire.h"
#include "server/daemon/shared_memory.h"

namespace hetd::daemon {

Arbiter::Arbiter(int cores) : cores_(std::min(cores, link::kMaxCores)) {}

absl::StatusOr<Arbiter::Admitted> Arbiter::Admit() {
  Admitted admitted;
  HETD_ASSIGN_OR_RETURN(admitted.lease_page,
                        CreateSharedMemory("hetd-lease", sizeof(link::LeasePage)));
  HETD_ASSIGN_OR_RETURN(Mapping lease,
                        Mapping::Shared(admitted.lease_page.get(), sizeof(link::LeasePage),
                                        Mapping::Protection::kReadWrite));
  // From here on the daemon's own mapping is the only one that can write.
  HETD_RETURN_IF_ERROR(SealForGood(admitted.lease_page, F_SEAL_FUTURE_WRITE));

  HETD_ASSIGN_OR_RETURN(admitted.demand_page,
                        CreateSharedMemory("hetd-demand", sizeof(link::DemandPage)));
  HETD_ASSIGN_OR_RETURN(Mapping demand,
                        Mapping::Shared(admitted.demand_page.get(), sizeof(link::DemandPage),
                                        Mapping::Protection::kReadOnly));
  HETD_RETURN_IF_ERROR(SealForGood(admitted.demand_page));

  admitted.seat.reset(new Seat(*this, std::move(lease), std::move(demand)));
  return admitted;
}

bool Arbiter::AnyBusy() {
  const std::lock_guard lock(mutex_);
  Rebalance();
  return !busy_.empty();
}

void Arbiter::Rebalance() {
  for (Seat* seat : busy_) seat->busy_ = seat->WantsWork();
  std::erase_if(busy_, [](const Seat* seat) { return !seat->busy_; });
  const int jobs = static_cast<int>(busy_.size());
  for (int job = 0; job < jobs; ++job) busy_[job]->Grant(scheduler::EvenShare(cores_, jobs, job));
}

Arbiter::Seat::Seat(Arbiter& arbiter, Mapping lease, Mapping demand)
    : arbiter_(arbiter), lease_(std::move(lease)), demand_(std::move(demand)) {
  reinterpret_cast<link::LeasePage*>(lease_.data())->accelerators.store(~uint64_t{0});
  Grant({0, arbiter.cores_});
}

bool Arbiter::Seat::WantsWork() const {
  const auto& demand = *reinterpret_cast<const link::DemandPage*>(demand_.data());
  return !left_ && demand.submissions_ended.load() < submissions_;
}

std::string Arbiter::Seat::Running() const {
  const auto& page = *reinterpret_cast<const link::DemandPage*>(demand_.data());
  const auto text = page.running;
  const std::string names(text.begin(), std::ranges::find(text, '\0'));
  if (names.empty()) return "";
  return (page.is_running != 0 ? " while running " : " after running ") + wire::Quoted(names);
}

void Arbiter::Seat::Grant(scheduler::CoreRange cores) {
  const scheduler::CoreRange before = std::exchange(granted_, cores);
  if (cores == before) return;
  auto& lease = *reinterpret_cast<link::LeasePage*>(lease_.data());
  for (int word = 0; word * 64 < arbiter_.cores_; ++word) {
    uint64_t bits = 0;
    for (int bit = 0; bit < 64; ++bit)
      bits |= uint64_t{cores.Contains({word * 64 + bit, 1})} << bit;
    lease.cores[word].store(bits);
  }
  if (!before.Contains(cores)) lease.AnnounceGrowth();
}

void Arbiter::Seat::NoteSubmission() {
  const std::lock_guard lock(arbiter_.mutex_);
  ++submissions_;
  if (std::exchange(busy_, true)) return;
  arbiter_.busy_.push_back(this);
  arbiter_.Rebalance();
}

void Arbiter::Seat::Review() {
  const std::lock_guard lock(arbiter_.mutex_);
  if (busy_ && !WantsWork()) arbiter_.Rebalance();
}

void Arbiter::Seat::Leave() {
  const std::lock_guard lock(arbiter_.mutex_);
  left_ = true;
  if (busy_) arbiter_.Rebalance();
}

}  // namespace hetd::daemon
