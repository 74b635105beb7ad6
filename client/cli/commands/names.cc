// het names and het forget.

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/cli/commands/command.h"
#include "client/reports/node.h"
#include "hetd/linear/system.h"

namespace hetd::cli {
namespace {

class NamesCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {"names", "List what is kept under a name, and you may read"};
  }

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(const std::vector<NameInfo> names, ListNames(session.connection()));
    return reports::OfNames(names);
  }
};

class ForgetCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {"forget",
            "Remove a name",
            {{"NAME", "", "Or OWNER/NAME", SetText(name_), Option::Count::kRequired}}};
  }

  absl::StatusOr<Report> Execute(Session& session) const override {
    const std::string name(absl::StripPrefix(name_, linear::kKept));
    HETD_ASSIGN_OR_RETURN(const NameInfo removed, RemoveName(name, session.connection()));
    Report report{.json = reports::ToJson(removed)};
    report.AddLine("removed", absl::StrCat(Printable(removed.owner), "/", removed.name));
    return report;
  }

 private:
  std::string name_;
};

}  // namespace

std::unique_ptr<Command> MakeNamesCommand() { return std::make_unique<NamesCommand>(); }
std::unique_ptr<Command> MakeForgetCommand() { return std::make_unique<ForgetCommand>(); }

}  // namespace hetd::cli
