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

  // A buffer of zeros out of the job's pool, or null.
  static std::shared_ptr<BufferState> FromPool(const std::shared_ptr<Connection>& connection,
                                               const BufferSpec& spec);

  static BufferState& Of(const Buffer& buffer) { return *buffer.state_; }

  // The first element, which stays mapped while the pointer is held. Not for scratch. A remote job
  // has a copy in place of the node's pages, which takes memory as views touch it.
  absl::StatusOr<std::shared_ptr<std::byte>> Map();
  // Before it is published: lets go of the pages until the next Map. False if a view holds them.
  bool Unmap();
  // Its segment, for a mapping that may outlive the buffer.
  absl::StatusOr<Descriptor> OpenSegment() const;

  // Whether the executor is sure to take a request for that view as sound.
  bool IsPlainView(const Tile& tile, Access access) const;

  const std::shared_ptr<Connection> connection;
  const BufferSpec spec;  // With its stride set.
  const v1::Placement placement;
  std::atomic<bool> is_blank = true;  // No view has touched the copy.
  OpenViews::Counts views;

 private:
  const Mapping::Protection protection_;
  std::atomic<bool> may_be_published_ = false;
  mutable std::atomic<bool> is_mapped_elsewhere_ = false;
  std::mutex mutex_;
  std::shared_ptr<std::byte> first_;
};

}  // namespace hetd::internal
