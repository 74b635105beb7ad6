#include "hetd/lattice.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <numbers>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/lattice_arrays.h"
#include "base/lattice_model.h"
#include "base/status_macros.h"
#include "base/vector3.h"
#include "client/sdk/buffer_batch.h"
#include "client/sdk/lattice_geometry.h"
#include "client/sdk/prepared.h"
#include "hetd/operations/lbm.h"

namespace hetd {
namespace {

using internal::BorrowedJob;

// The errors from compressibility are about 5% at these.
constexpr double kMaxMach = 0.3;
constexpr double kMinCrossingsInPeriod = 20;  // Of sound, from an inlet to an outlet.

// Initialise sends about this many cells' flows at a time, and fills the next while those are used.
constexpr int64_t kCellsInBatch = 1 << 16;

lbm::PopulationLayout PopulationLayoutOf(const LatticeSpec& spec) {
  return {.element_bytes = SizeOf(spec.type),
          .directions = std::ssize(LatticeDirections(spec.dimensions())),
          .width = spec.size[0],
          .rows = spec.dimensions() == 3 ? spec.size[1] : 1};
}

// Given the strides of a row within a layer, of a layer, and of `k`.
LatticeLayout LayoutOf(int dimensions, int64_t row, int64_t layer, int64_t k) {
  return dimensions == 3 ? LatticeLayout{row, layer, k} : LatticeLayout{layer, 0, k};
}

std::vector<std::string> WarnOfMach(double mach) {
  if (mach <= kMaxMach) return {};
  return {
      absl::StrFormat("the Mach number reaches %.3g: above %g the fluid is far from incompressible",
                      mach, kMaxMach)};
}

// Calls visit(cell) on each cell of some layers that a lattice stores, in its order.
void ForEachStored(const Cell& extent, int dimensions, const internal::StoredFluid* fluid,
                   int64_t first_layer, int64_t end_layer, const auto& visit) {
  const lbm::Axes axes = fluid != nullptr ? fluid->cells.axes() : lbm::Axes::OfBox(dimensions);
  const auto visit_run = [&](int64_t layer, int64_t row, int64_t first, int64_t end) {
    for (int64_t at = first; at < end; ++at) visit(axes.CellOf({at, row, layer}));
  };
  if (fluid == nullptr) {
    for (int64_t layer = first_layer; layer < end_layer; ++layer) {
      for (int64_t row = 0; row < extent[axes.row]; ++row) visit_run(layer, row, 0, extent[0]);
    }
    return;
  }
  const lbm::CellSet& cells = fluid->cells;
  for (int64_t i = cells.FirstRunOfLayer(first_layer); i < cells.FirstRunOfLayer(end_layer); ++i) {
    const lbm::RunRecord& run = cells.runs()[i];
    visit_run(run.layer, run.row, run.first, run.end());
  }
}

// The Windkessels at the start, or nothing if there are none.
std::vector<double> FirstCircuit(const Geometry& geometry) {
  constexpr int64_t kRows = lbm::kRowsOf<lbm::CircuitRecord, double>;
  std::vector<double> values;
  for (size_t i = 0; i < geometry.surfaces.size(); ++i) {
    const Windkessel& windkessel = geometry.surfaces[i].windkessel;
    if (windkessel.proximal == 0 && windkessel.distal == 0 && !geometry.surfaces[i].holds_pressure)
      continue;
    values.resize(kRows * (geometry.surfaces.size() + 1));
    reinterpret_cast<lbm::CircuitRecord*>(values.data())[i].stored = windkessel.initial;
  }
  return values;
}

}  // namespace

// What the copies of a Lattice have in common, besides their buffers.
struct Lattice::Shared {
  std::once_flag conversion;
  std::atomic<bool> is_whole = false;
  std::optional<Buffer> refusal;  // Stands for the populations() that a sparse lattice lacks.

