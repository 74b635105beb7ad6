#include "kernels/dense/cpu/tuning.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/status_macros.h"
#include "kernels/backends/cpu/cpu_device.h"
#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/cpu/product.h"
#include "kernels/dense/cpu/share.h"
#include "kernels/dense/cpu/vectors.h"

namespace hetd::dense::cpu {
namespace {

using scheduler::Launch;
using scheduler::Tunable;
using scheduler::Tuning;

enum Kernel : uint8_t { kOwn, kLibrary };

// Below this along any side, the choice is not worth a lock.
constexpr int64_t kLarge = 192;

template <typename Real>
void MultiplyByLibrary(const Blas& blas, const Product& product) {
  const auto matrix = [](const Block& block) { return ForLibrary(Strided<Real>::Of(block)); };
  blas.Gemm(As<Real>(product.alpha), matrix(product.a), matrix(product.b), As<Real>(product.beta),
            matrix(product.c));
}

// The library keeps to one thread, so the team shares pieces of c. It packs the operands of each
// anew, so there are no more than the device has cores, and only the first few may be small.
absl::Status ShareWithLibrary(const Launch& launch, const Product& product) {
  constexpr int64_t kFewPieces = 4, kMinSideOfMany = 512;
  const Block& c = product.c;
  int64_t down = 1, across = 1;
  for (;;) {
    const bool is_tall = c.rows / down >= c.cols / across;
    const int64_t pieces = down * across + (is_tall ? across : down);
    const int64_t side = is_tall ? c.rows / (down + 1) : c.cols / (across + 1);
    if (pieces > launch.device.info().workers) break;
    if (side < (pieces <= kFewPieces ? kLarge : kMinSideOfMany)) break;
    ++(is_tall ? down : across);
  }
  if (down * across == 1 && launch.device.info().workers > 1) return Multiply(product, launch.team);
  const auto multiply =
      c.type == ElementType::kF64 ? MultiplyByLibrary<double> : MultiplyByLibrary<float>;
  const auto start = [](int64_t size, int64_t piece, int64_t pieces) {
    return piece == pieces ? size : RoundUp(size * piece / pieces, kSliverMultiple);
  };
  return Share(launch.team, down * across, c.rows * c.cols * product.a.cols, [&](int64_t piece) {
    const int64_t i = piece % down, j = piece / down;
    const int64_t row = start(c.rows, i, down), rows = start(c.rows, i + 1, down) - row;
    const int64_t col = start(c.cols, j, across), cols = start(c.cols, j + 1, across) - col;
    multiply(hetd::cpu::BlasOf(launch),
             {product.alpha, product.a.Rows(row, rows), product.b.Cols(col, cols), product.beta,
              c.Part(row, col, rows, cols)});
  });
}

// A product on one core, in numbers whose sums are exact. An update finds its left operand packed.
template <typename Real>
class ProductTuningProblem final : public scheduler::TuningProblem {
 public:
  ProductTuningProblem(const Blas& blas, bool is_update) : blas_(blas) {
    for (size_t i = 0; i < a_.size(); ++i) a_[i] = static_cast<Real>(i * i % 7) - 3;
    for (size_t i = 0; i < b_.size(); ++i) b_[i] = static_cast<Real>(i * i % 11) - 5;
    if (!is_update) return;
    const Block a = BlockOf(a_, kRows);
    packed_ = AllocateHuge(PackedElements(a.type, kRows, kDepth) * sizeof(Real));
    PackLeft(a, packed_.get(), nullptr).IgnoreError();  // Only a team can be cancelled.
  }

  absl::Status Run(const Tuning& tuning) override {
    Product product{-1, BlockOf(a_, kRows), BlockOf(b_, kDepth), 1, BlockOf(c_, kRows)};
    product.packed.data = packed_.get();
    if (tuning[0] == kOwn) return Multiply(product, nullptr);
    MultiplyByLibrary<Real>(blas_, product);
    return absl::OkStatus();
  }

  // One element of each row, which between them meet every column.
  absl::StatusOr<bool> TakeResult() override {
    bool is_right = true;
    for (int64_t i = 0; i < kRows; ++i) {
      const int64_t j = i % kCols;
      Real sum = 0;
      for (int64_t p = 0; p < kDepth; ++p) sum -= a_[i + p * kRows] * b_[p + j * kDepth];
      is_right &= c_[i + j * kRows] == sum;
    }
    std::ranges::fill(c_, 0);
    return is_right;
  }

  int64_t items() const override { return 1; }

 private:
  static constexpr int64_t kRows = 1000, kCols = 600, kDepth = 256;

  static Block BlockOf(std::vector<Real>& values, int64_t rows) {
    return {.type = sizeof(Real) == 4 ? ElementType::kF32 : ElementType::kF64,
            .rows = rows,
            .cols = std::ssize(values) / rows,
            .col_stride = rows,
            .host = reinterpret_cast<std::byte*>(values.data())};
  }

  const Blas& blas_;
  std::shared_ptr<std::byte> packed_;
  std::vector<Real> a_ = std::vector<Real>(kRows * kDepth);
  std::vector<Real> b_ = std::vector<Real>(kDepth * kCols);
  std::vector<Real> c_ = std::vector<Real>(kRows * kCols);
};

template <typename Real>
Tunable Define(const char* name, bool is_update) {
  return {
      .name = name,
      .knobs =
          [](const scheduler::DeviceInfo& device) {
            if (!device.is_host) return std::vector<scheduler::Knob>();
            return std::vector<scheduler::Knob>{{"kernel", {"own", "library"}}};
          },
      .prepare = [is_update](const Launch& launch) -> std::unique_ptr<scheduler::TuningProblem> {
        return std::make_unique<ProductTuningProblem<Real>>(hetd::cpu::BlasOf(launch), is_update);
      }};
}

}  // namespace

const std::vector<Tunable>& Tunables() {
  static const auto* const kTunables =
      new std::vector{Define<float>("gemm f32", false), Define<double>("gemm f64", false),
                      Define<float>("update f32", true), Define<double>("update f64", true)};
  return *kTunables;
}

absl::Status MultiplyByWinner(const Launch& launch, const Product& product) {
  const Block& c = product.c;
  if (launch.tuner != nullptr && !IsRough(product) && IsReal(c.type) && product.shape == kWhole &&
      product.alpha != 0.0 && std::min({c.rows, c.cols, product.a.cols}) >= kLarge) {
    const bool is_f64 = c.type == ElementType::kF64;
    const int index = (product.packed.data != nullptr ? 2 : 0) + (is_f64 ? 1 : 0);
    HETD_ASSIGN_OR_RETURN(const Tuning tuning,
                          launch.tuner->Choose(Tunables()[index], launch, /*is_large=*/true));
    if (tuning[0] == kLibrary) return ShareWithLibrary(launch, product);
  }
  return Multiply(product, launch.team);
}

}  // namespace hetd::dense::cpu
