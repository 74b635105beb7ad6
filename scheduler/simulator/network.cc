#include "scheduler/simulator/network.h"

#include <algorithm>
#include <limits>

namespace hetd::simulator {

using scheduler::Each;
using scheduler::Has;
using scheduler::kHostSpace;

Network::Network(const Node& node, VirtualClock& clock)
    : node_(node), clock_(clock), ports_(node.devices.size()) {
  for (const Node::HostLink& link : node.host_links) {
    host_links_.emplace_back(Link{link.bytes_per_second}, Link{link.bytes_per_second});
  }
  for (const Node::Fabric& fabric : node.fabrics) {
    const Link port{fabric.port_bytes_per_second};
    for (const int device : Each(fabric.devices)) ports_[device] = {port, port};
  }
}

double Network::HostRate(scheduler::DeviceSet devices) const {
  double total = 0;
  for (const int device : Each(devices)) {
    double rate = node_.knowledge.rates[device].link_bytes;
    for (const Node::HostLink& link : node_.host_links) {
      if (!Has(link.devices, device)) continue;
      rate = std::min(rate, link.bytes_per_second / std::popcount(link.devices & devices));
    }
    total += rate;
  }
  return total;
}

Network::Copy Network::Route(int from, int to, int64_t bytes) {
  const int device = to != kHostSpace ? to : from;
  const scheduler::Rates& rates = node_.knowledge.rates[device];
  Copy copy{.top_rate = rates.link_bytes};
  if (from == to) {
    copy.top_rate = rates.memory_bytes / 2;
  } else if (from != kHostSpace && to != kHostSpace) {
    copy = {{&ports_[to].first, &ports_[from].second}, rates.peer_bytes};
  } else {
    for (size_t i = 0; i < host_links_.size(); ++i) {
      const Node::HostLink& link = node_.host_links[i];
      if (!Has(link.devices, device)) continue;
      auto& [in, out] = host_links_[i];
      copy.route.push_back(to == kHostSpace && link.is_duplex ? &out : &in);
    }
  }
  copy.bytes_left = static_cast<double>(bytes) + rates.link_seconds * copy.top_rate;
  return copy;
}

void Network::Send(int from, int to, int64_t bytes, std::function<void()> on_arrival) {
  constexpr int kAnyPeer = -2;
  const bool is_from_peer = from != to && from != kHostSpace && to != kHostSpace;
  std::deque<Copy>& engine = engines_[{is_from_peer ? kAnyPeer : from, to}];
  Advance();
  engine.push_back(Route(from, to, bytes));
  engine.back().on_arrival = std::move(on_arrival);
  if (engine.size() > 1) return;
  for (Link* link : engine.front().route) ++link->users;
  Replan();
}

void Network::Pin(const std::byte* piece, int64_t bytes, double seconds) {
  if (pins_.contains(piece + bytes)) return;
  pinning_until_ = std::max(pinning_until_, clock_.now()) + seconds;
  pins_[piece + bytes] = {piece, pinning_until_};
}

void Network::WhenPinned(const std::byte* address, std::function<void()> next) {
  const auto pin = pins_.upper_bound(address);
  if (pin == pins_.end() || pin->second.first > address || pin->second.second <= clock_.now()) {
    next();
  } else {
    clock_.At(pin->second.second, std::move(next));
  }
}

void Network::Advance() {
  const double passed = clock_.now() - std::exchange(time_, clock_.now());
  for (auto& [key, engine] : engines_) {
    if (!engine.empty()) engine.front().bytes_left -= engine.front().rate * passed;
  }
}

void Network::Replan() {
  std::deque<Copy>* next = nullptr;
  double soonest = std::numeric_limits<double>::infinity();
  for (auto& [key, engine] : engines_) {
    if (engine.empty()) continue;
    Copy& copy = engine.front();
    copy.rate = copy.top_rate;
    for (const Link* link : copy.route) copy.rate = std::min(copy.rate, link->rate / link->users);
    if (const double seconds = std::max(copy.bytes_left, 0.0) / copy.rate; seconds < soonest) {
      soonest = seconds;
      next = &engine;
    }
  }
  ++plan_;
  if (next == nullptr) return;
  clock_.At(time_ + soonest, [this, next, plan = plan_] {
    if (plan != plan_) return;
    Advance();
    const Copy arrived = std::move(next->front());
    next->pop_front();
    for (Link* link : arrived.route) --link->users;
    if (!next->empty()) {
      for (Link* link : next->front().route) ++link->users;
    }
    Replan();
    arrived.on_arrival();
  });
}

}  // namespace hetd::simulator
