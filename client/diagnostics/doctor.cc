#include "hetd/diagnostics/doctor.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/diagnostics/self_test.h"
#include "client/formats/controlled.h"

namespace hetd::diagnostics {
namespace {

bool IsNamedBy(const DeviceInfo& device, const std::string& name) {
  return name == device.name || name == device.backend;
}

// Empty for a pass.
std::string FailureOf(const absl::StatusOr<double>& error, absl::Duration timeout) {
  if (absl::IsDeadlineExceeded(error.status()))
    return absl::StrCat("no answer in ", absl::ToDoubleSeconds(timeout), " s (--timeout)");
  if (!error.ok()) return std::string(error.status().message());
  if (*error < kSelfTestLimit) return "";
  return absl::StrFormat("a wrong result: its scaled error is %.3g, and the limit %g", *error,
                         kSelfTestLimit);
}

// The device has a job of its own, so a crash or a hang spares the other devices.
absl::StatusOr<DeviceResult> TestDevice(const DeviceInfo& device, const ConnectOptions& connection,
                                        const Control& control,
                                        std::vector<std::string>& warnings) {
  std::optional<Job> job;
  const auto measure = [&](const SelfTest& test) -> absl::StatusOr<double> {
    if (!job) {
      HETD_ASSIGN_OR_RETURN(job, Job::Open(connection));
    }
    return test.run({*job, device.name, control.timeout});
  };
  DeviceResult result{.device = device};
  for (const SelfTest& test : SelfTestsFor(device)) {
    HETD_RETURN_IF_ERROR(formats::CheckNotCancelled(control));
    const absl::Time start = absl::Now();
    const absl::StatusOr<double> error = measure(test);
    // Only users' kernels need one, and a node that was set up by pip may have none.
    if (absl::StrContains(error.status().message(), "has no C++ compiler")) {
      const std::string warning =
          absl::StrCat(error.status().message(), ", so your own kernels cannot run on the CPU");
      if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
      continue;
    }
    if (!error.ok()) job.reset();  // Its executor may be dead, or its device's context spoilt.
    result.tests.push_back({test.name, test.precision, absl::ToDoubleSeconds(absl::Now() - start),
                            error.ok() ? std::optional(*error) : std::nullopt,
                            FailureOf(error, control.timeout)});
    result.passed &= result.tests.back().failure.empty();
    if (absl::IsDeadlineExceeded(error.status())) break;  // The rest would each take as long.
  }
  return result;
}

void WarnOfDrivers(Diagnosis& diagnosis) {
  for (const UnavailableBackend& missing : diagnosis.inventory.unavailable) {
    if (missing.cause == UnavailableBackend::Cause::kDriver) {
      diagnosis.warnings.push_back(absl::StrCat("the driver for ", missing.backend, " fails"));
    } else if (missing.cause == UnavailableBackend::Cause::kSandbox) {
      diagnosis.warnings.push_back("the sandbox stops the driver for " + missing.backend);
    }
  }
}

}  // namespace

absl::StatusOr<Diagnosis> Diagnose(const ConnectOptions& connection, const Control& control) {
  Diagnosis diagnosis;
  HETD_ASSIGN_OR_RETURN(diagnosis.inventory, ListDevices(connection));
  for (const std::string& name : control.on) {
    const auto is_named = [&](const DeviceInfo& device) { return IsNamedBy(device, name); };
    if (std::ranges::any_of(diagnosis.inventory.devices, is_named)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("there is no device ", name, "; see het devices"));
  }
  if (absl::StatusOr<Inventory> fresh = DiagnoseDevices(connection); fresh.ok()) {
    diagnosis.inventory = *std::move(fresh);
  } else {
    diagnosis.warnings.push_back(absl::StrCat("the back ends are shown as at the daemon's start: ",
                                              fresh.status().message()));
  }
  WarnOfDrivers(diagnosis);

  std::vector<std::string> failed;
  for (const DeviceInfo& device : diagnosis.inventory.devices) {
    const auto names_it = [&](const std::string& name) { return IsNamedBy(device, name); };
    if (!control.on.empty() && std::ranges::none_of(control.on, names_it)) continue;
    for (const std::string& library : device.missing_libraries) {
      diagnosis.warnings.push_back(absl::StrCat(device.name, " lacks ",
                                                library.substr(0, library.find(':')),
                                                ", so dense routines run on slower kernels"));
    }
    HETD_ASSIGN_OR_RETURN(diagnosis.devices.emplace_back(),
                          TestDevice(device, connection, control, diagnosis.warnings));
    if (!diagnosis.devices.back().passed) failed.push_back(device.name);
  }
  if (!failed.empty()) {
    diagnosis.verdict =
        absl::FailedPreconditionError("the self-test failed on " + absl::StrJoin(failed, ", "));
  }
  return diagnosis;
}

}  // namespace hetd::diagnostics
