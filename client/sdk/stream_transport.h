// A job's gRPC stream of requests.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "client/sdk/channel.h"
#include "client/sdk/transport.h"

namespace hetd::internal {

// A remote stream that breaks is opened again, and repeats the requests that had no answer.
class StreamTransport : public Transport {
 public:
  static std::unique_ptr<StreamTransport> Create(const Channel& channel);

  // Once, before any of the rest. It opens the job's stream too.
  // `on_response` sees every response, before whoever waits for it does.
  using OnResponse = std::function<void(const v1::Response&)>;
  virtual absl::StatusOr<v1::OpenJobResponse> OpenJob(const v1::OpenJobRequest& request,
                                                      OnResponse on_response) = 0;

  // The two halves of Send.
  virtual void AwaitRoomFor(const v1::Request& request) = 0;
  virtual std::shared_ptr<Reply> SendNow(v1::Request request) = 0;
  std::shared_ptr<Reply> Send(v1::Request request) final {
    AwaitRoomFor(request);
    return SendNow(std::move(request));
  }

  // Waits until the stream brings something for the job's lane, and appends that. An error is the
  // job's end, after which nothing more comes.
  virtual absl::Status AwaitRelayed(absl::Time deadline, std::deque<v1::Response>& relayed) = 0;
  // Both as far as it has seen.
  virtual bool HasEnded() const = 0;
  virtual int64_t unfinished_runs() const = 0;
};

}  // namespace hetd::internal
