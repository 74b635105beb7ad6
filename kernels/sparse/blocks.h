// A sliced matrix's rows as blocks, each of which stays on one device, and the tasks on them.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "kernels/sparse/steering.h"
#include "kernels/sparse/tasks.h"
#include "scheduler/operation/kernel.h"
#include "scheduler/placement/machine.h"

namespace hetd::sparse {

struct SlicedMatrix {
  scheduler::Tile slices, offsets, values;
  int64_t rows;
  int64_t cols;
};

// Each stream must run to its end before the next is made.
class Blocks {
 public:
  using Tile = scheduler::Tile;
  using Vectors = std::array<std::optional<Tile>, kVectors>;

  Blocks(const SlicedMatrix& matrix, scheduler::Machine machine);

  // Reads the table of slices, and places the blocks. It comes first.
  scheduler::TaskStream Survey();
  // Places them anew, by what the cost model has learned.
  void Place();
  // Makes room on each device for all of `in` that it will read, so that its own part and its
  // neighbours' halos lie together, and only those move.
  scheduler::TaskStream Reserve(Tile in);

  struct Factors {
    Product kind;
    Tile in, out;
    std::optional<Tile> against, scales;
  };

  // With `numbers`, each takes its scalars from that tile. A product then needs `against`.
  scheduler::TaskStream Multiply(Factors factors, std::optional<Tile> numbers = std::nullopt);
  scheduler::TaskStream Apply(Update which, const Vectors* vectors, double a, double b,
                              std::optional<Tile> numbers = std::nullopt);
  // Waits for the latest of those two, and sets sums().
  scheduler::Call Total();
  // Gives `read` the host's address of `tile`, or sets failed().
  scheduler::Call Read(const Tile& tile, std::function<void(const std::byte*)> read);

  // Whether one accelerator has all the blocks, and can steer an iteration.
  bool CanSteer() const;
  // In the place of Total: see SteeringTask.
  scheduler::Call Steer(Update next, const Tile& state, const Tile& numbers) const;

  const Sums& sums() const { return sums_; }
  // The tile whose failure Survey, Total or Read has met.
  const std::optional<Tile>& failed() const { return failed_; }
  // Whether the table of slices fits the other tiles.
  bool is_sound() const { return is_sound_; }

 private:
  struct Range {
    int64_t size() const { return end - first; }

    int64_t first;
    int64_t end;
  };
  struct Block {
    Range slices, steps, units, cols;
    scheduler::DeviceSet devices = scheduler::kAllDevices;
    int64_t first_sum = 0;
  };

  void Cut(absl::Span<const Slice> slices);
  double HaloBytes() const;
  Tile RowsOf(const Tile& vector, const Block& block) const;
  scheduler::Operand SumsOf(const Block& block) const;

  const SlicedMatrix matrix_;
  const scheduler::Machine machine_;
  const scheduler::Work product_;
  std::vector<int> devices_;
  int64_t piece_bytes_ = 0;
  std::vector<Block> pieces_;  // Of about equal work. A block is a run of them.
  std::vector<int> places_;    // Of the pieces.
  std::vector<Block> blocks_;
  std::shared_ptr<scheduler::Buffer> partial_sums_;
  Sums sums_ = {};
  std::optional<Tile> failed_;
  bool is_sound_ = true;
};

}  // namespace hetd::sparse
