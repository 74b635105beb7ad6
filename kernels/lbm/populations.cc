// The operations that set populations on the host: "lbm_initialise" and "lbm_make_whole".
#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/vector3.h"
#include "kernels/lbm/declared.h"
#include "kernels/prepared/host_steps.h"
#include "kernels/prepared/parallel.h"

namespace hetd::lbm {
namespace {

using prepared::ElementsOf;
using prepared::HostSteps;
using scheduler::Access;
using scheduler::Call;
using scheduler::Group;
using scheduler::Machine;
using scheduler::Operand;
using scheduler::TaskStream;
using scheduler::Team;
using scheduler::Tile;
using space::Dot;

// One direction's populations in a row of a full box, or in a layer of a sparse lattice.
template <typename Real>
struct Line {
  absl::Span<Real> values;
  int64_t spare;       // The elements after them that belong to no cell.
  int64_t first_cell;  // Counted from the first that is visited.
  int k;
};

// Calls visit(line) on each line of some layers. `populations` are those of the whole lattice.
template <typename Real>
absl::Status ForEachLine(const Lattice& lattice, const Tile& populations, Range layers, Team& team,
                         const auto& visit) {
  const Shape& shape = lattice.shape();
  Real* const all = ElementsOf<Real>(populations).data();
  return prepared::ForEach(team, layers.size() * shape.rows, 1, [&](int64_t row) {
    const int64_t layer = layers.first + row / shape.rows;
    int64_t pitch = shape.pitch(), width = shape.width, first_cell = row * width;
    int64_t after_last = row % shape.rows == shape.rows - 1 ? shape.layout().alignment() : 0;
    Real* lines =
        all + layer * shape.populations_in_layer() + row % shape.rows * shape.directions * pitch;
    if (const SparseIndex* const sparse = lattice.sparse()) {
      pitch = sparse->layout().Pitch(layer);
      width = lattice.CellsIn({layer, layer + 1}).size();
      first_cell = lattice.CellsIn({layers.first, layer}).size();
      after_last = kChunk;
      lines = all + sparse->layout().Start(layer) + kChunk;
      std::fill(lines - kChunk, lines, 0);
    }
    for (int k = 0; k < shape.directions; ++k) {
      visit(Line<Real>{absl::MakeSpan(lines + k * pitch, width),
                       pitch - width + (k == shape.directions - 1 ? after_last : 0), first_cell,
                       k});
    }
  });
}

// Refuses the first fluid cell of these layers whose flow cannot be.
absl::Status CheckFlowsAreFinite(const Lattice& lattice, Range layers,
                                 absl::Span<const FlowRecord> flows, Team& team) {
  const Shape& shape = lattice.shape();
  const int32_t* const flags = ElementsOf<const int32_t>(lattice.FlagsOf(layers)).data();
  const int64_t width = shape.width, pitch = shape.pitch();
  const auto is_bad = [&](int64_t i) {
    const auto& [density, u] = flows[i];
    return !(density > 0 && std::isfinite(density + Dot(u, u))) &&
           (shape.is_sparse || flags[i / width * pitch + i % width] != kSolid);
  };
  HETD_ASSIGN_OR_RETURN(const int64_t bad,
                        prepared::FindFirst(team, std::ssize(flows), width, is_bad));
  if (bad == std::ssize(flows)) return absl::OkStatus();
  const int64_t number = lattice.CellsIn(layers).first + bad;
  const Cell cell = shape.is_sparse
                        ? lattice.sparse()->cells().CellAt(number)
                        : lattice.axes().CellOf({number % width, number / width % shape.rows,
                                                 number / shape.cells_in_layer()});
  return absl::InvalidArgumentError(
      absl::StrCat("the flow must be finite and its density above 0, unlike that of cell ",
                   CellName(shape.dimensions(), cell)));
}

// With no `flows`, that of a fluid at rest. It clears the padding too, and so sets every element.
template <typename Real>
absl::Status SetEquilibrium(const Lattice& lattice, double datum, const Tile& populations,
                            Range layers, absl::Span<const FlowRecord> flows, Team& team) {
  const int dimensions = lattice.shape().dimensions();
  return ForEachLine<Real>(lattice, populations, layers, team, [&](const Line<Real>& line) {
    const Cell c = DirectionsOf(dimensions)[line.k];
    const double w = WeightOf(dimensions, line.k);
    // After a collision the momentum is half a force ahead of the velocity.
    const double pushed = 1.5 * Dot(c, lattice.parameters().fluid.force);
    const auto equilibrium = [=](const FlowRecord& flow) -> Real {
      const double cu = Dot(c, flow.velocity), u2 = Dot(flow.velocity, flow.velocity);
      return w * (flow.density * (1 + 3 * cu + 4.5 * cu * cu - 1.5 * u2) - datum + pushed);
    };
    if (flows.empty()) {
      std::ranges::fill(line.values, equilibrium({}));
    } else {
      std::ranges::transform(flows.subspan(line.first_cell, line.values.size()),
                             line.values.begin(), equilibrium);
    }
    std::fill_n(line.values.end(), line.spare, 0);
  });
}

// Lets steps go on from whatever these tiles hold, although an earlier step has failed them.
Call ClearFailures(const Tile& clock, const Tile& link_values) {
  Call call{.operands = {{clock, Access::kReadWrite}, {link_values, Access::kReadWrite}},
            .action = std::make_unique<scheduler::HostAction>()};
  call.action->clears_failure = true;
  return call;
}

}  // namespace

TaskStream Expand(LbmInitialiseArgs args, Machine machine) {
  Lattice& lattice = *args.lattice;
  const Shape shape = lattice.shape();
  const Range layers = args.flows ? LayersOfFlows(lattice, args.flows->cols(), args.first_layer)
                                  : Range{0, lattice.layers()};
  const Range columns = lattice.PopulationColumnsOf(layers);
  const Tile populations = args.populations.Cols(columns.first, columns.size());
  const absl::Span<const FlowRecord> flows = ElementsOf<const FlowRecord>(args.flows);
  HostSteps steps(machine);
  std::vector<Operand> operands = {{populations, Access::kWrite}};
  if (args.flows) {
    const Tile flags = lattice.FlagsOf(layers);
    const std::vector<Operand> inputs = {{*args.flows, Access::kRead}, {flags, Access::kRead}};
    const HostSteps::Work check = [&](Team& team) {
      return CheckFlowsAreFinite(lattice, layers, flows, team);
    };
    co_yield Group(steps.Run(inputs, check));
    if (!steps.ok() && !steps.has_failed_input()) {
      // A flow that is refused fails the run, and leaves the lattice as it was.
      const auto refusal = scheduler::Buffer::Scratch("refusal", shape.type, 1, 1);
      co_yield steps.Fail(Tile::Of(*refusal));
      co_return;
    }
    operands.push_back(inputs.front());
  }

  lattice.rounding().short_requests = 0;
  const double datum = lattice.datum_between_requests();
  const HostSteps::Work set = [&](Team& team) {
    return shape.type == scheduler::ElementType::kF32
               ? SetEquilibrium<float>(lattice, datum, args.populations, layers, flows, team)
               : SetEquilibrium<double>(lattice, datum, args.populations, layers, flows, team);
  };
  co_yield ClearFailures(args.clock, lattice.link_values());
  co_yield Group(steps.Finish(operands, set));
}

TaskStream Expand(LbmMakeWholeArgs args, Machine machine) {
  if (args.lattice->sparse() != nullptr) {
    const absl::Status refusal = absl::FailedPreconditionError(
        "the lattice stores only its fluid, so it has no populations() for a program to index; "
        "give it the storage of a full box");
    co_yield scheduler::Fail(args.populations, refusal);
    co_return;
  }
  if (args.lattice->datum_between_requests() == 0) co_return;
  args.lattice->rounding().is_whole = true;
  const Shape shape = args.lattice->shape();
  HostSteps steps(machine);
  const std::vector<Operand> operands = {{args.populations, Access::kReadWrite}};
  const HostSteps::Work add_weights = [&](Team& team) {
    const auto add = [&](const Line<float>& line) {
      const double weight = WeightOf(shape.dimensions(), line.k);
      for (float& value : line.values) value = static_cast<float>(value + weight);
    };
    return ForEachLine<float>(*args.lattice, args.populations, {0, args.lattice->layers()}, team,
                              add);
  };
  co_yield Group(steps.Finish(operands, add_weights));
}

}  // namespace hetd::lbm
