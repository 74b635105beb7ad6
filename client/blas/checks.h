// What the numbers say about a call: its `info`, and whether the program's library must make it.
#pragma once

#include <cstdint>

#include "client/blas/call.h"

namespace hetd::blas {

// LAPACK's `info`, from the diagonal of the factors.
int32_t InfoOf(const Call& call, const Array& factors);

// hetd takes a NaN for the largest element, and so for a pivot. Libraries differ in what they take.
bool PivotsOnNan(const Call& call, const Array& factors);

// Whether NumPy's solve has a pivot that is all rounding error. Its own library may find an exact
// zero there, for which NumPy raises an error.
bool PivotsOnNoise(const Call& call, const Array& factors);

// ?gels first scales an a or b that is near underflow or overflow, and solves for a zero a.
bool NeedsScaling(const Call& call);

}  // namespace hetd::blas
