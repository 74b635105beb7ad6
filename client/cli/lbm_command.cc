// het lbm: a lattice-Boltzmann flow.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <iterator>
#include <memory>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/cli/case_file.h"
#include "client/cli/command.h"
#include "client/cli/flow_checkpoints.h"
#include "client/cli/flow_options.h"
#include "client/cli/flow_report.h"
#include "client/cli/flow_run.h"
#include "client/flow/field_files.h"

namespace hetd::cli {
namespace {

constexpr double kUsualTolerance = 1e-5;
constexpr int64_t kMaxIntervals = 2000;  // Without --steps, in which to become steady.

Setter AddFieldFile(std::vector<std::string>& paths) {
  return [&paths](const std::string& path) {
    paths.push_back(path);
    return flow::IsFieldFile(path) ? absl::OkStatus()
                                   : Expected("a name that ends in .vti, .png or .npy", path);
  };
}

class LbmCommand : public Command {
 public:
  Usage DeclareUsage() override {
    // Flags outrank the case file, so they are kept to be applied after it.
    std::vector<Option> options = FlowOptions(checked_);
    for (size_t i = 0; i < options.size(); ++i) {
      options[i].set = [this, i, check = options[i].set](const std::string& text) {
        given_.emplace_back(i, text);
        return check(text);
      };
    }
    options.insert(
        options.end(),
        {{"--case", "FILE", "TOML: the flags above, sides, obstacles and inflow", SetText(case_)},
         {"--solid", "FILE", "An obstacle: a .npy or .png mask, or an .stl", SetText(solid_)},
         {"--vessel", "FILE", "An .stl surface with the fluid inside", SetText(vessel_)},
         {"--init", "STATE", "Start from these populations", SetText(init_)},
         {"--restart", "CHECKPOINT", "Go on with the same case from there", SetText(restart_)},
         {"-o,--output", "FILE", "Write the fields as .vti, .png or .npy; may be repeated",
          AddFieldFile(plan_.fields), Option::Count::kRepeated},
         {"--picture", "QUANTITY", "For a .png: speed (default) or vorticity",
          SetChoice(picture_, {"speed", "vorticity"})},
         {"--every", "STEPS", "Write the outputs as a series too", SetInteger(plan_.every, 1)},
         {"--forces", "FILE", "Write the force on the obstacle over time, as CSV",
          SetText(plan_.forces)},
         {"--save-state", "STATE", "Write the populations, as .npy",
          SetPath(plan_.state, {".npy"})},
         {"--checkpoint", "FILE", "Write one now and then, at a timeout and at the end",
          SetText(plan_.checkpoint)},
         {"--checkpoint-every", "SECONDS", "How often (default: 600)",
          SetSeconds(plan_.checkpoint_every)}});
    plan_.compute.AddTo(options);
    return {"lbm", "Simulate a flow by the lattice-Boltzmann method", std::move(options),
            &plan_.compute};
  }

  Files DeclareFiles() const override {
    Files files{.other_outputs = plan_.fields};
    for (const std::string& path : {case_, solid_, vessel_, init_, restart_}) {
      if (!path.empty()) files.inputs.push_back(path);
    }
    for (const std::string& path : {plan_.forces, plan_.state, plan_.checkpoint}) {
      if (!path.empty()) files.other_outputs.push_back(path);
    }
    for (const std::string& path : plan_.fields) {
      const std::optional<std::string> collection = CollectionPath(path);
      if (collection && plan_.every > 0) files.other_outputs.push_back(*collection);
    }
    return files;
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const flow::Settings settings, Gather());
    const std::optional<std::string> resumed = CheckpointToResume();
    absl::StatusOr<Start> start = Begin(settings, resumed, connection);
    const bool starts_anew = resumed && absl::IsInvalidArgument(start.status());
    if (starts_anew) {
      absl::FPrintF(stderr, "het: warning: the flow starts anew: %s\n", start.status().message());
      start = Begin(settings, std::nullopt, connection);
    }
    HETD_RETURN_IF_ERROR(start.status());
    auto& [flow, plan, job, lattice, history, is_of_first_release] = *start;
    const int64_t first_step = history.step;
    if (is_of_first_release) {
      flow.warnings.push_back(
          restart_ +
          ": it goes on as the earlier version of hetd began it, with no walls thinner than "
          "a cell and the preset's usual speed at any Reynolds number; a new run would differ");
    }

    std::fputs(DescribeCase(flow).c_str(), stderr);
    HETD_ASSIGN_OR_RETURN(FlowResult result,
                          RunFlow(*job, flow, lattice, plan, std::move(history)));
    Report report = ReportFlow(flow, plan, result);
    report.outputs = std::move(result.outputs);
    if (resumed && !starts_anew) {
      report.json.SetInteger("resumed_at_step", first_step);
      report.AddLine("resumed",
                     absl::StrCat("at step ", first_step, ", from which the times count"));
    }
    return report;
  }

 private:
  // A run before its first step.
  struct Start {
    flow::Case flow;
    FlowPlan plan;
    const Job* job;
    Lattice lattice;
    flow::History history;
    bool is_of_first_release;
  };

