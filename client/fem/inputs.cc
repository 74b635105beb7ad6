#include "client/fem/inputs.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/formats/decimal.h"
#include "client/formats/npy_dense.h"
#include "client/formats/option.h"

namespace hetd::fem {
namespace {

using formats::GmshMesh;
using formats::MeshPart;
using Shape = std::vector<int64_t>;

constexpr int kSource = 16;  // Its place among the coefficients.

// In C order.
absl::StatusOr<std::vector<double>> ReadArray(const std::string& path,
                                              const std::vector<Shape>& shapes) {
  HETD_ASSIGN_OR_RETURN(formats::InputFile file, formats::InputFile::Open(path));
  HETD_ASSIGN_OR_RETURN(const formats::NpyHeader header, formats::ReadNpyHeader(file));
  if (std::ranges::count(shapes, header.shape) == 0) {
    const auto print = [](std::string* out, const Shape& shape) {
      absl::StrAppend(out, "(", absl::StrJoin(shape, ", "), shape.size() == 1 ? ",)" : ")");
    };
    return file.Refuse(absl::StrCat("the shape is ",
                                    absl::StrJoin(std::vector<Shape>{header.shape}, "", print),
                                    ", and must be ", absl::StrJoin(shapes, " or ", print)));
  }
  std::vector<double> values(header.data_bytes() / header.element_bytes);
  HETD_RETURN_IF_ERROR(
      formats::ReadElements(file, header, [&](absl::Span<const int64_t> index, double value) {
        values[index.size() == 1 ? index[0] : index[0] * header.shape[1] + index[1]] = value;
        return std::isfinite(value);
      }));
  return values;
}

// From a .npy file or from memory, where only the count of the elements tells the shape.
absl::StatusOr<std::vector<double>> ArrayOf(absl::string_view flag, const Values& given,
                                            const std::vector<Shape>& shapes) {
  if (const auto* path = std::get_if<std::string>(&given)) return ReadArray(*path, shapes);
  const auto* array = std::get_if<std::vector<double>>(&given);
  std::vector<double> values = array != nullptr ? *array : std::vector{std::get<double>(given)};
  std::vector<int64_t> counts(shapes.size());
  std::ranges::transform(shapes, counts.begin(), [](const Shape& shape) {
    return shape.size() == 1 ? shape[0] : shape[0] * shape[1];
  });
  if (std::ranges::count(counts, std::ssize(values)) == 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        flag, ": expected ", absl::StrJoin(counts, " or "), " values, not ", values.size()));
  }
  const auto bad = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
  if (bad == values.end()) return values;
  return absl::InvalidArgumentError(
      absl::StrCat(flag, ": value ", bad - values.begin(), " is not finite"));
}

absl::StatusOr<double> NumberOf(absl::string_view flag, const Values& given) {
  if (std::holds_alternative<std::vector<double>>(given))
    return absl::InvalidArgumentError(absl::StrCat(flag, ": expected one number, not an array"));
  const auto* number = std::get_if<double>(&given);
  const std::string text =
      number != nullptr ? formats::FormatReal(*number) : std::get<std::string>(given);
  const std::optional<double> value = formats::ParseReal(text);
  if (value && std::isfinite(*value)) return *value;
  return WithContext(flag, formats::Expected("a finite number", text));
}

absl::StatusOr<std::vector<double>> NodeValuesOf(const Values& given, int64_t nodes) {
  const auto* text = std::get_if<std::string>(&given);
  if (text != nullptr ? IsNpyPath(*text) : !std::holds_alternative<double>(given))
    return ArrayOf("--dirichlet", given, {{nodes}});
  HETD_ASSIGN_OR_RETURN(const double value, NumberOf("--dirichlet", given));
  return std::vector<double>(nodes, value);
}

}  // namespace

bool IsNpyPath(const std::string& text) { return absl::EndsWithIgnoreCase(text, ".npy"); }

absl::StatusOr<Inputs> Inputs::Load(const Options& options) {
  Inputs inputs;
  inputs.has_separate_bodies_ = options.separate_bodies;
  HETD_ASSIGN_OR_RETURN(inputs.file_, formats::ReadGmsh(options.mesh));
  HETD_RETURN_IF_ERROR(inputs.LoadCoefficients(options));
  HETD_RETURN_IF_ERROR(inputs.CheckCovered(options));
  HETD_RETURN_IF_ERROR(inputs.LoadConditions(options));
  if (options.solves()) HETD_RETURN_IF_ERROR(inputs.CheckWhole(options));
  return inputs;
}

