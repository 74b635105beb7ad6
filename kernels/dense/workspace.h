// The scratch matrices of an algorithm that also has steps on the host.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/dense/tile_kernels.h"
#include "kernels/prepared/host_steps.h"

namespace hetd::dense {

class Workspace : public prepared::HostSteps {
 public:
  using HostSteps::HostSteps;

  // Zeros, stored by columns, within the job's quota. A refusal is the steps' failure. After any
  // failure the tile has its shape and no memory, and may be given only to a step, which is
  // skipped.
  Tile New(std::string name, ElementType type, int64_t rows, int64_t cols);
  // The same with undefined contents, in pages that an earlier algorithm may have left.
  Tile NewUncleared(std::string name, ElementType type, int64_t rows, int64_t cols);
  // Its memory goes back once its tasks have ended.
  void Release(const Tile& tile);

 private:
  void ReserveMargin(ElementType type, int64_t rows, int64_t cols);
  Tile Hold(absl::StatusOr<std::shared_ptr<scheduler::Buffer>> buffer, ElementType type,
            int64_t rows, int64_t cols);

  std::optional<std::shared_ptr<void>> margin_;
  std::vector<std::shared_ptr<scheduler::Buffer>> buffers_;
};

}  // namespace hetd::dense
