// The constants of multigrid that were chosen by measurement, on diffusion and elasticity problems
// in two and three dimensions.
#pragma once

#include <cstdint>

namespace hetd::sparse::multigrid {

// A link is strong if it is at least this fraction of the strongest at its two nodes. Flat
// hexahedra have links of a quarter that must not count.
inline constexpr double kFineStrength = 0.35, kCoarseStrength = 0.3, kBlockStrength = 0.1;
// A node is left to the smoother if its other entries add up to less than this times its diagonal.
inline constexpr double kDominance = 0.25;
// So it is if its strongest link is weaker than this.
inline constexpr double kLeastStrength = 1e-30;
// A single unknown takes its value from at most so many aggregates.
inline constexpr int kMaxProlongationRow = 16;
// The step that smooths the prolongation, times the spectral radius of D⁻¹A.
inline constexpr double kProlongationStep = 1.5;
// Under convection that would undo the upwinding of coarse levels. So the step falls with a level's
// asymmetry, and is 0 from this on.
inline constexpr double kMaxAsymmetry = 0.6;

// A coarse level overstates the energy of smooth errors, so its correction is made this much
// larger.
inline constexpr double kOvercorrection = 1.1;

// The smoother is Chebyshev's polynomial of this degree, for the eigenvalues from the largest down
// to that over its range. Steps on coarse levels cost little.
inline constexpr int kFineDegree = 2, kCoarseDegree = 3;
constexpr double SmoothedRange(int degree) { return 2 * degree + 2; }
// Lanczos's estimate of the largest is a little too low.
inline constexpr int kLanczosSteps = 8;
inline constexpr double kLanczosMargin = 1.05;

// An unsymmetric matrix has the power method, and equal weights of this over the radius.
inline constexpr double kPowerMargin = 1.2, kPlainWeight = 1.4;

// A level with no more unknowns is inverted.
inline constexpr int64_t kCoarsestOrder = 256;
// Coarsening has stalled if it keeps more of the unknowns, or multiplies the entries by more.
inline constexpr double kMaxKept = 0.8, kMaxFill = 3;
// So it has if the Galerkin product takes more multiplications for each entry. A mesh's takes about
// ten.
inline constexpr double kMaxProductWork = 64;
inline constexpr int kMaxLevels = 24;

// Rounding a cycle's vectors costs ε² κ of the error's energy. Up to this κ that is harmless in
// f32.
inline constexpr double kMaxConditionInF32 = 1e9;
// BiCGStab's recurrences feel it far sooner.
inline constexpr double kMaxConditionForLinearity = 1e6;
// Nor may the diagonal span more powers of two, or the vectors could leave its range.
inline constexpr int kMaxExponentsInF32 = 80;
// A single mode's elements are at least this much of its largest, or else zero.
inline constexpr double kLeastModeInF32 = 0x1p-50, kLeastMode = 0x1p-300;

}  // namespace hetd::sparse::multigrid