absl::Status Inputs::LoadCoefficients(const Options& options) {
  coefficients_ = {0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0};
  if (options.coefficients) {
    HETD_ASSIGN_OR_RETURN(coefficients_, ArrayOf("--coefficients", *options.coefficients,
                                                 {{kCoefficients}, {file_.cells, kCoefficients}}));
  }
  for (const GmshMesh::Kind kind : GmshMesh::kCellKinds) {
    sets_[kind] = file_.blocks[kind].places;
    if (coefficients_.size() == kCoefficients) std::ranges::fill(sets_[kind], 0);
  }
  for (const auto& [name, given] : options.materials) {
    const auto group = FindGroup(file_, name, {3});
    if (!group.ok()) return WithContext("--material", group.status());
    HETD_ASSIGN_OR_RETURN(const std::vector<double> own,
                          ArrayOf("--material", given, {{kCoefficients}}));
    for (const GmshMesh::Kind kind : GmshMesh::kCellKinds) {
      for (const int32_t cell : (*group)->members[kind])
        sets_[kind][cell] = coefficients_.size() / kCoefficients;
    }
    coefficients_.insert(coefficients_.end(), own.begin(), own.end());
  }
  if (!options.source) return absl::OkStatus();
  HETD_ASSIGN_OR_RETURN(const double source, NumberOf("--source", *options.source));
  for (size_t at = kSource; at < coefficients_.size(); at += kCoefficients)
    coefficients_[at] += source;
  return absl::OkStatus();
}

// Unit diffusion is the default for a whole mesh, and never for what materials leave out.
absl::Status Inputs::CheckCovered(const Options& options) const {
  if (options.materials.empty() || options.coefficients) return absl::OkStatus();
  int64_t count = 0;
  std::string first;
  for (const GmshMesh::Kind kind : GmshMesh::kCellKinds) {
    for (int32_t cell = 0; cell < std::ssize(sets_[kind]); ++cell) {
      if (sets_[kind][cell] == 0 && count++ == 0) first = DescribeCell(file_, kind, cell);
    }
  }
  if (count == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      options.mesh, ": ", count, " of the ", file_.cells, " cells have no material, such as ",
      first, ". Give each volume a --material, or give --coefficients for the rest"));
}

absl::Status Inputs::LoadConditions(const Options& options) {
  fixed_.assign(file_.node_tags.size(), NAN);
  for (const auto& [name, given] : options.dirichlet) {
    const absl::StatusOr<MeshPart> part = FindPart(file_, name, {2, 1, 0, 3});
    if (!part.ok()) return WithContext("--dirichlet", part.status());
    HETD_ASSIGN_OR_RETURN(const std::vector<double> values,
                          NodeValuesOf(given, std::ssize(fixed_)));
    for (const std::vector<int32_t>& nodes : *part) {
      for (const int32_t node : nodes) fixed_[node] = values[node];
    }
  }
  for (const auto& [name, given] : options.neumann) {
    absl::StatusOr<MeshPart> part = FindPart(file_, name, {2});
    if (!part.ok()) return WithContext("--neumann", part.status());
    HETD_ASSIGN_OR_RETURN(const double flux, NumberOf("--neumann", given));
    fluxes_.emplace_back(*std::move(part), flux);
  }
  return absl::OkStatus();
}

absl::Status Inputs::CheckWhole(const Options& options) const {
  if (options.separate_bodies) return absl::OkStatus();
  if (file_.absent_volume) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s: volume %d borders the mesh but has no cells in the file, so it would count as a "
        "void. Gmsh saves only the volumes that are in a physical group, so put it in one, or if "
        "the void is meant, give --separate-bodies",
        options.mesh, *file_.absent_volume));
  }
  if (file_.lone_partition == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: this is one file of a split mesh, with only partition %d, so its cuts would count as "
      "walls. Save the mesh whole, with Mesh.PartitionSplitMeshFiles = 0, or if that is meant, "
      "give --separate-bodies",
      options.mesh, file_.lone_partition));
}

FemProblem Inputs::problem() const {
  FemProblem problem{file_.AsMesh(), coefficients_, fixed_};
  problem.mesh.has_separate_bodies = has_separate_bodies_;
  for (size_t block = 0; block < GmshMesh::kCellKinds.size(); ++block)
    problem.mesh.blocks[block].sets = sets_[GmshMesh::kCellKinds[block]];
  for (const auto& [part, flux] : fluxes_) {
    problem.fluxes.push_back({part[GmshMesh::kTriangle], 3, flux});
    problem.fluxes.push_back({part[GmshMesh::kQuadrangle], 4, flux});
  }
  return problem;
}

}  // namespace hetd::fem
