#include "client/sdk/stream_transport.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/sdk/ask.h"
#include "grpcpp/alarm.h"
#include "proto/wire.h"

namespace hetd::internal {
namespace {

class GrpcTransport final : public StreamTransport {
 public:
  explicit GrpcTransport(const Channel& channel)
      : stub_(channel.channel), resumes_(channel.is_remote) {}

  ~GrpcTransport() override {
    Close(absl::CancelledError());
    if (reconnector_.joinable()) reconnector_.join();
    DriveToTheEnd();
    queue_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
    }
  }

  absl::StatusOr<v1::OpenJobResponse> OpenJob(const v1::OpenJobRequest& request,
                                              OnResponse on_response) override {
    HETD_ASSIGN_OR_RETURN(v1::OpenJobResponse opened,
                          CallUnary(stub_, &HetdStub::OpenJob, request, kOpenTimeout));
    const std::lock_guard lock(mutex_);
    job_ = opened.job();
    on_response_ = std::move(on_response);
    OpenStream();
    if (resumes_) reconnector_ = std::thread(&GrpcTransport::DriveToTheEnd, this);
    return opened;
  }

  void AwaitRoomFor(const v1::Request& request) override {
    if (!wire::StartsRun(request) && !request.has_stage()) return;
    std::unique_lock lock(mutex_);
    Drive(lock, absl::InfiniteFuture(), [this] { return HasRoomForRun() || !end_.ok(); });
  }

  std::shared_ptr<Reply> SendNow(v1::Request request) override {
    auto reply = std::make_shared<Reply>();
    std::unique_lock lock(mutex_);
    const bool is_run = wire::StartsRun(request);
    staged_bytes_ += request.submit().batch().size() + request.stage().batch().size();
    if (!end_.ok()) return reply;
    const uint64_t sequence = reply->sequence = Queue(std::move(request));
    if (is_run) unfinished_bytes_ += unfinished_[sequence] = std::exchange(staged_bytes_, 0);
    unfinished_runs_ = std::ssize(unfinished_);
    awaited_[sequence] = reply;
    WriteNext();
    // Nothing moves unless somebody drives the queue, and the caller may not be back for a while.
    Drive(lock, absl::InfiniteFuture(), [&] { return written_ >= sequence || !end_.ok(); });
    return reply;
  }

  bool Await(Reply& reply, absl::Time deadline) override {
    std::unique_lock lock(mutex_);
    if (!Drive(lock, deadline, [&] { return reply.answer || !end_.ok(); })) return false;
    if (!reply.answer) reply.answer = end_;
    return true;
  }

  absl::Status AwaitRelayed(absl::Time deadline, std::deque<v1::Response>& relayed) override {
    std::unique_lock lock(mutex_);
    Drive(lock, deadline, [this] { return !relayed_.empty() || !end_.ok(); });
    for (v1::Response& response : std::exchange(relayed_, {})) {
      if (response.sequence() != lane::kFirstSequence) relayed.push_back(std::move(response));
    }
    return end_;
  }

  bool HasEnded() const override { return has_ended_.load(); }
  int64_t unfinished_runs() const override { return unfinished_runs_.load(); }

  void Close(const absl::Status& cause) override {
    const std::lock_guard lock(mutex_);
    End(cause);
    if (context_ != nullptr) context_->TryCancel();
  }

 private:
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

  void End(const absl::Status& cause) {
    end_.Update(cause);
    has_ended_.store(!end_.ok());
  }

  bool HasRoomForRun() const {
    return std::ssize(unfinished_) < wire::kMaxUnfinishedRuns &&
           unfinished_bytes_ < wire::kMaxUnfinishedGraphBytes;
  }

  void DriveToTheEnd() {
    std::unique_lock lock(mutex_);
    Drive(lock, absl::InfiniteFuture(), [this] { return !writing_ && !reading_; });
  }

  uint64_t Queue(v1::Request request) {
    request.set_sequence(++last_sequence_);
    outbox_.emplace(last_sequence_, std::move(request));
    return last_sequence_;
  }

  void OpenStream() {
    stream_ = nullptr;  // It lies in the context's memory.
    context_ = std::make_unique<grpc::ClientContext>();
    stream_ = stub_.AsyncStream(context_.get(), &queue_, &writing_);
    writing_ = reading_ = true;
    broken_ = false;
    begun_ = 0;
    stream_->Read(&incoming_, &reading_);
  }

  void WriteNext() {
    const auto next = outbox_.upper_bound(begun_);
    if (writing_ || broken_ || next == outbox_.end()) return;
    if (std::exchange(begun_, next->first) == 0) next->second.set_job(job_);
    writing_ = true;
    stream_->Write(next->second, &writing_);
    if (!resumes_) outbox_.erase(next);
  }

