// A client's tenancy on a node: its buffers, its runs and its executor.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/buffer.h"
#include "hetd/graph.h"
#include "hetd/names.h"
#include "hetd/node.h"
#include "hetd/run.h"
#include "hetd/task.h"

namespace hetd {
namespace internal {
class BorrowedJob;
class Connection;
}  // namespace internal

// Thread-safe. The job ends, with whatever it is running, when this object is destroyed or the
// process dies. In a forked child, every call fails with FailedPrecondition.
//
// Error codes: InvalidArgument, NotFound and OutOfRange for a request that can never work;
// FailedPrecondition for a computation that cannot go on, or a conflict with an open view; Aborted
// when the executor died; Unavailable and ResourceExhausted when trying later may help.
class Job {
 public:
  static absl::StatusOr<Job> Open(const ConnectOptions& options = {});

  Job(Job&& other) noexcept = default;
  Job& operator=(Job other) noexcept {
    std::swap(connection_, other.connection_);
    return *this;
  }
  ~Job();

  // Ends the job now, and says how its work went, for lists of jobs and the node's metrics. A job
  // that is only destroyed counts as failed if the last of its runs that ended did.
  void Close(const absl::Status& outcome) const;

  const std::string& id() const;
  const Inventory& inventory() const;
  // For profilers and debuggers.
  int executor_pid() const;

  absl::StatusOr<Buffer> CreateBuffer(const BufferSpec& spec) const;
  // Many alike, in one request: all or none.
  absl::StatusOr<std::vector<Buffer>> CreateBuffers(const BufferSpec& spec, int count) const;
  // One of each, in one round trip: all or none.
  absl::StatusOr<std::vector<Buffer>> CreateBuffers(const std::vector<BufferSpec>& specs) const;

  template <typename T>
  absl::StatusOr<Buffer> CreateMatrix(int64_t rows, int64_t cols,
                                      const BufferOptions& options = {}) const {
    return CreateBuffer({ElementTypeOf<T>(), rows, cols, options});
  }
  // A matrix of one column.
  template <typename T>
  absl::StatusOr<Buffer> CreateVector(int64_t size, const BufferOptions& options = {}) const {
    return CreateMatrix<T>(size, 1, options);
  }

  // Keeps up to 16 buffers under a name, of up to 64 letters, digits and ".-_". It waits for the
  // runs that use them, and then they are gone from this job. After a refusal, as for an open view,
  // a failed tile or a name that is taken, they are as they were.
  absl::StatusOr<NameInfo> Publish(const std::string& name, const std::vector<Buffer>& buffers,
                                   const PublishOptions& options = {}) const;
  // What Publish would say now of all but the buffers, to ask before long work.
  absl::Status CheckPublish(const std::string& name, const PublishOptions& options = {}) const;
  // "NAME" for one's own, or "OWNER/NAME". The buffers are the published pages, and not a copy.
  absl::StatusOr<Named> OpenName(const std::string& name) const;

  // Returns without waiting, unless the job has 20,000 unfinished runs or 256 MiB of their graphs.
  // Runs and views take effect in the order of these calls. A graph that is refused runs not at
  // all, and Wait says why.
  Run Submit(const Graph& graph, const RunOptions& options = {}) const;
  Run Submit(const Task& task, const RunOptions& options = {}) const;
  Run Submit(const Loop& loop, const RunOptions& options = {}) const;

  // Compiles now what the first Submit otherwise would, and tells what the kernels take. An
  // accelerator compiles a kernel when it first runs it.
  absl::StatusOr<std::vector<Signature>> Compile(
      const Source& source, absl::Duration timeout = absl::InfiniteDuration()) const;

  // The devices' rates and all that the scheduler has learned of them for this user, as a
  // serialised hetd.v1.Model.
  absl::StatusOr<std::string> ExportModel() const;

 private:
  friend class internal::BorrowedJob;

  explicit Job(std::shared_ptr<internal::Connection> connection);

  std::shared_ptr<internal::Connection> connection_;
};

}  // namespace hetd
