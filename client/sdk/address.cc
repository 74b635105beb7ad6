#include "client/sdk/address.h"

#include <toml++/toml.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "client/sdk/private_daemon.h"
#include "proto/wire.h"

namespace hetd::internal {
namespace {

constexpr const char* kSystemConfiguration = "/etc/hetd/client.toml";
constexpr int kPrivateAttempts = 3;

// Empty if there is none.
absl::StatusOr<std::string> ConfiguredAddress(const ConnectOptions& options) {
  if (!options.address.empty()) return options.address;
  if (const char* address = std::getenv("HETD_ADDRESS"); address != nullptr && *address != '\0') {
    return address;
  }
  if (access(kSystemConfiguration, F_OK) != 0) return "";
  try {
    return toml::parse_file(kSystemConfiguration)["address"].value_or(std::string());
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(absl::StrCat(kSystemConfiguration, ":",
                                                   error.source().begin.line, ": ",
                                                   std::string(error.description())));
  }
}

absl::StatusOr<std::string> SocketPathOf(absl::string_view address) {
  if (absl::ConsumePrefix(&address, "unix://") || absl::ConsumePrefix(&address, "unix:")) {
    return std::string(address);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the address ", wire::Quoted(address),
                   " is not unix:PATH, the only kind that this version can reach"));
}

}  // namespace

absl::Status WithDaemon(const ConnectOptions& options,
                        absl::FunctionRef<absl::Status(const std::string&, Descriptor)> greet) {
  HETD_ASSIGN_OR_RETURN(const std::string address, ConfiguredAddress(options));
  if (!address.empty()) {
    HETD_ASSIGN_OR_RETURN(const std::string path, SocketPathOf(address));
    auto socket = ConnectToUnixSocket(path, SOCK_STREAM);
    if (socket.ok()) return greet(path, *std::move(socket));
    const absl::StatusCode code = socket.status().code();
    const bool is_final =
        code == absl::StatusCode::kInvalidArgument || code == absl::StatusCode::kPermissionDenied;
    return {is_final ? code : absl::StatusCode::kUnavailable,
            absl::StrCat("cannot reach hetd: ", socket.status().message())};
  }

  absl::Status status = absl::UnavailableError("");
  for (int attempt = 0; attempt < kPrivateAttempts && absl::IsUnavailable(status); ++attempt) {
    auto daemon = ConnectToPrivateDaemon(options.starts_daemon);
    status = daemon.ok() ? greet(daemon->path, std::move(daemon->socket)) : daemon.status();
  }
  return status;
}

}  // namespace hetd::internal
