// hetd-blas-relay: holds the job of a program that has the drop-in library. See protocol.h.

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "base/status_macros.h"
#include "base/unix_socket.h"
#include "client/blas/graphs.h"
#include "client/blas/launch.h"
#include "client/blas/pool.h"
#include "client/formats/views.h"

namespace hetd::blas {
namespace {

constexpr int kIdleMilliseconds = 30'000;  // After which the pool's memory goes back.

template <typename Message>
absl::Status Send(const Message& message, int passed = -1) {
  return SendSome(kRelaySocket, {reinterpret_cast<const char*>(&message), sizeof message}, passed)
      .status();
}

template <typename Message>
absl::Status Receive(Message& message) {
  HETD_ASSIGN_OR_RETURN(
      const size_t size,
      ReceiveSome(kRelaySocket, {reinterpret_cast<char*>(&message), sizeof message}));
  return size == sizeof message ? absl::OkStatus() : absl::InternalError("a packet is cut short");
}

// Whether a packet, or the end, came in time.
bool Await(int16_t events, int milliseconds) {
  pollfd socket{kRelaySocket, events, 0};
  return TEMP_FAILURE_RETRY(poll(&socket, 1, milliseconds)) != 0;
}

// The library touches the pages only while this process has no request under way, so a view need
// not stay open: it is there to invalidate the replicas, or to bring a result back.
absl::Status Touch(const Pool::Loan& loan, Access access) {
  return formats::WithElementType(loan.tile.type(), [&]<typename T>(T) {
    return access == Access::kRead ? loan.buffer.Read<T>({loan.tile}).status()
                                   : loan.buffer.Overwrite<T>({loan.tile}).status();
  });
}

// The program's library might then meet an exact zero, for which NumPy raises an error. Factors in
// a lower precision serve only a regular matrix, however small its scaling makes rcond.
bool MayBeSingular(const Run& run) {
  const RunReport& report = run.report();
  return report.integer_results.at("solver.factor_bits") == 64 &&
         report.results.at("rcond") < 0x1p-53;
}

absl::Status Solve(const Job& job, const Problem& problem, const std::vector<Pool::Loan>& loans) {
  std::array<Tile, kMaxOperands> tiles;
  for (int i = 0; i < problem.count; ++i) tiles[i] = loans[i].tile;
  const Run run = job.Submit(GraphOf(problem.operation, tiles));
  HETD_RETURN_IF_ERROR(run.Wait());
  if (problem.operation.routine == Routine::kAutoSolve && MayBeSingular(run))
    return absl::FailedPreconditionError("the matrix may be singular");
  for (int i = 0; i < problem.count; ++i) {
    if (problem.operands[i].is_result) HETD_RETURN_IF_ERROR(Touch(loans[i], Access::kRead));
  }
  return absl::OkStatus();
}

// A job that is gone cannot serve another call.
absl::Status IfLost(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsAborted(status) || absl::IsCancelled(status)
             ? status
             : absl::OkStatus();
}

absl::Status ServeCall(const Job& job, Pool& pool, std::atomic<bool>& is_computing) {
  Problem problem{};
  HETD_RETURN_IF_ERROR(Receive(problem));
  if (PowerOf(job.inventory()) < problem.least_power) return Send(Place());
  std::vector<Pool::Loan> loans;
  for (int i = 0; i < problem.count; ++i) {
    absl::StatusOr<Pool::Loan> loan = pool.Lend(problem.operands.at(i));
    HETD_RETURN_IF_ERROR(IfLost(loan.status()));
    if (!loan.ok()) {
      // A quota may have ended the job, so the next call gets a new one.
      HETD_RETURN_IF_ERROR(Send(Place()));
      return loan.status();
    }
    HETD_RETURN_IF_ERROR(Touch(*loan, Access::kWrite));
    HETD_RETURN_IF_ERROR(Send(loan->place, loan->segment.get()));
    loans.push_back(*std::move(loan));
  }
  Word word{};
  HETD_RETURN_IF_ERROR(Receive(word));
  is_computing = true;
  const absl::Status solved = Solve(job, problem, loans);
  is_computing = false;
  HETD_RETURN_IF_ERROR(IfLost(solved));
  HETD_RETURN_IF_ERROR(Send(solved.ok() ? Word::kDone : Word::kFailed));
  return Receive(word);
}

[[noreturn]] void Serve(const std::string& program) {
  // The private daemon of `het exec` leaves if the first call is long in coming. Its successor must
  // not be confined to the core of the calling thread, which OpenMP may have pinned.
  const bool may_start = AdoptCoresOfLaunch();
  const absl::StatusOr<Job> job =
      Job::Open({.name = "BLAS of " + program, .starts_daemon = may_start});
  if (!job.ok()) _exit(1);
  // The job ends with the program, even in the middle of a call. A call that has failed was then
  // made by the program's own library, so it is no failure of the job.
  std::atomic<bool> is_computing = false;
  const auto end = [&](const absl::Status& outcome) {
    static std::mutex once;
    once.lock();
    job->Close(outcome);
    _exit(0);
  };
  std::thread([&] {
    Await(POLLRDHUP, -1);
    end(is_computing ? absl::CancelledError("the program has gone") : absl::OkStatus());
  }).detach();
  for (Pool pool(*job);;) {
    pool.NextCall();
    if (!Await(POLLIN, kIdleMilliseconds)) pool.Trim();
    if (const absl::Status status = ServeCall(*job, pool, is_computing); !status.ok())
      end(Await(POLLRDHUP, 0) ? absl::OkStatus() : status);
  }
}

}  // namespace
}  // namespace hetd::blas

int main() {
  // Debian's Abseil would look up every lock that gRPC takes in one graph, behind one spin lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const absl::StatusOr<ucred> peer = hetd::PeerOf(hetd::blas::kRelaySocket);
  if (!peer.ok()) {
    std::fputs("hetd-blas-relay is started by libhetd-blas.so: see het exec --help\n", stderr);
    return 2;
  }
  if (fork() != 0) _exit(0);
  setsid();  // So that the terminal's signals are the program's alone.
  std::string program;
  std::getline(std::ifstream(absl::StrCat("/proc/", peer->pid, "/comm")), program);
  hetd::blas::Serve(program);
}
