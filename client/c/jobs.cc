// Jobs, for C.
#include <memory>
#include <utility>

#include "client/c/boundary.h"
#include "client/c/handles.h"

namespace c = hetd::c;

hetd_code hetd_job_open(const hetd_job_options* options, hetd_job** job) {
  return c::Make(__func__, job, [&]() -> absl::StatusOr<hetd_job> {
    const hetd_job_options given = options != nullptr ? *options : hetd_job_options{};
    if (given.job_class < HETD_NORMAL || given.job_class > HETD_BACKGROUND) {
      return c::IsNoChoice("the job's class", given.job_class,
                           "HETD_NORMAL, HETD_INTERACTIVE or HETD_BACKGROUND");
    }
    hetd::ConnectOptions connect;
    connect.address = c::OrEmpty(given.address);
    connect.name = c::OrEmpty(given.name);
    connect.policy = c::OrEmpty(given.policy);
    connect.job_class = static_cast<hetd::JobClass>(given.job_class);
    connect.starts_daemon = !given.never_start_daemon;
    HETD_ASSIGN_OR_RETURN(hetd::Job opened, hetd::Job::Open(connect));
    return hetd_job{std::make_shared<hetd::Job>(std::move(opened))};
  });
}

void hetd_job_close(hetd_job* job) { delete job; }

const char* hetd_job_id(const hetd_job* job) {
  return job != nullptr ? job->job->id().c_str() : "";
}
