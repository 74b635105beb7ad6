#include "kernels/sparse/survey.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/disjoint_sets.h"
#include "base/rounding.h"
#include "base/status_macros.h"
#include "kernels/prepared/parallel.h"
#include "kernels/sparse/storage/irregular.h"

namespace hetd::sparse {
namespace {

// A magnitude's leading bits: its logarithm, in 16 steps to each factor of two.
using Level = int16_t;
constexpr int kDoubling = 16;
constexpr Level kAnchored = std::numeric_limits<Level>::max();
Level LevelOf(double value) {
  return static_cast<Level>(std::bit_cast<uint64_t>(std::abs(value)) >> 48);
}

// The solver treats all contrasts below 100 alike.
constexpr int kNegligibleContrast = 6 * kDoubling + kDoubling / 2;
constexpr int kMaxSweeps = 32;
constexpr double kSixDigits = 5e-6;  // What printf's %g rounds away.
// The first sweep takes bands of this many rows, each on its own, so that cores can share them.
constexpr int64_t kBandRows = 1 << 15;

// Of rows' sums with the diagonal's sign and with the other, relative to the rows' scales.
struct SignedTotals {
  void Add(double sum) { (sum > 0 ? excess : deficit) += std::abs(sum); }
  void Add(const SignedTotals& other) {
    excess += other.excess;
    deficit += other.deficit;
  }
  bool IsMixed() const { return deficit > excess / 8 && excess > deficit / 8; }

  double excess = 0, deficit = 0;
};

// What the first sweep finds of some rows.
struct RowSums {
  void Add(const RowSums& other) {
    all.Add(other.all);
    slight.Add(other.slight);
    largest_slight = std::max(largest_slight, other.largest_slight);
    has_weak_diagonal = has_weak_diagonal || other.has_weak_diagonal;
    least_diagonal = std::min(least_diagonal, other.least_diagonal);
    greatest_diagonal = std::max(greatest_diagonal, other.greatest_diagonal);
  }
  // Sums of both signs mean that the unknowns have different scales, and then a dominant diagonal
  // ties nothing down. Scaling to an even diagonal leaves only small deficits beside a contrast.
  bool HasScaledUnknowns() const {
    return all.deficit > all.excess / (greatest_diagonal - least_diagonal <= 1 ? 1000 : 4);
  }

  // Of the rows that do not sum to zero, and of those among them that do to six digits.
  SignedTotals all, slight;
  double largest_slight = 0;
  bool has_weak_diagonal = false;
  Level least_diagonal = kAnchored, greatest_diagonal = 0;
};

template <typename T>
class Surveyor {
 public:
  Surveyor(const SlicedRows<T>& a, scheduler::Team& team)
      : a_(a), team_(team), scales_(a.rows), holds_(a.rows), is_balanced_(a.rows) {}

  absl::StatusOr<Survey> Run() && {
    survey_.noise = (sizeof(T) == 4 ? 2 : 16) * std::numeric_limits<T>::epsilon();
    HETD_ASSIGN_OR_RETURN(RowSums found, Ground());
    // A file with few digits leaves slight sums of both signs, as a reaction seldom does.
    if (found.slight.IsMixed() && found.largest_slight <= RoundingOfEntries()) {
      survey_.noise = 2 * found.largest_slight;
      HETD_ASSIGN_OR_RETURN(found, Ground());
    }
    // Ground has swept forwards, but only within each band.
    Spread(/*is_forwards=*/a_.rows > kBandRows);
    if (std::ranges::min(holds_) == 0) FindFloatingParts();
    if (survey_.is_singular()) Spread(/*is_forwards=*/false);
    // It is no network if a row's other entries dwarf its diagonal.
    if (std::ranges::min(holds_) > 0 && !found.has_weak_diagonal && !found.HasScaledUnknowns()) {
      survey_.contrast = std::exp2(static_cast<double>(WorstGap()) / kDoubling);
    }
    return std::move(survey_);
  }

