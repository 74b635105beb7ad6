// Eigenvalues and singular values of a matrix from a file or a generator, as `het eig` and
// `het svd` find them. Link hetd::linear. For a matrix that is in a buffer already, submit
// TiledEigh or TiledSvd.
//
//   auto problem = linear::SpectralProblem::Open({.a = "a.mtx", .vectors = "v.npy"});
//   auto spectrum = std::move(*problem).Run(job);
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hetd/control.h"
#include "hetd/job.h"

namespace hetd::linear {

enum class Decomposition : uint8_t {
  kEigen,  // A V = V diag(values), for a symmetric or Hermitian A. The values ascend.
  kSvd,    // A = U diag(values) Vᴴ, in its thin form. The values descend.
};

// The members are named after the commands' options, and messages call them by those.
struct SpectrumOptions {
  formats::Files files() const;

  Decomposition decomposition = Decomposition::kEigen;
  std::string a;                     // A matrix file, or a generator such as "spd:1000".
  std::optional<int64_t> largest{};  // Only so many of the values, and their vectors.

  // Each is a .npy or .mtx file. Vectors are computed only if they are asked for.
  std::string output{};   // For the values.
  std::string vectors{};  // For kEigen.
  std::string u{};        // These two are for kSvd.
  std::string vh{};
  // These ask for vectors in the Spectrum, with or without a file.
  bool wants_vectors = false;
  bool wants_u = false;
  bool wants_vh = false;

  std::string precision{};  // "f32", or by default "f64".
  int64_t seed = 0;         // For a generator.
  int64_t tile = 0;
};

// Both figures of a sound decomposition stay below this, as in LAPACK's tests.
inline constexpr double kSpectrumErrorLimit = 30;

// Estimates of Frobenius norms, from products with a vector of random signs. Their unit is n ε,
// where n is A's longer side and ε is the unit roundoff.
struct SpectrumErrors {
  // ‖A V − V Λ‖ / ‖A‖; or the larger of ‖A V − U Σ‖ and ‖Aᴴ U − V Σ‖, over ‖A‖. With U alone it is
  // ‖A Aᴴ U − U Σ²‖ / ‖A‖², and likewise with V alone.
  double residual = 0;
  double orthogonality = 0;  // ‖Vᴴ V − I‖ / ‖I‖, or the larger of that and U's.
};

struct Spectrum {
  Decomposition decomposition = Decomposition::kEigen;
  std::string name;  // A's, as are the type and the shape.
  ElementType type = ElementType::kF64;
  int64_t rows = 0;
  int64_t cols = 0;

  std::vector<double> values;
  std::optional<Buffer> vectors;  // A column for each value.
  std::optional<Buffer> u;        // Likewise.
  std::optional<Buffer> vh;       // A row for each value.
  // If there are vectors. The client measures them on A itself.
  std::optional<SpectrumErrors> errors;

  std::vector<std::string> warnings;
  Work work;
};

struct Sources;

class SpectralProblem {
 public:
  // Checks the options and the outputs' paths, and reads the file's header. It needs no daemon.
  static absl::StatusOr<SpectralProblem> Open(SpectrumOptions options);

  SpectralProblem(SpectralProblem&& other) noexcept;
  ~SpectralProblem();

  // Reads the matrix, decomposes it, and writes the outputs. NaN and infinity are InvalidArgument,
  // and so is an A for kEigen that differs from its adjoint by more than rounding.
  absl::StatusOr<Spectrum> Run(const Job& job, const Control& control = {}) &&;

 private:
  SpectralProblem(SpectrumOptions options, Sources source);

  SpectrumOptions options_;
  std::unique_ptr<Sources> source_;
};

}  // namespace hetd::linear
