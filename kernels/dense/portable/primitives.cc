// The primitives on any device that loads portable programs. They use the back end's BLAS where it
// has one, for single real matrices.
#include "kernels/dense/primitives.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "kernels/backends/device_blas.h"
#include "kernels/dense/portable/constants.h"
#include "kernels/dense/portable/program.h"

namespace hetd::dense {
namespace portable {
namespace {

// Up to this many columns, reading a once for each beats padding c to a GEMM kernel's block.
constexpr int64_t kFewColumns = 4;
// The largest triangle of a product that is not cut further, for the library to take the rest.
constexpr int64_t kProductTriangle = 256;

constexpr scheduler::Extent kWord = {sizeof(int32_t), 1};

scheduler::PlacedTile ForLibrary(const Block& block) {
  const bool by_rows = block.row_stride != 1;
  return {.type = block.type,
          .rows = block.rows,
          .cols = block.cols,
          .stride = by_rows ? block.row_stride : block.col_stride,
          .transposed = by_rows,
          .memory = block.memory,
          .offset = block.offset};
}

class DevicePrimitives final : public Primitives {
 public:
  explicit DevicePrimitives(const scheduler::Launch& launch) : launch_(launch), programs_(launch) {}

  // Waits for the queue if that may still use this object's memory.
  absl::Status Finish() {
    if (bad_exchange_ && Read(*bad_exchange_) != 0) Fail(BadPivotIndex());
    if (!allocations_.empty()) Fail(launch_.queue.Finish());
    return status();
  }

  Block NewBlock(ElementType type, int64_t rows, int64_t cols, int64_t count) override {
    Block block{.type = type, .rows = rows, .cols = cols * count, .col_stride = rows};
    Fail(Allocate(block));
    return block.Batch(count);
  }

  int32_t Read(const Block& word) override {
    if (status().ok())
      Fail(launch_.queue.Download({word.memory, 0, sizeof word_}, HostWord(word_), kWord));
    Fail(launch_.queue.Finish());
    return status().ok() ? word_ : 0;
  }

  void Map(Mapping mapping, Complex alpha, Complex beta, const Block& x, const Block& y) override {
    if (mapping == kAxpy && alpha == 0.0) return;
    const Blocking blocking = Blocking::Of(y);
    Run(y, "map", blocking.blocks(), mapping, blocking, alpha, beta, x, y);
  }

  void Convert(const Block& x, const Block& y) override {
    const bool widens = NeedsF64(y.type);
    const Blocking blocking = Blocking::Of(y);
    Run(widens ? y : x, "convert", blocking.blocks(), widens, blocking, widens ? x : y,
        widens ? y : x);
  }

  void Sum(const Block& x, const std::optional<Block>& y, const Block& result) override {
    const Blocking blocking = Blocking::Of(x);
    const int64_t blocks = blocking.blocks();
    const Block sums = blocks > 1 ? NewBlock(x.type, blocks, 1, 1) : result;
    Run(x, "sum", blocks, y.has_value(), blocking, x, y.value_or(x), sums);
    if (blocks > 1) Sum(sums, std::nullopt, result);
  }

  void MeasureColumns(Measure measure, const Block& x, const Block& sizes) override {
    Blocking blocking = Blocking::Of(x);
    blocking.block_cols = kGroupSize / blocking.lanes_down;
    const int64_t down = blocking.blocks_down();
    const Block parts = down > 1 ? NewBlock(sizes.type, down, x.cols, 1) : sizes;
    Run(x, "measure_columns", blocking.blocks(), measure, blocking, x, parts);
    if (down > 1) MeasureColumns(measure, parts, sizes);
  }

  void Argmax(const Block& x, int64_t first, const Block& index) override {
    Run(x, "argmax", 1, x.rows, first, x, index);
  }

  void Multiply(const Product& product) override {
    const auto& [alpha, a, b, beta, c, shape, packed] = product;
    const int64_t depth = alpha == 0.0 ? 0 : a.cols;
    if (c.empty() || (depth == 0 && beta == 1.0)) return;
    const bool has_few = shape == kWhole && std::min(c.rows, c.cols) <= kFewColumns;
    if (has_few ? c.cols > kFewColumns : c.by_rows()) {
      Multiply(product.Transposed());
      return;
    }
    if (has_few) {
      Run(c, "gemv", CeilDiv(c.rows, kLanes) * c.cols, c.rows, c.cols, depth, alpha, a, b, beta, c);
      return;
    }
    if (backends::DeviceBlas* blas = LibraryFor(c); blas != nullptr && depth > 0) {
      if (shape != kWhole && CutTrapezoid(product)) return;
      if (shape == kWhole &&
          Took(blas->Gemm(alpha.real(), ForLibrary(a), ForLibrary(b), beta.real(), ForLibrary(c))))
        return;
    }
    Run(c, "gemm", CeilDiv(c.rows, kGemmBlock) * CeilDiv(c.cols, kGemmBlock), c.rows, c.cols, depth,
        shape, alpha, a, b, beta, c);
  }

  void Exchange(const Pivots& pivots, bool reverse, const Block& a) override {
    if (!bad_exchange_) bad_exchange_ = NewFlag();
    Run(a, "exchange_rows", CeilDiv(a.cols, kExchangeColumns), a.rows, a.cols, a,
        pivots.entries.rows, pivots.first_row, reverse, pivots.entries, *bad_exchange_);
  }

  void FindBadPivot(const Block& diagonal, PivotRule rule, const Block& info) override {
    Run(diagonal, "find_bad_pivot", 1, diagonal.rows, rule, diagonal, info);
  }

