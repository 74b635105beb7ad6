#include "kernels/backends/opencl/clblast.h"

#include <algorithm>
#include <limits>

#include "base/shared_library.h"
#include "base/status_macros.h"
#include "kernels/backends/opencl/api.h"
#include "kernels/backends/opencl/memory.h"

namespace hetd::opencl {
namespace {

using backends::Matrices;

// It pads a thinner product to the block of its kernel.
constexpr int64_t kMinWidth = 5;
// It compiles for many seconds for each type, and again for batches. Single real products are in
// nearly every job. The others repay that only from this many multiplications on.
constexpr double kMinToCompileFor = 1 << 27;

CLBlastTranspose OperationOn(const Matrices& x) {
  if (x.conjugated) return CLBlastTransposeConjugate;
  return x.transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

// CLBlast takes sizes as size_t, but its kernels compute addresses in int.
bool IsAddressable(const Matrices& x) {
  const int64_t lines = x.transposed ? x.rows : x.cols;
  return x.offset + (x.count - 1) * x.next + lines * x.stride <= std::numeric_limits<int>::max();
}

// In a large batched product, CLBlast takes an operand without gaps between its columns to begin
// its buffer and to have none between its matrices, whatever it is told.
bool IsMistaken(const Matrices& x) {
  return x.count > 1 && x.stride == (x.transposed ? x.cols : x.rows) &&
         (x.offset != 0 || x.next != x.rows * x.cols);
}

cl_float2 InF32(std::complex<double> z) {
  return {{static_cast<float>(z.real()), static_cast<float>(z.imag())}};
}
cl_double2 InF64(std::complex<double> z) { return {{z.real(), z.imag()}}; }

}  // namespace

ClBlast::ClBlast(const std::string& library) {
  if (const absl::Status bound = Bind(library); !bound.ok()) {
    absence_ = absl::UnimplementedError(bound.message());
  }
}

absl::Status ClBlast::Bind(const std::string& library) {
  HETD_ASSIGN_OR_RETURN(const SharedLibrary opened, SharedLibrary::Open(library));
  absl::Status status;
  const auto bind = [&](const std::string& name, auto& calls) {
    status.Update(opened.Bind(name, calls.gemm));
    status.Update(opened.Bind(name + "StridedBatched", calls.gemm_batched));
  };
  bind("CLBlastSgemm", f32_);
  bind("CLBlastDgemm", f64_);
  bind("CLBlastCgemm", cf32_);
  bind("CLBlastZgemm", cf64_);
  return status;
}

bool ClBlast::TakesGemm(const Matrices& c, int64_t depth) const {
  if (!absence_.ok() || depth == 0 || std::min(c.rows, c.cols) < kMinWidth) return false;
  const double size = static_cast<double>(c.rows * c.cols) * static_cast<double>(depth * c.count);
  return (IsReal(c.type) && c.count == 1) || size >= kMinToCompileFor;
}

absl::Status ClBlast::Gemm(cl_command_queue queue, std::complex<double> alpha, const Matrices& a,
                           const Matrices& b, std::complex<double> beta, const Matrices& c) const {
  HETD_RETURN_IF_ERROR(absence_);
  if (!IsAddressable(a) || !IsAddressable(b) || !IsAddressable(c)) {
    return absl::UnimplementedError("CLBlast cannot address more than 2^31 elements");
  }
  if (!Memory::Of(a.memory).is_aligned() || !Memory::Of(b.memory).is_aligned() ||
      !Memory::Of(c.memory).is_aligned()) {
    return absl::UnimplementedError("CLBlast loads vectors, which need an aligned buffer");
  }
  if (IsMistaken(a) || IsMistaken(b) || IsMistaken(c)) {
    return absl::UnimplementedError("CLBlast may ignore the offsets of this batch");
  }
  const auto call = [&](const auto& calls, auto typed_alpha, auto typed_beta) {
    const std::lock_guard lock(mutex_);
    if (c.count == 1) {
      return calls.gemm(CLBlastLayoutColMajor, OperationOn(a), OperationOn(b), c.rows, c.cols,
                        a.cols, typed_alpha, HandleOf(a.memory), a.offset, a.stride,
                        HandleOf(b.memory), b.offset, b.stride, typed_beta, HandleOf(c.memory),
                        c.offset, c.stride, &queue, nullptr);
    }
    return calls.gemm_batched(CLBlastLayoutColMajor, OperationOn(a), OperationOn(b), c.rows, c.cols,
                              a.cols, typed_alpha, HandleOf(a.memory), a.offset, a.stride, a.next,
                              HandleOf(b.memory), b.offset, b.stride, b.next, typed_beta,
                              HandleOf(c.memory), c.offset, c.stride, c.next, c.count, &queue,
                              nullptr);
  };
  CLBlastStatusCode code = CLBlastSuccess;
  if (IsReal(c.type)) {
    code = NeedsF64(c.type) ? call(f64_, alpha.real(), beta.real())
                            : call(f32_, InF32(alpha).s[0], InF32(beta).s[0]);
  } else {
    code = NeedsF64(c.type) ? call(cf64_, InF64(alpha), InF64(beta))
                            : call(cf32_, InF32(alpha), InF32(beta));
  }
  // A large product works on padded copies, which it allocates before it writes anything.
  if (code == CLBlastTempBufferAllocFailure || code == CLBlastInvalidBufferSize) {
    return absl::UnimplementedError("no room for CLBlast's copies of the operands");
  }
  // CLBlast's codes extend those of OpenCL.
  return ToStatus(code, "CLBlast's GEMM");
}

}  // namespace hetd::opencl
