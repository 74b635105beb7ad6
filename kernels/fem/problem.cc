#include "kernels/fem/problem.h"

#include <algorithm>
#include <utility>

#include "base/fem/checks.h"
#include "base/rounding.h"
#include "base/status_macros.h"

namespace hetd::fem {
namespace {

bool IsUnfitForCg(const double* c) {
  for (int k = 0; k < kSource; ++k) {
    if (std::abs(c[k] - c[k % 4 * 4 + k / 4]) > 1e-12 * std::abs(c[k])) return true;
  }
  return c[kReaction] < 0;
}

bool IsTooAnisotropic(const double* c) {
  const auto [least, most] =
      std::minmax({c[DiffusionAt(0, 0)], c[DiffusionAt(1, 1)], c[DiffusionAt(2, 2)]});
  return least < 1e-11 * most;
}

constexpr unsigned kSolverTraits = kUnfitForCg | kTooAnisotropic;

unsigned SolverTraitsOf(const double* c) {
  return (IsUnfitForCg(c) ? kUnfitForCg : 0) | (IsTooAnisotropic(c) ? kTooAnisotropic : 0);
}

unsigned TraitsOf(const double* c, const double* first_set) {
  const bool flows = VelocityOf(c) != Point(), reacts = c[kReaction] != 0;
  return (flows ? kConvection : 0) | (reacts ? kAnyReaction : 0) |
         (HasConservativeForm(c) ? kConservativeForm : 0) |
         (std::equal(c, c + kSource, first_set) ? 0 : kOtherMaterial) |
         (reacts || !flows || HasConservativeForm(c) ? kHoldsAgainstFlow : 0) | SolverTraitsOf(c);
}

// The sum of what add(i, Traits&) finds for each i below `count`.
absl::StatusOr<Traits> Gather(Team& team, int64_t count, const auto& add) {
  const auto fill = [&](int64_t first, int64_t end, Traits& part) {
    for (int64_t i = first; i < end; ++i) add(i, part);
  };
  HETD_ASSIGN_OR_RETURN(const auto parts, MapChunks<Traits>(team, count, kChunkCells, fill));
  Traits all;
  for (const Traits& part : parts) {
    all = {all.bits | part.bits, all.upwinded_cells + part.upwinded_cells,
           std::min(all.least_diffusion, part.least_diffusion),
           std::max(all.greatest_diffusion, part.greatest_diffusion)};
  }
  return all;
}

absl::Status CheckTable(Team& team, const Problem& problem, bool is_f32) {
  const Mesh& mesh = problem.mesh;
  const absl::Span<const double> table = problem.table;
  for (const Block& block : mesh.blocks())
    HETD_RETURN_IF_ERROR(CheckSets(std::ssize(table), mesh.cell_count(), block.index, block.sets));
  if (is_f32) HETD_RETURN_IF_ERROR(CheckFinite("points", mesh.points(), is_f32));
  const int64_t chunks = CeilDiv(std::ssize(table), kChunkElements);
  const auto is_bad = [&](int64_t chunk) {
    return !CheckFinite("", table.subspan(chunk * kChunkElements, kChunkElements), is_f32).ok();
  };
  HETD_ASSIGN_OR_RETURN(const int64_t bad, FindFirst(team, chunks, 1, is_bad));
  return bad == chunks ? absl::OkStatus() : CheckFinite("coefficients", table, is_f32);
}

// The integrals ignore z, and with this so does every judgement of the coefficients.
void DropThirdAxis(Problem& problem) {
  std::vector<double> table(problem.table.begin(), problem.table.end());
  for (size_t at = 0; at < table.size(); at += kCoefficients) {
    double* const c = &table[at];
    for (int a = 0; a < 4; ++a) c[4 * a + 3] = c[12 + a] = 0;
    c[kSource + 3] = 0;
    c[DiffusionAt(2, 2)] = c[DiffusionAt(0, 0)];
  }
  problem.plane_table = std::move(table);
  problem.table = problem.plane_table;
}

}  // namespace

void Problem::CoefficientsOf(int64_t cell, bool upwinds, double* c) const {
  const double* const set = SetOf(cell);
  std::copy_n(set, kCoefficients, c);
  if (upwinds) AddUpwinding(mesh.cell(cell), set, c);
}

absl::StatusOr<Traits> SurveyCoefficients(Team& team, Problem& problem, bool is_f32, bool upwinds) {
  HETD_RETURN_IF_ERROR(CheckTable(team, problem, is_f32));
  if (problem.mesh.dimension() == 2) DropThirdAxis(problem);
  const double* const sets = problem.table.data();
  const auto add_set = [&](int64_t set, Traits& part) {
    const double* const c = sets + set * kCoefficients;
    part.bits |= TraitsOf(c, sets);
    const double diffusion = c[DiffusionAt(0, 0)] + c[DiffusionAt(1, 1)] + c[DiffusionAt(2, 2)];
    if (diffusion > 0) part.least_diffusion = std::min(part.least_diffusion, diffusion);
    part.greatest_diffusion = std::max(part.greatest_diffusion, diffusion);
  };
  HETD_ASSIGN_OR_RETURN(Traits plain, Gather(team, problem.set_count(), add_set));
  if (std::ranges::any_of(problem.transfers, [](double transfer) { return transfer > 0; }))
    plain.bits |= kAnyTransfer | kHoldsAgainstFlow;
  if (!upwinds || !plain.HasAny(kConvection)) return plain;

  const auto add_cell = [&](int64_t cell, Traits& part) {
    const double* const set = problem.SetOf(cell);
    double c[kCoefficients];
    std::copy_n(set, kCoefficients, c);
    part.upwinded_cells += AddUpwinding(problem.mesh.cell(cell), set, c) ? 1 : 0;
    part.bits |= SolverTraitsOf(c);
  };
  HETD_ASSIGN_OR_RETURN(const Traits upwinded, Gather(team, problem.mesh.cell_count(), add_cell));
  if (upwinded.upwinded_cells == 0) return plain;
  plain.bits = (plain.bits & ~kSolverTraits) | upwinded.bits;
  plain.upwinded_cells = upwinded.upwinded_cells;
  return plain;
}

}  // namespace hetd::fem
