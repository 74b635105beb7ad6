#include "kernels/dense/variants.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/status_macros.h"
#include "kernels/backends/cpu/cpu_device.h"
#include "kernels/dense/cpu/columns.h"
#include "kernels/dense/cpu/factor.h"

namespace hetd::dense {
namespace {

using cpu::BlasOf;
using cpu::Matrix;
using scheduler::Launch;

// Calls visit(x, y) on matching columns of two matrices of one shape; or on matching rows, if those
// are longer runs of y's memory.
template <typename T, typename Visit>
void ForEachLine(Matrix<T> x, Matrix<T> y, Visit visit) {
  if (y.cols > 1 && (y.transposed || y.rows == 1)) {
    x = x.Transposed();
    y = y.Transposed();
  }
  for (int64_t j = 0; j < y.cols; ++j) visit(x.Cols(j, 1), y.Cols(j, 1));
}

// Calls visit(const T& x, T& y) on matching elements.
template <typename T, typename Visit>
void ForEachElement(Matrix<T> x, Matrix<T> y, Visit visit) {
  ForEachLine(x, y, [&](Matrix<T> from, Matrix<T> to) {
    for (int64_t i = 0; i < to.rows; ++i) visit(from(i, 0), to(i, 0));
  });
}

template <typename T>
void CopyMatrix(Matrix<T> x, Matrix<T> y) {
  // In bands, so that a transposing copy uses each cache line whole.
  constexpr int64_t kBand = 64;
  const int64_t band = x.transposed == y.transposed ? y.rows : kBand;
  for (int64_t row = 0; row < y.rows; row += band) {
    const int64_t count = std::min(band, y.rows - row);
    ForEachElement(x.Rows(row, count), y.Rows(row, count), [](T from, T& to) { to = from; });
  }
}

// A checked copy, since the client could rewrite the vector between a check and its use.
absl::StatusOr<std::vector<int32_t>> ReadExchanges(const scheduler::PlacedTile& tile,
                                                   int64_t first_row, int64_t rows) {
  const auto pivots = Matrix<int32_t>::Of(tile);
  std::vector<int32_t> exchanges(pivots.rows);
  for (int64_t j = 0; j < pivots.rows; ++j) {
    const int64_t row = int64_t{pivots(j, 0)} - 1 - first_row;
    if (row < 0 || row >= rows) return BadPivotIndex();
    exchanges[j] = static_cast<int32_t>(row);
  }
  return exchanges;
}

// The kernels for one element type. variants.h has their contracts.
template <typename T>
class Kernels {
 public:
  explicit Kernels(const Launch& launch) : launch_(launch), factor_(BlasOf(launch)) {}

  absl::Status Fill() const {
    ForEachElement(tile(0), tile(0), [value = real(0)](T, T& x) { x = value; });
    return absl::OkStatus();
  }

  absl::Status Copy() const {
    CopyMatrix(tile(0), tile(1));
    return absl::OkStatus();
  }

  absl::Status Axpy() const {
    ForEachLine(tile(0), tile(1), [&](auto x, auto y) { BlasOf(launch_).Axpy(real(0), x, y); });
    return absl::OkStatus();
  }

  absl::Status Dot() const {
    double sum = 0;
    ForEachLine(tile(0), tile(1), [&](auto x, auto y) { sum += BlasOf(launch_).Dot(x, y); });
    *tile(2).data = static_cast<T>(sum);
    return absl::OkStatus();
  }

  absl::Status Sum() const {
    double sum = 0;
    ForEachElement(tile(0), tile(0), [&](T x, T&) { sum += x; });
    *tile(1).data = static_cast<T>(sum);
    return absl::OkStatus();
  }

  absl::Status Norm1() const {
    const Matrix<T> a = tile(0);
    std::vector<T> sums(a.cols);
    if (a.transposed) {
      for (int64_t i = 0; i < a.rows; ++i) {
        for (int64_t j = 0; j < a.cols; ++j) sums[j] += std::abs(a(i, j));
      }
    } else {
      for (int64_t j = 0; j < a.cols; ++j) sums[j] = SumOfMagnitudes(&a(0, j), a.rows);
    }
    T norm = 0;
    for (const T sum : sums) {
      if (sum > norm || std::isnan(sum)) norm = sum;
    }
    *tile(1).data = norm;
    return absl::OkStatus();
  }

  absl::Status Gemm() const {
    BlasOf(launch_).Gemm(real(0), tile(0), tile(1), real(1), tile(2));
    return absl::OkStatus();
  }

  absl::Status Trsm() const {
    factor_.Solve(integer(0) != 0, integer(1) != 0, tile(0), tile(1));
    return absl::OkStatus();
  }

  absl::Status Getrf() const { return Outcome(factor_.Unpivoted(tile(0))); }

