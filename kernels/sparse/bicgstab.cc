// Van der Vorst's BiCGStab, for any A. It is preconditioned on the left, so that with Jacobi's
// preconditioner its iterates do not depend on the scales of the rows.
#include "kernels/sparse/method.h"

namespace hetd::sparse {
namespace {

// A restart takes another shadow residual.
constexpr Breakdown kNoStep = {.message = "BiCGStab broke down", .is_mended_by_restart = true};

void Bicgstab(Recorder& bicgstab) {
  const Map a = bicgstab.a, m = bicgstab.m;
  VectorVariable& r = bicgstab.r;

  r = m * r;
  VectorVariable p(r);
  const VectorVariable shadow(r);
  NumberVariable rho = Dot(shadow, r);
  bicgstab.SetFirstNorm(Norm(r));

  bicgstab.Iterate([&] {
    const Vector v = m * (a * p);
    const Number alpha = rho / Dot(shadow, v);
    bicgstab.RequireFinite(alpha, kNoStep);
    bicgstab.x += alpha * p;
    r -= alpha * v;

    const Vector t = m * (a * r);
    const Number omega = DivideOrZero(Dot(t, r), Dot(t, t));
    bicgstab.x += omega * r;
    r -= omega * t;
    bicgstab.CountIteration(Norm(r));

    const Number next_rho = Dot(shadow, r);
    const Number beta = next_rho / rho * alpha / omega;
    bicgstab.RequireFiniteAndNonzero(beta, kNoStep);
    p -= omega * v;
    p = r + beta * p;
    rho = next_rho;
  });
}

}  // namespace

const Method kBicgstab = {.record = Bicgstab,
                          .residual = Method::Residual::kPreconditioned,
                          .needs_positive_definite = false};

}  // namespace hetd::sparse
