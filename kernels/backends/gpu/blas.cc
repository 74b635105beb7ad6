#include "kernels/backends/gpu/blas.h"

#include <algorithm>
#include <initializer_list>
#include <limits>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "kernels/backends/device_blas.h"

namespace hetd::gpu {
namespace {

using backends::LeadingDimension;
using scheduler::PlacedTile;

// A product of this many operations fills any device for 100 µs or more. It runs in the background,
// or each of the many short kernels of a panel on another queue would wait for one to end.
constexpr double kBackgroundFlops = 4e9;

absl::Status CheckSizes(std::initializer_list<const PlacedTile*> tiles) {
  for (const PlacedTile* tile : tiles) {
    if (std::max({tile->rows, tile->cols, tile->stride}) > std::numeric_limits<int>::max()) {
      return absl::UnimplementedError("the library takes sizes below 2^31");
    }
  }
  return absl::OkStatus();
}

template <typename Real>
Real* AddressOf(const PlacedTile& tile) {
  return static_cast<Real*>(tile.memory->native()) + tile.offset;
}

// Gives `body` the library's calls in the precision of `tile`.
template <typename Calls, typename Body>
auto InPrecision(const Calls& library, const PlacedTile& tile, Body body) {
  return tile.type == scheduler::ElementType::kF64 ? body(library.f64) : body(library.f32);
}

}  // namespace

Blas::~Blas() {
  context_.Enter().IgnoreError();
  if (blas_.value != nullptr) libraries_.blas()->destroy(blas_.value);
  if (solver_.value != nullptr) libraries_.solver()->destroy(solver_.value);
}

template <typename Calls>
absl::Status Blas::Ready(const absl::StatusOr<Calls>& library, Handle& handle,
                         const Stream& stream) {
  if (!library.ok()) return absl::UnimplementedError(library.status().message());
  HETD_RETURN_IF_ERROR(context_.Enter());
  if (handle.value == nullptr && (handle.was_refused || library->create(&handle.value) != 0)) {
    handle = {.was_refused = true};
    return absl::UnimplementedError("the library cannot start on this device");
  }
  if (handle.stream == stream.handle()) return absl::OkStatus();
  HETD_RETURN_IF_ERROR(Check(library->set_stream(handle.value, stream.handle()), "set-up"));
  handle.stream = stream.handle();
  return absl::OkStatus();
}

absl::Status Blas::Gemm(double alpha, const PlacedTile& a, const PlacedTile& b, double beta,
                        const PlacedTile& c) {
  HETD_RETURN_IF_ERROR(CheckSizes({&a, &b, &c}));
  const bool is_long =
      2.0 * static_cast<double>(c.rows * c.cols) * static_cast<double>(a.cols) >= kBackgroundFlops;
  if (is_long && background_ == nullptr) {
    HETD_ASSIGN_OR_RETURN(background_, Stream::Create(context_, Stream::Priority::kBackground));
  }
  const auto& library = libraries_.blas();
  HETD_RETURN_IF_ERROR(Ready(library, blas_, is_long ? *background_ : stream_));

  if (is_long) HETD_RETURN_IF_ERROR(background_->Follow(stream_));
  const BlasEnums& enums = libraries_.names().enums;
  const int code = InPrecision(*library, c, [&]<typename Real>(const BlasCalls<Real>& calls) {
    const auto typed_alpha = static_cast<Real>(alpha);
    const auto typed_beta = static_cast<Real>(beta);
    return calls.gemm(blas_.value, enums.transposed[a.transposed], enums.transposed[b.transposed],
                      c.rows, c.cols, a.cols, &typed_alpha, AddressOf<Real>(a), LeadingDimension(a),
                      AddressOf<Real>(b), LeadingDimension(b), &typed_beta, AddressOf<Real>(c),
                      LeadingDimension(c));
  });
  if (is_long) HETD_RETURN_IF_ERROR(stream_.Follow(*background_));
  return Check(code, "GEMM");
}

absl::Status Blas::UnitTrsm(bool upper, const PlacedTile& t, const PlacedTile& b) {
  HETD_RETURN_IF_ERROR(CheckSizes({&t, &b}));
  const auto& library = libraries_.blas();
  HETD_RETURN_IF_ERROR(Ready(library, blas_, stream_));
  // What is stored of a transposed b is bᵀ, and that becomes bᵀ t⁻ᵀ.
  const BlasEnums& enums = libraries_.names().enums;
  const int code = InPrecision(*library, b, [&]<typename Real>(const BlasCalls<Real>& calls) {
    const Real one = 1;
    return calls.trsm(
        blas_.value, enums.right_side[b.transposed], enums.upper[upper != t.transposed],
        enums.transposed[t.transposed != b.transposed], enums.unit_diagonal,
        b.transposed ? b.cols : b.rows, b.transposed ? b.rows : b.cols, &one, AddressOf<Real>(t),
        LeadingDimension(t), AddressOf<Real>(b), LeadingDimension(b));
  });
  return Check(code, "TRSM");
}

bool Blas::HasGetrf() { return Ready(libraries_.solver(), solver_, stream_).ok(); }

absl::Status Blas::Getrf(const PlacedTile& a, scheduler::Memory* pivots) {
  const auto& library = libraries_.solver();
  HETD_RETURN_IF_ERROR(Ready(library, solver_, stream_));
  // The size of the workspace is an int too, and may be that of the matrix.
  if (a.rows * a.cols > std::numeric_limits<int>::max() / 2) {
    return absl::UnimplementedError("the library takes up to 2^30 elements");
  }
  return InPrecision(*library, a, [&]<typename Real>(const SolverCalls<Real>& calls) {
    int elements = 0;
    HETD_RETURN_IF_ERROR(Check(calls.getrf_work(solver_.value, a.rows, a.cols, AddressOf<Real>(a),
                                                LeadingDimension(a), &elements),
                               "GETRF"));
    HETD_ASSIGN_OR_RETURN(const auto work, pool_.Allocate(int64_t{elements} * sizeof(Real)));
    HETD_ASSIGN_OR_RETURN(const auto info, pool_.Allocate(sizeof(int)));
    const int code = calls.getrf(solver_.value, a.rows, a.cols, AddressOf<Real>(a),
                                 LeadingDimension(a), static_cast<Real*>(work->native()),
                                 pivots != nullptr ? static_cast<int*>(pivots->native()) : nullptr,
                                 static_cast<int*>(info->native()));
    HETD_RETURN_IF_ERROR(Check(code, "GETRF"));
    return stream_.Finish();
  });
}

absl::Status Blas::Check(int code, absl::string_view action) {
  if (code == 0) return absl::OkStatus();
  // A library has one code for all that the driver reports, such as an earlier kernel's fault.
  HETD_RETURN_IF_ERROR(stream_.Finish());
  return absl::InternalError(absl::StrCat("the library's ", action, " failed with error ", code));
}

}  // namespace hetd::gpu
