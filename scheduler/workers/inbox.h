// Requests that the host's idle workers pick up themselves, so that no thread has to be woken
// between a request and its first task.
#pragma once

#include <cstdint>

#include "base/bell.h"

namespace hetd::scheduler {

// Each call but BellOf is made on the worker's own thread.
class Inbox {
 public:
  enum class Advice : uint8_t {
    kServed,  // It has carried out a request, which may have queued tasks.
    kWatch,   // It is the lookout, and should ask again without leaving its core.
    kNone,    // It should spin or sleep as it otherwise would.
    kSleep,   // Its core is wanted, so it should not spin.
  };

  virtual ~Inbox() = default;

  // For a leased worker that has had nothing to do for so long.
  virtual Advice Poll(int worker, double idle_seconds) = 0;
  // It is about to do something else, or to sleep.
  virtual void Leave(int worker) = 0;
  // It has done its part of a loop on the core that the client has lent it.
  virtual void GiveBackCore() = 0;
  // What the worker is to sleep on, so that a client can wake it too. Null leaves that to the pool.
  virtual Bell* BellOf(int worker) = 0;
};

}  // namespace hetd::scheduler
