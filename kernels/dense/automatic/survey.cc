#include "kernels/dense/automatic/survey.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "base/status_macros.h"
#include "kernels/dense/cpu/pass_loops.h"
#include "kernels/dense/cpu/share.h"
#include "kernels/dense/hermitian.h"

namespace hetd::dense {
namespace {

using cpu::Strided;

// Each stripe of columns has its own sums of the rows.
constexpr int64_t kMaxStripes = 64, kMinStripe = 256;

template <typename T>
float* ColumnOf(const Block& single, int64_t col) {
  return reinterpret_cast<float*>(single.host) +
         cpu::kParts<T> * (single.offset + col * single.col_stride);
}

template <typename T>
absl::Status SumLines(const Strided<T>& a, const Block* single, Survey& survey,
                      scheduler::Team& team) {
  using Real = cpu::RealOf<T>;
  constexpr double kDominance = 3;
  const int64_t n = a.rows, width = std::max(kMinStripe, CeilDiv(n, kMaxStripes));
  const int64_t stripes = CeilDiv(n, width);
  std::vector<Real> across(stripes * n);
  std::atomic<bool> is_dominant = true, is_positive = true;
  survey.col_sums.resize(n);
  HETD_RETURN_IF_ERROR(cpu::Share(&team, stripes, cpu::kMoveWork * n * n, [&](int64_t stripe) {
    for (int64_t j = stripe * width; j < std::min((stripe + 1) * width, n); ++j) {
      const auto sums = cpu::PassLoops<T>::Get().survey(
          &a(0, j), n, &across[stripe * n], single != nullptr ? ColumnOf<T>(*single, j) : nullptr);
      survey.col_sums[j] = static_cast<Real>(sums.moduli);
      const double diagonal = std::norm(a(j, j));
      if (is_dominant && !(kDominance * kDominance * (sums.squares - diagonal) < diagonal))
        is_dominant = false;
      if (is_positive && !(std::real(a(j, j)) > 0)) is_positive = false;
    }
  }));
  for (int64_t i = n; i < stripes * n; ++i) across[i % n] += across[i];
  survey.row_sums.assign(across.begin(), across.begin() + n);
  survey.is_dominant = is_dominant;
  survey.may_be_definite = is_positive;
  return absl::OkStatus();
}

// NaN if there is one.
double LargestSum(const std::vector<double>& sums) {
  double largest = 0;
  for (const double sum : sums) largest = std::isnan(largest) || sum <= largest ? largest : sum;
  return largest;
}

// Scaling such a matrix would hardly change its pivots, and f32 has room for its growth.
bool AreEven(const std::vector<double>& sums) {
  const auto [least, most] = std::ranges::minmax(sums);
  return least >= 0x1p-20 && most <= 0x1p40 && most <= 16 * least;
}

// The power of two that brings a size to about 1, or 0.
double ScaleFor(double size) {
  return std::isnormal(size) ? std::ldexp(1.0, -std::ilogb(size)) : 0;
}

// The rows by their sums, and then the columns by what that leaves of theirs.
template <typename T>
absl::Status Rescale(const Strided<T>& a, bool symmetrically, const std::vector<double>& row_sums,
                     Scales& scales, const Block& single, scheduler::Team& team) {
  // Smaller elements are far below the rounding errors, and their products would be subnormal.
  constexpr double kNegligible = 0x1p-60;
  constexpr int64_t kParts = cpu::kParts<T>;
  const int64_t n = a.rows;
  for (int64_t i = 0; i < n; ++i) {
    scales.rows[i] = ScaleFor(symmetrically ? std::sqrt(std::real(a(i, i))) : row_sums[i]);
  }
  const double* const rows = scales.rows.data();
  return cpu::Share(&team, n, cpu::kMoveWork * n * n, [&](int64_t j) {
    const auto* const from = reinterpret_cast<const cpu::RealOf<T>*>(&a(0, j));
    double sum = 0;
    for (int64_t i = 0; i < kParts * n && !symmetrically; ++i)
      sum += std::abs(from[i]) * rows[i / kParts];
    const double scale = scales.cols[j] = symmetrically ? rows[j] : ScaleFor(sum);
    float* const to = ColumnOf<T>(single, j);
    for (int64_t i = 0; i < kParts * n; ++i) {
      const double x = from[i] * rows[i / kParts] * scale;
      to[i] = static_cast<float>(std::abs(x) < kNegligible ? 0 : x);
    }
  });
}

}  // namespace

absl::StatusOr<Survey> Survey::Of(const Block& a, bool is_transposed, const Block* single,
                                  scheduler::Team& team) {
  Survey survey;
  HETD_RETURN_IF_ERROR(cpu::WithType(
      a.type, [&]<typename T>(T) { return SumLines(Strided<T>::Of(a), single, survey, team); }));
  survey.norm_1 = LargestSum(is_transposed ? survey.row_sums : survey.col_sums);
  survey.norm_infinity = LargestSum(is_transposed ? survey.col_sums : survey.row_sums);
  if (!std::isfinite(survey.norm_1)) {
    return absl::InvalidArgumentError(
        "a holds NaN or infinity, or entries so large that its norm overflows");
  }
  if (survey.may_be_definite) {
    HETD_ASSIGN_OR_RETURN(survey.may_be_definite, IsHermitian(a, &team));
  }
  return survey;
}

absl::StatusOr<std::optional<Scales>> Survey::Equilibrate(const Block& a, bool symmetrically,
                                                          bool holds_a, const Block& single,
                                                          scheduler::Team& team) const {
  if (holds_a && AreEven(row_sums) && AreEven(col_sums)) return Scales();
  Scales scales{std::vector<double>(a.rows), std::vector<double>(a.cols)};
  HETD_RETURN_IF_ERROR(cpu::WithType(a.type, [&]<typename T>(T) {
    return Rescale(Strided<T>::Of(a), symmetrically, row_sums, scales, single, team);
  }));
  if (std::ranges::min(scales.rows) == 0 || std::ranges::min(scales.cols) == 0) return std::nullopt;
  return scales;
}

}  // namespace hetd::dense
