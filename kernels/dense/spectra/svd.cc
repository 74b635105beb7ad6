// The SVD in two stages: a = Q₁ B P₁ᴴ for an upper band B, B = Q₂ D P₂ᴴ for a bidiagonal D, and
// D = X Σ Yᵀ. Then U = Q₁ Q₂ X and V = P₁ P₂ Y. A tall matrix is first reduced to its triangle R,
// and a wide one is transposed.
#include <optional>
#include <vector>

#include "base/status_macros.h"
#include "kernels/dense/host_block.h"
#include "kernels/dense/qr.h"
#include "kernels/dense/spectra/band_reduction.h"
#include "kernels/dense/spectra/bulge_chasing.h"
#include "kernels/dense/spectra/working_copy.h"
#include "kernels/dense/tiling.h"

namespace hetd::dense {
namespace {

using scheduler::Access;
using scheduler::Group;
using scheduler::Operand;

// The problem with at least as many rows as columns. `right` is the conjugate of V.
struct TallSvd {
  static TallSvd Of(const TiledSvdArgs& args) {
    std::optional<Tile> v;
    if (args.vh) v = args.vh->Transposed();
    if (args.a.rows() >= args.a.cols()) return {args.a, args.values, args.u, v};
    return {args.a.Transposed(), args.values, v, args.u};
  }

  Tile a;
  Tile values;
  std::optional<Tile> left;
  std::optional<Tile> right;
};

class Decomposition {
 public:
  Decomposition(const TiledSvdArgs& args, Workspace* room)
      : problem_(TallSvd::Of(args)),
        type_(args.a.type()),
        m_(problem_.a.rows()),
        n_(problem_.a.cols()),
        shape_(BandShape::For(n_, args.tile, room->machine())),
        tile_(args.tile),
        room_(room),
        copy_(problem_.a, shape_.band, /*squares=*/0, *room) {}

  TaskStream Run() {
    room_->machine().Announce("plan.tile", scheduler::Scalar::Integer(shape_.edge));
    co_yield Group(copy_.Load(room_));
    if (room_->ok()) co_yield Group(Reduce());
    co_yield Group(FindValues());
    if (room_->ok() && problem_.left) co_yield Group(FormLeft(*problem_.left));
    if (room_->ok() && problem_.right) co_yield Group(FormRight(*problem_.right));
  }

 private:
  TaskStream Reduce() {
    // QR takes 2 m n² operations where the reduction takes twice that, and leaves 2 n³ more to do.
    constexpr double kTall = 1.5;
    Tile a = copy_.padded();
    const int64_t order = a.cols();
    if (static_cast<double>(a.rows()) >= kTall * static_cast<double>(order)) {
      first_qr_ = {a.Block(0, 0, m_, n_), room_->New("tau", type_, n_, 1)};
      a = room_->New("triangle", type_, order, order);
      if (!room_->ok()) co_return;
      const TiledQrArgs qr{first_qr_->v, first_qr_->tau, tile_};
      co_yield Group(Expand(qr, room_->machine()));
      for (int64_t j = 0; j < n_; j += shape_.edge) {
        const int64_t cols = std::min(shape_.edge, n_ - j);
        co_yield CopyUpper(first_qr_->v.Block(0, j, j + cols, cols), a.Block(0, j, j + cols, cols));
      }
    }
    q_ = {a, room_->New("left tau", type_, order, 1)};
    p_ = {room_->New("right reflectors", type_, order, problem_.right ? order : shape_.band),
          room_->New("right tau", type_, order, 1)};
    if (room_->ok()) co_yield Group(ReduceGeneral(q_, p_, shape_, room_));
  }

