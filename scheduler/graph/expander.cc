#include "scheduler/graph/expander.h"

#include <utility>

#include "scheduler/graph/task.h"

namespace hetd::scheduler {
namespace {

void Inherit(Order& order, const Order& outer) {
  order.priority += outer.priority;
  order.devices &= outer.devices;
  order.preferred &= outer.preferred;
  for (const auto& milestone : outer.after) order.after.push_back(milestone);
  for (const auto& milestone : outer.reaches) order.reaches.push_back(milestone);
}

}  // namespace

Expander::Expander(TaskStream stream, Machine machine) : machine_(machine) {
  Push(std::move(stream), {});
}

// As a stack unwinds: an unfinished stream may refer to the variables of those around it.
Expander::~Expander() {
  while (!frames_.empty()) frames_.pop_back();
}

void Expander::Push(TaskStream stream, Order order) {
  Order closing;
  if (!order.reaches.empty()) {
    auto own = std::make_shared<Milestone>();
    closing.after = order.after;  // For a group that turns out to be empty.
    closing.after.push_back(own);
    closing.reaches = std::exchange(order.reaches, {own});
  }
  if (!frames_.empty()) Inherit(order, frames_.back().inherited);
  frames_.push_back({std::move(stream), std::move(order), std::move(closing)});
}

Call* Expander::Next() {
  while (!frames_.empty()) {
    auto [call, group] = frames_.back().stream.Next();
    if (group != nullptr) {
      Push(std::move(group->stream), std::move(group->order));
    } else if (call == nullptr) {
      Order closing = std::move(frames_.back().closing);
      frames_.pop_back();
      if (closing.reaches.empty()) continue;
      closing_call_ = {.order = std::move(closing)};
      Inherit(closing_call_.order, frames_.back().inherited);
      return &closing_call_;
    } else if (call->kernel != nullptr && call->kernel->expand != nullptr) {
      const DeviceSet devices = call->order.devices & frames_.back().inherited.devices;
      TaskStream expansion = call->kernel->expand(*call, machine_.With(devices));
      Push(std::move(expansion), std::move(call->order));
    } else {
      Inherit(call->order, frames_.back().inherited);
      return call;
    }
  }
  return nullptr;
}

}  // namespace hetd::scheduler
