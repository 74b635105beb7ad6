// What the handles and views of one buffer share.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "base/mapping.h"
#include "client/sdk/connection.h"
#include "hetd/buffer.h"

namespace hetd::internal {

// Thread-safe.
class BufferState {
 public:
  BufferState(std::shared_ptr<Connection> of, BufferSpec given, v1::Placement where,
              Mapping::Protection protection = Mapping::Protection::kReadWrite)
      : connection(std::move(of)),
        spec(std::move(given)),
        placement(std::move(where)),
        protection_(protection) {}
  BufferState(const BufferState&) = delete;
  BufferState& operator=(const BufferState&) = delete;
  // Frees the buffer, without waiting.
  ~BufferState();

  static const BufferState& Of(const Buffer& buffer) { return *buffer.state_; }

  // The first element, which stays mapped while the pointer is held. Not for scratch. A remote job
  // has a copy in place of the node's pages, which takes memory as views touch it.
  absl::StatusOr<std::shared_ptr<std::byte>> Map();
  // Lets go of the pages until the next Map. False if a view holds them.
  bool Unmap();

  const std::shared_ptr<Connection> connection;
  const BufferSpec spec;  // With its stride set.
  const v1::Placement placement;
  std::atomic<bool> is_blank = true;  // No view has touched the copy.

 private:
  const Mapping::Protection protection_;
  std::mutex mutex_;
  std::shared_ptr<std::byte> first_;
};

}  // namespace hetd::internal
