// What LU, Cholesky and QR have in common: each factors a panel, which is a block column from the
// diagonal down, and updates the columns to its right.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "kernels/dense/tile_kernels.h"
#include "scheduler/plan.h"
#include "scheduler/task_stream.h"

namespace hetd::dense {

using scheduler::TaskStream;

// Priorities. The next panel, and what it waits for, overtake the rest of a step's updates: that is
// the look-ahead.
inline constexpr int64_t kPanel = 2;
inline constexpr int64_t kFeedsPanel = 1;
inline constexpr int64_t kTidying = -1;

// One factorisation's tasks.
class Steps {
 public:
  Steps(const Tile& a, int64_t edge) : a_(a), edge_(edge), order_(std::min(a.rows(), a.cols())) {}
  virtual ~Steps() = default;

  virtual Call Panel(int64_t k) const = 0;
  // By panel k, of the block columns [j, j + width). Its product's left operand is the panel below
  // its square top.
  virtual Call Update(int64_t k, int64_t j, int64_t width) const = 0;

  const Tile& a() const { return a_; }
  int64_t panels() const { return (order_ - 1) / edge_ + 1; }
  // The block columns of a wide matrix go on beyond its panels.
  int64_t count() const { return panels() + (a_.cols() - order_ + edge_ - 1) / edge_; }
  int64_t Start(int64_t j) const {
    return j < panels() ? j * edge_ : std::min(order_ + (j - panels()) * edge_, a_.cols());
  }
  // Block columns [j, j + width), from the top of block row k down.
  Tile Columns(int64_t k, int64_t j, int64_t width) const {
    return a_.Block(Start(k), Start(j), a_.rows() - Start(k), Start(j + width) - Start(j));
  }
  Tile PanelOf(int64_t k) const { return Columns(k, k, 1); }
  // Panel k's part of a column that has an element for each of the diagonal's.
  Tile Along(int64_t k, const Tile& column) const {
    return column.Rows(Start(k), Start(k + 1) - Start(k));
  }

 private:
  Tile a_;
  int64_t edge_;
  int64_t order_;
};

// All the panels and updates, in the order that suits the machine.
TaskStream Sweep(const Steps* steps, scheduler::Machine machine);

// Calls sample(rest) for a few steps, each of which stands for its neighbours. `rest` is what is
// left of a at that step. It serves for its shape, and is never touched.
scheduler::Outline OutlineOfSteps(
    const Tile& a, int64_t edge,
    absl::FunctionRef<scheduler::Outline::Stage(const Tile& rest)> sample);

// The edge and the devices for a Sweep. `edge` is 0 to leave it open. `make` gives the steps for a
// matrix and an edge, which are only measured.
scheduler::Plan PlanSweep(const std::string& name, const Tile& a, int64_t edge,
                          const scheduler::Machine& machine,
                          absl::FunctionRef<std::unique_ptr<Steps>(const Tile&, int64_t)> make);

}  // namespace hetd::dense
