// The views that the client has open, or is waiting for.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "hetd/v1/hetd.pb.h"
#include "scheduler/runtime/runtime.h"
#include "server/executor/buffer_table.h"
#include "server/executor/outbox.h"
#include "server/messages/report.h"

namespace hetd::executor {

// For the thread whose turn it is to handle requests. A view is a run of one call, so it takes its
// place in program order and waits for just the tasks that it conflicts with.
class ViewTable {
 public:
  ViewTable(scheduler::Runtime& runtime, const BufferTable& buffers, Outbox& outbox,
            const messages::TraceFrame& frame)
      : runtime_(runtime), buffers_(buffers), outbox_(outbox), frame_(frame) {}

  // Unless it is refused, the request is answered when the view is granted or withdrawn.
  absl::Status Open(uint64_t sequence, const v1::OpenView& request);
  // Harmless for a view that was refused.
  void Close(uint64_t view);

  // Refuses an access that conflicts with a view, or that writes what is read-only.
  absl::Status CheckFree(const scheduler::Operand& operand) const;
  // Whether a view is sure not to conflict with any access within the footprint.
  bool Spares(const scheduler::Footprint& footprint) const;

 private:
  struct View {
    scheduler::Operand operand;
    std::shared_ptr<scheduler::Buffer> buffer;
    std::atomic<bool> answered = false;
    std::atomic<bool> closed = false;
  };

  scheduler::Runtime& runtime_;
  const BufferTable& buffers_;
  Outbox& outbox_;
  const messages::TraceFrame frame_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<View>> views_;
  absl::flat_hash_map<const scheduler::Buffer*, std::vector<const View*>> by_buffer_;
};

}  // namespace hetd::executor
