// What a matrix's entries tell of whether multigrid would repay its cost, before any is spent.
//
// CG with Jacobi's preconditioner takes about 11 / √λ iterations, where λ is the least eigenvalue
// of D⁻¹A. So the first two tests ask whether λ is likely to be above `least`.
#pragma once

#include "absl/status/statusor.h"
#include "kernels/sparse/storage/slices.h"
#include "scheduler/operation/team.h"

namespace hetd::sparse {

// Whether nearly every row's sum is at least that much of its diagonal. If the near null space may
// be anything, all other entries count against the diagonal `by_magnitudes`.
template <typename T>
absl::StatusOr<bool> IsDominant(scheduler::Team& team, const SlicedRows<T>& a, double least,
                                bool by_magnitudes);

// Whether the rows that dominate so are near enough to hold all the others. It is for a matrix of
// little contrast whose near null space is a constant.
template <typename T>
absl::StatusOr<bool> IsShallow(scheduler::Team& team, const SlicedRows<T>& a, double least);

// Whether the links are those of a random network. That has no smooth errors for a coarse level to
// stand for, and its coarse levels fill in.
template <typename T>
bool IsExpander(const SlicedRows<T>& a);

}  // namespace hetd::sparse
