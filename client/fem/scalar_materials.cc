#include "client/fem/scalar_materials.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fem/coefficients.h"
#include "client/fem/arrays.h"
#include "client/formats/decimal.h"
#include "client/formats/option.h"

namespace hetd::fem {
namespace {

using formats::GmshMesh;

struct Medium {
  std::array<double, kCoefficients> c = {0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};
  double capacity = 0;
  bool has_material = false, has_conductivity = false;
};
using Media = CellSets<Medium>;

absl::StatusOr<double> PositiveOf(const char* flag, const Values& given) {
  HETD_ASSIGN_OR_RETURN(const double value, Expression::ParseNumber(flag, given));
  if (value > 0) return value;
  return WithContext(flag, formats::Expected("a number above 0", formats::FormatReal(value)));
}

absl::StatusOr<std::vector<Medium>> ReadCoefficients(const GmshMesh& file, const Options& options) {
  if (!options.coefficients) return std::vector<Medium>(1);
  HETD_ASSIGN_OR_RETURN(const std::vector<double> table,
                        ArrayOf("--coefficients", *options.coefficients,
                                {{kCoefficients}, {file.cells, kCoefficients}}));
  std::vector<Medium> media(table.size() / kCoefficients);
  for (size_t i = 0; i < media.size(); ++i)
    std::copy_n(&table[i * kCoefficients], kCoefficients, media[i].c.begin());
  return media;
}

absl::Status SetConductivity(const GroupValues& given, int dimension, Media& media) {
  const std::vector<Values> parts = PartsOf(given.values);
  if (parts.size() != 1 && std::ssize(parts) != dimension) {
    return absl::InvalidArgumentError(
        absl::StrCat("--conductivity: expected 1 or ", dimension, " numbers, not ", parts.size()));
  }
  Point along;
  for (size_t a = 0; a < 3; ++a) {
    HETD_ASSIGN_OR_RETURN(along[a], PositiveOf("--conductivity", parts[a % parts.size()]));
  }
  return media.Change("--conductivity", given.group, [&](Medium& medium) {
    if (given.group.empty() && medium.has_material) return;
    for (int k = 0; k < 9; ++k) medium.c[DiffusionAt(k / 3, k % 3)] = k % 4 == 0 ? along[k / 4] : 0;
    medium.has_conductivity = true;
  });
}

absl::Status SetDiffusion(const GmshMesh& file, const Options& options, Media& media) {
  for (const auto& [group, given] : options.materials) {
    HETD_ASSIGN_OR_RETURN(const auto own, ArrayOf("--material", given, {{kCoefficients}}));
    HETD_RETURN_IF_ERROR(media.Change("--material", group, [&](Medium& medium) {
      std::ranges::copy(own, medium.c.begin());
      medium.has_material = true;
    }));
  }
  for (const GroupValues& given : DefaultsFirst(options.conductivity))
    HETD_RETURN_IF_ERROR(SetConductivity(given, file.dimension, media));
  // Unit diffusion is the default for a whole mesh, and never for what materials leave out.
  if (options.coefficients || (options.materials.empty() && options.conductivity.empty()))
    return absl::OkStatus();
  const auto lacks = [](const Medium& one) { return !one.has_material && !one.has_conductivity; };
  return WithContext(
      options.mesh,
      options.conductivity.empty()
          ? media.CheckNone(lacks, "material",
                            "Give each volume a --material, or give --coefficients for the rest")
          : media.CheckNone(lacks, "conductivity",
                            "Give --conductivity without a group for the rest"));
}

absl::Status SetCapacities(const Options& options, Media& media) {
  const std::vector<GroupValues> unit = {{"", 1.0}};
  for (const auto& [group, given] :
       DefaultsFirst(options.capacity.empty() ? unit : options.capacity)) {
    HETD_ASSIGN_OR_RETURN(const double capacity, PositiveOf("--capacity", given));
    HETD_RETURN_IF_ERROR(
        media.Change("--capacity", group, [&](Medium& one) { one.capacity = capacity; }));
  }
  if (!options.time) return absl::OkStatus();
  return WithContext(
      options.mesh, media.CheckNone([](const Medium& one) { return one.capacity == 0; }, "capacity",
                                    "Give --capacity without a group for the rest"));
}

}  // namespace

absl::StatusOr<ScalarMaterials> ScalarMaterials::Load(const GmshMesh& file,
                                                      const Options& options) {
  HETD_ASSIGN_OR_RETURN(std::vector<Medium> given, ReadCoefficients(file, options));
  Media media(file, std::move(given));
  HETD_RETURN_IF_ERROR(SetDiffusion(file, options, media));
  HETD_RETURN_IF_ERROR(SetCapacities(options, media));
  ScalarMaterials result;
  for (const auto& [name, text] : options.source) {
    HETD_ASSIGN_OR_RETURN(Expression value, Expression::Parse("--source", text));
    const double constant = value.constant().value_or(0);
    HETD_RETURN_IF_ERROR(
        media.Change("--source", name, [&](Medium& one) { one.c[kSource] += constant; }));
    if (value.constant()) continue;
    result.sources.push_back(
        {name.empty() ? nullptr : *FindGroup(file, name, {file.dimension}), std::move(value)});
  }
  result.sets = std::move(media).Finish([&](const Medium& medium) {
    result.coefficients.insert(result.coefficients.end(), medium.c.begin(), medium.c.end());
    result.capacities.push_back(medium.capacity);
  });
  return result;
}

}  // namespace hetd::fem
