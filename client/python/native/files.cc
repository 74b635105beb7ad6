// hetd._native: matrix files, meshes and surfaces.
#include <complex>
#include <cstring>

#include "client/formats/views.h"
#include "client/python/native/binding.h"
#include "hetd/formats/matrix.h"
#include "hetd/formats/mesh.h"
#include "hetd/formats/outputs.h"
#include "hetd/formats/stl.h"

namespace hetd::python {
namespace {

using formats::GmshMesh;
using formats::MatrixReader;

// A sparse matrix's values, columns and starts.
template <typename T>
py::object SparseArrays(formats::BasicSparseRows<T> rows) {
  return py::make_tuple(Owning(std::move(rows.values)), Owning(std::move(rows.columns)),
                        Owning(std::move(rows.starts)));
}

// The file's own type, or the narrowest of those here that holds it.
ElementType DenseTypeOf(const formats::MatrixHeader& header) {
  if (header.is_complex())
    return header.element_bytes == 8 ? ElementType::kComplexF32 : ElementType::kComplexF64;
  if (header.kind != formats::ElementKind::kReal) return ElementType::kI64;
  return header.element_bytes == 4 ? ElementType::kF32 : ElementType::kF64;
}

py::object ReadMatrixValues(MatrixReader& file) {
  const formats::MatrixHeader& header = file.header();
  if (header.entries && header.is_complex())
    return SparseArrays(WithoutLock([&] { return file.ReadComplexSparse(); }));
  if (header.entries) return SparseArrays(WithoutLock([&] { return file.ReadSparse(); }));
  return formats::WithElementType(DenseTypeOf(header), [&]<typename T>(T) -> py::object {
    std::vector<T> values(header.rows * header.cols);
    WithoutLock(
        [&] { return file.Read(formats::RowMajor(values.data(), header.rows, header.cols)); });
    return Owning(std::move(values));
  });
}

// The rows, the columns, the rank and the values, which if dense are in C order.
py::tuple ReadMatrixFile(const std::string& path) {
  const std::unique_ptr<MatrixReader> file = WithoutLock([&] { return MatrixReader::Open(path); });
  const formats::MatrixHeader& header = file->header();
  return py::make_tuple(header.rows, header.cols, header.rank, ReadMatrixValues(*file));
}

// `values` are in C order, and of the ElementType `type`.
void WriteMatrixFile(const std::string& path, const py::buffer& values, int type, int64_t rows,
                     int64_t cols, int rank) {
  const py::buffer_info memory = values.request();
  formats::WithElementType(static_cast<ElementType>(type), [&]<typename T>(T) {
    const auto matrix = formats::RowMajor(static_cast<const T*>(memory.ptr), rows, cols);
    WithoutLock([&] { return formats::WriteOutputs({formats::MatrixOutput(path, matrix, rank)}); });
  });
}

// Nine coordinates for each triangle.
py::array ReadStlFile(const std::string& path) {
  const std::vector<formats::Triangle> all = WithoutLock([&] { return formats::ReadStl(path); });
  std::vector<double> coordinates(9 * all.size());
  std::memcpy(coordinates.data(), all.data(), all.size() * sizeof(formats::Triangle));
  return Owning(std::move(coordinates));
}

// For each kind of element that it has, the nodes of one and those of all.
py::list BlocksOf(const formats::MeshPart& part) {
  py::list blocks;
  for (int kind = 0; kind < GmshMesh::kKinds; ++kind) {
    if (!part[kind].empty())
      blocks.append(py::make_tuple(GmshMesh::kNodes[kind], Owning(part[kind])));
  }
  return blocks;
}

// For each kind of cell that it has: the nodes of one, those of all, and their places in the file.
py::list CellsOf(const GmshMesh& mesh) {
  py::list blocks;
  for (const GmshMesh::Kind kind : mesh.cell_kinds()) {
    const GmshMesh::Block& block = mesh.blocks[kind];
    if (!block.nodes.empty())
      blocks.append(
          py::make_tuple(GmshMesh::kNodes[kind], Owning(block.nodes), Owning(block.places)));
  }
  return blocks;
}

// Each one's name, number and dimension, and its cells' places among those of CellsOf.
py::list GroupsOf(const GmshMesh& mesh) {
  py::list groups;
  for (const GmshMesh::Group& group : mesh.groups) {
    std::vector<int64_t> cells;
    for (int64_t first = 0; const GmshMesh::Kind kind : mesh.cell_kinds()) {
      for (const int32_t cell : group.members[kind]) cells.push_back(first + cell);
      first += std::ssize(mesh.blocks[kind].tags);
    }
    groups.append(py::make_tuple(py::bytes(group.name), group.tag, group.dimension,
                                 Owning(std::move(cells))));
  }
  return groups;
}

}  // namespace

void BindFiles(py::module_& module) {
  module.def("read_matrix", ReadMatrixFile);
  module.def("write_matrix", WriteMatrixFile);
  module.def("read_stl", ReadStlFile);
  py::class_<GmshMesh>(module, "Mesh")
      .def(py::init([](const std::string& path, std::optional<int64_t> order) {
        GmshMesh mesh = WithoutLock([&] { return formats::ReadGmsh(path); });
        if (order) WithoutLock([&] { return SetOrder(mesh, *order); });
        return mesh;
      }))
      .def("dimension", [](const GmshMesh& mesh) { return mesh.dimension; })
      .def("points", [](const GmshMesh& mesh) { return Owning(mesh.points); })
      .def("tags", [](const GmshMesh& mesh) { return Owning(mesh.node_tags); })
      .def("cells", CellsOf)
      .def("groups", GroupsOf)
      .def("group",
           [](const GmshMesh& mesh, size_t index) {
             return BlocksOf(Take(PartOf(mesh, mesh.groups.at(index))));
           })
      .def("select", [](const GmshMesh& mesh, const std::string& name) {
        return BlocksOf(WithoutLock([&] { return FindPart(mesh, name); }));
      });
}

}  // namespace hetd::python
