// The primitives on any device that loads portable programs. They leave what they can to the back
// end's library, and never wait for the queue.
#include "kernels/dense/primitives/primitives.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "kernels/backends/device_blas.h"
#include "kernels/dense/portable/constants.h"
#include "kernels/dense/portable/launcher.h"
#include "kernels/dense/portable/leaves.h"
#include "kernels/dense/portable/library.h"

namespace hetd::dense {
namespace portable {
namespace {

// Up to this many columns, reading a once for each beats padding c to a GEMM kernel's block.
constexpr int64_t kFewColumns = 4;

// A product that would have too few groups to fill a device is split along its depth, into parts
// of at least kPartDepth terms, if that gives kMinParts or more.
constexpr int64_t kEnoughGroups = 512;
constexpr int64_t kPartDepth = 1024;
constexpr int64_t kMinParts = 8;

// One launch of ours factors it sooner than the several that go round a library's call.
bool IsTiny(const Block& a) { return a.count == 1 && a.cols <= kLanes && a.rows <= 1024; }

class DevicePrimitives final : public Primitives {
 public:
  explicit DevicePrimitives(const scheduler::Launch& launch)
      : launch_(launch), launcher_(launch, *this) {
    if (auto* const queue = dynamic_cast<backends::BlasQueue*>(&launch.queue)) {
      library_.emplace(queue->blas(), *this, launcher_);
    }
  }

  absl::Status Finish() {
    if (bad_exchange_) {
      Check(*bad_exchange_,
            [](int32_t is_bad) { return is_bad != 0 ? BadPivotIndex() : absl::OkStatus(); });
    }
    return status();
  }

  Block NewBlock(ElementType type, int64_t rows, int64_t cols, int64_t count) override {
    absl::StatusOr<Block> block = launcher_.NewBlock(type, rows, cols, count);
    Fail(block.status());
    return block.value_or(Block{.type = type, .rows = rows, .cols = cols, .count = count});
  }

  void Check(const Block& word, WordCheck check) override {
    if (!status().ok()) return;
    constexpr int64_t kBytes = sizeof(int32_t);
    Fail(launch_.epilogue->CheckLater(*word.memory, word.offset * kBytes, kBytes,
                                      [check = std::move(check)](const std::byte* bytes) {
                                        int32_t value = 0;
                                        std::memcpy(&value, bytes, kBytes);
                                        return check(value);
                                      }));
  }

  void Map(Mapping mapping, Complex alpha, Complex beta, const Block& x, const Block& y) override {
    if (mapping == kAxpy && alpha == 0.0) return;
    const Blocking blocking = Blocking::Of(y);
    launcher_.Run(y, "map", blocking.blocks(), mapping, blocking, alpha, beta, x, y);
  }

  void Convert(const Block& x, const Block& y) override {
    const bool widens = NeedsF64(y.type);
    const Blocking blocking = Blocking::Of(y);
    launcher_.Run(widens ? y : x, "convert", blocking.blocks(), widens, blocking, widens ? x : y,
                  widens ? y : x);
  }

  void Sum(const Block& x, const std::optional<Block>& y, const Block& result) override {
    const Blocking blocking = Blocking::Of(x);
    const int64_t blocks = blocking.blocks();
    const Block sums = blocks > 1 ? NewBlock(x.type, blocks, 1, 1) : result;
    launcher_.Run(x, "sum", blocks, y.has_value(), blocking, x, y.value_or(x), sums);
    if (blocks > 1) Sum(sums, std::nullopt, result);
  }

  void MeasureColumns(Measure measure, const Block& x, const Block& sizes) override {
    Blocking blocking = Blocking::Of(x);
    blocking.block_cols = kGroupSize / blocking.lanes_down;
    const int64_t down = blocking.blocks_down();
    const Block parts = down > 1 ? NewBlock(sizes.type, down, x.cols, 1) : sizes;
    launcher_.Run(x, "measure_columns", blocking.blocks(), measure, blocking, x, parts);
    if (down > 1) MeasureColumns(measure, parts, sizes);
  }

  void Argmax(const Block& x, int64_t first, const Block& index) override {
    Search(kArgmax, x, first, index);
  }

  void Multiply(const Product& product) override {
    const auto& [alpha, a, b, beta, c, shape, packed, rounding] = product;
    const int64_t depth = alpha == 0.0 ? 0 : a.cols;
    if (c.empty() || (depth == 0 && beta == 1.0)) return;
    const Product by_columns = c.by_rows() ? product.Transposed() : product;
    if (library_ && library_->TryMultiply(by_columns, depth)) return;
    const bool has_few = shape == kWhole && std::min(c.rows, c.cols) <= kFewColumns;
    if (has_few) {
      MultiplyByKernel(c.cols > kFewColumns ? product.Transposed() : product, depth);
    } else {
      MultiplyByKernel(by_columns, depth);
    }
  }

