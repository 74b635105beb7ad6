// hetd.v1.Hetd.
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "hetd/v1/hetd.grpc.pb.h"
#include "proto/wire.h"
#include "server/daemon/rpc/authenticator.h"
#include "server/limits/pacer.h"

namespace hetd::daemon {
namespace {

using Stream = grpc::ServerReaderWriter<v1::Response, v1::Request>;

// The synchronous server has no wake-up for a cancelled call.
constexpr std::chrono::milliseconds kCancellationCheck(250);

// The answers that a handler has yet to see delivered.
class Outstanding : public Recipient {
 public:
  void Expect() {
    const std::lock_guard lock(mutex_);
    ++count_;
  }

  // Returns the job's end, or the call's, if that comes first.
  absl::Status Await(const grpc::ServerContext& context) {
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, kCancellationCheck,
                              [this] { return count_ <= 0 || !end_.ok(); })) {
      if (context.IsCancelled()) return absl::CancelledError();
    }
    return count_ <= 0 ? absl::OkStatus() : end_;
  }

  void JobEnded(const absl::Status& cause) override {
    const std::lock_guard lock(mutex_);
    end_ = cause;
    changed_.notify_all();
  }

 protected:
  void NoteDelivered() {
    const std::lock_guard lock(mutex_);
    if (--count_ == 0) changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t count_ = 0;
  absl::Status end_;
};

class CallRecipient final : public Outstanding {
 public:
  explicit CallRecipient(const grpc::ServerContext& context) : context_(context) {}

  bool HasGone() override { return context_.IsCancelled(); }
  void Deliver(const v1::Response& response) override {
    response_ = response;
    NoteDelivered();
  }
  // After Await has returned OK.
  v1::Response Take() { return std::move(response_); }

 private:
  const grpc::ServerContext& context_;  // Only for the handler's own thread.
  v1::Response response_;
};

// Writes on the thread that has the answer, which saves a wake-up on every request.
class StreamRecipient final : public Outstanding {
 public:
  StreamRecipient(grpc::ServerContext* context, Stream* stream)
      : context_(context), stream_(stream) {}

  void Deliver(const v1::Response& response) override {
    Write(response);
    NoteDelivered();
  }
  void Notify(const v1::Response& notice) override { Write(notice); }
  void JobEnded(const absl::Status& cause) override {
    Write(wire::Answer(0, cause));
    Outstanding::JobEnded(cause);
  }
  bool HasGone() override { return context_->IsCancelled(); }
  void AbortWrite() override {
    const std::lock_guard lock(context_mutex_);
    if (context_ != nullptr && is_writing_.load()) context_->TryCancel();
  }
  // The handler is about to return.
  void Detach() {
    const std::lock_guard after_writes(write_mutex_);
    const std::lock_guard lock(context_mutex_);
    context_ = nullptr;
    stream_ = nullptr;
  }

 private:
  void Write(const v1::Response& response) {
    const std::lock_guard lock(write_mutex_);
    is_writing_.store(true);
    if (stream_ != nullptr) stream_->Write(response);
    is_writing_.store(false);
  }

  std::mutex context_mutex_;
  grpc::ServerContext* context_;
  std::mutex write_mutex_;
  Stream* stream_;
  std::atomic<bool> is_writing_ = false;
};

class HetdService final : public Guarded<v1::Hetd::Service> {
 public:
  using Guarded::Guarded;

  grpc::Status ListDevices(grpc::ServerContext* context, const v1::ListDevicesRequest* request,
                           v1::Inventory* response) override {
    return Answering(*context, *response, [&](uid_t user) {
      return request->diagnose() ? node_.Diagnose(user) : node_.inventory();
    });
  }

