// Solving a dense system: in one call, or from a factorisation that may be kept under a name.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "hetd/job.h"
#include "hetd/run.h"
#include "hetd/tile.h"

namespace hetd {

enum class SolveMethod : uint8_t {
  kLu,
  kLuNoPivot,  // Sound only for matrices such as diagonally dominant ones.
  kCholesky,   // For a Hermitian positive definite matrix, with both its triangles stored.
  kQr,         // For any shape: the least-squares solution, or the shortest one.
  kMixed,      // For f64 and cf64: see TiledMixedSolve. It leaves no factors to keep.
  kAuto,       // The fastest that is as accurate as kLu: see TiledAutoSolve. It leaves none either.
};

// As `het solve --method` spells it, and back.
const char* NameOf(SolveMethod method);
std::optional<SolveMethod> SolveMethodNamed(std::string_view name);

// The floating-point operations of factoring `a`, by the usual count.
double FactorFlops(SolveMethod method, const Tile& a);

// A backward-stable solve leaves a smaller SolveReport::residual.
inline constexpr double kResidualLimit = 16;

struct SolveOptions {
  SolveMethod method = SolveMethod::kLu;
  int64_t tile = 0;             // An edge length. 0 leaves the choice to the executor.
  std::vector<std::string> on;  // As in RunOptions.
  // When it passes, the work is cancelled and the result is DeadlineExceeded.
  absl::Duration timeout = absl::InfiniteDuration();
  bool record_dot = false;  // Of the factorisation.
  // Called on the calling thread, about ten times a second, with the fraction done.
  std::function<void(double)> on_progress;
  // Writes a and b as they were. Pivoting cannot keep some rare matrices from growing until x is
  // wrong. Given this, Solve then starts again with kQr.
  std::function<absl::Status()> restore;
  std::function<bool()> is_cancelled{};  // As in RunOptions.
};

struct SolveReport {
  // An estimate of 1 / cond₁(a), or for QR of 1 / cond₁(R). Below the unit roundoff of a's type, or
  // 16 n times that without pivoting, the solution may have no correct digit, whatever its
  // residual.
  double rcond = 0;
  bool singular_to_working_precision = false;
  // HPL's ‖a x − b‖∞ / (ε n (‖a‖∞ ‖x‖∞ + ‖b‖∞)) for the worst right-hand side. Above 128 rows it is
  // an estimate that errs on the high side. A Factorization has that of a trial solve. It is 0
  // where it cannot be measured, as for a least-squares problem.
  double residual = 0;
  // The residual is kResidualLimit or more: x solves a system that is not close to this one.
  bool unstable = false;

  bool repeated_by_qr = false;  // See SolveOptions::restore. The rest is then of that solve.

  // A sentence for the user for each of those flags that is set. That for `unstable` is the last.
  std::vector<std::string> Warnings(const std::string& name_of_a = "the matrix") const;

  // The NameOf the method that gave x. For kAuto it is that of its choice, or "mixed-cholesky".
  std::string method;
  std::string factor_precision;  // Of the factorisation's products: "bf16", "f32" or "f64".
  // The largest |b − a x| / (|a| |x| + |b|) in any element, if kAuto has measured it.
  std::optional<double> backward_error;

  absl::Duration factor_time;  // At the client.
  RunReport factorization;     // For kMixed and kAuto, both include the refinement.
  int64_t refinements = 0;     // Of those two.
  bool fell_back = false;      // The factors that they tried first did not serve.

  // Over the checks, the factorisation, the triangular solves and the condition estimate.
  int64_t tasks = 0;
  std::map<std::string, int64_t> tasks_by_device;
  int64_t bytes_copied = 0;
};

// Solves a x = b in place: `a` becomes its factors and `b`, a right-hand side in each column,
// becomes x. Mismatched shapes, NaN and infinity are refused with both untouched, and so is an `a`
// for kCholesky that is not Hermitian. A bad pivot is FailedPrecondition, names its column, and
// leaves b untouched. So is an x that overflows. For kQr, b has max(rows, cols) rows, and the
// right-hand sides and x each lie at its top. See the report's Warnings before you trust x.
absl::StatusOr<SolveReport> Solve(const Job& job, const Tile& a, const Tile& b,
                                  const SolveOptions& options = {});

// A matrix's factors, for any number of solves. The job must outlive it, and not be moved.
class Factorization {
 public:
  // `a` becomes the factors, and is not to be written afterwards. It fails as Solve does.
  static absl::StatusOr<Factorization> Compute(const Job& job, const Buffer& a,
                                               const SolveOptions& options = {});
  // One that any job has kept, as Job::OpenName takes it. Nothing is copied.
  static absl::StatusOr<Factorization> Open(const Job& job, const std::string& name);

  // As Job::Publish. This object goes on working, from the published pages; `a` does not.
  absl::StatusOr<NameInfo> Keep(const std::string& name, PublishOptions options = {});

  // b becomes x. The report's work is that of this call. `method` is not looked at.
  absl::StatusOr<SolveReport> Solve(const Tile& b, const SolveOptions& options = {}) const;

  const Buffer& factors() const { return factors_; }
  SolveMethod method() const { return method_; }
  // Of Compute. For one that was opened, it has only the condition and the residual.
  const SolveReport& report() const { return report_; }

 private:
  Factorization(const Job& job, SolveMethod method, Buffer factors)
      : job_(&job), method_(method), factors_(std::move(factors)) {}

  const Job* job_;
  SolveMethod method_;
  Buffer factors_;
  std::optional<Buffer> column_;  // The pivots, or tau.
  SolveReport report_;
};

}  // namespace hetd
