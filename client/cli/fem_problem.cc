#include "client/cli/fem_problem.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "client/cli/option.h"
#include "client/cli/report.h"
#include "client/formats/decimal.h"
#include "client/formats/npy_dense.h"

namespace hetd::cli {
namespace {

using formats::GmshMesh;
using Shape = std::vector<int64_t>;

constexpr GmshMesh::Kind kCellKinds[] = {GmshMesh::kTetrahedron, GmshMesh::kPrism,
                                         GmshMesh::kHexahedron};
constexpr int kSource = 16;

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

absl::StatusOr<double> ParseValue(const std::string& text) {
  const std::optional<double> value = formats::ParseReal(text);
  if (value && std::isfinite(*value)) return *value;
  return Expected("a finite number", text);
}

}  // namespace

absl::StatusOr<FemModel> FemModel::Load(const FemFlags& flags) {
  FemModel problem;
  problem.has_separate_bodies_ = flags.has_separate_bodies;
  HETD_ASSIGN_OR_RETURN(problem.file_, formats::ReadGmsh(flags.mesh));
  HETD_RETURN_IF_ERROR(problem.LoadCoefficients(flags));
  HETD_RETURN_IF_ERROR(problem.CheckCovered(flags));
  HETD_RETURN_IF_ERROR(problem.LoadConditions(flags));
  return problem;
}

absl::Status FemModel::LoadCoefficients(const FemFlags& flags) {
  coefficients_ = {0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0};
  if (!flags.coefficients.empty()) {
    HETD_ASSIGN_OR_RETURN(
        coefficients_,
        ReadArray(flags.coefficients, {{kCoefficients}, {file_.cells, kCoefficients}}));
  }
  for (const GmshMesh::Kind kind : kCellKinds) {
    sets_[kind] = file_.blocks[kind].places;
    if (coefficients_.size() == kCoefficients) std::ranges::fill(sets_[kind], 0);
  }
  for (const auto& [name, path] : flags.materials) {
    const auto group = FindGroup(file_, name, {3});
    if (!group.ok()) return At("--material", group.status());
    HETD_ASSIGN_OR_RETURN(const std::vector<double> own, ReadArray(path, {{kCoefficients}}));
    for (const GmshMesh::Kind kind : kCellKinds) {
      for (const int32_t cell : (*group)->members[kind])
        sets_[kind][cell] = coefficients_.size() / kCoefficients;
    }
    coefficients_.insert(coefficients_.end(), own.begin(), own.end());
  }
  for (size_t at = kSource; at < coefficients_.size() && !flags.source.empty();
       at += kCoefficients) {
    coefficients_[at] += flags.source[0];
  }
  return absl::OkStatus();
}

// Unit diffusion is the default for a whole mesh, and never for what materials leave out.
absl::Status FemModel::CheckCovered(const FemFlags& flags) const {
  if (flags.materials.empty() || !flags.coefficients.empty()) return absl::OkStatus();
  int64_t count = 0;
  std::string first;
  for (const GmshMesh::Kind kind : kCellKinds) {
    for (int32_t cell = 0; cell < std::ssize(sets_[kind]); ++cell) {
      if (sets_[kind][cell] == 0 && count++ == 0) first = DescribeCell(file_, kind, cell);
    }
  }
  if (count == 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      flags.mesh, ": ", count, " of the ", file_.cells, " cells have no material, such as ", first,
      ". Give each volume a --material, or give --coefficients for the rest"));
}