 private:
  // Finds what ties each row to the ground. It is the first sweep too.
  absl::StatusOr<RowSums> Ground() {
    std::vector<RowSums> bands(CeilDiv(a_.rows, kBandRows));
    const auto ground_bands = [&](int64_t first, int64_t end) {
      for (int64_t band = first; band < end; ++band)
        bands[band] = GroundBand(band * kBandRows, std::min((band + 1) * kBandRows, a_.rows));
    };
    HETD_RETURN_IF_ERROR(team_.Share(std::ssize(bands), ground_bands));
    RowSums all;
    for (const RowSums& band : bands) all.Add(band);
    return all;
  }

  RowSums GroundBand(int64_t first, int64_t end) {
    RowSums found;
    for (int64_t row = first; row < end; ++row) {
      double diagonal = 0, others = 0, sum = 0;
      Level hold = 0;
      a_.ForEachIn(row, [&](int64_t column, double value) {
        sum += value;
        if (column == row) {
          diagonal += value;
          return;
        }
        others += std::abs(value);
        if (column >= first && column < row)
          hold = std::max(hold, std::min(LevelOf(value), holds_[column]));
      });
      const double scale = std::max(std::abs(diagonal), others);
      const double noise = survey_.noise * (std::abs(diagonal) + others),
                   margin = std::abs(diagonal) - others;
      scales_[row] = LevelOf(scale);
      found.has_weak_diagonal = found.has_weak_diagonal || others > 8 * std::abs(diagonal);
      found.least_diagonal = std::min(found.least_diagonal, LevelOf(diagonal));
      found.greatest_diagonal = std::max(found.greatest_diagonal, LevelOf(diagonal));
      holds_[row] = margin > others  ? kAnchored
                    : margin > noise ? std::max(hold, LevelOf(margin))
                                     : hold;
      is_balanced_[row] = std::abs(sum) <= noise;
      if (is_balanced_[row]) continue;
      const double relative = (diagonal > 0 ? sum : -sum) / (std::abs(diagonal) + others);
      found.all.Add(relative);
      if (std::abs(relative) > kSixDigits) continue;
      found.slight.Add(relative);
      found.largest_slight = std::max(found.largest_slight, std::abs(relative));
    }
    return found;
  }

  // Relative to an entry, by the decimal or binary digits that a sample of them has.
  double RoundingOfEntries() const {
    constexpr int64_t kSampledRows = 1000;
    int64_t digits = 0;
    bool are_single = true;
    for (int64_t row = 0; row < a_.rows; row += a_.rows / kSampledRows + 1) {
      a_.ForEachIn(row, [&](int64_t, double value) {
        char text[32];
        char* const end = std::to_chars(text, std::end(text), static_cast<T>(value),
                                        std::chars_format::scientific)
                              .ptr;
        digits = std::max<int64_t>(
            digits, std::count_if(text, std::find(text, end, 'e'), absl::ascii_isdigit));
        are_single = are_single && static_cast<float>(value) == value;
      });
    }
    return std::max(5 * std::pow(10.0, -digits), are_single ? 0x1p-22 : 0);
  }

  int WorstGap() const {
    int worst = 0;
    for (int64_t row = 0; row < a_.rows; ++row) worst = std::max(worst, scales_[row] - holds_[row]);
    return worst;
  }

  // Sweeps to and fro. Stopping early can only overstate the contrast.
  void Spread(bool is_forwards) {
    bool has_changed = true;
    for (int sweep = 0; sweep < kMaxSweeps && has_changed && WorstGap() > kNegligibleContrast;
         ++sweep) {
      has_changed = false;
      for (int64_t i = 0; i < a_.rows; ++i) {
        const int64_t row = is_forwards ? i : a_.rows - 1 - i;
        Level hold = holds_[row];
        if (scales_[row] - hold <= 3 * kDoubling) continue;
        a_.ForEachIn(row, [&](int64_t column, double value) {
          hold = std::max(hold, std::min(LevelOf(value), holds_[column]));
        });
        has_changed = has_changed || hold != holds_[row];
        holds_[row] = hold;
      }
      is_forwards = !is_forwards;
    }
  }

