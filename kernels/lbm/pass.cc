#include "kernels/lbm/pass.h"

#include <cmath>

#include "absl/strings/str_format.h"

namespace hetd::lbm {

using scheduler::Scalar;

void Pass::AppendTo(scheduler::Call& call) const {
  for (const int64_t value : std::initializer_list<int64_t>{
           shape.directions, shape.width, shape.rows, static_cast<int64_t>(kind), has_links[0],
           has_links[1], steps_before, reads_whole, writes_whole}) {
    call.scalars.push_back(Scalar::Integer(value));
  }
  for (const double value :
       {fluid.even_rate, fluid.odd_rate, fluid.force[0], fluid.force[1], fluid.force[2], datum}) {
    call.scalars.push_back(Scalar::Real(value));
  }
  for (const double inflow_factor : inflow_factors)
    call.scalars.push_back(Scalar::Real(inflow_factor));
}

Pass Pass::Of(scheduler::ElementType type, absl::Span<const Scalar> scalars) {
  const Scalar* next = scalars.begin();
  const auto integer = [&] { return next++->integer(); };
  const auto real = [&] { return next++->real(); };
  Pass pass{.shape = {type, static_cast<int>(integer()), integer(), integer()}};
  pass.kind = static_cast<Kind>(integer());
  pass.has_links = {integer() != 0, integer() != 0};
  pass.steps_before = integer();
  pass.reads_whole = integer() != 0;
  pass.writes_whole = integer() != 0;
  pass.fluid = {real(), real(), {real(), real(), real()}};
  pass.datum = real();
  while (next != scalars.end()) pass.inflow_factors.push_back(real());
  return pass;
}

absl::Status Pass::StatusOf(const Instability& instability) const {
  if (instability.step == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "the lattice went unstable at step %d, with tau = %.6g: a cell has density %.3g and Mach "
      "number %.3g",
      steps_before + instability.step, 1 / fluid.even_rate, instability.density,
      std::sqrt(3 * instability.speed2)));
}

Parts PartsOf(const Pass& pass, const scheduler::Launch& launch) {
  Parts parts(pass.kind == Pass::Kind::kSeam ? 2 : 1);
  const scheduler::PlacedTile* next = &launch.tiles[1];
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = {next++, next++};
    if (!pass.has_links[i]) continue;
    parts[i].links = next++;
    parts[i].values = next++;
  }
  return parts;
}

}  // namespace hetd::lbm
