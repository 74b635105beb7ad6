#include "client/cli/inventory.h"

namespace hetd::cli {

JsonObject ToJson(const DeviceInfo& device) {
  JsonObject json;
  json.SetText("name", device.name);
  json.SetText("backend", device.backend);
  json.SetInteger("memory_bytes", device.memory_bytes);
  json.SetText("model", device.model);
  json.SetInteger("workers", device.workers);
  json.SetBool("is_host", device.is_host);
  json.SetBool("has_f64", device.has_f64);
  json.SetText("pci_address", device.pci_address);
  json.SetText("memory_mode", device.memory_mode);
  json.SetList("memory_modes", device.memory_modes);
  json.SetText("memory_mode_reason", device.memory_mode_reason);
  json.SetList("missing_libraries", device.missing_libraries);
  return json;
}

JsonObject ToJson(const UnavailableBackend& missing) {
  JsonObject json;
  json.SetText("backend", missing.backend);
  json.SetText("reason", missing.reason);
  json.SetText("cause", NameOf(missing.cause));
  if (!missing.device.empty()) json.SetText("device", missing.device);
  return json;
}

const char* NameOf(UnavailableBackend::Cause cause) {
  switch (cause) {
    case UnavailableBackend::Cause::kAbsent:
      return "absent";
    case UnavailableBackend::Cause::kLeftOut:
      return "left-out";
    case UnavailableBackend::Cause::kDriver:
      return "driver";
    case UnavailableBackend::Cause::kSandbox:
      return "sandbox";
    default:
      return "unknown";  // To this version.
  }
}

}  // namespace hetd::cli