  void Exchange(const Pivots& pivots, bool reverse, const Block& a) override {
    if (!bad_exchange_) {
      // One for the whole batch.
      const absl::StatusOr<Block> flag = launcher_.NewFlags({.type = a.type});
      Fail(flag.status());
      bad_exchange_ = flag.value_or(Block{});
      bad_exchange_->next = 0;
    }
    launcher_.Run(a, "exchange_rows", CeilDiv(a.cols, kExchangeColumns), a.rows, a.cols, a,
                  pivots.entries.rows, pivots.first_row, reverse, pivots.entries, *bad_exchange_);
  }

  void FindBadPivot(const Block& diagonal, PivotRule rule, const Block& info) override {
    Search(rule, diagonal, 0, info);
  }

  bool TryTriangular(const Triangular& t, const Block& b) override {
    if (b.rows > kTriangle) return t.inverse && library_ && library_->TrySolve(t, b);
    launcher_.Run(b, "triangular", CeilDiv(b.cols, kGroupSize / kTriangle), b.rows, b.cols, t.upper,
                  t.unit, t.inverse, t.t, b);
    return true;
  }

  bool TryLu(const Block& a, const std::optional<Pivots>& pivots) override {
    if (a.cols > kLanes) return false;
    FactorLuLeaf(launcher_, a, pivots);
    return true;
  }

  bool TryCholesky(const Block& a) override {
    if (library_ && !IsTiny(a) && library_->TryCholesky(a)) return true;
    if (a.cols > kLanes) return false;
    launcher_.Run(a, "factor_cholesky", 1, static_cast<int32_t>(a.cols), a);
    return true;
  }

  bool TryQr(const Block& a, const Block& tau) override {
    if (library_ && !IsTiny(a) && library_->TryQr(a, tau)) return true;
    if (a.cols > kLanes) return false;
    FactorQrLeaf(launcher_, a, tau);
    return true;
  }

  bool TryLibraryLu(const Block& a, const std::optional<Pivots>& pivots) override {
    return library_ && !IsTiny(a) && library_->TryLu(a, pivots);
  }

  bool TryLibraryReflect(const Block& v, const Block& tau, bool adjoint, const Block& a) override {
    return library_ && library_->TryReflect(v, tau, adjoint, a);
  }

 private:
  // In rounds, each among the winners of the one before.
  void Search(int32_t goal, const Block& x, int64_t first, const Block& result) {
    std::optional<Block> candidates;
    for (int64_t count = x.rows;; count = candidates->rows) {
      const int64_t groups = CeilDiv(count, kSearchLength);
      const bool is_last = groups == 1;
      const Block out = is_last ? result : NewBlock(ElementType::kI32, groups, 1, x.count);
      launcher_.Run(x, "search", groups, goal, x, count, candidates.has_value(),
                    candidates.value_or(result), is_last, first, out);
      if (is_last) return;
      candidates = out;
    }
  }

  void MultiplyByKernel(const Product& product, int64_t depth) {
    const auto& [alpha, a, b, beta, c, shape, packed, rounding] = product;
    const bool has_few = shape == kWhole && c.cols <= kFewColumns;
    const int64_t groups = has_few ? CeilDiv(c.rows, kLanes) * c.cols
                                   : CeilDiv(c.rows, kGemmBlock) * CeilDiv(c.cols, kGemmBlock);
    const int64_t parts = c.count == 1 ? std::min(depth / kPartDepth, kEnoughGroups / groups) : 1;
    if (parts >= kMinParts && MultiplyInParts(product, parts)) return;
    if (has_few) {
      launcher_.Run(c, "gemv", groups, c.rows, c.cols, depth, alpha, a, b, beta, c);
    } else {
      launcher_.Run(c, "gemm", groups, c.rows, c.cols, depth, shape, alpha, a, b, beta, c);
    }
  }

  // As a batch of products, which are then added in order. False if there is no room for them.
  bool MultiplyInParts(const Product& product, int64_t parts) {
    const auto& [alpha, a, b, beta, c, shape, packed, rounding] = product;
    const absl::StatusOr<Block> sums = launcher_.NewBlock(c.type, c.rows, c.cols, parts);
    if (!sums.ok()) return false;
    const int64_t each = a.cols / parts;
    const auto [a_parts, a_rest] = a.SplitCols(parts * each);
    const auto [b_parts, b_rest] = b.SplitRows(parts * each);
    MultiplyByKernel(
        {1, a_parts.Batch(parts), b_parts.Transposed().Batch(parts).Transposed(), 0, *sums, shape},
        each);
    launcher_.Accumulate(shape, alpha, *sums, parts, beta, c);
    if (!a_rest.empty()) MultiplyByKernel({alpha, a_rest, b_rest, 1, c, shape}, a_rest.cols);
    return true;
  }

  const scheduler::Launch& launch_;
  Launcher launcher_;
  std::optional<Library> library_;
  std::optional<Block> bad_exchange_;
};

}  // namespace
}  // namespace portable

absl::Status OnDevice(const scheduler::Launch& launch, PrimitivesUser use) {
  portable::DevicePrimitives primitives(launch);
  use(primitives);
  return primitives.Finish();
}

}  // namespace hetd::dense
