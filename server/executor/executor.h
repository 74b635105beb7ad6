// One job's side of its client's requests.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "base/clock.h"
#include "hetd/internal/executor.pb.h"
#include "scheduler/runtime/runtime.h"
#include "server/executor/buffer_table.h"
#include "server/executor/kept_graphs.h"
#include "server/executor/lane_server.h"
#include "server/executor/lease_holder.h"
#include "server/executor/model_store.h"
#include "server/executor/module_table.h"
#include "server/executor/outbox.h"
#include "server/executor/run_table.h"
#include "server/executor/user_code_tracker.h"
#include "server/executor/view_table.h"
#include "server/executor/watchdog.h"
#include "server/link/channel.h"
#include "server/link/pages.h"

namespace hetd::executor {

// It lasts as long as its process, which the daemon ends: a running kernel cannot be waited for.
class Executor {
 public:
  // `devices` are the inventory's, in order. `lane` is null if the job has none.
  Executor(std::vector<scheduler::Device*> devices, v1::Inventory inventory, int socket,
           const link::LeasePage& lease, link::DemandPage& demand, lane::Page* lane,
           const std::string& cache_directory);
  ~Executor() = delete;

  // Returns when the daemon hangs up, or with the reason that the job cannot go on.
  absl::Status Serve(link::MessageReader& reader);

  // See LaneServer::StandBy. Only for a job that has a lane.
  [[noreturn]] void StandBy() { lane_->StandBy(); }
  // See LeaseHolder::Follow.
  [[noreturn]] void FollowLease() {
    lease_holder_.Follow(runtime_, [this] { CloseDevices(); });
  }

 private:
  class CachedTunings final : public scheduler::TuningStore {
   public:
    explicit CachedTunings(jit::DiskCache cache) : cache_(std::move(cache)) {}
    std::optional<std::string> Find(const std::string& key) const override {
      return cache_.Find({key});
    }
    void Put(const std::string& key, const std::string& text) const override {
      cache_.Put({key}, text);
    }

   private:
    const jit::DiskCache cache_;
  };

  absl::Status Handle(internal::ToExecutor& message, link::MessageReader& reader);
  void Handle(v1::Request& request);
  absl::Status Load(uint64_t sequence, const v1::Load& request);
  void CloseDevices();
  std::unique_ptr<LaneServer> ServerOf(lane::Page* page);

  const v1::Inventory inventory_;
  const double began_ = SteadySeconds();
  const jit::DiskCache cache_;
  LeaseHolder lease_holder_;
  Outbox outbox_;
  UserCodeTracker user_code_;
  ModuleTable modules_;
  const CachedTunings tunings_;
  ModelStore models_;
  std::mutex turn_;  // Held to handle a request or a message, and to close the devices.
  const std::unique_ptr<LaneServer> lane_;  // The runtime's workers poll it.
  scheduler::Runtime runtime_;
  Watchdog watchdog_;
  BufferTable buffers_;
  ViewTable views_;
  KeptGraphs kept_;
  RunTable runs_;

  bool has_library_ = false;
};

}  // namespace hetd::executor