  // `resumed` is a checkpoint of this very run.
  absl::StatusOr<Start> Begin(flow::Settings settings, const std::optional<std::string>& resumed,
                              const ConnectOptions& connection) const {
    absl::StatusOr<Start> start = Prepare(settings, resumed, connection);
    std::error_code ignored;
    // Thin walls change an obstacle's length and a vessel's openings, and a low Reynolds number a
    // preset's speed. So the same flags once gave another case.
    if (absl::IsInvalidArgument(start.status()) &&
        std::filesystem::is_regular_file(restart_, ignored)) {
      settings.is_of_first_release = true;
      absl::StatusOr<Start> older = Prepare(settings, resumed, connection);
      // Its refusal has the right advice on the old time step.
      const bool fits_neither =
          flow::IsOfAnotherCase(start.status()) && flow::IsOfAnotherCase(older.status());
      if (older.ok() || fits_neither) start = std::move(older);
    }
    return start;
  }

  absl::StatusOr<Start> Prepare(flow::Settings settings, const std::optional<std::string>& resumed,
                                const ConnectOptions& connection) const {
    std::optional<flow::StateFile> state;
    if (const std::string& path = restart_.empty() ? init_ : restart_; !path.empty()) {
      HETD_ASSIGN_OR_RETURN(state, flow::StateFile::Open(path));
      settings.state_size = state->size();
      if (settings.size.empty() && vessel_.empty()) settings.size = state->size();
    }
    HETD_ASSIGN_OR_RETURN(flow::Case flow, MakeCase(settings));
    if (!plan_.forces.empty()) {
      if (flow.geometry.solid.empty()) return absl::InvalidArgumentError("--forces needs a solid");
      flow.geometry.surfaces[flow::Case::kObstacle].is_measured = true;
    }
    HETD_ASSIGN_OR_RETURN(FlowPlan plan, Plan(settings, flow));

    HETD_ASSIGN_OR_RETURN(const Job* const job, OpenJob(connection));
    absl::StatusOr<Lattice> created = Lattice::Create(*job, flow.spec, flow.geometry);
    if (!created.ok()) return At(GeometrySource(flow), created.status());
    const Lattice& lattice = *created;
    std::ranges::move(lattice.Warnings(flow.speed), std::back_inserter(flow.warnings));
    flow::History history;
    if (resumed) {
      HETD_ASSIGN_OR_RETURN(state, flow::StateFile::Open(*resumed));
    }
    if (state) {
      HETD_RETURN_IF_ERROR(state->ReadInto(flow, lattice));
    } else if (flow.initial) {
      HETD_RETURN_IF_ERROR(lattice.Initialise(flow.initial));
    }
    if (resumed || !restart_.empty()) {
      HETD_ASSIGN_OR_RETURN(history, state->Resume(flow, lattice));
      if (history.step > plan.last_step) {
        return absl::InvalidArgumentError(
            absl::StrCat(restart_, ": it is at step ", history.step, ", and the run is to stop at ",
                         plan.last_step, "; --steps counts from the start"));
      }
    } else if (state) {
      HETD_RETURN_IF_ERROR(state->Finish());
    }
    return Start{std::move(flow),     std::move(plan),    job,
                 *std::move(created), std::move(history), settings.is_of_first_release};
  }

  std::string GeometrySource(const flow::Case& flow) const {
    const char* const joint = case_.empty() || solid_.empty() ? "" : " with ";
    return flow.is_vessel() || case_.size() + solid_.size() == 0 ? flow.name
                                                                 : case_ + joint + solid_;
  }

  absl::StatusOr<flow::Settings> Gather() const {
    flow::Settings settings{.solid = solid_, .vessel = {.path = vessel_}};
    if (!case_.empty()) HETD_RETURN_IF_ERROR(ReadCaseFile(case_, settings));
    const std::vector<Option> options = FlowOptions(settings);
    for (const auto& [option, text] : given_) HETD_RETURN_IF_ERROR(options[option].set(text));
    return settings;
  }

  absl::StatusOr<FlowPlan> Plan(const flow::Settings& settings, const flow::Case& flow) const {
    FlowPlan plan = plan_;
    if (plan.every > 0 && plan.fields.empty())
      return absl::InvalidArgumentError("--every needs -o");
    if (picture_ == "vorticity") plan.pictured = flow::Quantity::kVorticity;
    plan.steady = settings.steady;
    if (settings.steps) {
      plan.last_step = *settings.steps;
    } else if (settings.steady || flow.settles) {
      plan.steady = settings.steady.value_or(kUsualTolerance);
      plan.last_step = kMaxIntervals * SteadyInterval(flow);
    } else if (flow.usual_steps > 0) {
      plan.last_step = std::llround(std::min(flow.usual_steps, 0x1p60));
    } else {
      return absl::InvalidArgumentError("say how long to run: --steps or --steady");
    }
    return plan;
  }

  flow::Settings checked_;  // Only so that a bad flag is refused at once.
  std::vector<std::pair<size_t, std::string>> given_;
  std::string case_, solid_, vessel_, init_, restart_, picture_;
  FlowPlan plan_;
};

}  // namespace

std::unique_ptr<Command> MakeLbmCommand() { return std::make_unique<LbmCommand>(); }

}  // namespace hetd::cli
