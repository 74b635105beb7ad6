#include "kernels/backends/gpu/blas_calls.h"

#include <type_traits>

#include "base/status_macros.h"

namespace hetd::gpu {
namespace {

// Binds the symbols of one library, and keeps the first failure.
struct Binder {
  template <typename Function>
  void operator()(const std::string& name, Function*& function) {
    status.Update(file.Bind(prefix + name, function));
  }
  template <typename Function>
  void IfPresent(const std::string& name, Function*& function) const {
    file.Bind(prefix + name, function).IgnoreError();
  }

  const SharedLibrary& file;
  std::string prefix;
  std::string suffix;
  absl::Status status{};
};

template <typename T>
void BindCalls(Binder& bind, const std::string& letter, BlasCalls<T>& calls) {
  bind(letter + "gemv" + bind.suffix, calls.gemv);
  bind(letter + "gemm" + bind.suffix, calls.gemm);
  bind(letter + "gemmStridedBatched", calls.gemm_batched);
  bind(letter + "syrk" + bind.suffix, calls.syrk);
  bind(letter + (std::is_floating_point_v<T> ? "syrk" : "herk") + bind.suffix, calls.herk);
  bind(letter + "trsm" + bind.suffix, calls.trsm);
  bind(letter + "trsmBatched", calls.trsm_batched);
  bind.IfPresent(letter + "getrfBatched", calls.getrf_batched);
  bind.IfPresent(letter + "geqrfBatched", calls.geqrf_batched);
}

template <typename T>
void BindCalls(Binder& bind, const std::string& letter, SolverCalls<T>& calls) {
  const std::string ormqr = letter + (std::is_floating_point_v<T> ? "ormqr" : "unmqr");
  bind(letter + "getrf_bufferSize", calls.getrf_work);
  bind(letter + "getrf", calls.getrf);
  bind(letter + "potrf_bufferSize", calls.potrf_work);
  bind(letter + "potrf", calls.potrf);
  bind(letter + "potrfBatched", calls.potrf_batched);
  bind(letter + "geqrf_bufferSize", calls.geqrf_work);
  bind(letter + "geqrf", calls.geqrf);
  bind(ormqr + "_bufferSize", calls.ormqr_work);
  bind(ormqr, calls.ormqr);
}

template <template <typename> typename Calls>
absl::StatusOr<Library<Calls>> BindAll(Binder bind) {
  Library<Calls> library;
  bind("Create" + bind.suffix, library.create);
  bind("Destroy" + bind.suffix, library.destroy);
  bind("SetStream" + bind.suffix, library.set_stream);
  bind.IfPresent("SetAtomicsMode", library.set_atomics);
  bind.IfPresent("SetMathMode", library.set_math);
  BindCalls(bind, "S", library.f32);
  BindCalls(bind, "D", library.f64);
  BindCalls(bind, "C", library.cf32);
  BindCalls(bind, "Z", library.cf64);
  HETD_RETURN_IF_ERROR(bind.status);
  return library;
}

}  // namespace

absl::StatusOr<Library<BlasCalls>> BindBlas(const SharedLibrary& file, const std::string& prefix,
                                            const std::string& suffix) {
  return BindAll<BlasCalls>({file, prefix, suffix});
}

absl::StatusOr<Library<SolverCalls>> BindSolver(const SharedLibrary& file,
                                                const std::string& prefix) {
  return BindAll<SolverCalls>({file, prefix, ""});
}

}  // namespace hetd::gpu
