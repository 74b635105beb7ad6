// A view's elements at an address of their own, which can be cut off from the buffer. It is for
// languages whose arrays cannot be taken back when the view closes.
#pragma once

#include <cstddef>
#include <utility>

#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "base/mapping.h"
#include "hetd/buffer.h"

namespace hetd::internal {

class DetachablePages {
 public:
  // For a view of `tile` that stays open until Detach, and whose first element is at `open`. One
  // for reading starts detached. The result must not outlive the buffer.
  static absl::StatusOr<DetachablePages> Map(const Buffer& buffer, const Tile& tile, Access access,
                                             std::byte* open);

  DetachablePages() = default;

  // The tile's first element.
  std::byte* data() const { return data_; }

  // From now on, a write there stays there. In a local job it goes to a private copy of its page,
  // and nothing is copied until then.
  void Detach();

 private:
  // A tile's rows or columns, in bytes.
  struct Lines {
    void Copy(const std::byte* from, std::byte* to) const;

    int64_t count = 0;
    int64_t length = 0;
    int64_t stride = 0;
  };

  // All views of a remote buffer share one local copy, so a view that writes gets another.
  Lines lines_;
  std::byte* shared_copy_ = nullptr;  // Until it is detached.

  Descriptor memory_;  // Until it is detached.
  Mapping mapping_;
  std::byte* data_ = nullptr;
};

}  // namespace hetd::internal
