#include "client/flow/case.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/byte_count.h"
#include "base/status_macros.h"
#include "client/flow/collision.h"
#include "client/flow/obstacles.h"
#include "client/flow/presets.h"
#include "client/flow/readings.h"
#include "client/flow/setting_options.h"
#include "client/flow/vessel.h"
#include "client/flow/waveform_file.h"
#include "client/formats/side_names.h"

namespace hetd::flow {
namespace {

absl::Status AddSides(const Sides& sides, Case& flow) {
  const int dimensions = flow.spec.dimensions();
  std::array<bool, 3> is_closed = {};
  for (int side = 0; side < 2 * dimensions; ++side) {
    is_closed[side / 2] = sides[side] && sides[side]->surface;
  }
  for (int side = 0; side < 6; ++side) {
    if (!sides[side] || !sides[side]->surface) continue;
    Surface surface = *sides[side]->surface;
    if (dimensions == 2 && (side >= 4 || surface.velocity[2] != 0)) {
      return absl::InvalidArgumentError(
          absl::StrCat(formats::kSideNames[side], ": a lattice of two dimensions has no z"));
    }
    if (sides[side]->is_parabolic) {
      surface.profile = [is_closed, side, extent = flow.spec.extent()](const Vector3& point) {
        double factor = 1;
        for (int axis = 0; axis < 3; ++axis) {
          const double across = point[axis] / static_cast<double>(extent[axis]);
          if (axis != side / 2 && is_closed[axis]) factor *= 6 * across * (1 - across);
        }
        return factor;
      };
    }
    if (flow.length == 0) flow.speed = std::max(flow.speed, Length(surface.velocity));
    flow.peak_speed =
        std::max(flow.peak_speed, (surface.profile ? 1.5 : 1) * Length(surface.velocity));
    flow.geometry.sides[side] = flow.geometry.Add(surface);
  }
  return absl::OkStatus();
}

// Refuses what only a vessel can have, and SI units that are given in part.
absl::Status CheckBoxSettings(const Settings& settings) {
  const VesselSettings& given = settings.vessel;
  if (given != VesselSettings{
                   .units = given.units, .viscosity = given.viscosity, .density = given.density}) {
    return absl::InvalidArgumentError(
        "--box, --resolution, --flow-rate, --inlet, --waveform, --rheology, --average, openings "
        "and "
        "their outlets need --vessel");
  }
  if (!settings.speed) {
    if (given == VesselSettings() && !settings.length) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "--units, --length, --viscosity and --density need --vessel, or a preset with --speed");
  }
  if (settings.preset.empty() || !settings.force.empty())
    return absl::InvalidArgumentError("--speed needs a preset, and goes with no --force");
  if (settings.length.has_value() != given.units.empty())
    return absl::InvalidArgumentError(
        "--speed needs either --length, or the --units of an STL solid");
  if (!given.density || given.viscosity.has_value() == settings.re.has_value())
    return absl::InvalidArgumentError("--speed needs --density, and either --viscosity or --re");
  return absl::OkStatus();
}

absl::Status SetSiUnits(const Settings& settings, Case& flow) {
  Units& units = flow.units;
  if (!settings.length && units.of_file.empty())
    return absl::InvalidArgumentError("--units needs --solid with an .stl file");
  units.are_si = true;
  if (settings.length) units.length = *settings.length / flow.length;
  units.time = units.length * flow.speed / *settings.speed;
  units.density = *settings.vessel.density;
  return absl::OkStatus();
}

absl::Status MakeBox(const Settings& settings, Case& flow) {
  HETD_RETURN_IF_ERROR(CheckBoxSettings(settings));
  const Preset& preset = FindPreset(settings.preset);
  flow.name = settings.preset.empty() ? "box" : settings.preset;
  if (!settings.size.empty()) HETD_RETURN_IF_ERROR(SetSize(settings.size, "--size", flow));
  HETD_ASSIGN_OR_RETURN(const absl::string_view format, SolidFormatOf(settings.solid));
  HETD_RETURN_IF_ERROR(AddMask(settings, format, flow));
  if (flow.spec.size.empty()) {
    if (preset.size.empty()) {
      return absl::InvalidArgumentError(
          "name a preset, or give the lattice a size: by --size, --init, a mask or --vessel");
    }
    HETD_RETURN_IF_ERROR(SetSize(preset.size, flow.name, flow));
  }
  HETD_RETURN_IF_ERROR(AddBodies(settings, format, flow));

  Sides sides;
  HETD_RETURN_IF_ERROR(preset.build(settings, flow, sides));
  if (settings.speed) HETD_RETURN_IF_ERROR(SetSiUnits(settings, flow));
  for (int side = 0; side < 6; ++side) {
    if (!settings.sides[side]) continue;
    sides[side] = settings.sides[side];
    if (std::optional<Surface>& surface = sides[side]->surface)
      surface->velocity = Scaled(surface->velocity, 1 / flow.units.speed());
  }
  if (!settings.force.empty()) {
    if (settings.force.size() != flow.spec.size.size()) {
      return absl::InvalidArgumentError("--force needs one component for each of the size's");
    }
    std::ranges::copy(settings.force, flow.spec.force.begin());
  }
  HETD_RETURN_IF_ERROR(AddSides(sides, flow));
  flow.peak_speed = std::max(flow.peak_speed, flow.speed);
  if (!settings.inflow) return absl::OkStatus();
  if (std::ranges::count(flow.geometry.surfaces, Surface::Kind::kInlet, &Surface::kind) == 0) {
    return absl::InvalidArgumentError("[inflow] needs an inlet");
  }
  const double default_ramp = std::exchange(flow.spec.inflow, *settings.inflow).ramp;
  Inflow& inflow = flow.spec.inflow;
  inflow.period /= flow.units.time;
  inflow.ramp = inflow.ramp > 0 ? inflow.ramp / flow.units.time : default_ramp;
  flow.peak_speed *= PeakOf(inflow);
  return absl::OkStatus();
}

}  // namespace