  // A flow may read its loads every few steps, so their buffer is made only once.
  std::mutex loads_mutex;
  std::optional<Buffer> loads;
};

Flow FlowField::OfFluid(const Cell& cell) const {
  const int64_t index = fluid_->cells.IndexOf(cell);
  return index == lbm::CellSet::kAbsent ? Flow() : At(index * (1 + dimensions_));
}

void FlowField::ForEach(absl::FunctionRef<void(const Cell&, const Flow&)> visit) const {
  if (dimensions_ == 0) return;
  const int64_t layers = fluid_ != nullptr ? fluid_->cells.layers() : extent_[dimensions_ - 1];
  int64_t index = 0;
  ForEachStored(extent_, dimensions_, fluid_.get(), 0, layers, [&](const Cell& cell) {
    visit(cell, At(fluid_ != nullptr ? index++ * (1 + dimensions_) : layout_(cell)));
  });
}

double FlowField::PeakMach() const {
  double peak = 0;
  ForEach([&](const Cell&, const Flow& flow) {
    peak = std::max(peak, space::Dot(flow.velocity, flow.velocity));
  });
  return std::sqrt(3 * peak);
}

std::vector<std::string> FlowField::Warnings() const { return WarnOfMach(PeakMach()); }

absl::Span<const Cell> LatticeDirections(int dimensions) { return lbm::DirectionsOf(dimensions); }

double LatticeWeight(int dimensions, int direction) { return lbm::WeightOf(dimensions, direction); }

absl::StatusOr<double> Lattice::BytesFor(const LatticeSpec& spec, double fluid_cells) {
  HETD_RETURN_IF_ERROR(lbm::CheckSize(spec.size));
  if (spec.type != ElementType::kF32 && spec.type != ElementType::kF64) {
    return absl::InvalidArgumentError("a lattice holds f32 or f64");
  }
  HETD_RETURN_IF_ERROR(lbm::CheckPhysics(spec.dimensions(), spec.tau, spec.force,
                                         spec.inflow.waveform, spec.inflow.period));
  // Beside its populations, each cell has 32 bits of flags. A vessel's cells also need about
  // four times as much to find their neighbours and walls.
  const lbm::PopulationLayout layout = PopulationLayoutOf(spec);
  if (spec.storage == Storage::kFluid)
    return fluid_cells *
           static_cast<double>(layout.directions * layout.element_bytes + 5 * sizeof(int32_t));
  return static_cast<double>(spec.size.back()) * static_cast<double>(layout.rows * layout.pitch()) *
         static_cast<double>(layout.directions * layout.element_bytes + sizeof(int32_t));
}

Lattice::Lattice(LatticeSpec spec, Buffer handle, Buffer populations, Buffer clock)
    : spec_(std::move(spec)),
      handle_(std::move(handle)),
      populations_(std::move(populations)),
      clock_(std::move(clock)),
      shared_(std::make_shared<Shared>()) {}

absl::StatusOr<Lattice> Lattice::Create(const Job& job, const LatticeSpec& spec,
                                        const Geometry& geometry) {
  HETD_ASSIGN_OR_RETURN(const double bytes, BytesFor(spec));
  if (bytes > 0x1p62) {
    return absl::OutOfRangeError(absl::StrCat("the lattice needs ", bytes, " bytes"));
  }
  HETD_ASSIGN_OR_RETURN(const auto fluid, internal::FluidToStore(spec, geometry));
  std::optional<Buffer> populations, clock, handle, circuit, refusal;
  std::optional<Tile> waveform, rheology;
  internal::BufferBatch batch;
  // A full box comes first, so that one which does not fit is refused before any work.
  if (fluid) {
    batch.Add({spec.type, 1, 1, {.name = "populations"}}, refusal);
  } else {
    batch.Add({spec.type,
               PopulationLayoutOf(spec).layer_size(),
               spec.size.back(),
               {.name = "populations"}},
              populations);
  }
  batch.Add({ElementType::kI64, 1, 1, {.name = "clock"}}, clock);
  batch.Add(internal::HandleSpec("lattice"), handle);
  batch.AddCopy<double>("waveform", {spec.inflow.waveform}, waveform);
  const auto [ratio, time, a, n] = spec.rheology.value_or(CarreauYasuda());
  const double thinning[] = {ratio, time, a, n};
  if (spec.rheology) batch.AddCopy<double>("rheology", {thinning}, rheology);
  const std::vector<double> first_circuit = FirstCircuit(geometry);
  batch.AddCopy<double>("circuit", {first_circuit}, circuit,
                        lbm::kRowsOf<lbm::CircuitRecord, double>);
  HETD_RETURN_IF_ERROR(batch.Create(job));

  HETD_ASSIGN_OR_RETURN(const RunReport report, [&]() -> absl::StatusOr<RunReport> {
    HETD_ASSIGN_OR_RETURN(const internal::PreparedGeometry prepared,
                          internal::PrepareGeometry(job, spec, geometry, fluid.get()));
    const Run run = job.Submit(LbmLattice(
        *handle, prepared.handle, prepared.boundary, waveform, rheology, spec.tau,
        spec.type == ElementType::kF32, static_cast<int64_t>(spec.collision), spec.force[0],
        spec.force[1], spec.force[2], spec.inflow.period, spec.inflow.ramp, spec.slabs,
        spec.cell_size, spec.corner[0], spec.corner[1], spec.corner[2]));
    HETD_RETURN_IF_ERROR(run.Wait());
    return run.report();
  }());
  // A vessel's geometry needs half as much as its populations, and has been freed by now.
  if (fluid) {
    HETD_ASSIGN_OR_RETURN(populations, job.CreateBuffer({spec.type,
                                                         lbm::SparseLayout::kChunk,
                                                         fluid->layout.columns(),
                                                         {.name = "populations"}}));
  }
  HETD_RETURN_IF_ERROR(job.Submit(LbmInitialise(*handle, *populations, *clock)).Wait());
  Lattice lattice(spec, *handle, *populations, *clock);
  lattice.circuit_ = circuit;
  lattice.fluid_ = fluid;
  lattice.shared_->refusal = refusal;
  lattice.surfaces_ = std::ssize(geometry.surfaces);
  lattice.fluid_cells_ = report.integer_results.at("lbm.fluid_cells");
  lattice.wall_faces_ = report.integer_results.at("lbm.wall_faces");
  lattice.max_speed_ = report.results.at("lbm.max_speed");
  lattice.path_length_ = report.integer_results.at("lbm.path_length");
  return lattice;
}

std::vector<std::string> Lattice::Warnings(double speed) const {
  using std::numbers::sqrt3;
  std::vector<std::string> warnings = WarnOfMach(std::max(speed, max_speed_) * sqrt3);
  const double crossing = static_cast<double>(path_length_) * sqrt3;
  const auto [least, most] = std::ranges::minmax(spec_.inflow.waveform);
  if (least < most && spec_.inflow.period < kMinCrossingsInPeriod * crossing) {
    warnings.push_back(absl::StrFormat(
        "sound takes %.0f steps from the inlet to an outlet, so with a period of %.0f steps the "
        "fluid resonates; an incompressible one needs a period of at least %.0f",
        crossing, spec_.inflow.period, kMinCrossingsInPeriod * crossing));
  }
  // In a slit of width H, BGK adds (16 Λ − 3) / 2H² to the mean speed.
  const double width = 2 * static_cast<double>(fluid_cells_) / static_cast<double>(wall_faces_);
  const double slip = 8 * (std::pow(spec_.tau - 0.5, 2) - lbm::kMagicParameter) / (width * width);
  if (spec_.collision == Collision::kBgk && spec_.tau > 1.5 && slip > 0.05) {
    warnings.push_back(absl::StrFormat(
        "with tau = %.3g the fluid slips along walls, by about %.0f%% of its mean speed; use a tau "
        "near 1, or TRT",
        spec_.tau, 100 * slip));
  }
  return warnings;
}

double Lattice::datum() const {
  return spec_.type == ElementType::kF32 && !shared_->is_whole ? 1 : 0;
}

const Buffer& Lattice::populations() const {
  const Buffer& buffer = fluid_ != nullptr ? *shared_->refusal : populations_;
  if (datum() == 0 && fluid_ == nullptr) return buffer;
  std::call_once(shared_->conversion, [&] {
    // If it fails, so does each use of the buffer. But a request that is refused changes nothing,
    // so it is repeated until the limit on queued tasks or on requests lets it through.
    const auto is_refused = [&] {
      const BorrowedJob job(handle_);
      const Run run = job->Submit(LbmMakeWhole(handle_, buffer));
      const absl::Status status = run.Wait();
      return absl::IsResourceExhausted(status) && !run.report().cause && job.IsAlive();
    };
    while (is_refused()) absl::SleepFor(absl::Milliseconds(20));
    shared_->is_whole = fluid_ == nullptr;
  });
  return buffer;
}

LatticeLayout Lattice::layout() const {
  const lbm::PopulationLayout layout = PopulationLayoutOf(spec_);
  return LayoutOf(spec_.dimensions(), layout.directions * layout.pitch(), layout.layer_size(),
                  layout.pitch());
}

int64_t Lattice::StoredAt(const Cell& cell, int k) const {
  if (fluid_ == nullptr) return layout()(cell, k);
  const int64_t index = fluid_->cells.IndexOf(cell);
  if (index == lbm::CellSet::kAbsent) return -1;
  return fluid_->layout.PlaceOf(cell[fluid_->cells.axes().layer], index, k);
}

Task Lattice::Steps(int64_t count) const {
  return LbmSteps(handle_, populations_, clock_, circuit_, count);
}

absl::Status Lattice::Initialise(const std::function<Flow(const Cell&)>& flow) const {
  const BorrowedJob job(handle_);
  const int64_t layers = fluid_ != nullptr ? fluid_->cells.layers() : spec_.size.back();
  const auto cells_before = [&](int64_t layer) {
    return fluid_ != nullptr ? fluid_->cells.FirstCellOfLayer(layer)
                             : layer * spec_.size[0] * PopulationLayoutOf(spec_).rows;
  };
  std::vector<int64_t> edges = {0};  // Of the batches, none of which is empty.
  int64_t most = 0;
  for (int64_t layer = 1; layer <= layers; ++layer) {
    const int64_t count = cells_before(layer) - cells_before(edges.back());
    if (layer < layers && (count < kCellsInBatch || cells_before(layer) == cells_before(layers)))
      continue;
    edges.push_back(layer);
    most = std::max(most, count);
  }
  HETD_ASSIGN_OR_RETURN(
      const std::vector<Buffer> buffers,
      job->CreateBuffers(
          {ElementType::kF64, lbm::kRowsOf<lbm::FlowRecord, double>, most, {.name = "flows"}},
          edges.size() > 2 ? 2 : 1));
  std::optional<Run> previous;
  for (size_t i = 1; i < edges.size(); ++i) {
    const Buffer& buffer = buffers[(i - 1) % 2];
    const Tile flows = buffer.tile().Cols(0, cells_before(edges[i]) - cells_before(edges[i - 1]));
    HETD_ASSIGN_OR_RETURN(View<double> view, buffer.Overwrite<double>({.tile = flows}));
    lbm::FlowRecord* record = internal::RecordsOf<lbm::FlowRecord>(view).data();
    ForEachStored(spec_.extent(), spec_.dimensions(), fluid_.get(), edges[i - 1], edges[i],
                  [&](const Cell& cell) {
                    const auto [density, velocity] = flow(cell);
                    *record++ = {density, velocity};
                  });
    view.Close();
    if (previous) HETD_RETURN_IF_ERROR(previous->Wait());
    previous = job->Submit(LbmInitialise(handle_, populations_, clock_, flows, edges[i - 1]));
  }
  return previous->Wait();
}

absl::StatusOr<FlowField> Lattice::Fields(const Job& job, const RunOptions& options) const {
  const int64_t cells = fluid_ != nullptr ? 1 : spec_.size[0] * PopulationLayoutOf(spec_).rows;
  const int64_t values = (1 + spec_.dimensions()) * cells;  // In a column.
  HETD_ASSIGN_OR_RETURN(
      const Buffer buffer,
      job.CreateBuffer({spec_.type,
                        values,
                        fluid_ != nullptr ? fluid_->cells.size() : spec_.size.back(),
                        {.name = "fields"}}));
  const Run run = job.Submit(LbmFields(handle_, populations_, buffer), options);
  HETD_RETURN_IF_ERROR(run.Wait());
  FlowField field;
  field.fluid_ = fluid_;
  field.extent_ = spec_.extent();
  field.layout_ = LayoutOf(spec_.dimensions(), spec_.size[0], values, cells);
  field.dimensions_ = spec_.dimensions();
  field.report_ = run.report();
  const auto open = [&]<typename T>(const T*& data) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(View<const T> view, buffer.Read<T>());
    data = view.data();
    field.report_.bytes_copied += view.bytes_copied();
    field.view_ = std::make_shared<View<const T>>(std::move(view));
    return absl::OkStatus();
  };
  HETD_RETURN_IF_ERROR(spec_.type == ElementType::kF32 ? open(field.f32_) : open(field.f64_));
  return field;
}

