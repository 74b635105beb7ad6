// One queue's use of the vendor's BLAS and solver.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "kernels/backends/gpu/context.h"
#include "kernels/backends/gpu/libraries.h"
#include "kernels/backends/gpu/stream.h"
#include "kernels/backends/pool.h"
#include "scheduler/launch.h"

namespace hetd::gpu {

// The operations are those of backends::DeviceBlas. All that it is given must outlive it.
class Blas {
 public:
  Blas(Context& context, const MathLibraries& libraries, backends::Pool& pool, Stream& stream)
      : context_(context), libraries_(libraries), pool_(pool), stream_(stream) {}
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  absl::Status Gemm(double alpha, const scheduler::PlacedTile& a, const scheduler::PlacedTile& b,
                    double beta, const scheduler::PlacedTile& c);
  absl::Status UnitTrsm(bool upper, const scheduler::PlacedTile& t, const scheduler::PlacedTile& b);
  bool HasGetrf();
  absl::Status Getrf(const scheduler::PlacedTile& a, scheduler::Memory* pivots);

 private:
  // A library's handle owns a workspace, so each queue has its own. It is made on first use.
  struct Handle {
    LibraryHandle value = nullptr;
    StreamHandle stream = nullptr;
    bool was_refused = false;
  };

  // Readies `handle` for a call on `stream`. Unimplemented if the library is absent or gives none.
  template <typename Calls>
  absl::Status Ready(const absl::StatusOr<Calls>& library, Handle& handle, const Stream& stream);
  absl::Status Check(int code, absl::string_view action);

  Context& context_;
  const MathLibraries& libraries_;
  backends::Pool& pool_;
  Stream& stream_;
  std::unique_ptr<Stream> background_;
  Handle blas_;
  Handle solver_;
};

}  // namespace hetd::gpu
