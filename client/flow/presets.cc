#include "client/flow/presets.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/status_macros.h"
#include "client/flow/obstacles.h"

namespace hetd::flow {
namespace {

using std::numbers::pi;
enum SideAt : uint8_t { kLeft, kRight, kBottom, kTop };

double Extent(const Case& flow, int axis) { return static_cast<double>(flow.spec.extent()[axis]); }

// Walls slip by about 48 (U / Re)² of the speed, whatever the number of cells. So a creeping flow
// gets a lower speed than the usual one, though none that takes tau below 1.
absl::Status SetSpeed(const Settings& settings, double default_speed, double default_re,
                      Case& flow) {
  constexpr double kMaxSpeedOverRe = 1.0 / 200;
  const double re = ReynoldsOf(settings, flow).value_or(default_re);
  const double most = re * std::max(kMaxSpeedOverRe, 1 / (6 * flow.length));
  const bool is_free = !settings.tau && !settings.is_of_first_release;
  return SetViscosity(settings, is_free ? std::min(default_speed, most) : default_speed, default_re,
                      flow);
}

absl::Status Periodic(const Settings& settings, Case& flow, Sides&) {
  if (settings.re || settings.velocity) {
    return absl::InvalidArgumentError("--re and --velocity need a preset; without one, give --tau");
  }
  flow.spec.tau = settings.tau.value_or(1);
  return absl::OkStatus();
}

absl::Status Cavity(const Settings& settings, Case& flow, Sides& sides) {
  flow.length = Extent(flow, 0);
  flow.runs_until_steady = true;
  HETD_RETURN_IF_ERROR(SetSpeed(settings, 0.1, 100, flow));
  std::fill_n(sides.begin(), 2 * flow.spec.dimensions(), Side{Surface()});
  sides[kTop]->surface->velocity[0] = flow.speed;
  return absl::OkStatus();
}

// The reference speed is the peak, F H² / (8 ρ ν).
absl::Status Channel(const Settings& settings, Case& flow, Sides& sides) {
  flow.length = Extent(flow, 1);
  flow.runs_until_steady = true;
  // With TRT, straight walls do not slip.
  const auto set = flow.spec.collision == Collision::kTrt ? SetViscosity : SetSpeed;
  HETD_RETURN_IF_ERROR(set(settings, 0.05, 10, flow));
  flow.spec.force[0] = 8 * flow.viscosity() * flow.speed / (flow.length * flow.length);
  if (!settings.force.empty() && settings.force[0] != 0) {
    flow.speed *= std::abs(settings.force[0]) / flow.spec.force[0];
  }
  sides[kBottom] = sides[kTop] = Side{Surface()};
  return absl::OkStatus();
}

// From an inlet at low x, past the user's obstacles or else `ball`, to an outlet.
absl::Status Stream(const Settings& settings, const Ball& ball, Case& flow, Sides& sides) {
  if (flow.geometry.solid.empty()) {
    flow.length = 2 * ball.radius;
    flow.frontal_area =
        flow.length * (ball.centre.size() == 2 ? Extent(flow, 2) : pi / 4 * flow.length);
    HETD_RETURN_IF_ERROR(AddBall(ball, flow));
  } else {
    const Silhouette shadow = SilhouetteAlongX(flow.mask());
    if (shadow.area == 0) return absl::InvalidArgumentError("the mask has no solid cell");
    flow.length = shadow.height;
    flow.frontal_area = shadow.area;
  }
  flow.geometry.surfaces[Case::kObstacle].is_measured = true;
  constexpr double kUsualSpeed = 0.05;
  HETD_RETURN_IF_ERROR(SetSpeed(settings, kUsualSpeed, 100, flow));
  sides[kLeft] = {Surface{Surface::Kind::kInlet, {flow.speed, 0, 0}}};
  sides[kRight] = {Surface{Surface::Kind::kOutlet}};
  flow.spec.inflow.ramp = QuietRamp(Extent(flow, 0));
  // Viscosity settles a creeping flow long before the fluid has passed.
  const bool is_slowed = flow.speed < kUsualSpeed && !settings.velocity && !settings.tau;
  const double pace = std::max(flow.speed, is_slowed ? 5 * flow.viscosity() / flow.length : 0);
  flow.default_steps = flow.spec.inflow.ramp + 100 * flow.length / pace;
  return absl::OkStatus();
}

// Schäfer and Turek's case 2D-2.
absl::Status Cylinder(const Settings& settings, Case& flow, Sides& sides) {
  const double diameter = Extent(flow, 1) / 4.1;
  HETD_RETURN_IF_ERROR(Stream(settings, {{2 * diameter, 2 * diameter}, diameter / 2}, flow, sides));
  sides[kLeft]->is_parabolic = true;
  sides[kBottom] = sides[kTop] = Side{Surface()};
  return absl::OkStatus();
}

// A body in a uniform stream. The ball lies a little off the middle, so that its wake can swing.
absl::Status Tunnel(const Settings& settings, Case& flow, Sides& sides) {
  const double diameter = Extent(flow, 1) / 8;
  Ball ball = {{Extent(flow, 0) / 4, Extent(flow, 1) / 2 + diameter / 50}, diameter / 2};
  if (flow.spec.dimensions() == 3) ball.centre.push_back(Extent(flow, 2) / 2);
  HETD_RETURN_IF_ERROR(Stream(settings, ball, flow, sides));
  std::fill_n(sides.begin() + kBottom, 2 * flow.spec.dimensions() - 2,
              Side{Surface{Surface::Kind::kSlip}});
  return absl::OkStatus();
}

// One wave along each of x and y, with the pressure that belongs to it.
absl::Status TaylorGreen(const Settings& settings, Case& flow, Sides&) {
  flow.length = Extent(flow, 0);
  HETD_RETURN_IF_ERROR(SetSpeed(settings, 0.02, 20, flow));
  const double kx = 2 * pi / Extent(flow, 0), ky = 2 * pi / Extent(flow, 1);
  flow.initial = [kx, ky, u = flow.speed, v = flow.speed * kx / ky](const Cell& cell) {
    const double x = kx * CentreOf(cell)[0], y = ky * CentreOf(cell)[1];
    return Flow{1 - 0.75 * (u * u * std::cos(2 * x) + v * v * std::cos(2 * y)),
                {-u * std::cos(x) * std::sin(y), v * std::sin(x) * std::cos(y), 0}};
  };
  flow.default_steps = 1 / (flow.viscosity() * (kx * kx + ky * ky));  // It decays by a factor e.
  return absl::OkStatus();
}

// The vortex that breaks down into turbulence. Its box is 2π reference lengths wide.
absl::Status TaylorGreen3d(const Settings& settings, Case& flow, Sides&) {
  if (flow.spec.size != std::vector(3, flow.spec.size[0]))
    return absl::InvalidArgumentError("taylor-green-3d needs a --size of three equal extents");
  flow.length = Extent(flow, 0) / (2 * pi);
  HETD_RETURN_IF_ERROR(SetSpeed(settings, 0.05, 1600, flow));
  flow.initial = [length = flow.length, u = flow.speed](const Cell& cell) {
    const auto [x, y, z] = Scaled(CentreOf(cell), 1 / length);
    return Flow{1 + 3 * u * u / 16 * (std::cos(2 * x) + std::cos(2 * y)) * (std::cos(2 * z) + 2),
                {u * std::sin(x) * std::cos(y) * std::cos(z),
                 -u * std::cos(x) * std::sin(y) * std::cos(z), 0}};
  };
  flow.default_steps = 20 * flow.length / flow.speed;
  return absl::OkStatus();
}

const std::vector<Preset>& Presets() {
  static const auto& presets =
      *new std::vector<Preset>{{"", {}, Periodic},
                               {"cavity", {128, 128}, Cavity},
                               {"channel", {64, 32}, Channel},
                               {"cylinder", {660, 123}, Cylinder},
                               {"taylor-green", {128, 128}, TaylorGreen},
                               {"taylor-green-3d", {128, 128, 128}, TaylorGreen3d},
                               {"tunnel", {640, 256}, Tunnel}};
  return presets;
}

}  // namespace

std::vector<std::string> PresetNames() {
  std::vector<std::string> names;
  for (const Preset& preset : Presets()) {
    if (!preset.name.empty()) names.push_back(preset.name);
  }
  return names;
}

const Preset& FindPreset(const std::string& name) {
  return *std::ranges::find(Presets(), name, &Preset::name);
}

}  // namespace hetd::flow
