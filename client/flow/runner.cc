#include "client/flow/runner.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/flow/checkpoints.h"
#include "client/flow/field_files.h"
#include "client/formats/controlled.h"
#include "client/formats/vtk.h"
#include "client/sdk/follow.h"

namespace hetd::flow {
namespace {

using formats::Output;
using formats::OutputFile;

constexpr size_t kExtension = 4;  // Of every file of fields.
// A request lasts about this long, so that progress shows and checkpoints are on time.
constexpr double kRequestSeconds = 0.5;

// Pairs of steps cost least.
int64_t EvenSteps(double steps) {
  return 2 * static_cast<int64_t>(std::clamp(steps / 2, 1.0, 0x1p40));
}

// The steps between the readings for the means over a period, or 0 if there are none.
int64_t ReadingInterval(const Case& flow) {
  if (!flow.given_inflow || !Varies(flow.spec.inflow)) return 0;
  const size_t count = std::clamp<size_t>(2 * flow.given_inflow->waveform.size(), 128, 2048);
  return EvenSteps(flow.spec.inflow.period / static_cast<double>(count));
}

std::string FramePath(const std::string& path, int64_t step) {
  const size_t dot = path.size() - kExtension;
  const std::string frame =
      absl::StrFormat("%s_%08d%s", path.substr(0, dot), step, path.substr(dot));
  return CollectionPath(path) ? formats::VtkFramePath(frame) : frame;
}

// ‖after − before‖₂ / ‖after‖₂
double VelocityChange(const Block& block, const FlowField& before, const FlowField& after) {
  double change = 0, size = 0;
  block.ForEach([&](const Cell& cell) {
    const Vector3 u = after(cell).velocity, step = Moved(u, before(cell).velocity, -1.0);
    change += Dot(step, step);
    size += Dot(u, u);
  });
  return change == 0 ? 0 : std::sqrt(change / size);
}

// In f32 it holds every population twice.
int64_t CheckpointBytes(const Lattice& lattice) {
  const auto [nx, ny, nz] = lattice.spec().extent();
  return nx * ny * nz * std::ssize(LatticeDirections(lattice.spec().dimensions())) *
         int64_t{sizeof(double)};
}

class Runner {
 public:
  Runner(const Simulation::Start& start, const Control& control)
      : job_(start.job),
        flow_(start.flow),
        lattice_(start.lattice),
        options_(start.options),
        stop_(start.stop),
        control_(control),
        first_step_(start.history.step),
        check_every_(stop_.steady ? SteadyInterval(flow_) : 0),
        // About 130 samples in a period of shedding.
        sample_every_(flow_.frontal_area > 0     ? EvenSteps(flow_.length / flow_.speed / 40)
                      : !options_.forces.empty() ? EvenSteps(SteadyInterval(flow_) / 40.0)
                                                 : 0),
        read_every_(ReadingInterval(flow_)),
        result_{.history = start.history},
        checkpoints_(options_, CheckpointBytes(lattice_), [this](const std::string& path) {
          return WriteOutputs({CheckpointOutput(path)}, control_.guard_writes);
        }) {}

  absl::StatusOr<Measurements> Run() && {
    const absl::Status status = StepAndWrite();
    // Any other failure is the node's, and the flow can go on from its checkpoint.
    if (status.ok() || absl::IsFailedPrecondition(status) || absl::IsDeadlineExceeded(status))
      checkpoints_.DiscardUnasked();
    HETD_RETURN_IF_ERROR(status);
    return std::move(result_);
  }

 private:
  absl::Status StepAndWrite() {
    if (options_.recovery && options_.recovery->on_started) options_.recovery->on_started();
    while (step() < stop_.last_step && !is_steady()) {
      HETD_RETURN_IF_ERROR(StopIfAsked());
      if (step() > first_step_) HETD_RETURN_IF_ERROR(checkpoints_.WriteIfDue());
      HETD_RETURN_IF_ERROR(Advance());
      HETD_RETURN_IF_ERROR(Observe());
      if (control_.on_progress) ReportProgress();
    }
    HETD_ASSIGN_OR_RETURN(result_.field, Fields());
    HETD_ASSIGN_OR_RETURN(result_.loads, lattice_.Loads());
    if (step() == first_step_) std::ranges::fill(result_.loads, Load{{NAN, NAN, NAN}, NAN});
    if (flow_.is_vessel()) AverageReadings();
    return WriteResults();
  }

