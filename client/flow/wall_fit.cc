#include "client/flow/wall_fit.h"

#include <array>
#include <bitset>
#include <cmath>

#include "hetd/lattice.h"

namespace hetd::flow {
namespace {

constexpr double kHeight = 6, kRadius = 2.1;  // Of the cylinder that holds the cells.
constexpr int kTerms = 17, kSlope = 1;
using Terms = std::array<double, kTerms>;

struct Sample {
  Cell offset;
  double weight;
  Terms terms;
};

// Those that the point's cell reaches without leaving the cylinder, and so on its side of the wall.
std::vector<Sample> Gather(const WallPoint& point, const Mask& mask) {
  constexpr int64_t kReach = 10, kEdge = 2 * kReach + 1;
  const Vector3& normal = point.normal;
  const Vector3 across = Across(normal), along = Cross(normal, across);

  std::vector<Sample> samples;
  std::bitset<kEdge * kEdge * kEdge> seen;
  const auto reach = [&](const Cell& offset) {
    const Cell corner = {kReach, kReach, kReach};
    auto is_seen = seen[Block{{kEdge, kEdge, kEdge}}.IndexOf(Moved(corner, offset, 1))];
    if (is_seen) return;
    is_seen = true;
    const Vector3 place = Moved(CentreOf(Moved(point.cell, offset, 1)), point.place, -1.0);
    const double h = Dot(place, normal) / kHeight, s = Dot(place, across) / kRadius,
                 t = Dot(place, along) / kRadius;
    if (h >= 1 || h < -0.2 || s * s + t * t >= 1) return;
    samples.push_back({offset,
                       (1 - s * s - t * t) * (1 - h * h),
                       {1, h, h * h, h * h * h, h * h * h * h, s, s * h, s * h * h, t, t * h,
                        t * h * h, s * s, s * s * h, t * t, t * t * h, s * t, s * t * h}});
  };
  reach({});
  for (size_t done = 0; done < samples.size();) {
    const Cell offset = samples[done++].offset;
    for (const Cell& step : LatticeDirections(3).subspan(1, 6)) {
      if (mask.IsOpen(Moved(point.cell, offset, 1), step)) reach(Moved(offset, step, 1));
    }
  }
  return samples;
}

// The row of the normal equations' inverse that gives the slope.
Terms SlopeRow(const std::vector<Sample>& samples) {
  constexpr double kRidge = 1e-7;  // Holds at zero any term that the cells do not determine.
  std::array<Terms, kTerms> matrix = {};
  for (const Sample& sample : samples) {
    for (int i = 0; i < kTerms; ++i) {
      const double scaled = sample.weight * sample.terms[i];
      for (int j = i; j < kTerms; ++j) matrix[i][j] += scaled * sample.terms[j];
    }
  }
  Terms row = {};
  row[kSlope] = 1 / kHeight;
  for (int k = 0; k < kTerms; ++k) {
    if (k > kSlope) matrix[k][k] += kRidge;
    for (int i = k + 1; i < kTerms; ++i) {
      const double factor = matrix[k][i] / matrix[k][k];
      for (int j = i; j < kTerms; ++j) matrix[i][j] -= factor * matrix[k][j];
      row[i] -= factor * row[k];
    }
  }
  for (int k = kTerms - 1; k >= 0; --k) {
    for (int j = k + 1; j < kTerms; ++j) row[k] -= matrix[k][j] * row[j];
    row[k] /= matrix[k][k];
  }
  return row;
}

}  // namespace

std::vector<WallPoint::Term> FitSlope(const WallPoint& point, const Mask& mask) {
  constexpr double kMaxGain = 7.9;  // Of noise. It is 2 to 4 at a smooth wall.
  const std::vector<Sample> samples = Gather(point, mask);
  if (std::ssize(samples) < 2 * kTerms) return {};
  const Terms row = SlopeRow(samples);
  std::vector<WallPoint::Term> terms;
  terms.reserve(samples.size());
  double squares = 0, owed = 0;
  for (const auto& [offset, weight, own] : samples) {
    double factor = 0;
    for (int i = 0; i < kTerms; ++i) factor += weight * row[i] * own[i];
    squares += factor * factor;
    if (!(squares < kMaxGain * kMaxGain)) return {};
    // Each makes up for the rounding of the one before it, so that they still sum to 0.
    const double wanted = factor / WallPoint::Term::kUnit + owed, rounded = std::round(wanted);
    owed = wanted - rounded;
    terms.push_back({static_cast<int32_t>(offset[0]), static_cast<int32_t>(offset[1]),
                     static_cast<int32_t>(offset[2]), static_cast<int32_t>(rounded)});
  }
  return terms;
}

}  // namespace hetd::flow
