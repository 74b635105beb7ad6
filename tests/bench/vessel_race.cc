// LatticeRace::RunVessel.
#include <malloc.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/vector3.h"
#include "hetd/flow/voxelise.h"
#include "tests/bench/lattice_race.h"
#include "tests/bench/workloads.h"
#include "tests/support/files.h"

namespace hetd::bench {
namespace {

// The inflow starts at once, so that the fluid moves within the few steps that are timed.
absl::StatusOr<Lattice> MakeAorta(const Job& job, const flow::Settings& settings, Storage storage) {
  HETD_ASSIGN_OR_RETURN(flow::Voxelised vessel, flow::Voxelise(settings));
  LatticeSpec& spec = vessel.description.spec;
  spec.storage = storage;
  spec.inflow.ramp = 0;
  return Lattice::Create(job, spec, vessel.geometry);
}

// The two storages share what their walls leak differently, and so differ a little.
absl::Status CheckAgree(const Job& job, const Lattice& fluid, const Lattice& box) {
  HETD_ASSIGN_OR_RETURN(const FlowField ours, fluid.Fields(job));
  HETD_ASSIGN_OR_RETURN(const FlowField theirs, box.Fields(job));
  double difference = 0, size = 0;
  ours.ForEach([&](const Cell& cell, const Flow& flow) {
    const Vector3 apart = space::Minus(flow.velocity, theirs(cell).velocity);
    difference += space::Dot(apart, apart);
    size += space::Dot(flow.velocity, flow.velocity);
  });
  if (std::sqrt(difference / size) < 0.03) return absl::OkStatus();
  return absl::InternalError("the vessel's fluid differs from its full box");
}

}  // namespace

absl::Status LatticeRace::RunVessel(std::optional<double> target) const {
  const std::filesystem::path path =
      test::SourceDirectory().parent_path() / "shared/data/vessels/aorta3d.stl";
  if (!exists(path)) {
    LeaveOut("aorta3d.stl", absl::StrCat(path.string(), " is missing"));
    return absl::OkStatus();
  }
  flow::Settings settings{.precision = "f32"};
  settings.vessel.path = path;
  settings.vessel.resolution = 40.0 * static_cast<double>(setup.lattice_edge) / 256;
  malloc_trim(0);
  const double before = ProcessBytes(getpid(), "smaps_rollup", "Pss:");
  HETD_ASSIGN_OR_RETURN(const Lattice fluid, MakeAorta(job, settings, Storage::kFluid));
  malloc_trim(0);
  const hetd::Run first = job.Submit(fluid.Steps(steps));
  HETD_ASSIGN_OR_RETURN(const double peak, PeakBytes(setup.daemon->pid(), job, first));
  Verdict("Aorta: peak PSS, in bytes a fluid cell",
          {(peak - before) / static_cast<double>(fluid.fluid_cells())}, Bound::kAtMost, 200);

  HETD_ASSIGN_OR_RETURN(const Lattice box, MakeAorta(job, settings, Storage::kBox));
  HETD_RETURN_IF_ERROR(job.Submit(box.Steps(steps)).Wait());
  const auto turn = [&](const Lattice& lattice) {
    return [&] {
      Settle();
      return Timed([&] { return job.Submit(lattice.Steps(steps)).Wait(); });
    };
  };
  HETD_RETURN_IF_ERROR(
      Time(3, steps * fluid.fluid_cells(),
           {{absl::StrCat("Aorta, f32, ", fluid.fluid_cells(), " fluid cells"), turn(fluid)},
            {"the same in a full box", turn(box)}},
           target));
  return CheckAgree(job, fluid, box);
}

}  // namespace hetd::bench
