// The tabulated kernel on the CPU, with a cell in each lane. The numbers of nodes and points are
// variables here, so that one copy of the code serves every kind of cell.
#include <algorithm>

#include "kernels/fem/integration/variants.h"

#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fem/integration/tabulated_on_host.cc"
#include "hwy/foreach_target.h"
#include "kernels/backends/cpu/lanes.h"

#define REAL(literal) static_cast<real>(literal)
#define INPUTS const Inputs& __restrict inputs
#define PASSED inputs
#define NODES inputs.nodes
#define SAMPLES inputs.samples
#define SHAPE(q, a, i) inputs.shapes[(q) * ShapeRows(NODES) + 4 * (i) + (a)]
#define WEIGHT(q) SHAPE(q, 0, NODES)
#define EDGE(i, m) inputs.edges[i][m]
#define COEFFICIENT(k) inputs.coefficients[k]
#define MATRIX lanes* __restrict matrix

HWY_BEFORE_NAMESPACE();
namespace hetd::fem::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using scheduler::Launch;

template <typename Real, int kCellDimension>
struct TabulatedCells {
  HETD_LANES_PRELUDE(Real)  // NOLINT(readability-identifier-naming)
  static constexpr int kDimension = kCellDimension, kLanes = lanes::kCount, kMaxSamples = 36;

  struct Inputs {
    lanes edges[kMaxNodes][3];
    lanes coefficients[kCoefficients];
    const Real* shapes;
    int nodes, samples;
  };
#include "kernels/fem/integration/reference.cl"
#include "kernels/fem/integration/tabulated.cl"

  template <typename T>
  static T* Column(const scheduler::PlacedTile& tile, int64_t column) {
    return reinterpret_cast<T*>(tile.host) + column * tile.rows;
  }
  // Vectors may alias their elements.
  FUNCTION Real& Lane(lanes& vector, int lane) { return reinterpret_cast<Real*>(&vector)[lane]; }

  // Returns whether the cell's indices are in range. Each is read once, since the client may change
  // it.
  static bool Gather(const Launch& launch, int64_t cell, int lane, Inputs& inputs) {
    const scheduler::PlacedTile &points = launch.tiles[kPoints], &table = launch.tiles[kTable];
    bool is_in_range = true;
    const auto clamped = [&](int64_t index, int64_t count) {
      is_in_range &= index >= 0 && index < count;
      return is_in_range ? index : 0;
    };
    const Real* origin = nullptr;
    for (int i = 0; i < inputs.nodes; ++i) {
      const int32_t node = Column<int32_t>(launch.tiles[kCells], cell)[i];
      const Real* const place = Column<Real>(points, clamped(node, points.cols));
      if (i == 0) origin = place;
      for (int m = 0; m < kDimension; ++m) Lane(inputs.edges[i][m], lane) = place[m] - origin[m];
    }
    const int64_t set = launch.tiles.size() > kShapes + 1
                            ? *Column<int32_t>(launch.tiles.back(), cell)
                        : table.cols > 1 ? cell
                                         : 0;
    const Real* const own = Column<Real>(table, clamped(set, table.cols));
    for (int k = 0; k < kCoefficients; ++k) Lane(inputs.coefficients[k], lane) = own[k];
    return is_in_range;
  }

  static void Run(const Launch& launch, int kept, int64_t first, int64_t end) {
    Inputs inputs;
    inputs.shapes = Column<Real>(launch.tiles[kShapes], 0);
    inputs.nodes = static_cast<int>(launch.tiles[kCells].rows);
    inputs.samples = static_cast<int>(launch.tiles[kShapes].cols);
    for (int64_t cell = first; cell < end; cell += kLanes) {
      bool is_in_range[kLanes];
      for (int lane = 0; lane < kLanes; ++lane)
        is_in_range[lane] = Gather(launch, std::min(cell + lane, end - 1), lane, inputs);
      lanes matrix[kMaxNodes * kMaxNodes], load[kMaxNodes];
      lanes volume = IntegrateTabulated(inputs, kept, matrix, load);
      for (int lane = 0; lane < kLanes && cell + lane < end; ++lane) {
        const auto store = [&](TileAt at, lanes* from) {
          Real* const to = Column<Real>(launch.tiles[at], cell + lane);
          for (int64_t k = 0; k < launch.tiles[at].rows; ++k) to[k] = Lane(from[k], lane);
        };
        if (!is_in_range[lane]) Lane(volume, lane) = -1;
        store(kMatrices, matrix);
        store(kLoads, load);
        store(kVolumes, &volume);
      }
    }
  }
};

template <typename Real>
auto TabulatedRunFor(int dimension) {
  return dimension == 2 ? TabulatedCells<Real, 2>::Run : TabulatedCells<Real, 3>::Run;
}

absl::Status ShareTabulated(const Launch& launch, const Element& element,
                            const scheduler::Tuning& tuning) {
  constexpr int64_t kChunk = 128;
  const scheduler::PlacedTile& loads = launch.tiles[kLoads];
  const auto run = loads.type == scheduler::ElementType::kF32
                       ? TabulatedRunFor<float>(element.dimension)
                       : TabulatedRunFor<double>(element.dimension);
  const int kept = KeptSamples(element, tuning);
  return launch.team->Share((loads.cols - 1) / kChunk + 1, [&](int64_t first, int64_t end) {
    run(launch, kept, first * kChunk, std::min(end * kChunk, loads.cols));
  });
}

}  // namespace
}  // namespace hetd::fem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::fem {

HWY_EXPORT(ShareTabulated);

absl::Status IntegrateTabulatedOnHost(const scheduler::Launch& launch, const Element& element,
                                      const scheduler::Tuning& tuning) {
  return HWY_DYNAMIC_DISPATCH(ShareTabulated)(launch, element, tuning);
}

}  // namespace hetd::fem
#endif
