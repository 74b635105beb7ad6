// The work of a SpectralProblem, from reading its matrix to writing its outputs.
#pragma once

#include "client/linear/sources.h"
#include "hetd/linear/spectrum.h"

namespace hetd::linear {

// The options have been checked against each other and against A's shape.
absl::StatusOr<Spectrum> Decompose(const Job& job, const Sources& source,
                                   const SpectrumOptions& options, const Control& control);

}  // namespace hetd::linear
