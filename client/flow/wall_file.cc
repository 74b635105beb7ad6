#include "client/flow/wall_file.h"

#include <cmath>

#include "client/formats/vtk.h"

namespace hetd::flow {
namespace {

using formats::VtkArray;

// A weighted mean, as it is summed.
struct Blend {
  void Add(const WallValues& values, double part) {
    sum.Add(values, part);
    weight += part;
  }
  WallValues mean() const {
    WallValues values;
    values.Add(sum, 1 / weight);
    return values;
  }

  WallValues sum;
  double weight = 0;
};

// The cells on the steps of an oblique opening have pressures far above and below their mean. So a
// point next to one takes that of the fluid a little further in.
double PressureOn(const WallPoint& point, const Snapshot& now) {
  constexpr double kClearance = 2.5, kFromWall = 1.5;
  for (const Port& port : now.flow.ports) {
    const Vector3 offset = Minus(point.place, port.centre);
    const double height = Dot(offset, port.normal);
    if (port.side >= 0 || std::abs(height) >= kClearance || Length(offset) > port.diameter)
      continue;
    double sum = 0, weights = 0;
    ForEachNeighbour(
        Moved(Moved(point.place, port.normal, kClearance - height), point.normal, kFromWall),
        [&, mask = now.flow.mask()](const Cell& cell, double weight) {
          if (!mask.IsFluid(cell)) return;
          sum += weight * now.PressureAt(cell);
          weights += weight;
        });
    if (weights > 0) return sum / weights;
  }
  return now.PressureAt(point.cell);
}

std::vector<VtkArray> ArraysOf(const std::vector<WallValues>& all) {
  constexpr VtkArray::Type kType = VtkArray::Type::kFloat64;
  const auto scalars = [&](const char* name, double WallValues::* member) {
    return formats::VtkScalars(name, kType, std::ssize(all),
                               [&all, member](int64_t i) { return all[i].*member; });
  };
  return {
      {"wall_shear_stress", kType, 3, std::ssize(all), [&all](int64_t i) { return all[i].stress; }},
      scalars("pressure", &WallValues::pressure),
      scalars("time_averaged_wall_shear_stress", &WallValues::mean_magnitude),
      scalars("oscillatory_shear_index", &WallValues::oscillatory_index)};
}

}  // namespace

void WallValues::Add(const WallValues& other, double weight) {
  stress = Moved(stress, other.stress, weight);
  magnitude += weight * other.magnitude;
  pressure += weight * other.pressure;
  mean_magnitude += weight * other.mean_magnitude;
  oscillatory_index += weight * other.oscillatory_index;
}

std::vector<WallValues> WallValuesOf(const Snapshot& now) {
  std::vector<WallValues> all(now.flow.wall.size());
  for (size_t i = 0; i < all.size(); ++i) {
    const Vector3 stress = now.StressAt(now.flow.wall[i]);
    const MeanStress mean = now.means.empty() ? MeanStress{stress, Length(stress)} : now.means[i];
    all[i] = {stress, Length(stress), PressureOn(now.flow.wall[i], now), mean.magnitude,
              mean.oscillatory_index()};
  }
  return all;
}

// A triangle has the mean over its area, and a point the value at its place.
absl::Status WriteWall(const Snapshot& now, formats::OutputFile& file) {
  const Case& flow = now.flow;
  const WallSurface& surface = flow.surface;
  const WallInterpolator interpolator(flow.spec.extent(), flow.wall);
  const std::vector<WallValues> values = WallValuesOf(now);
  const auto add_at = [&](const Vector3& place, double weight, Blend& blend) {
    for (const auto& [point, part] : interpolator.At(place))
      blend.Add(values[point], part * weight);
  };

  formats::VtkSurface written;
  std::vector<WallValues> of_points, of_triangles;
  std::vector<int32_t> numbers(surface.points.size(), -1);
  for (size_t triangle = 0; triangle < surface.triangles.size(); ++triangle) {
    Blend whole;
    ForEachSampleOf(
        surface.CornersOf(triangle), /*spacing=*/1,
        [&](const Vector3& place, double area) { add_at(place, std::max(area, 1e-12), whole); });
    if (whole.weight == 0) continue;
    of_triangles.push_back(whole.mean());
    for (const int32_t point : surface.triangles[triangle]) {
      if (numbers[point] < 0) {
        numbers[point] = static_cast<int32_t>(of_points.size());
        Blend own;
        add_at(surface.points[point], 1, own);
        of_points.push_back((own.weight > 0 ? own : whole).mean());
        written.points.push_back(
            Moved(flow.units.corner, surface.points[point], flow.units.length));
      }
      written.corners.push_back(numbers[point]);
    }
  }
  written.point_data = ArraysOf(of_points);
  written.cell_data = ArraysOf(of_triangles);
  return formats::WriteVtk(written, file);
}

}  // namespace hetd::flow
