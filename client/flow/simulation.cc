#include "hetd/flow/simulation.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iterator>
#include <numbers>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/flow/collision.h"
#include "client/flow/field_files.h"
#include "client/flow/picture.h"
#include "client/flow/runner.h"
#include "client/flow/setting_options.h"

namespace hetd::flow {
namespace {

using Start = Simulation::Start;
using JobSource = Simulation::JobSource;

absl::Status CheckRunOptions(const Options& options) {
  for (const std::string& path : options.outputs)
    HETD_RETURN_IF_ERROR(WithContext("--output", CheckFieldPath(path)));
  HETD_RETURN_IF_ERROR(formats::CheckChoice("--picture", options.picture, kPictures));
  HETD_RETURN_IF_ERROR(formats::CheckAtLeast("--every", options.every, 0));
  if (options.checkpoint_every <= absl::ZeroDuration())
    return absl::InvalidArgumentError("--checkpoint-every: expected a number of seconds above 0");
  return formats::CheckPath("--save-state", options.save_state, {".npy"});
}

// A state or a checkpoint may replace the one that the run began with, but a table has no such use.
absl::Status CheckTablesSpare(const std::vector<std::string>& inputs, const Options& options) {
  for (const std::string& input : inputs) {
    for (const std::string& table : {options.series, options.forces}) {
      if (std::error_code missing; std::filesystem::equivalent(input, table, missing))
        return absl::InvalidArgumentError(table + ": it is an input too, and would be overwritten");
    }
  }
  return absl::OkStatus();
}

// Of those that depend on the case.
absl::Status CheckOutputsOf(const Case& flow, const Options& options) {
  if (options.every > 0 && options.outputs.empty())
    return absl::InvalidArgumentError("--every needs -o");
  for (const std::string& path : options.outputs) {
    if (!flow.is_vessel() && absl::EndsWithIgnoreCase(path, ".vtp"))
      return absl::InvalidArgumentError(path +
                                        ": a .vtp file is of a vessel's wall, and needs --vessel");
  }
  return CheckPicture(options.picture, flow);
}

absl::StatusOr<StopRule> StopRuleOf(const Settings& settings, const Case& flow) {
  constexpr double kDefaultTolerance = 1e-5;
  constexpr int64_t kMaxIntervals = 2000;  // Without --steps, in which to become steady.
  if (settings.time && (settings.steps || !flow.units.are_si))
    return absl::InvalidArgumentError("--time needs a flow in SI units, and goes with no --steps");
  if (settings.time)
    return StopRule{std::llround(std::min(*settings.time / flow.units.time, 0x1p60)),
                    settings.steady};
  if (settings.steps) return StopRule{*settings.steps, settings.steady};
  if (settings.steady || flow.runs_until_steady)
    return StopRule{
        kMaxIntervals * SteadyInterval(flow), settings.steady.value_or(kDefaultTolerance),
        /*stops_unsettled=*/flow.is_vessel() || flow.spec.collision == Collision::kCumulant};
  if (flow.default_steps > 0) return StopRule{std::llround(std::min(flow.default_steps, 0x1p60))};
  return absl::InvalidArgumentError("say how long to run: --steps or --steady");
}

// What to blame for a geometry that the lattice refuses.
std::string GeometrySource(const Settings& settings, const Case& flow) {
  const std::string &file = settings.case_file, &solid = settings.solid;
  if (flow.is_vessel() || (file.empty() && solid.empty())) return flow.name;
  return absl::StrCat(file, file.empty() || solid.empty() ? "" : " with ", solid);
}

// `state` is the file of --init or --restart, if there is one.
absl::Status LoadFirstState(std::optional<StateFile> state, Start& start) {
  const Options& options = start.options;
  if (start.is_resumed) {
    HETD_ASSIGN_OR_RETURN(state, StateFile::Open(options.recovery->latest));
  }
  if (!state)
    return start.flow.initial ? start.lattice.Initialise(start.flow.initial) : absl::OkStatus();
  HETD_RETURN_IF_ERROR(state->ReadInto(start.flow, start.lattice));
  if (!start.is_resumed && options.restart.empty()) return state->Finish();
  HETD_ASSIGN_OR_RETURN(start.history, state->Resume(start.flow, start.lattice));
  if (start.history.step <= start.stop.last_step) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      options.restart, ": it is at step ", start.history.step, ", and the run is to stop at ",
      start.stop.last_step, "; --steps counts from the start"));
}

