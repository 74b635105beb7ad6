#include "kernels/sparse/cycle_map.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "kernels/sparse/matrix_operator.h"
#include "scheduler/placement/cost_model.h"
#include "scheduler/placement/shares.h"

namespace hetd::sparse {

std::optional<int> DeviceForMultigrid(std::shared_ptr<const Matrix> a,
                                      const multigrid::Hierarchy& hierarchy,
                                      const scheduler::Machine& machine) {
  constexpr int64_t kUsualVectors = 12;
  int64_t bytes = a->bytes() + kUsualVectors * a->rows() * SizeOf(a->type()), largest = 0;
  for (const auto& buffer : hierarchy.buffers()) {
    bytes += scheduler::Tile::Of(*buffer).bytes();
    largest = std::max(largest, scheduler::Tile::Of(*buffer).bytes());
  }
  scheduler::DeviceSet roomy = 0;
  for (const int device : AbleDevices(machine, a->type())) {
    if (device == machine.model->host() ||
        (bytes <= machine.RoomOn(device) && largest <= MaxPartBytes(machine, device)))
      roomy |= scheduler::Only(device);
  }
  if (roomy == 0) return std::nullopt;
  if (std::has_single_bit(roomy)) return std::countr_zero(roomy);
  // The fastest is the one that would get the most rows of the matrix alone.
  const MatrixOperator spread(std::move(a), machine.With(roomy));
  std::map<int, int64_t> rows;
  for (const RowBlock& block : spread.blocks()) rows[std::countr_zero(block.devices)] += block.rows;
  return std::ranges::max_element(rows, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace hetd::sparse
