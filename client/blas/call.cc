#include "client/blas/call.h"

#include <complex>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "client/blas/checks.h"
#include "client/blas/link.h"
#include "client/blas/operands.h"
#include "client/blas/settings.h"
#include "client/blas/thresholds.h"

namespace hetd::blas {
namespace {

using enum Routine;

bool IsIdentity(const Array& b, ElementType type, int64_t n) {
  const int64_t size = SizeOf(type);
  const std::vector<std::byte> zeros(n * size);
  for (int64_t j = 0; j < n; ++j) {
    const std::byte* const column = b.data + j * b.stride * size;
    if (ElementOf(b, type, j, j) != 1.0 || std::memcmp(column, zeros.data(), j * size) != 0 ||
        std::memcmp(column + (j + 1) * size, zeros.data(), (n - j - 1) * size) != 0) {
      return false;
    }
  }
  return true;
}

// What can take the place of a ?gesv whose caller discards the factors.
Routine WithoutFactors(const Call& call) {
  const int64_t n = call.n, columns = call.right_hand_sides;
  // For more columns, refinement costs more than single precision saves.
  if (PartOf(call.type) == ElementType::kF64 && columns <= std::max<int64_t>(4, n / 256))
    return kAutoSolve;
  return columns == n && IsIdentity(call.b, call.type, n) ? kInvert : kSolve;
}

// For each column of a⁻¹ = U⁻¹ L⁻¹ P, that of U⁻¹ L⁻¹.
std::vector<int32_t> ColumnsOfInverse(const Array& pivots, int64_t n) {
  std::vector<int32_t> columns(n);
  std::iota(columns.begin(), columns.end(), 0);
  for (int64_t j = n - 1; j >= 0; --j)
    std::swap(columns[j], columns[reinterpret_cast<const int32_t*>(pivots.data)[j] - 1]);
  return columns;
}

// A call's way to the pool and back.
class Transfer {
 public:
  Transfer(const Call& call, bool is_wide)
      : call_(call), operands_(OperandsOf(call)), is_wide_(is_wide) {}

  Problem Describe(int least_power) const {
    Problem problem{call_.operation, least_power};
    for (const Operand& operand : operands_) problem.operands[problem.count++] = operand.extent;
    return problem;
  }

  void Fill(const Pooled& pooled) const {
    for (size_t i = 0; i < operands_.size(); ++i) {
      const Operand& x = operands_[i];
      if ((x.use & Operand::kIn) == 0) continue;
      if (HoldsWidePivots(x)) {
        Convert<int64_t, int32_t>(x.extent.rows, x.array, pooled[i]);
      } else {
        Copy(x.extent, x.uplo, x.array, pooled[i]);
      }
    }
    // ?heevd does not read the diagonal's imaginary parts, which may hold anything.
    if (call_.operation.routine == kHeevd && IsComplex(call_.type)) {
      const int64_t size = SizeOf(call_.type);
      for (int64_t j = 0; j < call_.n; ++j)
        std::memset(pooled[0].data + j * (pooled[0].stride + 1) * size + size / 2, 0, size / 2);
    }
  }

  bool Take(const Pooled& pooled) const {
    if (PivotsOnNan(call_, pooled[0]) || PivotsOnNoise(call_, pooled[0])) return false;
    const int64_t info = InfoOf(call_, pooled[0]);
    if (call_.info != nullptr) std::memcpy(call_.info, &info, is_wide_ ? 8 : 4);
    if (call_.operation.routine == kInvert) {
      Copy(operands_[2].extent, 0, pooled[2], call_.b, ColumnsOfInverse(pooled[1], call_.n));
      return true;
    }
    for (size_t i = 0; i < operands_.size(); ++i) {
      Operand x = operands_[i];
      // After a bad pivot nothing is solved, and Cholesky has gone no further.
      if ((x.use & Operand::kOut) == 0 || (info > 0 && x.array.data == call_.b.data)) continue;
      if (info > 0 && x.uplo != 0) x.extent.rows = x.extent.cols = info;
      if (HoldsWidePivots(x)) {
        Convert<int32_t, int64_t>(x.extent.rows, pooled[i], x.array);
      } else {
        Copy(x.extent, x.uplo, pooled[i], x.array);
      }
    }
    return true;
  }

 private:
  bool HoldsWidePivots(const Operand& x) const {
    return is_wide_ && x.extent.type == ElementType::kI32;
  }

  template <typename From, typename To>
  static void Convert(int64_t count, const Array& from, const Array& to) {
    std::copy_n(reinterpret_cast<const From*>(from.data), count, reinterpret_cast<To*>(to.data));
  }

  const Call& call_;
  std::vector<Operand> operands_;
  bool is_wide_;
};

bool Send(const Call& call, const Binding& binding) {
  const std::optional<int> power = PowerNeeded(call, binding.Threads());
  if (!power || *power > MostPower() || (call.operation.routine == kGels && NeedsScaling(call)))
    return false;
  const Transfer transfer(call, binding.is_wide);
  return Relay(
      transfer.Describe(*power), [&](const Pooled& pooled) { transfer.Fill(pooled); },
      [&](const Pooled& pooled) { return transfer.Take(pooled); });
}

}  // namespace

bool Offload(Call call, const Binding& binding, const std::function<void()>& query) {
  if (!HasWork(call, query)) {
    Count(Route::kTrivial);
    return false;
  }
  if (call.operation.routine == kGesv && binding.is_numpy)
    call.operation.routine = WithoutFactors(call);
  const bool is_sent = Send(call, binding);
  Count(is_sent ? Route::kOffloaded : Route::kLocal);
  return is_sent;
}

}  // namespace hetd::blas
