// CLBlast's GEMM, bound at run time. Its other routines are left alone: each takes as long again to
// compile, SYRK runs on the same kernel, and TRSM waits for the queue.
#pragma once

#include <clblast_c.h>

#include <complex>
#include <cstdint>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "kernels/backends/device_blas.h"

namespace hetd::opencl {

// Thread-safe.
class ClBlast {
 public:
  // `library` is a soname or a path. If it cannot be opened, every call is declined.
  explicit ClBlast(const std::string& library);

  // As in backends::DeviceBlas, on `queue`.
  bool TakesGemm(const backends::Matrices& c, int64_t depth) const;
  absl::Status Gemm(cl_command_queue queue, std::complex<double> alpha, const backends::Matrices& a,
                    const backends::Matrices& b, std::complex<double> beta,
                    const backends::Matrices& c) const;

 private:
  template <typename Single, typename Batched>
  struct Calls {
    Single* gemm = nullptr;
    Batched* gemm_batched = nullptr;
  };

  absl::Status Bind(const std::string& library);

  Calls<decltype(CLBlastSgemm), decltype(CLBlastSgemmStridedBatched)> f32_;
  Calls<decltype(CLBlastDgemm), decltype(CLBlastDgemmStridedBatched)> f64_;
  Calls<decltype(CLBlastCgemm), decltype(CLBlastCgemmStridedBatched)> cf32_;
  Calls<decltype(CLBlastZgemm), decltype(CLBlastZgemmStridedBatched)> cf64_;
  absl::Status absence_;  // Unimplemented, with the cause, if the functions are not there.

  // Two threads that both miss CLBlast 1.5's process-wide cache of programs both store to it, and
  // the second fails. A call only enqueues, so taking turns costs little once it has compiled.
  mutable std::mutex mutex_;
};

}  // namespace hetd::opencl
