// Who last wrote each element of a buffer, and who has read it since.
#pragma once

#include <cstdint>
#include <memory>

#include "scheduler/graph/failure.h"
#include "scheduler/graph/task.h"
#include "scheduler/memory/buffer.h"
#include "scheduler/memory/rect_map.h"

namespace hetd::scheduler {

struct Hazards {
  struct History {
    TaskRef writer;
    TaskRefs readers;
    FailurePtr failure;  // The writer's, once it has been retired.
  };

  explicit Hazards(const Rect& bounds) : history(bounds, {}) {}

  RectMap<History> history;
  bool may_hold_failure = false;
  // The operands of unretired tasks that name the buffer. While there are any, it owns itself.
  int64_t uses = 0;
  std::shared_ptr<Buffer> keep_alive;
};

}  // namespace hetd::scheduler
