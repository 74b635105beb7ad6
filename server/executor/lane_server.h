// Serves a job's lane. It decides which thread reads the next request, and how that is run.
//
// An idle worker is the lookout, and serves requests as they come. The standby thread serves them
// while there is none. It also keeps the time: it takes over from a lookout that stays away, and
// tells the daemon when the lane has fallen quiet. The thread that reads the daemon's socket serves
// those that must precede a message there.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "hetd/v1/hetd.pb.h"
#include "proto/lane/lane.h"
#include "scheduler/runtime/runtime.h"
#include "scheduler/workers/inbox.h"
#include "server/executor/buffer_pool.h"
#include "server/executor/lane_outbox.h"
#include "server/executor/lane_reader.h"
#include "server/executor/shortcut_runner.h"

namespace hetd::executor {

class LaneServer final : public scheduler::Inbox {
 public:
  // None of these is used before the first request, but for the lease and the outbox.
  struct Context {
    std::mutex& turn;  // Whoever holds it handles requests.
    scheduler::Runtime& runtime;
    RunTable& runs;
    KeptGraphs& kept;
    BufferTable& buffers;
    const LeaseHolder& lease_holder;
    ModelStore& models;
    Outbox& outbox;
    std::function<void(v1::Request&)> handle;  // With the turn.
  };

  // The page must outlive it.
  LaneServer(lane::Page& page, Context context);

  Advice Poll(int worker, double idle_seconds) override;
  void Leave(int worker) override;
  void GiveBackCore() override { answers_.RingClient(); }
  Bell* BellOf(int worker) override;

  // It takes a thread of its own.
  [[noreturn]] void StandBy();

  // These two are for the socket's reader, with the turn. CatchUp carries out all that the client
  // wrote before the request that has come by gRPC.
  void CatchUp(std::unique_lock<std::mutex>& turn);
  void NotePassed(uint64_t fence, std::unique_lock<std::mutex>& turn);

  // From any thread.
  void ReleasePool() { pool_.ReleaseAll(); }

  // From any thread, before a run of the lane is answered.
  void NoteEndOfRun();

 private:
  class Visit;
  // Who is reading, and so what may become of a request that has a shortcut.
  enum class Reader : uint8_t {
    kWorker,   // It takes the shortcut, or leaves the request for a moment.
    kStandby,  // It may leave the request to a worker.
    kUrgent,   // The request goes into the graph.
  };

  bool HasWork() const { return reader_.HasRequest() || answers_.CanFlush(); }
  bool MayLinger() const;
  bool MaySpin(double idle_seconds) const;
  int ClientsWorker() const;
  bool IsBesideClient(int cpu) const;
  void TakePost(int worker, int cpu);
  void LeavePost(int worker);
  void StepAside(int worker);
  void CallLookout();

  bool ServeAsWorker(int worker);
  void Drain(Reader reader, std::unique_lock<std::mutex>& turn);
  void Release();

  void BeginWork();
  void TakeOver();
  void FallQuiet();

  lane::Page& page_;
  const Context context_;
  LaneOutbox answers_;
  LaneReader reader_;
  BufferPool pool_;
  ShortcutRunner shortcuts_;

  // Set with the turn: whether the daemon counts the lane as busy, and how often it has been told.
  // Only a busy job has a lease of its own to spin on.
  std::atomic<bool> is_busy_ = false;
  uint32_t times_busy_ = 0;

  // With the turn: the graph for whose earlier runs a request was last left in the lane, and how
  // many of those there were when the standby last looked.
  std::weak_ptr<KeptGraph> left_for_;
  int runs_at_takeover_ = 0;

  std::atomic<double> last_unwatched_ = 0;  // When a request last found no lookout.
  lane::StandbyClock clock_{page_.lookout};
};

}  // namespace hetd::executor
