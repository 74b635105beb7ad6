#include "server/executor/outbox.h"

#include <poll.h>

#include <utility>

#include "base/unix_socket.h"
#include "proto/wire.h"
#include "server/link/channel.h"

namespace hetd::executor {

Outbox::Outbox(int socket) : socket_(socket), flusher_(&Outbox::Flush, this) {}

Outbox::~Outbox() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  clogged_.notify_one();
  flusher_.join();
}

void Outbox::Send(const internal::FromExecutor& message) {
  std::string frame = link::Frame(message);
  const std::lock_guard lock(mutex_);
  if (!waiting_.empty()) {
    waiting_ += frame;
    return;
  }
  waiting_ = std::move(frame);
  SendWhatFits();
  if (!waiting_.empty()) clogged_.notify_one();
}

void Outbox::Respond(v1::Response response) {
  if (lane_ != nullptr && lane::IsSequence(response.sequence())) {
    lane_->Post(std::move(response));
    return;
  }
  if (lane_ != nullptr) lane_->NoteRelayed(response);
  Relay(std::move(response));
}

void Outbox::Relay(v1::Response response) {
  internal::FromExecutor message;
  *message.mutable_response() = std::move(response);
  Send(message);
}

void Outbox::GiveUp(const absl::Status& cause) {
  internal::FromExecutor last;
  *last.mutable_fatal() = wire::ToError(cause);
  Send(last);
}

void Outbox::SendWhatFits() {
  const auto sent = SendSome(socket_, absl::string_view(waiting_).substr(sent_), -1, MSG_DONTWAIT);
  // After an error the daemon is gone, which the reading thread acts on.
  sent_ = sent.ok() ? sent_ + *sent : waiting_.size();
  if (sent_ > waiting_.size() / 2) waiting_.erase(0, std::exchange(sent_, 0));
}

void Outbox::Flush() {
  std::unique_lock lock(mutex_);
  for (;;) {
    clogged_.wait(lock, [this] { return closing_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    lock.unlock();
    pollfd writable{.fd = socket_, .events = POLLOUT};
    poll(&writable, 1, -1);
    lock.lock();
    SendWhatFits();
  }
}

}  // namespace hetd::executor