  grpc::Status OpenJob(grpc::ServerContext* context, const v1::OpenJobRequest* request,
                       v1::OpenJobResponse* response) override {
    return Serve(*context, [&](uid_t user) -> absl::Status {
      HETD_ASSIGN_OR_RETURN(
          *response,
          node_.OpenJob(user, *request, node_.connections().TakeStoredJob(context->peer())));
      return absl::OkStatus();
    });
  }

  grpc::Status GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* request,
                         v1::NodeStatus* response) override {
    return Answering(
        *context, *response, [&](uid_t user) { return node_.GetStatus(user, *request); },
        Purpose::kControl);
  }

  grpc::Status CancelJob(grpc::ServerContext* context, const v1::CancelJobRequest* request,
                         v1::JobStatus* response) override {
    return Answering(
        *context, *response, [&](uid_t user) { return node_.CancelJob(user, request->job()); },
        Purpose::kControl);
  }

  grpc::Status SetDrained(grpc::ServerContext* context, const v1::SetDrainedRequest* request,
                          v1::NodeStatus* response) override {
    return Answering(*context, *response,
                     [&](uid_t user) { return node_.SetDrained(user, *request); });
  }

  grpc::Status ListNames(grpc::ServerContext* context, const v1::ListNamesRequest*,
                         v1::Names* response) override {
    return Answering(
        *context, *response, [&](uid_t user) { return node_.names().List(user); },
        Purpose::kControl);
  }

  grpc::Status RemoveName(grpc::ServerContext* context, const v1::RemoveNameRequest* request,
                          v1::Name* response) override {
    return Answering(
        *context, *response,
        [&](uid_t user) { return node_.names().Remove(user, request->name()); }, Purpose::kControl);
  }

  grpc::Status Call(grpc::ServerContext* context, const v1::Request* request,
                    v1::Response* response) override {
    return Serve(*context,
                 [&](uid_t user) { return ServeCall(user, *context, *request, *response); });
  }

  grpc::Status Stream(grpc::ServerContext* context, daemon::Stream* stream) override {
    const auto recipient = std::make_shared<StreamRecipient>(context, stream);
    grpc::Status status = Serve(
        *context, [&](uid_t user) { return ServeStream(user, *context, *stream, recipient); });
    recipient->Detach();
    return status;
  }

 private:
  absl::Status ServeCall(uid_t user, const grpc::ServerContext& context, const v1::Request& request,
                         v1::Response& response) {
    HETD_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, node_.Use(user, request.job()));
    const auto recipient = std::make_shared<CallRecipient>(context);
    limits::Pacer::Worker worker(job->pacer(), job->IsContended());
    recipient->Expect();
    HETD_RETURN_IF_ERROR(job->Handle(request, recipient));
    worker.Rest(job->IsContended());
    HETD_RETURN_IF_ERROR(recipient->Await(context));
    response = recipient->Take();
    return absl::OkStatus();
  }

  absl::Status ServeStream(uid_t user, const grpc::ServerContext& context, daemon::Stream& stream,
                           const std::shared_ptr<StreamRecipient>& recipient) {
    v1::Request request;
    if (!stream.Read(&request)) return absl::OkStatus();
    const std::string id = request.job();
    HETD_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, node_.Use(user, id));
    job->Subscribe(recipient);
    limits::Pacer::Worker worker(job->pacer(), job->IsContended());
    do {
      if (!request.job().empty() && request.job() != id) {
        return absl::InvalidArgumentError("a stream serves one job");
      }
      HETD_RETURN_IF_ERROR(authenticator_.Recheck(context));
      recipient->Expect();
      HETD_RETURN_IF_ERROR(job->Handle(std::exchange(request, {}), recipient));
      worker.Rest(job->IsContended());
    } while (stream.Read(&request));
    // A client that has only finished writing still gets its answers.
    return context.IsCancelled() ? absl::CancelledError() : recipient->Await(context);
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeHetdService(Node& node, Authenticator& authenticator) {
  return std::make_unique<HetdService>(node, authenticator);
}

}  // namespace hetd::daemon