  absl::Status GetrfPanel() const {
    const Matrix<T> a = tile(0);
    std::vector<int32_t> exchanges(a.cols);
    if (a.transposed) {
      // Pivoting walks down columns, so a panel stored by rows is factored in a copy.
      std::vector<T> storage(a.rows * a.cols);
      const Matrix<T> copy{storage.data(), a.rows, a.cols, a.rows, false};
      CopyMatrix(a, copy);
      HETD_RETURN_IF_ERROR(Outcome(factor_.Pivoted(copy, absl::MakeSpan(exchanges))));
      CopyMatrix(copy, a);
    } else {
      HETD_RETURN_IF_ERROR(Outcome(factor_.Pivoted(a, absl::MakeSpan(exchanges))));
    }
    const auto pivots = Matrix<int32_t>::Of(launch_.tiles[1]);
    for (int64_t j = 0; j < a.cols; ++j) {
      pivots(j, 0) = static_cast<int32_t>(integer(0) + exchanges[j] + 1);
    }
    return absl::OkStatus();
  }

  absl::Status Laswp() const {
    HETD_ASSIGN_OR_RETURN(const auto exchanges,
                          ReadExchanges(launch_.tiles[0], integer(0), tile(1).rows));
    CpuFactor<T>::Exchange(exchanges, integer(1) != 0, tile(1));
    return absl::OkStatus();
  }

  absl::Status LuUpdate() const {
    HETD_ASSIGN_OR_RETURN(const auto exchanges,
                          ReadExchanges(launch_.tiles[1], integer(0), tile(2).rows));
    factor_.Update(tile(0), exchanges, tile(2));
    return absl::OkStatus();
  }

  absl::Status Sign() const {
    ForEachElement(tile(0), tile(0), [scale = real(0)](T, T& x) { x = x < 0 ? -scale : scale; });
    return absl::OkStatus();
  }

  absl::Status Argmax() const {
    const Matrix<T> x = tile(0);
    int32_t best = 0;
    for (int32_t i = 1; i < x.rows; ++i) {
      if (std::abs(x(i, 0)) > std::abs(x(best, 0))) best = i;
    }
    *Matrix<int32_t>::Of(launch_.tiles[1]).data = best;
    return absl::OkStatus();
  }

  absl::Status Alternate() const {
    const Matrix<T> x = tile(0);
    const auto last = static_cast<T>(std::max<int64_t>(x.rows - 1, 1));
    for (int64_t i = 0; i < x.rows; ++i) {
      x(i, 0) = (i % 2 == 0 ? real(0) : -real(0)) * (1 + static_cast<T>(i) / last);
    }
    return absl::OkStatus();
  }

 private:
  Matrix<T> tile(int index) const { return Matrix<T>::Of(launch_.tiles[index]); }
  T real(int index) const { return static_cast<T>(launch_.scalars[index].real()); }
  int64_t integer(int index) const { return launch_.scalars[index].integer(); }

  absl::Status Outcome(const std::optional<Breakdown>& breakdown) const {
    if (!breakdown) return absl::OkStatus();
    return BadPivot(launch_.tiles[0], breakdown->col, breakdown->is_zero);
  }

  const Launch& launch_;
  CpuFactor<T> factor_;
};

// A call's real tiles all have one type.
template <auto kInF32, auto kInF64>
absl::Status ByType(const Launch& launch) {
  const bool is_f32 = std::ranges::count(launch.tiles, scheduler::ElementType::kF32,
                                         &scheduler::PlacedTile::type) > 0;
  return is_f32 ? (Kernels<float>(launch).*kInF32)() : (Kernels<double>(launch).*kInF64)();
}

}  // namespace

#define HETD_VARIANT(name) ByType<&Kernels<float>::name, &Kernels<double>::name>

const Variants& CpuVariants() {
  static constexpr Variants kVariants{
      .fill = HETD_VARIANT(Fill),
      .copy = HETD_VARIANT(Copy),
      .axpy = HETD_VARIANT(Axpy),
      .dot = HETD_VARIANT(Dot),
      .sum = HETD_VARIANT(Sum),
      .norm1 = HETD_VARIANT(Norm1),
      .gemm = HETD_VARIANT(Gemm),
      .trsm = HETD_VARIANT(Trsm),
      .getrf = HETD_VARIANT(Getrf),
      .getrf_panel = HETD_VARIANT(GetrfPanel),
      .laswp = HETD_VARIANT(Laswp),
      .lu_update = HETD_VARIANT(LuUpdate),
      .sign = HETD_VARIANT(Sign),
      .argmax = HETD_VARIANT(Argmax),
      .alternate = HETD_VARIANT(Alternate),
  };
  return kVariants;
}

}  // namespace hetd::dense
