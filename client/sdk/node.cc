#include "hetd/node.h"

#include <utility>

#include "base/status_macros.h"
#include "client/sdk/address.h"
#include "client/sdk/connection.h"
#include "client/sdk/transport.h"

namespace hetd {

Inventory internal::FromWire(const v1::Inventory& inventory) {
  Inventory out;
  for (const v1::Device& device : inventory.devices()) {
    out.devices.push_back({device.name(), device.backend(), device.model(),
                           static_cast<int64_t>(device.memory_bytes()),
                           static_cast<int>(device.workers()), device.is_host(), device.has_f64()});
  }
  for (const v1::UnavailableBackend& backend : inventory.unavailable()) {
    out.unavailable.push_back({backend.backend(), backend.reason()});
  }
  return out;
}

absl::StatusOr<Inventory> ListDevices(const ConnectOptions& options) {
  v1::Inventory inventory;
  const auto ask = [&](const std::string&, Descriptor socket) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(const auto transport, internal::Transport::Create(std::move(socket)));
    HETD_ASSIGN_OR_RETURN(inventory, transport->ListDevices());
    return absl::OkStatus();
  };
  HETD_RETURN_IF_ERROR(internal::WithDaemon(options, ask));
  return internal::FromWire(inventory);
}

}  // namespace hetd
