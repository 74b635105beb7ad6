#include "scheduler/operation/gang.h"

#include <algorithm>
#include <thread>

#include "absl/container/inlined_vector.h"
#include "base/status_macros.h"

namespace hetd::scheduler {
namespace {

// Spins, and after some hundred microseconds lets another thread have the core: it may be the
// awaited one.
class Spinner {
 public:
  void Pause() {
    constexpr int kSpinsBeforeYielding = 200'000;
    if (spins_ < kSpinsBeforeYielding) {
      ++spins_;
    } else {
      std::this_thread::yield();
    }
  }

 private:
  int spins_ = 0;
};

}  // namespace

absl::Status Gang::Run(Team& team, int size, absl::FunctionRef<absl::Status(Gang&)> lead) {
  Gang gang(team, std::clamp(size, 1, team.size()));
  if (gang.size() == 1) return lead(gang);
  absl::Status status;
  const absl::Status recruited = team.Recruit(gang.size(), [&](int64_t first, int64_t end) {
    for (int64_t member = first; member < end; ++member) {
      if (member > 0) {
        gang.Follow(gang.mailboxes_[member - 1]);
        continue;
      }
      status = lead(gang);
      gang.is_over_.store(true, std::memory_order_relaxed);
    }
  });
  status.Update(recruited);
  return status;
}

void Gang::Part::Run(const Team& team) {
  for (; first < end && team.MayContinue(); ++first) (*body)(first, first + 1);
}

void Gang::Mailbox::TryToRun(const Team& team) {
  State posted = State::kPosted;
  if (!state.compare_exchange_strong(posted, State::kTaken, std::memory_order_acquire)) return;
  part.Run(team);
  state.store(State::kEmpty, std::memory_order_release);
}

void Gang::Follow(Mailbox& mailbox) {
  mailbox.is_attended.store(true, std::memory_order_relaxed);
  for (Spinner spinner; !is_over_.load(std::memory_order_relaxed);) {
    if (!MayContinue()) {
      is_over_.store(true, std::memory_order_relaxed);
    } else if (mailbox.state.load(std::memory_order_relaxed) == State::kPosted) {
      mailbox.TryToRun(team_);
      spinner = {};
    } else {
      spinner.Pause();
    }
  }
  mailbox.is_attended.store(false, std::memory_order_relaxed);
}

absl::Status Gang::Share(int64_t chunks, Body body) {
  if (is_over_.load(std::memory_order_relaxed)) return Finish({&body, 0, chunks});
  absl::InlinedVector<Mailbox*, 64> posted;
  for (Mailbox& mailbox : mailboxes_) {
    if (std::ssize(posted) + 1 >= chunks) break;
    if (mailbox.is_attended.load(std::memory_order_relaxed)) posted.push_back(&mailbox);
  }
  const int64_t members = std::ssize(posted) + 1;
  for (int64_t member = 1; member < members; ++member) {
    Mailbox& mailbox = *posted[member - 1];
    mailbox.part = {&body, chunks * member / members, chunks * (member + 1) / members};
    mailbox.state.store(State::kPosted, std::memory_order_release);
  }
  Part own{&body, 0, chunks / members};
  own.Run(team_);

  // A follower that has not begun by now has left, or has lost its core to another process.
  for (Mailbox* mailbox : posted) {
    if (mailbox->state.load(std::memory_order_relaxed) == State::kPosted) mailbox->TryToRun(team_);
  }
  for (const Mailbox* mailbox : posted) {
    for (Spinner spinner; mailbox->state.load(std::memory_order_acquire) != State::kEmpty;) {
      spinner.Pause();
    }
  }
  for (const Mailbox* mailbox : posted) HETD_RETURN_IF_ERROR(Finish(mailbox->part));
  return Finish(own);
}

absl::Status Gang::Finish(const Part& part) {
  if (part.first == part.end) return absl::OkStatus();
  is_over_.store(true, std::memory_order_relaxed);
  return team_.Share(part.end - part.first, [&](int64_t first, int64_t end) {
    (*part.body)(part.first + first, part.first + end);
  });
}

// Its members are all taken.
absl::Status Gang::Recruit(int64_t chunks, Body body) {
  body(0, chunks);
  return absl::OkStatus();
}

int Gang::CountPresent() const {
  const auto is_attended = [](const Mailbox& mailbox) {
    return mailbox.is_attended.load(std::memory_order_relaxed);
  };
  return 1 + static_cast<int>(std::ranges::count_if(mailboxes_, is_attended));
}

}  // namespace hetd::scheduler
