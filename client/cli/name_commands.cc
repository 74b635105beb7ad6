// het factor, names and forget.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/direct_solve.h"
#include "client/cli/status_report.h"

namespace hetd::cli {
namespace {

class FactorCommand : public Command {
 public:
  Usage DeclareUsage() override {
    std::vector<Option> options = {
        {"A", "", absl::StrCat("A .mtx or .npy file, or ", Generator::kForms), SetText(a_),
         Option::Count::kRequired},
        {"NAME", "", "To solve with, as kept:NAME", SetText(name_), Option::Count::kRequired},
        {"--method", "NAME", "lu (default), lu-nopivot, cholesky or qr",
         SetChoice(direct_.method, {"lu", "lu-nopivot", "cholesky", "qr"})},
        {"--lifetime", "SECONDS", "How long it is kept (default: 3600)", SetSeconds(lifetime_)},
        {"--readers", "USER,...", "Other users who may solve with it", SetText(readers_)},
        {"--public", "", "Every user may", SetFlag(is_public_), Option::Count::kFlag}};
    direct_.AddTo(options);
    direct_.compute.AddTo(options);
    return {"factor", "Factor a matrix, and keep the factors under a name", std::move(options),
            &direct_.compute};
  }

  Files DeclareFiles() const override {
    Files files;
    if (!Generator::IsNamedBy(a_)) files.inputs.push_back(a_);
    if (!direct_.dot.empty()) files.other_outputs.push_back(direct_.dot);
    return files;
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(SystemSource source,
                          SystemSource::Open(a_, "", direct_.method, direct_.seed));
    HETD_ASSIGN_OR_RETURN(const Job* const opened, OpenJob(connection));
    const Job& job = *opened;
    PublishOptions options{.readers = absl::StrSplit(readers_, ',', absl::SkipEmpty()),
                           .is_public = is_public_};
    if (lifetime_ > absl::ZeroDuration()) options.lifetime = lifetime_;
    HETD_RETURN_IF_ERROR(job.CheckPublish(name_, options));
    return direct_.Keep(job, std::move(source), name_, options);
  }

 private:
  std::string a_;
  std::string name_;
  std::string readers_;
  absl::Duration lifetime_;
  bool is_public_ = false;
  DirectSolve direct_;
};

class NamesCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {"names", "List what is kept under a name, and you may read"};
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const std::vector<NameInfo> names, ListNames(connection));
    std::vector<JsonObject> listed(names.size());
    std::ranges::transform(names, listed.begin(),
                           [](const NameInfo& name) { return ToJson(name); });
    Report report{.text = NameTable(names)};
    report.json.SetList("names", listed);
    return report;
  }
};

class ForgetCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {"forget",
            "Remove a name",
            {{"NAME", "", "Or OWNER/NAME", SetText(name_), Option::Count::kRequired}}};
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    const std::string name(absl::StripPrefix(name_, kKept));
    HETD_ASSIGN_OR_RETURN(const NameInfo removed, RemoveName(name, connection));
    Report report{.json = ToJson(removed)};
    report.AddLine("removed", absl::StrCat(Printable(removed.owner), "/", removed.name));
    return report;
  }

 private:
  std::string name_;
};

}  // namespace

std::unique_ptr<Command> MakeFactorCommand() { return std::make_unique<FactorCommand>(); }
std::unique_ptr<Command> MakeNamesCommand() { return std::make_unique<NamesCommand>(); }
std::unique_ptr<Command> MakeForgetCommand() { return std::make_unique<ForgetCommand>(); }

}  // namespace hetd::cli
