// One call to the daemon, on a connection of its own.
#pragma once

#include "base/status_macros.h"
#include "client/sdk/address.h"
#include "client/sdk/transport.h"

namespace hetd::internal {

template <typename Response, typename Parameter, typename Request>
absl::StatusOr<Response> Ask(const ConnectOptions& options,
                             absl::StatusOr<Response> (Transport::*call)(Parameter),
                             const Request& request) {
  Response response;
  HETD_RETURN_IF_ERROR(WithDaemon(options, [&](Route& way) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(const Channel channel, Channel::Open(way));
    HETD_ASSIGN_OR_RETURN(response, (*Transport::Create(channel).*call)(request));
    return absl::OkStatus();
  }));
  return response;
}

}  // namespace hetd::internal
