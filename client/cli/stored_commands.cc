// het submit, wait, fetch and remove.

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/deferred_signals.h"
#include "client/cli/fetching.h"
#include "client/cli/outputs.h"
#include "client/cli/staging.h"
#include "client/cli/status_report.h"
#include "client/sdk/store_client.h"
#include "proto/stored_jobs.h"
#include "proto/wire.h"

namespace hetd::cli {
namespace {

namespace fs = std::filesystem;
using internal::StoreClient;

constexpr absl::Duration kRestart = absl::Seconds(20);

Report Identify(const v1::StoredJob& job) {
  Report report;
  report.json.SetText("id", job.id());
  report.json.SetText("state", job.state());
  return report;
}

// As the command would have reported, had it run here.
Report Outcome(const v1::StoredJob& job) {
  std::fwrite(job.log().data(), 1, job.log().size(), stderr);
  Report report = Identify(job);
  report.json.AddKeysOf(job.report());
  report.text = job.text();
  report.failure = wire::ToStatus(job.error());
  return report;
}

// Stands for a deleted job that `later` waited for, with the outputs that `later` took from it.
absl::StatusOr<v1::StoredJob> Recall(const v1::StoredJob& later, const std::string& id) {
  const auto& after = later.submission().after();
  const auto whole =
      std::ranges::find_if(after, [&](const auto& any) { return any.starts_with(id); });
  if (whole == after.end()) return absl::NotFoundError("");
  v1::StoredJob earlier;
  earlier.set_id(*whole);
  for (const v1::StoredFile& input : later.submission().inputs()) {
    if (input.job() == *whole) earlier.mutable_submission()->add_outputs(input.name());
  }
  return earlier;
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

  absl::StatusOr<Report> Execute(const ConnectOptions& given) const override {
    HETD_ASSIGN_OR_RETURN(const Wrapped command, Wrapped::Parse(words_));
    HETD_RETURN_IF_ERROR(waits_ ? CheckOutputs(command.files) : absl::OkStatus());
    ConnectOptions connection = given;
    if (!command.address.empty()) connection.address = command.address;
    HETD_ASSIGN_OR_RETURN(const StoreClient store, StoreClient::Connect(connection));
    HETD_ASSIGN_OR_RETURN(const std::vector<v1::StoredJob> earlier, Earlier(store, command));
    HETD_ASSIGN_OR_RETURN(Staged staged, Stage(command, earlier));
    staged.submission.set_key(wire::AsUtf8(key_));
    staged.submission.set_name(wire::AsUtf8(name_));

    // A signal during an upload ends this process as usual, and leaves no job behind.
    std::optional<DeferredSignals> deferred;
    HETD_ASSIGN_OR_RETURN(const StoreClient::Submitted submitted,
                          store.Submit(staged.submission, staged.files, [&](bool may_store) {
                            if (may_store && waits_)
                              deferred.emplace();
                            else
                              deferred.reset();
                          }));
    Report report = Identify(submitted.job);
    report.text = submitted.job.id() + "\n";
    if (waits_) {
      const std::string& id = submitted.job.id();
      const absl::StatusOr<v1::StoredJob> job =
          store.Await(id, [] { return !DeferredSignals::IsPending(); });
      if (DeferredSignals::IsPending()) {
        if (const absl::Status status = CancelJob(id, connection).status(); !status.ok())
          PrintFailure(At("job " + id + " was not cancelled", status), /*as_json=*/false);
      }
      deferred.reset();  // With a signal pending, this is the end.
      HETD_RETURN_IF_ERROR(At("job " + id, job.status()));
      report = Outcome(*job);
      const auto place = [&](const std::string& name) { return Destination(staged, name); };
      HETD_RETURN_IF_ERROR(FetchOutputs(store, *job, place, OnClash::kOverwrite, report));
    }
    report.json.SetInteger("bytes_sent", static_cast<int64_t>(submitted.bytes_sent));
    report.warnings = staged.warnings;
    return report;
  }

 private:
  absl::StatusOr<std::vector<v1::StoredJob>> Earlier(const StoreClient& store,
                                                     const Wrapped& command) const {
    std::vector<v1::StoredJob> jobs;
    for (const std::vector<std::string>& ids : {after_, command.JobsNamed()}) {
      for (const std::string& id : ids) {
        HETD_ASSIGN_OR_RETURN(v1::StoredJob job, GetEarlier(store, id));
        if (std::ranges::count(jobs, job.id(), &v1::StoredJob::id) == 0)
          jobs.push_back(std::move(job));
      }
    }
    return jobs;
  }

  // A repeat of a submission must come out the same, even once the earlier job has been deleted.
  absl::StatusOr<v1::StoredJob> GetEarlier(const StoreClient& store, const std::string& id) const {
    absl::StatusOr<v1::StoredJob> job = store.Get(id);
    if (!absl::IsNotFound(job.status()) || key_.empty()) return job;
    const absl::StatusOr<v1::StoredJob> keyed = store.GetByKey(wire::AsUtf8(key_));
    if (!keyed.ok()) return absl::IsNotFound(keyed.status()) ? job : keyed;
    absl::StatusOr<v1::StoredJob> recalled = Recall(*keyed, id);
    return recalled.ok() ? recalled : job;
  }

  // One that was not declared is a frame of a series, and goes beside the output that it extends.
  static std::string Destination(const Staged& staged, const std::string& name) {
    if (const auto declared = staged.destinations.find(name); declared != staged.destinations.end())
      return declared->second;
    const std::string series =
        name.substr(0, name.rfind('_')) + fs::path(name).extension().string();
    const auto output = staged.destinations.find(series);
    return output == staged.destinations.end()
               ? name
               : fs::path(output->second).replace_filename(name).string();
  }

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

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    const absl::Time deadline = absl::Now() + timeout_;
    // The daemon may be restarting just now.
    HETD_ASSIGN_OR_RETURN(const StoreClient store,
                          StoreClient::Connect(connection, std::min(timeout_, kRestart)));
    return ForEachId(ids_, [&](size_t index) -> absl::StatusOr<Report> {
      HETD_ASSIGN_OR_RETURN(const v1::StoredJob job,
                            store.Await(ids_[index], [&] { return absl::Now() < deadline; }));
      Report report = Outcome(job);
      if (!wire::HasEnded(job))
        report.failure = absl::DeadlineExceededError(
            absl::StrCat("the job is still ", job.state(), " (--timeout)"));
      return report;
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

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const StoreClient store, StoreClient::Connect(connection));
    std::vector<absl::StatusOr<v1::StoredJob>> jobs;
    jobs.reserve(ids_.size());
    std::map<std::string, int> times_named;
    for (const std::string& id : ids_) {
      if (jobs.emplace_back(store.Get(id)).ok()) ++times_named[jobs.back()->submission().name()];
    }
    return ForEachId(ids_, [&](size_t index) -> absl::StatusOr<Report> {
      HETD_RETURN_IF_ERROR(jobs[index].status());
      const v1::StoredJob& job = *jobs[index];
      const std::string& name = job.submission().name();
      const bool is_apt = !name.empty() && name[0] != '.' && name.find('/') == std::string::npos &&
                          times_named[name] == 1;
      return Fetch(
          store, job,
          jobs.size() == 1 ? fs::path(folder_) : fs::path(folder_) / (is_apt ? name : job.id()));
    });
  }

 private:
  absl::StatusOr<Report> Fetch(const StoreClient& store, const v1::StoredJob& job,
                               const fs::path& folder) const {
    Report report = Identify(job);
    if (!wire::HasEnded(job)) {
      report.failure = absl::FailedPreconditionError(
          absl::StrCat("the job is still ", job.state(), "; `het wait` waits for it"));
      return report;
    }
    report.failure = wire::ToStatus(job.error());
    std::error_code ignored;  // Writing names what is wrong.
    if (job.outputs_size() > 0) fs::create_directories(folder, ignored);
    const auto place = [&](const std::string& name) { return (folder / name).string(); };
    HETD_RETURN_IF_ERROR(FetchOutputs(
        store, job, place, overwrites_ ? OnClash::kOverwrite : OnClash::kKeepAside, report));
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

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const StoreClient store, StoreClient::Connect(connection));
    return ForEachId(ids_, [&](size_t index) -> absl::StatusOr<Report> {
      HETD_ASSIGN_OR_RETURN(const v1::StoredJob job, store.Remove(ids_[index]));
      Report report = Identify(job);
      report.AddLine("removed", job.id());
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
