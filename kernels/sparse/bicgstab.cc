// Van der Vorst's BiCGStab, for any A.
//
// A diagonal preconditioner goes on the left, so that the iterates do not depend on the scales of
// the rows. Any other goes on the right, so that r stays the residual itself.
#include "kernels/sparse/coefficients.h"

namespace hetd::sparse {
namespace {

// A restart takes another shadow residual.
constexpr Breakdown kNoStep = {.message = "BiCGStab broke down", .is_mended_by_restart = true};

template <bool kOnLeft>
void Bicgstab(Recorder& bicgstab) {
  const auto left = [m = bicgstab.m](Vector y) { return kOnLeft ? m * y : y; };
  const auto right = [m = bicgstab.m](Vector y) { return kOnLeft ? y : m * y; };
  const Map a = bicgstab.a;
  VectorVariable& r = bicgstab.r;

  if (kOnLeft) r = left(r);
  VectorVariable p(r);
  DirectionVariable shadow(bicgstab);
  CoefficientVariable rho(bicgstab);
  shadow = r;
  rho = Dot(shadow, r);
  bicgstab.SetFirstNorm(Norm(r));

  bicgstab.Iterate([&] {
    const Direction y = Direction::Of(right(p)), v = Direction::Of(left(a * y.x));
    const Coefficient alpha = rho / Dot(shadow, v.x);
    bicgstab.RequireFinite(Gauge(alpha), kNoStep);
    AddTo(bicgstab.x, alpha, y);
    SetSum(r, r, -alpha, v);

    const Direction z = Direction::Of(right(r)), t = Direction::Of(left(a * z.x));
    const Coefficient omega = DivideOrZero(Dot(t, r), Dot(t.x, t.x));
    AddTo(bicgstab.x, omega, z);
    SetSum(r, r, -omega, t);
    bicgstab.CountIteration(Norm(r));

    const Coefficient next_rho = Dot(shadow, r);
    const Coefficient beta = next_rho / rho * alpha / omega;
    bicgstab.RequireFiniteAndNonzero(Gauge(beta), kNoStep);
    SetSum(p, p, -omega, v);
    SetSum(p, r, beta, Direction::Of(p));
    rho = next_rho;
  });
}

constexpr Method kRightBicgstab = {.record = Bicgstab<false>,
                                   .residual = Method::Residual::kPlain,
                                   .needs_positive_definite = false,
                                   .can_diverge = true};

}  // namespace

const Method kBicgstab = {.record = Bicgstab<true>,
                          .residual = Method::Residual::kPreconditioned,
                          .needs_positive_definite = false,
                          .can_diverge = true,
                          .for_costly = &kRightBicgstab};

}  // namespace hetd::sparse
