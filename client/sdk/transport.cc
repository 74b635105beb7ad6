#include "client/sdk/transport.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "grpcpp/create_channel_posix.h"
#include "grpcpp/grpcpp.h"
#include "hetd/v1/hetd.grpc.pb.h"
#include "proto/wire.h"

namespace hetd::internal {
namespace {

// A daemon that accepts connections and then says nothing is as good as unreachable.
constexpr std::chrono::seconds kListTimeout(30);
constexpr std::chrono::seconds kOpenTimeout(150);

absl::Status FromGrpc(const grpc::Status& status) {
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  if (code != absl::StatusCode::kUnavailable) return {code, status.error_message()};
  return {code, absl::StrCat("hetd is unavailable: ", status.error_message())};
}

class GrpcTransport final : public Transport {
 public:
  explicit GrpcTransport(const std::shared_ptr<grpc::Channel>& channel) : stub_(channel) {}

  ~GrpcTransport() override {
    Close(absl::CancelledError());
    {
      std::unique_lock lock(mutex_);
      Drive(lock, absl::InfiniteFuture(), [this] { return !writing_ && !reading_; });
    }
    queue_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
    }
  }

  absl::StatusOr<v1::Inventory> ListDevices(bool diagnose) override {
    v1::ListDevicesRequest request;
    request.set_diagnose(diagnose);
    return Unary(&v1::Hetd::Stub::ListDevices, diagnose ? kOpenTimeout : kListTimeout, request);
  }

  absl::StatusOr<v1::NodeStatus> GetStatus(const v1::GetStatusRequest& request) override {
    return Unary(&v1::Hetd::Stub::GetStatus, kListTimeout, request);
  }
  absl::StatusOr<v1::JobStatus> CancelJob(const v1::CancelJobRequest& request) override {
    return Unary(&v1::Hetd::Stub::CancelJob, kListTimeout, request);
  }
  absl::StatusOr<v1::NodeStatus> SetDrained(const v1::SetDrainedRequest& request) override {
    return Unary(&v1::Hetd::Stub::SetDrained, kListTimeout, request);
  }
  absl::StatusOr<v1::Names> ListNames(const v1::ListNamesRequest& request) override {
    return Unary(&v1::Hetd::Stub::ListNames, kListTimeout, request);
  }
  absl::StatusOr<v1::Name> RemoveName(const v1::RemoveNameRequest& request) override {
    return Unary(&v1::Hetd::Stub::RemoveName, kListTimeout, request);
  }

  absl::StatusOr<v1::OpenJobResponse> OpenJob(const v1::OpenJobRequest& request,
                                              OnResponse on_response) override {
    HETD_ASSIGN_OR_RETURN(v1::OpenJobResponse opened,
                          Unary(&v1::Hetd::Stub::OpenJob, kOpenTimeout, request));
    const std::lock_guard lock(mutex_);
    job_ = opened.job();
    on_response_ = std::move(on_response);
    stream_ = stub_.AsyncStream(&context_, &queue_, &writing_);
    writing_ = reading_ = true;
    stream_->Read(&incoming_, &reading_);
    return opened;
  }

  std::shared_ptr<Reply> Send(v1::Request request) override {
    auto reply = std::make_shared<Reply>();
    std::unique_lock lock(mutex_);
    Drive(lock, absl::InfiniteFuture(), [this] { return !writing_; });
    if (!end_.ok() || broken_) return reply;

    const uint64_t sequence = reply->sequence = ++last_sequence_;
    request.set_sequence(sequence);
    if (sequence == 1) request.set_job(job_);
    awaited_[sequence] = reply;
    writing_ = true;
    stream_->Write(request, &writing_);
    // Nothing moves unless somebody drives the queue, and the caller may not be back for a while.
    Drive(lock, absl::InfiniteFuture(), [&] { return !writing_ || last_sequence_ != sequence; });
    return reply;
  }

  bool Await(Reply& reply, absl::Time deadline) override {
    std::unique_lock lock(mutex_);
    if (!Drive(lock, deadline, [&] { return reply.answer || !end_.ok(); })) return false;
    if (!reply.answer) reply.answer = end_;
    return true;
  }

