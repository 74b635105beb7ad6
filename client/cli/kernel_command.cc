// het kernel: one kernel of a source file, over a range.

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/kernel_argument.h"
#include "client/cli/outputs.h"
#include "client/formats/decimal.h"
#include "hetd/job.h"

namespace hetd::cli {
namespace {

using Arguments = std::map<std::string, KernelArgument>;
using formats::Quote;

constexpr char kResult[] = "result";

absl::StatusOr<std::string> ReadSource(const std::string& path) {
  return formats::ReadWhole(path, 1 << 20, "a kernel's source may take at most 1 MiB");
}

// ARG or ARG=HALO.
Setter AddTiled(std::map<std::string, int64_t>& target) {
  return [&target](const std::string& text) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('=', 1));
    int64_t& halo = target[parts.first];
    return parts.first == text ? absl::OkStatus() : SetInteger(halo, 0)(parts.second);
  };
}

template <typename Named>
std::string Names(const std::vector<Named>& items) {
  const auto append = [](std::string* out, const Named& item) { *out += item.name; };
  return items.empty() ? "none" : absl::StrJoin(items, ", ", append);
}

Report Describe(const RunReport& ran, const Work& work) {
  Report report;
  if (const auto real = ran.results.find(kResult); real != ran.results.end()) {
    report.json.SetReal(kResult, real->second);
    report.AddLine(kResult, formats::FormatReal(real->second));
  } else if (ran.integer_results.contains(kResult)) {
    report.json.SetInteger(kResult, ran.integer_results.at(kResult));
    report.AddLine(kResult, absl::StrCat(ran.integer_results.at(kResult)));
  }
  report.AddWork(work);
  return report;
}

class KernelCommand : public Command {
 public:
  Usage DeclareUsage() override {
    constexpr auto kRequired = Option::Count::kRequired;
    constexpr auto kRepeated = Option::Count::kRepeated;
    std::vector<Option> options = {
        {"FILE", "", "Source in the kernel dialect", SetText(path_), kRequired},
        {"NAME", "", "The kernel to run", SetText(name_), kRequired},
        {"ARGS", "ARG=VALUE", "A number, a .npy file or zeros:N[,M...] for each parameter",
         AddAssignment(values_), kRepeated},
        {"--range", "N[,M[,K]]", "An extent for each INDEX", SetIntegers(range_, 1, 3, 0),
         kRequired},
        {"--reduce", "sum|min|max", "How to combine what the kernel returns (default: sum)",
         SetChoice(reduce_, {"sum", "min", "max"})},
        {"--save", "ARG=FILE", "Write an array afterwards", AddAssignment(saves_), kRepeated},
        {"--by-tile", "ARG[=HALO]", "Promise that an array divides along the last INDEX",
         AddTiled(tiled_), kRepeated},
        {"--variant", "LANGUAGE=FILE", "The kernel's entry in cuda, hip or opencl",
         AddAssignment(variants_), kRepeated},
        {"--group-size", "X[,Y[,Z]]", "The variants' work-items in a group (default: 256)",
         SetIntegers(group_size_, 1, 3, 1)},
    };
    compute_.AddTo(options);
    return {"kernel", "Run your own kernel over a range", std::move(options), &compute_};
  }

  Files DeclareFiles() const override {
    Files files = {.inputs = {path_}};
    for (const auto& [language, path] : variants_) files.inputs.push_back(path);
    for (const auto& [name, value] : values_) {
      if (NamesAFile(value)) files.inputs.push_back(value);
    }
    for (const auto& [name, path] : saves_) files.matrix_outputs.push_back(path);
    return files;
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const Source source, ReadSources());
    HETD_ASSIGN_OR_RETURN(const Job* const opened, OpenJob(connection));
    const Job& job = *opened;
    absl::Time start = absl::Now();
    HETD_ASSIGN_OR_RETURN(const Signature kernel, Compile(job, source));
    const absl::Duration compiling = absl::Now() - start;
    HETD_ASSIGN_OR_RETURN(Arguments arguments, ParseArguments(kernel));
    HETD_ASSIGN_OR_RETURN(const Loop loop, MakeLoop(job, source, kernel, arguments));

