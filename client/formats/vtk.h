// VTK's XML formats, which ParaView opens.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "client/formats/output_file.h"

namespace hetd::formats {

struct VtkArray {
  enum class Type : uint8_t { kUInt8, kFloat32, kFloat64 };

  std::string name;
  Type type;
  int components;  // At most 3.
  int64_t tuples;
  std::function<std::array<double, 3>(int64_t tuple)> at;
};

// Evenly spaced points, with x running fastest.
struct VtkImage {
  std::array<int64_t, 3> extent;
  std::array<double, 3> origin;
  double spacing;
  std::vector<VtkArray> point_data;
};

// As .vti. Does not commit `file`.
absl::Status WriteVtk(const VtkImage& image, OutputFile& file);

struct VtkFrame {
  double time;
  std::string path;  // From the collection's folder.
};

// A .pvd file.
std::string FormatVtkCollection(absl::Span<const VtkFrame> frames);

}  // namespace hetd::formats
