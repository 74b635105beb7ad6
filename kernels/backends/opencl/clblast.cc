#include "kernels/backends/opencl/clblast.h"

#include <algorithm>
#include <limits>

#include "base/shared_library.h"
#include "base/status_macros.h"
#include "kernels/backends/device_blas.h"
#include "kernels/backends/opencl/api.h"
#include "kernels/backends/opencl/memory.h"

namespace hetd::opencl {
namespace {

using backends::LeadingDimension;
using scheduler::PlacedTile;

CLBlastTranspose TransposeOf(const PlacedTile& tile) {
  return tile.transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

// CLBlast takes sizes as size_t, but its kernels compute addresses in int.
bool IsAddressable(const PlacedTile& tile) {
  const int64_t lines = tile.transposed ? tile.rows : tile.cols;
  return tile.offset + lines * LeadingDimension(tile) <= std::numeric_limits<int>::max();
}

}  // namespace

ClBlast::ClBlast(const std::string& library) {
  if (const absl::Status bound = Bind(library); !bound.ok()) {
    absence_ = absl::UnimplementedError(bound.message());
  }
}

absl::Status ClBlast::Bind(const std::string& library) {
  HETD_ASSIGN_OR_RETURN(const SharedLibrary opened, SharedLibrary::Open(library));
  HETD_RETURN_IF_ERROR(opened.Bind("CLBlastSgemm", sgemm_));
  return opened.Bind("CLBlastDgemm", dgemm_);
}

absl::Status ClBlast::Gemm(cl_command_queue queue, double alpha, const PlacedTile& a,
                           const PlacedTile& b, double beta, const PlacedTile& c) const {
  HETD_RETURN_IF_ERROR(absence_);
  if (!IsAddressable(a) || !IsAddressable(b) || !IsAddressable(c)) {
    return absl::UnimplementedError("CLBlast cannot address more than 2^31 elements");
  }
  if (!Memory::Of(a.memory).is_aligned() || !Memory::Of(b.memory).is_aligned() ||
      !Memory::Of(c.memory).is_aligned()) {
    return absl::UnimplementedError("CLBlast loads vectors, which need an aligned buffer");
  }
  const auto call = [&](auto gemm, auto typed_alpha, auto typed_beta) {
    const std::lock_guard lock(mutex_);
    return gemm(CLBlastLayoutColMajor, TransposeOf(a), TransposeOf(b), c.rows, c.cols, a.cols,
                typed_alpha, HandleOf(a.memory), a.offset, LeadingDimension(a),  //
                HandleOf(b.memory), b.offset, LeadingDimension(b),               //
                typed_beta, HandleOf(c.memory), c.offset, LeadingDimension(c), &queue, nullptr);
  };
  const CLBlastStatusCode code =
      c.type == scheduler::ElementType::kF64
          ? call(dgemm_, alpha, beta)
          : call(sgemm_, static_cast<float>(alpha), static_cast<float>(beta));
  // A large product works on padded copies, which it allocates before it writes anything.
  if (code == CLBlastTempBufferAllocFailure || code == CLBlastInvalidBufferSize) {
    return absl::UnimplementedError("no room for CLBlast's copies of the operands");
  }
  // CLBlast's codes extend those of OpenCL.
  return ToStatus(code, "CLBlast's GEMM");
}

}  // namespace hetd::opencl
