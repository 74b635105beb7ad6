// A reflector overlaps those of later sweeps only at its own position or an earlier one. So Q can
// be applied in runs of sweeps from the last, each run position by position.
#include "kernels/dense/spectra/sweeps.h"

#include <algorithm>

#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/band_loops.h"
#include "kernels/dense/cpu/share.h"
#include "kernels/dense/cpu/strided.h"
#include "kernels/dense/host_block.h"
#include "kernels/dense/sweep.h"
#include "kernels/dense/tiling.h"

namespace hetd::dense {
namespace {

using cpu::Strided;
using scheduler::Access;
using scheduler::Group;
using scheduler::Operand;
using scheduler::Team;

// Some of the vectors, cut into strips that are one row of registers wide, and stored by rows.
template <typename T>
class Strips {
 public:
  Strips(const Sweeps& sweeps, int64_t first, int64_t end)
      : sweeps_(sweeps),
        first_(first),
        end_(end),
        count_(CeilDiv(end - first, loops_.width)),
        step_((sweeps.order() + sweeps.band() + sweeps.group()) * loops_.width),
        data_(arena_.Take<T>(count_ * step_)) {}

  void Load(const MergedVectors& vectors) {
    const auto all = Strided<cpu::RealOf<T>>::Of(OnHostAt(vectors.all));
    std::fill_n(data_, count_ * step_, 0);
    ForEachElement([&](int64_t i, int64_t j, T& x) { x = all(i, vectors.columns[j]); });
  }
  void Store(const Strided<T>& to, bool conjugates) {
    ForEachElement([&](int64_t i, int64_t j, T& x) { to(i, j) = conjugates ? cpu::Conj(x) : x; });
  }

  // The rows that a run of sweeps reaches at one position stay in the first cache, and the run's
  // reflectors in the second while they serve all the strips.
  void Reflect() {
    constexpr int64_t kRun = 32;
    const int64_t sweeps = sweeps_.order() - 1, band = sweeps_.band(), group = sweeps_.group();
    for (int64_t run = RoundUp(sweeps, kRun) - kRun; run >= 0; run -= kRun) {
      const int64_t last = RoundUp(std::min(run + kRun, sweeps), group) - group;
      for (T* strip = data_; strip < data_ + count_ * step_; strip += step_) {
        for (int64_t position = 0, end = sweeps_.PositionsOf(run); position < end; ++position) {
          for (int64_t sweep = last; sweep >= run; sweep -= group) {
            const int64_t row = sweep + 1 + position * band;
            if (row > sweeps) continue;
            loops_.reflect_strip(band, sweeps_.Record<T>(sweep, position),
                                 strip + row * loops_.width);
          }
        }
      }
    }
  }

 private:
  template <typename Visit>
  void ForEachElement(const Visit& visit) {
    constexpr int64_t kRows = 64;
    const int64_t width = loops_.width, n = sweeps_.order();
    for (int64_t strip = 0; strip < count_; ++strip) {
      const int64_t left = first_ + strip * width;
      for (int64_t top = 0; top < n; top += kRows) {
        for (int64_t j = left; j < std::min(left + width, end_); ++j) {
          T* const column = data_ + strip * step_ + j - left;
          for (int64_t i = top; i < std::min(top + kRows, n); ++i) visit(i, j, column[i * width]);
        }
      }
    }
  }

