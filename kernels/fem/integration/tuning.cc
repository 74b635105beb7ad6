// The tuner's sample: distorted cells with coefficients of their own, and the textbook's loop nest
// to check some of them by.
#include <algorithm>
#include <cmath>
#include <new>
#include <numeric>
#include <random>
#include <utility>

#include "base/fem/cell.h"
#include "base/status_macros.h"
#include "hwy/aligned_allocator.h"
#include "kernels/fem/integration/variants.h"

namespace hetd::fem {
namespace {

using scheduler::ElementType;
using scheduler::Launch;
using scheduler::PlacedTile;

// The last cells are the ones checked. The sample's cells take turns with a few sets of points.
constexpr int64_t kChecked = 300, kPointSets = 128;

// More than a cache holds, and an odd number.
int64_t SampleCells(int nodes) { return 6'400'000 / std::max(nodes * nodes, 64) | 1; }

// The matrix, and then the load.
std::vector<double> TextbookIntegrals(const Cell& cell, const double* c) {
  const int n = cell.element->nodes;
  std::vector<double> out(n * (n + 1L));
  for (const auto& [weight, shapes] : cell.element->samples) {
    const Mapping map = cell.MapAt(shapes);
    Shapes d = shapes;
    for (int i = 0; i < n; ++i) std::ranges::copy(GradientOf(shapes[i], map.Inverse()), &d[i][1]);
    for (int k = 0; k < 4 * n; ++k) {
      const int i = k / 4, a = k % 4;
      const double test = weight * map.Determinant() * d[i][a];
      out[n * n + i] += test * c[kSource + a];
      for (int l = 0; l < 4 * n; ++l)
        out[i * n + l / 4] += test * c[4 * a + l % 4] * d[l / 4][l % 4];
    }
  }
  return out;
}

template <typename Real>
class CellTuningProblem final : public scheduler::TuningProblem {
 public:
  CellTuningProblem(const Launch& launch, ElementType type, const Element& element)
      : launch_(launch), element_(element), nodes_(element.nodes), cells_(SampleCells(nodes_)) {
    std::vector<std::pair<int64_t, int64_t>> shapes = {
        {nodes_ * nodes_, cells_}, {nodes_, cells_}, {1, cells_},
        {3, nodes_ * kPointSets},  {nodes_, cells_}, {kCoefficients, cells_}};
    if (!IsUnrolled(element)) shapes.emplace_back(ShapeRows(nodes_), element.samples.size());
    for (const auto& [rows, cols] : shapes) {
      const ElementType own = tiles_.size() == kCells ? ElementType::kI32 : type;
      buffers_.push_back(hwy::AllocateAligned<std::byte>(rows * cols * SizeOf(own)));
      if (buffers_.back() == nullptr) throw std::bad_alloc();
      tiles_.push_back({own, rows, cols, rows, false, false, buffers_.back().get()});
    }
    if (!IsUnrolled(element)) WriteShapes(element, type, tiles_[kShapes].host);
    launch_.tiles = tiles_;
  }

  absl::Status Fill() {
    std::minstd_rand random(nodes_);
    std::uniform_real_distribution<Real> noise(0, 0.2);
    points_.resize(3 * kPointSets * nodes_);
    for (size_t k = 0; k < points_.size(); ++k) {
      const auto place = static_cast<Real>(element_.places[k / 3 % nodes_][k % 3]);
      const Real shift = noise(random) / (element_.order == 1 ? 1 : 8);
      points_[k] = At<Real>(kPoints, 0)[k] =
          std::cmp_less(k % 3, element_.dimension) ? place + shift : 0;
    }
    for (int64_t cell = 0; cell < cells_; ++cell) {
      std::iota(At<int32_t>(kCells, cell), At<int32_t>(kCells, cell + 1),
                cell % kPointSets * nodes_);
      std::generate_n(At<Real>(kTable, cell), kCoefficients, [&] { return noise(random); });
    }
    for (size_t i = 0; i < tiles_.size() && !launch_.device.info().is_host; ++i) {
      PlacedTile& tile = tiles_[i];
      HETD_ASSIGN_OR_RETURN(memories_.emplace_back(),
                            launch_.device.Allocate(tile.rows * tile.cols * SizeOf(tile.type)));
      tile.memory = memories_.back().get();
      if (i >= kPoints) HETD_RETURN_IF_ERROR(Move(static_cast<TileAt>(i), 0, /*is_up=*/true));
    }
    return absl::OkStatus();
  }

