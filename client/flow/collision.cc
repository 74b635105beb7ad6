#include "client/flow/collision.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"

namespace hetd::flow {
namespace {

// Of the peak speed over the viscosity, in lattice units. BGK fails from about one and a half times
// this, first at the inlets and outlets.
constexpr double kMaxCellReynolds = 14;
// TRT's odd rate falls to nothing with the viscosity, and then an inlet's profile overshoots. That
// costs 1% of a pipe's pressure drop at the first of these, and 3% at the second.
constexpr double kBestForTrt = 1, kMaxForTrt = 5;

// Only an outlet with the lowest pressure is surely meant to let fluid out.
void StabiliseBackflow(Case& flow) {
  double least = HUGE_VAL;
  for (const Surface& surface : flow.geometry.surfaces) {
    if (surface.kind == Surface::Kind::kOutlet) least = std::min(least, surface.density);
  }
  for (Surface& surface : flow.geometry.surfaces)
    surface.stabilises_backflow |=
        surface.kind == Surface::Kind::kInlet || surface.density == least;
}

void KeepCollision(Case& flow) {
  const double cell_re = flow.peak_speed / flow.viscosity();
  if (flow.spec.collision == Collision::kCumulant) {
    StabiliseBackflow(flow);
  } else if (const bool is_trt = flow.spec.collision == Collision::kTrt;
             flow.is_vessel() && cell_re > (is_trt ? kMaxForTrt : kMaxCellReynolds)) {
    flow.warnings.push_back(absl::StrFormat(
        "the Reynolds number of a cell reaches %.3g, so the run may %sgo unstable; raise "
        "--resolution, or use --collision auto",
        cell_re, is_trt ? "be inaccurate or " : ""));
  }
}

}  // namespace

Collision CollisionNamed(const std::string& name) {
  return name == "trt"        ? Collision::kTrt
         : name == "cumulant" ? Collision::kCumulant
                              : Collision::kBgk;
}

bool SwitchToCumulant(double peak_speed, Case& flow) {
  const double cell_re = peak_speed / flow.viscosity();
  if (!(cell_re > kMaxCellReynolds)) return false;
  flow.spec.collision = Collision::kCumulant;
  StabiliseBackflow(flow);
  flow.why_collision =
      absl::StrFormat("the Reynolds number of a cell reaches %.3g, and BGK is safe up to %g",
                      cell_re, kMaxCellReynolds);
  return true;
}

absl::Status ChooseCollision(const Settings& settings, Case& flow) {
  if (flow.peak_speed >= 1) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the fluid would move %.3g cells in a step, and a lattice needs well below 1; lower "
        "--velocity or --tau",
        flow.peak_speed));
  }
  if (settings.collision != "auto") {
    KeepCollision(flow);
    return absl::OkStatus();
  }
  if (settings.is_of_first_release) return absl::OkStatus();
  if (SwitchToCumulant(flow.peak_speed, flow)) return absl::OkStatus();
  const auto may_go_either_way = [&](const Port& port) {
    return !port.is_inlet && flow.geometry.surfaces[port.surface].holds_pressure;
  };
  if (std::ranges::any_of(flow.ports, may_go_either_way)) {
    flow.spec.collision = Collision::kCumulant;
    flow.why_collision =
        "an outlet's pressure may turn its flow round, and BGK's cells would ring there";
  } else if (flow.spec.rheology && flow.peak_speed <= kBestForTrt * flow.viscosity()) {
    flow.spec.collision = Collision::kTrt;
    flow.why_collision = "BGK's walls would move with the viscosity";
  }
  return absl::OkStatus();
}

}  // namespace hetd::flow