  int64_t step() const { return result_.history.step; }
  bool IsDue(int64_t interval) const { return interval > 0 && step() % interval == 0; }
  bool is_steady() const { return result_.change && *result_.change < *stop_.steady; }
  double steps_per_second() const {
    return static_cast<double>(step() - first_step_) / absl::ToDoubleSeconds(stepping_);
  }

  // Between two requests, where a checkpoint can be written.
  absl::Status StopIfAsked() {
    absl::Status status = result_.work.time >= control_.timeout
                              ? formats::TimedOut(control_)
                              : formats::CheckNotCancelled(control_);
    if (!status.ok()) {
      HETD_RETURN_IF_ERROR(checkpoints_.WriteIfAsked());
      return status;
    }
    const std::optional<Recovery>& recovery = options_.recovery;
    if (!recovery || !recovery->wants_suspension || !recovery->wants_suspension())
      return absl::OkStatus();
    checkpoints_.WriteLast();
    return absl::CancelledError("the flow was suspended");
  }

  absl::Status Advance() {
    int64_t count =
        std::min(stop_.last_step - step(),
                 EvenSteps(step() == first_step_ ? 2e7 / static_cast<double>(lattice_.fluid_cells())
                                                 : kRequestSeconds * steps_per_second()));
    for (const int64_t interval : {options_.every, check_every_, sample_every_, read_every_}) {
      if (interval > 0) count = std::min(count, interval - step() % interval);
    }
    const absl::Time start = absl::Now();
    const hetd::Run run = job_.Submit(lattice_.Steps(count), {.on = control_.on});
    // A checkpoint needs the request to end.
    const absl::Status status =
        options_.checkpoint.empty()
            ? internal::Follow(run, absl::Now() + (control_.timeout - result_.work.time), {},
                               control_.is_cancelled)
            : run.Wait();
    if (absl::IsDeadlineExceeded(status)) return formats::TimedOut(control_);
    if (absl::IsFailedPrecondition(status) && flow_.speed > 0) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "%s. The case has Mach number %.3g; %s may help", status.message(), flow_.mach(),
          flow_.spec.tau > 1 ? "a lower speed"
                             : "more cells, or a lower speed or Reynolds number,"));
    }
    HETD_RETURN_IF_ERROR(status);
    stepping_ += absl::Now() - start;
    result_.work.Add(run.report(), absl::Now() - start);
    result_.history.step += count;
    result_.mlups = 1e-6 * steps_per_second() * static_cast<double>(lattice_.fluid_cells());
    return absl::OkStatus();
  }

  absl::StatusOr<FlowField> Fields() {
    const absl::Time start = absl::Now();
    HETD_ASSIGN_OR_RETURN(FlowField field, lattice_.Fields(job_, {.on = control_.on}));
    result_.work.Add(field.report(), absl::Now() - start);
    return field;
  }

  absl::Status Observe() {
    if (IsDue(sample_every_)) {
      HETD_ASSIGN_OR_RETURN(const std::vector<Load> loads, lattice_.Loads());
      result_.history.forces.push_back({step(), loads[Case::kObstacle].force});
    }
    if (IsDue(read_every_)) HETD_RETURN_IF_ERROR(Read());
    if (IsDue(check_every_) && static_cast<double>(step()) > flow_.spec.inflow.ramp) {
      HETD_RETURN_IF_ERROR(CheckSteadiness());
    }
    return IsDue(options_.every) ? WriteFrame() : absl::OkStatus();
  }

  // Only the last period counts, unless it is not known which will be the last.
  absl::Status Read() {
    const double span = flow_.spec.inflow.period + static_cast<double>(read_every_);
    std::vector<Reading>& readings = result_.history.readings;
    if (!stop_.steady && static_cast<double>(stop_.last_step - step()) > span) {
      readings.clear();
      return absl::OkStatus();
    }
    std::erase_if(readings,
                  [&](auto& old) { return static_cast<double>(step() - old.step) > span; });
    HETD_ASSIGN_OR_RETURN(const FlowField field, Fields());
    HETD_ASSIGN_OR_RETURN(const std::vector<Load> loads, lattice_.Loads());
    readings.push_back(TakeReading(flow_, step(), field, loads));
    return absl::OkStatus();
  }

  void AverageReadings() {
    std::vector<Reading> readings = result_.history.readings;
    if (readings.empty() || (readings.back().step < step() && step() > first_step_)) {
      readings.push_back(TakeReading(flow_, step(), result_.field, result_.loads));
    }
    const double period = flow_.spec.inflow.period;
    result_.reading = MeanOf(readings, period);
    if (read_every_ == 0 || step() == 0) return;
    const int64_t covered = step() - readings.front().step + 2 * read_every_;
    result_.period_covered = std::min(static_cast<double>(covered) / period, 1.0);
  }

  absl::Status CheckSteadiness() {
    HETD_ASSIGN_OR_RETURN(FlowField field, Fields());
    if (checked_) {
      const double change = VelocityChange(flow_.mask(), *checked_, field);
      // The change falls by about the same factor in each interval.
      const double factor = change / result_.change.value_or(change);
      steady_at_.reset();
      if (factor < 1) {
        steady_at_ = step() + check_every_ * std::log(*stop_.steady / change) / std::log(factor);
      }
      result_.change = change;
    }
    checked_ = std::move(field);
    return absl::OkStatus();
  }

  void ReportProgress() const {
    const auto now = static_cast<double>(step()), last = static_cast<double>(stop_.last_step);
    const double end = std::clamp(steady_at_.value_or(last), now, last);
    const absl::Duration left = result_.work.time * ((end - now) / (now - first_step_));
    control_.on_progress(now / end,
                         absl::StrFormat("step %d, %.0f MLUP/s, %s%s left", step(), result_.mlups,
                                         stop_.steady && !steady_at_ ? "at most " : "",
                                         absl::FormatDuration(Ceil(left, absl::Seconds(1)))));
  }

  Output FieldOutput(std::string path, const FlowField& field) const {
    return {std::move(path), [this, &field](OutputFile& file) {
              return WriteFields(
                  flow_, field,
                  options_.picture == "vorticity" ? Quantity::kVorticity : Quantity::kSpeed, file);
            }};
  }

  // A collection is written anew with each frame, so that it can be opened during the run.
  absl::Status WriteFrame() {
    HETD_ASSIGN_OR_RETURN(const FlowField field, Fields());
    std::vector<Output> outputs;
    for (const std::string& path : options_.outputs) {
      outputs.push_back(FieldOutput(FramePath(path, step()), field));
      const std::optional<std::string> collection = CollectionPath(path);
      if (!collection) continue;
      std::vector<formats::VtkFrame> frames;
      for (int64_t at = options_.every; at <= step(); at += options_.every) {
        const std::filesystem::path frame = FramePath(path, at);
        std::error_code missing;
        if (at > first_step_ || exists(frame, missing)) {
          frames.push_back({static_cast<double>(at) * flow_.units.time, frame.filename()});
        }
      }
      outputs.push_back({*collection, [text = FormatVtkCollection(frames)](OutputFile& file) {
                           return file.Write(text);
                         }});
    }
    return WriteOutputs(outputs, control_.guard_writes);
  }

  Output CheckpointOutput(const std::string& path) const {
    return {path, [this](OutputFile& file) {
              return WriteCheckpoint(flow_, lattice_, result_.history, file);
            }};
  }

  absl::Status WriteResults() {
    std::vector<Output> outputs;
    outputs.reserve(options_.outputs.size());
    for (const std::string& path : options_.outputs)
      outputs.push_back(FieldOutput(path, result_.field));
    if (!options_.checkpoint.empty()) outputs.push_back(CheckpointOutput(options_.checkpoint));
    if (!options_.save_state.empty()) {
      outputs.push_back(
          {options_.save_state, [this](OutputFile& file) { return WriteState(lattice_, file); }});
    }
    const std::string forces = FormatForces(result_.history.forces);
    if (!options_.forces.empty()) outputs.push_back(formats::TextOutput(options_.forces, forces));
    return formats::Deliver(outputs, control_);
  }

  const Job& job_;
  const Case& flow_;
  const Lattice& lattice_;
  const Options& options_;
  const StopRule stop_;
  const Control& control_;
  const int64_t first_step_, check_every_, sample_every_, read_every_;

  Measurements result_;
  Checkpoints checkpoints_;
  absl::Duration stepping_;
  std::optional<FlowField> checked_;
  std::optional<double> steady_at_;  // The step, as a forecast.
};

}  // namespace

std::optional<std::string> CollectionPath(const std::string& fields) {
  if (!absl::EndsWithIgnoreCase(fields, ".vti")) return std::nullopt;
  return fields.substr(0, fields.size() - kExtension) + ".pvd";
}

int64_t SteadyInterval(const Case& flow) {
  if (flow.length == 0) return 1000;
  // In a creeping flow, viscosity crosses the length long before the fluid does.
  const double speed = std::max(flow.speed, 10 * flow.viscosity() / flow.length);
  return EvenSteps(std::max(flow.length / speed, 100.0));
}

absl::StatusOr<Measurements> RunToEnd(const Simulation::Start& start, const Control& control) {
  return Runner(start, control).Run();
}

}  // namespace hetd::flow
