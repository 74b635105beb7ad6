// Triangular operations and factorisations within one task, for every device and element type. They
// halve their blocks, so that nearly all of their arithmetic is in products. The factors are
// LAPACK's, and a bad pivot is left on the diagonal while the work goes on.
#pragma once

#include <optional>

#include "kernels/dense/primitives/primitives.h"

namespace hetd::dense {

// b = t b. An inverse divides by the diagonal wherever a reciprocal might overflow.
void Apply(Primitives& on, const Triangular& t, const Block& b);

// P a = L U, or a = L U without `pivots`, for an a with at least as many rows as columns.
void FactorLu(Primitives& on, const Block& a, const std::optional<Pivots>& pivots);

// With the factored panel's square top L₁ and rest L₂, and a split alike: a₁ = L₁⁻¹ a₁, and then
// a₂ -= L₂ a₁. `packed` is of L₂.
void Eliminate(Primitives& on, const Block& panel, const Block& a, Packed packed = {},
               Rounding rounding = Rounding::kExact);

// a = L L₁ᴴ, in the lower part of an a with at least as many rows as columns.
void FactorCholesky(Primitives& on, const Block& a);

// Householder reflectors I - τⱼ vⱼ vⱼᴴ, with vⱼ below the diagonal of v. Their product is
// Q = I - V S⁻¹ D Vᴴ, where D = diag(τ), and the unit upper S has D Vᴴ V above its diagonal.
struct Reflectors {
  Block v;
  Block tau;
  Block s;
};

// Makes q.v = Q R, in place, and sets q.tau and q.s. It has at least as many rows as columns.
void FactorQr(Primitives& on, const Reflectors& q);
// Sets q.s from the others.
void Couple(Primitives& on, const Reflectors& q);
// a = Q a, or Qᴴ a. `packed` is of q.v below its square top.
void Reflect(Primitives& on, const Reflectors& q, bool adjoint, const Block& a, Packed packed = {});
// vh = Vᴴ and uh = (V S⁻¹ D)ᴴ, so that Q = I - uhᴴ vh.
void Unfold(Primitives& on, const Reflectors& q, const Block& vh, const Block& uh);
// The part of a = Qᴴ a that concerns the square top V₁ of the reflectors, and the rows a₁ beside
// it, which are all that it is given. It takes w = V₂ᴴ a₂, and leaves the w for a₂ -= V₂ w.
void ReflectTop(Primitives& on, const Reflectors& q, const Block& a, const Block& w);

}  // namespace hetd::dense
