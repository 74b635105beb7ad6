// Dense solves and factorisations, for C.
#include <iterator>
#include <utility>

#include "client/c/arguments.h"
#include "client/c/boundary.h"
#include "client/c/handles.h"

namespace hetd::c {
namespace {

absl::StatusOr<SolveOptions> ToSolveOptions(const hetd_solve_options* given) {
  constexpr SolveMethod kMethods[] = {SolveMethod::kLu,       SolveMethod::kLuNoPivot,
                                      SolveMethod::kCholesky, SolveMethod::kQr,
                                      SolveMethod::kMixed,    SolveMethod::kAuto};
  SolveOptions options;
  if (given == nullptr) return options;
  if (given->method < 0 || given->method > std::ssize(kMethods)) {
    return IsNoChoice("the method", given->method,
                      "HETD_LU, HETD_LU_NOPIVOT, HETD_CHOLESKY, HETD_QR, HETD_MIXED or HETD_AUTO");
  }
  if (given->method != 0) options.method = kMethods[given->method - HETD_LU];
  options.tile = given->tile;
  options.on = DevicesIn(given->on);
  HETD_ASSIGN_OR_RETURN(options.timeout, ToTimeout(given->timeout));
  return options;
}

absl::Status Tell(const absl::StatusOr<SolveReport>& solved, hetd_solve_report* report) {
  HETD_RETURN_IF_ERROR(solved.status());
  SetWarnings(solved->Warnings());
  if (report != nullptr) {
    *report = {solved->rcond, solved->residual, solved->singular_to_working_precision,
               solved->unstable};
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace hetd::c

namespace c = hetd::c;

hetd_code hetd_solve(const hetd_job* job, hetd_tile a, hetd_tile b,
                     const hetd_solve_options* options, hetd_solve_report* report) {
  return c::Guard(__func__, [&]() -> absl::Status {
    c::Clear(report);
    HETD_REQUIRE(job);
    HETD_ASSIGN_OR_RETURN(const hetd::Tile matrix, c::ToTile("a", a));
    HETD_ASSIGN_OR_RETURN(const hetd::Tile sides, c::ToTile("b", b));
    HETD_ASSIGN_OR_RETURN(const hetd::SolveOptions how, c::ToSolveOptions(options));
    return c::Tell(hetd::Solve(*job->job, matrix, sides, how), report);
  });
}

hetd_code hetd_factorization_create(const hetd_job* job, const hetd_buffer* a,
                                    const hetd_solve_options* options, hetd_solve_report* report,
                                    hetd_factorization** factors) {
  return c::Make(__func__, factors, [&]() -> absl::StatusOr<hetd_factorization> {
    c::Clear(report);
    HETD_REQUIRE(job);
    HETD_REQUIRE(a);
    HETD_ASSIGN_OR_RETURN(const hetd::SolveOptions how, c::ToSolveOptions(options));
    HETD_ASSIGN_OR_RETURN(auto made, hetd::Factorization::Compute(*job->job, a->buffer, how));
    HETD_RETURN_IF_ERROR(c::Tell(made.report(), report));
    return hetd_factorization{job->job, std::move(made)};
  });
}

hetd_code hetd_factorization_solve(const hetd_factorization* factors, hetd_tile b,
                                   const hetd_solve_options* options, hetd_solve_report* report) {
  return c::Guard(__func__, [&]() -> absl::Status {
    c::Clear(report);
    HETD_REQUIRE(factors);
    HETD_ASSIGN_OR_RETURN(const hetd::Tile sides, c::ToTile("b", b));
    HETD_ASSIGN_OR_RETURN(const hetd::SolveOptions how, c::ToSolveOptions(options));
    HETD_ASSIGN_OR_RETURN(const auto job, c::JobOf(*factors));
    return c::Tell(factors->factors.Solve(sides, how), report);
  });
}

hetd_code hetd_factorization_keep(hetd_factorization* factors, const char* name, double lifetime) {
  return c::Guard(__func__, [&]() -> absl::Status {
    HETD_REQUIRE(factors);
    HETD_REQUIRE(name);
    hetd::PublishOptions options;
    if (lifetime != 0) {
      HETD_ASSIGN_OR_RETURN(options.lifetime, c::ToDuration("the lifetime", lifetime));
    }
    HETD_ASSIGN_OR_RETURN(const auto job, c::JobOf(*factors));
    return factors->factors.Keep(name, std::move(options)).status();
  });
}

hetd_code hetd_factorization_open(const hetd_job* job, const char* name,
                                  hetd_factorization** factors) {
  return c::Make(__func__, factors, [&]() -> absl::StatusOr<hetd_factorization> {
    HETD_REQUIRE(job);
    HETD_REQUIRE(name);
    HETD_ASSIGN_OR_RETURN(auto opened, hetd::Factorization::Open(*job->job, name));
    return hetd_factorization{job->job, std::move(opened)};
  });
}

void hetd_factorization_free(hetd_factorization* factors) { delete factors; }