  void Pause() { pause_.Set(&queue_, absl::ToChronoTime(absl::Now() + Channel::kPause), &pause_); }

  void Resume() {
    if (!end_.ok()) {
      reading_ = false;
    } else if (writing_) {
      Pause();  // The old stream's last write has yet to fail.
    } else {
      // Its answer shows that the link is back.
      v1::Request probe;
      probe.mutable_keep_alive();
      if (outbox_.empty() || !outbox_.rbegin()->second.has_keep_alive()) Queue(std::move(probe));
      OpenStream();
    }
  }

  void NoteEndOfStream() {
    const absl::Status status =
        status_.ok() ? absl::UnavailableError("hetd closed the stream") : FromGrpc(status_);
    gives_up_at_ = std::min(gives_up_at_, absl::Now() + Channel::kPatience);
    if (resumes_ && end_.ok() && absl::IsUnavailable(status) && absl::Now() < gives_up_at_) {
      Pause();
      return;
    }
    reading_ = false;
    End(resumes_ ? AfterOutage(status) : status);
  }

  void Handle(void* tag, bool ok) {
    if (tag == &writing_) {
      writing_ = false;
      broken_ |= !ok;  // The read fails too, and finds the reason.
      if (ok) written_ = std::max(written_, begun_);
      WriteNext();
    } else if (tag == &status_) {
      NoteEndOfStream();
    } else if (tag == &pause_) {
      Resume();
    } else if (!ok) {
      broken_ = true;
      stream_->Finish(&status_, &status_);
    } else {
      gives_up_at_ = absl::InfiniteFuture();
      Deliver(std::exchange(incoming_, {}));
      stream_->Read(&incoming_, &reading_);
    }
  }

  void Deliver(v1::Response response) {
    // What is left once the job is closed is dropped: the receiver may have gone with the job.
    if (end_.ok()) on_response_(response);
    const absl::Status status = wire::ToStatus(response.error());
    if (response.sequence() == 0) End(status);
    if (lane::IsSequence(response.sequence())) {
      relayed_.push_back(std::move(response));
      return;
    }
    // An answer may overtake the news that its request was written.
    if (outbox_.erase(response.sequence()) > 0) written_ = std::max(written_, response.sequence());
    if (const auto run = unfinished_.extract(response.sequence()))
      unfinished_bytes_ -= run.mapped();
    unfinished_runs_ = std::ssize(unfinished_);
    const auto entry = awaited_.extract(response.sequence());
    const std::shared_ptr<Reply> reply = entry.empty() ? nullptr : entry.mapped().lock();
    if (reply == nullptr || reply->answer) return;
    if (status.ok()) {
      reply->answer = std::move(response);
    } else {
      reply->answer = status;
    }
  }

  HetdStub stub_;
  grpc::CompletionQueue queue_;
  const bool resumes_;
  grpc::Alarm pause_;
  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::Request, v1::Response>> stream_;

  std::mutex mutex_;
  std::condition_variable progress_;
  bool driving_ = false;
  // Operations under way. Their addresses, and those of `status_` and `pause_`, are their tags in
  // the queue.
  bool writing_ = false;
  bool reading_ = false;
  bool broken_ = false;
  v1::Response incoming_;
  grpc::Status status_;
  absl::Status end_;
  std::atomic<bool> has_ended_ = false;
  std::vector<v1::Response> relayed_;
  std::string job_;
  OnResponse on_response_;
  // Sequence numbers: the last given, the last begun on this stream, and the last that has left.
  uint64_t last_sequence_ = 0, begun_ = 0, written_ = 0;
  std::map<uint64_t, v1::Request> outbox_;  // Until they are written, or if it resumes, answered.
  absl::Time gives_up_at_ = absl::InfiniteFuture();
  absl::flat_hash_map<uint64_t, std::weak_ptr<Reply>> awaited_;
  absl::flat_hash_map<uint64_t, size_t> unfinished_;  // The sizes of the runs' graphs.
  std::atomic<int64_t> unfinished_runs_ = 0;          // Their number.
  size_t unfinished_bytes_ = 0, staged_bytes_ = 0;
  // Keeps a remote job alive through a break while its client is busy elsewhere.
  std::thread reconnector_;
};

}  // namespace

std::unique_ptr<StreamTransport> StreamTransport::Create(const Channel& channel) {
  return std::make_unique<GrpcTransport>(channel);
}

}  // namespace hetd::internal
