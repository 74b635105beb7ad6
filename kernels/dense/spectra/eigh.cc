// The Hermitian eigenproblem in two stages: a = Q₁ B Q₁ᴴ for a band B, B = Q₂ T Q₂ᴴ for a
// tridiagonal T, and T = Z Λ Zᵀ. The vectors are Q₁ Q₂ Z.
#include <optional>
#include <vector>

#include "base/status_macros.h"
#include "kernels/dense/host_block.h"
#include "kernels/dense/spectra/band_reduction.h"
#include "kernels/dense/spectra/bulge_chasing.h"
#include "kernels/dense/spectra/working_copy.h"

namespace hetd::dense {
namespace {

using scheduler::Access;
using scheduler::Group;
using scheduler::Operand;

TaskStream Eigh(TiledEighArgs args, Workspace* room) {
  const ElementType type = args.a.type();
  const int64_t n = args.a.rows();
  const BandShape shape = BandShape::For(n, args.tile, room->machine());
  const int64_t band = shape.band;
  room->machine().Announce("plan.tile", scheduler::Scalar::Integer(shape.edge));
  WorkingCopy copy(args.triangle == Triangle::kUpper ? args.a.Adjoint() : args.a, band, shape.edge,
                   *room);
  const Tile a = copy.padded(), tau = room->New("tau", type, a.rows(), 1);
  std::optional<Sweeps> sweeps;
  if (args.vectors) sweeps.emplace(type, n, band, *room);
  co_yield Group(copy.Load(room));
  if (room->ok() && n > band) co_yield Group(ReduceHermitian(a, tau, shape, room));

  std::optional<MergeTree> tree;
  MergedVectors z;
  const Workspace::Work solve = [&](scheduler::Team& team) {
    const BandProblem problem{OnHostAt(a.Block(0, 0, n, n)), band, /*is_hermitian=*/true,
                              sweeps ? &*sweeps : nullptr};
    HETD_ASSIGN_OR_RETURN(Diagonals t, ChaseBulges(problem, team));
    HETD_RETURN_IF_ERROR(
        tree.emplace(std::move(t), /*is_svd=*/false, RoundoffOf(type)).Solve(team));
    z.columns = tree->Largest(args.values.rows());
    copy.StoreValues(*tree, z.columns, args.values);
    return absl::OkStatus();
  };
  std::vector<Operand> operands = {{a, Access::kRead}, {args.values, Access::kWrite}};
  if (sweeps) operands.push_back({sweeps->storage(), Access::kReadWrite});
  co_yield Group(room->Run(operands, solve));
  if (!room->ok() || !args.vectors) co_return;

  co_yield Group(FormVectors(&*tree, Side::kRight, PartOf(type), &z, room));
  co_yield Group(ApplySweeps(&*sweeps, &z, /*conjugates=*/false, *args.vectors, room));
  if (!room->ok() || n <= band) co_return;
  const Householder q{a.Block(band, 0, n - band, n - band), tau.Rows(0, n - band)};
  co_yield Group(ApplyHouseholder(q, /*conjugates=*/false, args.vectors->Rows(band, n - band),
                                  room->machine()));
}

}  // namespace

TaskStream Expand(TiledEighArgs args, Machine machine) {
  Workspace room(machine);
  co_yield Group(Eigh(args, &room));
  if (room.ok()) co_return;
  co_yield room.Fail(args.values);
  if (args.vectors) co_yield room.Fail(*args.vectors);
}

}  // namespace hetd::dense
