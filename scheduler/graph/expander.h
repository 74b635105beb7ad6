// Flattens a stream, with the groups and algorithms in it, into calls that can be tasks.
#pragma once

#include <memory>
#include <vector>

#include "scheduler/operation/call.h"
#include "scheduler/operation/kernel.h"
#include "scheduler/operation/task_stream.h"
#include "scheduler/placement/machine.h"

namespace hetd::scheduler {

class Expander {
 public:
  Expander(TaskStream stream, Machine machine);
  Expander(const Expander&) = delete;
  Expander& operator=(const Expander&) = delete;
  ~Expander();

  // The next call, which may be moved from until this is called again. Null at the end.
  Call* Next();

 private:
  struct Frame {
    TaskStream stream;
    Order inherited;  // What each call of the stream gains.
    // The milestones that the group itself reaches. Its calls reach one of its own, which a single
    // closing call passes on, so that an edge between two groups is not one for each pair of tasks.
    Order closing;
  };

  void Push(TaskStream stream, Order order);

  Machine machine_;
  std::vector<Frame> frames_;
  Call closing_call_;
};

}  // namespace hetd::scheduler
