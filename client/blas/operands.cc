#include "client/blas/operands.h"

#include <algorithm>
#include <string_view>

namespace hetd::blas {
namespace {

using enum Routine;
using enum Operand::Use;

Operand Matrix(const Call& call, Operand::Use use, const Array& array, int64_t rows, int64_t cols,
               char uplo = 0) {
  return {{call.type, rows, cols, use != kIn}, array, use, uplo};
}

Operand Column(const Call& call, Operand::Use use, ElementType type) {
  const int64_t order = std::min(call.m, call.n);
  return {{type, order, 1, (use & kOut) != 0}, {call.column, std::max<int64_t>(order, 1)}, use, 0};
}

std::vector<Operand> SvdOperandsOf(const Call& call) {
  const char job = call.operation.job;
  const int64_t m = call.m, n = call.n;
  std::vector operands = {Matrix(call, kIn, call.a, m, n), Column(call, kOut, PartOf(call.type))};
  if (job == 'N') return operands;
  // With 'O', the one of u and vt that has the shape of a takes its place.
  operands.push_back(
      Matrix(call, kOut, job == 'O' && m >= n ? call.a : call.b, m, job == 'A' ? m : call.k));
  operands.push_back(
      Matrix(call, kOut, job == 'O' && m < n ? call.a : call.c, job == 'A' ? n : call.k, n));
  return operands;
}

// What LAPACK's manual asks for.
Workspace LeastWorkspace(const Call& call) {
  const int64_t n = call.n, k = call.k, longer = std::max(call.m, n);
  const bool is_complex = IsComplex(call.type);
  const char job = call.operation.job;
  switch (call.operation.routine) {
    case kGeqrf:
      return {.elements = n};
    case kGels:
      return {.elements = k + std::max(k, call.right_hand_sides)};
    case kHeevd:
      if (n == 1) return {nullptr, 1, 1, is_complex ? 1 : 0};
      if (job == 'N') return {nullptr, is_complex ? n + 1 : 2 * n + 1, 1, is_complex ? n : 0};
      if (is_complex) return {nullptr, n * (n + 2), 5 * n + 3, n * (2 * n + 5) + 1};
      return {nullptr, n * (2 * n + 6) + 1, 5 * n + 3};
    case kGesdd:
      if (job == 'N')
        return {.elements = is_complex ? 2 * k + longer : 3 * k + std::max(longer, 7 * k)};
      if (job == 'S') return {.elements = is_complex ? k * (k + 3) : k * (4 * k + 7)};
      if (job == 'A') return {.elements = (is_complex ? k * (k + 2) : k * (4 * k + 6)) + longer};
      return {.elements = is_complex ? k * (2 * k + 2) + longer
                                     : 3 * k + std::max(longer, k * (5 * k + 4))};
    default:
      return {};
  }
}

bool HasWorkspace(const Call& call, const std::function<void()>& query) {
  const Workspace &given = call.workspace, least = LeastWorkspace(call);
  if (least.elements == 0) return true;
  if (given.elements < 1 || given.integers < least.integers || given.reals < least.reals)
    return false;
  query();
  // For many shapes, ?gesdd needs less than its manual says, and a query then says so.
  return given.elements >= least.elements ||
         (call.operation.routine == kGesdd &&
          static_cast<double>(given.elements) >=
              ElementOf({given.work, 1}, call.type, 0, 0).real());
}

}  // namespace

std::vector<Operand> OperandsOf(const Call& call) {
  const Operation& op = call.operation;
  const int64_t m = call.m, n = call.n, k = call.k;
  // Such that it is rows x cols after `trans`.
  const auto factor = [&](const Array& array, char trans, int64_t rows, int64_t cols) {
    return trans == 'N' ? Matrix(call, kIn, array, rows, cols)
                        : Matrix(call, kIn, array, cols, rows);
  };
  const auto a = [&](Operand::Use use, char uplo = 0) {
    return Matrix(call, use, call.a, m, n, uplo);
  };
  const auto pivots = [&](Operand::Use use) { return Column(call, use, ElementType::kI32); };
  const Operand::Use sums = op.beta == 0.0 ? kOut : kInOut;
  const Operand b = Matrix(call, kInOut, call.b, std::max(m, n), call.right_hand_sides);
  switch (op.routine) {
    case kGemm:
      return {factor(call.a, op.trans_a, m, k), factor(call.b, op.trans_b, k, n),
              Matrix(call, sums, call.c, m, n)};
    case kSyrk:
    case kHerk:
      return {factor(call.a, op.trans_a, n, k), Matrix(call, sums, call.c, n, n, op.uplo)};
    case kTrsm:
    case kTrmm:
      return {Matrix(call, kIn, call.a, k, k, op.uplo), Matrix(call, kInOut, call.b, m, n)};
    case kGetrf:
      return {a(kInOut), pivots(kOut)};
    case kGetrs:
      return {a(kIn), pivots(kIn), b};
    case kGesv:
      return {a(kInOut), pivots(kOut), b};
    case kSolve:
      return {a(kChecked), pivots(kScratch), b};
    case kInvert:
      return {a(kChecked), pivots(kOut), b};
    case kAutoSolve:
      return {a(kIn), b};
    case kPotrf:
      return {a(kInOut, op.uplo)};
    case kPotrs:
      return {a(kIn, op.uplo), b};
    case kPosv:
      return {a(kInOut, op.uplo), b};
    case kGeqrf:
      return {a(kInOut), Column(call, kOut, call.type)};
    case kGels:
      return {a(kInOut), Column(call, kScratch, call.type), b};
    case kHeevd:
      if (op.job == 'N') return {a(kIn, op.uplo), Column(call, kOut, PartOf(call.type))};
      return {a(kIn, op.uplo), Column(call, kOut, PartOf(call.type)), a(kOut)};
    case kGesdd:
      return SvdOperandsOf(call);
  }
  return {};
}

bool HasWork(const Call& call, const std::function<void()>& query) {
  const Operation& op = call.operation;
  const auto is_among = [](char letter, std::string_view letters) {
    return letters.find(letter) != std::string_view::npos;
  };
  const auto is_sound = [](const Operand& x) {
    return x.extent.rows > 0 && x.extent.cols > 0 && x.array.stride >= x.extent.rows;
  };
  std::string_view transposes = "NTC";
  if (op.routine == kHerk || op.routine == kGels) transposes = IsComplex(call.type) ? "NC" : "NT";
  if (op.routine == kSyrk && IsComplex(call.type)) transposes = "NT";
  if (op.routine == kGesdd && std::min(call.b.stride, call.c.stride) < 1) return false;
  return is_among(op.side, "LR") && is_among(op.uplo, "LU") && is_among(op.diag, "NU") &&
         is_among(op.trans_a, transposes) && is_among(op.trans_b, transposes) &&
         is_among(op.job, op.routine == kGesdd ? "NSAO" : "NV") && op.alpha != 0.0 &&
         std::ranges::all_of(OperandsOf(call), is_sound) && HasWorkspace(call, query);
}

}  // namespace hetd::blas
