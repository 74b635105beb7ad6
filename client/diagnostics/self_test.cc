#include "client/diagnostics/self_test.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <type_traits>
#include <utility>

#include "absl/strings/substitute.h"
#include "base/status_macros.h"
#include "client/formats/views.h"
#include "client/linear/residual.h"
#include "hetd/dense.h"
#include "hetd/solve.h"

namespace hetd::diagnostics {
namespace {

// A buffer of numbers in (-1, 1), and the client's own copy of them.
template <typename T>
struct Operand {
  static absl::StatusOr<Operand> Random(const TestTarget& target, uint32_t seed, int64_t rows,
                                        int64_t cols = 1) {
    HETD_ASSIGN_OR_RETURN(Buffer buffer, target.job.CreateMatrix<T>(rows, cols));
    HETD_ASSIGN_OR_RETURN(const View<T> view, buffer.Overwrite<T>());
    std::mt19937 random(seed);
    std::uniform_real_distribution<T> uniform(-1, 1);
    std::vector<T> values(rows * cols);
    std::ranges::generate(values, [&] { return uniform(random); });
    std::ranges::copy(values, view.data());
    return Operand{std::move(buffer), std::move(values)};
  }

  formats::StridedMatrix<const T> matrix() const {
    return formats::ColumnMajor(values.data(), buffer.rows(), buffer.cols());
  }
  long double operator()(int64_t row, int64_t col = 0) const { return matrix()(row, col); }

  Buffer buffer;
  std::vector<T> values;
};

// Runs `step`, and compares `result` with expected(i, j), a sum of `terms` numbers in (-1, 1).
template <typename T, typename Expected>
absl::StatusOr<double> ErrorOf(const TestTarget& target, const auto& step, const Buffer& result,
                               int64_t terms, Expected expected) {
  HETD_RETURN_IF_ERROR(target.job.Submit(step, {.on = {target.device}}).Wait(target.timeout));
  HETD_ASSIGN_OR_RETURN(const View<const T> actual, result.Read<T>({.timeout = target.timeout}));
  double worst = 0;
  for (int64_t j = 0; j < actual.cols(); ++j) {
    for (int64_t i = 0; i < actual.rows(); ++i) {
      const auto error = static_cast<double>(std::abs(actual(i, j) - expected(i, j)));
      if (std::isnan(error)) return error;
      worst = std::max(worst, error);
    }
  }
  return worst / (static_cast<double>(terms) * std::numeric_limits<T>::epsilon());
}

template <typename Term>
long double Sum(int64_t count, Term term) {
  long double sum = 0;
  for (int64_t k = 0; k < count; ++k) sum += term(k);
  return sum;
}

// Every size is odd, so that no group of work-items comes out even.

template <typename T>
absl::StatusOr<double> TestAxpy(const TestTarget& target) {
  constexpr int64_t kSize = 300'007;  // Enough bytes for the pages to be pinned.
  HETD_ASSIGN_OR_RETURN(const auto x, Operand<T>::Random(target, 1, kSize));
  HETD_ASSIGN_OR_RETURN(const auto y, Operand<T>::Random(target, 2, kSize));
  return ErrorOf<T>(target, Axpy(0.75, x.buffer, y.buffer), y.buffer, 2,
                    [&](int64_t i, int64_t) { return y(i) + 0.75 * x(i); });
}

template <typename T>
absl::StatusOr<double> TestDot(const TestTarget& target) {
  constexpr int64_t kSize = 4099;
  HETD_ASSIGN_OR_RETURN(const auto x, Operand<T>::Random(target, 1, kSize));
  HETD_ASSIGN_OR_RETURN(const auto y, Operand<T>::Random(target, 2, kSize));
  HETD_ASSIGN_OR_RETURN(const auto dot, Operand<T>::Random(target, 3, 1));
  return ErrorOf<T>(
      target, Dot(x.buffer, y.buffer, dot.buffer), dot.buffer, kSize,
      [&](int64_t, int64_t) { return Sum(kSize, [&](int64_t k) { return x(k) * y(k); }); });
}

template <typename T>
absl::StatusOr<double> TestGemm(const TestTarget& target) {
  constexpr int64_t kRows = 131, kCols = 67, kDepth = 45;
  HETD_ASSIGN_OR_RETURN(const auto a, Operand<T>::Random(target, 1, kRows, kDepth));
  HETD_ASSIGN_OR_RETURN(const auto b, Operand<T>::Random(target, 2, kDepth, kCols));
  HETD_ASSIGN_OR_RETURN(const auto c, Operand<T>::Random(target, 3, kRows, kCols));
  return ErrorOf<T>(target, Gemm(-1.0, a.buffer, b.buffer, 1.0, c.buffer), c.buffer, kDepth + 1,
                    [&](int64_t i, int64_t j) {
                      return c(i, j) - Sum(kDepth, [&](int64_t k) { return a(i, k) * b(k, j); });
                    });
}

template <typename T>
absl::StatusOr<double> TestLu(const TestTarget& target) {
  constexpr int64_t kSize = 151;
  HETD_ASSIGN_OR_RETURN(const auto a, Operand<T>::Random(target, 1, kSize, kSize));
  HETD_ASSIGN_OR_RETURN(const auto b, Operand<T>::Random(target, 2, kSize));
  const SolveOptions options = {.tile = 64, .on = {target.device}, .timeout = target.timeout};
  HETD_RETURN_IF_ERROR(Solve(target.job, a.buffer, b.buffer, options).status());
  HETD_ASSIGN_OR_RETURN(const View<const T> x,
                        b.buffer.template Read<T>({.timeout = target.timeout}));
  if (!std::ranges::all_of(x.flat(), [](T value) { return std::isfinite(value); })) return NAN;
  return linear::ResidualOf(a.matrix(), formats::AsMatrix(x), b.matrix()).scaled;
}

// A user's own kernel, which needs the device's compiler.
template <typename T>
absl::StatusOr<double> TestKernel(const TestTarget& target) {
  constexpr int64_t kRows = 131, kCols = 67;
  const std::string source = absl::Substitute(
      "KERNEL $0 norm(INDEX i, INDEX j, long n, IN($0) a) { return fabs(a[i + n * j]); }",
      std::is_same_v<T, float> ? "float" : "double");
  HETD_ASSIGN_OR_RETURN(const auto a, Operand<T>::Random(target, 1, kRows, kCols));
  HETD_ASSIGN_OR_RETURN(const auto norm, Operand<T>::Random(target, 2, 1));
  return ErrorOf<T>(target, ParallelReduce(source, {kRows, kCols}, {kRows, a.buffer}, norm.buffer),
                    norm.buffer, kRows * kCols, [&](int64_t, int64_t) {
                      return Sum(kRows * kCols, [&](int64_t k) { return std::abs(a.values[k]); });
                    });
}

template <typename T>
void AddTests(std::vector<SelfTest>& tests) {
  constexpr ElementType kType = ElementTypeOf<T>();
  tests.push_back({"axpy", kType, TestAxpy<T>});
  tests.push_back({"dot", kType, TestDot<T>});
  tests.push_back({"gemm", kType, TestGemm<T>});
  tests.push_back({"lu", kType, TestLu<T>});
  tests.push_back({"kernel", kType, TestKernel<T>});
}

}  // namespace

std::vector<SelfTest> SelfTestsFor(const DeviceInfo& device) {
  std::vector<SelfTest> tests;
  AddTests<float>(tests);
  if (device.has_f64) AddTests<double>(tests);
  return tests;
}

}  // namespace hetd::diagnostics
