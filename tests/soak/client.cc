#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "client/sdk/store_client.h"
#include "hetd/hetd.h"
#include "proto/wire.h"
#include "tests/soak/soak.h"
#include "tests/support/reference.h"

namespace hetd::soak {
namespace {

using std::string_literals::operator""s;
using test::Dense;

absl::Status Expect(bool holds, const char* claim) {
  return holds ? absl::OkStatus() : absl::DataLossError(absl::StrCat("wrong: ", claim));
}

// The kinds of work that a job does. Each checks its own result.
class Work {
 public:
  Work(const Job& job, std::mt19937_64& random, int64_t n) : job_(job), random_(random), n_(n) {}

  absl::Status Any() {
    constexpr std::array kKinds = {&Work::Solve,        &Work::Solve,      &Work::SolveByName,
                                   &Work::RunOwnKernel, &Work::CancelARun, &Work::ExceedQuotas};
    return (this->*kKinds[random_() % kKinds.size()])();
  }

  absl::StatusOr<absl::Duration> TimeSolve() const {
    HETD_ASSIGN_OR_RETURN(const Buffer a, Store(a_));
    HETD_ASSIGN_OR_RETURN(const Buffer b, Store(b_));
    const absl::Time start = absl::Now();
    HETD_RETURN_IF_ERROR(hetd::Solve(job_, a, b).status());
    const absl::Duration took = absl::Now() - start;
    HETD_RETURN_IF_ERROR(CheckSolution(b));
    return took;
  }

  // One graph, as in the benchmark `sharing`. A solve makes several requests, for its checks.
  absl::StatusOr<absl::Duration> TimeLu() const {
    HETD_ASSIGN_OR_RETURN(const Buffer a, Store(a_));
    HETD_ASSIGN_OR_RETURN(const Buffer b, Store(b_));
    HETD_ASSIGN_OR_RETURN(const Buffer pivots, job_.CreateVector<int32_t>(n_));
    const absl::Time start = absl::Now();
    HETD_RETURN_IF_ERROR(job_.Submit(TiledLu(a, pivots)).Wait());
    const absl::Duration took = absl::Now() - start;
    HETD_RETURN_IF_ERROR(job_.Submit(TiledLuSolve(a, pivots, b)).Wait());
    HETD_RETURN_IF_ERROR(CheckSolution(b));
    return took;
  }

 private:
  absl::StatusOr<Buffer> Store(const Dense& values) const {
    HETD_ASSIGN_OR_RETURN(Buffer buffer, job_.CreateMatrix<double>(values.rows, values.cols));
    HETD_ASSIGN_OR_RETURN(const View<double> view, buffer.Overwrite<double>());
    std::ranges::copy(values.values, view.data());
    return buffer;
  }

  absl::Status CheckSolution(const Buffer& solution) const {
    HETD_ASSIGN_OR_RETURN(const View<const double> view, solution.Read<double>());
    Dense x = b_;
    std::ranges::copy(view.flat(), x.values.begin());
    return Expect(test::SolveResidual(a_, x, b_, test::kRoundoff<double>) < 16, "a x = b");
  }

  absl::Status Solve() {
    HETD_ASSIGN_OR_RETURN(const Buffer a, Store(a_));
    HETD_ASSIGN_OR_RETURN(const Buffer b, Store(b_));
    HETD_RETURN_IF_ERROR(hetd::Solve(job_, a, b, {.tile = 48}).status());
    return CheckSolution(b);
  }

  absl::Status SolveByName() {
    HETD_ASSIGN_OR_RETURN(const Buffer a, Store(a_));
    HETD_ASSIGN_OR_RETURN(const Buffer b, Store(b_));
    HETD_ASSIGN_OR_RETURN(Factorization factors, Factorization::Compute(job_, a));
    HETD_RETURN_IF_ERROR(factors.Keep(job_.id(), {.lifetime = absl::Seconds(2)}).status());
    HETD_RETURN_IF_ERROR(factors.Solve(b).status());
    return CheckSolution(b);
  }

  absl::Status RunOwnKernel() {
    static const Source kSource("KERNEL double top(INDEX i, IN(double) x) { return x[i]; }");
    HETD_ASSIGN_OR_RETURN(const Buffer a, Store(a_));
    HETD_ASSIGN_OR_RETURN(const double top,
                          ParallelReduce<double>(job_, kSource, {n_ * n_}, {a}, Reduction::kMax));
    return Expect(top == std::ranges::max(a_.values), "the largest element");
  }

  absl::Status CancelARun() {
    HETD_ASSIGN_OR_RETURN(const Buffer b, Store(b_));
    Graph body, endless;
    body.Add(Fill(b, 1.0));
    endless.Repeat(body, ~uint64_t{0});
    const Run run = job_.Submit(endless);
    absl::SleepFor(absl::Microseconds(random_() % 5000));
    run.Cancel();
    if (absl::Status status = run.Wait();
        !absl::StrContains(status.message(), "the run was cancelled")) {
      return status.ok() ? Expect(false, "an endless run does not end") : status;
    }
    return Solve();
  }