template <typename T>
absl::Status CopyState(const Lattice& from, const Lattice& to) {
  HETD_ASSIGN_OR_RETURN(const View<const T> source, from.stored().Read<T>());
  HETD_ASSIGN_OR_RETURN(const View<T> target, to.stored().Overwrite<T>());
  std::ranges::copy(source.flat(), target.data());
  return absl::OkStatus();
}

// A state may be faster than anything that the settings tell of.
absl::Status FitCollisionToState(const Settings& settings, Start& start) {
  Case& flow = start.flow;
  if (settings.collision != "auto" || flow.spec.collision == Collision::kCumulant)
    return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(const FlowField field, start.lattice.Fields(start.job));
  if (!SwitchToCumulant(field.PeakMach() / std::numbers::sqrt3, flow)) return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(Lattice lattice, Lattice::Create(start.job, flow.spec, flow.geometry));
  HETD_RETURN_IF_ERROR((flow.spec.type == ElementType::kF32
                            ? CopyState<float>
                            : CopyState<double>)(start.lattice, lattice));
  start.lattice = std::move(lattice);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Start>> Prepare(JobSource open_job, Settings settings,
                                               const Options& options, bool resumes) {
  std::optional<StateFile> state;
  if (const std::string& path = options.restart.empty() ? options.init : options.restart;
      !path.empty()) {
    HETD_ASSIGN_OR_RETURN(state, StateFile::Open(path));
    settings.state_size = state->size();
    settings.is_in_motion = !options.init.empty() && !settings.is_of_first_release;
    if (settings.size.empty() && settings.vessel.path.empty()) settings.size = state->size();
  }
  HETD_ASSIGN_OR_RETURN(Case flow, MakeCase(settings));
  if (!options.forces.empty()) {
    if (flow.geometry.solid.empty() && !flow.is_vessel())
      return absl::InvalidArgumentError("--forces needs a solid");
    flow.geometry.surfaces[Case::kObstacle].is_measured = true;
  }
  HETD_RETURN_IF_ERROR(CheckOutputsOf(flow, options));
  HETD_ASSIGN_OR_RETURN(const StopRule stop, StopRuleOf(settings, flow));

  HETD_ASSIGN_OR_RETURN(const Job& job, open_job());
  malloc_trim(0);  // Voxelising has left many small blocks free, which the allocator would keep.
  absl::StatusOr<Lattice> lattice = Lattice::Create(job, flow.spec, flow.geometry);
  if (!lattice.ok()) return WithContext(GeometrySource(settings, flow), lattice.status());
  std::ranges::move(lattice->Warnings(flow.speed), std::back_inserter(flow.warnings));
  if (settings.is_of_first_release) {
    flow.warnings.push_back(
        options.restart +
        ": it goes on as the earlier version of hetd began it, with no walls thinner than "
        "a cell, no oblique openings, and the preset's usual speed and BGK at any Reynolds number; "
        "a new run would differ");
  }
  auto start = std::make_unique<Start>(Start{.job = job,
                                             .flow = std::move(flow),
                                             .lattice = *std::move(lattice),
                                             .stop = stop,
                                             .options = options,
                                             .is_resumed = resumes});
  HETD_RETURN_IF_ERROR(LoadFirstState(std::move(state), *start));
  if (!options.init.empty() && start->history.step == 0)
    HETD_RETURN_IF_ERROR(FitCollisionToState(settings, *start));
  start->description = Describe(start->flow);
  // The surface's intersections with the lattice have served, and are as large as its links.
  start->flow.geometry.refine = nullptr;
  malloc_trim(0);
  return start;
}

// Thin walls change an obstacle's length and a vessel's openings, and a low Reynolds number a
// preset's speed. So a checkpoint of the first release is of another case, for the same settings.
absl::StatusOr<std::unique_ptr<Start>> PrepareEitherRelease(JobSource open_job, Settings settings,
                                                            const Options& options, bool resumes) {
  auto start = Prepare(open_job, settings, options, resumes);
  // A run that began from a state may have got its collision from that.
  if (IsOfAnotherCase(start.status()) && settings.collision == "auto") {
    Settings robust = settings;
    robust.collision = "cumulant";
    if (auto again = Prepare(open_job, robust, options, resumes); again.ok()) return again;
  }
  std::error_code ignored;
  if (!absl::IsInvalidArgument(start.status()) ||
      !std::filesystem::is_regular_file(options.restart, ignored)) {
    return start;
  }
  settings.is_of_first_release = true;
  auto older = Prepare(open_job, settings, options, resumes);
  // Its refusal has the right advice on the old time step.
  const bool fits_neither = IsOfAnotherCase(start.status()) && IsOfAnotherCase(older.status());
  return older.ok() || fits_neither ? std::move(older) : std::move(start);
}

void AddSteadiness(const Case& flow, double tolerance, const Measurements& measured,
                   Result& result) {
  const std::optional<double> change = measured.change;
  result.steadiness = {change.value_or(NAN) < tolerance, change, SteadyInterval(flow)};
  if (result.steadiness->is_steady) return;
  result.warnings.push_back("the flow is not steady: " +
                            (change ? absl::StrFormat("the velocity changes by %.2g in %d steps",
                                                      *change, result.steadiness->interval)
                                    : "it has run too few steps to tell"));
  if (!measured.is_unsettled) return;
  result.warnings.back() += flow.is_vessel()
                                ? ", and does not settle; --time and --average give its means"
                                : ", and does not settle";
}

// A high Mach number is not mentioned twice.
void AddFieldWarnings(const Case& flow, Result& result) {
  const auto is_of_mach = [](const std::string& text) { return absl::StrContains(text, "Mach"); };
  const bool is_said = std::ranges::any_of(flow.warnings, is_of_mach);
  for (const std::string& warning : result.field.Warnings()) {
    if (!is_said || !is_of_mach(warning)) result.warnings.push_back(warning);
  }
}

ObstacleLoad LoadOnObstacle(const Case& flow, const Measurements& measured) {
  const Vector3& force = measured.last.loads[Case::kObstacle].force;
  ObstacleLoad load{.force = Scaled(force, flow.units.force(flow.spec.dimensions()))};
  if (flow.frontal_area == 0) return load;
  const double dynamic = flow.speed * flow.speed * flow.frontal_area / 2;
  load.drag = force[0] / dynamic;
  load.lift = force[1] / dynamic;
  std::optional<Shedding> shedding = FindShedding(measured.history.forces);
  if (!shedding && flow.spec.collision == Collision::kCumulant)
    shedding = FindIrregularShedding(measured.history.forces);
  if (shedding) {
    load.shedding = {flow.length / flow.speed / shedding->period, shedding->peak_drag / dynamic,
                     shedding->peak_lift / dynamic, shedding->is_regular};
  }
  return load;
}

VesselFlow FlowInVessel(const Case& flow, const Reading& reading) {
  VesselFlow vessel{.is_mean = flow.averaged_steps > 0,
                    .mean_wall_shear_stress = std::max(reading.shear, 0.0),
                    .is_of_period = flow.is_averaged_over_period()};
  for (size_t i = 0; i < flow.ports.size(); ++i) {
    vessel.inflows.push_back(reading.values[2 * i]);
    vessel.pressures.push_back(reading.values[2 * i + 1]);
  }
  return vessel;
}

Result Summarise(const Start& start, const Measurements& measured) {
  const Case& flow = start.flow;
  Result result = {.description = start.description,
                   .steps = measured.history.step,
                   .mlups = measured.mlups,
                   .field = measured.last.field,
                   .peak_mach = measured.last.field.PeakMach(),
                   .work = measured.work,
                   .probes = ProbesOf(measured.last),
                   .pressure_level = measured.last.level + flow.base_pressure};
  if (start.is_resumed) result.resumed_at_step = start.history.step;
  if (start.stop.steady) AddSteadiness(flow, *start.stop.steady, measured, result);
  AddFieldWarnings(flow, result);
  if (flow.is_vessel()) {
    result.vessel = FlowInVessel(flow, measured.summary.reading);
  } else if (flow.geometry.surfaces[Case::kObstacle].is_measured) {
    result.obstacle = LoadOnObstacle(flow, measured);
  }
  const auto shows_wall = [&](const std::string& path) {
    return absl::EndsWithIgnoreCase(path, ".vtp") ||
           (absl::EndsWithIgnoreCase(path, ".png") && IsOfWall(start.options.picture));
  };
  if (measured.summary.lag > 0 && std::ranges::any_of(start.options.outputs, shows_wall)) {
    result.warnings.push_back(absl::StrFormat(
        "the wall's time-averaged stress and oscillatory index are of a period that ended %.3g s "
        "before the run did; give a --time that is a whole period past the start or the restart",
        measured.summary.lag * flow.units.time));
  }
  if (measured.summary.covered < 1) {
    result.warnings.push_back(absl::StrFormat(
        "the mean flows and wall shear stress cover only %.0f%% of %s; take more --steps",
        std::floor(100 * measured.summary.covered),
        flow.is_averaged_over_period() ? "a period" : "the time to average"));
  }
  return result;
}

}  // namespace