  void Close(const absl::Status& cause) override {
    const std::lock_guard lock(mutex_);
    end_.Update(cause);
    context_.TryCancel();
  }

 private:
  template <typename Request, typename Response>
  absl::StatusOr<Response> Unary(grpc::Status (v1::Hetd::Stub::*method)(grpc::ClientContext*,
                                                                        const Request&, Response*),
                                 std::chrono::seconds timeout, const Request& request) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + timeout);
    Response response;
    const grpc::Status status = (stub_.*method)(&context, request, &response);
    if (status.ok()) return response;
    if (status.error_code() != grpc::StatusCode::DEADLINE_EXCEEDED) return FromGrpc(status);
    return absl::UnavailableError(
        absl::StrCat("hetd did not answer in ", timeout.count(), " seconds"));
  }

  // Handles events until `done`, which it returns. One thread at a time waits on the queue, and the
  // others on that thread.
  template <typename Done>
  bool Drive(std::unique_lock<std::mutex>& lock, absl::Time deadline, Done done) {
    const auto limit = absl::ToChronoTime(std::max(deadline, absl::UnixEpoch()));
    while (!done()) {
      if (driving_) {
        if (progress_.wait_until(lock, limit) == std::cv_status::timeout) break;
        continue;
      }
      driving_ = true;
      lock.unlock();
      void* tag = nullptr;
      bool ok = false;
      const auto event = queue_.AsyncNext(&tag, &ok, limit);
      lock.lock();
      driving_ = false;
      progress_.notify_all();
      if (event != grpc::CompletionQueue::GOT_EVENT) break;
      const bool is_output = tag == &reading_ && ok && incoming_.sequence() == 0;
      Handle(tag, ok);
      if (is_output && absl::Now() > deadline) break;  // There may be no end to it.
    }
    return done();
  }

  void Handle(void* tag, bool ok) {
    if (tag == &writing_) {
      writing_ = false;
      broken_ |= !ok;  // The read fails too, and finds the reason.
    } else if (tag == &status_) {
      reading_ = false;
      end_.Update(status_.ok() ? absl::UnavailableError("hetd closed the stream")
                               : FromGrpc(status_));
    } else if (!ok) {
      broken_ = true;
      stream_->Finish(&status_, &status_);
    } else {
      Deliver(std::exchange(incoming_, {}));
      stream_->Read(&incoming_, &reading_);
    }
  }

  void Deliver(v1::Response response) {
    // What is left once the job is closed is dropped: the receiver may have gone with the job.
    if (end_.ok()) on_response_(response);
    const absl::Status status = wire::ToStatus(response.error());
    if (response.sequence() == 0) end_.Update(status);
    const auto entry = awaited_.extract(response.sequence());
    const std::shared_ptr<Reply> reply = entry.empty() ? nullptr : entry.mapped().lock();
    if (reply == nullptr || reply->answer) return;
    if (status.ok()) {
      reply->answer = std::move(response);
    } else {
      reply->answer = status;
    }
  }

  v1::Hetd::Stub stub_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::Request, v1::Response>> stream_;

  std::mutex mutex_;
  std::condition_variable progress_;
  bool driving_ = false;
  // Operations under way. Their addresses, and that of `status_`, are their tags in the queue.
  bool writing_ = false;
  bool reading_ = false;
  bool broken_ = false;
  v1::Response incoming_;
  grpc::Status status_;
  absl::Status end_;
  std::string job_;
  OnResponse on_response_;
  uint64_t last_sequence_ = 0;
  absl::flat_hash_map<uint64_t, std::weak_ptr<Reply>> awaited_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Transport>> Transport::Create(Descriptor socket) {
  // gRPC is left running, as stopping it with the last job would race with the process's exit.
  static const pid_t kStartedIn = (grpc_init(), getpid());
  if (getpid() != kStartedIn) {
    return absl::FailedPreconditionError(
        "this process was forked from one that had used hetd; fork first, or exec");
  }
  fcntl(socket.get(), F_SETFL, O_NONBLOCK);
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(wire::kMaxMessageBytes);
  return std::make_unique<GrpcTransport>(
      grpc::CreateCustomInsecureChannelFromFd("hetd", socket.Release(), arguments));
}

}  // namespace hetd::internal