absl::Status FemModel::LoadConditions(const FemFlags& flags) {
  fixed_.assign(file_.node_tags.size(), NAN);
  for (const auto& [name, text] : flags.dirichlet) {
    const absl::StatusOr<MeshPart> part = FindPart(file_, name, {2, 1, 0, 3});
    if (!part.ok()) return At("--dirichlet", part.status());
    std::vector<double> values;
    if (absl::EndsWithIgnoreCase(text, ".npy")) {
      HETD_ASSIGN_OR_RETURN(values, ReadArray(text, {{std::ssize(fixed_)}}));
    } else {
      const absl::StatusOr<double> value = ParseValue(text);
      if (!value.ok()) return At("--dirichlet", value.status());
      values.assign(fixed_.size(), *value);
    }
    for (const std::vector<int32_t>& nodes : *part) {
      for (const int32_t node : nodes) fixed_[node] = values[node];
    }
  }
  for (const auto& [name, text] : flags.neumann) {
    absl::StatusOr<MeshPart> part = FindPart(file_, name, {2});
    const absl::StatusOr<double> flux = ParseValue(text);
    if (!part.ok() || !flux.ok()) return At("--neumann", part.ok() ? flux.status() : part.status());
    fluxes_.emplace_back(*std::move(part), *flux);
  }
  return absl::OkStatus();
}

Mesh FemModel::mesh() const {
  Mesh mesh{.points = file_.points, .has_separate_bodies = has_separate_bodies_};
  for (const GmshMesh::Kind kind : kCellKinds) {
    const GmshMesh::Block& block = file_.blocks[kind];
    mesh.blocks.push_back(
        {static_cast<CellType>(GmshMesh::kNodes[kind]), block.nodes, sets_[kind], block.tags});
  }
  return mesh;
}

FemProblem FemModel::problem() const {
  FemProblem problem{mesh(), coefficients_, fixed_};
  for (const auto& [part, flux] : fluxes_) {
    problem.fluxes.push_back({part[GmshMesh::kTriangle], 3, flux});
    problem.fluxes.push_back({part[GmshMesh::kQuadrangle], 4, flux});
  }
  return problem;
}

absl::Status FemModel::WriteSolution(absl::Span<const double> u, formats::VtkWedges wedges,
                                     formats::OutputFile& out) const {
  formats::VtkMesh grid{.points = file_.points, .wedges = wedges};
  std::vector<const int32_t*> firsts(file_.cells);
  std::vector<std::array<int64_t, 2>> tags(file_.cells);  // The cell's, and its first group's.
  grid.sizes.resize(file_.cells);
  for (const GmshMesh::Kind kind : kCellKinds) {
    const GmshMesh::Block& block = file_.blocks[kind];
    for (size_t cell = 0; cell < block.places.size(); ++cell) {
      firsts[block.places[cell]] = &block.nodes[cell * GmshMesh::kNodes[kind]];
      grid.sizes[block.places[cell]] = GmshMesh::kNodes[kind];
      tags[block.places[cell]][0] = block.tags[cell];
    }
    for (const GmshMesh::Group& group : file_.groups) {
      for (const int32_t cell : group.members[kind]) {
        int64_t& first = tags[block.places[cell]][1];
        if (first == 0) first = group.tag;
      }
    }
  }
  const Mesh cells = mesh();
  for (int64_t cell = 0; cell < file_.cells; ++cell) {
    const absl::Span<const int32_t> nodes(firsts[cell], grid.sizes[cell]);
    const auto own = grid.nodes.insert(grid.nodes.end(), nodes.begin(), nodes.end());
    // Exchanging a cell's halves mirrors it, except for a tetrahedron.
    const int half = nodes.size() == 4 ? 1 : grid.sizes[cell] / 2;
    if (IsMirrored(cells, nodes)) std::swap_ranges(own, own + half, own + half);
  }
  using enum formats::VtkArray::Type;
  using formats::VtkScalars;
  grid.point_data = {
      VtkScalars("u", kFloat64, u.size(), [&](int64_t i) { return u[i]; }),
      VtkScalars("tag", kInt64, u.size(), [&](int64_t i) { return file_.node_tags[i]; })};
  grid.cell_data = {
      VtkScalars("tag", kInt64, file_.cells, [&](int64_t i) { return tags[i][0]; }),
      VtkScalars("group", kInt64, file_.cells, [&](int64_t i) { return tags[i][1]; })};
  return WriteVtk(grid, out);
}

}  // namespace hetd::cli
