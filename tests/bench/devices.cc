// Whether every GPU on the PCI bus has a back end that works. The bus is asked, and not the
// drivers, since a driver that does not start looks like a node without a GPU.
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "hetd/node.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/het.h"

namespace hetd::bench {
namespace {

namespace fs = std::filesystem;

// Empty unless the PCI function is a GPU.
std::string BackendFor(const fs::path& function) {
  static const std::map<std::string, std::string> kByMaker = {
      {"0x10de", "cuda"}, {"0x1002", "hip"}, {"0x8086", "level-zero"}};
  std::string maker, kind;
  std::ifstream(function / "vendor") >> maker;
  std::ifstream(function / "class") >> kind;
  // AMD's MI300 is a "processing accelerator". Intel's of that class are NPUs, and its graphics in
  // the processor, at a fixed address, are rarely meant for computing.
  const bool is_gpu = kind.starts_with("0x03") || (kind.starts_with("0x12") && maker == "0x1002");
  if (!is_gpu || (maker == "0x8086" && function.filename() == "0000:00:02.0")) return "";
  return kByMaker.contains(maker) ? kByMaker.at(maker) : "";
}

std::set<std::string> ExpectedBackends(const Setup& setup) {
  std::set<std::string> backends(setup.expected.begin(), setup.expected.end());
  if (!backends.empty()) return backends;
  std::error_code error;
  for (const fs::directory_entry& function : fs::directory_iterator(setup.pci_devices, error)) {
    if (const std::string backend = BackendFor(function); !backend.empty())
      backends.insert(backend);
  }
  // A container may hide the bus.
  if (fs::exists("/dev/nvidiactl", error)) backends.insert("cuda");
  return backends;
}

absl::Status Try(const DeviceInfo& device, const std::string& address) {
  HETD_ASSIGN_OR_RETURN(const Figures solved, Het({"solve", "random:200", "--on", device.name,
                                                   "--precision", device.has_f64 ? "f64" : "f32",
                                                   "--timeout", "120", "--address", address}));
  if (solved.contains("/residual") && solved.at("/residual") < 16) return absl::OkStatus();
  return absl::InternalError("a small system's solution is wrong");
}

}  // namespace

absl::Status Devices(const Setup& setup) {
  Heading("Devices");
  const std::set<std::string> expected = ExpectedBackends(setup);
  std::set<std::string> awaited = expected;
  HETD_ASSIGN_OR_RETURN(const auto daemon, test::Daemon::Start({"--share-gpus"}));
  HETD_ASSIGN_OR_RETURN(const Inventory inventory, ListDevices({daemon->address()}));
  std::vector<std::string> faults;
  for (const DeviceInfo& device : inventory.devices) {
    const absl::Status status = Try(device, daemon->address());
    Figure(absl::StrFormat("%s, %s", device.name, device.model),
           status.ok() ? "works" : absl::StrCat("FAILED: ", status.message()));
    for (const std::string& library : device.missing_libraries) Figure("  lacks", library);
    if (!status.ok()) faults.push_back(device.name + " does not work");
    awaited.erase(device.backend);
  }
  for (const UnavailableBackend& missing : inventory.unavailable) {
    const bool is_broken = expected.contains(missing.backend) && !missing.device.empty() &&
                           missing.cause == UnavailableBackend::Cause::kDriver;
    if (is_broken) faults.push_back(missing.reason);
    const bool has_failed = is_broken || awaited.contains(missing.backend);
    Figure(missing.backend + (has_failed ? ", FAILED" : ", not in use"), missing.reason);
  }
  for (const std::string& backend : awaited) {
    faults.push_back(absl::StrCat("this machine should have a ", backend, " device, and has none"));
  }
  return faults.empty() ? absl::OkStatus()
                        : absl::FailedPreconditionError(absl::StrJoin(faults, "; "));
}

}  // namespace hetd::bench
