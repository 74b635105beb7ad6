#include "server/daemon/jobs/request_sequencer.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"

namespace hetd::daemon {
namespace {

template <typename Recipients>
void Enlist(Recipients& list, const std::shared_ptr<Recipient>& recipient) {
  const auto has_gone = [](const auto& entry) { return entry.expired(); };
  list.erase(std::remove_if(list.begin(), list.end(), has_gone), list.end());
  list.push_back(recipient);
}

}  // namespace

absl::Status RequestSequencer::Enter(uint64_t sequence, const std::shared_ptr<Recipient>& recipient,
                                     absl::FunctionRef<void()> execute) {
  if (sequence == 0) return absl::InvalidArgumentError("sequence numbers start at 1");
  std::unique_lock lock(mutex_);
  const auto has_turn = [&] {
    return !closed_.ok() || sequence <= entered_ || sequence == executed_ + 1;
  };
  // The time limit is on the next request arriving, and not on how long it takes.
  for (uint64_t seen = executed_; !turn_.wait_for(lock, limits_.wait_for_turn, has_turn);
       seen = executed_) {
    if (entered_ != seen) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("request ", sequence, " came, and request ", entered_ + 1, " has not"));
  }
  if (!closed_.ok()) return closed_;
  if (sequence <= entered_) return Repeat(sequence, recipient, lock);

  entered_ = sequence;
  open_[sequence].push_back(recipient);
  lock.unlock();
  execute();
  lock.lock();
  executed_ = sequence;
  turn_.notify_all();
  return absl::OkStatus();
}

absl::Status RequestSequencer::Repeat(uint64_t sequence,
                                      const std::shared_ptr<Recipient>& recipient,
                                      std::unique_lock<std::mutex>& lock) {
  if (const auto open = open_.find(sequence); open != open_.end()) {
    Enlist(open->second, recipient);
    return absl::OkStatus();
  }
  const auto kept = std::ranges::find(kept_, sequence,
                                      [](const Kept& entry) { return entry.response->sequence(); });
  if (kept == kept_.end()) {
    return absl::FailedPreconditionError(
        absl::StrCat("request ", sequence, " was carried out, and its answer is no longer kept"));
  }
  const std::shared_ptr<const v1::Response> response = kept->response;
  lock.unlock();
  recipient->Deliver(*response);
  return absl::OkStatus();
}

void RequestSequencer::Answer(v1::Response response) {
  std::unique_lock lock(mutex_);
  const auto waiting = open_.extract(response.sequence());
  if (waiting.empty()) return;
  *response.mutable_output() = std::exchange(unheard_, {});
  unheard_bytes_ = 0;
  const size_t bytes = response.ByteSizeLong();
  const auto answer = std::make_shared<const v1::Response>(std::move(response));
  kept_.push_back({answer, bytes});
  kept_bytes_ += bytes;
  while (kept_.size() > limits_.answers_kept || kept_bytes_ > limits_.bytes_kept) {
    kept_bytes_ -= kept_.front().bytes;
    kept_.pop_front();
  }
  lock.unlock();
  for (const auto& entry : waiting.mapped()) {
    if (const auto recipient = entry.lock()) recipient->Deliver(*answer);
  }
}

void RequestSequencer::Subscribe(const std::shared_ptr<Recipient>& recipient) {
  const std::lock_guard lock(mutex_);
  Enlist(subscribers_, recipient);
}

void RequestSequencer::Print(v1::Output output) {
  std::vector<std::shared_ptr<Recipient>> listeners;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& entry : subscribers_) {
      if (auto recipient = entry.lock()) listeners.push_back(std::move(recipient));
    }
    if (listeners.empty()) {
      if (unheard_bytes_ >= limits_.output_kept) return;
      unheard_bytes_ += output.ByteSizeLong();
      unheard_.Add(std::move(output));
      return;
    }
  }
  v1::Response notice;
  *notice.add_output() = std::move(output);
  for (const auto& recipient : listeners) recipient->Notify(notice);
}

void RequestSequencer::Relay(const v1::Response& response) {
  std::unique_lock lock(mutex_);
  const Recipients subscribers = subscribers_;
  lock.unlock();
  for (const auto& entry : subscribers) {
    if (const auto recipient = entry.lock()) recipient->Notify(response);
  }
}

int64_t RequestSequencer::open_requests() {
  const std::lock_guard lock(mutex_);
  return std::ssize(open_);
}

int64_t RequestSequencer::bytes_kept() {
  const std::lock_guard lock(mutex_);
  return static_cast<int64_t>(kept_bytes_ + unheard_bytes_);
}

void RequestSequencer::AbortWrites() {
  std::unique_lock lock(mutex_);
  const Recipients subscribers = subscribers_;
  lock.unlock();
  for (const auto& entry : subscribers) {
    if (const auto recipient = entry.lock()) recipient->AbortWrite();
  }
}

void RequestSequencer::Close(const absl::Status& cause) {
  std::set<std::shared_ptr<Recipient>> recipients;
  {
    const std::lock_guard lock(mutex_);
    closed_ = cause;
    for (const auto& entry : subscribers_) recipients.insert(entry.lock());
    for (const auto& [sequence, waiting] : open_) {
      for (const auto& entry : waiting) recipients.insert(entry.lock());
    }
    open_.clear();
    kept_.clear();
  }
  turn_.notify_all();
  recipients.erase(nullptr);
  for (const auto& recipient : recipients) recipient->JobEnded(cause);
}

}  // namespace hetd::daemon
