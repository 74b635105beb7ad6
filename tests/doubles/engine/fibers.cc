#include "tests/doubles/engine/fibers.h"

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

namespace hetd::doubles {
namespace {

// Not a power of two, or the tops of all stacks would compete for one set of the cache.
constexpr size_t kStackBytes = 64 * 1024 + 320;

// swapcontext makes a system call, which would be most of a barrier's cost. So a context only
// starts a fiber, and the compiler's own setjmp does all other switching.
using Place = std::array<void*, 5>;

struct Fiber {
  Place place{};
  bool started = false;
  bool at_barrier = false;
  std::unique_ptr<std::byte[]> stack = std::make_unique_for_overwrite<std::byte[]>(kStackBytes);
};

struct Group {
  const absl::FunctionRef<void(unsigned)>* body = nullptr;
  unsigned count = 0;
  unsigned begun = 0;
  Place scheduler{};
  Fiber* running = nullptr;
  std::vector<std::unique_ptr<Fiber>> fibers;  // Kept from one group to the next.
};
thread_local Group current_group;

// The built-in longjmp may not share a function with its setjmp.
[[gnu::noinline]] void Jump(Place& to) { __builtin_longjmp(to.data(), 1); }

[[gnu::noinline]] void Switch(Place& from, Place& to) {
  if (__builtin_setjmp(from.data()) == 0) Jump(to);
}

// Takes work-items until one stops at a barrier, so a kernel without barriers needs one fiber.
void FiberMain() {
  Group& group = current_group;
  Fiber& me = *group.running;
  for (;;) {
    while (group.begun < group.count) (*group.body)(group.begun++);
    me.at_barrier = false;
    Switch(me.place, group.scheduler);
  }
}

[[gnu::noinline]] void Start(Fiber& fiber, Place& from) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack.get(), .ss_size = kStackBytes};
  context.uc_link = nullptr;
  makecontext(&context, FiberMain, 0);
  fiber.started = true;
  if (__builtin_setjmp(from.data()) == 0) setcontext(&context);
}

void Resume(Group& group, Fiber& fiber) {
  group.running = &fiber;
  if (fiber.started) {
    Switch(group.scheduler, fiber.place);
  } else {
    Start(fiber, group.scheduler);
  }
}

}  // namespace

void RunGroup(unsigned count, absl::FunctionRef<void(unsigned)> body) {
  Group& group = current_group;
  group.body = &body;
  group.count = count;
  group.begun = 0;
  size_t used = 0;
  for (; group.begun < count; ++used) {
    if (used == group.fibers.size()) group.fibers.push_back(std::make_unique<Fiber>());
    Resume(group, *group.fibers[used]);
  }
  for (bool waiting = true; waiting;) {
    waiting = false;
    for (size_t i = 0; i < used; ++i) {
      if (!group.fibers[i]->at_barrier) continue;
      waiting = true;
      Resume(group, *group.fibers[i]);
    }
  }
}

void Barrier() {
  Group& group = current_group;
  group.running->at_barrier = true;
  Switch(group.running->place, group.scheduler);
}

}  // namespace hetd::doubles
