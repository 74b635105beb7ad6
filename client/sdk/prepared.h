// What the SDK's classes need in order to have the executor prepare an object from plain arrays.
#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/status_macros.h"
#include "client/sdk/buffer_state.h"
#include "client/sdk/connection.h"
#include "hetd/job.h"

namespace hetd::internal {

// An empty handle. The object that an algorithm gives it is freed with it.
inline absl::StatusOr<Buffer> CreateHandle(const Job& job, std::string name) {
  return job.CreateVector<int64_t>(1, {.scratch = true, .name = std::move(name)});
}

// A column of `values`. Since no buffer is empty, it holds one zero if there are none.
template <typename T>
absl::StatusOr<Buffer> CreateCopy(const Job& job, const std::string& name,
                                  absl::Span<const T> values) {
  HETD_ASSIGN_OR_RETURN(Buffer buffer,
                        job.CreateVector<T>(std::max<int64_t>(values.size(), 1), {.name = name}));
  HETD_ASSIGN_OR_RETURN(const View<T> view, buffer.Overwrite<T>());
  std::ranges::copy(values, view.data());
  return buffer;
}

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
