// The tasks of a lattice, as steps.cc makes them and as their variants read them.
//
// A "body" task takes one pass of a few steps over a slab. Each step has to leave out one more
// layer on each side. A "seam" task then catches up the layers where two slabs meet. So a task
// takes several steps on data that it loads once, and only seams reach into a neighbour. A lattice
// of one slab is its own neighbour, and one "ring" task can take many passes over it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/lbm/lattice.h"
#include "kernels/lbm/layout.h"
#include "scheduler/operation/call.h"
#include "scheduler/operation/launch.h"

namespace hetd::lbm {

// The fewest steps in a pass, which are also the layers that its seam takes from each side.
inline constexpr int64_t kMinDepth = 2;

// The first step of a task in which a cell's density was not positive, or its speed not below 1.
struct Instability {
  static constexpr int64_t kReals = 6;

  int64_t step = 0;  // From 1, or 0 for none.
  double density = 0;
  double speed2 = 0;
  Cell cell = {};  // In the order of the lattice's axes.
};

// A task's scalars. Its operands are a tile for an Instability, the fluid's table, and those of its
// Parts. A seam has two parts, and the other tasks one.
struct Pass {
  enum class Kind : uint8_t { kBody, kSeam, kRing };

  // One of no steps.
  static Pass Of(const Lattice& lattice);
  static Pass Of(scheduler::ElementType type, absl::Span<const scheduler::Scalar> scalars);
  // Adds a part to a call that has its first two operands. Its scalars come last.
  void AppendPart(const Lattice& lattice, const scheduler::Operand& populations, Range part,
                  scheduler::Call& call);
  void AppendTo(scheduler::Call& call) const;

  int64_t steps() const { return std::ssize(inflow_factors); }
  // The datum of the populations that a step reads, and so of those that the one before it writes.
  double DatumBefore(int64_t step) const {
    return (step == 0 && reads_whole) || (step == steps() && writes_whole) ? 0 : datum;
  }
  // By how much the datum of the links' values is higher than that.
  double OffsetBefore(int64_t step) const { return datum - DatumBefore(step); }
  // The failure that names the step and the cell, or OK if there was no instability.
  absl::Status StatusOf(const Instability& instability) const;

  Shape shape;
  int64_t layers = 0;  // Of the lattice.
  Axes axes;
  LayerLimits limits;  // Of a sparse lattice.
  bool has_local_rates = false;
  double tau = 1;
  Scale scale;

  // Of the populations and the links' values: see moments.cl. The first step may read, and the last
  // may write, whole populations instead.
  double datum = 0;
  bool reads_whole = false;
  bool writes_whole = false;
  Kind kind = Kind::kRing;
  int64_t depth = kMinDepth;  // The most steps in a pass. It is even.
  std::array<bool, 2> has_links = {};
  int64_t steps_before = 0;
  absl::InlinedVector<double, 8> inflow_factors;  // One for each step.
};

// The operands for a run of adjacent layers.
struct Part {
  int64_t layers() const { return by_layer().cols; }
  int64_t first_layer() const { return by_layer().origin_col; }
  const scheduler::PlacedTile& by_layer() const {
    return directory != nullptr ? *directory : *populations;
  }

  const scheduler::PlacedTile* populations;
  const scheduler::PlacedTile* flags;                // Or a sparse lattice's index.
  const scheduler::PlacedTile* directory = nullptr;  // Of a sparse lattice.
  // These are there only if it has links.
  const scheduler::PlacedTile* links = nullptr;
  const scheduler::PlacedTile* values = nullptr;
};
using Parts = absl::InlinedVector<Part, 2>;
Parts PartsOf(const Pass& pass, const scheduler::Launch& launch);

// What a pass does to each cell, in order. Stage 0 starts the links' rules on the populations that
// the last pass left. Then come pairs of a streaming and a local step.
struct Stage {
  enum class Kind : uint8_t { kReflect, kStreaming, kSwap, kLocal };

  // How many follow stage 0, in a pass of this many steps.
  static int64_t CountFor(int64_t steps) { return steps + steps % 2; }
  // Of the pass that takes `steps` of a task's steps, from its step `first` on.
  static Stage Of(int64_t number, int64_t first, int64_t steps) {
    if (number == 0) return {Kind::kReflect, first, first};
    const int64_t step = first + std::min(number, steps) - 1;
    if (number % 2 == 0) return {Kind::kLocal, step, number < steps ? step + 1 : kNone};
    return number < steps ? Stage{Kind::kStreaming, step, step + 1}
                          : Stage{Kind::kSwap, step, kNone};
  }

  bool collides() const { return kind == Kind::kStreaming || kind == Kind::kLocal; }
  bool is_local() const { return kind == Kind::kReflect || kind == Kind::kLocal; }
  // The links that it takes as blocked, besides those of the walls.
  int32_t also_blocked() const { return is_local() ? ~kSolid : 0; }

  static constexpr int64_t kNone = -1;

  Kind kind;
  int64_t step;
  int64_t reflects_for;  // The step whose links' rules it then starts, or kNone.
};

// Where each stage of a pass applies, along one axis.
struct Region {
  static Region Body(Range range) { return {range, 1, range.size()}; }
  // Round index `at`, on a ring of `extent`.
  static Region Seam(int64_t at, int64_t extent) { return {{at, at}, -1, extent}; }
  static Region Whole(int64_t extent) { return {{0, extent}, 0, extent}; }

  Range At(int64_t stage) const {
    const int64_t first = start.first + stage * shrinking;
    return {first, std::clamp(start.end - stage * shrinking, first, first + most)};
  }

  Range start;
  int64_t shrinking;  // On each side, with each stage.
  int64_t most;
};

// How many strips the CPU cuts a layer's rows into. The workers share those of one task.
int64_t StripsOf(const Shape& shape);

// The variants. A measurement has a Pass of no steps, and its fields in the place of the
// instability.
absl::Status BoxPassOnHost(const scheduler::Launch& launch, const Pass& pass);
absl::Status BoxMeasureOnHost(const scheduler::Launch& launch, const Pass& pass);
absl::Status SparsePassOnHost(const scheduler::Launch& launch, const Pass& pass);
absl::Status SparseMeasureOnHost(const scheduler::Launch& launch, const Pass& pass);
absl::Status PassOnDevice(const scheduler::Launch& launch);
absl::Status MeasureOnDevice(const scheduler::Launch& launch);

// All the device code for one kind of lattice.
std::string DeviceSource(scheduler::ElementType type, int directions, bool is_sparse,
                         bool has_local_rates);

}  // namespace hetd::lbm
