#include "kernels/dense/primitives/primitives.h"

#include <algorithm>
#include <utility>

#include "kernels/backends/cpu/cpu_device.h"
#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/columns.h"
#include "kernels/dense/cpu/gang_product.h"
#include "kernels/dense/cpu/leaves.h"
#include "kernels/dense/cpu/share.h"
#include "kernels/dense/cpu/substitution.h"
#include "kernels/dense/cpu/tuning.h"
#include "kernels/dense/cpu/vectors.h"

namespace hetd::dense {
namespace cpu {
namespace {

using Exchanges = absl::Span<const std::pair<int32_t, int32_t>>;

// Each exchange may read what the one before has written, so several columns go together.
template <int kColumns, bool kFetches, typename T>
void ExchangeInColumns(Exchanges exchanges, T* columns, int64_t stride, const T* ahead) {
  for (const auto& exchange : exchanges) {
    T *const one = columns + exchange.first, *const other = columns + exchange.second;
    T near[kColumns], far[kColumns];
    for (int j = 0; j < kColumns; ++j) {
      if (kFetches)
        __builtin_prefetch(ahead + exchange.second + j * stride, /*write=*/1, /*locality=*/2);
      near[j] = one[j * stride];
      far[j] = other[j * stride];
    }
    for (int j = 0; j < kColumns; ++j) {
      one[j * stride] = far[j];
      other[j * stride] = near[j];
    }
  }
}

template <typename T>
void ExchangeRows(Exchanges exchanges, const Strided<T>& a) {
  if (a.row_stride != 1) {
    for (const auto& [one, other] : exchanges)
      std::swap_ranges(&a(one), &a(one) + a.cols, &a(other));
    return;
  }
  // The far rows of a long column are a cache miss each, which no hardware prefetcher foresees.
  constexpr int64_t kShortBytes = 2048, kTogether = 4;
  const bool fetches = a.rows * sizeof(T) > kShortBytes;
  int64_t col = 0;
  for (; col + kTogether <= a.cols; col += kTogether) {
    if (fetches) {
      ExchangeInColumns<kTogether, true>(exchanges, &a(0, col), a.col_stride,
                                         &a(0, std::min(col + kTogether, a.cols - kTogether)));
    } else {
      ExchangeInColumns<kTogether, false, T>(exchanges, &a(0, col), a.col_stride, nullptr);
    }
  }
  for (; col < a.cols; ++col) ExchangeInColumns<1, false, T>(exchanges, &a(0, col), 0, nullptr);
}

class HostPrimitives final : public Primitives {
 public:
  explicit HostPrimitives(const scheduler::Launch& launch) : launch_(launch) {}

  Block NewBlock(ElementType type, int64_t rows, int64_t cols, int64_t /*count*/) override {
    return arena_.TakeBlock(type, rows, cols);
  }
  void Check(const Block& word, WordCheck check) override { Fail(check(Word(word))); }

  void Map(Mapping mapping, Complex alpha, Complex beta, const Block& x, const Block& y) override {
    cpu::Map(blas(), mapping, alpha, beta, x, y);
  }
  void Convert(const Block& x, const Block& y) override { cpu::Convert(x, y); }
  void Sum(const Block& x, const std::optional<Block>& y, const Block& result) override {
    cpu::Sum(blas(), x, y, result);
  }
  void MeasureColumns(Measure measure, const Block& x, const Block& sizes) override {
    cpu::MeasureColumns(measure, x, sizes);
  }
  void Argmax(const Block& x, int64_t first, const Block& index) override {
    Word(index) = static_cast<int32_t>(first + cpu::Argmax(x));
  }

  void Multiply(const Product& product) override {
    if (!status().ok()) return;
    const bool is_gang = launch_.team != nullptr && launch_.team->is_standing_by();
    Fail(is_gang ? MultiplyInGang(product, *launch_.team) : MultiplyByWinner(launch_, product));
  }