int64_t Case::fluid_cells() const {
  return fluid != nullptr ? fluid->size() : mask().cells() - std::ranges::count(geometry.solid, 1);
}

double MetresIn(const std::string& unit) {
  return unit == "m" ? 1 : unit == "cm" ? 1e-2 : unit == "mm" ? 1e-3 : 1e-6;
}

absl::Status CheckMemory(const LatticeSpec& spec, double fluid_cells, const std::string& source) {
  const absl::StatusOr<double> bytes = Lattice::BytesFor(
      {.size = spec.size, .type = spec.type, .storage = spec.storage}, fluid_cells);
  if (!bytes.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(source, ": ", bytes.status().message()));
  }
  const auto memory = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (*bytes <= memory) return absl::OkStatus();
  return absl::OutOfRangeError(
      absl::StrCat(source, ": a lattice of ", absl::StrJoin(spec.size, " x "), " needs ",
                   ByteCount(*bytes), ", and this machine's memory is ", ByteCount(memory)));
}

absl::Status SetSize(const std::vector<int64_t>& size, const std::string& source, Case& flow) {
  if (!flow.spec.size.empty() && flow.spec.size != size) {
    return absl::InvalidArgumentError(
        absl::StrCat(source, ": its size is ", absl::StrJoin(size, " x "),
                     ", and the lattice's is ", absl::StrJoin(flow.spec.size, " x ")));
  }
  flow.spec.size = size;
  return CheckMemory(flow.spec, /*fluid_cells=*/0, source);
}

std::optional<double> ReynoldsOf(const Settings& settings, const Case& flow) {
  if (settings.re || !settings.speed) return settings.re;
  return *settings.speed * settings.length.value_or(flow.length * flow.units.length) *
         *settings.vessel.density / *settings.vessel.viscosity;
}

absl::Status SetViscosity(const Settings& settings, double default_speed, double default_re,
                          Case& flow) {
  const std::optional<double> re = ReynoldsOf(settings, flow);
  flow.speed = settings.velocity.value_or(default_speed);
  flow.spec.tau =
      settings.tau.value_or(0.5 + 3 * flow.speed * flow.length / re.value_or(default_re));
  if (!settings.tau || !re) return absl::OkStatus();
  if (settings.velocity) {
    return absl::InvalidArgumentError(
        "the Reynolds number, --velocity and --tau determine each other: give at most two");
  }
  flow.speed = *re * flow.viscosity() / flow.length;
  return absl::OkStatus();
}

absl::StatusOr<Case> MakeCase(Settings settings) {
  Case flow;
  flow.spec.type = settings.precision == "f32" ? ElementType::kF32 : ElementType::kF64;
  flow.spec.collision = CollisionNamed(settings.collision);
  flow.spec.slabs = settings.slabs;
  if (settings.vessel.path.empty()) {
    HETD_RETURN_IF_ERROR(MakeBox(settings, flow));
  } else {
    if (!settings.vessel.waveform.empty()) HETD_RETURN_IF_ERROR(ApplyWaveformFile(settings));
    HETD_RETURN_IF_ERROR(MakeVessel(settings, flow));
  }
  flow.spec.storage = settings.storage == "box"     ? Storage::kBox
                      : settings.storage == "fluid" ? Storage::kFluid
                                                    : BestStorage(flow.spec, flow.geometry);
  if (flow.units.are_si) {
    flow.spec.cell_size = flow.units.length;
    flow.spec.corner = flow.units.corner;
  }
  HETD_RETURN_IF_ERROR(Lattice::BytesFor(flow.spec).status());
  HETD_RETURN_IF_ERROR(ChooseCollision(settings, flow));
  HETD_RETURN_IF_ERROR(AddProbes(settings.probes, flow));
  if (const Inflow& inflow = flow.spec.inflow; inflow.waveform.size() > 1) {
    constexpr int kPeriods = 3;
    flow.runs_until_steady = false;
    flow.default_steps = std::max(flow.default_steps, inflow.ramp + kPeriods * inflow.period);
  }
  return flow;
}

Description Describe(const Case& flow) {
  Description description = {
      .name = flow.name,
      .spec = flow.spec,
      .fluid_cells = flow.fluid_cells(),
      .memory_bytes =
          Lattice::BytesFor(flow.spec, static_cast<double>(flow.fluid_cells())).value_or(0),
      .speed = flow.speed,
      .mach = flow.mach(),
      .units = flow.units,
      .warnings = flow.warnings,
      .why_collision = flow.why_collision};
  if (Varies(flow.spec.inflow)) description.period = flow.spec.inflow.period * flow.units.time;
  if (flow.length > 0) description.reynolds = flow.reynolds();
  description.openings.reserve(flow.ports.size());
  for (const Port& port : flow.ports) {
    description.openings.push_back({port.side >= 0 ? formats::kSideNames[port.side] : "interior",
                                    port.is_inlet,
                                    Moved(flow.units.corner, port.centre, flow.units.length),
                                    port.diameter * flow.units.length, port.normal});
  }
  return description;
}

absl::StatusOr<Voxelised> Voxelise(const Settings& settings) {
  HETD_RETURN_IF_ERROR(CheckSettings(settings));
  HETD_ASSIGN_OR_RETURN(Case flow, MakeCase(settings));
  Voxelised made{Describe(flow), std::move(flow.geometry), std::move(flow.initial)};
  if (settings.storage == "auto") made.description.spec.storage = Storage::kBox;
  return made;
}

}  // namespace hetd::flow
