#include "hetd/simulate.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/descriptor.h"
#include "base/status_macros.h"
#include "client/sdk/connection.h"
#include "client/sdk/journal_state.h"
#include "client/sdk/private_daemon.h"
#include "hetd/job.h"
#include "hetd/v1/simulation.pb.h"
#include "proto/wire.h"

namespace hetd {
namespace {

constexpr int64_t kMaxSimulatedOrder = 500'000;

// The simulator holds the scheduler and the algorithms, which a client should not have to load.
absl::StatusOr<v1::SimulationResponse> AskSimulator(const v1::SimulationRequest& request) {
  const Descriptor in(memfd_create("request", MFD_CLOEXEC));
  const Descriptor out(memfd_create("response", MFD_CLOEXEC));
  if (!out.valid() || !request.SerializeToFileDescriptor(in.get())) {
    return absl::ErrnoToStatus(errno, "cannot write the simulator's request");
  }
  lseek(in.get(), 0, SEEK_SET);
  std::string program = internal::FindProgram("hetd-simulate");
  const std::array<char*, 2> argv = {program.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.get(), STDOUT_FILENO);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start " + program);

  int outcome = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &outcome, 0));
  lseek(out.get(), 0, SEEK_SET);
  v1::SimulationResponse response;
  if (outcome != 0 || !response.ParseFromFileDescriptor(out.get())) {
    return absl::InternalError("hetd-simulate ended without an answer");
  }
  // It is the request that asks too much of the node, and trying later would not help.
  const absl::Status status = wire::ToStatus(response.error());
  if (absl::IsResourceExhausted(status)) return absl::InvalidArgumentError(status.message());
  HETD_RETURN_IF_ERROR(status);
  return response;
}

absl::Status CheckSimulation(const SimulateOptions& options) {
  if (options.order > kMaxSimulatedOrder)
    return absl::OutOfRangeError(absl::StrCat("--order: the most is ", kMaxSimulatedOrder));
  if (options.order < 1 || options.tile < 0)
    return absl::InvalidArgumentError("--order and --tile are whole numbers from 1 up");
  constexpr std::string_view kMethods[] = {"lu", "lu-nopivot", "cholesky", "qr", "gemm"};
  if (std::ranges::count(kMethods, options.method) == 0)
    return absl::InvalidArgumentError(
        "--method: expected lu or lu-nopivot or cholesky or qr or gemm");
  if (options.precision != "f32" && options.precision != "f64")
    return absl::InvalidArgumentError("--precision: expected f32 or f64");
  if (!(options.outliers >= 0 && options.outliers <= 100))
    return absl::InvalidArgumentError("--outliers: expected a number from 0 to 100");
  return absl::OkStatus();
}

absl::StatusOr<v1::SimulationRequest> SimulationRequestFor(const SimulateOptions& options,
                                                           const ConnectOptions& connection) {
  v1::SimulationRequest request;
  request.set_node(wire::AsUtf8(options.toml ? options.node : absl::AsciiStrToLower(options.node)));
  if (options.toml) {
    request.set_toml(*options.toml);
  } else if (request.node() == "here") {
    HETD_ASSIGN_OR_RETURN(const Job job, Job::Open(connection));
    HETD_ASSIGN_OR_RETURN(const std::string model, job.ExportModel());
    if (!request.mutable_model()->ParseFromString(model))
      return absl::DataLossError("the daemon's cost model cannot be read");
  }
  request.set_method(wire::AsUtf8(options.method));
  request.set_order(options.order);
  request.set_tile(options.tile);
  request.set_is_f32(options.precision == "f32");
  for (const std::string& name : options.on) request.add_on(wire::AsUtf8(name));
  request.set_gpus(options.gpus);
  request.set_policy(wire::AsUtf8(connection.policy));
  request.set_outliers(options.outliers / 100);
  request.set_copies_always(options.copy_always);
  return request;
}

}  // namespace

absl::StatusOr<Prediction> Simulate(const SimulateOptions& options,
                                    const ConnectOptions& connection) {
  HETD_RETURN_IF_ERROR(CheckSimulation(options));
  HETD_ASSIGN_OR_RETURN(v1::SimulationRequest request, SimulationRequestFor(options, connection));
  const Journal handle = connection.journal.value_or(Journal(Journal::Options()));
  internal::JournalState& journal = internal::JournalState::Of(handle);
  request.set_record_trace(journal.options.trace);
  request.set_explain(journal.options.explain);
  HETD_ASSIGN_OR_RETURN(v1::SimulationResponse simulated, AskSimulator(request));

  v1::Response as_if_real;
  *as_if_real.mutable_run() = simulated.report();
  *as_if_real.mutable_trace() = std::move(*simulated.mutable_trace());
  journal.Note(as_if_real, 0);
  return Prediction{.node = simulated.node(),
                    .devices = {simulated.devices().begin(), simulated.devices().end()},
                    .tile = simulated.tile(),
                    .run = internal::FromWire(simulated.report()),
                    .peak_flops = simulated.peak_flops(),
                    .work_seconds = simulated.work_seconds(),
                    .critical_path_seconds = simulated.path_seconds(),
                    .link_seconds = simulated.link_seconds()};
}

}  // namespace hetd
