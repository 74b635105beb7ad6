// The dense routines that are timed in f64: their random data, their checks, and hetd's side.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/hetd.h"
#include "tests/support/reference.h"

namespace hetd::bench {

// A product is a a, and a solve has one right-hand side.
enum class Routine : uint8_t { kLu, kCholesky, kQr, kGemm, kSolve, kMixedSolve, kAutoSolve };

const char* NameOf(Routine routine);

struct DenseProblem {
  DenseProblem(Routine of, int64_t n);

  double gigaflops() const;
  // By plain loops, in time that goes with the size of a. `column` is the pivots, tau or x.
  absl::Status Check(const std::string& whose, const double* matrix, const void* column) const {
    return Check(whose, routine, matrix, column);
  }
  // The same for the result of another routine on this data.
  absl::Status Check(const std::string& whose, Routine used, const double* matrix,
                     const void* column) const;

  Routine routine;
  test::Dense a;
  test::Dense b;
};

// The problem and the job must outlive it.
class InHetd {
 public:
  static absl::StatusOr<InHetd> Create(const Job& job, const DenseProblem& problem, int64_t tile,
                                       const RunOptions& options = {});

  // From before the submission until the result is readable. It is then checked.
  absl::StatusOr<double> Time();

  const RunReport& last() const { return last_; }

 private:
  InHetd(const Job& job, const DenseProblem& problem) : job_(&job), problem_(&problem) {}

  const Job* job_;
  const DenseProblem* problem_;
  std::vector<Buffer> buffers_;  // a, the pivots, a column, and a second matrix if there is one.
  Graph graph_;
  RunOptions options_;
  RunReport last_;
};

}  // namespace hetd::bench
