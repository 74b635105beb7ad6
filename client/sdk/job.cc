#include "hetd/job.h"

#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/sdk/buffer_state.h"
#include "client/sdk/connection.h"
#include "client/sdk/graph_encoder.h"
#include "client/sdk/run_state.h"
#include "proto/wire.h"

namespace hetd {
namespace {

using internal::Connection;
using internal::Reply;
using internal::RunState;

// A request for buffers, which need not be answered before the next is sent.
class BufferRequest {
 public:
  BufferRequest(std::shared_ptr<Connection> connection, BufferSpec spec, int count)
      : connection_(std::move(connection)), spec_(std::move(spec)) {
    const bool row_major = spec_.options.layout == Layout::kRowMajor;
    if (spec_.options.stride == 0) spec_.options.stride = row_major ? spec_.cols : spec_.rows;
    if (count == 1) pooled_ = internal::BufferState::FromPool(connection_, spec_);
    if (pooled_ != nullptr) return;
    v1::Request request;
    request.mutable_create_buffers()->set_count(count);
    v1::BufferSpec& wanted = *request.mutable_create_buffers()->mutable_spec();
    wanted.set_type(static_cast<v1::ElementType>(spec_.type));
    wanted.set_rows(spec_.rows);
    wanted.set_cols(spec_.cols);
    wanted.set_row_major(row_major);
    wanted.set_stride(spec_.options.stride);
    wanted.set_scratch(spec_.options.scratch);
    wanted.set_name(spec_.options.name);
    reply_ = connection_->Send(std::move(request));
  }

  // Every buffer gets its owner even after a failure, so that all are freed.
  absl::Status Await(absl::FunctionRef<void(std::shared_ptr<internal::BufferState>)> own) const {
    if (pooled_ != nullptr) {
      own(pooled_);
      return absl::OkStatus();
    }
    const absl::StatusOr<v1::Response>& answer =
        *connection_->Await(*reply_, absl::InfiniteFuture());
    // The daemon may have had the pool released.
    if (internal::BufferPool* const pool = connection_->pool()) pool->Sweep();
    HETD_RETURN_IF_ERROR(answer.status());
    absl::Status status;
    for (const v1::Placement& placement : answer->buffers().placements()) {
      auto state = std::make_shared<internal::BufferState>(connection_, spec_, placement);
      if (status.ok() && !spec_.options.scratch && !connection_->is_remote())
        status = state->Map().status();
      own(std::move(state));
    }
    return status;
  }

 private:
  std::shared_ptr<Connection> connection_;
  BufferSpec spec_;
  // One of the two is set.
  std::shared_ptr<internal::BufferState> pooled_;
  std::shared_ptr<Reply> reply_;
};

Signature FromWire(const v1::Signature& kernel) {
  Signature signature{kernel.name(), static_cast<int>(kernel.dimensions())};
  if (kernel.result() != v1::ELEMENT_TYPE_UNSPECIFIED) {
    signature.result = static_cast<ElementType>(kernel.result());
  }
  for (const v1::Signature::Parameter& parameter : kernel.parameters()) {
    signature.parameters.push_back({parameter.name(), static_cast<ElementType>(parameter.type())});
    if (parameter.access() != v1::ACCESS_UNSPECIFIED) {
      signature.parameters.back().access = static_cast<Access>(parameter.access());
    }
  }
  return signature;
}

}  // namespace

absl::StatusOr<Job> Job::Open(const ConnectOptions& options) {
  HETD_ASSIGN_OR_RETURN(std::shared_ptr<Connection> connection, Connection::Open(options));
  return Job(std::move(connection));
}

Job::Job(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

Job::~Job() {
  if (connection_ != nullptr) connection_->Close();
}

void Job::Close(const absl::Status& outcome) const { connection_->Close(outcome); }

const std::string& Job::id() const { return connection_->id(); }
const Inventory& Job::inventory() const { return connection_->inventory(); }
int Job::executor_pid() const { return connection_->executor_pid(); }

absl::StatusOr<Buffer> Job::CreateBuffer(const BufferSpec& spec) const {
  HETD_ASSIGN_OR_RETURN(std::vector<Buffer> buffers, CreateBuffers(spec, 1));
  return std::move(buffers.front());
}

absl::StatusOr<std::vector<Buffer>> Job::CreateBuffers(const BufferSpec& spec, int count) const {
  if (count < 0) return absl::InvalidArgumentError(absl::StrCat("cannot make ", count, " buffers"));
  std::vector<Buffer> buffers;
  if (count == 0) return buffers;
  HETD_RETURN_IF_ERROR(wire::CheckName(spec.options.name));
  buffers.reserve(count);
  const auto own = [&](auto state) { buffers.push_back(Buffer(std::move(state))); };
  HETD_RETURN_IF_ERROR(BufferRequest(connection_, spec, count).Await(own));
  return buffers;
}

absl::StatusOr<std::vector<Buffer>> Job::CreateBuffers(const std::vector<BufferSpec>& specs) const {
  for (const BufferSpec& spec : specs) HETD_RETURN_IF_ERROR(wire::CheckName(spec.options.name));
  std::vector<BufferRequest> requests;
  requests.reserve(specs.size());
  for (const BufferSpec& spec : specs) requests.emplace_back(connection_, spec, 1);
  std::vector<Buffer> buffers;
  const auto own = [&](auto state) { buffers.push_back(Buffer(std::move(state))); };
  absl::Status status;
  for (const BufferRequest& request : requests) status.Update(request.Await(own));
  HETD_RETURN_IF_ERROR(status);
  return buffers;
}

Run Job::Submit(const Graph& graph, const RunOptions& options) const {
  return Run(
      std::make_shared<RunState>(connection_, connection_->Submit(*graph.encoder_, options)));
}

Run Job::Submit(const Task& task, const RunOptions& options) const {
  return Run(std::make_shared<RunState>(connection_, connection_->Submit(task, options)));
}

Run Job::Submit(const Loop& loop, const RunOptions& options) const {
  return Run(std::make_shared<RunState>(connection_, connection_->Submit(loop, options)));
}

absl::StatusOr<std::string> Job::ExportModel() const {
  v1::Request request;
  request.mutable_get_model();
  HETD_ASSIGN_OR_RETURN(const v1::Response response, connection_->Call(std::move(request)));
  return response.model().SerializeAsString();
}

absl::StatusOr<std::vector<Signature>> Job::Compile(const Source& source,
                                                    absl::Duration timeout) const {
  HETD_ASSIGN_OR_RETURN(const std::shared_ptr<Reply> reply, connection_->Load(*source.module_));
  const auto* answer = connection_->Await(*reply, absl::Now() + timeout);
  if (answer == nullptr) return absl::DeadlineExceededError("the source has not compiled yet");
  HETD_RETURN_IF_ERROR(answer->status());
  std::vector<Signature> kernels;
  for (const v1::Signature& kernel : (*answer)->module().kernels()) {
    kernels.push_back(FromWire(kernel));
  }
  return kernels;
}

}  // namespace hetd
