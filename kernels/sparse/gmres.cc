// Restarted GMRES (Saad and Schultz), for any A.
//
// A diagonal preconditioner goes on the left, so that the iterates do not depend on the scales of
// the rows. Any other goes on the right, in Saad's flexible form, which keeps each M⁻¹ v. That
// saves an application at each restart, and stays exact if M⁻¹ rounds to f32.
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "kernels/sparse/coefficients.h"

namespace hetd::sparse {
namespace {

constexpr int kRestart = 30;

constexpr Breakdown kSingular = {.message = "GMRES broke down, since the matrix is singular,",
                                 .is_mended_by_restart = true};
constexpr Breakdown kStagnation = {
    "no convergence: GMRES has stagnated, since 30 iterations no longer reduce the residual,"};
// At this rate a restart gains one digit in 70,000 iterations.
constexpr double kLeastProgress = 1e-3;

class Gmres {
 public:
  Gmres(Recorder& gmres, bool is_flexible)
      : gmres_(gmres), w_(gmres.UnsetVector()), first_norm_(gmres.Constant(0)) {
    for (int i = 0; i <= kRestart; ++i) {
      if (i < kRestart) v_.emplace_back(gmres);
      if (i < kRestart && is_flexible) z_.emplace_back(gmres);
      g_.emplace_back(gmres);
      cosine_.emplace_back(gmres);
      sine_.push_back(gmres.UnsetNumber());
      for (int j = i; j < kRestart; ++j) h_[j].emplace_back(gmres);
    }
  }

  void Record() {
    if (z_.empty()) gmres_.r = gmres_.m * gmres_.r;
    Restart();
    gmres_.SetFirstNorm(first_norm_);
    for (int j = 0; j < kRestart; ++j) {
      const auto iteration = [&] {
        Rotate(j, Arnoldi(j));
        gmres_.CountIteration(Sqrt(SquaredMagnitude(g_[j + 1])));
        if (j + 1 < kRestart) return;
        const Number enough = gmres_.Constant(1 - kLeastProgress) * first_norm_;
        Update(j);
        gmres_.r -= gmres_.Constant(1) * Times(w_);
        Restart();
        gmres_.RequirePositive(enough - first_norm_, kStagnation);
      };
      gmres_.Iterate(iteration, [&] {
        if (j + 1 < kRestart) Update(j);
      });
    }
  }

 private:
  Vector Times(Vector x) const { return z_.empty() ? gmres_.m * (gmres_.a * x) : gmres_.a * x; }
  Direction StepAlong(int j) const { return z_.empty() ? v_[j] : z_[j]; }

  void Restart() {
    first_norm_ = Norm(gmres_.r);
    g_[0] = Coefficient{first_norm_};
    v_[0] = DivideOrZero(gmres_.Constant(1), first_norm_) * gmres_.r;
  }

  // Sets the next direction and column j of H, and returns the element below that. Gram and
  // Schmidt's method is the modified one, on as many vectors at a time as one pass can take.
  Number Arnoldi(int j) {
    if (!z_.empty()) z_[j] = gmres_.m * Direction(v_[j]).x;
    Vector rest = Times(StepAlong(j).x);
    for (int first = 0; first <= j; first += kSums) {
      const int end = std::min(first + kSums, j + 1);
      for (int i = first; i < end; ++i) h_[j][i] = Dot(v_[i], rest);
      for (int i = first; i < end; ++i)
        SetSum(w_, std::exchange(rest, w_), -Coefficient(h_[j][i]), v_[i]);
    }
    const Number below = Norm(w_);
    if (j + 1 < kRestart) v_[j + 1] = DivideOrZero(gmres_.Constant(1), below) * w_;
    return below;
  }

  // Givens rotations keep H triangular. The last element of g then has the residual's norm.
  void Rotate(int j, Number below) {
    for (int i = 0; i < j; ++i) {
      const Coefficient upper = h_[j][i], lower = h_[j][i + 1];
      h_[j][i] = Conjugate(cosine_[i]) * upper + sine_[i] * lower;
      h_[j][i + 1] = cosine_[i] * lower - sine_[i] * upper;
    }
    const Number length = Sqrt(SquaredMagnitude(h_[j][j]) + below * below);
    gmres_.RequireFiniteAndNonzero(length, kSingular);
    cosine_[j] = h_[j][j] / Coefficient{length};
    sine_[j] = below / length;
    h_[j][j] = Coefficient{length};
    g_[j + 1] = -(sine_[j] * g_[j]);
    g_[j] = Conjugate(cosine_[j]) * g_[j];
  }

  // Adds the best combination of the first j + 1 directions to x, and leaves it in w.
  void Update(int j) {
    for (int i = j; i >= 0; --i) {
      Coefficient rest = g_[i];
      for (int k = i + 1; k <= j; ++k) rest = rest - h_[k][i] * g_[k];
      g_[i] = rest / h_[i][i];
    }
    w_ = gmres_.Constant(0) * StepAlong(0).x;
    for (int i = 0; i <= j; ++i) SetSum(w_, w_, g_[i], StepAlong(i));
    gmres_.x += gmres_.Constant(1) * w_;
  }

  Recorder& gmres_;
  std::vector<DirectionVariable> v_, z_;
  VectorVariable w_;
  std::vector<CoefficientVariable> g_, cosine_;
  std::vector<NumberVariable> sine_;
  std::array<std::vector<CoefficientVariable>, kRestart> h_;  // By columns.
  NumberVariable first_norm_;                                 // At the latest restart.
};

template <bool kIsFlexible>
void RecordGmres(Recorder& gmres) {
  Gmres(gmres, kIsFlexible).Record();
}

constexpr Method kFlexibleGmres = {.record = RecordGmres<true>,
                                   .residual = Method::Residual::kStale,
                                   .needs_positive_definite = false};

}  // namespace

const Method kGmres = {.record = RecordGmres<false>,
                       .residual = Method::Residual::kStale,
                       .needs_positive_definite = false,
                       .for_costly = &kFlexibleGmres};

}  // namespace hetd::sparse
