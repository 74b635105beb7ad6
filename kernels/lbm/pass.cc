#include "kernels/lbm/pass.h"

#include <cmath>
#include <type_traits>

#include "absl/strings/str_format.h"

namespace hetd::lbm {
namespace {

using scheduler::Scalar;

// Calls visit on each member that is one scalar.
void ForEachScalar(auto& pass, const auto& visit) {
  const auto each = [&](auto&... members) { (visit(members), ...); };
  each(pass.shape.directions, pass.shape.width, pass.shape.rows, pass.shape.slips,
       pass.shape.is_sparse, pass.layers, pass.axes.along, pass.axes.row, pass.axes.layer,
       pass.limits.chunks, pass.limits.has_walls, pass.has_local_rates, pass.tau,
       pass.scale.cell_size, pass.scale.corner[0], pass.scale.corner[1], pass.scale.corner[2],
       pass.datum, pass.reads_whole, pass.writes_whole, pass.kind, pass.depth, pass.has_links[0],
       pass.has_links[1], pass.steps_before);
}

constexpr size_t kFirstPart = 2;  // Among the operands.

}  // namespace

Pass Pass::Of(const Lattice& lattice) {
  const Lattice::Parameters& parameters = lattice.parameters();
  return {.shape = lattice.shape(),
          .layers = lattice.layers(),
          .axes = lattice.axes(),
          .limits = lattice.sparse() != nullptr ? lattice.sparse()->limits() : LayerLimits(),
          .has_local_rates = parameters.fluid.has_local_rates(),
          .tau = parameters.fluid.tau,
          .scale = parameters.scale,
          .datum = lattice.datum()};
}

void Pass::AppendPart(const Lattice& lattice, const scheduler::Operand& populations, Range part,
                      scheduler::Call& call) {
  using enum scheduler::Access;
  const Range columns = lattice.PopulationColumnsOf(part), links = lattice.LinksIn(part);
  // Only steps use the links.
  const bool uses_links = has_links[call.operands.size() == kFirstPart ? 0 : 1] =
      links.size() > 0 && steps() > 0;
  call.operands.push_back(
      {populations.tile.Cols(columns.first, columns.size()), populations.access});
  call.operands.push_back({lattice.FlagsOf(part), kRead});
  if (shape.is_sparse) call.operands.push_back({lattice.sparse()->DirectoryOf(part), kRead});
  if (!uses_links) return;
  call.operands.push_back({lattice.links().Cols(links.first, links.size()), kRead});
  call.operands.push_back({lattice.link_values().Cols(links.first, links.size()), kReadWrite});
}

void Pass::AppendTo(scheduler::Call& call) const {
  ForEachScalar(*this, [&]<typename T>(const T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      call.scalars.push_back(Scalar::Real(value));
    } else {
      call.scalars.push_back(Scalar::Integer(static_cast<int64_t>(value)));
    }
  });
  for (const double inflow_factor : inflow_factors)
    call.scalars.push_back(Scalar::Real(inflow_factor));
}

Pass Pass::Of(scheduler::ElementType type, absl::Span<const Scalar> scalars) {
  const Scalar* next = scalars.begin();
  Pass pass{.shape = {.type = type}};
  ForEachScalar(pass, [&]<typename T>(T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      value = next++->real();
    } else {
      value = static_cast<T>(next++->integer());
    }
  });
  while (next != scalars.end()) pass.inflow_factors.push_back(next++->real());
  return pass;
}

absl::Status Pass::StatusOf(const Instability& instability) const {
  if (instability.step == 0) return absl::OkStatus();
  const Cell cell = axes.CellOf(instability.cell);
  std::string place = absl::StrFormat("cell (%s)", CellName(shape.dimensions(), cell));
  for (int axis = 0; axis < shape.dimensions() && scale.cell_size > 0; ++axis) {
    const double metres = scale.corner[axis] + (cell[axis] + 0.5) * scale.cell_size;
    absl::StrAppendFormat(&place, "%s%.4g%s", axis == 0 ? ", at (" : ", ",
                          std::abs(metres) < 1e-3 * scale.cell_size ? 0 : 1e3 * metres,
                          axis == shape.dimensions() - 1 ? ") mm," : "");
  }
  return absl::FailedPreconditionError(absl::StrFormat(
      "the lattice went unstable at step %d, with tau = %.6g: %s has density %.3g and Mach "
      "number %.3g",
      steps_before + instability.step, tau, place, instability.density,
      std::sqrt(3 * instability.speed2)));
}

Parts PartsOf(const Pass& pass, const scheduler::Launch& launch) {
  Parts parts(pass.kind == Pass::Kind::kSeam ? 2 : 1);
  const scheduler::PlacedTile* next = &launch.tiles[kFirstPart];
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = {next++, next++};
    if (pass.shape.is_sparse) parts[i].directory = next++;
    if (!pass.has_links[i]) continue;
    parts[i].links = next++;
    parts[i].values = next++;
  }
  return parts;
}

}  // namespace hetd::lbm
