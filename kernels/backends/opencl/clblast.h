// CLBlast's GEMM, bound at run time.
#pragma once

#include <clblast_c.h>

#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "scheduler/launch.h"

namespace hetd::opencl {

// Thread-safe.
class ClBlast {
 public:
  // `library` is a soname or a path. If it cannot be opened, every call is declined.
  explicit ClBlast(const std::string& library);

  // As backends::DeviceBlas::Gemm, on `queue`.
  absl::Status Gemm(cl_command_queue queue, double alpha, const scheduler::PlacedTile& a,
                    const scheduler::PlacedTile& b, double beta,
                    const scheduler::PlacedTile& c) const;

 private:
  absl::Status Bind(const std::string& library);

  decltype(&CLBlastSgemm) sgemm_ = nullptr;
  decltype(&CLBlastDgemm) dgemm_ = nullptr;
  absl::Status absence_;  // Unimplemented, with the cause, if the functions are not there.

  // Two threads that both miss CLBlast 1.5's process-wide cache of programs both store to it, and
  // the second fails. A call only enqueues, so taking turns costs little once it has compiled.
  mutable std::mutex mutex_;
};

}  // namespace hetd::opencl
