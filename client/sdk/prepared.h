// What the SDK's classes need in order to have the executor prepare an object from plain arrays.
#pragma once

#include <string>
#include <utility>

#include "client/sdk/buffer_state.h"
#include "client/sdk/connection.h"
#include "hetd/job.h"
#include "hetd/sparse.h"

namespace hetd::internal {

// An empty handle. The object that an algorithm gives it is freed with it.
inline BufferSpec HandleSpec(std::string name) {
  return {ElementType::kI64, 1, 1, {.scratch = true, .name = std::move(name)}};
}

// Sets the report's `preconditioning` from the results of a run that has solved a system.
void ReadPreconditioning(const RunReport& run, IterationReport& report);

// The job that a buffer belongs to, for a method that is not given one. Unlike a Job, it does not
// end the job when it is destroyed.
class BorrowedJob {
 public:
  explicit BorrowedJob(const Buffer& buffer) : job_(BufferState::Of(buffer).connection) {}
  BorrowedJob(const BorrowedJob&) = delete;
  BorrowedJob& operator=(const BorrowedJob&) = delete;
  ~BorrowedJob() { job_.connection_ = nullptr; }

  const Job& operator*() const { return job_; }
  const Job* operator->() const { return &job_; }

  // Asks the daemon.
  bool IsAlive() const {
    v1::Request request;
    request.mutable_keep_alive();
    return job_.connection_->Call(std::move(request)).ok();
  }

 private:
  Job job_;
};

}  // namespace hetd::internal
