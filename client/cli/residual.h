// How well a computed solution fits its system.
#pragma once

#include "client/formats/strided_matrix.h"

namespace hetd::cli {

// A backward-stable solver stays below this.
inline constexpr double kResidualLimit = 16;

// HPL's ‖a x − b‖∞ / (ε n (‖a‖∞ ‖x‖∞ + ‖b‖∞)) for the worst column of x and b, where ε is the unit
// roundoff of T, float or double. A column where a x and b are both 0 gives 0. The elements must
// be finite, and may be of any magnitude.
template <typename T>
double HplResidual(const formats::StridedMatrix<const T>& a,
                   const formats::StridedMatrix<const T>& x,
                   const formats::StridedMatrix<const T>& b);

}  // namespace hetd::cli
