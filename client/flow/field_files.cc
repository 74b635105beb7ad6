#include "client/flow/field_files.h"

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "client/formats/npy_header.h"
#include "client/formats/option.h"
#include "client/formats/vtk.h"

namespace hetd::flow {
namespace {

using absl::EndsWithIgnoreCase;
using formats::VtkArray;

template <typename T>
absl::Status WriteNpy(const LatticeSpec& spec, const FlowField& field, formats::OutputFile& file) {
  HETD_RETURN_IF_ERROR(file.Write(NpyHeaderFor(spec, 1 + spec.dimensions())));
  const auto [nx, ny, nz] = spec.extent();
  std::vector<T> row(nx);
  for (int k = 0; k <= spec.dimensions(); ++k) {
    for (int64_t line = 0; line < ny * nz; ++line) {
      for (int64_t x = 0; x < nx; ++x) {
        const Flow flow = field({x, line % ny, line / ny});
        row[x] = k == 0 ? flow.density : flow.velocity[k - 1];
      }
      HETD_RETURN_IF_ERROR(file.Write({reinterpret_cast<const char*>(row.data()), nx * sizeof(T)}));
    }
  }
  return absl::OkStatus();
}

absl::Status WriteVti(const Case& flow, const FlowField& field, formats::OutputFile& file) {
  const Mask mask = flow.mask();
  const Units& units = flow.units;
  formats::VtkImage image{mask.extent, Moved(units.corner, CentreOf({}), units.length),
                          units.length};
  const auto add = [&](const char* name, int components, auto at) {
    image.point_data.push_back(
        {name,
         flow.spec.type == ElementType::kF32 ? VtkArray::Type::kFloat32 : VtkArray::Type::kFloat64,
         components, mask.cells(), [&mask, at](int64_t i) { return Vector3{at(mask.CellAt(i))}; }});
  };
  add("velocity", 3, [&](const Cell& cell) { return Scaled(field(cell).velocity, units.speed()); });
  add("pressure", 1,
      [&](const Cell& cell) { return (field(cell).density - 1) / 3 * units.stress(); });
  if (flow.is_vessel()) {
    add("wall_shear_stress", 3, [&](const Cell& cell) {
      if (!mask.IsFluid(cell)) return Vector3();
      const auto found = std::ranges::equal_range(
          flow.wall, mask.IndexOf(cell), {}, [&](auto& point) { return mask.IndexOf(point.cell); });
      return found.empty() ? Vector3() : WallShearStress(flow, field, found.front());
    });
  } else {
    add("density", 1, [&](const Cell& cell) { return field(cell).density; });
  }
  add("solid", 1, [&](const Cell& cell) { return mask.IsFluid(cell) ? 0.0 : 1.0; });
  image.point_data.back().type = VtkArray::Type::kUInt8;
  return formats::WriteVtk(image, file);
}

}  // namespace

absl::Status CheckFieldPath(const std::string& path) {
  const bool is_known = EndsWithIgnoreCase(path, ".npy") || EndsWithIgnoreCase(path, ".vti") ||
                        EndsWithIgnoreCase(path, ".png");
  return is_known ? absl::OkStatus()
                  : formats::Expected("a name that ends in .vti, .png or .npy", path);
}

absl::Status WriteFields(const Case& flow, const FlowField& field, Quantity pictured,
                         formats::OutputFile& file) {
  if (EndsWithIgnoreCase(file.path(), ".vti")) return WriteVti(flow, field, file);
  if (EndsWithIgnoreCase(file.path(), ".png")) {
    return formats::WriteColourPng(RenderSlice(pictured, flow.mask(), field), file);
  }
  return flow.spec.type == ElementType::kF32 ? WriteNpy<float>(flow.spec, field, file)
                                             : WriteNpy<double>(flow.spec, field, file);
}

Vector3 WallShearStress(const Case& flow, const FlowField& field, const WallPoint& point) {
  return Scaled(ShearRate(point, flow.mask(), field),
                field(point.cell).density * flow.viscosity() * flow.units.stress());
}

std::string NpyHeaderFor(const LatticeSpec& spec, int64_t planes) {
  formats::NpyHeader header{.element_bytes = spec.type == ElementType::kF32 ? 4 : 8,
                            .shape = {spec.size.rbegin(), spec.size.rend()}};
  header.shape.insert(header.shape.begin(), planes);
  return formats::FormatNpyHeader(header);
}

}  // namespace hetd::flow
