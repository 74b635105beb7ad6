#include "client/blas/call.h"

#include <cmath>
#include <complex>
#include <cstring>
#include <string_view>
#include <vector>

#include "client/blas/link.h"
#include "client/blas/own.h"

namespace hetd::blas {
namespace {

using enum Routine;

struct Operand {
  enum Use : uint8_t { kScratch = 0, kIn = 1, kOut = 2, kInOut = 3 };

  Extent extent;
  Array array;
  Use use;
  char uplo;
};

std::vector<Operand> OperandsOf(const Call& call) {
  using enum Operand::Use;
  const Operation& op = call.operation;
  const auto matrix = [&](Operand::Use use, const Array& array, int64_t rows, int64_t cols,
                          char uplo = 0) {
    return Operand{{call.type, rows, cols, use != kIn}, array, use, uplo};
  };
  // Such that it is rows x cols after `trans`.
  const auto factor = [&](const Array& array, char trans, int64_t rows, int64_t cols) {
    return trans == 'N' ? matrix(kIn, array, rows, cols) : matrix(kIn, array, cols, rows);
  };
  const int64_t m = call.m, n = call.n, k = call.k, order = std::min(m, n);
  const auto column = [&](Operand::Use use, ElementType type) {
    return Operand{
        {type, order, 1, use != kIn}, {call.column, std::max<int64_t>(order, 1)}, use, 0};
  };
  const Operand::Use sums = op.beta == 0.0 ? kOut : kInOut;
  const Operand::Use factors = op.routine == kGetrs || op.routine == kPotrs ? kIn : kInOut;
  const Operand b = matrix(kInOut, call.b, std::max(m, n), call.right_hand_sides);
  switch (op.routine) {
    case kGemm:
      return {factor(call.a, op.trans_a, m, k), factor(call.b, op.trans_b, k, n),
              matrix(sums, call.c, m, n)};
    case kSyrk:
    case kHerk:
      return {factor(call.a, op.trans_a, n, k), matrix(sums, call.c, n, n, op.uplo)};
    case kTrsm:
    case kTrmm:
      return {matrix(kIn, call.a, k, k, op.uplo), matrix(kInOut, call.b, m, n)};
    case kGetrf:
      return {matrix(factors, call.a, m, n), column(kOut, ElementType::kI32)};
    case kGetrs:
    case kGesv:
      return {matrix(factors, call.a, n, n), column(factors == kIn ? kIn : kOut, ElementType::kI32),
              b};
    case kPotrf:
      return {matrix(factors, call.a, n, n, op.uplo)};
    case kPotrs:
    case kPosv:
      return {matrix(factors, call.a, n, n, op.uplo), b};
    case kGeqrf:
      return {matrix(factors, call.a, m, n), column(kOut, call.type)};
    case kGels:
      return {matrix(factors, call.a, m, n), column(kScratch, call.type), b};
  }
  return {};
}

// Whether the reference routine would take the arguments, and have a product to compute. Any other
// call is left to the program's library, which reports errors and answers queries in its own way.
bool HasWork(const Call& call, const std::vector<Operand>& operands) {
  const Operation& op = call.operation;
  const auto is_among = [](char letter, std::string_view letters) {
    return letters.find(letter) != std::string_view::npos;
  };
  std::string_view transposes = "NTC";
  if (op.routine == kHerk || op.routine == kGels) transposes = IsComplex(call.type) ? "NC" : "NT";
  if (op.routine == kSyrk && IsComplex(call.type)) transposes = "NT";
  if (op.routine == kGeqrf && call.lwork < call.n) return false;
  if (op.routine == kGels && call.lwork < call.k + std::max(call.k, call.right_hand_sides))
    return false;
  return is_among(op.side, "LR") && is_among(op.uplo, "LU") && is_among(op.diag, "NU") &&
         is_among(op.trans_a, transposes) && is_among(op.trans_b, transposes) && op.alpha != 0.0 &&
         std::ranges::all_of(operands, [](const Operand& x) {
           return x.extent.rows > 0 && x.extent.cols > 0 && x.array.stride >= x.extent.rows;
         });
}

// The harmonic mean of the extents, which is in proportion to the arithmetic for each element
// copied.
double SizeOf(const Call& call) {
  return 3 / (1 / static_cast<double>(call.m) + 1 / static_cast<double>(call.n) +
              1 / static_cast<double>(call.k));
}

std::complex<double> ElementOf(const Array& a, ElementType type, int64_t i, int64_t j) {
  const auto load = [&]<typename T>(T value) {
    std::memcpy(static_cast<void*>(&value), a.data + (i + j * a.stride) * sizeof value,
                sizeof value);
    return std::complex<double>(value);
  };
  if (IsComplex(type))
    return type == ElementType::kComplexF32 ? load(std::complex<float>())
                                            : load(std::complex<double>());
  return type == ElementType::kF32 ? load(0.0F) : load(0.0);
}

// LAPACK's `info`, from the diagonal of the factors.
int32_t InfoOf(const Call& call, const Array& factors) {
  const Routine routine = call.operation.routine;
  const bool is_cholesky = routine == kPotrf || routine == kPosv;
  if (!is_cholesky && routine != kGetrf && routine != kGesv && routine != kGels) return 0;
  for (int32_t j = 0; j < call.k; ++j) {
    const std::complex<double> pivot = ElementOf(factors, call.type, j, j);
    if (is_cholesky ? !(pivot.real() > 0) : pivot == 0.0) return j + 1;
  }
  return 0;
}

// hetd takes a NaN for the largest element, and so for a pivot. Libraries differ in what they take.
bool PivotsOnNan(const Call& call, const Array& factors) {
  if (call.operation.routine != kGetrf && call.operation.routine != kGesv) return false;
  for (int32_t j = 0; j < call.k; ++j) {
    const std::complex<double> pivot = ElementOf(factors, call.type, j, j);
    if (std::isnan(pivot.real()) || std::isnan(pivot.imag())) return true;
  }
  return false;
}

// ?gels first scales an a or b that is near underflow or overflow, and solves for a zero a.
bool NeedsScaling(const Call& call) {
  const double least = PartOf(call.type) == ElementType::kF32 ? 0x1p-103 : 0x1p-970;
  const auto largest = [&](const Array& array, int64_t rows, int64_t cols) {
    double size = 0;
    for (int64_t j = 0; j < cols; ++j) {
      for (int64_t i = 0; i < rows; ++i) {
        const std::complex<double> element = ElementOf(array, call.type, i, j);
        size = std::max({size, std::abs(element.real()), std::abs(element.imag())});
      }
    }
    return size;
  };
  const double a = largest(call.a, call.m, call.n);
  const double b =
      largest(call.b, call.operation.trans_a == 'N' ? call.m : call.n, call.right_hand_sides);
  return a < least || (b > 0 && b < least) || std::max(a, b) > 1 / least;
}

Route Send(const Call& call) {
  const std::vector<Operand> operands = OperandsOf(call);
  if (!HasWork(call, operands)) return Route::kTrivial;
  if (SizeOf(call) + 0.5 < static_cast<double>(MinSize()) || HasWideIntegers() ||
      (call.operation.routine == kGels && NeedsScaling(call))) {
    return Route::kLocal;
  }
  Problem problem{call.operation};
  for (const Operand& operand : operands) problem.operands[problem.count++] = operand.extent;
  const auto fill = [&](const Pooled& pooled) {
    for (int i = 0; i < problem.count; ++i) {
      const Operand& x = operands[i];
      if ((x.use & Operand::kIn) != 0) Copy(x.extent, x.uplo, x.array, pooled[i]);
    }
  };
  const auto take = [&](const Pooled& pooled) {
    if (PivotsOnNan(call, pooled[0])) return false;
    const int32_t info = InfoOf(call, pooled[0]);
    for (int i = 0; i < problem.count; ++i) {
      Operand x = operands[i];
      // After a bad pivot nothing is solved, and Cholesky has gone no further.
      if ((x.use & Operand::kOut) == 0 || (info > 0 && x.array.data == call.b.data)) continue;
      if (info > 0 && x.uplo != 0) x.extent.rows = x.extent.cols = info;
      Copy(x.extent, x.uplo, pooled[i], x.array);
    }
    if (call.info != nullptr) *call.info = info;
    return true;
  };
  return Relay(problem, fill, take) ? Route::kOffloaded : Route::kLocal;
}

}  // namespace

bool Offload(const Call& call) {
  const Route route = Send(call);
  Count(route);
  return route == Route::kOffloaded;
}

}  // namespace hetd::blas
