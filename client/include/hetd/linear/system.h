// Linear systems from files or generators, as `het solve` and `het factor` take them. Link
// hetd::linear. For a matrix that is in memory already, see solve.h and sparse.h.
//
//   auto system = linear::System::Open({.a = "a.mtx", .b = "b.npy", .output = "x.npy"});
//   auto solution = std::move(*system).Run(job);
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/control.h"
#include "hetd/job.h"
#include "hetd/linear/iteration.h"
#include "hetd/solve.h"

namespace hetd::linear {

inline const std::vector<std::string> kMethods = {"auto",  "lu", "lu-nopivot", "cholesky", "qr",
                                                  "mixed", "cg", "bicgstab",   "gmres"};
// Those whose factors can be kept.
inline const std::vector<std::string> kKeptMethods = {"lu", "lu-nopivot", "cholesky", "qr"};
// In place of A, before the name of a kept factorisation.
inline constexpr absl::string_view kKept = "kept:";

// The members are named after the command's options, and messages call them by those.
struct Options {
  bool iterates() const { return method == "cg" || method == "bicgstab" || method == "gmres"; }
  formats::Files files() const;

  // A matrix file, a generator such as "random:1000", or "kept:NAME".
  std::string a;
  std::string b{};       // A file with a right-hand side in each column. Empty gives A's row sums.
  std::string output{};  // A .npy or .mtx file for X.
  // By default "auto", or "lu" with a `tile`, a `dot` or `keep_as`.
  std::string method{};
  std::string precision{};  // "f32", or by default "f64".
  int64_t seed = 0;         // For a generator.
  // These two are for factorisations.
  int64_t tile = 0;
  std::string dot{};  // A file for the task graph.
  IterationSettings iteration{};
  // For multigrid, as in NearNullSpace: a node's unknowns, and a file with a vector in each column.
  int64_t block_size = 0;
  std::string near_null_space{};

  // If set, A is only factored, and the factors are kept under this name.
  std::string keep_as{};
  PublishOptions publish{};
};

// Each for the worst column of x and b, with r = a x − b.
struct Residual {
  // HPL's ‖r‖∞ / (ε n (‖a‖∞ ‖x‖∞ + ‖b‖∞)), where ε is the unit roundoff and n is a's longer side.
  // It is 0 where a x and b are. For an a with more rows than columns, whose r need not be small,
  // ‖aᴴ r‖∞ / ‖a‖₁ takes the place of ‖r‖∞.
  double scaled = 0;
  double length = 0;  // ‖r‖₂
};

struct Solution {
  std::string name;    // A's.
  std::string method;  // The one that was used.
  ElementType type = ElementType::kF64;
  int64_t rows = 0;
  int64_t cols = 0;
  std::optional<Buffer> x;  // Its first `cols` rows are X. There is none with `keep_as`.
  int rank = 1;             // Of B and X: 1 for a vector, and 2 for a matrix.

  // Of a factorisation.
  std::optional<SolveReport> direct;
  std::optional<double> factor_flops;  // Unless the factors had been kept.
  std::optional<Residual> residual;    // Measured on A itself, where there is an A and an X.
  std::optional<NameInfo> kept;

  // Of an iteration.
  std::optional<Convergence> convergence;
  int64_t entries = 0;

  std::vector<std::string> warnings;  // Read them before you trust X.
  Work work;
};

struct Sources;

class System {
 public:
  // Checks the options and the outputs' paths, and reads the files' headers. It needs no daemon.
  static absl::StatusOr<System> Open(Options options);

  System(System&& other) noexcept;
  ~System();

  // Reads the values, solves, and writes the outputs.
  absl::StatusOr<Solution> Run(const Job& job, const Control& control = {}) &&;

 private:
  explicit System(Options options);

  Options options_;
  std::unique_ptr<Sources> sources_;  // None if A is kept.
};

}  // namespace hetd::linear
