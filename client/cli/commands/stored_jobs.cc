// het submit, wait, fetch and remove.

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <map>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/cli/commands/command.h"
#include "client/cli/commands/job_ids.h"
#include "client/cli/output/deferred_signals.h"
#include "client/reports/node.h"

namespace hetd::cli {
namespace {

// The daemon may be restarting just as `het wait` starts.
constexpr absl::Duration kRestart = absl::Seconds(20);

// Passes on what the job's command has printed on standard error, too.
Report ReportOutcome(const StoredJob& job) {
  std::fwrite(job.log.data(), 1, job.log.size(), stderr);
  return reports::OfStoredOutcome(job);
}

// Without --json and --address, which are not the job's.
std::vector<std::string> JobArguments(const std::vector<std::string>& words) {
  std::vector<std::string> arguments;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word != "--json" && *word != "--address" && !word->starts_with("--address=") &&
        (word == words.begin() || word[-1] != "--address")) {
      arguments.push_back(*word);
    }
  }
  return arguments;
}

// Parses the command that is to be submitted, which tells its files.
absl::StatusOr<Invocation> ParseSubmitted(const std::vector<std::string>& words) {
  HETD_RETURN_IF_ERROR(Submission{words}.CheckUtf8());
  const std::vector<std::string> arguments = JobArguments(words);
  if (arguments.empty() || !IsComputingCommand(arguments[0])) {
    return absl::InvalidArgumentError(
        "submit takes solve, factor, eig, svd, kernel, run, lbm or fem, with its arguments");
  }
  std::vector<const char*> argv(words.size() + 1, "het");
  std::ranges::transform(words, argv.begin() + 1,
                         [](const std::string& word) { return word.c_str(); });
  HETD_ASSIGN_OR_RETURN(Invocation invocation,
                        Invocation::Parse(argv, Invocation::Among::kComputing));
  if (invocation.command != nullptr) return invocation;
  return absl::InvalidArgumentError(absl::StrCat("see het ", arguments[0], " --help"));
}

class SubmitCommand : public Command {
 public:
  Usage DeclareUsage() override {
    const Setter add_earlier = [this](const std::string& id) {
      return SetText(after_.emplace_back())(id);
    };
    return {.name = "submit",
            .summary = "Store a computing command and its inputs, for the node to run",
            .options = {{"--name", "NAME",
                         "For lists of jobs, and for its folder when it is fetched with others",
                         SetText(name_)},
                        {"--key", "K", "Makes a repeat of this submission give the same job",
                         SetText(key_)},
                        {"--after", "ID", "Run once that job is done, and take its outputs by name",
                         add_earlier, Option::Count::kRepeated},
                        {"--wait", "", "Wait, fetch the outputs, and cancel the job if interrupted",
                         SetFlag(waits_), Option::Count::kFlag}},
            .rest = &words_,
            .wraps_command = true};
  }

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(const Invocation invocation, ParseSubmitted(words_));
    const Files files = invocation.DeclareFiles();
    HETD_RETURN_IF_ERROR(waits_ ? CheckOutputs(files) : absl::OkStatus());
    ConnectOptions connection = session.connection();
    if (!invocation.line.address.empty()) connection.address = invocation.line.address;
    HETD_ASSIGN_OR_RETURN(const Store store, Store::Connect(connection));

    // A signal during an upload ends this process as usual, and leaves no job behind.
    std::optional<DeferredSignals> deferred;
    const auto defer_signals = [&](bool may_store) {
      if (may_store && waits_) {
        deferred.emplace();
      } else {
        deferred.reset();
      }
    };
    HETD_ASSIGN_OR_RETURN(
        const Submitted submitted,
        store.Submit({JobArguments(words_), files.inputs, files.outputs(), name_, key_, after_},
                     defer_signals));
    const std::string& id = submitted.job.id;
    Report report = reports::OfStoredJob(submitted.job);
    report.text = id + "\n";
    if (waits_) {
      const absl::StatusOr<StoredJob> job =
          store.Wait(id, absl::InfiniteDuration(), DeferredSignals::IsPending);
      if (DeferredSignals::IsPending()) {
        if (const absl::Status status = CancelJob(id, connection).status(); !status.ok())
          PrintFailure(WithContext("job " + id + " was not cancelled", status), /*as_json=*/false);
      }
      deferred.reset();  // With a signal pending, this is the end.
      HETD_RETURN_IF_ERROR(WithContext("job " + id, job.status()));
      report = ReportOutcome(*job);
      HETD_ASSIGN_OR_RETURN(
          const formats::Fetched fetched,
          formats::Fetch(
              store, *job,
              {.path_of = [&](const std::string& name) { return submitted.PathOf(name); },
               .overwrite = true,
               .guard_writes = GuardWrites}));
      reports::AddFetched(fetched, report);
    }
    report.json.SetInteger("bytes_sent", static_cast<int64_t>(submitted.bytes_sent));
    report.warnings = submitted.warnings;
    return report;
  }

 private:
  std::string name_, key_;
  std::vector<std::string> after_, words_;
  bool waits_ = false;
};

class WaitCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {"wait",
            "Wait for stored jobs, and end as their commands did",
            {IdsOption(ids_),
             {"--timeout", "SECONDS", "Give up, and leave the jobs as they are",
              SetSeconds(timeout_)}}};
  }

  absl::StatusOr<Report> Execute(Session& session) const override {
    const absl::Time deadline = absl::Now() + timeout_;
    HETD_ASSIGN_OR_RETURN(const Store store,
                          Store::Connect(session.connection(), std::min(timeout_, kRestart)));
    return ForEachId(ids_, [&](size_t index) -> absl::StatusOr<Report> {
      HETD_ASSIGN_OR_RETURN(const StoredJob job, store.Wait(ids_[index], deadline - absl::Now()));
      return ReportOutcome(job);
    });
  }

 private:
  std::vector<std::string> ids_;
  absl::Duration timeout_ = absl::InfiniteDuration();
};

class FetchCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {"fetch",
            "Write stored jobs' outputs: those of several in a folder for each",
            {IdsOption(ids_),
             {"--into", "DIR", "A folder, made if need be (default: this one)", SetText(folder_)},
             {"--overwrite", "", "Replace a file that differs, and do not keep it as FILE.~1~",
              SetFlag(overwrites_), Option::Count::kFlag}}};
  }

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(const Store store, Store::Connect(session.connection()));
    std::vector<absl::StatusOr<StoredJob>> jobs;
    jobs.reserve(ids_.size());
    std::map<std::string, int> times_named;
    for (const std::string& id : ids_) {
      if (jobs.emplace_back(store.Get(id)).ok()) ++times_named[jobs.back()->name];
    }
    return ForEachId(ids_, [&](size_t index) -> absl::StatusOr<Report> {
      HETD_RETURN_IF_ERROR(jobs[index].status());
      const StoredJob& job = *jobs[index];
      const bool can_name_folder = !job.name.empty() && job.name[0] != '.' &&
                                   job.name.find('/') == std::string::npos &&
                                   times_named[job.name] == 1;
      std::filesystem::path folder = folder_;
      if (jobs.size() > 1) folder /= can_name_folder ? job.name : job.id;
      return FetchInto(folder, store, job);
    });
  }

 private:
  absl::StatusOr<Report> FetchInto(const std::string& folder, const Store& store,
                                   const StoredJob& job) const {
    const absl::StatusOr<formats::Fetched> fetched = formats::Fetch(
        store, job, {.into = folder, .overwrite = overwrites_, .guard_writes = GuardWrites});
    if (!fetched.ok() && job.has_ended()) return fetched.status();
    Report report = reports::OfStoredJob(job);
    report.failure = fetched.ok() ? job.error : fetched.status();
    if (fetched.ok()) reports::AddFetched(*fetched, report);
    return report;
  }

  std::vector<std::string> ids_;
  std::string folder_;
  bool overwrites_ = false;
};

class RemoveCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {"remove", "Delete stored jobs that have ended, and their files", {IdsOption(ids_)}};
  }

  absl::StatusOr<Report> Execute(Session& session) const override {
    HETD_ASSIGN_OR_RETURN(const Store store, Store::Connect(session.connection()));
    return ForEachId(ids_, [&](size_t index) -> absl::StatusOr<Report> {
      HETD_ASSIGN_OR_RETURN(const StoredJob job, store.Remove(ids_[index]));
      Report report = reports::OfStoredJob(job);
      report.AddLine("removed", job.id);
      return report;
    });
  }

 private:
  std::vector<std::string> ids_;
};

}  // namespace

std::unique_ptr<Command> MakeSubmitCommand() { return std::make_unique<SubmitCommand>(); }
std::unique_ptr<Command> MakeWaitCommand() { return std::make_unique<WaitCommand>(); }
std::unique_ptr<Command> MakeFetchCommand() { return std::make_unique<FetchCommand>(); }
std::unique_ptr<Command> MakeRemoveCommand() { return std::make_unique<RemoveCommand>(); }

}  // namespace hetd::cli