  TaskStream FindValues() {
    if (!room_->ok()) co_return;
    std::vector<Operand> operands = {{q_.v, Access::kRead}, {problem_.values, Access::kWrite}};
    const auto keep = [&](std::optional<Sweeps>& sweeps) {
      operands.push_back(
          {sweeps.emplace(type_, n_, shape_.band, *room_).storage(), Access::kReadWrite});
      return &*sweeps;
    };
    // The adjoint of B is a lower band, whose sides are B's exchanged.
    BandProblem lower{.band = shape_.band, .is_hermitian = false};
    if (problem_.right) lower.left = keep(p2_);
    if (problem_.left) lower.right = keep(q2_);
    const Workspace::Work solve = [&](scheduler::Team& team) {
      lower.a = OnHostAt(q_.v.Block(0, 0, n_, n_)).Adjoint();
      HETD_ASSIGN_OR_RETURN(Diagonals d, ChaseBulges(lower, team));
      HETD_RETURN_IF_ERROR(
          tree_.emplace(std::move(d), /*is_svd=*/true, RoundoffOf(type_)).Solve(team));
      columns_ = tree_->Largest(problem_.values.rows());
      copy_.StoreValues(*tree_, columns_, problem_.values);
      return absl::OkStatus();
    };
    co_yield Group(room_->Run(operands, solve));
  }

  // target = Q₂ X, or the conjugate of P₂ Y.
  TaskStream FormBandVectors(Side side, Tile target) {
    MergedVectors real{.columns = columns_};
    const Sweeps& sweeps = side == Side::kLeft ? *q2_ : *p2_;
    co_yield Group(FormVectors(&*tree_, side, PartOf(type_), &real, room_));
    co_yield Group(ApplySweeps(&sweeps, &real, side == Side::kRight, target, room_));
    room_->Release(real.all);
  }

  // The rest of a full U begins as the identity.
  TaskStream FormLeft(Tile u) {
    const int64_t count = std::ssize(columns_), rows = first_qr_ ? n_ : m_;
    if (m_ > n_) {
      const Grid slabs(u, m_, SlabColumns(u, room_->machine()));
      for (int64_t j = 0; j < slabs.cols(); ++j) co_yield Fill(slabs(0, j), 0);
      for (int64_t j = count; j < u.cols(); ++j) co_yield Fill(u.Block(j, j, 1, 1), 1);
    }
    co_yield Group(FormBandVectors(Side::kLeft, u.Block(0, 0, n_, count)));
    if (!room_->ok()) co_return;
    const Householder q{q_.v.Block(0, 0, rows, n_), q_.tau.Rows(0, n_)};
    const Tile reached = first_qr_ ? u.Block(0, 0, n_, count) : u;
    co_yield Group(ApplyHouseholder(q, /*conjugates=*/false, reached, room_->machine()));
    if (first_qr_)
      co_yield Group(ApplyHouseholder(*first_qr_, /*conjugates=*/false, u, room_->machine()));
  }

  TaskStream FormRight(Tile v) {
    co_yield Group(FormBandVectors(Side::kRight, v));
    const int64_t band = shape_.band, rest = n_ - band;
    if (!room_->ok() || rest <= 0) co_return;
    const Householder p{p_.v.Block(band, 0, rest, rest), p_.tau.Rows(0, rest)};
    co_yield Group(ApplyHouseholder(p, /*conjugates=*/true, v.Rows(band, rest), room_->machine()));
  }

  const TallSvd problem_;
  const ElementType type_;
  const int64_t m_, n_;
  const BandShape shape_;
  const int64_t tile_;
  Workspace* const room_;
  WorkingCopy copy_;
  std::optional<Householder> first_qr_;
  Householder q_, p_;
  std::optional<Sweeps> q2_, p2_;
  std::optional<MergeTree> tree_;
  std::vector<int64_t> columns_;
};

}  // namespace

TaskStream Expand(TiledSvdArgs args, Machine machine) {
  Workspace room(machine);
  Decomposition decomposition(args, &room);
  co_yield Group(decomposition.Run());
  if (room.ok()) co_return;
  co_yield room.Fail(args.values);
  if (args.u) co_yield room.Fail(*args.u);
  if (args.vh) co_yield room.Fail(*args.vh);
}

}  // namespace hetd::dense
