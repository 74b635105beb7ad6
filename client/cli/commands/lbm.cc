// het lbm: a lattice-Boltzmann flow.

#include <cstdio>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/cli/commands/command.h"
#include "client/cli/output/supervisor.h"
#include "client/flow/field_files.h"
#include "client/flow/setting_options.h"
#include "client/reports/computations.h"
#include "proto/stored_jobs.h"

namespace hetd::cli {
namespace {

Setter AddFieldFile(std::vector<std::string>& paths) {
  return
      [&paths](const std::string& path) { return flow::CheckFieldPath(paths.emplace_back(path)); };
}

// The work folder is named by the job's id, so a sweep's checkpoints can be fetched side by side.
std::string UnaskedPath() {
  std::error_code ignored;
  const std::string id = std::filesystem::current_path(ignored).filename();
  return absl::StrCat("checkpoint-", id.substr(0, 8), ".npy");
}

// A stored flow goes on from its latest checkpoint, if the daemon starts it again.
flow::Recovery StoredRecovery() {
  return {.checkpoint = UnaskedPath(),
          .latest = wire::kResumeFile,
          .on_started = supervisor::OfferSuspension,
          .wants_suspension = supervisor::WantsSuspension,
          .on_restart = [](const absl::Status& cause) {
            PrintWarning(absl::StrCat("the flow starts anew: ", cause.message()));
          }};
}

class LbmCommand : public Command {
 public:
  Usage DeclareUsage() override {
    // Flags outrank the case file, so they are kept to be applied after it.
    std::vector<Option> options = flow::OptionsOf(checked_);
    for (size_t i = 0; i < options.size(); ++i) {
      options[i].set = [this, i, check = options[i].set](const std::string& text) {
        given_.emplace_back(i, text);
        return check(text);
      };
    }
    options.insert(
        options.end(),
        {{"--case", "FILE", "TOML: the flags above, sides, obstacles, openings and inflow",
          SetText(named_.case_file)},
         {"--solid", "FILE", "An obstacle: a .npy or .png mask, or an .stl", SetText(named_.solid)},
         {"--vessel", "FILE", "An .stl surface with the fluid inside", SetText(named_.vessel.path)},
         {"--waveform", "FILE", "The vessel's inflow over a period, as a CSV of time and flow",
          SetText(named_.vessel.waveform)},
         {"--init", "STATE", "Start from these populations", SetText(run_.init)},
         {"--restart", "CHECKPOINT", "Go on with the same case from there", SetText(run_.restart)},
         {"-o,--output", "FILE", "Write the fields as .vti, .vtp, .png or .npy; may be repeated",
          AddFieldFile(run_.outputs), Option::Count::kRepeated},
         {"--picture", "QUANTITY",
          "For a .png: speed (default), vorticity, pressure, wall-shear-stress or osi",
          SetChoice(run_.picture, flow::kPictures)},
         {"--every", "STEPS", "Write the outputs as a series too", SetInteger(run_.every, 1)},
         {"--forces", "FILE", "Write the force on the obstacle over time, as CSV",
          SetText(run_.forces)},
         {"--series", "FILE",
          "Write the openings' flows and pressures and the probes over time, as CSV",
          SetText(run_.series)},
         {"--save-state", "STATE", "Write the populations, as .npy",
          SetPath(run_.save_state, {".npy"})},
         {"--checkpoint", "FILE", "Write one now and then, at a timeout and at the end",
          SetText(run_.checkpoint)},
         {"--checkpoint-every", "SECONDS", "How often (default: 600)",
          SetSeconds(run_.checkpoint_every)}});
    return {"lbm", "Simulate a flow by the lattice-Boltzmann method", std::move(options),
            &compute_};
  }

  Files DeclareFiles() const override { return run_.files(named_); }

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(const flow::Settings settings, GatherSettings());
    flow::Options run = run_;
    if (supervisor::IsAttached()) run.recovery = StoredRecovery();
    HETD_ASSIGN_OR_RETURN(
        flow::Simulation simulation,
        flow::Simulation::Create([&] { return session.OpenJob(); }, settings, run));
    std::fputs(reports::OfCase(simulation.description()).text.c_str(), stderr);
    ProgressBar bar(ProgressBar::kAlsoInLogs);
    HETD_ASSIGN_OR_RETURN(const flow::Result result,
                          std::move(simulation).Run(session.MakeControl(bar)));
    return reports::OfFlow(result);
  }

 private:
  absl::StatusOr<flow::Settings> GatherSettings() const {
    flow::Settings settings = named_;
    if (!named_.case_file.empty()) HETD_RETURN_IF_ERROR(ReadCaseFile(named_.case_file, settings));
    const std::vector<Option> options = OptionsOf(settings);
    for (const auto& [option, text] : given_) HETD_RETURN_IF_ERROR(options[option].set(text));
    return settings;
  }

  flow::Settings checked_;  // Only so that a bad flag is refused at once.
  std::vector<std::pair<size_t, std::string>> given_;
  flow::Settings named_;  // Only the names of files.
  flow::Options run_;
  ComputeOptions compute_;
};

}  // namespace

std::unique_ptr<Command> MakeLbmCommand() { return std::make_unique<LbmCommand>(); }

}  // namespace hetd::cli