formats::Files Options::files(const Settings& settings) const {
  formats::Files all{.other_outputs = outputs};
  for (const std::string& path : {settings.case_file, settings.solid, settings.vessel.path,
                                  settings.vessel.waveform, init, restart}) {
    if (!path.empty()) all.inputs.push_back(path);
  }
  for (const std::string& path : {forces, series, save_state, checkpoint}) {
    if (!path.empty()) all.other_outputs.push_back(path);
  }
  for (const std::string& path : outputs) {
    const std::optional<std::string> collection = CollectionPath(path);
    if (collection && every > 0) all.other_outputs.push_back(*collection);
  }
  return all;
}

Simulation::Simulation(std::unique_ptr<Start> start) : start_(std::move(start)) {}
Simulation::Simulation(Simulation&& other) noexcept = default;
Simulation::~Simulation() = default;

absl::StatusOr<Simulation> Simulation::Create(const Job& job, const Settings& settings,
                                              const Options& options) {
  return Create([&] { return absl::StatusOr<std::reference_wrapper<const Job>>(std::cref(job)); },
                settings, options);
}

absl::StatusOr<Simulation> Simulation::Create(JobSource open_job, const Settings& settings,
                                              const Options& options) {
  HETD_RETURN_IF_ERROR(CheckSettings(settings));
  HETD_RETURN_IF_ERROR(CheckRunOptions(options));
  const formats::Files files = options.files(settings);
  HETD_RETURN_IF_ERROR(CheckOutputs(files));
  HETD_RETURN_IF_ERROR(CheckTablesSpare(files.inputs, options));
  const bool resumes = options.recovery && access(options.recovery->latest.c_str(), F_OK) == 0;
  auto start = PrepareEitherRelease(open_job, settings, options, resumes);
  if (resumes && absl::IsInvalidArgument(start.status())) {
    if (options.recovery->on_restart) options.recovery->on_restart(start.status());
    start = PrepareEitherRelease(open_job, settings, options, /*resumes=*/false);
  }
  HETD_RETURN_IF_ERROR(start.status());
  return Simulation(*std::move(start));
}

const Description& Simulation::description() const { return start_->description; }
const Lattice& Simulation::lattice() const { return start_->lattice; }

absl::StatusOr<Result> Simulation::Run(const Control& control) && {
  HETD_ASSIGN_OR_RETURN(const Measurements measured, RunToEnd(*start_, control));
  return Summarise(*start_, measured);
}

}  // namespace hetd::flow
