#include "kernels/sparse/complex.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "kernels/prepared/handle.h"
#include "kernels/prepared/parallel.h"

namespace hetd::sparse {
namespace {

using Complex = std::complex<double>;
using prepared::ElementsOf;
using scheduler::ElementType;
using scheduler::Team;

template <typename To, typename Array>
absl::StatusOr<LargeVector<To>> PrivateCopy(Team& team, const Array& array) {
  LargeVector<To> copy(std::visit([](auto span) { return span.size(); }, array));
  HETD_RETURN_IF_ERROR(
      std::visit([&](auto span) { return prepared::Copy(team, span, copy.data()); }, array));
  return copy;
}

// It works on a copy, since the client can change its arrays at any moment.
struct ComplexRows {
  int64_t rows() const { return std::ssize(starts) - 1; }

  absl::Status Check(ElementType type) const {
    constexpr int64_t kMaxOrder = std::numeric_limits<int32_t>::max() / 2;
    const int64_t entries = std::ssize(values);
    if (std::ssize(columns) != entries) return RefuseEntryCount(std::ssize(columns), entries);
    if (std::min(rows(), cols) < 1 || std::max(rows(), cols) > kMaxOrder) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "a complex sparse matrix has from 1 to 2^30 - 1 rows and columns; this is %d x %d",
          rows(), cols));
    }
    for (int64_t row = 0; row <= rows(); ++row) {
      const int64_t min = row == rows() ? entries
                          : row == 0    ? 0
                                        : starts[row - 1],
                    max = row == 0 ? 0 : entries;
      if (starts[row] < min || starts[row] > max) return RefuseStart(row, starts[row], min, max);
    }
    // Half the range leaves room to turn a number.
    const double most = (type == ElementType::kF32 ? std::numeric_limits<float>::max()
                                                   : std::numeric_limits<double>::max()) /
                        2;
    for (int64_t row = 0; row < rows(); ++row) {
      for (int64_t at = starts[row]; at < starts[row + 1]; ++at) {
        if (columns[at] < 0 || columns[at] >= cols) return RefuseColumn(at, row, columns[at], cols);
        for (const double part : {values[at].real(), values[at].imag()}) {
          if (!(std::abs(part) <= most)) return RefuseValue(at, row, part);
        }
      }
    }
    return absl::OkStatus();
  }

  // The diagonal keeps the sign of its real part, so a Hermitian matrix stays as it is.
  Complex PhaseOf(int64_t row) const {
    Complex diagonal = 0;
    for (int64_t at = starts[row]; at < starts[row + 1]; ++at)
      diagonal += columns[at] == row ? values[at] : 0;
    if (diagonal.imag() == 0 || rows() != cols) return 1;
    return std::conj(diagonal) / std::copysign(std::abs(diagonal), diagonal.real());
  }

  int64_t cols;
  LargeVector<int64_t> starts, columns;
  LargeVector<Complex> values;
};

template <typename T>
absl::Status Turn(Team& team, absl::Span<const Complex> phases, bool is_back,
                  const scheduler::Tile& from, const scheduler::Tile& to) {
  const absl::Span<const std::complex<T>> in = ElementsOf<const std::complex<T>>(from);
  const absl::Span<std::complex<T>> out = ElementsOf<std::complex<T>>(to);
  if (phases.empty()) return prepared::Copy(team, in, out.data());
  return prepared::ForEach(team, std::ssize(in), prepared::kChunkElements / 4, [&](int64_t i) {
    out[i] =
        static_cast<std::complex<T>>((is_back ? std::conj(phases[i]) : phases[i]) * Complex(in[i]));
  });
}

