// How well a computed solution fits its system.
#pragma once

#include "client/formats/strided_matrix.h"

namespace hetd::cli {

// Each for the worst column of x and b, with r = a x − b.
struct Residual {
  // HPL's ‖r‖∞ / (ε n (‖a‖∞ ‖x‖∞ + ‖b‖∞)), where ε is the unit roundoff and n is a's longer side.
  // It is 0 where a x and b are. For an a with more rows than columns, whose r need not be small,
  // ‖aᴴ r‖∞ / ‖a‖₁ takes the place of ‖r‖∞.
  double scaled = 0;
  double length = 0;  // ‖r‖₂
};

// T is float or double, or their complex. The elements must be finite, and may be of any magnitude.
template <typename T>
Residual ResidualOf(const formats::StridedMatrix<const T>& a,
                    const formats::StridedMatrix<const T>& x,
                    const formats::StridedMatrix<const T>& b);

}  // namespace hetd::cli
