// het devices: what the node can compute on, and why any back end is missing.

#include <memory>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "hetd/node.h"

namespace hetd::cli {
namespace {

JsonObject ToJson(const DeviceInfo& device) {
  JsonObject json;
  json.SetText("name", device.name);
  json.SetText("backend", device.backend);
  json.SetInteger("memory_bytes", device.memory_bytes);
  json.SetText("model", device.model);
  json.SetInteger("workers", device.workers);
  json.SetBool("is_host", device.is_host);
  json.SetBool("has_f64", device.has_f64);
  return json;
}

JsonObject ToJson(const UnavailableBackend& missing) {
  JsonObject json;
  json.SetText("backend", missing.backend);
  json.SetText("reason", missing.reason);
  return json;
}

class DevicesCommand : public Command {
 public:
  Usage DeclareUsage() override { return {"devices", "List the node's devices"}; }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const Inventory inventory, ListDevices(connection));
    Report report;
    std::vector<JsonObject> devices;
    report.AddLine("DEVICE", "WORKERS      MEMORY  MODEL");
    for (const DeviceInfo& device : inventory.devices) {
      devices.push_back(ToJson(device));
      report.AddLine(device.name, absl::StrFormat("%7d  %6.1f GiB  %s%s", device.workers,
                                                  device.memory_bytes / 0x1p30, device.model,
                                                  device.has_f64 ? "" : " (no f64)"));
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
