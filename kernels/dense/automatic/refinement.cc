#include "kernels/dense/automatic/refinement.h"

#include <algorithm>

#include "base/status_macros.h"
#include "kernels/dense/automatic/measured_product.h"
#include "kernels/dense/cpu/share.h"
#include "kernels/dense/host_block.h"

namespace hetd::dense {
namespace {

using cpu::Strided;
using scheduler::Access;
using scheduler::Group;
using scheduler::Operand;
using scheduler::Team;

// The columns go in step, so that they share each pass over the factors and over a.
template <typename T>
class Refiner {
 public:
  Refiner(Refinement* task, Workspace* room)
      : task_(*task),
        room_(*room),
        n_(task->x.rows()),
        vectors_(room->New("refined vectors", task->x.type(), n_, task->x.cols())),
        products_(room->New("their products", task->x.type(), n_, task->x.cols())),
        sizes_(room->New("their sizes", PartOf(task->x.type()), n_, task->x.cols())) {}
  Refiner(const Refiner&) = delete;
  Refiner& operator=(const Refiner&) = delete;
  ~Refiner() {
    for (const Tile& tile : {vectors_, products_, sizes_}) room_.Release(tile);
  }

  TaskStream Run() {
    const std::vector<Operand> operands = {{task_.a, Access::kRead},
                                           {task_.x, Access::kReadWrite},
                                           {vectors_, Access::kReadWrite},
                                           {products_, Access::kReadWrite},
                                           {sizes_, Access::kReadWrite}};
    const Workspace::Work begin = [this](Team&) { return Begin(); };
    const Workspace::Work advance = [this](Team& team) { return Advance(team); };
    co_yield Group(room_.Run(operands, begin));
    while (room_.ok() && !active_.empty()) {
      if (solving_ > 0)
        co_yield Group(task_.inverse(vectors_.Cols(0, solving_), /*adjoint=*/false));
      co_yield Group(room_.Run(operands, advance));
    }
  }

 private:
  using Column = RefinedColumn<T>;
  using Phase = typename Column::Phase;

  absl::Status Begin() {
    const auto x = Strided<T>::Of(OnHostAt(task_.x));
    columns_.reserve(x.cols);
    for (int64_t j = 0; j < x.cols; ++j) {
      columns_.emplace_back(std::vector<T>(&x(0, j), &x(0, j) + n_), task_.goals[j],
                            task_.norm_infinity);
    }
    Gather();
    return absl::OkStatus();
  }

  // Lines up the vectors that the columns want, with those to be solved first.
  void Gather() {
    const auto vectors = Strided<T>::Of(OnHostAt(vectors_));
    active_.clear();
    for (const Phase phase : {Phase::kSolve, Phase::kMeasure}) {
      for (Column& column : columns_) {
        if (column.phase() != phase) continue;
        std::ranges::copy(column.vector(), &vectors(0, std::ssize(active_)));
        active_.push_back(&column);
      }
      if (phase == Phase::kSolve) solving_ = std::ssize(active_);
    }
  }

  absl::Status Advance(Team& team) {
    const int64_t count = std::ssize(active_);
    const Block z = OnHostAt(vectors_).Cols(0, count), y = OnHostAt(products_).Cols(0, count);
    const Block sizes = OnHostAt(sizes_).Cols(0, count);
    HETD_RETURN_IF_ERROR(MultiplyAndMeasure(OnHostAt(task_.a), z, y, sizes, team));
    HETD_RETURN_IF_ERROR(cpu::Share(&team, count, 4 * cpu::kMoveWork * n_ * count, [&](int64_t j) {
      active_[j]->Advance(&Strided<T>::Of(z)(0, j), &Strided<T>::Of(y)(0, j),
                          &Strided<cpu::RealOf<T>>::Of(sizes)(0, j));
    }));
    const bool is_first = !has_begun_;
    has_begun_ = true;
    if (solving_ > 0 && !is_first) ++task_.steps;
    if (ShouldStop(is_first)) {
      if (task_.is_attempt) {
        active_.clear();
        return absl::OkStatus();
      }
      for (Column& column : columns_) column.Stop();
    }
    Gather();
    if (active_.empty()) Finish();
    return absl::OkStatus();
  }

  bool ShouldStop(bool is_first) const {
    constexpr double kResidualLimit = 16;
    const auto [patience, most] = task_.budget;
    return std::ranges::any_of(
        columns_, [&, patience = patience, most = most](const Column& column) {
          if (!task_.is_attempt && is_first) return column.accuracy().residual >= kResidualLimit;
          if (column.phase() == Phase::kDone) return task_.is_attempt && !column.has_met_goal();
          if (column.phase() != Phase::kSolve) return false;
          const double share =
              (static_cast<double>(task_.steps) + column.StepsLeft()) / static_cast<double>(most);
          // GMRES minimises the norm of the residual, so for that even one step's rate is telling.
          return (task_.steps >= patience && share >= 1) || (column.wants_norm() && share >= 2);
        });
  }

  void Finish() {
    const auto x = Strided<T>::Of(OnHostAt(task_.x));
    task_.has_met_goals = std::ranges::all_of(columns_, &Column::has_met_goal);
    for (int64_t j = 0; j < x.cols; ++j) {
      std::ranges::copy(columns_[j].best(), &x(0, j));
      if (columns_[j].wants_norm()) continue;
      const Accuracy& found = columns_[j].accuracy();
      task_.accuracy = {std::max(task_.accuracy.backward_error, found.backward_error),
                        std::max(task_.accuracy.residual, found.residual)};
    }
  }

  Refinement& task_;
  Workspace& room_;
  const int64_t n_;
  const Tile vectors_, products_, sizes_;
  std::vector<Column> columns_;
  std::vector<Column*> active_;
  int64_t solving_ = 0;
  bool has_begun_ = false;
};

template <typename T>
TaskStream RefineAs(Refinement* refinement, Workspace* room) {
  Refiner<T> refiner(refinement, room);
  co_yield Group(refiner.Run());
}

}  // namespace

TaskStream Refine(Refinement* refinement, Workspace* room) {
  return cpu::WithType(refinement->x.type(),
                       [&]<typename T>(T) { return RefineAs<T>(refinement, room); });
}

}  // namespace hetd::dense
