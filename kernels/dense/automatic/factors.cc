#include "kernels/dense/automatic/factors.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <utility>

#include "kernels/dense/cholesky.h"
#include "kernels/dense/cpu/strided.h"
#include "kernels/dense/host_block.h"
#include "kernels/dense/lu.h"
#include "kernels/dense/sweep.h"

namespace hetd::dense {
namespace {

using cpu::Strided;
using scheduler::Access;
using scheduler::Group;
using scheduler::Operand;

double ScaleAt(const std::vector<double>& scales, int64_t i) {
  return scales.empty() ? 1 : scales[i];
}

// Calls body(x, single) with both in their types.
template <typename Body>
absl::Status WithBothPrecisions(const Tile& x, const Tile& single, const Body& body) {
  if (IsComplex(x.type())) {
    body(Strided<std::complex<double>>::Of(OnHostAt(x)),
         Strided<std::complex<float>>::Of(OnHostAt(single)));
  } else {
    body(Strided<double>::Of(OnHostAt(x)), Strided<float>::Of(OnHostAt(single)));
  }
  return absl::OkStatus();
}

}  // namespace

Factors::Factors(const Tile& copy, Form form, int64_t tile, Workspace* room)
    : copy_(copy),
      form_(std::move(form)),
      room_(room),
      exchanges_(room->New("pivots", ElementType::kI32, copy.rows(), 1)),
      edge_(copy.rows()),
      solve_edge_(copy.rows()),
      pivots_(copy.rows(), form_.is_cholesky ? kPositive : kNonzero) {
  const Machine& machine = room->machine();
  if (IsFactoredInOneCall(copy.rows(), tile, machine)) return;
  const scheduler::Plan plan = (form_.is_cholesky ? PlanCholesky : PlanLu)(copy, tile, machine);
  devices_ = plan.devices;
  solve_edge_ = edge_ = plan.tile;
  // Memory streams best in long runs. An accelerator has the factors in the blocks that it made.
  if (IsOnCores(machine.With(devices_)))
    solve_edge_ = std::clamp<int64_t>(RoundUp(copy.rows() / (3 * machine.cores), 64), 512, 1024);
}

Factors::~Factors() {
  room_->Release(exchanges_);
  if (single_) room_->Release(*single_);
}

TaskStream Factors::Factor(Rounding rounding, bool is_attempt) {
  const OnBadPivot on_bad_pivot = is_attempt ? OnBadPivot::kIgnore : OnBadPivot::kFail;
  const Attempt attempt{rounding, is_attempt ? static_cast<PivotWatcher*>(this) : nullptr};
  const scheduler::Order order{.preferred = devices_};
  if (edge_ >= copy_.rows() && form_.is_cholesky) {
    co_yield Potrf(copy_, on_bad_pivot);
  } else if (edge_ >= copy_.rows()) {
    co_yield GetrfPanel(copy_, exchanges_, 0, on_bad_pivot);
  } else if (form_.is_cholesky) {
    co_yield Group(Cholesky(copy_, on_bad_pivot, edge_, machine(), attempt), order);
  } else {
    co_yield Group(Lu(copy_, exchanges_, on_bad_pivot, edge_, machine(), attempt), order);
  }
  if (is_attempt) co_yield Group(SeeTheRest());
}

void Factors::See(const Block& diagonal) {
  pivots_.Add(diagonal);
  gives_up_ = pivots_.has_bad() || (!form_.is_cholesky && pivots_.IsHopeless());
}

// Square by square, so that an accelerator sends back no more than those.
TaskStream Factors::SeeTheRest() {
  while (room_->ok() && !gives_up_ && pivots_.count() < copy_.rows()) {
    const int64_t first = pivots_.count(), size = std::min(edge_, copy_.rows() - first);
    const Tile square = copy_.Block(first, first, size, size);
    const auto see = [&](const std::byte*) { See(OnHostAt(square).Diagonal()); };
    co_yield room_->Read(square, see);
  }
  gives_up_ |= !room_->ok();
}

std::vector<Operand> Factors::operands() const {
  return {{copy_, Access::kRead}, {exchanges_, Access::kRead}};
}

TaskStream Factors::SolveInPlace(const Tile& x, bool adjoint) const {
  if (form_.is_cholesky) {
    return CholeskySolve(ConjugatedIf(form_.is_transposed != form_.is_conjugated, copy_), x,
                         solve_edge_);
  }
  return LuSolve(ConjugatedIf(adjoint != form_.is_conjugated, copy_), exchanges_,
                 adjoint != form_.is_transposed, x, solve_edge_);
}

// The copy is R S C for the stored matrix S, whose inverse is then C copy⁻¹ R.
TaskStream Factors::SolveInSingle(Tile x, bool adjoint) {
  if (!single_ || single_->cols() < x.cols()) {
    if (single_) room_->Release(*single_);
    single_ = room_->New("corrections", copy_.type(), x.rows(), x.cols());
  }
  const Tile single = single_->Cols(0, x.cols());
  const bool turns = adjoint != form_.is_transposed;
  const std::vector<double>& before = turns ? form_.scales.cols : form_.scales.rows;
  const std::vector<double>& after = turns ? form_.scales.rows : form_.scales.cols;
  std::vector<double> sizes(x.cols());  // Residuals are far outside the range of f32.
  const auto narrow = [&]<typename T, typename Single>(const Strided<T>& from,
                                                       const Strided<Single>& to) {
    for (int64_t j = 0; j < from.cols; ++j) {
      for (int64_t i = 0; i < from.rows; ++i)
        sizes[j] = std::max(sizes[j], cpu::Abs1(from(i, j)) * ScaleAt(before, i));
      if (sizes[j] == 0) sizes[j] = 1;
      for (int64_t i = 0; i < from.rows; ++i)
        to(i, j) = static_cast<Single>(from(i, j) * ScaleAt(before, i) / sizes[j]);
    }
  };
  const auto widen = [&]<typename T, typename Single>(const Strided<T>& to,
                                                      const Strided<Single>& from) {
    for (int64_t j = 0; j < from.cols; ++j) {
      for (int64_t i = 0; i < from.rows; ++i)
        to(i, j) = static_cast<T>(from(i, j)) * sizes[j] * ScaleAt(after, i);
    }
  };
  const Workspace::Work down = [&](scheduler::Team&) {
    return WithBothPrecisions(x, single, narrow);
  };
  const Workspace::Work up = [&](scheduler::Team&) { return WithBothPrecisions(x, single, widen); };
  const std::vector<Operand> both = {{x, Access::kReadWrite}, {single, Access::kReadWrite}};
  co_yield Group(room_->Run(both, down));
  if (room_->ok()) co_yield Group(SolveInPlace(single, adjoint));
  co_yield Group(room_->Run(both, up));
}

TaskStream Factors::Solve(Tile x, bool adjoint) {
  TaskStream solve =
      x.type() == copy_.type() ? SolveInPlace(x, adjoint) : SolveInSingle(x, adjoint);
  const scheduler::Order order{.preferred = devices_};
  co_yield Group(std::move(solve), order);
}

}  // namespace hetd::dense
