// What the handles of one run share.
#pragma once

#include <atomic>
#include <memory>

#include "client/sdk/connection.h"

namespace hetd::internal {

struct RunState {
  std::shared_ptr<Connection> connection;
  std::shared_ptr<Reply> reply;             // The Submit's, which comes when the run ends.
  std::atomic<const Reply*> end = nullptr;  // Once it has been seen.
};

}  // namespace hetd::internal
