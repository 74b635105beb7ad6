// A few cores that stay with one task, for work that forks and joins every few microseconds.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "scheduler/operation/team.h"

namespace hetd::scheduler {

// A worker that has helped with a loop goes back to its queue, and misses the next loop. A gang's
// followers spin between loops instead. Each has a mailbox of its own, so a fork takes no lock and
// no contended cache line. Loops of one length are dealt alike, so a member's rows tend to stay in
// its cache. Followers may come late or never.
//
// The gang disbands when a member may not go on. The rest of its work goes through the team's own
// loops, which follow the lease and stop at a cancellation.
class Gang final : public Team {
 public:
  // Calls `lead` on this thread, with a gang of it and up to `size - 1` recruits from `team`. Only
  // that thread may share loops.
  static absl::Status Run(Team& team, int size, absl::FunctionRef<absl::Status(Gang&)> lead);

  absl::Status Share(int64_t chunks, Body body) override;
  absl::Status Recruit(int64_t chunks, Body body) override;
  bool MayContinue() const override { return team_.MayContinue(); }
  int size() const override { return static_cast<int>(mailboxes_.size()) + 1; }
  bool is_standing_by() const override { return true; }

  // The cores that are in it now, with the leader's.
  int CountPresent() const;

 private:
  enum class State : uint8_t { kEmpty, kPosted, kTaken };
  // Chunks of a loop.
  struct Part {
    // Advances `first`, until all are done or the team tells this thread to stop.
    void Run(const Team& team);

    const Body* body = nullptr;
    int64_t first = 0;
    int64_t end = 0;
  };
  struct alignas(64) Mailbox {
    // Runs what is posted, unless another thread has taken it.
    void TryToRun(const Team& team);

    std::atomic<bool> is_attended = false;
    std::atomic<State> state = State::kEmpty;
    Part part;  // The leader's while it is empty, and then the taker's.
  };

  Gang(Team& team, int size) : team_(team), mailboxes_(size - 1) {}
  void Follow(Mailbox& mailbox);
  // Disbands the gang if anything is left of `part`, and has the team do that.
  absl::Status Finish(const Part& part);

  Team& team_;
  std::vector<Mailbox> mailboxes_;
  alignas(64) std::atomic<bool> is_over_ = false;
};

}  // namespace hetd::scheduler
