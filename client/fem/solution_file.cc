#include "client/fem/solution_file.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/fem/picture.h"
#include "client/formats/mesh_kinds.h"
#include "client/formats/vtk.h"
#include "hetd/formats/matrix.h"

namespace hetd::fem {
namespace {

std::vector<formats::VtkArray> FieldsOf(const Result& result) {
  using formats::VtkValues;
  if (result.solution)
    return {VtkValues<double>("u", 1, result.solution->u),
            VtkValues<double>("flux", 3, result.flows.flux)};
  return {VtkValues<double>("u", 3, result.elastic->u),
          VtkValues<double>("stress", 6, result.elastic->stress),
          VtkValues<double>("von_mises", 1, result.forces.von_mises),
          VtkValues<double>("reaction", 3, result.elastic->reactions)};
}

absl::Status WriteGrid(const formats::GmshMesh& file, const VtkGrid& grid, const Result& result,
                       formats::OutputFile& out) {
  using formats::VtkValues;
  formats::VtkMesh mesh = {file.points, grid.nodes, grid.ends, grid.types, FieldsOf(result)};
  mesh.point_data.push_back(VtkValues<int64_t>("tag", 1, file.node_tags));
  mesh.cell_data = {VtkValues<int64_t>("tag", 1, grid.tags),
                    VtkValues<int64_t>("group", 1, grid.groups)};
  return WriteVtk(mesh, out);
}

std::vector<double> LengthsOf(const std::vector<double>& vectors) {
  std::vector<double> lengths(vectors.size() / 3);
  for (int64_t i = 0; i < std::ssize(lengths); ++i)
    lengths[i] = space::Length(PointOf(vectors.data(), i));
  return lengths;
}

absl::Status WritePicture(const Model& model, const Result& result, std::optional<double> time,
                          formats::OutputFile& out) {
  const std::string& quantity = model.options().picture;
  using Shown = std::pair<const char*, std::vector<double>>;
  const auto [label, values] = quantity == "flux" ? Shown("flux", LengthsOf(result.flows.flux))
                               : result.solution  ? Shown("u", result.solution->u)
                               : quantity == "u"
                                   ? Shown("displacement", LengthsOf(result.elastic->u))
                                   : Shown("von Mises stress", result.forces.von_mises);
  std::string title = std::filesystem::path(model.options().mesh).filename();
  if (time) absl::StrAppendFormat(&title, " at t = %.6g", *time);
  HETD_ASSIGN_OR_RETURN(const formats::Picture picture,
                        DrawField(model.mesh(), values, title, label));
  return WriteColourPng(picture, out);
}

}  // namespace

bool IsForVtk(const std::string& path) {
  return absl::EndsWithIgnoreCase(path, ".vtu") || absl::EndsWithIgnoreCase(path, ".pvd");
}

SolutionFiles::SolutionFiles(const Model& model) : model_(model) {
  using enum formats::VtkWedges;
  if (std::ranges::none_of(model.options().outputs, IsForVtk)) return;
  const std::string& wedges = model.options().wedges;
  grid_ = std::async(VtkGrid::Of, std::cref(model.mesh()),
                     wedges == "classic" ? kClassic
                     : wedges == "gmsh"  ? kGmsh
                                         : kLagrange);
}

formats::Output SolutionFiles::OutputOf(const std::string& path, const Result& result,
                                        std::optional<double> time) const {
  if (absl::EndsWithIgnoreCase(path, ".vtu")) {
    return {path, [this, &result](formats::OutputFile& out) {
              return WriteGrid(model_.mesh(), grid_.get(), result, out);
            }};
  }
  if (absl::EndsWithIgnoreCase(path, ".png")) {
    return {path, [this, &result, time](formats::OutputFile& out) {
              return WritePicture(model_, result, time, out);
            }};
  }
  const int64_t nodes = std::ssize(model_.mesh().node_tags);
  return result.solution
             ? MatrixOutput(path, formats::ColumnMajor(result.solution->u.data(), nodes, 1), 1)
             : MatrixOutput(path, formats::RowMajor(result.elastic->u.data(), nodes, 3));
}

}  // namespace hetd::fem
