// VTK's XML formats, which ParaView opens.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "client/formats/output_file.h"

namespace hetd::formats {

struct VtkArray {
  enum class Type : uint8_t { kUInt8, kInt32, kInt64, kFloat32, kFloat64 };

  std::string name;
  Type type;
  int components;
  int64_t tuples;
  std::function<std::array<double, 3>(int64_t tuple)> at;
  const void* values = nullptr;  // Of each tuple in turn and of its type, in the place of `at`.
};

// It points into `values`.
template <typename T>
VtkArray VtkValues(const char* name, int components, absl::Span<const T> values) {
  using enum VtkArray::Type;
  const auto type = std::is_same_v<T, double> ? kFloat64
                    : sizeof(T) == 8          ? kInt64
                    : sizeof(T) == 4          ? kInt32
                                              : kUInt8;
  return {name, type, components, std::ssize(values) / components, {}, values.data()};
}

VtkArray VtkScalars(const char* name, VtkArray::Type type, int64_t count, auto at) {
  return {name, type, 1, count,
          [at](int64_t i) { return std::array<double, 3>{static_cast<double>(at(i))}; }};
}

// Evenly spaced points, with x running fastest.
struct VtkImage {
  std::array<int64_t, 3> extent;
  std::array<double, 3> origin;
  double spacing;
  std::vector<VtkArray> point_data;
};

struct VtkMesh {
  absl::Span<const double> points;
  absl::Span<const int32_t> nodes;  // Of each cell in turn, as VtkCell has them.
  absl::Span<const int64_t> ends;   // Of each cell's nodes.
  absl::Span<const uint8_t> types;
  std::vector<VtkArray> point_data;
  std::vector<VtkArray> cell_data;
};

struct VtkSurface {
  std::vector<std::array<double, 3>> points;
  std::vector<int32_t> corners;  // Of each triangle in turn.
  std::vector<VtkArray> point_data;
  std::vector<VtkArray> cell_data;
};

// As .vti, .vtp and .vtu. None commits `file`.
absl::Status WriteVtk(const VtkImage& image, OutputFile& file);
absl::Status WriteVtk(const VtkSurface& surface, OutputFile& file);
absl::Status WriteVtk(const VtkMesh& mesh, OutputFile& file);

struct VtkFrame {
  double time;
  std::string path;  // From the collection's folder.
};

// XML cannot spell most control characters, nor bytes that are not UTF-8. This is the path with
// those in its last part as "%01" and the like, so that a collection can name the file.
std::string VtkFramePath(const std::string& path);

// A .pvd file.
std::string FormatVtkCollection(absl::Span<const VtkFrame> frames);

}  // namespace hetd::formats
