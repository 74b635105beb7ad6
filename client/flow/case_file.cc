// A flow's TOML case file, which docs/lattices.md describes.

#include <algorithm>

#include "base/status_macros.h"
#include "client/flow/setting_options.h"
#include "client/formats/case_keys.h"
#include "client/formats/side_names.h"

namespace hetd::flow {
namespace {

using formats::Key, formats::ReadTable, formats::Refuse, formats::Value;
using formats::SetChoice, formats::SetPositive, formats::SetReals;

constexpr size_t kMaxSamples = 100'000;

absl::Status ReadSide(const toml::node& node, Side& side) {
  std::string kind = "wall", profile;
  std::vector<double> velocity;
  std::optional<double> density;
  const Key kind_key =
      Value("kind", SetChoice(kind, {"wall", "slip", "inlet", "outlet", "periodic"}));
  HETD_RETURN_IF_ERROR(
      node.is_table()
          ? ReadTable(node, {kind_key, Value("velocity", SetReals(velocity, 2, 3)),
                             Value("profile", SetChoice(profile, {"uniform", "parabolic"})),
                             Value("density", SetPositive(density))})
          : kind_key.read(node));
  if (velocity.empty() ? kind == "inlet" || !profile.empty() : kind != "inlet" && kind != "wall") {
    return Refuse(node,
                  "an inlet or a profile needs a velocity, and otherwise only a wall has one");
  }
  if (density && kind != "outlet") return Refuse(node, "only an outlet has a density");
  if (kind == "periodic") return absl::OkStatus();
  using enum Surface::Kind;
  side.surface = Surface{.kind = kind == "wall"    ? kWall
                                 : kind == "slip"  ? kSlip
                                 : kind == "inlet" ? kInlet
                                                   : kOutlet,
                         .density = density.value_or(1)};
  std::ranges::copy(velocity, side.surface->velocity.begin());
  side.is_parabolic = profile == "parabolic";
  return absl::OkStatus();
}

absl::Status ReadSides(const toml::node& node, Settings& settings) {
  std::vector<Key> keys;
  for (const char* name : formats::kSideNames) {
    keys.push_back({name, [&side = settings.sides[keys.size()]](const toml::node& value) {
                      return ReadSide(value, side.emplace());
                    }});
  }
  return ReadTable(node, keys);
}

absl::Status ReadInflow(const toml::node& node, Settings& settings) {
  Inflow& inflow = settings.inflow.emplace();
  std::optional<double> period, ramp;
  HETD_RETURN_IF_ERROR(
      ReadTable(node, {Value("waveform", SetReals(inflow.waveform, 1, kMaxSamples)),
                       Value("period", SetPositive(period)), Value("ramp", SetPositive(ramp))}));
  if (inflow.waveform.size() > 1 && !period) return Refuse(node, "a waveform needs a period");
  inflow.period = period.value_or(0);
  inflow.ramp = ramp.value_or(0);
  return absl::OkStatus();
}

absl::Status ReadObstacles(const toml::node& node, Settings& settings) {
  if (!node.is_array()) return Refuse(node, "each obstacle begins with [[obstacle]]");
  for (const toml::node& entry : *node.as_array()) {
    Ball& ball = settings.balls.emplace_back();
    std::optional<double> radius;
    HETD_RETURN_IF_ERROR(ReadTable(entry, {Value("centre", SetReals(ball.centre, 2, 3)),
                                           Value("radius", SetPositive(radius))}));
    if (!radius || ball.centre.empty()) {
      return Refuse(entry, "an obstacle needs a centre and a radius");
    }
    ball.radius = *radius;
  }
  return absl::OkStatus();
}

absl::Status ReadOpenings(const toml::node& node, Settings& settings) {
  if (!node.is_array()) return Refuse(node, "each opening begins with [[opening]]");
  for (const toml::node& entry : *node.as_array()) {
    OpeningSettings& opening = settings.vessel.openings.emplace_back();
    std::vector<double> centre, normal;
    HETD_RETURN_IF_ERROR(ReadTable(
        entry, {Value("centre", SetReals(centre, 3, 3)), Value("normal", SetReals(normal, 3, 3)),
                Value("role", SetChoice(opening.role, kOpeningRoles)),
                Value("pressure", SetPressure(opening.outlet)),
                Value("resistance", SetResistance(opening.outlet)),
                Value("windkessel", SetWindkessel(opening.outlet))}));
    if (centre.empty()) return Refuse(entry, "an opening needs a centre");
    std::ranges::copy(centre, opening.centre.begin());
    if (!normal.empty()) std::ranges::copy(normal, opening.normal.emplace().begin());
  }
  return absl::OkStatus();
}

std::vector<Key> KeysOf(Settings& settings) {
  std::vector<Key> keys = {
      {"sides", [&](const toml::node& node) { return ReadSides(node, settings); }},
      {"inflow", [&](const toml::node& node) { return ReadInflow(node, settings); }},
      {"obstacle", [&](const toml::node& node) { return ReadObstacles(node, settings); }},
      {"opening", [&](const toml::node& node) { return ReadOpenings(node, settings); }}};
  for (const formats::Option& option : OptionsOf(settings)) keys.push_back(formats::KeyFor(option));
  return keys;
}

}  // namespace

absl::Status ReadCaseFile(const std::string& path, Settings& settings) {
  settings.case_file = path;
  return formats::ReadKeys(path, KeysOf(settings));
}

absl::Status Set(const std::string& key, const std::string& value, Settings& settings) {
  return formats::SetKey(key, value, KeysOf(settings));
}

}  // namespace hetd::flow
