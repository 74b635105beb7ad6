#include "kernels/fem/refinement.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"

namespace hetd::fem {
namespace {

using prepared::HostSteps;
using scheduler::Group;

// Where the coefficients are even, a solve leaves an imbalance of about its tolerance times the
// number of cells across the mesh.
constexpr double kImbalancePerTolerance = 1e4;
// The aim of the loosest tolerance, and what will do if rounding stops short of any aim.
constexpr double kMaxAim = 1e-2, kGoodEnough = 1e-4;
// In f32, a round may gain only four of a PreciseField's 32 digits.
constexpr int kMaxRounds = 10;

}  // namespace

absl::StatusOr<Imbalance> Residual::ImbalanceOf(Team& team, const PreciseField& u, double weakest,
                                                absl::FunctionRef<bool(int64_t)> is_free,
                                                double past_span) const {
  double largest = 0;
  for (const double value : u.values) largest = std::max(largest, std::abs(value));
  const double least = weakest * (steepest + std::numeric_limits<double>::epsilon() * largest);
  const double past = 1e-6 * weakest * past_span;
  const auto survey = [&](int64_t first, int64_t end, Imbalance& worst) {
    for (int64_t row = first; row < end; ++row) {
      const double size = std::abs(net[row]), scale = gross[row] + least;
      if (size <= worst.with_past * scale || !is_free(row)) continue;
      worst = {std::max(worst.present, size / scale),
               std::max(worst.with_past, size / (scale + past))};
    }
  };
  HETD_ASSIGN_OR_RETURN(const auto parts,
                        MapChunks<Imbalance>(team, std::ssize(net), kChunkElements, survey));
  Imbalance all;
  for (const auto& [present, with_past] : parts)
    all = {std::max(all.present, present), std::max(all.with_past, with_past)};
  return all;
}

void Stiffness::Include(double diagonal) {
  if (diagonal != 0) Include({.least = std::abs(diagonal), .greatest = std::abs(diagonal)});
}

void Stiffness::Include(const Stiffness& other) {
  least = std::min(least, other.least);
  greatest = std::max(greatest, other.greatest);
}

scheduler::TaskStream Refine(HostSteps* steps, const Refinement* refinement, sparse::Limits limits,
                             sparse::Outcome* outcome) {
  const double tolerance = limits.tolerance.value_or(*limits.default_tolerance);
  const double aim = std::min(kImbalancePerTolerance * tolerance, kMaxAim);
  Imbalance imbalance = {HUGE_VAL, HUGE_VAL};
  double before = HUGE_VAL;
  const HostSteps::Work measure = [&](Team& team) -> absl::Status {
    before = imbalance.present;
    HETD_ASSIGN_OR_RETURN(imbalance, refinement->measure(team));
    return absl::OkStatus();
  };
  const std::vector<scheduler::Operand> none;
  co_yield Group(steps->Run(none, measure));
  if (tolerance == 0) co_return;  // That asks for so many iterations, and not for an answer.

  for (int round = 0; steps->ok() && imbalance.present > aim && round < kMaxRounds; ++round) {
    if (imbalance.with_past <= kGoodEnough && imbalance.present > before / 2) co_return;
    // An imbalance near 1 says only that the flows are lost in the error, and not how deep.
    const double wanted =
        imbalance.present < kMaxAim && round == 0 ? 1e-2 * aim / imbalance.present : 0;
    limits.tolerance = std::min(std::max(wanted, *limits.default_tolerance), 1e-3);
    sparse::Outcome correction;
    co_yield Group(refinement->correct(limits, &correction));
    outcome->iterations += correction.iterations;
    co_yield Group(steps->Run(none, measure));
  }
  if (imbalance.with_past <= std::max(aim, kGoodEnough)) co_return;
  steps->Update(absl::FailedPreconditionError(
      absl::StrFormat("rounding hides %s, since the contrast between parts of the model is about "
                      "%.0e. Bring the extreme values closer together",
                      refinement->subject, refinement->contrast)));
}

}  // namespace hetd::fem
