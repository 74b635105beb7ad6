// A job's open views, as windows through which a client without shared memory reaches their
// bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "base/mapping.h"
#include "proto/chunks.h"
#include "server/daemon/jobs/job_memory.h"

namespace hetd::daemon {

// Thread-safe. A broken connection may still deliver chunks, long after its client has sent them
// again and gone on. So a window shuts before the executor hears that the view has closed.
class RemoteViews {
 public:
  explicit RemoteViews(JobMemory& memory) : memory_(memory) {}

  // As the requests go to the executor, and its answers come back.
  void NoteRequest(const v1::Request& request);
  void NoteAnswer(const v1::Response& response);
  void CloseAll();

  // The view stays open during `use`, which should be brief.
  absl::Status With(uint64_t view, bool writes, absl::FunctionRef<absl::Status(wire::Chunks&)> use);

 private:
  struct Window {
    v1::OpenView request;
    bool is_granted = false;  // Under the table's lock.

    std::mutex mutex;
    bool is_closed = false;
    Mapping segment;
    std::optional<wire::Chunks> chunks;  // From the first use on.
  };

  absl::Status Map(Window& window);
  void Close(uint64_t view);
  static void Shut(Window& window);

  JobMemory& memory_;
  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<Window>> open_;
};

}  // namespace hetd::daemon
