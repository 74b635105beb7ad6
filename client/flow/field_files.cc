#include "client/flow/field_files.h"

#include <algorithm>
#include <vector>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "client/flow/picture.h"
#include "client/flow/wall_file.h"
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

absl::Status WriteVti(const Snapshot& now, formats::OutputFile& file) {
  const Case& flow = now.flow;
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
  add("velocity", 3, [&](const Cell& cell) { return now.VelocityAt(cell); });
  add("pressure", 1,
      [&](const Cell& cell) { return mask.IsFluid(cell) ? now.PressureAt(cell) : 0; });
  if (flow.is_vessel()) {
    add("wall_shear_stress", 3, [&](const Cell& cell) {
      if (!mask.IsFluid(cell)) return Vector3();
      const auto found = std::ranges::equal_range(
          flow.wall, mask.IndexOf(cell), {}, [&](auto& point) { return mask.IndexOf(point.cell); });
      return found.empty() ? Vector3() : now.StressAt(found.front());
    });
  } else {
    add("density", 1, [&](const Cell& cell) { return now.field(cell).density * units.density; });
  }
  add("solid", 1, [&](const Cell& cell) { return mask.IsFluid(cell) ? 0.0 : 1.0; });
  image.point_data.back().type = VtkArray::Type::kUInt8;
  return formats::WriteVtk(image, file);
}

}  // namespace

absl::Status CheckFieldPath(const std::string& path) {
  const bool is_known = EndsWithIgnoreCase(path, ".npy") || EndsWithIgnoreCase(path, ".vti") ||
                        EndsWithIgnoreCase(path, ".png") || EndsWithIgnoreCase(path, ".vtp");
  return is_known ? absl::OkStatus()
                  : formats::Expected("a name that ends in .vti, .vtp, .png or .npy", path);
}

absl::Status WriteFields(const Snapshot& now, const std::string& pictured,
                         formats::OutputFile& file) {
  if (EndsWithIgnoreCase(file.path(), ".vti")) return WriteVti(now, file);
  if (EndsWithIgnoreCase(file.path(), ".vtp")) return WriteWall(now, file);
  if (EndsWithIgnoreCase(file.path(), ".png")) {
    HETD_ASSIGN_OR_RETURN(const formats::Picture picture, DrawFlow(pictured, now));
    return formats::WriteColourPng(picture, file);
  }
  const LatticeSpec& spec = now.flow.spec;
  return spec.type == ElementType::kF32 ? WriteNpy<float>(spec, now.field, file)
                                        : WriteNpy<double>(spec, now.field, file);
}

std::string NpyHeaderFor(const LatticeSpec& spec, int64_t planes) {
  formats::NpyHeader header{.element_bytes = spec.type == ElementType::kF32 ? 4 : 8,
                            .shape = {spec.size.rbegin(), spec.size.rend()}};
  header.shape.insert(header.shape.begin(), planes);
  return formats::FormatNpyHeader(header);
}

}  // namespace hetd::flow
