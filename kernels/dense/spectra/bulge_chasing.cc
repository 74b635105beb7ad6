// Each sweep clears one column below its first subdiagonal. That fills the next block of the band,
// of which the sweep clears only the first column, and so on to the end. The later sweeps clear the
// rest of those bulges, each one step behind the sweep before.
#include "kernels/dense/spectra/bulge_chasing.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>
#include <vector>

#include "base/status_macros.h"
#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/band_loops.h"
#include "kernels/dense/cpu/columns.h"
#include "kernels/dense/cpu/share.h"
#include "kernels/dense/cpu/vectors.h"

namespace hetd::dense {
namespace {

using cpu::Conj;
using cpu::Mul;
using cpu::Strided;

template <typename T>
struct Reflector {
  // Turns v into the reflector for which Hᴴ v was β e₁, and returns the real β.
  cpu::RealOf<T> Make(int64_t size) {
    using Real = cpu::RealOf<T>;
    const auto squares = [&](Real scale) {
      return cpu::RealLoops<Real>::Get().sum_of_squares(reinterpret_cast<const Real*>(v + 1),
                                                        cpu::kParts<T> * (size - 1), scale);
    };
    Real tail = squares(1);
    const Real scale = cpu::SafeScale(tail + std::norm(v[0]));
    if (scale != 1) tail = squares(scale);
    const T head = v[0] * scale;
    v[0] = 1;
    tau = 0;
    if (tail == 0 && std::imag(head) == 0) return std::real(head) / scale;
    const Real beta = -std::copysign(std::sqrt(tail + std::norm(head)), std::real(head));
    tau = (beta - head) / beta;
    const T factor = T(1) / (head - beta);
    for (int64_t i = 1; i < size; ++i) v[i] = Mul(factor, v[i] * scale);
    return beta / scale;
  }

  T* v;
  T tau = 0;
};

template <typename T>
class Chase {
 public:
  // The band has room for the bulges, which reach `band` above the diagonal and twice that below.
  // Zeros go on beyond its end, so that every block is whole.
  explicit Chase(const BandProblem& problem)
      : problem_(problem),
        n_(problem.a.rows),
        band_(problem.band),
        stride_(3 * band_ + 64 / sizeof(T)),
        storage_(cpu::AllocateHuge((n_ + band_) * (stride_ + 1) * sizeof(T))),
        a_{reinterpret_cast<T*>(storage_.get()) + band_, n_, n_, 1, stride_},
        progress_(CeilDiv(n_ - 1, loops_.group)) {}

  absl::StatusOr<Diagonals> Run(scheduler::Team& team) {
    HETD_RETURN_IF_ERROR(cpu::ShareRanges(&team, CeilDiv(n_ + band_, band_),
                                          cpu::kMoveWork * n_ * stride_,
                                          [&](int64_t first, int64_t end) { Load(first, end); }));
    const auto sweep = [&](int64_t first, int64_t end) {
      for (int64_t group = first; group < end; ++group) SweepGroup(group);
    };
    // A group runs that many positions behind the one before, so a short band has work for one
    // core.
    if (n_ < 2 * loops_.group * band_) {
      sweep(0, std::ssize(progress_));
    } else {
      HETD_RETURN_IF_ERROR(team.Recruit(std::ssize(progress_), sweep));
    }
    Diagonals result{std::vector<double>(n_), std::vector<double>(n_)};
    for (int64_t j = 0; j < n_; ++j) {
      result.d[j] = std::real(a_(j, j));
      result.e[j] = std::real(a_(j + 1, j));
    }
    return result;
  }

 private:
  struct alignas(64) Progress {
    std::atomic<int64_t> positions = 0;  // That the group's last sweep has passed.
  };

  // Blocks of columns. A Hermitian band gets its upper half too.
  void Load(int64_t first, int64_t end) const {
    const auto from = Strided<T>::Of(problem_.a);
    for (int64_t j = first * band_; j < std::min(end * band_, n_ + band_); ++j) {
      std::fill_n(&a_(j - band_, j), stride_ + 1, 0);
      for (int64_t i = j; i < std::min(j + band_ + 1, n_); ++i) a_(i, j) = from.Get(i, j);
      if (!problem_.is_hermitian || j >= n_) continue;
      for (int64_t i = std::max<int64_t>(j - band_ + 1, 0); i < j; ++i) {
        a_(i, j) = Conj(from.Get(j, i));
      }
    }
  }

