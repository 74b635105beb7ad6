#include "client/formats/vtk.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/formats/decimal.h"

namespace hetd::formats {
namespace {

template <typename Work>
auto WithType(VtkArray::Type type, const Work& work) {
  using enum VtkArray::Type;
  return type == kUInt8     ? work(uint8_t{}, "UInt8")
         : type == kInt32   ? work(int32_t{}, "Int32")
         : type == kInt64   ? work(int64_t{}, "Int64")
         : type == kFloat32 ? work(float{}, "Float32")
                            : work(double{}, "Float64");
}

// The text without what XML forbids, or turns into a space in an attribute.
std::string Spellable(absl::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto [code, size, is_valid] = Character::Of(text);
    const bool is_kept = is_valid && code >= ' ' && code != 0xFFFE && code != 0xFFFF;
    for (const char byte : text.substr(0, size))
      out += is_kept ? std::string(1, byte) : absl::StrFormat("%%%02X", static_cast<uint8_t>(byte));
    text.remove_prefix(size);
  }
  return out;
}

std::string Escaped(absl::string_view text) {
  return absl::StrReplaceAll(Spellable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string Opening(const char* type) {
  return absl::StrFormat(
      "<?xml version=\"1.0\"?>\n"
      "<VTKFile type=\"%s\" version=\"1.0\" byte_order=\"%s\" header_type=\"UInt64\">\n",
      type, std::endian::native == std::endian::little ? "LittleEndian" : "BigEndian");
}

// The arrays' values, which follow the XML as raw bytes. They lie in the reverse of the XML's
// order: meshio rewrites their offsets one by one, and otherwise takes a new one for a later
// array's.
class Appendix {
 public:
  // Returns the elements that refer to `arrays`, which must outlive this object. They go
  // before those of earlier calls.
  std::string Add(absl::Span<const VtkArray> arrays) {
    std::string xml;
    for (size_t i = arrays.size(); i-- > 0;) {
      const VtkArray& array = *arrays_.emplace_back(&arrays[i]);
      WithType(array.type, [&]<typename T>(T, const char* type) {
        xml.insert(0,
                   absl::StrFormat("<DataArray type=\"%s\" Name=\"%s\" NumberOfComponents=\"%d\" "
                                   "format=\"appended\" offset=\"%d\"/>\n",
                                   type, Escaped(array.name), array.components, offset_));
        offset_ += sizeof(uint64_t) + BytesOf<T>(array);
      });
    }
    return xml;
  }

  // Ends the file.
  absl::Status Write(OutputFile& file) const {
    HETD_RETURN_IF_ERROR(file.Write("<AppendedData encoding=\"raw\">\n_"));
    for (const VtkArray* array : arrays_) {
      HETD_RETURN_IF_ERROR(WithType(
          array->type, [&]<typename T>(T, const char*) { return WriteValues<T>(*array, file); }));
    }
    return file.Write("\n</AppendedData>\n</VTKFile>\n");
  }

 private:
  template <typename T>
  static uint64_t BytesOf(const VtkArray& array) {
    return sizeof(T) * array.components * array.tuples;
  }

  template <typename T>
  static absl::Status WriteValues(const VtkArray& array, OutputFile& file) {
    const uint64_t bytes = BytesOf<T>(array);
    HETD_RETURN_IF_ERROR(file.Write({reinterpret_cast<const char*>(&bytes), sizeof(bytes)}));
    if (!array.at) return file.Write({static_cast<const char*>(array.values), bytes});
    for (int64_t i = 0; i < array.tuples; ++i) {
      T tuple[3];
      std::ranges::copy(array.at(i), tuple);
      HETD_RETURN_IF_ERROR(
          file.Write({reinterpret_cast<const char*>(tuple), array.components * sizeof(T)}));
    }
    return absl::OkStatus();
  }

  std::vector<const VtkArray*> arrays_;
  uint64_t offset_ = 0;
};

// A whole file of one `type`, whose `count` cells are in the element `kind`. `data` has their
// arrays and the points'.
absl::Status WritePiece(const char* type, const char* kind, int64_t count,
                        absl::Span<const VtkArray> topology, absl::Span<const VtkArray> places,
                        const auto& data, OutputFile& file) {
  Appendix appendix;
  std::string xml;
  const auto prepend = [&](const char* element, absl::Span<const VtkArray> arrays) {
    xml.insert(0, absl::StrFormat("<%1$s>\n%2$s</%1$s>\n", element, appendix.Add(arrays)));
  };
  prepend(kind, topology);
  prepend("Points", places);
  prepend("CellData", data.cell_data);
  prepend("PointData", data.point_data);
  HETD_RETURN_IF_ERROR(file.Write(absl::StrFormat(
      "%1$s<%2$s>\n<Piece NumberOfPoints=\"%3$d\" NumberOf%4$s=\"%5$d\">\n%6$s</Piece>\n</%2$s>\n",
      Opening(type), type, places[0].tuples, kind, count, xml)));
  return appendix.Write(file);
}

}  // namespace

absl::Status WriteVtk(const VtkImage& image, OutputFile& file) {
  const auto [nx, ny, nz] = image.extent;
  const auto [x, y, z] = image.origin;
  const std::string extent = absl::StrFormat("0 %d 0 %d 0 %d", nx - 1, ny - 1, nz - 1);
  Appendix appendix;
  HETD_RETURN_IF_ERROR(file.Write(absl::StrFormat(
      "%1$s<ImageData WholeExtent=\"%2$s\" Origin=\"%3$s %4$s %5$s\" Spacing=\"%6$s %6$s %6$s\">\n"
      "<Piece Extent=\"%2$s\">\n<PointData>\n%7$s</PointData>\n</Piece>\n</ImageData>\n",
      Opening("ImageData"), extent, FormatReal(x), FormatReal(y), FormatReal(z),
      FormatReal(image.spacing), appendix.Add(image.point_data))));
  return appendix.Write(file);
}

absl::Status WriteVtk(const VtkMesh& mesh, OutputFile& file) {
  const int64_t cells = std::ssize(mesh.types);
  const VtkArray places[] = {VtkValues("points", 3, mesh.points)};
  const VtkArray topology[] = {VtkValues<int32_t>("connectivity", 1, mesh.nodes),
                               VtkValues<int64_t>("offsets", 1, mesh.ends),
                               VtkValues<uint8_t>("types", 1, mesh.types)};
  return WritePiece("UnstructuredGrid", "Cells", cells, topology, places, mesh, file);
}

absl::Status WriteVtk(const VtkSurface& surface, OutputFile& file) {
  using enum VtkArray::Type;
  const int64_t triangles = std::ssize(surface.corners) / 3;
  const VtkArray places[] = {{"points", kFloat64, 3, std::ssize(surface.points),
                              [&](int64_t i) { return surface.points[i]; }}};
  const VtkArray topology[] = {
      VtkScalars("connectivity", kInt64, 3 * triangles,
                 [&](int64_t i) { return surface.corners[i]; }),
      VtkScalars("offsets", kInt64, triangles, [](int64_t i) { return 3 * (i + 1); })};
  return WritePiece("PolyData", "Polys", triangles, topology, places, surface, file);
}

std::string VtkFramePath(const std::string& path) {
  const size_t name = path.rfind('/') + 1;
  return path.substr(0, name) + Spellable(path.substr(name));
}

std::string FormatVtkCollection(absl::Span<const VtkFrame> frames) {
  std::string xml = Opening("Collection") + "<Collection>\n";
  for (const VtkFrame& frame : frames) {
    absl::StrAppendFormat(&xml, "<DataSet timestep=\"%s\" file=\"%s\"/>\n", FormatReal(frame.time),
                          Escaped(frame.path));
  }
  return xml + "</Collection>\n</VTKFile>\n";
}

}  // namespace hetd::formats
