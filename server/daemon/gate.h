// Who is calling, and the gRPC services that ask that.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "base/status_macros.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/server_context.h"
#include "server/daemon/node.h"

namespace hetd::daemon {

// Thread-safe.
class Gate {
 public:
  virtual ~Gate() = default;

  virtual absl::StatusOr<uid_t> Admit(const grpc::ServerContext& context) = 0;
  // Later in a stream: the caller's credential may have been revoked.
  virtual absl::Status Recheck(const grpc::ServerContext& /*context*/) { return absl::OkStatus(); }
  // Once, on the connection of a stored job's command: that job's id. Otherwise empty.
  virtual std::string TakeJobId(const grpc::ServerContext& /*context*/) { return ""; }
};

// Both must outlive the service.
std::unique_ptr<grpc::Service> MakeHetdService(Node& node, Gate& gate);
std::unique_ptr<grpc::Service> MakeTransferService(Node& node, Gate& gate);
std::unique_ptr<grpc::Service> MakeStoreService(Node& node, Gate& gate);

// What the services are built on.
template <typename Generated>
class Guarded : public Generated {
 public:
  Guarded(Node& node, Gate& gate) : node_(node), gate_(gate) {}

 protected:
  static grpc::Status ToGrpc(const absl::Status& status) {
    return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
  }

  // Calls act(user).
  template <typename Act>
  grpc::Status Serve(const grpc::ServerContext& context, const Act& act) {
    const absl::StatusOr<uid_t> user = gate_.Admit(context);
    return ToGrpc(user.ok() ? act(*user) : user.status());
  }

  // The same, for an `answer` that returns the response. It counts as one of the user's requests.
  template <typename Response, typename Answer>
  grpc::Status Serve(const grpc::ServerContext& context, Response& response, const Answer& answer) {
    return Serve(context, [&](uid_t user) -> absl::Status {
      HETD_RETURN_IF_ERROR(node_.accounts().Of(user).CountRequest(SteadySeconds()));
      absl::StatusOr<Response> answered = answer(user);
      if (answered.ok()) response.Swap(&*answered);
      return answered.status();
    });
  }

  Node& node_;
  Gate& gate_;
};

}  // namespace hetd::daemon
