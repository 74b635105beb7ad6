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
#include "client/formats/vtk_cells.h"
#include "hetd/formats/matrix.h"

namespace hetd::fem {
namespace {

using formats::GmshMesh;

struct Listed {
  GmshMesh::Kind kind;
  int32_t index;  // In its block.
  int64_t group;  // The first that it is in, or 0.
};

// In the file's order.
std::vector<Listed> ListCells(const GmshMesh& file) {
  std::vector<Listed> cells(file.cells);
  for (const GmshMesh::Kind kind : file.cell_kinds()) {
    const std::vector<int32_t>& places = file.blocks[kind].places;
    for (int32_t index = 0; index < std::ssize(places); ++index)
      cells[places[index]] = {kind, index};
    for (const GmshMesh::Group& group : file.groups) {
      for (const int32_t cell : group.members[kind]) {
        int64_t& first = cells[places[cell]].group;
        if (first == 0) first = group.tag;
      }
    }
  }
  return cells;
}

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

absl::Status WriteGrid(const Model& model, const Result& result, formats::OutputFile& out) {
  using enum formats::VtkWedges;
  const GmshMesh& file = model.mesh();
  const std::string& wedges = model.options().wedges;
  std::array<formats::VtkCell, GmshMesh::kKinds> forms;
  size_t node_total = 0;
  for (const GmshMesh::Kind kind : file.cell_kinds()) {
    node_total += file.blocks[kind].nodes.size();
    forms[kind] = formats::VtkCell::Of(formats::ElementOf(kind), wedges == "classic" ? kClassic
                                                                 : wedges == "gmsh"  ? kGmsh
                                                                                     : kLagrange);
  }
  const std::vector<Listed> cells = ListCells(file);
  formats::VtkMesh grid{.points = file.points, .point_data = FieldsOf(result)};
  std::vector<int64_t> tags, groups;
  for (std::vector<int64_t>* const list : {&grid.ends, &tags, &groups}) list->reserve(cells.size());
  grid.nodes.reserve(node_total);
  for (const auto& [kind, index, group] : cells) {
    const Cell cell = CellOf(file, kind, file.blocks[kind].nodes, index);
    const bool is_mirrored = cell.IsMirrored();
    for (const std::vector<int>& piece : forms[kind].pieces) {
      for (const int node : piece)
        grid.nodes.push_back(cell.nodes[is_mirrored ? cell.element->mirror[node] : node]);
      grid.ends.push_back(std::ssize(grid.nodes));
      grid.types.push_back(forms[kind].type);
      tags.push_back(file.blocks[kind].tags[index]);
      groups.push_back(group);
    }
  }
  using formats::VtkValues;
  grid.point_data.push_back(VtkValues<int64_t>("tag", 1, file.node_tags));
  grid.cell_data = {VtkValues<int64_t>("tag", 1, tags), VtkValues<int64_t>("group", 1, groups)};
  return WriteVtk(grid, out);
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

formats::Output SolutionOutput(const std::string& path, const Model& model, const Result& result,
                               std::optional<double> time) {
  if (absl::EndsWithIgnoreCase(path, ".vtu"))
    return {path, [&](formats::OutputFile& out) { return WriteGrid(model, result, out); }};
  if (absl::EndsWithIgnoreCase(path, ".png"))
    return {path,
            [&, time](formats::OutputFile& out) { return WritePicture(model, result, time, out); }};
  const int64_t nodes = std::ssize(model.mesh().node_tags);
  return result.solution
             ? MatrixOutput(path, formats::ColumnMajor(result.solution->u.data(), nodes, 1), 1)
             : MatrixOutput(path, formats::RowMajor(result.elastic->u.data(), nodes, 3));
}

}  // namespace hetd::fem
