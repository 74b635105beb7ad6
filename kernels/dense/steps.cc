#include "kernels/dense/steps.h"

#include "kernels/dense/host_block.h"

namespace hetd::dense {

Call Steps::Watch(int64_t k) const {
  const Tile top = Top(k, k, 1);
  return Inspect(top, [watcher = attempt_.watcher, top](const absl::StatusOr<std::byte*>& address) {
    if (address.ok()) watcher->See(OnHostAt(top, *address).Diagonal());
  });
}

}  // namespace hetd::dense
