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
  // For an open view of `tile`. Unless it `writes`, the result starts detached. A remote job gets
  // no data(): its views are a copy already, and only an open one is sent to the node.
  static absl::StatusOr<DetachablePages> Map(const Buffer& buffer, const Tile& tile, bool writes);

  DetachablePages() = default;

  // The tile's first element.
  std::byte* data() const { return data_; }

  // From now on, a write there goes to a private copy of its page. Nothing is copied until then.
  void Detach();

 private:
  Descriptor memory_;  // Until it is detached.
  Mapping mapping_;
  std::byte* data_ = nullptr;
};

}  // namespace hetd::internal
