#include "client/cli/flow_run.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/cli/flow_checkpoints.h"
#include "client/cli/progress_bar.h"
#include "client/cli/supervisor.h"
#include "client/flow/field_files.h"
#include "client/formats/vtk.h"

namespace hetd::cli {
namespace {

using formats::OutputFile;

constexpr size_t kExtension = 4;  // Of every file of fields.
// A request lasts about this long, so that progress shows and checkpoints are on time.
constexpr double kRequestSeconds = 0.5;

// Pairs of steps cost least.
int64_t EvenSteps(double steps) {
  return 2 * static_cast<int64_t>(std::clamp(steps / 2, 1.0, 0x1p40));
}

// The steps between the readings for the means over a period, or 0 if there are none.
int64_t ReadingInterval(const flow::Case& flow) {
  if (!flow.given_inflow || !flow::Varies(flow.spec.inflow)) return 0;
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
double VelocityChange(const flow::Block& block, const FlowField& before, const FlowField& after) {
  double change = 0, size = 0;
  block.ForEach([&](const Cell& cell) {
    const Vector3 u = after(cell).velocity, step = flow::Moved(u, before(cell).velocity, -1.0);
    change += flow::Dot(step, step);
    size += flow::Dot(u, u);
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
  Runner(const Job& job, const flow::Case& flow, const Lattice& lattice, const FlowPlan& plan,
         flow::History history)
      : job_(job),
        flow_(flow),
        lattice_(lattice),
        plan_(plan),
        first_step_(history.step),
        check_every_(plan.steady ? SteadyInterval(flow) : 0),
        // About 130 samples in a period of shedding.
        sample_every_(flow.frontal_area > 0  ? EvenSteps(flow.length / flow.speed / 40)
                      : !plan.forces.empty() ? EvenSteps(SteadyInterval(flow) / 40.0)
                                             : 0),
        read_every_(ReadingInterval(flow)),
        result_{.history = std::move(history)},
        checkpoints_(plan.checkpoint, plan.checkpoint_every, CheckpointBytes(lattice),
                     CheckpointOutput().write) {}

  absl::StatusOr<FlowResult> Run() && {
    const absl::Status status = RunToEnd();
    // Any other failure is the node's, and the flow can go on from its checkpoint.
    if (status.ok() || absl::IsFailedPrecondition(status) || absl::IsDeadlineExceeded(status))
      checkpoints_.DiscardUnasked();
    HETD_RETURN_IF_ERROR(status);
    return std::move(result_);
  }

 private:
  absl::Status RunToEnd() {
    {
      ProgressBar bar(ProgressBar::kAlsoInLogs);
      while (step() < plan_.last_step && !is_steady()) {
        if (result_.work.time >= plan_.compute.timeout) {
          HETD_RETURN_IF_ERROR(checkpoints_.WriteIfAsked());
          return plan_.compute.TimedOut();
        }
        if (supervisor::WantsSuspension()) {
          checkpoints_.WriteLast();
          return absl::CancelledError("the flow was suspended");
        }
        if (step() > first_step_) HETD_RETURN_IF_ERROR(checkpoints_.WriteIfDue());
        HETD_RETURN_IF_ERROR(Advance());
        HETD_RETURN_IF_ERROR(Observe());
        Show(bar);
      }
    }
    HETD_ASSIGN_OR_RETURN(result_.field, Fields());
    HETD_ASSIGN_OR_RETURN(result_.loads, lattice_.Loads());
    if (step() == first_step_) std::ranges::fill(result_.loads, Load{{NAN, NAN, NAN}, NAN});
    if (flow_.is_vessel()) SumUpReadings();
    return WriteResults();
  }

  int64_t step() const { return result_.history.step; }
  bool IsDue(int64_t interval) const { return interval > 0 && step() % interval == 0; }
  bool is_steady() const { return result_.change && *result_.change < *plan_.steady; }
  double steps_per_second() const {
    return static_cast<double>(step() - first_step_) / absl::ToDoubleSeconds(stepping_);
  }

  absl::Status Advance() {
    int64_t count =
        std::min(plan_.last_step - step(),
                 EvenSteps(step() == first_step_ ? 2e7 / static_cast<double>(lattice_.fluid_cells())
                                                 : kRequestSeconds * steps_per_second()));
    for (const int64_t interval : {plan_.every, check_every_, sample_every_, read_every_}) {
      if (interval > 0) count = std::min(count, interval - step() % interval);
    }
    const absl::Time start = absl::Now();
    const hetd::Run run = job_.Submit(lattice_.Steps(count), {.on = plan_.compute.on});
    // A checkpoint needs the request to end.
    const absl::Status status =
        run.Wait(plan_.checkpoint.empty() ? plan_.compute.timeout - result_.work.time
                                          : absl::InfiniteDuration());
    if (absl::IsDeadlineExceeded(status)) return plan_.compute.TimedOut();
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
    HETD_ASSIGN_OR_RETURN(FlowField field, lattice_.Fields(job_, {.on = plan_.compute.on}));
    result_.work.Add(field.report(), absl::Now() - start);
    return field;
  }

  absl::Status Observe() {
    if (IsDue(sample_every_)) {
      HETD_ASSIGN_OR_RETURN(const std::vector<Load> loads, lattice_.Loads());
      result_.history.forces.push_back({step(), loads[flow::Case::kObstacle].force});
    }
    if (IsDue(read_every_)) HETD_RETURN_IF_ERROR(Read());
    if (IsDue(check_every_) && static_cast<double>(step()) > flow_.spec.inflow.ramp) {
      HETD_RETURN_IF_ERROR(CheckSteadiness());
    }
    return IsDue(plan_.every) ? WriteFrame() : absl::OkStatus();
  }

  // Only the last period counts, unless it is not known which will be the last.
  absl::Status Read() {
    const double span = flow_.spec.inflow.period + static_cast<double>(read_every_);
    std::vector<flow::Reading>& readings = result_.history.readings;
    if (!plan_.steady && static_cast<double>(plan_.last_step - step()) > span) {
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

  void SumUpReadings() {
    std::vector<flow::Reading> readings = result_.history.readings;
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
        steady_at_ = step() + check_every_ * std::log(*plan_.steady / change) / std::log(factor);
      }
      result_.change = change;
    }
    checked_ = std::move(field);
    return absl::OkStatus();
  }

  void Show(ProgressBar& bar) const {
    const auto now = static_cast<double>(step()), last = static_cast<double>(plan_.last_step);
    const double end = std::clamp(steady_at_.value_or(last), now, last);
    const absl::Duration left = result_.work.time * ((end - now) / (now - first_step_));
    bar.Update(now / end, absl::StrFormat("step %d, %.0f MLUP/s, %s%s left", step(), result_.mlups,
                                          plan_.steady && !steady_at_ ? "at most " : "",
                                          absl::FormatDuration(Ceil(left, absl::Seconds(1)))));
  }

  Output FieldOutput(std::string path, const FlowField& field) const {
    return {std::move(path), [this, &field](OutputFile& file) {
              return flow::WriteFields(flow_, field, plan_.pictured, file);
            }};
  }

  // A collection is written anew with each frame, so that it can be opened during the run.
  absl::Status WriteFrame() {
    HETD_ASSIGN_OR_RETURN(const FlowField field, Fields());
    std::vector<Output> outputs;
    for (const std::string& path : plan_.fields) {
      outputs.push_back(FieldOutput(FramePath(path, step()), field));
      const std::optional<std::string> collection = CollectionPath(path);
      if (!collection) continue;
      std::vector<formats::VtkFrame> frames;
      for (int64_t at = plan_.every; at <= step(); at += plan_.every) {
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
    return WriteOutputs(outputs);
  }

  Output CheckpointOutput() const {
    return {plan_.checkpoint, [this](OutputFile& file) {
              return WriteCheckpoint(flow_, lattice_, result_.history, file);
            }};
  }

  absl::Status WriteResults() {
    std::vector<Output> outputs;
    outputs.reserve(plan_.fields.size());
    for (const std::string& path : plan_.fields)
      outputs.push_back(FieldOutput(path, result_.field));
    if (!plan_.checkpoint.empty()) outputs.push_back(CheckpointOutput());
    if (!plan_.state.empty()) {
      outputs.push_back(
          {plan_.state, [this](OutputFile& file) { return flow::WriteState(lattice_, file); }});
    }
    const std::string forces = FormatForces(result_.history.forces);
    if (!plan_.forces.empty()) outputs.push_back(TextOutput(plan_.forces, forces));
    return result_.outputs.Write(outputs);
  }

  const Job& job_;
  const flow::Case& flow_;
  const Lattice& lattice_;
  const FlowPlan& plan_;
  const int64_t first_step_, check_every_, sample_every_, read_every_;

  FlowResult result_;
  FlowCheckpoints checkpoints_;
  absl::Duration stepping_;
  std::optional<FlowField> checked_;
  std::optional<double> steady_at_;  // The step, as a forecast.
};

}  // namespace

std::optional<std::string> CollectionPath(const std::string& fields) {
  if (!absl::EndsWithIgnoreCase(fields, ".vti")) return std::nullopt;
  return fields.substr(0, fields.size() - kExtension) + ".pvd";
}

int64_t SteadyInterval(const flow::Case& flow) {
  if (flow.length == 0) return 1000;
  // In a creeping flow, viscosity crosses the length long before the fluid does.
  const double speed = std::max(flow.speed, 10 * flow.viscosity() / flow.length);
  return EvenSteps(std::max(flow.length / speed, 100.0));
}

absl::StatusOr<FlowResult> RunFlow(const Job& job, const flow::Case& flow, const Lattice& lattice,
                                   const FlowPlan& plan, flow::History history) {
  return Runner(job, flow, lattice, plan, std::move(history)).Run();
}

}  // namespace hetd::cli
