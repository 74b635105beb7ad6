// Integration on an accelerator. Each tuning is a program of its own.
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "base/status_macros.h"
#include "kernels/backends/real_prelude.h"
#include "kernels/fem/integration/variants.h"

namespace hetd::fem {
namespace {

constexpr char kMacros[] = R"(
#define REAL(literal) $0
#define LOCAL_COEFFICIENTS $1
#define LOCAL_GEOMETRY $2
#define INPUTS $3 const real* edges, $4 const real* coefficients
#define PASSED edges, coefficients
#define SHAPE Shape
#define EDGE(i, m) edges[3 * (i) + (m)]
#define COEFFICIENT(k) coefficients[k]
#define POINT_LOOP UNROLLED
)";

constexpr const char* kFiles[] = {
#include "shapes.cl.inc"
    ,
#include "integrate.cl.inc"
    ,
#include "prism.cl.inc"
    ,
#include "device.cl.inc"
};

}  // namespace

std::string DeviceSource(scheduler::ElementType type, int nodes, const scheduler::Tuning& tuning) {
  std::string source = backends::RealPrelude(type, {{"kNodes", nodes},
                                                    {"kEdgeStride", 3 * nodes + 1},
                                                    {"kByRows", kByRows},
                                                    {"kByLevels", kByLevels},
                                                    {"kOrder", OrderOf(nodes, tuning)},
                                                    {"kIsStaged", 1 - tuning[kStores]},
                                                    {"kGroupSize", kGroupSizes[tuning[kGroup]]}});
  const auto space = [&](KnobAt knob) { return tuning[knob] == 1 ? "LOCAL" : ""; };
  absl::SubstituteAndAppend(
      &source, kMacros, type == scheduler::ElementType::kF32 ? "literal##f" : "literal",
      tuning[kTableSpace], tuning[kGeometrySpace], space(kGeometrySpace), space(kTableSpace));
  for (const char* file : kFiles) source += file;
  return source;
}

absl::Status IntegrateOnDevice(const scheduler::Launch& launch, const scheduler::Tuning& tuning) {
  const scheduler::PlacedTile& loads = launch.tiles[kLoads];
  const auto nodes = static_cast<int>(loads.rows);
  HETD_ASSIGN_OR_RETURN(scheduler::Program* const program,
                        launch.device.Load(absl::StrCat("fem.", NameOf(loads.type), ".", nodes, ".",
                                                        absl::StrJoin(tuning, "")),
                                           DeviceSource(loads.type, nodes, tuning)));
  std::vector<scheduler::LaunchArgument> arguments = {
      loads.cols, static_cast<int32_t>(launch.tiles[kPoints].cols),
      static_cast<int32_t>(launch.tiles[kTable].cols)};
  for (const scheduler::PlacedTile& tile : launch.tiles) {
    arguments.insert(arguments.end(), {tile.memory, tile.offset});
  }
  if (launch.tiles.size() == kSets) {
    arguments.insert(arguments.end(), {launch.tiles[kCells].memory, int64_t{-1}});
  }
  const int64_t group = kGroupSizes[tuning[kGroup]];
  return launch.queue.Launch(*program, "integrate",
                             {{(loads.cols - 1) / group + 1, 1, 1}, {group, 1, 1}}, arguments);
}

}  // namespace hetd::fem
