#include "server/daemon/service.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "base/clock.h"
#include "base/status_macros.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/server_posix.h"
#include "hetd/v1/hetd.grpc.pb.h"
#include "proto/wire.h"
#include "server/daemon/connections.h"

namespace hetd::daemon {
namespace {

using Stream = grpc::ServerReaderWriter<v1::Response, v1::Request>;

// The synchronous server has no wake-up for a cancelled call.
constexpr std::chrono::milliseconds kCancellationCheck(250);

constexpr int kMostCalls = 4096;

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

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
  void Deliver(const v1::Response& response) override {
    response_ = response;
    NoteDelivered();
  }
  // After Await has returned OK.
  v1::Response Take() { return std::move(response_); }

 private:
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

class Service final : public v1::Hetd::Service {
 public:
  Service(Node& node, uid_t user, Connections& connections)
      : node_(node), user_(user), account_(node.accounts().Of(user)), connections_(connections) {}

  grpc::Status ListDevices(grpc::ServerContext* context, const v1::ListDevicesRequest* request,
                           v1::Inventory* response) override {
    return Serve(*context, *response,
                 [&] { return request->diagnose() ? node_.Diagnose(user_) : node_.inventory(); });
  }

  grpc::Status OpenJob(grpc::ServerContext* context, const v1::OpenJobRequest* request,
                       v1::OpenJobResponse* response) override {
    return Serve(*context, *response, [&] { return node_.OpenJob(user_, *request); });
  }

  grpc::Status GetStatus(grpc::ServerContext* context, const v1::GetStatusRequest* request,
                         v1::NodeStatus* response) override {
    return Serve(*context, *response, [&] { return node_.GetStatus(user_, request->job()); });
  }

  grpc::Status CancelJob(grpc::ServerContext* context, const v1::CancelJobRequest* request,
                         v1::JobStatus* response) override {
    return Serve(*context, *response, [&] { return node_.CancelJob(user_, request->job()); });
  }

  grpc::Status SetDrained(grpc::ServerContext* context, const v1::SetDrainedRequest* request,
                          v1::NodeStatus* response) override {
    return Serve(*context, *response, [&] { return node_.SetDrained(user_, *request); });
  }

  grpc::Status ListNames(grpc::ServerContext* context, const v1::ListNamesRequest*,
                         v1::Names* response) override {
    return Serve(*context, *response, [&] { return node_.names().List(user_); });
  }

  grpc::Status RemoveName(grpc::ServerContext* context, const v1::RemoveNameRequest* request,
                          v1::Name* response) override {
    return Serve(*context, *response, [&] { return node_.names().Remove(user_, request->name()); });
  }

  grpc::Status Call(grpc::ServerContext* context, const v1::Request* request,
                    v1::Response* response) override {
    return ToGrpc(ServeCall(*context, *request, *response));
  }

  grpc::Status Stream(grpc::ServerContext* context, daemon::Stream* stream) override {
    const auto recipient = std::make_shared<StreamRecipient>(context, stream);
    const absl::Status status = ServeStream(*context, *stream, recipient);
    recipient->Detach();
    return ToGrpc(status);
  }

 private:
  template <typename Response, typename Answer>
  grpc::Status Serve(const grpc::ServerContext& context, Response& response, Answer answer) {
    absl::Status refusal = connections_.Check(context.peer());
    refusal.Update(account_.CountRequest(SteadySeconds()));
    if (!refusal.ok()) return ToGrpc(refusal);
    absl::StatusOr<Response> answered = answer();
    if (answered.ok()) response.Swap(&*answered);
    return ToGrpc(answered.status());
  }

  absl::Status ServeCall(const grpc::ServerContext& context, const v1::Request& request,
                         v1::Response& response) {
    HETD_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, node_.Use(user_, request.job()));
    const auto recipient = std::make_shared<CallRecipient>();
    recipient->Expect();
    HETD_RETURN_IF_ERROR(job->Handle(request, recipient));
    HETD_RETURN_IF_ERROR(recipient->Await(context));
    response = recipient->Take();
    return absl::OkStatus();
  }

  absl::Status ServeStream(const grpc::ServerContext& context, daemon::Stream& stream,
                           const std::shared_ptr<StreamRecipient>& recipient) {
    v1::Request request;
    if (!stream.Read(&request)) return absl::OkStatus();
    const std::string id = request.job();
    HETD_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, node_.Use(user_, id));
    job->Subscribe(recipient);
    do {
      if (!request.job().empty() && request.job() != id) {
        return absl::InvalidArgumentError("a stream serves one job");
      }
      recipient->Expect();
      HETD_RETURN_IF_ERROR(job->Handle(std::exchange(request, {}), recipient));
    } while (stream.Read(&request));
    // A client that has only finished writing still gets its answers.
    return context.IsCancelled() ? absl::CancelledError() : recipient->Await(context);
  }

  Node& node_;
  const uid_t user_;
  Account& account_;
  Connections& connections_;
};

class GrpcUserServer final : public UserServer {
 public:
  GrpcUserServer(Node& node, uid_t user)
      : connections_(node.accounts().Of(user)), service_(node, user, connections_) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    builder.SetMaxReceiveMessageSize(wire::kMaxMessageBytes);
    // Each call has a thread. Beyond these, gRPC refuses calls.
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMostCalls));
    builder.RegisterService(&service_);
    server_ = builder.BuildAndStart();
    if (started()) health().SetServingStatus(v1::Hetd::service_full_name(), true);
  }
  ~GrpcUserServer() override {
    if (started()) server_->Shutdown(std::chrono::system_clock::now());
  }

  bool started() const { return server_ != nullptr; }
  void Adopt(Descriptor connection) override {
    if (!connections_.Admit(connection.get())) return;
    grpc::AddInsecureChannelFromFd(server_.get(), connection.Release());
  }
  void ReportDraining() override { health().SetServingStatus(false); }

 private:
  grpc::HealthCheckServiceInterface& health() { return *server_->GetHealthCheckService(); }

  Connections connections_;
  Service service_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<UserServer>> UserServer::Start(Node& node, uid_t user) {
  // Never undone: when gRPC stops with its last server, it may wait ten seconds for a poller.
  grpc_init();
  auto server = std::make_unique<GrpcUserServer>(node, user);
  if (!server->started()) return absl::InternalError("gRPC's server did not start");
  return server;
}

}  // namespace hetd::daemon
