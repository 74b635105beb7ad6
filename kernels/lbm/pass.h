// The tasks of a lattice, as steps.cc makes them and as their variants read them.
//
// A "body" task takes one pass over a slab. Its streaming step has to leave out the outermost layer
// on each side, and its local step the outermost two. A "seam" task then catches up the four layers
// where two slabs meet. So a task takes two steps on data that it loads once, and only seams reach
// into a neighbour. A lattice of one slab is its own neighbour, and one "ring" task can take many
// passes over it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "kernels/lbm/layout.h"
#include "scheduler/operation/call.h"
#include "scheduler/operation/launch.h"

namespace hetd::lbm {

inline constexpr int64_t kHalo = 2;  // The layers that a seam takes from each side.

// The first step of a task in which a cell's density was not positive, or its speed not below 1.
struct Instability {
  static constexpr int64_t kReals = 3;

  int64_t step = 0;  // From 1, or 0 for none.
  double density = 0;
  double speed2 = 0;
};

// A task's scalars. Its first operand is a tile for an Instability, and the rest are those of its
// Parts. A seam has two parts, and the other tasks one.
struct Pass {
  enum class Kind : uint8_t { kBody, kSeam, kRing };

  static Pass Of(scheduler::ElementType type, absl::Span<const scheduler::Scalar> scalars);
  void AppendTo(scheduler::Call& call) const;

  int64_t steps() const { return std::ssize(inflow_factors); }
  // The datum of the populations that a step reads, and so of those that the one before it writes.
  double DatumBefore(int64_t step) const {
    return (step == 0 && reads_whole) || (step == steps() && writes_whole) ? 0 : datum;
  }
  // By how much the datum of the links' values is higher than that.
  double OffsetBefore(int64_t step) const { return datum - DatumBefore(step); }
  // The failure that names the step, or OK if there was no instability.
  absl::Status StatusOf(const Instability& instability) const;

  Shape shape;
  Fluid fluid;
  // Of the populations and the links' values: see collide.cl. The first step may read, and the last
  // may write, whole populations instead.
  double datum = 0;
  bool reads_whole = false;
  bool writes_whole = false;
  Kind kind = Kind::kRing;
  std::array<bool, 2> has_links = {};
  int64_t steps_before = 0;
  absl::InlinedVector<double, 2> inflow_factors;  // One for each step.
};

// The operands for a run of adjacent layers. The last two are there only if it has links.
struct Part {
  int64_t layers() const { return populations->cols; }

  const scheduler::PlacedTile* populations;
  const scheduler::PlacedTile* flags;
  const scheduler::PlacedTile* links = nullptr;
  const scheduler::PlacedTile* values = nullptr;
};
using Parts = absl::InlinedVector<Part, 2>;
Parts PartsOf(const Pass& pass, const scheduler::Launch& launch);

// Where each stage of a pass applies, along one axis.
struct Stages {
  static Stages Body(int64_t first, int64_t end) {
    return {{first, end}, {first + 1, end - 1}, {first + 2, end - 2}, 1};
  }
  // Before index `at`, on a ring of `extent`.
  static Stages Seam(int64_t at, int64_t extent) {
    const int64_t first = at + extent - kHalo;
    return {{},
            {first + 1, first + 1 + std::min(kHalo, extent)},
            {first, first + std::min(2 * kHalo, extent)},
            3};
  }

  Range reflect;  // The links' rules, on the populations that the last pass left.
  Range streaming;
  Range local;
  int64_t lag;  // In a sweep, how far the local step must stay behind the streaming one.
};

// How many strips the CPU cuts a layer's rows into. The workers share those of one task.
int64_t StripsOf(const Shape& shape);

// The variants: on_host.cc and on_device.cc. A measurement has a Pass of no steps, and its fields
// in the place of the instability.
absl::Status PassOnHost(const scheduler::Launch& launch);
absl::Status MeasureOnHost(const scheduler::Launch& launch);
absl::Status PassOnDevice(const scheduler::Launch& launch);
absl::Status MeasureOnDevice(const scheduler::Launch& launch);

// All the device code for one kind of lattice.
std::string DeviceSource(scheduler::ElementType type, int directions);

}  // namespace hetd::lbm
