// One queue's use of the vendor's BLAS and solver.
#pragma once

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "kernels/backends/device_blas.h"
#include "kernels/backends/gpu/context.h"
#include "kernels/backends/gpu/libraries.h"
#include "kernels/backends/gpu/stream.h"

namespace hetd::gpu {

// All that it is given must outlive it.
class Blas final : public backends::DeviceBlas {
 public:
  using Matrices = backends::Matrices;
  using Workspace = backends::Workspace;

  Blas(Context& context, const MathLibraries& libraries, Stream& stream, bool has_fast_tf32)
      : context_(context), libraries_(libraries), stream_(stream), has_fast_tf32_(has_fast_tf32) {}
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  bool TakesGemm(const Matrices& c, int64_t depth) override;
  bool Takes(Routine routine, const Matrices& written) override;

  absl::Status Gemm(Complex alpha, const Matrices& a, const Matrices& b, Complex beta,
                    const Matrices& c) override;
  absl::Status GemmInTf32(Complex alpha, const Matrices& a, const Matrices& b, Complex beta,
                          const Matrices& c) override;
  absl::Status Syrk(bool upper, bool hermitian, Complex alpha, const Matrices& a, Complex beta,
                    const Matrices& c) override;
  absl::Status Trsm(bool upper, bool unit, const Matrices& t, const Matrices& b,
                    Workspace& workspace) override;
  absl::Status Getrf(const Matrices& a, scheduler::Memory* pivots, Workspace& workspace) override;
  absl::Status Potrf(const Matrices& a, scheduler::Memory& info, Workspace& workspace) override;
  absl::Status Geqrf(const Matrices& a, const Matrices& tau, Workspace& workspace) override;
  absl::Status Ormqr(bool adjoint, const Matrices& v, const Matrices& tau, const Matrices& c,
                     Workspace& workspace) override;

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
  bool HasBlas();
  bool HasSolver();
  // Each readies its handle, and gives `body` the library's calls for the type of `like`.
  template <typename Body>
  absl::Status WithBlas(const Matrices& like, Body body);
  template <typename Body>
  absl::Status WithSolver(const Matrices& like, Body body);
  // Likewise for a product of so many multiplications, whose `body` returns the library's code.
  template <typename Body>
  absl::Status Multiply(const Matrices& like, double size, absl::string_view action, Body body);

  absl::Status Check(const Handle& handle, int code, absl::string_view action);
  // Makes `call` for each index of a batch.
  absl::Status CheckEach(const Handle& handle, int64_t count, absl::string_view action,
                         absl::FunctionRef<int(int64_t)> call);
  const BlasEnums& enums() const { return libraries_.names().enums; }
  int Operation(bool transposed, bool conjugated) const {
    return conjugated ? enums().adjoint : enums().transposed[transposed];
  }

  Context& context_;
  const MathLibraries& libraries_;
  Stream& stream_;
  const bool has_fast_tf32_;
  std::unique_ptr<Stream> background_;
  Handle blas_;
  Handle solver_;
};

}  // namespace hetd::gpu
