// Preconditioned conjugate gradients (Hestenes and Stiefel), for a symmetric, positive definite A.
#include <cmath>

#include "kernels/sparse/method.h"

namespace hetd::sparse {
namespace {

constexpr Breakdown kIndefinitePreconditioner = {
    "the matrix is not positive definite: its diagonal is not positive, as shows"};
constexpr Breakdown kIndefiniteOperator = {
    "the matrix is not positive definite: p'Ap is not above 0"};

void ConjugateGradients(Recorder& cg) {
  const Map a = cg.a, m = cg.m;
  VectorVariable& r = cg.r;

  VectorVariable p(m * r);
  NumberVariable rho = Dot(r, p);
  cg.SetFirstNorm(Norm(r));

  cg.Iterate([&] {
    const Vector q = a * p;
    const Number curvature = Dot(p, q);
    cg.RequirePositive(rho, kIndefinitePreconditioner);
    cg.RequirePositive(curvature, kIndefiniteOperator);

    const Number alpha = rho / curvature;
    cg.x += alpha * p;
    r -= alpha * q;
    cg.CountIteration(Norm(r));

    const Vector z = m * r;
    const Number next_rho = Dot(r, z);
    const Number beta = next_rho / rho;
    p = z + beta * p;
    rho = next_rho;
  });
}

constexpr Breakdown kIndefiniteCycle = {
    "the matrix is not positive definite: its preconditioner is not, as shows"};

// The same with M⁻¹ at the start of an iteration, so that none is applied after the last.
void LazyConjugateGradients(Recorder& cg) {
  const Map a = cg.a, m = cg.m;
  VectorVariable& r = cg.r;

  VectorVariable p(cg.Constant(0) * r);
  NumberVariable last_rho = cg.Constant(HUGE_VAL);
  cg.SetFirstNorm(Norm(r));

  cg.Iterate([&] {
    const Vector z = m * r;
    const Number rho = Dot(r, z);
    cg.RequirePositive(rho, kIndefiniteCycle);
    p = z + rho / last_rho * p;
    last_rho = rho;

    const Vector q = a * p;
    const Number curvature = Dot(p, q);
    cg.RequirePositive(curvature, kIndefiniteOperator);
    const Number alpha = rho / curvature;
    cg.x += alpha * p;
    r -= alpha * q;
    cg.CountIteration(Norm(r));
  });
}

constexpr Method kLazyCg = {.record = LazyConjugateGradients,
                            .residual = Method::Residual::kPlain,
                            .needs_positive_definite = true};

}  // namespace

const Method kCg = {.record = ConjugateGradients,
                    .residual = Method::Residual::kPlain,
                    .needs_positive_definite = true,
                    .for_costly = &kLazyCg};

}  // namespace hetd::sparse
