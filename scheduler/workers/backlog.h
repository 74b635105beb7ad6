// The tasks that one device has been assigned, and how long they will keep it.
#pragma once

#include <compare>
#include <cstdint>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "scheduler/graph/task.h"
#include "scheduler/placement/policy.h"

namespace hetd::scheduler {

class Backlog {
 public:
  // The greater goes first: by priority, then the earlier run, the longer path, the earlier task.
  struct Urgency {
    friend auto operator<=>(const Urgency&, const Urgency&) = default;

    int64_t priority;
    int64_t earlier_run;
    float path;
    int64_t earlier_task;
  };
  static Urgency UrgencyOf(const Task& task);

  struct Entry {
    Task* task;
    Urgency urgency;
    double load;               // See CostModel::Load.
    double transfer;           // The copies that are still to be started for it.
    bool is_stalled = false;   // It is running, and waits for its tiles.
    bool was_refused = false;  // Fetching its tiles ahead found no room.
  };

  void Add(const Entry& entry);
  Entry Remove(size_t place);
  // Moves a queued task to those that are running, and back out of those.
  Task* Start(size_t place, bool is_stalled, double now);
  Entry End(const Task& task, double now);

  // Between Start and this, a worker has a task in hand: it has neither queued it nor let it go.
  void MarkIssued() { --in_hand_; }
  bool has_task_in_hand() const { return in_hand_ > 0; }

  void MarkLaunched(const Task& task);
  // The load of the running tasks that have their tiles.
  double Launched() const;

  // Fills in the offer's queue, for a task that shares the device among `lanes` of its kind.
  void Describe(const Urgency& urgency, int lanes, double now, Offer& offer) const;
  // Whether a task here is about to bring this very tile.
  bool WillHave(const Tile& tile) const { return reads_.contains(KeyOf(tile)); }

  // The least urgent first.
  const std::vector<Entry>& queued() const { return queued_; }
  const std::vector<Entry>& running() const { return running_; }
  // Of its running tasks and its next.
  float LongestPath() const;
  // Until it has no more to do.
  double Seconds(double now) const { return Remaining(now) + load_; }

  // Lets `change` alter every queued entry.
  void Revise(absl::FunctionRef<void(Entry&)> change);
  // Notes that the copies for the most urgent have been started.
  void MarkNextFetched();
  // If it is still queued here.
  void MarkRefused(const Task& task);

 private:
  using Key = std::tuple<const Buffer*, int64_t, int64_t, int64_t, int64_t>;
  static Key KeyOf(const Tile& tile) {
    return {tile.buffer, tile.rect.row, tile.rect.col, tile.rect.rows, tile.rect.cols};
  }

  Entry Unqueue(size_t place);
  void ForgetReads(const Task& task);
  double Remaining(double now) const;

  std::vector<Entry> queued_;
  double load_ = 0;  // These two are sums over `queued_`.
  double transfer_ = 0;
  std::vector<Entry> running_;
  int64_t in_hand_ = 0;
  double progress_ = 0;  // When a task last ended, or one began on the idle device.
  absl::flat_hash_map<Key, int> reads_;
};

}  // namespace hetd::scheduler
