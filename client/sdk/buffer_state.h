// What the handles and views of one buffer share.
#pragma once

#include <memory>

#include "base/mapping.h"
#include "client/sdk/connection.h"
#include "hetd/buffer.h"

namespace hetd::internal {

struct BufferState {
  BufferState(std::shared_ptr<Connection> of, BufferSpec given, const v1::Placement& placement)
      : connection(std::move(of)),
        spec(std::move(given)),
        id(placement.buffer()),
        offset(placement.offset()) {}
  BufferState(const BufferState&) = delete;
  BufferState& operator=(const BufferState&) = delete;
  // Frees the buffer, without waiting.
  ~BufferState();

  const std::shared_ptr<Connection> connection;
  const BufferSpec spec;  // With its stride set.
  const uint64_t id;
  const uint64_t offset;
  std::shared_ptr<Mapping> segment;  // Null for scratch.
};

}  // namespace hetd::internal
