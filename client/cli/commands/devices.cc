// het devices, doctor and tune: what the node can compute on, whether it does so correctly, and
// with which variants it does so fastest.

#include "base/status_macros.h"
#include "client/cli/commands/command.h"
#include "client/reports/computations.h"
#include "client/reports/node.h"

namespace hetd::cli {
namespace {

class DevicesCommand : public Command {
 public:
  Usage DeclareUsage() override { return {"devices", "List the node's devices"}; }

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(const Inventory inventory, ListDevices(session.connection()));
    return reports::OfDevices(inventory);
  }
};

class DoctorCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {"doctor", "Diagnose the back ends, and test each device", {}, &compute_};
  }

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(const diagnostics::Diagnosis diagnosis,
                          diagnostics::Diagnose(session.connection(), session.MakeControl()));
    return reports::OfDiagnosis(diagnosis);
  }

 private:
  ComputeOptions compute_ = {.timeout = diagnostics::kSelfTestTimeout};
};

class TuneCommand : public Command {
 public:
  Usage DeclareUsage() override {
    std::vector<Option> options = {
        {"--budget", "SECONDS", "For each kernel on each device (default: 30)",
         SetSeconds(tune_.budget)},
        {"--only", "N",
         "One kernel: 1 to 3 are tetrahedra, prisms and hexahedra in f32, 4 to 6 in f64, and 11 to "
         "36 other cells",
         SetInteger(tune_.only, 1)}};
    return {"tune", "Find and store each kernel's fastest variant", std::move(options), &compute_};
  }

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(const Job& job, session.OpenJob());
    HETD_ASSIGN_OR_RETURN(const diagnostics::Tuning tuning,
                          diagnostics::Tune(job, tune_, session.MakeControl()));
    return reports::OfTuning(tuning);
  }

 private:
  diagnostics::TuneOptions tune_;
  ComputeOptions compute_;
};

}  // namespace

std::unique_ptr<Command> MakeDevicesCommand() { return std::make_unique<DevicesCommand>(); }
std::unique_ptr<Command> MakeDoctorCommand() { return std::make_unique<DoctorCommand>(); }
std::unique_ptr<Command> MakeTuneCommand() { return std::make_unique<TuneCommand>(); }

}  // namespace hetd::cli
