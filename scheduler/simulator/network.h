// A node's links, with the copies that flow through them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "scheduler/simulator/node.h"
#include "scheduler/simulator/virtual_clock.h"

namespace hetd::simulator {

// A device has an engine each for copies from the host, to it, from peers and within its memory,
// which takes them in order. The copies under way divide every link that they share equally.
class Network {
 public:
  // Both must outlive it.
  Network(const Node& node, VirtualClock& clock);

  // Between two memory spaces.
  void Send(int from, int to, int64_t bytes, std::function<void()> on_arrival);

  // The node pins one piece of host memory at a time, and each only once.
  void Pin(const std::byte* piece, int64_t bytes, double seconds);
  // Calls `next` as soon as the piece with this address is pinned, or at once if it is not to be.
  void WhenPinned(const std::byte* address, std::function<void()> next);

  // The bytes a second that reach these devices from the host, when all receive at once.
  double HostRate(scheduler::DeviceSet devices) const;

 private:
  struct Link {
    double rate;
    int users = 0;
  };
  struct Copy {
    std::vector<Link*> route;
    double top_rate;
    double bytes_left;
    std::function<void()> on_arrival;
    double rate = 0;
  };

  Copy Route(int from, int to, int64_t bytes);
  // Brings the copies under way up to now, and plans the next arrival.
  void Advance();
  void Replan();

  const Node& node_;
  VirtualClock& clock_;
  std::vector<std::pair<Link, Link>> host_links_;  // To the devices, and from them.
  std::vector<std::pair<Link, Link>> ports_;       // By device: in, and out.
  std::map<std::pair<int, int>, std::deque<Copy>> engines_;
  // By the end of each piece: its start, and when it is pinned.
  std::map<const std::byte*, std::pair<const std::byte*, double>> pins_;
  double pinning_until_ = 0;
  double time_ = 0;
  uint64_t plan_ = 0;  // An event of an earlier one does nothing.
};

}  // namespace hetd::simulator
