#include "client/flow/outlets.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "base/lattice_model.h"
#include "base/status_macros.h"

namespace hetd::flow {
namespace {

using std::numbers::pi;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

Windkessel WindkesselOf(const OutletSettings& outlet) {
  if (outlet.windkessel.empty()) return {.proximal = outlet.resistance.value_or(0)};
  return {outlet.windkessel[0], outlet.windkessel[1], outlet.windkessel[2]};
}

// Options outrank the case file's openings.
absl::StatusOr<std::vector<OutletSettings>> Gather(const VesselSettings& vessel,
                                                   const std::vector<Opening>& openings) {
  std::vector<OutletSettings> all(openings.size());
  for (size_t i = 0; i < all.size(); ++i) {
    if (openings[i].given != nullptr) all[i] = openings[i].given->outlet;
  }
  for (const auto& [number, given] : vessel.outlets) {
    if (number < 1 || number > std::ssize(all))
      return Invalid("there is no opening ", number, ": there are ", all.size(), " openings");
    OutletSettings& own = all[number - 1];
    if (given.pressure) own.pressure = given.pressure;
    if (given.resistance || !given.windkessel.empty())
      own = {own.pressure, given.resistance, given.windkessel};
  }
  return all;
}

// Ends of one size differ by a few cells, and then the first counts as the largest.
std::optional<int64_t> Largest(const std::vector<Opening>& openings, const auto& counts) {
  double largest = 0;
  for (const Opening& opening : openings)
    largest = std::max(largest, counts(opening) ? opening.area : 0);
  const auto found = std::ranges::find_if(openings, [&](const Opening& opening) {
    return counts(opening) && 20 * opening.area >= 19 * largest;
  });
  return found == openings.end() ? std::nullopt : std::optional(found - openings.begin());
}

absl::Status CheckDriving(const Settings& settings, const Outlets& outlets, int64_t inlets) {
  const VesselSettings& vessel = settings.vessel;
  if (vessel.flow_rate || settings.re || settings.inflow || inlets > 1) {
    return Invalid("opening ", outlets.inlet + 1,
                   " is the inlet and has a pressure, so it can have no flow rate, Reynolds number "
                   "or waveform, and no other inlet; --inlet chooses another");
  }
  const auto [least, most] = std::ranges::minmax(
      outlets.by_opening, {}, [](const OutletSettings& own) { return own.pressure.value_or(0); });
  if (least.pressure.value_or(0) < most.pressure.value_or(0)) return absl::OkStatus();
  return Invalid("all openings have the same pressure, so nothing flows");
}

// The outlets side by side, with no inertia, in lattice units.
class Network {
 public:
  Network(std::vector<Surface*> outlets, double resistance, double inflow, const Inflow& waveform)
      : outlets_(std::move(outlets)),
        resistance_(resistance),
        inflow_(inflow),
        waveform_(waveform) {}

  // Moves the stored pressures on from time 0 to `end`.
  void Run(double end, double ramp, std::vector<double>& stored) const {
    const int steps =
        static_cast<int>(std::ceil(kStepsInPeriod * std::min(end / waveform_.period, 100.0)));
    for (int i = 0; i < steps; ++i) {
      const double time = (i + 0.5) * end / steps, phase = std::fmod(time / waveform_.period, 1);
      const double factor =
          waveform_.waveform[static_cast<size_t>(phase * waveform_.waveform.size())];
      Advance(factor * lbm::RisenPart(time, ramp), end / steps, stored);
    }
  }

  void Advance(double factor, double duration, std::vector<double>& stored) const {
    std::vector<double> charging(stored.size()), conductances(stored.size()),
        sources(stored.size());
    double pressure = factor * inflow_, conductance = 0;
    for (size_t i = 0; i < stored.size(); ++i) {
      const Windkessel& own = outlets_[i]->windkessel;
      const double lost = TimeOf(own) > 0 ? -std::expm1(-duration / TimeOf(own)) : 1;
      stored[i] *= 1 - lost;
      charging[i] = own.distal * lost;
      conductance += conductances[i] = 1 / (resistance_ + own.proximal + charging[i]);
      sources[i] = stored[i] + (outlets_[i]->density - 1) / 3;
      pressure += conductances[i] * sources[i];
    }
    for (size_t i = 0; i < stored.size(); ++i)
      stored[i] += charging[i] * conductances[i] * (pressure / conductance - sources[i]);
  }

