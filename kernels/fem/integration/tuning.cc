// The tuner's sample: distorted cells with coefficients of their own, and the textbook's loop nest
// to check some of them by.
#include <algorithm>
#include <cmath>
#include <new>
#include <random>
#include <utility>

#include "base/status_macros.h"
#include "hwy/aligned_allocator.h"
#include "kernels/fem/integration/variants.h"

namespace hetd::fem {
namespace {

using scheduler::ElementType;
using scheduler::Launch;
using scheduler::PlacedTile;

// More than a cache holds, and an odd number. The last cells are the ones checked.
constexpr int64_t kSampleCells = 100'001, kChecked = 300, kSamplePoints = 1024;

template <int kCellNodes>
struct Reference {
  static constexpr int kNodes = kCellNodes;
  using real = double;  // NOLINT(readability-identifier-naming)
#define FUNCTION static
#define REAL(literal) literal
#include "kernels/fem/integration/shapes.cl"

  // Adds to the matrix, which the load follows.
  static void Integrate(const double (*x)[3], const double* c, double* out) {
    for (int q = 0; q < kNodes; ++q) {
      double j[3][3] = {}, d[4][kNodes] = {};
      for (int k = 0; k < 9 * kNodes; ++k) {
        j[k % 3][k / 3 % 3] += Shape(q, k % 3 + 1, k / 9) * x[k / 9][k / 3 % 3];
      }
      const auto cofactor = [&](int a, int m) {
        return j[(a + 1) % 3][(m + 1) % 3] * j[(a + 2) % 3][(m + 2) % 3] -
               j[(a + 1) % 3][(m + 2) % 3] * j[(a + 2) % 3][(m + 1) % 3];
      };
      const double det =
          j[0][0] * cofactor(0, 0) + j[0][1] * cofactor(0, 1) + j[0][2] * cofactor(0, 2);
      for (int i = 0; i < kNodes; ++i) {
        d[0][i] = Shape(q, 0, i);
        for (int k = 0; k < 9; ++k)
          d[k % 3 + 1][i] += cofactor(k / 3, k % 3) / det * Shape(q, k / 3 + 1, i);
      }
      for (int k = 0; k < 4 * kNodes; ++k) {
        const int i = k / 4, a = k % 4;
        const double test = PointWeight() * det * d[a][i];
        out[kNodes * kNodes + i] += test * c[16 + a];
        for (int l = 0; l < 4 * kNodes; ++l)
          out[i * kNodes + l / 4] += test * c[4 * a + l % 4] * d[l % 4][l / 4];
      }
    }
  }
};

template <typename Real>
class CellTuningProblem final : public scheduler::TuningProblem {
 public:
  CellTuningProblem(const Launch& launch, ElementType type, int nodes)
      : launch_(launch), nodes_(nodes) {
    for (const auto& [rows, cols] :
         std::initializer_list<std::pair<int64_t, int64_t>>{{nodes * nodes, kSampleCells},
                                                            {nodes, kSampleCells},
                                                            {1, kSampleCells},
                                                            {3, kSamplePoints},
                                                            {nodes, kSampleCells},
                                                            {kCoefficients, kSampleCells}}) {
      const ElementType own = tiles_.size() == kCells ? ElementType::kI32 : type;
      buffers_.push_back(hwy::AllocateAligned<std::byte>(rows * cols * SizeOf(own)));
      if (buffers_.back() == nullptr) throw std::bad_alloc();
      tiles_.push_back({own, rows, cols, rows, false, false, buffers_.back().get()});
    }
    launch_.tiles = tiles_;
  }

  absl::Status Fill() {
    constexpr int kCorners[3][8] = {{0, 1, 2, 4}, {0, 1, 2, 4, 5, 6}, {0, 1, 3, 2, 4, 5, 7, 6}};
    std::minstd_rand random(nodes_);
    std::uniform_real_distribution<Real> noise(0, 0.2);
    for (int k = 0; k < 3 * kSamplePoints; ++k)
      At<Real>(kPoints, 0)[k] = (k / 3 >> k % 3 & 1) + noise(random);
    for (int64_t cell = 0; cell < kSampleCells; ++cell) {
      for (int i = 0; i < nodes_; ++i) {
        At<int32_t>(kCells, cell)[i] = 8 * cell % kSamplePoints + kCorners[nodes_ / 2 - 2][i];
      }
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
    absl::Status status = Integrate(launch_, tuning);
    status.Update(launch_.queue.Finish());
    return status;
  }

  absl::StatusOr<bool> TakeResult() override {
    constexpr int64_t kFirst = kSampleCells - kChecked;
    constexpr double kTolerance = sizeof(Real) == 8 ? 1e-12 : 1e-4;
    for (const TileAt at : {kMatrices, kLoads}) HETD_RETURN_IF_ERROR(Move(at, kFirst, false));
    bool is_right = true;
    for (int64_t cell = kFirst; cell < kSampleCells; ++cell) {
      double x[8][3], c[kCoefficients], expected[72] = {};
      for (int i = 0; i < nodes_; ++i) {
        std::copy_n(At<Real>(kPoints, At<int32_t>(kCells, cell)[i]), 3, x[i]);
      }
      std::copy_n(At<Real>(kTable, cell), kCoefficients, c);
      (nodes_ == 4   ? Reference<4>::Integrate
       : nodes_ == 6 ? Reference<6>::Integrate
                     : Reference<8>::Integrate)(x, c, expected);
      for (const double* next = expected; const TileAt at : {kMatrices, kLoads}) {
        for (Real& value : absl::MakeSpan(At<Real>(at, cell), tiles_[at].rows)) {
          is_right &= std::abs(std::exchange(value, NAN) - *next++) < kTolerance;
        }
      }
    }
    for (const TileAt at : {kMatrices, kLoads}) HETD_RETURN_IF_ERROR(Move(at, kFirst, true));
    return is_right;
  }

  int64_t items() const override { return kSampleCells; }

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
  const int nodes_;
  std::vector<hwy::AlignedFreeUniquePtr<std::byte[]>> buffers_;
  std::vector<std::unique_ptr<scheduler::Memory>> memories_;
  std::vector<PlacedTile> tiles_;
};

template <typename Real>
absl::StatusOr<std::unique_ptr<scheduler::TuningProblem>> Prepare(const Launch& launch,
                                                                  ElementType type, int nodes) {
  auto problem = std::make_unique<CellTuningProblem<Real>>(launch, type, nodes);
  HETD_RETURN_IF_ERROR(problem->Fill());
  return problem;
}

}  // namespace

absl::StatusOr<std::unique_ptr<scheduler::TuningProblem>> PrepareTuningProblem(const Launch& launch,
                                                                               ElementType type,
                                                                               int nodes) {
  return (type == ElementType::kF32 ? Prepare<float> : Prepare<double>)(launch, type, nodes);
}

}  // namespace hetd::fem
