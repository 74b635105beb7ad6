// A lattice that is ready to step: its fluid, and the flags and links that were built from its
// geometry. The populations and the clock are the client's buffers, and come with each operation.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/lattice_arrays.h"
#include "kernels/lbm/circuit.h"
#include "kernels/lbm/fluid.h"
#include "kernels/lbm/geometry.h"
#include "kernels/lbm/layout.h"
#include "kernels/lbm/link_builder.h"
#include "kernels/lbm/sparse_index.h"
#include "scheduler/memory/buffer.h"
#include "scheduler/memory/prepared.h"
#include "scheduler/memory/tile.h"
#include "scheduler/operation/team.h"

namespace hetd::lbm {

// The factor of the inlets' velocities, over time.
struct Inflow {
  // The waveform repeats, and is linear between its samples. The ramp is half a cosine.
  double FactorAt(int64_t step) const;
  double RampAt(int64_t step) const;
  double peak() const;

  std::vector<double> waveform = {1};
  double period = 0;  // In steps, as is the ramp.
  double ramp = 0;
};

// Where a lattice lies, in metres, for messages. A cell's size is 0 if that is not known.
struct Scale {
  double cell_size = 0;
  Vector3 corner = {};
};

class Lattice : public scheduler::Prepared {
 public:
  struct Parameters {
    scheduler::ElementType type = scheduler::ElementType::kF64;
    Fluid fluid;
    Inflow inflow;
    int64_t slabs = 0;  // 0 leaves the number open.
    Scale scale;
  };

  // Whether an f32 lattice has given up the differences from rest between requests, so that the
  // client's own code can use the populations. Operations read and change it as they expand, which
  // for those on the same populations is in program order.
  struct Rounding {
    bool is_whole = false;
    // How many requests in a row have been too short for the force to outweigh that rounding.
    int64_t short_requests = 0;
  };

  static absl::StatusOr<std::shared_ptr<Lattice>> Create(const Geometry& geometry,
                                                         absl::Span<const BoundaryRecord> boundary,
                                                         Parameters parameters,
                                                         scheduler::Team& team);

  std::vector<std::shared_ptr<scheduler::Buffer>> buffers() const override;

  const Shape& shape() const { return shape_; }
  Axes axes() const { return axes_; }
  scheduler::ElementType type() const { return shape_.type; }
  int64_t layers() const { return std::ssize(first_link_) - 1; }
  int64_t surfaces() const { return std::ssize(gauges_); }
  const InletGauge& gauge(int64_t surface) const { return gauges_[surface]; }
  const Parameters& parameters() const { return parameters_; }
  const Summary& summary() const { return summary_; }
  const Circuit& circuit() const { return circuit_; }
  // Null for a full box.
  const SparseIndex* sparse() const { return sparse_.get(); }

  // The stored cells of some layers, by their numbers, and the columns that hold their data.
  Range CellsIn(Range layers) const;
  Range PopulationColumnsOf(Range layers) const;
  Range FieldColumnsOf(Range layers) const { return sparse_ ? CellsIn(layers) : layers; }

  int64_t population_rows() const { return sparse_ ? kChunk : shape_.populations_in_layer(); }
  int64_t population_columns() const { return PopulationColumnsOf({0, layers()}).end; }
  int64_t field_rows() const {
    return sparse_ ? 1 + shape_.dimensions() : shape_.fields_in_layer();
  }
  int64_t field_columns() const { return FieldColumnsOf({0, layers()}).end; }

  // A stored population is less the datum times its weight: see moments.cl. The links' values, and
  // the populations within a request, have the first of these.
  double datum() const { return type() == scheduler::ElementType::kF32 ? 1 : 0; }
  double datum_between_requests() const { return rounding_.is_whole ? 0 : datum(); }
  Rounding& rounding() { return rounding_; }

  // Tasks take parts of these as operands, so they move between devices like any tile. Only steps
  // write, and only to the values. The last two have a column for each link, or one if there is
  // none.
  scheduler::Tile fluid() const { return scheduler::Tile::Of(*fluid_); }
  // A full box's flags, or a sparse lattice's index.
  scheduler::Tile FlagsOf(Range layers) const;
  scheduler::Tile links() const { return scheduler::Tile::Of(*links_); }
  scheduler::Tile link_values() const { return scheduler::Tile::Of(*link_values_); }
  Range LinksIn(Range layers) const { return {first_link_[layers.first], first_link_[layers.end]}; }
  int64_t link_count() const { return first_link_.back(); }

 private:
  Lattice() = default;

  absl::StatusOr<BuiltLinks> BuildBox(const Geometry& geometry,
                                      absl::Span<const BoundaryRecord> boundary,
                                      scheduler::Team& team);
  absl::StatusOr<BuiltLinks> BuildSparse(const Geometry& geometry,
                                         absl::Span<const BoundaryRecord> boundary,
                                         scheduler::Team& team);
  template <typename Real>
  absl::Status StoreFluid(scheduler::Team& team);
  template <typename Real>
  absl::Status StoreLinks(const BuiltLinks& built, int64_t layers, scheduler::Team& team);

  Shape shape_ = {};
  Axes axes_;
  std::vector<InletGauge> gauges_;  // By surface.
  Parameters parameters_;
  Summary summary_;
  Rounding rounding_;
  Circuit circuit_;
  std::shared_ptr<scheduler::Buffer> fluid_, links_, link_values_;
  // One of these is set.
  std::shared_ptr<scheduler::Buffer> flags_;
  std::unique_ptr<const SparseIndex> sparse_;
  std::vector<int64_t> first_link_;  // Of each layer, and then the count.
};

// The most layers from `first_layer` on that have at most this many cells.
Range LayersOfFlows(const Lattice& lattice, int64_t cells, int64_t first_layer);
// Whether `flows`, with a column for each cell, are those of whole layers from `first_layer` on.
absl::Status CheckFlows(const Lattice& lattice, const std::optional<scheduler::Tile>& flows,
                        int64_t first_layer);
// Whether there is one, if the lattice needs it.
absl::Status CheckCircuit(const Lattice& lattice, const std::optional<scheduler::Tile>& circuit);
// Whether they have the shape of the lattice's, if it is a full box.
absl::Status CheckBoxPopulations(const Lattice& lattice, const scheduler::Tile& populations);

}  // namespace hetd::lbm
