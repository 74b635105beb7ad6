#include "client/flow/runner.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <tuple>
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
// A flow that changes by more than this, and for so many intervals no less than it did, is
// turbulent or sheds vortices.
constexpr double kUnsettled = 0.01;
constexpr int kPatience = 30;

std::string FramePath(const std::string& path, int64_t step) {
  const size_t dot = path.size() - kExtension;
  const std::string frame =
      absl::StrFormat("%s_%08d%s", path.substr(0, dot), step, path.substr(dot));
  return CollectionPath(path) ? formats::VtkFramePath(frame) : frame;
}

// ‖after − before‖₂ / ‖after‖₂
double VelocityChange(const FlowField& before, const FlowField& after) {
  double change = 0, size = 0;
  after.ForEach([&](const Cell& cell, const Flow& flow) {
    const Vector3 &u = flow.velocity, step = Minus(u, before(cell).velocity);
    change += Dot(step, step);
    size += Dot(u, u);
  });
  return change == 0 ? 0 : std::sqrt(change / size);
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
        result_{.history = start.history, .last = {flow_}},
        recorder_(flow_, !options_.series.empty(),
                  stop_.steady ? std::nullopt : std::optional(stop_.last_step), result_.history),
        checkpoints_(options_, CheckpointBytes(flow_), [this](const std::string& path) {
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
    while (step() < stop_.last_step && !is_steady() && !result_.is_unsettled) {
      HETD_RETURN_IF_ERROR(StopIfAsked());
      if (step() > first_step_) HETD_RETURN_IF_ERROR(checkpoints_.WriteIfDue());
      HETD_RETURN_IF_ERROR(Advance());
      HETD_RETURN_IF_ERROR(Observe());
      if (control_.on_progress) ReportProgress();
    }
    checked_.reset();
    Snapshot& last = result_.last;
    HETD_RETURN_IF_ERROR(Take(last, /*with_field=*/true));
    if (step() == first_step_) std::ranges::fill(last.loads, Load{{NAN, NAN, NAN}, NAN, NAN});
    result_.summary = recorder_.Finish(last, step() > first_step_);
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
    for (const int64_t interval :
         {options_.every, check_every_, sample_every_, recorder_.interval()}) {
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
    if (absl::IsFailedPrecondition(status)) return WithAdvice(status);
    HETD_RETURN_IF_ERROR(status);
    stepping_ += absl::Now() - start;
    result_.work.Add(run.report(), absl::Now() - start);
    result_.history.step += count;
    result_.mlups = 1e-6 * steps_per_second() * static_cast<double>(lattice_.fluid_cells());
    return absl::OkStatus();
  }

  absl::Status WithAdvice(const absl::Status& instability) const {
    const bool is_robust = flow_.spec.collision == Collision::kCumulant;
    if (flow_.speed == 0 && (is_robust || flow_.spec.tau > 1)) return instability;
    std::string text = absl::StrCat(instability.message(), ". ");
    if (flow_.speed > 0)
      absl::StrAppendFormat(&text, "The case has Mach number %.3g; ", flow_.mach());
    absl::StrAppend(&text,
                    flow_.spec.tau > 1 ? "a lower speed"
                    : is_robust
                        ? "more cells, or a lower speed,"
                        : "--collision cumulant, more cells, or a lower speed or Reynolds number,",
                    " may help");
    return absl::FailedPreconditionError(text);
  }

  absl::Status Take(Snapshot& now, bool with_field) {
    now.step = step();
    if (with_field) {
      HETD_ASSIGN_OR_RETURN(now.field, Fields());
    }
    HETD_ASSIGN_OR_RETURN(now.loads, lattice_.Loads());
    HETD_ASSIGN_OR_RETURN(now.level, lattice_.PressureLevel());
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
    if (IsDue(recorder_.interval()) && recorder_.Wants(step())) {
      Snapshot now{flow_};
      HETD_RETURN_IF_ERROR(Take(now, recorder_.NeedsFieldAt(step())));
      recorder_.Record(now);
    }
    if (IsDue(check_every_) && static_cast<double>(step()) > flow_.spec.inflow.ramp) {
      HETD_RETURN_IF_ERROR(CheckSteadiness());
    }
    return IsDue(options_.every) ? WriteFrame() : absl::OkStatus();
  }

  absl::Status CheckSteadiness() {
    HETD_ASSIGN_OR_RETURN(FlowField field, Fields());
    if (checked_) {
      const double change = VelocityChange(*checked_, field);
      // The change falls by about the same factor in each interval.
      const double factor = change / result_.change.value_or(change);
      steady_at_.reset();
      if (factor < 1) {
        steady_at_ = step() + check_every_ * std::log(*stop_.steady / change) / std::log(factor);
      }
      result_.change = change;
      if (change < 0.9 * least_change_)
        std::tie(least_change_, checks_since_least_) = std::pair(change, 0);
      result_.is_unsettled =
          stop_.stops_unsettled && ++checks_since_least_ > kPatience && change > kUnsettled;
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

  Output FieldOutput(std::string path, const Snapshot& now) const {
    return {std::move(path),
            [this, &now](OutputFile& file) { return WriteFields(now, options_.picture, file); }};
  }

  // A collection is written anew with each frame, so that it can be opened during the run.
  absl::Status WriteFrame() {
    Snapshot now{flow_};
    HETD_RETURN_IF_ERROR(Take(now, /*with_field=*/true));
    std::vector<Output> outputs;
    for (const std::string& path : options_.outputs) {
      outputs.push_back(FieldOutput(FramePath(path, step()), now));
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
      outputs.push_back(FieldOutput(path, result_.last));
    if (!options_.checkpoint.empty()) outputs.push_back(CheckpointOutput(options_.checkpoint));
    if (!options_.save_state.empty()) {
      outputs.push_back({options_.save_state,
                         [this](OutputFile& file) { return WriteState(flow_, lattice_, file); }});
    }
    const std::string forces =
        FormatForces(result_.history.forces, flow_.units.force(flow_.spec.dimensions()));
    if (!options_.forces.empty()) outputs.push_back(formats::TextOutput(options_.forces, forces));
    const std::string series = FormatSeries(flow_, result_.summary.series);
    if (!options_.series.empty()) outputs.push_back(formats::TextOutput(options_.series, series));
    return formats::Deliver(outputs, control_);
  }

  const Job& job_;
  const Case& flow_;
  const Lattice& lattice_;
  const Options& options_;
  const StopRule stop_;
  const Control& control_;
  const int64_t first_step_, check_every_, sample_every_;

  Measurements result_;
  Recorder recorder_;
  Checkpoints checkpoints_;
  absl::Duration stepping_;
  std::optional<FlowField> checked_;
  std::optional<double> steady_at_;  // The step, as a forecast.
  double least_change_ = HUGE_VAL;
  int checks_since_least_ = 0;
};

}  // namespace

std::optional<std::string> CollectionPath(const std::string& fields) {
  const bool is_wall = absl::EndsWithIgnoreCase(fields, ".vtp");
  if (!is_wall && !absl::EndsWithIgnoreCase(fields, ".vti")) return std::nullopt;
  return fields.substr(0, fields.size() - kExtension) + (is_wall ? "-wall.pvd" : ".pvd");
}

absl::StatusOr<Measurements> RunToEnd(const Simulation::Start& start, const Control& control) {
  return Runner(start, control).Run();
}

}  // namespace hetd::flow
