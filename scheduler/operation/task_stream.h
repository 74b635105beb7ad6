// A sequential loop that emits calls. As a coroutine it runs only as far as the runtime pulls, so
// a graph of millions of tasks never lies whole in memory:
//
//   TaskStream Scale(Tile a) {
//     for (int64_t j = 0; j < a.cols(); ++j) co_yield ScaleColumn(a.Cols(j, 1));
//   }
//
// Take parameters by value, since the body runs after the caller has returned.
#pragma once

#include <coroutine>
#include <utility>

#include "scheduler/operation/call.h"

namespace hetd::scheduler {

struct Group;

class TaskStream {
 public:
  // Exactly one is set, or neither at the end. It may be moved from until the next call to Next.
  struct Step {
    Call* call = nullptr;
    Group* group = nullptr;
  };

  struct promise_type {
    TaskStream get_return_object() { return TaskStream(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    // What is yielded lives until the coroutine resumes.
    std::suspend_always yield_value(Call&& call) noexcept {
      step.call = &call;
      return {};
    }
    std::suspend_always yield_value(Group&& group) noexcept {
      step.group = &group;
      return {};
    }
    void return_void() noexcept {}
    [[noreturn]] void unhandled_exception() { throw; }

    Step step;
  };

  TaskStream(TaskStream&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  TaskStream& operator=(TaskStream other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~TaskStream() {
    if (handle_) handle_.destroy();
  }

  // Not to be called again once it has returned the end.
  Step Next() {
    handle_.promise().step = {};
    handle_.resume();
    return handle_.promise().step;
  }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit TaskStream(Handle handle) : handle_(handle) {}

  Handle handle_;
};

// A stream within a stream, ordered as one step: each of its calls gains the group's priority and
// waits for what the group waits for, and the group reaches its milestones when all have finished.
struct Group {
  explicit Group(TaskStream calls, Order placed = {})
      : stream(std::move(calls)), order(std::move(placed)) {}

  TaskStream stream;
  Order order;
};

inline TaskStream StreamOf(Call call) { co_yield std::move(call); }

}  // namespace hetd::scheduler