  absl::Status ExceedQuotas() {
    HETD_ASSIGN_OR_RETURN(const Buffer b, Store(b_));
    Graph long_graph;
    for (int step = 0; step < 51; ++step) long_graph.Add(Fill(b, 1.0));
    for (const absl::Status& status :
         {job_.CreateVector<double>(1 << 22).status(), job_.Submit(long_graph).Wait()}) {
      HETD_RETURN_IF_ERROR(Expect(!status.ok(), "a quota holds"));
      if (!absl::IsResourceExhausted(status)) return status;
    }
    return Solve();
  }

  const Job& job_;
  std::mt19937_64& random_;
  const int64_t n_;
  const Dense a_ = Dense::Random(n_, n_, random_());
  const Dense b_ = Dense::Random(n_, 1, random_());
};

// It waits while the user's other clients have all of the user's jobs.
absl::Status SolveStored(const std::string& address, int64_t n, std::string& id) {
  HETD_ASSIGN_OR_RETURN(const auto store, internal::StoreClient::Connect({.address = address}));
  v1::Submission submission;
  for (const std::string& word : {"solve"s, absl::StrCat("random:", n), "-o"s, "x.npy"s})
    submission.add_arguments(word);
  HETD_ASSIGN_OR_RETURN(const auto submitted, store.Submit(submission, {}, [](bool) {}));
  id = submitted.job.id();
  HETD_ASSIGN_OR_RETURN(const v1::StoredJob job, store.Await(id, [] { return true; }));
  HETD_RETURN_IF_ERROR(store.Remove(id).status());
  HETD_RETURN_IF_ERROR(wire::ToStatus(job.error()));
  const auto report = nlohmann::json::parse(job.report());
  return Expect(report.at("n") == n && report.at("residual") < 16 && job.outputs_size() == 1,
                "a stored job solves its system");
}

}  // namespace

absl::Status Become(uid_t user) {
  // A change of user clears the signal.
  if (user == 0 || (setuid(user) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0))
    return absl::OkStatus();
  return absl::InternalError("cannot become another user");
}

absl::Status RunProbe(const std::string& address, uid_t user) {
  HETD_RETURN_IF_ERROR(Become(user));
  HETD_ASSIGN_OR_RETURN(const Job job,
                        Job::Open({.address = address, .job_class = JobClass::kInteractive}));
  std::mt19937_64 random(1);
  std::cout << std::unitbuf;
  const auto rest = [&] {
    pollfd input{STDIN_FILENO, POLLIN};
    return poll(&input, 1, static_cast<int>(2 + random() % 6)) == 0;
  };
  while (rest()) {
    const Work work(job, random, /*n=*/64);
    HETD_ASSIGN_OR_RETURN(const absl::Duration lu, work.TimeLu());
    rest();
    HETD_ASSIGN_OR_RETURN(const absl::Duration solve, work.TimeSolve());
    std::cout << absl::ToDoubleSeconds(lu) << ' ' << absl::ToDoubleSeconds(solve) << '\n';
  }
  return absl::OkStatus();
}

absl::Status RunClient(const std::string& address, int jobs, uint64_t seed, uid_t user) {
  HETD_RETURN_IF_ERROR(Become(user));
  std::cout << std::unitbuf;
  std::mt19937_64 random(seed);
  for (int done = 0; done < jobs; ++done) {
    std::string id = "-";
    absl::Status status;
    if (random() % 10 == 0) {
      std::cout << "begun -" << '\n';
      status = SolveStored(address, 1 + static_cast<int64_t>(random() % 250), id);
    } else {
      const absl::StatusOr<Job> job =
          Job::Open({.address = address, .job_class = static_cast<JobClass>(random() % 3)});
      if (absl::StrContains(job.status().message(), "limit jobs")) {
        std::cout << "waited -" << '\n';
        absl::SleepFor(absl::Milliseconds(20));
        --done;
        continue;
      }
      std::cout << "begun -" << '\n';
      if (job.ok()) id = job->id();
      status = job.ok() ? Work(*job, random, 1 + static_cast<int64_t>(random() % 250)).Any()
                        : job.status();
    }
    const bool is_harmed = absl::StrContains(status.message(), "killed by SIGKILL") ||
                           absl::StrContains(status.message(), "cancelled by");
    const bool is_refused = absl::StrContains(status.message(), "limit names");
    if (!status.ok() && !is_harmed && !is_refused) return status;
    std::cout << (status.ok() ? "right " : is_harmed ? "harmed " : "refused ") << id << '\n';
  }
  return absl::OkStatus();
}

}  // namespace hetd::soak