    start = absl::Now() - compiling;
    const Run run = job.Submit(loop, {.on = compute_.on});
    // A run that times out ends with the job.
    const absl::Status status = run.WaitUntil(start + compute_.timeout);
    HETD_RETURN_IF_ERROR(absl::IsDeadlineExceeded(status) ? TimedOut() : status);
    const RunReport ran = run.report();
    int64_t bytes_copied = ran.bytes_copied;
    std::vector<Output> outputs;
    for (const auto& [name, path] : saves_) {
      HETD_ASSIGN_OR_RETURN(outputs.emplace_back(), arguments.at(name).Save(path, bytes_copied));
    }
    const Work work = {absl::Now() - start, ran.tasks, ran.tasks_by_device, bytes_copied};
    Report report = Describe(ran, work);
    HETD_RETURN_IF_ERROR(report.outputs.Write(outputs));
    return report;
  }

 private:
  absl::Status TimedOut() const { return At("kernel " + Quote(name_), compute_.TimedOut()); }
  absl::Status Refuse(absl::string_view cause) const {
    return absl::InvalidArgumentError(absl::StrCat("kernel ", Quote(name_), " ", cause));
  }

  absl::StatusOr<Source> ReadSources() const {
    SourceOptions options{.name = path_};
    for (const auto& [language, path] : variants_) {
      NativeVariant variant{.kernel = name_, .language = language, .name = path};
      HETD_ASSIGN_OR_RETURN(variant.text, ReadSource(path));
      for (size_t axis = 0; axis < group_size_.size(); ++axis) {
        variant.group_size[axis] = std::min<int64_t>(group_size_[axis], UINT32_MAX);
      }
      options.variants.push_back(std::move(variant));
    }
    HETD_ASSIGN_OR_RETURN(std::string text, ReadSource(path_));
    return Source(std::move(text), options);
  }

  absl::StatusOr<Signature> Compile(const Job& job, const Source& source) const {
    const auto kernels = job.Compile(source, compute_.timeout);
    if (!kernels.ok()) {
      return absl::IsDeadlineExceeded(kernels.status()) ? TimedOut() : kernels.status();
    }
    const auto kernel = std::ranges::find(*kernels, name_, &Signature::name);
    if (kernel == kernels->end()) {
      return Refuse(absl::StrCat("is not in ", path_, ", which has ", Names(*kernels)));
    }
    if (kernel->dimensions != std::ssize(range_)) {
      return Refuse(
          absl::StrCat("needs ", kernel->dimensions, " extents in --range, not ", range_.size()));
    }
    if (!kernel->result && !reduce_.empty()) return Refuse("returns nothing to --reduce");
    return *kernel;
  }

  absl::StatusOr<Arguments> ParseArguments(const Signature& kernel) const {
    const std::string takes = "; it takes " + Names(kernel.parameters);
    Arguments arguments;
    for (const auto& [name, text] : values_) {
      const auto parameter =
          std::ranges::find(kernel.parameters, name, &Signature::Parameter::name);
      if (parameter == kernel.parameters.end()) {
        return Refuse(absl::StrCat("has no parameter ", Quote(name), takes));
      }
      auto argument = KernelArgument::Parse(*parameter, text);
      HETD_RETURN_IF_ERROR(At(name, argument.status()));
      arguments.emplace(name, *std::move(argument));
    }
    for (const Signature::Parameter& parameter : kernel.parameters) {
      if (!arguments.contains(parameter.name)) {
        return Refuse(absl::StrCat("is given no value for ", parameter.name, takes));
      }
      // Its buffer would have one element, which the bounds checks would allow.
      if (arguments.at(parameter.name).is_empty() && std::ranges::count(range_, 0) == 0) {
        return Refuse(absl::StrCat("is given no elements in ", parameter.name, ", so even ",
                                   parameter.name, "[0] would be outside it"));
      }
    }
    const auto check_array = [&](const std::string& name, const char* use) {
      if (arguments.contains(name) && arguments.at(name).is_array()) return absl::OkStatus();
      return Refuse(absl::StrCat("has no array ", Quote(name), " for ", use));
    };
    for (const auto& [name, halo] : tiled_) HETD_RETURN_IF_ERROR(check_array(name, "--by-tile"));
    for (const auto& [name, path] : saves_) {
      HETD_RETURN_IF_ERROR(check_array(name, "--save"));
      HETD_RETURN_IF_ERROR(arguments.at(name).CheckSavable(path));
    }
    return arguments;
  }

  absl::StatusOr<Loop> MakeLoop(const Job& job, const Source& source, const Signature& kernel,
                                Arguments& arguments) const {
    Loop loop = ParallelFor({source, name_}, {}, {});
    loop.range.extents.assign(range_.begin(), range_.end());
    for (const Signature::Parameter& parameter : kernel.parameters) {
      std::optional<int64_t> halo;
      if (tiled_.contains(parameter.name)) halo = tiled_.at(parameter.name);
      const absl::StatusOr<Argument> argument = arguments.at(parameter.name).Load(job, halo);
      HETD_RETURN_IF_ERROR(At(parameter.name, argument.status()));
      loop.arguments.push_back(*argument);
    }
    if (kernel.result) loop.result = kResult;
    if (reduce_ == "min") loop.reduction = Reduction::kMin;
    if (reduce_ == "max") loop.reduction = Reduction::kMax;
    return loop;
  }

  std::string path_;
  std::string name_;
  std::vector<int64_t> range_;
  std::string reduce_;
  std::map<std::string, std::string> values_;
  std::map<std::string, std::string> saves_;
  std::map<std::string, int64_t> tiled_;
  std::map<std::string, std::string> variants_;
  std::vector<int64_t> group_size_;
  ComputeOptions compute_;
};

}  // namespace

std::unique_ptr<Command> MakeKernelCommand() { return std::make_unique<KernelCommand>(); }

}  // namespace hetd::cli
