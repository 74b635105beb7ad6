#include "kernels/dense/cpu/gang_product.h"

#include <algorithm>
#include <tuple>

#include "base/status_macros.h"
#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/product.h"
#include "kernels/dense/cpu/share.h"
#include "kernels/dense/cpu/strided.h"

namespace hetd::dense::cpu {
namespace {

constexpr int64_t kMinDepth = 256;  // Of a partial sum.
constexpr int64_t kMaxSums = 128;
constexpr int64_t kMaxSumBytes = 16 << 20;  // Of them all, which then fit in the arena.

int64_t FlopsOf(const Product& product) {
  return (IsComplex(product.c.type) ? 8 : 2) * product.c.rows * product.c.cols * product.a.cols;
}

// Only a team can fail a product.
void MultiplyAlone(const Product& product) { Multiply(product, nullptr).IgnoreError(); }

// Where unit `index` begins, if `size` is cut into whole slivers and the last unit takes the rest.
int64_t StartOf(int64_t index, int64_t size) {
  return index < std::max<int64_t>(size / kSliverMultiple, 1) ? index * kSliverMultiple : size;
}

// For a shape that is not kUpperPart.
void MultiplyRows(Product product, int64_t first, int64_t end) {
  product.a = product.a.Rows(first, end - first);
  product.c = product.c.Rows(first, end - first);
  product.packed.first_row += first;
  if (product.shape == kLowerPart && first > 0) {
    Product left = product;  // Of the diagonal.
    const int64_t cols = std::min(first, product.c.cols);
    std::tie(left.b, product.b) = product.b.SplitCols(cols);
    std::tie(left.c, product.c) = product.c.SplitCols(cols);
    left.shape = kWhole;
    MultiplyAlone(left);
  }
  MultiplyAlone(product);
}

// c = β c + the sum of `count` matrices that stand side by side, in the columns [first, end).
template <typename T>
void AddUp(const Product& product, const Strided<T>& sums, int64_t first, int64_t end) {
  const auto c = Strided<T>::Of(product.c);
  const T beta = As<T>(product.beta);
  for (int64_t j = first; j < end; ++j) {
    T* const total = &sums(0, j);
    for (int64_t other = j + c.cols; other < sums.cols; other += c.cols) {
      const T* const part = &sums(0, other);
      for (int64_t i = 0; i < c.rows; ++i) total[i] += part[i];
    }
    const int64_t bottom = product.shape == kUpperPart ? std::min(j + 1, c.rows) : c.rows;
    for (int64_t i = product.shape == kLowerPart ? j : 0; i < bottom; ++i) {
      c(i, j) = beta == T(0) ? total[i] : total[i] + Mul(beta, c(i, j));
    }
  }
}

// In `count` partial sums. A gang that is larger than that also cuts c's columns.
absl::Status MultiplyDeep(const Product& product, int64_t count, scheduler::Team& gang) {
  const Block& c = product.c;
  Arena arena;
  const Block sums{.type = c.type,
                   .rows = c.rows,
                   .cols = count * c.cols,
                   .col_stride = c.rows,
                   .host = arena.Take<std::byte>(count * c.rows * c.cols * SizeOf(c.type))};
  const int64_t slivers = std::max<int64_t>(c.cols / kSliverMultiple, 1);
  const int64_t bands = std::min(CeilDiv(gang.size(), count), slivers);
  HETD_RETURN_IF_ERROR(Share(&gang, count * bands, FlopsOf(product), [&](int64_t piece) {
    const int64_t sum = piece / bands, band = piece % bands;
    const int64_t done = product.a.cols * sum / count;
    const int64_t depth = product.a.cols * (sum + 1) / count - done;
    const int64_t col = StartOf(slivers * band / bands, c.cols);
    const int64_t cols = StartOf(slivers * (band + 1) / bands, c.cols) - col;
    MultiplyAlone({product.alpha, product.a.Cols(done, depth),
                   product.b.Part(done, col, depth, cols), 0, sums.Cols(sum * c.cols + col, cols)});
  }));
  return ShareRanges(
      &gang, c.cols, kMoveWork * sums.rows * sums.cols, [&](int64_t first, int64_t end) {
        WithType(c.type, [&]<typename T>(T) { AddUp(product, Strided<T>::Of(sums), first, end); });
      });
}

}  // namespace

absl::Status MultiplyInGang(const Product& product, scheduler::Team& gang) {
  const Block& c = product.c;
  if (c.empty()) return absl::OkStatus();
  const int64_t sums = std::min(
      {product.a.cols / kMinDepth, kMaxSums, kMaxSumBytes / (c.rows * c.cols * SizeOf(c.type))});
  if (sums > 1 && product.a.cols > 2 * std::max(c.rows, c.cols)) {
    return MultiplyDeep(product, sums, gang);
  }
  // A product with a vector rounds the ends of its pieces differently.
  if (product.shape == kUpperPart || std::min(c.rows, c.cols) <= kMatrixVectorColumns) {
    return Multiply(product, &gang);
  }
  const Product tall = c.cols > c.rows && product.shape == kWhole ? product.Transposed() : product;
  const int64_t rows = tall.c.rows;
  return ShareRanges(&gang, std::max<int64_t>(rows / kSliverMultiple, 1), FlopsOf(product),
                     [&](int64_t first, int64_t end) {
                       MultiplyRows(tall, StartOf(first, rows), StartOf(end, rows));
                     });
}

}  // namespace hetd::dense::cpu
