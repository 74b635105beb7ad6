// Takes buffers out of a job and gives them a name.
//
// To the executor that is only a read view of each buffer, which brings it back from devices, tells
// of a failed tile and keeps writers away; and then a request to free it. A small buffer is copied
// out of its shared segment between the two. A large one is sealed where it lies, once released.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "server/daemon/jobs/job_memory.h"
#include "server/daemon/jobs/name_table.h"
#include "server/daemon/processes/executor_link.h"

namespace hetd::daemon {

// One thread calls Begin, and the one that reads from the executor calls the rest.
class Publisher {
 public:
  // All must outlive it.
  Publisher(NameTable& names, JobAccount& account, JobMemory& memory, ExecutorLink& executor,
            std::function<void(v1::Response)> answer)
      : names_(names),
        account_(account),
        memory_(memory),
        executor_(executor),
        answer_(std::move(answer)) {}

  // Unless it is refused, the request is answered later.
  absl::Status Begin(uint64_t sequence, const v1::Publish& request);

  // Whether the response was for this, and not for the client.
  bool Take(const v1::Response& response);
  // Before JobMemory is told.
  void NoteReleased(uint64_t buffer);
  // The job has ended.
  void Close();

 private:
  // Of the requests that the daemon makes up. A client's count up from 1 without a gap.
  static constexpr uint64_t kFirstSequence = uint64_t{1} << 63;

  struct Part {
    uint64_t buffer;
    uint64_t first_id;  // By which it is released.
    JobMemory::Site site;
    uint64_t view;
    bool is_answered = false;
    std::shared_ptr<const FrozenBuffer> frozen;
  };
  struct Publication {
    uint64_t sequence;
    NameTable::Reservation reservation;
    std::vector<Part> parts;
    absl::Status status;
    bool is_freed = false;
  };
  using Position = std::list<Publication>::iterator;

  // The part with that value in `field`, or null.
  std::pair<Position, Part*> Find(uint64_t Part::* field, uint64_t value);
  void LetGo(Publication& publication);
  absl::Status Freeze(Part& part);
  void FinishIfDone(Position publication);
  void Send(v1::Request request);

  NameTable& names_;
  JobAccount& account_;
  JobMemory& memory_;
  ExecutorLink& executor_;
  const std::function<void(v1::Response)> answer_;
  uint64_t next_sequence_ = kFirstSequence;

  std::mutex mutex_;  // For the list, and not its entries.
  std::list<Publication> publications_;
};

}  // namespace hetd::daemon
