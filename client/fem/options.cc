#include "client/fem/options.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/fem/expression.h"
#include "client/fem/series.h"
#include "client/formats/case_keys.h"
#include "client/formats/decimal.h"
#include "client/linear/iteration.h"

namespace hetd::fem {
namespace {

using formats::Option;

constexpr double kMaxSteps = 1e9;

constexpr GroupOption kGroupOptions[] = {
    {"conductivity", "[GROUP=]K", "One number, or one for each axis (default: 1)",
     &Options::conductivity, false},
    {"capacity", "[GROUP=]RHO_C", "The density times the specific heat, for --time (default: 1)",
     &Options::capacity, false},
    {"source", "[GROUP=]VALUE", "What a unit of volume makes; sources add up", &Options::source,
     false},
    {"dirichlet", "GROUP=VALUE",
     "Fix u on a group, `boundary`, or x_low to z_high; an expression or a .npy",
     &Options::dirichlet, false},
    {"neumann", "GROUP=FLUX", "The inward flux through a surface", &Options::neumann, false},
    {"robin", "GROUP=H,AMBIENT", "A surface whose outward flux is H (u - AMBIENT)", &Options::robin,
     false},
    {"young", "[GROUP=]E", "Young's modulus, which selects elasticity", &Options::young, true},
    {"poisson", "[GROUP=]NU", "Poisson's ratio", &Options::poisson, true},
    {"density", "[GROUP=]RHO", "For --gravity", &Options::density, true},
    {"fix", "GROUP[=AXES]", "Hold a group still, or only along axes such as y or xz", &Options::fix,
     true},
    {"displacement", "GROUP=X,Y[,Z]", "Move a group so far; an empty part stays free",
     &Options::displacement, true},
    {"pressure", "GROUP=P", "On a surface; a positive one pushes on the body", &Options::pressure,
     true},
    {"traction", "GROUP=X,Y[,Z]", "The force on a unit of a surface's area", &Options::traction,
     true}};

// Those that are given, by their flags.
using Given = std::initializer_list<std::pair<const char*, bool>>;

absl::Status RefuseAny(Given options, const char* cause) {
  for (const auto& [flag, is_given] : options) {
    if (is_given) return absl::InvalidArgumentError(absl::StrCat(flag, " ", cause));
  }
  return absl::OkStatus();
}

absl::Status CheckPhysics(const Options& options) {
  const bool is_elastic = options.is_elastic();
  const char* const cause = is_elastic ? "is not for elasticity, which --young selects"
                                       : "is for elasticity, so it needs --young";
  for (const GroupOption& option : kGroupOptions) {
    const std::vector<GroupValues>& given = options.*option.member;
    if (option.is_elastic != is_elastic && !given.empty())
      return absl::InvalidArgumentError(absl::StrCat("--", option.name, " ", cause));
    if (option.value_name[0] != '[' && std::ranges::count(given, "", &GroupValues::group) > 0)
      return absl::InvalidArgumentError(absl::StrCat("--", option.name, " needs a group"));
  }
  if (!is_elastic) {
    return RefuseAny({{"--plane", !options.plane.empty()},
                      {"--gravity", !options.gravity.empty()},
                      {"--picture von-mises", options.picture == "von-mises"}},
                     cause);
  }
  return RefuseAny({{"--coefficients", options.coefficients.has_value()},
                    {"--material", !options.materials.empty()},
                    {"--time", options.time.has_value()},
                    {"--precision f32", options.precision == "f32"},
                    {"--method bicgstab", options.method == "bicgstab"},
                    {"--method gmres", options.method == "gmres"},
                    {"--picture flux", options.picture == "flux"}},
                   cause);
}

absl::Status CheckTime(const Options& options) {
  if (!options.time) {
    return RefuseAny({{"--time-step", options.time_step.has_value()},
                      {"--initial", options.initial.has_value()},
                      {"--every", options.every != 0},
                      {"--series", !options.series.empty()},
                      {"a .pvd output", !CollectionPaths(options).empty()}},
                     "needs --time");
  }
  const auto is_bad = [](double value) { return !(std::isnormal(value) && value > 0); };
  HETD_RETURN_IF_ERROR(RefuseAny(
      {{"--time", is_bad(*options.time)}, {"--time-step", is_bad(options.time_step.value_or(1))}},
      "must be a finite number above 0"));
  HETD_RETURN_IF_ERROR(formats::CheckAtLeast("--every", options.every, 0));
  if (options.time_step && *options.time / *options.time_step > kMaxSteps)
    return absl::InvalidArgumentError("--time-step is so short that --time needs over 1e9 steps");
  if (!options.series.empty() && options.probes.empty())
    return absl::InvalidArgumentError("--series records the probes, so it needs a --probe");
  return RefuseAny({{"--precision f32", options.precision == "f32"}},
                   "is not for --time, whose steps are taken in f64");
}

// Where groups meet, the last entry counts. So a flag takes the place of the file's entry for its
// group, and only other flags come last.
std::vector<GroupValues> Overridden(const std::vector<GroupValues>& file,
                                    const std::vector<GroupValues>& flags) {
  std::vector<GroupValues> all;
  const auto has = [](const std::vector<GroupValues>& list, const GroupValues& entry) {
    return std::ranges::count(list, entry.group, &GroupValues::group) > 0;
  };
  for (const GroupValues& entry : file) {
    if (!has(flags, entry)) {
      all.push_back(entry);
    } else if (!has(all, entry)) {
      std::ranges::copy_if(flags, std::back_inserter(all),
                           [&](const GroupValues& flag) { return flag.group == entry.group; });
    }
  }
  std::ranges::copy_if(flags, std::back_inserter(all),
                       [&](const GroupValues& flag) { return !has(file, flag); });
  return all;
}

std::vector<formats::Key> CaseKeys(Options& options) {
  std::vector<formats::Key> keys;
  for (const Option& option : CaseOptions(options)) keys.push_back(formats::KeyFor(option));
  linear::IterationSettings& iteration = options.iteration;
  keys.push_back(formats::Value(
      "preconditioner", formats::SetChoice(iteration.preconditioner, linear::kPreconditioners)));
  keys.push_back(formats::Value("tolerance", formats::SetPositive(iteration.tolerance)));
  keys.push_back(
      formats::Value("max_iterations", formats::SetOptionalInteger(iteration.max_iterations, 0)));
  return keys;
}

}  // namespace

absl::Span<const GroupOption> GroupOptions() { return kGroupOptions; }

// A group's name may hold '=' too.
formats::Setter AddForGroup(std::vector<GroupValues>& target, const std::string& value_name) {
  return [&target, value_name](const std::string& text) {
    const size_t at = FindAssignment(text);
    if (at > 0 && at < text.size() - 1 && !text.empty()) {
      target.push_back({text.substr(0, at), text.substr(at + 1)});
    } else if (at == std::string::npos && value_name.starts_with("[GROUP")) {
      target.push_back({"", text});
    } else if (at == std::string::npos && value_name.starts_with("GROUP[")) {
      target.push_back({text});
    } else {
      return formats::Expected("a group, then '=', then a value", text);
    }
    return absl::OkStatus();
  };
}

std::vector<Option> CaseOptions(Options& options) {
  using formats::SetChoice, formats::SetPositive;
  std::vector<Option> all;
  for (const GroupOption& option : kGroupOptions) {
    all.push_back({absl::StrCat("--", option.name), option.value_name, option.help,
                   AddForGroup(options.*option.member, option.value_name),
                   Option::Count::kRepeated});
  }
  const auto set_initial = [&options](const std::string& text) {
    options.initial = text;
    return absl::OkStatus();
  };
  const auto add_probe = [&options](const std::string& text) {
    return formats::SetReals(options.probes.emplace_back(), 2, 3)(text);
  };
  all.insert(
      all.end(),
      {{"--gravity", "X,Y[,Z]", "The acceleration, which acts on --density",
        formats::SetReals(options.gravity, 2, 3)},
       {"--plane", "KIND", "stress or strain, for elasticity on a plane mesh",
        SetChoice(options.plane, kPlanes)},
       {"--time", "END", "Step through time until then", SetPositive(options.time)},
       {"--time-step", "DT", "The longest step (default: END / 100)",
        SetPositive(options.time_step)},
       {"--initial", "VALUE", "u at the start: an expression or a .npy (default: 0)", set_initial},
       {"--order", "1|2", "Of the cells (default: the mesh's own)",
        formats::SetOptionalInteger(options.order, 1)},
       {"--probe", "X,Y[,Z]", "Report the solution at a point; may be repeated", add_probe,
        Option::Count::kRepeated},
       {"--every", "STEPS", "Write the outputs as a series too",
        formats::SetInteger(options.every, 1)},
       {"--picture", "QUANTITY",
        "For a .png: u (default), flux, or von-mises (default in elasticity)",
        SetChoice(options.picture, kPictures)},
       {"--wedges", "KIND",
        "Prisms in a .vtu: lagrange (default), or plain ones in the order classic or gmsh",
        SetChoice(options.wedges, kWedges)},
       {"--stabilisation", "NAME",
        "Of convection: auto (default), supg for --matrix and --rhs too, or none",
        SetChoice(options.stabilisation, kStabilisations)},
       {"--separate-bodies", "",
        "Accept solids that touch without sharing nodes, and a file with only part of a model",
        formats::SetFlag(options.separate_bodies), Option::Count::kFlag},
       {"--precision", "TYPE", "f64 (default) or f32",
        SetChoice(options.precision, formats::kPrecisions)},
       {"--method", "NAME", "cg, bicgstab or gmres (default: by the coefficients)",
        SetChoice(options.method, linear::kIterativeMethods)}});
  return all;
}

absl::Status ApplyCaseFile(Options& options) {
  if (options.case_file.empty()) return absl::OkStatus();
  Options file;
  HETD_RETURN_IF_ERROR(formats::ReadKeys(options.case_file, CaseKeys(file)));
  // A stored job must know its files from its flags.
  if (!file.files().inputs.empty()) {
    return absl::InvalidArgumentError(options.case_file +
                                      ": a case file names no other file; give that by a flag");
  }
  // --displacement overrides --fix, but a flag overrides the file.
  for (const GroupValues& held : options.fix)
    std::erase_if(file.displacement,
                  [&](const GroupValues& moved) { return moved.group == held.group; });
  for (const GroupOption& option : kGroupOptions) {
    options.*option.member = Overridden(file.*option.member, options.*option.member);
  }
  options.probes.insert(options.probes.begin(), file.probes.begin(), file.probes.end());
  const auto fill = [&](auto... members) {
    const Options unset = {};
    ((options.*members = options.*members == unset.*members ? file.*members : options.*members),
     ...);
  };
  fill(&Options::gravity, &Options::plane, &Options::time, &Options::time_step, &Options::initial,
       &Options::order, &Options::every, &Options::picture, &Options::wedges,
       &Options::stabilisation, &Options::separate_bodies, &Options::precision, &Options::method);
  linear::IterationSettings& iteration = options.iteration;
  if (iteration.preconditioner.empty()) iteration.preconditioner = file.iteration.preconditioner;
  if (!iteration.tolerance) iteration.tolerance = file.iteration.tolerance;
  if (!iteration.max_iterations) iteration.max_iterations = file.iteration.max_iterations;
  return absl::OkStatus();
}

absl::Status CheckOptions(const Options& options) {
  using formats::CheckChoice;
  HETD_RETURN_IF_ERROR(CheckChoice("--stabilisation", options.stabilisation, kStabilisations));
  HETD_RETURN_IF_ERROR(CheckChoice("--precision", options.precision, formats::kPrecisions));
  HETD_RETURN_IF_ERROR(CheckChoice("--method", options.method, linear::kIterativeMethods));
  HETD_RETURN_IF_ERROR(CheckChoice("--wedges", options.wedges, kWedges));
  HETD_RETURN_IF_ERROR(CheckChoice("--plane", options.plane, kPlanes));
  HETD_RETURN_IF_ERROR(CheckChoice("--picture", options.picture, kPictures));
  for (const std::string& path : options.outputs)
    HETD_RETURN_IF_ERROR(formats::CheckPath("--output", path, kOutputEndings));
  HETD_RETURN_IF_ERROR(formats::CheckPath("--matrix", options.matrix, {".mtx"}));
  HETD_RETURN_IF_ERROR(formats::CheckPath("--series", options.series, {".csv"}));
  HETD_RETURN_IF_ERROR(CheckIteration(options.iteration));
  HETD_RETURN_IF_ERROR(CheckPhysics(options));
  HETD_RETURN_IF_ERROR(CheckTime(options));
  HETD_RETURN_IF_ERROR(CheckFrames(options));
  return CheckOutputs(options.files());
}

bool IsNpyPath(const Values& values) {
  const auto* text = std::get_if<std::string>(&values);
  return text != nullptr && absl::EndsWithIgnoreCase(*text, ".npy");
}

int64_t StepCount(const Options& options) {
  if (!options.time) return 0;
  if (!options.time_step) return 100;
  return static_cast<int64_t>(
      std::max(std::ceil(*options.time / *options.time_step * (1 - 1e-12)), 1.0));
}

bool Options::solves() const {
  const auto is_given = [&](auto... members) { return (!(this->*members).empty() || ...); };
  return solve || time ||
         is_given(&Options::outputs, &Options::probes, &Options::dirichlet, &Options::neumann,
                  &Options::robin, &Options::fix, &Options::displacement, &Options::pressure,
                  &Options::traction) ||
         (!gravity.empty() && matrix.empty() && rhs.empty());
}

formats::Files Options::files() const {
  formats::Files all;
  const auto add = [](std::vector<std::string>& paths, const std::string* path) {
    if (path != nullptr && !path->empty()) paths.push_back(*path);
  };
  const auto add_input = [&](const Values& given) {
    add(all.inputs, std::get_if<std::string>(&given));
  };
  add(all.inputs, &mesh);
  add(all.inputs, &case_file);
  if (coefficients) add_input(*coefficients);
  for (const auto& [group, values] : materials) add_input(values);
  for (const auto& [group, values] : dirichlet) {
    if (IsNpyPath(values)) add_input(values);
  }
  if (initial && IsNpyPath(*initial)) add_input(*initial);
  all.other_outputs = outputs;
  for (const std::string& path : CollectionPaths(*this)) {
    if (std::ranges::count(outputs, path) == 0) all.other_outputs.push_back(path);
  }
  add(all.other_outputs, &series);
  add(all.other_outputs, &matrix);
  add(all.matrix_outputs, &rhs);
  return all;
}

}  // namespace hetd::fem
