// The unrolled kernels on the CPU, with a cell in each lane. Cells' records are transposed in
// registers on their way in and out.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "kernels/fem/integration/variants.h"

#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fem/integration/on_host.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"
#include "kernels/backends/cpu/lanes.h"

#define REAL(literal) static_cast<real>(literal)
#define INPUTS const Inputs& inputs
#define PASSED inputs
#define SHAPE(q, a, i) (__builtin_constant_p(q) ? Shape(q, a, i) : inputs.shapes[q][a][i])
#define EDGE(i, m) inputs.edges[i][m]
#define COEFFICIENT(k) inputs.coefficients[k]
#define POINT_LOOP _Pragma("GCC unroll 1")

HWY_BEFORE_NAMESPACE();
namespace hetd::fem::HWY_NAMESPACE {  // NOLINT(readability-identifier-naming)
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using scheduler::Launch;

constexpr int64_t kChunkCells = 256;

template <typename Real, int kCellNodes>
struct Cells {
  HETD_LANES_PRELUDE(Real)  // NOLINT(readability-identifier-naming)
  using Tag = typename lanes::Tag;
  static constexpr int kNodes = kCellNodes, kDimension = 3, kLanes = lanes::kCount;

  struct Inputs {
    lanes edges[kNodes][3];
    lanes coefficients[kCoefficients];
    Real shapes[kNodes][4][kNodes];
  };
#include "kernels/fem/integration/reference.cl"
#include "kernels/fem/integration/shapes.cl"
  // The next need those.
#include "kernels/fem/integration/integrate.cl"
#include "kernels/fem/integration/prism.cl"

  // Seen as one array, element c of vector e goes to place c * kCount + e: each round sorts the
  // elements by one bit of c.
  template <int kCount>
  FUNCTION void Transpose([[maybe_unused]] lanes* vectors) {
#if HWY_TARGET != HWY_SCALAR
    UNROLLED
    for (int width = 1; width < kLanes; width *= 2) {
      lanes sorted[kCount];
      UNROLLED
      for (int i = 0; i < kCount / 2; ++i) {
        sorted[i] = hn::ConcatEven(Tag(), vectors[2 * i + 1].v, vectors[2 * i].v);
        sorted[i + kCount / 2] = hn::ConcatOdd(Tag(), vectors[2 * i + 1].v, vectors[2 * i].v);
      }
      UNROLLED
      for (int i = 0; i < kCount; ++i) vectors[i] = sorted[i];
    }
#endif
  }

  template <int kCount>
  FUNCTION void Store(lanes* vectors, int present, bool streams, Real* to) {
    Transpose<kCount>(vectors);
    if (HWY_LIKELY(streams && present == kLanes)) {
      UNROLLED
      for (int i = 0; i < kCount; ++i) hn::Stream(vectors[i].v, Tag(), to + i * kLanes);
      return;
    }
    Real padded[kCount * kLanes];
    UNROLLED
    for (int i = 0; i < kCount; ++i) {
      hn::StoreU(vectors[i].v, Tag(), (present == kLanes ? to : padded) + i * kLanes);
    }
    if (present < kLanes) std::memcpy(to, padded, sizeof(Real) * kCount * present);
  }

  template <typename T>
  static T* Column(const Launch& launch, TileAt at, int64_t column) {
    return reinterpret_cast<T*>(launch.tiles[at].host) + column * launch.tiles[at].rows;
  }

  // Coordinate m of one node of each cell. The vector is put together in registers: a gather
  // instruction takes several times as long on AMD's processors, and a load of scalars that have
  // just been stored waits for them to reach the cache.
  template <size_t... kLane>
  FUNCTION lanes Coordinates(const Real* points, const uint32_t* nodes, int m,
                             std::index_sequence<kLane...>) {
    using Vector [[gnu::vector_size(kLanes * sizeof(Real))]] = Real;
    const Vector vector = {(points + size_t{3} * nodes[kLane * kNodes])[m]...};
    return hn::LoadU(Tag(), reinterpret_cast<const Real*>(&vector));
  }

  // Copies the cells' nodes, since the client may change them, and brings them into range. Spare
  // lanes get node 0. Returns a bit for each cell that had one out of range.
  FUNCTION uint32_t CopyNodes(const Launch& launch, int64_t first, int present, uint32_t* nodes) {
    const hn::Rebind<uint32_t, Tag> d;
    const auto last = static_cast<uint32_t>(launch.tiles[kPoints].cols - 1);
    const uint32_t* from = Column<uint32_t>(launch, kCells, first);
    uint32_t padded[kLanes * kNodes];
    if (HWY_UNLIKELY(present < kLanes)) {
      std::fill(std::copy_n(from, present * kNodes, padded), std::end(padded), 0);
      from = padded;
    }
    auto highest = hn::Zero(d);
    UNROLLED
    for (int k = 0; k < kLanes * kNodes; k += kLanes) {
      const auto given = hn::LoadU(d, from + k);
      highest = hn::Max(highest, given);
      hn::StoreU(hn::Min(given, hn::Set(d, last)), d, nodes + k);
    }
    if (HWY_LIKELY(hn::AllFalse(d, hn::Gt(highest, hn::Set(d, last))))) return 0;
    uint32_t strays = 0;
    for (int k = 0; k < kLanes * kNodes; ++k) strays |= (from[k] > last ? 1U : 0U) << k / kNodes;
    return strays;
  }

