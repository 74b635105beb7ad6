// Lattice-Boltzmann flow on D2Q9 or D3Q19, in lattice units. docs/lattices.md has the mathematics.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "hetd/buffer.h"
#include "hetd/geometry.h"
#include "hetd/job.h"
#include "hetd/task.h"

namespace hetd {
namespace internal {
struct StoredFluid;
}

// The cumulant collision has a subgrid model, and stays stable where the cells are too coarse for
// the others.
enum class Collision : uint8_t { kBgk, kTrt, kCumulant };

// Which cells a lattice stores and steps. Only a full box has populations() and slip walls.
enum class Storage : uint8_t { kBox, kFluid };

// A shear-thinning fluid. At the shear rate γ, its viscosity is that of the lattice's tau times
// 1 + (ratio − 1) (1 + (time γ)^a)^((n − 1) / a).
struct CarreauYasuda {
  double ratio = 1;
  double time = 1;
  double a = 2;
  double n = 1;
};

// The factor of the inlets' velocities, over time.
struct Inflow {
  // Evenly spaced over one period, and linear in between.
  std::vector<double> waveform = {1};
  double period = 0;  // In steps.
  double ramp = 0;    // The steps over which it rises smoothly from nothing.
};

struct LatticeSpec {
  int dimensions() const { return static_cast<int>(size.size()); }
  // With 1 for the third in two dimensions.
  Cell extent() const { return {size[0], size[1], size.size() > 2 ? size[2] : 1}; }

  std::vector<int64_t> size;  // Two extents for D2Q9, or three for D3Q19.
  ElementType type = ElementType::kF64;
  double tau = 1;  // The viscosity is (tau - ½) / 3.
  Collision collision = Collision::kBgk;
  Vector3 force = {};  // On each cell.
  Inflow inflow;
  // 0 leaves it to the executor. There are at most a quarter as many as cells along the last axis.
  int64_t slabs = 0;
  Storage storage = Storage::kBox;
  std::optional<CarreauYasuda> rheology = {};
  // If a cell has a size, in metres, the message on an instability also gives its place from here.
  double cell_size = 0;
  Vector3 corner = {};
};

// The one that takes less time and memory, for a program that does not need populations().
Storage BestStorage(const LatticeSpec& spec, const Geometry& geometry);

// The directions cₖ, and their weights.
absl::Span<const Cell> LatticeDirections(int dimensions);
double LatticeWeight(int dimensions, int direction);

// Where a value lies in a buffer that is seen flat. `k` is a direction, or a component of a field.
struct LatticeLayout {
  int64_t operator()(const Cell& cell, int64_t k = 0) const {
    return cell[0] + cell[1] * y_stride + cell[2] * z_stride + k * k_stride;
  }

  int64_t y_stride = 0;
  int64_t z_stride = 0;
  int64_t k_stride = 0;
};

struct Flow {
  double density = 1;
  Vector3 velocity = {};
};

// The flow in every cell at one time. A solid cell has density 1 and no velocity.
class FlowField {
 public:
  Flow operator()(const Cell& cell) const {
    return fluid_ != nullptr ? OfFluid(cell) : At(layout_(cell));
  }
  // Visits each cell that the lattice stores.
  void ForEach(absl::FunctionRef<void(const Cell&, const Flow&)> visit) const;

  // Of the fastest cell.
  double PeakMach() const;
  // Reasons to doubt the flow, each a sentence for the user.
  std::vector<std::string> Warnings() const;

  // Of the run that computed it, with the bytes that came to the host.
  const RunReport& report() const { return report_; }

 private:
  friend class Lattice;

  Flow At(int64_t place) const {
    const auto at = [&](int k) {
      const int64_t index = place + k * layout_.k_stride;
      return f32_ != nullptr ? double{f32_[index]} : f64_[index];
    };
    return {1 + at(0), {at(1), at(2), dimensions_ == 3 ? at(3) : 0}};
  }
  Flow OfFluid(const Cell& cell) const;