  // A few sweeps go down the band together, so that all but the first find their blocks in the
  // cache. The group before is in progress on another core, or done, so the wait for it is short.
  void SweepGroup(int64_t group) {
    const int64_t first = group * loops_.group, count = std::min(loops_.group, n_ - 1 - first);
    const int64_t positions = CeilDiv(n_ - 1 - first, band_);
    cpu::Arena arena;
    Reflector<T> left{arena.Take<T>(band_)};
    std::vector<Reflector<T>> rights(count);
    for (Reflector<T>& right : rights) right.v = arena.Take<T>(band_);
    for (int64_t time = 0; time < positions + count - 1; ++time) {
      const int64_t needed = std::min(time + 2, positions + 1);
      while (group > 0 && progress_[group - 1].positions.load(std::memory_order_acquire) < needed)
        std::this_thread::yield();
      for (int64_t j = 0; j < count && j <= time; ++j) Step(first + j, time - j, left, rights[j]);
      if (const int64_t done = time + 1 - count; done >= 0) {
        progress_[group].positions.store(done + 1, std::memory_order_release);
        for (const Sweeps* sweeps : {problem_.left, problem_.right}) {
          if (sweeps != nullptr) Couple(sweeps->Record<T>(first, done));
        }
      }
    }
    progress_[group].positions.store(n_, std::memory_order_release);
  }

  // `right` comes from the position before, and goes on to the next.
  void Step(int64_t sweep, int64_t position, Reflector<T>& left, Reflector<T>& right) const {
    const int64_t row = sweep + 1 + position * band_;
    if (row >= n_) return;
    T* const column = &a_(row, position == 0 ? sweep : row - band_);
    if (position > 0) ReflectRight(right, column);
    std::copy_n(column, band_, left.v);
    const T below = left.Make(band_);
    if (position > 0) ReflectLeft(left, column);
    std::fill_n(column, band_, 0);
    column[0] = below;
    Keep(left, sweep, position, problem_.left);

    const Strided<T> square = a_.Part(row, row, band_, band_);
    if (problem_.is_hermitian) {
      // The last row has come from the bulge below, which has no image above the diagonal.
      for (int64_t i = 0; i + 1 < band_; ++i) square(i, band_ - 1) = Conj(square(band_ - 1, i));
      ReflectLeft(left, square.data);
      ReflectRight(left, square.data);
      std::swap(left, right);
      return;
    }
    ReflectLeft(left, square.data);
    for (int64_t j = 0; j < band_; ++j) right.v[j] = Conj(square(0, j));
    const T corner = right.Make(band_);
    ReflectRight(right, square.data);
    for (int64_t j = 0; j < band_; ++j) square(0, j) = j == 0 ? corner : 0;
    Keep(right, sweep, position, problem_.right);
  }

  void ReflectLeft(const Reflector<T>& h, T* block) const {
    if (h.tau != T(0)) loops_.reflect_left(band_, Conj(h.tau), h.v, block, stride_);
  }
  void ReflectRight(const Reflector<T>& h, T* block) const {
    if (h.tau != T(0)) loops_.reflect_right(band_, h.tau, h.v, block, stride_);
  }

  void Keep(const Reflector<T>& h, int64_t sweep, int64_t position, const Sweeps* sweeps) const {
    if (sweeps == nullptr) return;
    std::copy_n(h.v, band_, sweeps->Reflector<T>(sweep, position));
    sweeps->Tau<T>(sweep, position) = h.tau;
  }

  // Completes the triangle T of a record, whose diagonal is τ: T(:j, j) = -τ(j) T(:j, :j) V(:j)ᴴ
  // v(j).
  void Couple(T* record) const {
    const int64_t group = loops_.group;
    const Strided<T> t{record + group * band_, group, group, group, 1};
    for (int64_t j = 1; j < group; ++j) {
      for (int64_t k = 0; k < j; ++k) {
        const T overlap =
            loops_.dot(band_ - (j - k), record + k * band_ + j - k, record + j * band_);
        const T weight = -Mul(t(j, j), overlap);
        for (int64_t i = 0; i <= k; ++i) t(i, j) += Mul(t(i, k), weight);
      }
    }
  }

  const cpu::BandLoops<T>& loops_ = cpu::BandLoops<T>::Get();
  const BandProblem& problem_;
  const int64_t n_, band_, stride_;
  const std::shared_ptr<std::byte> storage_;
  const Strided<T> a_;
  std::vector<Progress> progress_;
};

}  // namespace

absl::StatusOr<Diagonals> ChaseBulges(const BandProblem& problem, scheduler::Team& team) {
  return cpu::WithType(problem.a.type, [&]<typename T>(T) { return Chase<T>(problem).Run(team); });
}

}  // namespace hetd::dense
