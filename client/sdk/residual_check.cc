#include "client/sdk/residual_check.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <random>

#include "absl/functional/function_ref.h"
#include "base/status_macros.h"
#include "hetd/dense.h"

namespace hetd::internal {
namespace {

constexpr int64_t kMostExactRows = 128;
constexpr int64_t kSketchRows = 16;
constexpr int64_t kBandRows = 2048;

// The columns of `sizes_`. The last has ‖a‖∞ at its top.
enum Size { kOfB, kOfX, kOfResidual, kOfA, kSizes };

using Element = absl::FunctionRef<double(int64_t, int64_t)>;

template <typename T>
absl::Status FillAs(const Buffer& buffer, Element element) {
  HETD_ASSIGN_OR_RETURN(const View<T> view, buffer.Overwrite<T>());
  for (int64_t j = 0; j < view.cols(); ++j) {
    for (int64_t i = 0; i < view.rows(); ++i) view(i, j) = static_cast<float>(element(i, j));
  }
  return absl::OkStatus();
}

absl::StatusOr<Buffer> Filled(const Job& job, const BufferSpec& spec, Element element) {
  HETD_ASSIGN_OR_RETURN(Buffer buffer, job.CreateBuffer(spec));
  const auto fill = spec.type == ElementType::kF32          ? FillAs<float>
                    : spec.type == ElementType::kF64        ? FillAs<double>
                    : spec.type == ElementType::kComplexF32 ? FillAs<std::complex<float>>
                                                            : FillAs<std::complex<double>>;
  HETD_RETURN_IF_ERROR(fill(buffer, element));
  return buffer;
}

// So that a solve repeats, warnings and all.
std::mt19937 FixedSequence() { return std::mt19937(1); }  // NOLINT: it is meant to be predictable.

// Calls add(first, count) for each run of columns of b, so that no task is too large for a device.
void ForEachBlock(const Tile& b, int64_t tile, absl::FunctionRef<void(int64_t, int64_t)> add) {
  const int64_t width = tile > 0 ? tile : 64;
  for (int64_t j = 0; j < b.cols(); j += width) add(j, std::min(width, b.cols() - j));
}

// The largest element of each of these columns.
Task Maxima(const Tile& x, const Tile& row, int64_t first, int64_t count) {
  return {"amax", {In(x.Cols(first, count)), Out(row.Cols(first, count))}, {}};
}

template <typename Real>
absl::StatusOr<double> Worst(const Buffer& sizes, int64_t n, int64_t& bytes_copied) {
  using Limits = std::numeric_limits<Real>;
  HETD_ASSIGN_OR_RETURN(const View<const Real> size, sizes.Read<Real>());
  bytes_copied += size.bytes_copied();
  const auto count = static_cast<long double>(n);
  double worst = 0;
  for (int64_t j = 0; j < size.rows(); ++j) {
    const long double a = size(0, kOfA), x = size(j, kOfX), b = size(j, kOfB);
    // What underflow may have left in the sketch is no error of the solve.
    const long double error = size(j, kOfResidual) - count * Limits::min() * (1 + x);
    const auto scaled = static_cast<double>(error / (a * x + b) / (count * Limits::epsilon() / 2));
    // If the sketch has overflowed, it tells nothing.
    if (std::isfinite(error) && scaled > worst) worst = scaled;
  }
  return worst;
}

}  // namespace

absl::StatusOr<ResidualCheck> ResidualCheck::Create(const Job& job, const System& system) {
  const Tile &a = system.a, &b = *system.b;
  const bool is_exact = a.rows() <= kMostExactRows && a.cols() <= kMostExactRows;
  const int64_t rows = is_exact ? a.rows() : kSketchRows;
  const int64_t band = std::min(a.rows(), kBandRows), bands = (a.rows() - 1) / band + 1;
  std::mt19937 random = FixedSequence();
  HETD_ASSIGN_OR_RETURN(
      Buffer w, Filled(job, {a.type(), rows, band, {.name = "W"}}, [&](int64_t i, int64_t j) {
        if (is_exact) return i == j ? 1.0 : 0.0;
        return random() % 2 == 0 ? 1.0 : -1.0;
      }));
  HETD_ASSIGN_OR_RETURN(
      Buffer sketch,
      job.CreateBuffer(
          {a.type(), bands * rows, a.cols() + b.cols(), {.scratch = true, .name = "sketch"}}));
  HETD_ASSIGN_OR_RETURN(Buffer sizes,
                        job.CreateBuffer({PartOf(a.type()), b.cols(), kSizes, {.name = "sizes"}}));
  return ResidualCheck(system, std::move(w), std::move(sketch), std::move(sizes));
}

void ResidualCheck::AddBefore(Graph& graph, int64_t tile) const {
  const Tile b = system_.right_hand_sides();
  const TileGrid of_a(system_.a, w_.cols(), system_.a.cols()), of_b(b, w_.cols(), b.cols());
  for (int64_t i = 0; i < of_a.rows(); ++i) {
    const Tile w = w_.tile().Cols(0, of_a(i).rows());
    graph.Add(TiledGemm(1, w, of_a(i), 0, Band(w_a(), i), tile));
    ForEachBlock(b, tile, [&](int64_t first, int64_t count) {
      graph.Add(Gemm(1, w, of_b(i).Cols(first, count), 0, Band(w_b(), i).Cols(first, count)));
    });
  }
  ForEachBlock(b, tile, [&](int64_t first, int64_t count) {
    graph.Add(Maxima(b, sizes(kOfB), first, count));
  });
  graph.Add(TiledNorm1(system_.a.Transposed(), sizes(kOfA).Cols(0, 1), tile));
}

void ResidualCheck::AddAfter(Graph& graph, int64_t tile) const {
  const Tile x = system_.solutions();
  ForEachBlock(x, tile, [&](int64_t first, int64_t count) {
    for (int64_t i = 0; i < sketch_.rows() / w_.rows(); ++i)
      graph.Add(
          Gemm(1, Band(w_a(), i), x.Cols(first, count), -1, Band(w_b(), i).Cols(first, count)));
    graph.Add(Maxima(w_b(), sizes(kOfResidual), first, count));
    graph.Add(Maxima(x, sizes(kOfX), first, count));
  });
}

absl::StatusOr<double> ResidualCheck::Read(int64_t& bytes_copied) const {
  const auto worst = sizes_.type() == ElementType::kF32 ? Worst<float> : Worst<double>;
  return worst(sizes_, system_.a.cols(), bytes_copied);
}

absl::StatusOr<Buffer> TrialRightHandSide(const Job& job, const Tile& a) {
  std::mt19937 random = FixedSequence();
  return Filled(job, {a.type(), a.rows(), 1, {.name = "trial"}},
                [&](int64_t, int64_t) { return static_cast<double>(random()) * 0x1p-31 - 1; });
}

}  // namespace hetd::internal
