// The report of eigenvalues or singular values.
#pragma once

#include "client/reports/report.h"
#include "hetd/linear/spectrum.h"

namespace hetd::reports {

Report OfSpectrum(const linear::Spectrum& spectrum);

}  // namespace hetd::reports
