// Integration on an accelerator. Each tuning is a program of its own.
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "base/status_macros.h"
#include "kernels/backends/real_prelude.h"
#include "kernels/fem/integration/variants.h"

namespace hetd::fem {
namespace {

constexpr char kSharedMacros[] = R"(
#define REAL(literal) $0
#define EDGE(i, m) edges[3 * (i) + (m)]
#define COEFFICIENT(k) coefficients[k]
)";

constexpr char kUnrolledMacros[] = R"(
#define LOCAL_COEFFICIENTS $0
#define LOCAL_GEOMETRY $1
#define INPUTS $2 const real* edges, $3 const real* coefficients
#define PASSED edges, coefficients
#define SHAPE Shape
#define POINT_LOOP UNROLLED
)";

constexpr char kTabulatedMacros[] = R"(
#define NODES kMaxNodes
#define SAMPLES $0
#define INPUTS const real* edges, const real* coefficients, GLOBAL const real* shapes
#define PASSED edges, coefficients, shapes
#define SHAPE(q, a, i) shapes[(q) * $1 + 4 * (i) + (a)]
#define WEIGHT(q) SHAPE(q, 0, NODES)
#define MATRIX GLOBAL real* matrix
)";

constexpr const char* kReferenceFile =
#include "reference.cl.inc"
    ;

constexpr const char* kUnrolledFiles[] = {
#include "shapes.cl.inc"
    ,
#include "integrate.cl.inc"
    ,
#include "prism.cl.inc"
    ,
#include "device.cl.inc"
};

constexpr const char* kTabulatedFiles[] = {
#include "tabulated.cl.inc"
    ,
#include "tabulated_device.cl.inc"
};

int GroupSizeOf(const Element& element, const scheduler::Tuning& tuning) {
  return kGroupSizes[IsUnrolled(element) ? tuning[kGroup] : tuning[kTabulatedGroup]];
}

std::string UnrolledPrelude(scheduler::ElementType type, int nodes,
                            const scheduler::Tuning& tuning) {
  const auto space = [&](KnobAt knob) { return tuning[knob] == 1 ? "LOCAL" : ""; };
  return backends::RealPrelude(type, {{"kNodes", nodes},
                                      {"kEdgeStride", 3 * nodes + 1},
                                      {"kByRows", kByRows},
                                      {"kByLevels", kByLevels},
                                      {"kOrder", OrderOf(nodes, tuning)},
                                      {"kIsStaged", 1 - tuning[kStores]}}) +
         absl::Substitute(kUnrolledMacros, tuning[kTableSpace], tuning[kGeometrySpace],
                          space(kGeometrySpace), space(kTableSpace));
}

std::string TabulatedPrelude(scheduler::ElementType type, const Element& element,
                             const scheduler::Tuning& tuning) {
  return backends::RealPrelude(
             type, {{"kMaxNodes", element.nodes}, {"kMaxSamples", KeptSamples(element, tuning)}}) +
         absl::Substitute(kTabulatedMacros, element.samples.size(), ShapeRows(element.nodes));
}

}  // namespace

std::string DeviceSource(scheduler::ElementType type, const Element& element,
                         const scheduler::Tuning& tuning) {
  const bool is_unrolled = IsUnrolled(element);
  return absl::StrCat(
      is_unrolled ? UnrolledPrelude(type, element.nodes, tuning)
                  : TabulatedPrelude(type, element, tuning),
      absl::Substitute("enum { kDimension = $0, kGroupSize = $1 };", element.dimension,
                       GroupSizeOf(element, tuning)),
      absl::Substitute(kSharedMacros,
                       type == scheduler::ElementType::kF32 ? "literal##f" : "literal"),
      kReferenceFile,
      is_unrolled ? absl::StrJoin(kUnrolledFiles, "") : absl::StrJoin(kTabulatedFiles, ""));
}

absl::Status IntegrateOnDevice(const scheduler::Launch& launch, const Element& element,
                               const scheduler::Tuning& tuning) {
  const scheduler::PlacedTile& loads = launch.tiles[kLoads];
  const std::string name = absl::StrCat("fem.", NameOf(loads.type), ".", element.cell_type(), ".",
                                        absl::StrJoin(tuning, ""));
  HETD_ASSIGN_OR_RETURN(scheduler::Program* const program,
                        launch.device.Load(name, DeviceSource(loads.type, element, tuning)));
  std::vector<scheduler::LaunchArgument> arguments = {
      loads.cols, static_cast<int32_t>(launch.tiles[kPoints].cols),
      static_cast<int32_t>(launch.tiles[kTable].cols)};
  for (const scheduler::PlacedTile& tile : launch.tiles) {
    arguments.insert(arguments.end(), {tile.memory, tile.offset});
  }
  if (std::ssize(launch.tiles) == kSets + (IsUnrolled(element) ? 0 : 1)) {
    arguments.insert(arguments.end(), {launch.tiles[kCells].memory, int64_t{-1}});
  }
  const int64_t group = GroupSizeOf(element, tuning);
  return launch.queue.Launch(*program, "integrate",
                             {{(loads.cols - 1) / group + 1, 1, 1}, {group, 1, 1}}, arguments);
}

}  // namespace hetd::fem