  void Exchange(const Pivots& pivots, bool reverse, const Block& a) override {
    // A checked copy, since the client could rewrite the vector between a check and its use.
    Arena arena;
    const auto entries = Strided<int32_t>::Of(pivots.entries);
    auto* const pairs = arena.Take<std::pair<int32_t, int32_t>>(entries.rows);
    int64_t count = 0;
    for (int32_t j = 0; j < entries.rows; ++j) {
      const int64_t row = int64_t{entries(j)} - 1 - pivots.first_row;
      if (row < 0 || row >= a.rows) {
        Fail(BadPivotIndex());
        return;
      }
      if (row != j) pairs[count++] = {j, static_cast<int32_t>(row)};
    }
    if (reverse) std::reverse(pairs, pairs + count);
    // A matrix stored by rows is cut between cache lines, and so that each piece streams.
    const int64_t unit = a.row_stride == 1 ? 16 : 64;
    constexpr int64_t kMissWork = 4 * kMoveWork;
    const auto exchange = [&](int64_t first, int64_t end) {
      const Block part = a.Cols(first * unit, std::min(end * unit, a.cols) - first * unit);
      WithType(a.type,
               [&]<typename T>(T) { ExchangeRows(Exchanges(pairs, count), Strided<T>::Of(part)); });
    };
    Fail(ShareRanges(launch_.team, CeilDiv(a.cols, unit), kMissWork * count * a.cols, exchange));
  }

  void FindBadPivot(const Block& diagonal, PivotRule rule, const Block& info) override {
    Word(info) = FirstBadPivot(diagonal, rule);
  }

  bool TryTriangular(const Triangular& t, const Block& b) override {
    if (!CanSubstitute(t, b)) return false;
    if (status().ok()) Fail(Substitute(t, b, launch_.team));
    return true;
  }
  bool TryLu(const Block& a, const std::optional<Pivots>& pivots) override {
    return TryStrip(a,
                    [&](const Block& strip) { return FactorLuStrip(strip, pivots, launch_.team); });
  }
  bool TryQr(const Block& a, const Block& tau) override {
    return TryStrip(a, [&](const Block& strip) { return FactorQrStrip(strip, tau, launch_.team); });
  }
  bool TryCholesky(const Block& a) override {
    if (a.cols > kStripWidth) return false;
    FactorCholeskyCorner(a);
    return true;
  }

 private:
  static int32_t& Word(const Block& block) { return Strided<int32_t>::Of(block)(0); }

  const Blas& blas() const { return hetd::cpu::BlasOf(launch_); }

  // The strips walk down columns, so one that is stored by rows is factored in a copy.
  bool TryStrip(const Block& a, absl::FunctionRef<absl::Status(const Block&)> factor) {
    if (a.cols > kStripWidth) return false;
    if (a.row_stride == 1) {
      Fail(factor(a));
      return true;
    }
    Arena arena;
    const Block copy = arena.TakeBlock(a.type, a.rows, a.cols);
    CopyTall(a, copy);
    Fail(factor(copy));
    CopyTall(copy, a);
    return true;
  }

  void CopyTall(const Block& x, const Block& y) {
    constexpr int64_t kRows = 256;
    const auto copy = [&](int64_t first, int64_t end) {
      const int64_t rows = std::min(end * kRows, x.rows) - first * kRows;
      cpu::Map(blas(), kCopy, 0, 0, x.Rows(first * kRows, rows), y.Rows(first * kRows, rows));
    };
    Fail(ShareRanges(launch_.team, CeilDiv(x.rows, kRows), kMoveWork * x.rows * x.cols, copy));
  }

  const scheduler::Launch& launch_;
  Arena arena_;
};

}  // namespace
}  // namespace cpu

absl::Status OnHost(const scheduler::Launch& launch, PrimitivesUser use) {
  cpu::HostPrimitives primitives(launch);
  use(primitives);
  return primitives.status();
}

}  // namespace hetd::dense