absl::StatusOr<std::vector<Load>> Lattice::Loads() const {
  const BorrowedJob job(handle_);
  const std::lock_guard lock(shared_->loads_mutex);
  std::optional<Buffer>& buffer = shared_->loads;
  if (!buffer) {
    HETD_ASSIGN_OR_RETURN(buffer, job->CreateMatrix<double>(lbm::kRowsOf<lbm::LoadRecord, double>,
                                                            surfaces_, {.name = "loads"}));
  }
  // The view is asked for before the run has ended, which saves a round trip.
  const Run run = job->Submit(LbmLoads(handle_, clock_, *buffer));
  const absl::StatusOr<View<const double>> view = buffer->Read<double>();
  HETD_RETURN_IF_ERROR(run.Wait());
  HETD_RETURN_IF_ERROR(view.status());
  std::vector<Load> loads;
  loads.reserve(surfaces_);
  for (const auto& [force, inflow, pressure] : internal::RecordsOf<const lbm::LoadRecord>(*view)) {
    loads.push_back({force, inflow, pressure});
  }
  return loads;
}

absl::StatusOr<double> Lattice::PressureLevel() const {
  if (!circuit_) return 0;
  HETD_ASSIGN_OR_RETURN(const View<const double> view, circuit_->Read<double>());
  return internal::RecordsOf<const lbm::CircuitRecord>(view).back().pressure;
}

}  // namespace hetd
