#include "kernels/dense/cholesky.h"

#include <memory>

#include "kernels/dense/blas.h"
#include "kernels/dense/sweep.h"

namespace hetd::dense {
namespace {

using scheduler::Group;

class CholeskySteps final : public Steps {
 public:
  CholeskySteps(const Tile& a, int64_t edge, OnBadPivot on_bad_pivot = OnBadPivot::kFail)
      : Steps(a, edge), on_bad_pivot_(on_bad_pivot) {}

  // A(k:, k) = L(k:, k) L(k, k)ᴴ
  Call Panel(int64_t k) const override { return Potrf(PanelOf(k), on_bad_pivot_); }
  // A(j:, j) -= L(j:, k) L(j, k)ᴴ
  Call Update(int64_t k, int64_t j, int64_t width) const override {
    const Tile l = Columns(j, k, 1), target = Columns(j, j, width);
    return Gemmt(Triangle::kLower, /*hermitian=*/true, -1, l, l.Rows(0, target.cols()).Adjoint(), 1,
                 target, Start(j) - Start(k + 1));
  }

 private:
  OnBadPivot on_bad_pivot_;
};

}  // namespace

TaskStream Cholesky(Tile a, OnBadPivot on_bad_pivot, int64_t edge, scheduler::Machine machine) {
  const CholeskySteps steps(a, edge, on_bad_pivot);
  co_yield Group(Sweep(&steps, machine));
}

scheduler::Plan PlanCholesky(const Tile& a, int64_t edge, const scheduler::Machine& machine) {
  return PlanSweep("Cholesky", a, edge, machine, [](const Tile& rest, int64_t tile) {
    return std::make_unique<CholeskySteps>(rest, tile);
  });
}

TaskStream CholeskySolve(Tile l, Tile b, int64_t edge) {
  co_yield Group(TiledTrsm(Triangle::kLower, Diagonal::kStored, l, b, edge));
  co_yield Group(TiledTrsm(Triangle::kUpper, Diagonal::kStored, l.Adjoint(), b, edge));
}

}  // namespace hetd::dense