  absl::Status Run(const scheduler::Tuning& tuning) override {
    absl::Status status = Integrate(launch_, element_, tuning);
    status.Update(launch_.queue.Finish());
    return status;
  }

  absl::StatusOr<bool> TakeResult() override {
    const int64_t first = cells_ - kChecked;
    constexpr double kTolerance = sizeof(Real) == 8 ? 1e-12 : 1e-4;
    for (const TileAt at : {kMatrices, kLoads}) HETD_RETURN_IF_ERROR(Move(at, first, false));
    bool is_right = true;
    for (int64_t cell = first; cell < cells_; ++cell) {
      double c[kCoefficients];
      std::copy_n(At<Real>(kTable, cell), kCoefficients, c);
      const absl::Span<const int32_t> nodes(At<int32_t>(kCells, cell), nodes_);
      const std::vector<double> expected = TextbookIntegrals({points_.data(), nodes, &element_}, c);
      for (const double* next = expected.data(); const TileAt at : {kMatrices, kLoads}) {
        for (Real& value : absl::MakeSpan(At<Real>(at, cell), tiles_[at].rows)) {
          is_right &= std::abs(std::exchange(value, NAN) - *next++) < kTolerance;
        }
      }
    }
    for (const TileAt at : {kMatrices, kLoads}) HETD_RETURN_IF_ERROR(Move(at, first, true));
    return is_right;
  }

  int64_t items() const override { return cells_; }

 private:
  template <typename T>
  T* At(TileAt at, int64_t column) const {
    return reinterpret_cast<T*>(tiles_[at].host +
                                column * tiles_[at].rows * SizeOf(tiles_[at].type));
  }

  // The columns from `first` on, to the device or from it.
  absl::Status Move(TileAt at, int64_t first, bool is_up) const {
    const PlacedTile& tile = tiles_[at];
    if (tile.memory == nullptr) return absl::OkStatus();
    const int64_t each = tile.rows * SizeOf(tile.type), bytes = (tile.cols - first) * each;
    const scheduler::HostRegion host = {At<std::byte>(at, first), bytes};
    const scheduler::DeviceRegion device = {tile.memory, first * each, bytes};
    absl::Status status = is_up ? launch_.queue.Upload(host, device, {bytes, 1})
                                : launch_.queue.Download(device, host, {bytes, 1});
    status.Update(launch_.queue.Finish());
    return status;
  }

  Launch launch_;
  const Element& element_;
  const int nodes_;
  const int64_t cells_;
  std::vector<double> points_;  // As they are after rounding.
  std::vector<hwy::AlignedFreeUniquePtr<std::byte[]>> buffers_;
  std::vector<std::unique_ptr<scheduler::Memory>> memories_;
  std::vector<PlacedTile> tiles_;
};

template <typename Real>
absl::StatusOr<std::unique_ptr<scheduler::TuningProblem>> Prepare(const Launch& launch,
                                                                  ElementType type,
                                                                  const Element& element) {
  auto problem = std::make_unique<CellTuningProblem<Real>>(launch, type, element);
  HETD_RETURN_IF_ERROR(problem->Fill());
  return problem;
}

}  // namespace

absl::StatusOr<std::unique_ptr<scheduler::TuningProblem>> PrepareTuningProblem(
    const Launch& launch, ElementType type, const Element& element) {
  return (type == ElementType::kF32 ? Prepare<float> : Prepare<double>)(launch, type, element);
}

}  // namespace hetd::fem