  std::shared_ptr<const internal::StoredFluid> fluid_;  // Null for a full box.
  std::shared_ptr<const void> view_;
  // One of these is set. The first component is the density less 1.
  const float* f32_ = nullptr;
  const double* f64_ = nullptr;
  LatticeLayout layout_;
  Cell extent_ = {};
  int dimensions_ = 0;
  RunReport report_;
};

// What a surface and the fluid exchanged in the latest step.
struct Load {
  Vector3 force = {};  // On the surface, without that of the ambient pressure.
  double inflow = 0;   // The mass that came into the fluid.
  // The mean on an inlet or an outlet, above that of density 1. See also Lattice::PressureLevel.
  double pressure = 0;
};

// A shared handle on a lattice in the executor. Its data stay on the devices that step it.
class Lattice {
 public:
  // Starts at rest, with density 1. Refuses a geometry in which an inlet reaches no outlet. The
  // geometry's callbacks run on the calling thread, and are not kept.
  static absl::StatusOr<Lattice> Create(const Job& job, const LatticeSpec& spec,
                                        const Geometry& geometry = {});
  // The memory that a lattice needs apart from its special links, or what is wrong with `spec`.
  // `fluid_cells` counts only with Storage::kFluid.
  static absl::StatusOr<double> BytesFor(const LatticeSpec& spec, double fluid_cells = 0);

  const LatticeSpec& spec() const { return spec_; }
  int64_t fluid_cells() const { return fluid_cells_; }
  // Reasons to doubt a flow on it, each a sentence for the user. `speed` is one that the flow is
  // known to reach, apart from those of its walls and inlets.
  std::vector<std::string> Warnings(double speed = 0) const;

  // One request, for a job or a graph. An even count costs least. It fails, naming the step and
  // the cell, if a cell's density ceases to be positive or its speed reaches 1.
  Task Steps(int64_t count) const;
  // Sets each cell to the equilibrium of its flow, which in a fluid cell must be finite.
  absl::Status Initialise(const std::function<Flow(const Cell&)>& flow) const;

  // These wait for the steps that have been submitted.
  absl::StatusOr<FlowField> Fields(const Job& job, const RunOptions& options = {}) const;
  // By surface. Of a wall at rest, only one that is measured has its whole load.
  absl::StatusOr<std::vector<Load>> Loads() const;
  // What to add to every pressure. It is 0 unless an outlet has a resistance: then the lattice has
  // only the differences between its outlets, so that their common level does not compress it.
  absl::StatusOr<double> PressureLevel() const;

  // The post-collision populations, for views and for your own kernels between steps. What lies
  // between the cells' places, and in solid cells, means nothing.
  //
  // Until the first call, an f32 lattice keeps differences from rest, which have more digits. That
  // call waits for its steps and converts it, and from then on each request ends by rounding.
  //
  // They need Storage::kBox. Otherwise each use of this buffer fails, and says so.
  const Buffer& populations() const;
  LatticeLayout layout() const;
  // The same buffer without that conversion, to save or restore a lattice exactly. It holds each
  // population less datum() times its weight. The datum is 1 or 0.
  const Buffer& stored() const { return populations_; }
  double datum() const;
  // Where population k of a cell lies in that buffer, or -1 if the cell is not stored.
  int64_t StoredAt(const Cell& cell, int k) const;
  // If a surface has a resistance or holds its pressure: their state in f64, to save and restore.
  const std::optional<Buffer>& circuit() const { return circuit_; }
  // One int64_t: the steps so far, from which the inflow takes its time.
  const Buffer& clock() const { return clock_; }

 private:
  struct Shared;

  Lattice(LatticeSpec spec, Buffer handle, Buffer populations, Buffer clock);

  LatticeSpec spec_;
  Buffer handle_, populations_, clock_;
  std::optional<Buffer> circuit_;
  std::shared_ptr<const internal::StoredFluid> fluid_;  // Null for a full box.
  int64_t surfaces_ = 0;
  int64_t fluid_cells_ = 0;
  int64_t wall_faces_ = 0;
  double max_speed_ = 0;     // Of the walls and inlets.
  int64_t path_length_ = 0;  // The most cells from an inlet to its nearest outlet.
  std::shared_ptr<Shared> shared_;
};

}  // namespace hetd