  static double TimeOf(const Windkessel& windkessel) {
    return windkessel.compliance * windkessel.distal;
  }

 private:
  static constexpr int kStepsInPeriod = 1024;

  const std::vector<Surface*> outlets_;
  const double resistance_, inflow_;
  const Inflow& waveform_;
};

void StartPeriodically(const std::vector<Surface*>& outlets, double resistance, double inflow,
                       const Inflow& waveform) {
  constexpr int kPeriods = 100;
  const Network network(outlets, resistance, inflow, waveform);
  double mean = 0;
  for (const double sample : waveform.waveform)
    mean += sample / static_cast<double>(waveform.waveform.size());
  std::vector<double> stored(outlets.size());
  network.Advance(mean, HUGE_VAL, stored);
  for (int i = 0; i < kPeriods; ++i) network.Run(waveform.period, /*ramp=*/0, stored);

  // What the ramp withholds is given beforehand, unless it would drain away meanwhile.
  std::vector<double> wanted = stored, ramped = stored;
  network.Run(waveform.ramp, /*ramp=*/0, wanted);
  network.Run(waveform.ramp, waveform.ramp, ramped);
  for (size_t i = 0; i < outlets.size(); ++i) {
    Windkessel& own = outlets[i]->windkessel;
    if (Network::TimeOf(own) == 0) continue;
    own.initial = stored[i] + (wanted[i] - ramped[i]) *
                                  std::exp(std::min(waveform.ramp / Network::TimeOf(own), 1.0));
  }
}

}  // namespace

absl::StatusOr<Outlets> AssignRoles(const Settings& settings, std::vector<Opening>& openings) {
  Outlets outlets;
  HETD_ASSIGN_OR_RETURN(outlets.by_opening, Gather(settings.vessel, openings));
  const auto has_role = [](const Opening& opening, const char* role) {
    return opening.given != nullptr && opening.given->role == role;
  };
  std::optional<int64_t> inlet;
  if (settings.vessel.inlet) {
    inlet = *settings.vessel.inlet - 1;
    if (*inlet >= std::ssize(openings))
      return Invalid("--inlet: there are ", openings.size(), " openings");
  } else {
    for (Opening& opening : openings) opening.is_inlet = has_role(opening, "inlet");
    inlet = Largest(openings, [](const Opening& opening) { return opening.is_inlet; });
    if (!inlet)
      inlet =
          Largest(openings, [&](const Opening& opening) { return !has_role(opening, "outlet"); });
    if (!inlet) return Invalid("every opening is an outlet");
  }
  outlets.inlet = *inlet;
  openings[*inlet].is_inlet = true;
  const int64_t inlets = std::ranges::count(openings, true, &Opening::is_inlet);
  if (inlets == std::ssize(openings)) return Invalid("every opening is an inlet");
  for (int64_t i = 0; i < std::ssize(openings); ++i) {
    const OutletSettings& own = outlets.by_opening[i];
    if (openings[i].is_inlet &&
        (own.resistance || !own.windkessel.empty() || (own.pressure && i != *inlet))) {
      return Invalid("opening ", i + 1,
                     " is an inlet. Only an outlet has a resistance or a Windkessel, and only a "
                     "single inlet a pressure; --inlet chooses another");
    }
  }
  if (outlets.are_driving()) HETD_RETURN_IF_ERROR(CheckDriving(settings, outlets, inlets));
  return outlets;
}

OutletFlows EstimateFlows(const Outlets& outlets, double resistance, double throat,
                          const Case& flow) {
  const auto area_of = [&](size_t i) {
    return pi / 4 * std::pow(flow.ports[i].diameter * flow.units.length, 2);
  };
  std::vector<size_t> ends;  // Those that have a pressure.
  for (size_t i = 0; i < flow.ports.size(); ++i) {
    if (!flow.ports[i].is_inlet || outlets.are_driving()) ends.push_back(i);
  }
  const auto pressure_of = [&](size_t i) { return outlets.by_opening[i].pressure.value_or(0); };
  OutletFlows flows;
  // The drop is viscous, and beyond a throat the jet's excess speed is lost too.
  const auto drive = [&](size_t from, double drop, double load, double exit_area) {
    if (drop <= 0) return;
    const double linear = resistance + load;
    const double quadratic =
        flow.units.density / 2 *
        std::pow(std::max(1 / std::min(throat, exit_area) - 1 / area_of(from), 0.0), 2);
    flows.driven = std::max(
        flows.driven, 2 * drop / (linear + std::sqrt(linear * linear + 4 * quadratic * drop)));
  };
  // A pulse passes the distal resistances by, and a steady flow does not.
  for (const double distal_part : {0.0, 1.0}) {
    const auto load_of = [&](size_t i) {
      const Windkessel own = WindkesselOf(outlets.by_opening[i]);
      return own.proximal +
             (own.compliance > 0 && Varies(flow.spec.inflow) ? distal_part : 1) * own.distal;
    };
    double conductance = 0, weighted_pressure = 0, area = 0;
    for (const size_t i : ends) {
      if (flow.ports[i].is_inlet) continue;
      conductance += 1 / (resistance + load_of(i));
      weighted_pressure += pressure_of(i) / (resistance + load_of(i));
      area += area_of(i);
    }
    // The inlet feeds all the outlets side by side.
    if (outlets.are_driving()) {
      drive(outlets.inlet, pressure_of(outlets.inlet) - weighted_pressure / conductance,
            std::max(1 / conductance - resistance, 0.0), area);
    }
    for (const size_t i : ends) {
      if (!flow.ports[i].is_inlet && std::ranges::any_of(ends, load_of)) {
        flows.narrowing = std::max(flows.narrowing, area_of(outlets.inlet) / area_of(i) /
                                                        (resistance + load_of(i)) / conductance);
      }
      for (const size_t j : ends)
        drive(i, pressure_of(i) - pressure_of(j), load_of(i) + load_of(j), area_of(j));
    }
  }
  return flows;
}

void SetOutlets(const Outlets& outlets, double resistance, Case& flow) {
  const Units& units = flow.units;
  const double resistance_unit = units.stress() / units.flow_rate();
  const auto has_pressure = [&](size_t i) {
    return !flow.ports[i].is_inlet || outlets.are_driving();
  };
  const auto pressure_of = [&](size_t i) {
    return outlets.by_opening[i].pressure.value_or(0) / units.stress();
  };
  double inflow = 0, highest = -HUGE_VAL;
  flow.base_pressure = HUGE_VAL;
  for (size_t i = 0; i < flow.ports.size(); ++i) {
    inflow += flow.geometry.surfaces[flow.ports[i].surface].flow_rate.value_or(0);
    if (!has_pressure(i)) continue;
    flow.base_pressure = std::min(flow.base_pressure, pressure_of(i));
    highest = std::max(highest, pressure_of(i));
  }
  std::vector<Surface*> surfaces;
  for (size_t i = 0; i < flow.ports.size(); ++i) {
    if (!has_pressure(i)) continue;
    Surface& surface = flow.geometry.surfaces[flow.ports[i].surface];
    const double excess = pressure_of(i) - flow.base_pressure;
    const Windkessel own = WindkesselOf(outlets.by_opening[i]);
    // An opening whose pressure will drive fluid in gets the profile of developed flow.
    const double inside = outlets.are_driving() ? (highest - flow.base_pressure) / 2
                                                : inflow * resistance / resistance_unit;
    const bool may_feed = own == Windkessel() && excess > inside;
    if (may_feed) {
      surface = {.kind = Surface::Kind::kInlet,
                 .velocity = flow.ports[i].normal,
                 .profile = surface.profile,
                 .flow_rate = flow.speed * pi / 4 * std::pow(flow.ports[i].diameter, 2),
                 .density = 1 + 3 * excess,
                 .stabilises_backflow = true,
                 .holds_pressure = true};
    } else {
      surface = {
          .kind = Surface::Kind::kOutlet,
          .density = 1 + 3 * excess,
          .windkessel = {own.proximal / resistance_unit,
                         Varies(flow.spec.inflow) ? own.compliance * resistance_unit / units.time
                                                  : 0,
                         own.distal / resistance_unit},
          .keeps_shear = true,
          .stabilises_backflow = true};
    }
    surfaces.push_back(&surface);
  }
  if (std::ranges::any_of(surfaces,
                          [](const Surface* own) { return own->windkessel.compliance > 0; }))
    StartPeriodically(surfaces, resistance / resistance_unit, inflow, flow.spec.inflow);
}

}  // namespace hetd::flow
