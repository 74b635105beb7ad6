#include "tests/bench/timekeeper.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "base/unix_socket.h"

namespace hetd::bench {
namespace {

absl::StatusOr<std::string> ReceivePacket(int socket) {
  std::array<char, 64> packet{};
  HETD_ASSIGN_OR_RETURN(const size_t size, ReceiveSome(socket, absl::MakeSpan(packet)));
  return std::string(packet.data(), size);
}

}  // namespace

absl::StatusOr<Timekeeper> Timekeeper::Start(const std::vector<std::string>& argv,
                                             const test::Environment& environment) {
  std::array ends = {-1, -1};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return absl::ErrnoToStatus(errno, "cannot make a socket for " + argv[0]);
  Timekeeper keeper;
  keeper.socket_ = std::make_shared<Descriptor>(ends[0]);
  const Descriptor theirs(ends[1]);
  HETD_ASSIGN_OR_RETURN(keeper.process_, test::Process::Spawn(argv, environment, -1, theirs.get()));
  return keeper;
}

absl::StatusOr<double> Timekeeper::Ask(const std::string& request) const {
  Send(request);
  return Receive();
}

void Timekeeper::Send(const std::string& request) const {
  SendSome(socket_->get(), request).IgnoreError();  // Receive says why the program has ended.
}

absl::StatusOr<double> Timekeeper::Receive() const {
  const absl::StatusOr<std::string> answer = ReceivePacket(socket_->get());
  if (double seconds = 0; answer.ok() && absl::SimpleAtod(*answer, &seconds)) return seconds;
  const int exit_code = process_->Wait();
  return absl::InternalError(
      absl::StrFormat("a peer failed with status %d: %s", exit_code, process_->err()));
}

Runner Timekeeper::AsRunner(std::string name, std::string request) const {
  return {std::move(name), [*this, request = std::move(request)] { return Ask(request); }};
}

absl::Status AnswerRequests(absl::FunctionRef<absl::StatusOr<double>(const std::string&)> answer) {
  for (;;) {
    HETD_ASSIGN_OR_RETURN(const std::string request, ReceivePacket(STDIN_FILENO));
    HETD_ASSIGN_OR_RETURN(const double seconds, answer(request));
    HETD_RETURN_IF_ERROR(SendSome(STDIN_FILENO, absl::StrFormat("%.9g", seconds)).status());
  }
}

}  // namespace hetd::bench
