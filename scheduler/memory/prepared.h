// The base of what a handle stands for: an object, such as a sparse matrix, that the executor has
// made from a client's plain arrays. kernels/prepared/handle.h says how one is made and used.
#pragma once

#include <memory>
#include <vector>

#include "scheduler/memory/buffer.h"

namespace hetd::scheduler {

// It lives as long as its handle, or as any algorithm or other object that shares it.
class Prepared {
 public:
  virtual ~Prepared() = default;

  // All that it owns and that tasks may name, with those of the objects that it shares. The runtime
  // weighs them against the devices' memory, and unpins them when it closes a device. It may be
  // called from any thread.
  virtual std::vector<std::shared_ptr<Buffer>> buffers() const = 0;
};

}  // namespace hetd::scheduler
