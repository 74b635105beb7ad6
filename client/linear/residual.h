// How well a computed solution fits its system.
#pragma once

#include "hetd/formats/strided_matrix.h"
#include "hetd/linear/system.h"

namespace hetd::linear {

// T is float or double, or their complex. The elements must be finite, and may be of any magnitude.
template <typename T>
Residual ResidualOf(const formats::StridedMatrix<const T>& a,
                    const formats::StridedMatrix<const T>& x,
                    const formats::StridedMatrix<const T>& b);

}  // namespace hetd::linear