  // Each is then tied down at its strongest row.
  void FindFloatingParts() {
    DisjointSets parts(a_.rows);
    std::vector<bool> is_held(a_.rows);
    for (int32_t row = 0; row < a_.rows; ++row) {
      is_held[row] = holds_[row] > 0 || !is_balanced_[row];
      if (is_held[row]) continue;
      a_.ForEachIn(row, [&](int64_t column, double) {
        const int32_t own = parts.Find(row), other = parts.Find(static_cast<int32_t>(column));
        scales_[own] > scales_[other] ? parts.Join(other, own) : parts.Join(own, other);
      });
    }
    for (int32_t row = 0; row < a_.rows; ++row) {
      if (is_held[row]) is_held[parts.Find(row)] = true;
    }
    std::vector<double> sums, sizes;  // Of the columns.
    for (int32_t row = 0; row < a_.rows; ++row) {
      const int32_t root = parts.Find(row);
      if (is_held[root]) continue;
      survey_.floating_part.resize(a_.rows, -1);
      sums.resize(a_.rows);
      sizes.resize(a_.rows);
      survey_.floating_part[row] = root;
      holds_[root] = kAnchored;
      a_.ForEachIn(row, [&](int64_t column, double value) {
        sums[column] += value;
        sizes[column] += std::abs(value);
      });
    }
    survey_.conserves = std::ranges::equal(sums, sizes, [&](double sum, double size) {
      return std::abs(sum) <= 4 * survey_.noise * size;
    });
  }

  const SlicedRows<T>& a_;
  scheduler::Team& team_;
  std::vector<Level> scales_, holds_;
  std::vector<uint8_t> is_balanced_;  // Whether a row sums to zero.
  Survey survey_;
};

}  // namespace

template <typename T>
absl::StatusOr<Survey> TakeSurvey(const SlicedRows<T>& a, scheduler::Team& team) {
  return Surveyor<T>(a, team).Run();
}

// Compares uᵀ A v with vᵀ A u, for irregular u and v. Their difference is of the size of the
// Frobenius norm of A − Aᵀ. Scaling by the rows' sizes makes every row count alike.
template <typename T>
absl::StatusOr<bool> IsSymmetric(const SlicedRows<T>& a, scheduler::Team& team) {
  constexpr int64_t kGrain = prepared::kChunkElements / 16;
  struct Probe {
    double u, v, scale;
  };
  LargeVector<Probe> probes(a.rows);
  HETD_RETURN_IF_ERROR(prepared::ForEach(team, a.rows, kGrain, [&](int64_t row) {
    double size = 0;
    a.ForEachIn(row, [&](int64_t, double value) { size += std::abs(value); });
    probes[row] = {Irregular(2 * row), Irregular(2 * row + 1), size > 0 ? 1 / std::sqrt(size) : 1};
  }));
  struct Totals {
    double difference = 0, squares = 0;
  };
  const auto add_up = [&](int64_t first, int64_t end, Totals& totals) {
    for (int64_t row = first; row < end; ++row) {
      a.ForEachIn(row, [&, own = probes[row]](int64_t column, double value) {
        const Probe& other = probes[column];
        const double term = value * own.scale * other.scale * (own.u * other.v - own.v * other.u);
        totals = {totals.difference + term, totals.squares + term * term};
      });
    }
  };
  HETD_ASSIGN_OR_RETURN(const auto parts,
                        prepared::MapChunks<Totals>(team, a.rows, kGrain, add_up));
  Totals all;
  for (const Totals& part : parts)
    all = {all.difference + part.difference, all.squares + part.squares};
  return std::abs(all.difference) <= 1e-6 * std::sqrt(all.squares);
}

template absl::StatusOr<Survey> TakeSurvey(const SlicedRows<float>&, scheduler::Team&);
template absl::StatusOr<Survey> TakeSurvey(const SlicedRows<double>&, scheduler::Team&);
template absl::StatusOr<bool> IsSymmetric(const SlicedRows<float>&, scheduler::Team&);
template absl::StatusOr<bool> IsSymmetric(const SlicedRows<double>&, scheduler::Team&);

}  // namespace hetd::sparse
