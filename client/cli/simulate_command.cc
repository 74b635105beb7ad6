// het simulate: how a factorisation would go on a node that is only described.

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/descriptor.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/formats/input_file.h"
#include "client/sdk/connection.h"
#include "client/sdk/journal_state.h"
#include "hetd/job.h"
#include "hetd/v1/simulation.pb.h"
#include "proto/wire.h"

namespace hetd::cli {
namespace {

constexpr int64_t kLargestOrder = 500'000;
constexpr size_t kMaxNodeBytes = 1 << 20;

// The simulator holds the scheduler and the algorithms, which a client should not have to load.
absl::StatusOr<v1::SimulationResponse> AskSimulator(const v1::SimulationRequest& request) {
  const Descriptor in(memfd_create("request", MFD_CLOEXEC));
  const Descriptor out(memfd_create("response", MFD_CLOEXEC));
  if (!out.valid() || !request.SerializeToFileDescriptor(in.get())) {
    return absl::ErrnoToStatus(errno, "cannot write the simulator's request");
  }
  lseek(in.get(), 0, SEEK_SET);
  std::string program =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("hetd-simulate");
  const std::array<char*, 2> argv = {program.data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.get(), STDOUT_FILENO);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), environ);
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

Setter SetPercent(double& target) {
  return [&target](const std::string& text) {
    return absl::SimpleAtod(text, &target) && target >= 0 && target <= 100
               ? absl::OkStatus()
               : Expected("a number from 0 to 100", text);
  };
}

class SimulateCommand : public Command {
 public:
  Usage DeclareUsage() override {
    std::vector<Option> options = {
        {"NODE", "",
         "4xv100, 8xmi250x, 4xa100-4xmi100, 8xh100, a .toml file, or here for this node as "
         "measured",
         SetText(node_), Option::Count::kRequired},
        {"-n,--order", "N", "The matrix's (default: 16384)", SetInteger(order_, 1)},
        {"--method", "NAME", "lu (default), lu-nopivot, cholesky, qr or gemm",
         SetChoice(method_, {"lu", "lu-nopivot", "cholesky", "qr", "gemm"})},
        {"--precision", "TYPE", "f64 (default) or f32", SetChoice(precision_, {"f32", "f64"})},
        {"--tile", "SIZE", "The edge of a tile (default: by the model)", SetInteger(tile_, 1)},
        {"--gpus", "N", "Enable only the first N accelerators", SetInteger(gpus_, 0)},
        {"--outliers", "PERCENT", "Report so many of the timings 100 times too long",
         SetPercent(outliers_)},
        {"--copy-always", "", "Keep no tile on a device between tasks", SetFlag(copies_always_),
         Option::Count::kFlag}};
    compute_.AddSchedulingTo(options);
    return {"simulate", "Predict a run on a described node", std::move(options), &compute_};
  }

  Files DeclareFiles() const override { return is_file() ? Files{.inputs = {node_}} : Files(); }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    if (order_ > kLargestOrder) {
      return absl::OutOfRangeError(absl::StrCat("--order: the most is ", kLargestOrder));
    }
    internal::JournalState& journal = internal::JournalState::Of(*connection.journal);
    HETD_ASSIGN_OR_RETURN(v1::SimulationRequest request, RequestWithNode(connection));
    request.set_method(method_);
    request.set_order(order_);
    request.set_tile(tile_);
    request.set_is_f32(precision_ == "f32");
    for (const std::string& name : compute_.on) request.add_on(wire::AsUtf8(name));
    request.set_gpus(gpus_);
    request.set_policy(wire::AsUtf8(compute_.policy));
    request.set_outliers(outliers_ / 100);
    request.set_copies_always(copies_always_);
    request.set_record_trace(journal.options.trace);
    request.set_explain(journal.options.explain);
    HETD_ASSIGN_OR_RETURN(v1::SimulationResponse simulated, AskSimulator(request));

    v1::Response as_if_real;
    *as_if_real.mutable_run() = simulated.report();
    *as_if_real.mutable_trace() = std::move(*simulated.mutable_trace());
    journal.Note(as_if_real, 0);
    return Describe(simulated);
  }

 private:
  bool is_file() const { return node_.find_first_of("./") != std::string::npos; }

  absl::StatusOr<v1::SimulationRequest> RequestWithNode(const ConnectOptions& connection) const {
    v1::SimulationRequest request;
    request.set_node(wire::AsUtf8(is_file() ? node_ : absl::AsciiStrToLower(node_)));
    if (is_file()) {
      HETD_ASSIGN_OR_RETURN(*request.mutable_toml(),
                            formats::ReadWhole(node_, kMaxNodeBytes, "a description is smaller"));
    } else if (request.node() == "here") {
      HETD_ASSIGN_OR_RETURN(const Job job, Job::Open(connection));
      HETD_ASSIGN_OR_RETURN(const std::string model, job.ExportModel());
      if (!request.mutable_model()->ParseFromString(model))
        return absl::DataLossError("the daemon's cost model cannot be read");
    }
    return request;
  }

  Report Describe(const v1::SimulationResponse& simulated) const {
    const RunReport run = internal::FromWire(simulated.report());
    const double bound =
        std::max({simulated.work_seconds(), simulated.path_seconds(), simulated.link_seconds()});
    const double flops = run.flops_done / run.seconds;
    const std::string node = formats::Quote(simulated.node());
    Report report{.title =
                      absl::StrFormat("simulated: %s of order %d on %s", method_, order_, node)};
    report.json.SetBool("simulated", true);
    report.json.SetText("node", simulated.node());
    report.json.SetList("devices",
                        std::vector(simulated.devices().begin(), simulated.devices().end()));
    report.json.SetInteger("n", order_);
    report.json.SetText("method", method_);
    report.json.SetText("precision", precision_);
    report.json.SetInteger("tile", simulated.tile());
    report.json.SetReal("gflops", flops / 1e9);
    report.json.SetReal("peak_gflops", simulated.peak_flops() / 1e9);
    JsonObject bounds;
    bounds.SetReal("seconds", bound);
    bounds.SetReal("work", simulated.work_seconds());
    bounds.SetReal("critical_path", simulated.path_seconds());
    bounds.SetReal("links", simulated.link_seconds());
    report.json.SetObject("lower_bound", bounds);

    report.AddLine("SIMULATED", absl::StrCat("on ", node, "; nothing was computed"));
    report.AddLine("work", absl::StrFormat("%s in %s, n = %d, tile %d", method_, precision_, order_,
                                           simulated.tile()));
    report.AddLine("speed", absl::StrFormat("%.1f GFLOP/s, %.0f%% of the enabled devices' peak",
                                            flops / 1e9, 100 * flops / simulated.peak_flops()));
    report.AddLine("bound", absl::StrFormat("%.3g s (work %.3g, critical path %.3g, links %.3g)",
                                            bound, simulated.work_seconds(),
                                            simulated.path_seconds(), simulated.link_seconds()));
    Work work;
    work.Add(run, absl::Seconds(run.seconds));
    report.AddWork(work);
    return report;
  }

  std::string node_;
  std::string method_ = "lu";
  std::string precision_ = "f64";
  int64_t order_ = 16'384;
  int64_t tile_ = 0;
  int64_t gpus_ = -1;
  double outliers_ = 0;
  bool copies_always_ = false;
  ComputeOptions compute_;
};

}  // namespace

std::unique_ptr<Command> MakeSimulateCommand() { return std::make_unique<SimulateCommand>(); }

}  // namespace hetd::cli
