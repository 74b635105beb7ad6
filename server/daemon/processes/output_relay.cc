#include "server/daemon/processes/output_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <utility>

#include "server/limits/processes.h"

namespace hetd::daemon {
namespace {

// What an unprivileged process can make a pipe hold.
constexpr int kLargestPipe = 1 << 20;

}  // namespace

absl::StatusOr<std::unique_ptr<OutputRelay>> OutputRelay::Start(
    Deliver deliver, Bill bill, std::atomic<uint32_t>& reads, std::array<Descriptor, 2>& writers) {
  const auto failure = [] { return absl::ErrnoToStatus(errno, "cannot make a pipe for output"); };
  std::unique_ptr<OutputRelay> relay(new OutputRelay(std::move(deliver), std::move(bill), reads));
  relay->stop_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  if (!relay->stop_.valid()) return failure();
  for (size_t i = 0; i < writers.size(); ++i) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return failure();
    relay->readers_[i] = Descriptor(ends[0]);
    writers[i] = Descriptor(ends[1]);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
  }
  relay->thread_ = std::thread(&OutputRelay::Follow, relay.get());
  return relay;
}

OutputRelay::~OutputRelay() {
  if (!thread_.joinable()) return;
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

// One read of each pipe, so that code which never stops printing cannot hold an answer back.
void OutputRelay::Flush() {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < readers_.size(); ++i) {
    int waiting = 0;
    if (ioctl(readers_[i].get(), FIONREAD, &waiting) != 0 || waiting == 0) continue;
    ++reads_;
    std::string text(std::min(waiting, kLargestPipe), '\0');
    text.resize(std::max<ssize_t>(read(readers_[i].get(), text.data(), text.size()), 0));
    v1::Output output;
    output.set_is_error(i == 1);
    output.set_text(std::move(text));
    deliver_(std::move(output));
  }
}

void OutputRelay::Follow() {
  std::array<pollfd, 3> watched = {
      {{stop_.get(), POLLIN}, {readers_[0].get(), POLLIN}, {readers_[1].get(), POLLIN}}};
  for (double billed = 0;;) {
    poll(watched.data(), watched.size(), -1);
    if (watched[0].revents != 0) return;
    Flush();
    const double spent = limits::ThreadCpuSeconds();
    bill_(spent - std::exchange(billed, spent));
    for (pollfd& pipe : watched) {
      if (pipe.revents == POLLHUP) pipe.fd = -1;  // Closed, and empty.
    }
  }
}

}  // namespace hetd::daemon