  const cpu::BandLoops<T>& loops_ = cpu::BandLoops<T>::Get();
  const Sweeps& sweeps_;
  const int64_t first_, end_, count_, step_;
  cpu::Arena arena_;
  T* const data_;
};

// Each core takes whole vectors through all the sweeps, so none waits for another.
template <typename T>
absl::Status Transfer(const Sweeps& sweeps, const MergedVectors& vectors, bool reflects,
                      bool conjugates, const Strided<T>& target, Team& team) {
  // Each slab reads all the reflectors from memory, and a lease or a cancellation waits for it.
  constexpr int64_t kMaxStrips = 4, kSlabsEach = 4;
  const int64_t strip = cpu::BandLoops<T>::Get().width, n = target.rows;
  const int64_t width =
      strip * std::clamp<int64_t>(target.cols / (strip * kSlabsEach * team.size()), 1, kMaxStrips);
  return cpu::Share(&team, CeilDiv(target.cols, width), 2 * n * n * target.cols, [&](int64_t slab) {
    Strips<T> strips(sweeps, slab * width, std::min((slab + 1) * width, target.cols));
    strips.Load(vectors);
    if (reflects) strips.Reflect();
    strips.Store(target, conjugates);
  });
}

// The reflectors of `band` sweeps from `run` on, as a QR factorisation's panel for each position.
template <typename T>
void Spell(const Sweeps& sweeps, int64_t run, const Strided<T>& v, const Strided<T>& tau) {
  const int64_t band = sweeps.band();
  for (int64_t column = 0; column < v.cols; ++column) {
    const int64_t sweep = run + column % band, position = column / band;
    const bool exists = sweep + 1 < sweeps.order() && position < sweeps.PositionsOf(sweep);
    std::fill_n(&v(0, column), v.rows, 0);
    if (exists) std::copy_n(sweeps.Reflector<T>(sweep, position), band, &v(column % band, column));
    tau(column) = exists ? sweeps.Tau<T>(sweep, position) : 0;
  }
}

// For an accelerator, which wants products. They do twice the arithmetic, since half of each panel
// is zeros.
TaskStream ReflectInPanels(const Sweeps* sweeps, bool conjugates, Tile target, Workspace* room) {
  const int64_t n = sweeps->order(), band = sweeps->band(), most = band * sweeps->PositionsOf(0);
  const Tile panels = room->New("sweeps' panels", target.type(), 2 * band, 2 * most);
  const Tile taus = room->New("sweeps' tau", target.type(), most, 2);
  const Tile couplings = room->New("sweeps' couplings", target.type(), band, most);
  const Grid columns(target, n, SlabColumns(target, room->machine()));
  for (int64_t run = RoundUp(n - 1, band) - band; run >= 0 && room->ok(); run -= band) {
    // The host fills one half while the devices use the other.
    const int64_t half = run / band % 2, count = band * sweeps->PositionsOf(run);
    const Tile v = panels.Cols(half * most, count), tau = taus.Block(0, half, count, 1);
    const Workspace::Work spell = [&](Team&) {
      cpu::WithType(v.type(), [&]<typename T>(T) {
        Spell(*sweeps, run, Strided<T>::Of(OnHostAt(v)), Strided<T>::Of(OnHostAt(tau)));
      });
      return absl::OkStatus();
    };
    const std::vector<Operand> operands = {
        {sweeps->storage(), Access::kRead}, {v, Access::kWrite}, {tau, Access::kWrite}};
    co_yield Group(room->Run(operands, spell));
    for (int64_t first = 0; first < count; first += band) {
      const int64_t row = run + 1 + first, rows = std::min(2 * band - 1, n - row);
      const int64_t width = std::min(band, rows);
      const Tile panel = ConjugatedIf(conjugates, v.Block(0, first, rows, width));
      const Tile scales = ConjugatedIf(conjugates, tau.Rows(first, width));
      const Tile s = couplings.Block(0, first, width, width);
      co_yield Larft(panel, scales, s);
      for (int64_t j = 0; j < columns.cols(); ++j)
        co_yield Larfb(panel, scales, s, columns(0, j).Rows(row, rows));
    }
  }
}

}  // namespace

Sweeps::Sweeps(ElementType type, int64_t order, int64_t band, Workspace& room)
    : order_(order),
      band_(band),
      group_(cpu::WithType(type, []<typename T>(T) { return cpu::BandLoops<T>::Get().group; })),
      starts_{0} {
  for (int64_t sweep = 0; sweep + 1 < order; sweep += group_) {
    starts_.push_back(starts_.back() + PositionsOf(sweep));
  }
  storage_ = room.New("sweeps", type, (starts_.back() + 1) * group_ * (band + group_), 1);
}

TaskStream ApplySweeps(const Sweeps* sweeps, const MergedVectors* vectors, bool conjugates,
                       Tile target, Workspace* room) {
  // Fewer vectors would leave an accelerator waiting for its launches.
  constexpr int64_t kFewVectors = 128;
  const Machine& machine = room->machine();
  const bool on_host = IsOnCores(machine) || (machine.cores > 0 && target.cols() < kFewVectors);
  const Workspace::Work transfer = [&](Team& team) {
    return cpu::WithType(target.type(), [&]<typename T>(T) {
      return Transfer(*sweeps, *vectors, on_host, conjugates, Strided<T>::Of(OnHostAt(target)),
                      team);
    });
  };
  const std::vector<Operand> operands = {
      {sweeps->storage(), Access::kRead}, {vectors->all, Access::kRead}, {target, Access::kWrite}};
  co_yield Group(room->Run(operands, transfer));
  if (!on_host && sweeps->order() > 1)
    co_yield Group(ReflectInPanels(sweeps, conjugates, target, room));
}

}  // namespace hetd::dense
