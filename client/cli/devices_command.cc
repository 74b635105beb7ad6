// het devices: what the node can compute on, and why any back end is missing.

#include <memory>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/inventory.h"
#include "hetd/node.h"

namespace hetd::cli {
namespace {

class DevicesCommand : public Command {
 public:
  Usage DeclareUsage() override { return {"devices", "List the node's devices"}; }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const Inventory inventory, ListDevices(connection));
    Report report;
    std::vector<JsonObject> devices;
    report.AddLine("DEVICE", "WORKERS      MEMORY  MODE        MODEL");
    for (const DeviceInfo& device : inventory.devices) {
      devices.push_back(ToJson(device));
      report.AddLine(device.name, absl::StrFormat("%7d  %6.1f GiB  %-10s  %s%s", device.workers,
                                                  device.memory_bytes / 0x1p30, device.memory_mode,
                                                  device.model, device.has_f64 ? "" : " (no f64)"));
      for (const std::string& library : device.missing_libraries) {
        report.AddLine("", "lacks " + library);
      }
    }
    std::vector<JsonObject> unavailable;
    for (const UnavailableBackend& missing : inventory.unavailable) {
      unavailable.push_back(ToJson(missing));
      report.AddLine(missing.backend, "unavailable: " + missing.reason);
    }
    report.json.SetList("devices", devices);
    report.json.SetList("unavailable", unavailable);
    return report;
  }
};

}  // namespace

std::unique_ptr<Command> MakeDevicesCommand() { return std::make_unique<DevicesCommand>(); }

}  // namespace hetd::cli
