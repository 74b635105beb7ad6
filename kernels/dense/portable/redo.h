// Solves and factorisations for the matrices with which a vendor's library cannot be trusted.
//
// Only the device knows which those are, and asking it would make the host wait. So these are
// queued beside every such call, and do nothing where `doubtful` is 0. That makes few launches
// matter more than speed: they take wide panels, and update without blocking.
#pragma once

#include <optional>

#include "kernels/dense/portable/launcher.h"

namespace hetd::dense::portable {

// x = t⁻¹ b, dividing by the stored diagonal.
void RedoSolve(Launcher& launcher, const Block& doubtful, const Triangular& t, const Block& b,
               const Block& x);

// As in recursion.h. Cholesky's a is square.
void RedoLu(Launcher& launcher, const Block& doubtful, const Block& a,
            const std::optional<Pivots>& pivots);
void RedoCholesky(Launcher& launcher, const Block& doubtful, const Block& a);
void RedoQr(Launcher& launcher, const Block& doubtful, const Block& a, const Block& tau);

}  // namespace hetd::dense::portable
