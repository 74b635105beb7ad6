// het submit, wait, fetch and remove.

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/deferred_signals.h"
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

// All or none. `place` gives the path for a base name.
absl::Status Fetch(const StoreClient& store, const v1::StoredJob& job,
                   absl::FunctionRef<std::string(const std::string&)> place, Report& report) {
  std::vector<Output> outputs;
  std::vector<std::string> paths;
  for (const v1::StoredFile& stored : job.outputs()) {
    if (stored.name().empty() || fs::path(stored.name()).has_parent_path())
      return absl::InternalError("hetd named an output that is no base name");
    paths.push_back(place(stored.name()));
    outputs.push_back({paths.back(), [&](formats::OutputFile& file) {
                         return store.Fetch(stored.file(), [&](absl::string_view bytes) {
                           return DeferredSignals::IsPending() ? absl::CancelledError("interrupted")
                                                               : file.Write(bytes);
                         });
                       }});
  }
  HETD_RETURN_IF_ERROR(WriteOutputs(outputs));
  report.json.SetList("outputs", paths);
  for (const std::string& path : paths) report.AddLine("fetched", Printable(path));
  return absl::OkStatus();
}

class SubmitCommand : public Command {
 public:
  Usage DeclareUsage() override {
    const Setter add_earlier = [this](const std::string& id) {
      return SetText(after_.emplace_back())(id);
    };
    return {.name = "submit",
            .summary = "Store a computing command and its inputs, for the node to run",
            .options = {{"--key", "K", "Makes a repeat of this submission give the same job",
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
      HETD_RETURN_IF_ERROR(Fetch(
          store, *job, [&](const std::string& name) { return Destination(staged, name); }, report));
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
        HETD_ASSIGN_OR_RETURN(v1::StoredJob job, store.Get(id));
        if (std::ranges::count(jobs, job.id(), &v1::StoredJob::id) == 0)
          jobs.push_back(std::move(job));
      }
    }
    return jobs;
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

  std::string key_;
  std::vector<std::string> after_, words_;
  bool waits_ = false;
};

class WaitCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {
        "wait",
        "Wait for a stored job, and end as its command did",
        {IdOption(id_),
         {"--timeout", "SECONDS", "Give up, and leave the job as it is", SetSeconds(timeout_)}}};
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const StoreClient store, StoreClient::Connect(connection));
    const absl::Time deadline = absl::Now() + timeout_;
    HETD_ASSIGN_OR_RETURN(const v1::StoredJob job,
                          store.Await(id_, [&] { return absl::Now() < deadline; }));
    Report report = Outcome(job);
    if (!wire::HasEnded(job))
      report.failure = absl::DeadlineExceededError(
          absl::StrCat("the job is still ", job.state(), " (--timeout)"));
    return report;
  }

 private:
  std::string id_;
  absl::Duration timeout_ = absl::InfiniteDuration();
};

class FetchCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {"fetch",
            "Write a stored job's outputs, under their base names",
            {IdOption(id_),
             {"--into", "DIR", "A folder, made if need be (default: this one)", SetText(folder_)}}};
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const StoreClient store, StoreClient::Connect(connection));
    HETD_ASSIGN_OR_RETURN(const v1::StoredJob job, store.Get(id_));
    Report report = Identify(job);
    if (!wire::HasEnded(job)) {
      report.failure = absl::FailedPreconditionError(
          absl::StrCat("the job is still ", job.state(), "; `het wait` waits for it"));
      return report;
    }
    report.failure = wire::ToStatus(job.error());
    std::error_code ignored;  // Writing names what is wrong.
    if (job.outputs_size() > 0) fs::create_directories(folder_, ignored);
    HETD_RETURN_IF_ERROR(Fetch(
        store, job, [&](const std::string& name) { return fs::path(folder_) / name; }, report));
    return report;
  }

 private:
  std::string id_, folder_;
};

class RemoveCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {"remove", "Delete a stored job that has ended, and its files", {IdOption(id_)}};
  }

  absl::StatusOr<Report> Execute(const ConnectOptions& connection) const override {
    HETD_ASSIGN_OR_RETURN(const StoreClient store, StoreClient::Connect(connection));
    HETD_ASSIGN_OR_RETURN(const v1::StoredJob job, store.Remove(id_));
    Report report = Identify(job);
    report.AddLine("removed", job.id());
    return report;
  }

 private:
  std::string id_;
};

}  // namespace

std::unique_ptr<Command> MakeSubmitCommand() { return std::make_unique<SubmitCommand>(); }
std::unique_ptr<Command> MakeWaitCommand() { return std::make_unique<WaitCommand>(); }
std::unique_ptr<Command> MakeFetchCommand() { return std::make_unique<FetchCommand>(); }
std::unique_ptr<Command> MakeRemoveCommand() { return std::make_unique<RemoveCommand>(); }

}  // namespace hetd::cli
