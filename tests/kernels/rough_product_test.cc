// Every kernel of the host's rough products that this processor can run, against plain loops.
#include "kernels/dense/cpu/rough_product.h"

#include <cmath>
#include <vector>

#include "kernels/dense/cpu/arena.h"
#include "kernels/dense/host_block.h"
#include "tests/kernels/methods_fixture.h"
#include "tests/support/status_matchers.h"

namespace hetd::test {
namespace {

using dense::OnHostAt;
using dense::cpu::RoughKernel;

class RoughProductTest : public MethodsTest {
 protected:
  // The largest error of c - a b from the row `first` on, over the largest element of a b.
  double ErrorOf(const RoughKernel& kernel, const Numbers& a, const Numbers& b, int64_t first,
                 dense::Shape shape, bool b_by_rows) {
    const Tile left = Store(a), right = Store(b, b_by_rows),
               rows = left.Rows(first, a.rows - first);
    const Numbers product = Load(rows) * Load(right);
    const Tile c = Store(product);
    Numbers expected = Load(c);
    for (int64_t j = 0; j < c.cols(); ++j) {
      for (int64_t i = shape == dense::kWhole ? 0 : j; i < c.rows(); ++i)
        expected(i, j) -= product(i, j);
    }
    const auto packed = dense::cpu::AllocateHuge(
        RoughPackedElements(kernel, type(), a.rows, a.cols) * SizeOf(type()));
    EXPECT_OK(PackRough(kernel, OnHostAt(left), packed.get(), nullptr));
    EXPECT_OK(MultiplyRough(
        kernel, {-1, OnHostAt(rows), OnHostAt(right), 1, OnHostAt(c), shape, {packed.get(), first}},
        nullptr));
    return (Load(c) - expected).Largest() / product.Largest();
  }

  void ExpectRight(const RoughKernel& kernel, double tolerance) {
    int turn = 0;
    for (const int64_t depth : {1, 7, 96, 131}) {
      for (const int64_t first : {0, 48, 77}) {
        for (const dense::Shape shape : {dense::kWhole, dense::kLowerPart}) {
          SCOPED_TRACE(testing::Message()
                       << depth << " deep from " << first << ", shape " << shape);
          // Operands of very different sizes must not lose their digits to each other.
          const Numbers a =
              Random(205, depth) * Numbers::Diagonal(depth, depth, std::vector(depth, 1e-7));
          EXPECT_LT(ErrorOf(kernel, a, Random(depth, 37 + turn), first, shape, turn % 3 == 0),
                    tolerance);
          ++turn;
        }
      }
    }
    Numbers banded(300, 40);
    for (int64_t j = 0; j < 40; ++j) banded(j, j) = 1;
    EXPECT_LT(ErrorOf(kernel, banded, Random(40, 33), 0, dense::kWhole, false), tolerance);
  }
};

TEST_P(RoughProductTest, StrassenKeepsNearlyAllDigits) {
  ExpectRight(dense::cpu::StrassenKernel(/*pairs=*/false), 1e-5);
}

TEST_P(RoughProductTest, SoDoWinogradsPairs) {
  ExpectRight(dense::cpu::StrassenKernel(/*pairs=*/true), 1e-5);
}

TEST_P(RoughProductTest, Bf16KeepsTwoDigitsByAvx512) {
  if (dense::cpu::Avx512Bf16Kernel() == nullptr) GTEST_SKIP() << "the processor lacks AVX-512 BF16";
  ExpectRight(*dense::cpu::Avx512Bf16Kernel(), 1e-2);
}

TEST_P(RoughProductTest, AndByAmx) {
  if (dense::cpu::AmxBf16Kernel() == nullptr) GTEST_SKIP() << "the processor lacks AMX";
  ExpectRight(*dense::cpu::AmxBf16Kernel(), 1e-2);
}

INSTANTIATE_TEST_SUITE_P(Types, RoughProductTest,
                         testing::Values(scheduler::ElementType::kF32,
                                         scheduler::ElementType::kComplexF32),
                         [](const auto& type) { return std::string(NameOf(type.param)); });

}  // namespace
}  // namespace hetd::test
