// The operations that prepare a lattice: "lbm_geometry", "lbm_crossings" and "lbm_lattice".
#include <malloc.h>

#include <memory>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "kernels/lbm/declared.h"
#include "kernels/prepared/host_steps.h"

namespace hetd::lbm {
namespace {

using prepared::ElementsOf;
using prepared::HostSteps;
using scheduler::Access;
using scheduler::Group;
using scheduler::Machine;
using scheduler::Operand;
using scheduler::Scalar;
using scheduler::TaskStream;
using scheduler::Team;

Geometry::Input InputOf(const LbmGeometryArgs& args) {
  Geometry::Input input{
      .size = {args.nx, args.ny},
      .sides = {args.x_low, args.x_high, args.y_low, args.y_high, args.z_low, args.z_high},
      .surfaces = ElementsOf<const SurfaceRecord>(args.surfaces),
      .solid = ElementsOf<const int32_t>(args.solid),
      .cuts = ElementsOf<const CutRecord>(args.cuts),
      .fluid = ElementsOf<const RunRecord>(args.fluid),
      .layer_axis = args.layer_axis};
  if (args.nz != 0) input.size.push_back(args.nz);
  return input;
}

absl::StatusOr<Lattice::Parameters> ParametersOf(const LbmLatticeArgs& args) {
  if (args.collision < 0 || args.collision > static_cast<int64_t>(Collision::kCumulant))
    return absl::InvalidArgumentError("the collision is 0 (BGK), 1 (TRT) or 2 (cumulant)");
  Lattice::Parameters parameters{
      .type = args.f32 ? scheduler::ElementType::kF32 : scheduler::ElementType::kF64,
      .fluid = {.tau = args.tau,
                .collision = static_cast<Collision>(args.collision),
                .force = {args.force_x, args.force_y, args.force_z}},
      .inflow = {.period = args.period, .ramp = args.ramp},
      .slabs = args.slabs,
      .scale = {args.cell_size, {args.corner_x, args.corner_y, args.corner_z}}};
  if (args.rheology) parameters.fluid.rheology = ElementsOf<const RheologyRecord>(args.rheology)[0];
  if (const auto samples = ElementsOf<const double>(args.waveform); !samples.empty()) {
    parameters.inflow.waveform.assign(samples.begin(), samples.end());
  }
  return parameters;
}

void Announce(const Lattice& lattice, const Machine& machine) {
  const Summary& summary = lattice.summary();
  machine.Announce("lbm.population_rows", Scalar::Integer(lattice.population_rows()));
  machine.Announce("lbm.population_columns", Scalar::Integer(lattice.population_columns()));
  machine.Announce("lbm.fluid_cells", Scalar::Integer(summary.fluid_cells));
  machine.Announce("lbm.wall_faces", Scalar::Integer(summary.wall_faces));
  machine.Announce("lbm.max_speed", Scalar::Real(summary.max_speed));
  machine.Announce("lbm.path_length", Scalar::Integer(summary.path_length));
}

}  // namespace

TaskStream Expand(LbmGeometryArgs args, Machine machine) {
  HostSteps steps(machine);
  std::shared_ptr<Geometry> geometry;
  const HostSteps::Work create = [&](Team& team) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(geometry, Geometry::Create(InputOf(args), team));
    return absl::OkStatus();
  };
  const std::vector<Operand> inputs =
      prepared::Inputs({args.surfaces, args.solid, args.cuts, args.fluid});
  co_yield Group(steps.Run(inputs, create));
  if (steps.ok()) machine.Announce("lbm.crossings", Scalar::Integer(geometry->listed_crossings()));
  co_yield steps.Keep(args.geometry_handle, geometry);
}

TaskStream Expand(LbmCrossingsArgs args, Machine machine) {
  HostSteps steps(machine);
  const std::vector<Operand> operands = {{args.crossings, Access::kWrite}};
  const HostSteps::Work list = [&](Team& team) {
    return args.geometry->ListCrossings(ElementsOf<CrossingRecord>(args.crossings).data(), team);
  };
  co_yield Group(steps.Finish(operands, list));
}

TaskStream Expand(LbmLatticeArgs args, Machine machine) {
  HostSteps steps(machine);
  std::shared_ptr<Lattice> lattice;
  const HostSteps::Work create = [&](Team& team) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(Lattice::Parameters parameters, ParametersOf(args));
    HETD_ASSIGN_OR_RETURN(
        lattice, Lattice::Create(*args.geometry, ElementsOf<const BoundaryRecord>(args.boundary),
                                 std::move(parameters), team));
    malloc_trim(0);  // The links were built in many small blocks, which the allocator would keep.
    return absl::OkStatus();
  };
  const std::vector<Operand> inputs =
      prepared::Inputs({args.boundary, args.waveform, args.rheology});
  co_yield Group(steps.Run(inputs, create));
  if (steps.ok()) Announce(*lattice, machine);
  co_yield steps.Keep(args.lattice_handle, lattice);
}

}  // namespace hetd::lbm
