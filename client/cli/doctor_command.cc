// het doctor: what is wrong with the node's back ends, and whether each device computes correctly.

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/inventory.h"
#include "client/cli/self_test.h"

namespace hetd::cli {
namespace {

// For each self-test. A cold compilation of a vendor's BLAS takes tens of seconds.
constexpr absl::Duration kDefaultTimeout = absl::Minutes(2);

bool IsNamedBy(const DeviceInfo& device, const std::string& name) {
  return name == device.name || name == device.backend;
}

void DescribeNode(const Inventory& inventory, Report& report) {
  report.AddLine("sandbox", inventory.sandbox_gaps.empty() ? "complete" : "incomplete");
  for (const std::string& gap : inventory.sandbox_gaps) report.AddLine("", gap);
  report.json.SetList("sandbox_gaps", inventory.sandbox_gaps);

  std::vector<JsonObject> unavailable;
  for (const UnavailableBackend& missing : inventory.unavailable) {
    unavailable.push_back(ToJson(missing));
    report.AddLine(missing.backend, absl::StrCat(NameOf(missing.cause), ": ", missing.reason));
    if (missing.cause == UnavailableBackend::Cause::kDriver) {
      report.warnings.push_back(absl::StrCat("the driver for ", missing.backend, " fails"));
    } else if (missing.cause == UnavailableBackend::Cause::kSandbox) {
      report.warnings.push_back(absl::StrCat("the sandbox stops the driver for ", missing.backend));
    }
  }
  report.json.SetList("unavailable", unavailable);
}

// Runs one device's self-tests. Its job is its own, so a crash or a hang spares the other devices.
class Examiner {
 public:
  Examiner(const ConnectOptions& connection, const DeviceInfo& device, absl::Duration timeout)
      : connection_(connection), device_(device), timeout_(timeout) {}

  // Adds to the text, and returns the device's JSON.
  JsonObject Run(Report& report) {
    std::vector<JsonObject> outcomes;
    for (const SelfTest& test : SelfTestsFor(device_)) {
      const char* precision = test.precision == ElementType::kF32 ? "f32" : "f64";
      const absl::Time start = absl::Now();
      const absl::StatusOr<double> error = Measure(test);
      const double seconds = absl::ToDoubleSeconds(absl::Now() - start);
      const std::string fault = FaultOf(error);

      JsonObject& json = outcomes.emplace_back();
      json.SetText("name", test.name);
      json.SetText("precision", precision);
      json.SetBool("passed", fault.empty());
      json.SetReal("seconds", seconds);
      if (error.ok()) json.SetReal("scaled_error", *error);
      if (!fault.empty()) json.SetText("message", fault);
      report.AddLine("",
                     absl::StrFormat("%-6s %s  %s", test.name, precision,
                                     fault.empty() ? absl::StrFormat("passed in %.2g s", seconds)
                                                   : "FAILED: " + fault));
      passed_ &= fault.empty();
      if (absl::IsDeadlineExceeded(error.status())) break;  // The rest would each take as long.
    }
    JsonObject json = ToJson(device_);
    json.SetBool("passed", passed_);
    json.SetList("self_tests", outcomes);
    return json;
  }

  bool passed() const { return passed_; }

 private:
  absl::StatusOr<double> Measure(const SelfTest& test) {
    if (!job_.has_value()) {
      HETD_ASSIGN_OR_RETURN(job_, Job::Open(connection_));
    }
    absl::StatusOr<double> error = test.run({*job_, device_.name, timeout_});
    if (!error.ok()) job_.reset();  // Its executor may be dead, or its device's context spoilt.
    return error;
  }

  // Empty for a pass.
  std::string FaultOf(const absl::StatusOr<double>& error) const {
    if (absl::IsDeadlineExceeded(error.status())) {
      return absl::StrCat("no answer in ", absl::ToDoubleSeconds(timeout_), " s (--timeout)");
    }
    if (!error.ok()) return std::string(error.status().message());
    if (*error < kSelfTestLimit) return "";
    return absl::StrFormat("a wrong result: its scaled error is %.3g, and the limit %g", *error,
                           kSelfTestLimit);
  }

  const ConnectOptions& connection_;
  const DeviceInfo& device_;
  const absl::Duration timeout_;
  std::optional<Job> job_;
  bool passed_ = true;
};

class DoctorCommand : public Command {
 public:
  Usage DeclareUsage() override {
    std::vector<Option> options;
    compute_.AddTo(options);
    return {"doctor", "Diagnose the back ends, and test each device", std::move(options),
            &compute_};
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(Inventory inventory, ListDevices(connection));
    for (const std::string& name : compute_.on) {
      const auto is_named = [&](const DeviceInfo& device) { return IsNamedBy(device, name); };
      if (std::ranges::none_of(inventory.devices, is_named)) {
        return absl::InvalidArgumentError(
            absl::StrCat("there is no device ", name, "; see het devices"));
      }
    }
    Report report;
    if (absl::StatusOr<Inventory> diagnosis = DiagnoseDevices(connection); diagnosis.ok()) {
      inventory = *std::move(diagnosis);
    } else {
      report.warnings.push_back(absl::StrCat("the back ends are shown as at the daemon's start: ",
                                             diagnosis.status().message()));
    }
    DescribeNode(inventory, report);

    std::vector<JsonObject> devices;
    std::vector<std::string> failed;
    for (const DeviceInfo& device : inventory.devices) {
      const auto names_it = [&](const std::string& name) { return IsNamedBy(device, name); };
      if (!compute_.on.empty() && std::ranges::none_of(compute_.on, names_it)) continue;
      report.AddLine(
          device.name,
          absl::StrCat(device.model, device.pci_address.empty() ? "" : " at ", device.pci_address));
      report.AddLine("", absl::StrCat("memory mode ", device.memory_mode, ", of ",
                                      absl::StrJoin(device.memory_modes, ", ")));
      report.AddLine("", absl::StrCat("(", device.memory_mode_reason, ")"));
      for (const std::string& library : device.missing_libraries) {
        report.AddLine("", "lacks " + library);
        report.warnings.push_back(absl::StrCat(device.name, " lacks ",
                                               library.substr(0, library.find(':')),
                                               ", so dense routines run on slower kernels"));
      }
      Examiner examiner(connection, device, compute_.timeout);
      devices.push_back(examiner.Run(report));
      if (!examiner.passed()) failed.push_back(device.name);
    }
    report.json.SetList("devices", devices);
    report.json.SetBool("passed", failed.empty());
    report.json.SetList("warnings", report.warnings);
    if (!failed.empty()) {
      report.failure =
          absl::FailedPreconditionError("the self-test failed on " + absl::StrJoin(failed, ", "));
    }
    return report;
  }

 private:
  ComputeOptions compute_ = {.timeout = kDefaultTimeout};
};

}  // namespace

std::unique_ptr<Command> MakeDoctorCommand() { return std::make_unique<DoctorCommand>(); }

}  // namespace hetd::cli