absl::StatusOr<std::shared_ptr<Matrix>> PackTurn(int64_t order, ElementType type, Team& team) {
  std::vector<int32_t> starts(order + 1), columns(order);
  std::vector<float> values(order);
  for (int32_t row = 0; row < order; ++row) {
    starts[row + 1] = row + 1;
    columns[row] = row ^ 1;
    values[row] = row % 2 == 0 ? -1 : 1;
  }
  return Matrix::Pack({order, absl::MakeConstSpan(starts), absl::MakeConstSpan(columns),
                       absl::MakeConstSpan(values)},
                      type, team);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Matrix>> PackComplex(const ComplexCsr& csr, ElementType type,
                                                    Team& team) {
  ComplexRows given = {csr.cols};
  HETD_ASSIGN_OR_RETURN(given.starts, PrivateCopy<int64_t>(team, csr.starts));
  HETD_ASSIGN_OR_RETURN(given.columns, PrivateCopy<int64_t>(team, csr.columns));
  HETD_ASSIGN_OR_RETURN(given.values, PrivateCopy<Complex>(team, csr.values));
  HETD_RETURN_IF_ERROR(given.Check(type));

  std::vector<Complex> phases(given.rows());
  LargeVector<int64_t> starts(2 * given.rows() + 1);
  LargeVector<int32_t> columns(4 * given.values.size());
  LargeVector<double> values(columns.size());
  starts.back() = std::ssize(values);
  HETD_RETURN_IF_ERROR(
      prepared::ForEach(team, given.rows(), prepared::kChunkElements / 32, [&](int64_t row) {
        const int64_t first = given.starts[row], end = given.starts[row + 1];
        phases[row] = given.PhaseOf(row);
        int64_t upper = starts[2 * row] = 4 * first,
                lower = starts[2 * row + 1] = 2 * (first + end);
        for (int64_t at = first; at < end; ++at, upper += 2, lower += 2) {
          const Complex value = phases[row] * given.values[at];
          const auto column = static_cast<int32_t>(2 * given.columns[at]);
          columns[upper] = columns[lower] = column;
          columns[upper + 1] = columns[lower + 1] = column + 1;
          values[upper] = values[lower + 1] = value.real();
          values[lower] = value.imag();
          values[upper + 1] = -value.imag();
        }
      }));
  given = {};
  const Csr real = {2 * csr.cols, absl::MakeConstSpan(starts), absl::MakeConstSpan(columns),
                    absl::MakeConstSpan(values)};
  HETD_ASSIGN_OR_RETURN(auto turn, PackTurn(2 * std::ssize(phases), type, team));
  return Matrix::Pack(real, type, team, {std::move(phases), std::move(turn)});
}

NearNullSpace RealNearNullSpace(const NearNullSpace& modes) {
  NearNullSpace real = {2 * std::max(modes.block_size, 1),
                        std::vector<double>(4 * modes.vectors.size())};
  for (size_t i = 0; i < modes.vectors.size(); ++i)
    real.vectors[2 * i] = real.vectors[2 * (modes.vectors.size() + i) + 1] = modes.vectors[i];
  return real;
}

RealForm::RealForm(const Matrix& a, Side side, scheduler::Tile complex, prepared::HostSteps& steps)
    : phases_(side == Side::kProduct ? absl::MakeConstSpan(a.complex_form().phases)
                                     : absl::Span<const Complex>()),
      complex_(complex) {
  const auto real =
      prepared::Allocate(steps.machine().lease, "parts", a.type(), 2 * complex.rows());
  steps.Update(real.status());
  real_ = real.ok() ? *real : scheduler::Buffer::Scratch("parts", a.type(), 1, 1);
}

scheduler::TaskStream RealForm::Load(prepared::HostSteps& steps) const {
  return steps.Run({{complex_}, {tile(), scheduler::Access::kWrite}},
                   [this](Team& team) { return Copy(team, /*is_load=*/true); });
}

scheduler::TaskStream RealForm::Store(prepared::HostSteps& steps) const {
  return steps.Finish({{tile()}, {complex_, scheduler::Access::kWrite}},
                      [this](Team& team) { return Copy(team, /*is_load=*/false); });
}

absl::Status RealForm::Copy(Team& team, bool is_load) const {
  const auto turn = real_->type() == ElementType::kF32 ? Turn<float> : Turn<double>;
  return turn(team, phases_, !is_load, is_load ? complex_ : tile(), is_load ? tile() : complex_);
}

}  // namespace hetd::sparse
