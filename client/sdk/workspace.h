// The buffers that one call works in, asked for together to save round trips.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/status_macros.h"
#include "hetd/job.h"

namespace hetd::internal {

class Workspace {
 public:
  // Create will set `tile`, which is valid for as long as this object lasts.
  void AddScratch(BufferSpec spec, std::optional<Tile>& tile) {
    spec.options.scratch = true;
    specs_.push_back(std::move(spec));
    tiles_.push_back(&tile);
  }

  absl::Status Create(const Job& job) {
    HETD_ASSIGN_OR_RETURN(buffers_, job.CreateBuffers(specs_));
    for (size_t i = 0; i < buffers_.size(); ++i) *tiles_[i] = buffers_[i].tile();
    return absl::OkStatus();
  }

 private:
  std::vector<BufferSpec> specs_;
  std::vector<std::optional<Tile>*> tiles_;
  std::vector<Buffer> buffers_;
};

}  // namespace hetd::internal