  bool TryTriangular(const Triangular& t, const Block& b) override {
    if (b.rows <= kTriangle) {
      Run(b, "triangular", CeilDiv(b.cols, kGroupSize / kTriangle), b.rows, b.cols, t.upper, t.unit,
          t.inverse, t.t, b);
      return true;
    }
    backends::DeviceBlas* blas = LibraryFor(b);
    return blas != nullptr && t.unit && t.inverse &&
           Took(blas->UnitTrsm(t.upper, ForLibrary(t.t), ForLibrary(b)));
  }

  bool TryLu(const Block& a, const std::optional<Pivots>& pivots) override {
    if (a.cols > kLanes) return false;
    const Pivots passed = pivots.value_or(Pivots{a});  // Any block does if none is used.
    Run(a, "factor_lu", 1, a.rows, static_cast<int32_t>(a.cols), a, pivots.has_value(),
        passed.first_row, passed.entries);
    return true;
  }

  bool TryCholesky(const Block& a) override {
    if (a.cols > kLanes) return false;
    Run(a, "factor_cholesky", 1, static_cast<int32_t>(a.cols), a);
    return true;
  }

  bool TryQr(const Block& a, const Block& tau) override {
    if (a.cols > kLanes) return false;
    const SafeSquares& safe = NeedsF64(a.type) ? kSafeInF64 : kSafeInF32;
    Run(a, "factor_qr", 1, a.rows, static_cast<int32_t>(a.cols), Complex(safe.least, safe.most),
        Complex(safe.boost), a, tau);
    return true;
  }

  // The library works on a copy, so that a is untouched if it meets a pivot that it cannot be
  // trusted with, or finds no room.
  bool TryLibraryLu(const Block& a, const std::optional<Pivots>& pivots) override {
    backends::DeviceBlas* blas = LibraryFor(a);
    if (blas == nullptr || !blas->HasGetrf()) return false;
    Block copy{.type = a.type, .rows = a.rows, .cols = a.cols, .col_stride = a.rows};
    Block chosen{.type = ElementType::kI32, .rows = a.cols, .cols = 1};
    const Block doubtful = NewFlag();
    if (!Allocate(chosen).ok() || !Allocate(copy).ok()) return false;
    Copy(a, copy);
    const absl::Status factored = blas->Getrf(ForLibrary(copy), pivots ? chosen.memory : nullptr);
    if (absl::IsResourceExhausted(factored) || !Took(factored)) return false;

    const double least =
        NeedsF64(a.type) ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
    const Pivots passed = pivots.value_or(Pivots{doubtful});
    Run(a, "adopt_pivots", CeilDiv(a.cols, kGroupSize), a.rows, a.cols, copy, Complex(least),
        pivots.has_value(), chosen, passed.first_row, passed.entries, doubtful);
    if (Read(doubtful) != 0) return false;
    Copy(copy, a);
    return true;
  }

 private:
  static scheduler::HostRegion HostWord(int32_t& word) {
    return {reinterpret_cast<std::byte*>(&word), sizeof word};
  }

  template <typename... Values>
  void Run(const Values&... values) {
    if (status().ok()) Fail(programs_.Run(values...));
  }

  absl::Status Allocate(Block& block) {
    auto memory = launch_.device.Allocate(block.rows * block.cols * SizeOf(block.type));
    if (!memory.ok()) return memory.status();
    block.memory = allocations_.emplace_back(*std::move(memory)).get();
    return absl::OkStatus();
  }

  // An i32 that starts as 0, where kernels note a failure without a trip to the host.
  Block NewFlag() {
    Block flag = NewBlock(ElementType::kI32, 1, 1, 1);
    flag.next = 0;
    if (status().ok())
      Fail(launch_.queue.Upload(HostWord(zero_), {flag.memory, 0, sizeof zero_}, kWord));
    return flag;
  }

  // Null if there is none, or it would not take the block.
  backends::DeviceBlas* LibraryFor(const Block& block) const {
    if (!status().ok() || !IsReal(block.type) || block.count > 1) return nullptr;
    return dynamic_cast<backends::DeviceBlas*>(&launch_.queue);
  }

  // Whether the library has done the work, or failed in it.
  bool Took(const absl::Status& outcome) {
    if (absl::IsUnimplemented(outcome)) return false;
    Fail(outcome);
    return true;
  }

  // Into a whole product and smaller trapezoids, unless it is a small triangle.
  bool CutTrapezoid(const Product& given) {
    const Product lower = given.shape == kLowerPart ? given : given.Transposed();
    const int64_t rows = lower.c.rows, cols = std::min(rows, lower.c.cols);
    if (rows <= kProductTriangle) return false;
    const auto part = [&](int64_t row, int64_t col, int64_t height, int64_t width, Shape shape) {
      Multiply({lower.alpha, lower.a.Rows(row, height), lower.b.Cols(col, width), lower.beta,
                lower.c.Part(row, col, height, width), shape});
    };
    const int64_t half = rows > cols ? cols : RoundUp(cols / 2, kGemmBlock);
    part(0, 0, half, half, kLowerPart);
    part(half, 0, rows - half, half, kWhole);
    part(half, half, rows - half, cols - half, kLowerPart);
    return true;
  }

  const scheduler::Launch& launch_;
  Programs programs_;
  std::vector<std::unique_ptr<scheduler::Memory>> allocations_;
  std::optional<Block> bad_exchange_;
  int32_t zero_ = 0;  // The host's ends of copies.
  int32_t word_ = 0;
};

}  // namespace
}  // namespace portable

absl::Status OnDevice(const scheduler::Launch& launch, PrimitivesUser use) {
  portable::DevicePrimitives primitives(launch);
  use(primitives);
  return primitives.Finish();
}

}  // namespace hetd::dense