  // Returns a bit for each cell with an index out of range.
  static HWY_NOINLINE uint32_t Gather(const Launch& launch, int64_t first, int present,
                                      Inputs& inputs) {
    uint32_t nodes[kLanes * kNodes];
    uint32_t strays = CopyNodes(launch, first, present, nodes);
    const Real* const points = Column<Real>(launch, kPoints, 0);
    UNROLLED
    for (int i = 0; i < kNodes; ++i) {
      UNROLLED
      for (int m = 0; m < 3; ++m) {
        const lanes x = Coordinates(points, nodes + i, m, std::make_index_sequence<kLanes>());
        inputs.edges[i][m] = i == 0 ? x : x - inputs.edges[0][m];
      }
    }

    const auto set_count = static_cast<uint32_t>(launch.tiles[kTable].cols);
    const int32_t* const sets =
        launch.tiles.size() > kSets ? Column<int32_t>(launch, kSets, 0) : nullptr;
    const Real* records[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const int64_t cell = first + std::min(lane, present - 1);
      const uint32_t set = sets != nullptr ? sets[cell] : set_count > 1 ? cell : 0;
      strays |= (set >= set_count ? 1U : 0U) << lane;
      records[lane] = Column<Real>(launch, kTable, std::min(set, set_count - 1));
    }
    UNROLLED
    for (int done = 0; done < kCoefficients; done += kLanes) {
      const int from = std::min(done, kCoefficients - kLanes);
      lanes square[kLanes];
      UNROLLED
      for (int lane = 0; lane < kLanes; ++lane)
        square[lane] = hn::LoadU(Tag(), records[lane] + from);
      Transpose<kLanes>(square);
      UNROLLED
      for (int k = 0; k < kLanes; ++k) inputs.coefficients[from + k] = square[k];
    }
    return strays;
  }

  template <Order kLoops>
  static HWY_NOINLINE void Compute(const Inputs& __restrict inputs, lanes* __restrict matrix,
                                   lanes* __restrict load, Real* __restrict volumes) {
    hn::StoreU(IntegrateInOrder(inputs, kLoops, matrix, load).v, Tag(), volumes);
  }

  static void Run(const Launch& launch, const scheduler::Tuning& tuning, int64_t first,
                  int64_t end) {
    Inputs inputs;
    for (int k = 0; k < 4 * kNodes * kNodes; ++k) {
      const int q = k / (4 * kNodes), a = k / kNodes % 4, i = k % kNodes;
      inputs.shapes[q][a][i] = Shape(q, a, i);
    }
    const auto is_aligned = [&](TileAt at) {
      return reinterpret_cast<uintptr_t>(Column<Real>(launch, at, first)) % sizeof(lanes) == 0;
    };
    const auto compute =
        std::array{Compute<kByPoints>, Compute<kByRows>,
                   Compute < kNodes == 6 ? kByLevels : kByPoints > }[OrderOf(kNodes, tuning)];
    const bool streams = tuning[kStores] == 0 && is_aligned(kMatrices) && is_aligned(kLoads);
    const bool has_own_table = launch.tiles.size() == kSets && launch.tiles[kTable].cols > 1;
    for (int64_t cell = first; cell < end; cell += kLanes) {
      const auto present = static_cast<int>(std::min<int64_t>(end - cell, kLanes));
      const uint32_t strays = Gather(launch, cell, present, inputs);
      // The arithmetic is long enough for the next cells' coefficients to arrive.
      for (size_t at = 0; has_own_table && at < kCoefficients * kLanes; at += 64 / sizeof(Real)) {
        __builtin_prefetch(Column<Real>(launch, kTable, cell + 2 * kLanes) + at, 0, 2);
      }
      lanes matrix[kNodes * kNodes], load[kNodes];
      Real volumes[kLanes];
      compute(inputs, matrix, load, volumes);
      Store<kNodes * kNodes>(matrix, present, streams, Column<Real>(launch, kMatrices, cell));
      Store<kNodes>(load, present, streams, Column<Real>(launch, kLoads, cell));
      Real* const out = Column<Real>(launch, kVolumes, cell);
      if (HWY_LIKELY(strays == 0 && present == kLanes)) {
        std::memcpy(out, volumes, sizeof volumes);
        continue;
      }
      for (int lane = 0; lane < present; ++lane)
        out[lane] = (strays >> lane & 1) != 0 ? -1 : volumes[lane];
    }
    hwy::FlushStream();
  }
};

template <typename Real>
auto RunFor(int64_t nodes) {
  return nodes == 4 ? Cells<Real, 4>::Run : nodes == 6 ? Cells<Real, 6>::Run : Cells<Real, 8>::Run;
}

absl::Status Share(const Launch& launch, const scheduler::Tuning& tuning) {
  const scheduler::PlacedTile& loads = launch.tiles[kLoads];
  const auto run = loads.type == scheduler::ElementType::kF32 ? RunFor<float>(loads.rows)
                                                              : RunFor<double>(loads.rows);
  return launch.team->Share((loads.cols - 1) / kChunkCells + 1, [&](int64_t first, int64_t end) {
    run(launch, tuning, first * kChunkCells, std::min(end * kChunkCells, loads.cols));
  });
}

}  // namespace
}  // namespace hetd::fem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetd::fem {

HWY_EXPORT(Share);

absl::Status IntegrateUnrolledOnHost(const scheduler::Launch& launch,
                                     const scheduler::Tuning& tuning) {
  return HWY_DYNAMIC_DISPATCH(Share)(launch, tuning);
}

}  // namespace hetd::fem
#endif
