// Users' kernels and the loops that wait for them, for C. Programs call these loops very often, so
// they allocate only the two vectors that the SDK takes.
#include <utility>

#include "client/c/arguments.h"
#include "client/c/boundary.h"
#include "client/c/handles.h"
#include "hetd/parallel.h"

namespace hetd::c {
namespace {

template <typename T>
absl::Status Reduce(const hetd_job* job, const hetd_kernel* kernel, int dimensions,
                    const int64_t* extents, int count, const hetd_arg* args, int reduction,
                    const hetd_run_options* options, T* result) {
  HETD_REQUIRE(job);
  HETD_REQUIRE(kernel);
  HETD_REQUIRE(result);
  HETD_ASSIGN_OR_RETURN(Range range, ToRange(dimensions, extents));
  HETD_ASSIGN_OR_RETURN(std::vector<Argument> arguments, ToArguments(count, args));
  HETD_ASSIGN_OR_RETURN(const Reduction how, ToReduction(reduction));
  RunOptions run;
  HETD_RETURN_IF_ERROR(Apply(options, run));
  HETD_ASSIGN_OR_RETURN(*result, ParallelReduce<T>(*job->job, kernel->kernel, std::move(range),
                                                   std::move(arguments), how, run));
  return absl::OkStatus();
}

}  // namespace
}  // namespace hetd::c

namespace c = hetd::c;

hetd_code hetd_kernel_compile(const hetd_job* job, const char* source, const char* name,
                              hetd_kernel** kernel) {
  return c::Make(__func__, kernel, [&]() -> absl::StatusOr<hetd_kernel> {
    HETD_REQUIRE(job);
    HETD_REQUIRE(source);
    hetd::Source text(source);
    HETD_RETURN_IF_ERROR(job->job->Compile(text).status());
    return hetd_kernel{{std::move(text), c::OrEmpty(name)}};
  });
}

void hetd_kernel_free(hetd_kernel* kernel) { delete kernel; }

hetd_code hetd_parallel_for(const hetd_job* job, const hetd_kernel* kernel, int dimensions,
                            const int64_t* extents, int count, const hetd_arg* args,
                            const hetd_run_options* options) {
  return c::Guard(__func__, [&]() -> absl::Status {
    HETD_REQUIRE(job);
    HETD_REQUIRE(kernel);
    HETD_ASSIGN_OR_RETURN(hetd::Range range, c::ToRange(dimensions, extents));
    HETD_ASSIGN_OR_RETURN(std::vector<hetd::Argument> arguments, c::ToArguments(count, args));
    hetd::RunOptions run;
    HETD_RETURN_IF_ERROR(c::Apply(options, run));
    return hetd::ParallelFor(*job->job, kernel->kernel, std::move(range), std::move(arguments),
                             run);
  });
}

hetd_code hetd_parallel_reduce(const hetd_job* job, const hetd_kernel* kernel, int dimensions,
                               const int64_t* extents, int count, const hetd_arg* args,
                               int reduction, const hetd_run_options* options, double* result) {
  return c::Guard(__func__, [&] {
    return c::Reduce(job, kernel, dimensions, extents, count, args, reduction, options, result);
  });
}

hetd_code hetd_parallel_reduce_i64(const hetd_job* job, const hetd_kernel* kernel, int dimensions,
                                   const int64_t* extents, int count, const hetd_arg* args,
                                   int reduction, const hetd_run_options* options,
                                   int64_t* result) {
  return c::Guard(__func__, [&] {
    return c::Reduce(job, kernel, dimensions, extents, count, args, reduction, options, result);
  });
}
