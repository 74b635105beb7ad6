// A flow's TOML case file, which docs/lattices.md describes.

#include <toml++/toml.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "base/toml_limits.h"
#include "client/flow/setting_options.h"
#include "client/formats/decimal.h"
#include "client/formats/input_file.h"
#include "client/formats/side_names.h"

namespace hetd::flow {
namespace {

using formats::SetChoice, formats::SetPositive, formats::SetReals, formats::Setter;

constexpr size_t kMaxSamples = 100'000;

absl::Status Refuse(const toml::node& node, absl::string_view cause) {
  if (node.source().begin.line == 0) return absl::InvalidArgumentError(cause);  // In no file.
  return absl::InvalidArgumentError(absl::StrCat("line ", node.source().begin.line, ": ", cause));
}

// A value as it would be written after a flag.
std::string TextOf(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return formats::FormatReal(number->get());
  if (!node.is_array()) return node.is_table() ? "a table" : "a boolean or a date";
  return absl::StrJoin(*node.as_array(), ",", [](std::string* out, const toml::node& entry) {
    *out += entry.is_array() ? "a list" : TextOf(entry);
  });
}

struct Key {
  std::string name;
  std::function<absl::Status(const toml::node&)> read;
};

Key Value(const std::string& name, Setter set) {
  return {name, [name, set = std::move(set)](const toml::node& node) {
            const absl::Status status = set(TextOf(node));
            return status.ok() ? status : Refuse(node, absl::StrCat(name, ": ", status.message()));
          }};
}

// An option that may be repeated takes a list of its values, or for N=VALUE a table of them.
Key Repeated(const std::string& name, const Setter& set) {
  return {name, [name, set](const toml::node& node) -> absl::Status {
            const Key one = Value(name, set);
            if (const toml::table* table = node.as_table()) {
              for (const auto& [key, value] : *table) {
                const auto assign = [&, &key = key](const std::string& text) {
                  return set(absl::StrCat(std::string(key.str()), "=", text));
                };
                HETD_RETURN_IF_ERROR(Value(name, assign).read(value));
              }
              return absl::OkStatus();
            }
            const toml::array* list = node.as_array();
            if (list == nullptr || (!list->empty() && list->front().is_number()))
              return one.read(node);
            for (const toml::node& entry : *list) HETD_RETURN_IF_ERROR(one.read(entry));
            return absl::OkStatus();
          }};
}

absl::Status ReadTable(const toml::node& node, const std::vector<Key>& keys) {
  if (!node.is_table()) return Refuse(node, "expected a table");
  for (const auto& [key, value] : *node.as_table()) {
    const std::string name = absl::StrReplaceAll(std::string(key.str()), {{"-", "_"}});
    const auto found = std::ranges::find(keys, name, &Key::name);
    if (found == keys.end()) {
      const auto add_name = [](std::string* out, const Key& known) { *out += known.name; };
      return Refuse(value, absl::StrCat("the key ", formats::Quote(name), " is not among ",
                                        absl::StrJoin(keys, ", ", add_name)));
    }
    HETD_RETURN_IF_ERROR(found->read(value));
  }
  return absl::OkStatus();
}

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
  for (const formats::Option& option : OptionsOf(settings)) {
    const std::string name =
        absl::StrReplaceAll(absl::StripPrefix(option.names, "--"), {{"-", "_"}});
    keys.push_back(option.count == formats::Option::Count::kRepeated ? Repeated(name, option.set)
                                                                     : Value(name, option.set));
  }
  return keys;
}

}  // namespace

absl::Status ReadCaseFile(const std::string& path, Settings& settings) {
  HETD_ASSIGN_OR_RETURN(
      const std::string text,
      formats::ReadWholeText(path, 4 << 20, "a case file may have at most 4 MiB"));
  HETD_RETURN_IF_ERROR(WithContext(path, CheckTomlLimits(text)));
  settings.case_file = path;
  try {
    return WithContext(path, ReadTable(toml::parse(text), KeysOf(settings)));
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": line ", error.source().begin.line, ": ",
                                                   std::string(error.description())));
  }
}

absl::Status Set(const std::string& key, const std::string& value, Settings& settings) {
  if (!value.starts_with('{') && !value.starts_with('['))
    return ReadTable(toml::table{{key, value}}, KeysOf(settings));
  const std::string text = absl::StrCat(key, " = ", value);
  HETD_RETURN_IF_ERROR(WithContext(key, CheckTomlLimits(text)));
  try {
    const toml::table parsed = toml::parse(text);
    // A copy forgets its lines, which would mean nothing to the caller.
    return WithContext(key, ReadTable(toml::table(parsed), KeysOf(settings)));
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(absl::StrCat(key, ": ", std::string(error.description())));
  }
}

}  // namespace hetd::flow
