#include "kernels/lbm/lattice.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/rounding.h"
#include "base/status_macros.h"
#include "kernels/prepared/handle.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/prepared/parallel.h"

namespace hetd::lbm {
namespace {

using prepared::Allocate;
using prepared::ElementsOf;
using scheduler::ElementType;
using scheduler::Team;
using scheduler::Tile;

absl::Status Check(const Lattice::Parameters& parameters, const Geometry& geometry) {
  const Inflow& inflow = parameters.inflow;
  HETD_RETURN_IF_ERROR(CheckPhysics(geometry.mask().dimensions, parameters.fluid.tau,
                                    parameters.fluid.force, inflow.waveform, inflow.period));
  if (inflow.waveform.size() > 1 &&
      std::ranges::count(geometry.surfaces(), kInlet, &Surface::kind) == 0) {
    return absl::InvalidArgumentError("a waveform needs an inlet");
  }
  for (const auto& [name, steps] : {std::pair("period", inflow.period), {"ramp", inflow.ramp}}) {
    if (steps >= 0 && steps < 0x1p60) continue;
    return absl::InvalidArgumentError(absl::StrCat(name, " cannot be ", steps));
  }
  if (parameters.slabs < 0) return absl::InvalidArgumentError("slabs cannot be negative");
  return absl::OkStatus();
}

}  // namespace

double Inflow::FactorAt(int64_t step) const {
  const auto time = static_cast<double>(step);
  const size_t size = waveform.size();
  const double place = period > 0 ? std::fmod(time, period) / period * size : 0;
  const auto sample = static_cast<size_t>(place);
  const double value =
      std::lerp(waveform[sample % size], waveform[(sample + 1) % size], place - sample);
  return value * RampAt(step);
}

double Inflow::RampAt(int64_t step) const { return RisenPart(static_cast<double>(step), ramp); }

double Inflow::peak() const {
  const auto [least, most] = std::ranges::minmax(waveform);
  return std::max(most, -least);
}

absl::StatusOr<std::shared_ptr<Lattice>> Lattice::Create(const Geometry& geometry,
                                                         absl::Span<const BoundaryRecord> boundary,
                                                         Parameters parameters, Team& team) {
  HETD_RETURN_IF_ERROR(Check(parameters, geometry));
  const Mask& mask = geometry.mask();
  const int64_t layers = mask.extent[mask.axes.layer];
  const bool is_f32 = parameters.type == ElementType::kF32;
  std::shared_ptr<Lattice> lattice(new Lattice);
  lattice->shape_ = Shape::Of(parameters.type, mask.dimensions, mask.extent);
  lattice->axes_ = mask.axes;
  lattice->gauges_.reserve(geometry.surfaces().size());
  for (const Surface& surface : geometry.surfaces())
    lattice->gauges_.emplace_back(mask.dimensions, parameters.fluid.collision, surface.velocity);
  lattice->parameters_ = std::move(parameters);
  HETD_RETURN_IF_ERROR(is_f32 ? lattice->StoreFluid<float>(team)
                              : lattice->StoreFluid<double>(team));
  HETD_ASSIGN_OR_RETURN(const BuiltLinks built, mask.fluid != nullptr
                                                    ? lattice->BuildSparse(geometry, boundary, team)
                                                    : lattice->BuildBox(geometry, boundary, team));
  HETD_RETURN_IF_ERROR(is_f32 ? lattice->StoreLinks<float>(built, layers, team)
                              : lattice->StoreLinks<double>(built, layers, team));
  lattice->summary_ = built.summary;
  lattice->circuit_ = Circuit(mask.dimensions, geometry.surfaces(), lattice->gauges_, built,
                              /*is_steady=*/lattice->parameters_.inflow.waveform.size() == 1);
  return lattice;
}

absl::StatusOr<BuiltLinks> Lattice::BuildBox(const Geometry& geometry,
                                             absl::Span<const BoundaryRecord> boundary,
                                             Team& team) {
  shape_.slips = geometry.slips();
  HETD_ASSIGN_OR_RETURN(flags_,
                        Allocate(team.lease(), "flags", ElementType::kI32, shape_.flags_in_layer(),
                                 geometry.mask().extent[axes_.layer]));
  return BuildLinks(geometry, boundary, parameters_.inflow.peak(),
                    ElementsOf<int32_t>(Tile::Of(*flags_)).data(), shape_.pitch(), team);
}

absl::StatusOr<BuiltLinks> Lattice::BuildSparse(const Geometry& geometry,
                                                absl::Span<const BoundaryRecord> boundary,
                                                Team& team) {
  const CellSet& cells = *geometry.fluid();
  shape_.width = CeilDiv(cells.size(), cells.layers());
  shape_.rows = 1;
  shape_.is_sparse = true;
  HETD_RETURN_IF_ERROR(SparseIndex::CheckLayers(cells));
  HETD_ASSIGN_OR_RETURN(const auto scratch,
                        Allocate(team.lease(), "flags", ElementType::kI32, cells.size()));
  int32_t* const flags = ElementsOf<int32_t>(Tile::Of(*scratch)).data();
  HETD_ASSIGN_OR_RETURN(BuiltLinks built, BuildLinks(geometry, boundary, parameters_.inflow.peak(),
                                                     flags, /*pitch=*/0, team));
  HETD_ASSIGN_OR_RETURN(sparse_, SparseIndex::Create(geometry, flags, built, team));
  return built;
}

template <typename Real>
absl::Status Lattice::StoreFluid(Team& team) {
  HETD_ASSIGN_OR_RETURN(const auto table, parameters_.fluid.Table());
  HETD_ASSIGN_OR_RETURN(fluid_, Allocate(team.lease(), "fluid", type(), kFluidValues));
  std::ranges::copy(table, ElementsOf<Real>(fluid()).begin());
  return absl::OkStatus();
}

template <typename Real>
absl::Status Lattice::StoreLinks(const BuiltLinks& built, int64_t layers, Team& team) {
  std::vector<int64_t> starts(built.blocks.size() + 1);
  for (size_t i = 0; i < built.blocks.size(); ++i) {
    starts[i + 1] = starts[i] + std::ssize(built.blocks[i]);
  }
  const int64_t columns = std::max<int64_t>(starts.back(), 1);  // A buffer is never empty.
  HETD_ASSIGN_OR_RETURN(links_,
                        Allocate(team.lease(), "links", ElementType::kI32, kLinkInts, columns));
  HETD_ASSIGN_OR_RETURN(link_values_,
                        Allocate(team.lease(), "link values", type(), kLinkValues, columns));

  Link* const table = ElementsOf<Link>(links()).data();
  Real* const all_values = ElementsOf<Real>(link_values()).data();
  HETD_RETURN_IF_ERROR(prepared::ForEach(team, std::ssize(built.blocks), 1, [&](int64_t block) {
    for (int64_t i = starts[block]; const BuiltLink& from : built.blocks[block]) {
      Real* const values = all_values + i * kLinkValues;
      table[i++] = from.link;
      values[kDistance] = from.distance;
      values[kAmount] = from.amount - (from.link.kind() == kOutlet ? datum() : 0);
      values[kOutgoing] = values[kIncoming] =
          (1 - datum()) * WeightOf(shape_.dimensions(), from.link.direction());
    }
  }));

  first_link_.resize(layers + 1);
  for (int64_t layer = 1; layer <= layers; ++layer) {
    first_link_[layer] = std::ranges::lower_bound(table + first_link_[layer - 1],
                                                  table + starts.back(), layer, {}, &Link::layer) -
                         table;
  }
  return absl::OkStatus();
}

std::vector<std::shared_ptr<scheduler::Buffer>> Lattice::buffers() const {
  std::vector all = sparse_ ? sparse_->buffers() : std::vector{flags_};
  all.insert(all.end(), {fluid_, links_, link_values_});
  return all;
}

Range Lattice::CellsIn(Range layers) const {
  const auto first_of = [&](int64_t layer) {
    return sparse_ ? sparse_->cells().FirstCellOfLayer(layer) : layer * shape_.cells_in_layer();
  };
  return {first_of(layers.first), first_of(layers.end)};
}

Range Lattice::PopulationColumnsOf(Range layers) const {
  if (!sparse_) return layers;
  const SparseLayout& layout = sparse_->layout();
  return {layout.Start(layers.first) / kChunk, layout.Start(layers.end) / kChunk};
}

Tile Lattice::FlagsOf(Range layers) const {
  return sparse_ ? sparse_->IndexOf(layers) : Tile::Of(*flags_).Cols(layers.first, layers.size());
}

Range LayersOfFlows(const Lattice& lattice, int64_t cells, int64_t first_layer) {
  Range layers = {first_layer, first_layer};
  while (layers.end < lattice.layers() &&
         lattice.CellsIn({first_layer, layers.end + 1}).size() <= cells)
    ++layers.end;
  return layers;
}

absl::Status CheckFlows(const Lattice& lattice, const std::optional<Tile>& flows,
                        int64_t first_layer) {
  const int64_t cells = flows ? flows->cols() : lattice.CellsIn({0, lattice.layers()}).size();
  if (first_layer >= 0 && first_layer < lattice.layers() &&
      lattice.CellsIn(LayersOfFlows(lattice, cells, first_layer)).size() == cells) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      cells, " cells from layer ", first_layer,
      " on are not whole layers of the lattice, which has ", lattice.layers(), " layers of ",
      lattice.sparse() != nullptr ? "about " : "", lattice.shape().cells_in_layer(), " cells"));
}

absl::Status CheckCircuit(const Lattice& lattice, const std::optional<Tile>& circuit) {
  if (circuit || lattice.circuit().empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "a surface has a resistance or holds its pressure, so the steps need a circuit");
}

absl::Status CheckBoxPopulations(const Lattice& lattice, const Tile& populations) {
  if (lattice.sparse() != nullptr || (populations.rows() == lattice.population_rows() &&
                                      populations.cols() == lattice.population_columns())) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "the populations must be ", lattice.population_rows(), " by ", lattice.population_columns()));
}

}  // namespace hetd::lbm
