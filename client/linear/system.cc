#include "hetd/linear/system.h"

#include <utility>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "client/formats/option.h"
#include "client/linear/iteration.h"
#include "client/linear/solvers.h"

namespace hetd::linear {
namespace {

bool UsesKept(const Options& options) {
  return options.keep_as.empty() && absl::StartsWith(options.a, kKept);
}

absl::Status CheckEach(const Options& options) {
  if (options.a.empty()) return absl::InvalidArgumentError("A is required");
  HETD_RETURN_IF_ERROR(formats::CheckChoice("--method", options.method,
                                            options.keep_as.empty() ? kMethods : kKeptMethods));
  HETD_RETURN_IF_ERROR(
      formats::CheckChoice("--precision", options.precision, formats::kPrecisions));
  HETD_RETURN_IF_ERROR(formats::CheckAtLeast("--tile", options.tile, 0));
  HETD_RETURN_IF_ERROR(formats::CheckAtLeast("--seed", options.seed, 0));
  HETD_RETURN_IF_ERROR(formats::CheckAtLeast("--block-size", options.block_size, 0));
  return CheckIteration(options.iteration);
}

absl::Status CheckTogether(const Options& options) {
  if (UsesKept(options) && ((options.method != "lu" && options.method != "auto") ||
                            !options.precision.empty() || !options.dot.empty())) {
    return absl::InvalidArgumentError(
        "--method, --precision and --dot are for `het factor`, when A is kept");
  }
  if (UsesKept(options) && options.b.empty()) {
    return absl::InvalidArgumentError("give B: only the factors are kept, and not A's row sums");
  }
  if (!options.keep_as.empty() && !(options.b.empty() && options.output.empty())) {
    return absl::InvalidArgumentError("factors that are to be kept take no B and no output");
  }
  if (options.iterates() && (options.tile > 0 || !options.dot.empty())) {
    return absl::InvalidArgumentError("--tile and --dot are for factorisations");
  }
  if (options.method == "mixed" && options.precision == "f32") {
    return absl::InvalidArgumentError("--method mixed refines to f64; for f32, use --method lu");
  }
  if (!options.iterates() && (options.block_size > 0 || !options.near_null_space.empty())) {
    return absl::InvalidArgumentError(
        "--block-size and --near-null-space need --method cg, bicgstab or gmres");
  }
  if (options.iterates() || options.iteration == IterationSettings()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "--preconditioner, --tolerance and --max-iterations need --method cg, bicgstab or gmres");
}

}  // namespace

formats::Files Options::files() const {
  formats::Files all;
  if (!Generator::IsNamedBy(a) && !UsesKept(*this)) all.inputs.push_back(a);
  if (!b.empty()) all.inputs.push_back(b);
  if (!near_null_space.empty()) all.inputs.push_back(near_null_space);
  if (!output.empty()) all.matrix_outputs.push_back(output);
  if (!dot.empty()) all.other_outputs.push_back(dot);
  return all;
}

System::System(Options options) : options_(std::move(options)) {}
System::System(System&& other) noexcept = default;
System::~System() = default;

absl::StatusOr<System> System::Open(Options options) {
  if (options.method.empty()) {
    const bool is_about_factors =
        options.tile > 0 || !options.dot.empty() || !options.keep_as.empty() || UsesKept(options);
    options.method = is_about_factors ? "lu" : "auto";
  }
  HETD_RETURN_IF_ERROR(CheckEach(options));
  HETD_RETURN_IF_ERROR(CheckOutputs(options.files()));
  HETD_RETURN_IF_ERROR(CheckTogether(options));
  if (UsesKept(options)) return System(std::move(options));

  HETD_ASSIGN_OR_RETURN(Sources source,
                        Sources::Open(options.a, options.b, options.method, options.seed));
  System system(std::move(options));
  system.sources_ = std::make_unique<Sources>(std::move(source));
  return system;
}

absl::StatusOr<Solution> System::Run(const Job& job, const Control& control) && {
  if (sources_ == nullptr) return SolveByKept(job, options_, control);
  if (!options_.keep_as.empty()) return FactorAndKeep(job, *sources_, options_, control);
  if (options_.iterates()) return SolveIteratively(job, *sources_, options_, control);
  return SolveDirectly(job, std::move(*sources_), options_, control);
}

}  // namespace hetd::linear
